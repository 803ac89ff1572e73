"""The registries of mmengine, mmcv, fvcore, detectron2 and BasicSR, which map names to classes."""

from __future__ import annotations

import re

from dllint.interpreter import calls, modules, reflection
from dllint.interpreter.values import (
    Args,
    Class,
    External,
    Function,
    Obj,
    Site,
    Value,
    constants,
    join,
    objects,
    present,
)
from dllint.libraries import registry
from dllint.simulation import config_values, datasets
from dllint.simulation.world import World

OPENMMLAB = "mmengine mmcv mmdet mmdet3d mmseg mmpose mmaction mmcls mmpretrain mmagic mmedit mmocr mmrotate mmyolo"
_LIBRARIES = f"{OPENMMLAB} fvcore detectron2 basicsr"
_TABLE = "registered classes"
# What a library's dataset or transform builds from the configs among its arguments.
_BUILT_ARGUMENTS = ("dataset", "datasets", "pipeline", "transforms")


def in_each(libraries: str, names: str) -> str:
    return " ".join(f"{library}.*.{name}" for library in libraries.split() for name in names.split())


def named(world: World, name: str) -> Obj:
    """A library's own registry, such as `DATASETS`. Those of one name in several libraries count as one."""
    made = world.m.obj("registry")
    made.name = name
    return made


@registry.constructor(in_each(_LIBRARIES, "Registry"))
def _create(world: World, name: str, args: Args, into: Obj | None) -> Value:
    made = into or world.m.obj("registry", args.site)
    made.name, made.default = f"{args.site.file}:{args.site.node.start}", args.get(1, "build_func")
    return (made,)


@registry.function(in_each(_LIBRARIES, "register_module register build get"))
def _of_library(world: World, name: str, args: Args) -> Value:
    *_, owner, method = name.split(".")
    if not owner.isupper():
        return ()
    return (_register if method.startswith("register") else _use)(world, named(world, owner), method, args)


_OWNERS = f"registry {' '.join(f'{library}.Registry' for library in _LIBRARIES.split())}"


@registry.method(_OWNERS, "register_module register")
def _register(world: World, table: Obj, name: str, args: Args) -> Value:
    decorator = world.m.obj("registering", args.site)
    decorator.name, decorator.args = f"{table.name}.{name}", args
    subject = join([args.get(0, "obj"), args.get(2, "module")])
    is_given = any(isinstance(atom, Class | Function | External) for atom in subject)
    return _enter(world, decorator, name, Args(args.site, [subject])) if is_given else (decorator,)


@registry.method("registering", "__call__")
def _enter(world: World, decorator: Obj, name: str, args: Args) -> Value:
    assert decorator.args is not None
    aliases = [alias for alias in constants(decorator.args.get(0, "name")) if isinstance(alias, str)]
    for subject in args.get(0):
        if isinstance(subject, Class | Function | External):
            for key in aliases or [subject.name.rpartition(".")[2]]:
                world.state.setdefault((_TABLE, key), {})[decorator.name.rpartition(".")[0]] = (subject,)
    return args.get(0)


@registry.method(_OWNERS, "get build __getitem__")
def _use(world: World, table: Obj, name: str, args: Args) -> Value:
    if name != "build":
        return look_up(world, table, args.get(0, "key", "name"), args.site)
    if builders := tuple(atom for atom in table.default if isinstance(atom, Function)):
        return calls.call(world.m, builders, args.replacing(args.positional, {**args.keywords, "registry": (table,)}))
    return build(world, table, args.get(0, "cfg"), args.get(1, "default_args"), args.site)


def look_up(world: World, table: Obj, key: Value, site: Site) -> Value:
    """What the project has registered under the name. A name that it has not is taken to be a library's."""

    def find(written: str) -> Value:
        name = written.rpartition(".")[2]
        if (_TABLE, name) not in world.state:
            _import_definitions(world, name)
        if entered := world.state.get((_TABLE, name)):
            return entered.get(table.name) or join(entered.values())
        if "." in written and reflection.find_module(world.m, written.partition(".")[0], site):
            return reflection.locate(world.m, written, site)
        made = world.m.obj("library-class", site)
        made.name = name
        return (made,)

    classes = tuple(atom for atom in key if isinstance(atom, Class | Function | External))
    return classes or reflection.for_each_name(world.m, key, find)


def _import_definitions(world: World, name: str) -> None:
    """Registries import modules by scanning folders, by `locations` and by `custom_imports`."""
    pattern = rf"register\w*\b[^\n]*(?:\n[ \t]*@[^\n]*)*(?:\n(?:class|def) |['\"]){re.escape(name)}\b"
    for file in world.catalogue.search_code(name, pattern):
        modules.import_place(world.m, file)


def build(world: World, table: Obj, configs: Value, defaults: Value, site: Site) -> Value:
    """`build_from_cfg`."""
    results: list[Value] = []
    for atom in configs:
        if not isinstance(atom, Obj) or atom.kind != "dict" or "type" not in atom.fields:
            results.append(world.m.unknown((atom,)))
            continue
        given = [*objects(defaults, "dict"), atom]
        keywords = {
            key: value for each in given for key, value in config_values.entries(each, "type", "_scope_").items()
        }
        callee = look_up(world, table, present(atom.fields["type"]), site)
        results.append(config_values.call_with(world, callee, atom, keywords, Args(site)))
    return join(results)


@registry.function(in_each(OPENMMLAB, "build_from_cfg"))
def _build_from_config(world: World, name: str, args: Args) -> Value:
    given = args.get(1, "registry")
    owners = [named(world, atom.name.rpartition(".")[2]) for atom in given if isinstance(atom, External)]
    table = next(iter(objects(given) + owners), named(world, ""))
    return build(world, table, args.get(0, "cfg"), args.get(2, "default_args"), args.site)


def built_parts(world: World, value: Value, table: str, site: Site, outer: Value = ()) -> Value:
    """The value with each config in it, or in lists in it, replaced by what that config builds."""
    results: list[Value] = []
    for atom in value:
        if isinstance(atom, Obj) and atom.kind in ("list", "tuple") and atom.site is not None and atom not in outer:
            made = config_values.container(world, "list", site)
            made.fields = {key: built_parts(world, it, table, site, (*outer, atom)) for key, it in atom.fields.items()}
            results.append((made,))
        elif isinstance(atom, Obj) and atom.kind == "dict":
            results.append(build(world, named(world, table), (atom,), (), site))
        else:
            results.append((atom,))
    return join(results)


def wrap(world: World, name: str, args: Args, into: Obj | None) -> Value:
    """A library's dataset or transform, which keeps the parts that it builds."""
    parts = {
        key: built_parts(world, present(value), "DATASETS" if key.startswith("data") else "TRANSFORMS", args.site)
        for key, value in args.keywords.items()
        if key in _BUILT_ARGUMENTS
    }
    if objects(parts.get("pipeline", ())):
        parts["pipeline"] = datasets.wrap(world, "mmengine.Compose", Args(args.site, [parts["pipeline"]]))
    return datasets.wrap(world, name, Args(args.site, [], parts), into)


registry.method("library-class", "__call__")(
    lambda world, cls, name, args: wrap(world, f"mmengine.{cls.name}", args, None)
)
