"""One run, from paths to a result."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from functools import partial

from dllint.engine.baseline import Baseline
from dllint.engine.naming import display_name
from dllint.engine.request import Request
from dllint.engine.result_cache import ResultCache
from dllint.engine.results import Finding, Result, place_order
from dllint.engine.settings_files import checked_value
from dllint.engine.targets import Target, find_targets, open_project, stdin_target
from dllint.project import disk
from dllint.project.cache import Cache
from dllint.project.errors import UsageError
from dllint.project.settings import is_reference_mode


def run(request: Request) -> Result:
    """Raises UsageError."""
    if request.upgrade_from is not None:
        return _new_after_upgrade(request, request.upgrade_from)
    total = Result(_loaders=[] if request.loaders else None)
    targets = _targets(request, total.warnings)
    while targets:
        target = targets.pop(0)  # A finished project is not kept in memory.
        files = target.files()
        if not files and not any(map(target.covers, target.project.config_files)):
            continue
        started = time.monotonic()
        _log_target(target, len(files), request)
        cache = Cache(target.project.root) if request.cache and not is_reference_mode() else None
        result = _edit(target, request, cache) if request.fix or request.add_noqa else _lint(target, request, cache)
        request.log(f"done in {time.monotonic() - started:.2f} s")
        total.findings += result.findings
        total.fixed += result.fixed
        total.changes += result.changes
        total.faults += result.faults
        total.warnings += result.warnings
        total.baselined += result.baselined
        if total._loaders is not None:
            total._loaders += result._loaders or ()
        total.files_checked += len(files)
    # A submodule that is named beside its parent is checked twice.
    distinct = {(place_order(finding), finding.end_location): finding for finding in total.findings}
    total.findings = sorted(distinct.values(), key=place_order)
    return total


def files_to_check(request: Request, warnings: list[str]) -> list[str]:
    """Their absolute paths."""
    targets = _targets(request, warnings)
    return sorted({str(target.project.root / file) for target in targets for file in target.files()})


def _targets(request: Request, warnings: list[str]) -> list[Target]:
    if request.stdin is None:
        targets = list(find_targets(request.paths, request.overrides, warnings))
    else:
        targets = [stdin_target(request.paths[0], request.stdin, request.overrides)]
    for target in targets:
        for path in target.baselines():  # A mistake is reported before any analysis or fix.
            Baseline.read(target.project, path)
        for draft in target.project.listing.drafts:
            disk.remove_if_abandoned(os.path.join(target.project.root, draft))
    return targets


def _log_target(target: Target, covered: int, request: Request) -> None:
    project = target.project
    request.log(f"project {project.root}: {len(project.files)} Python files, {len(project.config_files)} config files")
    request.log(f"{covered} files to report on, {len(project.listing.excluded)} excluded")
    for folder, settings in sorted(project.folder_settings.items()):
        request.log(f"{display_name(project.root / folder)}: {settings.describe()}")


def _new_after_upgrade(request: Request, old_version: str) -> Result:
    checked_value("target-version", old_version, "--upgrade-from")
    request = replace(request, upgrade_from=None)
    result = run(request)
    on_old = replace(request.overrides, target_versions=[old_version])
    before = run(replace(request, loaders=False, offers=False, overrides=on_old))
    known = {place_order(finding): finding for finding in before.findings}
    result.findings = [finding for finding in result.findings if _is_new(finding, known.get(place_order(finding)))]
    result.faults += (fault for fault in before.faults if fault not in result.faults)
    return result


def _is_new(finding: Finding, earlier: Finding | None) -> bool:
    """One that failed only on Windows and macOS, by spawn, is new where it now fails on Linux too."""
    if earlier is None:
        return True
    return set(earlier.start_methods) == {"spawn"} and "forkserver" in finding.start_methods


def _lint(target: Target, request: Request, cache: Cache | None) -> Result:
    stored = ResultCache(cache, target, offers=request.offers) if cache else None
    if stored and (known := stored.load(with_loaders=request.loaders)):
        request.log("nothing has changed, so the cached result is used")
        return known

    from dllint.engine.checking import lint_project
    from dllint.engine.stack import run_deep

    result = run_deep(partial(lint_project, target, request, cache))
    if stored:
        stored.save(result)
    return result


def _edit(target: Target, request: Request, cache: Cache | None) -> Result:
    known = ResultCache(cache, target).load(with_loaders=request.loaders) if cache and request.fix else None
    if known and not any(finding.fix and not finding._on_request for finding in known.findings):
        return known

    from dllint.engine.checking import edit_project
    from dllint.engine.stack import run_deep

    changed: set[str] = set()
    while True:
        result = run_deep(partial(edit_project, target, request, cache, changed))
        try:
            if request.write:
                disk.write_all({os.path.abspath(name): disk.Change(old, new) for name, old, new in result.changes})
            return result
        except disk.ChangedMeanwhile as conflict:
            # Fixes build on each other, so all are worked out again without these files.
            changed.update(conflict.paths)
            root = target.project.root
            scope = tuple(path for path in target.scope if os.path.exists(root / path))
            target = Target(open_project(root, request.overrides, scope)[0], scope)
        except OSError as error:
            name = display_name(error.filename)
            raise UsageError(f"cannot write {name}: {disk.reason(error)}; no file of its project was changed") from None
