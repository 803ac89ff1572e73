"""The names that `mock.patch` and `setattr` replace, under whatever name those are called."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.expressions import assigned_values, last_name, library_name
from dllint.codemods.refactoring.search import editors_of
from dllint.codemods.refactoring.tracing import calls_under_any_name
from dllint.syntax import nodes as n

# Stands for a name that is worked out at run time.
_ANY_NAME = "*"
_PATCH = re.compile(r"(unittest\.)?mock\.(mock\.)?patch(\.\w+)?")


def patched_by(editor: Editor, call: n.Expr) -> set[str]:
    """Empty for anything but a call of `mock.patch`."""
    is_patch = isinstance(call, n.Call) and _PATCH.fullmatch(library_name(editor, call.func))
    return _targets(editor, call) if isinstance(call, n.Call) and is_patch else set()


def may_be_patched(patch: Patch, files: Iterable[str], names: Collection[str]) -> bool:
    """Whether one of these files may replace something that has one of the names."""
    project, wanted = patch.program.codebase.project, set(files)
    for word, function, unknown in (("mock", "patch", [_ANY_NAME]), ("setattr", "setattr", [])):
        for editor in editors_of(patch, wanted.intersection(project.files_holding(word))):
            targets = (it for call in calls_under_any_name(editor, function) for it in _targets(editor, call))
            if not {*names, *unknown}.isdisjoint(targets):
                return True
    return False


def _targets(editor: Editor, call: n.Call) -> set[str]:
    """As `patch("module.name")`, `patch.object(module, "name")` and `patch.multiple(module, name=value)` give them."""
    kind, given = last_name(call), [it.value for it in call.args if it.keyword in (None, "target", "attribute")]
    if kind == "multiple":
        return {it.keyword or _ANY_NAME for it in call.args[1:]}
    if kind == "dict" and given and last_name(given[0]):
        return {last_name(given[0])}
    takes_holder = kind == "object" or (kind == "setattr" and len(given) > 2)
    return {_last_word(editor, it) for it in given[takes_holder : takes_holder + 1]} or {_ANY_NAME}


def _last_word(editor: Editor, text: n.Expr) -> str:
    if isinstance(text, n.Name) and len(values := assigned_values(editor, text)) == 1:
        text = values[0]
    parts = text.parts if isinstance(text, n.FString) else text.operands if isinstance(text, n.Operation) else [text]
    end = parts[-1]
    is_whole = isinstance(end, n.Constant) and (end is text or "." in str(end.value))
    return str(end.value).rpartition(".")[2] if isinstance(end, n.Constant) and is_whole else _ANY_NAME
