"""A stand-in for a loader's worker."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import pickle
import random
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from .system import describe, whole_pages
from .tensors import host_storages, is_array, storage_bytes, torch, weak

# macOS has fork, but its system libraries do not survive it.
CAN_FORK = hasattr(os, "fork") and sys.platform != "darwin"


class StandInFailed(Exception):
    """The stand-in died, or raised outside the user's handlers."""


class WorkerJob(NamedTuple):
    """What a worker is given."""

    dataset: Any
    collate_fn: Any
    worker_init_fn: Any
    kind: int
    auto_collation: bool
    drop_last: bool
    workers: int

    @classmethod
    def of(cls, loader: Any) -> WorkerJob:
        init, data = loader.worker_init_fn, torch().utils.data
        divide = getattr(data.dataloader, "_sharding_worker_init_fn", None)
        if divide is not None and isinstance(loader.dataset, getattr(data, "IterDataPipe", ())):
            init = functools.partial(divide, init, 1, 0)  # as torch's iterator does, for one rank
        sent = (loader.dataset, loader.collate_fn, init)
        return cls(*sent, loader._dataset_kind, loader._auto_collation, loader.drop_last, int(loader.num_workers))

    @property
    def iterable(self) -> bool:
        return bool(self.kind == torch().utils.data._DatasetKind.Iterable)


def isolated(produce: Callable[[], Iterator[Any]], fork: bool = CAN_FORK) -> Generator[Any, None, None]:
    """Runs a generator in a forked process, one step for each request, so that the script's state stays as it was."""
    if not fork:
        yield from produce()
        return
    from multiprocessing import Pipe

    ours, theirs = Pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about forking with threads, which torch's own workers do too
        pid = os.fork()
    if pid == 0:
        ours.close()
        _answer(theirs, produce)
    theirs.close()
    owner = os.getpid()
    try:
        while True:
            try:
                ours.send(None)
                kind, value = ours.recv()
            except (EOFError, OSError):
                raise StandInFailed(_cause_of_death(pid)) from None
            if kind == "end":
                return
            if kind == "error":
                raise StandInFailed(value)
            yield value
    finally:
        ours.close()
        if os.getpid() == owner:
            with contextlib.suppress(OSError):
                if os.waitpid(pid, os.WNOHANG)[0] == 0:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
            # OpenMP registers each process in a file, which only an orderly exit removes.
            with contextlib.suppress(OSError):
                os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


def once(produce: Callable[[], Iterator[dict[str, Any]]], fork: bool = CAN_FORK) -> dict[str, Any]:
    """The first thing that a generator yields in a stand-in, or else how the stand-in `died`."""
    results = isolated(produce, fork)
    try:
        return dict(next(results))
    except StandInFailed as failure:
        return {"died": str(failure)}
    finally:
        results.close()


def _answer(pipe: Any, produce: Callable[[], Iterator[Any]]) -> None:
    try:
        torch().set_num_threads(1)
        pipe.recv()
        for value in produce():
            pipe.send(("value", value))
            pipe.recv()
        pipe.send(("end", None))
    except BaseException as error:
        pipe.send(("error", describe(error)))
    finally:
        os._exit(0)


def _cause_of_death(pid: int) -> str:
    try:
        status = os.waitpid(pid, 0)[1]
    except OSError:
        return "the process died"
    if os.WIFSIGNALED(status):
        return f"the process was killed by {signal.Signals(os.WTERMSIG(status)).name}"
    return f"the process exited with status {os.WEXITSTATUS(status)}"


@contextlib.contextmanager
def _as_worker(info: Any) -> Iterator[None]:
    module, storage = torch().utils.data._utils.worker, torch().storage._StorageBase
    process = sys.modules["multiprocessing"].current_process()._config
    before = module._worker_info, vars(storage)["_new_shared"], process.get("daemon")
    process["daemon"] = before[2] or info is not None
    # In a worker, the default collate stacks straight into shared memory.
    module._worker_info, storage._new_shared = info, classmethod(lambda cls, size, **options: cls(size, **options))
    try:
        yield
    finally:
        module._worker_info, storage._new_shared, process["daemon"] = before


def _seed_global_generators(base_seed: int, number: int) -> None:
    random.seed(base_seed + number)
    torch().default_generator.manual_seed(base_seed + number)
    numpy_seed = getattr(torch().utils.data._utils.worker, "_generate_state", None)  # from torch 1.9
    if numpy_seed is not None and "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(numpy_seed(base_seed, number))


class StartedWorker:
    """Gives the batch for some indices."""

    def __init__(self, fetcher: Any, info: Any) -> None:
        self._fetcher, self._info = fetcher, info
        self.stream = getattr(fetcher, "dataset_iter", None)

    def __call__(self, indices: Any) -> Any:
        with _as_worker(self._info):
            return self._fetcher.fetch(indices)


def start(job: WorkerJob, number: int, base_seed: int | None = None, part: Any = None) -> StartedWorker:
    """Sets up worker `number` as torch does.

    With `part`, the batches come from that member of a chain of datasets.
    """
    data, info = torch().utils.data, None
    if job.workers:
        base_seed = base_seed or random.SystemRandom().randrange(2**62)
        seed = base_seed + number
        _seed_global_generators(base_seed, number)
        info = data._utils.worker.WorkerInfo(id=number, num_workers=job.workers, seed=seed, dataset=job.dataset)
    with _as_worker(info):
        if job.workers and job.worker_init_fn is not None:
            job.worker_init_fn(number)
        options = (job.auto_collation, job.collate_fn, job.drop_last)
        fetcher = data._DatasetKind.create_fetcher(job.kind, job.dataset if part is None else part, *options)

    return StartedWorker(fetcher, info)


class SharedSegment(NamedTuple):
    """A storage that would be one file in /dev/shm."""

    size: int
    reference: Any


class BatchPickler(pickle.Pickler):
    """Pickles a batch with its tensors set aside, and lists their storages."""

    def __init__(self, batch: Any) -> None:
        self.stream = io.BytesIO()
        super().__init__(self.stream, pickle.HIGHEST_PROTOCOL)
        self.tensor_type = torch().Tensor
        self.tensors: list[Any] = []
        self.segments: dict[int, SharedSegment] = {}
        self.sizes: dict[int, int] = {}
        self.array_bytes = 0
        self.dump(batch)
        self.clear_memo()

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, self.tensor_type):
            self.array_bytes += value.nbytes if is_array(value) else 0
            return None
        for storage in host_storages(value):
            self.segments[storage.data_ptr()] = SharedSegment(whole_pages(storage_bytes(storage)), weak(storage))
            self.sizes[storage.data_ptr()] = storage_bytes(storage)
        self.tensors.append(value)
        return len(self.tensors) - 1


class BatchUnpickler(pickle.Unpickler):
    def __init__(self, stream: bytes, tensors: list[Any]) -> None:
        super().__init__(io.BytesIO(stream))
        self.tensors = tensors

    def persistent_load(self, number: int) -> Any:
        return self.tensors[number]


def serve(job: WorkerJob, index_batches: Iterator[Any]) -> Iterator[Any]:
    """Batches for the script, by value: (pickle, tensors, the new segment of each tensor), or what was raised."""
    fetch = start(job._replace(workers=1), 0)
    for indices in index_batches:
        try:
            packed = BatchPickler(fetch(indices))
        except StopIteration:
            return
        except Exception:
            yield torch()._utils.ExceptionWrapper(where="in DataLoader worker process 0")
            continue
        keys = [next((storage.data_ptr() for storage in host_storages(tensor)), 0) for tensor in packed.tensors]
        # A copy of a slice leaves the rest of its storage behind.
        copies = pickle.dumps([tensor.detach().clone() for tensor in packed.tensors], pickle.HIGHEST_PROTOCOL)
        packed.tensors.clear()
        yield (
            packed.stream.getvalue(),
            copies,
            keys,
            {key: segment.size if segment.reference.expired() else 0 for key, segment in packed.segments.items()},
        )
