"""Has all workers shuffle alike, so that the shares which they then take make up the whole."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.codemods.edits.editor import Patch
from dllint.codemods.refactoring.expressions import local_name
from dllint.codemods.refactoring.reseeding import worker_info
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import workers
from dllint.simulation.facts import Event, Loader
from dllint.syntax import nodes as n

# By the module of the global generator: what makes one with the same methods.
_MAKERS = {"random": "Random", "numpy.random": "default_rng"}
_AGREEING = """
    $worker = $info
    # The same in all workers, and new in each epoch.
    $rng = $module if $worker is None else $module.$maker($worker.seed - $worker.id)
    """


def agree_on_order(program: Program, loader: Loader, shuffle: Event) -> Rewrite:
    editor, call = Patch(program).edit(shuffle.site.file), shuffle.site.node
    maker = _MAKERS.get(shuffle.name.rpartition(".")[0]) if shuffle.subject is None else None
    if maker is None or not (isinstance(call, n.Call) and isinstance(call.func, n.Attribute)):
        raise CannotFix("it is not a shuffle by the global generator of `random` or numpy")
    if workers.may_be_persistent(loader):
        raise CannotFix("persistent workers keep their seeds, so every epoch would have the same order")
    statement = editor.statement(call)
    if not isinstance(statement, n.ExprStmt | n.Assign) or statement.value is not call:
        raise CannotFix("the shuffle is a part of a larger statement")
    worker, rng = local_name(editor, call, "worker"), local_name(editor, call, "order_rng")
    pieces = {"info": worker_info(editor, call), "module": editor.code(call.func.value), "maker": maker}
    editor.insert_before(statement, editor.style.template(_AGREEING, worker=worker, rng=rng, **pieces))
    editor.replace(call.func.value, rng)
    return editor.patch.rewrite("shuffle alike in all workers", safe=False)
