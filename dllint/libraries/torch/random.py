"""torch's random numbers."""

from __future__ import annotations

from dllint.interpreter.values import (
    Args,
    Value,
    objects,
    tags_of,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import randomness
from dllint.simulation.facts import RANDOM, WORKER_SEED
from dllint.simulation.world import World


@registry.function("torch.Generator")
def _generator(world: World, name: str, args: Args) -> Value:
    # Its argument is a device. Until it is seeded, it has a fixed seed of torch's.
    return randomness.generator(world, name, args.replacing([], {}))


@registry.function("torch.initial_seed")
def _initial_seed(world: World, name: str, args: Args) -> Value:
    return (world.m.obj("number", args.site, [WORKER_SEED] if world.work else []),)


@registry.function("torch.manual_seed torch.random.manual_seed")
def _manual_seed(world: World, name: str, args: Args) -> Value:
    world.emit("seed", args.site, None, "torch", randomness.seed_of(args))
    return world.m.unknown(kind="default-generator")


@registry.function(each("torch", "rand randn randint randperm rand_like randn_like normal bernoulli multinomial"))
def _draw(world: World, name: str, args: Args) -> Value:
    if not objects(args.get(None, "generator"), "rng"):
        randomness.note_draw(world, None, name, args)
    return (world.m.obj("tensor", args.site, tags_of(*args.values()) | {RANDOM}),)


def _note_generators(world: World, name: str, args: Args) -> None:
    randomness.note_generators(world, args, name)


registry.WORKER_CALLS.append(_note_generators)
describe.unrelated("torch.cuda.manual_seed torch.cuda.manual_seed_all torch.set_num_threads")
