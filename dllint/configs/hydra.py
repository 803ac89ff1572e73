"""Hydra's composition: defaults lists, config groups, packages and command-line overrides."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dllint.configs.files import YAML_SUFFIXES, ConfigFiles
from dllint.configs.interpolation import interpolated
from dllint.configs.limits import MAX_INCLUDE_DEPTH, MAX_INCLUDED_FILES
from dllint.configs.merging import MISSING, as_table, assigned, merged
from dllint.configs.nodes import Items, Node, Scalar, Table, Unresolved, child, items_at, nested, text_at, value_at
from dllint.configs.text import Text
from dllint.configs.yaml_reader import read_yaml_value

_HEADER = re.compile(r"\s*#[ \t]*@package[ \t]+(\S+)")
_OVERRIDE = re.compile(r"(\+\+|\+|~)?([\w./@$-]+)(?:=(.*))?", re.DOTALL)
_GLOBAL = "_global_"


class Slot(NamedTuple):
    """A place in the defaults lists for one config of a group."""

    # As a command line names it, such as `data` or `data@loaders.train`.
    key: str
    group: str
    choice: str | None


class Composed(NamedTuple):
    """Interpolations are not yet resolved."""

    tree: Node
    slots: list[Slot]
    # Those that it was composed from, the first config first.
    files: list[str]


class _Default(NamedTuple):
    """An entry of a defaults list, seen from the root."""

    group: str
    # The package where the config has no header, and whether the entry itself names it, which wins over a header.
    package: str
    names_package: bool
    # Empty where the entry names one config, and not a choice from a group.
    key: str
    choice: Node
    words: Sequence[str] = ()


@dataclass
class SearchPath:
    files: ConfigFiles
    folder: str
    # What the code has put in the ConfigStore, by group and name, each with its package if it has one.
    stored: Mapping[str, tuple[Node, str | None]] = field(default_factory=dict)

    def file(self, name: str) -> str | None:
        path = posixpath.normpath(posixpath.join(self.folder, name))
        return next((path + suffix for suffix in (*YAML_SUFFIXES, "") if path + suffix in self.files), None)

    def options(self, group: str) -> list[str]:
        """The configs in the group's folder and below."""
        prefix = posixpath.join(self.folder, group, "")
        inside = self.files.yaml_below(prefix)
        stored = [name.removeprefix(f"{group}/") for name in self.stored if name.startswith(f"{group}/")]
        return [posixpath.splitext(file[len(prefix) :])[0] for file in inside] + stored

    def load(self, name: str) -> tuple[Node, str | None] | None:
        """The config, with the package in its header."""
        if (file := self.file(name)) is None:
            return self.stored.get(name)
        tree = as_table(self.files.tree(file))
        header = None if isinstance(tree, Unresolved) else _HEADER.match(self.files.text(file).value)
        return tree, header[1] if header else None


def compose(search: SearchPath, name: Scalar, overrides: Sequence[Text] = ()) -> Composed:
    """What cannot be found or read leaves its reason in the tree, and the rest is composed."""
    composer = _Composer(search)
    values = composer.take_choices(overrides)
    tree: Node = Table(name.span)
    for package, part in reversed(composer.expand_root(name)):
        tree = merged(tree, nested(package.split(".") if package else [], part))
    for found, word in values:
        value = None if found[1] == "~" else _value(word, found)
        tree = assigned(tree, found[2].split("."), value) or tree
    return Composed(tree.without("hydra") if isinstance(tree, Table) else tree, composer.slots, composer.files)


def files_composed(search: SearchPath, name: Scalar, overrides: Sequence[Text]) -> list[str]:
    """Those that `compose` would merge."""
    composer = _Composer(search)
    composer.take_choices(overrides)
    composer.expand_root(name)
    return composer.files


def _value(word: Text, override: re.Match[str]) -> Node:
    if not word.is_known:
        return Unresolved(word.span, f"`{override[2]}` is set as the launch script runs")
    return read_yaml_value(override[3] or "", word.span)


class _Composer:
    """As in Hydra, lists are walked backwards, so that a later entry's `override` is known in time."""

    def __init__(self, search: SearchPath) -> None:
        self.search = search
        self.overridden: dict[str, Node] = {}
        self.appended: list[Node] = []
        self.slots: list[Slot] = []
        self.files: list[str] = []
        self.read = 0

    def take_choices(self, overrides: Sequence[Text]) -> list[tuple[re.Match[str], Text]]:
        """Gives the other overrides, which set values."""
        settings = [(found, word) for word in overrides if (found := _OVERRIDE.fullmatch(word.value))]
        return [(found, word) for found, word in settings if not self.takes_choice(found, word)]

    def expand_root(self, name: Scalar) -> list[tuple[str, Node]]:
        group, own_name = posixpath.split(str(name.value))
        return self.expand(_Default(group, group.replace("/", "."), False, "", name), own_name, ())

    def takes_choice(self, override: re.Match[str], word: Text) -> bool:
        """Whether the override is about a config group, as opposed to a value."""
        sign, key, written = override.groups()
        if (written or "").startswith("{") or not self.search.options(key.partition("@")[0]):
            return False
        choice = Scalar(word.span, None) if sign == "~" else _value(word, override)
        if sign == "+":
            self.appended.append(Table(word.span, {key: choice}))
        elif not isinstance(choice, Unresolved):
            self.overridden[key] = choice
        return True

    def expand(self, default: _Default, name: str, chain: tuple[str, ...]) -> list[tuple[str, Node]]:
        """Each part that the config brings, with its package, last first."""
        path = posixpath.join(default.group, name)
        self.read += 1
        if path in chain or len(chain) > MAX_INCLUDE_DEPTH or self.read > MAX_INCLUDED_FILES:
            cause = "includes itself" if path in chain else "includes too many configs"
            return [(default.package, Unresolved(default.choice.span, f"the config `{path}` {cause}"))]
        if (loaded := self.search.load(path)) is None:
            if "optional" in default.words or path.startswith("hydra/"):
                return []
            cause = (
                f"`{default.key}` must be chosen" if name == MISSING else f"the config `{path}` is not in the project"
            )
            return [(default.package, Unresolved(default.choice.span, cause))]
        tree, header = loaded
        self.files += filter(None, [self.search.file(path)])
        package = default.package
        if header is not None and not default.names_package:
            package = _package("", header.replace("_group_", default.group.replace("/", ".")).replace("_name_", name))
        entries = [*items_at(tree, "defaults")] if isinstance(child(tree, "defaults"), Items) else []
        content = tree.without("defaults") if isinstance(tree, Table) and entries else tree
        if not any(text_at(entry) == "_self_" for entry in entries):
            entries.append(Scalar(tree.span, "_self_"))
        entries += [] if chain else self.appended
        listed = [_default(entry, default.group, package) for entry in entries]
        for each in listed:
            if each is not None and "override" in each.words:
                self.overridden.setdefault(each.key, each.choice)
        # A choice that depends on another waits until the rest of the list is known.
        order = sorted(range(len(listed)), key=lambda at: (_is_computed(listed[at]), -at))
        parts = {at: self.chosen(each, (*chain, path)) for at in order if (each := listed[at]) is not None}
        return [part for at in reversed(range(len(listed))) for part in parts.get(at, [(package, content)])]

    def chosen(self, default: _Default, chain: tuple[str, ...]) -> list[tuple[str, Node]]:
        if "override" in default.words:
            return []
        choice = self.overridden.get(default.key, default.choice)
        if _is_computed(default) and choice is default.choice:
            known = {slot.key: Scalar(choice.span, slot.choice) for slot in self.slots}
            unknown = Unresolved(choice.span, "it names a choice that is not known")
            choice = interpolated(text_at(choice), choice.span, lambda key: known.get(key, unknown))
        names = [str(value_at(item)) for item in items_at(choice) if value_at(item) is not None]
        if default.key:
            self.slots.append(Slot(default.key, default.group, names[0] if names else None))
        if isinstance(choice, Unresolved):
            return [] if "optional" in default.words else [(default.package, choice)]
        chosen = default._replace(choice=choice)
        return [part for name in reversed(names) for part in self.expand(chosen, name, chain)]


def _is_computed(default: _Default | None) -> bool:
    return default is not None and "${" in text_at(default.choice)


def _default(entry: Node, parent_group: str, parent_package: str) -> _Default | None:
    """None for `_self_`."""
    if isinstance(entry, Table) and entry.entries:
        written, choice = next(iter(entry.entries.items()))
        *words, target = str(written).split() or [""]
        relative, has_package, package = target.partition("@")
    elif text_at(entry) == "_self_":
        return None
    else:
        *words, target = text_at(entry).split() or [""]
        path, has_package, package = target.partition("@")
        relative, name = posixpath.split(path)
        choice = Scalar(entry.span, name or None)
    group = posixpath.normpath(posixpath.join("/", parent_group, relative)).lstrip("/")
    package = package.replace("_here_", "") if has_package else relative.strip("/").replace("/", ".")
    package = _package(parent_package, package.replace("_group_", group.replace("/", ".")))
    key = group if package == group.replace("/", ".") else f"{group}@{package or _GLOBAL}"
    return _Default(group, package, bool(has_package), key if isinstance(entry, Table) else "", choice, words)


def _package(parent: str, own: str) -> str:
    whole = ".".join(filter(None, (parent, own)))
    return whole.rpartition(_GLOBAL)[2].lstrip(".")
