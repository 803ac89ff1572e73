"""What a config names in the project's code, read from its text alone. This decides which configs are worth a run."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Hashable, Iterable
from functools import cached_property

from dllint.configs.files import ConfigFiles
from dllint.configs.limits import MAX_INCLUDED_FILES

Mentioned = frozenset[Hashable]

_DEFINED = re.compile(rb"^(?:class|def) (\w+)|^@[\w.]+\((?:\w+ ?= ?)?['\"]([\w.-]+)['\"]", re.MULTILINE)
_TABLE_KEY = re.compile(rb"['\"]([\w.-]+)['\"]\]? ?[:=] ?(?:\w+\.)*[A-Z]\w+,?\r?$", re.MULTILINE)
_MAKES_LAYERS = re.compile(rb"nn\.(?:Linear|Conv|Param|Sequential|ModuleList|Embedding|LayerNorm)|Module\):")
_MAY_BE_FOR_DATA = re.compile(rb"__getitem__|__iter__|[Dd]ata_?[Ll]oader|[Tt]ransforms\b|collat")
# A word that is not a key, outside comments.
_VALUE = re.compile(r"#.*|(?<![\w./-])([\w./-]+)(?![\w./-]|['\"]?(?::\s|[ \t]*=))")
_HOLDS_DATA = re.compile(rb"__getitem__|__iter__|DataLoader\(|Dataset\(")
_TEST = re.compile(rb"^[ \t]*(?:el)?if (.*)", re.MULTILINE)
_SWITCH = re.compile(r"""(?<!\w)(\w+)['"]?[:= ]{1,3}(true|false)\b""")
_WORKERS = re.compile(r"(?i)worker\w{0,20}\W{1,4}(0\b)?")
_PATH_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".gin", ".py")


class Mentions:
    def __init__(self, files: ConfigFiles) -> None:
        self._files = files
        self._own: dict[str, tuple[Mentioned, list[str]]] = {}

    def in_all(self, text: str, files: Iterable[str], near: str) -> Mentioned:
        """Those of a command line, of files, and of the files that these lead to.

        Each name is paired with whether workers are turned off, since naming it then shows nothing.
        """
        own, included = self._read(text, near)
        return self._with_included(own, [*included, *files])

    def included_by(self, file: str) -> list[str]:
        """The other configs that it names, as it would to inherit from them."""
        return self._of_file(file)[1]

    def _with_included(self, own: Mentioned, files: list[str]) -> Mentioned:
        found, pending = set(own), list(files)
        for file in pending:
            names, included = self._of_file(file)
            found |= names
            pending += [other for other in included if other not in pending and len(pending) < MAX_INCLUDED_FILES]
        has_none = ("workers", False) in found and ("workers", True) not in found
        return frozenset((name, has_none) for name in found)

    def _of_file(self, file: str) -> tuple[Mentioned, list[str]]:
        if file not in self._own:
            text = self._files.project.searchable(file) if self._files.holds(file) else b""
            self._own[file] = self._read(text.decode(errors="replace"), file)
        return self._own[file]

    def _read(self, text: str, near: str) -> tuple[Mentioned, list[str]]:
        words = sorted(set(_VALUE.findall(text)))
        paths = (self._files.find(word, near) for word in words if word.endswith(_PATH_SUFFIXES))
        names: set[Hashable] = {word for word in words if self._is_in_code(word)}
        names.update(switch for switch in _SWITCH.findall(text.lower()) if switch[0] in self._tested)
        names.update(("workers", not zero) for zero in _WORKERS.findall(text))
        return frozenset(names), [path for path in paths if path and path != near]

    def _is_in_code(self, word: str) -> bool:
        return word.rpartition(".")[2].lower() in self._defined or word in self._compared

    @cached_property
    def _tests(self) -> str:
        """The `if` lines of the files that have to do with data."""
        codes = map(self._files.project.searchable, self._files.project.files)
        return b" ".join(test for code in codes if _HOLDS_DATA.search(code) for test in _TEST.findall(code)).decode(
            errors="replace"
        )

    @cached_property
    def _tested(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self._tests.lower()))

    @cached_property
    def _compared(self) -> frozenset[str]:
        return frozenset(re.findall(r"""(?:== ?|[(\[,] ?)['"]([\w./-]+)['"](?! ?[\])] ?[=!])""", self._tests))

    @cached_property
    def _defined(self) -> frozenset[str]:
        """Classes, functions, modules and registered names. Those of a file that only builds a model are left out."""
        project = self._files.project
        found: set[str] = set()
        for file in project.files:
            code = project.searchable(file)
            if (b"class " in code or b"def " in code) and (
                not _MAKES_LAYERS.search(code) or _MAY_BE_FOR_DATA.search(code)
            ):
                found.add(posixpath.splitext(posixpath.basename(file))[0])
                found.update(_decoded(name or registered for name, registered in _DEFINED.findall(code)))
            found.update(_decoded(_TABLE_KEY.findall(code)))
        return frozenset(name.lower() for name in found)


def _decoded(names: Iterable[bytes]) -> Iterable[str]:
    return (name.decode(errors="replace") for name in names)
