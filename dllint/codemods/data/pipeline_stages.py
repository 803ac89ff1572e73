"""Adds the stage that divides a library's pipeline between workers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dllint.analysis.queries import streams
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.interpreter.values import Obj, objects, present
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import pipelines
from dllint.syntax import nodes as n

if TYPE_CHECKING:
    from dllint.analysis.program import Program
    from dllint.simulation.facts import Loader, Stream


def add_dividing_stage(program: Program, loader: Loader, stream: Stream) -> Rewrite:
    assert loader.work is not None
    stages = pipelines.stages_of(stream.dataset)
    first = stages[-1]
    if first.site is None or not isinstance(call := first.site.node, n.Call):
        raise CannotFix("the call that begins the pipeline is not in view")
    if any(
        not draw.path.within("statement", until=("worker",)) for draw in streams.events_in(loader.work, stream, "draw")
    ):
        raise CannotFix("its source may have another order in each worker")
    if _is_divided_elsewhere(program, first):
        raise CannotFix("another loader's pipeline begins there too, and would be divided twice")
    editor = Patch(program).edit(first.site.file)
    if first.name.startswith("webdataset."):
        _split_by_worker(editor, first, call)
    else:
        _filter_pipe(editor, stages, call)
    return editor.patch.rewrite("add the stage that gives each worker its own share", safe=False)


def _is_divided_elsewhere(program: Program, first: Obj) -> bool:
    for loader, work in program.working():
        is_shared = any(isinstance(sent.atom, Obj) and sent.atom.site == first.site for sent in loader.sent)
        if is_shared and work.seen("divide"):
            return True
    return False


def _split_by_worker(editor: Editor, first: Obj, call: n.Call) -> None:
    splitter = calls.find_argument(call, "workersplitter")
    if pipelines.role(first) == "WebDataset" and splitter and isinstance(splitter.value, n.Constant):
        calls.remove_argument(editor, call, splitter)
        return
    steps: tuple[n.Node, ...] = call.args
    if len(call.args) == 1 and isinstance(call.args[0].value, n.Sequence):
        steps = call.args[0].value.items
    elif pipelines.role(first) != "DataPipeline" or not steps or call.args[0].star:
        raise CannotFix("its stages are not spelled out in the call")
    for shards in objects(present(first.fields.get(0, ())), "wrapper"):
        if "seed" in shards.fields or 1 in shards.fields:
            raise CannotFix("its shards may have another order in each worker")
    stage = ensure_import(editor, "webdataset", "split_by_worker", at=call)
    if len(steps) > 1:
        calls.insert_item(editor, steps[1], stage)
    else:
        calls.append_item(editor, steps[0], stage, bracketed=True)


def _filter_pipe(editor: Editor, stages: list[Obj], call: n.Call) -> None:
    """It goes after a shuffle, which the loader has all workers do alike, so that the shares change each epoch."""
    if any(pipelines.role(stage) in ("concat", "mux", "zip") for stage in stages):
        raise CannotFix("it combines several pipes")
    shuffles = [it.site for it in stages if pipelines.role(it) == "shuffle" and it.site and it.site.file == editor.file]
    after = shuffles[0].node if shuffles else call
    editor.splice(after.end, after.end, ".sharding_filter()")
