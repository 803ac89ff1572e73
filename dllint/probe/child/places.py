"""Finds the line of the user's code that made an object, or stored it."""

from __future__ import annotations

import ast
import dis
import functools
import itertools
import sys
import tokenize
import traceback
import types
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .frames import is_own_code

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@functools.lru_cache(maxsize=None)  # noqa: UP033
def syntax_nodes(file: str) -> list[Any]:
    try:
        with tokenize.open(file) as source:
            return list(ast.walk(ast.parse(source.read())))
    except (OSError, SyntaxError, ValueError):
        return []


def _methods(cls: type) -> list[types.CodeType]:
    members = [getattr(member, "__func__", getattr(member, "fget", member)) for member in vars(cls).values()]
    codes = [member.__code__ for member in members if isinstance(member, types.FunctionType)]
    return [code for code in codes if is_own_code(code.co_filename)]


def definition_place(value: Any) -> dict[str, Any]:
    """Of a function, method or class. Empty where it is not written out in the user's code."""
    value = getattr(value, "__func__", value)
    if isinstance(value, type):
        methods = _methods(value)
        file = methods[0].co_filename if methods else getattr(sys.modules.get(value.__module__), "__file__", None)
        name, near = value.__name__, methods[0].co_firstlineno if methods else 0
    elif isinstance(value, types.FunctionType):
        file, name, near = value.__code__.co_filename, value.__code__.co_name, value.__code__.co_firstlineno
    else:
        return {}
    if not file or not is_own_code(file):
        return {}
    if name == "<lambda>":
        # From Python 3.11, a position in its body tells it from the other lambdas of its line.
        positions: Any = getattr(value.__code__, "co_positions", tuple)()
        inside = next(((line, start) for line, _, start, end in positions if end), None)
        return {"filename": file, "line": near, "name": name, "inside": inside}
    lines = [node.lineno for node in syntax_nodes(file) if isinstance(node, _DEFINITIONS) and node.name == name]
    if isinstance(value, type) and near:
        line = max((each for each in lines if each <= near), default=near)  # it begins above its first method
    else:
        line = min((each for each in lines if each >= near), default=near)  # below its decorators
    return {"filename": file, "line": line, "name": name} if line else {}


def global_place(module: Any, name: str) -> dict[str, Any]:
    """Where a module first binds the name."""
    file = getattr(module, "__file__", None)
    nodes = syntax_nodes(file) if file and is_own_code(file) else []
    lines = [
        node.lineno
        for node in nodes
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
    ]
    lines += [node.lineno for node in nodes if isinstance(node, _DEFINITIONS) and node.name == name]
    return {"filename": file, "line": min(lines)} if lines else {}


def _assignments(code: types.CodeType, attribute: str) -> Iterator[int]:
    """The lines that assign to an attribute of this name, unless they assign a constant such as None."""
    starts, line, before = dict(dis.findlinestarts(code)), code.co_firstlineno, ["", ""]
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opname == "STORE_ATTR" and instruction.argval == attribute and before[0] != "LOAD_CONST":
            yield line
        before = [before[1], instruction.opname]


def _assignments_from_outside(attribute: str) -> Iterator[tuple[str, int]]:
    """Such as `dataset.log = ...`, in any of the user's modules."""
    namespaces = [vars(each) for each in list(sys.modules.values()) if type(each) is types.ModuleType]
    for file in filter(is_own_code, (each.get("__file__") or "" for each in namespaces)):
        for node in syntax_nodes(file):
            is_assigned = isinstance(node, ast.Attribute) and node.attr == attribute and isinstance(node.ctx, ast.Store)
            if is_assigned and getattr(node.value, "id", None) != "self":
                yield file, node.lineno


def storing_place(holders: Sequence[tuple[Any, str]]) -> dict[str, Any]:
    """`holders` are the objects that lead to a value, outermost first, each with the attribute that leads on."""
    for holder, attribute in reversed(holders):
        methods = [code for cls in type(holder).__mro__ for code in _methods(cls)]
        inside = ((code.co_filename, line) for code in methods for line in _assignments(code, attribute))
        for file, line in itertools.chain(inside, _assignments_from_outside(attribute)):
            return {"filename": file, "line": line, "owners": own_classes(each for each, _ in holders)}
    return next(filter(None, (definition_place(type(holder)) for holder, _ in reversed(holders))), {})


def own_classes(instances: Iterable[Any]) -> list[tuple[str, str]]:
    """The file and the name of each class that is the user's own."""
    places = (definition_place(type(each)) for each in instances)
    return [(place["filename"], place["name"]) for place in places if place]


def raising_places(error: BaseException) -> list[dict[str, Any]]:
    """The user's own frames in a traceback, outermost first."""
    frames = traceback.extract_tb(error.__traceback__)
    return [{"filename": frame.filename, "line": frame.lineno} for frame in frames if is_own_code(frame.filename)]
