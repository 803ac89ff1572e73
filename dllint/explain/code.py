"""What the project around the working folder says about a log."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from dllint.analysis.analyser import Analyser
from dllint.engine.configuration import Overrides
from dllint.engine.presenting import present, with_fix
from dllint.engine.results import Finding
from dllint.engine.review import review
from dllint.engine.rewrites import offer
from dllint.engine.survey import Survey
from dllint.engine.targets import Target, find_targets
from dllint.explain.causes import Code
from dllint.explain.places import Locator, Place
from dllint.explain.scan import Evidence, Match
from dllint.project.cache import Cache
from dllint.registry import all_rules
from dllint.syntax.codebase import Codebase

_MOST_DEFINITIONS = 5
_MOST_FRAMES = 3


def examine(root: Path, evidence: Evidence, rules: Collection[str]) -> Code:
    """Checks the project with the rules of these names. Raises UsageError."""
    code = Code()
    has_loaders = has_gaps = False
    for target in find_targets([str(root)], Overrides(), []):
        codebase = Codebase(target.project, Cache(target.project.root))
        survey = Survey(codebase, Analyser(codebase))
        locator = Locator(survey)
        code.findings += _findings(survey, target, rules)
        shown = [span for frame in evidence.frames if (span := locator.frame(frame))]
        code.frames += (locator.place(span, "") for span in shown)
        files_shown = {span.file for span in shown}
        for signature, match in evidence.matches.items():
            code.places.setdefault(signature, []).extend(_places(locator, match, files_shown))
        message = "the `file_system` strategy is set here"
        code.file_system_strategies += (
            locator.place(span, message)
            for span in locator.file_system_strategies
            # Otherwise it is in another script.
            if not files_shown or span.file in files_shown or locator.is_imported(span.file)
        )
        codebase.save()
        code.has_faults |= bool(survey.faults)
        loaders = survey.assuming_workers.loaders
        has_loaders |= bool(loaders)
        has_gaps |= bool(codebase.unreadable or survey.assuming_workers.faults) or any(each.gaps for each in loaders)
        has_gaps |= any(survey.found(rule for rule in all_rules() if rule.name == "incomplete-analysis"))
    is_another_program = not code.frames and any(frame.installed_as is None for frame in evidence.frames)
    if is_another_program:
        code.file_system_strategies = []
    elif has_loaders and not has_gaps and not code.has_faults:
        code.cleared_rules = {rule.name for rule in all_rules() if rule.name in rules} - {f.name for f in code.findings}
    return code


def _findings(survey: Survey, target: Target, names: Collection[str]) -> Iterator[Finding]:
    """The failure is real, so ignored findings count too, and those of loaders that seemed to have no workers.

    `--fix` would pass those over, so they come without a fix.
    """
    rules = [rule for rule in all_rules() if rule.name in names]
    reported = [found for found, _ in review(survey, target).findings] if rules else []
    seen = set()
    for found in (*survey.found(rules), *survey.assuming_workers.found(rules)):
        span = found.hazard.span
        if (found.rule, span) not in seen and not survey.project.is_excluded(span.file):
            seen.add((found.rule, span))
            finding = present(survey, found)
            yield with_fix(survey, finding, offer(survey, found)) if found in reported else finding


def _places(locator: Locator, match: Match, files_shown: Iterable[str]) -> Iterator[Place]:
    for name in match.names:
        for span, written in locator.definitions(name, files_shown)[:_MOST_DEFINITIONS]:
            yield locator.place(span, f"`{written}` is defined here")
    spans = dict.fromkeys(filter(None, map(locator.frame, match.frames)))
    for index, span in enumerate(list(spans)[:_MOST_FRAMES]):
        yield locator.place(span, "called from here" if index else "the innermost frame in this project")
