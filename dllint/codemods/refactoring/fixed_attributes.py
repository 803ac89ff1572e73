"""The attributes that a closure may take from `self` once, when it is made, because they never change."""

from __future__ import annotations

import re

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, find_method
from dllint.codemods.refactoring.callers import editors_with, relatives
from dllint.codemods.refactoring.expressions import library_name
from dllint.codemods.refactoring.instances import Instance, is_set_by_name
from dllint.codemods.refactoring.tracing import trace_class
from dllint.interpreter.values import Site
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_GOES_TO_WORKERS = frozenset({"__getitem__", "__getitems__", "__call__"})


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
    if any(isinstance(it, n.Call) and library_name(editor, it.func) == "torch.nn.Buffer" for it in walk([setting])):
        return False  # a model replaces its buffers when it is cast or moved
    earlier = [statement for statement in constructor.scope.statements if statement.start <= setting.start]
    if any(isinstance(node, n.Attribute) and node.attr in cls.scope.bound - {"__init__"} for node in walk(earlier)):
        return False
    family = relatives(editor, cls)
    for other in editors_with(editor, name, r"\.{}\b"):
        for node in other.index.mentions(name):
            is_ours = not isinstance(node, n.Attribute) or dotted_name(node.value) != "self"
            is_ours |= any((other, it) in family for it in other.ancestors(node))
            if is_ours and node is not stores[0] and node in _stores(other.statement(node), name):
                return False
    # These assign to an attribute without spelling out its name.
    hooks = (
        (it, node)
        for other, it in family
        for word in ("__dict__", "__setattr__")
        for node in other.index.mentions(word)
        if it in other.ancestors(node)
    )
    if any(hooks):
        return False
    if is_set_by_name(editor.program, Site(editor.file, cls), name):
        return False
    uses = (it.use for it in trace_class(editor, cls) if not it.steps)
    return not any(use.given_to in ("setattr", "vars") or use.attribute == "__dict__" for use in uses)


def _stores(root: n.Node, name: str) -> list[n.Attribute]:
    parts = (part for node in walk([root]) for part in scopes.stored(node))
    return [part for part in parts if isinstance(part, n.Attribute) and part.attr == name]
