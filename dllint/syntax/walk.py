"""Ways to go through a summary."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cache
from itertools import zip_longest

from dllint.syntax import nodes as n

_OTHER_DEFAULT = re.compile(r"""=(?! *(?:None|True|False|-?[\d.]+(?:e-?\d+)?|"[^"]*"|'[^']*')\s*[,)])""")
_LITERALS = (n.Constant, n.OtherLiteral, n.Sequence, n.Dict, n.Unary)
_PLAIN_TYPES = ("int", "str", "bool", "Literal[", "tuple[str,")


@cache
def _field_names(kind: type[n.Node]) -> tuple[str, ...]:
    """The fields that can hold nodes."""
    return tuple(field.name for field in fields(kind) if not str(field.type).startswith(_PLAIN_TYPES))


def children(node: n.Node) -> Iterator[n.Node]:
    """The nodes directly below, field by field, which is not always the order of the source."""
    for name in _field_names(type(node)):  # type: ignore[arg-type]
        child = getattr(node, name)
        if isinstance(child, n.Node):
            yield child
        elif isinstance(child, tuple):
            yield from filter(None, child)
        elif isinstance(child, n.Scope):
            yield from child.statements


def walk(roots: Iterable[n.Node], *, into_definitions: bool = True) -> Iterator[n.Node]:
    """The roots and all below them, parents first."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if into_definitions or not isinstance(node, n.FunctionDef | n.ClassDef | n.Lambda):
            pending.extend(reversed(list(children(node))))


def is_same_code(first: n.Node, second: n.Node) -> bool:
    """Whether they differ in no more than layout, quotes and comments."""
    return all(a and b and _own_parts(a) == _own_parts(b) for a, b in zip_longest(walk([first]), walk([second])))


def _own_parts(node: n.Node) -> list[object]:
    """Its class and its fields, but for its place and with only the shape of what is below it."""

    def shape(part: object) -> object:
        if isinstance(part, tuple):
            return [*map(shape, part)]
        if isinstance(part, n.Scope):
            return len(part.statements)
        return type(part) if isinstance(part, n.Node) else (type(part), part)

    if isinstance(node, n.OtherLiteral) and node.kind != "ellipsis":
        return [node]  # its value is not kept, so no two are known to be the same
    return [type(node), *(shape(getattr(node, it.name)) for it in fields(node)[2:] if it.name != "deferred")]


def blocks_in(statement: n.Stmt) -> list[tuple[n.Stmt, ...]]:
    """The blocks of a compound statement that run in its own scope."""
    if isinstance(statement, n.If):
        return [*(branch.body for branch in statement.branches), statement.orelse]
    if isinstance(statement, n.Try):
        return [statement.body, *(handler.body for handler in statement.handlers), statement.orelse, statement.final]
    if isinstance(statement, n.For | n.While):
        return [statement.body, statement.orelse]
    if isinstance(statement, n.Match):
        return [case.body for case in statement.cases]
    return [statement.body] if isinstance(statement, n.With) else []


def ancestors(module: n.Module, target: n.Node, below: Callable[[n.Node], Iterable[n.Node]] = children) -> list[n.Node]:
    """The nodes that hold the target, from the module inwards. `below` may be a cached `children`."""
    chain: list[n.Node] = [module]
    while True:
        around = [child for child in below(chain[-1]) if child.start <= target.start and target.end <= child.end]
        if not around or target in around:
            return chain
        chain.append(around[0])


def assigned(statement: n.Node) -> list[n.Expr]:
    """The targets of an assignment or a `for` loop, with those that unpack taken apart."""
    if not isinstance(statement, n.Assign | n.AugAssign | n.For):
        return []
    targets = [*statement.targets] if isinstance(statement, n.Assign) else [statement.target]
    for target in targets:
        targets += target.items if isinstance(target, n.Sequence) else ()
    return [target for target in targets if not isinstance(target, n.Sequence)]


def has_plain_defaults(definition: n.FunctionDef | n.Lambda) -> bool:
    """Whether the text of a signature that has not been parsed shows that any defaults are single constants."""
    deferred = getattr(definition, "deferred", None)
    return deferred is not None and not _OTHER_DEFAULT.search(
        deferred.parts.source.text, deferred.signature, deferred.body
    )


def defaults(definition: n.FunctionDef | n.Lambda) -> dict[str, n.Expr]:
    """The parameters' defaults. Unlike reading `params`, this parses no signature that has none."""
    deferred = getattr(definition, "deferred", None)
    if deferred and "=" not in deferred.parts.source.text[deferred.signature : deferred.body]:
        return {}
    return {param.name: param.default for param in definition.params if param.default}


def dotted_name(expr: n.Expr) -> str | None:
    """`a.b.c` for a chain of attributes on a name."""
    parts = []
    while isinstance(expr, n.Attribute):
        parts.append(expr.attr)
        expr = expr.value
    return ".".join([expr.id, *reversed(parts)]) if isinstance(expr, n.Name) else None


def is_literal(expr: n.Expr) -> bool:
    return all(isinstance(part, _LITERALS) for part in walk([expr]))


def is_main_test(test: n.Expr) -> bool:
    """Whether the test can hold only in the script that was started, as `__name__ == "__main__"` does."""
    if isinstance(test, n.Boolean):
        return (any if test.operator == "and" else all)(map(is_main_test, test.operands))
    if not isinstance(test, n.Compare) or test.operators not in (("==",), ("in",), ("is",)):
        return False
    if isinstance(last := test.operands[1], n.Constant) and last.value != "__main__":
        return False
    parts = list(walk(test.operands))
    texts = {part.value for part in parts if isinstance(part, n.Constant)}
    return texts == {"__main__"} and any(isinstance(part, n.Name) and part.id == "__name__" for part in parts)
