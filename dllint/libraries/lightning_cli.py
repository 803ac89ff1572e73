"""LightningCLI, which builds the model and the data module from config files and flags."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.configs.merging import assigned
from dllint.configs.nodes import Node, Scalar, Table, Unresolved, child, text_at
from dllint.interpreter import calls, strings
from dllint.interpreter.values import NONE, Args, Class, Function, Obj, Site, Value, external, objects
from dllint.libraries import describe, jsonargparse, registry
from dllint.simulation import command_line, config_values, knowledge
from dllint.simulation.world import World

_SUBCOMMANDS = ("fit", "validate", "test", "predict")

knowledge.LOADER_SOURCES.add("lightning.LightningCLI")


@registry.constructor("lightning.*.LightningCLI")
def _create(world: World, name: str, args: Args, into: Obj | None) -> Value:
    m, site = world.m, args.site
    cli = into or m.obj("unknown", site)
    parser = m.obj("cli-parser", site)
    if cli.cls is not None and cli.cls.find("add_arguments_to_parser"):
        calls.call_method(m, (cli,), "add_arguments_to_parser", Args(site, [(parser,)]))
    tree, unseen = jsonargparse.settings(world, args, world.state.get((parser, "defaults")))
    for source, target in world.state.get((parser, "links"), ()):
        tree = _linked(tree, source, target, site)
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


@registry.method("cli-parser", "link_arguments")
def _link(world: World, parser: Obj, name: str, args: Args) -> Value:
    source = "" if args.get(2, "compute_fn") else strings.text_pattern(args.get(0, "source"))
    world.state.setdefault((parser, "links"), []).append((source, strings.text_pattern(args.get(1, "target"))))
    return NONE


@registry.method("cli-parser", "set_defaults")
def _set_defaults(world: World, parser: Obj, name: str, args: Args) -> Value:
    for given in objects(args.get(0), "dict"):
        for key, value in config_values.entries(given).items():
            node = config_values.to_tree(value, args.site)
            world.state[parser, "defaults"] = assigned(world.state.get((parser, "defaults")), key.split("."), node)
    return NONE


def _linked(tree: Node, source: str, target: str, site: Site) -> Node:
    value = child(tree, *source.split(".")) or Unresolved(site.span, f"`{target}` is linked to another argument")
    return assigned(tree, target.split("."), value) or tree if child(tree, target.partition(".")[0]) else tree


def _part(world: World, node: Node | None, declared: Value, unseen: Value, site: Site) -> Value:
    """The model or the data module."""
    if isinstance(node, Scalar) and text_at(node).endswith(YAML_SUFFIXES):
        file = world.catalogue.files.find(text_at(node), node.span.file)
        node = jsonargparse.read(world, file) if file else None
    if isinstance(node, Scalar) and text_at(node):
        node = Table(node.span, {"class_path": node})
    if isinstance(node, Table) and "class_path" in node.entries:
        return jsonargparse.built(world, node, site)
    classes = tuple(atom for atom in declared if isinstance(atom, Class | Function))
    return jsonargparse.call(world, classes, node, site) if classes else unseen or NONE


# Before 2.0.
describe.plain("lightning.*.add_argparse_args")(lambda m, args: args.get(0, "parent_parser"))
