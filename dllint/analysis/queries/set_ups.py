"""State that a library makes under the main guard, and that a worker which is not forked goes without."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import streams
from dllint.simulation.facts import Event, Loader, Work
from dllint.simulation.knowledge import SET_UPS, SetUp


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
        firsts = {use.name: use for use in reversed(work.seen("use-set-up"))} if loader.pickling_methods else {}
        for name, use in firsts.items():
            made = [it for it in loader.run.seen("set-up") if it.name == name and it.time < work.began]
            if not made or not all(it.path.guarded for it in made) or _before(work.seen("set-up"), use):
                continue
            state, is_tried = SET_UPS[name], bool(use.path.within("try", until=("worker",)))
            is_expected = not state.is_setting and (is_tried or _before(work.seen("ask-set-up"), use))
            if not is_expected or _divides_by_rank(loader, work):
                yield Missing(loader, state, made[-1], use, is_expected)


def _before(events: Sequence[Event], use: Event) -> bool:
    return any(it.name == use.name and it.time < use.time for it in events)


def _divides_by_rank(loader: Loader, work: Work) -> bool:
    """With a rank from the environment as its fallback, a worker is none the worse."""
    selections = (it for it in work.seen("divide-by-rank") if not streams.only_reports(loader.run, it))
    return any(selections) and not any(it.name.endswith(("RANK", "PROCID")) for it in work.seen("read-variable"))
