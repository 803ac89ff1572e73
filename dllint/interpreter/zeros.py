"""Where a 0 is written, so that a run can be repeated with a positive number in its place."""

from __future__ import annotations

from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Const, MaybeZero, Site, Value, const
from dllint.syntax import nodes as n

# The tag of the number that stands in for a 0, and of what is computed from it.
RAISED = "a 0 that was raised"


class _WrittenZero(MaybeZero):
    """Equal to any other 0. It keeps its place for as long as it is only handed on."""

    site: Site


def written(m: Machine, site: Site) -> Value:
    """The value of a literal 0."""
    zero = _WrittenZero(const(0))
    zero.site, zero.paths = site, (m.path,) if m.path.kind == "branch" or _is_last_resort(m) else ()
    return raised(m, site) or zero


def _is_last_resort(m: Machine) -> bool:
    """Whether it is returned where the function has not returned something else."""
    return type(m.statement) is n.Return and m.path.kind == "call" and bool(m.path.exits)


def raised(m: Machine, site: Site) -> Value:
    """What stands in for the 0 at this place. Nothing, unless the run was told to raise that one."""
    return (m.obj("positive", site, [RAISED]),) if m.raised_zeros and site.span in m.raised_zeros else ()


def places(value: Value) -> list[Site]:
    """Where the value is written, if it is 0 and that is known."""
    if isinstance(value, _WrittenZero):
        return [value.site]
    return [atom.site for atom in value if isinstance(atom, Const) and atom.site and atom.value == 0]
