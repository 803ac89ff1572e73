"""The recipes of a Makefile, as shell text with Make's variables filled in."""

from __future__ import annotations

import re
from typing import NamedTuple

from dllint.configs.limits import MAX_INCLUDE_DEPTH
from dllint.configs.text import HOLE, Text, joined

_LINE = re.compile(r"(?:[^\\\n]+|\\\r?\n|\\.?)+")
_ASSIGNMENT = re.compile(r" *(?:(?:export|override) +)?([\w.-]+)[ \t]*([:?+!]|::)?=[ \t]*")
_RULE = re.compile(r"([^\s#:=][^#:=]*)::?(?!=)([^#;]*)")
_REFERENCE = re.compile(r"\$(?:\$|[({]([\w.-]+)[)}]|[({]|.)")
_PREFIX = re.compile(r"[\s@+-]*")


class Target(NamedTuple):
    prerequisites: list[str]
    # Make gives each line a shell of its own.
    recipe: list[Text]


def read_make(text: Text, given: dict[str, Text] | None = None) -> dict[str, Target]:
    """The targets, in order. `given` are the variables of Make's command line, which win over the file's."""
    variables = _Variables(given or {})
    targets: dict[str, Target] = {}
    current: list[Target] = []
    for found in _LINE.finditer(text.value):
        line = text.cut(*found.span())
        if line.value.startswith("\t") and current:
            for target in current:
                target.recipe.append(line)
        elif assignment := _ASSIGNMENT.match(line.value.replace("\t", " ")):
            end = len(line.value.partition("#")[0].rstrip())
            variables.assign(assignment[1], assignment[2], line.cut(assignment.end(), max(end, assignment.end())))
        elif rule := _RULE.match(line.value):
            current = [targets.setdefault(name, Target([], [])) for name in rule[1].split()]
            for target in current:
                target.prerequisites.extend(rule[2].split())
    for target in targets.values():
        lines = map(variables.expand, target.recipe)
        target.recipe[:] = [line.cut(prefix.end()) for line in lines if (prefix := _PREFIX.match(line.value))]
    return targets


class _Variables:
    def __init__(self, given: dict[str, Text]) -> None:
        self.given = given
        self.written: dict[str, Text] = dict(given)
        self.expanded: dict[str, Text] = {}

    def assign(self, name: str, operator: str | None, value: Text) -> None:
        if name in self.given or (operator == "?" and name in self.written):
            return
        if operator in (":", "::"):
            value = self.expand(value, keep_dollars=True)
        elif operator == "+" and name in self.written:
            value = joined([self.written[name], value], " ")
        self.written[name] = value.replaced(HOLE) if operator == "!" else value
        self.expanded.clear()

    def expand(self, text: Text, depth: int = 0, *, keep_dollars: bool = False) -> Text:
        parts, at = [], 0
        while reference := _REFERENCE.search(text.value, at):
            parts.append(text.cut(at, reference.start()))
            typed, name, at = text.cut(*reference.span()), reference[1], reference.end()
            if reference[0] == "$$":
                parts.append(typed if keep_dollars or depth else typed.cut(1))
            elif name in self.written and depth < MAX_INCLUDE_DEPTH:
                if name not in self.expanded:
                    self.expanded[name] = typed.replaced(HOLE)
                    self.expanded[name] = self.expand(self.written[name], depth + 1)
                value = self.expanded[name]
                plain = keep_dollars or depth or "$$" not in value.value
                parts.append(value if plain else value.replaced(value.value.replace("$$", "$")))
            else:
                at = _function_end(text.value, at) if reference[0] in ("$(", "${") else at
                parts.append(typed.replaced("make" if name == "MAKE" else HOLE))
        return joined([*parts, text.cut(at)])


def _function_end(source: str, at: int) -> int:
    depth = 1
    while depth and at < len(source):
        depth += (source[at] in "({") - (source[at] in ")}")
        at += 1
    return at
