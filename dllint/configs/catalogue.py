"""All that is known of a project's config and launch files. Make a new one when any file changes."""

from __future__ import annotations

from functools import cached_property

from dllint.configs.deployment import Deployment
from dllint.configs.files import ConfigFiles
from dllint.configs.mentions import Mentions
from dllint.project.files import Project


class Catalogue:
    def __init__(self, project: Project) -> None:
        self.files = ConfigFiles(project)

    @cached_property
    def deployment(self) -> Deployment:
        return Deployment(self.files)

    @cached_property
    def mentions(self) -> Mentions:
        return Mentions(self.files)
