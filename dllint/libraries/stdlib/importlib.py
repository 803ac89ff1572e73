"""Imports by name or by path."""

from __future__ import annotations

import posixpath
from fnmatch import fnmatchcase

from dllint.interpreter import attributes, calls, containers, modules, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Gap, ModuleValue, Obj, Value, const, constants, join, objects, only_constant
from dllint.libraries import describe, registry
from dllint.simulation import config_choices, knowledge, python_configs
from dllint.simulation.world import World
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

knowledge.IMPORTERS.update(("importlib.import_module", "importlib.util.module_from_spec", "imp.load_source"))
knowledge.DYNAMIC_CALLERS.update(
    ("importlib.import_module", "importlib.spec_from_file_location", "importlib.SourceFileLoader", "pydoc.locate")
)
registry.variable("sys.modules")(lambda world, name: (world.m.obj("sys.modules"),))
registry.method("sys.modules", "__getitem__ get")(
    lambda world, table, name, args: modules.import_by_name(world.m, args.get(0), args.site)
)


@registry.method("sys.modules", "__setitem__ setdefault")
def _register(world: World, table: Obj, name: str, args: Args) -> Value:
    """A worker that imports the program again does this too, and then has the module under that name."""
    for module in _entered(world.m, args.get(1)) if not world.m.path.guarded else ():
        if isinstance(module, ModuleValue):
            module.is_loaded_by_path = False
    return ()


@registry.method("sys.modules", "update")
def _register_all(world: World, table: Obj, name: str, args: Args) -> Value:
    _entered(world.m, join([*args.keywords.values(), *map(containers.contents, objects(args.get(0), "dict"))]))
    return ()


def _entered(m: Machine, loaded: Value) -> Value:
    """These modules are put in `sys.modules`."""
    for module in loaded if not m.path.guarded else ():
        if isinstance(module, ModuleValue):
            module.has_foreign_name = False
    return loaded


@registry.function("importlib.import_module")
def _import_config(world: World, name: str, args: Args) -> Value:
    """A function that puts a folder on `sys.path` to import a computed name is loading the file that it was given."""
    m = world.m
    function, given = m.frame.function, m.frame.args
    if function is None or given is None or m.frame.module.is_model or world.work is not None:
        return ()
    called = {dotted_name(node.func) for node in walk(function.node.scope.statements) if isinstance(node, n.Call)}
    if called.isdisjoint(("sys.path.insert", "sys.path.append")):
        return ()
    wanted = args.get(0, "name")
    for path in given.values():
        stem = posixpath.basename(strings.text_pattern(path)).removesuffix(".py")
        is_file = strings.text_pattern(path).endswith(".py") and strings.text_pattern(wanted) in ("*", stem)
        if is_file or (objects(path, "option") and strings.text_pattern(wanted) == "*"):
            return python_configs.as_module(world, path, args.site)
    return ()


@describe.plain("importlib.import_module")
def _import_module(m: Machine, args: Args) -> Value:
    name, package = args.get(0, "name"), args.get(1, "package")
    own = join(m.frame.module.fields.get(it, ()) for it in ("__name__", "__package__"))
    # A name that is relative to the caller's own package needs no other help to be found.
    if strings.text_pattern(name).startswith(".") and constants(package) and not set(package) <= set(own):
        name = strings.concatenate(m, [package, name])
    if found := modules.import_by_name(m, name, args.site):
        return found
    (unknown,) = objects(calls.foreign_result(m, "importlib.import_module", args))
    unknown.gap = Gap("the name of this module is not known", args.site)
    return (unknown,)


@describe.plain("pydoc.locate")
def _locate(m: Machine, args: Args) -> Value:
    found = []
    for dotted in map(str, constants(args.get(0, "path"))):
        module, _, name = dotted.rpartition(".")
        owner = modules.import_by_name(m, const(module), args.site)
        found.append(attributes.get_attribute(m, owner, name, args.site.node))
    return join(found)


def _module_at(m: Machine, args: Args) -> Value:
    """The second argument is a file's path, from the root or from the caller's folder."""
    for pattern in strings.patterns(args.get(1, "location", "path", "pathname")):
        # A path whose start is not known could be any file.
        for folder in ("", posixpath.dirname(args.site.file)) if not pattern.startswith("*") else ():
            path = posixpath.normpath(posixpath.join(folder, pattern))
            if files := [file for file in m.codebase.project.files if fnmatchcase(file, path)]:
                return tuple(_run_from_path(m, file, args.get(0, "name", "fullname")) for file in files)
    return ()


def _run_from_path(m: Machine, file: str, name: Value) -> ModuleValue:
    is_new, module = file not in m.modules, modules.import_place(m, file)
    if is_new and not any(m.imports.resolve(m.entry, str(it)) == file for it in constants(name)):
        module.is_loaded_by_path = True
        known, parts = only_constant(name), file.removesuffix(".py").removesuffix("/__init__").split("/")
        module.has_foreign_name = known is not None and str(known.value).split(".")[-1] not in ("", parts[-1])
    return module


@registry.function("importlib.util.spec_from_file_location importlib.machinery.SourceFileLoader")
def _spec(world: World, name: str, args: Args) -> Value:
    spec, path = world.m.obj("module-spec", args.site), args.get(1, "location", "path")
    spec.default = _module_at(world.m, args)
    # A module that an environment variable names is a hook of the user's, and no config of the project's.
    origin = config_choices.origin_of(path)
    if not spec.default and origin and not origin.startswith("$") and world.work is None:
        spec.default = python_configs.as_module(world, path, args.site)
    return (spec,) if spec.default else ()


describe.plain("imp.load_source")(lambda m, args: _entered(m, _module_at(m, args)))
describe.plain("importlib.util.module_from_spec")(
    lambda m, args: join(it.default for it in args.get(0) if isinstance(it, Obj) and it.kind == "module-spec")
)
registry.method("module-spec", "load_module")(lambda world, spec, name, args: _entered(world.m, spec.default))
