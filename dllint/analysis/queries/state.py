"""State that the parent and its workers are wrongly taken to share, and handles that they wrongly do share."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places
from dllint.interpreter import containers
from dllint.interpreter.values import Access, Class, ModuleValue, Obj, Site, Value, join, objects
from dllint.simulation import workers
from dllint.simulation.facts import Event, Loader, Sent, Work
from dllint.simulation.knowledge import HANDLES
from dllint.syntax import nodes as n


class Lost(NamedTuple):
    loader: Loader
    cause: Literal["persistent", "running", "unseen", "restarted"]
    name: str
    # The write that the other side never sees, and the read that misses it.
    write: Access
    read: Access


def lost_state(program: Program) -> Iterator[Lost]:
    for loader, work in program.working():
        if loader.starts:
            yield from _parent_writes(loader, work)
            yield from _worker_writes(loader, work)


def _is_users(access: Access) -> bool:
    holder = access.holder
    plain = isinstance(holder, Obj) and holder.kind in ("instance", "wrapper", "dict", "list", "set", "namespace")
    return plain or isinstance(holder, ModuleValue | Class) or (isinstance(holder, Obj) and holder.kind == "array")


def _parent_writes(loader: Loader, work: Work) -> Iterator[Lost]:
    run, persistent = loader.run, workers.is_persistent(loader)
    writes = [write for write in run.changes if write.time >= loader.time >= write.holder.born]
    reads = {read.place: read for read in reversed(work.reads) if read.kind == "read"}
    picks = {id(read.holder.fields): read for read in work.reads if read.kind == "pick"}
    class_reads = {(read.holder, read.key): read for read in work.reads if type(read.holder) is Class}
    for write in writes:
        if write.kind == "remove":
            continue
        read = picks.get(id(write.holder.fields)) if write.kind == "add" else reads.get(write.place)
        for cls in write.holder.cls.order if isinstance(write.holder, Obj) and write.holder.cls else ():
            read = read or class_reads.get((cls, write.key))
        if read is None or not _is_users(write):
            continue
        if places.function_site(write.path) in work.functions:
            continue
        if isinstance(write.holder, ModuleValue) and not places.function_site(write.path) and not _is_assignment(write):
            continue
        steps = list(write.path.outwards())
        iterating = any(
            isinstance(atom, Obj) and atom.origin is loader.obj for step in steps for atom in _sources(step.over)
        )
        if (
            iterating
            and write.kind == "write"
            and write.holder.born < work.began
            and not isinstance(write.holder, ModuleValue)
        ):
            later = (other for other in run.loaders if other.time > write.time)
            if any(sent.atom is write.holder for other in later for sent in other.sent):
                continue  # it is meant for another loader
            yield Lost(loader, "running", _name(loader, write), write, read)
        elif persistent and any(_is_between_epochs(loader, start, write) for start in loader.starts):
            yield Lost(loader, "persistent", _name(loader, write), write, read)


def _name(loader: Loader, write: Access) -> str:
    if write.kind == "write":
        return str(write.key)
    return re.split(r"\[|\.\w+\(| ", loader.run.text(write.site))[0].rpartition(".")[2]


def _is_assignment(write: Access) -> bool:
    return isinstance(write.site.node, n.Assign | n.AugAssign)


def _sources(value: tuple[object, ...]) -> Iterator[object]:
    for atom in value:
        yield atom
        if isinstance(atom, Obj) and atom.kind == "iterator":
            for inner in atom.fields.values():
                yield from _sources(inner)


def _is_between_epochs(loader: Loader, start: Event, write: Access) -> bool:
    loops = places.repeating_loops(loader.run, start, loader.time)
    if any(step in loops for step in write.path.outwards()):
        return True
    return start.time < write.time and any(later.time > write.time for later in loader.starts)


def _accumulates(change: Access) -> bool:
    return change.kind == "add" or isinstance(change.site.node, n.AugAssign)


def _worker_writes(loader: Loader, work: Work) -> Iterator[Lost]:
    run, first = loader.run, loader.starts[0]
    parent_reads = [
        read
        for read in run.reads
        if read.time > first.time and read.kind == "read" and places.function_site(read.path) not in work.functions
    ]
    for change in {(change.site, *change.place): change for change in work.changes}.values():
        if change.holder.born >= work.began or not _is_users(change) or change.time < work.initialised:
            continue
        if any(
            other.site == change.site and not other.path.within("worker") for other in change.holder.writes[change.key]
        ):
            continue  # the parent runs this code too
        if change.kind == "add" or (isinstance(change.holder, Obj) and change.holder.kind == "dict"):
            missed = [
                read
                for read in parent_reads
                if any(getattr(atom, "fields", None) is change.holder.fields for atom in read.value)
            ]
        else:
            missed = [read for read in parent_reads if read.place == change.place]
        missed = [read for read in missed if not _only_resets(loader, read) and _names(loader, change, read)]
        if any(" not in " in doubt for doubt in places.doubts(run, change.path, work.began)[:1]) and change.index:
            continue  # a memo, which any process can fill for itself
        if missed and (_accumulates(change) or not _is_lazy(loader, change, work)):
            yield Lost(loader, "unseen", str(missed[0].key), change, missed[0])
        elif read := _advanced_epoch(loader, work, change):
            yield Lost(loader, "restarted", str(change.key), change, read)


def _names(loader: Loader, change: Access, read: Access) -> bool:
    """Whether the code that makes the change names what the parent reads, and has not merely met it."""
    return str(read.key) in loader.run.text(places.function_site(change.path) or change.site)


def _only_resets(loader: Loader, read: Access) -> bool:
    end = read.site.node.end
    after = loader.run.codebase.code(read.site.file, end, end + len(".clear("))
    return after.startswith((".clear(", ".close(", " is ", ".pop("))


def _is_lazy(loader: Loader, change: Access, work: Work) -> bool:
    """Whether the write only fills in what any process can make for itself."""
    function = places.function_site(change.path)
    text = loader.run.text(function) if function else ""
    return (
        f"{change.key} is None" in text
        or "hasattr" in text
        or "cached_property" in text
        or f"not self.{change.key}" in text
    )


def _advanced_epoch(loader: Loader, work: Work, change: Access) -> Access | None:
    """A counter that `__iter__` steps once in each pass and then relies on."""
    call = change.path.within("call")
    if (
        call is None
        or call.function is None
        or call.function.name != "__iter__"
        or not isinstance(change.site.node, n.AugAssign)
    ):
        return None
    if (
        change.path.within("loop", until=("worker",))
        or workers.is_persistent(loader)
        or not places.runs_for_epochs(loader)
    ):
        return None
    if any(write.time > loader.time and not write.path.within("worker") for write in change.holder.writes[change.key]):
        return None
    reads = (read for read in work.reads if read.key == change.key and not places.contains(change.site, read.site))
    return next(reads, None)


class SharedHandle(NamedTuple):
    loader: Loader
    handle: Obj
    site: Site
    use: Event
    # None where the workers reach it through a global.
    sent: Sent | None


def shared_handles(program: Program) -> Iterator[SharedHandle]:
    """Files that forked workers read through one offset, unless they cannot be pickled either."""
    for loader, work in program.working():
        if "fork" not in loader.start_methods or not loader.count.may_be_several:
            continue
        seen = set()
        for use in work.seen("read"):
            handle = use.subject
            if handle is None or handle.site is None or handle in seen or handle.born >= work.began:
                continue
            seen.add(handle)
            sent = next((found for found in loader.sent if found.atom is handle), None)
            if not HANDLES[handle.kind].shares_offset or _is_for_writing(handle) or _is_reopened(work, handle):
                continue
            if sent is None or not (sent.pickled and loader.pickling_methods):
                yield SharedHandle(loader, handle, handle.site, use, sent)


def _is_for_writing(handle: Obj) -> bool:
    modes = handle.args.get(1, "mode") if handle.args else ()
    return any(str(getattr(mode, "value", ""))[:1] in ("w", "a", "x") for mode in modes)


def _with_items(value: Value) -> Value:
    return join([value, *map(containers.contents, objects(value, "list", "tuple", "dict"))])


def _is_reopened(work: Work, handle: Obj) -> bool:
    kept = (atom for change in work.changes if change.holder.born < work.began for atom in _with_items(change.value))
    replaced = any(isinstance(atom, Obj) and atom.kind == handle.kind and atom.born > work.began for atom in kept)
    return replaced and bool(work.seen("identify"))
