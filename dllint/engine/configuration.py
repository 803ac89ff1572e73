"""From settings files and flags to the `Settings` of each folder."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from dllint.engine import settings_files
from dllint.engine.selection import choose, expand, named_rule
from dllint.engine.settings_files import TARGET_VERSIONS, Setting, Table
from dllint.project.errors import UsageError, suggestion
from dllint.project.file_kinds import SETTINGS_FILES
from dllint.project.patterns import Glob, is_within, posix
from dllint.project.settings import PLATFORMS, START_METHODS, Settings, default_start_methods
from dllint.project.versions import Declared, VersionRange, python_versions

_INLINE = re.compile(r"""\s*[\w.'"*/-]+\s*=""")
_ENVIRONMENT_KEYS = ("start-methods", "platform", "target-version")


@dataclass(frozen=True)
class Overrides:
    """What flags say. None leaves a setting as it is."""

    select: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    unfixable: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    extend_exclude: Sequence[str] = ()
    start_methods: Sequence[str] | None = None
    platforms: Sequence[str] | None = None
    target_versions: Sequence[str] | None = None
    assume_workers: bool | None = None
    # The empty path turns the setting off.
    baseline: str | None = None
    fail_on: str | None = None
    # Each is the path of a settings file, or one line of TOML.
    config: Sequence[str] = ()


class _Inherited(NamedTuple):
    """What a folder passes on to the folders in it."""

    table: Table
    versions: Declared
    settings: Settings


class Configuration:
    """The settings of one project, gathered as its folders are listed. Raises UsageError.

    `named` are the paths that were asked for. Wrong settings elsewhere are only worth a warning.
    """

    def __init__(self, root: Path, overrides: Overrides, named: Collection[str] = ()) -> None:
        self._root, self._overrides, self._named = root, overrides, named
        self._given_file, self._flags = _from_flags(overrides)
        # The folders whose settings differ from those of the folder above.
        self.by_folder: dict[str, Settings] = {}
        self.warnings: list[str] = []
        table = _nearest_table(root) if self._given_file is None else self._given_file
        versions = settings_files.read_versions(root, _names_in(root))
        self.by_folder[""] = self._settings(table, versions)
        self._folders = {"": _Inherited(table, versions, self.by_folder[""])}

    def enter(self, folder: str, names: Collection[str]) -> tuple[Glob, ...]:
        """Reads the settings of a folder whose parent has been entered, and gives its `exclude` patterns."""
        above = self._folders[folder] = self._folders[folder.rpartition("/")[0]]
        table, path = above.table, self._root / folder
        is_excluded = any(glob.matches(folder, posix(self._root)) for glob in above.settings.exclude)
        if is_excluded and not self._holds_named(folder):
            return above.settings.exclude
        own = settings_files.read_versions(path, names)
        versions = Declared(own.python or above.versions.python, own.torch or above.versions.torch)
        try:
            if self._given_file is None and any(name in names for name in SETTINGS_FILES):
                table = table if (found := settings_files.read_folder(path)) is None else found
            if table is not above.table or versions != above.versions:
                self.by_folder[folder] = self._settings(table, versions)
                self._folders[folder] = _Inherited(table, versions, self.by_folder[folder])
        except UsageError as error:
            if self._holds_named(folder) or any(is_within(folder, path) for path in self._named):
                raise
            self.warnings.append(str(error))
        return self._folders[folder].settings.exclude

    def combined(self) -> Settings:
        """The root's settings, with all that any folder adds to what the analysis looks for."""
        every = [self.by_folder[folder] for folder in sorted(self.by_folder)]
        return replace(
            self.by_folder[""],
            source_roots=_union(settings.source_roots for settings in every),
            loader_factories=_union(settings.loader_factories for settings in every),
            dataset_bases=_union(settings.dataset_bases for settings in every),
        )

    def _holds_named(self, folder: str) -> bool:
        return any(is_within(path, folder) for path in self._named)

    def _settings(self, own: Table, versions: Declared) -> Settings:
        overrides, table = self._overrides, own | self._flags

        def value(key: str, default: Any = ()) -> Any:
            return table[key].value if key in table else default

        select = value("select", ["ALL"])
        ignored = expand(overrides.ignore, "--ignore")
        if overrides.select is None:
            selected = choose(select, value("ignore")) - ignored
        else:
            selected = choose(select, overrides.ignore)
        platforms = tuple(platform for platform in PLATFORMS if platform in value("platform", PLATFORMS))
        pythons = tuple(version for name, version in TARGET_VERSIONS.items() if name in value("target-version"))
        pythons = pythons or python_versions(versions.python or VersionRange())
        methods = tuple(method for method in START_METHODS if method in value("start-methods"))
        exclude = [glob for key in ("exclude", "extend-exclude") if key in table for glob in _globs(table[key])]
        return Settings(
            start_methods=methods or default_start_methods(platforms, pythons),
            start_methods_given=bool(methods),
            platforms=platforms,
            platforms_given=bool(value("platform", ())),
            python_versions=pythons,
            environment_from_flags=not self._flags.keys().isdisjoint(_ENVIRONMENT_KEYS),
            torch_versions=versions.torch or VersionRange(),
            assume_workers=value("assume-workers", False),
            source_roots=self._source_roots(table["source-roots"]) if "source-roots" in table else (),
            loader_factories=tuple(value("loader-factories")),
            dataset_bases=tuple(value("dataset-bases")),
            exclude=(*exclude, *(Glob.parse(text, Path.cwd()) for text in overrides.extend_exclude)),
            test_paths=_globs(table["test-paths"]) if "test-paths" in table else None,
            selected=tuple(sorted(selected)),
            requested=tuple(sorted({rule.code for rule in map(named_rule, select) if rule})),
            unfixable=tuple(sorted(expand(value("unfixable"), "unfixable"))),
            per_file_ignores=tuple(
                (Glob.parse(pattern, table["per-file-ignores"].folder), tuple(sorted(expand(selectors, pattern))))
                for pattern, selectors in value("per-file-ignores", {}).items()
            ),
            baseline=posix(_path(table["baseline"].folder, value("baseline"))) if value("baseline") else None,
            fail_on=value("fail-on", "warning"),
        )

    def _source_roots(self, setting: Setting) -> tuple[str, ...]:
        roots = []
        for text in setting.value:
            path, where = _path(setting.folder, text), f"{setting.origin}: `source-roots`"
            if not os.path.isdir(path):
                beside = _names_in(path.parent)
                raise UsageError(f"{where}: no folder `{text}`{suggestion(path.name, beside)}")
            if path.is_relative_to(self._root):
                roots.append(posix(path.relative_to(self._root)) if path != self._root else "")
            elif (warning := f"{where}: `{text}` is outside the project, so it is not read") not in self.warnings:
                self.warnings.append(warning)
        return tuple(roots)


def _from_flags(overrides: Overrides) -> tuple[Table | None, Table]:
    """The settings file that `--config` names, if any, and the single settings that flags replace."""
    cwd = Path.cwd()
    inline = [text for text in overrides.config if _INLINE.match(text) and not os.path.exists(text)]
    files = [Path(text) for text in overrides.config if text not in inline]
    if len(files) > 1:
        raise UsageError("--config: give only one settings file")
    table: Table = {}
    for text in inline:
        table |= settings_files.checked(settings_files.parse_toml(text, "--config"), cwd, "--config")
    settings_files.checked_value("extend-exclude", list(overrides.extend_exclude), "--extend-exclude")
    flags = {
        "select": overrides.select,
        "unfixable": overrides.unfixable,
        "exclude": overrides.exclude,
        "start-methods": overrides.start_methods,
        "platform": overrides.platforms,
        "target-version": overrides.target_versions,
        "assume-workers": overrides.assume_workers,
        "baseline": overrides.baseline,
        "fail-on": overrides.fail_on,
    }
    for key, value in flags.items():
        if value is not None:
            flag = "--start-method" if key == "start-methods" else f"--{key}"
            plain = value if isinstance(value, (str, bool)) else list(value)
            table[key] = Setting(settings_files.checked_value(key, plain, flag), cwd, flag)
    return (settings_files.read_file(files[0], cwd) or {}) if files else None, table


def _nearest_table(root: Path) -> Table:
    """Outside a repository, a project with no settings takes those of a folder above it, such as the home folder."""
    for folder in (root, *root.parents):
        if (table := settings_files.read_folder(folder)) is not None:
            return table
        if os.path.exists(folder / ".git"):
            break
    return {}


def _globs(setting: Setting) -> tuple[Glob, ...]:
    return tuple(Glob.parse(text, setting.folder) for text in setting.value)


def _names_in(folder: Path) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def _path(folder: Path, text: str) -> Path:
    return Path(os.path.normpath(folder / text.replace("\\", "/")))


def _union(lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for items in lists for item in items))
