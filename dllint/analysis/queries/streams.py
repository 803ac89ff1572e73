"""Iterable datasets that every worker yields in full."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, places, unrun
from dllint.interpreter import provenance
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.values import External, Function, Obj, Site, Step, constants, objects
from dllint.simulation import batches, datasets, knowledge
from dllint.simulation.facts import Event, EventKind, Loader, Run, Stream, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import children, dotted_name, walk


class Unsharded(NamedTuple):
    loader: Loader
    stream: Stream
    method: Function
    shuffles: bool


def _during(work: Work, stream: Stream, time: int) -> bool:
    return time < work.initialised or stream.began < time < stream.ended


def is_sharded(run: Run, work: Work, stream: Stream) -> bool:
    """Whether the worker's id selects its items, or a counter that all workers share and advance."""
    advances = any(objects((change.holder,), "shared") for change in work.changes)
    selections = work.seen("divide", "take-turn") if advances else work.seen("divide")
    return any(_during(work, stream, it.time) and not only_reports(run, it) for it in selections)


def only_reports(run: Run, selection: Event) -> bool:
    """Whether what it selects goes no further than a message, a progress bar or a variable that is never read."""
    holders = places.around(run, selection.site)
    if _is_in_report(holders):
        return True
    statement, function = (
        next((it for it in holders if isinstance(it, n.Stmt)), None),
        places.function_site(selection.path),
    )
    if isinstance(statement, n.If):
        bodies = [*(inner for branch in statement.branches for inner in branch.body), *statement.orelse]
        return all(isinstance(it, n.ExprStmt) and _is_in_report([it.value]) for it in bodies)
    target = statement.targets[0] if isinstance(statement, n.Assign) and len(statement.targets) == 1 else None
    if not isinstance(target, n.Name) or function is None or not isinstance(selection.site.node, n.Subscript):
        return False
    assigned = {name for it in walk([function.node]) if isinstance(it, n.Assign) for name in it.targets}
    uses = (it for it in walk([function.node]) if isinstance(it, n.Name) and it.id == target.id and it not in assigned)
    if not any(isinstance(it, n.For | n.While) for it in holders):
        captured = {it for inner in walk(children(function.node)) if _is_closure(inner) for it in walk([inner])}
        uses = (it for it in uses if it.start > selection.site.node.end or it in captured)
    is_local = not any(isinstance(it, n.Declare) for it in walk([function.node]))
    return is_local and all(_is_in_report(places.around(run, Site(function.file, use))) for use in uses)


def _is_closure(node: n.Node) -> bool:
    """Whether it may read a variable later than where it stands."""
    return isinstance(node, n.FunctionDef | n.Lambda | n.Comprehension)


def _is_in_report(holders: list[n.Node]) -> bool:
    return any(
        (isinstance(it, n.Call) and places.last_name(it.func) in knowledge.REPORTING_CALLS)
        or (isinstance(it, n.Argument) and it.keyword in knowledge.PROGRESS_OPTIONS)
        for it in holders
    )


def _refuses_several(run: Run, work: Work) -> bool:
    """Whether it raises where there is more than one worker, so that nothing is silent."""
    for event in work.seen("count-workers"):
        test, statement = (
            event.site.node,
            next((it for it in places.around(run, event.site) if isinstance(it, n.Stmt)), None),
        )
        raises = isinstance(statement, n.If) and isinstance(statement.branches[0].body[-1], n.Raise)
        is_on_number = isinstance(test, n.Compare) and isinstance(test.operands[-1], n.Constant)
        if is_on_number and (raises or isinstance(statement, n.Assert)):
            return True
    return False


def unsharded_streams(program: Program) -> Iterator[Unsharded]:
    for loader, work in with_several_workers(program):
        for stream in work.streams:
            method = stream.dataset.cls.find("__iter__")[0] if stream.dataset.cls else None
            if not isinstance(method, Function) or not _is_whole(loader, work, stream):
                continue
            if _wraps_a_stub(loader, stream) or _only_paces(stream):
                continue
            if not _is_abstract(method) and not _has_unseen_sharding(loader, work, stream):
                yield Unsharded(loader, stream, method, any(map(is_shuffle, events_in(work, stream, "draw"))))


def unsharded_pipelines(program: Program) -> Iterator[tuple[Loader, Stream]]:
    """Those that a library builds, with no stage that divides them."""
    for loader, work in with_several_workers(program):
        for stream in work.streams:
            if stream.dataset.cls is None and _is_whole(loader, work, stream) and not loader.has_unseen_init:
                yield loader, stream


def divided_twice(program: Program) -> Iterator[tuple[Loader, Event]]:
    """Where a worker takes a share of what is only its share already."""
    for loader, work in with_several_workers(program):
        divisions = work.seen("divide")
        again = [*work.seen("divide-again"), *(it for it in divisions if _thins_a_share(it, divisions))]
        for event in again if not work.seen("resample") else ():
            if not only_reports(loader.run, event) and _takes_a_fraction(event):
                yield loader, event
                break


def _thins_a_share(event: Event, divisions: Sequence[Event]) -> bool:
    """Whether it is in the body of a loop over a stream that a library has divided."""
    loops = [step for step in event.path.outwards() if step.kind == "loop" and step.drawn < event.time]
    return is_on_remainder(event) and any(
        it.subject is not None and loop.time < it.time < loop.drawn for it in divisions for loop in loops
    )


def is_on_remainder(event: Event) -> bool:
    return isinstance(event.site.node, n.Compare) and any(map(_is_remainder, event.site.node.operands))


def _is_remainder(node: n.Node) -> bool:
    return isinstance(node, n.Operation) and node.operators[-1] == "%" and not isinstance(node.operands[-1], n.Constant)


def _takes_a_fraction(event: Event) -> bool:
    """A test such as `worker.id == 0` may leave every item where it is."""
    return not isinstance(event.site.node, n.Compare) or is_on_remainder(event)


def with_several_workers(program: Program) -> Iterator[tuple[Loader, Work]]:
    for loader, work in program.working():
        if loader.count.may_be_several and not loader.factory.shards and work.complete:
            yield from () if _refuses_several(loader.run, work) or _spares_streams(loader) else [(loader, work)]


def _spares_streams(loader: Loader) -> bool:
    """Whether it may get a stream or another dataset, and may get one worker at most: the two then go together."""
    kinds = set(map(datasets.is_iterable, objects(loader.given.get("dataset", ()), "instance", "wrapper")))
    return len(kinds) > 1 and not {0, 1}.isdisjoint(constants(loader.given["num_workers"]))


def events_in(work: Work, stream: Stream, *kinds: EventKind) -> list[Event]:
    return [event for event in work.seen(*kinds) if stream.began < event.time < stream.ended]


def _is_whole(loader: Loader, work: Work, stream: Stream) -> bool:
    """Whether every worker was seen to yield the same items."""
    if is_sharded(loader.run, work, stream) or events_in(work, stream, "resample"):
        return False
    opened, sources = events_in(work, stream, "open"), filter(_feeds_stream, events_in(work, stream, "foreign"))
    is_random = any(map(is_sampling, events_in(work, stream, "draw")))
    return not is_random and not any(_may_divide_itself(source, opened) for source in sources)


def is_shuffle(draw: Event) -> bool:
    return draw.name.rpartition(".")[2] in knowledge.SHUFFLES


def is_sampling(draw: Event) -> bool:
    """Whether the stream is made of random draws, so that no worker repeats another."""
    steps = list(draw.path.outwards(until=("worker",)))
    if any(step.kind == "statement" and step.over for step in steps):
        return False  # a library's stage calls it with an item that is chosen already
    loops = [step for step in steps if step.kind == "loop"]
    if not loops:
        return not is_shuffle(draw) or any(step.function and step.function.name == "__next__" for step in steps)
    return _is_endless(loops[-1]) or (_ignores_its_counter(loops[-1]) and not is_shuffle(draw))


def _is_endless(loop: Step) -> bool:
    node = loop.site.node
    counting = any(found.name in ("count", "cycle") for found in objects(loop.over))
    return counting or (isinstance(node, n.While) and isinstance(node.test, n.Constant))


def _ignores_its_counter(loop: Step) -> bool:
    node = loop.site.node
    if isinstance(node, n.While):
        return not any(isinstance(found, n.Subscript) for found in walk(node.body))
    return isinstance(node, n.For | n.Comprehension) and passes.ignores_its_items(node)


def _feeds_stream(event: Event) -> bool:
    """Whether what is iterated may be where the items come from, and not a detail of making one."""
    call, node = event.path.within("call"), event.site.node
    if event.name == "queue" or call is None or call.function is None:
        return True
    makes_iterator = isinstance(node, n.Call) and dotted_name(node.func) in ("iter", "map", "filter")
    return makes_iterator or call.function.node.scope.yields or call.function.name in ("__iter__", "__next__")


def _may_divide_itself(foreign: Event, opened: list[Event]) -> bool:
    source = foreign.subject
    if foreign.name == "queue" or source is None:
        return True
    if any(knowledge.key_of(it.name) in knowledge.ITERABLE_BASES for it in source.taken_for if type(it) is External):
        return True
    lists_files = any(source in provenance.ancestry(event.value) for event in opened)
    return not lists_files and not _is_plain(source, set())


def _is_plain(source: Obj, seen: set[Obj]) -> bool:
    """Whether it is known to give the same items in every worker."""
    if source in seen:
        return True
    seen.add(source)
    if source.kind in knowledge.TABLES or _is_from_earlier_round(source):
        return True
    if source.kind in ("wrapper", "instance", *knowledge.PIPELINES):
        return False
    if source.name.startswith(tuple(knowledge.SELF_SHARDING)) or source.name == "__call__":
        return False
    if source.kind == "option":
        return source.name.startswith(("-", "$")) or bool(objects(source.default)) or any(constants(source.default))
    if source.kind != "unknown" or (source.name in knowledge.LISTING_METHODS and source.args is not None):
        return True
    if source.parent is not None:
        return _is_plain(source.parent, seen)
    if source.sources:
        return all(_is_plain(obj, seen) for value in source.sources for obj in objects(value))
    if source.args is None or source.name.partition(".")[0] not in knowledge.WORKER_BLIND:
        return False
    passes_items_on = source.name.startswith(("itertools.", "builtins.", "heapq.", "copy."))
    return not passes_items_on or all(_is_plain(obj, seen) for value in source.args.values() for obj in objects(value))


def _is_from_earlier_round(value: Obj) -> bool:
    """Whether it stands for what a loop's own body assigns, as to the header of a table. That code is run too."""
    return value.kind == "unknown" and VARIES in value.tags and not (value.sources or value.parent or value.args)


def _wraps_a_stub(loader: Loader, stream: Stream) -> bool:
    """Whether a test gives it a stream of the test's own, which says nothing of the streams that users give it."""
    is_test, outer = loader.run.codebase.project.is_test, stream.dataset
    inner = (it for value in outer.fields.values() for it in objects(value) if datasets.is_iterable(it))
    is_own = outer.cls is not None and is_test(outer.cls.site.file)
    return not is_own and any(it.cls and is_test(it.cls.site.file) for it in inner)


def _only_paces(stream: Stream) -> bool:
    """Whether its items are all empty, as where a loader only counts the steps of a model that holds the data."""
    empty = [it for it in objects(stream.items, *batches.STRUCTURES) if not (it.fields or it.escaped)]
    return all(it in empty or constants((it,)) == [None] for it in stream.items)


def _is_abstract(method: Function) -> bool:
    return not method.node.scope.yields and not any(
        isinstance(node, n.Return) and node.value for node in walk(method.node.scope.statements)
    )


def _has_unseen_sharding(loader: Loader, work: Work, stream: Stream) -> bool:
    """Whether the class, or an init function that we cannot see, deals with workers in code that we did not run."""
    cls = stream.dataset.cls
    assert cls is not None
    if loader.has_unseen_init:
        return True
    if loader.inferred and not work.seen("identify"):
        module = loader.run.codebase.module(cls.site.file)
        if module is not None and unrun.asks_which_worker(module.scope.statements):
            return True
    has_other_base = any(knowledge.key_of(base) not in knowledge.ANCESTORS for base in cls.outside_bases)
    may_be_called = loader.inferred or has_other_base or bool(work.seen("unseen"))
    return may_be_called and any(
        unrun.asks_which_worker(it.node.scope.statements) for it in unrun.methods(loader.run, cls)
    )
