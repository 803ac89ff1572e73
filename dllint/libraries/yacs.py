"""yacs, and the `CfgNode` of fvcore and detectron2, which adds `_BASE_`."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.configs.merging import with_bases
from dllint.interpreter import iteration
from dllint.interpreter.values import MAPPING_BASES, NONE, Args, Obj, Site, Value, objects, only_constant
from dllint.libraries import attribute_dicts, describe, registry
from dllint.libraries.stdlib import ast
from dllint.simulation import config_choices, config_values, knowledge
from dllint.simulation.world import World

CFG_NODE = "yacs.CfgNode"
_ALIKE = "fvcore.CfgNode detectron2.CfgNode"

config_values.declare(CFG_NODE)
MAPPING_BASES.update(("yacs.config.CfgNode", "fvcore.common.config.CfgNode", "detectron2.config.CfgNode"))
knowledge.SAME_CLASS.update(dict.fromkeys(_ALIKE.split(), CFG_NODE))


@registry.constructor(describe.exported(CFG_NODE))
def _create(world: World, name: str, args: Args, into: Obj | None) -> Value:
    given = args.get(0, "init_dict")
    return attribute_dicts.create(world, CFG_NODE, Args(args.site, [given] if objects(given) else []), into)


@registry.function("yacs.*.load_cfg fvcore.*.load_yaml_with_base detectron2.*.load_yaml_with_base")
def _load(world: World, name: str, args: Args) -> Value:
    path = config_choices.path_of(args.get(0, "cfg_filename", "filename"))
    file = config_choices.choose_file(world, path, YAML_SUFFIXES, args.site)
    if not isinstance(file, str):
        return file
    return config_values.loaded(world, with_bases(world.catalogue.files, file, "_BASE_"), args.site, CFG_NODE)


@registry.method(CFG_NODE, "merge_from_file merge_from_other_cfg")
def _merge(world: World, config: Obj, name: str, args: Args) -> Value:
    other = _load(world, name, args) if name.endswith("file") else config_values.copied(world, args.get(0), args.site)
    if source := config_values.only_dict(other):
        _decode(world, other, args.site)
        config_values.merge_into(world, config, source)
    else:
        config_values.open_to_overrides(world, (config,), other)
    return NONE


def _decode(world: World, config: Value, site: Site) -> None:
    """A merge reads a string as a Python literal where it is one, which is how a file gives a tuple."""
    for section in list(config_values.dicts_in(config)):
        section.fields.update({key: ast.literal(world, value, site) or value for key, value in section.fields.items()})


@registry.method(CFG_NODE, "merge_from_list")
def _merge_list(world: World, config: Obj, name: str, args: Args) -> Value:
    words = iteration.listed(world.m, args.get(0, "cfg_list")) or []
    for key, value in zip(map(only_constant, words[::2]), words[1::2], strict=False):
        if key is not None:
            value = ast.literal(world, value, args.site) or config_values.parsed(world, value)
            config_values.assign(world, (config,), str(key.value).split("."), value, args.site)
    return NONE


registry.method(CFG_NODE, "clone")(
    lambda world, it, name, args: config_values.copied(world, (it,), args.site, CFG_NODE)
)
registry.method(CFG_NODE, "freeze defrost set_new_allowed")(lambda world, config, name, args: NONE)
