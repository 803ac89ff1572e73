"""State that the parent and its workers are wrongly taken to share, and handles that they wrongly do share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, places
from dllint.interpreter import containers, provenance
from dllint.interpreter.values import Access, Class, ModuleValue, Obj, Site, Value, join, objects, tags_of
from dllint.simulation import workers
from dllint.simulation.facts import CONTENT, INDEX, Event, Loader, Sent, Work
from dllint.simulation.knowledge import HANDLES
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, walk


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
    run, persistent = loader.run, workers.may_be_persistent(loader)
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
        iterating = any(obj.origin is loader.obj for step in steps for obj in passes.iterated(step.over))
        if (
            iterating
            and write.kind == "write"
            and write.holder.born < work.began
            and not isinstance(write.holder, ModuleValue)
        ):
            later = (other for other in run.loaders if other.time > write.time)
            if any(sent.atom is write.holder for other in later for sent in other.sent):
                continue  # it is meant for another loader
            yield Lost(loader, "running", _name(write), write, read)
        elif (
            persistent
            and not _depends_on_persistence(loader, write)
            and any(_is_between_epochs(loader, start, write) for start in loader.starts)
        ):
            yield Lost(loader, "persistent", _name(write), write, read)


def _depends_on_persistence(loader: Loader, write: Access) -> bool:
    """Whether it is made under a test of the very option that keeps the workers."""
    option = provenance.ancestry(loader.given.get("persistent_workers", ()))
    tested = provenance.ancestry(*(step.over for step in provenance.guards(write.path, write.time, loader.time)))
    return not workers.is_persistent(loader) and not set(option).isdisjoint(tested)


def _name(write: Access) -> str:
    """Of the field that is set, or of the container that is added to."""
    if write.kind == "write":
        return str(write.key)
    node = write.site.node
    changed = node.targets[0] if isinstance(node, n.Assign) else node.target if isinstance(node, n.AugAssign) else node
    if isinstance(changed, n.Call) and isinstance(changed.func, n.Attribute):
        changed = changed.func.value
    while isinstance(changed, n.Subscript):
        changed = changed.value
    return places.last_name(changed) or "it"


def _is_assignment(write: Access) -> bool:
    return isinstance(write.site.node, n.Assign | n.AugAssign)


def _is_between_epochs(loader: Loader, start: Event, write: Access) -> bool:
    loops = passes.repeating_loops(loader, start, loader.time)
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
        missed = [read for read in missed if not _only_resets(loader, read)]
        if _is_memo(work, change):
            continue
        if missed and (_accumulates(change) or not _is_lazy(loader, change, work)):
            yield Lost(loader, "unseen", str(missed[0].key), change, missed[0])
        elif read := _advanced_epoch(loader, work, change):
            yield Lost(loader, "restarted", str(change.key), change, read)


def _only_resets(loader: Loader, read: Access) -> bool:
    """Whether the parent only empties or closes what it reads, or asks whether it is there."""
    user = next(iter(places.around(loader.run, read.site)), None)
    if isinstance(user, n.Attribute):
        return user.attr in ("clear", "close", "pop")
    return isinstance(user, n.Compare) and user.operators in (("is",), ("is not",))


def _is_memo(work: Work, change: Access) -> bool:
    """Whether an item is stored only where its key is missing, which any process can do for itself."""
    tests = provenance.ancestry(*(step.over for step in provenance.guards(change.path, change.time, work.began)))
    searched = (obj for test in tests if test.operator in ("in", "not in") for obj in objects(test.sources[-1]))
    return bool(change.index) and any((obj.parent or obj).fields is change.holder.fields for obj in searched)


def _is_lazy(loader: Loader, change: Access, work: Work) -> bool:
    """Whether the write only fills in what any process can make for itself."""
    if isinstance(change.site.node, n.FunctionDef):
        return True  # a cached property
    if not tags_of(change.value).isdisjoint((INDEX, CONTENT)):
        return False
    filled = {str(other.key) for other in work.changes if other.holder.born < work.began}
    calls = [step.site for step in change.path.outwards(until=("worker",)) if step.kind == "call"]
    for site in (change.site, *calls[:-1]):
        holders = places.around(loader.run, site)
        if any(isinstance(node, n.Handler) and _catches_absence(node) for node in holders):
            return True
        if any(_asks_whether_set(test, filled) for test in _deciding_tests(loader, site, holders)):
            return True
    return False


def _catches_absence(handler: n.Handler) -> bool:
    caught = map(places.last_name, walk([handler.caught] if handler.caught else []))
    return any(name in ("AttributeError", "KeyError", "NameError") for name in caught)


def _deciding_tests(loader: Loader, site: Site, holders: list[n.Node]) -> Iterator[n.Expr]:
    """Those that the site is under, and those before it that leave early. A test that is decided leaves no step."""
    yield from (branch.test for node in holders if isinstance(node, n.If) for branch in node.branches)
    module = loader.run.codebase.module(site.file)
    functions = [node for node in (ancestors(module, site.node) if module else ()) if isinstance(node, n.FunctionDef)]
    for statement in functions[-1].scope.statements if functions else ():
        if isinstance(statement, n.If) and statement.end <= site.node.start:
            yield from (branch.test for branch in statement.branches if isinstance(branch.body[-1], n.Return))


def _asks_whether_set(test: n.Expr, names: set[str]) -> bool:
    """Whether it asks that of one of these fields, and does not go on to weigh that field's value."""
    if isinstance(test, n.Unary):
        return _asks_whether_set(test.operand, names)
    if isinstance(test, n.Boolean):
        about = [part for part in test.operands if not names.isdisjoint(_fields_in(part))]
        return bool(about) and all(_asks_whether_set(part, names) for part in about)
    if isinstance(test, n.Compare):
        is_weighed = not set(test.operators).isdisjoint(("<", "<=", ">", ">=")) and not isinstance(
            test.operands[-1], n.Constant
        )
        return not is_weighed and not names.isdisjoint(_fields_in(test))
    return not names.isdisjoint(_fields_in(test))


def _fields_in(test: n.Expr) -> Iterator[str]:
    """Also those that are named by a string, as for `hasattr`."""
    return (str(node.value) if isinstance(node, n.Constant) else places.last_name(node) for node in walk([test]))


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
        or not passes.runs_for_epochs(loader)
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
