"""Asks for spawn, where the program is ready for it."""

from __future__ import annotations

from collections.abc import Sequence

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, set_ups
from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.call_kinds import SETTINGS
from dllint.codemods.refactoring.callers import function_around
from dllint.codemods.refactoring.expressions import assigned_values, called_name, is_literally, root_name
from dllint.codemods.refactoring.loader_arguments import Arguments, has_workers
from dllint.codemods.refactoring.scripts import script_of
from dllint.codemods.refactoring.synchronised import synchronised
from dllint.interpreter.values import ModuleValue, present
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_OPTION = "multiprocessing_context"


def ask_for_spawn(program: Program, loaders: Sequence[Loader]) -> Rewrite:
    patch = Patch(program)
    sites = {loader.site: loader for loader in loaders}
    for loader in program.loaders():
        if loader.site in sites and (obstacle := _obstacle(program, loader)):
            raise CannotFix(obstacle)
    for loader in sites.values():
        arguments = Arguments(patch, loader)
        editor, test, given = arguments.editor, has_workers(arguments), arguments.in_call(_OPTION)
        code = editor.style.string("spawn") + (f" if {test} else None" if test else "")
        if given:
            editor.replace(given.value, code)
        elif _OPTION in loader.given:
            raise CannotFix(f"`{_OPTION}` is set elsewhere")
        else:
            calls.add_argument(editor, arguments.call, f"{_OPTION}={code}")
    return patch.rewrite("start the workers with spawn", safe=False)


def _obstacle(program: Program, loader: Loader) -> str | None:
    run = loader.run
    if loader.inferred:
        return "the call that builds the loader is not in view"
    if not loader.factory.passes_on:
        return f"{loader.label} may not take a start method"
    if run.file.endswith(".ipynb"):
        return "spawned workers cannot import a notebook's definitions"
    pinning = present(loader.given.get("pin_memory", ()))
    if pinning and run.assumptions.truth(pinning) is not False and loader.work and loader.work.seen("cuda"):
        return "`pin_memory` fails on batches that are already on the GPU"
    for sent in filter(lambda it: it.pickled, loader.sent):
        if pickling.lambda_in(sent.atom) or pickling.nameless(run, sent.atom) or pickling.unpicklable(sent):
            return "not all that the workers are sent can be pickled"
        if (definition := pickling.definition_of(sent.atom)) and definition.path.guarded:
            return f"spawned workers would not find `{definition.name}`"
    if any(_is_made_for_fork(*it) for it in synchronised(Patch(program), loader)):
        return "a lock or shared value that is made for fork cannot be shared with a spawned worker"
    if run.kind != "script":
        return None
    paths = [start.path for start in loader.starts] or [loader.path]
    if not run.file.endswith("__main__.py") and not all(path.within("guard") for path in paths):
        return "spawn needs a main guard"
    script = Patch(program).edit(run.file)
    steps = script_of(script).steps
    if any(scopes.is_guard(it.statements[0]) and it.effects.calls_any(SETTINGS) for it in steps):
        return "spawned workers would not have the settings that the program makes as it runs"
    for missing in set_ups.missing_without_fork(loader, loader.work) if loader.work else ():
        return f"spawned workers would not have {missing.state.description}"
    for read in loader.work.reads if loader.work else ():
        writes = read.holder.writes.get(read.key, ()) if isinstance(read.holder, ModuleValue) else ()
        if any(write.path.guarded and loader.work and write.time < loader.work.began for write in writes):
            return f"spawned workers would not see the value of `{read.key}`"
    return None


def _is_made_for_fork(editor: Editor, call: n.Call) -> bool:
    """One that a module makes at import is made afresh in each spawned worker, and so is not shared at all."""
    if function_around(editor, call) is editor.module and not scopes.under_guard(editor.ancestors(call)):
        return True
    root = root_name(call)
    parts = list(walk([call, *(assigned_values(editor, root) if root else ())]))
    lock = calls.find_argument(call, "lock")
    needs_no_context = any(called_name(it).startswith("Raw") or called_name(it).endswith("Manager") for it in parts)
    is_for_spawn = any(isinstance(it, n.Constant) and it.value == "spawn" for it in parts)
    return not (needs_no_context or is_for_spawn or (lock and is_literally(lock.value, False)))
