"""Hands workers a variable of a module or a class that gets its value at run time, through `worker_init_fn`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries.main_names import MainOnly, main_only_names
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.loader_arguments import Arguments
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Access, Class, ModuleValue, Value, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.config_values import dicts_in
from dllint.syntax import nodes as n

_OPTION = "worker_init_fn"
_ASSIGNMENT = "{} = {}"
# By kind. Settings are updated in place, since many modules may have imported them.
_UPDATES = {"namespace": "vars({}).update(vars({}))", "dict": "{}.update({})"}


class _SentVariable(NamedTuple):
    name: str
    # The statement that gives it the parent's value, from its name and the parameter that has that.
    setting: str = _ASSIGNMENT


def send_to_workers(program: Program, found: MainOnly) -> Rewrite:
    """A loader has one init function, so this takes all that its workers miss."""
    patch, everything = Patch(program), list(main_only_names(program))
    loaders = {it.loader.site: it.loader for it in everything if it.site == found.site}
    functions: dict[Hashable, str] = {}
    for site, loader in sorted(loaders.items(), key=lambda it: it[0].span):
        arguments = Arguments(patch, loader)
        editor, own = arguments.editor, arguments.in_call(_OPTION)
        if not loader.factory.passes_on or (_OPTION in loader.given and not own):
            raise CannotFix(f"its value is worked out at run time, and the loader cannot be given another `{_OPTION}`")
        missing = (
            it
            for it in everything
            if it.loader.site == site and not isinstance(it.site.node, n.FunctionDef | n.ClassDef)
        )
        variables = tuple(sorted({_sent_variable(editor, arguments.call, it) for it in missing}))
        key = (editor.file, variables, bool(own))
        if key not in functions:
            functions[key] = _define(editor, arguments.call, variables, is_chained=bool(own))
        values = ", ".join([functions[key], *(it.name for it in variables), *([editor.code(own.value)] if own else [])])
        code = f"{ensure_import(editor, 'functools', 'partial', at=arguments.call)}({values})"
        if own:
            editor.replace(own.value, code)
        else:
            calls.add_argument(editor, arguments.call, f"{_OPTION}={code}")
    return patch.rewrite(f"set it again in each worker, from `{_OPTION}`", safe=False)


def _sent_variable(editor: Editor, call: n.Call, found: MainOnly) -> _SentVariable:
    read = _variable_read(found)
    if any(it.cls and it.cls.find("__getattr__") and not it.cls.find("__setstate__") for it in objects(read.value)):
        raise CannotFix("its class has a `__getattr__`, which unpickling would call before it has any attribute")
    settings = objects(read.value, *_UPDATES) if len(read.value) == 1 else []
    writes = _writes_inside(read.value) if settings else []
    if any(it.site == found.site for it in writes) and all(it.time < found.loader.time for it in writes):
        for name in _imported_names(editor, read):
            if Variable.seen_from(editor, call, name).exists_before(editor.top_statement(call)):
                return _SentVariable(name, _UPDATES[settings[0].kind])
    return _SentVariable(_spelled(editor, call, found))


def _writes_inside(value: Value) -> list[Access]:
    holders = dict.fromkeys([*objects(value), *dicts_in(value)])
    return [write for it in holders for writes in it.writes.values() for write in writes]


def _imported_names(editor: Editor, read: Access) -> Iterator[str]:
    """Those under which the loader's file imports the variable, from its module or from where that has it."""
    imports, home = editor.program.imports, read.holder.file if isinstance(read.holder, ModuleValue) else None
    sources = {(home, read.key)}
    for line in imports.lines(home) if home else ():
        if home and (line.alias or line.name) == read.key:
            sources.add((imports.resolve(home, line.module, line.level), line.name))
    for line in imports.lines(editor.file):
        if (imports.resolve(editor.file, line.module, line.level), line.name) in sources:
            yield line.alias or line.name


def _spelled(editor: Editor, call: n.Call, found: MainOnly) -> str:
    """The variable as the loader's file can name it."""
    read = _variable_read(found)
    name, loader, holder, imports = str(read.key), found.loader, read.holder, editor.program.imports
    assert isinstance(holder, ModuleValue | Class)
    file, path = (holder.file, name) if isinstance(holder, ModuleValue) else (holder.site.file, f"{holder.name}.{name}")
    if any(write.time > loader.time for write in holder.writes.get(name, ())):
        raise CannotFix(f"`{name}` is set after the loader is built")
    if file == editor.file and Variable.seen_from(editor, call, path.partition(".")[0]).is_global:
        return path
    if file in (loader.run.file, editor.file):
        raise CannotFix(f"`{name}` is worked out at run time, and the code that builds the loader cannot name it")
    for line in imports.lines(editor.file):
        place = imports.resolve(editor.file, line.module, line.level)
        place = imports.submodule(place, line.name) if place and line.name else place
        module = line.alias or line.name or line.module
        if place == file and Variable.seen_from(editor, call, module.partition(".")[0]).exists_before(
            editor.top_statement(call)
        ):
            return f"{module}.{path}"
    if imports.resolve(editor.file, module := imports.module_name(file)) != file:
        raise CannotFix(f"`{name}` is worked out at run time, and the loader's file cannot import its module")
    return f"{ensure_import(editor, module, at=call)}.{path}"


def _variable_read(found: MainOnly) -> Access:
    assert found.loader.work is not None
    for read in found.loader.work.reads:
        is_variable = isinstance(read.holder, ModuleValue | Class)
        writes = (*read.holder.writes.get(read.key, ()), *_writes_inside(read.value)) if is_variable else ()
        if any(write.site == found.site for write in writes):
            return read
    raise CannotFix("its value is worked out at run time, and is not kept in a variable of a module or a class")


def _define(editor: Editor, call: n.Call, variables: Sequence[_SentVariable], *, is_chained: bool) -> str:
    stems = [it.name.rpartition(".")[2].strip("_").lower() for it in variables]
    function = editor.fresh_name(f"_set_{stems[0]}" if len(variables) == 1 else "_set_globals")
    params = [f"main_{stem}" if stems.count(stem) == 1 else f"main_{stem}_{it}" for it, stem in enumerate(stems)]
    own = [it.name for it in variables if "." not in it.name and it.setting == _ASSIGNMENT]
    lines = ['"""Workers that are not forked start without what the main process has set."""']
    lines += [f"global {', '.join(own)}"] * bool(own) + [
        it.setting.format(it.name, param) for it, param in zip(variables, params, strict=True)
    ]
    lines += ["if init is not None:\n" + editor.style.indent + "init(worker_id)"] * is_chained
    header = ", ".join([*params, *["init"] * is_chained, "worker_id"])
    editor.define(
        editor.style.template("def $name($header):\n    $body", name=function, header=header, body="\n".join(lines)),
        call,
    )
    return function
