"""Whether a call in a loop is given the same value in every round.

Only one round is run, in which a counter still looks like a constant. So this also goes by the names in the code.
"""

from __future__ import annotations

from collections.abc import Iterator

from dllint.analysis.queries import places
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import Frame, Obj, Step, tags_of
from dllint.simulation.facts import Event, Run
from dllint.syntax import nodes as n
from dllint.syntax.walk import assigned, walk


def may_differ(run: Run, call: Event, loop: Step) -> bool:
    """Whether the next round may give the call another value. Loops inside this one count too."""
    if len(call.value) != 1 or VARIES in tags_of(call.value) or any(_is_live(it, loop) for it in ancestry(call.value)):
        return True
    steps = [step for step in call.path.outwards() if step.time >= loop.time]
    lasting = (it for it in run.changes_since(loop.time) if it.holder.born < loop.time and loop in it.path.outwards())
    in_loops = _assignments([step.site.node for step in steps if step.kind == "loop"])
    changed = {f"{dot}{it.key}" for it in lasting for dot in ("", ".") if dot or isinstance(it.holder, Frame)}
    changed.update(name for name, source in in_loops if not isinstance(source, n.Constant))
    return not changed.isdisjoint(_names_behind(run, call, steps))


def _is_live(part: Obj, loop: Step) -> bool:
    """Whether it is a length, or comes from code out of view, which may give another value each time.

    A library's attribute that is called a seed is a setting.
    """
    if part.name == "len" or (part.kind == "unknown" and part.args is not None):
        return part.born > loop.time
    owner = part.parent
    while owner is not None and owner.parent is not None:
        owner = owner.parent
    is_of_library = owner is not None and owner.args is not None and owner.kind not in ("namespace", "option")
    return is_of_library and part.kind == "unknown" and not part.name.lower().endswith("seed")


def _names_behind(run: Run, call: Event, steps: list[Step]) -> set[str]:
    """Of the variables, attributes and items that its arguments are worked out from."""
    sources = [*_assignments([step.function.node for step in steps if step.function])]
    sources += (pair for step in steps for pair in _parameters(step))
    functions = (site.node for site in run.visited if isinstance(site.node, n.FunctionDef))
    sources += ((dot + it.name.id, it) for it in functions for dot in ("", "."))
    pending: list[n.Node] = [*call.site.node.args] if isinstance(call.site.node, n.Call) else []
    found: set[str] = set()
    while fresh := set(_names_in(pending)) - found:
        found |= fresh
        pending = [source for name, source in sources if name in fresh]
    return found


def _assignments(code: list[n.Node]) -> Iterator[tuple[str, n.Node]]:
    """The last name of each target, with the code that gives its value."""
    for node in walk(code):
        if isinstance(node, n.Assign | n.AugAssign | n.For):
            source = node.iterable if isinstance(node, n.For) else node.value
            for target in assigned(node) if source else ():
                named = target.value if isinstance(target, n.Subscript) and not places.last_name(target) else target
                yield _name(named), node if isinstance(node, n.AugAssign) else source or node


def _parameters(call: Step) -> Iterator[tuple[str, n.Node]]:
    """Each with the arguments that it may be given."""
    if call.function is None or not isinstance(call.site.node, n.Call):
        return
    is_bound = call.function.owner is not None and call.function.binding != "static"
    for place, param in enumerate(call.function.node.params[is_bound:]):
        for at, argument in enumerate(call.site.node.args):
            if argument.star or param.kind in ("*", "**") or (argument.keyword or at) in (param.name, place):
                yield param.name, argument


def _names_in(code: list[n.Node]) -> Iterator[str]:
    return filter(None, map(_name, walk(code)))


def _name(node: n.Node) -> str:
    """A variable's name, or with a dot before it that of an attribute or item."""
    last = places.last_name(node)
    return last if isinstance(node, n.Name) or not last else f".{last}"
