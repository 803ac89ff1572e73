"""Lints or fixes one project. Importing this loads the analysis."""

from __future__ import annotations

import os
from collections.abc import Collection

from dllint.analysis.program import Analyser
from dllint.engine.fixing import MAX_PASSES, Fixer
from dllint.engine.presenting import with_fix
from dllint.engine.request import Request
from dllint.engine.results import Change, Result
from dllint.engine.review import review
from dllint.engine.rewrites import offer
from dllint.engine.survey import Survey
from dllint.engine.targets import Target
from dllint.project.cache import Cache
from dllint.project.disk import is_writable
from dllint.syntax.codebase import Codebase


def lint_project(target: Target, request: Request, cache: Cache | None) -> Result:
    codebase = Codebase(target.project, cache)
    survey = Survey(codebase, Analyser(codebase, jobs=request.jobs), request.progress)
    reviewed = review(survey, target, request.baseline)
    findings = [with_fix(survey, finding, offer(survey, found)) for found, finding in reviewed.findings]
    result = Result(findings, faults=survey.faults, warnings=survey.warnings, baselined=reviewed.baselined)
    codebase.save()
    return result


def fix_project(target: Target, request: Request, cache: Cache | None, changed: Collection[str]) -> Result:
    """Writes nothing. `changed` are the absolute paths of files that someone else has edited during the run."""
    project = target.project

    def veto(file: str) -> str | None:
        path = os.path.join(project.root, file)
        if request.stdin is not None:
            return None if file in project.overlays else "is not the file on standard input"
        if os.path.abspath(path) in changed:
            return "changed during the run"
        return None if is_writable(path) else "is read-only"

    codebase = Codebase(project, cache)
    first = Survey(codebase, Analyser(codebase, jobs=request.jobs), request.progress)
    first.codebase.save()
    fixer = Fixer(
        first, lambda survey: review(survey, target, request.baseline).findings, request.unsafe, veto, request.progress
    )
    settled = fixer.run()
    if not settled:
        fixer = Fixer(first, fixer.wanted, request.unsafe, veto)
        first.record_fault(None, None, RuntimeError(f"fixes had not ended after {MAX_PASSES} passes, so none was made"))
    survey = fixer.survey
    reviewed = review(survey, target, request.baseline)
    findings = [with_fix(survey, finding, fixer.offer(found)) for found, finding in reviewed.findings]
    changes = []
    for file in sorted(fixer.touched):
        before, after = project.content(file), survey.project.content(file)
        assert isinstance(after, bytes)
        if before != after:
            changes.append(Change(survey.name(file), before if isinstance(before, bytes) else None, after))
    reasons = {finding.no_fix_reason or "" for finding in findings}
    left_alone = [f"{text}, so it was left alone" for text in reasons if text.endswith(("read-only", "during the run"))]
    warnings = survey.warnings + sorted(left_alone)
    return Result(findings, fixer.fixed, changes, survey.faults, warnings, baselined=reviewed.baselined)
