"""Configs that are written in Python. The interpreter follows them as it does any code, so they are never run."""

from __future__ import annotations

from collections.abc import Callable

from dllint.configs.nodes import Unresolved
from dllint.interpreter import modules, statements
from dllint.interpreter.bounds import CONFIG_DEPTH
from dllint.interpreter.values import Atom, Const, ModuleValue, Obj, Site, Step, Value, const, objects, placed
from dllint.project.span import Span
from dllint.simulation import config_choices, config_values
from dllint.simulation.world import World


def load(
    world: World,
    file: str,
    site: Site,
    class_name: str,
    inherit: Callable[[Value], Value] | None = None,
    keeps_private: bool = False,
) -> Value:
    """The file's variables as a dict. Once `_base_` is assigned, the name stands for what `inherit` makes of it."""
    m = world.m
    m.files_read.add(file)
    if (summary := m.codebase.module(file)) is None:
        cause = error.cause if (error := m.codebase.unreadable.get(file)) else "it cannot be parsed"
        return config_values.note_unread(world, Unresolved(Span(file, 0, 0), f"{file} was not read: {cause}"))
    loading: set[str] = world.state.setdefault(load, set())
    if file in loading:
        return m.gap(f"{file} loads itself", site)
    loading.add(file)
    module = ModuleValue(file, summary.scope)
    module.loaded, module.path = True, Step(None, "import", Site(file, summary), m.tick())
    module.is_loaded_by_path = True
    module.fields.update({"__name__": const(""), "__file__": const(file)}.items())
    with m.importing(module, module.path):
        for statement in summary.scope.statements:
            statements.run_top_level(m, (statement,))
            if inherit is not None and "_base_" in module.fields:
                module.fields["_base_"], inherit = inherit(module.fields["_base_"]), None
    loading.remove(file)
    variables = _starred(world, module, set()) | module.fields
    config = config_values.container(world, "dict", site, class_name)
    for name, value in variables.items():
        is_hidden = str(name).startswith("__" if keeps_private else "_")
        if not is_hidden and not any(isinstance(atom, ModuleValue) for atom in value):
            written = module.writes.get(name)
            config.fields[name] = _placed(world, value, written[-1].site if written else site, class_name, 0)
    return (config,)


def as_module(world: World, path: Value, site: Site) -> Value:
    """The config at this path, for a program that imports it as a module."""
    file = config_choices.choose_file(world, path, (".py",), site)
    if not isinstance(file, str):
        return file
    if not file.endswith(".py"):
        return world.m.gap(f"{file} is not Python", site)
    config = load(world, file, site, "", keeps_private=True)
    module = ModuleValue(file, None)
    module.loaded, module.path, module.is_loaded_by_path = True, world.m.path, True
    for variables in objects(config, "dict"):
        module.fields = module.at_import = variables.fields
        return (module,)
    return config


def _starred(world: World, module: ModuleValue, seen: set[Atom]) -> dict[object, Value]:
    found: dict[object, Value] = {}
    for star in module.stars:
        if isinstance(star, ModuleValue) and star not in seen:
            seen.add(star)
            modules.wake_all(world.m, star)
            found |= _starred(world, star, seen) | star.fields
    return found


def _placed(world: World, value: Value, site: Site, class_name: str, depth: int) -> Value:
    """A deep copy in which each constant is placed at the dict that holds it."""
    results: list[Atom] = []
    for atom in value:
        if isinstance(atom, Const):
            results += placed(atom.value, atom.site or site)
        elif not isinstance(atom, Obj) or atom.cls is not None or depth > CONFIG_DEPTH:
            results.append(atom)
        elif atom.kind == "set" and (inner := objects(atom.fields.get(0, ()), "set")):
            # mmengine's `{{_base_.name}}`.
            results += inner[0].fields.get(0, ())
        elif atom.kind in ("dict", "list", "tuple"):
            made = config_values.container(world, atom.kind, atom.site or site, class_name)
            here = atom.site or site
            made.fields = {
                key: config_values.count(world, key, _placed(world, item, here, class_name, depth + 1))
                for key, item in atom.fields.items()
            }
            results.append(made)
        else:
            results.append(atom)
    return tuple(results)
