"""LightningCLI, which builds the model and the data module from config files and flags, as jsonargparse reads them."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.configs.interpolation import resolved
from dllint.configs.merging import as_table, merged
from dllint.configs.nodes import Items, Node, Scalar, Table, child, nested, text_at
from dllint.interpreter import calls, containers, definitions, modules, reflection
from dllint.interpreter.values import (
    NONE,
    Args,
    Class,
    Const,
    Function,
    Obj,
    Site,
    Value,
    external,
    join,
    number_of,
    objects,
)
from dllint.libraries import registry
from dllint.simulation import command_line, config_choices, config_values, knowledge
from dllint.simulation.world import World

_SUBCOMMANDS = ("fit", "validate", "test", "predict")
_CLASS_KEYS = ("class_path", "init_args", "dict_kwargs")

knowledge.LOADER_SOURCES.add("lightning.LightningCLI")


@registry.constructor("lightning.*.LightningCLI")
def _create(world: World, name: str, args: Args, into: Obj | None) -> Value:
    m, site = world.m, args.site
    cli = into or m.obj("unknown", site)
    tree, unseen = _config(world, args)
    parts = {
        "model": _part(world, child(tree, "model"), args.get(0, "model_class"), unseen, site),
        "datamodule": _part(world, child(tree, "data"), args.get(1, "datamodule_class"), unseen, site),
        "trainer": calls.call(m, external("lightning.Trainer"), Args(site)),
    }
    for key, value in parts.items():
        m.store(cli, key, value)
    if m.assumptions.truth(args.get(None, "run")) is not False:
        words = [word.value for word in command_line.arguments(world)]
        for subcommand in [word for word in words if word in _SUBCOMMANDS][:1] or _SUBCOMMANDS:
            calls.call_method(m, parts["trainer"], subcommand, Args(site, [parts["model"], parts["datamodule"]]))
    return (cli,)


def _config(world: World, args: Args) -> tuple[Node, Value]:
    """The files and flags laid over each other, and an unknown value where no file is known."""
    site = args.site
    listed = (
        holder.fields.get("default_config_files", ())
        for holder in config_values.dicts_in(args.get(None, "parser_kwargs"))
    )
    defaults = join(map(containers.contents, objects(join(listed), "list", "tuple")))
    found = (config_choices.find(world, path.value, site) for path in defaults if isinstance(path, Const))
    layers = [_file(world, file) for file in dict.fromkeys(found) if file]
    unseen: Value = ()
    given = command_line.flags(command_line.arguments(world))
    if not any(flag in ("--config", "-c", "--data") and words and words[0].is_known for flag, words in given):
        chosen = config_choices.choose_file(world, calls.option(world.m, "--config", ()), YAML_SUFFIXES, site)
        layers += [_file(world, chosen)] if isinstance(chosen, str) else []
        unseen = () if isinstance(chosen, str) else chosen
    for flag, words in given:
        if not flag or not words or (flag in ("--config", "-c") and not words[0].is_known):
            continue
        path = [] if flag in ("--config", "-c") else flag.lstrip("-").split(".")
        if path and not words[0].value.endswith(YAML_SUFFIXES):
            layers.append(nested(path, command_line.parsed(words[0])))
        elif file := config_choices.find(world, words[0].value, site):
            layers.append(nested(path, _file(world, file)))
    tree: Node = Table(site.span)
    for layer in layers:
        tree = _laid_over(tree, layer)
    if isinstance(tree, Table) and tree.unread:
        unseen = config_values.note_unread(world, tree.unread)
    return resolved(tree), unseen


def _file(world: World, file: str) -> Node:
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


def _part(world: World, node: Node | None, declared: Value, unseen: Value, site: Site) -> Value:
    """The model or the data module."""
    if isinstance(node, Scalar) and text_at(node).endswith(YAML_SUFFIXES):
        file = world.catalogue.files.find(text_at(node), node.span.file)
        node = _file(world, file) if file else None
    if isinstance(node, Scalar) and text_at(node):
        node = Table(node.span, {"class_path": node})
    if isinstance(node, Table) and "class_path" in node.entries:
        return _built(world, node, site)
    classes = tuple(atom for atom in declared if isinstance(atom, Class | Function))
    return _call(world, classes, node, site) if classes else unseen or NONE


def _built(world: World, node: Node, site: Site) -> Value:
    if isinstance(node, Table) and (path := node.entries.get("class_path")):
        name = config_values.to_value(world, path, site)
        callee = config_values.locate(world, name, site) if "." in text_at(path) else _by_last_name(world, name)
        arguments = merged(child(node, "dict_kwargs"), child(node, "init_args") or Table(node.span))
        return _call(world, callee, arguments, site)
    if isinstance(node, Table):
        made = config_values.container(world, "dict", site)
        made.fields.update((key, _built(world, value, site)) for key, value in node.entries.items())
        return (made,)
    if isinstance(node, Items):
        made = config_values.container(world, "list", site)
        containers.fill(world.m, made, [_built(world, item, site) for item in node.items])
        return (made,)
    return config_values.to_value(world, node, site)


def _by_last_name(world: World, name: Value) -> Value:
    """jsonargparse looks among the subclasses that have been imported."""

    def find(last: str) -> Value:
        files = world.catalogue.files.project.files_holding(f"class {last}")
        found = join(modules.exported(world.m, modules.import_place(world.m, file), last) for file in files)
        return found or world.m.unknown(name)

    return reflection.for_each_name(world.m, name, find)


def _call(world: World, callee: Value, arguments: Node | None, site: Site) -> Value:
    entries = arguments.entries if isinstance(arguments, Table) else {}
    args = Args(site, [], {str(key): _argument(world, node, site) for key, node in entries.items()})
    # Every parameter of a project's class is a flag too.
    for initialiser in join(atom.find("__init__") for atom in callee if isinstance(atom, Class)):
        defaults = definitions.defaults_of(world.m, initialiser) if isinstance(initialiser, Function) else {}
        for key, default in defaults.items():
            if key not in args.keywords and number_of(default) is not None:
                args.keywords[key] = calls.option(world.m, key, default)
    return calls.call(world.m, callee, args)


def _argument(world: World, node: Node, site: Site) -> Value:
    """A dotted string that names something in the project is given to a parameter for a callable or a class."""
    module = text_at(node).rpartition(".")[0]
    if module.replace(".", "_").isidentifier() and (place := reflection.find_module(world.m, module, site)):
        found = config_values.locate(world, config_values.to_value(world, node, site), site)
        if world.m.imports.is_file(place) and any(isinstance(atom, Class | Function) for atom in found):
            return found
    return _built(world, node, site)
