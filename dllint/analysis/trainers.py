"""Models of the frameworks that build or iterate loaders for their users."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dllint.analysis import building, workers
from dllint.analysis.facts import Loader
from dllint.analysis.tables import frameworks
from dllint.analysis.tables.frameworks import DataModule, Factory, Trainer
from dllint.analysis.world import World
from dllint.interpreter import calls, classes, conditions, containers, iteration
from dllint.interpreter.values import NONE, Args, Obj, Site, Value, const, join, objects, only_constant, present

_MOST_LEVELS = 2


def create(world: World, name: str, args: Args, into: Obj | None = None) -> Value:
    """A trainer, or the object that holds its settings."""
    made = into or world.m.obj("trainer", args.site)
    made.name = name
    made.args = made.args or args
    trainer = frameworks.TRAINERS.get(name, Trainer())
    for key, value in building.named_arguments(args, trainer.positions).items():
        if present(value):
            world.m.store(made, key, present(value))
    made.escaped = bool(args.more_keywords)
    return (made,)


def data_module(world: World, module: DataModule, args: Args) -> Value:
    given = building.named_arguments(args, module.positions)
    options = {name: given[name] for name in module.options or given if name in given and not name.endswith("_dataset")}
    loaders: list[Value] = []
    for name in module.positions:
        if name.endswith("_dataset") and objects(world.m.force(given.get(name, ()))):
            built = building.build(world, module.factory, "DataLoader", args.replacing([given[name]], options))
            loaders.append((built.obj,))
    return (containers.sequence(world.m, "list", loaders, args.site),)


def loaders_in(world: World, value: Value, level: int = 0) -> list[Loader]:
    found = [world.loaders[obj] for obj in objects(value) if obj in world.loaders]
    for group in objects(value, "list", "tuple", "dict") if level < _MOST_LEVELS else ():
        found += loaders_in(world, containers.contents(group), level + 1)
    return found


def manage(world: World, value: Value) -> Value:
    for loader in loaders_in(world, value):
        loader.managed = True
    return value


def _iterate(world: World, value: Value, site: Site) -> None:
    for loader in loaders_in(world, manage(world, value)):
        with world.m.inside(world.m.step("loop", site)):
            iteration.start(world.m, (loader.obj,), site)


def run_hooks(world: World, owner: Obj, hooks: tuple[str, ...], site: Site) -> None:
    m = world.m
    assert owner.cls is not None
    defined = [hook for hook in hooks if classes.find(m, owner.cls, hook)]
    for hook in frameworks.SET_UP_HOOKS if defined else ():
        if classes.find(m, owner.cls, hook):
            calls.call_method(m, (owner,), hook, Args(site, [m.unknown()] if hook == "setup" else []))
    for hook in defined:
        _iterate(world, m.force(calls.call_method(m, (owner,), hook, Args(site))), site)


def method(world: World, receiver: Obj, name: str, args: Args) -> Value:
    m, trainer = world.m, frameworks.TRAINERS.get(receiver.name, Trainer())
    if name in trainer.wraps:
        return _wrap(world, args)
    if name in trainer.hooks:
        with _in_ranks(world, receiver, args.site):
            for value in args.values():
                _iterate(world, m.settle(value), args.site)
                for owner in objects(m.settle(value), "instance"):
                    run_hooks(world, owner, trainer.hooks[name], args.site)
        return m.unknown()
    if name in trainer.datasets:
        wanted = trainer.datasets[name]
        builder = trainer.builders.get(wanted, "")
        if receiver.cls is not None and classes.find(m, receiver.cls, builder):
            dataset = [] if name == "train" else [args.get(0, wanted) or NONE]
            loader = m.force(calls.call_method(m, (receiver,), builder, Args(args.site, dataset)))
        else:
            loader = _build_own(world, receiver, name, wanted, args)
        _iterate(world, loader, args.site)
        return m.unknown()
    for wanted, builder in trainer.builders.items():
        if name == builder:
            return manage(world, _build_own(world, receiver, name, wanted, args))
    return ()


def _wrap(world: World, args: Args) -> Value:
    m = world.m
    if args.more_positional:
        return manage(world, (containers.collection(m, "tuple", join(args.values()), args.site),))
    given = args.positional or [args.get(None, "data_loader")]
    together = manage(world, (containers.sequence(m, "tuple", list(map(m.settle, given)), args.site),))
    return given[0] if len(given) == 1 else together


@contextmanager
def _in_ranks(world: World, trainer: Obj, site: Site) -> Iterator[None]:
    """Run code in the processes that a Lightning strategy starts, where it starts any."""
    m = world.m
    strategy = only_constant(m.force(trainer.fields.get("strategy", ())))
    known = frameworks.STRATEGIES.items()
    start_method = next((how for start, how in known if strategy and str(strategy.value).startswith(start)), None)
    if start_method is None:
        yield
        return
    world.emit("launch", site, trainer, "Trainer", start_methods=(start_method,))
    before, world.process.fields["start method"] = world.process.fields["start method"], const(start_method)
    with m.inside(m.step("process", site)):
        yield
    world.process.fields["start method"] = before


def _build_own(world: World, receiver: Obj, name: str, wanted: str, args: Args) -> Value:
    m, trainer = world.m, frameworks.TRAINERS[receiver.name]
    options = {str(key): value for key, value in receiver.fields.items()} | args.keywords
    hidden = bool(args.more_keywords) and not trainer.settings
    for settings in objects(m.force(receiver.fields.get(trainer.settings, ()))):
        options.update((str(key), value) for key, value in settings.fields.items())
        hidden = hidden or settings.kind != "trainer" or settings.escaped
    given = {ours: present(options[theirs]) for theirs, ours in trainer.renamed.items() if theirs in options}
    if not trainer.settings and _needs_no_workers(world, name, args.get(None, "device")):
        given["num_workers"] = const(0)
    inferred = hidden and "num_workers" not in given
    given.setdefault("num_workers", m.unknown() if inferred else const(trainer.default_workers))
    also = options.get("eval_dataset", ()) if name == "train" else args.get(0)
    given["dataset"] = join([options.get(wanted, ()), also]) if wanted else NONE
    label = f"{receiver.name.partition('.')[2]}.{name}"
    loader = building.register(world, frameworks.USER_FACTORY, label, args.site, given)
    loader.inferred |= inferred
    return (loader.obj,)


def _needs_no_workers(world: World, name: str, device: Value) -> bool:
    """For ultralytics, which trains on several GPUs by running a script of its own."""
    device = world.m.force(device)
    text = str(found.value) if (found := only_constant(device)) else ""
    several = "," in text or (iteration.length(device) or 0) > 1
    return text in frameworks.DEVICES_WITHOUT_WORKERS or (several and name == "train")


def build_loader(world: World, factory: Factory, label: str, args: Args, instance: Obj | None) -> Value:
    """Build a loader, and do what its library does besides."""
    m, given = world.m, building.named_arguments(args, factory.positions)
    if factory.takes_config and _is_given_config(factory, given):
        configured = calls.option(m, "DATALOADER.NUM_WORKERS", const(frameworks.WORKERS_IN_CONFIG))
        args = args.replacing([], {"dataset": NONE, "num_workers": configured} | args.keywords)
    switch = m.force(present(given.get(factory.no_processes_with, NONE)))
    if conditions.truth(m, switch) is not False:
        args = args.replacing(args.positional, args.keywords | {"num_workers": const(0)})
    # A video dataset only uses a loader while it is being built.
    loader = building.build(world, factory, label, args, instance if factory.positions else None)
    for dataset in objects(loader.given.get("dataset", ()), "instance", "wrapper"):
        for attribute in factory.overwrites:
            m.store(dataset, attribute, m.unknown())
    if factory.starts_at_once:
        workers.start(world, loader, loader.site)
    return (loader.obj,)


def _is_given_config(factory: Factory, given: dict[str, Value]) -> bool:
    """detectron2's test loader then takes a dataset's name, and its train loader does without a batch size."""
    if "dataset_name" in factory.positions:
        return "dataset_name" in given
    return "total_batch_size" not in given
