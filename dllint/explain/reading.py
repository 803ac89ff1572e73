"""Turns a log, however it was saved or pasted, into overlapping blocks of plain text."""

from __future__ import annotations

import codecs
import gzip
import html
import io
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

from dllint.explain import prefixes

BLOCK_BYTES = 2**20
# Longer than a traceback, so that a message is always seen in one block with the frames before it.
OVERLAP = 24_000

_MARKS = ((codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
_COLOUR = re.compile(
    r"(?:\x1b|\\u001b|\\x1b|\\0?33|#033|\^\[|[\u241b\u2190\ufffd])\[[0-9;?]{0,40}[A-Za-z]|\[[0-9;]{1,20}m"
)
_PLAIN = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2502": " ", "\u00a0": " "}
# As a log is stored in JSON, in a notebook or in a Python string, and as Markdown is escaped.
_ESCAPES = {'\\"': '"', "\\'": "'", "\\u003c": "<", "\\u003e": ">", "\\u0027": "'", "\\<": "<", "\\>": ">"}
_ESCAPED_LINE_END = re.compile(r"(?:\\r)?\\n(?=[\sA-Z\"'\\\[(_]|$)")
_ENTITY = re.compile(r"&(?:lt|gt|quot|apos|amp|#39|#x27);")
_LOWER_CASE = bytes(range(256)).lower()
_IGNORED = bytes(range(33)) + b"`" + bytes(range(127, 256))


class Block(NamedTuple):
    """`context` was searched in the last block. It is here for the frames that lead up to a message in `text`."""

    context: str
    text: str


def blocks(stream: IO[bytes]) -> Iterator[Block]:
    head = stream.read(BLOCK_BYTES)
    if head.startswith(b"\x1f\x8b"):
        yield from blocks(gzip.GzipFile(fileobj=_Rejoined(head, stream)))  # type: ignore[arg-type]
        return
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), "utf-8-sig")
    decoder, carried = codecs.getincrementaldecoder(encoding)("replace"), ""
    while head:
        text = carried + _decode(decoder, head, encoding)
        # A message may have been cut by the end of the last block, so the last third of the overlap is searched again.
        limit = len(carried) * 2 // 3
        cut = text.rfind("\n", limit // 2, limit) + 1 or limit
        yield _without_prefixes(Block(_plain(text[:cut]), _plain(text[cut:])))
        carried, head = text[-OVERLAP:], stream.read(BLOCK_BYTES)


def _without_prefixes(block: Block) -> Block:
    found = prefixes.learn(block.context + block.text)
    return Block(*(prefixes.remove(part, found) for part in block)) if found else block


def _decode(decoder: codecs.IncrementalDecoder, data: bytes, encoding: str) -> str:
    if encoding == "utf-8-sig":
        # Without its zeros, UTF-16 reads as ASCII. PowerShell appends it to files of any encoding.
        return decoder.decode(data.replace(b"\0", b""))
    return decoder.decode(data)


class _Rejoined(io.RawIOBase):
    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def _plain(text: str) -> str:
    if any(start in text for start in ("\x1b", "[0m", "[0;", "[1;", "[39", "[31m")):
        text = _COLOUR.sub("", text)
    if not text.isascii():
        for fancy, plain in _PLAIN.items():
            text = text.replace(fancy, plain)
    if "\\" in text:
        text = _ESCAPED_LINE_END.sub("\n", text)
        for escaped, plain in _ESCAPES.items():
            text = text.replace(escaped, plain)
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def digest(text: str) -> str:
    """Each line once, squeezed and without its digits. Of a training log, that leaves next to nothing to search."""
    lines = text.encode("ascii", "ignore").translate(_LOWER_CASE, _IGNORED.replace(b"\n", b"") + b"0123456789")
    return b"".join(dict.fromkeys(lines.split(b"\n"))).decode("ascii")


def squeeze(text: str) -> str:
    """Lower-case ASCII without white space, which is the same however the lines were wrapped or joined."""
    return text.encode("ascii", "ignore").translate(_LOWER_CASE, _IGNORED).decode("ascii")
