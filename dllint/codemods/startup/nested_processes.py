"""Keeps daemonic processes from starting processes of their own."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.analysis.queries.startup import Nested
from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.call_kinds import SETTINGS
from dllint.codemods.refactoring.callers import definitions_named
from dllint.codemods.refactoring.draws import OTHER
from dllint.codemods.refactoring.effects import effects_of
from dllint.codemods.refactoring.expressions import called_name, last_name, library_names, receiver, root_name, variable
from dllint.codemods.refactoring.moved_imports import name_instead
from dllint.codemods.refactoring.tracing import Mention, reads_of, trace
from dllint.codemods.refactoring.variables import Variable
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.launching import launcher_of
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_THREADED_FUNCTIONS = {"tqdm.contrib.concurrent.process_map": "tqdm.contrib.concurrent.thread_map"}
# By the thread-based class: how many leading positional arguments mean the same to it.
_SHARED_POSITIONS = {"ThreadPool": 3, "ThreadPoolExecutor": 1}
_PROCESS_KEYWORDS = frozenset({"maxtasksperchild", "context", "mp_context", "max_tasks_per_child"})
_NEEDS_OWN_PROCESS = ("signal.signal", "signal.alarm", "os.chdir", "os._exit", "resource.setrlimit")
_PROCESS_ATTRIBUTES = frozenset({"terminate", "kill", "close", "pid", "exitcode", "sentinel"})


def unnest(program: Program, found: Nested) -> Rewrite:
    launcher, call = found.launcher, found.site.node
    if launcher is None or not isinstance(call, n.Call):
        raise CannotFix("a loader has no thread equivalent")
    if launcher.origin is not None:
        raise CannotFix("it is of the project's own subclass of `Process`")
    patch = Patch(program)
    editor = patch.edit(found.site.file)
    if not found.in_worker and launcher.kind == "process":
        _stop_being_daemon(editor, call)
        return patch.rewrite("start a process that is not daemonic", safe=False)
    if not found.in_worker and _use_executor(editor, call):
        return patch.rewrite("use a ProcessPoolExecutor, whose processes are not daemonic", safe=False)
    known = launcher_of(launcher)
    threaded = _THREADED_FUNCTIONS.get(launcher.name) or (known.threaded if known else "")
    if not threaded:
        raise CannotFix("it has no thread equivalent")
    name = threaded.rpartition(".")[2]
    positional = [argument for argument in call.args if not argument.keyword]
    if any(it.star for it in positional) or len(positional) > _SHARED_POSITIONS.get(name, len(positional)):
        raise CannotFix(f"its arguments may not suit {name}")
    if launcher.kind == "process":
        around = walk([editor.scope_of(call)])
        if any(isinstance(node, n.Attribute) and node.attr in _PROCESS_ATTRIBUTES for node in around):
            raise CannotFix("the code treats it as a process, which can be killed or has an exit code")
    work = found.loader.work
    homes = ((patch.readable(it.file), it.node) for it in (work.functions if work else ()))
    if any(home and library_names(home, [node]).intersection(_NEEDS_OWN_PROCESS) for home, node in homes):
        raise CannotFix("its tasks change the state of their whole process")
    _require_independent_tasks(editor, call)
    for argument in call.args:
        if argument.keyword in _PROCESS_KEYWORDS:
            calls.remove_item(editor, call.args, argument)
    name_instead(editor, call.func, threaded)
    return patch.rewrite(f"use {name}", safe=False)


def _require_independent_tasks(editor: Editor, call: n.Call) -> None:
    """Each process had its own copy of whatever its task changes. Threads have one between them."""
    pools = [it.use.outer for it in trace([Mention(editor, call)]) if not it.steps]
    givers = [call, *(it.parent for it in pools if it and isinstance(it.parent, n.Call))]
    names = {
        last_name(it)
        for it in walk(it for giver in givers for it in giver.args)
        if isinstance(it, n.Name | n.Attribute)
    }
    for home, task in (it for name in sorted(names) for it in definitions_named(editor, name)):
        if not isinstance(task, n.FunctionDef):
            continue
        script = effects_of(home)
        effects = script.run_whole(task)
        effects.absorb(script.calls_elsewhere(effects.calls))
        seeds_globally = bool(effects.seeds - {OTHER})
        given = (it for param in task.params for it in reads_of(Variable(home, task, param.name)))
        changes_given = any(it.changes_it and not it.use.is_stored for it in trace(given, parts=True))
        if (
            seeds_globally
            or changes_given
            or any(not script.is_library(it) for it in effects.writes)
            or effects.calls_any(SETTINGS)
            or ("os", "environ") in effects.changes
        ):
            raise CannotFix(f"`{task.name.id}` changes state that threads would share, as processes do not")


def _stop_being_daemon(editor: Editor, call: n.Call) -> None:
    nodes = list(walk([editor.scope_of(call)]))
    if not any(called_name(node) == "join" and isinstance(receiver(node), n.Name) for node in nodes):
        raise CannotFix("nothing waits for the process, so it could keep the program from ending")
    if argument := calls.find_argument(call, "daemon"):
        calls.remove_item(editor, call.args, argument)
    holders = {f"{dotted_name(target)}.daemon" for target in scopes.targets(editor.statement(call))}
    for node in nodes:
        if isinstance(node, n.Assign) and dotted_name(node.targets[0]) in holders:
            editor.remove(node)


def _use_executor(editor: Editor, call: n.Call) -> bool:
    """False, with nothing edited, where the pool is used in a way that an executor does not offer."""
    holder = editor.parent(call)
    names = [target for target in scopes.targets(holder) if isinstance(target, n.Name)]
    size = calls.find_argument(call, "processes", 0)
    options = [argument for argument in call.args if argument is not size]
    if len(names) != 1 or any(argument.keyword not in ("initializer", "initargs") for argument in options):
        return False
    pool = variable(editor, names[0])
    uses = [editor.ancestors(read.node)[-2] for read in pool.reads]
    methods = [use for use, read in zip(uses, pool.reads, strict=True) if receiver(use) is read.node]
    spellings = [(use, _for_executor(editor, use, pool.name)) for use in methods if isinstance(use, n.Call)]
    if len(pool.bindings) != 1 or len(spellings) < len(uses) or any(code is None for _, code in spellings):
        return False
    for use, code in spellings:
        if code:
            editor.replace(use, code)
        else:
            editor.remove(editor.statement(use))
    if size and size.keyword:
        editor.splice(size.start, size.start + len(size.keyword), "max_workers")
    context = receiver(call)
    root = root_name(context)
    if has_context := isinstance(context, n.Call) or bool(root and not variable(editor, root).is_imported):
        assert context is not None
        calls.add_argument(editor, call, f"mp_context={editor.code(context)}")
    name_instead(editor, call.func, "concurrent.futures.ProcessPoolExecutor", keep_import=has_context)
    return True


def _for_executor(editor: Editor, use: n.Call, pool: str) -> str | None:
    """A call on a Pool as an executor spells it. Empty where it is not needed."""
    method, given = called_name(use), [editor.code(argument) for argument in use.args]
    if method in ("close", "join"):
        is_statement = isinstance(editor.parent(use), n.ExprStmt)
        return f"{pool}.shutdown()" if method == "join" else "" if is_statement else None
    if len(given) < 2 or any(it.keyword or it.star for it in use.args[:2]):
        return None
    if any(it.keyword != "chunksize" for it in use.args[2:]):
        return None
    function, items, *rest = given
    if method == "apply":
        return f"{pool}.submit({function}, *{items}).result()"
    mapped = f"{pool}.map({', '.join([function, f'*zip(*{items})' if method == 'starmap' else items, *rest])})"
    return f"list({mapped})" if method in ("map", "starmap") else mapped if method.startswith("imap") else None
