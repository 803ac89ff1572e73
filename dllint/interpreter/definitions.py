"""Runs `def` and `class` statements, with their decorators."""

from __future__ import annotations

from typing import Literal

from dllint.interpreter import calls, expressions, names, statements
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    Args,
    Class,
    Deferred,
    External,
    Frame,
    Function,
    Obj,
    Site,
    Value,
    constants,
    objects,
)
from dllint.syntax import nodes as n
from dllint.syntax import walk

_BINDINGS: dict[str, Literal["static", "class", "property", "cached"]] = {
    "staticmethod": "static",
    "classmethod": "class",
    "property": "property",
    "abstractproperty": "property",
    "cached_property": "cached",
    "lazy_property": "cached",
}
_RECORD_DECORATORS = (
    "dataclasses.dataclass",
    "attr.s",
    "attr.define",
    "attrs.define",
    "pydantic.dataclasses.dataclass",
)
_RECORD_BASES = ("typing.NamedTuple", "pydantic.BaseModel")


def make_function(m: Machine, node: n.FunctionDef | n.Lambda) -> Function:
    here = m.frame
    function = Function(node, here.parent if here.is_class_body and here.parent else here)
    # Most functions are never called, and their signatures need no parsing if the defaults can be made at any time.
    if not walk.has_plain_defaults(node):
        defaults_of(m, function)
    if here.is_class_body:
        here.defined += (function,)
    return m.new(function)


def defaults_of(m: Machine, function: Function) -> dict[str, Value]:
    if function.defaults is None:
        function.defaults = {name: expressions.evaluate(m, it) for name, it in walk.defaults(function.node).items()}
    return function.defaults


def define_function(m: Machine, node: n.FunctionDef) -> None:
    if not node.decorators:
        names.bind(m, node.name.id, (make_function(m, node),))
        return
    roles = {found.attr for found in node.decorators if isinstance(found, n.Attribute)}
    if "setter" in roles:
        m.store(m.frame, setter_name(node.name.id), (make_function(m, node),))
    elif "deleter" not in roles:
        _bind_decorated(m, node, make_function(m, node))


def setter_name(name: str) -> str:
    """The key under which a class holds the setter of a property."""
    return f"{name}="


def define_class(m: Machine, node: n.ClassDef) -> None:
    bases = [arg.value for arg in node.args if not arg.keyword]
    outer = m.frame
    around = outer.parent if outer.is_class_body and outer.parent else outer
    cls = m.new(Class(node.name.id, m.site(node), around, [expressions.evaluate(m, base) for base in bases]))
    body = m.frame = m.new(Frame(outer.module, around, node.scope))
    body.is_class_body = True
    statements.run_block(m, node.scope.statements)
    m.frame, m.statement = outer, node
    cls.fields, cls.writes = body.fields, body.writes
    for function in body.defined:
        function.owner = cls
    outside = {atom.name for base in cls.bases for atom in base if isinstance(atom, External)}
    if outside.intersection(_RECORD_BASES):
        cls.record_fields, cls.is_tuple = _annotated_names(node), "typing.NamedTuple" in outside
    _bind_decorated(m, node, cls)


def _annotated_names(node: n.ClassDef) -> tuple[str, ...]:
    annotated = [found for found in node.scope.statements if isinstance(found, n.Assign) and found.annotation]
    return tuple(target.id for found in annotated for target in found.targets if isinstance(target, n.Name))


def _bind_decorated(m: Machine, node: n.FunctionDef | n.ClassDef, subject: Function | Class) -> None:
    value: Value = (subject,)
    for decorator in reversed(node.decorators):
        name = walk.dotted_name(decorator.func if isinstance(decorator, n.Call) else decorator) or ""
        if "docstring" in name and (isinstance(subject, Class) or m.frame.is_class_body):
            continue  # It changes only the documentation, often with a great deal of work.
        applied = expressions.evaluate(m, decorator)
        value = _decorate(m, applied, value, subject, m.site(decorator))
    m.statement = node
    names.bind(m, node.name.id, value)


def _decorate(m: Machine, decorator: Value, value: Value, subject: Function | Class, site: Site) -> Value:
    def apply() -> Value:
        forced = m.force(decorator)
        first = forced[0]
        if isinstance(first, External) or (isinstance(first, Obj) and first.kind == "unknown"):
            _note_outside_decorator(first, subject, site)
            return value
        result = m.force(calls.call(m, forced, Args(site, [m.force(value)])))
        # A decorator that we cannot see through is taken to keep what it is given.
        return result if len(objects(result, "unknown")) < len(result) and not constants(result) else value

    if not any(isinstance(atom, Deferred) for atom in decorator):
        return apply()
    deferred = m.defer(apply, subject.name)
    deferred.always_follow = True
    return (deferred,)


def _note_outside_decorator(decorator: External | Obj, subject: Function | Class, site: Site) -> None:
    if isinstance(subject, Class):
        if decorator.name in _RECORD_DECORATORS and isinstance(subject.site.node, n.ClassDef):
            subject.record_fields = _annotated_names(subject.site.node)
        return
    subject.binding = _BINDINGS.get(decorator.name.rpartition(".")[2], subject.binding)
    size = decorator.args.get(0, "maxsize") if isinstance(decorator, Obj) and decorator.args else ()
    if decorator.name == "functools.cache" or (decorator.name == "functools.lru_cache" and constants(size) == [None]):
        subject.unbounded_cache = site
