"""What starts processes and threads, and what draws random numbers."""

from __future__ import annotations

from typing import NamedTuple


class Launcher(NamedTuple):
    kind: str
    # Whether the call itself starts the processes. If not, they start at `start`, `submit` or `map`.
    at_once: bool = True
    daemonic: bool = False
    start_method: str = ""
    # The thread-based class that has the same interface.
    threaded: str = ""


_POOL = Launcher("pool", daemonic=True, threaded="multiprocessing.pool.ThreadPool")
_EXECUTOR = Launcher("pool", at_once=False, threaded="concurrent.futures.ThreadPoolExecutor")
CONTEXT_LAUNCHERS = {
    "Pool": _POOL,
    "Process": Launcher("process", at_once=False, threaded="threading.Thread"),
    "Manager": Launcher("manager"),
}
MULTIPROCESSING = ("multiprocessing", "torch.multiprocessing")
LAUNCHERS: dict[str, Launcher] = {
    **{f"{module}.{name}": found for module in MULTIPROCESSING for name, found in CONTEXT_LAUNCHERS.items()},
    "multiprocessing.pool.Pool": _POOL,
    "concurrent.futures.ProcessPoolExecutor": _EXECUTOR,
    "concurrent.futures.process.ProcessPoolExecutor": _EXECUTOR,
    "tqdm.contrib.concurrent.process_map": Launcher("map"),
    "torch.multiprocessing.spawn": Launcher("ranks", start_method="spawn"),
    "torch.multiprocessing.start_processes": Launcher("ranks", start_method="spawn"),
}
THREAD_POOLS = frozenset(
    {"multiprocessing.pool.ThreadPool", "multiprocessing.dummy.Pool", "concurrent.futures.ThreadPoolExecutor"}
)
MAPPING_METHODS = frozenset({"map", "imap", "imap_unordered", "map_async", "starmap", "starmap_async"})
APPLYING_METHODS = frozenset({"submit", "apply", "apply_async"})
# These call their first argument, with arguments that we do not know.
ENTRY_CALLERS = frozenset({"fire.Fire", "absl.app.run", "typer.run", "tyro.cli", "accelerate.notebook_launcher"})

GENERATORS = frozenset(
    {
        "numpy.random.default_rng",
        "numpy.random.RandomState",
        "numpy.random.Generator",
        "random.Random",
        "torch.Generator",
    }
)
BIT_GENERATORS = frozenset(f"numpy.random.{name}" for name in ("PCG64", "MT19937", "Philox", "SFC64", "SeedSequence"))
SEEDING_METHODS = frozenset({"seed", "manual_seed", "set_state", "setstate"})
NOT_DRAWS = frozenset({"get_state", "getstate", "initial_seed", "spawn", "__len__"})
GENERATOR_KEYWORDS = ("generator", "random_state", "rng")
SHUFFLES = frozenset({"shuffle", "permutation", "randperm"})
# By the module of its functions: the global generators, which torch reseeds in each worker.
GLOBAL_STREAMS = {"numpy.random": "numpy", "random": "random"}
TORCH_DRAWS = frozenset(
    f"torch.{name}" for name in "rand randn randint randperm rand_like randn_like normal bernoulli multinomial".split()
)
TORCH_SEEDERS = frozenset({"torch.manual_seed", "torch.random.manual_seed"})
# These give the same value in every worker and epoch, if their arguments are the same.
STEADY = frozenset({"torch.distributed.get_rank", "torch.distributed.get_world_size"}) | {
    f"builtins.{name}" for name in ("abs", "round", "float", "hash")
}
PROCESS_IDENTITY = frozenset({"os.getpid", *(f"{module}.current_process" for module in MULTIPROCESSING)})
