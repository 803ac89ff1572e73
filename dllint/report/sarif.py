"""SARIF 2.1.0, for code scanning services."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from dllint.engine.baseline import fingerprints
from dllint.engine.results import Edit, Fault, Finding, Fix, Related
from dllint.registry import Rule, all_rules
from dllint.report.rule_page import markdown
from dllint.report.text import details, fault_line, place
from dllint.version import VERSION

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_BASE = "%SRCROOT%"
Json = dict[str, object]


def sarif(findings: Sequence[Finding], faults: Sequence[Fault]) -> str:
    codes = {finding.code for finding in findings}
    rules = [rule for rule in all_rules() if rule.code in codes]
    indices = {rule.code: index for index, rule in enumerate(rules)}
    notifications = [{"level": "error", "message": _message(fault_line(fault))} for fault in faults]
    run = {
        "tool": {"driver": {"name": "dllint", "version": VERSION, "rules": list(map(_rule, rules))}},
        "invocations": [{"executionSuccessful": not faults, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {_BASE: {"uri": Path.cwd().as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "newlineSequences": ["\r\n", "\n", "\r"],
        "results": [
            _result(finding, indices[finding.code], fingerprint)
            for finding, fingerprint in zip(findings, fingerprints(findings), strict=True)
        ],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> Json:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": rule.summary()},
        "help": {"text": markdown(rule), "markdown": markdown(rule)},
    }


def _result(finding: Finding, rule_index: int, fingerprint: str) -> Json:
    headline = f"{place(finding)}: {finding.message}" if finding.cell else finding.message
    lines = [headline, *(f"{label}: {text}" for label, text in details(finding))]
    result: Json = {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message("\n".join(lines)),
        "locations": [_location(finding)],
        "partialFingerprints": {"dllintFinding/v1": fingerprint},
        "properties": {"startMethods": list(finding.start_methods)},
    }
    if steps := [{**_location(step), "message": _message(step.message)} for step in finding.related]:
        result["relatedLocations"] = [{"id": number, **step} for number, step in enumerate(steps, 1)]
        result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": step} for step in steps]}]}]
    # A region counts lines of the file, so it cannot address a notebook's cell.
    if finding.fix and all(edit.cell is None for edit in finding.fix.edits):
        result["fixes"] = [_fix(finding.fix)]
    return result


def _fix(fix: Fix) -> Json:
    replacements: dict[str, list[Json]] = {}
    for edit in fix.edits:
        replacement: Json = {"deletedRegion": _region(edit), "insertedContent": {"text": edit.content}}
        replacements.setdefault(edit.filename, []).append(replacement)
    return {
        "description": _message(fix.message),
        "artifactChanges": [
            {"artifactLocation": _artifact(filename), "replacements": listed}
            for filename, listed in replacements.items()
        ],
        "properties": {"applicability": fix.applicability},
    }


def _location(placed: Finding | Related) -> Json:
    if placed.cell is None:
        return {"physicalLocation": {"artifactLocation": _artifact(placed.filename), "region": _region(placed)}}
    return {
        "physicalLocation": {"artifactLocation": _artifact(placed.filename), "region": {"startLine": 1}},
        "properties": {"cell": placed.cell, **placed.location._asdict()},
    }


def _region(placed: Finding | Related | Edit) -> Json:
    start, end = placed.location, placed.end_location
    return {"startLine": start.row, "startColumn": start.column, "endLine": end.row, "endColumn": end.column}


def _artifact(filename: str) -> Json:
    if os.path.isabs(filename):
        return {"uri": Path(filename).as_uri()}
    return {"uri": quote(os.fsencode(filename)), "uriBaseId": _BASE}


def _message(text: str) -> Json:
    """In a message, `[text](target)` is a link."""
    return {"text": text.replace("[", "\\[").replace("]", "\\]") if "](" in text else text}
