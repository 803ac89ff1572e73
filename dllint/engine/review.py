"""The findings that one survey gives a user, once the baseline has had its say."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from dllint.engine.baseline import Baseline
from dllint.engine.presenting import present
from dllint.engine.results import Finding
from dllint.engine.survey import Found, Survey
from dllint.engine.targets import Target
from dllint.project.suppression_comments import UnusedBaselineEntry
from dllint.registry import all_rules


class Review(NamedTuple):
    """The findings have no fixes yet."""

    findings: list[tuple[Found, Finding]]
    baselined: int
    warnings: list[str]


def review(survey: Survey, target: Target) -> Review:
    """Raises UsageError for a baseline that is missing or damaged."""
    project = survey.project
    pairs = [(found, present(survey, found)) for found in survey.reported(target)]
    baselined, stale = 0, list[Found]()
    for path in target.baselines():
        baseline = Baseline.read(project, path)
        own = [finding for _, finding in pairs if project.settings_for(finding._file).baseline == path]
        accepted, unused = baseline.match(own)
        hidden = {id(own[index]) for index in accepted}
        pairs = [pair for pair in pairs if id(pair[1]) not in hidden]
        baselined += len(hidden)
        stale += _stale(survey, target, unused)
    pairs += [(found, present(survey, found)) for found in stale]
    return Review(pairs, baselined, list(_bare_comments(survey, target)))


def _bare_comments(survey: Survey, target: Target) -> Iterator[str]:
    for file, spans in groupby(survey.silenced_in_passing(target), key=lambda span: span.file):
        rows = sorted({survey.source(file).row(span.start) for span in spans})
        lines = "" if file.endswith(".ipynb") else f" (line{'s' * (len(rows) > 1)} {', '.join(map(str, rows))})"
        yield f"a bare `# noqa` hides findings in {survey.name(file)}{lines}; list the codes that it is meant for"


def _stale(survey: Survey, target: Target, unused: Iterable[UnusedBaselineEntry]) -> Iterator[Found]:
    """An entry is stale only if this run would have reported its finding."""
    for entry in unused:
        settings = survey.project.settings_for(entry.file)
        if survey.faults or settings.environment_from_flags or entry.file.startswith("../"):
            continue
        for rule in all_rules() if target.covers(entry.file) and settings.selects(entry.code) else ():
            if settings.selects(rule.code) and rule.audits_suppressions:
                hazard = rule.audit(entry._replace(file=survey.name(entry.file)))
                yield Found(rule, hazard, (hazard,))
