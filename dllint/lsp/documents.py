"""What the editor has open, as one analysis sees it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pygls.uris import to_fs_path


class Document(NamedTuple):
    """An open file, or one cell of an open notebook."""

    text: str
    version: int | None
    language: str | None


class Notebook(NamedTuple):
    # As the notebook would be saved, without outputs.
    json: str
    # The URIs of all its cells, in order.
    cells: tuple[str, ...]


class Outdated(BaseException):
    """Abandons an analysis. It is not an Exception, which the engine would report as an internal fault."""


@dataclass
class Snapshot:
    """The editor's state, and what it has reported since the last snapshot. Keys are URIs."""

    documents: Mapping[str, Document] = field(default_factory=dict)
    notebooks: Mapping[str, Notebook] = field(default_factory=dict)
    folders: tuple[str, ...] = ()
    saved: set[str] = field(default_factory=set)
    # Whether files may have changed on disk.
    rescan: bool = False
    # Set from another thread, once a later change has made its analysis pointless.
    is_outdated: bool = False


def local_path(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return Path(os.path.abspath(path)) if path else None
