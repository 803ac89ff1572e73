"""The locks, queues and shared values of `multiprocessing` that a loader's workers have."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.expressions import called_name, library_names, makers, root_name, variable
from dllint.interpreter.values import Obj, objects
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n

_MAKERS = re.compile(r"R?Lock|(Raw)?(Value|Array)|\w*Queue|Event|\w*Semaphore|Condition|Barrier|Manager|list|dict")


def synchronised(patch: Patch, loader: Loader) -> Iterator[tuple[Editor, n.Call]]:
    """The calls that make them."""
    values = [
        value for it in loader.sent if isinstance(it.atom, Obj) for value in (*it.atom.fields.values(), (it.atom,))
    ]
    values += (read.value for read in (loader.work.reads if loader.work else ()))
    for file, call in {it.site: None for value in values for it in objects(value) if it.site}:
        if (
            isinstance(call, n.Call)
            and _MAKERS.fullmatch(called_name(call))
            and _is_multiprocessing(patch.edit(file), call)
        ):
            yield patch.edit(file), call


def _is_multiprocessing(editor: Editor, expr: n.Expr, depth: int = 0) -> bool:
    """Whether it begins with that module, or with a context or a manager from it."""
    root = root_name(expr)
    if root and variable(editor, root).is_imported:
        return any("multiprocessing" in it for it in library_names(editor, [expr]))
    made = makers(editor, root) if root and depth < 3 else []
    return any(isinstance(it, n.Call) and _is_multiprocessing(editor, it, depth + 1) for it in made)
