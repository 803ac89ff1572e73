"""Which config file a run reads, and which others the script could be given."""

from __future__ import annotations

from collections.abc import Hashable
from fnmatch import fnmatchcase
from functools import partial

from dllint.configs.catalogue import Catalogue
from dllint.configs.nodes import Unresolved
from dllint.interpreter import strings
from dllint.interpreter.gaps import gap_of
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import Const, Obj, Site, Value, join, objects, only_constant, usual
from dllint.simulation import config_values, datasets
from dllint.simulation.facts import Offer, Way
from dllint.simulation.world import World

SUFFIXES = (".yaml", ".yml", ".json", ".toml")
_SMALL_BYTES = 64 << 10


def path_of(source: Value) -> Value:
    """The path behind an open file, or behind the text that was read from one."""
    paths = []
    for atom in source:
        is_read = isinstance(atom, Obj) and atom.kind in ("file", "text", "lines")
        made = (atom.origin or atom) if is_read and isinstance(atom, Obj) else None
        if made is not None and made.parent is not None:
            paths.append(path_of((made.parent,)))
        else:
            paths.append(made.args.get(0, "file") if made is not None and made.args is not None else (atom,))
    return join(paths)


def path_of_text(text: Value) -> Value:
    """The same, also where the text is put together from one file's, as when a program drops each line's comment."""
    is_joined = any(not it.name.strip("*\n") for it in objects(text, "str"))
    reads = {it.origin for it in ancestry(text) if it.origin and it.kind in ("text", "lines")} if is_joined else set()
    return path_of(tuple(reads) if len(reads) == 1 else text)


def is_in_dataset(world: World) -> bool:
    """Whether a dataset's or a worker's code is running, where a file of unknown name holds samples."""
    owners = (call.function.owner for call in world.m.calls if call.function is not None)
    return world.work is not None or any(cls and datasets.is_dataset_class(cls, world.settings) for cls in owners)


def find(world: World, path: object, site: Site) -> str | None:
    if not isinstance(path, str):
        return None
    files = world.catalogue.files
    return files.find(path, world.m.entry) or files.find(path, site.file) or _only(files.ending_with(path))


def is_small(world: World, path: Value, site: Site) -> bool:
    """Whether the path is known, and leads to a file of the size of a config."""
    known = only_constant(path)
    file = known and find(world, known.value, site)
    return bool(file and (world.catalogue.files.project.data_size(file) or 0) <= _SMALL_BYTES)


def _only(files: list[str]) -> str | None:
    return files[0] if len(files) == 1 else None


def choose_file(world: World, path: Value, suffixes: tuple[str, ...], site: Site) -> str | Value:
    """The file that this run reads. Where there is none, an unknown value with the reason.

    Where users set the path, the run takes its default, and offers each other file that the path may stand for.
    """
    # A launch script or a config may name a file from its own folder.
    texts = (atom for atom in path if isinstance(atom, Const))
    places = (find(world, text.value, site) or find(world, text.value, text.site or site) for text in texts)
    known = list(dict.fromkeys(filter(None, places)))
    settable = objects(path)
    if not settable and not known:
        named = next((atom for atom in path if isinstance(atom, Const)), Const(None))
        missing = Unresolved((named.site or site).span, f"the config `{named.value}` is not in the project")
        return config_values.note_unread(world, missing)
    if not settable and len(known) == 1:
        return known[0]
    if len(path) == 1 and (included := _included(world, settable[0]) if settable else None):
        return included
    defaults = (usual((atom,)) for atom in settable)
    known += [found for default in defaults if default and (found := find(world, default.value, site))]
    pattern = strings.text_pattern(tuple(settable[:1])) if settable else ""
    flag = origin_of(path)
    question: Hashable = ("config", flag or site.span)
    if not flag and not known and world.run.open_questions:
        # It most likely comes from the config that is not known, as the path of a base does.
        return world.m.gap(f"the config is not known: {gap_of(settable[0]).reason}", site)
    ways = partial(_files_like, tuple(known), pattern, suffixes)
    chosen = world.choose(question, Offer(ways, Way(known[0], files=(known[0],)) if known else None))
    if chosen is not None:
        return str(chosen)
    cause = f"`{flag}` names it" if flag else gap_of(settable[0]).reason
    unknown = world.m.gap(f"the config is not known: {cause}", site)
    if "*" not in pattern.rpartition("/")[2] and not ways(world.catalogue):
        # The project has no file of its name, so an earlier run saved it, and it names only what other configs do.
        objects(unknown)[0].gap = gap_of(objects(unknown)[0])._replace(is_unread=True)
    return unknown


def _included(world: World, path: Obj) -> str | None:
    """For `join(dirname(config), base)`: the file that a config names, seen from that config's folder."""
    last = strings.configured_end(path)
    if last is None or last.site is None or not str(last.value).endswith(SUFFIXES):
        return None
    return world.catalogue.files.find(str(last.value), last.site.file)


def origin_of(path: Value) -> str:
    """The flag or parameter that the path is made from, if any."""
    while (parts := objects(path)) and parts[0].kind != "option":
        path = join(parts[0].sources)
    return parts[0].name if parts else ""


def _files_like(named: tuple[str, ...], pattern: str, suffixes: tuple[str, ...], catalogue: Catalogue) -> list[Way]:
    project = catalogue.files.project
    tail = "*" + pattern.rpartition("./")[2].lstrip("*/")
    found = [file for file in catalogue.files.names if file.endswith(suffixes) and "/." not in f"/{file}"]
    if ".py" in suffixes:
        found += catalogue.python_configs
    found = [file for file in found if pattern and fnmatchcase(file, tail) and not project.is_excluded(file)]
    found = [file for file in found if catalogue.mentions.may_be_config(file)]
    return [Way(file, files=(file,), is_guess=file not in named) for file in dict.fromkeys([*named, *found])]
