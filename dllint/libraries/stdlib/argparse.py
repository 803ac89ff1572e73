"""Command-line options, whose values users can set."""

from __future__ import annotations

from dllint.interpreter import calls, containers, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import ANY, FALSE, NONE, TRUE, Args, Obj, Value, constants, join, objects, only_constant
from dllint.libraries import describe, registry
from dllint.simulation.world import World

_OPTION_GROUPS = ("add_argument_group", "add_mutually_exclusive_group", "add_subparsers", "add_parser")


@describe.plain("argparse.ArgumentParser configargparse.ArgumentParser")
def _parser(m: Machine, args: Args) -> Value:
    parser = m.obj("parser", args.site)
    parser.args = args
    return (parser,)


@registry.method("parser")
def _parser_method(world: World, receiver: Obj, name: str, args: Args) -> Value:
    m = world.m
    if name in _OPTION_GROUPS:
        return (receiver,)
    if name in ("error", "exit"):
        return m.unknown(kind="exit")
    if name == "add_argument":
        _add_option(m, receiver, args)
    elif name in ("parse_args", "parse_known_args"):
        parsed = m.obj("namespace", args.site)
        parsed.fields.update({**(receiver.members or {}), ANY: m.unknown()})
        return (parsed,) if name == "parse_args" else (containers.sequence(m, "tuple", [(parsed,), m.unknown()], None),)
    elif name == "set_defaults":
        for option in objects(join((receiver.members or {}).values()), "option"):
            option.default = ()
    return NONE


def _add_option(m: Machine, parser: Obj, args: Args) -> None:
    flags = [flag for flag in constants(join(args.positional)) if isinstance(flag, str)]
    if not flags:
        return
    flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    action = strings.text_pattern(args.get(None, "action"))
    default = args.get(None, "default") or {"store_true": FALSE, "store_false": TRUE}.get(action, NONE)
    required = not flag.startswith("-") or "required" in args.keywords
    option = calls.option(m, flag, () if required else default)
    objects(option)[0].args = args
    destination = only_constant(args.get(None, "dest"))
    parser.members = parser.members or {}
    parser.members[destination.value if destination else flag.lstrip("-").replace("-", "_")] = option
