"""Collects the edits of one rewrite.

    patch = Patch(program)
    editor = patch.edit(file)
    editor.insert_before(statement, editor.style.template("if $flag:\\n    reset()", flag=editor.code(test)))
    return patch.rewrite("reset it first", safe=True)

New code is given at column zero. The editor indents it and gives it the file's line ends.
"""

from __future__ import annotations

import itertools
import keyword
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.style import Style, style_of
from dllint.codemods.index import index_of
from dllint.project.hazard import CannotFix, Edit, Rewrite
from dllint.project.span import Span
from dllint.syntax import nodes as n

_BARE_NEWLINE = re.compile(r"(?<!\r)\n")
_PRIMARIES = (n.Name, n.Attribute, n.Subscript, n.Call, n.Sequence, n.Dict, n.Comprehension, n.FString)
_Asker = TypeVar("_Asker", bound=Callable[..., object])


class _Splice(NamedTuple):
    start: int
    end: int
    rank: int
    text: str


class Patch:
    """The edits of one rewrite, over any number of files."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.created: dict[str, str] = {}
        self._editors: dict[str, Editor] = {}

    def edit(self, file: str) -> Editor:
        if file not in self._editors:
            self._editors[file] = Editor(self, file)
        return self._editors[file]

    def readable(self, place: str | None) -> Editor | None:
        """For what an import leads to, where that is a file that can be parsed."""
        is_readable = place and self.program.imports.is_file(place) and self.program.codebase.module(place)
        return self.edit(place) if place and is_readable else None

    def rewrite(self, message: str, *, safe: bool, on_request: bool = False) -> Rewrite:
        editors = self._editors.values()
        edits = [Edit(Span(file, 0, 0), text) for file, text in self.created.items()]
        edits += (edit for editor in editors for edit in editor.edits())
        introduces = {(editor.file, name) for editor in editors for name in editor.introduced}
        introduces |= {(file, "") for file in self.created}
        return Rewrite(message, tuple(edits), safe, frozenset(introduces), on_request)


class Editor:
    """Edits one file. Nodes and offsets always refer to the text as it was."""

    def __init__(self, patch: Patch, file: str) -> None:
        module = patch.program.codebase.module(file)
        if module is None:
            raise CannotFix(f"{file} cannot be read")
        self.patch, self.program, self.file, self.module = patch, patch.program, file, module
        self.statements = module.scope.statements
        self.source = patch.program.codebase.source(file)
        self.text = self.source.text
        self.index = index_of(module, self.text)
        # The names that this rewrite adds, and the expression for each dotted name that it has imported.
        self.introduced: set[str] = set()
        self.imported: dict[str, str] = {}
        self.import_groups: set[int] = set()
        # The names on each `from module import ...` line that it adds.
        self.new_import_lines: dict[str, list[str]] = {}
        self.answers: dict[Hashable, Any] = {}
        self._splices: list[_Splice] = []
        self._removed: set[n.Stmt] = set()
        self._unfolded: set[n.Stmt] = set()

    # Questions

    @cached_property
    def style(self) -> Style:
        return style_of(self.text)

    def ancestors(self, node: n.Node) -> list[n.Node]:
        return self.index.ancestors(node)

    def parent(self, node: n.Node) -> n.Node:
        return self.ancestors(node)[-1]

    def scope_of(self, node: n.Node) -> scopes.Owner:
        return self.scopes_around(node)[-1]

    def scopes_around(self, node: n.Node) -> list[scopes.Owner]:
        return scopes.enclosing_scopes(self.ancestors(node), node)

    def statement(self, node: n.Node) -> n.Stmt:
        """The innermost statement that is or holds the node. A lambda's body does not count as one."""
        chain = itertools.takewhile(lambda outer: not isinstance(outer, n.Lambda), [*self.ancestors(node), node])
        return [outer for outer in chain if isinstance(outer, n.Stmt)][-1]

    def top_statement(self, node: n.Node) -> n.Stmt:
        return next(statement for statement in self.statements if scopes.contains(statement, node))

    def block(self, statement: n.Stmt) -> tuple[n.Stmt, ...]:
        """The suite that a statement is in."""
        return next(suite for suite in scopes.blocks(self.parent(statement)) if statement in suite)

    @cached_property
    def global_uses(self) -> list[scopes.Use]:
        """Every mention of a module-level name or a builtin."""
        return [use for uses in self.index.uses(self.module).values() for use in uses]

    @cached_property
    def global_names(self) -> frozenset[str]:
        return frozenset(self.index.uses(self.module))

    def code(self, node: n.Node) -> str:
        """A node's text, with its later lines moved as if its first stood at column zero."""
        return layout.hang(self.text[node.start : node.end], layout.indentation(self.text, node.start), "")

    def operand(self, expr: n.Expr) -> str:
        """An expression's text, in parentheses where `.attribute` or an operator beside it would need them."""
        code = self.code(expr)
        is_text = isinstance(expr, n.Constant) and isinstance(expr.value, str)
        if (is_text or isinstance(expr, _PRIMARIES)) and not (self.is_bare(expr) or breaks_outside_brackets(code)):
            return code
        return f"({code})"

    def is_bare(self, expr: n.Expr) -> bool:
        """Whether it is a tuple or a generator expression without parentheses of its own."""
        if not (isinstance(expr, n.Sequence | n.Comprehension) and expr.kind in ("tuple", "generator")):
            return False
        return self.text[expr.start] != "(" or min(_depths(self.text[expr.start + 1 : expr.end - 1]), default=0) < 0

    def lines(self, statement: n.Stmt) -> tuple[int, int]:
        """The whole lines of a statement, with the comments on top of it and without the last line end."""
        before = [other.end for other in self.block(statement) if other.end <= statement.start]
        start = layout.comments_above(self.text, statement.start, before[-1] if before else 0)
        return start, layout.line_end(self.text, statement.end)

    def with_comments(self, statements: Sequence[n.Stmt]) -> str:
        """The lines of these statements and of their comments, at column zero."""
        text, first = self.text, statements[0]
        start = self.lines(first)[0] if layout.begins_line(text, first.start) else first.start
        end = layout.line_end(text, statements[-1].end)
        return layout.reindent(text[start:end], layout.indentation(text, first.start), "")

    def stands_alone(self, statement: n.Stmt) -> bool:
        return layout.begins_line(self.text, statement.start) and layout.ends_line(self.text, statement.end)

    def written_before(self, node: n.Node, code: Callable[[str], str]) -> str:
        """The name of a function above a node that is the same as `code` of that name, as an earlier fix leaves one."""
        earlier = (it for it in self.statements if isinstance(it, n.FunctionDef) and it.end <= node.start)
        once = (it for it in earlier if sum(use.binds for use in self.index.uses(self.module)[it.name.id]) == 1)
        return next((it.name.id for it in once if layout.tokens(code(it.name.id)) == layout.tokens(self.code(it))), "")

    def is_taken(self, name: str) -> bool:
        """Whether a name is spoken for anywhere in the file."""
        reserved = keyword.iskeyword(name) or name in scopes.BUILTINS
        return reserved or name in self.introduced or name in self.index.names

    def fresh_name(self, *wishes: str, avoid: Collection[str] = ()) -> str:
        """The first wish that the file does not use, or else the last with a number. It counts as introduced."""
        numbered = (f"{wishes[-1]}_{number}" for number in itertools.count(2))
        name = next(name for name in itertools.chain(wishes, numbered) if not (self.is_taken(name) or name in avoid))
        self.introduced.add(name)
        return name

    # Expressions

    def splice(self, start: int, end: int, text: str, rank: int = 1) -> None:
        """Replaces text as it stands. Insertions at one offset go in by rank, and then in the order they were made."""
        self._splices.append(_Splice(start, end, rank, _BARE_NEWLINE.sub(self.style.newline, text)))

    def amend(self, old: str, new: str) -> None:
        """Changes a line that this rewrite adds."""
        line = re.compile(rf"^{re.escape(old)}(?=\r|$)", re.MULTILINE)
        self._splices = [it._replace(text=line.sub(lambda _: new, it.text)) for it in self._splices]

    def replace(self, node: n.Node, code: str) -> None:
        if isinstance(node, n.Stmt) and "\n" in code:
            self._unfold(node)
        self.splice(node.start, node.end, layout.hang(code, "", self._indentation(node)))

    def wrap(self, expr: n.Expr, before: str, after: str) -> None:
        """Puts text around an expression, as in `list(` and `)`. With nothing before it, it stays one operand."""
        if self.is_bare(expr) or isinstance(expr, n.Yield) or (not before and self.operand(expr) != self.code(expr)):
            before, after = f"{before}(", f"){after}"
        self.splice(expr.start, expr.start, before, rank=3)
        self.splice(expr.end, expr.end, after, rank=-1)
        for start in layout.aligned_lines(self.text, expr.start, expr.end) if before else ():
            self.splice(start, start, " " * len(before))

    # Statements

    def insert_before(self, statement: n.Stmt, code: str) -> None:
        """Adds statements above one and its comments."""
        indent = self._unfold(statement)
        if layout.begins_line(self.text, statement.start):
            start = self.lines(statement)[0]
            self.splice(start, start, layout.reindent(code, "", indent) + "\n")
        else:
            self.splice(statement.start, statement.start, layout.hang(code, "", indent) + "\n" + indent)

    def insert_after(self, statement: n.Stmt, code: str, rank: int = 0) -> None:
        """Adds statements below one. Code that starts with a line end leaves a blank line."""
        indent = self._unfold(statement)
        end = statement.end
        if layout.ends_line(self.text, end):
            end = layout.line_end(self.text, end)
        self.splice(end, end, "\n" + layout.reindent(code, "", indent), rank)

    def remove(self, statement: n.Stmt, *, with_comments: bool = False) -> None:
        """Leaves `pass` in a suite that would be empty."""
        self._removed.add(statement)
        suite, text = self.block(statement), self.text
        if (suite is not self.statements and self._removed.issuperset(suite)) or not (
            self.stands_alone(statement) or self._remove_from_shared_line(statement, suite)
        ):
            self.splice(statement.start, statement.end, "pass")
            if with_comments and self.stands_alone(statement):
                start, end = self.lines(statement)
                self.splice(start, layout.line_start(text, statement.start), "")
                self.splice(statement.end, end, "")
        elif self.stands_alone(statement):
            start = self.lines(statement)[0] if with_comments else layout.line_start(text, statement.start)
            above_start, above = layout.blank_lines_above(text, start)
            below_end, below = layout.blank_lines_below(text, statement.end)
            end = layout.next_line(text, statement.end)
            position = suite.index(statement)
            if self.source.is_notebook:
                # The line end may be the one that closes the cell.
                end = end if position + 1 < len(suite) and suite is not self.statements else statement.end
            elif self._removed.issuperset(suite[position:]):
                start = above_start
            elif position == 0 and suite is not self.statements:
                start, end = above_start, below_end
            elif self._removed.issuperset(suite[:position]) or above >= below:
                end = below_end
            else:
                start = above_start
            self.splice(start, end, "")

    def define(self, code: str, before: n.Node) -> None:
        """Adds module-level code above the top-level statement that is or holds a node, and so outside any guard."""
        top = self.top_statement(before)
        # Some describe a definition in a string directly above it.
        place = self.statements.index(top)
        previous = self.statements[place - 1] if place > 1 else None
        if previous and scopes.is_docstring(previous) and self.text[previous.end : top.start].count("\n") == 1:
            top = previous
        start = self.lines(top)[0]
        if any(start < other.end <= top.start for other in self.statements):
            self.insert_before(top, code)
            return
        is_definition = re.search(r"^(?:def|class|async) ", code, re.MULTILINE) is not None
        missing = (2 if is_definition else 1) - layout.blank_lines_above(self.text, start)[1]
        above = "\n" * missing if start and not self.source.is_notebook else ""
        below = "\n" * (3 if is_definition or scopes.is_definition(top) or scopes.is_guard(top) else 2)
        self.splice(start, start, above + code + below, rank=2)

    def add_method(self, cls: n.ClassDef, code: str, after: n.Stmt | None = None) -> None:
        """Adds a method after a statement of the class's body, by default the last."""
        for name in re.findall(r"^def (\w+)", code, re.MULTILINE):
            self.introduced.add(f"{cls.name.id}.{name}")
        last = after or cls.scope.statements[-1]
        if isinstance(last, n.Keyword) and len(cls.scope.statements) == 1:
            self.replace(last, code)
        elif (end := self._end_of_inner_comments(last)) is not None:
            self.splice(end, end, "\n" + layout.reindent("\n" + code, "", self._unfold(last)), rank=1)
        else:
            self.insert_after(last, "\n" + code, rank=1)

    def _end_of_inner_comments(self, statement: n.Stmt) -> int | None:
        """Of those below a compound statement that are indented as its body is, and so belong to it."""
        indent = re.escape(layout.indentation(self.text, statement.start))
        comments = re.compile(rf"(?:\s*[\r\n]{indent}[ \t]+#[^\r\n]*)+")
        found = comments.match(self.text, layout.line_end(self.text, statement.end))
        return found.end() if found else None

    def prepend(self, definition: n.FunctionDef | n.ClassDef, code: str) -> None:
        """Adds statements at the top of a body, below its docstring."""
        first, *rest = definition.scope.statements
        if not scopes.is_docstring(first):
            self.insert_before(first, code)
        elif rest:
            self.insert_before(rest[0], code)
        else:
            self.insert_after(first, code)

    def append(self, function: n.FunctionDef, code: str) -> None:
        """Adds statements at the end of a body, above a closing `return`."""
        last = function.scope.statements[-1]
        if isinstance(last, n.Return):
            self.insert_before(last, code)
        else:
            self.insert_after(last, code)

    def edits(self) -> Iterator[Edit]:
        """Splices that touch become one edit. Removals may overlap."""
        merged: list[Edit] = []
        for start, end, _, text in sorted(self._splices, key=lambda it: (it.start, it.end > it.start, it.rank)):
            if merged and start <= merged[-1].span.end:
                last = merged.pop()
                if start < last.span.end and text and end > start:
                    raise CannotFix("its edits would overlap")
                start, end, text = last.span.start, max(end, last.span.end), last.text + text
            merged.append(Edit(Span(self.file, start, end), text))
        return (edit for edit in merged if edit.text != self.text[edit.span.start : edit.span.end])

    def _indentation(self, node: n.Node) -> str:
        """That of the node's line, or the one that a statement gets when its line is unfolded."""
        if isinstance(node, n.Stmt) and not layout.begins_line(self.text, node.start):
            first = self.block(node)[0]
            if layout.begins_line(self.text, first.start):
                return layout.indentation(self.text, first.start)
            return layout.indentation(self.text, self.parent(node).start) + self.style.indent
        return layout.indentation(self.text, node.start)

    def _unfold(self, statement: n.Stmt) -> str:
        """Gives a line each to statements that share one, as in `if x: a; b`. Returns their indentation."""
        indent, suite = self._indentation(statement), self.block(statement)
        if not self.stands_alone(statement) and suite[0] not in self._unfolded:
            self._unfolded.add(suite[0])
            for each in suite:
                if not layout.begins_line(self.text, each.start):
                    gap = len(self.text[: each.start].rstrip(" \t;"))
                    self.splice(gap, each.start, "\n" + indent)
        return indent

    def _remove_from_shared_line(self, statement: n.Stmt, suite: tuple[n.Stmt, ...]) -> bool:
        position = suite.index(statement)
        if len(self._removed.intersection(suite)) > 1 or suite[0] in self._unfolded:
            return False
        if layout.ends_line(self.text, statement.end):
            self.splice(suite[position - 1].end, statement.end, "")
        else:
            self.splice(statement.start, suite[position + 1].start, "")
        return True


def _depths(code: str) -> Iterator[int]:
    """How many brackets are open at each bracket."""
    bare = layout.STRING_OR_COMMENT.sub("", code)
    return itertools.accumulate(1 if char in "([{" else -1 for char in bare if char in "([{)]}")


def breaks_outside_brackets(code: str) -> bool:
    """Whether an expression runs over lines in a way that only brackets around it allow."""
    depth = 0
    for char in layout.STRING_OR_COMMENT.sub("", code):
        depth += (char in "([{") - (char in ")]}")
        if char in "\r\n" and not depth:
            return True
    return False


def remembered(ask: _Asker) -> _Asker:
    """Keeps each answer with the editor that is the first argument. Callers must not change it."""

    def answer(editor: Editor, *subject: Hashable) -> object:
        if (key := (ask, *subject)) not in editor.answers:
            editor.answers[key] = ask(editor, *subject)
        return editor.answers[key]

    return cast(_Asker, answer)


def find_method(cls: n.ClassDef, name: str) -> n.FunctionDef | None:
    """The class's own definition of a method."""
    methods = (node for node in reversed(cls.scope.statements) if isinstance(node, n.FunctionDef))
    return next((method for method in methods if method.name.id == name), None)
