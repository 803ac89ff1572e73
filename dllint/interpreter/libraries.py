"""What abstract execution asks about code outside the project, and about what is worth following."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Protocol

from dllint.interpreter.values import Args, Function, Obj, Site, Value


class Libraries(Protocol):
    """What is known of code outside the project. None means that nothing is."""

    def call(self, name: str, args: Args) -> Value | None: ...

    def method(self, receiver: Obj, name: str, args: Args) -> Value | None:
        """Also special methods, and those that an instance inherits from outside."""

    def attribute(self, receiver: Obj, name: str) -> Value | None: ...

    def operation(self, operator: str, left: Value, right: Value) -> Value | None: ...

    def selecting(self, tags: frozenset[Hashable], site: Site) -> None:
        """Told, in a copied process, when tagged values decide a test, an index or a range, or go to unseen code."""

    def knows(self, name: str) -> bool:
        """Whether a dotted name means something, for a name that a star import may have brought."""

    def is_subclass(self, name: str, base: str) -> bool | None: ...

    def follows(self, name: str) -> bool:
        """Whether a call by this name matters enough to be made at once."""

    def follows_any(self, words: frozenset[str]) -> bool:
        """Whether a function that uses these words matters enough to be run at once."""

    def call_that_matters(self, function: Function, args: Args, run: Callable[[], Value]) -> Value:
        """Makes a call by `run`, unless it has been made often enough to wait until its result is needed."""

    def starts_processes(self, name: str) -> bool:
        """Whether a call by this name may run the program again in other processes."""

    def call_in_copy(self, function: Function, args: Args, run: Callable[[], Value]) -> Value:
        """Makes a call in a copied process, by `run` unless its result is known."""

    def returned(self, function: Function, args: Args, result: Value) -> Value:
        """What a call of the project's function gives, where we are told more than its body shows."""

    def tracks(self, atom: Obj, holder: Obj | None = None) -> bool:
        """Whether a call that is given this object must be made at once."""

    def runs_on_import(self, file: str) -> bool:
        """Whether importing this file has effects that matter."""

    def instantiating(self, instance: Obj) -> bool:
        """Told of each new instance. Answers whether nothing in its constructor may be deferred."""
