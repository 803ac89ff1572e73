"""MONAI. Each random transform draws from a generator of its own, `R`, which only `set_random_state` replaces."""

from __future__ import annotations

from collections.abc import Iterator

from dllint.interpreter import calls, containers
from dllint.interpreter.values import NONE, Args, Obj, Site, Value, constants, join, objects, present
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.torch.loaders import TORCH_KEYWORDS
from dllint.simulation import batches, datasets, knowledge, pipelines, randomness, workers
from dllint.simulation.knowledge import Factory, key_of
from dllint.simulation.world import World

_INIT_FUNCTION = "monai.data.worker_init_fn"
_GENERATOR = "R"
# These reseed the random transforms that they hold, and no others. All but the first also draw.
_GROUPS = each("monai", "Compose OneOf SomeOf RandomOrder").split()
# Their names begin as a random transform's do, but they have no generator.
_WITHOUT_GENERATOR = ("RandomizableTrait", "RandTorchVision", "RandTorchIO", "RandCuCIM", "RandIdentity")
_STREAM = "monai-stream"

describe.dataset_library("monai", "_transform")
describe.loader(
    "monai.DataLoader",
    Factory(("dataset", "num_workers"), passes_on=True, keywords=TORCH_KEYWORDS, init_function=_INIT_FUNCTION),
)
describe.loader(
    "monai.ThreadDataLoader",
    Factory(
        ("dataset", "buffer_size", "buffer_timeout", "repeats", "use_thread_workers"),
        init_function=_INIT_FUNCTION,
        no_processes_with="use_thread_workers",
    ),
)
describe.wrapper(each("monai", "Dataset CacheDataset SmartCacheDataset IterableDataset"), "data transform")
describe.wrapper(each("monai", "PersistentDataset CacheNTransDataset LMDBDataset"), "data transform")
describe.wrapper("monai.ArrayDataset", "img img_transform seg seg_transform labels label_transform")
describe.wrapper("monai.ImageDataset", "image_files seg_files labels transform seg_transform label_transform")
knowledge.WRAPPERS.update(dict.fromkeys(_GROUPS, ("transforms",)))
knowledge.KEEPING_PACKAGES.append("monai.transforms.")
knowledge.ITERABLE_BASES.add("monai.IterableDataset")
registry.function("monai.*.list_data_collate")(lambda world, name, args: batches.collate(world, args.get(0), args.site))


def _is_random_class(name: str) -> bool:
    library, last = key_of(name).split(".")
    has_generator = last.startswith("Rand") and not last.startswith(_WITHOUT_GENERATOR)
    return library == "monai" and (has_generator or key_of(name) in _GROUPS)


def _is_random(obj: Obj) -> bool:
    return any(map(_is_random_class, datasets.library_bases(obj)))


def _keys(obj: Obj) -> set[str]:
    return set(map(key_of, datasets.library_bases(obj)))


@registry.constructor("monai.transforms.**")
def _transform(world: World, name: str, args: Args, into: Obj | None) -> Value:
    made = datasets.wrap(world, name, args, into) if datasets.keeps_arguments(name) else ()
    for group in objects(made) if key_of(name) in _GROUPS else ():
        _reseed(world, group, (), args.site)
    return made


def _new_generator(world: World, owner: Obj, seed: Value, site: Site) -> Obj:
    (generator,) = objects(randomness.generator(world, "numpy.random.RandomState", Args(site, filter(None, [seed]))))
    generator.parent = owner
    return generator


@registry.attribute("instance wrapper", _GENERATOR)
def _generator(world: World, owner: Obj, name: str) -> Value:
    """Until it is given its own, a transform uses one that its class has had since the import."""
    if not _is_random(owner) or owner.site is None:
        return ()
    if (_generator, owner) not in world.state:
        shared = world.state[_generator, owner] = _new_generator(world, owner, (), owner.site)
        shared.born, shared.path = 0, owner.path
    return datasets.used_field(world, owner, _GENERATOR) or (world.state[_generator, owner],)


def _draw(world: World, owner: Obj, name: str, args: Args) -> Value:
    draws = _keys(owner) != {"monai.Compose"} and constants(owner.fields.get("prob", ())) != [0]
    for generator in objects(_generator(world, owner, _GENERATOR), "rng") if draws else ():
        randomness.note_draw(world, generator, name, args)
    return ()


registry.METHODS["wrapper", "__call__"].insert(0, _draw)
registry.METHODS["instance", "__call__"].insert(0, _draw)
registry.method("instance wrapper", "randomize")(_draw)


def _load_image(world: World, transform: Obj, name: str, args: Args) -> Value:
    """Its sample is a path, or a dict of them."""
    if world.work is not None and key_of(transform.name).startswith("monai.LoadImage"):
        world.emit("open", args.site, transform, transform.name, args.get(0))
    return ()


registry.METHODS["wrapper", "__call__"].insert(0, _load_image)


@registry.function("monai.*.apply_transform")
def _apply_transform(world: World, name: str, args: Args) -> Value:
    return calls.call(world.m, args.get(0, "transform"), Args(args.site, [args.get(1, "data") or world.m.unknown()]))


@registry.method("instance wrapper", "set_random_state")
def _set_random_state(world: World, owner: Obj, name: str, args: Args) -> Value:
    if not _is_random(owner):
        return ()
    seed, state = args.get(0, "seed"), objects(args.get(1, "state"), "rng")
    _reseed(world, owner, () if None in constants(seed) else seed, args.site)
    if state:
        world.m.store(owner, _GENERATOR, tuple(state))
    return (owner,)


def _reseed(world: World, owner: Obj, seed: Value, site: Site) -> None:
    # In a worker only the seed can be at fault, and in the parent only the transform's place.
    made_at = site if world.work is not None else owner.site or site
    world.m.store(owner, _GENERATOR, (_new_generator(world, owner, seed, made_at),))
    held = datasets.flattened(present(owner.fields.get("transforms", ())), "list", "tuple")
    busy = world.state.setdefault(_reseed, [])  # a loop may have made a group one of its own members
    busy.append(owner)
    for transform in objects(held, "instance", "wrapper") if not _keys(owner).isdisjoint(_GROUPS) else ():
        if transform not in busy and (_is_random(transform) or "?" in datasets.library_bases(transform)):
            calls.call_method(world.m, (transform,), "set_random_state", Args(site, [], {"seed": seed or NONE}))
    busy.pop()


def _seeded_by_walk(value: Value) -> Iterator[Obj]:
    """What `set_rnd` finds: it looks in lists, tuples and attributes, up to the first object that can be reseeded."""
    found = objects(value)
    for obj in found:
        if _is_random(obj) or (obj.cls is not None and obj.cls.find("set_random_state")):
            yield obj
        elif obj.kind not in ("dict", "set"):
            held = containers.contents(obj) if obj.kind in ("list", "tuple") else present(join(obj.fields.values()))
            found += [inner for inner in objects(held) if inner not in found]


@registry.function("monai.*.worker_init_fn monai.*.set_rnd")
def _reseed_all(world: World, name: str, args: Args) -> Value:
    dataset, seed = args.get(0, "obj"), args.get(1, "seed")
    if key_of(name) == key_of(_INIT_FUNCTION):
        for info in objects(workers.worker_info(world)):
            dataset, seed = info.fields["dataset"], info.fields["seed"]
    world.emit("reseed-transforms", args.site)
    for owner in _seeded_by_walk(dataset) if seed else ():
        calls.call_method(world.m, (owner,), "set_random_state", Args(args.site, [], {"seed": seed}))
    return world.m.unknown()


@registry.method("monai.IterableDataset", "__iter__")
def _stream(world: World, dataset: Obj, name: str, args: Args) -> Value:
    return pipelines.iterate(world, pipelines.stage(world, _STREAM, name, args.replacing([(dataset,)])), args.site)


@describe.pipeline(_STREAM)
def _run(traversal: pipelines.Traversal, stage: Obj) -> Value:
    (dataset,) = objects(stage.fields[0])
    stage.site = dataset.site
    items = traversal.share(stage, lambda: traversal.items(datasets.used_field(traversal.world, dataset, "data")))
    transforms = datasets.callables(datasets.used_field(traversal.world, dataset, "transform"))
    return traversal.apply(transforms, items, stage)
