"""One analysis of one state of a project, and what the rules say about it."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from dllint.analysis.program import Analyser, Program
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
from dllint.registry import Rule, all_rules
from dllint.syntax.codebase import Codebase

Progress = Callable[[str], None]


class Found(NamedTuple):
    """One culprit. `hazard` stands for all of `hazards`, which are what one rule said about one span."""

    rule: Rule
    hazard: Hazard
    hazards: tuple[Hazard, ...]


class Survey:
    """Each rule runs once, when it is first asked for."""

    def __init__(self, codebase: Codebase, analyser: Analyser | Program, progress: Progress | None = None) -> None:
        self.codebase = codebase
        self.project: Project = codebase.project
        self.faults: list[Fault] = []
        self.warnings: list[str] = []
        self._found: dict[Rule, list[Found]] = {}
        self._suppressions: dict[str, Suppressions] = {}
        self._program: Program | None = None
        try:
            self._program = analyser if isinstance(analyser, Program) else self._analyse(analyser, progress)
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
        choices = [settings.selected for settings in self.project.folder_settings.values()]
        found = self.found(rule for rule in all_rules() if any(on is None or rule.code in on for on in choices))
        kept = [one for one in found if _in_scope(one, target) and not self._is_silenced(one)]
        return sorted(kept, key=lambda one: (one.hazard.span, one.rule.code))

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

    def _analyse(self, analyser: Analyser, progress: Progress | None) -> Program:
        program = analyser.analyse(progress)
        for file, error in program.faults:
            if not self.project.is_excluded(file):
                self.record_fault(file, None, error)
        for file in filter(self._hides_code, self.project.files):
            self.codebase.module(file)
            program.needed.add(file)
        return program

    def _hides_code(self, file: str) -> bool:
        """Whether the file may matter, although the analysis could not see into it."""
        if isinstance(self.project.content(file), OSError):
            return True
        return file.endswith(".ipynb") and b"torch" in self.project.searchable(file) and not self.source(file).text

    def _run(self, rule: Rule) -> list[Found]:
        groups: dict[Span, list[Hazard]] = {}
        try:
            for hazard in rule.check(self._program) if self._program else ():
                file, start, end = hazard.span
                groups.setdefault(Span(self.project.real_name(file), start, end), []).append(hazard)
        except Exception as error:
            self.record_fault(_file_in_hand(error, set(self.project.files)), rule.code, error)
        return [_merge(rule, hazards) for hazards in groups.values()]

    def _is_silenced(self, found: Found) -> bool:
        span, code, project = found.hazard.span, found.rule.code, self.project
        settings = project.settings_for(span.file)
        if project.is_excluded(span.file) or (settings.selected is not None and code not in settings.selected):
            return True
        root = posix(project.root)
        if any(code in codes and glob.matches(span.file, root) for glob, codes in settings.per_file_ignores):
            return True
        if span.file not in self._suppressions:
            source = self.source(span.file)
            self._suppressions[span.file] = Suppressions(source)
            for offset, mistake in self._suppressions[span.file].mistakes:
                cell, row, _ = source.place(offset)
                self.warnings.append(f"{self.name(span.file)}{f':cell {cell}' if cell else ''}:{row}: {mistake}")
        return self._suppressions[span.file].silences(code, span)


def _merge(rule: Rule, hazards: list[Hazard]) -> Found:
    hazards.sort(key=lambda hazard: SEVERITIES.index(hazard.severity))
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
