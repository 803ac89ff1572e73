"""What workers change in their own copies, where the parent or the next epoch looks for it."""

from __future__ import annotations

from collections.abc import Iterator

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, places
from dllint.analysis.queries.state import Lost, is_copied
from dllint.interpreter import provenance
from dllint.interpreter.values import Access, Holder, Obj, Site, objects, tags_of
from dllint.simulation import workers
from dllint.simulation.facts import CONTENT, INDEX, Loader, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, walk


def lost_to_parent(program: Program) -> Iterator[Lost]:
    for loader, work in program.working():
        yield from _worker_writes(loader, work) if loader.starts else ()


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
        if change.holder.born >= work.began or not is_copied(change) or change.time < work.initialised:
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
        if missed and _stands_for_several(change.holder, loader):
            # Two places may each hold another of them.
            shared = {change.place, *(read.place for read in work.reads)}
            missed = [read for read in missed if read.place in shared]
        if _is_memo(work, change):
            continue
        if missed and (_accumulates(change) or not _is_lazy(loader, change, work)):
            yield Lost(loader, "unseen", str(missed[0].key), change, missed[0])
        elif read := _advanced_epoch(loader, work, change):
            yield Lost(loader, "restarted", str(change.key), change, read)


def _stands_for_several(holder: Holder, loader: Loader) -> bool:
    """Whether it was made in the one round that stands for all those of an earlier loop."""
    loop = holder.path.within("loop") if isinstance(holder, Obj) else None
    return loop is not None and not loop.unrolled and loop not in loader.path.outwards()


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
    reads = (read for read in work.reads if read.key == change.key and not change.site.contains(read.site))
    return next(reads, None)
