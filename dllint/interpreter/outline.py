"""The top-level blocks of a file and the names in each, found in its text so that most files need no parsing."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Literal

# Each alternative begins with a plain character, which lets the search skip ahead.
_STRING_OR_COMMENT = re.compile(
    rb"#[^\n]*"
    rb'|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"{3}'
    rb"|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'{3}"
    rb'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
    rb"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'",
    re.DOTALL,
)
_BLOCK_START = re.compile(rb"\n(?=[^\s)\]}])(?!el(?:se|if)\b|except\b|finally\b)")
_IMPORT = re.compile(rb"\n[ \t]*(?:from[ \t]+[\w.]+[ \t]+)?import\b[ \t]*(?:\([^)]*\)|(?:[^\n;\\]|\\\n)*)")
_DEFINITION = re.compile(rb"(?:^|\n)(?:async[ \t]+)?(def|class)[ \t]+(\w+)([^:]*)")
_HEADER = re.compile(rb"\n(?:class\b|@)(?:[^:#]+|#[^\n]*|:(?![ \t]*[#\n]))*")
_NESTED_DEFINITION = re.compile(rb"\b(?:def|class)[ \t]+(\w+)")
_ASSIGNED = re.compile(rb"([\w, ]+)(?::[^=\n]*)?=(?!=)")
_DECORATOR = re.compile(rb"(?m)^@(\w+)")
_INDENT = re.compile(rb":[ \t]*\n\s*?([ \t]+)\S")
_WORD = re.compile(rb"\w+")
_ANNOTATION_ENDS = (b":", b"->", b"[", b"|")


class Block:
    """A top-level definition or statement, without its imports, strings and comments."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        self.header = b""
        self.kind: Literal["def", "class", "guard", "code"] = "code"
        if text.startswith((b"def", b"class", b"async", b"@")) and (definition := _DEFINITION.search(text)):
            self.kind = "def" if definition[1] == b"def" else "class"
            self.names, self.header = [definition[2]], text[: definition.start()] + definition[3]
        elif text.startswith(b"if") and b"__name__" in text.partition(b"\n")[0]:
            self.kind, self.names = "guard", []
        else:
            assigned = _ASSIGNED.match(text)
            self.names = _WORD.findall(assigned[1]) if assigned else _NESTED_DEFINITION.findall(text)

    @cached_property
    def header_words(self) -> list[bytes]:
        return _WORD.findall(self.header)

    @property
    def decorators(self) -> list[bytes]:
        """The first name in each."""
        return _DECORATOR.findall(self.header)

    def class_statements(self) -> list[bytes]:
        """The lines that run as a class is defined, other than those that define its methods."""
        body = _INDENT.search(self.text) if self.kind == "class" else None
        return re.findall(rb"\n%b(?!\s|def |async |@|\)).*" % body[1], self.text) if body else []

    def uses(self, name: bytes) -> bool:
        return uses(self.text, name)


def uses(text: bytes, name: bytes) -> bool:
    """Whether the name stands in the text as a word, other than in an annotation or as the name being defined."""
    at = text.find(name)
    while at >= 0:
        end = at + len(name)
        if not _WORD.match(text, end, end + 1) and not (at and _WORD.match(text, at - 1, at)):
            before = text[max(at - 60, 0) : at].rstrip(b"abcdefghijklmnopqrstuvwxyz._").rstrip(b" ")
            called = text[end : end + 1] in (b"(", b".")
            if not before.endswith((b"def", b"class")) and (called or not _in_annotation(before)):
                return True
        at = text.find(name, end)
    return False


def _in_annotation(before: bytes) -> bool:
    return before.endswith(_ANNOTATION_ENDS) and not before.endswith((b'"":', b"= [", b"=["))


def class_headers(text: bytes) -> list[bytes]:
    """Stretches that take in the decorators and bases of every top-level class. Far quicker than `outline`."""
    if b"\r" in text or b"\f" in text:
        return [text]
    return _HEADER.findall(b"\n" + text.removeprefix(b"\xef\xbb\xbf"))


def outline(text: bytes) -> list[Block]:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = _STRING_OR_COMMENT.sub(_blank, text.removeprefix(b"\xef\xbb\xbf").replace(b"\f", b""))
    blocks, decorators = [], b""
    for piece in _BLOCK_START.split(_IMPORT.sub(b"\n", b"\n" + text)):
        if piece.startswith(b"@"):
            decorators += piece + b"\n"
        elif piece.strip():
            blocks.append(Block(decorators + piece))
            decorators = b""
    return blocks


def _blank(match: re.Match[bytes]) -> bytes:
    return b"" if match[0].startswith(b"#") else b'""'
