"""gin, whose bindings give configurable functions and classes the arguments that their callers leave out."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

from dllint.configs import gin_reader
from dllint.configs.gin_reader import GinConfig
from dllint.configs.nodes import Tagged, text_at
from dllint.configs.text import Text
from dllint.interpreter import calls, iteration, reflection, strings
from dllint.interpreter.bounds import CONFIG_DEPTH
from dllint.interpreter.values import (
    ABSENT,
    NONE,
    Args,
    Class,
    Const,
    External,
    Function,
    Obj,
    Site,
    Value,
    const,
    constants,
    join,
    only_constant,
    placed,
)
from dllint.libraries import describe, registry
from dllint.simulation import config_choices, config_values, knowledge
from dllint.simulation.world import World
from dllint.syntax import nodes as n

knowledge.DYNAMIC_CALLERS.update(describe.each("gin", "parse_config_file parse_config_files_and_bindings").split())
_PARSE = "gin.parse_config"
knowledge.SET_UPS[_PARSE] = knowledge.SetUp(
    "gin's config",
    "pass the values to the dataset, or parse the config in a `worker_init_fn`",
    "this call gets no bindings in a worker",
)


@dataclass
class _State:
    config: GinConfig = field(default_factory=GinConfig)
    # Each configurable by its whole dotted name.
    known: dict[str, Value] = field(default_factory=dict)
    scope: str = ""
    # Each `with gin.config_scope(...)` that has been entered.
    blocks: dict[Site, str] = field(default_factory=dict)
    depth: int = 0
    # What `bind_parameter` gives that is not a constant, by its key.
    from_code: dict[str, Value] = field(default_factory=dict)
    # Stands for a file that is not known, which may bind anything.
    unseen: Value = ()


def _state(world: World) -> _State:
    state: _State = world.state.setdefault("gin", _State())
    return state


def _matches(selector: str, name: str) -> bool:
    return f".{name}".endswith(f".{selector}")


@registry.function("gin.*.configurable gin.*.register")
def _configurable(world: World, name: str, args: Args) -> Value:
    decorator = world.m.obj("gin-decorator", args.site)
    is_bare = any(isinstance(atom, Function | Class) for atom in args.get(0))
    decorator.args = Args(args.site) if is_bare else args
    return _decorate(world, decorator, name, args) if is_bare else (decorator,)


@registry.method("gin-decorator", "__call__")
def _decorate(world: World, decorator: Obj, name: str, args: Args) -> Value:
    assert decorator.args is not None
    for subject in args.get(0):
        if isinstance(subject, Function | Class):
            whole = _name_of(world, subject, decorator.args.get(0, "name_or_fn"), decorator.args.get(1, "module"))
            _state(world).known[whole] = (subject,)
            for function in subject.fields.get("__init__", ()) if isinstance(subject, Class) else (subject,):
                if isinstance(function, Function):
                    function.supplies = partial(_supply, world, whole, function)
    return args.get(0)


def _name_of(world: World, subject: Function | Class | External, name: Value, module: Value) -> str:
    whole = subject.name
    if not isinstance(subject, External):
        whole = f"{world.m.imports.module_name(subject.frame.module.file)}.{whole}"
    own_module, _, own_name = whole.rpartition(".")
    return f"{next(iter(constants(module)), None) or own_module}.{next(iter(constants(name)), None) or own_name}"


@registry.function("gin.*.external_configurable")
def _external(world: World, name: str, args: Args) -> Value:
    for subject in args.get(0, "fn_or_cls"):
        if isinstance(subject, Function | Class | External):
            whole = _name_of(world, subject, args.get(1, "name"), args.get(2, "module"))
            _state(world).known[whole] = (subject,)
            return _reference(world, whole, (subject,), "", args.site)
    return ()


def _reference(world: World, name: str, subject: Value, scope: str, site: Site) -> Value:
    """A callable that is given its bindings in this scope."""
    made = world.m.obj("gin-reference", site)
    made.name, made.fields["function"], made.default = name, subject, const(scope)
    return (made,)


@registry.method("gin-reference", "__call__")
def _call(world: World, reference: Obj, name: str, args: Args) -> Value:
    state = _state(world)
    outer, state.scope = state.scope, str(constants(reference.default)[0]) or state.scope
    subject = reference.fields["function"]
    functions = [it for atom in subject for it in (atom.find("__init__") if isinstance(atom, Class) else (atom,))]
    if not any(isinstance(function, Function) and function.supplies for function in functions):
        args = _supply(world, reference.name, None, args)
    result = calls.call(world.m, subject, args)
    state.scope = outer
    return result


def _supply(world: World, name: str, function: Function | None, args: Args) -> Args:
    state = _state(world)
    inside = [args.site, *(step.site for step in world.m.path.outwards())]
    entered = [name for block, name in state.blocks.items() if any(map(block.contains, inside))]
    scope = state.scope or "/".join(entered)
    applying = [
        binding
        for binding in state.config.bindings
        if binding.selector
        and _matches(_imported(state, binding.selector), name)
        and _is_in_scope(binding.scope, scope)
    ]
    bound = {binding.parameter: binding.value for binding in sorted(applying, key=lambda binding: len(binding.scope))}
    passed = [param.name for param in function.node.params[: len(args.positional)]] if function else []
    given = {key: it for key, it in args.keywords.items() if "gin.REQUIRED" not in _externals(it)}
    supplied = args.replacing(args.positional, given)
    for key, node in bound.items():
        if key not in given and key not in passed:
            if world.work is not None:
                world.emit("use-set-up", args.site, name=_PARSE)
            supplied.keywords[key] = config_values.to_value(
                world, node, args.site, "", partial(_resolve, world, args.site)
            )
    for key, value in state.from_code.items():
        own_scope, _, rest = key.rpartition("/")
        selector, _, parameter = rest.rpartition(".")
        if _matches(selector, name) and _is_in_scope(own_scope, scope) and parameter not in (*given, *passed):
            supplied.keywords[parameter] = join([supplied.keywords.get(parameter, (ABSENT,)), value])
    supplied.more_keywords = join([args.more_keywords, state.unseen])
    if function and state.config.bindings and calls.lacks_argument(function, supplied, len(args.positional)):
        world.m.note_error(args.site)
    return supplied


def _is_in_scope(wanted: str, scope: str) -> bool:
    return not wanted or f"{scope}/".startswith(f"{wanted}/")


@registry.function("gin.*.config_scope")
def _enter_scope(world: World, name: str, args: Args) -> Value:
    if isinstance(world.m.statement, n.With):
        _state(world).blocks[world.m.site(world.m.statement)] = strings.text_pattern(args.get(0, "name_or_scope"))
    return NONE


@registry.function("gin.*.bind_parameter")
def _bind(world: World, name: str, args: Args) -> Value:
    key, value = only_constant(args.get(0, "binding_key")), only_constant(args.get(1, "value"))
    if key is not None and value is not None:
        _state(world).from_code.pop(str(key.value), None)
        return _parse_text(world, name, Args(args.site, [const(f"{key.value} = {value.value!r}")]))
    if key is not None:
        _state(world).from_code[str(key.value)] = args.get(1, "value")
    else:
        _state(world).unseen = world.m.gap("the code binds a parameter of gin's", args.site)
    return NONE


def _externals(value: Value) -> list[str]:
    return [atom.name for atom in value if isinstance(atom, External)]


def _imported(state: _State, selector: str) -> str:
    first, dot, rest = selector.partition(".")
    return f"{state.config.imports.get(first, first)}{dot}{rest}" if dot else selector


def _resolve(world: World, site: Site, node: Tagged) -> Value:
    m, state, written = world.m, _state(world), text_at(node.content)
    here = config_values.site_of(node.span)
    if state.depth > CONFIG_DEPTH:
        return m.gap(f"`{written}` refers to itself", here)
    state.depth += 1
    scope, _, selector = written.rpartition("/")
    if node.tag == gin_reader.MACRO:
        macros = [it.value for it in state.config.bindings if not it.selector and it.parameter == selector]
        result = config_values.to_value(world, macros[-1], site, "", partial(_resolve, world, site)) if macros else ()
    else:
        selector = _imported(state, selector)
        name = next((name for name in state.known if _matches(selector, name)), selector)
        subject = state.known.get(name) or reflection.locate(m, name, site)
        reflection.note_naming(m, placed(written, here), subject)
        result = _reference(world, name, subject, scope, site)
        result = calls.call(m, result, Args(site)) if node.tag == gin_reader.CALL else result
    state.depth -= 1
    return result or m.gap(f"the gin files do not define `{written}`", here)


@registry.function("gin.*.parse_config_file gin.*.parse_config_files_and_bindings")
def _parse_files(world: World, name: str, args: Args) -> Value:
    m, state, given = world.m, _state(world), args.get(0, "config_file", "config_files")
    paths = [given] if name.endswith("file") else iteration.listed(m, given)
    for path in [iteration.items_of(m, given, args.site)] if paths is None else paths:
        file = config_choices.choose_file(world, path, (".gin",), args.site)
        if isinstance(file, str):
            state.config.add_file(world.catalogue.files, file)
        else:
            state.unseen = file
    return _parse_text(world, name, Args(args.site, [args.get(1, "bindings") if name.endswith("bindings") else ()]))


@registry.function("gin.*.parse_config")
def _parse_text(world: World, name: str, args: Args) -> Value:
    state, given = _state(world), args.get(0, "bindings")
    world.emit("set-up", args.site, name=_PARSE)
    for text in join(iteration.listed(world.m, given) or [given]):
        if isinstance(text, Const) and isinstance(text.value, str):
            state.config.add_text(world.catalogue.files, Text.standing_for(text.value, (text.site or args.site).span))
    for module in state.config.imports.values():
        reflection.locate(world.m, module, args.site)
    if state.config.unread is not None:
        state.unseen = config_values.note_unread(world, state.config.unread)
    return NONE
