"""The public functions."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from dllint.engine.configuration import Overrides
from dllint.engine.request import Request
from dllint.engine.results import Result
from dllint.engine.run import run

StrPath = str | os.PathLike[str]


def lint_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    exclude: Sequence[str] | None = None,
    start_methods: Sequence[str] | None = None,
    platform: Sequence[str] | None = None,
    target_version: Sequence[str] | None = None,
    assume_workers: bool | None = None,
    config: StrPath | None = None,
    cache: bool = True,
) -> Result:
    """Checks files and folders as `dllint PATH...` does. Each keyword means what the flag of that name does.

    Raises UsageError for a missing path, an unknown rule or a wrong setting.
    """
    overrides = _overrides(select, ignore, exclude, start_methods, platform, target_version, assume_workers, config)
    return run(Request(_strings(paths), overrides=overrides, cache=cache))


def fix_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    unsafe_fixes: bool = False,
    write: bool = True,
    select: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    exclude: Sequence[str] | None = None,
    start_methods: Sequence[str] | None = None,
    platform: Sequence[str] | None = None,
    target_version: Sequence[str] | None = None,
    assume_workers: bool | None = None,
    config: StrPath | None = None,
    cache: bool = True,
) -> Result:
    """Repairs files and folders as `dllint --fix PATH...` does. With `write=False`, no file is changed.

    Raises UsageError as `lint_paths` does, and where a file cannot be written.
    """
    overrides = _overrides(select, ignore, exclude, start_methods, platform, target_version, assume_workers, config)
    return run(Request(_strings(paths), overrides=overrides, fix=True, unsafe=unsafe_fixes, write=write, cache=cache))


def _strings(values: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.fspath(values)] if isinstance(values, (str, os.PathLike)) else [os.fspath(value) for value in values]


def _overrides(
    select: Sequence[str] | None,
    ignore: Sequence[str],
    exclude: Sequence[str] | None,
    start_methods: Sequence[str] | None,
    platform: Sequence[str] | None,
    target_version: Sequence[str] | None,
    assume_workers: bool | None,
    config: StrPath | None,
) -> Overrides:
    return Overrides(
        select=None if select is None else _strings(select),
        ignore=_strings(ignore),
        exclude=None if exclude is None else _strings(exclude),
        start_methods=None if start_methods is None else _strings(start_methods),
        platforms=None if platform is None else _strings(platform),
        target_versions=None if target_version is None else _strings(target_version),
        assume_workers=assume_workers,
        config=_strings(config or ()),
    )
