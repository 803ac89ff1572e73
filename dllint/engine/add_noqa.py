"""Silences the present findings with comments."""

from __future__ import annotations

from dllint.engine.results import Change, Finding, Result
from dllint.engine.review import review
from dllint.engine.rewrites import Veto
from dllint.engine.survey import Found, Survey
from dllint.engine.targets import Target
from dllint.project.hazard import CannotFix
from dllint.project.suppression_comments import noqa_addition


def add_noqa(survey: Survey, target: Target, veto: Veto) -> Result:
    """Writes nothing. `fixed` are the findings that are silenced, and `findings` those that cannot be."""
    project, result = survey.project, Result(faults=survey.faults)
    pairs = [pair for pair in review(survey, target).findings if not pair[0].rule.audits_suppressions]
    for file in sorted({finding._file for _, finding in pairs}):
        codes: dict[int, set[str]] = {}
        silenced: list[Finding] = []
        for found, finding in (pair for pair in pairs if pair[1]._file == file):
            if row := None if veto(file) else _row_for_comment(survey, found):
                codes.setdefault(row, set()).add(finding.code)
            (silenced if row else result.findings).append(finding)
        source, is_python = survey.source(file), project.is_python(file)
        edits = [noqa_addition(source, row, sorted(codes[row]), is_python=is_python) for row in codes]
        try:
            if silenced:
                before, after = project.content(file), project.edited(file, list(filter(None, edits)))
                assert isinstance(before, bytes) and isinstance(after, bytes)
                result.changes.append(Change(survey.name(file), before, after))
                result.fixed += silenced
        except CannotFix:
            result.findings += silenced
    return result


def _row_for_comment(survey: Survey, found: Found) -> int | None:
    file, start, end = found.hazard.span
    source, is_python = survey.source(file), survey.project.is_python(file)
    rows = (source.row(start), source.row(max(start, end - 1))) if source.text else ()
    return next((row for row in rows if noqa_addition(source, row, [found.rule.code], is_python=is_python)), None)
