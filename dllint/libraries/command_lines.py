"""Libraries that call a function with arguments from the command line: fire, typer, tyro, click and absl."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from dllint.configs.files import YAML_SUFFIXES
from dllint.interpreter import calls, construction, definitions, strings
from dllint.interpreter.machine import Flow
from dllint.interpreter.values import FALSE, NONE, Args, Atom, Class, Function, Obj, Value, constants, join, objects
from dllint.libraries import describe, registry
from dllint.simulation import command_line, config_choices, config_values, knowledge, python_configs
from dllint.simulation.knowledge import Handle, SetUp
from dllint.simulation.world import World

_ABSL_FLAGS = "absl's flags"
_ABSL_RUN, _ABSL_DEFINE = "absl.app.run", "absl.flags.DEFINE"

knowledge.HANDLES["absl-flags"] = Handle("absl's `FLAGS`", remedy="keep the values that workers need")
knowledge.SET_UPS[_ABSL_RUN] = knowledge.SET_UPS[_ABSL_DEFINE] = SetUp(
    "the value of an absl flag", "pass the value to the dataset or function that needs it"
)


@registry.function("fire.Fire typer.run tyro.cli")
def _call(world: World, name: str, args: Args) -> Value:
    results = []
    for entry in args.get(0):
        if isinstance(entry, Function):
            given = calls.open_arguments(world.m, entry)
            given.site, flags = args.site, command_line.keywords(world)
            given.keywords.update(_typer_options(world, entry))
            given.keywords.update((it.name, flags[it.name]) for it in entry.node.params if it.name in flags)
            results.append(calls.call_function(world.m, entry, given))
        elif isinstance(entry, Class) and name == "tyro.cli":
            results.append(construction.instantiate_openly(world.m, entry))
    return join(results) or world.m.unknown()


def _typer_options(world: World, command: Function) -> Iterator[tuple[str, Value]]:
    """The parameters whose default is `typer.Option(default, *flags)` or `typer.Argument(default)`."""
    for name, declared in definitions.defaults_of(world.m, command).items():
        for info in objects(declared, "unknown"):
            if info.name in ("typer.Option", "typer.Argument") and info.args is not None:
                flags = [it for it in constants(join(info.args.positional[1:])) if str(it).startswith("--")]
                flag = str(flags[0]).partition("/")[0] if flags else f"--{name.replace('_', '-')}"
                default = info.args.get(0, "default")
                default = default if len(constants(default)) == len(default) else ()
                yield name, calls.option(world.m, flag if info.name == "typer.Option" else name, default)


@registry.function("click.option click.argument")
def _declare(world: World, name: str, args: Args) -> Value:
    declaration = world.m.obj("click-option", args.site)
    declaration.args = args
    return (declaration,)


@registry.method("click-option", "__call__")
def _decorate(world: World, declaration: Obj, name: str, args: Args) -> Value:
    for function in args.get(0):
        if isinstance(function, Function) and declaration.args is not None:
            function.supplies = partial(_supply, world, declaration.args, function.supplies)
    return args.get(0)


def _supply(world: World, declared: Args, earlier: Callable[[Args], Args] | None, args: Args) -> Args:
    args = args if earlier is None else earlier(args)
    words = [word for word in constants(join(declared.positional)) if isinstance(word, str)]
    if not words or args.positional:
        return args
    flags = [word.partition("/")[0] for word in words if word.startswith("-")]
    flag = max(flags or words, key=lambda it: it.startswith("--"))
    parameter = next((word for word in words if word.isidentifier()), flag.lstrip("-").replace("-", "_")).lower()
    if len(objects(args.keywords.get(parameter, ()), "option")) < len(args.keywords.get(parameter, ())):
        return args
    left_out = () if "required" in declared.keywords or not flags else FALSE if "is_flag" in declared.keywords else NONE
    value = calls.option(world.m, flag, declared.get(None, "default") or left_out)
    if "callback" not in declared.keywords and "multiple" not in declared.keywords:
        given = command_line.keywords(world)
        value = next((given[key] for it in flags if (key := it.lstrip("-").replace("-", "_")) in given), value)
    return args.replacing([], args.keywords | {parameter: value})


@registry.function("typer_config.*.use_yaml_config")
def _typer_config(world: World, name: str, args: Args) -> Value:
    return (world.m.obj("typer-config", args.site),)


@registry.method("typer-config", "__call__")
def _read_parameters(world: World, decorator: Obj, name: str, args: Args) -> Value:
    def supply(function: Function, given: Args) -> Args:
        path = command_line.keywords(world).get("config") or calls.option(world.m, "--config", ())
        file = config_choices.choose_file(world, path, YAML_SUFFIXES, args.site)
        read = config_values.from_file(world, file, args.site)
        entries = {key: it for config in objects(read, "dict") for key, it in config_values.entries(config).items()}
        taken = {it.name: entries[it.name] for it in function.node.params if it.name in entries}
        return given.replacing(given.positional, given.keywords | taken)

    for function in args.get(0):
        if isinstance(function, Function):
            function.supplies = partial(supply, function)
    return args.get(0)


def _absl_flags(world: World) -> Obj:
    if _ABSL_FLAGS not in world.state:
        world.state[_ABSL_FLAGS] = world.m.obj("absl-flags")
    flags: Obj = world.state[_ABSL_FLAGS]
    return flags


registry.variable("absl.flags.FLAGS")(lambda world, name: (_absl_flags(world),))


@registry.function(describe.each("absl.flags", "DEFINE_string DEFINE_integer DEFINE_float DEFINE_bool DEFINE_enum"))
@registry.function("ml_collections.*.DEFINE_config_file")
def _define(world: World, name: str, args: Args) -> Value:
    holder = world.m.obj("absl-flag", args.site)
    holder.name, holder.args = name, args
    world.emit("set-up", args.site, name=f"{_ABSL_DEFINE} {strings.text_pattern(args.get(0, 'name'))}")
    world.state[_ABSL_FLAGS, strings.text_pattern(args.get(0, "name"))] = holder
    return (holder,)


@registry.attribute("absl-flags")
def _flag(world: World, flags: Obj, name: str) -> Value:
    holder = world.state.get((_ABSL_FLAGS, name))
    return _value(world, holder, "value") if holder else ()


@registry.attribute("absl-flag", "value")
def _value(world: World, holder: Obj, name: str) -> Value:
    assert holder.args is not None
    args, flag = holder.args, strings.text_pattern(holder.args.get(0, "name"))
    # Where the flags are sent, a worker that is not forked never starts.
    if world.work and world.simulating and not objects(tuple(it.atom for it in world.simulating.sent), "absl-flags"):
        for state in (_ABSL_RUN, f"{_ABSL_DEFINE} {flag}"):
            world.emit("use-set-up", world.m.site(world.m.statement), name=state)
    if not holder.default:
        holder.default = command_line.keywords(world).get(flag) or calls.option(
            world.m, f"--{flag}", args.get(1, "default")
        )
        if holder.name.endswith("config_file"):
            module = python_configs.as_module(world, holder.default, args.site)
            holder.default = calls.call_method(world.m, module, "get_config", Args(args.site))
    return holder.default


@registry.function("absl.flags.FLAGS")
def _parse_flags(world: World, name: str, args: Args) -> Value:
    world.emit("set-up", args.site, name=_ABSL_RUN)
    return ()


registry.method("absl-flags", "__call__ mark_as_parsed")(lambda world, it, name, args: _parse_flags(world, name, args))


@registry.function(_ABSL_RUN)
def _run(world: World, name: str, args: Args) -> Value:
    world.emit("set-up", args.site, name=_ABSL_RUN)
    return calls.call(world.m, args.get(0, "main"), Args(args.site, [world.m.unknown()]))


describe.plain("typer.Typer")(lambda m, args: (m.obj("typer-app", args.site),))


@registry.method("typer-app", "command")
def _command(world: World, app: Obj, name: str, args: Args) -> Value:
    adder = world.m.obj("typer-command", args.site)
    adder.parent = app
    return (adder,)


@registry.method("typer-command", "__call__")
def _add_command(world: World, adder: Obj, name: str, args: Args) -> Value:
    assert adder.parent is not None
    adder.parent.default += args.get(0)
    return args.get(0)


@registry.method("typer-app", "__call__")
def _run_a_command(world: World, app: Obj, name: str, args: Args) -> Value:
    def run(command: Atom) -> Flow:
        with world.m.inside(world.m.step("branch", args.site)):
            _call(world, "typer.run", args.replacing([(command,)], {}))
        return Flow.NEXT

    world.m.alternatives([None, *(partial(run, command) for command in app.default)])
    return world.m.unknown()
