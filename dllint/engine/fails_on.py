"""Says on which platforms and versions of Python a finding fails."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dllint.project.hazard import Hazard
from dllint.project.settings import START_METHODS, Settings, default_start_method
from dllint.project.versions import PYTHON_VERSIONS, Version

_NAMES = {"windows": "Windows", "macos": "macOS", "linux": "Linux"}


def fails_on(hazards: Sequence[Hazard], settings: Settings) -> str:
    """Words that follow "fails on". Empty where the hazards do not depend on how or where workers start."""
    failing: dict[str, set[Version]] = {platform: set() for platform in _NAMES if platform in settings.platforms}
    chosen: set[str] = set()
    for hazard in hazards:
        for platform, versions in failing.items():
            versions.update(version for version in PYTHON_VERSIONS if _fails(hazard, platform, version, settings))
        chosen.update(hazard.start_methods if hazard.start_method_chosen else ())
    assumed = set(settings.python_versions)
    failing = {platform: versions for platform, versions in failing.items() if versions & assumed}
    if len(failing) == len(_NAMES) and len({frozenset(versions & assumed) for versions in failing.values()}) == 1:
        where = "every platform" + ("" if assumed <= failing["linux"] else _versions(failing["linux"]))
    else:
        where = _listed([_NAMES[platform] + _versions(versions) for platform, versions in failing.items()])
    if where and chosen:
        return f"{where}, since the code asks for {_methods(chosen)}"
    defaults = {default_start_method(platform, version) for platform in failing for version in assumed}
    if not where and (others := {method for hazard in hazards for method in hazard.start_methods} - defaults):
        return f"any system where workers start by {_methods(others)}"
    return where


def _fails(hazard: Hazard, platform: str, python: Version, settings: Settings) -> bool:
    # The program was run only for the assumed versions, so each of the others goes with the nearest of them.
    nearest = min(max(python, settings.python_versions[0]), settings.python_versions[-1])
    if platform not in (hazard.platforms or _NAMES) or nearest not in (hazard.python_versions or PYTHON_VERSIONS):
        return False
    if not hazard.start_methods:
        return bool(hazard.platforms or hazard.python_versions)
    if hazard.start_method_chosen:
        return platform != "windows" or "spawn" in hazard.start_methods
    return default_start_method(platform, python) in hazard.start_methods


def _versions(versions: Collection[Version]) -> str:
    (major, first), (_, last) = min(versions), max(versions)
    if len(versions) == len(PYTHON_VERSIONS):
        return ""
    if len(versions) == last - first + 1 and PYTHON_VERSIONS[-1] in versions:
        return f" from Python {major}.{first}"
    if len(versions) == last - first + 1 and PYTHON_VERSIONS[0] in versions:
        return f" before Python {major}.{last + 1}"
    return " with Python " + " or ".join(f"{major}.{minor}" for _, minor in sorted(versions))


def _methods(methods: Collection[str]) -> str:
    return " or ".join(method for method in START_METHODS if method in methods)


def _listed(items: list[str]) -> str:
    return " and ".join(items) if len(items) < 3 else f"{', '.join(items[:-1])}, and {items[-1]}"
