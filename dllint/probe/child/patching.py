"""Changes a library as the script imports it."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from typing import Any


class _ImportHook:
    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[Any], None]]] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.waiting or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)
        if spec is not None and spec.origin and spec.loader is not None:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                run(module)
                if module.__name__ == name:
                    for then in self.waiting[name]:
                        then(module)

            spec.loader.exec_module = exec_module
        return spec


_hook = _ImportHook()


def after_import(name: str, then: Callable[[Any], None]) -> None:
    """Calls `then` with the module, once it has run."""
    if name in sys.modules:
        then(sys.modules[name])
        return
    if _hook not in sys.meta_path:
        sys.meta_path.insert(0, _hook)
    _hook.waiting.setdefault(name, []).append(then)


class _Intercepted:
    """Passes for the function that it replaces: it pickles by name, is found in `os.supports_fd`, and is not bound."""

    def __init__(self, module: str, name: str, real: Any, handler: Callable[..., Any]) -> None:
        functools.update_wrapper(self, real, updated=())
        self.original: Any = getattr(real, "original", real)
        self.__module__, self._name, self._real, self._handler = module, name, real, handler

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._handler(self._real, *arguments, **options)

    def __reduce__(self) -> str:
        return self._name

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self._real == other)

    def __hash__(self) -> int:
        return hash(self._real)


def intercept(module: str, name: str, handler: Callable[..., Any]) -> None:
    """Sends calls of a function or method to `handler(real, *arguments, **options)`, if this version has it."""

    def patch(owner: Any) -> None:
        *classes, last = name.split(".")
        for part in classes:
            owner = getattr(owner, part, None)
        real = getattr(owner, last, None)
        if real is None:
            return

        def method(*arguments: Any, **options: Any) -> Any:
            return handler(real, *arguments, **options)

        setattr(owner, last, functools.wraps(real)(method) if classes else _Intercepted(module, name, real, handler))

    after_import(module, patch)


def rebind_early_imports() -> None:
    """Standard modules that were loaded before `intercept` keep the originals, as `bz2` keeps `open`."""
    intercepted = {
        id(each.original): each
        for name in ("os", "io")
        for each in vars(sys.modules[name]).values()
        if isinstance(each, _Intercepted)
    }
    for name in ("bz2", "glob", "pathlib", "tarfile", "tokenize"):
        module = sys.modules.get(name)
        classes = [each for each in getattr(module, "__dict__", {}).values() if getattr(each, "__module__", "") == name]
        for owner in filter(None, [module, *(each for each in classes if isinstance(each, type))]):
            for attribute, value in list(vars(owner).items()):
                if id(getattr(value, "__func__", value)) in intercepted:
                    setattr(owner, attribute, intercepted[id(getattr(value, "__func__", value))])
