"""Reuses a project's last analysis after edits that it could not have seen, with the places in its findings moved.

Those are edits to comments, docstrings and blank lines, to the bodies of functions that it never opened, to functions
and constants that nothing names, and to files that it never parsed. Whatever else it learnt from a text was noted as
it ran (see `Readings`), and is asked again.
"""

from __future__ import annotations

import json
from dataclasses import replace
from itertools import compress
from typing import Any

from dllint.analysis.relevance import Surveyor
from dllint.engine.excerpts import context_of, excerpt
from dllint.engine.memory import Memory, restored
from dllint.engine.naming import display_name
from dllint.engine.results import Finding, Location, Result
from dllint.interpreter.imports import Imports
from dllint.project.files import Project
from dllint.project.source import Source, UnreadableFile
from dllint.syntax.codebase import Codebase, Parsed
from dllint.syntax.skeleton import Stretch, skeleton
from dllint.syntax.summary import Summary
from dllint.syntax.unused import unused_statements

_KIND = "precedent"


class _Seen(Exception):
    """The analysis may have seen the edit."""


def keep(memory: Memory, codebase: Codebase, basis: str, result: Result) -> None:
    """`basis` is the survey's fingerprint."""
    project, readings = codebase.project, codebase.project.readings
    whole = {*readings.whole, *codebase.unreadable}
    stored = {
        **memory.record(result),
        "basis": basis,
        "hashes": project.hashes(),
        "whole": sorted(whole),
        "words": [[*question, answer] for question, answer in readings.words.items()],
        "holders": [[*question, files] for question, files in readings.holders.items()],
        "parsed": {file: parsed for file, parsed in codebase.parsed() if file not in whole},
    }
    memory.cache.put(_KIND, memory.key, json.dumps(stored).encode())


def follow(memory: Memory) -> Result | None:
    """What a fresh analysis would give, or None where only a fresh one can tell."""
    if (data := memory.cache.get(_KIND, memory.key)) is None:
        return None
    stored, project = json.loads(data), memory.project
    hashes = project.hashes()
    if stored["hashes"].keys() != hashes.keys() or not memory.has_same_surroundings(stored):
        return None
    result = restored(stored)
    try:
        for file in hashes:
            if hashes[file] != stored["hashes"][file]:
                result.findings = _after_edit(project, file, stored, result.findings)
    except (_Seen, UnreadableFile):
        return None
    return result if Surveyor(project, Imports(project)).fingerprint() == stored["basis"] else None


def _after_edit(project: Project, file: str, stored: dict[str, Any], findings: list[Finding]) -> list[Finding]:
    if (
        file in stored["whole"]
        or file.endswith(".ipynb")
        or len(project.names_of(file)) > 1
        or isinstance(project.content(file), OSError)
        or any(project.holds(file, word) != held for where, word, held in stored["words"] if where == file)
        or any(project.has_match(file, word, pattern) != (file in held) for word, pattern, held in stored["holders"])
    ):
        raise _Seen
    source, rows = None, {}
    if file in stored["parsed"]:
        source = project.source(file, noted=False)
        rows = _moved_rows(source, Parsed(*stored["parsed"][file]))
    name = display_name(project.root / file)
    return [_moved(finding, name, source, rows) for finding in findings]


def _moved_rows(source: Source, parsed: Parsed) -> dict[int, int]:
    read = set(parsed.read)
    before = Summary.parse(Source(source.file, parsed.text))
    unused, bodies = _in_use(before, parsed.asked)
    is_unread = [start not in read for start, _ in bodies]
    if len(read) > is_unread.count(False):
        raise _Seen
    old = skeleton(parsed.text, compress(bodies, is_unread), unused)
    unused, bodies = _in_use(Summary.parse(source), parsed.asked)
    new = skeleton(source.text, compress(bodies, is_unread), unused)
    if len(bodies) != len(is_unread) or [(not row, line) for row, line in old] != [
        (not row, line) for row, line in new
    ]:
        raise _Seen
    return {was: now for (was, _), (now, _) in zip(old, new, strict=True)}


def _in_use(summary: Summary, asked: list[str]) -> tuple[list[Stretch], list[Stretch]]:
    """The statements that nothing names, and the bodies of all other functions."""
    unused = unused_statements(summary.module, summary.parts.source.text, asked)
    if summary.parts.failure:
        raise _Seen
    ends = {end for _, end in unused}
    return unused, [(each.body, each.end) for each in summary.parts.bodies() if each.end not in ends]


def _moved(finding: Finding, name: str, source: Source | None, rows: dict[int, int]) -> Finding:
    def move(place: Location) -> Location:
        if place.row not in rows:
            raise _Seen
        return Location(rows[place.row], place.column)

    related = tuple(
        step._replace(location=move(step.location), end_location=move(step.end_location))
        if step.filename == name
        else step
        for step in finding.related
    )
    if finding.filename != name:
        return replace(finding, related=related)
    start, end = move(finding.location), move(finding.end_location)
    assert source is not None
    lines, context = excerpt(source, start.row, start, end), context_of(source, start.row)
    return replace(finding, related=related, location=start, end_location=end, _lines=lines, _context=context)
