"""State that a library makes under the main guard, and that a worker which is not forked goes without."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places, streams
from dllint.interpreter.values import objects
from dllint.simulation.facts import RANK, Event, Loader, Work
from dllint.simulation.knowledge import SetUp, set_up_named
from dllint.syntax import nodes as n


class Missing(NamedTuple):
    loader: Loader
    state: SetUp
    made: Event
    # The worker's first use of it.
    use: Event
    # The worker expects that it may be missing, and then takes itself for the only rank.
    is_silent: bool


def missing_in_workers(program: Program) -> Iterator[Missing]:
    for loader, work in program.working():
        yield from missing_without_fork(loader, work) if loader.pickling_methods else ()


def missing_without_fork(loader: Loader, work: Work) -> Iterator[Missing]:
    for found, made in _inherited(loader, work):
        if all(it.path.guarded for it in made):
            yield found


def needed_by_workers(loader: Loader, work: Work) -> Iterator[Event]:
    """Where the parent makes the state that its workers rely on."""
    for found, made in _inherited(loader, work):
        yield from () if found.is_silent else made


def _inherited(loader: Loader, work: Work) -> Iterator[tuple[Missing, list[Event]]]:
    """What a worker would miss if it were made under the guard, and each time that the parent makes it."""
    uses = [it for it in work.seen("use-set-up") if not _is_on_failure(it)]
    for name, use in {it.name: it for it in reversed(uses)}.items():
        made = [it for it in loader.run.seen("set-up") if it.name == name and it.time < work.began]
        if not made or _before(work.seen("set-up"), use):
            continue
        state, is_tried = set_up_named(name), bool(use.path.within("try", until=("worker",)))
        is_expected = not state.is_setting and (is_tried or _before(work.seen("ask-set-up"), use))
        if not is_expected or _divides_by_rank(loader, work):
            yield Missing(loader, state, made[-1], use, is_expected), made


def _before(events: Sequence[Event], use: Event) -> bool:
    return any(it.name == use.name and it.time < use.time for it in events)


def _is_on_failure(use: Event) -> bool:
    return any(isinstance(step.site.node, n.Handler) for step in use.path.outwards(until=("worker",)))


def _divides_by_rank(loader: Loader, work: Work) -> bool:
    """A worker is none the worse if it falls back on the environment, or on the rank that the parent kept."""
    if any(it.name.endswith(("RANK", "PROCID")) for it in work.seen("read-variable")):
        return False
    if any(it.name == RANK and it.born < work.began for read in work.reads for it in objects(read.value, "number")):
        return False
    return any(_takes_items(it) and not streams.only_reports(loader.run, it) for it in work.seen("divide-by-rank"))


def _takes_items(selection: Event) -> bool:
    """An unseen function that is given the rank may only print it."""
    node = selection.site.node
    return bool(selection.value) or not isinstance(node, n.Call) or places.last_name(node.func) in ("range", "arange")
