"""SciPy. A frozen distribution keeps a generator, which is NumPy's global one unless it is given a seed."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value, constants, objects, tags_of
from dllint.libraries import describe, numpy, registry
from dllint.libraries.describe import each
from dllint.simulation import datasets, knowledge, randomness
from dllint.simulation.facts import RANDOM
from dllint.simulation.world import World

knowledge.SUBMODULES.update(each("scipy", "interpolate io ndimage signal sparse spatial stats").split())

_DISTRIBUTIONS = """bernoulli beta betabinom binom cauchy chi chi2 dirichlet expon gamma geom halfnorm laplace logistic
    lognorm loguniform multinomial multivariate_normal nbinom norm ortho_group pareto poisson powerlaw randint rayleigh
    rv_discrete rv_histogram skewnorm special_ortho_group t triang truncexpon truncnorm uniform vonmises weibull_min
    zipf"""
_GENERATOR = "random_state"

knowledge.PICKLABLE_LIBRARIES.add("scipy")
describe.reader("an open file", "scipy.io.netcdf_file scipy.io.FortranFile")
describe.tool("a sparse LU factorisation", each("scipy.sparse.linalg", "splu spilu factorized"))


@registry.function(each("scipy.stats", _DISTRIBUTIONS))
def _freeze(world: World, name: str, args: Args) -> Value:
    frozen = world.m.obj("distribution", args.site, tags_of(*args.values()))
    frozen.fields[_GENERATOR] = numpy.random_state(world, args.get(None, "seed"), args.site)
    return (frozen,)


registry.function(" ".join(f"scipy.stats.{it}.rvs" for it in _DISTRIBUTIONS.split()))(numpy.draw_for_library)


@registry.method("distribution", "rvs")
def _draw(world: World, frozen: Obj, name: str, args: Args) -> Value:
    given = args.get(1, _GENERATOR)
    if not given or constants(given) == [None]:
        for generator in objects(datasets.used_field(world, frozen, _GENERATOR), "rng"):
            randomness.note_draw(world, generator, name, args)
    return (world.m.obj("unknown", args.site, tags_of((frozen,), *args.values()) | {RANDOM}),)
