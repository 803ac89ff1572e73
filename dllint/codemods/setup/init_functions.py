"""Makes `worker_init_fn` something that a worker can call with its id."""

from __future__ import annotations

import re

from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import parameters
from dllint.codemods.refactoring.expressions import called_name, local_name, words_in
from dllint.codemods.refactoring.loader_arguments import Arguments, Spelling
from dllint.interpreter.values import Bound, Function
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n

_WORKER_ID = re.compile(r"_*(?:|id|wid|w_id|worker|work\w*_(?:id|idx|index))")
_VARIES_BY_WORKER = ("initial_seed", "get_worker_info", "getpid")


def pass_uncalled(patch: Patch, loader: Loader) -> Rewrite:
    spelling = Arguments(patch, loader).in_call("worker_init_fn")
    if spelling is None or not isinstance(call := spelling.value, n.Call):
        raise CannotFix("the call is not in view")
    editor, run = spelling.editor, loader.run
    callees = [it for it in run.visited if isinstance(it.node, n.FunctionDef) and it.node.name.id == called_name(call)]
    file, callee = callees[0] if len(callees) == 1 else (editor.file, None)
    params = parameters(patch.edit(file), callee) if isinstance(callee, n.FunctionDef) else ()
    takes_id = bool(params) and _WORKER_ID.fullmatch(params[0].name) is not None
    seeds = any(
        event.site.node is call or any(step.site.node is call for step in event.path.outwards())
        for event in run.seen("seed")
    )
    if seeds and not takes_id and words_in(it.node for it in callees).isdisjoint(_VARIES_BY_WORKER):
        # Run in each worker, it would give them all the same numbers.
        _call_beforehand(spelling)
        return patch.rewrite("seed before building the loader, from which torch seeds each worker", safe=False)
    if callee is None or any(argument.star for argument in call.args):
        raise CannotFix("the function that it calls is not in view")
    positional = [argument for argument in call.args if not argument.keyword]
    if takes_id:
        if any(param.kind != "positional" for param in params[1 : len(positional)]):
            raise CannotFix("its other arguments cannot be passed by name")
        bound = [f"{param.name}={editor.code(it)}" for param, it in list(zip(params, positional, strict=False))[1:]]
        bound += [editor.code(it) for it in call.args if it.keyword not in (None, params[0].name)]
    elif len(positional) == len(call.args) == len(params) and all(param.kind == "positional" for param in params):
        _add_parameter(patch.edit(file), callee)
        bound = [editor.code(argument) for argument in positional]
    else:
        raise CannotFix("the function has no parameter for the worker's id")
    function = editor.code(call.func)
    if bound:
        function = f"{ensure_import(editor, 'functools', 'partial', at=call)}({function}, {', '.join(bound)})"
    editor.replace(call, function)
    return patch.rewrite("pass the function, so that it runs in each worker", safe=False)


def accept_worker_id(patch: Patch, loader: Loader) -> Rewrite:
    atom = loader.given["worker_init_fn"][0]
    function = atom.function if isinstance(atom, Bound) else atom
    if not isinstance(function, Function) or len(function.node.params) != isinstance(atom, Bound):
        raise CannotFix("the function that was meant, or the values of its other parameters, are not known")
    _add_parameter(patch.edit(function.site.file), function.node)
    return patch.rewrite("let the function take the worker's id", safe=True)


def _add_parameter(editor: Editor, function: n.Node) -> None:
    """It has a default, for the function's other callers."""
    assert isinstance(function, n.FunctionDef | n.Lambda)
    name = local_name(editor, function.scope.statements[0], "worker_id", "_worker_id")
    if function.params:
        calls.append_item(editor, function.params[-1], f"{name}=None", bracketed=isinstance(function, n.FunctionDef))
    elif isinstance(function, n.Lambda):
        editor.splice(function.start, layout.closing_colon(editor.text, function.start), f"lambda {name}")
    else:
        opening = editor.text.index("(", function.name.end) + 1
        editor.splice(opening, opening, f"{name}=None")


def _call_beforehand(spelling: Spelling) -> None:
    editor = spelling.editor
    statement, chain = editor.statement(spelling.value), editor.ancestors(spelling.value)
    between = chain[chain.index(statement) :]
    if any(isinstance(it, n.Lambda | n.Comprehension | n.Conditional | n.Boolean | n.If | n.While) for it in between):
        raise CannotFix("the call cannot be moved out of the expression around it")
    editor.insert_before(statement, editor.code(spelling.value))
    spelling.remove()
