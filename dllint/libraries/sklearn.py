"""scikit-learn."""

from __future__ import annotations

from dllint.interpreter import containers
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Value
from dllint.libraries import describe, registry
from dllint.simulation import knowledge, randomness
from dllint.simulation.world import World

knowledge.PICKLABLE_LIBRARIES.add("sklearn")


@describe.plain("sklearn.model_selection.train_test_split")
def _split(m: Machine, args: Args) -> Value:
    return (containers.sequence(m, "list", [part for part in args.positional for _ in range(2)], args.site),)


@registry.function("sklearn.*.check_random_state")
def _random_state(world: World, name: str, args: Args) -> Value:
    """Without a seed it gives numpy's global generator."""
    return randomness.generator(world, "numpy.random.RandomState", args) if randomness.seed_of(args) else ()
