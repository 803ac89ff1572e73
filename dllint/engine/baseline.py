"""The findings that a project has accepted, known by their text so that lines may move."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dllint.engine.naming import display_name
from dllint.engine.results import Finding
from dllint.project.errors import UsageError
from dllint.project.files import Project
from dllint.project.patterns import is_within, posix
from dllint.project.source import UnreadableFile
from dllint.project.span import Span
from dllint.project.suppression_comments import UnusedBaselineEntry

FORMAT_VERSION = 1
_MAX_TEXT = 200
_FILE_MEMBER = re.compile(r'(?<!\\)"file"\s*:\s*"(?:[^"\\]|\\.)*"')


class Entry(NamedTuple):
    """`file` counts from the baseline's folder, and `context` names the definitions around the culprit."""

    file: str
    code: str
    context: str
    text: str


class Baseline(NamedTuple):
    # The absolute folder of the baseline, and the project's root.
    folder: str
    root: str
    # Each with its count, and its place in the baseline's file.
    entries: list[tuple[Entry, int, Span]]

    @classmethod
    def read(cls, project: Project, path: str) -> Baseline:
        """`path` is absolute. Raises UsageError."""
        name, root = display_name(path), posix(project.root)
        file = _relative(path, root) if is_within(path, root) else path
        if isinstance(project.content(file), FileNotFoundError):
            raise UsageError(f"no such baseline: {name}; make one with --write-baseline")
        try:
            text = project.source(file).text
            document = json.loads(text)
        except UnreadableFile as error:
            raise UsageError(f"cannot read the baseline {name}: {error.cause}") from None
        except (ValueError, RecursionError) as error:
            raise _damaged(name, f"it is not valid JSON ({error})") from None
        places = (Span(file, *found.span()) for found in _FILE_MEMBER.finditer(text))
        listed = [_checked(name, number, item) for number, item in enumerate(_listed(name, document), 1)]
        return cls(os.path.dirname(path), root, [(*item, next(places, Span(file, 0, 0))) for item in listed])

    def match(self, findings: Sequence[Finding]) -> tuple[set[int], list[UnusedBaselineEntry]]:
        """The indices of the findings that it accepts, and the entries that accept none.

        An entry serves a finding in its own definition first, and else one with its text anywhere in the file.
        """
        wanted = [_comparable(_entry(finding, self.folder)) for finding in findings]
        left = [count for _, count, _ in self.entries]
        accepted: set[int] = set()
        for keep_context in (True, False):
            numbers: dict[Entry, list[int]] = {}
            for number, (entry, _, _) in enumerate(self.entries):
                key = _comparable(entry if keep_context else entry._replace(context=""))
                numbers.setdefault(key, []).append(number)
            for index, entry in enumerate(wanted):
                candidates = numbers.get(entry if keep_context else entry._replace(context=""), ())
                if index not in accepted and (free := [number for number in candidates if left[number]]):
                    left[free[0]] -= 1
                    accepted.add(index)
        unused = [
            UnusedBaselineEntry(span, entry.code, _relative(os.path.join(self.folder, entry.file), self.root))
            for (entry, count, span), remaining in zip(self.entries, left, strict=True)
            if remaining == count
        ]
        return accepted, unused


def baseline_text(findings: Iterable[Finding], folder: str) -> str:
    """For a baseline in this absolute folder."""
    counts = Counter(_entry(finding, folder) for finding in findings)
    listed = [{**entry._asdict(), "count": count} for entry, count in sorted(counts.items())]
    return json.dumps({"version": FORMAT_VERSION, "findings": listed}, indent=2) + "\n"


def fingerprints(findings: Iterable[Finding]) -> list[str]:
    """One for each, and no two alike. They last as a baseline's entries do, and ignore the working folder."""
    seen: Counter[Entry] = Counter()
    digests = []
    for finding in findings:
        entry = _comparable(_entry(finding, ".")._replace(file=finding._file))
        seen[entry] += 1
        digests.append(hashlib.sha256(json.dumps([*entry, seen[entry]]).encode()).hexdigest()[:32])
    return digests


def _entry(finding: Finding, folder: str) -> Entry:
    (row, column), end = finding.location, finding.end_location
    line = finding._lines[0] if finding._lines else ""
    text = line[column - 1 : end.column - 1] if end.row == row else line[column - 1 :].partition("  #")[0]
    return Entry(
        _relative(finding.filename, folder), finding.code, finding._context, " ".join(text.split())[:_MAX_TEXT]
    )


def _relative(path: str, folder: str) -> str:
    try:
        return posix(os.path.relpath(path, folder))
    except ValueError:  # On another Windows drive.
        return posix(path)


def _listed(path: str, document: object) -> list[object]:
    version = document.get("version") if isinstance(document, dict) else None
    if not isinstance(document, dict) or type(version) is not int or version < 1:
        raise _damaged(path, "it has no format version")
    if version > FORMAT_VERSION:
        raise UsageError(
            f"the baseline {path} has format version {version}, which is newer than this dllint reads"
            f" ({FORMAT_VERSION}); upgrade dllint"
        )
    if not isinstance(findings := document.get("findings"), list):
        raise _damaged(path, "it has no list of findings")
    return findings


def _comparable(entry: Entry) -> Entry:
    """Blind to what a formatter changes: spaces, the kind of quote, and where a call's arguments are wrapped."""
    text = "".join(entry.text.split()).replace("'", '"')
    return entry._replace(text=text if text.startswith("lambda") else text.partition("(")[0])


def _checked(path: str, number: int, item: object) -> tuple[Entry, int]:
    if not isinstance(item, dict):
        raise _damaged(path, f"finding {number} is not an object")
    for key in Entry._fields:
        if not isinstance(item.get(key), str):
            raise _damaged(path, f"finding {number} has no text for `{key}`")
    if type(item.get("count")) is not int or item["count"] < 1:
        raise _damaged(path, f"finding {number} has no positive `count`")
    return Entry(*(item[key] for key in Entry._fields)), item["count"]


def _damaged(path: str, cause: str) -> UsageError:
    return UsageError(f"the baseline {path} is damaged: {cause}; write it again with --write-baseline")
