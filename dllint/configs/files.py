"""A project's config, launch and container files. Each is parsed once, when it is first asked for."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from dllint.configs.limits import MAX_BYTES, TOO_LARGE
from dllint.configs.nodes import Node, Scalar, Unresolved
from dllint.configs.text import HOLE, Text
from dllint.project.files import Project
from dllint.project.source import UnreadableFile
from dllint.project.span import Span

YAML_SUFFIXES = (".yaml", ".yml")


class ConfigFiles:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.names: list[str] = project.config_files
        self._documents: dict[str, list[Node] | UnreadableFile] = {}
        self._yaml_below: dict[str, list[str]] = {}

    def __contains__(self, file: str) -> bool:
        return file in self._every_name

    def yaml_below(self, prefix: str) -> list[str]:
        if prefix not in self._yaml_below:
            self._yaml_below[prefix] = [it for it in self.names if it.startswith(prefix) and it.endswith(YAML_SUFFIXES)]
        return self._yaml_below[prefix]

    def holds(self, file: str, *words: str) -> bool:
        """Whether the file is within the size limit and has all these words. Nothing is parsed."""
        return not self._is_too_large(file) and all(self.project.holds(file, word) for word in words)

    def text(self, file: str) -> Text:
        """Raises UnreadableFile."""
        if self._is_too_large(file):
            raise UnreadableFile(file, TOO_LARGE)
        return Text.of_file(file, self.project.source(file).text)

    def documents(self, file: str) -> list[Node]:
        """A YAML file may have several, or none. Raises UnreadableFile."""
        if file not in self._documents:
            try:
                self._documents[file] = _parse(file, self.text(file).value)
            except UnreadableFile as error:
                self._documents[file] = error.with_traceback(None)
        if isinstance(found := self._documents[file], UnreadableFile):
            raise found
        return found

    def tree(self, file: str) -> Node:
        """The file's one document. Where it cannot be read, a node that gives the reason."""
        try:
            documents = self.documents(file)
        except UnreadableFile as error:
            return unreadable(error)
        if len(documents) > 1:
            return Unresolved(documents[1].span, f"{file} holds several documents")
        return documents[0] if documents else Scalar(Span(file, 0, 0), None)

    def find(self, path: str, near: str, folder: str = "") -> str | None:
        """The project's file that `near` names by this path, perhaps after a `cd` to `folder`.

        Nothing says where a program is started, so each folder above `near` is tried. Of a path that is absolute or
        begins with an unknown part, only the end can be matched.
        """
        path = path.replace("\\", "/")
        known = path.rpartition(HOLE)[2]
        parts = posixpath.normpath(known if known != path else posixpath.join(folder, path)).split("/")
        if known != path and not known.startswith("/"):
            parts = parts[1:]
        is_anchored = known == path and not path.startswith("/")
        kept = len(posixpath.normpath(path).split("/")) if is_anchored else 1
        for start in range(max(len(parts) - kept, 0) + 1):
            for above in folders_above(near):
                if (file := posixpath.normpath(posixpath.join(above, *parts[start:] or "."))) in self:
                    return file
        return None

    def ending_with(self, path: str) -> list[str]:
        """The files whose paths end with these whole parts."""
        tail = posixpath.normpath(path.rpartition(HOLE)[2]).lstrip("./")
        return [
            file for file in self._by_base_name.get(posixpath.basename(tail), ()) if f"/{file}".endswith(f"/{tail}")
        ]

    @cached_property
    def _every_name(self) -> frozenset[str]:
        return frozenset((*self.names, *self.project.files))

    @cached_property
    def _by_base_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in sorted(self._every_name):
            found[posixpath.basename(file)].append(file)
        return found

    def _is_too_large(self, file: str) -> bool:
        overlay = self.project.overlays.get(file)
        return (self.project.data_size(file) or 0 if overlay is None else len(overlay)) > MAX_BYTES


def folders_above(file: str) -> Iterator[str]:
    """From the file's own folder up to the root, which is the empty string."""
    while file:
        file = posixpath.dirname(file)
        yield file


def unreadable(error: UnreadableFile) -> Unresolved:
    return Unresolved(Span(error.file, error.offset, error.offset), f"{error.file} was not read: {error.cause}")


def _parse(file: str, text: str) -> list[Node]:
    # Imported late: most runs need one format at most, and each parser takes time to import.
    if file.endswith(".json"):
        from dllint.configs.json_reader import read_json

        return [read_json(file, text)]
    if file.endswith(".toml"):
        from dllint.configs.toml_reader import read_toml

        return [read_toml(file, text)]
    if file.endswith((".ini", ".cfg")):
        from dllint.configs.ini_reader import read_ini

        return [read_ini(file, text)]
    from dllint.configs.yaml_reader import read_yaml

    return read_yaml(file, text)
