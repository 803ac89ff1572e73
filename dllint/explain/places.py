"""Finds in a project what a log names: its frames, and the definitions in its messages."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from dllint.engine.presenting import locate
from dllint.engine.results import Location
from dllint.engine.survey import Survey
from dllint.explain.reading import squeeze
from dllint.explain.tracebacks import Frame
from dllint.project.span import Span
from dllint.syntax import nodes as n
from dllint.syntax.walk import children, dotted_name, is_main_test, walk

# Shorter lines, such as `else:`, stand in too many places to identify a frame.
_SHORTEST_DISTINCT_LINE = 8
# The next frame, or the message.
_NO_CODE = re.compile(r'file"|[\w.]*(?:error|exception|interrupt)(?::|$)')


class Place(NamedTuple):
    filename: str
    cell: int | None
    location: Location
    message: str
    line: str


class _Definition(NamedTuple):
    qualified_name: str
    node: n.Node
    under_main_guard: bool


class Locator:
    """Compares names as the log was searched: in lower case, and without white space."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._definitions: dict[str, list[_Definition]] = {}

    def place(self, span: Span, message: str) -> Place:
        source = self._survey.source(span.file)
        cell, start, _ = locate(source, span)
        return Place(self._survey.name(span.file), cell, start, message, source.line(source.row(span.start)).strip())

    def frame(self, frame: Frame) -> Span | None:
        """The frame's line, which may have moved since the run. None unless the code there fits the log."""
        spans = self._in_cells(frame) if frame.is_cell else (self._in_file(file, frame) for file in self._files(frame))
        found = [span for span in spans if span]
        return found[0] if len(found) == 1 else None

    def definitions(self, name: str, preferred: Iterable[str]) -> list[tuple[Span, str]]:
        """Each with its name as written. Where some are in the preferred files, only those."""
        words = [word for word in name.split(".") if word.isidentifier()]
        word = words[-1].encode() if words else b"lambda"
        project, near = self._survey.project, set(preferred)
        # A bare `<lambda>` could be anywhere, so it is looked for only in the files that the log shows.
        files = [
            file for file in (self._sources if words else sorted(near)) if word in project.searchable(file).lower()
        ]
        found = [
            (Span(file, each.node.start, each.node.end), each.qualified_name)
            for file in files
            for each in self._defined_in(file)
            if _is_called(each, file, name)
        ]
        return [pair for pair in found if pair[0].file in near] or found

    @cached_property
    def file_system_strategies(self) -> list[Span]:
        """The calls that set torch's sharing strategy to `file_system`."""
        project = self._survey.project
        files = [file for file in self._sources if b"set_sharing_strategy" in project.searchable(file)]
        return [
            Span(file, node.start, node.end)
            for file in files
            if (module := self._survey.codebase.module(file))
            for node in walk([module])
            if isinstance(node, n.Call)
            and (dotted_name(node.func) or "").rpartition(".")[2] == "set_sharing_strategy"
            and any(isinstance(each.value, n.Constant) and each.value.value == "file_system" for each in node.args)
        ]

    def is_imported(self, file: str) -> bool:
        """Whether another file may import this one, going by its name."""
        stem = PurePosixPath(file).stem
        statement = re.compile(rf"^[ \t]*(?:from|import) [^\n#]*\b{re.escape(stem)}\b".encode(), re.MULTILINE)
        others = (self._survey.project.searchable(other) for other in self._sources if other != file)
        return stem == "__init__" or any(map(statement.search, others))

    @cached_property
    def _sources(self) -> dict[str, str]:
        """Each file of code, with its squeezed path."""
        project = self._survey.project
        files = (file for file in project.files if file.endswith((".py", ".pyw", ".ipynb")))
        return {file: squeeze(file) for file in files if not project.is_excluded(file)}

    def _files(self, frame: Frame) -> list[str]:
        """The files with the frame's name whose folders agree with its path the furthest."""
        if (installed := frame.installed_as) is not None:
            return [file for file, path in self._sources.items() if installed in (path, path.removeprefix("src/"))]
        agreeing = {
            file: depth
            for file, path in self._sources.items()
            if (depth := _common_ending(frame.before, path.split("/")))
        }
        return [file for file, depth in agreeing.items() if depth == max(agreeing.values())]

    def _in_file(self, file: str, frame: Frame) -> Span | None:
        source = self._survey.source(file)
        rows = range(1, len(source.line_starts) + 1)
        lines = {row: squeeze(source.line(row)) for row in rows}
        quoted = [row for row in rows if len(lines[row]) >= _SHORTEST_DISTINCT_LINE and lines[row] in frame.after]
        for row in (
            [frame.row] if frame.row in quoted or not quoted else sorted(quoted, key=lambda row: abs(row - frame.row))
        ):
            if lines.get(row) and self._is_in_function(span := self._line(file, row), frame):
                # Where the log quotes code, that code has to be there.
                return (
                    span
                    if quoted or len(lines[row]) < _SHORTEST_DISTINCT_LINE or not self._quotes_code(span, frame)
                    else None
                )
        return None

    def _in_cells(self, frame: Frame) -> Iterator[Span]:
        for file in (file for file in self._sources if file.endswith(".ipynb")):
            source = self._survey.source(file)
            for cell in source.cell_spans:
                row = source.row(cell.start) + frame.row - 1
                code = squeeze(source.line(row)) if frame.row and row <= source.row(cell.end - 1) else ""
                if code and frame.after.startswith(code):
                    yield self._line(file, row)

    def _line(self, file: str, row: int) -> Span:
        source = self._survey.source(file)
        line, start = source.line(row), source.line_starts[row - 1]
        return Span(file, start + len(line) - len(line.lstrip()), start + len(line))

    def _functions_at(self, span: Span) -> list[str]:
        """What Python may call a frame on this line."""
        around = [
            each
            for each in self._defined_in(span.file)
            if isinstance(each.node, n.FunctionDef | n.ClassDef | n.Lambda)
            and each.node.start < span.end
            and span.start < each.node.end
        ]
        names = [squeeze(each.qualified_name.rpartition(".")[2]) for each in around]
        if not any(isinstance(each.node, n.FunctionDef) and each.node.start < span.start for each in around):
            names.append("<module>")
        return [*names, "<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>"]

    def _is_in_function(self, span: Span, frame: Frame) -> bool:
        label, names = frame.after.lstrip(",:"), self._functions_at(span)
        if not label.startswith("in"):  # py-spy names the function first, and pytest may not name it.
            return True
        # IPython adds the class, and a forum takes `<module>` for a tag and `__init__` for bold type.
        label = label[2:]
        return "<module>" in names or any(
            label.startswith((name, name.strip("_"))) or f".{name}(" in label for name in names
        )

    def _quotes_code(self, span: Span, frame: Frame) -> bool:
        """Whether more than the function's name follows a frame of a plain traceback."""
        if not frame.after.startswith(",in"):
            return False
        rests = [frame.after.removeprefix(f",in{name}") for name in self._functions_at(span)]
        rest = min(rests, key=len)
        return bool(rest) and not _NO_CODE.match(rest)

    def _defined_in(self, file: str) -> list[_Definition]:
        if file not in self._definitions:
            module = self._survey.codebase.module(file)
            self._definitions[file] = list(_definitions(module, "", False)) if module else []
        return self._definitions[file]


def _common_ending(before: str, parts: list[str]) -> int:
    """How many of the last parts of a file's path the text ends with."""
    depth = 0
    for count in range(1, len(parts) + 1):
        ending = "/".join(parts[-count:])
        lead = before.removesuffix(ending)
        if not before.endswith(ending) or (lead[-1:].isalnum() and not lead.endswith("file")) or lead.endswith("_"):
            break
        depth = count
    return depth


def _definitions(node: n.Node, scope: str, guarded: bool) -> Iterator[_Definition]:
    """With Python's qualified names. Also the module's variables and imports."""
    for child in children(node):
        inner = scope
        if isinstance(child, n.FunctionDef | n.ClassDef | n.Lambda):
            name = scope + ("<lambda>" if isinstance(child, n.Lambda) else child.name.id)
            yield _Definition(name, child, guarded)
            inner = f"{name}." if isinstance(child, n.ClassDef) else f"{name}.<locals>."
        elif isinstance(child, n.Alias) and not scope:
            yield _Definition(child.asname or child.name.partition(".")[0], child, guarded)
        elif isinstance(child, n.Assign) and not scope:
            names = (part for part in walk(child.targets) if isinstance(part, n.Name))
            yield from (_Definition(name.id, name, guarded) for name in names)
        elif isinstance(child, n.Declare) and child.kind == "global":
            yield from (_Definition(name.id, name, True) for name in child.names)
        yield from _definitions(child, inner, guarded or (isinstance(child, n.Branch) and is_main_test(child.test)))


def _is_called(definition: _Definition, file: str, name: str) -> bool:
    """Whether a message that gives this name, with or without its module, means the definition."""
    own = squeeze(definition.qualified_name)
    if name == own:
        # An ordinary import or variable is never what a worker lacks.
        return not isinstance(definition.node, n.Alias | n.Name) or definition.under_main_guard
    if name.startswith("__") and own.endswith(f".{name}"):  # A private method.
        return True
    if not name.endswith(f".{own}") or isinstance(definition.node, n.Alias):
        return False
    module = name.removesuffix(f".{own}")
    dotted = "." + squeeze(file).rpartition(".")[0].removesuffix("/__init__").replace("/", ".")
    return module in ("__main__", "__mp_main__") or dotted.endswith(f".{module}")
