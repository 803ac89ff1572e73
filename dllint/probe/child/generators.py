"""Finds the random generators that worker code can reach, and reads their states."""

from __future__ import annotations

import collections
import contextlib
import functools
import hashlib
import itertools
import pickle
import random
import sys
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

from .frames import is_own_code
from .places import global_place, storing_place
from .tensors import torch

MOST_OBJECTS = 20_000
MOST_ITEMS = 32


class FoundGenerator(NamedTuple):
    generator: Any
    # The objects that lead to it, each with the attribute that leads on.
    holders: tuple[tuple[Any, str], ...]

    def state(self) -> str:
        numpy_state = getattr(getattr(self.generator, "bit_generator", None), "state", None)
        state = numpy_state or getattr(self.generator, "getstate", getattr(self.generator, "get_state", None))()  # type: ignore[misc]
        if isinstance(state, torch().Tensor):
            state = state.tolist()
        return hashlib.sha256(pickle.dumps(state)).hexdigest()[:16]

    def draw(self) -> None:
        if isinstance(self.generator, torch().Generator):
            torch().rand(1, generator=self.generator)
        else:
            self.generator.random()

    @property
    def is_sent(self) -> bool:
        """Whether it is pickled for a spawned worker, which makes its own modules and classes."""
        return bool(self.holders) and not any(isinstance(each, (types.ModuleType, type)) for each, _ in self.holders)

    def place(self) -> dict[str, Any]:
        if self.holders and isinstance(self.holders[-1][0], types.ModuleType):
            return global_place(*self.holders[-1])
        return storing_place(self.holders)


def global_generators() -> dict[str, Any]:
    found = {"random": random.random.__self__, "torch": torch().default_generator}  # type: ignore[attr-defined]
    if "numpy.random" in sys.modules:
        found["numpy.random"] = sys.modules["numpy.random"].mtrand._rand
    return found


def find_generators(roots: dict[str, Any]) -> dict[str, FoundGenerator]:
    """By path. The search goes breadth first, through the first items of each container."""
    found = {name: FoundGenerator(each, ()) for name, each in global_generators().items()}
    kinds: tuple[Any, ...] = (random.Random, torch().Generator)
    if "numpy.random" in sys.modules:
        kinds += tuple(getattr(sys.modules["numpy.random"], name, ()) for name in ("RandomState", "Generator"))
    global_ids = {id(each.generator) for each in found.values()}
    seen = set(global_ids)
    pending: collections.deque[Any] = collections.deque((root, name, ()) for name, root in roots.items())
    while pending and len(seen) < MOST_OBJECTS:
        value, path, holders = pending.popleft()
        if isinstance(value, (types.MethodType, types.BuiltinMethodType)) and id(value.__self__) in global_ids:
            found[path] = FoundGenerator(value.__self__, holders)  # such as a stored `np.random.rand`
        if id(value) in seen or type(value) in (str, bytes, int, float):
            continue
        seen.add(id(value))
        with contextlib.suppress(Exception):  # such as a proxy whose server has gone
            if not isinstance(value, kinds):
                pending.extend(_reachable(value, path, holders))
            elif not isinstance(value, random.SystemRandom) and str(getattr(value, "device", "cpu")) == "cpu":
                found[path] = FoundGenerator(value, holders)
    return found


def _reachable(value: Any, path: str, holders: tuple[Any, ...]) -> Iterator[tuple[Any, str, tuple[Any, ...]]]:
    if isinstance(value, (list, tuple, dict)):
        items = dict.items(value) if isinstance(value, dict) else enumerate(value)
        for key, item in itertools.islice(items, MOST_ITEMS):
            yield item, f"{path}[{key!r:.40}]", holders
    elif isinstance(value, types.GeneratorType):
        for name, local in getattr(value.gi_frame, "f_locals", {}).items():
            yield local, f"{name} in {value.__name__}", ()
    elif isinstance(value, functools.partial):
        for name in ("func", "args", "keywords"):
            yield getattr(value, name), f"{path}.{name}", holders
    elif isinstance(value, types.FunctionType):
        module = sys.modules.get(value.__module__)
        if module is not None and is_own_code(value.__code__.co_filename):
            for name in sorted(_names_in(value.__code__) & value.__globals__.keys()):
                yield value.__globals__[name], f"{value.__module__}.{name}", ((module, name),)
            yield value.__defaults__, f"{path}.__defaults__", holders
            yield [cell.cell_contents for cell in value.__closure__ or ()], f"{path}.__closure__", holders
    elif isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        yield value.__self__, f"{path}.__self__", holders
    elif not isinstance(value, types.ModuleType) or is_own_code(vars(value).get("__file__") or ""):
        for name, field in list(getattr(value, "__dict__", {}).items()):
            if name != "__builtins__":
                yield field, f"{path}.{name}", (*holders, (value, name))
        for cls in value.__bases__ if isinstance(value, type) else [type(value)]:
            yield cls, cls.__name__, ()


def _names_in(code: types.CodeType) -> set[str]:
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    return set(code.co_names).union(*inner)
