"""What the user asked for, in settings and flags."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field

from dllint.project.patterns import Glob
from dllint.project.versions import PYTHON_VERSIONS, Version, VersionRange

START_METHODS = ("fork", "spawn", "forkserver")
PLATFORMS = ("linux", "macos", "windows")
# Not `test_*.py`, which in research code is the evaluation script.
TEST_PATHS = ("tests", "unittest", "unittests", "unit_test", "unit_tests", "**/test/test_*", "conftest.py")


@dataclass(frozen=True)
class Settings:
    # The `start-methods` setting where `start_methods_given`, and else the defaults of the platforms and versions.
    start_methods: tuple[str, ...] = START_METHODS
    start_methods_given: bool = False
    platforms: tuple[str, ...] = PLATFORMS
    platforms_given: bool = False
    # Oldest first, and never empty.
    python_versions: tuple[Version, ...] = PYTHON_VERSIONS
    # Whether a flag changed the four above, so that they may be narrower than the project's own.
    environment_from_flags: bool = False
    # What the project's pin on torch allows.
    torch_versions: VersionRange = field(default_factory=VersionRange)
    # Whether loaders that the project pins to 0 workers are checked as if they had some.
    assume_workers: bool = False
    # POSIX paths from the project's root.
    source_roots: tuple[str, ...] = ()
    loader_factories: tuple[str, ...] = ()
    dataset_bases: tuple[str, ...] = ()
    exclude: tuple[Glob, ...] = ()
    # None means `TEST_PATHS`.
    test_paths: tuple[Glob, ...] | None = None
    # The codes of the rules that are on. None means all.
    selected: tuple[str, ...] | None = None
    # The codes of those selected by their own code or name.
    requested: tuple[str, ...] = ()
    unfixable: tuple[str, ...] = ()
    # Each pattern, with the codes that it turns off.
    per_file_ignores: tuple[tuple[Glob, tuple[str, ...]], ...] = ()
    # An absolute path.
    baseline: str | None = None
    # The least severity that fails a check.
    fail_on: str = "warning"

    def selects(self, code: str) -> bool:
        return self.selected is None or code in self.selected

    def describe(self) -> str:
        """What is assumed about where the code runs."""
        pythons = " ".join(f"{major}.{minor}" for major, minor in self.python_versions)
        assumed = f"platforms {' '.join(self.platforms)}; Python {pythons}; torch {self.torch_versions.describe()}"
        return f"{assumed}; start methods {' '.join(self.start_methods)}"


def default_start_method(platform: str, python: Version) -> str:
    if platform == "linux":
        return "fork" if python < (3, 14) else "forkserver"
    return "spawn"


def default_start_methods(platforms: Collection[str], pythons: Collection[Version]) -> tuple[str, ...]:
    used = {default_start_method(platform, python) for platform in platforms for python in pythons}
    return tuple(method for method in START_METHODS if method in used)


def is_reference_mode() -> bool:
    """With DLLINT_REFERENCE=1 no work is skipped, shared or remembered, and the output must be the same."""
    return os.environ.get("DLLINT_REFERENCE", "") not in ("", "0")
