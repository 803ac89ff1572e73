"""Hydra: which config a script composes, and what `instantiate` makes of it."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from functools import partial

from dllint.configs.catalogue import Catalogue
from dllint.configs.files import folders_above
from dllint.configs.hydra import SearchPath, Slot, compose, files_composed
from dllint.configs.nodes import Node, Scalar, Table
from dllint.configs.text import Text
from dllint.interpreter import calls, containers, iteration, reflection, strings
from dllint.interpreter.bounds import CONFIG_DEPTH
from dllint.interpreter.values import (
    ANY,
    FALSE,
    NONE,
    Args,
    Obj,
    Site,
    Value,
    const,
    constants,
    external,
    join,
    objects,
    only_constant,
    present,
    usual,
)
from dllint.libraries import describe, registry
from dllint.libraries.omegaconf import LENT_RESOLVERS, config_of, resolved_copy, structured
from dllint.project.span import Span
from dllint.simulation import command_line, config_values, datasets, knowledge
from dllint.simulation.facts import Offer, Way
from dllint.simulation.world import World

_MAIN = "hydra.main"
knowledge.SET_UPS[_MAIN] = knowledge.SetUp("Hydra's job", "ask Hydra in `__init__`, and keep its answer on the dataset")
describe.about_set_up(_MAIN, "use-set-up", "hydra.*.get_original_cwd hydra.core.hydra_config.HydraConfig.get")
describe.about_set_up(_MAIN, "ask-set-up", "hydra.core.hydra_config.HydraConfig.initialized")
_RESOLVER, _RESOLVERS = "hydra.resolver", ("hydra", "now", "python_version")
LENT_RESOLVERS.update(dict.fromkeys(_RESOLVERS, _RESOLVER))
knowledge.SET_UPS[_RESOLVER] = knowledge.SetUp(
    "Hydra's resolver `{}`", "read the value in `__init__`, or call `OmegaConf.resolve` on the config first"
)

Stored = Mapping[str, tuple[Node, str | None]]

_FOLDER, _STORED = "hydra's config folder", "hydra's config store"
# Before the whole path of a config that is to be composed from its own folder.
_ELSEWHERE = "/"
_SPECIAL_KEYS = ("_target_", "_args_", "_partial_", "_recursive_", "_convert_")

knowledge.DYNAMIC_CALLERS.update(describe.each("hydra", "instantiate call get_class get_method get_object").split())


def _text(value: Value) -> str | None:
    known = usual(value)
    return known.value if known and isinstance(known.value, str) else None


def _folder(world: World, path: Value, caller: str) -> str | None:
    """A config folder is named from the file that names it. One made from `__file__` is a path from the root."""
    written = _text(path) if any(constants(path)) or objects(path) else "."
    if written is None:
        # As in `root / "configs"`, where the root is found as the program starts.
        written = strings.text_pattern(path).rpartition("*")[2].strip("/")
    if not written and objects(path):
        return None
    tried = [posixpath.join(above, written.lstrip("/")) for above in folders_above(caller)]
    folders = [posixpath.normpath(folder).removesuffix(".") for folder in tried]
    names = world.catalogue.files.names
    return next((it for it in folders if any(file.startswith(posixpath.join(it, "")) for file in names)), None)


@registry.function(_MAIN)
def _main(world: World, name: str, args: Args) -> Value:
    decorator = world.m.obj("hydra-decorator", args.site)
    decorator.args = args
    return (decorator,)


@registry.method("hydra-decorator", "__call__")
def _decorate(world: World, decorator: Obj, name: str, args: Args) -> Value:
    entry = world.m.obj("hydra-entry", args.site)
    entry.args, entry.default = decorator.args, args.get(0)
    return (entry,)


@registry.method("hydra-entry", "__call__")
def _run(world: World, entry: Obj, name: str, args: Args) -> Value:
    assert entry.args is not None
    if args.positional:
        return calls.call(world.m, entry.default, args)
    for state in (_MAIN, *(f"{_RESOLVER} {it}" for it in _RESOLVERS)):
        world.emit("set-up", args.site, name=state)
    site, config_name = entry.args.site, entry.args.get(1, "config_name") or NONE
    folder = _folder(world, entry.args.get(0, "config_path"), site.file)
    overrides: list[Text] = []
    for flag, words in command_line.flags(command_line.arguments(world)):
        is_named = flag in ("--config-name", "-cn", "--config-path", "-cp", "--config-dir", "-cd") and bool(words)
        given = const(words[0].value) if is_named and words[0].is_known else ()
        if given and flag in ("--config-name", "-cn"):
            config_name = given
        elif given and flag in ("--config-path", "-cp"):
            folder = _folder(world, given, site.file)
        overrides += words[is_named:]
    config = _composed(world, folder, config_name, overrides, site)
    return calls.call(world.m, entry.default, Args(args.site, [config]))


@registry.function("hydra.*.initialize hydra.*.initialize_config_dir hydra.*.initialize_config_module")
def _initialize(world: World, name: str, args: Args) -> Value:
    path = args.get(0, "config_path", "config_dir", "config_module")
    if name.endswith("module") and (place := reflection.find_module(world.m, _text(path) or "?", args.site)):
        world.state[_FOLDER] = place.removesuffix("__init__.py").rstrip("/")
    else:
        world.state[_FOLDER] = _folder(world, path, args.site.file)
    return NONE


@registry.function("hydra.*.compose")
def _compose(world: World, name: str, args: Args) -> Value:
    listed = iteration.listed(world.m, args.get(1, "overrides")) or ()
    overrides = [Text.standing_for(text, args.site.span) for text in map(_text, listed) if text]
    return _composed(world, world.state.get(_FOLDER), args.get(0, "config_name") or NONE, overrides, args.site, True)


def _composed(
    world: World, folder: str | None, name: Value, overrides: Sequence[Text], site: Site, is_fixed: bool = False
) -> Value:
    """`is_fixed` says that users cannot choose other configs than the code does."""
    stored: Stored = world.state.get(_STORED, {})
    if folder is None and not stored:
        return world.m.gap("Hydra's config folder is not in the project", site)
    folder, default = folder or "", _text(name)
    chosen: object = default
    if not (is_fixed and only_constant(name)):
        taken = _way(world.catalogue, folder, stored, default, default, ()) if default else None
        # A name that is not in the folder needs a `--config-path` or `--config-dir` to go with it.
        is_elsewhere = taken is not None and not taken.files and not stored and not is_fixed
        if is_elsewhere and _in_other_folders(folder, default, world.catalogue):
            taken, roots = None, partial(_in_other_folders, folder, default)
        else:
            roots = partial(_roots, folder, stored, is_fixed)
        chosen = world.choose(("hydra", folder), Offer(roots, taken, needs_news=bool(taken)))
    if not isinstance(chosen, str):
        return world.m.gap("the config is not known: it is named as the program starts", site)
    if chosen.startswith(_ELSEWHERE):
        folder, chosen = posixpath.split(chosen.removeprefix(_ELSEWHERE))
    search, root = SearchPath(world.catalogue.files, folder, stored), Scalar(site.span, chosen)
    composed = compose(search, root, overrides)
    if not is_fixed:
        given = tuple(word.value for word in overrides)
        others = partial(_options, folder, stored, chosen, given, tuple(composed.slots))
        if isinstance(option := world.choose(("hydra", folder, chosen), Offer(others, Way(None))), str):
            composed = compose(search, root, [*overrides, Text.standing_for(option, site.span)])
    return config_of(world, composed.tree, site)


def _way(catalogue: Catalogue, folder: str, stored: Stored, key: str, name: str, overrides: Sequence[str]) -> Way:
    nowhere = Span("", 0, 0)
    words = [Text.standing_for(word, nowhere) for word in overrides]
    files = files_composed(SearchPath(catalogue.files, folder, stored), Scalar(nowhere, name), words)
    return Way(key, files=tuple(files), is_guess=True)


def _roots(folder: str, stored: Stored, at_any_depth: bool, catalogue: Catalogue) -> list[Way]:
    """The configs that the script could be told to start from."""
    prefix = posixpath.join(folder, "")
    inside = [file[len(prefix) :] for file in catalogue.files.yaml_below(prefix)]
    names = [name for name in inside if at_any_depth or "/" not in name]
    names = [name for name in names if catalogue.mentions.may_be_config(prefix + name)]
    found = [_way(catalogue, folder, stored, name, name, ()) for name in names]
    return found or ([] if stored else _in_other_folders(folder, None, catalogue))


def _in_other_folders(folder: str, name: str | None, catalogue: Catalogue) -> list[Way]:
    """Those below the folder that have this name, or with no name to go by, a defaults list."""
    found = []
    for file in catalogue.files.yaml_below(posixpath.join(folder, "")):
        home, own_name = posixpath.split(file)
        is_named = name in (own_name, posixpath.splitext(own_name)[0])
        if is_named if name else isinstance(tree := catalogue.files.tree(file), Table) and "defaults" in tree.entries:
            found.append(_way(catalogue, home, {}, _ELSEWHERE + file, own_name, ()))
    return found


def _options(
    folder: str, stored: Stored, name: str, given: tuple[str, ...], slots: tuple[Slot, ...], catalogue: Catalogue
) -> list[Way]:
    """One override at a time: another config of a group, or an experiment that the defaults list leaves out."""
    search = SearchPath(catalogue.files, folder, stored)
    groups = {slot.group for slot in slots}
    overrides = [
        f"{slot.key}={option}"
        for slot in slots
        for option in search.options(slot.group)
        if option != slot.choice and posixpath.dirname(f"{slot.group}/{option}") not in groups - {slot.group}
    ]
    for path in search.options(""):
        group, _, option = path.partition("/")
        if option and group not in groups and (loaded := search.load(path)) and loaded[1] == "_global_":
            overrides.append(f"+{group}={option}")
    return [_way(catalogue, folder, stored, override, name, (*given, override)) for override in overrides]


describe.plain("hydra.*.instance")(lambda m, args: (m.obj("hydra-store", args.site),))


@registry.method("hydra-store", "store")
def _store(world: World, store: Obj, name: str, args: Args) -> Value:
    path = "/".join(filter(None, [_text(args.get(2, "group")), _text(args.get(0, "name"))]))
    tree = config_values.to_tree(structured(world, args.get(1, "node"), args.site), args.site)
    world.state[_STORED] = {**world.state.get(_STORED, {}), path: (tree, _text(args.get(3, "package")))}
    return NONE


registry.function("hydra.*.get_class hydra.*.get_method hydra.*.get_object hydra.*.get_static_method")(
    lambda world, name, args: config_values.locate(world, args.get(0, "path"), args.site)
)


@registry.function("hydra.*.instantiate hydra.*.call")
def instantiate(world: World, name: str, args: Args) -> Value:
    given = args.replacing(args.positional[1:], {key: it for key, it in args.keywords.items() if key != "config"})
    return _built(world, structured(world, args.get(0, "config"), args.site), given, 0)


def _built(world: World, value: Value, args: Args, depth: int) -> Value:
    results: list[Value] = []
    for atom in value:
        if not isinstance(atom, Obj) or depth > CONFIG_DEPTH:
            results.append((atom,))
        elif atom.kind == "dict":
            results.append(_built_dict(world, atom, args, depth))
        elif atom.kind in ("list", "tuple"):
            made = containers.copy_of(world.m, atom, args.site)
            made.fields = {key: _built(world, it, Args(args.site), depth + 1) for key, it in atom.fields.items()}
            results.append((made,))
        elif depth == 0 and atom.kind in ("unknown", "option"):
            results.append(datasets.guess_wrapper(world, args) or world.m.unknown((atom,)))
        else:
            results.append((atom,))
    return join(results)


def _built_dict(world: World, config: Obj, args: Args, depth: int) -> Value:
    m, site = world.m, args.site
    settings = config_values.entries(config)
    for key, value in args.keywords.items():
        below, above = config_values.only_dict(settings.get(key, ())), config_values.only_dict(value)
        if below and above:
            config_values.merge_into(world, below, objects(config_values.copied(world, value, site))[0])
        else:
            settings[key] = value
    is_recursive = m.assumptions.truth(present(settings.get("_recursive_", ()))) is not False
    keywords = {
        key: _built(world, value, Args(site), depth + 1) if is_recursive else resolved_copy(world, value, site)
        for key, value in settings.items()
        if key not in _SPECIAL_KEYS
    }
    if "_target_" not in settings:
        if ANY in config.fields and depth == 0:
            return config.fields[ANY]
        made = containers.copy_of(m, config, site)
        made.fields.update(keywords.items())
        return (made,)
    listed = iteration.listed(m, _built(world, settings.get("_args_", ()), Args(site), depth + 1)) or []
    call = args.replacing(args.positional or listed)
    target = config_values.locate(world, present(settings["_target_"]), site)
    if m.assumptions.truth(present(settings.get("_partial_", FALSE))):
        call, target = call.replacing([target, *call.positional]), external("functools.partial")
    return config_values.call_with(world, target, config, keywords, call)
