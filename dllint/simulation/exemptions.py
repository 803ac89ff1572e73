"""The cases in which a loader is sure to have no workers, as in `num_workers=0 if args.hdf5 else 4`."""

from __future__ import annotations

from dllint.interpreter.provenance import Condition, conditions_of, made_under
from dllint.interpreter.values import FALSE, TRUE, Atom, MaybeZero, Obj, Step, Value, objects
from dllint.simulation.facts import Loader, Sent
from dllint.simulation.world import World


def cases_without_workers(world: World, loader: Loader) -> list[frozenset[Condition]]:
    """Each as the conditions that make it: the loader is not built, its count is 0, or any other count is refused."""
    count, around = loader.given["num_workers"], conditions_of(loader.path)
    cases = [frozenset[Condition]({(subject, not holds)}) for subject, holds in around if isinstance(subject, Obj)]
    if loader.count.assumed:
        return cases
    has_workers = {(it, True) for it in objects(count)}
    found = [conditions_of(it) for it in count.paths if it.kind == "branch"] if isinstance(count, MaybeZero) else []
    if len(has_workers) == 1 and loader.count.tested:
        found += [case for path in world.m.refusals if has_workers <= (case := conditions_of(path)) and _stops(path)]
    if len(has_workers) == len(count) == 1:
        cases.append(frozenset({(count[0], False)}))
    return cases + [rest for case in found if (rest := case - around - has_workers)]


def _stops(refusal: Step) -> bool:
    return not any(step.catches for step in refusal.outwards())


def is_exempt(sent: Sent, cases: list[frozenset[Condition]]) -> bool:
    """Whether it is made or kept only in one of those cases."""
    made = made_under(sent.atom)
    if any(case <= made for case in cases):
        return True
    kept = made | conditions_of(sent.write.path) if sent.write else made
    return any(case <= kept for case in cases) and _is_only_write(sent)


def _is_only_write(sent: Sent) -> bool:
    return sent.holder is not None and sum(sent.atom in it.value for it in sent.holder.writes[sent.key]) == 1


def with_workers(datasets: Value, cases: list[frozenset[Condition]]) -> list[Obj]:
    """Those that are not made only in one of the cases."""
    return [it for it in objects(datasets) if not any(case <= made_under(it) for case in cases)]


def rule_out(world: World, cases: list[frozenset[Condition]]) -> None:
    """A worker runs, so none of those cases holds."""
    for (subject, holds), *more in cases:
        if isinstance(subject, Atom) and not more:
            world.m.store(world.m.assumptions, (subject, "true"), FALSE if holds else TRUE)
