"""Question three: which code runs in a worker? Found by running one, on a copy of the parent's state."""

from __future__ import annotations

from dllint.analysis import batches, building, datasets, repeats, sending
from dllint.analysis.facts import INDEX, WORKER_COUNT, WORKER_ID, WORKER_SEED, Loader, Work
from dllint.analysis.world import World
from dllint.interpreter import calls, classes, conditions, containers, iteration
from dllint.interpreter.machine import Flow
from dllint.interpreter.values import (
    NONE,
    Args,
    Obj,
    Site,
    Step,
    Value,
    constants,
    join,
    number_of,
    objects,
    present,
    with_defaults,
)
from dllint.project.hazard import Hop

# What is sent is looked at again at this many starts, since the parent may have changed it in between.
_MOST_LOOKS = 3
MOST_WORKER_STEPS = 6000


def start(world: World, loader: Loader, site: Site) -> Value:
    """`iter(loader)`."""
    m = world.m
    methods = world.start_methods(building.context_of(loader))
    event = world.emit("start", site, loader.obj, start_methods=methods)
    if world.work is None:
        loader.start_methods = methods if not loader.starts else tuple(dict.fromkeys(loader.start_methods + methods))
        loader.starts.append(event)
        if loader.count.may_be_positive and len(loader.starts) <= _MOST_LOOKS:
            # The sampler asks for the length once the first workers have started, so the next ones see its effects.
            again = len(loader.starts) > 1 or any(
                step.kind == "loop" and step.time > loader.time for step in m.path.outwards()
            )
            if again and not is_persistent(loader):
                datasets.measure(world, loader.obj.fields.get("dataset", ()), site)
            send(world, loader)
    iterator = iteration.iterator(m, lambda: batches.received(world, loader, site), site)
    iterator.origin = loader.obj
    iterator.kind = "batches"
    return (iterator,)


def send(world: World, loader: Loader) -> None:
    sending.collect(world, loader)
    if loader.work is None:
        loader.work = None if is_persistent(loader) else repeats.borrow(world, loader)
        if loader.work is None:
            repeats.lend(world, loader, _simulate(world, loader))


def simulate_if_changed(world: World, loader: Loader) -> None:
    """A borrowed worker cannot show whether it would have missed what this run went on to change."""
    if loader.work is not None and loader.work.borrowed:
        sent = {found.atom for found in loader.sent}
        if any(change.time > loader.work.began and change.holder in sent for change in world.m.changes):
            _simulate(world, loader)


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


def worker_info(world: World) -> Value:
    m, loader = world.m, world.simulating
    if loader is None or world.work is None:
        return NONE
    info = m.obj("worker-info")
    for name, tag in (("id", WORKER_ID), ("num_workers", WORKER_COUNT), ("seed", WORKER_SEED)):
        info.fields[name] = (m.obj("number", None, [tag]),)
    info.fields["dataset"] = m.force(present(loader.obj.fields.get("dataset", ()))) or m.unknown()
    return (info,)


def _simulate(world: World, loader: Loader) -> Work:
    m, outer = world.m, world.simulating
    twin = None if outer else repeats.twin_of(world, loader)
    with m.copied(MOST_WORKER_STEPS) as trace, m.inside(m.step("worker", loader.site)):
        work = loader.work = Work(m.copied_at, *trace)
        world.simulating = loader
        m.trial(lambda: _work(world, loader, work, twin))
        world.simulating, work.complete = outer, not m.exhausted
    # To see whether the parent looks at what only the worker wrote.
    changes = [change for change in work.changes if change.holder.born < work.began]
    filled = {
        id(change.holder.fields) for change in changes if isinstance(change.holder, Obj) and not change.holder.cls
    }
    m.watched.update(change.key for change in changes)
    for read in work.reads if filled else ():
        if any(id(obj.fields) in filled for obj in objects(read.value)):
            m.watched.add(read.key)
    return work


def _work(world: World, loader: Loader, work: Work, twin: Work | None) -> Flow:
    m, site = world.m, loader.site

    def argument(name: str) -> Value:
        value = m.force(present(loader.obj.fields.get(name, ())))
        return tuple(atom for atom in value if not constants(with_defaults((atom,))))

    if twin is None:
        if init := argument("worker_init_fn"):
            calls.call(m, init, Args(site, [(m.obj("number", None, [WORKER_ID]),)]))
        work.initialised = m.tick()
        work.samples = join([_fetch(world, dataset, site) for dataset in objects(argument("dataset"))]) or m.unknown()
    else:
        work.take_fetching_from(twin)
        m.copied_at = work.began
    samples, work.collating = work.samples, m.tick()
    size = loader.given.get("batch_size", ())
    batched = constants(size) != [None] or conditions.truth(m, present(loader.given.get("batch_sampler", NONE)))
    if batched:
        gathered = containers.collection(m, "list", samples, site)
        gathered.count = number_of(size)
        samples = (gathered,)
    if collate := argument("collate_fn"):
        work.batch = calls.call(m, collate, Args(site, [samples]))
    else:
        work.batch = batches.collate(world, samples, site) if batched else samples
    return Flow.NEXT


def _fetch(world: World, dataset: Obj, site: Site) -> Value:
    m = world.m
    if datasets.is_iterable(m, dataset):
        return datasets.stream(world, (dataset,), site)
    index: Value = (m.obj("number", None, [INDEX]),)
    if dataset.cls is not None and classes.find(m, dataset.cls, "__getitems__"):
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
