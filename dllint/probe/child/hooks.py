"""Attaches the probe to torch as the script imports it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .system import emit, work_file

if TYPE_CHECKING:
    from .watch import Watch

_WRITING = os.O_WRONLY | os.O_RDWR
_FILE_EVENTS = frozenset({"open", "os.rename", "os.remove", "os.truncate", "shutil.rmtree"})

_watch: Watch | None = None


def install() -> None:
    emit("started", has_torch=importlib.util.find_spec("torch") is not None)
    sys.meta_path.insert(0, _AfterImport("torch", _attach))
    sys.meta_path.insert(0, _AfterImport("multiprocessing.spawn", _report_starts_on_import))


class _AfterImport:
    """An import hook that calls a function once a module has run."""

    def __init__(self, name: str, then: Callable[[Any], None]) -> None:
        self._name, self._then, self._searching = name, then, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None and spec.origin and spec.loader is not None:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                run(module)
                if module.__name__ == name:
                    self._then(module)

            spec.loader.exec_module = exec_module
        return spec


def _report_starts_on_import(spawn: Any) -> None:
    """Without a main guard, a Pool replaces its dying workers for ever."""
    real_check = spawn._check_not_importing_main

    def check() -> None:
        if _is_importing_main() and "DLLINT_PROBE_TRIAL" not in os.environ:
            emit("start-on-import")
        real_check()

    spawn._check_not_importing_main = check


def _is_importing_main() -> bool:
    return getattr(sys.modules["multiprocessing"].current_process(), "_inheriting", False)


def _in_stand_in() -> bool:
    """Worker code that uses a loader of its own gets torch's behaviour."""
    return _watch is not None and _watch.is_busy and not _watch.is_ours


def _current() -> Watch:
    global _watch
    if _watch is None or not _watch.is_ours:
        from .watch import Watch

        if _watch is None and hasattr(sys, "addaudithook"):
            sys.addaudithook(_audit)
        _watch = Watch()
    return _watch


def _attach(torch: Any) -> None:
    loader_class = importlib.import_module("torch.utils.data").DataLoader
    iterator_method = "_get_iterator" if hasattr(loader_class, "_get_iterator") else "__iter__"
    real_init, real_iterator, real_save = loader_class.__init__, getattr(loader_class, iterator_method), torch.save
    in_trial = "DLLINT_PROBE_TRIAL" in os.environ

    @functools.wraps(real_init)
    def init(loader: Any, *arguments: Any, **options: Any) -> None:
        real_init(loader, *arguments, **options)
        if not in_trial and not _in_stand_in():
            _current().made(loader)

    @functools.wraps(real_iterator)
    def iterator(loader: Any) -> Any:
        if in_trial or _in_stand_in() or _is_rejected(loader):
            return real_iterator(loader)
        return _current().iterate(loader, real_iterator)

    @functools.wraps(real_save)
    def save(*arguments: Any, **options: Any) -> Any:
        _before_writing(arguments[1] if len(arguments) > 1 else options.get("f"))
        return real_save(*arguments, **options)

    loader_class.__init__, torch.save = init, save
    setattr(loader_class, iterator_method, iterator)
    _count_shared_tensors(torch)


def _is_rejected(loader: Any) -> bool:
    """Whether torch raises before it starts a worker."""
    workers = loader.num_workers
    return not hasattr(workers, "__index__") or bool(
        workers and (_is_importing_main() or not getattr(loader, "prefetch_factor", 2))
    )


def _count_shared_tensors(torch: Any) -> None:
    """The script's own share_memory_() calls are counted, and skipped where /dev/shm could not take them."""
    from .system import whole_pages
    from .tensors import host_storages, storage_bytes

    real_share = torch.Tensor.share_memory_

    @functools.wraps(real_share)
    def share_memory_(tensor: Any) -> Any:
        storages = host_storages(tensor)
        size = sum(whole_pages(storage_bytes(storage)) for storage in storages)
        room = os.statvfs("/dev/shm") if os.path.isdir("/dev/shm") else None
        if room is None or size < room.f_bavail * room.f_frsize or not room.f_blocks:
            real_share(tensor)
        for storage in storages:
            emit("shared", address=storage.data_ptr(), size=whole_pages(storage_bytes(storage)))
        return tensor

    torch.Tensor.share_memory_ = share_memory_


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _FILE_EVENTS and (event != "open" or (arguments[2] & _WRITING and not arguments[2] & os.O_EXCL)):
        _before_writing(arguments[0])


def _before_writing(target: Any) -> None:
    """After a shortened epoch the script's results are not real, so they must not replace a real checkpoint."""
    if (
        _watch is None
        or not _watch.shortened
        or not _watch.is_ours
        or not isinstance(target, (str, bytes, os.PathLike))
    ):
        return
    path = os.fsdecode(target)
    is_bytecode = "__pycache__" in path or (sys.pycache_prefix is not None and ".pyc" in os.path.basename(path))
    if path.startswith((work_file(""), "/dev/", "/proc/")) or is_bytecode or path == os.devnull:
        return
    if not _is_scratch(path):
        _watch.stop(f"it was about to write {path}, after an epoch that the probe had cut short")


def _is_scratch(path: str) -> bool:
    """Whether tempfile named it. A project may itself lie in the temporary folder."""
    folder = getattr(sys.modules.get("tempfile"), "tempdir", None)
    caller = sys._getframe(3).f_globals.get("__name__")
    return folder is not None and caller in ("tempfile", "multiprocessing.util") and path.startswith(folder)
