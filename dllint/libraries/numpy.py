"""NumPy."""

from __future__ import annotations

from functools import partial

from dllint.interpreter.strings import text_pattern
from dllint.interpreter.values import Args, Site, Value, constants, external, join, objects, tags_of, with_defaults
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.simulation import batches, contents, knowledge, randomness
from dllint.simulation.facts import SHARED
from dllint.simulation.knowledge import Data, Handle
from dllint.simulation.world import World

RANDOM_STATE = "numpy.random.RandomState"
_RESHAPING = each("numpy", "squeeze ravel reshape transpose expand_dims")
_KEEPING = gives("array", "astype reshape transpose copy squeeze view T swapaxes flatten ravel __getitem__ __iter__")

knowledge.PICKLABLE_LIBRARIES.add("numpy")
describe.data("array", Data("an array", False, _KEEPING | gives("records", "tolist item")))
describe.data("memmap", Data("a memory map", False, _KEEPING | gives("memmap", "reshape view T transpose __getitem__")))
describe.handle("npz", Handle("an open .npz archive", True, gives("array", "__getitem__ get"), renewal="restore"))
describe.unpicklable("a NumPy iterator", each("numpy", "nditer ndenumerate broadcast"), "make it where it is used")
describe.tool("a ufunc that was made from a function", "numpy.frompyfunc")
describe.wrapper("numpy.vectorize", "pyfunc")
describe.reads("array", each("numpy", "loadtxt genfromtxt fromfile"))
knowledge.TEXT_ARRAY_READERS.update(("numpy.loadtxt", "numpy.genfromtxt"))
describe.reads("memmap", "numpy.memmap numpy.lib.format.open_memmap")
describe.converts("array", each("numpy", "array asarray ascontiguousarray stack concatenate vstack hstack"))
describe.converts("array", each("numpy", "column_stack moveaxis float32 uint8 pad clip nan_to_num copy"))
knowledge.ADDED_SUFFIXES.update({"numpy.save": ".npy", "numpy.savez": ".npz", "numpy.savez_compressed": ".npz"})
knowledge.PARTIAL_READS.add("max_rows")
knowledge.SHAPED.update(each("numpy", "zeros ones full empty stack concatenate arange").split())
knowledge.BATCH_VIEW_FUNCTIONS["numpy.asarray"] = "batch-array"
knowledge.SUBMODULES.update(each("numpy", "random linalg fft").split())

knowledge.GLOBAL_STREAMS["numpy.random"] = "numpy"
registry.function("numpy.random.*")(randomness.global_function)
registry.function(each("numpy.random", "default_rng RandomState Generator"))(randomness.generator)
registry.function(each("numpy.random", "PCG64 MT19937 Philox SFC64 SeedSequence"))(
    partial(randomness.generator, kind="bit-generator")
)


@registry.function("numpy.random.get_state")
def _get_state(world: World, name: str, args: Args) -> Value:
    """From 1.9, torch seeds each worker's generator with an array, which always leaves 2**31 as the first word."""
    m, work, state = world.m, world.work, randomness.global_function(world, name, args)
    is_untouched = work is not None and not work.seen("seed", "draw")
    if is_untouched and not world.settings.torch_versions.is_below((1, 9)):
        words, first = m.obj("unknown", args.site, tags_of(state)), m.obj("number", args.site)
        objects(state)[0].fields[1], words.fields[0], first.name = (words,), (first,), randomness.FIRST_WORD
    return state


@registry.variable("numpy.random.mtrand._rand")
def _global_state(world: World, name: str) -> Value:
    return randomness.global_generator(world, RANDOM_STATE, world.m.site(world.m.statement))


def random_state(world: World, seed: Value, site: Site) -> Value:
    """What libraries make of a `random_state` argument. None stands for the global generator."""
    args = Args(site, filter(None, [seed]))
    if randomness.seed_of(args) and seed != external("numpy.random"):
        return randomness.generator(world, RANDOM_STATE, args)
    return randomness.global_generator(world, RANDOM_STATE, site)


def draw_for_library(world: World, name: str, args: Args) -> Value:
    """A function that draws from the global generator, unless it is given a `random_state`."""
    given = args.get(None, "random_state")
    if len(constants(given)) == len(given) == constants(given).count(None):
        randomness.note_draw(world, None, f"numpy.random.{name.rpartition('.')[2]}", args)
    return ()


@registry.function("numpy.load")
def _load(world: World, name: str, args: Args) -> Value:
    if text_pattern(with_defaults(args.get(0, "file"))).endswith(".npz"):
        return contents.open_handle(world, "npz", name, args)
    mode = args.get(1, "mmap_mode")
    return contents.read(world, "memmap" if mode and constants(mode) != [None] else "array", name, args)


@registry.function("numpy.frombuffer numpy.ctypeslib.as_array")
def _view_of_buffer(world: World, name: str, args: Args) -> Value:
    """One of shared memory stays shared under fork, though pickling copies it."""
    return (world.m.obj("array", args.site, [SHARED]),) if objects(args.get(0), "shared") else ()


describe.converts("array", "numpy.frombuffer")


@registry.function(_RESHAPING)
def _view_of_batch(world: World, name: str, args: Args) -> Value:
    method = name.rpartition(".")[2].replace("expand_dims", "view")
    return join(batches.method(world, it, method, args) for it in objects(args.get(0), batches.ARRAY))


describe.converts("array", _RESHAPING)


@registry.function("numpy.*")
def _array_function(world: World, name: str, args: Args) -> Value:
    if name == "numpy.arange":
        world.m.note_selecting(args.site, *args.values())
    return contents.convert(world, "array", name, args) if name.rpartition(".")[2][:1].islower() else ()
