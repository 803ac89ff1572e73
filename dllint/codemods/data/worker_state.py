"""Lets a change cross between the parent and its workers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from dllint.analysis.program import Program
from dllint.analysis.queries import passes
from dllint.analysis.queries.state import Lost
from dllint.codemods.data.shared_numbers import share_number
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.callers import argument_for, values_given
from dllint.codemods.refactoring.expressions import called_name, variable
from dllint.codemods.refactoring.loader_arguments import Arguments, Spelling, has_workers
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.tracing import reads_of
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Class, ModuleValue, Obj, Site
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n

_OPTION = "persistent_workers"


def keep_state(program: Program, found: Lost, everything: Sequence[Lost]) -> Rewrite:
    """`everything` is all that was found, since one change may be lost to several loaders."""
    alike = [it for it in everything if it.write.site == found.write.site]
    loaders = list({(it.loader.site, _caller(it.loader)): it.loader for it in alike}.values())
    if found.cause == "restarted":
        return _keep_workers(program, list({it.site: it for it in loaders}.values()))
    is_on_object = isinstance(found.write.holder, Obj) and all(it.cause == "persistent" for it in alike)
    if is_on_object and _needs_new_workers(program, loaders, everything):
        with suppress(CannotFix):
            return _restart_workers(program, loaders)
    try:
        return share_number(program, found)
    except CannotFix:
        if any(it.cause != "persistent" for it in alike):
            raise
    if isinstance(found.write.holder, ModuleValue | Class) and any(it.pickling_methods for it in loaders):
        raise CannotFix("workers that are not forked would miss the change even if they started afresh")
    return _restart_workers(program, loaders)


def _needs_new_workers(program: Program, loaders: list[Loader], everything: Sequence[Lost]) -> bool:
    """Whether each of them also loses something that cannot be shared. Restarting them then serves all."""

    def is_unshareable(lost: Lost) -> bool:
        try:
            share_number(program, lost)
        except CannotFix:
            return True
        return False

    on_objects = [it for it in everything if it.cause == "persistent" and isinstance(it.write.holder, Obj)]
    return all(any(is_unshareable(it) for it in on_objects if it.loader.site == one.site) for one in loaders)


def _restart_workers(program: Program, loaders: list[Loader]) -> Rewrite:
    if is_mentioned(program, "_iterator", r"\.{}\b"):
        raise CannotFix("the project uses a loader's `_iterator`, which only persistent workers leave behind")
    patch, done = Patch(program), set[n.Node]()
    for loader in loaders:
        assert loader.work is not None
        for change in loader.work.changes:
            counts = isinstance(change.site.node, n.AugAssign) and change.holder.born < loader.work.began
            if counts and any(
                read.key == change.key and not change.site.contains(read.site) for read in loader.work.reads
            ):
                raise CannotFix(f"`{change.key}` relies on the workers lasting from one epoch to the next")
        spellings = Arguments(patch, loader).spellings(_OPTION)
        if len(spellings) == 1 and _turn_off_for_caller(patch, loader, spellings[0], done):
            continue
        if not spellings and loader.factory.defaults.get(_OPTION) and isinstance(loader.site.node, n.Call):
            if loader.site.node in done:
                continue
            done.add(loader.site.node)
            calls.add_argument(patch.edit(loader.site.file), loader.site.node, f"{_OPTION}=False")
        elif not spellings:
            raise CannotFix(f"the place that sets `{_OPTION}` is not in view")
        for spelling in (it for it in spellings if it.value not in done):
            is_direct = isinstance(spelling.holder, n.Call) and called_name(spelling.holder) not in ("dict", "update")
            # A dict keeps its key for those who look it up.
            is_needed = loader.factory.defaults.get(_OPTION) or _is_setting(spelling.value)
            if is_direct and not is_needed and not _has_comment_above(spelling):
                done.add(spelling.value)
                spelling.remove()
            else:
                _turn_off(spelling.editor, spelling.value, done)
    return patch.rewrite(f"drop `{_OPTION}`, so that each epoch's workers get a fresh copy", safe=False)


def _caller(loader: Loader) -> Site | None:
    """Of the function that builds it."""
    call = loader.path.within("call", until=("import",))
    return call.site if call else None


def _turn_off_for_caller(patch: Patch, loader: Loader, spelling: Spelling, done: set[n.Node]) -> bool:
    """Where a parameter's default keeps the workers, this one call passes False, and other loaders keep theirs."""
    value, caller = spelling.value, _caller(loader)
    parts = value.operands if isinstance(value, n.Boolean) and value.operator == "and" else (value,)
    names = (variable(spelling.editor, it) for it in parts if isinstance(it, n.Name))
    switch = next((it for it in names if it.is_parameter and not it.bindings and _is_only_for_this(it)), None)
    function, call = switch.owner if switch else None, caller.node if caller else None
    if not (switch and caller and isinstance(function, n.FunctionDef) and isinstance(call, n.Call)):
        return False
    default = next(it.default for it in function.params if it.name == switch.name)
    is_plain = called_name(call) == function.name.id and not any(it.star for it in call.args)
    if not is_plain or getattr(default, "value", None) is not True:
        return False
    if argument := argument_for(spelling.editor, function, switch.name, call):
        _turn_off(patch.edit(caller.file), argument.value, done)
    elif call not in done:
        done.add(call)
        calls.add_argument(patch.edit(caller.file), call, f"{switch.name}=False")
    return True


def _is_only_for_this(switch: Variable) -> bool:
    """Whether it decides nothing else, as `train` does that also turns shuffling on."""
    chains = (it.use.chain for it in reads_of(switch))
    return len(switch.reads) == 1 or all(any(getattr(it, "keyword", "") == _OPTION for it in each) for each in chains)


def _has_comment_above(spelling: Spelling) -> bool:
    """Without its argument, it would seem to be about the next one."""
    source = spelling.editor.source
    row = source.row(spelling.item.start)
    return row > source.row(spelling.holder.start) and source.line(row - 1).lstrip().startswith("#")


def _is_setting(value: n.Expr) -> bool:
    return isinstance(value, n.Name | n.Attribute | n.Subscript) or called_name(value) in ("get", "getattr")


def _turn_off(editor: Editor, value: n.Expr, done: set[n.Node]) -> None:
    """Where the value comes from, so that no parameter is left dead."""
    if value in done:
        return
    done.add(value)
    source = variable(editor, value) if isinstance(value, n.Name) else None
    if source and not _is_only_for_this(source):
        editor.replace(value, "False")
    elif source and source.is_parameter and isinstance(source.owner, n.FunctionDef) and not source.bindings:
        for other, given in values_given(editor, source.owner, source.name)[0]:
            _turn_off(other, given, done)
    elif source and isinstance(source.definition, n.Assign) and source.definition.value:
        _turn_off(editor, source.definition.value, done)
    elif _is_setting(value):
        raise CannotFix(f"`{_OPTION}` comes from the setting `{editor.code(value)}`, which is the place to turn it off")
    else:
        editor.replace(value, "False")


def _keep_workers(program: Program, loaders: list[Loader]) -> Rewrite:
    patch = Patch(program)
    for loader in loaders:
        run, work = loader.run, loader.work
        assert work is not None
        if not loader.factory.passes_on:
            raise CannotFix(f"{loader.label} may not take `{_OPTION}`")
        if not loader.managed and not passes.loops_around_passes(loader, loader.time):
            raise CannotFix("the loader is built again for each epoch")
        read = {it.place for it in work.reads if it.holder.born < loader.time}
        if any(it.time > loader.time and it.place in read for it in run.changes):
            raise CannotFix("persistent workers would miss what the parent changes between epochs")
        arguments = Arguments(patch, loader)
        code, given = has_workers(arguments) or "True", arguments.in_call(_OPTION)
        if given and isinstance(given.value, n.Constant):
            arguments.editor.replace(given.value, code)
        elif _OPTION in loader.given:
            raise CannotFix(f"`{_OPTION}` is set elsewhere")
        else:
            calls.add_argument(arguments.editor, arguments.call, f"{_OPTION}={code}")
    return patch.rewrite(f"keep the workers, and their count, with `{_OPTION}`", safe=False)
