"""The systems on which a project may run. A program that asks which it is on is run once for each answer."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from dllint.project.settings import START_METHODS, Settings, default_start_method, default_start_methods
from dllint.project.versions import Version


class System(NamedTuple):
    platform: str
    python: Version
    # The one that is used where the program asks for none.
    start_method: str


class Split(NamedTuple):
    """The systems that are still possible, grouped by the answer that they give."""

    groups: tuple[tuple[System, ...], ...]


def assumed_by(settings: Settings) -> tuple[System, ...]:
    return _systems(settings.platforms, settings.python_versions, settings.start_methods, settings.start_methods_given)


@lru_cache(maxsize=64)
def _systems(
    platforms: tuple[str, ...], pythons: tuple[Version, ...], methods: tuple[str, ...], are_given: bool
) -> tuple[System, ...]:
    every = [System(platform, python, method) for platform in platforms for python in pythons for method in methods]
    if are_given or set(methods) != set(default_start_methods(platforms, pythons)):
        return tuple([it for it in every if it.platform != "windows" or it.start_method == "spawn"] or every)
    return tuple(it for it in every if it.start_method == default_start_method(it.platform, it.python))


def start_methods_of(systems: tuple[System, ...]) -> tuple[str, ...]:
    return tuple(method for method in START_METHODS if any(system.start_method == method for system in systems))
