"""gin files: their imports, includes, macros and bindings."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dllint.configs.files import ConfigFiles, unreadable
from dllint.configs.limits import MAX_DEPTH, MAX_INCLUDE_DEPTH, MAX_INCLUDED_FILES, TOO_DEEP
from dllint.configs.nodes import Items, Node, Scalar, Table, Tagged, Unresolved, value_at
from dllint.configs.text import Text
from dllint.project.source import UnreadableFile

# The tags of `@name`, `@name()` and `%name`. The content is the name, with its scopes.
REFERENCE, CALL, MACRO = "@", "@()", "%"

_TOKEN = re.compile(
    r"""(?:[rbu]?(?:'{3}.*?'{3}|"{3}.*?"{3}|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"))"""
    r"|#[^\n]*|\\\r?\n|[@%][\w./]+(?:\(\))?|-?[\w./]+(?:(?<=\d[eE])[-+]\d+)?|\n|\S",
    re.DOTALL,
)
_CLOSERS = {"[": "]", "(": ")", "{": "}"}


class Binding(NamedTuple):
    """`scope/selector.parameter = value`. A macro has no selector, and its name is the parameter."""

    scope: str
    selector: str
    parameter: str
    value: Node


@dataclass
class GinConfig:
    # Each imported module, by the name under which the file knows it.
    imports: dict[str, str] = field(default_factory=dict)
    bindings: list[Binding] = field(default_factory=list)
    # Why part of it could not be read, if so.
    unread: Unresolved | None = None
    files_read: int = 0

    def add_file(self, files: ConfigFiles, file: str, chain: tuple[str, ...] = ()) -> None:
        self.files_read += 1
        try:
            if file in chain or len(chain) > MAX_INCLUDE_DEPTH or self.files_read > MAX_INCLUDED_FILES:
                raise UnreadableFile(file, "it includes itself, or too many files")
            self.add_text(files, files.text(file), (*chain, file))
        except UnreadableFile as error:
            self.unread = unreadable(error)

    def add_text(self, files: ConfigFiles, text: Text, chain: tuple[str, ...] = ()) -> None:
        block = ""
        try:
            for tokens, is_indented in _statements(text):
                words = [token.value for token in tokens]
                block = block if is_indented else ""
                if words[1:] == [":"]:
                    block = f"{words[0]}."
                elif words[1:2] == ["="]:
                    scope, _, name = (block + words[0]).rpartition("/")
                    selector, _, parameter = name.rpartition(".")
                    self.bindings.append(Binding(scope, selector, parameter, _Values(tokens[1:]).whole()))
                elif words[0] == "include" and len(words) == 2:
                    path = str(value_at(_literal(tokens[1])))
                    found = files.find(path, tokens[0].span.file) or next(iter(files.ending_with(path)), None)
                    if found:
                        self.add_file(files, found, chain)
                    else:
                        self.unread = Unresolved(tokens[1].span, f"`{path}` is not in the project")
                elif words[0] in ("import", "from") and len(words) > 1:
                    self.imports[words[-1]] = ".".join(words[1:4:2]) if words[0] == "from" else words[1]
                else:
                    raise _damaged(tokens[0])
        except UnreadableFile as error:
            self.unread = unreadable(error)


def _damaged(token: Text) -> UnreadableFile:
    return UnreadableFile(token.span.file, "it is not valid gin", token.span.start)


def _statements(text: Text) -> Iterator[tuple[list[Text], bool]]:
    """The tokens of each statement, and whether it is indented."""
    tokens: list[Text] = []
    depth, is_indented = 0, False
    for found in _TOKEN.finditer(text.value + "\n"):
        if found[0] == "\n" and depth <= 0 and tokens:
            yield tokens, is_indented
            tokens = []
        elif not found[0].startswith(("#", "\\", "\n")):
            if not tokens:
                is_indented = text.value[found.start() - 1 : found.start()] in (" ", "\t")
            depth += (found[0] in _CLOSERS) - (found[0] in _CLOSERS.values())
            tokens.append(text.cut(*found.span()))
            if depth > MAX_DEPTH:
                raise UnreadableFile(tokens[0].span.file, TOO_DEEP, tokens[0].span.start)
    if tokens:
        raise _damaged(tokens[0])


def _literal(token: Text) -> Node:
    if token.value[0] in "@%" and len(token.value) > 1:
        tag = CALL if token.value.endswith("()") else token.value[0]
        return Tagged(token.span, tag, Scalar(token.span, token.value[1:].removesuffix("()")))
    try:
        value = ast.literal_eval(token.value)
    except (ValueError, SyntaxError):
        raise _damaged(token) from None
    return Scalar(token.span, value if isinstance(value, str | int | float | None) else str(value))


class _Values:
    def __init__(self, tokens: list[Text]) -> None:
        """The first token is the `=`."""
        self.tokens, self.at = tokens, 1

    def whole(self) -> Node:
        value = self.value()
        if self.at < len(self.tokens):
            raise _damaged(self.tokens[self.at])
        return value

    def next(self) -> Text:
        if self.at >= len(self.tokens):
            raise _damaged(self.tokens[-1])
        self.at += 1
        return self.tokens[self.at - 1]

    def skip(self, *words: str) -> bool:
        found = self.at < len(self.tokens) and self.tokens[self.at].value in words
        self.at += found
        return found

    def value(self) -> Node:
        first = self.next()
        if first.value not in _CLOSERS:
            return _literal(first)
        members, has_comma = [], False
        while not self.skip(_CLOSERS[first.value]):
            members.append(self.value())
            has_comma |= self.skip(",", ":")
        if first.value == "{":
            return Table(first.span, dict(zip(map(value_at, members[::2]), members[1::2], strict=False)))
        return members[0] if first.value == "(" and members and not has_comma else Items(first.span, tuple(members))
