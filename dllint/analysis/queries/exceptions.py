"""Exceptions that leave a worker, and classes that pose as builtin ones."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, places
from dllint.interpreter import classes
from dllint.interpreter.exceptions import uncaught
from dllint.interpreter.machine import Raised
from dllint.interpreter.values import Class, Function, Site, constants
from dllint.project.hazard import Hop
from dllint.simulation import workers
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import assigned, dotted_name, walk

# Some Pythons that projects support lack these, so a class of such a name stands in for it there.
_NEWER_EXCEPTIONS = ("EncodingWarning", "ExceptionGroup", "BaseExceptionGroup", "PythonFinalizationError")
_BUILTIN_EXCEPTIONS = [it for it in vars(builtins) if classes.builtin_exception(it) and it not in _NEWER_EXCEPTIONS]


class Escaping(NamedTuple):
    loader: Loader
    cls: Class
    raised: Raised

    @property
    def route(self) -> tuple[Hop, ...]:
        return workers.route(self.loader, self.raised.path, self.raised.site)


def escaping(program: Program) -> Iterator[Escaping]:
    """The project's own exception classes that worker code raises and does not catch."""
    for loader, work in program.working():
        for raised in work.raised:
            for _, cls in uncaught(raised, raised.path.outwards(until=("worker",))):
                yield Escaping(loader, cls, raised)


def disguises(cls: Class) -> list[Site]:
    """The statements that rewrite the name by which pickle looks for the class."""
    qualname, module = cls.writes.get("__qualname__", []), cls.writes.get("__module__", [])
    found = [write.site for write in qualname if constants(write.value) != [cls.name]]
    found += [write.site for write in module if constants(write.value) in (["builtins"], [])]
    return found and found + [write.site for write in cls.writes.get("__name__", ())]


def flaw(found: Escaping) -> Literal["local", "misnamed", "arguments", "content", "message"] | None:
    """Why the parent cannot rebuild it as `cls(message)`."""
    cls = found.cls
    if disguises(cls):
        return None
    if nameless := pickling.nameless(found.loader.run, cls):
        return "local" if nameless.flaw == "local" else "misnamed"
    message = cls.find("message")
    if message and found.loader.run.assumptions.truth(message):
        takes_keyword = any(param.name == "message" or param.kind == "**" for param in _parameters(found) or ())
        return None if takes_keyword and _accepts(found, "message") else "message"
    return "arguments" if not _accepts(found, None) else "content" if _takes_argument_apart(cls) else None


def _takes_argument_apart(cls: Class) -> bool:
    """Whether `__init__` begins by asking its argument for an attribute or a key that no string has."""
    initialiser = next((it.node for it in cls.find("__init__") if isinstance(it, Function)), None)
    if initialiser is None or len(initialiser.params) < 2 or not initialiser.params[1].kind.startswith("positional"):
        return False
    given = initialiser.params[1].name
    for statement in takewhile(lambda it: isinstance(it, n.Assign | n.ExprStmt), initialiser.scope.statements):
        parts = list(walk([statement]))
        if any(isinstance(it, n.Conditional | n.Boolean | n.Lambda | n.Comprehension) for it in parts):
            return False
        if any(_is_refused_by_text(it, given) for it in parts):
            return True
        if given in map(dotted_name, assigned(statement) if isinstance(statement, n.Assign) else ()):
            return False
    return False


def _is_refused_by_text(node: n.Node, variable: str) -> bool:
    if not isinstance(node, n.Attribute | n.Subscript) or dotted_name(node.value) != variable:
        return False
    return not hasattr("", node.attr) if isinstance(node, n.Attribute) else bool(places.last_name(node))


def _parameters(found: Escaping) -> tuple[n.Parameter, ...] | None:
    initialiser = found.cls.find("__init__")
    return initialiser[0].node.params[1:] if initialiser and isinstance(initialiser[0], Function) else None


def _accepts(found: Escaping, keyword: str | None) -> bool:
    params = _parameters(found)
    if params is None:
        fields = found.cls.all_record_fields()
        return sum(name not in found.cls.fields for name in fields) <= 1
    taker = next(
        (param for param in params if param.name == keyword or (not keyword and param.kind not in ("keyword", "**"))),
        None,
    )
    required = [param for param in params if param.default is None and param.kind not in ("*", "**")]
    return (taker is not None or keyword is not None) and all(param is taker for param in required)


class Shadow(NamedTuple):
    site: Site
    loader: Loader
    route: tuple[Hop, ...]


def shadowing_classes(program: Program) -> Iterator[Shadow]:
    """Classes named like a builtin exception, where workers raise them or code near a loader can see them."""
    raised = {found.cls.site: found for found in escaping(program)}
    for file, node in program.classes_named(_BUILTIN_EXCEPTIONS) if any(program.working()) else ():
        if not _hides_builtin(node) or _is_stand_in(program, site := Site(file, node)):
            continue
        if site in raised:
            yield Shadow(site, raised[site].loader, raised[site].route)
        elif loader := _loader_near(program, file, node.name.id):
            yield Shadow(site, loader, (loader.hop,))


def _hides_builtin(node: n.ClassDef) -> bool:
    bases = [dotted_name(arg.value) or "" for arg in node.args]
    return bool(bases) and all(base.rpartition(".")[2] != node.name.id for base in bases)


def _is_stand_in(program: Program, site: Site) -> bool:
    """Whether it is under a test or a handler that no run is seen to take, as one for a missing builtin is."""
    return any(places.deciding(program.runs[0], site)) and not any(site in run.sure_classes for run in program.runs)


def _loader_near(program: Program, file: str, name: str) -> Loader | None:
    """A loader whose loop or worker code has a handler for the class, and so none for the builtin."""
    for loader, work in program.working():
        tries = [step.site for start in loader.starts for step in start.path.outwards() if step.kind == "try"]
        near = {site.file for site in (*tries, *work.functions, *(start.site for start in loader.starts))}
        for other in sorted(near):
            imports_it = any(
                line.name in (name, "*") for line in program.imports.lines(other)
            ) and file in program.imports.closure(other)
            module = program.codebase.module(other) if other == file or imports_it else None
            handlers = (
                node.caught for node in walk([module] if module else []) if isinstance(node, n.Handler) and node.caught
            )
            if any(isinstance(node, n.Name) and node.id == name for node in walk(handlers)):
                return loader
    return None
