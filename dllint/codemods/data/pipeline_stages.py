"""Adds the stage that divides a library's pipeline between workers, or removes a second one."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.analysis.queries import streams
from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.expressions import called_name, variable
from dllint.codemods.refactoring.members import is_none
from dllint.interpreter.values import Obj, objects, present
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import pipelines
from dllint.simulation.facts import Event, Loader, Stream
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk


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


def divide_once(program: Program, event: Event) -> Rewrite:
    """Removes the project's own division, where it depends on nothing but the worker."""
    editor, node = Patch(program).edit(event.site.file), event.site.node
    works = [work for _, work in program.working() if any(it.site == event.site for it in work.seen("divide"))]
    twice = {loader.work for loader, other in streams.divided_twice(program) if other.site == event.site}
    if not twice.issuperset(works):
        raise CannotFix("it also divides a stream that nothing else does")
    statement, chain = editor.statement(node), editor.ancestors(node)
    if isinstance(node, n.Call) and called_name(node) == "islice" and len(node.args) == 4:
        source, first, stop, step = (argument.value for argument in node.args)
        if not is_none(stop):
            raise CannotFix("it also ends the stream")
        _require_only_worker(editor, first, step)
        is_iterated = isinstance(chain[-1], n.For) or (isinstance(chain[-1], n.Yield) and chain[-1].delegates)
        editor.replace(node, editor.code(source) if is_iterated else f"iter({editor.code(source)})")
    elif isinstance(node, n.Call) and isinstance(node.func, n.Attribute) and node.func.attr == "shard":
        _require_only_worker(editor, *(argument.value for argument in node.args))
        editor.replace(node, editor.code(node.func.value))
    elif isinstance(node, n.Compare) and isinstance(statement, n.If) and statement.branches[0].test is node:
        _remove_test(editor, statement, node)
    else:
        raise CannotFix("the division is part of other code")
    return editor.patch.rewrite("remove this division", safe=False)


def _remove_test(editor: Editor, statement: n.If, test: n.Compare) -> None:
    remainder, body = test.operands[0], statement.branches[0].body
    if len(statement.branches) > 1 or statement.orelse or not isinstance(remainder, n.Operation):
        raise CannotFix("the division is part of other code")
    _require_only_worker(editor, remainder.operands[-1], test.operands[-1])
    if test.operators == ("==",):
        code = editor.text[body[0].start : body[-1].end]
        editor.replace(statement, layout.hang(code, layout.indentation(editor.text, body[0].start), ""))
    elif test.operators == ("!=",) and isinstance(body[0], n.Keyword) and body[0].kind == "continue":
        editor.remove(statement)
    else:
        raise CannotFix("the division is part of other code")


def _require_only_worker(editor: Editor, *numbers: n.Expr) -> None:
    """A share that is computed may divide the stream between ranks too."""
    pending, seen = list[n.Node](numbers), set[n.Node]()
    for node in pending:
        for inner in walk([node]):
            if isinstance(inner, n.Operation):
                raise CannotFix("it may divide the stream between ranks too")
            if isinstance(inner, n.Name) and not (held := variable(editor, inner)).is_imported:
                if held.is_parameter and not isinstance(editor.parent(inner), n.Attribute):
                    raise CannotFix("its share comes from a caller, and may be a rank's")
                pending += [it for it in held.statements if it not in seen]
                seen.update(held.statements)
    if not any(isinstance(it, n.Attribute) and it.attr == "num_workers" for it in walk(pending)):
        raise CannotFix("its share is worked out elsewhere, and may be a rank's")


def _is_divided_elsewhere(program: Program, first: Obj) -> bool:
    for loader, work in program.working():
        is_shared = any(isinstance(sent.atom, Obj) and sent.atom.site == first.site for sent in loader.sent)
        if is_shared and work.seen("divide"):
            return True
    return False


def _split_by_worker(editor: Editor, first: Obj, call: n.Call) -> None:
    splitter = calls.find_argument(call, "workersplitter")
    if pipelines.role(first) == "WebDataset" and splitter and isinstance(splitter.value, n.Constant):
        calls.remove_item(editor, call.args, splitter)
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
