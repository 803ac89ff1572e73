"""`HfArgumentParser`, which fills dataclasses from a launch script's flags or from a config file."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.interpreter import calls, construction, containers, iteration
from dllint.interpreter.values import Args, Atom, Class, Obj, Site, Value, const, constants, join, objects
from dllint.libraries import registry
from dllint.simulation import command_line, config_choices, config_values
from dllint.simulation.world import World

_WORKERS = "dataloader_num_workers"


@registry.function("transformers.*.HfArgumentParser trl.*.TrlParser")
def _parser(world: World, name: str, args: Args) -> Value:
    parser = world.m.obj("hf-parser", args.site)
    parser.default = args.get(0, "dataclass_types")
    return (parser,)


@registry.method("hf-parser", "parse_args_into_dataclasses parse_args_and_config")
def _from_flags(world: World, parser: Obj, name: str, args: Args) -> Value:
    given = command_line.keywords(world)
    if name == "parse_args_and_config" and "config" in given:
        given = _read(world, given["config"], YAML_SUFFIXES, args.site) | given
    wants_rest = world.m.assumptions.truth(args.get(None, "return_remaining_strings"))
    return _filled(world, parser, given, args.site, [world.m.unknown()] if wants_rest else [])


@registry.method("hf-parser", "parse_json_file parse_yaml_file")
def _from_file(world: World, parser: Obj, name: str, args: Args) -> Value:
    suffixes = (".json",) if "json" in name else YAML_SUFFIXES
    return _filled(
        world, parser, _read(world, args.get(0, "json_file", "yaml_file"), suffixes, args.site), args.site, []
    )


@registry.method("hf-parser", "parse_dict")
def _from_dict(world: World, parser: Obj, name: str, args: Args) -> Value:
    given = config_values.only_dict(args.get(0, "args"))
    return _filled(world, parser, config_values.entries(given), args.site, []) if given else ()


def _read(world: World, path: Value, suffixes: tuple[str, ...], site: Site) -> dict[str, Value]:
    file = config_choices.choose_file(world, path, suffixes, site)
    config = config_values.from_file(world, file, site)
    return {key: value for found in objects(config, "dict") for key, value in config_values.entries(found).items()}


def _filled(world: World, parser: Obj, given: dict[str, Value], site: Site, rest: list[Value]) -> Value:
    types = iteration.listed(world.m, parser.default) or [parser.default]
    made = [join(_instance(world, cls, given, site) for cls in each) for each in types]
    return (containers.sequence(world.m, "tuple", made + rest, site),)


def _instance(world: World, cls: Atom, given: dict[str, Value], site: Site) -> Value:
    m = world.m
    own = cls.all_record_fields() if isinstance(cls, Class) else []
    keywords = {key: value for key, value in given.items() if key in own}
    # The library's own fields. Its count of workers is 0 unless something raises it.
    theirs = {key: value for key, value in given.items() if key.startswith(("dataloader_", "per_device_"))}
    theirs = {_WORKERS: const(0)} | theirs
    if not isinstance(cls, Class):
        return calls.call(m, (cls,), Args(site, [], theirs))
    for key in own:
        default = construction.record_default(m, cls, key, site) if key not in keywords else ()
        if key not in keywords and len(constants(default)) == len(default):
            zero = command_line.always_zero(world, [f"--{key}"]) if constants(default) == [0] else None
            keywords[key] = const(0) if zero else calls.option(m, f"--{key}", default)
    made = calls.call(m, (cls,), Args(site, [], keywords))
    for instance in objects(made) if cls.outside_bases else ():
        for key, value in theirs.items():
            if key not in instance.fields:
                m.store(instance, key, value)
    return made
