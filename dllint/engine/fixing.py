"""Applies rewrites in memory, pass by pass, keeping only those that a fresh analysis bears out."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dllint.analysis.gathering import Progress
from dllint.engine.presenting import by_file, with_fix
from dllint.engine.results import Finding
from dllint.engine.rewrites import Veto, offer
from dllint.engine.survey import Found, Survey
from dllint.engine.verifying import Identity, Verdict, broken_syntax, identity, judge
from dllint.project.hazard import CannotFix, Edit, Rewrite

MAX_PASSES = 100


class Candidate(NamedTuple):
    found: Found
    finding: Finding
    rewrite: Rewrite


@dataclass
class Fixer:
    """`survey` is always that of the project with every accepted rewrite in its overlays."""

    survey: Survey
    # Gives the findings that are to be fixed.
    wanted: Callable[[Survey], Iterable[tuple[Found, Finding]]]
    unsafe: bool
    veto: Veto | None = None
    progress: Progress | None = None
    # Whether the user chose these very findings, so that a rewrite which waits to be asked for applies.
    requested: bool = False
    fixed: list[Finding] = field(default_factory=list)
    # The files of the accepted rewrites.
    touched: set[str] = field(default_factory=set)
    # Why a finding's rewrite was dropped.
    dropped: dict[Identity, str] = field(default_factory=dict)

    def run(self) -> bool:
        """False where the rewrites never came to an end."""
        # What was dropped gets another chance once the rest is done, as a second run would give it.
        retry = False
        for _ in range(MAX_PASSES):
            candidates = self._candidates()
            if not candidates and retry:
                self.dropped, retry = {}, False
                candidates = self._candidates()
            if not candidates:
                return True
            while candidates:
                batch = _compatible(candidates)
                had_dropped = bool(self.dropped)
                kept, survey = self._sift([], None, batch)
                if survey is not None:
                    self._accept(kept, survey)
                    retry = had_dropped or bool(self.dropped)
                    break
                candidates = [candidate for candidate in candidates if not any(candidate is b for b in batch)]
            else:
                if not retry:
                    return True
        return False

    def why_dropped(self, found: Found) -> str | None:
        return self.dropped.get(identity(self.survey, found))

    def offer(self, found: Found) -> Rewrite | str | None:
        return self.why_dropped(found) or offer(self.survey, found, self.veto)

    def _candidates(self) -> list[Candidate]:
        candidates = []
        for found, finding in self.wanted(self.survey):
            requested = self.survey.project.settings_for(found.hazard.span.file).requested
            rewrite = self.offer(found)
            if not isinstance(rewrite, Rewrite) or not (rewrite.safe or self.unsafe):
                continue
            if not rewrite.on_request or self.requested or found.rule.code in requested:
                candidates.append(Candidate(found, finding, rewrite))
        return sorted(candidates, key=lambda one: (one.found.rule.ordering.fixed_last, one.found.rule.code))

    def _accept(self, kept: list[Candidate], survey: Survey) -> None:
        self.fixed += (with_fix(self.survey, one.finding, one.rewrite) for one in kept)
        self.touched.update(edit.span.file for one in kept for edit in one.rewrite.edits)
        survey.faults += (fault for fault in self.survey.faults if fault not in survey.faults)
        self.survey = survey

    def _sift(
        self, kept: list[Candidate], survey: Survey | None, batch: list[Candidate]
    ) -> tuple[list[Candidate], Survey | None]:
        """Adds to `kept` all of the batch that holds up, halving it to find what does not."""
        if not batch:
            return kept, survey
        outcome = self._try([*kept, *batch])
        if isinstance(outcome, Survey):
            return [*kept, *batch], outcome
        keys = [identity(self.survey, one.found) for one in batch]
        if blamed := set(keys) if len(batch) == 1 else outcome.blamed.intersection(keys):
            self.dropped |= dict.fromkeys(blamed, outcome.reason)
            return self._sift(kept, survey, [one for one, key in zip(batch, keys, strict=True) if key not in blamed])
        half = len(batch) // 2
        return self._sift(*self._sift(kept, survey, batch[:half]), batch[half:])

    def _try(self, batch: Sequence[Candidate]) -> Survey | Verdict:
        before = self.survey
        if self.progress:
            self.progress(f"checking {len(batch)} more after {len(self.fixed)} fixes")
        gc.collect(0)  # The collector is paused, and earlier trials are garbage by now.
        edits: dict[str, dict[Edit, None]] = {}
        for candidate in batch:
            for file, file_edits in by_file(candidate.rewrite).items():
                edits.setdefault(file, {}).update(dict.fromkeys(file_edits))
        try:
            contents = {file: before.project.edited(file, list(file_edits)) for file, file_edits in edits.items()}
        except CannotFix as refusal:
            return Verdict(str(refusal))
        codebase = before.codebase.fork(before.project.with_overlays(contents))
        if broken := broken_syntax(before, codebase, contents):
            return Verdict(f"the rewrite would leave {before.name(broken)} with a syntax error")
        after = Survey(codebase, before.analyser.fork(codebase), evidence=before.evidence)
        return judge(before, after, [candidate.found for candidate in batch], edits, unsafe=self.unsafe) or after


def _compatible(candidates: Sequence[Candidate]) -> list[Candidate]:
    """As many as can be applied together. A file takes one rule's rewrites in a pass, so each rule sees the others'."""
    chosen: list[Candidate] = []
    edits: dict[str, set[Edit]] = {}
    rules: dict[str, str] = {}
    names: set[tuple[str, str]] = set()
    for candidate in candidates:
        rewrite, code = candidate.rewrite, candidate.found.rule.code
        fresh = [edit for edit in rewrite.edits if edit not in edits.get(edit.span.file, ())]
        if fresh and (
            names & rewrite.introduces
            or any(rules.get(edit.span.file, code) != code for edit in rewrite.edits)
            or any(_touch(edit, other) for edit in fresh for other in edits.get(edit.span.file, ()))
        ):
            continue
        chosen.append(candidate)
        names |= rewrite.introduces
        for edit in fresh:
            edits.setdefault(edit.span.file, set()).add(edit)
            rules[edit.span.file] = code
    return chosen


def _is_paragraph(edit: Edit) -> bool:
    """Whether it inserts lines that end in a blank one. Any number of those can stand in a row."""
    is_insertion = edit.span.start == edit.span.end and not edit.text[:1].isspace()
    return is_insertion and edit.text.endswith(("\n\n", "\n\r\n"))


def _touch(one: Edit, other: Edit) -> bool:
    if _is_paragraph(one) and _is_paragraph(other):
        return False
    return one.span.start <= other.span.end and other.span.start <= one.span.end
