"""From offsets to the rows and columns of public findings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dllint.engine import results
from dllint.engine.excerpts import context_of, excerpt
from dllint.engine.fails_on import fails_on
from dllint.engine.results import Finding, Fix, Location, Related
from dllint.engine.survey import Found, Survey
from dllint.project.hazard import SEVERITIES, Edit, Rewrite
from dllint.project.notebook import cell_edits
from dllint.project.source import Source
from dllint.project.span import Span


def present(survey: Survey, found: Found) -> Finding:
    """Without its fix."""
    hazard, file, settings_for = found.hazard, found.hazard.span.file, survey.project.settings_for
    source = survey.source(file)
    cell, start, end = locate(source, hazard.span)
    row = source.row(hazard.span.start)
    return Finding(
        code=found.rule.code,
        name=found.rule.name,
        severity=hazard.severity,
        message=hazard.message,
        filename=survey.name(file),
        cell=cell,
        location=start,
        end_location=end,
        start_methods=hazard.start_methods,
        related=tuple(
            Related(survey.name(span.file), *locate(survey.source(span.file), span), label)
            for label, span in hazard.route
        ),
        remedy=hazard.remedy,
        fix=None,
        no_fix_reason=None,
        fails_on=fails_on(found.hazards, settings_for(hazard.route[-1].span.file if hazard.route else file)),
        _fails_check=SEVERITIES.index(hazard.severity) <= SEVERITIES.index(settings_for(file).fail_on),
        _file=file,
        _route_note=hazard.route_note,
        _lines=excerpt(source, row, start, end),
        _context=context_of(source, row),
    )


def with_fix(survey: Survey, finding: Finding, offer: Rewrite | str | None) -> Finding:
    """`offer` is the rewrite, or the reason why there is none."""
    if not isinstance(offer, Rewrite):
        return replace(finding, no_fix_reason=offer)
    edits = tuple(edit for file, edits in by_file(offer).items() for edit in _edits(survey, file, edits))
    withheld = offer.on_request and finding.code not in survey.project.settings_for(finding._file).requested
    return replace(finding, fix=Fix("safe" if offer.safe else "unsafe", offer.message, edits), _on_request=withheld)


def by_file(rewrite: Rewrite) -> dict[str, list[Edit]]:
    """In order of place. Insertions at one place keep their order."""
    files: dict[str, list[Edit]] = {}
    for edit in sorted(rewrite.edits, key=lambda edit: edit.span):
        files.setdefault(edit.span.file, []).append(edit)
    return files


def locate(source: Source, span: Span) -> tuple[int | None, Location, Location]:
    """A span that runs past its cell is cut at the cell's end."""
    end = span.end
    if source.cell_spans:
        end = min(end, source.cell_spans[source.cell_index(span.start)].end - 1)
    first, last = source.place(span.start), source.place(end)
    return first.cell, Location(first.row, first.column), Location(last.row, last.column)


def _edits(survey: Survey, file: str, edits: list[Edit]) -> Iterator[results.Edit]:
    source = survey.source(file)
    if source.cell_spans:
        starts = {number: span.start for number, span in zip(source.cell_numbers, source.cell_spans, strict=True)}
        edits = [
            Edit(Span(file, starts[cell] + start, starts[cell] + end), text)
            for cell, start, end, text in cell_edits(source, edits)
        ]
    for span, text in edits:
        yield results.Edit(survey.name(file), *locate(source, span), text)
