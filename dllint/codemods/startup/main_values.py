"""Hands workers a variable of a module or a class that gets its value at run time, through `worker_init_fn`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import passes
from dllint.analysis.queries.main_names import MainOnly, main_only_names
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import function_around
from dllint.codemods.refactoring.expressions import called_name, last_name
from dllint.codemods.refactoring.loader_arguments import Arguments
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Access, Atom, Class, Function, ModuleValue, Value, objects
from dllint.libraries.omegaconf import DICT_CONFIG
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.config_values import dicts_in
from dllint.simulation.facts import Loader
from dllint.simulation.knowledge import ADDING_DICTS
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_OPTION = "worker_init_fn"
_ASSIGNMENT = "{} = {}"
# By kind. Settings are updated in place, since many modules may have imported them.
_UPDATES = {
    **dict.fromkeys(("namespace", "instance"), "vars({}).update(vars({}))"),
    "dict": "{}.update({})",
    "list": "{}[:] = {}",
}
# A forked worker has the parent's own object, which may be read-only by then.
_UPDATE_UNLESS_FORKED = "if {1} is not {0}:\n    {0}.update({1})"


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
        editor, place, own = _place_of_init(patch, loader)
        missing = (
            it
            for it in everything
            if it.loader.site == site and not isinstance(it.site.node, n.FunctionDef | n.ClassDef)
        )
        variables = tuple(sorted({_sent_variable(editor, place, it) for it in missing}))
        key = (editor.file, variables, bool(own))
        if key not in functions:
            functions[key] = _define(editor, place, variables, is_chained=bool(own))
        given = (_global_value(editor, place, it.name) for it in variables)
        values = ", ".join([functions[key], *given, *([editor.code(own)] if own else [])])
        code = f"{ensure_import(editor, 'functools', 'partial', at=place)}({values})"
        if own:
            editor.replace(own, code)
        elif isinstance(place, n.Call):
            calls.add_argument(editor, place, f"{_OPTION}={code}")
    return patch.rewrite(f"set it again in each worker, from `{_OPTION}`", safe=False)


def _place_of_init(patch: Patch, loader: Loader) -> tuple[Editor, n.Expr, n.Expr | None]:
    """The code that is to name the variables, and the init function that it has already."""
    arguments = Arguments(patch, loader)
    own, given = arguments.in_call(_OPTION), loader.given.get(_OPTION, ())
    is_at_hand = loader.factory.passes_on and (own or not given)
    function = given[0] if len(given) == 1 and isinstance(given[0], Function) else None
    if function and function.site.file == loader.run.file and not (own and own.editor.file == loader.run.file):
        # It gets there through a dict or a factory, so it is wrapped where the script names it.
        script = patch.edit(loader.run.file)
        reads = Variable(script, script.module, function.name).reads
        if len(reads) == 1 and isinstance(named := reads[0].node, n.Name) and _is_set_before(script, loader, named):
            return script, named, named
    if not is_at_hand:
        raise CannotFix(f"its value is worked out at run time, and the loader cannot be given another `{_OPTION}`")
    return arguments.editor, arguments.call, own.value if own else None


def _is_set_before(script: Editor, loader: Loader, place: n.Node) -> bool:
    """Whether the code above it, in its own function, sets all that the workers of this one loader miss."""
    missing = [it for it in main_only_names(script.program) if it.loader.run.file == script.file]
    return all(
        it.loader.site == loader.site
        and it.site.file == script.file
        and function_around(script, it.site.node) is function_around(script, place)
        and all(use.node.end <= place.start for use in Variable(script, script.module, it.name).bindings)
        for it in missing
    )


def _global_value(editor: Editor, place: n.Expr, name: str) -> str:
    """A parameter may hide the variable, as that of `main(args)` does."""
    is_hidden = name.isidentifier() and not Variable.seen_from(editor, place, name).is_global
    return f"globals()[{editor.style.string(name)}]" if is_hidden else name


def _suits_a_blank_instance(getattr_method: Atom) -> bool:
    """Whether it reads no attribute, and raises AttributeError for some names, as that of a yacs config does."""
    parts = list(walk(getattr_method.node.scope.statements)) if isinstance(getattr_method, Function) else []
    refuses = any(isinstance(it, n.Raise) and called_name(it.exception) == "AttributeError" for it in parts)
    return refuses and not any(isinstance(it, n.Attribute) and dotted_name(it.value) == "self" for it in parts)


def _sent_variable(editor: Editor, call: n.Expr, found: MainOnly) -> _SentVariable:
    read = _variable_read(found)
    classes = (it.cls for it in objects(read.value) if it.cls and not it.cls.find("__setstate__"))
    if not all(_suits_a_blank_instance(it) for cls in classes for it in cls.find("__getattr__")):
        raise CannotFix("its class has a `__getattr__`, which unpickling would call before it has any attribute")
    if _has_names_for_parts(read, found):
        raise CannotFix("workers also read one of its sections under another name, which would keep the defaults")
    update, is_shared = _update_in_place(read, found), _has_other_names(read, found)
    if update is None and is_shared:
        raise CannotFix("workers read it under several names, and it cannot be updated in place")
    for name in _imported_names(editor, read):
        if update and Variable.seen_from(editor, call, name).exists_before(editor.top_statement(call)):
            return _SentVariable(name, update)
    return _SentVariable(_spelled(editor, call, found), update if update and is_shared else _ASSIGNMENT)


def _update_in_place(read: Access, found: MainOnly) -> str | None:
    """The statement for an object that workers make for themselves, and that the parent only fills."""
    settings = objects(read.value, *_UPDATES) if len(read.value) == 1 else []
    writes = _writes_inside(read.value) if settings else []
    if not any(it.site == found.site for it in writes) or settings[0].path.guarded:
        return None
    cls = settings[0].cls
    if any(it.kind == "remove" for it in writes) and settings[0].kind != "list":
        return None
    if settings[0].name in ADDING_DICTS or (cls and not cls.is_mapping and not _has_a_dict(cls)):
        return None
    if settings[0].name == DICT_CONFIG:
        return _UPDATE_UNLESS_FORKED
    return _UPDATES["dict" if cls and cls.is_mapping else settings[0].kind]


def _has_a_dict(cls: Class) -> bool:
    """A decorator other than a bare `dataclass` may give it slots."""
    decorators = (it for each in cls.order for it in getattr(each.site.node, "decorators", ()))
    is_plain = all(not isinstance(it, n.Call) and last_name(it) == "dataclass" for it in decorators)
    return is_plain and not (cls.outside_bases or cls.find("__slots__"))


def _has_other_names(read: Access, found: MainOnly) -> bool:
    """Whether workers also reach the object through a variable that assigning to this one would leave as it is."""
    assert found.loader.work is not None
    if any(it.site == found.site for it in read.holder.writes.get(read.key, ())):
        return False
    variables = (it for it in found.loader.work.reads if isinstance(it.holder, ModuleValue | Class))
    return any(it.value == read.value and it.place != read.place for it in variables)


def _has_names_for_parts(read: Access, found: MainOnly) -> bool:
    """As through `def resize(image, options=config.DATA)`. Updating the whole replaces such a part."""
    assert found.loader.work is not None
    reads = found.loader.work.reads
    parts = {it for it in dicts_in(read.value) if it not in read.value and not it.path.guarded}
    named = [it.value for it in reads if isinstance(it.holder, ModuleValue | Class)]
    callers = (step.function for it in reads if it.holder in parts for step in it.path.outwards(until=("worker",)))
    named += (value for it in callers if it and it.defaults for value in it.defaults.values())
    return any(not parts.isdisjoint(value) for value in named)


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


def _spelled(editor: Editor, call: n.Expr, found: MainOnly) -> str:
    """The variable as the loader's file can name it."""
    read = _variable_read(found)
    name, loader, holder, imports = str(read.key), found.loader, read.holder, editor.program.imports
    assert isinstance(holder, ModuleValue | Class)
    file, path = (holder.file, name) if isinstance(holder, ModuleValue) else (holder.site.file, f"{holder.name}.{name}")
    if any(write.time > loader.time and _may_precede_a_pass(loader, write) for write in holder.writes.get(name, ())):
        raise CannotFix(f"`{name}` is set after the loader is built")
    if file == editor.file and (path == name or Variable.seen_from(editor, call, path.partition(".")[0]).is_global):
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


def _may_precede_a_pass(loader: Loader, write: Access) -> bool:
    loops = passes.loops_around_passes(loader, loader.time)
    is_last = bool(loader.starts) and loader.starts[-1].time < write.time
    return not is_last or not loops.isdisjoint(write.path.outwards())


def _variable_read(found: MainOnly) -> Access:
    assert found.loader.work is not None
    for read in found.loader.work.reads:
        is_variable = isinstance(read.holder, ModuleValue | Class)
        writes = (*read.holder.writes.get(read.key, ()), *_writes_inside(read.value)) if is_variable else ()
        if any(write.site == found.site for write in writes):
            return read
    raise CannotFix("its value is worked out at run time, and is not kept in a variable of a module or a class")


def _define(editor: Editor, call: n.Expr, variables: Sequence[_SentVariable], *, is_chained: bool) -> str:
    stems = [it.name.rpartition(".")[2].strip("_").lower() for it in variables]
    function = editor.fresh_name(f"_set_{stems[0]}" if len(variables) == 1 else "_set_globals")
    params = [f"main_{stem}" if stems.count(stem) == 1 else f"main_{stem}_{it}" for it, stem in enumerate(stems)]
    own = [it.name for it in variables if "." not in it.name and it.setting == _ASSIGNMENT]
    lines = ['"""Workers that are not forked start without what the main process has set."""']
    lines += [f"global {', '.join(own)}"] * bool(own) + [
        editor.style.template(it.setting.format(it.name, param)) for it, param in zip(variables, params, strict=True)
    ]
    lines += ["if init is not None:\n" + editor.style.indent + "init(worker_id)"] * is_chained
    header = ", ".join([*params, *["init"] * is_chained, "worker_id"])
    editor.define(
        editor.style.template("def $name($header):\n    $body", name=function, header=header, body="\n".join(lines)),
        call,
    )
    return function
