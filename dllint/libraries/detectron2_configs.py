"""detectron2's two kinds of config: yacs nodes, and lazy ones in Python."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.values import ANY, Args, Obj, Value, const
from dllint.libraries import hydra, registry
from dllint.libraries.omegaconf import DICT_CONFIG
from dllint.libraries.yacs import CFG_NODE
from dllint.simulation import command_line, config_choices, config_values, knowledge, python_configs
from dllint.simulation.world import World

_DEFAULT_WORKERS = 4

knowledge.DYNAMIC_CALLERS.add("detectron2.instantiate")
registry.function("detectron2.*.instantiate")(hydra.instantiate)


@registry.function("detectron2.*.get_cfg")
def _defaults(world: World, name: str, args: Args) -> Value:
    config = (config_values.container(world, "dict", args.site, CFG_NODE),)
    workers = calls.option(world.m, "DATALOADER.NUM_WORKERS", const(_DEFAULT_WORKERS))
    config_values.assign(world, config, ["DATALOADER", "NUM_WORKERS"], workers, args.site)
    for section in list(config_values.dicts_in(config)):
        section.fields[ANY] = world.m.gap("it is one of detectron2's defaults", args.site)
    return config


@registry.function("detectron2.*.LazyCall")
def _lazy_call(world: World, name: str, args: Args) -> Value:
    made = world.m.obj("lazy-call", args.site)
    made.default = args.get(0, "target")
    return (made,)


@registry.method("lazy-call", "__call__")
def _lazy_arguments(world: World, call: Obj, name: str, args: Args) -> Value:
    config = config_values.container(world, "dict", args.site, DICT_CONFIG)
    config.fields.update({**args.keywords, "_target_": call.default}.items())
    return (config,)


@registry.function("detectron2.config.LazyConfig.load detectron2.config.lazy.LazyConfig.load")
def _load(world: World, name: str, args: Args) -> Value:
    file = config_choices.choose_file(world, args.get(0, "filename"), (".py",), args.site)
    return python_configs.load(world, file, args.site, DICT_CONFIG) if isinstance(file, str) else file


@registry.function("detectron2.*.apply_overrides")
def _apply_overrides(world: World, name: str, args: Args) -> Value:
    config = args.get(0, "cfg")
    for path, node in command_line.settings(command_line.arguments(world)):
        config_values.assign(world, config, path, config_values.to_value(world, node, args.site), args.site)
    return config
