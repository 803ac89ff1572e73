"""Asks a rule for its rewrite, and refuses one that may not be written."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from dllint.engine.presenting import by_file
from dllint.engine.survey import Found, Survey
from dllint.project.hazard import CannotFix, Edit, Rewrite
from dllint.project.patterns import is_within, posix

# Gives the reason why a file must be left alone, as words to follow its name, or None.
Veto = Callable[[str], str | None]


def offer(survey: Survey, found: Found, veto: Veto | None = None) -> Rewrite | str | None:
    """The rewrite, or the reason why there is none, or None where the rule has no fix."""
    if found.hazard.fix is None:
        return None
    if found.rule.code in survey.project.settings_for(found.hazard.span.file).unfixable:
        return "the rule is set as `unfixable`"
    try:
        rewrite = found.hazard.fix()
        real_name = survey.project.real_name
        edits = tuple(Edit(span._replace(file=real_name(span.file)), text) for span, text in rewrite.edits)
        rewrite = replace(rewrite, edits=edits)
        if not edits:
            raise CannotFix("there is nothing that it could change")
        for file, file_edits in by_file(rewrite).items():
            if objection := _objection(survey, file) or (veto and veto(file)):
                raise CannotFix(f"{survey.name(file)} {objection}")
            _check_spans(file_edits, len(survey.source(file).text))
            survey.project.edited(file, file_edits)
        return rewrite
    except CannotFix as refusal:
        return str(refusal)
    except Exception as error:
        survey.record_fault(found.hazard.span.file, found.rule.code, error)
        return "working it out met an internal fault"


def _objection(survey: Survey, file: str) -> str | None:
    project = survey.project
    if not is_within(posix(os.path.realpath(os.path.join(project.root, file))), posix(os.path.realpath(project.root))):
        return "is outside the project"
    if project.is_excluded(file) or project.would_be_excluded(file):
        return "is excluded"
    listed = (project.files, project.config_files, project.listing.links.values())
    if not any(file in files for files in listed) and project.exists(file):
        return "exists, but is not among the project's files"
    if project.exists(file) and isinstance(project.content(file), OSError):
        return "cannot be read"
    return None


def _check_spans(edits: list[Edit], length: int) -> None:
    bounds = [0, *(offset for edit in edits for offset in edit.span[1:]), length]
    if any(earlier > later for earlier, later in pairwise(bounds)):
        raise ValueError(f"edits overlap or leave the file: {[edit.span[1:] for edit in edits]}")
