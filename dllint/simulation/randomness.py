"""Random number generators: how they are seeded, and what is drawn from them."""

from __future__ import annotations

from dllint.interpreter import containers
from dllint.interpreter.values import (
    ALWAYS_TRUE,
    ANY,
    NONE,
    Args,
    Obj,
    Site,
    Value,
    constants,
    join,
    number_of,
    objects,
    only_constant,
    tags_of,
)
from dllint.simulation import knowledge
from dllint.simulation.facts import GLOBAL_STATE, INDEX, RANDOM
from dllint.simulation.world import World

SEEDING_METHODS = frozenset({"seed", "manual_seed", "set_state", "setstate"})
# The name of a drawn number that is really an array of them.
SEVERAL = "several"
# The name of a part of a generator's state that looks like its seed, and is the same in every worker.
FIRST_WORD = "first word"
_NOT_DRAWS = frozenset({"get_state", "getstate", "initial_seed", "spawn", "__len__"})

ALWAYS_TRUE.add("rng")


def seed_of(args: Args) -> Value:
    """Empty where the generator seeds itself from the system."""
    seed = args.get(0, "seed", "x", "a")
    seed = join([seed, *(inner.default for inner in objects(seed, "bit-generator"))])
    seed = tuple(atom for atom in seed if atom not in objects(seed, "bit-generator"))
    return () if None in constants(seed) else seed


def generator(world: World, name: str, args: Args, kind: str = "rng") -> Value:
    if given := objects(args.get(0, "seed"), "rng"):
        return tuple(given)
    made = world.m.obj(kind, args.site)
    made.name, made.args, made.default = name, args, seed_of(args)
    return (made,)


def global_generator(world: World, name: str, site: Site) -> Value:
    """The object behind a module's functions. A worker that is sent it in a pickle gets a mere copy."""
    made = world.m.obj("rng", site, [GLOBAL_STATE])
    made.name = name
    return (made,)


def global_function(world: World, name: str, args: Args) -> Value:
    """A function of a module in GLOBAL_STREAMS."""
    module, _, function = name.rpartition(".")
    if function in SEEDING_METHODS:
        world.emit("seed", args.site, None, knowledge.GLOBAL_STREAMS[module], seed_of(args))
        return NONE
    if function[:1].isupper():
        return ()
    if function in _NOT_DRAWS:
        return keep_state(world, knowledge.GLOBAL_STREAMS[module], args)
    note_draw(world, None, name, args)
    return _drawn(world, function, args)


def keep_state(world: World, stream: str, args: Args) -> Value:
    world.emit("keep-state", args.site, None, stream)
    return (world.m.obj("unknown", args.site, [RANDOM]),)


def seed_globals(world: World, name: str, args: Args) -> Value:
    seed = seed_of(args)
    for stream in (*knowledge.GLOBAL_STREAMS.values(), "torch"):
        world.emit("seed", args.site, None, stream, seed)
    return seed or world.m.unknown()


def note_generators(world: World, args: Args, name: str) -> bool:
    """Note draws from the generators that a library's function is given."""
    if not args.keywords:
        return False
    generators = objects(args.get(None, *knowledge.GENERATOR_KEYWORDS), "rng")
    for generator in generators:
        note_draw(world, generator, name, args)
    return bool(generators)


def note_draw(world: World, generator: Obj | None, name: str, args: Args) -> None:
    if world.work is None or world.simulating is None:
        return
    if generator and GLOBAL_STATE in generator.tags and all(it.atom is not generator for it in world.simulating.sent):
        name, generator = f"{generator.name.rpartition('.')[0]}.{name}", None
    # In a loop, each order may be a sample of its own.
    if name.rpartition(".")[2] == "sample" and _takes_all(args) and not world.m.path.within("loop", until=("worker",)):
        name = name.removesuffix("sample") + "permutation"
    world.emit("draw", args.site, generator, name, args.get(0, "x"))


def _takes_all(args: Args) -> bool:
    """As `sample(items, len(items))` does, which only shuffles."""
    counts = objects(args.get(1, "k"))
    return bool(counts) and all(it.name == "len" and it.sources == (args.get(0, "population"),) for it in counts)


def _drawn(world: World, name: str, args: Args) -> Value:
    m = world.m
    number = (m.obj("number", args.site, tags_of(*args.values()) | {RANDOM}),)
    is_sized = "size" in args.keywords or len(args.positional) > (1 if name == "choice" else 2)
    number[0].name = SEVERAL if is_sized or name in knowledge.SHUFFLES else ""
    for shuffled in objects(args.get(0, "x")) if name == "shuffle" and world.work is None else ():
        m.record("reorder", shuffled, ANY, (), args.site)
        if shuffled.kind == "list" and 0 in shuffled.fields:
            containers.forget_order(m, shuffled)
    pool = args.get(0, "a", "seq", "population")
    if name not in ("choice", "sample", "choices") or not objects(pool) or objects(pool, "number"):
        return number
    item = containers.get_item(m, pool, number, args.site)
    several = name != "choice" or len(args.positional) > 1 or "size" in args.keywords
    if not several:
        return item
    chosen = containers.collection(m, "list", item, args.site)
    if name == "sample" and only_constant(count := args.get(1, "k")):
        chosen.count = number_of(count)
    return (chosen,)


def look_up(world: World, drawn: Obj, name: str, args: Args) -> Value:
    if world.work is not None and RANDOM in drawn.tags and any(map(_is_index, objects(args.get(0)))):
        world.emit("look-up", args.site, drawn)
    return ()


def _is_index(key: Obj) -> bool:
    return INDEX in key.tags and key.operator != "%"


def method(world: World, generator: Obj, name: str, args: Args) -> Value:
    if name in SEEDING_METHODS or name == "__init__":
        world.emit("seed", args.site, generator, generator.name, seed_of(args))
        if world.work is None or generator.born > world.work.began:
            generator.default = seed_of(args)
        return (generator,) if name == "manual_seed" else NONE
    if name in _NOT_DRAWS:
        return (world.m.obj("unknown", args.site, [RANDOM]),)
    note_draw(world, generator, name, args)
    return _drawn(world, name, args)
