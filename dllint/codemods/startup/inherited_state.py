"""A worker has another name for the script, and the folder, files and variables that the parent has by then."""

from __future__ import annotations

import re
from collections.abc import Collection

from dllint.codemods import scopes
from dllint.codemods.refactoring.call_kinds import ASKS_FOR_FILE, PARSING, WRITING
from dllint.codemods.refactoring.callers import callees
from dllint.codemods.refactoring.expressions import called_name, last_name, library_name
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.codemods.refactoring.tracing import Mention, trace
from dllint.codemods.startup.settings import sets_environment
from dllint.codemods.startup.worker_names import workers_log
from dllint.simulation.knowledge import LOGGER_MAKERS, key_of
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_CHANGES_FOLDER = re.compile(r"os\.chdir")
_MAKES_FOLDER = re.compile(r".*\.(makedirs|mkdir)")
_NEEDS_FOLDER = re.compile(r"os\.path\.(abspath|realpath)|\.resolve")


def may_differ_in_worker(script: Script, repeated: Collection[Step]) -> bool:
    """Whether a step that workers run again reads one of those, and the script goes on to change it."""
    if any(_reads_own_name(script, step) for step in repeated):
        return True
    for step in (it for it in repeated if not it.is_only(n.Import, n.ImportFrom, n.FunctionDef, n.ClassDef)):
        later = script.steps[step.index :]
        needs_folder = not step.is_inert or step.effects.calls_any(_NEEDS_FOLDER)
        if needs_folder and any(it.effects.calls_any(_CHANGES_FOLDER) for it in later):
            return True
        if step.effects.writes and step.effects.calls_any(ASKS_FOR_FILE) and any(map(_makes_files, later)):
            return True
        needs_arguments = step.effects.calls_any(PARSING) or _mentions(step, "argv")
        if needs_arguments and any(("sys", "argv") in it.own.changes for it in later):
            return True
        read = _variables(script, step, stored=False)
        setting = (it for it in later if read and sets_environment(it))
        if any(read & (_variables(script, it, stored=True) or read) for it in setting):
            return True
    return False


def _reads_own_name(script: Script, step: Step) -> bool:
    """In a worker the script is `__mp_main__`."""
    editor, start, end = script.editor, step.statements[0].start, step.statements[-1].end
    names = (
        Mention(editor, it)
        for it in editor.index.mentions("__name__")
        if isinstance(it, n.Name) and start <= it.start < end
    )
    return not all(map(_only_labels_logs, trace(it for it in names if not any(map(scopes.is_guard, it.use.chain[:2])))))


def _only_labels_logs(name: Mention) -> bool:
    """Whether it names a logger that only the parent uses, or goes on to a function of the project's."""
    editor, call = name.editor, name.use.call
    if call is None or key_of(library_name(editor, call.func)) not in LOGGER_MAKERS:
        return call is not None and bool(callees(editor, call))
    is_asked = any(it.use.attribute == "name" and not it.steps for it in trace([Mention(editor, call)]))
    return not (is_asked or workers_log(editor.program))


def _makes_files(step: Step) -> bool:
    return step.effects.calls_any(WRITING) or step.effects.calls_any(_MAKES_FOLDER)


def _mentions(step: Step, name: str) -> list[n.Expr]:
    nodes = walk(step.statements, into_definitions=False)
    return [it for it in nodes if isinstance(it, n.Name | n.Attribute) and last_name(it) == name]


def _variables(script: Script, step: Step, *, stored: bool) -> set[object]:
    """The environment variables that it reads by name, or those that it assigns."""
    keys: list[n.Node] = []
    for mention in (*_mentions(step, "environ"), *_mentions(step, "getenv")):
        use = use_at(script.editor, mention).outer
        use = use.outer if use and isinstance(use.node, n.Attribute) else use
        if use and isinstance(use.node, n.Subscript):
            is_updated = use.is_stored and isinstance(use.parent, n.AugAssign)
            keys += [use.node.index] * (use.is_stored == stored or is_updated)
        elif use and isinstance(use.node, n.Call) and not stored and called_name(use.node) != "setdefault":
            keys += (it.value for it in use.node.args[:1])
    return {it.value for it in keys if isinstance(it, n.Constant)}
