"""Library datasets and transforms: what they keep, and what they call."""

from __future__ import annotations

from functools import lru_cache

from dllint.analysis import randomness
from dllint.analysis.facts import Stream
from dllint.analysis.tables import frameworks, processes
from dllint.analysis.tables.frameworks import key_of
from dllint.analysis.world import World
from dllint.interpreter import calls, classes, containers, iteration
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Bound, Class, Function, Obj, Site, Value, const, join, objects, present

# The name of a wrapper made by a callee that we could not resolve.
GUESSED = "?"
_MOST_LAYERS = 8


def library_bases(m: Machine, obj: Obj) -> list[str]:
    """The library classes that the object is an instance of, as far as we know."""
    return list(classes.outside_bases(m, obj.cls)) if obj.cls else [obj.name] if obj.kind == "wrapper" else []


@lru_cache(maxsize=4096)
def keeps_arguments(name: str) -> bool:
    is_class = name.rpartition(".")[2][:1].isupper()
    return key_of(name) in frameworks.WRAPPERS or (is_class and name.startswith(frameworks.KEEPING_PACKAGES))


def is_dataset_class(world: World, cls: Class) -> bool:
    m = world.m
    if any(frameworks.is_declared(world.settings.dataset_bases, it.site.file, it.name) for it in classes.order(m, cls)):
        return True
    for base in classes.outside_bases(m, cls):
        library, last = key_of(base).split(".")
        if base in world.settings.dataset_bases or base.startswith("torchvision.datasets."):
            return True
        if library in frameworks.DATASET_LIBRARIES and last.endswith(("Dataset", "Subset")):
            return True
    return bool(classes.find(m, cls, "__getitem__") and classes.find(m, cls, "__len__"))


def is_iterable(m: Machine, obj: Obj) -> bool:
    return any(key_of(base) in frameworks.ITERABLE_BASES for base in library_bases(m, obj))


def wrap(world: World, name: str, args: Args, into: Obj | None = None) -> Value:
    """An object that keeps its arguments. `into` is the instance, for a subclass."""
    m = world.m
    wrapper = into or m.obj("wrapper", args.site)
    if into is None:
        wrapper.name, wrapper.args = name, args
    positions = frameworks.WRAPPERS.get(key_of(name), ())
    kept: dict[str | int, Value] = {}
    if positions and positions[0].startswith("*"):
        everything = [*args.positional, *filter(None, [args.more_positional])]
        kept[positions[0][1:]] = (containers.sequence(m, "tuple", everything, args.site),)
    else:
        kept.update((positions[at] if at < len(positions) else at, value) for at, value in enumerate(args.positional))
    kept.update(args.keywords.items())
    for key, value in kept.items():
        if key == "datasets" and objects(value, "generator", "iterator", "dict-view"):
            value = (containers.collection(m, "list", iteration.items_of(m, value, args.site), args.site),)
        if key not in frameworks.NOT_KEPT and present(value):
            m.store(wrapper, key, present(value))
            if into is not None:
                m.record("write", wrapper, key, present(value), args.site)
    if key_of(name) in frameworks.MEASURING:
        measure(world, children(world, wrapper), args.site)
    return (wrapper,)


def guess_wrapper(world: World, args: Args) -> Value:
    """`registry[name](transform=...)` builds something that keeps its transform, or its generator."""
    kept = {
        name: value
        for name, value in args.keywords.items()
        if name in frameworks.SAMPLE_TRANSFORMS[:3] or (name in processes.GENERATOR_KEYWORDS and objects(value, "rng"))
    }
    return wrap(world, GUESSED, args.replacing([], kept)) if kept else ()


def split(world: World, args: Args) -> Value:
    """`random_split`."""
    measure(world, args.get(0, "dataset"), args.site)
    subset = wrap(world, "torch.utils.data.Subset", args.replacing([args.get(0, "dataset")], {}))
    return (containers.collection(world.m, "list", subset, args.site),)


def children(world: World, wrapper: Obj) -> Value:
    if not any(map(keeps_arguments, library_bases(world.m, wrapper))):
        return ()
    held = world.m.force(present(join(wrapper.fields.get(name, ()) for name in ("dataset", "datasets"))))
    groups = objects(held, "list", "tuple") if "datasets" in wrapper.fields else []
    return world.m.force(join(map(containers.contents, groups))) if groups else held


def measure(world: World, dataset: Value, site: Site, depth: int = 0) -> None:
    """What torch does when it asks for a dataset's length in the parent."""
    for obj in objects(world.m.force(dataset), "instance", "wrapper") if depth < _MOST_LAYERS else ():
        if obj.cls is not None and classes.find(world.m, obj.cls, "__len__"):
            calls.call_method(world.m, (obj,), "__len__", Args(site))


def note_loaded(world: World, dataset: Value, has_workers: bool, depth: int = 0) -> None:
    for obj in objects(dataset) if depth < _MOST_LAYERS else ():
        if obj.cls is not None:
            world.run.loaded_classes.update(cls.site for cls in classes.order(world.m, obj.cls))
        if has_workers and (obj.kind in ("unknown", "option") or obj.assumed or obj.name == GUESSED):
            world.run.has_unknown_dataset = True
        held = world.m.force(present(obj.fields.get("dataset", ()))) if obj.cls else ()
        note_loaded(world, children(world, obj) or held, has_workers, depth + 1)


def _callables(world: World, value: Value, depth: int = 0) -> Value:
    value = world.m.force(value)
    nested = join(map(containers.contents, objects(value, "list", "tuple"))) if depth < 2 else ()
    direct = [
        atom
        for atom in value
        if isinstance(atom, Function | Bound)
        or (isinstance(atom, Obj) and atom.kind in ("instance", "wrapper", "partial"))
    ]
    return (*direct, *(_callables(world, nested, depth + 1) if nested else ()))


def apply_transforms(world: World, wrapper: Obj, args: Args) -> Value:
    """Call a library's transform, which calls those that it holds."""
    m = world.m
    if wrapper.cls is not None and classes.find(m, wrapper.cls, "forward"):
        return calls.call_method(m, (wrapper,), "forward", args)
    if wrapper.name == GUESSED:
        randomness.note_generators(world, Args(args.site, [], wrapper.args.keywords if wrapper.args else {}), "")
    held = join(value for key, value in wrapper.fields.items() if wrapper.cls is None or key in ("transforms", "lambd"))
    if m.active.count(args.site.node) < _MOST_LAYERS:
        m.active.append(args.site.node)
        for transform in _callables(world, present(held)):
            calls.call(m, (transform,), Args(args.site, [args.get(0) or m.unknown(*args.values())]))
        m.active.pop()
    return m.unknown(*args.values())


def get_item(world: World, wrapper: Obj, args: Args) -> Value:
    """`__getitem__` of a library's dataset, or as inherited from one."""
    m, index = world.m, args.get(0)
    if m.active.count(args.site.node) >= _MOST_LAYERS:
        return m.unknown(index)
    m.active.append(args.site.node)
    sample = _untransformed(world, wrapper, args)
    for name in frameworks.SAMPLE_TRANSFORMS:
        for transform in _callables(world, present(wrapper.fields.get(name, ()))):
            calls.call(m, (transform,), Args(args.site, [m.unknown(index)]))
    m.active.pop()
    return sample


def _untransformed(world: World, wrapper: Obj, args: Args) -> Value:
    m, index, bases = world.m, args.get(0), library_bases(world.m, wrapper)
    for base in bases:
        for name in frameworks.ITEM_METHODS.get(base.partition(".")[0], ()):
            if wrapper.cls is not None and classes.find(m, wrapper.cls, name):
                return calls.call_method(m, (wrapper,), name, args)
    if tensors := iteration.listed(m, wrapper.fields.get("tensors", ())):
        containers.get_item(m, m.force(join(tensors)), index, args.site)
        return (containers.sequence(m, "tuple", [m.unknown(index, kind="tensor") for _ in tensors], args.site),)
    if inner := children(world, wrapper):
        sample = containers.get_item(m, inner, index, args.site)
        return m.unknown(index) if "torch.StackDataset" in map(key_of, bases) else sample
    if any(base.startswith("torchvision.datasets.") and "Coco" not in base for base in bases):
        return (containers.sequence(m, "tuple", [m.unknown(index), m.unknown(index)], args.site),)
    return m.unknown(index)


def stream(world: World, dataset: Value, site: Site, depth: int = 0) -> Value:
    """Iterate a dataset in a worker, noting when each of the user's streams began and ended."""
    m, samples = world.m, []
    for obj in objects(dataset) if depth < _MOST_LAYERS else ():
        if obj.cls is not None and classes.find(m, obj.cls, "__iter__"):
            began = m.tick()
            samples.append(iteration.items_of(m, (obj,), site))
            if world.work is not None:
                world.work.streams.append(Stream(obj, began, m.tick()))
        else:
            samples.append(stream(world, children(world, obj), site, depth + 1))
    return join(samples) or m.unknown()


def add_stage(world: World, receiver: Obj, name: str, args: Args) -> Value:
    """A method by which a library's dataset comes to hold a function."""
    if name in frameworks.TRANSFORM_SETTERS and receiver.cls is None and args.get(0, "transform"):
        if frameworks.TRANSFORM_SETTERS[name]:
            world.m.write(receiver, "transform", args.get(0, "transform"))
            return const(None)
        return wrap(world, "datasets.Dataset", args.replacing([], {"transform": args.get(0, "transform")}))
    if receiver.kind == "wrapper" and receiver.name.startswith(frameworks.PIPELINE_LIBRARIES) and name[0] != "_":
        return wrap(world, f"{receiver.name.partition('.')[0]}.{name}", args.replacing([(receiver,), *args.positional]))
    return ()
