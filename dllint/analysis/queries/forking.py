"""Threads and connections that a library starts in the parent, and that forked workers then rely on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import handles, inheritance, passes, pickling
from dllint.interpreter.values import Obj, Site, constants
from dllint.simulation import workers
from dllint.simulation.facts import PICKLING, Event, Loader, Sent, Work
from dllint.simulation.knowledge import FORK_HAZARDS, ForkHazard


class Inherited(NamedTuple):
    loader: Loader
    hazard: ForkHazard
    # The worker's first use. It has no subject where the threads serve the whole process.
    use: Event
    started: Site
    # None where workers reach it through a global.
    sent: Sent | None
    start_methods: tuple[str, ...]


def inherited_runtimes(program: Program) -> Iterator[Inherited]:
    for loader, work in program.working():
        firsts = {(use.name, use.subject): use for use in reversed(work.seen("fork-unsafe"))}
        for use in reversed(firsts.values()) if not handles.is_spawned(program, loader) else ():
            hazard = FORK_HAZARDS[use.name]
            if loader.count.may_be_several or not hazard.needs_several:
                yield from _judge(loader, work, use, hazard)


def _judge(loader: Loader, work: Work, use: Event, hazard: ForkHazard) -> Iterator[Inherited]:
    handle = use.subject
    if handle is not None and (handle.born >= work.began or handles.is_reopened(work, handle)):
        return
    start = handle if hazard.starts_when_made else _start_in_parent(loader, work, use)
    if start is None or start.site is None or _is_closed(loader, work, use, start):
        return
    held = [it for it in loader.sent if handle is not None and _is_part_of(it.atom, handle)]
    if loader.pickling_methods and any(it.pickled and pickling.unpicklable(it) for it in held):
        return  # that is another rule's finding
    inheriting = inheritance.inheriting_methods(loader, start)
    if methods := tuple(it for it in inheriting if it == "fork" or not held):
        yield Inherited(loader, hazard, use, start.site, next(iter(held), None), methods)


def _is_part_of(atom: object, handle: Obj) -> bool:
    return atom is handle or (isinstance(atom, Obj) and atom.parent is not None and _is_part_of(atom.parent, handle))


def _start_in_parent(loader: Loader, work: Work, use: Event) -> Event | None:
    """The last use, if it is of a connection, or else the first, by the process that goes on to start workers."""
    starts = loader.starts[:1] if workers.is_persistent(loader) else loader.starts
    until = max([work.began, *(start.time for start in starts)])
    loops = set() if workers.is_persistent(loader) else passes.loops_around_passes(loader, 0)
    around = set(loader.path.outwards())
    found = [
        event
        for event in loader.run.seen("fork-unsafe")
        if (event.name, event.subject) == (use.name, use.subject)
        if event.time < until or not loops.isdisjoint(event.path.outwards())
        if all(step in around for step in event.path.outwards() if step.kind in ("process", "worker"))
    ]
    return found[-1 if use.subject else 0] if found else None


def _is_closed(loader: Loader, work: Work, use: Event, start: Obj | Event) -> bool:
    """Whether the parent's connections are dropped, so that each worker makes its own."""
    since = start.born if isinstance(start, Obj) else start.time
    closings = (*loader.run.seen("disconnect"), *work.seen("disconnect"))
    return any(it.subject is use.subject and since < it.time < use.time for it in closings)


def may_ask_for_spawn(loader: Loader) -> bool:
    """A program that does so on some paths, as under `if use_gpu:`, is taken to do so on those that need it."""
    own = constants(loader.given.get("multiprocessing_context", ()))
    earlier = (it for it in loader.run.seen("start-method") if loader.work and it.time < loader.work.began)
    asked = own or [it for event in earlier for it in constants(event.value)]
    return "fork" not in asked and any(it in PICKLING for it in asked)
