"""Runs `def` and `class` statements, with their decorators."""

from __future__ import annotations

from dllint.interpreter import calls, containers, expressions, names, statements
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    NONE,
    Args,
    Atom,
    Bound,
    Class,
    Const,
    External,
    Frame,
    Function,
    Obj,
    Value,
    const,
)
from dllint.syntax import nodes as n
from dllint.syntax import walk


def make_function(m: Machine, node: n.FunctionDef | n.Lambda) -> Function:
    here = m.frame
    function = Function(node, here.parent if here.is_class_body and here.parent else here)
    # Most functions are never called, and their signatures need no parsing if the defaults can be made at any time.
    if not walk.has_plain_defaults(node):
        function.defaults = _evaluate_defaults(m, node)
    if here.is_class_body:
        here.defined += (function,)
    elif here.args is not None:
        given = (value[0] for value in here.args.values() if len(value) == 1 and type(value[0]) is not Const)
        function.stands_in_for = tuple(
            it for it in given if m.assumptions.holds(it) is False or m.assumptions.is_none(it)
        )
    return m.new(function)


def defaults_of(m: Machine, function: Function) -> dict[str, Value]:
    if function.defaults is None:
        caller = m.frame, m.path
        m.frame, m.path = function.frame, function.path
        function.defaults = _evaluate_defaults(m, function.node)
        m.frame, m.path = caller
    return function.defaults


def _evaluate_defaults(m: Machine, node: n.FunctionDef | n.Lambda) -> dict[str, Value]:
    return {name: expressions.evaluate(m, default) for name, default in walk.defaults(node).items()}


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
    m.classes.append(cls)
    _tell_bases(m, cls, node)
    _tell_metaclass(m, cls, node)
    _bind_decorated(m, node, cls)


def _tell_bases(m: Machine, cls: Class, node: n.ClassDef) -> None:
    """Call `__init_subclass__`, by which a base keeps a registry or makes a record of each subclass."""
    keywords = {it.keyword: it.value for it in node.args if it.keyword and it.keyword != "metaclass"}
    args = Args(cls.site, [(cls,)], {name: expressions.evaluate(m, value) for name, value in keywords.items()})
    if owner := cls.owner_of("__init_subclass__", after=cls):
        calls.call(m, owner.find("__init_subclass__"), args)
    for base in cls.outside_bases:
        m.libraries.call(f"{base}.__init_subclass__", args)


def _tell_metaclass(m: Machine, cls: Class, node: n.ClassDef) -> None:
    """It is taken to make the class that the statement describes, and is run for what else it does."""
    named = [atom for it in node.args if it.keyword == "metaclass" for atom in expressions.evaluate(m, it.value)]
    candidates = (*named, *(base.metaclass for base in cls.order))
    meta = cls.metaclass = next((it for it in candidates if isinstance(it, Class)), None)
    if meta is not None:
        body = m.obj("dict", cls.site)
        body.fields.update(cls.fields)
        given: list[Value] = [const(cls.name), (containers.sequence(m, "tuple", cls.bases, cls.site),), (body,)]
        for name, first in (("__new__", meta), ("__init__", cls)):
            if method := meta.find(name):
                calls.call(m, method, Args(cls.site, [(first,), *given]))


def make_record(cls: Class) -> None:
    """Give the class a constructor that takes its annotated names, as `dataclass` does."""
    body = cls.site.node.scope.statements if isinstance(cls.site.node, n.ClassDef) else ()
    annotated = [found for found in body if isinstance(found, n.Assign) and found.annotation]
    cls.record_fields = tuple(it.id for found in annotated for it in found.targets if isinstance(it, n.Name))


def _bind_decorated(m: Machine, node: n.FunctionDef | n.ClassDef, subject: Function | Class) -> None:
    value: Value = (subject,)
    for decorator in reversed(node.decorators):
        applied = expressions.evaluate(m, decorator)
        if isinstance(subject, Class):
            subject.outside_decorators += tuple(it.name for it in applied if isinstance(it, External | Obj) and it.name)
        result = calls.call(m, applied, Args(m.site(decorator), [value]))
        if result == NONE and _never_returns(applied):
            value = NONE
        else:
            # A decorator that we cannot see through is taken to keep what it is given.
            value = tuple(atom for atom in result if _is_known_callable(atom)) or value
    m.statement = node
    names.bind(m, node.name.id, value)


def _never_returns(decorator: Value) -> bool:
    """Whether it is the project's own, and has no `return` with a value."""
    functions = [it.function if isinstance(it, Bound) else it for it in decorator]
    return all(
        isinstance(it, Function)
        and isinstance(it.node, n.FunctionDef)
        and not it.frame.module.is_model
        and not any(isinstance(inner, n.Return) and inner.value for inner in walk.walk(it.node.scope.statements))
        for it in functions
    )


def _is_known_callable(atom: Atom) -> bool:
    if isinstance(atom, Obj):
        return not atom.is_anonymous and atom.kind not in ("option", "unknown")
    return not isinstance(atom, Const)
