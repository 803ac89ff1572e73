"""Where the program is meant to run: its limits and start methods, from flags, the project's files or this machine."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dllint.configs.deployment import Deployment
from dllint.configs.files import ConfigFiles
from dllint.configs.resources import Limits
from dllint.engine.configuration import Overrides
from dllint.engine.naming import display_name
from dllint.engine.targets import find_targets
from dllint.probe.limits import ResourceLimit, ResourceLimits
from dllint.project.files import Project
from dllint.project.patterns import posix
from dllint.project.settings import Settings

_OPTIONS = {"shm_size": "--shm-size", "memory": "--memory", "open_files": "--open-files"}


@dataclass(frozen=True)
class TargetProject:
    project: Project
    settings: Settings

    @classmethod
    def around(cls, scripts: Sequence[str], overrides: Overrides) -> TargetProject:
        """The project of the first script, or of the working folder. Raises UsageError for bad settings."""
        target = next(find_targets(scripts[:1] or [os.curdir], overrides, []))
        file = target.scope[0] if scripts else posixpath.join(target.scope[0], "any.py")
        return cls(target.project, target.project.settings_for(file))

    @property
    def start_methods(self) -> tuple[str, ...]:
        """Empty unless the user has said where the code must run."""
        is_stated = self.settings.start_methods_given or self.settings.platforms_given
        return self.settings.start_methods if is_stated else ()

    def is_elsewhere(self, start_method: str | None) -> bool:
        """Whether only macOS or Windows bring this method in, so that the limits on Linux say nothing of it."""
        return start_method == "spawn" and not self.settings.start_methods_given and "linux" in self.settings.platforms

    def limits(self, scripts: Sequence[str], given: dict[str, int | None], machine: ResourceLimits) -> ResourceLimits:
        """Each limit is that of its flag, or else the tightest of the places that run the script."""
        if "linux" not in self.settings.platforms:
            machine = replace(machine, shm_size=None, most_mappings=None)
        places = self._places(scripts) if None in given.values() else []
        chosen: dict[str, Any] = {}
        for name, option in _OPTIONS.items():
            value = given[name]
            stated = [limit for place in places if (limit := self._stated(place, name))]
            limit = ResourceLimit(value, option) if value else min(stated, key=lambda each: each.value, default=None)
            chosen[name] = limit or getattr(machine, name)
        is_own_shm = chosen["shm_size"] is machine.shm_size
        return replace(machine, shm_used=machine.shm_used if is_own_shm else 0, **chosen)

    def _places(self, scripts: Sequence[str]) -> list[Limits]:
        deployment, root = Deployment(ConfigFiles(self.project)), os.path.realpath(self.project.root)
        inside = [path for path in map(os.path.realpath, scripts) if path.startswith(os.path.join(root, ""))]
        files = [posix(os.path.relpath(path, root)) for path in dict.fromkeys(inside)]
        places = [place for file in files for place in deployment.limits(file)]
        return [place for place in places if not place.is_for_development] or places

    def _stated(self, place: Limits, name: str) -> ResourceLimit | None:
        if (limit := getattr(place, name)) is None:
            return None
        file, start, _ = limit.span
        where = f"{display_name(os.path.join(self.project.root, file))}:{self.project.source(file).row(start)}"
        return ResourceLimit(limit.value, f"{'the default of ' if limit.is_default else ''}{place.label}, {where}")
