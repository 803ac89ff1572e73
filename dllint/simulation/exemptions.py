"""The cases in which a loader is sure to have no workers, as in `num_workers=0 if args.hdf5 else 4`."""

from __future__ import annotations

from dllint.interpreter.values import FALSE, TRUE, Atom, Holder, MaybeZero, Obj, Step, Value, objects
from dllint.simulation.facts import Loader, Sent
from dllint.simulation.world import World
from dllint.syntax import nodes as n

# What is tested, and whether it is true. A test of several things at once stands for itself.
Condition = tuple[Atom | Step, bool]


def cases_without_workers(loader: Loader) -> list[frozenset[Condition]]:
    """Each as the conditions that make it, besides those under which the loader is built."""
    count, around = loader.given["num_workers"], _conditions(loader.path)
    if loader.count.assumed:
        return []
    if isinstance(count, MaybeZero):
        return [case for path in count.paths if (case := _conditions(path) - around)]
    return [frozenset({(count[0], False)})] if len(count) == 1 and isinstance(count[0], Obj) else []


def is_exempt(sent: Sent, cases: list[frozenset[Condition]]) -> bool:
    """Whether it is made or kept only in one of those cases."""
    kept_under = _conditions(sent.write.path) if sent.write and _is_only_write(sent) else frozenset()
    conditions = kept_under | _made_under(sent.atom)
    return any(case <= conditions for case in cases)


def _made_under(atom: Atom) -> frozenset[Condition]:
    return _conditions(atom.path) if isinstance(atom, Holder) and hasattr(atom, "path") else frozenset()


def _is_only_write(sent: Sent) -> bool:
    return sent.holder is not None and sum(sent.atom in it.value for it in sent.holder.writes[sent.key]) == 1


def with_workers(loader: Loader, datasets: Value) -> list[Obj]:
    """Those that are not made only in one of the cases."""
    cases = cases_without_workers(loader)
    return [it for it in objects(datasets) if not any(case <= _made_under(it) for case in cases)]


def rule_out(world: World, loader: Loader) -> None:
    """A worker runs, so none of those cases holds."""
    for (subject, holds), *more in cases_without_workers(loader):
        if isinstance(subject, Atom) and not more:
            world.m.store(world.m.assumptions, (subject, "true"), FALSE if holds else TRUE)


def _conditions(path: Step) -> frozenset[Condition]:
    return frozenset(_condition(step) for step in path.outwards() if step.kind == "branch")


def _condition(step: Step) -> Condition:
    """`not flag` and `count == 0` are conditions on `flag` and `count`."""
    if len(step.over) != 1:
        return step, True
    subject, holds, test = step.over[0], step.holds, step.site.node
    is_negated = isinstance(test, n.Unary) and test.operator == "not"
    if is_negated and isinstance(subject, Obj) and [len(it) for it in subject.sources] == [1]:
        subject, holds = subject.sources[0][0], not holds
    while isinstance(subject, Obj) and subject.kind == "test" and subject.implies:
        inner, when_true, when_false = subject.implies
        if len(inner) != 1 or when_true is None or when_false is None:
            break
        subject, holds = inner[0], when_true if holds else when_false
    return subject, holds
