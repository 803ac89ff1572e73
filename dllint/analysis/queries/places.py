"""Where to point, and what a path went through."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise, takewhile

from dllint.interpreter.values import Access, Obj, Site, Step
from dllint.project.span import Span
from dllint.simulation.facts import Run, Sent
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, walk

_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words(text: str) -> set[str]:
    """The lower-case words in names such as `valLoader` and `class_to_idx`."""
    return {word.lower() for word in _PLAIN_WORD.findall(text)}


def head(site: Site) -> Span:
    """Of a compound statement, only its first part."""
    node = site.node
    if isinstance(node, n.For):
        return Span(site.file, node.start, node.iterable.end)
    if isinstance(node, n.With):
        return Span(site.file, node.start, node.items[-1].end)
    return Span(site.file, node.start, node.test.end) if isinstance(node, n.While) else site.span


def stored_at(sent: Sent) -> Span:
    """Where the user's code keeps a value that is sent: its making, if that is in the same statement."""
    made = sent.atom.site if isinstance(sent.atom, Obj) else None
    write = next((link.write for link in sent.inwards() if link.write is not None), None)
    if write is None or (made is not None and write.site.contains(made)):
        return (made or sent.loader.site).span
    return head(write.site)


def function_site(path: Step) -> Site | None:
    """The function that the path is in."""
    call = path.within("call", until=("import",))
    return call.function.site if call and call.function else None


def around(run: Run, site: Site) -> list[n.Node]:
    """The nodes that hold the site, innermost first, up to the function or module that it is in."""
    module = run.codebase.module(site.file)
    holders = reversed(ancestors(module, site.node)) if module else iter(())
    return list(takewhile(lambda node: not isinstance(node, n.FunctionDef | n.Lambda | n.ClassDef), holders))


def deciding(run: Run, site: Site) -> Iterator[n.Node]:
    """The tests that the site is under, and each `try` block that must fail for it to run, within its function."""
    for inner, outer in pairwise([site.node, *around(run, site)]):
        if isinstance(outer, n.Try) and isinstance(inner, n.Handler):
            yield from outer.body
        elif isinstance(outer, n.If):
            yield from (branch.test for branch in outer.branches if branch.start <= inner.start)


def is_tested(run: Run, site: Site) -> bool:
    """Whether the expression is part of the test of an `if`."""
    return any(isinstance(it, n.Branch) and site.node.end <= it.test.end for it in around(run, site))


def mentions(code: Iterable[n.Node], *names: Hashable) -> bool:
    """Whether it has one as a variable, an attribute, a key, a string or an import."""
    spelled = (it.name if isinstance(it, n.Alias) else last_name(it) or getattr(it, "value", None) for it in walk(code))
    return any(it in names for it in spelled)


def last_name(node: n.Node) -> str:
    """Of a variable, an attribute or an item with a constant key. Empty for anything else."""
    if isinstance(node, n.Subscript) and isinstance(node.index, n.Constant) and isinstance(node.index.value, str):
        return node.index.value
    return node.id if isinstance(node, n.Name) else node.attr if isinstance(node, n.Attribute) else ""


def same_holder(first: Access, second: Access) -> bool:
    """Aliases of one container share their fields."""
    return first.holder.fields is second.holder.fields
