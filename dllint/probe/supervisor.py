"""A process between the probe and the script, which outlives a killed probe just long enough to clean up.

It starts the script with its files protected. When its standard input closes, it ends all that the script started.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from dllint.probe import cleanup
from dllint.probe.protection import levels, libc
from dllint.probe.work_folder import WorkFolder

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_START = "import sys; sys.path[:] = sys.argv[1:]; from dllint.probe.supervisor import main; main()"


@dataclass(frozen=True)
class SupervisedCommand:
    command: Sequence[str]
    working_folder: str
    environment: Mapping[str, str]
    work_folder: str
    # The levels of protection to try, in order, and the folders that are left out of it.
    protections: Sequence[str]
    writable: Sequence[str]


@contextlib.contextmanager
def supervised(launch: SupervisedCommand) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command. On the way out, it and all its descendants are gone.

    The events `launched`, `not-launched` and `exited` say how it fares.
    """
    with WorkFolder(Path(launch.work_folder)).output.open("ab") as output:
        supervisor = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    assert supervisor.stdin is not None
    try:
        supervisor.stdin.write(json.dumps(asdict(launch)).encode() + b"\n")
        supervisor.stdin.flush()
        yield supervisor
    finally:
        supervisor.communicate(b"the probe is alive\n")


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    launch = SupervisedCommand(**json.loads(sys.stdin.buffer.readline()))
    folder, shared_before = WorkFolder(Path(launch.work_folder)), cleanup.shared_files()
    if sys.platform == "linux":
        # Daemons, such as torch_shm_manager, then stay among our descendants after their parents die.
        libc.call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    script, probe_is_alive = None, False
    try:
        if script := _start(launch, folder):
            threading.Thread(target=lambda: _emit(folder, "exited", status=script.wait()), daemon=True).start()
        probe_is_alive = bool(sys.stdin.buffer.readline())
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        if script:
            cleanup.end_descendants(script.pid, shared_before)
        if not probe_is_alive:
            folder.remove()


def _start(launch: SupervisedCommand, folder: WorkFolder) -> subprocess.Popen[bytes] | None:
    writable = [str(folder.exchange), *launch.writable]
    for level in launch.protections:
        environment = {**launch.environment, **levels.environment_for(level, folder.scratch, writable)}
        environment["DLLINT_PROBE_SUPERVISOR"] = str(os.getpid())
        prepare = functools.partial(_prepare, level, folder.scratch, writable)
        try:
            script = subprocess.Popen(
                launch.command,
                cwd=launch.working_folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                preexec_fn=prepare if sys.platform == "linux" else None,
            )
        except subprocess.SubprocessError:  # the kernel refused this level
            continue
        except OSError as error:
            _emit(folder, "not-launched", reason=f"cannot run {launch.command[0]}: {error.strerror or error}")
            return None
        _emit(folder, "launched", protection=level)
        return script
    _emit(folder, "not-launched", reason=f"this system does not allow the protection `{launch.protections[-1]}`")
    return None


def _prepare(level: str, scratch: Path, writable: Sequence[str]) -> None:
    levels.enter(level, scratch, writable)
    libc.call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)  # in case the supervisor is killed too


def _emit(folder: WorkFolder, event: str, **facts: object) -> None:
    with contextlib.suppress(FileNotFoundError), folder.events.open("ab", buffering=0) as events:
        events.write(json.dumps({"event": event, "pid": os.getpid(), **facts}).encode() + b"\n")
