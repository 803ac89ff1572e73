"""The commands that a shell script runs. Every branch counts, and a loop over known words is unrolled."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dllint.configs.limits import MAX_COMMANDS, MAX_DEPTH
from dllint.configs.shell_words import Variables, expand, expand_whole, statements
from dllint.configs.text import HOLE, Text, joined
from dllint.project.source import UnreadableFile

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
_DEFAULTING = re.compile(r'"?\$\{(\w+):?=')
_KEYWORDS = frozenset("if then else elif fi while until do done esac { } ! time".split())
_DECLARERS = frozenset("export local declare readonly typeset".split())
_LOOPS = frozenset(("for", "while", "until", "select"))
_MOST_ROUNDS = 8
_MOST_WORDS = 2000


class Command(NamedTuple):
    words: tuple[Text, ...]
    # Where `cd` has led, from where the script was started.
    folder: str
    # What the script has assigned so far, and what the command's own line does.
    variables: Mapping[str, list[Text]]


def read_shell(text: Text, variables: Variables | None = None, folder: str = "") -> list[Command]:
    """`variables` holds the positional parameters too, as `1` and `@`. Raises UnreadableFile."""
    shell = _Shell(dict(variables or {}), folder)
    shell.run(list(statements(text)), 0)
    return shell.commands


def with_arguments(variables: Variables, arguments: Sequence[Text]) -> dict[str, list[Text]]:
    """The variables of a script that is given these arguments."""
    inherited = {name: value for name, value in variables.items() if not name.isdecimal()}
    return {**inherited, "@": list(arguments), **{str(count): [word] for count, word in enumerate(arguments, 1)}}


class _Shell:
    def __init__(self, variables: dict[str, list[Text]], folder: str) -> None:
        self.variables, self.folder = variables, folder
        self.commands: list[Command] = []
        self.outer_folders: list[str] = []
        self.steps = 0

    def run(self, block: list[list[Text]], depth: int) -> None:
        remaining = iter(block)
        for typed in remaining:
            self.steps += 1
            if self.steps > MAX_COMMANDS:
                span = typed[0].span
                raise UnreadableFile(span.file, f"it runs more than {MAX_COMMANDS:,} commands", span.start)
            words = _after_keywords(typed)
            if len(words) > 2 and words[0].value == "for" and words[2].value == "in" and depth < MAX_DEPTH:
                body = list(_loop_body(remaining))
                for value in self.expanded(words[3:])[:_MOST_ROUNDS]:
                    is_pattern = re.search(r"[*?{]", value.value)
                    self.assign(words[1].value, [value.replaced(HOLE) if is_pattern else value])
                    self.run(body, depth + 1)
            elif words:
                self.statement(words)

    def expanded(self, words: list[Text]) -> list[Text]:
        return [argument for word in words for argument in expand(word, self.variables)][:_MOST_WORDS]

    def assign(self, name: str, values: list[Text]) -> None:
        # Commands keep the variables that they saw.
        self.variables = {**self.variables, name: values[:_MOST_WORDS]}

    def statement(self, typed: list[Text]) -> None:
        if typed[0].value in _DECLARERS:
            typed = [word for word in typed if _ASSIGNMENT.match(word.value)]
        before, count = self.variables, 0
        while count < len(typed) and (assignment := _ASSIGNMENT.match(typed[count].value)):
            self.assign(assignment[1], self.assigned(typed[count].cut(assignment.end()), assignment))
            count += 1
        if count == len(typed):
            return
        environment, self.variables = self.variables, before
        for word in typed[count:]:
            if defaulting := _DEFAULTING.match(word.value):
                self.assign(defaulting[1], [expand_whole(word, self.variables)])
        if (words := self.expanded(typed[count:])) and not self.built_in(words):
            self.commands.append(Command(tuple(words), self.folder, environment))

    def assigned(self, value: Text, assignment: re.Match[str]) -> list[Text]:
        earlier = self.variables.get(assignment[1], []) if assignment[2] else []
        if value.value.startswith("("):
            inner = statements(value.cut(1, max(len(value.value) - 1, 1)))
            return earlier + self.expanded([word for line in inner for word in line])
        return [joined([*earlier[:1], expand_whole(value, self.variables)])]

    def built_in(self, words: list[Text]) -> bool:
        name = words[0].value
        if name in ("(", "pushd"):
            self.outer_folders.append(self.folder)
        if name in (")", "popd") and self.outer_folders:
            self.folder = self.outer_folders.pop()
        if name in ("cd", "pushd") and len(words) > 1:
            self.folder = posixpath.normpath(posixpath.join(self.folder, words[-1].value.replace(HOLE, ".")))
        if name == "shift" and "@" in self.variables:
            count = int(words[1].value) if len(words) > 1 and re.fullmatch(r"\d{1,3}", words[1].value) else 1
            self.variables = with_arguments(self.variables, self.variables["@"][count:])
        return name in ("(", ")", "cd", "pushd", "popd", "shift")


def _after_keywords(words: list[Text]) -> list[Text]:
    if words[0].value == "function":
        words = words[2:]
    return next((words[index:] for index, word in enumerate(words) if word.value not in _KEYWORDS), [])


def _loop_body(remaining: Iterator[list[Text]]) -> Iterator[list[Text]]:
    open_loops = 1
    for words in remaining:
        first = words[1 if len(words) > 1 and words[0].value in ("do", "then", "else", "{") else 0].value
        open_loops += (first in _LOOPS) - (first == "done")
        if not open_loops:
            return
        yield words
