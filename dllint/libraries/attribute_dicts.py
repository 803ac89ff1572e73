"""Dicts whose keys are attributes too: easydict, addict, munch, python-box, dotmap and ml_collections."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.interpreter import builtin_functions
from dllint.interpreter.values import Args, Obj, Value, objects
from dllint.libraries import describe, registry
from dllint.simulation import config_choices, config_values
from dllint.simulation.knowledge import key_of
from dllint.simulation.world import World

_CLASSES = """easydict.EasyDict addict.Dict munch.Munch box.Box dotmap.DotMap attrdict.AttrDict
    ml_collections.ConfigDict ml_collections.FrozenConfigDict"""

config_values.declare(_CLASSES)


@registry.constructor(describe.exported(f"{_CLASSES} munch.munchify munch.fromDict"))
def create(world: World, name: str, args: Args, into: Obj | None) -> Value:
    source = args.get(0)
    if len(objects(source, "dict")) < len(objects(source)) and into is None:
        return source
    plain = builtin_functions.call(world.m, "builtins.dict", args.replacing(args.positional[:1]))
    made = objects(config_values.copied(world, plain, args.site, key_of(name)))[0]
    if into is not None:
        config_values.merge_into(world, into, made)
    return (into or made,)


registry.method(_CLASSES, "to_dict toDict")(
    lambda world, config, name, args: config_values.copied(world, (config,), args.site)
)


@registry.function("box.*.from_yaml box.*.from_json box.*.from_toml munch.*.fromYAML")
def _from_file(world: World, name: str, args: Args) -> Value:
    path = config_choices.path_of(args.get(None, "filename") or args.get(0))
    suffix = "." + name[-4:].lower()
    file = config_choices.choose_file(world, path, YAML_SUFFIXES if suffix == ".yaml" else (suffix,), args.site)
    return config_values.from_file(world, file, args.site, "box.Box" if name.startswith("box") else "munch.Munch")
