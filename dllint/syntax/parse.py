"""The one way in to LibCST's parser, which crashes the process on text that is nested deeply enough."""

from __future__ import annotations

import gc
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from dllint.project.source import UnreadableFile
from dllint.syntax.limits import InvalidSyntax, Refusal, too_deep
from dllint.syntax.outline import check_amount, check_chains, outline

if TYPE_CHECKING:
    import libcst as cst

T = TypeVar("T")

_STACK_BYTES = 64 << 20
_STACK_LOCK = threading.Lock()
_PLANTED_ERROR = "\n\npass\npass pass\n"
_BYTE_RANGE = r" at byte range (\d+)\.\.\d+"
_CONFLICT_MARKER = r"(?m)^(?:<{7}|>{7})(?: |\r?$)"
_PYTHON_2 = (
    r"""(?:^|[:;])\s*(?:(?:print|exec)(?:\s+(?!if\b|in\b)[\w\[{]|\s*["'])|raise\s+[\w.]+\s*,)"""
    r"""|^[^"'#]*(?:<>|`[^`]+`|(?<![\w.])(?:0+[1-7][0-7]*|\d+L)(?![\w.])|\bur["'])"""
)


def parse_module(text: str, file: str = "") -> cst.Module:
    """LibCST's tree for any text. Raises UnreadableFile where it is not Python, or is past a limit."""
    try:
        with gc_paused():
            found = outline(without_lone_cr(text))
            check_amount(found.masked)
            for start, end in found.heavy_lines:
                check_chains(found.masked, start, end, {})
            return on_large_stack(lambda: parse_checked(text)) if found.is_heavy else parse_checked(text)
    except Refusal as refusal:
        raise explained(refusal, file, text) from None
    except RecursionError:
        raise explained(too_deep(), file, text) from None


def without_lone_cr(text: str) -> str:
    return re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text


def parse_checked(text: str) -> cst.Module:
    """Parses text that is known to be within the limits. Raises InvalidSyntax."""
    import libcst as cst

    try:
        return cst.parse_module(text)
    except cst.ParserSyntaxError as error:
        cause = re.sub(r"^(?:parser error|tokenizer error|unsupported syntax on line \d+): ", "", error.message)
        if place := re.search(_BYTE_RANGE, cause):
            cause, offset = cause[: place.start()], len(text.encode()[: int(place[1])].decode(errors="ignore"))
        else:
            offset = sum(len(line) + 1 for line in text.split("\n")[: max(error.raw_line - 1, 0)]) + error.raw_column
        raise InvalidSyntax(cause, min(offset, len(text))) from None
    except UnicodeEncodeError as error:
        raise InvalidSyntax("a lone surrogate is not a character", error.start) from None
    except (cst.CSTValidationError, cst.CSTLogicError, SyntaxError) as error:
        raise InvalidSyntax(str(error)) from None
    except BaseException as error:
        # A panic in the native parser arrives as a BaseException whose class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise Refusal(f"LibCST's parser failed on it: {error}") from None


def is_grammatical(text: str) -> bool:
    """Whether text within the limits is sure to have no syntax error.

    Nearly all of LibCST's time goes into building its tree, which it never starts on text with an error. So an error
    is planted at the end, and the text is sound if that is the first one found.
    """
    try:
        parse_checked(text + _PLANTED_ERROR)
    except InvalidSyntax as error:
        return error.offset == len(text) + _PLANTED_ERROR.rindex("pass")
    return False


def explained(refusal: Refusal, file: str, text: str) -> UnreadableFile:
    cause, offset = refusal.cause, min(refusal.offset, len(text))
    if isinstance(refusal, InvalidSyntax):
        text = without_lone_cr(text)
        line = text[text.rfind("\n", 0, offset) + 1 :][:500].partition("\n")[0]
        if marker := re.search(_CONFLICT_MARKER, text):
            cause, offset = "it has the markers of an unresolved merge conflict", marker.start()
        elif re.search(_PYTHON_2, line):
            cause = "it is written in Python 2"
        elif re.search(r"\basync\s*=", line):
            cause = "it uses `async` as a name, which has been a syntax error since Python 3.7"
        else:
            cause = "invalid syntax: " + ascii(cause[:1].lower() + cause[1:200].rstrip("."))[1:-1]
            if "dent" in cause and all(re.search(rf"(?m)^[ \t]*{indent}[ \t]*\S", text) for indent in " \t"):
                cause += ", and some lines are indented with tabs and others with spaces"
    return UnreadableFile(file, cause, offset)


@contextmanager
def gc_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def on_large_stack(work: Callable[[], T]) -> T:
    """Does the work in a thread of its own, so that the outcome does not depend on the caller's stack."""
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    with _STACK_LOCK:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]
