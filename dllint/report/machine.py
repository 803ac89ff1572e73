"""Findings for programs to read: JSON, GitHub's workflow commands and GitLab's Code Quality report."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from dllint.engine.baseline import fingerprints
from dllint.engine.results import Edit, Finding, Related
from dllint.report.terminal import printable
from dllint.report.text import plain_lines, tally, where_it_fails

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_GITLAB_LEVELS = {"error": "major", "warning": "minor", "note": "info"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def finding_as_json(finding: Finding) -> dict[str, object]:
    fix = finding.fix
    return {
        "code": finding.code,
        "name": finding.name,
        "severity": finding.severity,
        "message": finding.message,
        **_place(finding),
        "start_methods": list(finding.start_methods),
        "fails_on": finding.fails_on,
        "related": [{**_place(step), "message": step.message} for step in finding.related],
        "remedy": finding.remedy,
        "fix": fix
        and {
            "applicability": fix.applicability,
            "message": fix.message,
            "edits": [{**_place(edit), "content": edit.content} for edit in fix.edits],
        },
        "no_fix_reason": finding.no_fix_reason,
    }


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps(list(map(finding_as_json, findings)), indent=2) + "\n"


def statistics_as_json(findings: Sequence[Finding]) -> str:
    keys = ("code", "name", "count", "fixable_count")
    return json.dumps([dict(zip(keys, row, strict=True)) for row in tally(findings)], indent=2) + "\n"


def github(findings: Sequence[Finding]) -> str:
    return "".join(map(_annotation, findings))


def gitlab(findings: Sequence[Finding]) -> str:
    return json.dumps(list(map(_code_quality_issue, findings, fingerprints(findings))), indent=2) + "\n"


def _code_quality_issue(finding: Finding, fingerprint: str) -> dict[str, object]:
    # Rows within a cell are not lines of the notebook's file.
    cell = f"cell {finding.cell}, row {finding.location.row}: " if finding.cell else ""
    begin, end = ((1, 1), (1, 1)) if cell else (finding.location, finding.end_location)
    top = os.environ.get("CI_PROJECT_DIR")
    return {
        "check_name": finding.code,
        "description": f"{finding.code}: {cell}{finding.message}{where_it_fails(finding)}",
        "severity": _GITLAB_LEVELS[finding.severity],
        "fingerprint": fingerprint,
        "location": {
            "path": os.path.relpath(finding.filename, top).replace(os.sep, "/") if top else finding.filename,
            "positions": {"begin": {"line": begin[0], "column": begin[1]}, "end": {"line": end[0], "column": end[1]}},
        },
    }


def _place(placed: Finding | Related | Edit) -> dict[str, object]:
    return {
        "filename": placed.filename,
        "cell": placed.cell,
        "location": placed.location._asdict(),
        "end_location": placed.end_location._asdict(),
    }


def _annotation(finding: Finding) -> str:
    start, end = finding.location, finding.end_location
    properties: dict[str, object] = {"title": f"{finding.code} {finding.name}", "file": finding.filename}
    # Rows within a cell are not lines of the notebook's file, and GitHub takes columns only within one line.
    if finding.cell is None:
        properties |= {"line": start.row, "endLine": end.row}
        if start.row == end.row:
            properties |= {"col": start.column, "endColumn": end.column}
    listed = ",".join(f"{key}={printable(str(value).translate(_IN_PROPERTY))}" for key, value in properties.items())
    message = printable(plain_lines(finding).translate(_IN_MESSAGE))
    return f"::{_GITHUB_LEVELS[finding.severity]} {listed}::{message}\n"
