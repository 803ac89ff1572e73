"""The versions of Python and of torch that a project says it runs on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

# A major and a minor number.
Version = tuple[int, int]

PYTHON_VERSIONS: tuple[Version, ...] = tuple((3, minor) for minor in range(7, 16))
_CLAUSE = re.compile(r"(===|[<>=!~]=|[<>=^~]|)\s*v?(\d{1,4})(?:\.(\d{1,4}))?(?:\.(\d{1,4}))?[\w.*+=-]*")
_TORCH = re.compile(r"""(?im)(?:^[ \t-]*(?:\w+::)?|["'])(?:py)?torch(?:\[\w*\])?[ \t(]*([<>=!~][<>=!~\w \t.,*+]*)""")
_PYTHON_REQUIRES = re.compile(r"""(?m)\bpython_requires[ \t]*=[ \t]*["']?([<>=!~][<>=!~\d \t.,*]*)""")
_ANY_MINOR = 9999


class VersionRange(NamedTuple):
    """Both ends are included, and None is an open end."""

    lowest: Version | None = None
    highest: Version | None = None

    def allows(self, version: Version) -> bool:
        return (self.lowest or version) <= version <= (self.highest or version)

    def describe(self) -> str:
        ends = (("from", self.lowest), ("to", self.highest))
        words = [f"{word} {end[0]}.{'x' if end[1] == _ANY_MINOR else end[1]}" for word, end in ends if end]
        return " ".join(words) or "of any version"

    def is_below(self, version: Version) -> bool:
        """Whether every version in the range is older than this one."""
        return self.highest is not None and self.highest < version


class Declared(NamedTuple):
    """What the packaging files of one folder say. None where they say nothing."""

    python: VersionRange | None = None
    torch: VersionRange | None = None


def declared_versions(pyproject: Mapping[str, Any], requirement_texts: Iterable[str]) -> Declared:
    """Where files disagree, the project may run on whatever any of them allows."""
    texts = ["\n".join(line.partition("#")[0] for line in text.splitlines()) for text in requirement_texts]
    poetry = ("tool", "poetry", "dependencies")
    python = [*_strings(pyproject, "project", "requires-python"), *_strings(pyproject, *poetry, "python")]
    python += (found for text in texts for found in _PYTHON_REQUIRES.findall(text))
    for keys in (("project", "dependencies"), ("project", "optional-dependencies"), ("dependency-groups",)):
        texts += _strings(pyproject, *keys)
    torch = [found for text in texts for found in _TORCH.findall(text)]
    torch += (text for text in _strings(pyproject, *poetry, "torch") if _CLAUSE.match(text))
    return Declared(_widest(python), _widest(torch))


def python_versions(allowed: VersionRange) -> tuple[Version, ...]:
    """A range outside the versions that dllint knows stands for the nearest of them."""
    nearest = PYTHON_VERSIONS[:1] if allowed.is_below(PYTHON_VERSIONS[0]) else PYTHON_VERSIONS[-1:]
    return tuple(filter(allowed.allows, PYTHON_VERSIONS)) or nearest


def parse_range(specifier: str) -> VersionRange:
    """Reads the specifiers of pip, conda and Poetry, to the precision of a minor version."""
    lows: list[Version] = []
    highs: list[Version] = []
    for operator, major_text, minor_text, patch_text in _CLAUSE.findall(specifier):
        major, minor = version = int(major_text), int(minor_text or 0)
        if operator not in ("<", "<=", "!="):
            lows.append(version)
        if operator == "<" and not int(patch_text or 0):
            highs.append((major, minor - 1) if minor else (major - 1, _ANY_MINOR))
        elif operator == "^" or (operator == "~=" and not patch_text):
            highs.append((major, _ANY_MINOR))
        elif operator not in (">", ">=", "!="):
            highs.append(version if minor_text or operator == "<=" else (major, _ANY_MINOR))
    return VersionRange(max(lows, default=None), min(highs, default=None))


def _widest(specifiers: list[str]) -> VersionRange | None:
    if not specifiers:
        return None
    lows, highs = zip(*(parse_range(part) for text in specifiers for part in text.split("||")), strict=True)
    return VersionRange(None if None in lows else min(lows), None if None in highs else max(highs))


def _strings(value: object, *keys: str) -> Iterator[str]:
    """Every string at or below these keys of a TOML document."""
    if keys:
        yield from _strings(value.get(keys[0]) if isinstance(value, dict) else None, *keys[1:])
    elif isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
