"""Finds the top of the project that holds a folder."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from dllint.project.file_kinds import PYTHON_SUFFIXES, SETTINGS_FILES

# A folder with one of these is the top of a project, or of a package in a larger one.
PACKAGE_MARKS = (*SETTINGS_FILES, "setup.py", "setup.cfg")


def find_root(folder: Path) -> Path | None:
    """The top of the repository. Outside one, the outermost folder that has settings or packaging files."""
    outermost = None
    for above in (folder, *folder.parents):
        if above != folder and _holds_many_projects(above):
            break
        if os.path.exists(above / ".git"):
            return above
        if any(os.path.exists(above / name) for name in PACKAGE_MARKS):
            outermost = above
    return outermost


def guess_root(folder: Path) -> Path:
    """For a folder that `find_root` cannot place: the widest one whose code may well import from it."""
    cwd = Path.cwd()
    if cwd in folder.parents and not _holds_many_projects(cwd) and (_has_code(cwd) or _has_readme(cwd)):
        return cwd
    while _is_inner_package(folder) and not _holds_many_projects(folder.parent):
        folder = folder.parent
    return folder


def _is_inner_package(folder: Path) -> bool:
    """The top of a downloaded project may have a stray `__init__.py` too, and other projects lie beside it."""
    return os.path.exists(folder / "__init__.py") and (not _has_readme(folder) or _has_code(folder.parent))


def _has_readme(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in ("README.md", "README.rst", "requirements.txt"))


def _has_code(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and any(name.endswith(PYTHON_SUFFIXES) for name in os.listdir(folder))


def _holds_many_projects(folder: Path) -> bool:
    """The home folder and those above it, and shared ones such as /tmp."""
    if folder == folder.parent or Path(os.path.expanduser("~")).is_relative_to(folder):
        return True
    return os.path.isdir(folder) and bool(os.stat(folder).st_mode & stat.S_ISVTX)
