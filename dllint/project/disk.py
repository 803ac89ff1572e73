"""Reading that cannot hang, and writing that cannot leave a file half done."""

from __future__ import annotations

import errno
import os
import re
import signal
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
_STREAM = re.compile(r"/dev/std(?:out|err)|/(?:dev|proc/self)/fd/\d+")
_DRAFT = re.compile(r"\.dllint-\d{1,9}-[0-9a-f]{12}\.tmp")


class Change(NamedTuple):
    """`before` is None for a file that is to be created."""

    before: bytes | None
    after: bytes


class ChangedMeanwhile(Exception):
    """These files no longer hold what the changes were computed from."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(paths)
        self.paths = paths


def read_regular(path: str, limit: int, *, follow_links: bool = True) -> bytes:
    """Raises OSError for a pipe or a device, and for a file of more than `limit` bytes."""
    descriptor = os.open(path, _READ if follow_links else _READ | getattr(os, "O_NOFOLLOW", 0))
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file", path)
        if status.st_size > limit:
            raise OSError(errno.EFBIG, f"it is larger than {limit >> 20} MB", path)
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            return file.readall()
    finally:
        os.close(descriptor)


def reason(error: OSError) -> str:
    """The cause as a clause, without the number and the path."""
    text = error.strerror or str(error)
    return text[:1].lower() + text[1:]


def is_writable(path: str) -> bool:
    """Whether the file can be replaced or created. The mode counts too, because the superuser may write anything."""
    path = os.path.realpath(path)
    folder = os.path.dirname(path)
    if not os.access(folder, os.W_OK):
        return False
    try:
        return bool(os.stat(path).st_mode & 0o222) and os.access(path, os.W_OK)
    except OSError as error:
        return error.errno == errno.ENOENT


def write_all(changes: Mapping[str, Change]) -> None:
    """Makes every change or none. Raises ChangedMeanwhile, or OSError with the path that failed."""
    drafts: dict[str, str] = {}
    originals: dict[str, str] = {}
    replaced: list[str] = []
    path = ""
    with _signals_held():
        try:
            for path, change in changes.items():
                drafts[path] = _draft(path, change.after)
                if change.before is not None and len(changes) > 1:
                    originals[path] = _draft(path, change.before)
            if stale := [path for path, change in changes.items() if not _holds(path, change.before)]:
                raise ChangedMeanwhile(stale)
            # New files go first, so that even after a power cut no file imports one that is missing.
            for path in sorted(changes, key=lambda path: changes[path].before is not None):
                os.replace(drafts[path], os.path.realpath(path))
                replaced.append(path)
        except OSError as error:
            for done in replaced:
                with suppress(OSError):
                    if done in originals:
                        os.replace(originals.pop(done), os.path.realpath(done))
                    else:
                        os.unlink(done)
            raise OSError(error.errno, error.strerror, path) from None
        finally:
            for draft in (*drafts.values(), *originals.values()):
                with suppress(OSError):
                    os.unlink(draft)


def write_file(path: str, content: bytes) -> None:
    """Replaces or creates one file at a stroke. A device or a pipe is written in place."""
    # `/dev/stdout` may lead to a file that the shell holds open, and replacing that would lose all other output.
    if _STREAM.fullmatch(path) or (os.path.exists(path) and not os.path.isfile(path)):
        with open(path, "ab") as stream:
            stream.write(content)
        return
    with _signals_held():
        draft = _draft(path, content)
        try:
            os.replace(draft, os.path.realpath(path))
        except OSError:
            os.unlink(draft)
            raise


def draft_in(folder: str) -> str:
    """A new name for a file that is renamed once it is whole. It tells which process is writing."""
    return os.path.join(folder, f".dllint-{os.getpid()}-{os.urandom(6).hex()}.tmp")


def is_draft(name: str) -> bool:
    return name.endswith(".tmp") and _DRAFT.fullmatch(name) is not None


def remove_if_abandoned(draft: str) -> None:
    """Removes the draft of a process that was killed."""
    import psutil

    with suppress(OSError, psutil.AccessDenied):
        with suppress(psutil.NoSuchProcess):
            writer = psutil.Process(int(os.path.basename(draft).split("-")[1]))
            # A later process may have the same number. Start times are known only to about a second.
            if writer.status() != psutil.STATUS_ZOMBIE and writer.create_time() < os.lstat(draft).st_mtime + 2:
                return
        os.unlink(draft)


def _draft(path: str, content: bytes) -> str:
    """A finished copy beside the file, with its mode and owner."""
    draft = draft_in(os.path.dirname(os.path.realpath(path)))
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                status = os.stat(path)
                if hasattr(os, "chown"):
                    with suppress(OSError):
                        os.chown(draft, status.st_uid, status.st_gid)
                os.chmod(draft, stat.S_IMODE(status.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        with suppress(OSError):
            os.unlink(draft)
        raise
    return draft


def _holds(path: str, content: bytes | None) -> bool:
    if content is None:
        return not os.path.lexists(path)
    try:
        return read_regular(path, len(content)) == content
    except OSError:
        return False


@contextmanager
def _signals_held() -> Iterator[None]:
    """Delays Ctrl-C and requests to end until the block is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    handlers = {number: signal.signal(number, lambda caught, _: held.append(caught)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        for number in held[:1]:
            signal.raise_signal(number)
