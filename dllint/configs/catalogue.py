"""All that is known of a project's config and launch files. Make a new one when any file changes."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from itertools import chain

from dllint.configs.deployment import Deployment
from dllint.configs.files import ConfigFiles, folders_above
from dllint.configs.mentions import Mentions
from dllint.project.files import Project

_SHARE_OF_CODE = 0.15


class Catalogue:
    def __init__(self, project: Project) -> None:
        self.files = ConfigFiles(project)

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
        return Mentions(self.files)
