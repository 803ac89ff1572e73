"""What the interpreter asks about code outside the project."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Protocol

from dllint.interpreter.values import Args, Atom, Class, Function, Obj, Site, Step, Value


class Libraries(Protocol):
    """An empty value, or None, means that nothing is known."""

    def call(self, name: str, args: Args) -> Value: ...

    def method(self, receiver: Obj, name: str, args: Args) -> Value:
        """Also special methods, and those that an instance inherits from outside."""

    def attribute(self, receiver: Obj, name: str) -> Value: ...

    def variable(self, name: str) -> Value:
        """What a dotted name such as `sys.platform` holds."""

    def assigning(self, name: str, args: Args) -> None:
        """The program assigns its one argument to a library's variable."""

    def operation(self, operator: str, left: Value, right: Value) -> Value: ...

    def selecting(self, tags: frozenset[Hashable], site: Site, among: Value) -> None:
        """Told, in a copied process, when tagged values decide a test, an index or a range, or go to unseen code.

        `among` is what they take items from, where that is known.
        """

    def going_round(self, loop: Step) -> None:
        """Told as the one round that stands for all of a loop's ends, with the state that the next would begin in."""

    def knows(self, name: str) -> bool:
        """Whether a dotted name means something, for a name that a star import may have brought."""

    def is_subclass(self, name: str, base: str) -> bool | None: ...

    def may_inherit_attributes(self, instance: Obj) -> bool:
        """Whether its bases outside the project may give it attributes that the user's code tests for."""

    def returned(self, function: Function, args: Args, result: Value) -> Value:
        """What a call of the project's function gives, where we are told more than its body shows."""

    def instantiating(self, instance: Obj) -> None:
        """Told of each new instance of a project's class."""

    def is_network(self, cls: Class) -> bool:
        """Whether it is a neural network, or a layer of one."""

    def may_load_data(self, callee: Atom) -> bool:
        """Whether it is a dataset or its class, or code that is written to lead to a loader."""

    def holds_loader(self, callee: Atom, args: Args) -> bool:
        """Whether it or an argument is a loader, or its dataset or sampler, or has one of those in a field."""

    def has_made_data(self, since: int, result: Value) -> bool:
        """Whether the call that began at that time has made a loader or a dataset."""
