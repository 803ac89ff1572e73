"""Configs as the interpreter's own dicts, lists and constants, which remember where they are written.

A library's kind of config is a dict too, named after its class. The interpreter lets any dict be read by attribute.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dllint.configs.merging import MISSING
from dllint.configs.nodes import Items, Node, Scalar, Table, Tagged, Unresolved
from dllint.configs.yaml_reader import read_yaml_value
from dllint.interpreter import calls, containers, reflection, zeros
from dllint.interpreter.bounds import CONFIG_DEPTH
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    MAPPING_BASES,
    Args,
    Atom,
    Const,
    External,
    Gap,
    Obj,
    Site,
    Value,
    constants,
    join,
    objects,
    only_constant,
    placed,
    present,
    with_defaults,
)
from dllint.project.span import Span
from dllint.simulation import knowledge
from dllint.simulation.world import World
from dllint.syntax import nodes as n

_PYTHON_NAME = "!!python/name:"
# With a piece of YAML text, the key in a world's state of the config that it was written from.
DUMPED = "dumped config"


def site_of(span: Span) -> Site:
    return Site(span.file, n.Node(span.start, span.end))


def declare(keys: str, kind: str = "dict") -> None:
    """Libraries' classes whose instances are modelled as dicts, or as lists."""
    for key in (*keys.split(), f"builtins.{kind}"):
        knowledge.ANCESTORS[key] = (key, f"builtins.{kind}")
        MAPPING_BASES.update([key] if kind == "dict" else [])


def container(world: World, kind: str, site: Site, class_name: str = "") -> Obj:
    made = world.m.obj(kind, site)
    made.is_exact = True
    made.name = class_name.replace("DictConfig", "ListConfig") if kind != "dict" else class_name
    return made


def to_value(
    world: World, node: Node, site: Site, class_name: str = "", tagged: Callable[[Tagged], Value] | None = None
) -> Value:
    """`site` is the call that loads it. `tagged` gives the values that are the library's own."""
    m = world.m
    if isinstance(node, Scalar):
        return zeros.raised(m, place := site_of(node.span)) or placed(node.value, place)
    if isinstance(node, Unresolved):
        return m.gap(node.reason, site_of(node.span))
    if isinstance(node, Tagged):
        if node.tag.startswith(_PYTHON_NAME):
            name = placed(node.tag.removeprefix(_PYTHON_NAME), site_of(node.span))
            return locate(world, name, site)
        return (tagged and tagged(node)) or m.gap(f"dllint has no model of the tag `{node.tag}`", site_of(node.span))
    if isinstance(node, Items):
        made = container(world, "list", site, class_name)
        containers.fill(m, made, [to_value(world, item, site, class_name, tagged) for item in node.items])
        return (made,)
    made = container(world, "dict", site, class_name)
    for key, value in node.entries.items():
        made.fields[key] = count(world, key, to_value(world, value, site, class_name, tagged))
    if node.unread is not None:
        made.fields[ANY] = note_unread(world, node.unread)
    return (made,)


def count(world: World, key: object, value: Value) -> Value:
    """A positive number of workers is one that users may lower to 0. Any other value is what it is."""
    number = only_constant(value)
    if number is None or type(number.value) is not int or number.value <= 0 or "worker" not in str(key).lower():
        return value
    setting = objects(calls.option(world.m, str(key), value))[0]
    setting.is_exact, setting.site = True, number.site
    return (setting,)


def loaded(
    world: World, tree: Node, site: Site, class_name: str = "", tagged: Callable[[Tagged], Value] | None = None
) -> Value:
    """A whole config."""
    return note_unread(world, tree) if isinstance(tree, Unresolved) else to_value(world, tree, site, class_name, tagged)


def from_file(world: World, chosen: str | Value, site: Site, class_name: str = "") -> Value:
    """The config that `config_choices.choose_file` gave."""
    return loaded(world, world.catalogue.files.tree(chosen), site, class_name) if isinstance(chosen, str) else chosen


def note_unread(world: World, node: Unresolved) -> Value:
    """What was not read may have changed any loader of the run."""
    unknown = world.m.obj("unknown")
    unknown.gap = Gap(node.reason, site_of(node.span), is_unread=True)
    world.run.unread_configs.append(unknown.gap)
    return (unknown,)


def locate(world: World, name: Value, site: Site) -> Value:
    """What a dotted string names. A class or function stands for itself."""
    texts = tuple(atom for atom in name if isinstance(atom, Const) or objects((atom,), "str", "option", "unknown"))
    found = reflection.for_each_name(world.m, texts, lambda text: reflection.locate(world.m, text, site))
    return join([found, tuple(atom for atom in name if atom not in texts)])


def copied(world: World, value: Value, site: Site, class_name: str = "", depth: int = 0) -> Value:
    """A deep copy, as a library's own kind of config."""
    copies: list[Atom] = []
    for atom in containers.as_dicts(world.m, value):
        if isinstance(atom, Obj) and atom.kind in ("dict", "list", "tuple") and depth < CONFIG_DEPTH:
            made = container(world, atom.kind, site, class_name)
            made.is_exact, made.count = atom.is_exact or not atom.escaped, atom.count
            made.fields = {key: copied(world, item, site, class_name, depth + 1) for key, item in atom.fields.items()}
            atom = made
        elif class_name.startswith("omegaconf.") and constants((atom,)) == [MISSING]:
            atom = world.m.gap("the config leaves it for its user to give", site)[0]
        copies.append(atom)
    return tuple(copies)


def merge_into(world: World, target: Obj, source: Obj, depth: int = 0) -> None:
    """Dicts are merged key by key, and anything else is replaced. `source` must be a copy of the caller's own."""
    for key, value in source.fields.items():
        old = target.fields.get(key, ())
        below, above = only_dict(old), only_dict(value)
        if below and above and depth < CONFIG_DEPTH and not is_set(above, "_delete_"):
            merge_into(world, below, above, depth + 1)
            continue
        if above:
            above.fields.pop("_delete_", None)
        world.m.store(target, key, join([old, present(value)]) if old and ABSENT in value else value)
        # A worker that imports the config afresh goes without this, unless it merges the same itself.
        is_news = world.m.path.guarded and constants(with_defaults(old)) != constants(value)
        if (is_news or world.work is not None) and not target.path.guarded:
            world.m.record("write", target, key, value)


def only_dict(value: Value) -> Obj | None:
    found = objects(value) if len(value) == 1 else []
    return next((it for it in found if it.kind == "dict" or (it.cls and it.cls.is_mapping)), None)


def is_set(config: Obj, key: str) -> bool:
    return any(isinstance(atom, Const) and atom.value is True for atom in config.fields.get(key, ()))


def entries(config: Obj, *left_out: str) -> dict[str, Value]:
    return {key: value for key, value in config.fields.items() if isinstance(key, str) and key not in left_out}


def at(world: World, config: Value, path: str, site: Site) -> Value:
    """The value at a dotted path. Empty where the config is known to have none."""
    for key in path.split("."):
        found = [
            present(atom.fields.get(key) or atom.fields.get(ANY, ()))
            if atom.kind == "dict"
            else containers.get_item(world.m, (atom,), placed(int(key) if key.isdecimal() else key, None), site)
            for atom in objects(containers.as_dicts(world.m, config))
        ]
        config = join(found)
    return config


def dicts_in(value: Value) -> Iterator[Obj]:
    """Each dict in a config, outermost first."""
    found = objects(value, "dict", "list", "tuple")
    seen = set(found)
    for holder in found:
        if holder.kind == "dict":
            yield holder
        fresh = [inner for inner in objects(containers.contents(holder), "dict", "list", "tuple") if inner not in seen]
        seen.update(fresh)
        found += fresh


def open_to_overrides(world: World, config: Value, unseen: Value) -> None:
    """A file that we have not seen may set any value, and add any key."""
    for holder in list(dicts_in(config)):
        containers.open_constants(world.m, holder)
        world.m.store(holder, ANY, unseen)


def assign(world: World, config: Value, path: list[str], value: Value, site: Site) -> None:
    """Set the value at a path of keys, making the dicts on the way."""
    for key in path[:-1]:
        for holder in objects(config, "dict"):
            if key not in holder.fields:
                world.m.store(holder, key, (container(world, "dict", site, holder.name),))
        config = at(world, config, key, site)
    for holder in objects(config, "dict"):
        containers.put(world.m, holder, placed(path[-1], None), value, site)


def call_with(world: World, callee: Value, config: Obj, keywords: dict[str, Value], args: Args) -> Value:
    """Call what a config names. Keys that the config may have, unseen, may be arguments too."""
    call = Args(args.site, args.positional, keywords)
    call.more_keywords = join([args.more_keywords, config.fields.get(ANY, ())])
    return calls.call(world.m, callee, call)


def to_tree(value: Value, site: Site, depth: int = 0) -> Node:
    """The way back, for a config that the code makes and a library composes with files."""
    if known := only_constant(value):
        return Scalar((known.site or site).span, known.value)
    holder = value[0] if len(value) == 1 else None
    if isinstance(holder, External) and holder.name.endswith(".MISSING"):
        return Scalar(site.span, MISSING)
    if not isinstance(holder, Obj) or ANY in holder.fields or depth > CONFIG_DEPTH:
        return Unresolved(site.span, "the code computes it")
    if holder.kind in ("list", "tuple"):
        return Items(site.span, tuple(to_tree(item, site, depth + 1) for item in holder.fields.values()))
    if holder.kind == "dict":
        return Table(site.span, {key: to_tree(item, site, depth + 1) for key, item in entries(holder).items()})
    return Scalar(site.span, MISSING) if holder.kind == "option" else Unresolved(site.span, "the code computes it")


def parsed(world: World, value: Value) -> Value:
    """A word of the command line as the number, truth value or list that it spells."""
    word = only_constant(value)
    if word is None or word.site is None or not isinstance(word.value, str):
        return value
    return to_value(world, read_yaml_value(word.value, word.site.span), word.site)
