"""Lists the files of a project."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dllint.project.disk import is_draft, reason
from dllint.project.file_kinds import PYTHON_SUFFIXES, is_config_file
from dllint.project.ignores import GitFailed, Ignores, ask_git
from dllint.project.patterns import Glob, is_within, posix
from dllint.project.roots import PACKAGE_MARKS

SKIPPED_FOLDERS = frozenset(
    {".dllint_cache", ".direnv", ".eggs", ".git", ".hg", ".history", ".ipynb_checkpoints", ".mypy_cache", ".nox"}
    | {".pants.d", ".pixi", ".pyenv", ".pytest_cache", ".pytype", ".ruff_cache", ".svn", ".tox", ".venv", ".vscode"}
    | {"__MACOSX", "__pycache__", "__pypackages__", "dist-packages", "node_modules", "site-packages", "venv"}
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")

# Is given each folder below the root with the names in it, parents first, and answers with its `exclude` patterns.
ExcludeIn = Callable[[str, Collection[str]], Collection[Glob]]


@dataclass
class Listing:
    """Paths are POSIX paths from the root."""

    # Python files and notebooks.
    files: list[str] = field(default_factory=list)
    # Config files, launch scripts, and container and build files.
    config_files: list[str] = field(default_factory=list)
    # Those of both that the `exclude` setting matches.
    excluded: set[str] = field(default_factory=set)
    # Each file that is a symbolic link to a file under the root, with that file.
    links: dict[str, str] = field(default_factory=dict)
    # The folders from which the repository's packages are imported once they are installed.
    package_roots: set[str] = field(default_factory=set)
    # Each folder that may not have been listed in full, with a sentence's worth of why.
    unlisted: dict[str, str] = field(default_factory=dict)
    # The temporary files of a dllint that was writing when the folder was listed, or that was killed.
    drafts: list[str] = field(default_factory=list)


def discover(
    root: Path, exclude: Collection[Glob] = (), named: Collection[str] = (), exclude_in: ExcludeIn | None = None
) -> Listing:
    """`named` paths were asked for by name, so they are listed even where they would be passed over."""
    return _Walk(root, exclude, exclude_in or (lambda folder, names: exclude)).run(named)


class _Folder(NamedTuple):
    # Empty for the root, and else its path with a slash at the end.
    prefix: str
    ignores: Ignores
    # The repository that git could not be asked about, and why.
    git_failure: tuple[str, str] | None = None


class _Walk:
    def __init__(self, root: Path, exclude: Collection[Glob], exclude_in: ExcludeIn) -> None:
        self._root = root
        self._base = posix(root).rstrip("/") + "/"
        self._exclude_in = exclude_in
        self._patterns = {"": exclude}
        self._listing = Listing()
        self._entered: set[str] = set()
        self._files: set[str] = set()

    def run(self, named: Collection[str]) -> Listing:
        self._walk("")
        for path in sorted(named):
            if path and path not in self._files and f"{path}/" not in self._entered:
                self._add_passed_over(path)
        for file in sorted(self._files):
            (self._listing.config_files if is_config_file(file) else self._listing.files).append(file)
        return self._listing

    def _walk(self, top: str) -> None:
        pending = [_Folder(top, Ignores())]
        while pending:
            folder = pending.pop()
            try:
                with os.scandir(self._base + folder.prefix) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError as error:
                if not self._is_excluded(folder.prefix[:-1]):
                    self._listing.unlisted[folder.prefix[:-1]] = f"it cannot be read: {reason(error)}"
                continue
            if folder.prefix == top or not any(mark in entries for mark in _ENVIRONMENT_MARKS):
                pending += self._visit(folder, entries)

    def _visit(self, folder: _Folder, entries: dict[str, os.DirEntry[str]]) -> Iterator[_Folder]:
        prefix, name_of_folder = folder.prefix, folder.prefix[:-1]
        if name_of_folder not in self._patterns:
            self._patterns[name_of_folder] = self._exclude_in(name_of_folder, entries)
        if self._is_excluded_data(name_of_folder, entries):
            return
        self._entered.add(prefix)
        if any(mark in entries for mark in PACKAGE_MARKS):
            self._listing.package_roots.update([name_of_folder, f"{prefix}src"])
        folder = self._with_ignores(folder, entries)
        for name, entry in entries.items():
            path, is_folder = prefix + name, entry.is_dir(follow_symlinks=False)
            if is_folder:
                if name not in SKIPPED_FOLDERS and not self._is_ignored(f"{path}/", folder):
                    yield folder._replace(prefix=f"{path}/")
            elif name.endswith(PYTHON_SUFFIXES) or is_config_file(name):
                is_file = entry.is_file(follow_symlinks=False) or os.path.isfile(entry.path)
                if is_file and not name.startswith("._") and not self._is_ignored(path, folder):
                    self._add(path, entry.is_symlink())
            elif is_draft(name):
                self._listing.drafts.append(path)

    def _is_excluded_data(self, folder: str, names: Collection[str]) -> bool:
        """Imports are followed into excluded code, but an excluded data set must not cost a walk."""
        if not self._is_excluded(folder) or not self._is_excluded(folder.rpartition("/")[0]):
            return False
        return not folder.endswith("/src") and not any(name.endswith(".py") for name in names)

    def _with_ignores(self, folder: _Folder, entries: dict[str, os.DirEntry[str]]) -> _Folder:
        if ".git" in entries:
            try:
                return _Folder(folder.prefix, ask_git(self._base + folder.prefix, folder.prefix, SKIPPED_FOLDERS))
            except GitFailed as failure:
                folder = _Folder(folder.prefix, Ignores(), (folder.prefix[:-1], str(failure)))
        if ".gitignore" in entries:
            return folder._replace(ignores=folder.ignores.with_file(folder.prefix, entries[".gitignore"].path))
        return folder

    def _is_ignored(self, path: str, folder: _Folder) -> bool:
        if not folder.ignores.has(path):
            return False
        if folder.git_failure:
            repository, cause = folder.git_failure
            why = f"git could not list it ({cause}), so tracked files that match .gitignore are left out"
            self._listing.unlisted[repository] = why
        return True

    def _add_passed_over(self, path: str) -> None:
        """With the code around it, which it may import and which a fix must not break."""
        is_folder, parts = os.path.isdir(self._base + path), path.split("/")
        above = ["/".join(parts[:count]) for count in range(1, len(parts))]
        tops = []
        for folder in (folder for folder in above if f"{folder}/" not in self._entered):
            names = os.listdir(self._base + folder) if os.access(self._base + folder, os.R_OK) else []
            if folder not in self._patterns:
                self._patterns[folder] = self._exclude_in(folder, names)
            if any(mark in names for mark in (*PACKAGE_MARKS, "__init__.py")) or (
                folder == above[-1] and not is_folder
            ):
                tops.append(folder)
        for folder in (*tops, *[path] * is_folder):
            if f"{folder}/" not in self._entered:
                self._walk(f"{folder}/")
        if not is_folder:
            self._add(path, os.path.realpath(self._base + path) != os.path.abspath(self._base + path))

    def _add(self, path: str, is_link: bool) -> None:
        self._files.add(path)
        if self._is_excluded(path):
            self._listing.excluded.add(path)
        if is_link:
            target, root = posix(os.path.realpath(self._base + path)), posix(os.path.realpath(self._root))
            if is_within(target, root):
                self._listing.links[path] = target[len(root) :].lstrip("/")

    def _is_excluded(self, path: str) -> bool:
        patterns = self._patterns[path if path in self._patterns else path.rpartition("/")[0]]
        return bool(path and patterns) and any(glob.matches(path, self._base) for glob in patterns)
