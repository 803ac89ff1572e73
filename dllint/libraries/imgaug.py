"""imgaug. Its augmenters draw from a generator of the library's own, which torch does not reseed."""

from __future__ import annotations

from dllint.interpreter.values import NONE, Args, Obj, Value, constants, join, objects
from dllint.libraries import registry
from dllint.simulation import datasets, randomness
from dllint.simulation.world import World

AUGMENTER = "imgaug.augmenters.Augmenter"
# These draw whatever their arguments. Most others do where they are given a range.
_RANDOM = ("Sometimes", "SomeOf", "OneOf", "Additive", "Coarse", "Dropout", "Elastic", "Piecewise", "Perspective")
_FLIPS = ("Fliplr", "Flipud")
_RESIZING = ("Resize", "Scale")


def _draws(name: str, args: Args) -> bool:
    given = datasets.flattened(join(args.values()), "list", "dict")
    has_range = bool(objects(given, "tuple")) and name not in _RESIZING
    is_flip = name in _FLIPS and any(isinstance(it, float) and 0 < it < 1 for it in constants(given))
    return name.startswith(_RANDOM) or has_range or is_flip or bool(objects(given, "rng"))


@registry.function("imgaug.augmenters.**")
def _augmenter(world: World, name: str, args: Args) -> Value:
    """One that draws is itself taken for a generator, since it is reseeded as one."""
    if not (last := name.rpartition(".")[2])[:1].isupper():
        return ()
    (made,) = objects(datasets.wrap(world, name, args))
    if _draws(last, args):
        made.kind, made.name = "rng", AUGMENTER
        made.default = randomness.seed_of(args.replacing([], {"seed": args.get(None, "seed", "random_state")}))
        world.state.setdefault(AUGMENTER, []).append(made)
    return (made,)


@registry.function("imgaug.seed imgaug.random.seed imgaug.imgaug.seed")
def _seed_all(world: World, name: str, args: Args) -> Value:
    for augmenter in world.state.get(AUGMENTER, ()) if world.work else ():
        randomness.method(world, augmenter, "seed", args)
    return NONE


@registry.method("rng", "seed_ reseed")
def _seed(world: World, augmenter: Obj, name: str, args: Args) -> Value:
    return randomness.method(world, augmenter, "seed", args)
