"""Gives a process a copy-on-write view of every file system, in a mount namespace of its own.

The view is built in a scratch folder and then becomes the process's root. Each real mount appears in it under an
overlay, or else read-only. One that can be shown in neither way is left out, so no failure makes a real file writable.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from dllint.probe.protection.libc import call

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 18
_KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
_SHM = Path("/dev/shm")
# Services listen here, and a socket cannot be reached through an overlay.
_SOCKETS = Path("/run")
_MOST_COPIED_BYTES = 2**20


def enter_overlay(scratch: Path, writable: Sequence[str]) -> None:
    """Changes go to `scratch`, where a later call finds them again. Raises OSError where Linux does not allow it."""
    working = Path.cwd()
    privileged = _unshare_mounts()
    call("mount", None, "/", None, _MS_REC | _MS_PRIVATE, None)
    view = _OverlayView(scratch, privileged, working)
    view.show(Path("/"))
    for folder in (*_KERNEL_FOLDERS, *map(Path, writable)):
        if folder.is_dir():
            view.pass_through(folder)
    if _SHM.is_dir() and str(_SHM) not in writable:
        view.show_shared_memory()
    os.chroot(view.root)
    os.chdir(working)
    if os.statvfs(".").f_flag & os.ST_RDONLY:
        raise OSError(errno.EROFS, "the working folder cannot be overlaid")


def _unshare_mounts() -> bool:
    """Says whether the process could do it by its own privileges. Otherwise it gets a user namespace too."""
    with contextlib.suppress(PermissionError):
        call("unshare", _CLONE_NEWNS)
        return True
    user, group, working = os.geteuid(), os.getegid(), os.stat(".")
    if (working.st_uid, working.st_gid) != (user, group):
        raise OSError(errno.EOVERFLOW, "a user namespace cannot copy the files of another user or group")
    call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text, encoding="ascii")
    return False


def _mount_points() -> set[Path]:
    points = set()
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        fields = line.split(b" ")
        point = Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), fields[4])))
        if not any(map(point.is_relative_to, _KERNEL_FOLDERS)):
            if fields[fields.index(b"-") + 1] == b"autofs":
                raise OSError(errno.ENOTSUP, "what is mounted on demand would be missing from the view")
            points.add(point)
    return points


def _outermost(points: Iterable[Path]) -> list[Path]:
    among = set(points)
    return sorted(point for point in among if among.isdisjoint(point.parents))


class _OverlayView:
    def __init__(self, scratch: Path, privileged: bool, working: Path) -> None:
        self.root = scratch / "root"
        self._scratch, self._privileged, self._working = scratch, privileged, working
        self._points = _mount_points()
        self.root.mkdir(parents=True, exist_ok=True)
        if not privileged:
            # Without these attributes, an overlay cannot replace a folder that was removed.
            os.setxattr(scratch, "user.dllint", b"")

    def _place(self, real: Path) -> Path:
        return self.root / real.relative_to("/")

    def show(self, real: Path) -> None:
        if real in _KERNEL_FOLDERS:
            return
        inner = _outermost(point for point in self._points if real in point.parents)
        try:
            self._cover(real)
        except OSError:
            # In a user namespace, a folder that holds mounts can be neither overlaid nor bound without them.
            if not inner:
                raise
            inner = self._rebuild(real)
        for path in inner:
            with contextlib.suppress(OSError):  # such as the mounts of other users
                self.show(path)

    def _cover(self, real: Path) -> None:
        if real.is_dir() and real != _SOCKETS:
            try:
                self._overlay(real, self._scratch)
                return
            except OSError:
                if self._privileged and real == Path("/"):
                    raise
        self._bind_read_only(real)

    def _overlay(self, real: Path, store: Path) -> None:
        layer = store / hashlib.sha256(os.fsencode(real)).hexdigest()[:16]
        upper, work = layer / "upper", layer / "work"
        if not layer.exists():
            work.mkdir(parents=True)
            upper.mkdir()
            upper.chmod(stat.S_IMODE(real.stat().st_mode) | stat.S_IRWXU)
            # The kernel would copy these folders on the first write, but cannot where another user owns them.
            if not self._privileged and self._working.is_relative_to(real):
                (upper / self._working.relative_to(real)).mkdir(parents=True, exist_ok=True)
        folders = {"lowerdir": real, "upperdir": upper, "workdir": work}
        options = [name + "=" + re.sub(r"([\\,:])", r"\\\1", str(path)) for name, path in folders.items()]
        options += ["index=off", "redirect_dir=on" if self._privileged else "userxattr"]
        call("mount", "overlay", str(self._place(real)), "overlay", 0, ",".join(options))

    def _bind_read_only(self, real: Path) -> None:
        place = str(self._place(real))
        kept = os.statvfs(real).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        call("mount", str(real), place, None, _MS_BIND, None)
        try:
            call("mount", None, place, None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept, None)
        except OSError as error:
            # Not an OSError, which would let the view be used with this folder writable.
            raise RuntimeError(f"{real} cannot be made read-only") from error

    def _rebuild(self, real: Path) -> list[Path]:
        """Makes a folder's entries afresh in the view. Gives those that are still to be mounted there."""
        empty = []
        for path in real.iterdir():
            place = self._place(path)
            with contextlib.suppress(OSError):
                if path.is_symlink():
                    place.symlink_to(path.readlink())
                elif path.is_dir():
                    place.mkdir(exist_ok=True)
                    empty.append(path)
                elif not path.is_file() or path.stat().st_size > _MOST_COPIED_BYTES:
                    place.touch()
                    empty.append(path)
                elif not os.path.lexists(place):
                    shutil.copy2(path, place)
        return empty

    def pass_through(self, real: Path) -> None:
        self._place(real).mkdir(parents=True, exist_ok=True)
        call("mount", str(real), str(self._place(real)), None, _MS_BIND | _MS_REC, None)

    def show_shared_memory(self) -> None:
        """Its changes stay in memory, with as much room as the real one has, and vanish with the last process."""
        store, usage = self._scratch / "shm", shutil.disk_usage(_SHM)
        store.mkdir(exist_ok=True)
        call("mount", "tmpfs", str(store), "tmpfs", 0, f"size={max(1, usage.free) if usage.total else 0}")
        self._overlay(_SHM.resolve(), store)
