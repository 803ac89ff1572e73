"""Whether the same handlers catch an exception once it has another class."""

from __future__ import annotations

import builtins
from collections.abc import Collection, Iterable, Iterator

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch, find_method
from dllint.codemods.refactoring import callers
from dllint.codemods.refactoring.expressions import assigned_values, called_name, calls_in, last_name, variable
from dllint.codemods.refactoring.tracing import IN_CONTAINER, IN_OBJECT, PART, Mention, made_at, reads_of, trace
from dllint.interpreter.values import Class, External
from dllint.simulation.facts import Event, Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

# An `except` clause, or a call of `suppress`, `isinstance` or a context manager.
Catcher = n.Handler | n.Call
# What an exception meets on its way out, innermost first, with the names of the classes that each one catches.
Way = list[tuple[Catcher, set[str]]]
_MOST_CALLERS = 4


def class_names(editor: Editor, cls: n.ClassDef) -> set[str]:
    """The names under which a handler catches it."""
    classes = [it for _, it in callers.ancestry(editor, cls)]
    own = {it.name.id for it in classes}
    bases = {last_name(base.value) for it in classes for base in it.args}
    return own.union(bases, *map(builtin_names, bases - own), builtin_names("Exception"))


def builtin_names(name: str) -> set[str]:
    kind = getattr(builtins, name, None)
    lineage = kind.__mro__ if isinstance(kind, type) else ()
    return {other for other, it in vars(builtins).items() if isinstance(it, type) and it in lineage}


def first_to_catch(way: Way, names: Collection[str]) -> Catcher | None:
    return next((catcher for catcher, caught in way if not caught.isdisjoint(names)), None)


def caught_errors(editor: Editor, cls: n.ClassDef) -> Iterator[Mention]:
    """The reads of `error` under each `except ... as error` that may catch it."""
    names = class_names(editor, cls)
    for other in callers.editors_with(editor, "except", r"\b{}\b[^:]*\bas\b"):
        for it in (it for it in walk([other.module]) if isinstance(it, n.Handler)):
            if it.name and it.caught and not names.isdisjoint(_caught(other, [it.caught])):
                yield from reads_of(variable(other, it.name))


def ways_from(editor: Editor, node: n.Node, depth: int = 0) -> Iterator[Way]:
    """One for each chain of callers."""
    function, way = callers.function_around(editor, node), _way_out(editor, node)
    calls_of_it = callers.calls_of(editor, function) if isinstance(function, n.FunctionDef) else []
    if not calls_of_it or depth == _MOST_CALLERS:
        yield way
        return
    further = {tuple(it for it, _ in rest): rest for call in calls_of_it for rest in ways_from(*call, depth + 1)}
    yield from (way + rest for rest in further.values())


def _way_out(editor: Editor, node: n.Node) -> Way:
    """Of the function that it is in."""
    function, chain, way = callers.function_around(editor, node), editor.ancestors(node), Way()
    for outer in reversed(chain[chain.index(function) :]):
        if isinstance(outer, n.Try) and outer.body[0].start <= node.start < outer.body[-1].end:
            for handler in outer.handlers:
                # A test in its body for a class of error is a handler within the handler.
                tests = (it for it in calls_in(handler.body) if called_name(it) == "isinstance")
                way += ((it, _caught(editor, it.args[1:])) for it in tests if handler.name)
                way.append((handler, _caught(editor, [handler.caught]) if handler.caught else {"BaseException"}))
        elif isinstance(outer, n.With) and node.start >= outer.body[0].start:
            way += (
                it for item in outer.items if isinstance(call := item.manager, n.Call) for it in _exit(editor, call)
            )
    return way


def _exit(editor: Editor, manager: n.Call) -> Way:
    """What a `with` statement's manager may catch."""
    if called_name(manager) in ("suppress", "raises"):
        return [(manager, _caught(editor, manager.args))]
    way = Way()
    for home, it in callers.definitions_named(editor, called_name(manager)):
        if isinstance(it, n.FunctionDef):
            way += (met for node in walk([it]) if isinstance(node, n.Yield) for met in _way_out(home, node))
        elif hook := find_method(it, "__exit__"):
            way.append((manager, _caught(editor, manager.args) | _caught(home, hook.scope.statements)))
    return way


def _way_taken(patch: Patch, event: Event) -> Way:
    """Through the calls that the analysis saw, callbacks and decorators among them, with the classes that it saw."""
    steps = list(event.path.outwards())
    sites = (event.site, *(step.site for step in steps if step.kind == "call"))
    way = [it for file, node in sites if (editor := patch.readable(file)) for it in _way_out(editor, node)]
    for step in steps:
        if isinstance(statement := step.site.node, n.Try) and len(statement.handlers) == 1:
            seen = {it.name.rpartition(".")[2] for it in step.catches if isinstance(it, Class | External)}
            way = [(it, names | seen if it is statement.handlers[0] else names) for it, names in way]
    return way


def ways_from_loader(patch: Patch, loader: Loader) -> Iterator[Way]:
    """From each place that takes batches from it."""
    places = [(patch.edit(start.site.file), start.site.node) for start in loader.starts]
    for it in trace(made_at(patch, [loader.site]), parts=True):
        gives_batches = it.steps in ("", IN_OBJECT) or it.steps.rstrip(IN_CONTAINER) == PART != it.steps
        if gives_batches and (it.use.given_to == "next" or isinstance(it.use.parent, n.For | n.Clause)):
            places.append((it.editor, it.node))
    # Making an iterator raises nothing yet.
    yield from (way for editor, node in places if called_name(node) != "iter" for way in ways_from(editor, node))
    yield from (_way_taken(patch, start) for start in loader.starts if called_name(start.site.node) != "iter")


def reads_the_error(catcher: Catcher) -> bool:
    if not isinstance(catcher, n.Handler):
        return False
    reports = any(called_name(it) in ("format_exc", "print_exc", "exc_info") for it in walk(catcher.body))
    return reports or (catcher.name is not None and catcher.name.id in scopes.free_names(catcher.body))


def _caught(editor: Editor, roots: Iterable[n.Node]) -> set[str]:
    parts = list(walk(roots))
    parts += walk(it for name in parts[:] if isinstance(name, n.Name) for it in assigned_values(editor, name))
    return {last_name(part) for part in parts if isinstance(part, n.Name | n.Attribute)}
