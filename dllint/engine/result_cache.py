"""Keeps a project's last result, so that a run with nothing changed need not load the analysis."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any

from dllint.engine.results import Edit, Finding, Fix, LoaderReport, Location, Mention, Related, Result
from dllint.engine.targets import Target
from dllint.project.cache import Cache

_KIND = "result"


class ResultCache:
    """One entry for each set of paths and settings, used while every file that was read or sought is as it was."""

    def __init__(self, cache: Cache, target: Target, *, offers: bool = True) -> None:
        """Without `offers`, findings have no fixes, so the result is kept apart."""
        self.cache = cache
        self.project = project = target.project
        settings = sorted(project.folder_settings.items())
        self.key = ascii((os.getcwd(), project.root, target.scope, settings, offers))
        self._digest = _digest([(file, project.digest(file)) for file in project.files])

    def load(self, *, with_loaders: bool = False) -> Result | None:
        if (data := self.cache.get(_KIND, self.key)) is None:
            return None
        stored = json.loads(data)
        if with_loaders and stored["loaders"] is None:
            return None
        return _restored(stored) if stored["digest"] == self._digest and self._has_same_surroundings(stored) else None

    def save(self, result: Result) -> None:
        if not result.faults:
            self.cache.put(_KIND, self.key, json.dumps(self._record(result), default=vars).encode())

    def _record(self, result: Result) -> dict[str, Any]:
        return {
            "digest": self._digest,
            "listing": self._listing(),
            "others": {file: self.project.digest(file) for file in self.project.other_files_read()},
            "sizes": self.project.sizes_seen,
            "paths": self.project.paths_seen,
            "findings": result.findings,
            "loaders": result._loaders,
            "warnings": result.warnings,
            "baselined": result.baselined,
        }

    def _has_same_surroundings(self, stored: dict[str, Any]) -> bool:
        """Whether all that a record rests on, other than the texts of the project's files, is as it was."""
        return (
            stored["listing"] == self._listing()
            and all(self.project.digest(file) == digest for file, digest in stored["others"].items())
            and all(self.project.data_size(path) == size for path, size in stored["sizes"].items())
            and all(self.project.exists(path) == exists for path, exists in stored["paths"].items())
        )

    def _listing(self) -> str:
        listing = self.project.listing
        unordered = (listing.excluded, listing.links.items(), listing.package_roots)
        return _digest([listing.config_files, *(sorted(items) for items in unordered)])


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _restored(stored: dict[str, Any]) -> Result:
    findings = list(map(_finding, stored["findings"]))
    loaders = stored["loaders"] and [_loader(LoaderReport(*fields)) for fields in stored["loaders"]]
    return Result(findings, warnings=stored["warnings"], baselined=stored["baselined"], _loaders=loaders)


def _loader(stored: Any) -> LoaderReport:
    rebuilt: LoaderReport = stored._replace(
        place=Related(*_placed(*stored.place)),
        counts=tuple(stored.counts),
        count_sources=_mentions(stored.count_sources),
        start_methods=tuple(stored.start_methods),
        datasets=_mentions(stored.datasets),
        sent=_mentions(stored.sent),
        gaps=_mentions(stored.gaps),
        findings=tuple(map(_finding, stored.findings)),
        findings_with_workers=tuple(map(_finding, stored.findings_with_workers)),
    )
    return rebuilt


def _mentions(stored: list[Any]) -> tuple[Mention, ...]:
    return tuple(Mention(words, place and Related(*_placed(*place)), detail) for words, place, detail in stored)


def _finding(fields: dict[str, Any]) -> Finding:
    fix = fields["fix"]
    rebuilt: dict[str, Any] = {
        "location": Location(*fields["location"]),
        "end_location": Location(*fields["end_location"]),
        "start_methods": tuple(fields["start_methods"]),
        "related": tuple(Related(*_placed(*step)) for step in fields["related"]),
        "fix": fix and Fix(fix[0], fix[1], tuple(Edit(*_placed(*edit)) for edit in fix[2])),
        "_lines": tuple(fields["_lines"]),
    }
    return Finding(**fields | rebuilt)


def _placed(
    filename: str, cell: int | None, start: list[int], end: list[int], text: str
) -> tuple[str, int | None, Location, Location, str]:
    return filename, cell, Location(*start), Location(*end), text
