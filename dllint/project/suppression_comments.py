"""Reads and edits `# noqa` and `# dllint: ignore` comments."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from dllint.project.hazard import Edit
from dllint.project.lexing import can_end_in_comment, comments
from dllint.project.source import Source
from dllint.project.span import Span

OWN = re.compile(r"#\s*dllint\s*:\s*ignore(?P<file>-file)?(?![\w-])(?:\s*\[(?P<rules>[^\]]*)\]?)?", re.IGNORECASE)
_NOQA = re.compile(r"#\s*noqa\b(?P<colon>\s*:\s*(?P<rules>[a-z]+\d*(?:[,\s]+[a-z]+\d+)*)?)?", re.IGNORECASE)
_CONFIG_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
# In other config files a comment cannot safely follow any line.
_TAKES_COMMENTS = (".yaml", ".yml", ".toml", ".gin")


class Suppression(NamedTuple):
    span: Span
    is_noqa: bool
    whole_file: bool
    # The codes, prefixes or names that it lists, with those of other tools. None where it has no list.
    listed: tuple[str, ...] | None
    list_span: Span

    @property
    def selectors(self) -> tuple[str, ...]:
        """What it says to dllint."""
        if self.listed is None:
            return ("ALL",)
        return tuple(word for word in self.listed if not self.is_noqa or word.upper().startswith("DLL"))


class UnusedSuppression(NamedTuple):
    source: Source
    suppression: Suppression
    # Those of its selectors that silence nothing.
    selectors: tuple[str, ...]
    # What is wrong with each of them that names no rule.
    mistakes: tuple[str, ...]
    # False where the analysis left something out, which the comment may be there for.
    is_certain: bool


class UnusedBaselineEntry(NamedTuple):
    span: Span
    code: str
    file: str


def read_suppressions(source: Source, *, is_python: bool) -> Iterator[Suppression]:
    text = source.text
    if not (OWN.search(text) or _NOQA.search(text)):
        return
    for comment in comments(text) if is_python else _CONFIG_COMMENT.finditer(text):
        for found in (*OWN.finditer(text, *comment.span()), *_NOQA.finditer(text, *comment.span())):
            is_noqa, words = found.re is _NOQA, tuple((found["rules"] or "").replace(",", " ").split())
            has_list = found["colon" if is_noqa else "rules"] is not None
            span, list_span = Span(source.file, *found.span()), Span(source.file, *found.span("rules"))
            yield Suppression(
                span, is_noqa, not is_noqa and bool(found["file"]), words if has_list else None, list_span
            )


def removal(source: Source, suppression: Suppression, selectors: Collection[str]) -> Edit:
    """Takes these selectors out, and the comment with the last of them. Words that follow it stay a comment."""
    if kept := [word for word in suppression.listed or () if word not in selectors]:
        return Edit(suppression.list_span, ", ".join(kept))
    file, start, end = suppression.span
    row = source.row(start)
    line_start = source.line_starts[row - 1]
    line_end = line_start + len(source.line(row))
    before, after = source.text[line_start:start], source.text[end:line_end]
    if words := after.lstrip(" \t,:-"):
        return Edit(Span(file, start, line_end - len(words)), "" if words.startswith("#") else "# ")
    if before.strip() or row == len(source.line_starts):
        return Edit(Span(file, line_start + len(before.rstrip()), line_end), "")
    return Edit(Span(file, line_start, source.line_starts[row]), "")


def noqa_addition(source: Source, row: int, codes: Sequence[str], *, is_python: bool) -> Edit | None:
    """None for a line that cannot end in a comment, such as one that ends inside a string."""
    start = source.line_starts[row - 1]
    end = start + len(source.line(row))
    if not (can_end_in_comment(source.text, end) if is_python else source.file.endswith(_TAKES_COMMENTS)):
        return None
    for found in read_suppressions(source, is_python=is_python):
        if found.is_noqa and found.listed and start <= found.span.start < end:
            return Edit(Span(source.file, found.span.end, found.span.end), "".join(f", {code}" for code in codes))
    return Edit(Span(source.file, start + len(source.line(row).rstrip()), end), f"  # noqa: {', '.join(codes)}")
