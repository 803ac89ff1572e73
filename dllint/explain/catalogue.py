"""Loads the signatures and the causes, which are data."""

from __future__ import annotations

import builtins
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import tomli

_BUILTIN_EXCEPTIONS = sorted(
    (name for name, value in vars(builtins).items() if isinstance(value, type) and issubclass(value, BaseException)),
    key=lambda name: (-len(name), name),
)
_PLAIN_START = re.compile(r"(?:(?:\\\W|[^\\.^$*+?{}\[\]()|])(?![*?{](?!builtin)))*")


class Pattern(NamedTuple):
    start: str  # plain text, which is far quicker to look for than the expression
    expression: re.Pattern[str]

    @classmethod
    def squeezed(cls, source: str) -> Pattern:
        """For text that is in lower case and has no white space."""
        source = source.replace(" ", "").lower()
        plain = _PLAIN_START.match(source)
        start = re.sub(r"\\(.)", r"\1", plain[0]) if plain else ""
        return cls(start, re.compile(_expanded(source).lower()))


def _expanded(source: str) -> str:
    lists = {"{builtin}": _BUILTIN_EXCEPTIONS, "{threaded}": _read("signatures.toml")["threaded_packages"]}
    for mark, names in lists.items():
        source = source.replace(mark, f"(?:{'|'.join(names)})")
    return source


@dataclass(frozen=True, eq=False)
class Signature:
    text: tuple[Pattern, ...]
    lines: tuple[re.Pattern[str], ...]
    words: tuple[str, ...]
    sites: frozenset[str]
    with_clues: frozenset[str]
    without_clues: frozenset[str]
    causes: dict[str, int]
    needs_finding: bool
    echo: str | None
    is_symptom: bool
    wording: str | None


class CauseText(NamedTuple):
    summary: str
    remedy: str
    check: str
    rules: tuple[str, ...]
    # Whether it is ruled out where its rule finds nothing and every loader was understood.
    shows_in_code: bool
    # Other texts for the same cause, by the name that a signature asks for them with.
    wordings: dict[str, CauseText]

    def worded(self, wording: str | None) -> CauseText:
        return self.wordings.get(wording or "", self)


class Catalogue(NamedTuple):
    signatures: tuple[Signature, ...]
    sites: dict[str, tuple[Pattern, ...]]
    clues: dict[str, tuple[Pattern, ...]]
    causes: dict[str, CauseText]


@cache
def _read(name: str) -> dict[str, Any]:
    return tomli.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _patterns(sources: list[str]) -> tuple[Pattern, ...]:
    return tuple(map(Pattern.squeezed, sources))


def _signature(entry: dict[str, Any]) -> Signature:
    return Signature(
        text=_patterns(entry.get("text", [])),
        lines=tuple(re.compile(_expanded(source), re.MULTILINE) for source in entry.get("lines", ())),
        words=tuple(word.replace(" ", "").lower() for word in entry.get("words", ())),
        sites=frozenset(entry.get("sites", ())),
        with_clues=frozenset(entry.get("with", ())),
        without_clues=frozenset(entry.get("without", ())),
        causes=entry["causes"],
        needs_finding=entry.get("needs_finding", False),
        echo=entry.get("echo"),
        is_symptom=entry.get("symptom", False),
        wording=entry.get("wording"),
    )


def _cause_text(name: str, entry: dict[str, Any]) -> CauseText:
    own = {key: value for key, value in entry.items() if key != "wordings"}
    wordings = {label: _cause_text(name, own | changes) for label, changes in entry.get("wordings", {}).items()}
    rules = tuple(own.get("rules", [name]))
    return CauseText(own["summary"], own["remedy"], own["check"], rules, own.get("shows_in_code", False), wordings)


@cache
def catalogue() -> Catalogue:
    data = _read("signatures.toml")
    return Catalogue(
        signatures=tuple(map(_signature, data["signatures"])),
        sites={name: _patterns(sources) for name, sources in data["sites"].items()},
        clues={name: _patterns(sources) for name, sources in data["clues"].items()},
        causes={name: _cause_text(name, entry) for name, entry in _read("causes.toml").items()},
    )
