"""Bytes kept between runs, in `.dllint_cache` at the project's root."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import stat
import sys
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from dllint.project.disk import draft_in, is_draft, read_regular, remove_if_abandoned
from dllint.version import VERSION

FOLDER = ".dllint_cache"
MAX_BYTES = 128 << 20
_MARKERS = {
    ".gitignore": b"# Made by dllint.\n*\n",
    "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n",
}
_SEAL_BYTES = 32
_BLOCK = 4096
_ENTRY = re.compile(r"[0-9a-f]{40}")


class Cache:
    """Never raises: an entry that is missing, damaged or foreign is a miss, and one that cannot be stored is dropped.

    Each entry is sealed with a key drawn from the inode and change time of a marker file. Neither survives a clone or
    an archive, so entries that came with a repository are never believed.
    """

    def __init__(self, root: Path, max_bytes: int = MAX_BYTES) -> None:
        self._folder = os.path.join(root, FOLDER)
        self._max_bytes = max_bytes
        self._room: int | None = None

    def get(self, kind: str, key: str) -> bytes | None:
        if self._secret is None:
            return None
        name = _entry_name(kind, key)
        try:
            stored = read_regular(os.path.join(self._folder, name), self._max_bytes, follow_links=False)
        except OSError:
            return None
        data = stored[_SEAL_BYTES:]
        return data if stored[:_SEAL_BYTES] == _seal(self._secret, name, data) else None

    def put(self, kind: str, key: str, data: bytes) -> None:
        if self._secret is None or len(data) > self._max_bytes // 2:
            return
        name = _entry_name(kind, key)
        path = os.path.join(self._folder, name)
        draft = draft_in(self._folder)
        try:
            self._make_room(len(data) + _BLOCK)
            with open(draft, "xb") as entry:
                entry.write(_seal(self._secret, name, data) + data)
            os.replace(draft, path)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)

    @cached_property
    def _secret(self) -> bytes | None:
        try:
            with suppress(FileExistsError):
                os.mkdir(self._folder)
            if not stat.S_ISDIR(os.lstat(self._folder).st_mode):
                return None
            for name, content in _MARKERS.items():
                with suppress(FileExistsError), open(os.path.join(self._folder, name), "xb") as file:
                    file.write(content)
            for name in filter(is_draft, os.listdir(self._folder)):
                remove_if_abandoned(os.path.join(self._folder, name))
            marker = os.lstat(os.path.join(self._folder, "CACHEDIR.TAG"))
            return hashlib.sha256(f"{marker.st_ino} {marker.st_ctime_ns} {_build()}".encode()).digest()
        except OSError:
            return None

    def _make_room(self, size: int) -> None:
        if self._room is None or self._room < size:
            entries = []
            with os.scandir(self._folder) as listing:
                for entry in listing:
                    if _ENTRY.fullmatch(entry.name):
                        with suppress(OSError):
                            status = entry.stat(follow_symlinks=False)
                            entries.append((status.st_mtime_ns, status.st_size + _BLOCK, entry.path))
            self._room = self._max_bytes - sum(taken for _, taken, _ in entries)
            for _, taken, path in sorted(entries) if self._room < size else ():
                if self._room >= size + self._max_bytes // 4:
                    break
                with suppress(OSError):
                    os.unlink(path)
                self._room += taken
        self._room -= size


def _entry_name(kind: str, key: str) -> str:
    return hashlib.sha256(f"{kind}\0{key}".encode("utf-8", "surrogatepass")).hexdigest()[:40]


def _seal(secret: bytes, name: str, data: bytes) -> bytes:
    return hashlib.blake2b(name.encode() + data, key=secret, digest_size=_SEAL_BYTES).digest()


@cache
def _build() -> str:
    """Tells builds apart, since two installs from a clone can share a version number."""
    origins = [spec.origin for name in ("dllint", "dllint.rules", "libcst") if (spec := importlib.util.find_spec(name))]
    *own, parser = filter(None, origins)
    files = [parser]
    for origin in own:
        for folder, folders, names in os.walk(os.path.dirname(origin)):
            folders[:] = [name for name in folders if name != "__pycache__"]
            files += (os.path.join(folder, name) for name in names if not name.endswith(".md"))
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, sorted(files))]
    return f"{VERSION} {sys.version} {stamps}"
