"""JSON, with the comments and trailing commas that dev containers allow. `json` parses it, and tokens place it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from dllint.configs.limits import MAX_DEPTH, MAX_NODES, TOO_DEEP, TOO_MANY_NODES
from dllint.configs.nodes import Items, Node, Scalar, Table
from dllint.project.source import UnreadableFile
from dllint.project.span import Span

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z))")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]|[^\s,:\[\]{{}}]+")


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0]) if match[1] else match[0]


def read_json(file: str, text: str) -> Node:
    """Raises UnreadableFile."""
    text = _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
    tokens = list(_TOKEN.finditer(text))
    depth = 0
    for count, token in enumerate(tokens):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_DEPTH or count > MAX_NODES:
            raise UnreadableFile(file, TOO_DEEP if depth > MAX_DEPTH else TOO_MANY_NODES, token.start())
    try:
        json.loads(text)
    except ValueError as error:
        problem = getattr(error, "msg", "A number is too long").removesuffix(" at").removesuffix(" starting")
        offset = getattr(error, "pos", 0)
        raise UnreadableFile(file, f"it is not valid JSON: {problem[0].lower()}{problem[1:]}", offset) from None
    return _node(file, tokens[0], iter(tokens[1:]))


def _node(file: str, first: re.Match[str], rest: Iterator[re.Match[str]]) -> Node:
    if first[0] not in "[{":
        return Scalar(Span(file, *first.span()), json.loads(first[0]))
    members = []
    while (token := next(rest))[0] not in "]}":
        members.append(_node(file, token, rest))
    span = Span(file, first.start(), token.end())
    if first[0] == "[":
        return Items(span, tuple(members))
    keys = [key for key in members[::2] if isinstance(key, Scalar)]
    entries = {key.value: value for key, value in zip(keys, members[1::2], strict=True)}
    return Table(span, entries, {key.value: key.span for key in keys})
