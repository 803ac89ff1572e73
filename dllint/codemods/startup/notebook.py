"""Moves definitions from a notebook to a module beside it, which workers can import."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.helpers import is_module_taken
from dllint.codemods.edits.imports import import_line
from dllint.codemods.refactoring.moves import Moves
from dllint.codemods.refactoring.scripts import Script, Step, script_of
from dllint.project.hazard import CannotFix, Rewrite
from dllint.project.source import Source
from dllint.syntax import nodes as n
from dllint.syntax.lower import summarise
from dllint.syntax.walk import walk


def move_to_module(program: Program, file: str, definitions: Sequence[n.Stmt]) -> Rewrite:
    editor = Patch(program).edit(file)
    stem = _write_module(editor, definitions)
    return editor.patch.rewrite(f"move the definitions to {stem}.py", safe=False)


def finish(moves: Moves) -> Rewrite:
    """In a notebook, what was to move to module level goes on to a module, since workers cannot import it there."""
    editor = moves.editor
    if not editor.source.is_notebook:
        moves.finish()
        return editor.patch.rewrite(moves.summary, safe=moves.safe)

    def define(code: str, before: n.Node) -> None:
        scope = summarise(Source(editor.file, f"{code}\n"), eager=True).scope
        needed = scopes.free_names(scope.statements) - scope.bound
        if added := min(needed & editor.introduced, default=""):
            raise CannotFix(f"it needs `{added}`, which a module beside the notebook would not have")
        stem = _write_module(editor, [], needed, code)
        editor.define(f"from {stem} import {', '.join(sorted(scope.bound))}", before)

    moves.finish(define)
    return editor.patch.rewrite("move it to a module beside the notebook", safe=False)


def _write_module(editor: Editor, definitions: Sequence[n.Stmt], names: Collection[str] = (), last: str = "") -> str:
    """With these definitions, all that they and the `names` need, and then the code `last`. Gives its name."""
    script = script_of(editor)
    moving, imports = _needed(editor, script, definitions, names)
    stem = _module_name(editor)
    pieces = ["\n".join(imports)] if imports else []
    for above, step in zip([None, *moving], moving, strict=False):
        start, end = editor.lines(step.statements[0])[0], layout.line_end(editor.text, step.statements[-1].end)
        if editor.source.cell_spans:
            start = max(start, editor.source.cell_spans[editor.source.cell_index(step.statements[0].start)].start)
        wide = step.is_definition or (above is not None and above.is_definition)
        pieces += ["\n" * (3 if wide else 1 if above else 2)] * bool(pieces) + [editor.text[start:end]]
        editor.splice(start, end, f"from {stem} import {', '.join(sorted(step.own.binds))}")
    pieces += ["\n\n\n" * bool(pieces), last] if last else []
    editor.patch.created[posixpath.join(posixpath.dirname(editor.file), f"{stem}.py")] = "".join(pieces) + "\n"
    return stem


def _needed(
    editor: Editor, script: Script, definitions: Sequence[n.Stmt], names: Collection[str]
) -> tuple[list[Step], list[str]]:
    """The steps that move, in order, and the imports that they need."""
    moving: set[Step] = set()
    imports: dict[tuple[int, int], str] = {}
    pending, seen = [script.step_of(statement) for statement in definitions], set[str]()
    while names or pending:
        for name in sorted(set(names) - seen):
            seen.add(name)
            writers, lines = _sources(editor, script, name)
            pending += writers
            imports |= lines
        step, names = pending.pop() if pending else None, ()
        if step and step not in moving:
            _require_movable(editor, step, seen)
            moving.add(step)
            names = {use.name for use in scopes.uses(step.statements)}
    return sorted(moving, key=lambda it: it.index), list(dict.fromkeys(line for _, line in sorted(imports.items())))


def _require_movable(editor: Editor, step: Step, needed: set[str]) -> None:
    start, end = step.statements[0].start, layout.line_end(editor.text, step.statements[-1].end)
    if editor.text[start:end] != editor.source.written[start:end]:
        raise CannotFix("it holds a magic or a shell line, which a module cannot run")
    is_value = step.is_only(n.Assign) and step.effects.is_pure and not step.own.changes
    if not (is_value or step.is_definition):
        names = ", ".join(f"`{name}`" for name in sorted(step.effects.writes & needed))
        raise CannotFix(f"it needs {names or 'a value'}, which the notebook works out as it runs")


def _sources(editor: Editor, script: Script, name: str) -> tuple[list[Step], dict[tuple[int, int], str]]:
    """The step that defines a name, or the lines that import it."""
    writers = [it for it in script.steps if name in it.own.binds or name in it.own.writes - script.imported.keys()]
    if name in script.imported and all(it.is_import for it in writers):
        return [], _import_lines(writers, name)
    if len(writers) > 1 or any(it.deferred and it.binds and it.name == name for it in editor.global_uses):
        raise CannotFix(f"it needs `{name}`, which the notebook sets more than once")
    if writers or name in scopes.BUILTINS:
        return writers, {}
    if not (stars := _import_lines(script.steps, "*")):
        raise CannotFix(f"it needs `{name}`, which the notebook does not define")
    return [], stars


def _import_lines(steps: Sequence[Step], name: str) -> dict[tuple[int, int], str]:
    return {
        (statement.start, alias.start): import_line(statement, alias)
        for step in steps
        for statement in walk(step.statements, into_definitions=False)
        if isinstance(statement, n.Import | n.ImportFrom)
        for alias in statement.names
        if scopes.bound_name(statement, alias) == name
    }


def _module_name(editor: Editor) -> str:
    folder, name = posixpath.split(editor.file)
    words = re.findall(r"[a-z0-9]+", name.removesuffix(".ipynb").lower())
    # pytest would collect a module named `test_...`.
    stem = ("_".join(words).lstrip("0123456789_").removeprefix("test_") or "notebook") + "_data"
    number = 1
    while is_module_taken(editor, folder, name := stem if number == 1 else f"{stem}_{number}"):
        number += 1
    return name
