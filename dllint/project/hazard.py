"""What a rule says, in offsets. The engine turns it into the public `Finding`, in rows and columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dllint.project.span import Span
from dllint.project.versions import Version

Severity = Literal["error", "warning", "note"]
# The gravest is first.
SEVERITIES = ("error", "warning", "note")


class Edit(NamedTuple):
    """Replaces a span with text. An empty span at the start of a file that does not exist creates that file."""

    span: Span
    text: str


@dataclass(frozen=True)
class Rewrite:
    """Edits that do not overlap, and apply together or not at all."""

    message: str
    edits: tuple[Edit, ...]
    safe: bool
    # (file, name) of each definition that it adds. Two rewrites that add one name are applied in separate passes.
    introduces: frozenset[tuple[str, str]] = frozenset()
    # Applied only where the rule was selected by its own code or name.
    on_request: bool = False


def declined(reason: str) -> Callable[[], Rewrite]:
    """The fix of a finding that no rewrite cures."""

    def decline() -> Rewrite:
        raise CannotFix(reason)

    return decline


class CannotFix(Exception):
    """No rewrite is sound. The message says why, as a clause: "it assigns to a nonlocal name"."""


class Hop(NamedTuple):
    """One step of the route from a culprit to its loader, such as `Photos.transform` or `DataLoader`."""

    label: str
    span: Span


@dataclass(frozen=True)
class Hazard:
    """Hazards of one rule at one span are merged into one finding: the most severe, with all their start methods."""

    span: Span
    message: str
    severity: Severity
    # The repair to make by hand, which is shown where there is no fix. Any further lines are advice, which always is.
    remedy: str
    # Those of the assumed start methods under which it fails.
    start_methods: tuple[str, ...] = ()
    route: tuple[Hop, ...] = ()
    # Closes the route, as in "with --workers".
    route_note: str = ""
    # Called only for findings that are reported. May raise CannotFix.
    fix: Callable[[], Rewrite] | None = None
    # Where it fails only on some of the assumed platforms or Python versions, whatever the start method.
    platforms: tuple[str, ...] = ()
    python_versions: tuple[Version, ...] = ()
    # Whether the code picks its start method, so that the platform's default plays no part.
    start_method_chosen: bool = False
    # The place of the loader whose workers it is about.
    loader: Span | None = None
    # Whether that loader has workers only once users ask for some. A route to one that has them is shown first.
    has_no_workers_by_default: bool = False
    # Tells apart the culprits of one statement, which come to light one by one as each is fixed.
    subject: str = ""
    # The code of a rule that reports the same culprit. This one counts only where that rule is turned off.
    yields_to: str = ""
