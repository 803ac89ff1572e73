"""Which top-level definitions can lead to a given name, found by searching text for callers."""

from __future__ import annotations

import posixpath
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from dllint.interpreter.imports import ImportLine, Imports
from dllint.interpreter.outline import Block, outline
from dllint.project.files import Project

Leads = Callable[[str, Block, set[bytes]], bool]


class Reached(NamedTuple):
    """By file, in the order found: the blocks that lead to a seed, and the names there that stand for one."""

    blocks: dict[str, list[Block]]
    names: dict[str, set[bytes]]


def mentions(file: str, block: Block, names: set[bytes]) -> bool:
    return any(name in block.text and block.uses(name) for name in names)


class Reach:
    def __init__(self, project: Project, imports: Imports) -> None:
        self._project, self._imports = project, imports
        self._outlines: dict[str, list[Block]] = {}
        self._by_last_name: dict[str, list[tuple[str, ImportLine]]] | None = None
        self._importers: dict[str, list[tuple[str, ImportLine, bool]]] = {}

    def forget(self, file: str, imports_changed: bool) -> None:
        self._outlines.pop(file, None)
        if imports_changed:
            self._by_last_name = None
            self._importers.clear()

    def blocks(self, file: str) -> list[Block]:
        if file not in self._outlines:
            self._outlines[file] = outline(self._project.searchable(file))
        return self._outlines[file]

    def spread(self, seeds: Mapping[str, set[bytes]], leads: Leads = mentions) -> Reached:
        """Start from the names given for each file, and add whatever leads to them, in that file and its importers."""
        reached = Reached({}, {file: set(names) for file, names in seeds.items()})
        pending, offered = deque(seeds), {file: set(names) for file, names in seeds.items()}
        while pending:
            file = pending.popleft()
            names = reached.names[file]
            if found := self._leading_blocks(file, names, leads):
                reached.blocks[file] = found
            fresh = names - offered.setdefault(file, set())
            offered[file] |= fresh
            for importer, seen_as in self._visible_elsewhere(file, fresh):
                if seen_as not in reached.names.setdefault(importer, set()):
                    reached.names[importer].add(seen_as)
                    if importer not in pending:
                        pending.append(importer)
        return reached

    def _leading_blocks(self, file: str, names: set[bytes], leads: Leads) -> list[Block]:
        found: list[Block] = []
        rest, latest = self.blocks(file), set(names)
        while True:
            leading = [block for block in rest if leads(file, block, latest)]
            latest = {name for block in leading for name in block.names} - names
            found += leading
            names |= latest
            if not latest:
                return found
            rest = [block for block in rest if block not in leading]

    def _visible_elsewhere(self, file: str, names: set[bytes]) -> Iterator[tuple[str, bytes]]:
        for importer, line, whole in self.importers(file) if names else ():
            text = self._project.searchable(importer)
            if whole:
                yield from ((importer, name) for name in sorted(names) if b"." + name in text)
            elif line.name == "*":
                passes_on = importer.endswith("__init__.py")
                yield from ((importer, name) for name in sorted(names) if passes_on or name in text)
            elif line.name.encode() in names:
                yield importer, (line.alias or line.name).encode()

    def importers(self, file: str) -> list[tuple[str, ImportLine, bool]]:
        """The imports of this file, each with whether it binds the module itself and not a name from it."""
        if file not in self._importers:
            stem = posixpath.basename(file.removesuffix(".py").removesuffix("/__init__"))
            found = self._importers[file] = []
            for importer, line in self._index().get(stem, ()):
                place = self._imports.resolve(importer, line.module, line.level)
                if place == file:
                    found.append((importer, line, not line.name))
                elif place is not None and line.name == stem and self._imports.submodule(place, stem) == file:
                    found.append((importer, line, True))
        return self._importers[file]

    def _index(self) -> dict[str, list[tuple[str, ImportLine]]]:
        if self._by_last_name is None:
            index = self._by_last_name = defaultdict(list)
            for file in self._project.files:
                for line in self._imports.lines(file):
                    last = line.module.rpartition(".")[2] or (file.split("/")[-1 - line.level :] or [""])[0]
                    index[last].append(entry := (file, line))
                    if line.name != last:
                        index[line.name].append(entry)
        return self._by_last_name
