"""Has a loader's `worker_init_fn` seed what torch leaves alone."""

from __future__ import annotations

from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries.seeds import Repeated
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.loader_arguments import Arguments
from dllint.codemods.refactoring.reseeding import worker_info
from dllint.interpreter.values import Bound, Function, Obj, constants, present
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n

_OPTION = "worker_init_fn"
_SEED_NUMPY = '''
    def $name(worker_id):
        """Before 1.9, torch gives each worker a seed but does not pass it on to numpy."""
        $statement
    '''


def seed_in_init_function(program: Program, found: Repeated) -> Rewrite:
    patch, loader = Patch(program), found.loader
    given = present(loader.given.get(_OPTION, ()))
    is_for_numpy = found.cause == "old-torch"
    if given and constants(given) != [None] * len(given):
        _extend(patch, given[0] if len(given) == 1 else None, is_for_numpy=is_for_numpy)
        return patch.rewrite("seed it in the loader's `worker_init_fn`", safe=False)
    if not loader.factory.passes_on:
        raise CannotFix(f"{loader.label} may not take a `{_OPTION}`")
    arguments = Arguments(patch, loader)
    editor, call, spelled = arguments.editor, arguments.call, arguments.in_call(_OPTION)
    if (spelled and not isinstance(spelled.value, n.Constant)) or (given and not spelled):
        raise CannotFix(f"`{_OPTION}` is set elsewhere")
    name = _numpy_seeder(editor, call) if is_for_numpy else _of_monai(editor, call)
    if spelled:
        editor.replace(spelled.value, name)
    else:
        calls.add_argument(editor, call, f"{_OPTION}={name}")
    return patch.rewrite(f"give the loader a `{_OPTION}` that seeds it", safe=False)


def _numpy_seeder(editor: Editor, call: n.Call) -> str:
    """The function's name. The fix of another loader in the file may have written it already."""
    code = partial(editor.style.template, _SEED_NUMPY, statement=_seeding_numpy(editor, call))
    if not (name := editor.written_before(call, lambda it: code(name=it))):
        name = editor.fresh_name("seed_numpy", "seed_numpy_in_worker")
        editor.define(code(name=name), call)
    return name


def _extend(patch: Patch, init: object, *, is_for_numpy: bool) -> None:
    if isinstance(init, Obj) and init.kind == "partial" and init.args and len(called := init.args.get(0)) == 1:
        init = called[0]
    function = init.function if isinstance(init, Bound) else init
    if not isinstance(function, Function) or not isinstance(node := function.node, n.FunctionDef):
        raise CannotFix(f"the loader's `{_OPTION}` is not a function of the project's")
    editor = patch.edit(function.site.file)
    if is_for_numpy:
        editor.prepend(node, _seeding_numpy(editor, node))
    else:
        info = worker_info(editor, node)
        call = f"{_of_monai(editor, node)}({info}.id)"
        editor.prepend(node, editor.style.template("if $info is not None:\n    $call", info=info, call=call))


def _seeding_numpy(editor: Editor, at: n.Node) -> str:
    numpy, torch = (ensure_import(editor, module, at=at) for module in ("numpy", "torch"))
    return f"{numpy}.random.seed({torch}.initial_seed() % 2**32)"


def _of_monai(editor: Editor, at: n.Node) -> str:
    """By its module, since the project's own init function often has the same name."""
    return f"{ensure_import(editor, 'monai.data', at=at)}.{_OPTION}"
