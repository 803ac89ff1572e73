"""Pages for the editor to show. The protocol can show only what has an address, so they are temporary files."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path


class Pages:
    def __init__(self) -> None:
        self._folder: Path | None = None

    def uri(self, name: str, text: str) -> str:
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="dllint-pages-"))
        path = self._folder / name
        path.write_text(text, encoding="utf-8", errors="replace")
        return path.as_uri()

    def remove(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
