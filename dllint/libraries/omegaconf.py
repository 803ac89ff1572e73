"""OmegaConf. Interpolations are resolved as a config is made, and again when untouched configs are merged."""

from __future__ import annotations

from collections.abc import Hashable

from dllint.configs.files import YAML_SUFFIXES
from dllint.configs.interpolation import Path, resolved
from dllint.configs.merging import MISSING, as_table, assigned, merged
from dllint.configs.nodes import Items, Node, Scalar, Table, Tagged, descendants
from dllint.interpreter import calls, iteration, strings
from dllint.interpreter.values import NONE, Args, Class, Obj, Site, Value, const, join, objects, only_constant, usual
from dllint.libraries import describe, registry
from dllint.simulation import command_line, config_choices, config_values, knowledge
from dllint.simulation.world import World

DICT_CONFIG = "omegaconf.DictConfig"
_RESOLVERS = "OmegaConf's resolvers"
_REGISTER = "omegaconf.register_new_resolver"
knowledge.SET_UPS[_REGISTER] = knowledge.SetUp(
    "the resolver `{}`",
    "register it at module level, or call `OmegaConf.resolve` on the config before the dataset gets it",
    "a worker fails as it reads the config",
    is_setting=True,
)
# The resolvers that another library registers, each with its key in SET_UPS.
LENT_RESOLVERS: dict[str, str] = {}

config_values.declare(DICT_CONFIG)
config_values.declare("omegaconf.ListConfig", "list")


def _function(names: str) -> str:
    return " ".join(f"omegaconf.*.{name}" for name in names.split())


def config_of(world: World, tree: Node, site: Site) -> Value:
    resolvers: dict[str, Value] = world.state.get(_RESOLVERS, {})

    def resolve(call: Tagged) -> Value:
        given = iteration.listed(world.m, config_values.to_value(world, call.content, site))
        if call.tag not in resolvers or given is None:
            return ()
        return calls.call(world.m, resolvers[call.tag], Args(site, given))

    final, called = resolved(tree, resolvers)
    made = config_values.loaded(world, final, site, DICT_CONFIG, resolve)
    world.state[DICT_CONFIG, made] = tree
    for path, sources in called.items():
        needs: list[str | tuple[Obj, Hashable]] = []
        for it in sources:
            needs += [f"{LENT_RESOLVERS.get(it, _REGISTER)} {it}"] if isinstance(it, str) else _fields_at(made, it)
        for holder, key in _fields_at(made, path):
            holder.computed = (holder.computed or {}) | {key: (holder.fields.get(key, ()), needs)}
    return made


def _fields_at(config: Value, path: Path) -> list[tuple[Obj, Hashable]]:
    for key in path[:-1]:
        config = join(it.fields.get(key, ()) for it in objects(config, "dict"))
    return [(it, key) for it in objects(config, "dict") for key in path[-1:]]


def resolved_copy(world: World, config: Value, site: Site) -> Value:
    """One that needs no resolver any more."""
    is_lazy = any(it.computed for it in config_values.dicts_in(config))
    return config_values.copied(world, config, site, DICT_CONFIG) if is_lazy else config


def _as_written(world: World, config: Value) -> Node | None:
    is_changed = any(holder.writes for holder in config_values.dicts_in(config))
    return None if is_changed else world.state.get((DICT_CONFIG, config))


@registry.function(_function("load"))
def _load(world: World, name: str, args: Args) -> Value:
    file = config_choices.choose_file(world, config_choices.path_of(args.get(0, "file_")), YAML_SUFFIXES, args.site)
    return config_of(world, as_table(world.catalogue.files.tree(file)), args.site) if isinstance(file, str) else file


@registry.function(_function("from_cli from_dotlist"))
def _from_command_line(world: World, name: str, args: Args) -> Value:
    tree: Node = Table(args.site.span)
    words = command_line.arguments(world)
    for path, value in command_line.settings(words):
        tree = assigned(tree, path, value) or tree
    return config_of(world, tree, args.site)


@registry.function(_function("create structured DictConfig ListConfig"))
def _create(world: World, name: str, args: Args) -> Value:
    given = args.get(0, "obj", "content")
    tree = config_values.to_tree(given, args.site) if given else Table(args.site.span)
    if given and not _is_template(tree):
        return structured(world, given, args.site)
    return config_of(world, tree, args.site)


def _is_template(tree: Node) -> bool:
    """Whether the code spells it out in full, and it has an interpolation."""
    leaves = [it for it in descendants(tree) if not isinstance(it, Table | Items)]
    texts = [str(it.value) for it in leaves if isinstance(it, Scalar) and it.value != MISSING]
    return len(texts) == len(leaves) and any("${" in it for it in texts)


def structured(world: World, value: Value, site: Site, depth: int = 0) -> Value:
    """A copy as a config, in which dataclasses and their instances have become dicts."""
    results: list[Value] = []
    for atom in value:
        cls = atom if isinstance(atom, Class) else atom.cls if isinstance(atom, Obj) else None
        if cls is None or not cls.all_record_fields() or depth > 8:
            results.append(config_values.copied(world, (atom,), site, DICT_CONFIG))
            continue
        made = config_values.container(world, "dict", site, DICT_CONFIG)
        for instance in objects(calls.call(world.m, (atom,), Args(site)) if atom is cls else (atom,)):
            made.fields = {key: structured(world, field, site, depth + 1) for key, field in instance.fields.items()}
        results.append((made,))
    return join(results)


@registry.function(_function("merge unsafe_merge"))
def _merge(world: World, name: str, args: Args) -> Value:
    # A splat that we cannot spell out is a list of config files, before whatever follows it.
    layers = [*args.positional, *((atom,) for atom in args.more_positional)]
    trees = [tree for layer in layers if (tree := _as_written(world, layer))]
    if trees and len(trees) == len(layers):
        whole = trees[0]
        for tree in trees[1:]:
            whole = merged(whole, tree)
        return config_of(world, whole, args.site)
    made = config_values.container(world, "dict", args.site, DICT_CONFIG)
    return _merge_into(world, made, layers, args.site)


def _merge_into(world: World, config: Obj, layers: list[Value], site: Site) -> Value:
    unseen: Value = ()
    for layer in layers:
        for source in objects(structured(world, layer, site)):
            if source.kind == "dict":
                config_values.merge_into(world, config, source)
            else:
                unseen = (source,)
    if unseen and not config.fields:
        return unseen
    if unseen:
        config_values.open_to_overrides(world, (config,), unseen)
    return (config,)


@registry.method(DICT_CONFIG, "merge_with")
def _merge_with(world: World, config: Obj, name: str, args: Args) -> Value:
    _merge_into(world, config, args.positional, args.site)
    return NONE


@registry.method(DICT_CONFIG, "merge_with_dotlist merge_with_cli")
def _merge_with_command_line(world: World, config: Obj, name: str, args: Args) -> Value:
    _merge_into(world, config, [_from_command_line(world, name, args)], args.site)
    return NONE


@registry.function(_function("to_container to_object"))
def _to_container(world: World, name: str, args: Args) -> Value:
    return config_values.copied(world, args.get(0, "cfg"), args.site)


@registry.function(_function("to_yaml"))
def _to_yaml(world: World, name: str, args: Args) -> Value:
    """Programs read the text back, to have plain dicts."""
    text = world.m.unknown(kind="str")
    world.state[config_values.DUMPED, text] = args.get(0, "cfg")
    return text


@registry.function(_function("select"))
def _select(world: World, name: str, args: Args) -> Value:
    key = usual(args.get(1, "key"))
    if key is None:
        return ()
    return config_values.at(world, args.get(0, "cfg"), str(key.value), args.site) or args.get(None, "default") or NONE


@registry.function(_function("update"))
def _update(world: World, name: str, args: Args) -> Value:
    if key := only_constant(args.get(1, "key")):
        config_values.assign(world, args.get(0, "cfg"), str(key.value).split("."), args.get(2, "value"), args.site)
    return NONE


@registry.function(_function("is_config is_dict is_list"))
def _is_config(world: World, name: str, args: Args) -> Value:
    kinds = {"is_dict": ("dict",), "is_list": ("list",)}.get(name.rpartition(".")[2], ("dict", "list"))
    value = args.get(0)
    if objects(value, "unknown", "option"):
        return ()
    return const(any(found.name.startswith("omegaconf.") for found in objects(value, *kinds)))


@registry.function(_function("register_new_resolver register_resolver"))
def _register(world: World, name: str, args: Args) -> Value:
    resolver = strings.text_pattern(args.get(0, "name"))
    world.state.setdefault(_RESOLVERS, {})[resolver] = args.get(1, "resolver")
    # It has to come after those, so they are part of setting it up.
    for site in (*world.state.get(_clear, ()), args.site):
        world.emit("set-up", site, name=f"{_REGISTER} {resolver}")
    return NONE


@registry.function(_function("clear_resolvers clear_resolver"))
def _clear(world: World, name: str, args: Args) -> Value:
    world.state.setdefault(_clear, []).extend([args.site] if world.m.path.guarded else [])
    return ()


@registry.function(_function("resolve"))
def _resolve(world: World, name: str, args: Args) -> Value:
    world.state.pop((DICT_CONFIG, args.get(0, "cfg")), None)
    for holder in config_values.dicts_in(args.get(0, "cfg")):
        if holder.computed:
            holder.computed.clear()
    return NONE


describe.unrelated(_function("set_struct set_readonly save"))
describe.plain(_function("open_dict read_write"))(lambda m, args: args.get(0))
