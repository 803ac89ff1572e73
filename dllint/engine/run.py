"""One run, from paths to a result."""

from __future__ import annotations

import os
from functools import partial

from dllint.engine.naming import display_name
from dllint.engine.request import Request
from dllint.engine.result_cache import ResultCache
from dllint.engine.results import Result, place_order
from dllint.engine.stack import run_deep
from dllint.engine.targets import Target, find_targets, open_project, stdin_target
from dllint.project import disk
from dllint.project.cache import Cache
from dllint.project.errors import UsageError
from dllint.project.settings import is_reference_mode


def run(request: Request) -> Result:
    total = Result()
    if request.stdin is None:
        targets = list(find_targets(request.paths, request.overrides, total.warnings))
    else:
        targets = [stdin_target(request.paths[0], request.stdin, request.overrides)]
    while targets:
        target = targets.pop(0)
        for draft in target.project.listing.drafts:
            disk.remove_if_abandoned(os.path.join(target.project.root, draft))
        covered = len(target.files())
        if not covered and not any(map(target.covers, target.project.config_files)):
            continue
        cache = Cache(target.project.root) if request.cache and not is_reference_mode() else None
        result = _fix(target, request, cache) if request.fix else _lint(target, request, cache)
        total.findings += result.findings
        total.fixed += result.fixed
        total.changes += result.changes
        total.faults += result.faults
        total.warnings += result.warnings
        total.baselined += result.baselined
        total.files_checked += covered
    # A route may lead from one project into a folder that is a project of its own.
    distinct = {(place_order(finding), finding.end_location): finding for finding in total.findings}
    total.findings = sorted(distinct.values(), key=place_order)
    return total


def _lint(target: Target, request: Request, cache: Cache | None) -> Result:
    stored = ResultCache(cache, target, request) if cache else None
    if stored and (known := stored.load()):
        return known

    from dllint.engine.checking import lint_project

    result = run_deep(partial(lint_project, target, request, cache))
    if stored:
        stored.save(result)
    return result


def _fix(target: Target, request: Request, cache: Cache | None) -> Result:
    known = cache and ResultCache(cache, target, request).load()
    if known and not any(finding.fix and not finding._on_request for finding in known.findings):
        return known

    from dllint.engine.checking import fix_project

    changed: set[str] = set()
    while True:
        result = run_deep(partial(fix_project, target, request, cache, changed))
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
