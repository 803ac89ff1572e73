"""What each worker receives when it is not forked: its size by attribute, and whether it can be pickled."""

from __future__ import annotations

import itertools
import os
import pickle
import sys
from collections.abc import Iterator
from typing import Any

from .pickle_walk import PickleWalk, attributes, private_bytes, reduce, reducers, spawning
from .places import storing_place
from .stand_in import WorkerJob
from .system import describe, whole_pages
from .tensors import host_storages, is_array, storage_bytes, torch

# A larger payload is not copied to disk for the trial under spawn.
MOST_TRIAL_BYTES = 128 * 2**20
MOST_WRAPPED = 16


class _ByteCounter:
    def __init__(self) -> None:
        self.size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


class _PayloadScale:
    """Pickles as a starting worker's parent does, but only counts arrays and tensors. A shared value counts once."""

    def __init__(self) -> None:
        self.storages: dict[int, int] = {}
        self._counter = _ByteCounter()
        table = reducers()
        for kind in list(table):
            if issubclass(kind, torch().Tensor):
                table[kind] = self._tensor
            elif kind.__module__.startswith("torch") and kind.__name__.endswith("Storage"):
                table[kind] = self._storage
        if "numpy" in sys.modules:
            table.update(dict.fromkeys((sys.modules["numpy"].ndarray, sys.modules["numpy"].memmap), self._array))
        self._pickler = pickle.Pickler(self._counter, 4)
        self._pickler.dispatch_table = table

    def weigh(self, value: Any) -> tuple[int, int, str | None]:
        """The bytes copied, the bytes shared, and what pickling raised."""
        copied, shared, failure = self._counter.size, len(self.storages), None
        try:
            with spawning():
                self._pickler.dump(value)
        except Exception as error:
            failure = describe(error)
        return self._counter.size - copied, sum(itertools.islice(self.storages.values(), shared, None)), failure

    def _tensor(self, tensor: Any) -> Any:
        for storage in host_storages(tensor):
            self._storage(storage)
        return int, ()

    def _storage(self, storage: Any) -> Any:
        self.storages.setdefault(storage.data_ptr(), whole_pages(storage_bytes(storage)))
        return int, ()

    def _array(self, array: Any) -> Any:
        if array.dtype.hasobject:
            return array.__reduce__()
        self._counter.size += array.nbytes
        return int, ()


def _parts(value: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """The attributes of a dataset, through the datasets that it wraps."""
    seen.add(id(value))
    try:
        plain = is_array(value) or isinstance(value, (list, tuple, dict, torch().Tensor))
        fields = None if plain else attributes(reduce(value, reducers())[2])
    except Exception:
        fields = None
    for name, field in (fields or {}).items():
        wrapped = [(f"{path}.{name}", field)]
        if isinstance(field, (list, tuple)) and 0 < len(field) <= MOST_WRAPPED:
            wrapped = [(f"{path}.{name}[{place}]", item) for place, item in enumerate(field)]
        if all(isinstance(item, torch().utils.data.Dataset) for _, item in wrapped):
            for item_path, item in wrapped:
                if id(item) not in seen:
                    yield from _parts(item, item_path, seen)
        else:
            yield f"{path}.{name}", field
    if not fields:
        yield path, value


def weigh(job: WorkerJob, loader: Any, trial_file: str) -> Iterator[dict[str, Any]]:
    roots = {"dataset": job.dataset, "collate_fn": job.collate_fn, "worker_init_fn": job.worker_init_fn}
    walk = PickleWalk()
    sizes = {name: walk.measure(root, name) for name, root in roots.items()}

    scale, failures = _PayloadScale(), []
    parts: list[dict[str, Any]] = []
    for path, value in [*_parts(job.dataset, "dataset", set()), *list(roots.items())[1:]]:
        copied, shared, failure = scale.weigh(value)
        if value is not None:
            parts.append({"path": path, "copied_bytes": copied, "shared_bytes": shared})
        if failure:
            failures.append((path, value, failure))
    culprits = walk.culprits
    for path, value, failure in failures:
        # The sample may have missed it. The same error again is a second route to a known culprit.
        if not any(each["path"].startswith(path) or each["error"] == failure for each in culprits):
            whole = PickleWalk(sample=False)
            whole.measure(value, path)
            place = storing_place([(job.dataset, path.rpartition(".")[2])]) if "." in path else {}
            found = whole.culprits[0] if whole.culprits else {"path": path, "error": failure, "kind": "value"}
            culprits.append(found if "filename" in found else {**found, **place})

    size = sum(part["copied_bytes"] + part["shared_bytes"] for part in parts)
    loadable = not culprits and not walk.needs_live_parent and size <= MOST_TRIAL_BYTES
    _save_for_trial(trial_file, job if loadable else None, loader, walk.main_names)
    yield {
        "parts": parts,
        "culprits": culprits,
        "storages": list(scale.storages.items()),
        "memory_bytes": sum(sizes.values()),
        "dataset_memory_bytes": private_bytes(job.dataset),
        "touchable_bytes": min(int(walk.touchable_bytes), sum(sizes.values())),
    }


def _save_for_trial(path: str, job: WorkerJob | None, loader: Any, main_names: dict[str, Any]) -> None:
    from multiprocessing import spawn

    try:
        preparation = spawn.get_preparation_data("trial")
        del preparation["authkey"], preparation["start_method"]
        with open(path, "wb") as file:
            pickle.dump((preparation, dict(os.environ), main_names), file)
    except (OSError, RuntimeError):
        return
    try:
        if job is not None:
            first = list(itertools.islice(loader._index_sampler, 1))
            with open(f"{path}.partial", "wb") as file:
                pickle.dump((job, first), file, 4)
            os.rename(f"{path}.partial", f"{path}.job")
    except Exception:  # it pickles only with multiprocessing's help, so the trial checks names alone
        return
