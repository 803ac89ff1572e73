"""One analysis of one state of a project, and what the rules say about it."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from dllint.analysis.analyser import Analyser
from dllint.analysis.gathering import Progress
from dllint.analysis.overview import LoaderOverview, loader_overviews
from dllint.analysis.program import Program
from dllint.engine.evidence import RunEvidence
from dllint.engine.naming import display_name
from dllint.engine.results import Fault
from dllint.engine.suppression import Suppressions
from dllint.engine.targets import Target
from dllint.project.files import Project
from dllint.project.hazard import SEVERITIES, Hazard
from dllint.project.patterns import posix
from dllint.project.settings import START_METHODS
from dllint.project.source import Source, UnreadableFile
from dllint.project.span import Span
from dllint.project.suppression_comments import UnusedSuppression
from dllint.registry import Rule, all_rules
from dllint.syntax.codebase import Codebase

_MAY_SUPPRESS = re.compile(rb"#\s*(?i:dllint|noqa\b[^\r\n]*dll)")


class Found(NamedTuple):
    """One culprit. `hazard` stands for all of `hazards`, which are what one rule said about one span."""

    rule: Rule
    hazard: Hazard
    hazards: tuple[Hazard, ...]


class Survey:
    """Each rule runs once, when it is first asked for."""

    def __init__(
        self,
        codebase: Codebase,
        analyser: Analyser,
        progress: Progress | None = None,
        evidence: RunEvidence | None = None,
        *,
        pinned: Collection[Span] = (),
        preview: Callable[[Survey], None] | None = None,
        part: Program | None = None,
    ) -> None:
        """During a long analysis, `preview` is given surveys that are each of one `part` of the program."""
        self.evidence = evidence
        self.codebase = codebase
        self.project: Project = codebase.project
        self.faults: list[Fault] = []
        self._found: dict[Rule, list[Found]] = {}
        self._suppressions: dict[str, Suppressions] = {}
        self._program, self._is_whole = part, part is None
        self.analyser, self._progress = analyser, progress
        try:
            self._program = part or self._analyse(pinned, preview)
        except Exception as error:
            self.record_fault(None, None, error)

    def found(self, rules: Iterable[Rule]) -> Iterator[Found]:
        """All that these rules find in the project, whether or not it is to be reported."""
        for rule in rules:
            if rule not in self._found:
                self._found[rule] = self._run(rule)
            yield from self._found[rule]

    def reported(self, target: Target) -> list[Found]:
        """What is selected, in scope and not silenced, in order of place."""
        kept = [it for it in self._wanted(target) if not self._comments_at(it).silences(it.rule, it.hazard.span)]
        if evidence := self.evidence:
            kept = [one for one in kept if any(evidence.shows(self.project, one.rule.code, it) for it in one.hazards)]
        return sorted(kept, key=lambda one: (one.hazard.span, one.rule.code))

    def silenced_in_passing(self, target: Target) -> list[Span]:
        """The places of the errors and warnings that only a bare `# noqa` hides."""
        found = (it for it in self._wanted(target) if it.hazard.severity != "note")
        return sorted(
            it.hazard.span for it in found if self._comments_at(it).silences_in_passing(it.rule, it.hazard.span)
        )

    @cached_property
    def assuming_workers(self) -> Survey:
        """What `--assume-workers` gives for the loaders that never have workers. Only their runs are repeated."""
        pinned = {loader.span for loader in self.loaders if loader.workers == "zero"}
        return Survey(self.codebase, self.analyser, self._progress, self.evidence, pinned=pinned) if pinned else self

    @cached_property
    def loaders(self) -> list[LoaderOverview]:
        try:
            return loader_overviews(self._program) if self._program else []
        except Exception as error:
            self.record_fault(None, None, error)
            return []

    def source(self, file: str) -> Source:
        """Empty for a file that cannot be decoded or does not exist."""
        try:
            return self.project.source(file)
        except UnreadableFile:
            return Source(file, "")

    def name(self, file: str) -> str:
        return display_name(os.path.join(self.project.root, file))

    def record_fault(self, file: str | None, code: str | None, error: Exception) -> None:
        frames = traceback.extract_tb(error.__traceback__, limit=-1)
        where = "".join(f" (in {os.path.basename(frame.filename)}, line {frame.lineno})" for frame in frames)
        fault = Fault(file and self.name(file), code, f"{type(error).__name__}: {error}{where}")
        if fault not in self.faults:
            self.faults.append(fault)
            if os.environ.get("DLLINT_TRACEBACK"):
                traceback.print_exception(error, limit=-40)

    def _analyse(self, pinned: Collection[Span], preview: Callable[[Survey], None] | None) -> Program:
        sent = self.evidence.datasets if self.evidence else ()
        on_part = (lambda part: preview(Survey(self.codebase, self.analyser, part=part))) if preview else None
        program = self.analyser.analyse(self._progress, preview=on_part, pinned=pinned, sent_datasets=sent)
        for file, error in program.faults:
            if not self.project.is_excluded(file):
                self.record_fault(file, None, error)
        for file in filter(self._hides_code, self.project.files):
            self.codebase.module(file)
            program.needed.add(file)
        return program

    def _hides_code(self, file: str) -> bool:
        """Whether the file may matter, although the analysis could not see into it."""
        if isinstance(content := self.project.content(file), OSError):
            return True
        if not file.endswith(".ipynb"):
            return False
        if self.source(file).skipped_cells:
            return "torch" in str(content)
        return b"torch" in self.project.searchable(file) and not self.source(file).text

    def _run(self, rule: Rule) -> list[Found]:
        groups: dict[Span, list[Hazard]] = {}
        try:
            for hazard in self._hazards(rule):
                file, start, end = hazard.span
                if not (hazard.yields_to and self._is_selected(hazard.yields_to, file)):
                    groups.setdefault(Span(self.project.real_name(file), start, end), []).append(hazard)
        except Exception as error:
            self.record_fault(_file_in_hand(error, set(self.project.files)), rule.code, error)
        return [_merge(rule, hazards) for hazards in groups.values()]

    def _hazards(self, rule: Rule) -> Iterable[Hazard]:
        if self._program is None:
            return ()
        if rule.audits_suppressions:
            return map(rule.audit, self._unused_suppressions()) if self._is_whole else ()
        if self.evidence is None:
            return rule.check(self._program)
        known = list(rule.check(self._program))
        return [*known, *self.evidence.missed(self._program, rule.code, known)]

    def _unused_suppressions(self) -> Iterator[UnusedSuppression]:
        project = self.project
        files = (*project.files, *(file for file in project.config_files if not file.endswith(".json")))
        for file in files:
            is_own = not project.is_excluded(file) and project.real_name(file) == file
            if not is_own or not _MAY_SUPPRESS.search(project.searchable(file)):
                continue
            suppressions, findings = self._suppressions_in(file), self._findings_by_file.get(file, [])
            if not any(suppressions.unused(findings, is_certain=False)):
                continue
            findings = findings + self.assuming_workers._findings_by_file.get(file, [])
            has_gaps = bool(self.codebase.unreadable) or any(loader.gaps for loader in self.loaders)
            for unused in suppressions.unused(findings, is_certain=not has_gaps):
                if len(unused.mistakes) == len(unused.selectors) or not self._may_miss_findings(file):
                    yield unused

    def _may_miss_findings(self, file: str) -> bool:
        is_narrowed = self.project.settings_for(file).environment_from_flags
        return is_narrowed or bool(self.faults or self.assuming_workers.faults) or file in self.codebase.unreadable

    @cached_property
    def _findings_by_file(self) -> dict[str, list[tuple[Rule, Span]]]:
        by_file: dict[str, list[tuple[Rule, Span]]] = {}
        for found in self.found(rule for rule in all_rules() if not rule.audits_suppressions):
            by_file.setdefault(self.project.real_name(found.hazard.span.file), []).append(
                (found.rule, found.hazard.span)
            )
        return by_file

    def _suppressions_in(self, file: str) -> Suppressions:
        if file not in self._suppressions:
            self._suppressions[file] = Suppressions(self.source(file), is_python=self.project.is_python(file))
        return self._suppressions[file]

    def _is_selected(self, code: str, file: str) -> bool:
        settings, root = self.project.settings_for(file), posix(self.project.root)
        is_ignored = any(code in codes and glob.matches(file, root) for glob, codes in settings.per_file_ignores)
        return settings.selects(code) and not is_ignored

    def _wanted(self, target: Target) -> Iterator[Found]:
        """What is selected and in scope."""
        every = self.project.folder_settings.values()
        for found in self.found(rule for rule in all_rules() if any(settings.selects(rule.code) for settings in every)):
            file = found.hazard.span.file
            if (
                _in_scope(found, target)
                and not self.project.is_excluded(file)
                and self._is_selected(found.rule.code, file)
            ):
                yield found

    def _comments_at(self, found: Found) -> Suppressions:
        return self._suppressions_in(found.hazard.span.file)


def _merge(rule: Rule, hazards: list[Hazard]) -> Found:
    hazards.sort(key=lambda hazard: (SEVERITIES.index(hazard.severity), hazard.has_no_workers_by_default))
    methods = tuple(method for method in START_METHODS if any(method in hazard.start_methods for hazard in hazards))
    fix = next((hazard.fix for hazard in hazards if hazard.fix), None)
    return Found(rule, replace(hazards[0], start_methods=methods, fix=fix), tuple(hazards))


def _in_scope(found: Found, target: Target) -> bool:
    spans = (span for hazard in found.hazards for span in (hazard.span, *(hop.span for hop in hazard.route)))
    return any(target.covers(span.file) for span in spans)


def _file_in_hand(error: Exception, files: set[str]) -> str | None:
    """The file that a rule was looking at when it failed, from the spans among its variables, innermost first."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for value in list(frame.f_locals.values()):
            try:
                file = value if isinstance(value, str) else getattr(getattr(value, "span", value), "file", None)
            except Exception:
                continue
            if isinstance(file, str) and file in files:
                return file
    return None
