"""What the parent changes after workers have taken their copies."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, places
from dllint.analysis.queries.state import Lost, is_copied
from dllint.interpreter import provenance
from dllint.interpreter.values import ANY, Access, Const, ModuleValue, Obj, Step, constants, objects, tags_of
from dllint.simulation import workers
from dllint.simulation.facts import INDEX, Event, Loader, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk


def lost_to_workers(program: Program) -> Iterator[Lost]:
    homes_of = cache(_homes)
    for loader, work in program.working():
        takes_batches = cache(partial(_takes_batches, loader))
        for write, read in _missed_writes(loader, work) if loader.starts else ():
            is_running = _is_during_a_pass(loader, work, write, takes_batches)
            if not (is_running or (workers.may_be_persistent(loader) and _is_between_passes(loader, write))):
                continue
            is_idle = _keeps_the_value(loader, write, read) or _is_put_back(loader, write, read)
            if not (is_idle or _is_followed_by_new_workers(loader, write, homes_of)):
                yield Lost(loader, "running" if is_running else "persistent", _name(write), write, read)


def has_new_workers_each_pass(loader: Loader) -> bool:
    return bool(passes.loops_around_passes(loader, loader.time)) and not workers.may_be_persistent(loader)


def is_for_later_workers(loader: Loader, write: Access) -> bool:
    """Whether the parent sets a field between two passes, each with new workers. Only forked ones would see it."""
    if loader.work is None or write.time < loader.work.began or write.key is ANY or write.path.within("worker"):
        return False
    is_also_in_workers = places.function_site(write.path) in loader.work.functions
    if not loader.starts or workers.may_be_persistent(loader) or is_also_in_workers:
        return False
    # Each round may set it again before its pass.
    loops = passes.loops_around_passes(loader, loader.time).intersection(write.path.outwards())
    earlier = (it for it in write.holder.writes.get(write.key, ()) if it.time < loader.work.began)
    return all(loops.isdisjoint(it.path.outwards()) for it in earlier) and _is_between_passes(loader, write)


def _missed_writes(loader: Loader, work: Work) -> Iterator[tuple[Access, Access]]:
    """The parent's changes to what a worker reads, each with the first such read."""
    fields = {read.place: read for read in reversed(work.reads) if read.kind == "read"}
    # A sampler can send the value along with each index, for the worker to set.
    for change in (it for it in work.changes if it.kind == "write" and INDEX in tags_of(it.value)):
        if change.place in fields and fields[change.place].time >= change.time:
            del fields[change.place]
    contents = _reads_of_contents(work)
    for write in loader.run.changes_since(loader.time):
        if write.holder.born > loader.time:
            continue
        is_item = write.kind != "write" or _changes_item_in_use(work, write)
        read = contents.get(id(write.holder.fields)) if is_item else fields.get(write.place)
        for cls in write.holder.cls.order if isinstance(write.holder, Obj) and write.holder.cls else ():
            read = read or fields.get((id(cls.fields), write.key))
        if read is None or not is_copied(write) or (function := places.function_site(write.path)) in work.functions:
            continue
        if write.kind == "reorder" and _only_surveys(work, write):
            continue
        is_definition = not function and not isinstance(write.site.node, n.Assign | n.AugAssign)
        if not (isinstance(write.holder, ModuleValue) and is_definition):
            yield write, read


def _only_surveys(work: Work, write: Access) -> bool:
    """Whether workers only ask the container how many items it has, or whether it has one."""
    own = [it for it in work.reads if places.same_holder(it, write)]
    named = (it for it in work.reads if it.kind == "read" and write.holder in it.value)
    is_surveyed = (any(survey.site.contains(it.site) for survey in own) for it in named)
    return all(it.kind == "survey" for it in own) and all(is_surveyed)


def _changes_item_in_use(work: Work, write: Access) -> bool:
    """Whether it gives ever new values to a list's item, and a worker may take that item."""
    items = write.holder
    if not isinstance(items, Obj) or items.kind != "list" or _is_steady(write):
        return False
    indices = [it.index for it in work.reads if it.kind == "pick" and places.same_holder(it, write)]
    own = ([], [write.key], [write.key - len(items.fields)]) if isinstance(write.key, int) else ([],)
    if not indices:
        # An object that a call made is one of several steps, which the worker goes through.
        return any(it.cls or it.args for it in objects(write.value))
    return any(constants(it) in own and not objects(it, "slice") for it in indices)


def _reads_of_contents(work: Work) -> dict[Hashable, Access]:
    """By container. One that a worker fills for itself, such as a cache or a log, does not rely on the parent."""
    reads = [read for read in reversed(work.reads) if read.kind != "field"]
    found = {id(held.fields): read for read in reads if read.kind == "read" for held in objects(read.value)}
    found |= {id(read.holder.fields): read for read in reads if read.kind == "pick"}
    filled = {id(change.holder.fields) for change in work.changes if change.kind == "add"}
    return {container: read for container, read in found.items() if container not in filled}


def _name(write: Access) -> str:
    """Of the field that is set, or of the container whose items change."""
    if write.kind == "write" and not objects((write.holder,), "list"):
        return str(write.key)
    node = write.site.node
    changed = node.target if isinstance(node, n.AugAssign) else node
    changed = node.targets[0] if isinstance(node, n.Assign | n.Delete) else changed
    if isinstance(changed, n.Call) and changed.args and write.kind == "reorder":
        changed = changed.args[0].value if places.last_name(changed.func) == "shuffle" else changed
    if isinstance(changed, n.Call) and isinstance(changed.func, n.Attribute):
        changed = changed.func.value
    while isinstance(changed, n.Subscript) and not places.last_name(changed):
        changed = changed.value
    return places.last_name(changed) or "the data"


def _is_during_a_pass(loader: Loader, work: Work, write: Access, takes_batches: Callable[[Step], bool]) -> bool:
    if write.kind != "write" or write.holder.born >= work.began or isinstance(write.holder, ModuleValue):
        return False
    loops = [step for step in write.path.outwards() if step.kind == "loop"]
    if not (any(map(takes_batches, loops)) or (loops and _resumes_a_generator(loader, loops[0], write))):
        return False
    if _follows_last_index(write, loops):
        return False
    others = (it for it in loader.run.loaders if it is not loader and _sends(it, write))
    # Otherwise it is meant for another loader.
    return not any(it.time > write.time or any(start.time > write.time for start in it.starts) for it in others)


def _follows_last_index(write: Access, loops: list[Step]) -> bool:
    """Whether a sampler makes it once it has nothing more to yield, and so for the next epoch's workers."""
    place = write.site
    for call in (it for it in write.path.outwards() if it.function):
        assert call.function is not None
        if call.function.name == "__iter__" and any(loop.time < call.time < loop.drawn for loop in loops):
            body = call.function.node.scope.statements
            yielding = [it for it in body if any(isinstance(node, n.Yield) for node in walk([it]))]
            return bool(yielding) and yielding[-1].end <= place.node.start
        place = call.site
    return False


def _takes_batches(loader: Loader, loop: Step) -> bool:
    """Whether each round takes more batches of a pass that has begun, by `for` or by `next`."""
    if any(obj.origin is loader.obj for obj in passes.iterated(loop.over)):
        return True
    if not any(start.time < loop.time for start in loader.starts):
        return False
    taking = [it.path for it in loader.run.seen("batch") if it.subject is loader.obj and loop in it.path.outwards()]
    return any(path.within("loop") is loop for path in taking) or (bool(taking) and _is_never_restarted(loader, loop))


def _resumes_a_generator(loader: Loader, loop: Step, write: Access) -> bool:
    """Whether each round takes the next batch from a generator that was made before the loop."""
    if provenance.guards(write.path, write.time, loop.time):
        return False  # it may be made just where the generator begins a new pass
    taking = (it.path for it in loader.run.seen("batch") if it.subject is loader.obj and loop in it.path.outwards())
    for path in taking if loader.time < loop.time else ():
        inwards = reversed([step for step in path.outwards() if step.time > loop.time])
        first = next((step for step in inwards if step.kind == "loop" or step.generator_born), None)
        if first is not None and 0 < first.generator_born < loop.time:
            return True
    return False


def _is_never_restarted(loader: Loader, loop: Step) -> bool:
    """Where the call may build another kind of loader, the runs that make the change are taken to choose that one."""
    twins = (it for it in loader.run.loaders if it.hop.span == loader.hop.span)
    return not any(loop in start.path.outwards() for twin in twins for start in twin.starts)


def _sends(loader: Loader, write: Access) -> bool:
    return any(sent.atom is write.holder for sent in loader.sent)


def _is_between_passes(loader: Loader, write: Access) -> bool:
    if _depends_on_persistence(loader, write):
        return False
    loops = passes.loops_around_passes(loader, loader.time)
    around = loops.intersection(write.path.outwards())
    if write.time < loader.starts[0].time and all(passes.is_first_round(write.path, it) for it in around):
        return False
    return bool(around) or loader.starts[0].time < write.time < loader.starts[-1].time


def _depends_on_persistence(loader: Loader, write: Access) -> bool:
    """Whether it is made under a test of the very option that keeps the workers."""
    option = provenance.ancestry(loader.given.get("persistent_workers", ()))
    tested = provenance.ancestry(*(step.over for step in provenance.guards(write.path, write.time, loader.time)))
    return not workers.is_persistent(loader) and not set(option).isdisjoint(tested)


def _is_followed_by_new_workers(loader: Loader, write: Access, homes_of: Callable[[Loader], set[Hashable]]) -> bool:
    """Whether the code that makes the change goes on to replace the loader, or to end its workers or their pass."""
    loop, around = write.path.within("loop"), set(write.path.outwards())

    def follows(event: Event | Loader | Access) -> bool:
        branches = (step for step in event.path.outwards() if step.kind == "branch")
        return event.time > write.time and event.path.within("loop") is loop and around.issuperset(branches)

    if any(homes_of(other) & homes_of(loader) for other in filter(follows, loader.run.loaders)):
        return True
    # Any test around it is taken to ask whether there are workers to end.
    if any(it.time > write.time and it.path.within("loop") is loop for it in loader.obj.writes.get("_iterator", ())):
        return True
    if workers.may_be_persistent(loader) or loop is None:
        return False
    leaves = any(it.kind != "continue" and it.time > write.time and it.path in around for it in loop.exits)
    return leaves or any(map(follows, loader.starts))


def _homes(loader: Loader) -> set[Hashable]:
    """The fields that it is kept in, and the variables, each with the call that it belongs to."""
    writes = (it for it in loader.run.changes if it.kind == "write")
    homes: set[Hashable] = {it.place for it in writes if any(o.fields is loader.obj.fields for o in objects(it.value))}
    calls = ((step.site, step.outer) for step in loader.path.outwards() if step.function and step.outer)
    for site, path in ((loader.site, loader.path), *calls):
        statement = next(iter(places.around(loader.run, site)), None)
        if isinstance(statement, n.Assign) and isinstance(statement.targets[0], n.Name):
            homes.add((path.within("call"), statement.targets[0].id))
    return homes


def _keeps_the_value(loader: Loader, write: Access, read: Access) -> bool:
    """Whether each pass is meant to have the value that the first one had, as with a mode that is set before each."""
    if write.kind != "write" or len(read.value) != 1:
        return False
    writes = [it for it in write.holder.writes[write.key] if not it.path.within("worker")]
    settings = [next((it for it in reversed(writes) if it.time < start.time), None) for start in loader.starts]
    if not all(it and it.value == read.value and _is_steady(it) for it in settings):
        return False
    if write.value == read.value:
        return _is_steady(write)
    # The change is undone before each pass begins.
    return not any(_takes_batches(loader, step) for step in write.path.outwards() if step.kind == "loop") and all(
        it and _is_in_every_round(loader, it, start) for it, start in zip(settings, loader.starts, strict=True)
    )


def _is_put_back(loader: Loader, write: Access, read: Access) -> bool:
    """Whether it holds only while the parent looks at a sample itself, with no batch taken meanwhile."""
    later = (it for it in write.holder.writes[write.key] if it.time > write.time and it.path is write.path)
    undoing = next((it for it in later if it.kind == "write" and it.value == read.value and _is_steady(it)), None)
    if undoing is None or len(read.value) != 1:
        return False
    uses = (it for it in loader.run.seen("start", "batch") if it.subject is loader.obj)
    return not any(write.time < it.time < undoing.time for it in uses)


def _is_steady(write: Access) -> bool:
    """Whether the statement stores the same each time. A number may be a count that we saw only at its start."""
    atom, node, loop = write.value[0], write.site.node, write.path.within("loop")
    if isinstance(atom, Const) and type(atom.value) in (int, float):
        return loop is None or (isinstance(node, n.Assign) and isinstance(node.value, n.Constant))
    if isinstance(atom, Obj):
        return not tags_of(write.value) and not atom.is_anonymous and (loop is None or atom.born < loop.time)
    return True


def _is_in_every_round(loader: Loader, write: Access, start: Event) -> bool:
    steps, around = list(write.path.outwards()), set(start.path.outwards())
    is_certain = around.issuperset(step for step in steps if step.kind == "branch")
    return is_certain and set(passes.repeating_loops(loader, start, loader.time)) <= set(steps)
