"""Where a function's items come from, and what one round of its loop leaves for the next."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dllint.analysis.queries.passes import ignores_its_items
from dllint.analysis.queries.sizes import ORDERINGS
from dllint.codemods import scopes
from dllint.codemods.refactoring.expressions import called_name, calls_in, receiver, root_name
from dllint.codemods.refactoring.variables import always_passes
from dllint.syntax import nodes as n
from dllint.syntax.walk import children, dotted_name, walk

_FILLS = re.compile(r"append\w*|extend\w*|insert|pop\w*|clear")
_MOVES_ON = re.compile(r"add|update|setdefault|remove|discard|read\w*|recv\w*|fetch\w*|step|send|seek|__next__")


class Source(NamedTuple):
    """What a function returns or yields from, or what a loop that yields runs over."""

    expr: n.Expr
    loop: n.For | None = None


class Carried(NamedTuple):
    # The lists that fill up over several rounds.
    buffers: frozenset[str]
    # Whether a round depends on earlier ones in any other way, as through a counter, a cursor or a `break`.
    other: bool


def own_nodes(roots: Iterable[n.Node]) -> Iterator[n.Node]:
    return walk(roots, into_definitions=False)


def yields(node: n.Node) -> bool:
    return any(isinstance(inner, n.Yield) for inner in own_nodes([node]))


def places_in(*roots: n.Node) -> set[str]:
    """The variables that are mentioned, and the dotted names."""
    return {name for node in walk(roots) if isinstance(node, n.Expr) and (name := dotted_name(node))}


def sources(function: n.FunctionDef, *, into_repeats: bool = False) -> tuple[list[Source], list[n.Stmt]]:
    """The sources, and the statements that yield without one. A repeat is a loop that ignores its variable."""
    if not function.scope.yields:
        returns = (node for node in own_nodes(function.scope.statements) if isinstance(node, n.Return))
        return [Source(node.value) for node in returns if node.value], []
    found, loose = [], []
    pending = list(function.scope.statements)
    for statement in pending:
        value = statement.value if isinstance(statement, n.ExprStmt) else None
        if not yields(statement):
            continue
        if into_repeats and isinstance(statement, n.For) and ignores_its_items(statement):
            pending += statement.body
        elif isinstance(statement, n.For) and not statement.orelse:
            found.append(Source(statement.iterable, statement))
        elif isinstance(value, n.Yield) and value.delegates and value.value:
            found.append(Source(value.value))
        elif isinstance(statement, n.If | n.With | n.Try):
            parts = [statement, *getattr(statement, "branches", ()), *getattr(statement, "handlers", ())]
            pending += (inner for part in parts for suite in scopes.blocks(part) for inner in suite)
        else:
            loose.append(statement)
    return found, loose


def drained(statement: n.Stmt) -> n.Expr | None:
    """The list of `while items:` or `while position < len(items):`."""
    test = statement.test if isinstance(statement, n.While) else None
    lengths = [it.args[0].value for it in calls_in([test] if test else []) if called_name(it) == "len"]
    return lengths[0] if len(lengths) == 1 else test if test and dotted_name(test) else None


def carried(function: n.FunctionDef, loop: n.For) -> Carried:
    uses = scopes.uses(loop.body)
    targets = {name.id for name in scopes.target_names(loop.target)}
    bound = {use.name for use in uses if use.binds} - targets
    outside = [use for use in scopes.uses(function.scope.statements) if not scopes.contains(loop, use.node)]
    lasting = bound & ({use.name for use in outside} | {param.name for param in function.params})
    lasting |= {use.name for use in uses if use.name in bound and not (use.binds or _is_set_in_round(loop, use))}
    fresh = (bound - lasting) | targets
    buffers, changed = set[str](), set(lasting)
    for node in own_nodes(loop.body):
        parts = (it for it in scopes.stored(node) if not isinstance(it, n.Name))
        subjects = [it.value if isinstance(it, n.Subscript) else it for it in parts]
        method, subject = called_name(node), receiver(node)
        if subject and _FILLS.fullmatch(method) and (root := root_name(subject)) and root.id not in fresh:
            buffers.add(dotted_name(subject) or root.id)
        elif subject and _MOVES_ON.fullmatch(method) and not _takes_item(node, fresh):
            subjects.append(subject)
        elif isinstance(node, n.Call) and method in ("next", "islice") and node.args:
            subjects.append(node.args[0].value)
        elif isinstance(node, n.AugAssign) and isinstance(node.value, n.Sequence | n.Comprehension):
            buffers |= {dotted_name(node.target) or ""} & lasting
        changed |= {dotted_name(it) or root.id for it in subjects if (root := root_name(it)) and root.id not in fresh}
    counts = bool(changed - buffers) or (bool(buffers) and _compares_position(loop))
    return Carried(frozenset(buffers), counts or ignores_its_items(loop) or _leaves_early(loop))


def _compares_position(loop: n.For) -> bool:
    """As `if position < size:` does, where it takes the position for the number of items so far."""
    is_counted = called_name(loop.iterable) == "enumerate"
    position = dotted_name(loop.target.items[0]) if is_counted and isinstance(loop.target, n.Sequence) else None
    tests = (it for it in own_nodes(loop.body) if isinstance(it, n.Compare) and not ORDERINGS.isdisjoint(it.operators))
    return any(position in places_in(it) for it in tests)


def _is_set_in_round(loop: n.For, read: scopes.Use) -> bool:
    """Whether the round that reads a variable is sure to have assigned it, and so needs no earlier round's value."""

    def sets_or_leaves(node: n.Node) -> bool:
        is_jump = isinstance(node, n.Keyword) and node.kind != "pass"
        return is_jump or any(it.binds and it.name == read.name for it in scopes.uses([node]))

    around = [node for node in own_nodes([loop]) if scopes.contains(node, read.node)]
    heads = [part for node in around for part in children(node) if isinstance(part, n.Expr | n.WithItem)]
    entered = (node for node in around if isinstance(node, n.For | n.Handler))
    is_target = any(it.id == read.name for node in entered for it in scopes.stored_names(node))
    suites = (suite for node in around for suite in scopes.blocks(node) if any(it in around for it in suite))
    earlier = ([it for it in suite if it.end <= read.node.start] for suite in suites)
    return is_target or any(map(sets_or_leaves, heads)) or any(always_passes(it, sets_or_leaves) for it in earlier)


def _takes_item(call: n.Node, fresh: set[str]) -> bool:
    """`self.read(path)` is told what to read, where `file.read(size)` goes on from where it stopped."""
    given = scopes.free_names(call.args) if isinstance(call, n.Call) else set()
    return called_name(call).startswith(("read", "fetch")) and not given.isdisjoint(fresh)


def _leaves_early(loop: n.For) -> bool:
    nodes = list(own_nodes(loop.body))
    inner = [node for node in nodes if isinstance(node, n.For | n.While)]
    return any(
        isinstance(node, n.Return)
        or (isinstance(node, n.Keyword) and node.kind == "break" and not any(scopes.contains(it, node) for it in inner))
        for node in nodes
    )


def filters_by_position(loop: n.For) -> bool:
    """A split by rank, such as `index % world_size == rank`, could leave a worker nothing of its own share."""
    tests = (node.test for node in own_nodes(loop.body) if isinstance(node, n.Branch))
    return any(isinstance(node, n.Operation) and "%" in node.operators for node in walk(tests))
