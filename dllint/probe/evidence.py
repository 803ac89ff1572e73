"""Tells the engine which culprits a run showed, and offers the codemods for those that the analysis missed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import startup
from dllint.codemods.pickling.lambdas import hoist_lambda
from dllint.codemods.startup.guard import guard_module
from dllint.codemods.startup.hoist import hoist_binding, hoist_definition
from dllint.codemods.startup.notebook import move_to_module
from dllint.interpreter.top_level import bound_in
from dllint.probe.culprits import ObservedCulprit, SourceLine
from dllint.project.files import Project
from dllint.project.hazard import Hazard, Rewrite
from dllint.project.patterns import posix
from dllint.project.source import Source, UnreadableFile
from dllint.project.span import Span
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase
from dllint.syntax.walk import ancestors, is_main_test, walk

_MESSAGES = {
    "DLL101": "a spawned worker runs this again as it imports the script",
    "DLL102": "this is set only under the main guard, so workers do not have it",
    "DLL104": "workers cannot import this from a notebook",
    "DLL201": "this lambda cannot be pickled, so the loader's workers fail to start",
    "DLL202": "this is defined inside a function, so it cannot be pickled",
}
_OBSERVED = "observed"
# Their findings may sit on another line than the one that the run names, so their loader identifies them.
_KNOWN_BY_LOADER = ("DLL101", "DLL104", "DLL601", "DLL602")


class _Anchor(NamedTuple):
    """Finds a node again after edits elsewhere have moved it."""

    code: str
    file: str
    # The name of a definition, or else the node's text without spaces.
    text: str
    # The functions and classes around it.
    around: tuple[str, ...]


class ProbeEvidence:
    def __init__(self, project: Project, culprits: Sequence[ObservedCulprit]) -> None:
        self._root, codebase = os.path.realpath(project.root), Codebase(project)
        self._anchors: set[_Anchor] = set()
        self._lines: set[tuple[str, str, str]] = set()
        owners = {(self._file(file), name) for culprit in culprits for file, name in culprit.owners}
        self.datasets = sorted(owner for owner in owners if owner[0] in project.files)
        for culprit in culprits:
            for place in (culprit.place, *([culprit.loader] if culprit.code in _KNOWN_BY_LOADER else [])):
                file = self._file(place.filename)
                if file in project.files and (module := codebase.module(file)):
                    source = project.source(file)
                    row = _row(source, place)
                    self._lines.add((culprit.code, file, _squeezed(source.line(row))))
                    if place is culprit.place:
                        self._anchors.update(_anchors_at(culprit, source, module, row))

    def _file(self, path: str) -> str:
        return posix(os.path.relpath(os.path.realpath(path), self._root))

    def shows(self, project: Project, code: str, hazard: Hazard) -> bool:
        if hazard.subject == _OBSERVED:
            return True
        route = [hop.span for hop in hazard.route] if code in _KNOWN_BY_LOADER else []
        for file, start, end in (hazard.span, *route):
            try:
                source = project.source(file)
            except UnreadableFile:
                continue
            rows = range(source.row(start), source.row(end) + 1)
            if any((code, project.real_name(file), _squeezed(source.line(row))) in self._lines for row in rows):
                return self._is_anchored(code, source, start, end)
        return False

    def _is_anchored(self, code: str, source: Source, start: int, end: int) -> bool:
        """One line may hold several lambdas."""
        text = _squeezed(source.text[start:end])
        return code != "DLL201" or any(each.code == code and each.text.startswith(text) for each in self._anchors)

    def missed(self, program: Program, code: str, known: Sequence[Hazard]) -> Iterator[Hazard]:
        for file in sorted({anchor.file for anchor in self._anchors if anchor.code == code}):
            if (module := program.codebase.module(file)) is None:
                continue
            source, taken = program.codebase.source(file), [each.span for each in known if each.span.file == file]
            nodes = [node for node in _suspects(code, module) if _anchor(code, source, module, node) in self._anchors]
            if code in ("DLL101", "DLL104"):  # one rewrite serves the whole file
                groups = [nodes] if nodes and not taken else []
            else:
                groups = [[node] for node in nodes if not any(_marks(span, node) for span in taken)]
            for group in groups:
                first = getattr(group[0], "name", group[0])
                fix = _codemod(program, code, file, group)
                yield Hazard(
                    Span(file, first.start, first.end), _MESSAGES[code], "error", "", fix=fix, subject=_OBSERVED
                )


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _row(source: Source, place: SourceLine) -> int:
    starts = dict(zip(source.cell_numbers, source.cell_spans, strict=True))
    first = source.row(starts[place.cell].start) if place.cell in starts else 1
    return min(first + place.line - 1, len(source.line_starts))


def _marks(span: Span, node: n.Node) -> bool:
    """Whether a finding is about this node, and not about something inside it."""
    head = node.name if isinstance(node, n.FunctionDef | n.ClassDef) else node
    return node.start <= span.start <= head.start


def _suspects(code: str, module: n.Module) -> Sequence[n.Node]:
    """The nodes that may be at fault under a rule. A node that has been repaired is no longer among them."""
    statements = module.scope.statements
    guards = [each for each in statements if isinstance(each, n.If) and is_main_test(each.branches[0].test)]
    if code == "DLL101":
        return [each for each in statements if each not in guards]
    if code == "DLL102":
        inside = walk(guards, into_definitions=False)
        return [each for each in inside if isinstance(each, n.FunctionDef | n.ClassDef | n.Assign)]
    if code == "DLL104":
        return [each for each in statements if isinstance(each, n.FunctionDef | n.ClassDef)]
    kinds = {"DLL201": (n.Lambda,), "DLL202": (n.FunctionDef, n.ClassDef)}.get(code, ())
    return [each for each in walk(statements) if isinstance(each, kinds)]


def _anchor(code: str, source: Source, module: n.Module, node: n.Node) -> _Anchor:
    is_definition = isinstance(node, n.FunctionDef | n.ClassDef)
    text = (
        bound_in([node]) if isinstance(node, n.Stmt) and is_definition else source.text[node.start : node.end].split()
    )
    around = (each.name.id for each in ancestors(module, node) if isinstance(each, n.FunctionDef | n.ClassDef))
    return _Anchor(code, source.file, "".join(text), tuple(around))


def _anchors_at(culprit: ObservedCulprit, source: Source, module: n.Module, row: int) -> list[_Anchor]:
    def is_at_row(node: n.Node) -> bool:
        head = node.name if isinstance(node, n.FunctionDef | n.ClassDef) else node
        last = head.start if isinstance(node, n.Lambda) else head.end
        return source.row(head.start) <= row <= source.row(last)

    nodes = list(filter(is_at_row, _suspects(culprit.code, module)))
    if culprit.inside and len(nodes) > 1:
        line, byte = culprit.inside
        inner_row = min(row + line - culprit.place.line, len(source.line_starts))
        column = len(source.line(inner_row).encode()[:byte].decode(errors="ignore"))
        offset = source.line_starts[inner_row - 1] + column
        bodies = {each: each.scope.statements[0] for each in nodes if isinstance(each, n.Lambda)}
        holding: list[n.Node] = [each for each, body in bodies.items() if body.start <= offset < body.end]
        nodes = holding[-1:] or nodes
    return [_anchor(culprit.code, source, module, node) for node in nodes]


def _codemod(program: Program, code: str, file: str, nodes: Sequence[n.Node]) -> Callable[[], Rewrite]:
    statements, node = [each for each in nodes if isinstance(each, n.Stmt)], nodes[0]
    if code == "DLL101":
        return partial(guard_module, program, file, statements, startup.globals_read_by_workers(program, file))
    if code == "DLL104":
        return partial(move_to_module, program, file, statements)
    if isinstance(node, n.Lambda):
        return partial(hoist_lambda, program, file, node)
    if isinstance(node, n.FunctionDef | n.ClassDef):
        return partial(hoist_definition, program, file, node)
    return partial(hoist_binding, program, file, statements[0])
