"""The summary of a module: a small tree with offsets, which nothing changes once it is built.

Nodes compare by identity. An expression's span leaves out its own parentheses, except for a tuple or a generator
expression. A statement's span runs from its first token (a decorator's `@`) to its last, with no comment or line end.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from dllint.syntax.deferred import Deferred


@dataclass(slots=True, eq=False, repr=False)
class Node:
    start: int
    end: int


class Expr(Node):
    __slots__ = ()


class Stmt(Node):
    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class Name(Expr):
    id: str


@dataclass(slots=True, eq=False, repr=False)
class Constant(Expr):
    value: str | int | float | bool | None


@dataclass(slots=True, eq=False, repr=False)
class OtherLiteral(Expr):
    kind: Literal["bytes", "complex", "ellipsis", "number"]


@dataclass(slots=True, eq=False, repr=False)
class FString(Expr):
    """An f-string or t-string, or a concatenation that holds one. Its literal pieces are Constants."""

    parts: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Attribute(Expr):
    value: Expr
    attr: str


@dataclass(slots=True, eq=False, repr=False)
class Subscript(Expr):
    """Several indices are one tuple Sequence."""

    value: Expr
    index: Expr


@dataclass(slots=True, eq=False, repr=False)
class Slice(Expr):
    lower: Expr | None
    upper: Expr | None
    step: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Argument(Node):
    """Its span takes in the keyword or stars and the value's parentheses, but not the comma."""

    keyword: str | None
    star: Literal["", "*", "**"]
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Call(Expr):
    func: Expr
    args: tuple[Argument, ...]


@dataclass(slots=True, eq=False, repr=False)
class Starred(Expr):
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Sequence(Expr):
    kind: Literal["list", "tuple", "set"]
    items: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Dict(Expr):
    """A key of None stands for `**value`."""

    keys: tuple[Expr | None, ...]
    values: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Clause(Node):
    target: Expr
    iterable: Expr
    conditions: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Comprehension(Expr):
    kind: Literal["list", "set", "dict", "generator"]
    key: Expr | None
    element: Expr
    clauses: tuple[Clause, ...]


@dataclass(slots=True, eq=False, repr=False)
class Operation(Expr):
    """Binary operators applied from left to right. `a * b + c` is one node, so that a long sum is not a deep tree."""

    operands: tuple[Expr, ...]
    operators: tuple[str, ...]


@dataclass(slots=True, eq=False, repr=False)
class Unary(Expr):
    operator: Literal["not", "-", "+", "~", "await"]
    operand: Expr


@dataclass(slots=True, eq=False, repr=False)
class Boolean(Expr):
    operator: Literal["and", "or"]
    operands: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Compare(Expr):
    """Operators are spelled as in the source, with one space in `is not` and `not in`."""

    operands: tuple[Expr, ...]
    operators: tuple[str, ...]


@dataclass(slots=True, eq=False, repr=False)
class Conditional(Expr):
    test: Expr
    body: Expr
    orelse: Expr


@dataclass(slots=True, eq=False, repr=False)
class Walrus(Expr):
    target: Name
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Yield(Expr):
    value: Expr | None
    delegates: bool


@dataclass(slots=True, eq=False, repr=False)
class Parameter(Node):
    name: str
    kind: Literal["positional-only", "positional", "*", "keyword", "**"]
    default: Expr | None
    annotation: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Scope:
    """The statements of a module, class, function or lambda, and the names that they bind and declare.

    `bound` has the parameters too, and neither the declared names nor the targets of comprehensions.
    """

    statements: tuple[Stmt, ...]
    bound: frozenset[str]
    globals: frozenset[str]
    nonlocals: frozenset[str]
    yields: bool


@dataclass(slots=True, eq=False, repr=False)
class Lambda(Expr):
    """Its scope has one Return, with the span of the body."""

    params: tuple[Parameter, ...]
    scope: Scope


class _Deferrable(Stmt):
    __slots__ = ("deferred",)
    deferred: Deferred

    if not TYPE_CHECKING:

        def __getattr__(self, field):
            if field not in ("params", "returns", "scope"):
                raise AttributeError(f"a function has no {field!r}")
            self.deferred.fill(self, field)
            return getattr(self, field)


@dataclass(slots=True, eq=False, repr=False)
class FunctionDef(_Deferrable):
    """Reading `params` or `returns` may parse the signature, and reading `scope` the body."""

    name: Name
    params: tuple[Parameter, ...]
    returns: Expr | None
    decorators: tuple[Expr, ...]
    is_async: bool
    scope: Scope


@dataclass(slots=True, eq=False, repr=False)
class ClassDef(Stmt):
    name: Name
    args: tuple[Argument, ...]
    decorators: tuple[Expr, ...]
    scope: Scope


@dataclass(slots=True, eq=False, repr=False)
class ExprStmt(Stmt):
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Assign(Stmt):
    """Also an annotated name, whose value may be None, and a `type` alias."""

    targets: tuple[Expr, ...]
    value: Expr | None
    annotation: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class AugAssign(Stmt):
    """The operator has no `=`."""

    target: Expr
    operator: str
    value: Expr


@dataclass(slots=True, eq=False, repr=False)
class Alias(Node):
    """`name` may be dotted, or `*`."""

    name: str
    asname: str | None


@dataclass(slots=True, eq=False, repr=False)
class Import(Stmt):
    names: tuple[Alias, ...]


@dataclass(slots=True, eq=False, repr=False)
class ImportFrom(Stmt):
    """`module` is empty in `from . import name`. `level` counts the dots."""

    module: str
    level: int
    names: tuple[Alias, ...]


@dataclass(slots=True, eq=False, repr=False)
class Return(Stmt):
    value: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Raise(Stmt):
    exception: Expr | None
    cause: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Assert(Stmt):
    test: Expr
    message: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class Delete(Stmt):
    targets: tuple[Expr, ...]


@dataclass(slots=True, eq=False, repr=False)
class Declare(Stmt):
    kind: Literal["global", "nonlocal"]
    names: tuple[Name, ...]


@dataclass(slots=True, eq=False, repr=False)
class Keyword(Stmt):
    kind: Literal["pass", "break", "continue"]


@dataclass(slots=True, eq=False, repr=False)
class Branch(Node):
    test: Expr
    body: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class If(Stmt):
    """The `if` and every `elif` are branches of one node."""

    branches: tuple[Branch, ...]
    orelse: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class For(Stmt):
    target: Expr
    iterable: Expr
    body: tuple[Stmt, ...]
    orelse: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class While(Stmt):
    test: Expr
    body: tuple[Stmt, ...]
    orelse: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class WithItem(Node):
    manager: Expr
    target: Expr | None


@dataclass(slots=True, eq=False, repr=False)
class With(Stmt):
    items: tuple[WithItem, ...]
    body: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class Handler(Node):
    caught: Expr | None
    name: Name | None
    body: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class Try(Stmt):
    body: tuple[Stmt, ...]
    handlers: tuple[Handler, ...]
    orelse: tuple[Stmt, ...]
    final: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class Pattern:
    """`read` and `bind` are positions in its case's `reads` and `binds`."""

    kind: Literal["any", "value", "or", "sequence", "mapping", "class", "rest", "entry", "attribute"]
    parts: tuple[Pattern, ...] = ()
    # Of a value, a class or an entry's key.
    read: int | None = None
    bind: int | None = None
    attribute: str = ""


@dataclass(slots=True, eq=False, repr=False)
class Case(Node):
    """`reads` are the expressions in the pattern (classes, dotted names, literals); `binds` the names it captures."""

    reads: tuple[Expr, ...]
    binds: tuple[Name, ...]
    pattern: Pattern
    guard: Expr | None
    body: tuple[Stmt, ...]


@dataclass(slots=True, eq=False, repr=False)
class Match(Stmt):
    subject: Expr
    cases: tuple[Case, ...]


@dataclass(slots=True, eq=False, repr=False)
class Module(Node):
    file: str
    scope: Scope
