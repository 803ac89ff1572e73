"""The instances of a class, and the variable by which a method knows its own."""

from __future__ import annotations

from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import ANY, Obj, Site
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name


class Instance(NamedTuple):
    name: str
    method: n.FunctionDef
    cls: n.ClassDef


def instances_of(program: Program, cls: Site) -> list[Obj]:
    """All that the analysis saw made, of subclasses too."""
    made = (instance for run in program.runs for instance in run.instances)
    return [it for it in made if it.cls and any(base.site == cls for base in it.cls.order)]


def is_set_by_name(program: Program, cls: Site, attribute: str) -> bool:
    """Whether an instance may get another value for it through `setattr` or its like, or from a library."""
    is_quoted = is_mentioned(program, attribute, r"""["']{}["']""")
    for instance in instances_of(program, cls):
        statements = {write.site for write in instance.writes.get(attribute, ())}
        is_plain = len(statements) < 2 or all(_spells_out(cls, it, attribute) for it in statements)
        if not is_plain or ANY in instance.fields or (instance.escaped and is_quoted):
            return True
    return False


def _spells_out(cls: Site, write: Site, attribute: str) -> bool:
    is_inside = write.file == cls.file and scopes.contains(cls.node, write.node)
    return is_inside and any(dotted_name(it) == f"self.{attribute}" for it in scopes.targets(write.node))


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
    cls = editor.parent(method)
    return Instance(variable.name, method, cls) if isinstance(cls, n.ClassDef) else None
