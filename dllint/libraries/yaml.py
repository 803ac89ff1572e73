"""PyYAML, and the libraries that load YAML as it does."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.interpreter import containers
from dllint.interpreter.values import Args, Obj, Value, objects
from dllint.libraries import describe, registry
from dllint.project.source import UnreadableFile
from dllint.simulation import config_choices, config_values, contents
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_LIBRARIES = ("yaml", "oyaml", "ruamel.yaml", "ruamel_yaml")
_DOCUMENTS = "load_all"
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


@registry.function(" ".join(describe.each(library, "safe_load_all load_all full_load_all") for library in _LIBRARIES))
def _load_all(world: World, name: str, args: Args) -> Value:
    """A generator, which is given as a tuple where it reads a config, so that a loop takes each document in turn."""
    source = args.get(0, "stream")
    path = config_choices.path_of_text(source)
    is_config = (path != source or any(map(_may_be_file, objects(source)))) and not config_choices.is_in_dataset(world)
    file = config_choices.choose_file(world, path, YAML_SUFFIXES, args.site) if is_config else world.m.unknown(source)
    if not isinstance(file, str):
        return contents.generator(world, name, args, lambda: file)
    try:
        trees = world.catalogue.files.documents(file)
    except UnreadableFile:
        trees = [world.catalogue.files.tree(file)]
    documents = [config_values.loaded(world, it, args.site) for it in trees]
    made = containers.sequence(world.m, "tuple", documents, args.site)
    made.name = _DOCUMENTS
    return (made,)


describe.unpicklable_if_named("tuple", _DOCUMENTS, Handle("a generator", remedy="keep a `list` of the documents"))


def _may_be_file(stream: Obj) -> bool:
    """And not a piece of text, such as the value of an override on the command line."""
    return stream.kind not in ("unknown", "str") or "open" in stream.name or "read" in stream.name


describe.plain("ruamel.yaml.YAML ruamel_yaml.YAML")(lambda m, args: (m.obj("yaml-reader", args.site),))
registry.method("yaml-reader", "load")(lambda world, reader, name, args: _load(world, "yaml.load", args))
