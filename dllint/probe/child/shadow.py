"""A copy-on-write view of the user's files, kept by Python where the kernel gives no overlay.

A path that the script writes, makes or removes is *claimed*: from then on it, and all below it, lives in the shadow
folder. Claims are appended to a journal, so that all the script's processes see the same files.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from typing import Any

_KERNEL_FOLDERS = ("/dev", "/proc", "/sys", "\\\\.")


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def failure(code: int, path: str) -> OSError:
    return OSError(code, os.strerror(code), path)


class _ThreadState(threading.local):
    at_work = False
    resolving = False


class Shadow:
    """Its methods take the paths that `resolve` gives, and are called inside `working`."""

    def __init__(self, store: str, writable: Sequence[str]) -> None:
        self.thread = _ThreadState()
        self._root, self._journal = os.path.join(store, "files"), os.path.join(store, "journal")
        self._free = (*writable, *_KERNEL_FOLDERS)
        self._claims: set[str] = set()
        self._read_bytes = 0
        os.makedirs(self._root, exist_ok=True)
        with open(self._journal, "ab"):
            pass

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Inside, file functions act on the paths that they are given."""
        self.thread.at_work = True
        try:
            known = self._read_bytes
            if os.stat(self._journal).st_size > known:
                with open(self._journal, "rb") as journal:
                    journal.seek(known)
                    lines = [line for line in journal if line.endswith(b"\n")]
                self._claims.update(map(json.loads, lines))
                self._read_bytes = known + sum(map(len, lines))
            yield
        finally:
            self.thread.at_work = False

    @property
    def is_empty(self) -> bool:
        return not self._claims

    def resolve(self, given: Any, follow: bool = True) -> str:
        """The absolute path without links, as the script sees them. With `follow` off, the last part may be one."""
        path = os.path.join(self.as_seen(os.getcwd()), os.fsdecode(given))
        folder, name = os.path.split(path.rstrip(os.sep) or path)
        self.thread.resolving = True
        try:
            if follow or name in ("", os.curdir, os.pardir):
                return os.path.realpath(path)
            return os.path.join(os.path.realpath(folder), name)
        finally:
            self.thread.resolving = False

    def as_seen(self, stored: str) -> str:
        if not _is_within(stored, self._root):
            return stored
        rest = stored[len(self._root) :]
        return rest or os.sep if os.sep == "/" else f"{rest[1]}:{rest[2:]}"

    def is_free(self, path: str) -> bool:
        """Whether the script may really change it."""
        return path == os.devnull or any(_is_within(path, folder) for folder in self._free)

    def _stored(self, path: str) -> str:
        drive, rest = os.path.splitdrive(path)
        return os.path.join(self._root, drive.strip(":\\"), rest.lstrip(os.sep))

    def _is_claimed(self, path: str) -> bool:
        while path not in self._claims:
            path, name = os.path.split(path)
            if not name:
                return False
        return True

    def locate(self, path: str) -> str:
        """Where to read it."""
        return self._stored(path) if self._is_claimed(path) else path

    def claim(self, path: str, keep: bool = True) -> str:
        """Where to change it. With `keep`, what it holds now is copied there."""
        if self.is_free(path) or self._is_claimed(path):
            return self.locate(path)
        if not os.path.isdir(os.path.dirname(path)):
            raise failure(errno.ENOENT, path)
        stored = self._stored(path)
        os.makedirs(os.path.dirname(stored), exist_ok=True)
        if keep and os.path.isdir(path) and not os.path.islink(path):
            os.makedirs(stored, exist_ok=True)
            for name in os.listdir(path):
                self.claim(os.path.join(path, name))
        elif keep and (os.path.isfile(path) or os.path.islink(path)):
            # Another process may be doing the same, and must not see half a file.
            partial = f"{self._root}.{os.getpid()}.{threading.get_ident()}"
            shutil.copy2(path, partial, follow_symlinks=False)
            os.replace(partial, stored)
        with open(self._journal, "ab", buffering=0) as journal:
            journal.write(json.dumps(path).encode() + b"\n")
        self._claims.add(path)
        return stored

    def has_changed(self, folder: str) -> bool:
        return self._is_claimed(folder) or os.path.isdir(self._stored(folder))

    def names_in(self, folder: str) -> list[str]:
        if self._is_claimed(folder) or not self.has_changed(folder):
            return os.listdir(self.locate(folder))
        names = dict.fromkeys(os.listdir(folder) + os.listdir(self._stored(folder)))
        return [name for name in names if os.path.lexists(self.locate(os.path.join(folder, name)))]

    def remove(self, path: str) -> None:
        """Removes a file, or a folder with all that it holds."""
        stored = self.claim(path, keep=False)
        if os.path.isdir(stored) and not os.path.islink(stored):
            shutil.rmtree(stored)
        elif os.path.lexists(stored):
            os.unlink(stored)
