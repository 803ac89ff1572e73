"""One variable of a function or module: where it is bound, and whether its value can be taken early."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n


class Variable:
    def __init__(self, editor: Editor, owner: scopes.Owner, name: str) -> None:
        self.editor, self.owner, self.name = editor, owner, name
        self.is_global = isinstance(owner, n.Module)
        self.is_parameter = isinstance(owner, scopes.Function) and any(it.name == name for it in owner.params)

    @classmethod
    def seen_from(cls, editor: Editor, node: n.Node, name: str, *, deferred: bool = False) -> Variable:
        return cls(editor, scopes.owner_of(editor.scopes_around(node), name, deferred=deferred), name)

    @cached_property
    def uses(self) -> list[scopes.Use]:
        if isinstance(self.owner, n.Comprehension):
            return []
        every = self.editor.index.uses(self.owner).get(self.name, [])
        return [use for use in every if self.is_global or not use.is_global]

    @property
    def reads(self) -> list[scopes.Use]:
        return [use for use in self.uses if not use.binds]

    @property
    def bindings(self) -> list[scopes.Use]:
        return [use for use in self.uses if use.binds]

    @cached_property
    def statements(self) -> list[n.Stmt]:
        """Those that bind it."""
        return [self.editor.statement(use.node) for use in self.bindings]

    @property
    def definition(self) -> n.Stmt | None:
        """The statement that binds it, where nothing else does."""
        return self.statements[0] if len(self.statements) == 1 and not self.is_parameter else None

    @property
    def is_constant(self) -> bool:
        """Whether it is set once, to a number, a text or the like."""
        return isinstance(self.definition, n.Assign) and isinstance(self.definition.value, n.Constant)

    @property
    def may_be_missing(self) -> bool:
        """Whether a global is bound on some paths only, or has a stand-in for an import that failed."""
        top = self.editor.statements
        is_chosen = self.is_global and any(it not in top for it in self.statements) and not self.is_under_guard()
        is_optional = not self.is_imported and any(isinstance(it, n.Import | n.ImportFrom) for it in self.statements)
        return is_chosen and (is_optional or not always_binds(top, self.name))

    @property
    def is_imported(self) -> bool:
        imports = [isinstance(statement, n.Import | n.ImportFrom) for statement in self.statements]
        return bool(imports) and all(imports) and not self.is_parameter

    @property
    def first_import(self) -> tuple[n.Import | n.ImportFrom, n.Alias]:
        """Of one that is imported."""
        statement, alias = self.statements[0], self.bindings[0].node
        assert isinstance(statement, n.Import | n.ImportFrom) and isinstance(alias, n.Alias)
        return statement, alias

    def is_under_guard(self) -> bool:
        return any(scopes.under_guard(self.editor.ancestors(use.node)) for use in self.bindings)

    def exists_before(self, top: n.Stmt) -> bool:
        """Whether it has its final value in every process when a top-level statement is reached."""
        early = all(not use.deferred and use.node.end <= top.start for use in self.bindings)
        if self.is_global and self.is_imported:
            first = self.bindings[0]
            return first.node.end <= top.start and not scopes.under_guard(self.editor.ancestors(first.node))
        return self.is_global and early and not self.is_under_guard()

    def is_settled_at(self, node: n.Node) -> bool:
        """Whether a closure made at a node would always see the value that the variable has there.

        False where it may not. Raises CannotFix where it is known not to.
        """
        if isinstance(self.owner, n.Comprehension):
            return False
        path, settled = self._path_to(node), self.is_bound_at(node)
        for use, statement in zip(self.bindings, self.statements, strict=True):
            if use.deferred:
                raise CannotFix(f"another function assigns to `{self.name}`, which it reads")
            # The right side of an assignment runs before its target is bound.
            moment = statement.end if isinstance(statement, n.Assign | n.AugAssign) else use.node.end
            if moment > node.start and not any(_parts_ways(outer, node, use.node) for outer in path):
                raise CannotFix(f"it reads `{self.name}`, which is assigned after it is made")
            if any(isinstance(outer, n.For | n.While) and scopes.contains(outer, use.node) for outer in path):
                settled = False
        return settled

    def is_bound_at(self, node: n.Node) -> bool:
        """Whether it has a value on every way to a node."""
        return self.is_parameter or any(self._is_bound_on_entry(outer, node) for outer in self._path_to(node))

    def _path_to(self, node: n.Node) -> list[n.Node]:
        """Its owner, and the nodes around this one up to the first function."""
        chain = self.editor.ancestors(node)
        inside = chain[chain.index(self.owner) + 1 :]
        return [self.owner, *itertools.takewhile(lambda it: not isinstance(it, scopes.Function), inside)]

    def _is_bound_on_entry(self, outer: n.Node, node: n.Node) -> bool:
        heads = outer.items if isinstance(outer, n.With) else [outer] if isinstance(outer, n.For | n.Handler) else []
        if any(it.id == self.name for head in heads for it in scopes.stored_names(head)):
            return True
        suites = [suite for suite in scopes.blocks(outer) if suite[0].start <= node.start < suite[-1].end]
        return any(always_binds([it for it in suite if it.end <= node.start], self.name) for suite in suites)


def always_binds(statements: Sequence[n.Stmt], name: str) -> bool:
    """Whether the name is bound on every way past the statements."""

    def binds(node: n.Node) -> bool:
        return any(use.binds and use.name == name and not use.deferred for use in scopes.uses([node]))

    return always_passes(statements, binds)


def always_passes(statements: Sequence[n.Stmt], is_wanted: Callable[[n.Node], bool]) -> bool:
    """Whether every way past the statements goes through a wanted one, or a wanted item of a `with`."""
    for statement in statements:
        if isinstance(statement, n.If):
            suites = [*(branch.body for branch in statement.branches), statement.orelse]
        elif isinstance(statement, n.Try):
            suites = [statement.body + statement.orelse, *(handler.body for handler in statement.handlers)]
        elif isinstance(statement, n.With):
            suites = [] if any(map(is_wanted, statement.items)) else [statement.body]
        elif isinstance(statement, n.For | n.While | n.Match) or (
            isinstance(statement, n.Assign) and statement.value is None
        ):
            continue
        elif isinstance(statement, n.Return | n.Raise):
            return True
        else:
            suites = [] if is_wanted(statement) else [()]
        if all(always_passes(suite, is_wanted) for suite in suites):
            return True
    return False


def _parts_ways(outer: n.Node, node: n.Node, later: n.Node) -> bool:
    """Whether this ancestor of a node keeps the code from going on to a later one."""
    if isinstance(outer, n.If) and scopes.contains(outer, later):
        return any(scopes.contains(it, node) and not scopes.contains(it, later) for it in outer.branches)
    around = [suite for suite in scopes.blocks(outer) if suite[0].start <= node.start < suite[-1].end]
    return any(isinstance(suite[-1], n.Return | n.Raise) and later.start >= suite[-1].end for suite in around)
