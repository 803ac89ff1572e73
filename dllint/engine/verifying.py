"""Judges rewrites by comparing a project's findings before and after them."""

from __future__ import annotations

import ast
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dllint.engine.rewrites import offer
from dllint.engine.survey import Found, Survey
from dllint.project.hazard import Edit, Rewrite
from dllint.project.source import Source, UnreadableFile
from dllint.registry import all_rules
from dllint.syntax.codebase import Codebase


class Identity(NamedTuple):
    """What stays the same about a finding when its code is moved or indented."""

    code: str
    is_note: bool
    file: str
    text: str
    subject: str


class Verdict(NamedTuple):
    reason: str
    # The findings whose rewrites are to blame. Empty where that cannot be told.
    blamed: frozenset[Identity] = frozenset()


def identity(survey: Survey, found: Found) -> Identity:
    file, start, end = found.hazard.span
    text = _squeezed(survey.source(file).text[start:end])
    is_note = found.hazard.severity == "note"
    return Identity(found.rule.code, is_note, survey.project.real_name(file), text, found.hazard.subject)


def broken_syntax(before: Survey, after: Codebase, files: Collection[str]) -> str | None:
    """CPython also checks what a parser does not, such as the place of `return` or of `from __future__`."""
    for file in files:
        try:
            source = after.project.source(file)
        except UnreadableFile:
            return file
        if not after.project.is_python(file):
            continue
        if (not compiles(source) and compiles(before.source(file))) or after.module(file) is None:
            return file
    return None


def judge(
    before: Survey, after: Survey, repaired: Sequence[Found], edits: Mapping[str, Collection[Edit]], *, unsafe: bool
) -> Verdict | None:
    """None where every finding that was to be repaired has gone, and no error or warning was caused."""
    old, new = _weights(before, before.found(all_rules())), _weights(after, after.found(all_rules()))
    if len(after.faults) > len(before.faults):
        return Verdict("checking the rewritten code met an internal fault")
    aims = Counter(identity(before, found) for found in repaired)
    # One that only reads the same as a repaired finding is another, which that one hid.
    namesakes = _weights(after, (it for it in _at_new_places(before, after, edits) if identity(after, it) in aims))
    new -= namesakes
    if stayed := [key for key, count in aims.items() if new[key] > old[key] - count]:
        blamed = frozenset(key for key in stayed if new[key] >= old[key])
        return Verdict("the rewrite would not remove the finding", blamed)
    # A finding that went without being repaired may have only changed its text or its place.
    moved: Counter[tuple[str, bool]] = Counter()
    for key, weight in (old - aims - new).items():
        moved[key[:2]] += weight
    for key, weight in (new - old + namesakes).items():
        moved[key[:2]] -= weight
        if key.is_note or moved[key[:2]] >= 0:
            continue
        rule = next(rule for rule in all_rules() if rule.code == key.code)
        if any(aim.code.startswith(rule.ordering.named_by) and aim.file == key.file for aim in aims):
            continue
        was_there = any(key.text in _squeezed(before.source(file).text) for file in {key.file, *(a.file for a in aims)})
        if not was_there or not all(aim.code.startswith((rule.code, *rule.ordering.hidden_by)) for aim in aims):
            if len(aims) == 1 and next(iter(aims)).code == key.code:
                return Verdict("the rewrite would not remove the finding")
            return Verdict(f"the rewrite would cause {key.code} {rule.name} in {before.name(key.file)}")
        if rule.ordering.may_be_silent and not unsafe and not _has_safe_fix(after, key):
            return Verdict(f"the rewrite would uncover {key.code} {rule.name}, which has no safe fix")
    return None


def _has_safe_fix(survey: Survey, key: Identity) -> bool:
    offers = (offer(survey, found) for found in survey.found(all_rules()) if identity(survey, found) == key)
    return all(isinstance(it, Rewrite) and it.safe for it in offers)


def _at_new_places(before: Survey, after: Survey, edits: Mapping[str, Collection[Edit]]) -> Iterator[Found]:
    """The findings in code that no edit touched, and that had no finding of their rule."""
    had = {(it.rule.code, it.hazard.span[:2]) for it in before.found(all_rules())}
    for found in after.found(all_rules()):
        file, start, end = found.hazard.span
        for span, text in sorted(edits.get(after.project.real_name(file), ())):
            if span.start + len(text) <= start:
                growth = len(text) - (span.end - span.start)
                start, end = start - growth, end - growth
            elif span.start < end:
                break
        else:
            if (found.rule.code, (file, start)) not in had:
                yield found


def _weights(survey: Survey, findings: Iterable[Found]) -> Counter[Identity]:
    """One culprit may have several things wrong with it, which are repaired one at a time."""
    weights: Counter[Identity] = Counter()
    for found in findings:
        weights[identity(survey, found)] += len({hazard.message for hazard in found.hazards})
    return weights


def _squeezed(text: str) -> str:
    return "".join(text.split())


def compiles(source: Source, *, syntax_only: bool = False) -> bool:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT * source.is_notebook | ast.PyCF_ONLY_AST * syntax_only
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            for code in [source.text[start:end] for _, start, end in source.cell_spans] or [source.text]:
                compile(code, "<fixed>", "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
    return True
