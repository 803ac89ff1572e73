"""jsonargparse, which builds objects from config files and flags by `class_path` and `init_args`."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.configs.interpolation import resolved
from dllint.configs.merging import as_table, merged
from dllint.configs.nodes import Items, Node, Scalar, Table, child, nested, text_at
from dllint.configs.text import Text
from dllint.interpreter import calls, containers, definitions, iteration, modules, reflection
from dllint.interpreter.values import Args, Class, Const, Function, Site, Value, join, number_of, objects, usual
from dllint.libraries import registry
from dllint.simulation import command_line, config_choices, config_values
from dllint.simulation.world import World
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_CLASS_KEYS = ("class_path", "init_args", "dict_kwargs")


@registry.function("jsonargparse.*.auto_cli jsonargparse.*.CLI")
def _run(world: World, name: str, args: Args) -> Value:
    entries = tuple(atom for atom in args.get(0, "components") if isinstance(atom, Function | Class))
    return call(world, entries, settings(world, args)[0], args.site) if entries else ()


def settings(world: World, args: Args, defaults_from_code: Node | None = None) -> tuple[Node, Value]:
    """The files and flags laid over each other, and an unknown value where no file is known."""
    site = args.site
    listed = (
        holder.fields.get("default_config_files", ())
        for holder in config_values.dicts_in(args.get(None, "parser_kwargs"))
    )
    defaults = join(map(containers.contents, objects(join(listed), "list", "tuple")))
    found = (config_choices.find(world, path.value, site) for path in defaults if isinstance(path, Const))
    layers = [read(world, file) for file in dict.fromkeys(found) if file]
    unseen: Value = ()
    written = iteration.listed(world.m, args.get(None, "args"))
    in_code = [Text.standing_for(str(word.value), site.span) for word in map(usual, written or ()) if word]
    given = command_line.flags(in_code or command_line.arguments(world))
    if not in_code and not any(
        flag in ("--config", "-c", "--data") and words and words[0].is_known for flag, words in given
    ):
        chosen = config_choices.choose_file(world, calls.option(world.m, "--config", ()), YAML_SUFFIXES, site)
        layers += [read(world, chosen)] if isinstance(chosen, str) else []
        unseen = () if isinstance(chosen, str) else chosen
    for flag, words in given:
        if not flag or not words or (flag in ("--config", "-c") and not words[0].is_known):
            continue
        path = [] if flag in ("--config", "-c") else flag.lstrip("-").split(".")
        if path and not words[0].value.endswith(YAML_SUFFIXES):
            layers.append(nested(path, command_line.parsed(words[0])))
        elif file := config_choices.find(world, words[0].value, site):
            layers.append(nested(path, read(world, file)))
    tree = defaults_from_code or Table(site.span)
    for layer in layers:
        tree = _laid_over(tree, layer)
    if isinstance(tree, Table) and tree.unread:
        unseen = config_values.note_unread(world, tree.unread)
    return resolved(tree).tree, unseen


def read(world: World, file: str) -> Node:
    tree = as_table(world.catalogue.files.tree(file))
    return child(tree, "fit") or tree


def _laid_over(base: Node | None, over: Node) -> Node:
    """A class may be named by a bare string, and its arguments given without `init_args`."""
    if isinstance(base, Scalar) and isinstance(over, Table) and isinstance(base.value, str):
        base = Table(base.span, {"class_path": base})
    if not isinstance(base, Table) or not isinstance(over, Table):
        return merged(base, over)
    if "class_path" in base.entries and not any(key in over.entries for key in _CLASS_KEYS):
        over = Table(over.span, {"init_args": over})
    if text_at(over, "class_path") not in ("", text_at(base, "class_path")):
        return over
    for key, node in over.entries.items():
        base = base.with_entry(key, _laid_over(base.entries.get(key), node))
    return base


def built(world: World, node: Node, site: Site) -> Value:
    if isinstance(node, Table) and (path := node.entries.get("class_path")):
        name = config_values.to_value(world, path, site)
        callee = config_values.locate(world, name, site) if "." in text_at(path) else _by_last_name(world, name)
        arguments = merged(child(node, "dict_kwargs"), child(node, "init_args") or Table(node.span))
        return call(world, callee, arguments, site)
    if isinstance(node, Table):
        made = config_values.container(world, "dict", site)
        made.fields.update((key, built(world, value, site)) for key, value in node.entries.items())
        return (made,)
    if isinstance(node, Items):
        made = config_values.container(world, "list", site)
        containers.fill(world.m, made, [built(world, item, site) for item in node.items])
        return (made,)
    return config_values.to_value(world, node, site)


def _by_last_name(world: World, name: Value) -> Value:
    """jsonargparse looks among the subclasses that have been imported."""

    def find(last: str) -> Value:
        files = world.catalogue.search_code(f"class {last}")
        found = join(modules.exported(world.m, modules.import_place(world.m, file), last) for file in files)
        return found or world.m.unknown(name)

    return reflection.for_each_name(world.m, name, find)


def call(world: World, callee: Value, arguments: Node | None, site: Site) -> Value:
    entries = arguments.entries if isinstance(arguments, Table) else {}
    args = Args(site, [], {str(key): _argument(world, node, site) for key, node in entries.items()})
    # Every parameter of a project's class or function is a flag too.
    for initialiser in join(atom.find("__init__") for atom in callee if isinstance(atom, Class)) + callee:
        defaults = definitions.defaults_of(world.m, initialiser) if isinstance(initialiser, Function) else {}
        for param in initialiser.node.params if isinstance(initialiser, Function) else ():
            given = args.keywords.get(param.name, ())
            if any(isinstance(atom, Class) for atom in given) and _wants_instance(param):
                args.keywords[param.name] = call(world, given, None, site)
        for key, default in defaults.items():
            if key not in args.keywords and number_of(default) is not None:
                args.keywords[key] = calls.option(world.m, key, default)
    return calls.call(world.m, callee, args)


def _wants_instance(param: n.Parameter) -> bool:
    words = {
        dotted_name(node)
        for node in walk([param.annotation] if param.annotation else [])
        if isinstance(node, n.Name | n.Attribute)
    }
    return bool(words) and not any(str(word).endswith(("type", "Type", "Callable", "str")) for word in words)


def _argument(world: World, node: Node, site: Site) -> Value:
    """A dotted string that names something in the project is given to a parameter for a callable or a class."""
    module = text_at(node).rpartition(".")[0]
    if module.replace(".", "_").isidentifier() and (place := reflection.find_module(world.m, module, site)):
        found = config_values.locate(world, config_values.to_value(world, node, site), site)
        if world.m.imports.is_file(place) and any(isinstance(atom, Class | Function) for atom in found):
            return found
    return built(world, node, site)
