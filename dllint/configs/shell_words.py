"""Splits shell text into statements of words, and expands a word's quotes and variables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from dllint.configs.limits import MAX_DEPTH
from dllint.configs.text import HOLE, Text, joined

# An array has several values, and any other variable has one.
Variables = Mapping[str, list[Text]]

_BLANK = re.compile(r"(?:[ \t\r]|\\\r?\n)+|#[^\n]*")
_SEPARATOR = re.compile(r"[\n;&|()]")
_REDIRECTION = re.compile(r"(?:\d?(?:<<<|(<<-?)|>>|[<>]&|>\||[<>])|&>>?)[ \t]*")
_ORDINARY = re.compile(r"""[^\s;&|()<>\\'"`$]+""")
_LITERAL = re.compile(r"""[^\\'"`$]+""")
_ARRAY_START = re.compile(r"\w+\+?=")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?!$])")
_BRACED = re.compile(r"\$\{(\w+|[@*])(?:\[([^\]]*)\])?(:?[-=+?]|##?|%%?|:)?(.*)\}", re.DOTALL)
_CLOSERS = {"(": ")", "{": "}", '"': '"', "`": "`", "'": "'"}
_LONGEST_TRIMMED = 256


def statements(text: Text) -> Iterator[list[Text]]:
    """Each simple command's words as they were typed, without redirections. A subshell's brackets come alone."""
    source, at = text.value, 0
    words: list[Text] = []
    here_documents: list[str] = []
    while at < len(source):
        if blank := _BLANK.match(source, at):
            at = blank.end()
        elif redirection := _REDIRECTION.match(source, at):
            at = _word_end(source, redirection.end())
            if redirection[1]:
                here_documents.append(source[redirection.end() : at].strip("'\"\\"))
        elif _SEPARATOR.match(source, at):
            if words:
                yield words
            if source[at] in "()":
                yield [text.cut(at, at + 1)]
            words, at = [], at + 1
            while here_documents and source[at - 1] == "\n":
                ending = re.compile(rf"^\t*{re.escape(here_documents.pop(0))}\r?\n", re.MULTILINE).search(source, at)
                at = ending.end() if ending else len(source)
        else:
            end = max(_word_end(source, at), at + 1)
            words.append(text.cut(at, end))
            at = end
    if words:
        yield words


def _word_end(source: str, start: int) -> int:
    at = start
    while at < len(source):
        character = source[at]
        if ordinary := _ORDINARY.match(source, at):
            at = ordinary.end()
        elif character == "\\":
            at += 3 if source.startswith("\r\n", at + 1) else 2
        elif character in "'\"`" or (character == "(" and _ARRAY_START.fullmatch(source, start, at)):
            at = closing(source, at)
        elif character == "$":
            at = closing(source, at + 1) if source.startswith(("(", "{"), at + 1) else at + 1
        else:
            break
    return min(at, len(source))


def closing(source: str, at: int) -> int:
    """The offset after what closes the quote or bracket at `at`."""
    awaited = [_CLOSERS[source[at]]]
    while awaited and (at := at + 1) < len(source):
        character, inside = source[at], awaited[-1]
        if character == inside:
            awaited.pop()
        elif inside == "'":
            continue
        elif character == "\\":
            at += 1
        elif character == "#" and inside == ")" and source[at - 1].isspace():
            at = line_end if (line_end := source.find("\n", at)) >= 0 else len(source)
        elif character in _CLOSERS and (inside != '"' or (character in "({" and source[at - 1] == "$")):
            awaited.append(_CLOSERS[character])
    return min(at + 1, len(source))


def expand(word: Text, variables: Variables, *, split: bool = True, depth: int = 0) -> list[Text]:
    """The arguments that one typed word becomes. What only a run could tell is a HOLE."""
    source, at, quoted = word.value, 0, False
    arguments: list[list[Text]] = [[]]
    while at < len(source):
        character, end = source[at], at + 1
        if literal := _LITERAL.match(source, at):
            end = literal.end()
            arguments[-1].append(word.cut(at, end))
        elif character == '"':
            quoted = not quoted
            if quoted and source.startswith('"', end):
                arguments[-1].append(word.cut(end, end))
        elif character == "'" and not quoted:
            end = closing(source, at)
            arguments[-1].append(word.cut(at + 1, max(end - 1, at + 1)))
        elif character == "\\":
            end = at + (3 if source.startswith("\r\n", at + 1) else 2)
            if not source[at:end].endswith("\n"):
                kept = quoted and source[at + 1 : end] not in '$`"\\'
                arguments[-1].append(word.cut(at if kept else at + 1, end))
        elif character == "`" or source.startswith("$(", at):
            end = closing(source, at + (character == "$"))
            arguments[-1].append(word.cut(at, end).replaced(HOLE))
        elif (variable := _VARIABLE.match(source, at)) or source.startswith("${", at):
            end = variable.end() if variable else closing(source, at + 1)
            values = _parameter(word.cut(at, end), variables, depth)
            has_quoted_default = re.search(r"""[-=+]['"]""", source[at:end])
            _append(arguments, values, split=split and not quoted and not has_quoted_default)
        else:
            arguments[-1].append(word.cut(at, end))
        at = end
    return [joined(parts) for parts in arguments if parts]


def expand_whole(word: Text, variables: Variables, depth: int = 0) -> Text:
    """As on the right of an assignment."""
    return joined(expand(word, variables, split=False, depth=depth) or [word.replaced("")], " ")


def _append(arguments: list[list[Text]], values: list[Text], *, split: bool) -> None:
    for index, value in enumerate(values):
        if index or (split and value.value[:1].isspace()):
            arguments.append([])
        for count, field in enumerate(value.fields() if split else [value]):
            if count:
                arguments.append([])
            arguments[-1].append(field)
        if split and value.value[-1:].isspace():
            arguments.append([])


def _parameter(typed: Text, variables: Variables, depth: int) -> list[Text]:
    unknown = [typed.replaced(HOLE)]
    if not typed.value.startswith("${"):
        return variables.get(typed.value[1:].replace("*", "@"), unknown)
    if depth > MAX_DEPTH or not (form := _BRACED.fullmatch(typed.value)):
        return unknown
    name, index, operator, operand = form.groups()
    values = variables.get(name.replace("*", "@"))
    if values and index not in (None, "@", "*"):
        values = values[int(index) : int(index) + 1] if index.isdecimal() and len(index) < 9 else unknown
    if not operator or operator.endswith("?"):
        return unknown if values is None or (operand and not operator) else values
    is_set = bool(values and values[0].value not in ("", HOLE))
    if operator[-1] in "-=+":
        if is_set == (operator[-1] == "+"):
            return [expand_whole(typed.cut(*form.span(4)), variables, depth + 1)]
        return values if values and is_set else []
    if operator == ":":
        sliced = values and name in "@*" and operand.isdecimal() and len(operand) < 9
        return values[int(operand) - 1 :] if values and sliced else unknown
    return [_trimmed(values[0], operator, operand)] if values and is_set and "$" not in operand else unknown


def _trimmed(text: Text, operator: str, pattern: str) -> Text:
    """`${name#pattern}` and its three kin."""
    value = text.value
    if len(value) + len(pattern) > _LONGEST_TRIMMED or not text.is_known:
        return text.replaced(HOLE)
    lengths = range(len(value), -1, -1) if len(operator) == 2 else range(len(value) + 1)
    for length in lengths:
        if operator[0] == "#" and fnmatchcase(value[:length], pattern):
            return text.cut(length)
        if operator[0] == "%" and fnmatchcase(value[len(value) - length :], pattern):
            return text.cut(0, len(value) - length)
    return text
