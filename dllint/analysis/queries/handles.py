"""Open files that workers inherit, and so read through one offset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import inheritance, places
from dllint.interpreter import containers
from dllint.interpreter.provenance import guards
from dllint.interpreter.values import Obj, Site, Value, constants, join, objects, tags_of
from dllint.simulation.contents import is_for_writing
from dllint.simulation.facts import PICKLING, WORKER_ID, Event, Loader, Sent, Work
from dllint.simulation.knowledge import HANDLES
from dllint.syntax import nodes as n


class SharedHandle(NamedTuple):
    loader: Loader
    handle: Obj
    site: Site
    use: Event
    # None where the workers reach it through a global.
    sent: Sent | None
    start_methods: tuple[str, ...]
    # It also stops the workers that are not forked from starting.
    is_unpicklable: bool = False


def shared_handles(program: Program) -> Iterator[SharedHandle]:
    """Files that forked workers read through one offset."""
    for loader, work in program.working():
        if not loader.count.may_be_several:
            continue
        seen = set()
        for use in work.seen("read"):
            handle = use.subject
            if handle is None or handle.site is None or handle in seen or handle.born >= work.began:
                continue
            seen.add(handle)
            sent = next((found for found in loader.sent if found.atom is handle), None)
            if not HANDLES[handle.kind].shares_offset or is_for_writing(handle) or is_reopened(work, handle):
                continue
            if _is_closed(loader, work, handle) or _is_read_by_turns(work, handle) or _is_own(work, handle):
                continue
            is_refused = sent is not None and sent.pickled and not HANDLES[handle.kind].pickles
            if sent is not None and not is_refused and is_spawned(program, loader):
                continue
            inheriting = inheritance.inheriting_methods(loader, handle)
            if methods := tuple(it for it in inheriting if it == "fork" or sent is None):
                is_unpicklable = is_refused and bool(loader.pickling_methods)
                yield SharedHandle(loader, handle, handle.site, use, sent, methods, is_unpicklable)


def _is_closed(loader: Loader, work: Work, handle: Obj) -> bool:
    """Whether the parent closes it before workers start, so that they can only read one of their own."""
    closings = (it for it in loader.run.seen("use-handle") if it.subject is handle and it.name == "close")
    return any(it.time < work.began and not guards(it.path, it.time, handle.born) for it in closings)


def _is_read_by_turns(work: Work, handle: Obj) -> bool:
    """Whether workers seek and read under a lock that they share. A buffer would still hide the others' seeks."""
    if handle.args is None or handle.kind != "file" or constants(handle.args.get(2, "buffering")) != [0]:
        return False
    blocks = (
        [step for step in it.path.outwards() if step.kind == "try"] for it in work.seen("read") if it.subject is handle
    )
    return all(any(lock.born < work.began for step in each for lock in objects(step.over, "shared")) for each in blocks)


def _is_own(work: Work, handle: Obj) -> bool:
    """Whether each worker takes one of many by its id, and seeks in it, since the last epoch's has moved it on."""
    first = next(it.site.node for it in work.seen("read") if it.subject is handle)
    if not (isinstance(first, n.Call) and places.last_name(first.func) == "seek"):
        return False
    picks = [it for it in work.reads if it.kind == "pick" and handle in it.value]
    loop = handle.path.within("loop")
    is_one_of_many = loop is not None and all(it.holder.born <= loop.time for it in picks)
    is_by_id = (WORKER_ID in index.tags and not index.sources for it in picks for index in objects(it.index))
    return is_one_of_many and any(is_by_id) and all(WORKER_ID in tags_of(it.index) for it in picks)


def is_spawned(program: Program, loader: Loader) -> bool:
    """For a loader that was not seen: whether the project asks for a start method that pickles."""
    chosen = (event.value for run in program.runs for event in run.seen("start-method"))
    return loader.run.kind == "dataset" and any(it in PICKLING for value in chosen for it in constants(value))


def _with_items(value: Value) -> Value:
    return join([value, *map(containers.contents, objects(value, "list", "tuple", "dict", "instance"))])


def is_reopened(work: Work, handle: Obj) -> bool:
    kept = (atom for change in work.changes if change.holder.born < work.began for atom in _with_items(change.value))
    replaced = any(isinstance(atom, Obj) and atom.kind == handle.kind and atom.born > work.began for atom in kept)
    return replaced and bool(work.seen("identify"))
