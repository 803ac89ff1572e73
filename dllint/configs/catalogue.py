"""All that is known of a project's config and launch files. Make a new one when any file changes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from itertools import chain

from dllint.configs.deployment import Deployment
from dllint.configs.files import ConfigFiles, folders_above
from dllint.configs.mentions import Mentions
from dllint.configs.vocabulary import Vocabulary
from dllint.project.files import Project

_SHARE_OF_CODE = 0.15
_DEFINITION = re.compile(rb"^(?:class |def (?!get_config))|__main__", re.MULTILINE)
_PYTHON_CONFIG = re.compile(rb"dict\(|_base_|LazyCall|def get_config|^from \.", re.MULTILINE)


class Catalogue:
    def __init__(self, project: Project) -> None:
        self.files, self._vocabulary = ConfigFiles(project), Vocabulary(project)
        self._searches: dict[tuple[str, str], list[str]] = {}

    @cached_property
    def deployment(self) -> Deployment:
        return Deployment(self.files)

    @cached_property
    def folders_with_code(self) -> frozenset[str]:
        """Those where a fair share of the Python files below define classes, as few in a folder of configs do."""
        project = self.files.project
        holders = [file for file in project.files if b"\nclass " in project.searchable(file)]
        every, some = (Counter(chain.from_iterable(map(folders_above, it))) for it in (project.files, holders))
        return frozenset(folder for folder, count in some.items() if count >= _SHARE_OF_CODE * every[folder])

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.files, self._vocabulary)

    @cached_property
    def python_configs(self) -> list[str]:
        """The modules that only assign, as a config does."""
        project = self.files.project
        modules = (file for file in project.files if file.endswith(".py") and not file.endswith("__init__.py"))
        codes = ((file, project.searchable(file)) for file in modules)
        return [file for file, code in codes if _PYTHON_CONFIG.search(code) and not _DEFINITION.search(code)]

    def search_code(self, word: str, pattern: str = "") -> list[str]:
        """The Python files that may define what a config names."""
        found = self._searches[word, pattern] = self.files.project.files_holding(word, pattern)
        return found

    def answers_as(self, earlier: Catalogue, edited: Collection[str]) -> bool:
        """Whether an edit of these Python files leaves the same configs worth a run, and naming the same code."""
        if any(self.search_code(*search) != found for search, found in earlier._searches.items()):
            return False
        configs = {*self.python_configs, *earlier.python_configs}
        is_same = configs.isdisjoint(edited) and self.folders_with_code == earlier.folders_with_code
        return is_same and self._vocabulary.is_same_as(earlier._vocabulary)
