"""Command-line options. One that the run's launch command gives is that value, and users can set any other."""

from __future__ import annotations

from collections.abc import Hashable

from dllint.configs.nodes import Scalar
from dllint.configs.text import Text
from dllint.interpreter import calls, choices, containers, iteration, strings, zeros
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ANY,
    FALSE,
    NONE,
    TRUE,
    Args,
    Function,
    Obj,
    Site,
    Value,
    const,
    constants,
    external,
    join,
    number_of,
    objects,
    only_constant,
    placed,
    present,
    usual,
    with_defaults,
)
from dllint.libraries import describe, registry
from dllint.project.versions import VersionRange
from dllint.simulation import command_line, config_choices, config_values, contents, knowledge
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_OPTION_GROUPS = ("add_argument_group", "add_mutually_exclusive_group", "add_subparsers", "add_parser")
_HAS_SUBCOMMANDS = "has subcommands"
_SWITCHES = {"store_true": TRUE, "store_false": FALSE}
_NUMBER_TYPES = (external("builtins.int"), external("builtins.float"))

knowledge.HANDLES["parser"] = Handle(
    "an ArgumentParser", remedy="keep the parsed arguments", pythons=VersionRange(None, (3, 12))
)


@describe.plain("argparse.ArgumentParser configargparse.ArgumentParser configargparse.ArgParser")
def _parser(m: Machine, args: Args) -> Value:
    parser = m.obj("parser", args.site)
    parser.args, parser.members = args, {}
    for parent in objects(join(map(containers.contents, objects(args.get(None, "parents")))), "parser"):
        parser.members |= parent.members or {}
    return (parser,)


@registry.method("parser")
def _parser_method(world: World, receiver: Obj, name: str, args: Args) -> Value:
    m = world.m
    if name in _OPTION_GROUPS:
        receiver.name = _HAS_SUBCOMMANDS if name == "add_subparsers" else receiver.name
        return (receiver,)
    if name in ("error", "exit"):
        return m.unknown(kind="exit")
    if name == "add_argument":
        _add_option(m, receiver, args)
    elif name in ("parse_args", "parse_known_args"):
        _forget_defaults_of_given(receiver, args.get(0, "args"))
        values, left = _parsed(world, receiver)
        parsed = _namespace(m, receiver, values, args)
        if name == "parse_args":
            return (parsed,)
        return (containers.sequence(m, "tuple", [(parsed,), _words(world, left, args.site)], None),)
    elif name == "set_defaults":
        _set_defaults(m, receiver, args)
    return NONE


def _namespace(m: Machine, parser: Obj, values: dict[Hashable, Value], args: Args) -> Obj:
    """One that the program passes in is filled, and what it has already takes the place of each default.

    A subcommand's defaults win all the same, and we do not tell which options are a subcommand's.
    """
    given = objects(args.get(1, "namespace"), "namespace", "instance")
    if len(given) != 1:
        made = m.obj("namespace", args.site)
        made.fields.update({**values, ANY: m.unknown()})
        return made
    for name, value in values.items():
        held = present(given[0].fields.get(name, ())) or (given[0].cls.find(str(name)) if given[0].cls else ())
        if held and value == (parser.members or {}).get(name):
            default = join([with_defaults(held), with_defaults(value) if parser.name == _HAS_SUBCOMMANDS else ()])
            value = join(calls.option(m, it.name, default) for it in objects(value, "option")) or default
        m.write(given[0], name, value)
    return given[0]


def _add_option(m: Machine, parser: Obj, args: Args) -> None:
    flags = _flags(args)
    if not flags:
        return
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    action = strings.text_pattern(args.get(None, "action"))
    default = args.get(None, "default") or {"store_true": FALSE, "store_false": TRUE}.get(action, NONE)
    is_positional = not flag.startswith("-") and "default" not in args.keywords
    destination = only_constant(args.get(None, "dest"))
    name = destination.value if destination else flag.lstrip("-").replace("-", "_")
    parser.members = parser.members or {}
    # Of two switches with one destination, as `--x` and `--no-x` are, the first gives the default.
    others = tuple(it for it in objects(parser.members.get(name, ()), "option") if it.name != flag)
    default = others[-1].default if others and action in _SWITCHES else default
    option = calls.option(m, flag, () if is_positional or "required" in args.keywords else default)
    objects(option)[0].args, objects(option)[0].sources = args, (others,) if others else ()
    parser.members[name] = option


def _forget_defaults_of_given(parser: Obj, words: Value) -> None:
    """For the flags that the program itself passes to `parse_args`."""
    given = constants(join(map(containers.contents, objects(words, "list", "tuple"))))
    for option in objects(join((parser.members or {}).values()), "option") if given else ():
        if option.args and any(flag in given for flag in _flags(option.args)):
            option.default = ()


def _flags(declaration: Args) -> list[str]:
    return [flag for flag in constants(join(declaration.positional)) if isinstance(flag, str)]


def _set_defaults(m: Machine, parser: Obj, args: Args) -> None:
    members = parser.members = parser.members or {}
    for option in objects(join(members.values()), "option") if args.more_keywords else ():
        option.default = ()
    for name, value in args.keywords.items():
        options = objects(members.get(name, ()), "option")
        converter = options[0].args.get(None, "type") if options and options[0].args else ()
        if converter in _NUMBER_TYPES and any(isinstance(it, str) for it in constants(value)):
            value = calls.call(m, converter, Args(args.site, [value]))
        if options and not any(getattr(atom, "site", None) for atom in value):
            options[0].default = value
        else:
            # Subcommands each set their own, and a value from a config is no longer a mere default.
            members[name] = join([value, () if options else members.get(name, ())])


def _words(world: World, words: list[Text], site: Site) -> Value:
    """What is left of the command line, which programs lay over their configs. The run has no other overrides."""
    listed = config_values.container(world, "list", site)
    known = words if all(word.is_known for word in words) else []
    containers.fill(world.m, listed, [placed(word.value, config_values.site_of(word.span)) for word in known])
    return (listed,)


def _parsed(world: World, parser: Obj) -> tuple[dict[Hashable, Value], list[Text]]:
    """Each option's value, and the words that none takes."""
    values = dict(parser.members or {})
    declared = {name: option for name, value in values.items() for option in objects(value, "option") if option.args}
    by_flag = {flag: name for name, option in declared.items() if option.args for flag in _flags(option.args)}
    loose: list[Text] = []
    unknown: list[Text] = []
    for flag, words in command_line.flags(command_line.arguments(world)):
        if flag in by_flag:
            values[by_flag[flag]], words = _taken(world, declared[by_flag[flag]], words)
        elif flag:
            unknown += [words[0].replaced(flag), *words] if words else []
            continue
        loose += words
    for name, option in declared.items():
        if option.args and option.args.get(None, "nargs") == external("argparse.REMAINDER"):
            if values[name] == (option,):
                values[name], loose = _words(world, loose, option.args.site), []
        elif not option.name.startswith("-") and loose:
            values[name], loose = _taken(world, option, loose)
        elif values[name] == (option,) and _is_stuck(option):
            values[name] = option.default
        elif option.args and values[name] == (option,) and constants(option.default) in ([0], []):
            zero = command_line.always_zero(world, _flags(option.args))
            site = zero and config_values.site_of(zero.span)
            values[name] = (zeros.raised(world.m, site) or placed(0, site)) if site else (option,)
    for name, option in declared.items():
        values[name] = _opened(world, option, values[name]) or _read(world, option, values[name]) or values[name]
        _declare_choices(world.m, option)
        _declare_number(world.m, option)
    return values, loose + unknown


def _is_stuck(option: Obj) -> bool:
    """Whether it is a switch that can only give its default again, and no other flag sets the same name."""
    assert option.args is not None
    action = strings.text_pattern(option.args.get(None, "action"))
    default = only_constant(option.default)
    return (
        not option.sources and action in _SWITCHES and default is not None and default.value is (action == "store_true")
    )


def _declare_choices(m: Machine, option: Obj) -> None:
    """argparse does not check a default against them."""
    assert option.args is not None
    given = option.args
    counts = [*(iteration.listed(m, given.get(None, "choices")) or [()]), option.default]
    if all((number_of(it) or 0) > 0 for it in counts) and not given.get(None, "nargs", "action"):
        m.store(m.assumptions, (option, "true"), TRUE)
    allowed = choices.written(m, given.get(None, "choices"))
    if not allowed or given.more_keywords or given.get(None, "nargs", "action"):
        return
    is_required = given.get(None, "required") == const(True) or not option.name.startswith("-")
    if is_required or 0 < len(constants(option.default)) == len(option.default):
        choices.declare(m, option, allowed if is_required else allowed + option.default)


def _declare_number(m: Machine, option: Obj) -> None:
    """No word on the command line makes it None, where it is converted to a number and has one as its default."""
    assert option.args is not None
    is_converted = option.args.get(None, "type") in _NUMBER_TYPES and not option.args.get(None, "nargs", "action")
    if is_converted and (default := only_constant(option.default)) and default.value is not None:
        m.store(m.assumptions, (option, "none"), FALSE)


def _opened(world: World, option: Obj, value: Value) -> Value:
    """The file of an option with `type=FileType(...)`, unless it may be left out."""
    assert option.args is not None
    types = [it for it in objects(option.args.get(None, "type")) if it.name == "argparse.FileType" and it.args]
    if not (types and types[0].args) or "nargs" in option.args.keywords or None in constants(option.default):
        return ()
    opening = Args(option.args.site, [value, types[0].args.get(0, "mode") or const("r")])
    return contents.open_handle(world, "file", "argparse.FileType", opening)


def _read(world: World, option: Obj, value: Value) -> Value:
    """The config of an option whose `type` is the project's own function for reading one."""
    assert option.args is not None
    reader, path = option.args.get(None, "type"), usual(value)
    is_config = path is not None and str(path.value).endswith(config_choices.SUFFIXES)
    if not (is_config and reader and isinstance(reader[0], Function)) or "nargs" in option.args.keywords:
        return ()
    config = calls.call(world.m, reader, Args(option.args.site, [value]))
    return config if objects(config, "dict", "instance", "namespace") else ()


def _taken(world: World, option: Obj, words: list[Text]) -> tuple[Value, list[Text]]:
    """The option's value, and the words that it leaves."""
    assert option.args is not None
    action = strings.text_pattern(option.args.get(None, "action")) if "action" in option.args.keywords else "store"
    if action in _SWITCHES:
        return _SWITCHES[action], words
    count = option.args.get(None, "nargs")
    is_list = action == "append" or (bool(count) and constants(count) != ["?"])
    taken = words if count and is_list else words[:1]
    if not taken or action not in ("store", "append") or not all(word.is_known for word in taken):
        return (option,), words[len(taken) :]
    items = [_converted(world, option, word) for word in taken]
    listed = config_values.container(world, "list", option.args.site)
    containers.fill(world.m, listed, items)
    return (listed,) if is_list else items[0], words[len(taken) :]


def _converted(world: World, option: Obj, word: Text) -> Value:
    assert option.args is not None
    converter, site = option.args.get(None, "type"), config_values.site_of(word.span)
    if converter in _NUMBER_TYPES:
        number = command_line.parsed(word)
        is_number = isinstance(number, Scalar) and type(number.value) in (int, float)
        return (
            config_values.count(world, option.name, config_values.to_value(world, number, site))
            if is_number
            else (option,)
        )
    if converter in ((), external("builtins.str"), external("pathlib.Path")):
        # A number without a type is a fault of the flag, which is reported there.
        return (option,) if word.value.isdecimal() and not converter else placed(word.value, site)
    return (option,)


@registry.variable("sys.argv")
def _command_line(world: World, name: str) -> Value:
    words = command_line.arguments(world)
    if not words:
        return ()
    listed = config_values.container(world, "list", world.m.site(world.m.statement))
    given = [placed(it.value, config_values.site_of(it.span)) if it.is_known else world.m.unknown() for it in words]
    containers.fill(world.m, listed, [placed(world.m.entry, None), *given])
    return (listed,)
