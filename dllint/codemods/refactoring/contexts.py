"""The `with` statements and decorators that code runs under, which it loses when it runs elsewhere."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.call_kinds import BEFORE_IMPORTS, SETTINGS, is_installed, is_predictable
from dllint.codemods.refactoring.callers import definitions_named, function_around
from dllint.codemods.refactoring.effects import ModuleEffects
from dllint.codemods.refactoring.expressions import assigned_values, last_name, library_name, variable, words_in
from dllint.codemods.refactoring.patches import patched_by
from dllint.interpreter.values import Site, Step
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

Place = tuple[Editor, n.Node]
NO_GRADIENTS = re.compile(r"torch\.(\w+\.)*(no_grad|inference_mode|set_grad_enabled)")
# These change what arithmetic gives.
_MODES = re.compile(rf"{NO_GRADIENTS.pattern}|torch\.(\w+\.)*(enable_grad|autocast|device|fork_rng)|.*\.localcontext")
_MAY_HOLD_ANY = ("contextlib.ExitStack", "contextlib.AsyncExitStack")
# Methods that give a file or a transaction, which the block only closes.
_OPENING = ("open", "begin", "cursor")


def places_on(patch: Patch, site: Site, path: Step) -> list[Place]:
    """A point of a run, and the calls that the analysis saw lead to it in its own process."""
    sites = [site, *(it.site for it in path.outwards(until=("import", "worker")) if it.function)]
    return [(editor, node) for file, node in sites if (editor := patch.readable(file))]


def managers(places: Iterable[Place]) -> Iterator[tuple[Editor, n.Expr]]:
    """Those around each place in its own function, and the decorators of that which serve as one."""
    for editor, node in places:
        function, chain = function_around(editor, node), editor.ancestors(node)
        for block in chain[chain.index(function) :]:
            if isinstance(block, n.With):
                yield from ((editor, it.manager) for it in block.items if it.end <= node.start)
        for decorator in function.decorators if isinstance(function, n.FunctionDef) else ():
            if _MODES.fullmatch(name_of(editor, decorator)) or patched_by(editor, decorator):
                yield editor, decorator


def name_of(editor: Editor, manager: n.Expr) -> str:
    return library_name(editor, manager.func if isinstance(manager, n.Call) else manager)


def can_leave(places: Iterable[Place], home: Editor | None, code: Sequence[n.Node]) -> bool:
    """Whether code does the same outside the managers around these places.

    False where that is not known. Raises CannotFix where one of them bears on it. `home` has the code, and is None
    where that computes nothing, as the opening of a file does not.
    """
    verdicts = []
    for editor, manager in managers(places):
        made = assigned_values(editor, manager) if isinstance(manager, n.Name) else []
        for bearing in (_bears_on(editor, it, home, code) for it in made or [manager]):
            if bearing:
                name = editor.code(manager.func if isinstance(manager, n.Call) else manager)
                raise CannotFix(f"it runs under `{name}`, which would not apply in a worker")
            verdicts.append(bearing is False or not _runs_code(code))
    return all(verdicts)


def _bears_on(
    editor: Editor, manager: n.Expr, home: Editor | None, code: Sequence[n.Node], depth: int = 0
) -> bool | None:
    """None where it is not known."""
    name, imports = name_of(editor, manager), any(isinstance(it, n.Import | n.ImportFrom) for it in code)
    if patched := patched_by(editor, manager):
        return imports or not patched.isdisjoint(words_in(code)) or None
    if name == "contextlib.chdir":
        return _runs_code(code)
    if name == "contextlib.suppress":
        return imports
    if _MODES.fullmatch(name):
        return home is not None and _computes(home, code)
    if name:
        package = name.partition(".")[0]
        is_plain = name in scopes.BUILTINS or package in sys.stdlib_module_names
        return False if name not in _MAY_HOLD_ANY and (is_plain or is_installed(package)) else None
    if not (definitions := definitions_named(editor, last_name(manager))) or depth:
        return False if last_name(manager) in _OPENING else None
    bearings = {it for other, definition in definitions for it in _bearings_of_own(other, definition, home, code)}
    return True in bearings or (None if None in bearings else False)


def _bearings_of_own(
    editor: Editor, definition: n.FunctionDef | n.ClassDef, home: Editor | None, code: Sequence[n.Node]
) -> Iterator[bool | None]:
    """For a manager of the project's: those that it enters, and whatever else it sets."""
    nodes, uses = list(walk(definition.scope.statements)), scopes.escaping(definition)
    yield from (_bears_on(editor, it.manager, home, code, 1) for it in nodes if isinstance(it, n.WithItem))
    module = ModuleEffects(editor)
    effects = module.of_nodes(nodes, {it.node for it in uses})
    changed = {it.rpartition(".")[2] for it in effects.patches} | {it.name for it in uses if it.binds}
    changed |= {name for name, _ in effects.changes if not module.is_library(name)}
    sets_more = effects.calls_any(SETTINGS) or effects.calls_any(BEFORE_IMPORTS)
    if changed or sets_more or not all(map(is_predictable, effects.calls)):
        yield not changed.isdisjoint(words_in(code)) or None


def _runs_code(code: Sequence[n.Node]) -> bool:
    return any(isinstance(it, n.Call | n.Import | n.ImportFrom) for it in walk(code, into_definitions=False))


def _computes(editor: Editor, code: Sequence[n.Node]) -> bool:
    """Whether it may work on tensors: it makes one, or uses a computed value in arithmetic or calls one."""
    for node in walk(code, into_definitions=False):
        parts = node.operands if isinstance(node, n.Operation) else [node.func] if isinstance(node, n.Call) else []
        if any(_may_be_tensor(editor, it) for it in parts):
            return True
    return False


def _may_be_tensor(editor: Editor, expr: n.Expr) -> bool:
    if name := library_name(editor, expr):
        return name.startswith("torch.")
    values = assigned_values(editor, expr) if isinstance(expr, n.Name) and variable(editor, expr).definition else []
    return not all(isinstance(it, n.Constant | n.FString | n.Sequence) for it in values or [expr])
