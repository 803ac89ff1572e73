"""The temporary folder of one probe."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class WorkFolder:
    path: Path

    @classmethod
    def create(cls) -> WorkFolder:
        folder = cls(Path(tempfile.mkdtemp(prefix="dllint-probe-")).resolve())
        folder.exchange.mkdir()
        folder.scratch.mkdir()
        folder.events.touch()
        return folder

    @property
    def exchange(self) -> Path:
        """Where the probe and the script leave files for each other."""
        return self.path / "exchange"

    @property
    def scratch(self) -> Path:
        """Takes what the script writes."""
        return self.path / "s"  # short, because the path of a socket inside it may have only 108 bytes

    @property
    def events(self) -> Path:
        return self.exchange / "events"

    @property
    def output(self) -> Path:
        return self.exchange / "output"

    def remove(self) -> None:
        # Overlays and scripts leave folders that their owner may not enter.
        for parent, names, _ in os.walk(self.path):
            for folder in (os.path.join(parent, name) for name in names):
                if not os.path.islink(folder):
                    with contextlib.suppress(OSError):
                        os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(self.path, ignore_errors=True)
