"""Where a function's callers are not known, its annotations say which of the project's classes it is given."""

from __future__ import annotations

from dllint.interpreter import classes, expressions
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import NONE, Class, Function, Obj, Value, join, objects
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

_MOST_CLASSES = 2
# A larger class is the base of a framework, which takes long to build and says little about what is really passed.
_MOST_MEMBERS = 100


def _alternatives(annotation: n.Expr) -> list[n.Expr]:
    if isinstance(annotation, n.Operation):
        parts = annotation.operands
    elif isinstance(annotation, n.Subscript) and (dotted_name(annotation.value) or "").endswith(("Optional", "Union")):
        parts = annotation.index.items if isinstance(annotation.index, n.Sequence) else (annotation.index,)
    else:
        return [annotation] if (dotted_name(annotation) or "").rpartition(".")[2][:1].isupper() else []
    return [found for part in parts for found in _alternatives(part)]


def _is_small(cls: Class) -> bool:
    return not isinstance(cls.site.node, n.ClassDef) or len(cls.site.node.scope.statements) <= _MOST_MEMBERS


def refine(m: Machine, function: Function, annotation: n.Expr, value: Value) -> Value:
    """Instances of the annotated classes, made when first needed, in place of a parameter of an unknown caller."""
    given = value[0]
    if (
        len(value) > 1
        or not isinstance(given, Obj)
        or given.kind != "option"
        or given.args
        or given.default not in ((), NONE)
    ):
        return value
    named = _alternatives(annotation)[:_MOST_CLASSES]
    if not named:
        return value

    def make() -> Value:
        m.frame = function.frame
        found = [cls for name in named for cls in m.force(expressions.evaluate(m, name)) if isinstance(cls, Class)]
        # A class that is annotated as taking its own kind would never end.
        fresh = [cls for cls in found if all(step.site != cls.site for step in m.path.outwards())]
        made = join(classes.instantiate_openly(m, cls) for cls in fresh if _is_small(cls))
        for instance in objects(made):
            instance.assumed = True
        return made + given.default if made else value

    return (m.defer(make),)
