"""The words by which a config could choose something in the project's code, found by a search of that code's text."""

from __future__ import annotations

import posixpath
import re
from functools import cached_property

from dllint.project.files import Project

_DEFINITION = re.compile(r"^((?:@.*\n)*)(?:class|def) (\w+)(.*(?:\n(?![@\w]).*)*)", re.MULTILINE)
_ALIAS = re.compile(r"""\((?:\w+ ?= ?)?['"]([\w.-]+)['"]""")
_TABLE_ENTRY = re.compile(r"""['"]([\w.-]+)['"]\]? ?[:=] ?(?:\w+\.)*([A-Z]\w+),?\r?$""", re.MULTILINE)
_DOTTED_ENTRY = re.compile(r"""['"]([\w.-]+)['"] ?: ?['"][\w.]+\.([A-Z]\w+)['"]""")
_MAKES_LAYERS = re.compile(r"nn\.(?:Linear|Conv|Param|Sequential|ModuleList|Embedding|LayerNorm)")
_LOADS = re.compile(r"def __getitem__|def __iter__|DataLoader\(|def \w+_dataloader|Dataset\(")
_LIBRARY_BASE = re.compile(r"Dataset|DataModule|DataLoader")
_TEST = re.compile(r"^[ \t]*(?:el)?if (.*)(?=((?:\n.*){0,3}))", re.MULTILINE)
_COMPARED = re.compile(r"""(?:== ?|[(\[,] ?)['"]([\w./-]+)['"](?! ?[\])] ?[=!])""")
_WORD = re.compile(r"\w+")


class Vocabulary:
    """Case is ignored, since builders often change it."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def knows(self, word: str) -> bool:
        return _last(word) in self._defined or word in self._compared or self.is_for_loading(word)

    def is_for_loading(self, word: str) -> bool:
        """Whether it may choose a dataset, or code that builds one or a loader."""
        last = _last(word)
        return self._defined.get(last) or self._compared.get(word) or last == "dataloader"

    def is_tested(self, key: str) -> bool:
        """Whether code that loads data may branch on a setting of this name."""
        return key.lower() in self._tested

    @property
    def is_used(self) -> bool:
        return "_codes" in vars(self)

    def everything(self) -> object:
        """All that its answers rest on."""
        return sorted(self._defined.items()), sorted(self._compared.items()), sorted(self._tested)

    @cached_property
    def _codes(self) -> dict[str, str]:
        project = self._project
        return {file: project.searchable(file).decode(errors="replace") for file in project.files}

    @cached_property
    def _tests(self) -> list[tuple[str, str]]:
        """The `if` lines of the files that load data, each with the lines after it."""
        return [test for code in self._codes.values() if _LOADS.search(code) for test in _TEST.findall(code)]

    @cached_property
    def _tested(self) -> frozenset[str]:
        return frozenset(word for test, _ in self._tests for word in _WORD.findall(test.lower()))

    @cached_property
    def _compared(self) -> dict[str, bool]:
        found: dict[str, bool] = {}
        for test, body in self._tests:
            for word in _COMPARED.findall(test):
                called = re.findall(r"(\w+)\(", body.lower())
                found[word] = found.get(word) or any(map(self._defined.get, called))
        return found

    @cached_property
    def _defined(self) -> dict[str, bool]:
        """Classes, functions, modules and registered names, but for models. With whether each is for loading."""
        found: dict[str, bool] = {}
        stands_for: list[tuple[str, list[str]]] = []
        for file, code in self._codes.items():
            stands_for += [(key, [name]) for key, name in _TABLE_ENTRY.findall(code) + _DOTTED_ENTRY.findall(code)]
            names = []
            for decorators, name, body in _DEFINITION.findall(code):
                heading = body.partition(":")[0]
                loads = bool(_LOADS.search(body) or _LIBRARY_BASE.search(heading))
                if loads or not _MAKES_LAYERS.search(body):
                    found[name.lower()] = loads or found.get(name.lower(), False)
                    stands_for += [(name, _WORD.findall(heading))] if f"class {name}(" in code else []
                    stands_for += [(alias, [name]) for alias in _ALIAS.findall(decorators)]
                    names.append(name)
            stands_for.append((posixpath.splitext(posixpath.basename(file))[0], names))
        _spread(found, [(word.lower(), [name.lower() for name in names]) for word, names in stands_for])
        return found


def _spread(found: dict[str, bool], stands_for: list[tuple[str, list[str]]]) -> None:
    """A subclass, an alias or a module is for loading where something that it stands for is."""
    users: dict[str, list[str]] = {}
    for word, names in stands_for:
        for name in names:
            users.setdefault(name, []).append(word)
            if name in found:
                found.setdefault(word, False)
    loading = [name for name, loads in found.items() if loads]
    for name in loading:
        fresh = [word for word in users.get(name, ()) if not found.get(word)]
        found.update(dict.fromkeys(fresh, True))
        loading += fresh


def _last(word: str) -> str:
    return word.rpartition(".")[2].lower()
