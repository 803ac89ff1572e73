"""Moves definitions from a notebook to a module beside it, which workers can import."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.helpers import is_module_taken
from dllint.codemods.edits.imports import import_line
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk


def move_to_module(program: Program, file: str, definitions: Sequence[n.Stmt]) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(file)
    script = Script(editor, editor.module.scope.statements)
    moving, imports = _needed(editor, script, definitions)
    stem = _module_name(editor)
    pieces = ["\n".join(imports)] if imports else []
    for above, step in zip([None, *moving], moving, strict=False):
        start, end = editor.lines(step.statements[0])[0], layout.line_end(editor.text, step.statements[-1].end)
        if editor.source.cell_spans:
            start = max(start, editor.source.cell_spans[editor.source.cell_index(step.statements[0].start)].start)
        wide = step.is_definition or (above is not None and above.is_definition)
        pieces += ["\n" * (3 if wide else 1 if above else 2)] * bool(pieces) + [editor.text[start:end]]
        editor.splice(start, end, f"from {stem} import {', '.join(sorted(step.own.binds))}")
    path = posixpath.join(posixpath.dirname(file), f"{stem}.py")
    patch.created[path] = "".join(pieces) + "\n"
    return patch.rewrite(f"move the definitions to {posixpath.basename(path)}", safe=False)


def _needed(editor: Editor, script: Script, definitions: Sequence[n.Stmt]) -> tuple[list[Step], list[str]]:
    """The steps that move, in order, and the imports that they need."""
    moving: set[Step] = set()
    imports: dict[tuple[int, int], str] = {}
    pending, seen = [script.step_of(statement) for statement in definitions], set[str]()
    while pending:
        step = pending.pop()
        start, end = step.statements[0].start, layout.line_end(editor.text, step.statements[-1].end)
        if editor.text[start:end] != editor.source.written[start:end]:
            raise CannotFix("it holds a magic or a shell line, which a module cannot run")
        is_value = step.is_only(n.Assign) and step.effects.is_pure and not step.own.changes
        if not (is_value or step.is_definition):
            names = ", ".join(f"`{name}`" for name in sorted(step.effects.writes & seen))
            raise CannotFix(f"it needs {names or 'a value'}, which the notebook works out as it runs")
        moving.add(step)
        for name in sorted({use.name for use in scopes.uses(step.statements)} - seen):
            seen.add(name)
            writers = [
                it for it in script.steps if name in it.own.binds or name in it.own.writes - script.imported.keys()
            ]
            if name in script.imported and all(it.is_import for it in writers):
                imports |= _import_lines(writers, name)
            elif len(writers) > 1 or any(it.deferred and it.binds and it.name == name for it in editor.global_uses):
                raise CannotFix(f"it needs `{name}`, which the notebook sets more than once")
            elif not writers and name not in scopes.BUILTINS:
                if not (stars := _import_lines(script.steps, "*")):
                    raise CannotFix(f"it needs `{name}`, which the notebook does not define")
                imports |= stars
            else:
                pending += (it for it in writers if it not in moving)
    return sorted(moving, key=lambda it: it.index), list(dict.fromkeys(line for _, line in sorted(imports.items())))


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
