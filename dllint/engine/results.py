"""The public result types."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dllint.project.hazard import Severity


class Location(NamedTuple):
    """Both count from 1, and columns count characters. In a notebook, rows count within the cell."""

    row: int
    column: int


class Related(NamedTuple):
    """One step of the route from a culprit to its loader."""

    filename: str
    cell: int | None
    location: Location
    end_location: Location
    message: str


class Edit(NamedTuple):
    """Replaces the text from `location` up to `end_location`. In a file that does not exist, it creates the file."""

    filename: str
    cell: int | None
    location: Location
    end_location: Location
    content: str


class Fix(NamedTuple):
    """Edits that apply together or not at all."""

    applicability: Literal["safe", "unsafe"]
    message: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Finding:
    """Each `filename` is a path from the working folder, or an absolute one for a file outside it."""

    code: str
    name: str
    severity: Severity
    message: str
    filename: str
    cell: int | None
    location: Location
    end_location: Location
    start_methods: tuple[str, ...]
    related: tuple[Related, ...]
    # The repair to make by hand.
    remedy: str
    fix: Fix | None
    # Why a rule that has a fix offers none here.
    no_fix_reason: str | None
    # The platforms and versions, in words that follow "fails on". Empty where they play no part.
    fails_on: str = ""
    # The rest serves the reports, and is not public. `_file` is the path from the project's root.
    _file: str = field(default="", repr=False, compare=False)
    _route_note: str = field(default="", repr=False, compare=False)
    _lines: tuple[str, ...] = field(default=(), repr=False, compare=False)
    _context: str = field(default="", repr=False, compare=False)
    _fails_check: bool = field(default=False, repr=False, compare=False)
    _on_request: bool = field(default=False, repr=False, compare=False)


class Mention(NamedTuple):
    """A few words about something, with its place where that is in the project."""

    words: str
    place: Related | None
    # For what is sent, the same without the module's name. For a gap, what it leaves unchecked.
    detail: str = ""


class LoaderReport(NamedTuple):
    """One call that builds a loader, over all the runs that reach it."""

    # Its message is the name of what is called.
    place: Related
    workers: Literal["zero", "positive", "configurable"]
    # False where it is pinned to 0 workers, and `assume-workers` is off.
    is_checked: bool
    # The worker counts that are known, and where each count comes from.
    counts: tuple[int, ...]
    count_sources: tuple[Mention, ...]
    start_methods: tuple[str, ...]
    datasets: tuple[Mention, ...]
    # The functions and transforms that go to the workers with the dataset.
    sent: tuple[Mention, ...]
    # What the analysis could not follow, where that could hide a finding.
    gaps: tuple[Mention, ...]
    findings: tuple[Finding, ...]
    # For a loader that is pinned to 0 workers, the errors and warnings that `--assume-workers` adds.
    findings_with_workers: tuple[Finding, ...]

    @property
    def has_faults(self) -> bool:
        return any(finding.severity != "note" for finding in self.findings)


class Fault(NamedTuple):
    """A bug in dllint that cut one piece of work short. `filename` and `code` are None where they are not known."""

    filename: str | None
    code: str | None
    message: str


class Change(NamedTuple):
    """A file's bytes before and after fixing. `before` is None for a new file."""

    filename: str
    before: bytes | None
    after: bytes


@dataclass
class Result:
    # After fixing, those that remain. Sorted by place.
    findings: list[Finding] = field(default_factory=list)
    # Those that were fixed, each at its place when its fix was applied.
    fixed: list[Finding] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    # What was passed over or left alone, and why.
    warnings: list[str] = field(default_factory=list)
    files_checked: int = 0
    # How many findings the baseline hid.
    baselined: int = 0
    # Serves the reports, and is not public. None unless the request asked for it.
    _loaders: list[LoaderReport] | None = field(default=None, repr=False, compare=False)


def place_order(finding: Finding) -> tuple[str, int, Location, str]:
    return finding.filename, finding.cell or 0, finding.location, finding.code
