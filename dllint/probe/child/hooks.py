"""Attaches the probe to torch as the script imports it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import json
import os
import sys
from typing import TYPE_CHECKING, Any

from . import redirect, trackers
from .patching import after_import, intercept
from .system import emit

if TYPE_CHECKING:
    from .watcher import Watcher

_CONNECTING = frozenset({"socket.connect", "http.client.send"})
_STARTING_A_PROGRAM = frozenset({"subprocess.Popen", "os.system"})

_watcher: Watcher | None = None


def install() -> None:
    redirect.copy_where_renaming_fails()
    if "DLLINT_PROBE_REDIRECT" in os.environ:
        redirect.install(**json.loads(os.environ["DLLINT_PROBE_REDIRECT"]))
    trackers.turn_off()
    emit("started", has_torch=importlib.util.find_spec("torch") is not None, python=sys.executable)
    after_import("torch", _attach)
    after_import("multiprocessing.spawn", _report_starts_on_import)
    intercept("multiprocessing.context", "DefaultContext.set_start_method", _note_choice)


def _note_choice(real: Any, context: Any, method: str | None, *arguments: Any, **options: Any) -> None:
    """A script that asks for this platform's default gets the same on other platforms."""
    real(context, method, *arguments, **options)
    context.dllint_was_set = method is not None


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
    return _watcher is not None and _watcher.is_busy and not _watcher.is_ours


def _current() -> Watcher:
    global _watcher
    if _watcher is None or not _watcher.is_ours:
        from .watcher import Watcher

        if _watcher is None and hasattr(sys, "addaudithook"):
            sys.addaudithook(_stop_before_publishing)
        _watcher = Watcher()
    return _watcher


def _attach(torch: Any) -> None:
    loader_class = importlib.import_module("torch.utils.data").DataLoader
    iterator_method = "_get_iterator" if hasattr(loader_class, "_get_iterator") else "__iter__"
    real_init, real_iterator = loader_class.__init__, getattr(loader_class, iterator_method)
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

    loader_class.__init__ = init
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


def _stop_before_publishing(event: str, arguments: tuple[Any, ...]) -> None:
    """After a shortened epoch the script's results are not real, so they must not be uploaded."""
    if event not in _CONNECTING and event not in _STARTING_A_PROGRAM:
        return
    if _watcher is None or not _watcher.shortened or not _watcher.is_ours or _watcher.is_busy:
        return
    if event in _STARTING_A_PROGRAM:
        from .frames import call_stack, is_own_code, is_standard_library

        # Libraries start compilers and ask the system about itself.
        caller = next((file for file, _ in call_stack() if not is_standard_library(file)), None)
        if caller is not None and is_own_code(caller):
            _watcher.stop("it was about to start another program, after an epoch that the probe had cut short")
    elif event == "http.client.send" or isinstance(arguments[1], tuple):
        _watcher.stop("it was about to use the network, after an epoch that the probe had cut short")
