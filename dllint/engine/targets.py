"""From the paths that were given to the projects that hold them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dllint.engine.configuration import Configuration, Overrides
from dllint.engine.naming import display_name
from dllint.project.discovery import discover
from dllint.project.disk import reason
from dllint.project.errors import UsageError, suggestion
from dllint.project.file_kinds import PYTHON_SUFFIXES, is_config_file
from dllint.project.files import Project
from dllint.project.patterns import is_within, posix
from dllint.project.roots import find_root, guess_root


@dataclass(frozen=True)
class Target:
    """A project, and the paths in it that were asked for. The empty path is the whole of it."""

    project: Project
    scope: tuple[str, ...] = ("",)

    def covers(self, file: str) -> bool:
        """Files that fixes create are covered by a folder, so this cannot be a set made up front."""
        parts = file.split("/")
        folders = ("/".join(parts[:count]) for count in range(len(parts)))
        given = self.project.real_name(file) in self._names or not self._names.isdisjoint(folders)
        return given and not self.project.is_excluded(file)

    def files(self) -> list[str]:
        """The Python files and notebooks that are covered, and the config files that were named."""
        named = (file for file in self.project.config_files if file in self._names)
        return [file for file in (*self.project.files, *named) if self.covers(file)]

    def baselines(self) -> list[str]:
        """The absolute paths of those that apply to some of what is covered."""
        project = self.project
        inner = [folder for folder in project.folder_settings if any(is_within(folder, path) for path in self.scope)]
        return sorted(set(filter(None, (project.settings_for(f"{path}/").baseline for path in (*self.scope, *inner)))))

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(map(self.project.real_name, self.scope))


def find_targets(paths: Sequence[str], overrides: Overrides, warnings: list[str]) -> Iterator[Target]:
    """Every path is checked before the first project is read."""
    given = [path for text in paths if (path := _checked(text, warnings))]
    folders = {path: path if path.is_dir() else path.parent for path in given}
    roots = {folder: find_root(folder) for folder in set(folders.values())}
    guessed = sorted(guess_root(folder) for folder, root in roots.items() if root is None)
    scopes: dict[Path, set[str]] = {}
    for path, folder in folders.items():
        root = roots[folder] or next(outer for outer in guessed if folder.is_relative_to(outer))
        scopes.setdefault(root, set()).add(_from_root(path, root))
    for root in sorted(scopes):
        scope = tuple(sorted(scopes[root]))
        project, project_warnings = open_project(root, overrides, scope)
        warnings += project_warnings
        yield Target(project, scope)


def stdin_target(filename: str, content: bytes, overrides: Overrides) -> Target:
    path = Path(os.path.abspath(filename))
    root = find_root(path.parent) or guess_root(path.parent)
    file = _from_root(path, root)
    if os.path.isdir(path):
        raise UsageError(f"--stdin-filename: {filename} is a folder")
    project, _ = open_project(root, overrides, [file])
    project.set_overlay(file, content)
    return Target(project, (file,))


def open_project(root: Path, overrides: Overrides, named: Sequence[str] = ()) -> tuple[Project, list[str]]:
    """With warnings about what could not be read. Raises UsageError."""
    configuration = Configuration(root, overrides, named)
    listing = discover(root, configuration.by_folder[""].exclude, named, configuration.enter)
    warnings = configuration.warnings + [
        f"the folder {display_name(root / folder)} was not checked in full: {cause}"
        for folder, cause in sorted(listing.unlisted.items())
        if any(is_within(folder, path) or is_within(path, folder) for path in named)
    ]
    return Project(root, configuration.combined(), listing, configuration.by_folder), warnings


def _from_root(path: Path, root: Path) -> str:
    return "" if path == root else posix(path.relative_to(root))


def _checked(text: str, warnings: list[str]) -> Path | None:
    try:
        os.stat(text)
    except FileNotFoundError:
        raise UsageError(f"no such file or folder: {text}{_nearest_path(text)}") from None
    except OSError as error:
        raise UsageError(f"cannot read {text}: {reason(error)}") from None
    except ValueError:
        raise UsageError(f"not a valid path: {text}") from None
    path = Path(os.path.abspath(text))
    if path.is_dir() or (path.is_file() and (path.suffix in ("", *PYTHON_SUFFIXES) or is_config_file(path.name))):
        return path
    warnings.append(f"{text} is not Python, a notebook, a config file or a launch script, so it was not checked")
    return None


def _nearest_path(text: str) -> str:
    folder, name = os.path.split(os.path.normpath(text))
    while folder and not os.path.isdir(folder) and os.path.dirname(folder) != folder:
        folder, name = os.path.split(folder)
    try:
        hint = suggestion(name, os.listdir(folder or "."))
    except OSError:
        return ""
    return hint.replace("`", f"`{os.path.join(folder, '')}", 1)
