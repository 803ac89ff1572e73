"""From a file's text to its summary."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from dllint.project.source import Source
from dllint.syntax import limits, parse
from dllint.syntax import nodes as n
from dllint.syntax.codec import Signature
from dllint.syntax.deferred import Part, Parts
from dllint.syntax.limits import InvalidSyntax, Refusal
from dllint.syntax.mask import mask
from dllint.syntax.outline import PARENTHESISED_TARGET, Cut, Outline, amount, check_amount, check_chains, outline
from dllint.syntax.walk import children

if TYPE_CHECKING:
    import libcst as cst

T = TypeVar("T")
# A span of the file, and what LibCST is given in its place.
Substitution = tuple[int, int, str]

_TIGHT_KEYWORD = (
    r"""(?<=[)\]}"'])(?=(?:for|i[fns]|else|not|and|or|async|as|from)\b)|(?:(?<=\breturn)|(?<=\byield))(?=\*)"""
)
_BLANK_LINES = re.compile(r"\n(?:[ \t\r]*\n)+")
_DANGLING_BACKSLASH = re.compile(r"\\\r?\n[ \t\f]*(?:[#\r\n]|\Z)")
_INDENTATION = re.compile(r"(?m)^[ \t]+")
_LONE_BACKSLASHES = r"(?:\\\r?\n([ \t]*))+"


def summarise(source: Source, parts: Parts | None = None, *, eager: bool = False) -> n.Module:
    """Raises UnreadableFile where the text is not Python, or is past a limit.

    Unless `eager`, the signature and body of most functions are left in `parts` until they are read.
    """
    try:
        with parse.gc_paused():
            text = _readable(source.text)
            found = outline(text)

            def lower() -> n.Scope:
                return _lower_module(text, found, None if eager else parts or Parts(source))

            scope = _on_fresh_stack(lower) if found.is_heavy else _with_room(lower)
    except Refusal as refusal:
        raise parse.explained(refusal, source.file, source.text) from None
    return n.Module(0, len(source.text), source.file, scope)


def lower_part(source: Source, kind: type[Part], start: int, end: int) -> Part:
    """A function's signature, from its parenthesis to its colon, or the body after that."""
    before, after = ("def _", "0\n") if issubclass(kind, Signature) else ("if 0:", "\n")
    text = _readable(source.text[start:end])

    def lower() -> Any:
        try:
            statement: Any = _parse(before + text + after).body[0]
        except Refusal as refusal:
            refusal.offset = start + max(refusal.offset - len(before), 0)
            raise
        from dllint.syntax.statements import StatementVisitor

        visitor = StatementVisitor(source.text, start)
        return visitor.signature(statement) if issubclass(kind, Signature) else visitor.scope(statement.body.body)

    try:
        with parse.gc_paused():
            part: Part = _with_room(lower)
    except Refusal as refusal:
        raise parse.explained(refusal, source.file, source.text) from None
    return part


def _readable(text: str) -> str:
    """The text, of the same length, with `x.cuda(async=True)` respelled: much training code predates Python 3.7."""
    text = parse.without_lone_cr(text)
    if "\\" in text and _DANGLING_BACKSLASH.search(text):
        text = _without_dangling_backslashes(text)
    return re.sub(r"(?<=[(,\s])async(?= ?= ?(?:True|False)\b)", "ASYNC", text) if "async" in text else text


def _without_dangling_backslashes(text: str) -> str:
    """Python lets a backslash continue a statement onto a blank line, and LibCST does not."""
    letters = list(text)
    with suppress(Refusal):
        for found in _DANGLING_BACKSLASH.finditer(mask(text)):
            letters[found.start()] = " "
    return "".join(letters)


def _with_room(work: Callable[[], T]) -> T:
    """The caller may be deep in a recursion of its own."""
    try:
        return work()
    except RecursionError:
        return _on_fresh_stack(work)


def _on_fresh_stack(work: Callable[[], T]) -> T:
    try:
        return parse.on_large_stack(work)
    except RecursionError:
        raise limits.too_deep() from None


def _lower_module(text: str, found: Outline, parts: Parts | None) -> n.Scope:
    tables = _checked_tables(text, found)
    substitutions = list(_workarounds(text, found))
    cuts: list[Cut] = []
    if parts and not substitutions and (found.cuts or tables) and parse.is_grammatical(text):
        cuts = found.cuts
        substitutions += [(cut.start, cut.end, "def _():0" if cut.is_decorated else "pass") for cut in cuts]
        substitutions += [(table.start, table.end, "[]") for table in tables]
        substitutions += _blank_lines(found.masked, sorted(substitutions))
    else:
        tables = []
    check_amount(found.masked, sum(amount(found.masked[table.start : table.end]) for table in tables))
    tree = _parse_substituted(text, sorted(substitutions))
    from dllint.syntax.statements import StatementVisitor

    visitor = StatementVisitor(text)
    visitor.tables = {table.start: table for table in tables}
    visitor.cuts, visitor.parts = {cut.start: cut for cut in cuts}, parts
    try:
        scope = visitor.scope(tree.body)
    except RecursionError:
        if not found.is_heavy:
            raise
        raise limits.too_deep(visitor.end) from None
    if found.is_heavy:
        _check_depth(scope)
    return scope


def _blank_lines(masked: str, taken: list[Substitution]) -> list[Substitution]:
    """LibCST spends three nodes on each blank line or comment, and the cursor has no need of them."""
    starts, ends = [0, *(end for _, end, _ in taken)], [*(start for start, _, _ in taken), len(masked)]
    between = zip(starts, ends, strict=True)
    return [(*blank.span(), "\n") for start, end in between for blank in _BLANK_LINES.finditer(masked, start, end)]


def _checked_tables(text: str, found: Outline) -> list[n.Expr]:
    """The long tables of constants, once the lines that hold them are known to be within the limits."""
    if not found.heavy_lines:
        return []
    from dllint.syntax.tables import find_tables

    tables = []
    for start, end in found.heavy_lines:
        in_line = find_tables(text, found.masked, start, end)
        check_chains(found.masked, start, end, {table.start: table.end for table in in_line})
        tables += in_line
    return tables


def _workarounds(text: str, found: Outline) -> Iterable[Substitution]:
    """For valid Python that LibCST rejects: `(name): int`, and a backslash by itself before a statement."""
    for start in found.odd_lines:
        if target := PARENTHESISED_TARGET.match(found.masked, start):
            yield start, target.end(), text[target.start(1) : target.end(1)]
        elif backslashes := re.compile(_LONE_BACKSLASHES).match(text, start):
            yield start, backslashes.end(), "" if text[start - 1 : start].strip("\n") else backslashes[1]


def _parse(text: str) -> cst.Module:
    """LibCST wants spaces that Python does not, as in `return*items`, and cannot join t-strings.

    Nor does it take a block that is indented with spaces inside one with tabs. The cursor minds none of the changes.
    """
    try:
        return parse.parse_checked(text)
    except InvalidSyntax as error:
        if "dedent" in error.cause and (spaced := _indented_with_spaces(text)) != text:
            return _parse(spaced)
        if "at least one space" not in error.cause and "Logic error" not in error.cause:
            raise
    masked, letters = mask(text), list(text)
    for prefix in re.finditer(r'(?i)\br?(t)r?"', masked):
        letters[prefix.start(1)] = "f"
    for gap in re.finditer(_TIGHT_KEYWORD, masked):
        letters[gap.start()] = " " + letters[gap.start()]
    return parse.parse_checked("".join(letters))


def _indented_with_spaces(text: str) -> str:
    """Where Python takes its indentation, which then means the same with tabs of any width."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(text)
    except (SyntaxError, ValueError, MemoryError):
        return text
    letters = list(text)
    for found in _INDENTATION.finditer(mask(text)):
        letters[found.start() : found.end()] = text[found.start() : found.end()].replace("\t", " ")
    return "".join(letters)


def _parse_substituted(text: str, substitutions: list[Substitution]) -> cst.Module:
    pieces: list[str] = []
    at = 0
    for start, end, replacement in substitutions:
        pieces += text[at:start], replacement
        at = end
    try:
        return _parse("".join([*pieces, text[at:], "\n"]))
    except Refusal as refusal:
        for start, end, replacement in substitutions:
            if refusal.offset > start:
                refusal.offset += end - start - len(replacement)
        raise


def _check_depth(scope: n.Scope) -> None:
    level: list[n.Node] = list(scope.statements)
    for _ in range(limits.MAX_DEPTH - 1):
        below: list[n.Node] = []
        for node in level:
            if type(node) is n.FunctionDef and hasattr(node, "deferred"):
                below += node.decorators
            elif type(node) is not n.Constant:
                below += children(node)
        level = below
    if level:
        raise limits.too_deep(level[0].start)
