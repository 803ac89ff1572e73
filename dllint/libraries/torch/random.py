"""torch's random numbers."""

from __future__ import annotations

from dllint.interpreter.iteration import VARIES
from dllint.interpreter.values import Args, Obj, Value, objects, tags_of
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.registry import EVERY_OBJECT
from dllint.libraries.torch import cuda
from dllint.simulation import randomness
from dllint.simulation.facts import RANDOM, WORKER_SEED
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World


@registry.function("torch.Generator")
def _generator(world: World, name: str, args: Args) -> Value:
    # Its argument is a device. Until it is seeded, it has a fixed seed of torch's.
    return randomness.generator(world, name, args.replacing([], {}))


@registry.function("torch.initial_seed torch.random.initial_seed")
def _initial_seed(world: World, name: str, args: Args) -> Value:
    is_asked_again = world.m.path.within("loop") is not None
    return (world.m.obj("number", args.site, [WORKER_SEED] if world.work else [VARIES] * is_asked_again),)


@registry.function("torch.get_rng_state torch.random.get_rng_state torch.random.fork_rng")
@registry.function("torch.default_generator.get_state torch.random.default_generator.get_state")
def _state(world: World, name: str, args: Args) -> Value:
    return randomness.keep_state(world, "torch", args)


@registry.function("torch.seed torch.random.seed")
def _seed_from_system(world: World, name: str, args: Args) -> Value:
    world.emit("seed", args.site, None, "torch")
    return (world.m.obj("number", args.site, [RANDOM]),)


@registry.function(each("torch", "manual_seed random.manual_seed set_rng_state random.set_rng_state"))
def _manual_seed(world: World, name: str, args: Args) -> Value:
    world.emit("seed", args.site, None, "torch", randomness.seed_of(args))
    return world.m.unknown(kind="default-generator")


@registry.function(each("torch", "rand randn randint randperm rand_like randn_like normal bernoulli multinomial"))
def _draw(world: World, name: str, args: Args) -> Value:
    if not objects(args.get(None, "generator"), "rng"):
        randomness.note_draw(world, None, name, args)
    return cuda.placed(world, (world.m.obj("tensor", args.site, tags_of(*args.values()) | {RANDOM}),), args)


@registry.method(EVERY_OBJECT, "uniform_ normal_ random_ bernoulli_ exponential_")
def _draw_in_place(world: World, tensor: Obj, name: str, args: Args) -> Value:
    if not objects(args.get(None, "generator"), "rng"):
        randomness.note_draw(world, None, f"torch.{name}", args)
    return (
        (world.m.obj("tensor", args.site, tags_of((tensor,), *args.values()) | {RANDOM}),) if world.work else (tensor,)
    )


@registry.method("unknown", "sample rsample")
def _sample(world: World, distribution: Obj, name: str, args: Args) -> Value:
    if not distribution.name.startswith("torch.distributions."):
        return ()
    randomness.note_draw(world, None, "torch.rsample", args)
    return (world.m.obj("tensor", args.site, tags_of((distribution,)) | {RANDOM}),)


registry.method("default-generator", "get_state")(lambda world, it, name, args: _state(world, name, args))


def _note_generators(world: World, name: str, args: Args) -> None:
    randomness.note_generators(world, args, name)


registry.WORKER_CALLS.append(_note_generators)
describe.unrelated("torch.cuda.manual_seed torch.cuda.manual_seed_all torch.set_num_threads")

describe.unpicklable_if_named("rng", "torch.Generator", Handle("a torch.Generator"))
describe.unpicklable_variable(
    "default-generator torch.default_generator",
    Handle("torch's default generator", remedy="leave it out, since torch draws from it by default"),
)
