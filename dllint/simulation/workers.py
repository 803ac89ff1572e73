"""Runs a loader's worker, on a copy of the parent's state."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from itertools import chain, takewhile

from dllint.interpreter import bounds, calls, containers, forms, iteration, provenance
from dllint.interpreter.machine import Flow
from dllint.interpreter.values import (
    ABSENT,
    NONE,
    Access,
    Args,
    Class,
    Function,
    Obj,
    Site,
    Step,
    Value,
    constants,
    external,
    join,
    number_of,
    objects,
    present,
    with_defaults,
)
from dllint.project.hazard import Hop
from dllint.simulation import batches, building, datasets, exemptions, obstacles, rebuilding, sending
from dllint.simulation.facts import INDEX, WORKER_COUNT, WORKER_ID, WORKER_SEED, Event, Loader, Work
from dllint.simulation.world import World
from dllint.syntax import nodes as n


def start(world: World, loader: Loader, site: Site, through: Obj | None = None) -> Value:
    """`iter(loader)`, or that of a framework's wrapper, which is then the event's value."""
    m = world.m
    wrapper = (through,) if through else ()
    event = world.emit("start", site, loader.obj, value=wrapper, context=building.context_of(loader))
    methods = event.start_methods
    if world.work is None:
        loader.start_methods = methods if not loader.starts else tuple(dict.fromkeys(loader.start_methods + methods))
        loader.starts.append(event)
        if loader.count.may_be_positive:
            # The sampler asks for the length once the first workers have started, so the next ones see its effects.
            again = len(loader.starts) > 1 or any(
                step.kind == "loop" and step.time > loader.time for step in m.path.outwards()
            )
            if again and not is_persistent(loader):
                datasets.measure(world, loader.obj.fields.get("dataset", ()), site)
            _catch_up_on_parent(world, loader)
            send(world, loader)

    def take() -> Value:
        world.emit("batch", site, loader.obj)
        if world.work is None:
            _draw_indices(world, loader, site)
        return batches.received(world, loader, site)

    iterator = iteration.iterator(m, take, site)
    iterator.origin = loader.obj
    iterator.kind = "batches"
    return (iterator,)


def _draw_indices(world: World, loader: Loader, site: Site) -> None:
    """A sampler runs in the parent. That matters where it can change the workers' dataset, or repeat another."""
    is_batched = constants(loader.given.get("batch_size", ())) != [None]
    for role in ("sampler", "batch_sampler"):
        for sampler in objects(loader.given.get(role, ()), "instance"):
            own = [it for it in sampler.cls.find("__iter__") if isinstance(it, Function)] if sampler.cls else []
            # The loader asks for the iterator before it starts them, unless its own BatchSampler stands between.
            is_late = own and (all(it.node.scope.yields for it in own) or (role == "sampler" and is_batched))
            if is_late and _holds_sampler_or_dataset(world, loader, sampler):
                iteration.items_of(world.m, (sampler,), site)


def _holds_sampler_or_dataset(world: World, loader: Loader, sampler: Obj) -> bool:
    held = {it for value in sampler.fields.values() for it in objects(value, "instance", "sampler")}
    given = datasets.layers(world, loader.given.get("dataset", ())) if held and loader.work else []
    return any(it.kind == "sampler" or it in given for it in held)


def start_again(world: World, loop: Step) -> None:
    """The next epoch's workers are also sent what the parent is sure to have stored since this epoch's started."""
    is_counting = loop.test or objects(loop.over, "range")
    for loader in world.run.loaders if is_counting and loop.count != 1 else ():
        if loader.work is None or is_persistent(loader) or not _has_a_pass_in_each_round(world, loader, loop):
            continue
        writes = list(takewhile(lambda it: it.time > loop.time, reversed(world.m.changes)))
        renewed = {it.place for it in writes if it.time < loader.starts[-1].time}
        late = [it for it in writes if it.kind == "write" and it.place not in renewed]
        sent = {id(it.atom.fields) for it in loader.sent if isinstance(it.atom, Obj)} if late else ()
        if lasting := {it for it in late if id(it.holder.fields) in sent and _is_never_undone(world, it, loop)}:
            sending.collect(world, loader, through=lasting)


def _has_a_pass_in_each_round(world: World, loader: Loader, loop: Step) -> bool:
    start = loader.starts[-1] if loader.starts else None
    if start is None or not loader.time < loop.time < start.time or world.run.loaders[-1].time > start.time:
        return False
    taking = (it for it in takewhile(lambda it: it.time > start.time, reversed(world.run.events)) if it.kind == "batch")
    has_own_loop = any(it.subject is loader.obj and it.path.within("loop") is not loop for it in taking)
    return has_own_loop and not provenance.guards(start.path, start.time, loop.time)


def _is_never_undone(world: World, write: Access, loop: Step) -> bool:
    """Nor is it made only in some rounds, which may be the last. A branch that the first round skips may undo it."""
    if provenance.guards(write.path, write.time, loop.time):
        return False
    # A constructor sets the attribute of another object, or did so before the loop.
    called = (it.node for it in world.m.visited if isinstance(it.node, n.FunctionDef) and it.node.name.id != "__init__")
    assignments = chain.from_iterable(map(forms.attribute_assignments, (loop.site.node, *called)))
    return not any(name == write.key and it is not write.site.node for name, it in assignments)


def _catch_up_on_parent(world: World, loader: Loader) -> None:
    """A loader without workers has fetched in the parent, which matters only once workers get the same dataset."""
    earlier = [it for it in world.run.loaders if it.starts and not it.count.may_be_positive]
    if loader.work is not None or not earlier:
        return
    branches = {step for step in world.m.path.outwards() if step.kind == "branch"}
    own = datasets.layers(world, loader.given.get("dataset", ()))
    for other in earlier:
        is_certain = branches.issuperset(step for step in other.starts[0].path.outwards() if step.kind == "branch")
        theirs = datasets.layers(world, other.given.get("dataset", ()))
        if is_certain and len(other.given.get("dataset", ())) == 1 and any(it.cls and it in own for it in theirs):
            _fetch(world, other, theirs[0])


def send(world: World, loader: Loader) -> None:
    sending.collect(world, loader)
    loader.start_method_chosen = world.is_start_method_chosen(building.context_of(loader))
    if loader.work is None:
        kinds = {sent: sent.atom.kind for sent in loader.sent if isinstance(sent.atom, Obj)}
        _simulate(world, loader)
        # Only its use in a worker may show what something is, as with an archive from `np.load`.
        for sent in (it for it, kind in kinds.items() if not objects((it.atom,), kind)):
            sent.obstacle = obstacles.obstacle(world, loader, sent.atom)


def is_persistent(loader: Loader) -> bool:
    """Whether workers last across epochs, with options at their defaults."""
    if loader.factory.keeps_workers:
        return True
    value = present(loader.given.get("persistent_workers", ()))
    tests = [test.implies for test in objects(value, "test") if test.implies]
    if len(tests) == len(value) == 1 and tests[0][1]:
        value = tests[0][0]
        if value == loader.given["num_workers"]:
            return True
    return any(constants(join(option.default for option in objects(value, "option")) + value))


def may_be_persistent(loader: Loader) -> bool:
    """Also where a flag, or a setting whose value is not known, can make them last."""
    given = present(loader.given.get("persistent_workers", ()))
    switches = (it for it in provenance.ancestry(given) if it.kind in ("option", "unknown"))
    is_open = any(
        it.name.startswith(("-", "$")) or not constants(it.default) or any(constants(it.default)) for it in switches
    )
    return is_persistent(loader) or (is_open and loader.run.assumptions.truth(given) is not False)


def worker_info(world: World) -> Value:
    m, loader = world.m, world.simulating
    if loader is None or world.work is None:
        return NONE
    info = m.obj("worker-info")
    for name, tag in (("id", WORKER_ID), ("num_workers", WORKER_COUNT), ("seed", WORKER_SEED)):
        info.fields[name] = (m.obj("number", None, [tag]),)
    info.fields["dataset"] = present(loader.obj.fields.get("dataset", ())) or m.unknown()
    return (info,)


def _simulate(world: World, loader: Loader) -> None:
    m, outer = world.m, world.simulating
    with m.copied(bounds.WORKER_STEPS) as trace, m.inside(m.step("worker", loader.site)):
        work = loader.work = Work(m.copied_at, *trace)
        world.simulating = loader
        m.trial(lambda: _work(world, loader, work))
        world.simulating, work.complete = outer, m.steps_left > 0
    _unpickle(world, loader)
    work.events += _uses_of_computed_fields(work)
    # To see whether the parent looks at what only the worker wrote.
    changes = [change for change in work.changes if change.holder.born < work.began]
    filled = {
        id(change.holder.fields) for change in changes if isinstance(change.holder, Obj) and not change.holder.cls
    }
    m.watched.update(change.key for change in changes)
    for read in work.reads if filled else ():
        if any(id(obj.fields) in filled for obj in objects(read.value)):
            m.watched.add(read.key)


def _uses_of_computed_fields(work: Work) -> Iterator[Event]:
    for read in work.reads:
        if type(read.holder) is Obj and read.holder.computed:
            for name in _set_ups_behind(read.holder, read.key):
                yield Event("use-set-up", read.site, read.path, read.time, None, name, ())


def _set_ups_behind(holder: Obj, key: Hashable) -> Iterator[str]:
    """A field that the program has replaced needs none, and nor do those that refer to it."""
    fields = [(holder, key)]
    for holder, key in fields:
        value, needs = (holder.computed or {}).get(key, ((), []))
        if key not in holder.writes and holder.fields.get(key) == value:
            yield from (it for it in needs if isinstance(it, str))
            fields += (it for it in needs if not isinstance(it, str) and it not in fields)


def _unpickle(world: World, loader: Loader) -> None:
    """Forked workers run no hooks, so what these do is kept apart from the work."""
    hooked = [it for it in objects(tuple(sent.atom for sent in loader.sent if sent.pickled)) if rebuilding.has_hook(it)]
    if not hooked or not loader.pickling_methods:
        return
    m, outer, work, by_parent = world.m, world.simulating, loader.work, world.m.changes
    with m.copied(bounds.WORKER_STEPS) as loader.unpickling, m.inside(m.step("worker", loader.site)):
        world.simulating, loader.work = loader, Work(m.copied_at, *loader.unpickling)
        m.trial(lambda: rebuilding.run_hooks(world, hooked, by_parent))
        world.simulating, loader.work = outer, work
    for change in loader.unpickling.changes:
        change.holder.writes[change.key].remove(change)


def _work(world: World, loader: Loader, work: Work) -> Flow:
    m, site = world.m, loader.site
    cases = exemptions.cases_without_workers(world, loader)
    exemptions.rule_out(world, cases)

    def argument(name: str) -> Value:
        value = datasets.used_field(world, loader.obj, name)
        # A look-up by a name that is not known gives dataset classes too, which a working program does not pass.
        value = tuple(it for it in value if not (type(it) is Class and datasets.is_dataset_class(it, world.settings)))
        return tuple(atom for atom in value if not constants(with_defaults((atom,))))

    for hook in world.after_fork if "fork" in loader.start_methods else ():
        calls.call(m, (hook,), Args(site))
    init, own_init = argument("worker_init_fn"), loader.factory.init_function
    if own_init and ABSENT in loader.given.get("worker_init_fn", (ABSENT,)):
        init += external(own_init)
    if init:
        calls.call(m, init, Args(site, [(m.obj("number", None, [WORKER_ID]),)]))
    work.initialised = m.tick()
    fetched = exemptions.with_workers(argument("dataset"), cases)
    work.samples = join([_fetch(world, loader, dataset) for dataset in fetched]) or m.unknown()
    work.length = batches.stated_length(argument("dataset"))
    samples, work.collating = work.samples, m.tick()
    size = loader.given.get("batch_size", ())
    batched = constants(size) != [None] or m.assumptions.truth(present(loader.given.get("batch_sampler", NONE)))
    if batched:
        gathered = containers.collection(m, "list", samples, site)
        gathered.count = number_of(size)
        samples = (gathered,)
    if collate := argument("collate_fn"):
        work.batch = calls.call(m, collate, Args(site, [samples]))
    else:
        work.batch = batches.collate(world, samples, site) if batched else samples
    work.returned = sending.collect_batch(world, loader, work.batch)
    return Flow.NEXT


def _fetch(world: World, loader: Loader, dataset: Obj) -> Value:
    m, site = world.m, loader.site
    if datasets.is_iterable(dataset):
        return datasets.stream(world, (dataset,), site)
    index = (m.obj("number", None, [INDEX]),)
    # A sampler of the project's may yield anything, and a batch sampler in its place yields lists.
    samplers = loader.given.get("sampler", ()) + loader.given.get("batch_sampler", ())
    index[0].assumed = bool(objects(samplers, "instance", "unknown")) or None in constants(
        loader.given.get("batch_size", ())
    )
    if dataset.cls is not None and dataset.cls.find("__getitems__"):
        indices = (containers.collection(m, "list", index, site),)
        return iteration.items_of(m, calls.call_method(m, (dataset,), "__getitems__", Args(site, [indices])), site)
    return containers.get_item(m, (dataset,), index, site)


def route(loader: Loader, path: Step, site: Site) -> tuple[Hop, ...]:
    """From a point in worker code, through the functions that call it, to the loader."""
    hops, worker = [], path.within("worker")
    called_by_torch = worker.site if worker else loader.site
    for step in path.outwards(until=("worker",)):
        if step.function is not None:
            owner = step.function.owner
            label = step.function.name if owner is None else f"{owner.name}.{step.function.name}"
            hops.append(Hop(label, (site if site != called_by_torch else step.function.site).span))
            site = step.site
    return (*hops, loader.hop)
