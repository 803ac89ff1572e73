"""Sends Python's file functions, and the native writers that we know, to the shadow folder."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .patching import intercept, rebind_early_imports
from .shadow import Shadow, failure

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Audit events that change a file, with the places of their paths.
_CHANGES = {"open": (0,), "os.remove": (0,), "os.rmdir": (0,), "os.truncate": (0,), "os.rename": (0, 1)}

READ, UPDATE, REPLACE, UPDATE_FOLDER = "read", "update", "replace", "update folder"
if TYPE_CHECKING:
    Access = Callable[[Sequence[Any], Any], str]


def _always(access: str) -> Access:
    return lambda arguments, options: access


def _by_mode(place: int) -> Access:
    def access(arguments: Sequence[Any], options: Any) -> str:
        mode = str(arguments[place] if len(arguments) > place else options.get("mode", "r"))
        return REPLACE if "w" in mode and "-" not in mode else UPDATE if set(mode) & set("wax+") else READ

    return access


def _by_flags(arguments: Sequence[Any], options: Any) -> str:
    flags = arguments[1] if len(arguments) > 1 else options.get("flags", 0)
    return READ if not flags & _WRITING else REPLACE if flags & os.O_TRUNC and not flags & os.O_EXCL else UPDATE


def _by_lmdb_options(arguments: Sequence[Any], options: Any) -> str:
    if not options.get("readonly"):
        return UPDATE_FOLDER
    options["lock"] = False  # a reader would write to the lock file
    return READ


# Module, function, the place and the keyword of its path, and what it does with the file.
_OPENERS: list[tuple[str, str, int, str, Access]] = [
    ("builtins", "open", 0, "file", _by_mode(1)),
    ("io", "open", 0, "file", _by_mode(1)),
    ("os", "open", 0, "path", _by_flags),
    ("os", "truncate", 0, "path", _always(UPDATE)),
    *(("os", name, 0, "path", _always(READ)) for name in ("stat", "access", "listxattr", "getxattr", "statvfs")),
    ("sqlite3.dbapi2", "connect", 0, "database", _always(UPDATE)),
    ("torch.serialization", "save", 1, "f", _always(REPLACE)),
    ("torch.jit", "save", 1, "f", _always(REPLACE)),
    ("torch.jit", "load", 0, "f", _always(READ)),
    ("torch.jit", "ScriptModule.save", 1, "f", _always(REPLACE)),
    ("torch.jit", "RecursiveScriptModule.save", 1, "f", _always(REPLACE)),
    ("safetensors", "serialize_file", 1, "filename", _always(REPLACE)),
    ("safetensors", "safe_open", 0, "filename", _always(READ)),
    ("h5py", "File.__init__", 1, "name", _by_mode(2)),
    ("lmdb", "open", 0, "path", _by_lmdb_options),
    ("cv2", "imwrite", 0, "filename", _always(REPLACE)),
    ("cv2", "imread", 0, "filename", _always(READ)),
    ("pyarrow", "memory_map", 0, "path", _by_mode(1)),
]


def _is_path(value: Any) -> bool:
    return isinstance(value, (str, bytes, os.PathLike)) and os.fsdecode(value) not in ("", ":memory:")


class _ShadowEntry:
    """An `os.DirEntry` for a folder that the script has changed."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path) if follow_symlinks else os.lstat(self.path)

    def inode(self) -> int:
        return os.lstat(self.path).st_ino

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())


class _ShadowListing(contextlib.AbstractContextManager):  # type: ignore[type-arg]
    """What `os.scandir` returns."""

    def __init__(self, entries: list[_ShadowEntry]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[_ShadowEntry]:
        return self

    def __next__(self) -> _ShadowEntry:
        return next(self._entries)

    def close(self, *error: object) -> None:
        self._entries = iter(())

    __exit__ = close


class _Redirection:
    """Each public method handles the calls of one or more functions, of which `real` is the original."""

    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow

    def opener(self, place: int, keyword: str, access: Access, real: Any, *given: Any, **options: Any) -> Any:
        shadow, arguments = self._shadow, list(given)
        path = arguments[place] if len(arguments) > place else options.get(keyword)
        if shadow.thread.at_work or not _is_path(path) or options.get("dir_fd"):
            return real(*arguments, **options)
        with shadow.working():
            target = self._target(path, access(arguments, options), options.get("follow_symlinks", True))
        if len(arguments) > place:
            arguments[place] = target
        else:
            options[keyword] = target
        return real(*arguments, **options)

    def _target(self, given: Any, access: str, follow: bool) -> Any:
        shadow = self._shadow
        if (access == READ and shadow.is_empty) or os.fsdecode(given).startswith(("/dev/", "/proc/", "file:")):
            return given
        path = shadow.resolve(given, follow)
        if access == READ or (access != UPDATE_FOLDER and os.path.isdir(shadow.locate(path))):
            target = shadow.locate(path)
        else:
            target = shadow.claim(path, keep=access != REPLACE)
        return given if target == os.path.abspath(os.fsdecode(given)) else target

    def link_reader(self, real: Any, path: Any, **options: Any) -> Any:
        if self._shadow.thread.resolving:
            return real(self._shadow.locate(os.fsdecode(path)))
        if self._shadow.thread.at_work or options.get("dir_fd"):
            return real(path, **options)
        with self._shadow.working():
            return real(self._target(path, READ, follow=False))

    def getcwd(self, real: Any) -> Any:
        return real() if self._shadow.thread.at_work else self._shadow.as_seen(real())

    def chdir(self, real: Any, path: Any) -> None:
        real(self._shadow.locate(self._shadow.resolve(path)))

    def listdir(self, real: Any, path: Any) -> Any:
        names = self._shadow.names_in(self._shadow.resolve(path))
        return list(map(os.fsencode, names)) if isinstance(os.fspath(path), bytes) else names

    def scandir(self, real: Any, path: Any) -> Any:
        folder = self._shadow.resolve(path)
        if not self._shadow.has_changed(folder) and self._shadow.as_seen(os.getcwd()) == os.getcwd():
            return real(path)
        return _ShadowListing([_ShadowEntry(os.fspath(path), name) for name in self.listdir(real, path)])

    def mkdir(self, real: Any, path: Any, *arguments: Any, **options: Any) -> None:
        real(self._new(path), *arguments, **options)

    def symlink(self, real: Any, source: Any, path: Any, *arguments: Any, **options: Any) -> None:
        real(source, self._new(path), *arguments, **options)

    def link(self, real: Any, source: Any, path: Any, **options: Any) -> None:
        """A hard link to a real file would let writes through to it, so the link is to a copy."""
        real(self._shadow.claim(self._existing(source)), self._new(path), **options)

    def unlink(self, real: Any, given: Any, **options: Any) -> None:
        path = self._existing(given)
        if self._is_folder(path):
            raise failure(errno.EISDIR, os.fspath(given))
        self._shadow.remove(path)

    def rmdir(self, real: Any, given: Any, **options: Any) -> None:
        path = self._existing(given)
        if self._shadow.names_in(path):
            raise failure(errno.ENOTEMPTY, os.fspath(given))
        self._shadow.remove(path)

    def rmtree(self, real: Any, given: Any, *arguments: Any, **options: Any) -> None:
        path = self._shadow.resolve(given, follow=False)
        if self._is_folder(path):
            self._shadow.remove(path)
        else:  # it fails, in the way that the caller asked for
            real(self._shadow.locate(path), *arguments, **options)

    def rename(self, real: Any, source: Any, destination: Any, **options: Any) -> None:
        old, new = self._existing(source), self._shadow.resolve(destination, follow=False)
        if old == new:
            return
        if os.path.lexists(self._shadow.locate(new)) and self._is_folder(old) != self._is_folder(new):
            raise failure(errno.EISDIR if self._is_folder(new) else errno.ENOTDIR, os.fspath(destination))
        if self._is_folder(new) and self._shadow.names_in(new):
            raise failure(errno.ENOTEMPTY, os.fspath(destination))
        real(self._shadow.claim(old), self._shadow.claim(new, keep=False))

    def metadata(self, real: Any, given: Any, *arguments: Any, **options: Any) -> None:
        """Modes, owners and times change only for files that the script has written."""
        stored = self._shadow.locate(self._existing(given, options.get("follow_symlinks", True)))
        if self._shadow.is_free(stored):
            real(stored, *arguments, **options)

    def _is_folder(self, path: str) -> bool:
        stored = self._shadow.locate(path)
        return os.path.lexists(stored) and stat.S_ISDIR(os.lstat(stored).st_mode)

    def _existing(self, given: Any, follow: bool = False) -> str:
        path = self._shadow.resolve(given, follow)
        if not os.path.lexists(self._shadow.locate(path)):
            raise failure(errno.ENOENT, os.fspath(given))
        return path

    def _new(self, given: Any) -> str:
        path = self._shadow.resolve(given, follow=False)
        if os.path.lexists(self._shadow.locate(path)):
            raise failure(errno.EEXIST, os.fspath(given))
        return self._shadow.claim(path)


def install(store: str, writable: Sequence[str]) -> None:
    shadow = Shadow(store, writable)
    redirection = _Redirection(shadow)

    def in_shadow(handler: Any, keywords: Sequence[str], real: Any, *given: Any, **options: Any) -> Any:
        arguments = [*given, *(options.pop(name) for name in keywords[len(given) :] if name in options)]
        if handler in (redirection.listdir, redirection.scandir) and arguments in ([], [None]):
            arguments = [os.curdir]
        by_descriptor = any(name.endswith("dir_fd") and value is not None for name, value in options.items())
        if shadow.thread.at_work or by_descriptor or not arguments or not _is_path(arguments[0]):
            return real(*arguments, **options)
        with shadow.working():
            return handler(real, *arguments, **options)

    def refuse_the_rest(event: str, arguments: tuple[Any, ...]) -> None:
        """Such as `io.FileIO`, or a path that counts from a descriptor."""
        if event not in _CHANGES or shadow.thread.at_work or (event == "open" and not arguments[2] & _WRITING):
            return
        for path in filter(_is_path, (arguments[place] for place in _CHANGES[event])):
            from_descriptor = event not in ("open", "os.truncate") and arguments[-1] not in (None, -1)
            is_stream = os.fsdecode(path).startswith("/dev/")
            with shadow.working():
                if event == "open" and arguments[1] is not None and os.path.isdir(path):
                    return  # tempfile opens its folder, with an opener that makes a file there
                if from_descriptor or not (is_stream or shadow.is_free(os.path.realpath(os.fsdecode(path)))):
                    raise failure(errno.EROFS, os.fspath(path))

    for module, name, place, keyword, access in _OPENERS:
        intercept(module, name, functools.partial(redirection.opener, place, keyword, access))
    for name in ("lstat", "readlink"):
        intercept("os", name, redirection.link_reader)
    intercept("os", "getcwd", redirection.getcwd)
    one, two = ["path"], ["src", "dst"]
    handlers = {
        **{name: (getattr(redirection, name), one) for name in ("chdir", "listdir", "scandir", "mkdir", "rmdir")},
        **dict.fromkeys(("unlink", "remove"), (redirection.unlink, one)),
        **dict.fromkeys(("rename", "replace"), (redirection.rename, two)),
        **dict.fromkeys(("chmod", "chown", "utime", "setxattr"), (redirection.metadata, one)),
        "symlink": (redirection.symlink, two),
        "link": (redirection.link, two),
    }
    for name, (handler, keywords) in handlers.items():
        intercept("os", name, functools.partial(in_shadow, handler, keywords))
    intercept("shutil", "rmtree", functools.partial(in_shadow, redirection.rmtree, one))
    rebind_early_imports()
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(refuse_the_rest)


def copy_where_renaming_fails() -> None:
    """An overlay or Landlock may refuse a rename that the real file system would do."""

    def rename(real: Any, *arguments: Any, **options: Any) -> None:
        try:
            real(*arguments, **options)
        except OSError as error:
            if error.errno != errno.EXDEV or len(arguments) != 2 or any(options.values()):
                raise
            source, destination = arguments
            if os.path.isdir(source) and not os.path.islink(source):
                if os.path.isdir(destination):
                    os.rmdir(destination)
                shutil.copytree(source, destination, symlinks=True)
                shutil.rmtree(source)
            else:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(destination)
                shutil.copy2(source, destination, follow_symlinks=False)
                os.unlink(source)

    for name in ("rename", "replace"):
        intercept("os", name, rename)
    rebind_early_imports()
