"""Finds the other files that a rewrite must take into account, by their text, so that few are parsed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from dllint.analysis.program import Program
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.helpers import importers


def files_with(program: Program, word: str, pattern: str = r"\b{}\b") -> Iterator[str]:
    """The files in which a word occurs as the pattern has it."""
    regex = pattern.replace("{}", re.escape(word)) if word.isascii() else ""
    return iter(program.codebase.project.files_holding(word, regex))


def editors_of(patch: Patch, files: Iterable[str]) -> list[Editor]:
    """For those that can be parsed."""
    return [patch.edit(file) for file in sorted(files) if patch.program.codebase.module(file)]


def is_mentioned(program: Program, word: str, pattern: str = r"\b{}\b") -> bool:
    return next(files_with(program, word, pattern), None) is not None


def is_star_imported(program: Program, file: str) -> bool:
    return any(line.name == "*" for _, line in importers(program, file))
