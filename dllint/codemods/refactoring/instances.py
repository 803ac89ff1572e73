"""What a closure in a method takes from `self`."""

from __future__ import annotations

import re
from typing import NamedTuple

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, find_method
from dllint.codemods.refactoring.search import files_with
from dllint.codemods.refactoring.variables import Variable
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, dotted_name, walk

_GOES_TO_WORKERS = frozenset({"__getitem__", "__getitems__", "__call__"})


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


def fixed_attributes(editor: Editor, instance: Instance, closure: n.Node, reads: list[n.Node]) -> list[n.Attribute]:
    """The closure's uses of `self`, if all read attributes that have their last value by the time it is made.

    Their values can then be sent in place of an object, such as a trainer, that workers have no other use for.
    """
    cls = instance.cls
    is_dataset = any(re.search("Dataset|Transform", editor.code(base)) for base in cls.args)
    if is_dataset or not _GOES_TO_WORKERS.isdisjoint(cls.scope.bound):
        return []
    found = [editor.ancestors(read)[-1] for read in reads]
    attributes = [parent for parent in found if isinstance(parent, n.Attribute)]
    names = {attribute.attr for attribute in attributes}
    if len(attributes) < len(found) or not all(_is_fixed(editor, instance, closure, name) for name in names):
        return []
    return attributes


def _is_fixed(editor: Editor, instance: Instance, closure: n.Node, name: str) -> bool:
    cls, constructor = instance.cls, find_method(instance.cls, "__init__")
    if constructor is None or name in cls.scope.bound or name.startswith("__"):
        return False
    stores = _stores(cls, name)
    setting = next((it for it in constructor.scope.statements if stores and stores[0] in scopes.targets(it)), None)
    if len(stores) != 1 or setting is None or (instance.method is constructor and setting.end > closure.start):
        return False
    earlier = [statement for statement in constructor.scope.statements if statement.start <= setting.start]
    if any(isinstance(node, n.Attribute) and node.attr in cls.scope.bound - {"__init__"} for node in walk(earlier)):
        return False
    for file in files_with(editor.program, name, r"\.{}\b[^\r\n]*="):
        module = editor.program.codebase.module(file) if _mentions(editor, file, cls.name.id) else None
        if module and any(it is not stores[0] and _may_reach(module, it, cls) for it in _stores(module, name)):
            return False
    return True


def _mentions(editor: Editor, file: str, word: str) -> bool:
    return word.encode() in editor.program.codebase.project.searchable(file)


def _stores(root: n.Node, name: str) -> list[n.Attribute]:
    parts = (part for node in walk([root]) for target in scopes.targets(node) for part in scopes.unpacked(target))
    return [part for part in parts if isinstance(part, n.Attribute) and part.attr == name]


def _may_reach(module: n.Module, store: n.Attribute, cls: n.ClassDef) -> bool:
    """A class that sets its own attribute matters only if it is a subclass."""
    around = [outer for outer in ancestors(module, store) if isinstance(outer, n.ClassDef)]
    if not around or dotted_name(store.value) != "self":
        return True
    return any((dotted_name(base.value) or "").endswith(cls.name.id) for base in around[-1].args)
