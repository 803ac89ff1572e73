"""Lints or fixes one project. Importing this loads the analysis."""

from __future__ import annotations

import os
from collections.abc import Collection

from dllint.analysis import processes
from dllint.analysis.analyser import Analyser
from dllint.engine.add_noqa import add_noqa
from dllint.engine.fixing import MAX_PASSES, Fixer
from dllint.engine.loaders import summarise
from dllint.engine.naming import display_name
from dllint.engine.presenting import with_fix
from dllint.engine.request import Request
from dllint.engine.results import Change, Result
from dllint.engine.review import review
from dllint.engine.rewrites import Veto, offer
from dllint.engine.survey import Survey
from dllint.engine.targets import Target
from dllint.project.cache import Cache
from dllint.project.disk import is_writable
from dllint.syntax.codebase import Codebase


def lint_project(target: Target, request: Request, cache: Cache | None) -> Result:
    survey = _survey(target, request, cache)
    reviewed = review(survey, target)
    findings = [
        with_fix(survey, one, offer(survey, found)) if request.offers else one for found, one in reviewed.findings
    ]
    loaders = summarise(survey, target, reviewed.findings) if request.loaders else None
    survey.codebase.save()
    return Result(
        findings, faults=survey.faults, warnings=reviewed.warnings, baselined=reviewed.baselined, _loaders=loaders
    )


def edit_project(target: Target, request: Request, cache: Cache | None, changed: Collection[str]) -> Result:
    """Works out fixes or `# noqa` comments, and writes nothing.

    `changed` are the absolute paths of files that someone else has edited during the run.
    """
    project, left_alone = target.project, set[str]()

    def veto(file: str) -> str | None:
        path = os.path.abspath(project.root / file)
        if request.stdin is not None:
            return None if file in project.overlays else "is not the file on standard input"
        if path not in changed and is_writable(path):
            return None
        why = "changed during the run" if path in changed else "is read-only"
        left_alone.add(f"{display_name(path)} {why}, so it was left alone")
        return why

    survey = _survey(target, request, cache)
    survey.codebase.save()
    result = add_noqa(survey, target, veto) if request.add_noqa else _fix(survey, target, request, veto)
    result.warnings += sorted(left_alone)
    return result


def _survey(target: Target, request: Request, cache: Cache | None) -> Survey:
    codebase = Codebase(target.project, cache)
    analyser = Analyser(codebase, target.covers, cache, processes.usable(request.jobs))
    return Survey(codebase, analyser, request.progress, request.evidence)


def _fix(first: Survey, target: Target, request: Request, veto: Veto) -> Result:
    fixer = Fixer(first, lambda survey: review(survey, target).findings, request.unsafe, veto, request.progress)
    if not fixer.run():
        fixer = Fixer(first, fixer.wanted, request.unsafe, veto)
        first.record_fault(None, None, RuntimeError(f"fixes had not ended after {MAX_PASSES} passes, so none was made"))
    survey = fixer.survey
    reviewed = review(survey, target)
    findings = [with_fix(survey, finding, fixer.offer(found)) for found, finding in reviewed.findings]
    changes = []
    for file in sorted(fixer.touched):
        before, after = first.project.content(file), survey.project.content(file)
        assert isinstance(after, bytes)
        if before != after:
            changes.append(Change(survey.name(file), before if isinstance(before, bytes) else None, after))
    loaders = summarise(survey, target, reviewed.findings) if request.loaders else None
    # A diff shows no findings, and so not their reasons.
    dropped = ((it, fixer.why_dropped(found)) for found, it in reviewed.findings if not request.write)
    warnings = [f"the fix for {it.code} in {it.filename} is left out: {why}" for it, why in dropped if why]
    warnings += reviewed.warnings
    return Result(
        findings, fixer.fixed, changes, survey.faults, warnings, baselined=reviewed.baselined, _loaders=loaders
    )
