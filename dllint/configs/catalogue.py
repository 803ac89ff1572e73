"""All that is known of a project's config and launch files. Make a new one when any file changes."""

from __future__ import annotations

from functools import cached_property

from dllint.configs.deployment import Deployment
from dllint.configs.files import ConfigFiles, folders_above
from dllint.configs.mentions import Mentions
from dllint.project.files import Project


class Catalogue:
    def __init__(self, project: Project) -> None:
        self.files = ConfigFiles(project)

    @cached_property
    def deployment(self) -> Deployment:
        return Deployment(self.files)

    @cached_property
    def folders_with_code(self) -> frozenset[str]:
        """Those with a class somewhere below them, which a folder of configs has not."""
        project = self.files.project
        holders = (file for file in project.files if b"\nclass " in project.searchable(file))
        return frozenset(folder for file in holders for folder in folders_above(file))

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.files)
