"""`configparser`. A parser is a dict of its sections."""

from __future__ import annotations

from dllint.interpreter import calls, containers, iteration
from dllint.interpreter.values import NONE, Args, Obj, Value, const, constants, external, join
from dllint.libraries import registry
from dllint.simulation import config_choices, config_values
from dllint.simulation.world import World

_SECTIONS = "configparser.SectionProxy"

config_values.declare(_SECTIONS)


@registry.function("configparser.ConfigParser configparser.RawConfigParser")
def _create(world: World, name: str, args: Args) -> Value:
    parser = world.m.obj("ini-parser", args.site)
    parser.default = (config_values.container(world, "dict", args.site, _SECTIONS),)
    return (parser,)


@registry.method("ini-parser", "read read_file")
def _read(world: World, parser: Obj, name: str, args: Args) -> Value:
    given = args.get(0, "filenames", "f")
    for path in iteration.listed(world.m, given) or [given]:
        file = config_choices.choose_file(world, config_choices.path_of(path), (".ini", ".cfg"), args.site)
        read = config_values.from_file(world, file, args.site, _SECTIONS)
        known, sections = config_values.only_dict(parser.default), config_values.only_dict(read)
        if known and sections:
            config_values.merge_into(world, known, sections)
        else:
            parser.default = read
    return NONE


@registry.method("ini-parser", "__getitem__")
def _section(world: World, parser: Obj, name: str, args: Args) -> Value:
    return containers.get_item(world.m, parser.default, args.get(0), args.site)


@registry.method("ini-parser", "get getint getfloat getboolean")
def _get(world: World, parser: Obj, name: str, args: Args) -> Value:
    section = containers.get_item(world.m, parser.default, args.get(0, "section"), args.site)
    return _converted(world, section, name, args.replacing(args.positional[1:]))


registry.method(_SECTIONS, "getint getfloat getboolean")(
    lambda world, section, name, args: _converted(world, (section,), name, args)
)


def _converted(world: World, section: Value, name: str, args: Args) -> Value:
    key = join(const(str(it).lower()) for it in constants(args.get(0, "option"))) or world.m.unknown()
    if fallback := args.get(1, "fallback"):
        value = calls.call_method(world.m, section, "get", Args(args.site, [key, fallback]))
    else:
        value = containers.get_item(world.m, section, key, args.site)
    if name == "getint":
        number = calls.call(world.m, external("builtins.int"), Args(args.site, [value]))
        return config_values.count(world, next(iter(constants(key)), ""), number)
    return value if name == "get" else world.m.unknown(value)
