"""Finds the signatures in a log, in constant memory."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from dllint.explain.catalogue import Pattern, Signature, catalogue
from dllint.explain.reading import OVERLAP, Block, digest, squeeze
from dllint.explain.tracebacks import HEADER, Frame, frames, named_definitions

_FINAL_LINE = re.compile(r"(?:error|exception|interrupt):")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_ERROR_NAME = 120
_REACH = 8000
# A message that repeats is judged by its first and last few copies in each block.
_MOST_TRIES = 12
_QUOTED = 200
_MESSAGE = 300
_INNERMOST_FIRST = re.compile(r"\(mostrecentcallfirst\)|thread\w+\((?:idle|active)")


class Match(NamedTuple):
    line: str
    # Those that the message speaks of.
    names: tuple[str, ...]
    # Of the message's own traceback, innermost first.
    frames: tuple[Frame, ...]


@dataclass
class Evidence:
    # Each signature that matched, in the order found.
    matches: dict[Signature, Match] = field(default_factory=dict)
    clues: set[str] = field(default_factory=set)
    # Of every traceback that is near a match.
    frames: set[Frame] = field(default_factory=set)

    def signatures(self, more_clues: Iterable[str] = ()) -> list[Signature]:
        clues = self.clues.union(more_clues)
        return [each for each in self.matches if each.with_clues <= clues and not each.without_clues & clues]


def scan(blocks: Iterable[Block]) -> Evidence:
    evidence, known = Evidence(), catalogue()
    for block in map(_Search, blocks):
        found = [hit for each in known.signatures if each not in evidence.matches and (hit := block.find(each))]
        for place, signature in sorted(found, key=lambda hit: hit[0]):
            evidence.matches[signature] = block.match_at(place)
            evidence.frames.update(frames(block.near(place)))
        for name, patterns in known.clues.items():
            if name not in evidence.clues and any(next(block.places(each), None) is not None for each in patterns):
                evidence.clues.add(name)
    return evidence


class _Search:
    """Searches one block. A place is an offset in its squeezed text."""

    def __init__(self, block: Block) -> None:
        text = block.context + block.text
        self.text, self.squeezed = text, squeeze(text)
        self._first = len(squeeze(block.context))
        self._digest = digest(text) if len(text) > OVERLAP else None
        self._starts: dict[str, int] = {}
        self._sites: dict[int, str] = {}

    def _first_place(self, start: str) -> int:
        if start not in self._starts:
            is_absent = self._digest is not None and start.translate(_NO_DIGITS) not in self._digest
            self._starts[start] = -1 if is_absent else self.squeezed.find(start, self._first)
        return self._starts[start]

    def places(self, pattern: Pattern) -> Iterator[int]:
        if (first := self._first_place(pattern.start)) >= 0:
            yield from (match.start() for match in pattern.expression.finditer(self.squeezed, first))

    def find(self, signature: Signature) -> tuple[int, Signature] | None:
        if any(self._first_place(word) < 0 for word in signature.words):
            return None
        for places in (
            *map(self.places, signature.text),
            *(self._in_lines(signature, each) for each in signature.lines),
        ):
            every = list(places)
            for place in dict.fromkeys(every[:_MOST_TRIES] + every[-_MOST_TRIES:]):
                if all(word in self.near(place) for word in signature.words) and (
                    not signature.sites or self._site(place) in signature.sites
                ):
                    return place, signature
        return None

    def near(self, place: int) -> str:
        return self.squeezed[max(0, place - _REACH) : place + _REACH]

    def match_at(self, place: int) -> Match:
        before, after = self.squeezed[max(0, place - _REACH) : place], self.squeezed[place : place + _REACH]
        names = named_definitions(before[-_ERROR_NAME:].rpartition('file"')[2] + after[:_MESSAGE])
        headers = [match.start() for match in _INNERMOST_FIRST.finditer(before + after[:_ERROR_NAME])]
        if headers and headers[-1] > before.rfind(HEADER):
            stack = frames(_INNERMOST_FIRST.split((before + after)[headers[-1] :])[1].partition(HEADER)[0])
        else:
            # torch puts the worker's traceback inside the message of the parent's.
            if "indataloaderworker" in after[:_ERROR_NAME]:
                before += HEADER.join(after.split(HEADER)[:2])
            stack = frames(_own_traceback(before))[::-1]
        return Match(self._quote(place), tuple(dict.fromkeys(names)), tuple(stack))

    def _in_lines(self, signature: Signature, expression: re.Pattern[str]) -> Iterator[int]:
        """These expressions are slow, so they see only the lines near the first and last of the signature's words."""
        lines, ends = self._lines
        word = signature.words[0]
        for place in dict.fromkeys((self.squeezed.find(word), self.squeezed.rfind(word))):
            low, high = bisect.bisect(ends, place - _REACH), bisect.bisect(ends, place + _REACH) + 1
            for number in range(low, min(high, len(lines))):
                if match := expression.search(lines[number]):
                    yield (ends[number - 1] if number else 0) + len(squeeze(lines[number][: match.start()]))

    @cached_property
    def _lines(self) -> tuple[list[str], list[int]]:
        """The lines, and where each ends in the squeezed text."""
        lines = self.text.split("\n")
        return lines, list(itertools.accumulate(len(squeeze(line)) for line in lines))

    def _quote(self, place: int) -> str:
        lines, ends = self._lines
        number = min(bisect.bisect(ends, place), len(lines) - 1)
        line = " ".join(lines[number].split())
        if len(line) <= _QUOTED:
            return line
        inside = place - (ends[number - 1] if number else 0)
        column = bisect.bisect(range(len(line)), inside, key=lambda end: len(squeeze(line[: end + 1])))
        start = line.rfind(" ", 0, max(0, column - 40)) + 1 if column > 60 else 0
        start = start if column - start < 100 else column
        return f"{'...' * bool(start)}{line[start : start + _QUOTED]}{'...' * (start + _QUOTED < len(line))}"

    def _site(self, place: int) -> str:
        if place not in self._sites:
            self._sites[place] = _site(self.squeezed[max(0, place - _REACH) : place])
        return self._sites[place]


def _own_traceback(before: str) -> str:
    """The last traceback in the text and, where that is a worker's, the parent's that it is quoted in."""
    *earlier, last = before.split(HEADER)
    return earlier[-1] + last if earlier and earlier[-1].endswith("originaltraceback") else last


def _site(before: str) -> str:
    """Goes by the nearest known frame, which survives the interleaving of processes better than a parse would."""
    header = before.rfind(HEADER)
    marks = {
        name: max((match.end() for each in patterns for match in each.expression.finditer(before)), default=-1)
        for name, patterns in catalogue().sites.items()
    }
    # Worker code may load files and copy objects, and its failures are still the worker's.
    if marks["worker"] > header:
        marks["other"] = marks["loader"] = marks["sharing"] = -1
    site = max(marks, key=marks.__getitem__)
    if marks[site] < 0 or (marks[site] < header and _FINAL_LINE.search(before, marks[site], header)):
        # The message's own line may begin with the name of an error.
        in_traceback = header >= 0 and not _FINAL_LINE.search(before, header, len(before) - _ERROR_NAME)
        return "other" if in_traceback and "loader" not in before[header:] else "pasted"
    return site
