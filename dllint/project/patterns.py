"""Paths, and the patterns for them in settings, which follow ruff's."""

from __future__ import annotations

import os
import posixpath
from fnmatch import fnmatchcase
from typing import NamedTuple


def posix(path: str | os.PathLike[str]) -> str:
    return os.fspath(path).replace(os.sep, "/")


def is_within(path: str, folder: str) -> bool:
    """For POSIX paths of the same kind. The empty folder holds every relative path."""
    return not folder or path == folder or path.startswith(folder if folder.endswith("/") else folder + "/")


class Glob(NamedTuple):
    """A pattern with no slash matches a name at any depth, and any other a path from `folder`.

    `*` matches slashes too, and a pattern that matches a folder matches all that is in it.
    """

    folder: str
    pattern: str
    negated: bool = False

    @classmethod
    def parse(cls, text: str, folder: str | os.PathLike[str]) -> Glob:
        folder = posix(folder).rstrip("/")
        pattern = text.removeprefix("!").replace("\\", "/").rstrip("/")
        if is_within(pattern, folder):
            pattern = pattern[len(folder) :]
        while pattern.startswith("../"):
            folder, pattern = posixpath.dirname(folder).rstrip("/"), f"./{pattern[3:]}".replace("./../", "../", 1)
        if "/" in pattern:
            pattern = "/" + posixpath.normpath(pattern).lstrip("/")
        return cls(folder, pattern, text.startswith("!"))

    def matches(self, path: str, root: str) -> bool:
        """`path` is a POSIX path from the absolute `root`."""
        absolute = f"{root.rstrip('/')}/{path}"
        inside = is_within(absolute, self.folder)
        below = absolute[len(self.folder) :] if inside else f"/{path}"
        if self.pattern.startswith("/"):
            forms = {self.pattern, self.pattern.replace("/**/", "/")}
            found = (inside or self.pattern.startswith("/**/")) and any(
                is_within(below, form) or fnmatchcase(below, form) or fnmatchcase(below, f"{form}/*") for form in forms
            )
        else:
            found = any(name == self.pattern or fnmatchcase(name, self.pattern) for name in below[1:].split("/"))
        return found != self.negated
