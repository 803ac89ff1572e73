"""scikit-learn."""

from __future__ import annotations

from dllint.interpreter import containers
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Value
from dllint.libraries import describe, numpy, registry
from dllint.simulation import knowledge
from dllint.simulation.world import World

knowledge.PICKLABLE_LIBRARIES.add("sklearn")
_SYNTHETIC = "blobs circles classification moons regression s_curve swiss_roll gaussian_quantiles"
registry.function(" ".join(f"sklearn.datasets.make_{it}" for it in _SYNTHETIC.split()))(numpy.draw_for_library)
registry.function("sklearn.utils.shuffle")(numpy.draw_for_library)
knowledge.WORKER_BLIND.add("sklearn")
describe.wrapper("sklearn.FunctionTransformer", "func inverse_func")
describe.wrapper("sklearn.Pipeline", "steps")
describe.wrapper("sklearn.make_pipeline", "*steps")
describe.wrapper(describe.each("sklearn", "CountVectorizer TfidfVectorizer HashingVectorizer"))


@describe.plain("sklearn.model_selection.train_test_split")
def _split(m: Machine, args: Args) -> Value:
    return (containers.sequence(m, "list", [part for part in args.positional for _ in range(2)], args.site),)


@registry.function("sklearn.*.check_random_state")
def _random_state(world: World, name: str, args: Args) -> Value:
    return numpy.random_state(world, args.get(0, "seed"), args.site)
