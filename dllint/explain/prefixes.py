"""Removes what a launcher or a log collector puts before each line, such as `[rank0]:` or a time."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

_MOST_LINES = 200
_MOST_SHAPES = 16
_LONGEST_PREFIX = 200
# Python prints these at the start of a line, so whatever stands before them was added by something else.
_ANCHOR = re.compile(r'Traceback \(most recent|File "|Error: ')
_PYTHONS_OWN = re.compile(r"(?:[\u2500-\u257f\s]*|[\w.]*)$")
_IN_EVERY_LINE = re.compile(r"(.*[:|\])]).*(?:\n\1.*)*")
_SENTENCE = re.compile(r"[a-z]+ [a-z]+ [a-z]+")
_TIME = re.compile(r"\d+:\d+:\d+(?:[.,]\d+)?")


def learn(text: str) -> re.Pattern[str] | None:
    """An expression for the prefixes in this text, with any numbers in them."""
    prefixes = {*_before_tracebacks(text), _before_every_line(text)}
    shapes = {_shape(prefix) for prefix in prefixes if prefix and not _SENTENCE.search(prefix)}
    longest_first = sorted(shapes, key=lambda shape: (-len(shape), shape))[:_MOST_SHAPES]
    return re.compile(f" *(?:{'|'.join(longest_first)})") if shapes else None


def remove(text: str, prefixes: re.Pattern[str]) -> str:
    """Also brings each process's lines together, so that a line that was wrapped is followed by its rest."""
    by_process: dict[str, list[str]] = {}
    for line in text.splitlines():
        prefix = match[0] if (match := prefixes.match(line)) else ""
        by_process.setdefault(_TIME.sub("", prefix), []).append(line[len(prefix) :])
    return "".join(f"{line}\n" for lines in by_process.values() for line in lines)


def _before_tracebacks(text: str) -> Iterator[str]:
    for anchor in itertools.islice(_ANCHOR.finditer(text), _MOST_LINES):
        before = text[max(0, anchor.start() - _LONGEST_PREFIX) : anchor.start()].rpartition("\n")[2]
        prefix = _PYTHONS_OWN.sub("", before).strip() if len(before) < _LONGEST_PREFIX else ""
        # The end of a progress bar may stand before a traceback too, but not before the line that follows.
        following = text.find("\n", anchor.end()) + 1
        if prefix and following and re.compile(f" *{_shape(prefix)}").match(text, following):
            yield prefix


def _before_every_line(text: str) -> str:
    lines = [
        re.sub(r"\d+", "0", line[:_LONGEST_PREFIX]) for line in text.split("\n", _MOST_LINES)[:_MOST_LINES] if line
    ]
    # Copies of one message are alike from end to end, and that is no prefix.
    if len(set(lines)) < 3:
        return ""
    common = _IN_EVERY_LINE.fullmatch("\n".join(lines))
    return common[1].strip() if common and not re.search("Error|Warning", common[1]) else ""


def _shape(prefix: str) -> str:
    return r"\d+".join(" +".join(map(re.escape, re.split(" +", part))) for part in re.split(r"\d+", prefix))
