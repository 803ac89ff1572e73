"""Finished runs as bytes, for another process or a later version of the code.

Facts are pickled. Places are written as offsets, and are found again in the reader's own summaries. Only the classes
of facts can be read back, so the bytes cannot name code to run.
"""

from __future__ import annotations

import copyreg
import io
import pickle
import zlib
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NoReturn

from dllint.interpreter import containers, values
from dllint.interpreter.assumptions import Assumptions
from dllint.interpreter.values import (
    Access,
    Args,
    Atom,
    Class,
    Const,
    External,
    Frame,
    Function,
    Holder,
    ModuleValue,
    Obj,
    Site,
    Step,
    const,
    external,
)
from dllint.libraries import python_model
from dllint.project.span import Span
from dllint.simulation.facts import Offer, Sealable, Sent
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

Reduced = tuple[Any, ...]

# Atoms compare by identity, so these must come back as themselves.
_UNIQUE: tuple[Atom, ...] = (
    *(values.ABSENT, values.ANY, values.KEYS, values.CACHED, containers.OWN_ITEMS),
    *(values.NONE + values.TRUE + values.FALSE + values.MAIN_NAME + values.TRUE_IN_MAIN + values.FALSE_IN_MAIN),
)
_NUMBERS = {atom: number for number, atom in enumerate(_UNIQUE)}
_FACTS = (tuple, Atom, Step, Access, Args, Sealable, Sent)
# What only a running program uses. Each keeps the truth of what it replaces.
_CALLBACKS = {Obj: "draw", Function: "supplies", Class: "converts"}


def write(facts: object) -> bytes:
    stream = io.BytesIO()
    _Writer(stream).write(facts)
    return zlib.compress(stream.getbuffer(), 1)


def read(data: bytes, codebase: Codebase, section_starts: Mapping[str, Sequence[int]]) -> Any:
    """`section_starts` are those of the Python files as they were. See `Sections.moved`."""
    return _Reader(io.BytesIO(zlib.decompress(data)), _Places(codebase, section_starts)).read()


class _Writer(pickle.Pickler):
    """The heap's chains are longer than pickle can recurse. So holders and steps go empty, and are filled in rounds."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._unfilled: list[tuple[object, dict[str, Any]]] = []
        self.dispatch_table = {
            **dict.fromkeys((Holder, Frame, Assumptions), self._empty),
            Step: lambda step: self._empty(step, conditions=None) if step.conditions else self._empty(step),
            **dict.fromkeys(_CALLBACKS, self._without_callback),
            **dict.fromkeys((Atom, Const, External), _atom),
            ModuleValue: lambda module: self._empty(module, waiting={}, sites={}),
            Site: _site,
            Span: lambda span: (_Places.span, tuple(span)),
            n.Scope: lambda scope: (_names_only, (scope.bound, scope.globals, scope.nonlocals, scope.yields)),
            Offer: lambda offer: (Offer, (_ended, *offer[1:])),
            Codebase: lambda codebase: (_Places.own_codebase, ()),
            MappingProxyType: lambda table: (_read_only, (dict(table),)),
        }

    def write(self, facts: object) -> None:
        self.dump(facts)
        while self._unfilled:
            batch, self._unfilled = self._unfilled, []
            self.dump(batch)
        self.dump([])
        self.clear_memo()

    def _empty(self, found: object, **changes: object) -> Reduced:
        self._unfilled.append((found, vars(found) | changes if changes else vars(found)))
        return copyreg.__newobj__, (type(found),)  # type: ignore[attr-defined]

    def _without_callback(self, holder: Obj | Function | Class) -> Reduced:
        if type(holder) is Obj and holder.draw is None and holder.asked is None:
            return self._empty(holder)
        callback = _CALLBACKS[type(holder)]
        nodes = {"node": None} if type(holder) is Function else {"asked": None} if type(holder) is Obj else {}
        return self._empty(holder, **{callback: getattr(holder, callback) and _ended}, **nodes)


class _Reader(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, places: _Places) -> None:
        super().__init__(stream)
        self._places = places

    def read(self) -> Any:
        facts = self.load()
        while batch := self.load():
            for found, state in batch:
                # Giving it the dict itself would take twice the memory.
                for name, value in state.items():
                    setattr(found, name, value)
                if type(found) is Function:
                    found.node = state["site"].node
        return facts

    def find_class(self, module: str, name: str) -> Any:
        for maker in _MAKERS:
            if (maker.__module__, maker.__qualname__) == (module, name):
                return getattr(self._places, maker.__name__) if "." in name else maker
        found = super().find_class(module, name) if module.startswith("dllint.") and "." not in name else None
        if not (isinstance(found, type) and issubclass(found, _FACTS)):
            raise pickle.UnpicklingError(f"{module}.{name} is no fact")
        return found


class _Places:
    """Apart from the reader, whose memo would otherwise be in a cycle, and stay while the collector is paused."""

    def __init__(self, codebase: Codebase, section_starts: Mapping[str, Sequence[int]]) -> None:
        self._codebase, self._section_starts = codebase, section_starts
        self._nodes: dict[int, n.Node] = {}

    def own_codebase(self) -> Codebase:
        return self._codebase

    def span(self, file: str, start: int, end: int) -> Span:
        if (starts := self._section_starts.get(file)) and (summary := self._codebase.summary(file)):
            start, end = summary.sections.moved(start, starts), summary.sections.moved(end, starts)
        return Span(file, start, end)

    def site(self, file: str, identity: int, kind: str, start: int, end: int) -> Site:
        if identity not in self._nodes:
            _, start, end = self.span(file, start, end)
            model = python_model.BY_PLACE.get(file)
            summary = model.summary if model else self._codebase.summary(file) if file in self._section_starts else None
            # One that is in no summary was made only to mark a place.
            self._nodes[identity] = (summary and summary.sections.node_at(kind, start, end)) or n.Node(start, end)
        return Site(file, self._nodes[identity])


def _site(site: Site) -> Reduced:
    file, node = site
    return _Places.site, (file, id(node), type(node).__name__, node.start, node.end)


def _atom(atom: Atom) -> Reduced | str:
    if atom in _NUMBERS:
        return _unique, (_NUMBERS[atom],)
    if type(atom) is Const and atom.site is None and const(atom.value)[0] is atom:
        return _shared_constant, (atom.value,)
    if type(atom) is External and external(atom.name)[0] is atom:
        return _shared_external, (atom.name,)
    return atom.__reduce_ex__(pickle.HIGHEST_PROTOCOL)


def _unique(number: int) -> Atom:
    return _UNIQUE[number]


def _shared_constant(value: str | int | float | bool | None) -> Atom:
    return const(value)[0]


def _shared_external(name: str) -> Atom:
    return external(name)[0]


def _names_only(bound: frozenset[str], globals: frozenset[str], nonlocals: frozenset[str], yields: bool) -> n.Scope:
    """A frame's scope. Its statements have been run, and are asked of no frame afterwards."""
    return n.Scope((), bound, globals, nonlocals, yields)


def _read_only(table: dict[str, object]) -> Mapping[str, object]:
    return MappingProxyType(table)


def _ended(*_: object) -> NoReturn:
    raise RuntimeError("the run has ended")


_MAKERS: tuple[Callable[..., object], ...] = (
    *(_Places.own_codebase, _Places.span, _Places.site),
    *(_unique, _shared_constant, _shared_external, _names_only, _read_only, _ended),
)
