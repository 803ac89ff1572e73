"""hydra-zen, which makes Hydra's configs from the classes and functions that they call."""

from __future__ import annotations

from dllint.interpreter import containers
from dllint.interpreter.values import Args, Class, External, Function, Value, const
from dllint.libraries import hydra, registry
from dllint.libraries.omegaconf import DICT_CONFIG
from dllint.simulation import config_values, knowledge
from dllint.simulation.world import World

_OWN_OPTIONS = ("zen_", "hydra_", "populate_full_signature", "builds_bases", "frozen", "dataclass_name")

knowledge.DYNAMIC_CALLERS.add("hydra_zen.instantiate")
registry.function("hydra_zen.instantiate")(hydra.instantiate)


@registry.function("hydra_zen.builds")
def _builds(world: World, name: str, args: Args) -> Value:
    if args.more_keywords or args.more_positional or {"builds_bases", "zen_wrappers"} & args.keywords.keys():
        return ()
    config = config_values.container(world, "dict", args.site, DICT_CONFIG)
    config.fields.update((key, it) for key, it in args.keywords.items() if not key.startswith(_OWN_OPTIONS))
    config.fields["_target_"] = _dotted_name(world, args.get(0))
    if args.positional[1:]:
        config.fields["_args_"] = (containers.sequence(world.m, "list", args.positional[1:], args.site),)
    if partial := args.get(None, "zen_partial"):
        config.fields["_partial_"] = partial
    return (config,)


def _dotted_name(world: World, target: Value) -> Value:
    """A config that Hydra stores holds only names."""
    match target:
        case (External() as outside,):
            return const(outside.name)
        case (Class() | Function() as own,) if own.frame is own.frame.module:
            module = "__main__" if own.frame is world.m.main else world.m.imports.module_name(own.site.file)
            return const(f"{module}.{own.name}")
    return target or world.m.unknown()
