"""PyYAML, and the libraries that load YAML as it does."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.interpreter.values import Args, Obj, Value, objects
from dllint.libraries import describe, registry
from dllint.simulation import config_choices, config_values, contents
from dllint.simulation.world import World

_LIBRARIES = ("yaml", "oyaml", "ruamel.yaml", "ruamel_yaml")
_LOADERS = "safe_load load full_load unsafe_load round_trip_load"


@registry.function(" ".join(describe.each(library, _LOADERS) for library in _LIBRARIES))
def _load(world: World, name: str, args: Args) -> Value:
    source = args.get(0, "stream")
    if dumped := world.state.get((config_values.DUMPED, source)):
        return config_values.copied(world, dumped, args.site)
    path = config_choices.path_of_text(source)
    if path == source and not any(map(_may_be_file, objects(source))):
        return world.m.gap("it is YAML text that dllint does not read", args.site)
    if config_choices.is_in_dataset(world) and not config_choices.is_small(world, path, args.site):
        return contents.read(world, "records", name, args)
    file = config_choices.choose_file(world, path, YAML_SUFFIXES, args.site)
    return config_values.from_file(world, file, args.site)


def _may_be_file(stream: Obj) -> bool:
    """And not a piece of text, such as the value of an override on the command line."""
    return stream.kind not in ("unknown", "str") or "open" in stream.name or "read" in stream.name


describe.plain("ruamel.yaml.YAML ruamel_yaml.YAML")(lambda m, args: (m.obj("yaml-reader", args.site),))
registry.method("yaml-reader", "load")(lambda world, reader, name, args: _load(world, "yaml.load", args))
