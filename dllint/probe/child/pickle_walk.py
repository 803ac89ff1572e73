"""Walks what pickle would walk, to find the size of a value in memory and the path to what cannot be pickled."""

from __future__ import annotations

import contextlib
import copyreg
import functools
import itertools
import mmap
import pickle
import random
import sys
import types
from collections.abc import Iterator
from typing import Any

from .places import definition_place, storing_place
from .system import PAGE, describe
from .tensors import is_array, torch

SAMPLE = 400
NESTED_SAMPLE = 20
MOST_DEPTH = 80
MOST_CULPRITS = 10
_ATOMS = (str, bytes, bytearray, int, float, complex, bool, type(None))
_TENSOR_OBJECT_BYTES = 400  # its storage is shared, not copied
_MOST_BYTES_BEFORE_PROTOCOL_4 = 2**32 - 1


class _TooLargeError(Exception):
    """One value is more than this Python's multiprocessing can pickle."""


class _SpawningPopen:
    """Lets locks, queues and shared values be pickled, as they can be while a process starts."""

    def duplicate_for_child(self, descriptor: int) -> int:
        return descriptor

    def DupFd(self, descriptor: int) -> int:
        return descriptor


@contextlib.contextmanager
def spawning() -> Iterator[None]:
    context: Any = sys.modules["multiprocessing.context"]
    before = context.get_spawning_popen()
    context.set_spawning_popen(_SpawningPopen())
    try:
        yield
    finally:
        context.set_spawning_popen(before)


def reducers() -> dict[type, Any]:
    pickler: Any = sys.modules["multiprocessing.reduction"].ForkingPickler
    return {**copyreg.dispatch_table, **pickler._extra_reducers}


def reduce(value: Any, table: dict[type, Any]) -> tuple[Any, ...]:
    """The five parts of a value's pickle: maker, arguments, state, list items and dict items."""
    parts = table[type(value)](value) if type(value) in table else value.__reduce_ex__(4)
    return (None,) * 5 if isinstance(parts, str) else (*parts, None, None, None)[:5]


def attributes(state: Any) -> dict[str, Any] | None:
    """A pickled state as attributes, where it has that form."""
    if isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict):  # with __slots__
        state = {**state[0], **state[1]} if isinstance(state[0], dict) else state[1]
    return state if isinstance(state, dict) and all(isinstance(name, str) for name in state) else None


class PickleWalk:
    """Large containers are sampled, and each sampled item is weighted by the items that it stands for."""

    def __init__(self, sample: bool = True) -> None:
        self.culprits: list[dict[str, Any]] = []
        self.main_names: dict[str, dict[str, Any]] = {}  # by qualified name in __main__: its path and place
        self.needs_live_parent = False  # it holds a lock, a queue or the like
        self.touchable_bytes = 0.0  # pages that reference counting can dirty
        self.mapped_bytes = 0.0  # pickled by value, but otherwise not the process's own
        self._sample = sample
        self._reducers = reducers()
        self._random = random.Random(0)
        self._seen: dict[int, tuple[Any, float]] = {}
        self._trail: list[tuple[Any, str]] = []  # the values that lead to the one being visited, with their paths

    def measure(self, value: Any, path: str) -> int:
        with spawning():
            return max(0, int(self._visit(value, path, 1.0, 0)))

    def _visit(self, value: Any, path: str, weight: float, depth: int) -> float:
        if id(value) in self._seen:
            # Met twice, so it is shared, and does not stand for others of its kind.
            excess = self._seen[id(value)][1]
            self._seen[id(value)] = (value, 0.0)
            return -excess
        self._seen[id(value)] = (value, 0.0)
        try:
            own, children = self._open(value, path, weight)
        except _TooLargeError:
            self._blame(
                value, path, "before Python 3.8, no value of 4 GiB or more can be sent to a worker", "too-large"
            )
            own, children = _size_as_bytes(value), []
        except Exception as error:
            self._blame(value, path, describe(error), "value")
            return 0.0
        size = own * weight
        self.touchable_bytes += min(own, PAGE) * weight
        if depth < MOST_DEPTH:
            self._trail.append((value, path))
            for child, child_path, share in children:
                size += self._visit(child, child_path, weight * share, depth + 1)
            self._trail.pop()
        self._seen[id(value)] = (value, size * (1 - 1 / weight))
        return size

    def _blame(self, value: Any, path: str, error: str, kind: str) -> None:
        if len(self.culprits) == MOST_CULPRITS:
            return
        place = definition_place(value)
        if place:
            kind = "lambda" if place["name"] == "<lambda>" else "nameless"
        else:
            paths = [*(each for _, each in self._trail), path]
            steps = [(holder, paths[at + 1][len(paths[at]) :]) for at, (holder, _) in enumerate(self._trail)]
            place = storing_place([(holder, step[1:]) for holder, step in steps if step.startswith(".")])
        self.culprits.append({"path": path, "error": error, "kind": kind, **place})

    def _open(self, value: Any, path: str, weight: float) -> tuple[int, list[tuple[Any, str, float]]]:
        """A value's own size, and its children with their paths and shares. Raises if it cannot be pickled."""
        kind = type(value)
        if pickle.DEFAULT_PROTOCOL < 4 and _size_as_bytes(value) > _MOST_BYTES_BEFORE_PROTOCOL_4:
            self.mapped_bytes += _size_as_bytes(value) * weight * _is_mapped(value)
            raise _TooLargeError
        if kind in _ATOMS:
            return _allocated(value), []
        if kind in (list, tuple, set, frozenset):
            return _allocated(value), self._items(value, len(value), path, weight)
        if kind is dict:
            return _allocated(value), self._entries(value.items(), len(value), path, weight)
        if isinstance(value, (type, types.FunctionType)):
            pickle.dumps(value)
            if value.__module__ in ("__main__", "__mp_main__"):
                self.main_names.setdefault(value.__qualname__, {"path": path, **definition_place(value)})
            return 0, []
        if isinstance(value, torch().Tensor):
            if value.requires_grad and not value.is_leaf:
                raise RuntimeError("a tensor that is part of an autograd graph cannot cross processes")
            return _TENSOR_OBJECT_BYTES, []
        if isinstance(value, torch().Generator):
            raise TypeError("a torch.Generator cannot be sent to a worker as it starts")
        if is_array(value):
            self.mapped_bytes += value.nbytes * weight * _is_mapped(value)
            return 112 + value.nbytes, self._items(
                value.flat, value.size, path, weight
            ) if value.dtype == object else []
        if kind is types.MethodType:
            if not hasattr(value.__self__, value.__func__.__name__):
                raise AttributeError(f"the worker cannot find this method by its name, {value.__func__.__name__}")
            return 64, [(value.__self__, f"{path}.__self__", 1.0)]
        if kind is functools.partial:
            return 64, [(getattr(value, name), f"{path}.{name}", 1.0) for name in ("func", "args", "keywords")]
        return self._open_instance(value, path, weight)

    def _open_instance(self, value: Any, path: str, weight: float) -> tuple[int, list[tuple[Any, str, float]]]:
        if torch().is_storage(value):
            return 0, []
        if type(value).__module__.split(".")[0] == "multiprocessing":
            self.needs_live_parent = True
            return 0, []
        maker, arguments, state, items, entries = reduce(value, self._reducers)
        fields = getattr(value, "__dict__", None)
        names = {id(field): f"{path}.{name}" for name, field in fields.items()} if isinstance(fields, dict) else {}
        if hasattr(type(value), "default_factory"):
            names[id(value.default_factory)] = f"{path}.default_factory"
        if isinstance(value, tuple):
            names.update({id(getattr(value, name)): f"{path}.{name}" for name in getattr(value, "_fields", ())})
        named = attributes(state)
        parts = [maker, *(arguments or ())]
        if named is None:
            parts.extend(state if isinstance(state, (tuple, list)) else [state])
        children = [(part, names.get(id(part), path), 1.0) for part in parts]
        children += [(field, f"{path}.{name}", 1.0) for name, field in (named or {}).items()]
        for rest, spread in ((items, self._items), (entries, self._entries)):
            if rest is not None:
                listed = list(rest)
                children += spread(listed, len(listed), path, weight)
        return 64 + 16 * len(children), children

    def _chosen(self, items: Any, count: int, weight: float) -> tuple[list[tuple[int, Any]], float]:
        most = SAMPLE if weight == 1 else NESTED_SAMPLE
        if count <= most or not self._sample:
            return list(enumerate(items)), 1.0
        # The first is among them so that a fault in every item is named as [0].
        places = sorted({0, *self._random.sample(range(count), most)})
        rest, chosen, passed = iter(items), [], 0
        for place in places:
            chosen.append((place, next(itertools.islice(rest, place - passed, None))))
            passed = place + 1
        return chosen, count / len(chosen)

    def _items(self, items: Any, count: int, path: str, weight: float) -> list[tuple[Any, str, float]]:
        chosen, share = self._chosen(items, count, weight)
        return [(item, f"{path}[{place}]", share) for place, item in chosen]

    def _entries(self, entries: Any, count: int, path: str, weight: float) -> list[tuple[Any, str, float]]:
        chosen, share = self._chosen(entries, count, weight)
        return [(part, f"{path}[{entry[0]!r:.40}]", share) for _, entry in chosen for part in entry]


def _size_as_bytes(value: Any) -> int:
    """Of a value that pickle writes in one piece, and 0 for any other."""
    if is_array(value):
        return 0 if value.dtype.hasobject else int(value.nbytes)
    return len(value) if type(value) in (str, bytes, bytearray) else 0


def _is_mapped(array: Any) -> bool:
    while is_array(array):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


def private_bytes(dataset: Any) -> int:
    graph = PickleWalk()
    return max(0, graph.measure(dataset, "dataset") - int(graph.mapped_bytes))


def _allocated(value: Any) -> int:
    return -(-sys.getsizeof(value) // 16) * 16
