"""All that is known of a project's config and launch files. Make a new one when any file changes."""

from __future__ import annotations

import re
from collections import Counter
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
        self.files, self.vocabulary = ConfigFiles(project), Vocabulary(project)
        self.searches: set[tuple[str, str]] = set()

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
        return Mentions(self.files, self.vocabulary)

    @cached_property
    def python_configs(self) -> list[str]:
        """The modules that only assign, as a config does."""
        project = self.files.project
        modules = (file for file in project.files if file.endswith(".py") and not file.endswith("__init__.py"))
        codes = ((file, project.searchable(file)) for file in modules)
        return [file for file, code in codes if _PYTHON_CONFIG.search(code) and not _DEFINITION.search(code)]

    def search_code(self, word: str, pattern: str = "") -> list[str]:
        """The Python files that may define what a config names."""
        self.searches.add((word, pattern))
        return self.files.project.files_holding(word, pattern)
