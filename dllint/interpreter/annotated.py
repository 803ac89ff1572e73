"""Where a function's callers are not known, its annotations say which of the project's classes it is given."""

from __future__ import annotations

from dllint.interpreter import bounds, calls, construction, expressions
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import NONE, Class, Frame, Function, Obj, Value, constants, join, objects
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name


def _alternatives(annotation: n.Expr) -> list[n.Expr]:
    if isinstance(annotation, n.Operation):
        parts = annotation.operands
    elif isinstance(annotation, n.Subscript) and (dotted_name(annotation.value) or "").endswith(("Optional", "Union")):
        parts = annotation.index.items if isinstance(annotation.index, n.Sequence) else (annotation.index,)
    else:
        return [annotation] if dotted_name(annotation) else []
    return [found for part in parts for found in _alternatives(part)]


def named_by(m: Machine, annotation: n.Expr, frame: Frame) -> Value:
    """The classes that a value with this annotation may have."""
    outer, m.frame = m.frame, frame
    named = join(expressions.evaluate(m, name) for name in _alternatives(annotation))
    m.frame = outer
    return named


def refine(m: Machine, function: Function, annotation: n.Expr, given: Obj) -> Value:
    """Instances of the annotated classes, in place of a parameter of an unknown caller."""
    depth = sum(isinstance(node, n.Parameter) for node in m.active)
    if given.args or given.default not in ((), NONE) or depth >= bounds.ANNOTATION_DEPTH:
        return (given,)
    named = named_by(m, annotation, function.frame)
    # A class that is annotated as taking its own kind would never end.
    fresh = [it for it in named if isinstance(it, Class) and all(step.site != it.site for step in m.path.outwards())]
    m.active.append(function.node.params[0])
    made = join(construction.instantiate_openly(m, cls) for cls in fresh)
    m.active.pop()
    for instance in objects(made):
        instance.assumed = True
        _fill_blanks(m, instance)
    return made + given.default if made else (given,)


def _fill_blanks(m: Machine, instance: Obj) -> None:
    """The caller may have set what the class leaves at None, as a parser of flags does."""
    if (cls := instance.cls) is None:
        return
    for name in dict.fromkeys(name for base in cls.order for name in base.fields):
        if isinstance(name, str) and name not in instance.fields and constants(cls.find(name)) == [None]:
            m.store(instance, name, calls.option(m, name, NONE))
