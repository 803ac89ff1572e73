"""Hands a worker's init function what it asks of the process group, which only forked workers are part of."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.analysis.queries.set_ups import Missing
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.edits.signatures import header_span, rewrite_header
from dllint.codemods.refactoring.callers import mentions_of
from dllint.codemods.refactoring.expressions import calls_in, library_name, local_name, root_name, variable
from dllint.interpreter.provenance import guards
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n

_PARAMETERS = {"torch.distributed.get_rank": "rank", "torch.distributed.get_world_size": "world_size"}
_REASON = "a worker cannot make it for itself, so what it needs has to be handed to it"


def pass_rank(program: Program, found: Missing) -> Rewrite:
    """Unsafe, since the group is then asked as the loader is built, even if that has no workers."""
    editor, use = Patch(program).edit(found.use.site.file), found.use
    function = editor.scope_of(use.site.node)
    if not isinstance(function, n.FunctionDef) or function.decorators or found.made.time > found.loader.time:
        raise CannotFix(_REASON)
    names = ((it, library_name(editor, it.func)) for it in calls_in([function]) if not it.args)
    asked = {call: _PARAMETERS[name] for call, name in names if name in _PARAMETERS}
    is_plain = not isinstance(editor.parent(function), n.ClassDef) and not guards(use.path, use.time, found.loader.time)
    mentions = mentions_of(editor, function)
    if use.site.node not in asked or not is_plain or not mentions or any(home is not editor for home, _ in mentions):
        raise CannotFix(_REASON)
    if not all(variable(editor, root).is_global for call in asked if (root := root_name(call.func))):
        raise CannotFix(_REASON)
    parameters = {it: local_name(editor, function.scope.statements[0], it, f"group_{it}") for it in asked.values()}
    bound = {parameters[wish]: editor.code(call) for call, wish in asked.items()}
    for call, wish in asked.items():
        editor.replace(call, parameters[wish])
    start, end = header_span(editor, function)
    editor.splice(start, end, rewrite_header(editor.text[start:end], keywords=list(bound)))
    for _, mention in mentions:
        _bind(editor, mention, ", ".join(f"{name}={code}" for name, code in bound.items()))
    return editor.patch.rewrite("ask the group in the main process, and pass the answer", safe=False)


def _bind(editor: Editor, mention: n.Expr, arguments: str) -> None:
    """Where the function, or a `partial` of it, is given as `worker_init_fn`."""
    *_, call, argument = editor.ancestors(mention)
    is_partial = isinstance(call, n.Call) and library_name(editor, call.func) == "functools.partial"
    given = editor.parent(call) if is_partial else argument
    if getattr(given, "keyword", None) != "worker_init_fn":
        raise CannotFix(_REASON)
    if is_partial and isinstance(call, n.Call):
        calls.add_argument(editor, call, arguments)
    else:
        partial = ensure_import(editor, "functools", "partial", at=mention)
        editor.replace(mention, f"{partial}({editor.code(mention)}, {arguments})")
