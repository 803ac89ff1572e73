"""What the codemods have worked out about a module, kept for every later fix in it."""

from __future__ import annotations

import re
from functools import cache, cached_property, lru_cache

from dllint.codemods import scopes
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, children


class Index:
    """Each answer is worked out when it is first asked for, since looking into a function may mean parsing it."""

    def __init__(self, module: n.Module, text: str) -> None:
        self._module, self._text = module, text
        self._ancestors: dict[n.Node, list[n.Node]] = {}
        self._children = cache(lambda node: list(children(node)))
        self._uses: dict[scopes.Owner, dict[str, list[scopes.Use]]] = {}
        self._mentions: dict[str, list[n.Name | n.Attribute]] = {}

    def ancestors(self, node: n.Node) -> list[n.Node]:
        if node not in self._ancestors:
            self._ancestors[node] = ancestors(self._module, node, self._children)
        return self._ancestors[node]

    def uses(self, owner: n.Module | n.ClassDef | scopes.Function) -> dict[str, list[scopes.Use]]:
        """By name, the mentions of the variables of a scope and of those around it."""
        if owner not in self._uses:
            self._uses[owner] = {}
            for use in scopes.uses(owner.scope.statements):
                self._uses[owner].setdefault(use.name, []).append(use)
        return self._uses[owner]

    def mentions(self, word: str) -> list[n.Name | n.Attribute]:
        """The names and attributes that are spelled so, in any scope."""
        if word not in self._mentions:
            matches = re.finditer(rf"{re.escape(word)}\b", self._text)
            nodes = (self.ancestors(n.Node(*match.span()))[-1] for match in matches)
            named = (node for node in nodes if isinstance(node, n.Name | n.Attribute))
            found = (node for node in named if (node.id if isinstance(node, n.Name) else node.attr) == word)
            self._mentions[word] = list(dict.fromkeys(found))
        return self._mentions[word]

    @cached_property
    def names(self) -> frozenset[str]:
        """Every variable that is mentioned, in any scope."""
        return frozenset(scopes.names_in([self._module]))


index_of = lru_cache(maxsize=256)(Index)
