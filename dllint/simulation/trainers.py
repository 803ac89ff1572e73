"""What frameworks have in common, when they build or iterate loaders for their users."""

from __future__ import annotations

from collections.abc import Callable

from dllint.interpreter import calls, containers, iteration
from dllint.interpreter.values import NONE, Args, Obj, Site, Value, const, constants, join, objects, present
from dllint.simulation import building, datasets, knowledge, workers
from dllint.simulation.facts import Loader
from dllint.simulation.knowledge import Factory
from dllint.simulation.world import World


def create(world: World, name: str, args: Args, into: Obj | None, positions: tuple[str, ...] = ()) -> Value:
    """A trainer, or the object that holds its settings. It keeps its arguments as attributes."""
    made = into or world.m.obj("trainer", args.site)
    made.name = knowledge.key_of(name)
    made.args = made.args or args
    for key, value in building.named_arguments(args, positions).items():
        if present(value):
            world.m.store(made, key, present(value))
    made.escaped = bool(args.more_keywords)
    return (made,)


def data_module(world: World, factory: Factory, given: dict[str, Value], args: Args) -> Value:
    """One loader for each `..._dataset` argument, with the other arguments as its options."""
    options = {name: value for name, value in given.items() if not name.endswith("_dataset")}
    loaders: list[Value] = [
        (building.build(world, factory, "DataLoader", args.replacing([value], options)).obj,)
        for name, value in given.items()
        if name not in options and objects(value)
    ]
    return (containers.sequence(world.m, "list", loaders, args.site),)


def loaders_in(world: World, value: Value) -> list[Loader]:
    """Among the alternatives, and in containers among them."""
    found = objects(datasets.flattened(value, "list", "tuple", "dict"))
    return [world.loaders[obj] for obj in found if obj in world.loaders]


def manage(world: World, value: Value) -> Value:
    for loader in loaders_in(world, value):
        loader.managed = loader.is_told_epochs = True
    return value


def iterate(world: World, value: Value, site: Site) -> None:
    for loader in loaders_in(world, manage(world, value)):
        with world.m.inside(world.m.step("loop", site)):
            iteration.start(world.m, (loader.obj,), site)


def run_epochs(world: World, value: Value, site: Site, count: Value, tell: Callable[[str], None]) -> None:
    """A framework's training loop. `tell` calls the user's hooks for a moment: "start", "batch" or "end"."""
    m = world.m
    loaders = [it for it in objects(datasets.flattened(value, "list", "tuple", "dict")) if it in world.loaders]
    for loader in loaders:
        world.loaders[loader].managed = True
    epochs = m.step("loop", site)
    epochs.count = 1 if constants(count) == [1] and len(count) == 1 else None
    with m.inside(epochs):
        tell("start")
        iterators = [iteration.start(m, (loader,), site) for loader in loaders]
        with m.inside(m.step("loop", site)):
            m.path.over = join(iterators[:1])
            for loader in loaders:
                world.emit("train", site, world.loaders[loader].obj)
            tell("batch")
        tell("end")


def call_hooks(world: World, listeners: Value, names: str, args: Args) -> None:
    """Those of the named methods that the project defines."""
    for listener in objects(datasets.flattened(listeners, "list", "tuple"), "instance"):
        for name in names.split():
            if listener.cls is not None and listener.cls.find(name):
                calls.call_method(world.m, (listener,), name, args)


def run_hooks(world: World, owner: Obj, hooks: tuple[str, ...], site: Site) -> None:
    iterate(world, hooked_loaders(world, owner, hooks, site), site)


def hooked_loaders(world: World, owner: Obj, hooks: tuple[str, ...], site: Site) -> Value:
    m = world.m
    assert owner.cls is not None
    defined = [hook for hook in hooks if owner.cls.find(hook)]
    for hook, count in knowledge.SET_UP_HOOKS.items() if defined else ():
        if owner.cls.find(hook):
            calls.call_method(m, (owner,), hook, Args(site, [m.unknown()] * count))
    return join([calls.call_method(m, (owner,), hook, Args(site)) for hook in defined])


def wrapped(world: World, kind: str, value: Value, site: Site) -> Value:
    """The value, with a framework's wrapper in place of each loader. The loader itself is left as it was."""

    def wrap(loader: Loader) -> Obj:
        wrapper = world.m.obj(kind, site)
        wrapper.fields, wrapper.parent, wrapper.args, wrapper.born = (
            loader.obj.fields,
            loader.obj,
            Args(site),
            loader.obj.born,
        )
        loader.managed, world.loaders[wrapper] = True, loader
        return wrapper

    return tuple(wrap(world.loaders[it]) if isinstance(it, Obj) and it in world.loaders else it for it in value)


def hand_back(kind: str, world: World, receiver: Obj, name: str, args: Args) -> Value:
    """A method that returns its arguments, with the loaders among them wrapped."""
    m = world.m
    if args.more_positional:
        return (containers.collection(m, "tuple", wrapped(world, kind, join(args.values()), args.site), args.site),)
    given = [wrapped(world, kind, it, args.site) for it in args.positional or [args.get(None, "data_loader")]]
    return given[0] if len(given) == 1 else (containers.sequence(m, "tuple", given, args.site),)


def build_loader(world: World, factory: Factory, label: str, args: Args, instance: Obj | None) -> Value:
    """Build a loader, and do what its library does besides."""
    m, given = world.m, building.named_arguments(args, factory.positions)
    switch = present(given.get(factory.no_processes_with, NONE))
    if m.assumptions.truth(switch) is not False:
        args = args.replacing(args.positional, args.keywords | {"num_workers": const(0)})
    # A video dataset only uses a loader while it is being built.
    loader = building.build(world, factory, label, args, instance if factory.positions else None)
    for dataset in objects(loader.given.get("dataset", ()), "instance", "wrapper"):
        for attribute in factory.overwrites:
            m.store(dataset, attribute, m.unknown())
    if factory.starts_at_once:
        workers.start(world, loader, loader.site)
    return (loader.obj,)
