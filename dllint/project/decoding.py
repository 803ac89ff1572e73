"""From a file's bytes to text and back. Nothing else in dllint decodes a user's file."""

from __future__ import annotations

import json
import tokenize

from dllint.project.hazard import CannotFix
from dllint.project.source import UnreadableFile


def decode_text(content: bytes) -> str:
    """For all but Python source. A byte that is not text becomes a lone surrogate, so that an edit keeps it.

    Raises UnicodeDecodeError for damaged UTF-16.
    """
    return content.decode(_encoding(content, is_python=False), "surrogateescape")


def decode(file: str, content: bytes, *, is_python: bool) -> str:
    """Raises UnreadableFile."""
    try:
        return content.decode(_encoding(content, is_python)) if is_python else decode_text(content)
    except UnicodeDecodeError as error:
        row = len(error.object[: error.start + 1].splitlines())
        raise UnreadableFile(file, f"line {row} is not valid {error.encoding}; save it as UTF-8") from None
    except (SyntaxError, LookupError, ValueError) as error:
        raise UnreadableFile(
            file, f"Python cannot decode it ({error}); save it as UTF-8, and declare no other encoding"
        ) from None


def encode(text: str, like: bytes, *, is_python: bool) -> bytes:
    """`text` in the encoding of the content that it replaces. Raises CannotFix."""
    encoding = _encoding(like, is_python)
    errors = "strict" if is_python else "surrogateescape"
    try:
        if like.decode(encoding, errors).encode(encoding, errors) != like:
            raise CannotFix(f"saving the file as {encoding} would change other bytes")
        content = text.encode(encoding, errors)
        if _encoding(content, is_python) == encoding:
            return content
    except UnicodeError:
        raise CannotFix(f"the new code cannot be written in {encoding}") from None
    except SyntaxError:
        pass
    raise CannotFix("it would displace the file's encoding declaration")


def _encoding(content: bytes, is_python: bool) -> str:
    if is_python:
        return tokenize.detect_encoding(iter(content.splitlines(keepends=True)).__next__)[0]
    return json.detect_encoding(content)
