"""A line above each loader that counts its workers, findings and gaps, and the page behind it."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from dllint.engine.results import LoaderReport
from dllint.lsp.workspace import Workspace
from dllint.report.loaders import UNICODE, one_line, totals, trees
from dllint.report.terminal import Paint

SHOW_LOADER = "dllint.showLoader"


def lenses(workspace: Workspace, uri: str) -> list[types.CodeLens]:
    return [
        types.CodeLens(where, types.Command(one_line(loader), SHOW_LOADER, arguments=[uri, where.start.line]))
        for where, loader in _loaders(workspace, uri)
    ]


def loader_page(workspace: Workspace, uri: str, line: int) -> str | None:
    """What `dllint loaders` prints of the loaders that start on this line. None where there is none now."""
    found = [loader for where, loader in _loaders(workspace, uri) if where.start.line == line]
    return trees(found, Paint(False), UNICODE, verbose=True) + totals(found) if found else None


def _loaders(workspace: Workspace, uri: str) -> Iterator[tuple[types.Range, LoaderReport]]:
    if (opened := workspace.file_of(uri)) is None:
        return
    session, file = opened
    for span, loader in session.loaders() if session.project.is_python(file) else ():
        if (
            span.file == file
            and (where := workspace.location(session, span._replace(end=span.start)))
            and where.uri == uri
        ):
            yield where.range, loader
