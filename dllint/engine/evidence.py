"""What a real run has shown, which the analysis may have missed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol

from dllint.project.files import Project
from dllint.project.hazard import Hazard

if TYPE_CHECKING:
    from dllint.analysis.program import Program


class RunEvidence(Protocol):
    """It is asked again after each rewrite, so it must know its culprits by more than their offsets."""

    @property
    def datasets(self) -> Sequence[tuple[str, str]]:
        """The file and the name of each class that was sent to workers, whether or not a loader is seen to get it."""

    def missed(self, program: Program, code: str, known: Sequence[Hazard]) -> Iterable[Hazard]:
        """Its culprits of one rule that are still in the code, apart from those that the rule has found."""

    def shows(self, project: Project, code: str, hazard: Hazard) -> bool:
        """Whether the run met this hazard."""
