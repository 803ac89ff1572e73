"""Models of random number generators."""

from __future__ import annotations

from dllint.analysis.facts import RANDOM, WORKER_SEED
from dllint.analysis.tables import processes
from dllint.analysis.world import World
from dllint.interpreter import containers
from dllint.interpreter.values import NONE, Args, Obj, Value, constants, join, objects, tags_of


def _seed(args: Args) -> Value:
    """Empty where the generator seeds itself from the system."""
    seed = args.get(0, "seed", "x", "a")
    seed = join([seed, *(inner.default for inner in objects(seed, "bit-generator"))])
    seed = tuple(atom for atom in seed if atom not in objects(seed, "bit-generator"))
    return () if None in constants(seed) else seed


def call(world: World, name: str, args: Args) -> Value:
    m = world.m
    module, _, function = name.rpartition(".")
    if name in processes.GENERATORS or name in processes.BIT_GENERATORS:
        if given := objects(args.get(0, "seed"), "rng"):
            return tuple(given)
        made = m.obj("rng" if name in processes.GENERATORS else "bit-generator", args.site)
        made.name, made.args, made.default = name, args, () if name == "torch.Generator" else _seed(args)
        return (made,)
    if name == "torch.initial_seed":
        return (m.obj("number", args.site, [WORKER_SEED] if world.work else []),)
    stream = processes.GLOBAL_STREAMS.get(module)
    if name in processes.TORCH_SEEDERS or (stream and function == "seed"):
        world.emit("seed", args.site, None, stream or "torch", _seed(args))
        return NONE if stream else m.unknown(kind="default-generator")
    if name in processes.TORCH_DRAWS:
        if not note_generators(world, args, function):
            _note_draw(world, None, f"torch.{function}", args)
        return (m.obj("tensor", args.site, tags_of(*args.values()) | {RANDOM}),)
    if stream is None or function[:1].isupper():
        return ()
    if function in processes.NOT_DRAWS:
        return (m.obj("unknown", args.site, [RANDOM]),)
    _note_draw(world, None, name, args)
    return _drawn(world, function, args)


def note_generators(world: World, args: Args, name: str) -> bool:
    """Note draws from the generators that a library's function is given."""
    if not args.keywords:
        return False
    generators = objects(world.m.settle(args.get(None, *processes.GENERATOR_KEYWORDS)), "rng")
    for generator in generators:
        _note_draw(world, generator, name, args)
    return bool(generators)


def _note_draw(world: World, generator: Obj | None, name: str, args: Args) -> None:
    if world.work is not None:
        world.emit("draw", args.site, generator, name)


def _drawn(world: World, name: str, args: Args) -> Value:
    m = world.m
    number: Value = (m.obj("number", args.site, tags_of(*args.values()) | {RANDOM}),)
    pool = args.get(0, "a", "seq", "population")
    if name not in ("choice", "sample", "choices") or not objects(pool) or objects(pool, "number"):
        return number
    item = containers.get_item(m, pool, number, args.site)
    several = name != "choice" or len(args.positional) > 1 or "size" in args.keywords
    return (containers.collection(m, "list", item, args.site),) if several else item


def method(world: World, generator: Obj, name: str, args: Args) -> Value:
    if name in processes.SEEDING_METHODS:
        world.emit("seed", args.site, generator, generator.name, _seed(args))
        if world.work is None or generator.born > world.work.began:
            generator.default = _seed(args)
        return (generator,) if name == "manual_seed" else NONE
    if name in processes.NOT_DRAWS:
        return world.m.unknown()
    _note_draw(world, generator, name, args)
    return _drawn(world, name, args)
