"""The findings that one survey gives a user, once the baseline has had its say."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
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
    return Review(pairs + [(found, present(survey, found)) for found in stale], baselined)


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
