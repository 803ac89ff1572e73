"""What the simulation needs to know of libraries. The tables start empty, and each library's module fills in its part.

A key is a library's top package and a last name, so that it covers every path by which the library exports it. Other
tables go by whole dotted names.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Literal, NamedTuple

from dllint.project.versions import VersionRange

_NOTHING: Mapping[str, str] = MappingProxyType({})
_NO_CALL = "(?!)"
# Other names of a top package, and of a key.
SAME_LIBRARY: dict[str, str] = {}
SAME_CLASS: dict[str, str] = {}


@lru_cache(maxsize=1 << 14)
def key_of(name: str) -> str:
    library = name.partition(".")[0]
    key = f"{SAME_LIBRARY.get(library, library)}.{name.rpartition('.')[2]}"
    return SAME_CLASS.get(key, key)


def is_declared(names: Iterable[str], file: str, name: str) -> bool:
    """Whether one of the dotted names in a setting stands for the project's own definition, by whatever path."""
    return any(f"{part}.{name}" == key_of(given) for given in names for part in file.removesuffix(".py").split("/"))


class Factory(NamedTuple):
    """Something that builds a loader. Parameters go by the names of torch's DataLoader."""

    positions: tuple[str, ...]
    renamed: Mapping[str, str] = _NOTHING
    defaults: Mapping[str, int | bool] = MappingProxyType({})
    ignores: tuple[str, ...] = ()
    also_sends: tuple[str, ...] = ()
    # Whether torch sees the arguments as they were given, and so rejects what it rejects.
    passes_on: bool = False
    # Every keyword that it accepts, where they are known.
    keywords: tuple[str, ...] = ()
    # Whether its batches are those that torch's DataLoader would give.
    plain_batches: bool = False
    # The dotted name of the `worker_init_fn` that it uses unless it is given one.
    init_function: str = ""
    shards: bool = False
    starts_at_once: bool = False
    # Whether its workers last across epochs, with no option to say otherwise.
    keeps_workers: bool = False
    # An argument with which it starts no processes, whatever the count.
    no_processes_with: str = ""
    # The dataset's attributes that it overwrites.
    overwrites: tuple[str, ...] = ()


class Handle(NamedTuple):
    """A library's object that cannot be sent to a worker, or cannot be shared by forked ones."""

    description: str
    # Whether forked processes read it through one file offset.
    shares_offset: bool = False
    # The kind of what a method or an attribute gives. A kind in DATA means that the method reads data.
    gives: Mapping[str, str] = _NOTHING
    # Whether a name picks another of its kind from it, while any other index reads data.
    is_group: bool = False
    # How a worker can get its own. "restore" opens it again with the same mode, position and settings, "reopen" may
    # lose what the parent did with it, and "remake" is for what is cheap and has no state.
    renewal: Literal["", "restore", "reopen", "remake"] = ""
    # What to do by hand, where that is not to make it in each process.
    remedy: str = ""
    pickles: bool = False
    # Where it cannot be pickled, if not everywhere.
    pythons: VersionRange = VersionRange()
    platforms: tuple[str, ...] = ()
    # Patterns for a method's name, a space and its first argument: the calls whose effect a new handle would lack,
    # and those that have none. They add to what holds for all handles.
    settings: str = _NO_CALL
    queries: str = _NO_CALL

    def is_changed_by(self, method: str, argument: str) -> bool | None:
        """None where it is not known."""
        call = f"{method} {argument}"
        if re.match(self.settings, call) or (method.startswith("set") and method != "set"):
            return True
        return False if method in _QUERIES or re.match(self.queries, call) else None

    @property
    def is_limited(self) -> bool:
        return bool(self.platforms) or self.pythons != VersionRange()


class ForkHazard(NamedTuple):
    """Threads or a connection that a library starts in the parent, and that forked workers cannot use."""

    message: str
    remedy: str
    # Whether the parent has started them as soon as it has made the object, and need not use it.
    starts_when_made: bool = False
    # Whether a lone worker is safe.
    needs_several: bool = False
    # False where the library disowns fork, but no run has been seen to fail.
    certain: bool = True
    # Whether a worker that opens its own object is safe.
    is_renewable: bool = True


class SetUp(NamedTuple):
    """State that a library keeps for the whole process, and which only a forked worker inherits."""

    description: str
    remedy: str
    outcome: str = "this fails in a worker"
    # The statement that makes it can stand at module level, and is the one to report.
    is_setting: bool = False
    # False where the outcome depends on the data.
    certain: bool = True


class Data(NamedTuple):
    description: str
    # Whether it is made of Python objects, whose reference counts make forked workers copy their pages.
    objects: bool
    # The kind of what a method, an attribute, `__getitem__` or `__iter__` gives. Anything else is no longer the data.
    gives: Mapping[str, str]
    # It holds a public data set's annotations, and so is large whatever workers take from it.
    is_whole_index: bool = False


class Launcher(NamedTuple):
    kind: str
    # Whether the call itself starts the processes. If not, they start at `start`, `submit` or `map`.
    at_once: bool = True
    daemonic: bool = False
    start_method: str = ""
    # The thread-based class that has the same interface.
    threaded: str = ""


# Loaders.
SENT_TO_WORKERS = ("dataset", "collate_fn", "worker_init_fn")
PLAIN_FACTORY = Factory(("dataset",))
FACTORIES: dict[str, Factory] = {}
# The keys of all that builds or iterates loaders, and of all that calls code which only a string or a config names.
LOADER_SOURCES: set[str] = set()
DYNAMIC_CALLERS: set[str] = set()
# The methods that a framework calls to get loaders, and those that it calls before them.
LOADER_HOOKS: list[str] = []
# By a handle's kind and the name that gives it: the builtin that copies the little that it shows.
COPIED_BY: dict[tuple[str, str], str] = {}
# The names of dicts whose `update` adds to their values.
ADDING_DICTS: set[str] = set()
# The class methods that only make an instance.
OTHER_CONSTRUCTORS: set[str] = set()
# These parse an array from a text file, which is too slow for a large one.
TEXT_ARRAY_READERS: set[str] = set()
# These give their tensor a storage of its own, unless they are given a tensor.
MAKES_TENSORS: set[str] = set()
# By a function that saves: what it adds to a path that lacks it.
ADDED_SUFFIXES: dict[str, str] = {}
# These read a whole scan, of which a data set has few.
VOLUME_READERS: set[str] = set()
# The base classes of neural networks and their layers.
NETWORK_BASES: set[str] = set()
SET_UP_HOOKS: dict[str, int] = {}  # with the number of arguments

# The kinds of wrapper around a loader that call its sampler's `set_epoch` at each pass. The second count a pass only
# once it has run out, overwrite any other epoch, and drop the sampler of a loader that makes no batches.
EPOCH_TELLERS: set[str] = set()
EPOCH_COUNTERS: set[str] = set()

# Datasets and transforms.
# By key: the attribute in which each positional argument is kept. A star takes the rest.
WRAPPERS: dict[str, tuple[str, ...]] = {}
# Every class under these keeps its arguments, but for those that are used only while it is being built.
KEEPING_PACKAGES: list[str] = []
NOT_KEPT: set[str] = set()
SAMPLE_TRANSFORMS = ("transform", "transforms", "target_transform", "loader", "pipeline")
# The keys of those that ask for the length of their first argument in the parent.
MEASURING: set[str] = set()
ITERABLE_BASES: set[str] = set()
# The kinds of stream that libraries build from stages, with whether a loader takes one for an iterable dataset.
PIPELINES: dict[str, bool] = {}
# The kinds of map-style dataset that hold no data of their own in memory.
TABLES: set[str] = set()
# The kinds and keys of the iterable datasets that a loader can shuffle.
SHUFFLING_STREAMS: set[str] = set()
# By key: which of the other keys here it derives from.
ANCESTORS: dict[str, tuple[str, ...]] = {"builtins.object": ()}
# By top package: what a subclass defines, where the library's own `__getitem__` does the rest.
ITEM_METHODS: dict[str, tuple[str, ...]] = {}
# In these top packages a class whose name ends in `Dataset` is one. Under these dotted prefixes every class is.
DATASET_LIBRARIES: set[str] = set()
DATASET_PACKAGES: list[str] = []
# The dotted prefixes of datasets that give a part of themselves for several indices at once.
SLICED_DATASETS: list[str] = []
# The dotted prefixes of datasets whose samples are pairs.
PAIR_DATASETS: list[str] = []
# By key: the most samples that a public data set has where `train` is true, and where it is false.
SPLIT_LENGTHS: dict[str, tuple[int, int]] = {}
# The last names of libraries' registries of datasets. A class in one is built from a config, for a loader with workers.
DATASET_REGISTRIES: set[str] = set()
# The dotted prefixes of streams that divide themselves between workers.
SELF_SHARDING: list[str] = []
# The top packages whose functions know nothing of workers, and the methods that list what an object holds.
WORKER_BLIND: set[str] = {*sys.stdlib_module_names, "numpy", "pandas", "pyarrow", "scipy", "natsort", "jsonlines"}
LISTING_METHODS = frozenset(
    "glob rglob split splitlines readlines tolist items keys values iterrows itertuples".split()
)
# The functions and methods that only tell the user something, and the options of a progress bar.
REPORTING_CALLS = frozenset("print debug info warn warning error".split())
PROGRESS_OPTIONS = ("desc", "disable")
# By key: the functions that give a logger, and use its name only to find and label it.
LOGGER_MAKERS: set[str] = set()

# Objects that cannot be sent to a worker, or shared by forked ones, by kind.
HANDLES: dict[str, Handle] = {
    "generator": Handle(
        "a generator", renewal="restore", remedy="keep `list(...)` of it, or make it inside `__iter__`"
    ),
    "dict-view": Handle("a view of a dict", remedy="keep `list(...)` of it"),
}
# The kind of handle that each library class makes, which holds for its subclasses too.
HANDLE_CLASSES: dict[str, str] = {}
# The top packages of which all that has no model can be pickled.
PICKLABLE_LIBRARIES: set[str] = set()
# Patterns for the calls whose result can be pickled, and that workers can call with nothing to be found.
HARMLESS_RESULTS: list[str] = []
# With one of these keywords such a call may give something that is not the library's own.
FOREIGN_CODE_OPTIONS: set[str] = set()
# The kinds of handle that stand for no file.
NOT_FILES: set[str] = {"generator"}
# Methods that leave a shared offset alone.
OFFSET_FREE = frozenset({"fileno", "close", "namelist", "infolist", "getinfo", "keys", "write", "flush", "__len__"})
_QUERIES = OFFSET_FREE | set(
    """read readline readlines readinto seek tell get items values
    __getitem__ __contains__ __iter__ __next__ __enter__ __exit__""".split()
)
# The names that are those of methods on any handle which has them.
HANDLE_METHODS = frozenset(
    """read readline write seek get put update apply compute detect detectAndCompute fetch execute run pack unpack
    unpack_from decode encode compress decompress acquire submit""".split()
)
# Functions that make an array or a tensor, also of a list of strings or numbers.
TAKES_PLAIN_LISTS: set[str] = set()
# Functions that give a module, and attributes of packages that are themselves modules.
IMPORTERS: set[str] = set()
SUBMODULES: set[str] = set()


def is_module(name: str, imported: set[str]) -> bool:
    """Of a library's dotted name, given the modules that a run has imported."""
    return name in SUBMODULES or name in imported


# By a handle's kind, or for threads that serve a whole process, by the library's name.
FORK_HAZARDS: dict[str, ForkHazard] = {}

# By the function that makes it.
SET_UPS: dict[str, SetUp] = {}

# Data in memory, by kind.
DATA: dict[str, Data] = {}
PICKLE_READERS: set[str] = set()
# With one of these arguments a reader is lazy, or reads only a part.
PARTIAL_READS: set[str] = set()
# Functions that give their first argument's data in another form, with its kind.
CONVERTERS: dict[str, str] = {}
# Functions whose result has at least one dimension, unless they are given the shape `()`.
SHAPED: set[str] = set()
# The methods, and the functions with the kind that they give, whose result still holds a batch's shared memory.
BATCH_VIEWS: set[str] = set()
# Of those, the ones after which the numbers are out of order in memory, and the ones that then make a copy.
REORDERING_VIEWS: set[str] = set()
ORDERING_VIEWS: set[str] = set()
BATCH_VIEW_FUNCTIONS: dict[str, str] = {}
# The methods of arrays and tensors that change their numbers.
IN_PLACE_METHODS = frozenset(
    "fill fill_ zero_ copy_ add_ sub_ mul_ div_ clamp_ index_copy_ index_fill_ scatter_".split()
)
# Tensor methods whose result is no tensor.
NOT_TENSORS: set[str] = set()

# Processes and random numbers.
LAUNCHERS: dict[str, Launcher] = {}
MULTIPROCESSING: set[str] = set()
# Libraries' start methods with a pickler of their own, whose processes neither inherit memory nor import the script.
OTHER_START_METHODS: list[str] = []
# By the module of its functions: the global generators, which torch reseeds in each worker.
GLOBAL_STREAMS: dict[str, str] = {}
# How the keys begin of the transforms that draw from torch's global generator.
RANDOM_TRANSFORMS: list[str] = []
GENERATOR_KEYWORDS = ("generator", "random_state", "rng")
PICKS = frozenset({"randint", "randrange", "integers", "choice", "choices", "sample"})
SHUFFLES = frozenset({"shuffle", "permutation", "randperm"})


# Frameworks with a `DataLoader` of their own, which is not torch's.
OTHER_FRAMEWORKS: set[str] = set()
# By a library's class: the positional parameters of its `__init__`, and the defaults of the last of them.
SIGNATURES: dict[str, tuple[tuple[str, ...], tuple[int | None, ...]]] = {}


def set_up_named(name: str) -> SetUp:
    """The name is a key of SET_UPS. Where a library keeps several such states, a space and which one follow."""
    key, _, which = name.partition(" ")
    return SET_UPS[key]._replace(description=SET_UPS[key].description.format(which))
