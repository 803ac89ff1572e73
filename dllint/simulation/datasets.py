"""Library datasets and transforms: what they keep, and what they call."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache

from dllint.interpreter import calls, containers, iteration
from dllint.interpreter.values import (
    Access,
    Args,
    Bound,
    Class,
    Function,
    Obj,
    Site,
    Value,
    constants,
    join,
    objects,
    present,
)
from dllint.project.settings import Settings
from dllint.simulation import knowledge, randomness
from dllint.simulation.facts import Stream
from dllint.simulation.knowledge import key_of
from dllint.simulation.world import World

# The name of a wrapper made by a callee that we could not resolve.
GUESSED = "?"
_MAYBE_PART = "sample or part"


def library_bases(obj: Obj) -> list[str]:
    """The library classes that the object is an instance of, as far as we know."""
    return list(obj.cls.outside_bases) if obj.cls else [obj.name] if obj.kind == "wrapper" else []


@lru_cache(maxsize=4096)
def keeps_arguments(name: str) -> bool:
    is_class = name.rpartition(".")[2][:1].isupper()
    return key_of(name) in knowledge.WRAPPERS or (is_class and name.startswith(tuple(knowledge.KEEPING_PACKAGES)))


def is_dataset_base(name: str, settings: Settings) -> bool:
    library, last = key_of(name).split(".")
    if name in settings.dataset_bases or name.startswith(tuple(knowledge.DATASET_PACKAGES)):
        return True
    return library in knowledge.DATASET_LIBRARIES and last.endswith(("Dataset", "Subset"))


def is_declared_dataset(cls: Class, settings: Settings) -> bool:
    """Whether a base, a library's registry or the settings say that it is a dataset."""
    return (
        any(is_dataset_base(base, settings) for base in cls.outside_bases)
        or any(knowledge.is_declared(settings.dataset_bases, it.site.file, it.name) for it in cls.order)
        or any(not knowledge.DATASET_REGISTRIES.isdisjoint(name.split(".")) for name in cls.outside_decorators)
    )


def is_dataset_class(cls: Class, settings: Settings) -> bool:
    return bool(cls.find("__getitem__") and cls.find("__len__")) or is_declared_dataset(cls, settings)


def is_meant_for_loaders(cls: Class, settings: Settings) -> bool:
    """A store that can be written, or a reader with a position, only has a dataset's shape."""
    is_reader = cls.find("__next__") and not is_declared_dataset(cls, settings)
    return is_dataset_class(cls, settings) and not (is_reader or cls.find("__setitem__"))


def is_dataset(obj: Obj) -> bool:
    """By its own methods and its libraries' classes, whatever the settings add."""
    is_sized = obj.cls is not None and bool(obj.cls.find("__getitem__") and obj.cls.find("__len__"))
    return is_sized or any(is_dataset_base(base, Settings()) for base in library_bases(obj))


def is_iterable(obj: Obj) -> bool:
    keys = map(key_of, library_bases(obj))
    return knowledge.PIPELINES.get(obj.kind, False) or not knowledge.ITERABLE_BASES.isdisjoint(keys)


def may_be_shuffled(stream: Obj) -> bool:
    return not knowledge.SHUFFLING_STREAMS.isdisjoint((stream.kind, *map(key_of, library_bases(stream))))


def wrap(world: World, name: str, args: Args, into: Obj | None = None) -> Value:
    """An object that keeps its arguments. `into` is the instance, for a subclass."""
    m = world.m
    wrapper = into or m.obj("wrapper", args.site)
    if into is None:
        wrapper.name, wrapper.args = name, args
    positions = knowledge.WRAPPERS.get(key_of(name), ())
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
        if key not in knowledge.NOT_KEPT and present(value):
            m.store(wrapper, key, present(value))
            if into is not None:
                m.record("write", wrapper, key, present(value), args.site)
    if key_of(name) in knowledge.MEASURING:
        measure(world, children(world, wrapper), args.site)
    return (wrapper,)


def guess_wrapper(world: World, args: Args) -> Value:
    """`registry[name](transform=...)` builds something that keeps its transform, or its generator."""
    kept = {
        name: value
        for name, value in args.keywords.items()
        if name in knowledge.SAMPLE_TRANSFORMS[:3] or (name in knowledge.GENERATOR_KEYWORDS and objects(value, "rng"))
    }
    return wrap(world, GUESSED, args.replacing([], kept)) if kept else ()


def children(world: World, wrapper: Obj) -> Value:
    if not any(map(keeps_arguments, library_bases(wrapper))):
        return ()
    held = present(join(wrapper.fields.get(name, ()) for name in ("dataset", "datasets")))
    groups = objects(held, "list", "tuple") if "datasets" in wrapper.fields else []
    return join(map(containers.contents, groups)) if groups else held


def measure(world: World, dataset: Value, site: Site) -> None:
    """What torch does when it asks for a dataset's length in the parent."""
    for obj in objects(dataset, "instance"):
        if obj.cls is not None and obj.cls.find("__len__"):
            calls.call_method(world.m, (obj,), "__len__", Args(site))


def note_loaded(world: World, dataset: Value, has_workers: bool) -> None:
    loaded = world.run.loaded_classes
    for obj in layers(world, dataset):
        for cls in obj.cls.order if obj.cls else ():
            loaded[cls.site] = has_workers or loaded.get(cls.site, False)
        if has_workers and (obj.kind in ("unknown", "option") or obj.assumed or obj.name == GUESSED):
            world.run.has_unknown_dataset = True


def layers(world: World, dataset: Value) -> list[Obj]:
    """The alternatives, and the datasets that they wrap."""
    found = objects(dataset)
    for obj in found:
        held = present(obj.fields.get("dataset", ())) if obj.cls else ()
        found += [it for it in objects(children(world, obj) or held) if it not in found and not _is_a_name(it)]
    return found


def _is_a_name(held: Obj) -> bool:
    """As in `self.dataset = args.dataset`."""
    return held.kind == "option" and (held.name.startswith(("-", "$")) or any(constants(held.default)))


def flattened(value: Value, *kinds: str) -> Value:
    """The alternatives, and all that is in containers of these kinds among them, at any depth."""
    found = dict.fromkeys(value)
    pending = objects(value, *kinds)
    for container in pending:
        fresh = tuple(atom for atom in containers.contents(container) if atom not in found)
        found.update(dict.fromkeys(fresh))
        pending += objects(fresh, *kinds)
    return tuple(found)


def callables(value: Value) -> Value:
    return tuple(
        atom
        for atom in flattened(present(value), "list", "tuple")
        if isinstance(atom, Function | Bound)
        or (isinstance(atom, Obj) and atom.kind in ("instance", "wrapper", "partial"))
    )


def used_field(world: World, holder: Obj, key: Hashable) -> Value:
    """A field that a library reads, which a worker takes from its own copy."""
    m, value = world.m, present(holder.fields.get(key, ()))
    if value and holder.born < m.copied_at:
        m.reads.append(Access("read", holder, key, value, holder.site or m.path.site, m.path, m.clock))
    return value


def _once(world: World, wrapper: Obj, action: Callable[[World, Obj, Args], Value], args: Args) -> Value:
    """Do it unless the wrapper is already doing it, as where a loop has made it one of its own children."""
    busy = world.state.setdefault(_once, set())
    if (wrapper, action) in busy:
        return world.m.unknown(*args.values())
    busy.add((wrapper, action))
    result = action(world, wrapper, args)
    busy.remove((wrapper, action))
    return result


def apply_transforms(world: World, wrapper: Obj, args: Args) -> Value:
    """Call a library's transform, which calls those that it holds."""
    return _once(world, wrapper, _apply_transforms, args)


def _apply_transforms(world: World, wrapper: Obj, args: Args) -> Value:
    m = world.m
    if wrapper.cls is not None and wrapper.cls.find("forward"):
        return calls.call_method(m, (wrapper,), "forward", args)
    if wrapper.name == GUESSED:
        randomness.note_generators(world, Args(args.site, [], wrapper.args.keywords if wrapper.args else {}), "")
    elif key_of(wrapper.name).startswith(tuple(knowledge.RANDOM_TRANSFORMS)):
        randomness.note_draw(world, None, wrapper.name, args)
    keys = list(wrapper.fields) if wrapper.cls is None else ["transforms", "lambd"]
    held = join(used_field(world, wrapper, key) for key in keys)
    for transform in callables(held):
        calls.call(m, (transform,), Args(args.site, [args.get(0) or m.unknown(*args.values())]))
    return m.unknown(*args.values())


def get_item(world: World, wrapper: Obj, args: Args) -> Value:
    """`__getitem__` of a library's dataset, or as inherited from one."""
    index, is_sliced = args.get(0), world.work is None and can_be_sliced(wrapper)
    if is_sliced and objects(index, "slice", "list", "tuple", "range"):
        return (part_of(world, wrapper, args.site),)
    sample = _once(world, wrapper, _get_item, args)
    if not (is_sliced and objects(index, "tensor", "array", "table", "unknown")):
        return sample
    part = world.m.obj(_MAYBE_PART, args.site)
    part.parent = part_of(world, wrapper, args.site)
    return (*sample, part)


def part_of(world: World, dataset: Obj, site: Site) -> Obj:
    """A shallow copy with other indices."""
    return containers.copy_of(world.m, dataset, dataset.site or site)


def as_given_to_loader(value: Value) -> Value:
    """An index of unknown shape gives a sample or a part of the dataset. Only a part is given to a loader."""
    wholes = tuple(it.parent for it in objects(value, _MAYBE_PART) if it.parent)
    return join([wholes, tuple(it for it in objects(value) if is_dataset(it))]) if wholes else value


def can_be_sliced(dataset: Obj) -> bool:
    return any(base.startswith(tuple(knowledge.SLICED_DATASETS)) for base in library_bases(dataset))


def _get_item(world: World, wrapper: Obj, args: Args) -> Value:
    m, index = world.m, args.get(0)
    sample = _untransformed(world, wrapper, args)
    for name in knowledge.SAMPLE_TRANSFORMS:
        for transform in callables(used_field(world, wrapper, name)):
            calls.call(m, (transform,), Args(args.site, [m.unknown(index)]))
    return sample


def _untransformed(world: World, wrapper: Obj, args: Args) -> Value:
    m, index, bases = world.m, args.get(0), library_bases(wrapper)
    for base in bases:
        for name in knowledge.ITEM_METHODS.get(base.partition(".")[0], ()):
            if wrapper.cls is not None and wrapper.cls.find(name):
                return calls.call_method(m, (wrapper,), name, args)
    if tensors := iteration.listed(m, wrapper.fields.get("tensors", ())):
        containers.get_item(m, join(tensors), index, args.site)
        return (containers.sequence(m, "tuple", [m.unknown(index, kind="tensor") for _ in tensors], args.site),)
    if inner := children(world, wrapper):
        used_field(world, wrapper, "indices")
        sample = containers.get_item(m, inner, index, args.site)
        return m.unknown(index) if "torch.StackDataset" in map(key_of, bases) else sample
    if any(base.startswith(tuple(knowledge.PAIR_DATASETS)) for base in bases):
        return (containers.sequence(m, "tuple", [m.unknown(index), m.unknown(index, kind="number")], args.site),)
    return m.unknown(index)


def stream(world: World, dataset: Value, site: Site) -> Value:
    """Iterate a dataset in a worker, noting when each stream began and ended."""
    m, samples, streams = world.m, [], objects(dataset)
    for obj in streams:
        if (obj.cls is not None and obj.cls.find("__iter__")) or obj.kind in knowledge.PIPELINES:
            began = m.tick()
            samples.append(iteration.items_of(m, (obj,), site))
            if world.work is not None:
                world.work.streams.append(Stream(obj, began, m.tick(), samples[-1]))
        elif inner := objects(children(world, obj)):
            streams += [child for child in inner if child not in streams]
        else:
            samples.append(iteration.items_of(m, (obj,), site) if is_iterable(obj) else m.unknown())
    return join(samples) or m.unknown()
