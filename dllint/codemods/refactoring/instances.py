"""Which variable of a method is its instance."""

from __future__ import annotations

from typing import NamedTuple

from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.variables import Variable
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name


class Instance(NamedTuple):
    name: str
    method: n.FunctionDef
    cls: n.ClassDef


def instance_parameter(method: n.FunctionDef) -> str | None:
    """The name that a method has for `self`."""
    unbound = any(dotted_name(decorator) in ("staticmethod", "classmethod") for decorator in method.decorators)
    if unbound or method.name.id in ("__new__", "__init_subclass__") or not method.params:
        return None
    return method.params[0].name if method.params[0].kind.startswith("positional") else None


def as_instance(editor: Editor, variable: Variable) -> Instance | None:
    method = variable.owner
    if not isinstance(method, n.FunctionDef) or instance_parameter(method) != variable.name or variable.bindings:
        return None
    cls = editor.ancestors(method)[-1]
    return Instance(variable.name, method, cls) if isinstance(cls, n.ClassDef) else None
