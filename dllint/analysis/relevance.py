"""Decides from text alone which files and names can matter, so that the rest is parsed only if a value leads there."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterable
from typing import NamedTuple

from dllint.analysis.tables import frameworks, processes
from dllint.interpreter.imports import Imports
from dllint.interpreter.outline import Block, class_headers, uses
from dllint.interpreter.reach import Reach, Reached
from dllint.project.files import Project

_EXCEPTIONS = [
    name for name, found in vars(builtins).items() if isinstance(found, type) and issubclass(found, Exception)
]
_SHADOWING = re.compile(rb"class[ \t]+(?:%b)[ \t]*\(" % "|".join(_EXCEPTIONS).encode())
_DATASET_WORD = re.compile(rb"(?i)data|set\b|feeder|corpus|loader|folder")
# Not `test_*.py`, which in research code is the evaluation script.
_TEST_FILE = re.compile(r"(?:^|/)(?:tests/|unit_?tests?/|test/test_|conftest\.py$)")
_HINTS = (b"ataset", b"DATASET")
_SETTERS = ("set_start_method", "set_sharing_strategy")


class Seeds(NamedTuple):
    """The library names that one file mentions, and the text that they were found in."""

    loaders: set[bytes]
    processes: set[bytes]
    settings: set[bytes]
    defines_dataset: bool
    shadows_builtin: bool
    text: bytes


class Relevance(NamedTuple):
    # The files that lead to a loader, with the names there that do, and those of them that are run as scripts.
    entries: dict[str, frozenset[bytes]]
    scripts: tuple[str, ...]
    # Top-level definitions that lead to a loader, callers before what they call.
    definitions: tuple[tuple[str, str], ...]
    datasets: tuple[tuple[str, str], ...]
    followed: frozenset[str]
    # Files whose top-level code leads to a loader or starts processes, and those where it configures multiprocessing.
    active: frozenset[str]
    configuring: frozenset[str]
    shadowing: tuple[str, ...]


def _by_name(dotted: Iterable[str]) -> dict[bytes, set[bytes]]:
    libraries: dict[bytes, set[bytes]] = {}
    for name in dotted:
        parts = (
            name.removeprefix("torch.").encode().split(b".") if "multiprocessing" in name else name.encode().split(b".")
        )
        libraries.setdefault(parts[-1], set()).add(parts[0])
    return libraries


def is_test_file(file: str) -> bool:
    return _TEST_FILE.search(file) is not None


class Surveyor:
    def __init__(self, project: Project, imports: Imports) -> None:
        self._project, self._imports = project, imports
        self.reach = Reach(project, imports)
        self._seeds: dict[str, Seeds] = {}
        trainers = (name for name, trainer in frameworks.TRAINERS.items() if not trainer.wraps)
        self._loader_names = _by_name([*frameworks.FACTORIES, *frameworks.DATA_MODULE_FACTORIES, *trainers])
        self._process_names = _by_name(processes.LAUNCHERS)
        self._everywhere = {b"DataLoader", *_by_name(project.settings.loader_factories)}
        self._bases = {*_by_name(project.settings.dataset_bases), *map(str.encode, frameworks.DATASET_REGISTRIES)}
        self._libraries = frozenset().union(*self._loader_names.values(), *self._process_names.values())
        self._offered: dict[frozenset[bytes], list[set[bytes]]] = {}
        # Each search of a whole project takes a while, and most bases have one of these in their names.
        self._base_hints = {next((hint for hint in _HINTS if hint in base), base) for base in (*_HINTS, *self._bases)}

    def forget(self, file: str) -> bool:
        """Answers whether the file's imports may now lead elsewhere."""
        before, old = self._imports.lines(file), self._seeds.pop(file, None)
        self._imports.forget(file)
        texts = (old.text if old else b"", self._seeds_of(file).text)
        changed = before != self._imports.lines(file) or any(b"sys.path" in text for text in texts)
        if changed:
            self._imports.forget_places()
        self.reach.forget(file, imports_changed=changed)
        return changed

    def _seeds_of(self, file: str) -> Seeds:
        if file not in self._seeds:
            text, lines = self._project.searchable(file), self._imports.lines(file)
            absolute = ".".join([f"{line.module}.{line.name}" for line in lines if not line.level])
            imported = absolute.encode().split(b".")
            libraries = self._libraries.intersection(imported)
            libraries |= {b"lightning"} if b"pytorch_lightning" in imported else set()
            found = [{name for name in names if name in text} for names in self._names_from(libraries)]
            found.append({name.encode() for name in _SETTERS if name.encode() in text} if b"set_s" in text else set())
            for names in filter(None, found):
                names |= {line.alias.encode() for line in lines if line.alias and line.name.encode() in names}
            dataset, shadows = self._may_define_dataset(text), _SHADOWING.search(text) is not None
            self._seeds[file] = Seeds(found[0], found[1], found[2], dataset, shadows, text)
        return self._seeds[file]

    def _names_from(self, libraries: frozenset[bytes]) -> list[set[bytes]]:
        """Those of loaders, and of launchers, that a file which imports these libraries may use."""
        if libraries not in self._offered:
            loaders, launchers = (
                {name for name, owners in table.items() if not owners.isdisjoint(libraries)}
                for table in (self._loader_names, self._process_names)
            )
            self._offered[libraries] = [loaders | self._everywhere, launchers]
        return self._offered[libraries]

    def _may_define_dataset(self, text: bytes) -> bool:
        indexed = b"__getitem__" in text
        if indexed and b"def __len__" in text:
            return True
        if not (indexed or any(hint in text for hint in self._base_hints)):
            return False
        headers = b" ".join(class_headers(text))
        return any(word in headers for word in (b"Dataset", b"datasets.", b"Folder", *self._bases))

    def _is_dataset(self, file: str, block: Block, bases: set[bytes]) -> bool:
        if block.kind != "class":
            return False
        words = block.header_words
        if any(word in bases or word in self._bases or word.endswith((b"Dataset", b"Folder")) for word in words):
            return True
        if b"datasets." in block.header:
            return True
        text = self._project.searchable(file)
        shaped = b"def __getitem__" in block.text and b"def __len__" in block.text
        named = _DATASET_WORD.search(block.names[0] + b" " + file.encode(errors="replace"))
        return shaped and named is not None and (b"torch" in text or b"numpy" in text)

    def _runs_code(self, file: str, leading: set[bytes]) -> bool:
        """Whether a file whose top-level statements lead to no loader may still reach one as it is run."""
        blocks = self.reach.blocks(file)
        defined = {name for block in blocks for name in block.names}
        return any(
            block.kind == "guard"
            or not defined.isdisjoint(block.decorators)
            or any(uses(line, name) for line in block.class_statements() for name in leading if name in line)
            for block in blocks
        )

    def is_mentioned(self, file: str, name: str) -> bool:
        """Whether the rest of its file, or a file that imports that one, names a top-level definition."""
        word = name.encode()
        importers = {importer for importer, _, _ in self.reach.importers(file)}
        if any(word in self._project.searchable(importer) for importer in importers):
            return True
        return any(block.uses(word) and block.names != [word] for block in self.reach.blocks(file))

    def is_called(self, file: str, name: str) -> bool:
        """Whether the project's own code, tests apart, calls a top-level name."""
        call = name.encode() + b"("
        users = [file, *(importer for importer, _, _ in self.reach.importers(file) if not is_test_file(importer))]
        blocks = (block for user in users for block in self.reach.blocks(user))
        return any(call in block.text and block.names != [name.encode()] for block in blocks)

    def survey(self, everything: bool = False) -> Relevance:
        """With `everything`, no file is skipped, which must give the same findings more slowly."""
        seeds = {file: self._seeds_of(file) for file in self._project.files}
        loaders = self.reach.spread({file: found.loaders for file, found in seeds.items() if found.loaders})
        launching = self.reach.spread({file: found.processes for file, found in seeds.items() if found.processes})
        settings = self.reach.spread({file: found.settings for file, found in seeds.items() if found.settings})
        candidates = {file: set[bytes]() for file, found in seeds.items() if found.defines_dataset}
        classes = self.reach.spread(candidates, self._is_dataset)
        makers = self.reach.spread({file: classes.names[file] for file in classes.names if classes.names[file]})
        for file in list(filter(is_test_file, loaders.blocks)):
            if b"workers" not in self._project.searchable(file):
                del loaders.blocks[file]
        active = _with_top_level_code(loaders) | _with_top_level_code(launching)
        entries = self._project.files if everything else sorted({*loaders.blocks, *active})
        followed = {
            name for found in (loaders, launching, settings, makers) for names in found.names.values() for name in names
        }
        return Relevance(
            entries={file: frozenset(loaders.names.get(file, ())) for file in entries},
            scripts=tuple(
                file for file in entries if everything or file in active or self._runs_code(file, loaders.names[file])
            ),
            definitions=_definitions(loaders)[::-1],
            datasets=tuple(sorted(found for found in _definitions(classes) if not is_test_file(found[0]))),
            followed=frozenset(name.decode() for name in followed),
            active=frozenset(active),
            configuring=frozenset(_with_top_level_code(settings)),
            shadowing=tuple(file for file, found in seeds.items() if found.shadows_builtin),
        )


def _with_top_level_code(reached: Reached) -> set[str]:
    return {file for file, blocks in reached.blocks.items() if any(block.kind == "code" for block in blocks)}


def _definitions(reached: Reached) -> tuple[tuple[str, str], ...]:
    defining = ((file, block) for file, blocks in reached.blocks.items() for block in blocks)
    return tuple((file, block.names[0].decode()) for file, block in defining if block.kind in ("def", "class"))
