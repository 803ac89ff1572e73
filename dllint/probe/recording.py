"""Runs the script under the probe, and gathers what the child reports."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dllint.probe import notebook
from dllint.probe.command import TrainingCommand
from dllint.probe.protection.handoff import without_handoffs
from dllint.probe.supervisor import SupervisedCommand, supervised
from dllint.probe.work_folder import WorkFolder
from dllint.project.errors import UsageError

Event = dict[str, Any]

SETUP_SECONDS = 600.0
BATCH_SECONDS = 60.0
_OTHER_RANKS_SECONDS = 5.0
_TAIL_BYTES = 6000
_TAIL_LINES = 25


@dataclass
class Recording:
    notebook: str | None = None  # its path, where one was run
    events: list[Event] = field(default_factory=list)
    status: int | None = None  # None: the probe stopped it
    waited: float | None = None  # the silence after which the probe gave up
    interrupted: bool = False
    output_tail: str = ""

    @property
    def shortened(self) -> bool:
        return bool(self.of("shortened"))

    @property
    def ran_to_its_end(self) -> bool:
        return self.status == 0 and not self.shortened

    def of(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event["event"] in kinds]


def record(
    command: TrainingCommand,
    protections: Sequence[str],
    writable: Sequence[str],
    timeout: float | None,
    progress: Callable[[str], None],
) -> Recording:
    recording, folder = Recording(command.notebook), WorkFolder.create()
    log = _EventLog(folder.events, recording)
    try:
        launch = _launch_of(command, folder, protections, writable)
        progress("running the script")
        with supervised(launch) as supervisor:
            _follow(supervisor, log, folder.exchange / "stop", timeout)
        log.read()
        recording.output_tail = _tail(folder.output)
        if trials := _trials(recording, folder.exchange):
            progress("importing the script as a spawned worker would")
            _run_trials(launch, trials, log, timeout or SETUP_SECONDS)
    except KeyboardInterrupt:
        recording.interrupted = True
        log.read()
    finally:
        folder.remove()
    return recording


def _launch_of(
    command: TrainingCommand, folder: WorkFolder, protections: Sequence[str], writable: Sequence[str]
) -> SupervisedCommand:
    environment = {**os.environ, **command.environment}
    search_path = [str(Path(__file__).with_name("startup")), *filter(None, [environment.get("PYTHONPATH")])]
    environment |= {
        "DLLINT_PROBE_FOLDER": str(folder.exchange),
        "PATH": without_handoffs(environment.get("PATH", os.defpath), folder.exchange / "bin"),
        "PYTHONPATH": os.pathsep.join(search_path),
        "PYTHONUNBUFFERED": "1",
    }
    if command.notebook is None:
        return SupervisedCommand(command.words, os.getcwd(), environment, str(folder.path), protections, writable)
    notebook.write_cells(command.notebook, folder.exchange)
    words, working = [*command.words, "-c", notebook.RUN_CELLS], os.path.dirname(command.notebook)
    return SupervisedCommand(
        words, working, environment | {"MPLBACKEND": "agg"}, str(folder.path), protections, writable
    )


def _run_trials(first: SupervisedCommand, trials: Sequence[str], log: _EventLog, seconds: float) -> None:
    """With the Python that ran the loaders, and with the files as the script left them."""
    recording = log.recording
    python = next(event["python"] for event in recording.of("made") if event["pid"] == main_process(recording))
    launch = replace(
        first,
        command=[python, "-c", "from _dllint_probe.spawn_trial import main; main()", *trials],
        environment={**first.environment, "DLLINT_PROBE_TRIAL": "1"},
        protections=[recording.of("launched")[0]["protection"]],
    )
    deadline = time.monotonic() + seconds
    with supervised(launch) as supervisor:
        while supervisor.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
            log.read()
            if any(event["pid"] == supervisor.pid for event in recording.of("exited", "not-launched")):
                break
    log.read()


class _EventLog:
    def __init__(self, path: Path, recording: Recording) -> None:
        self.recording, self._path, self._offset = recording, path, 0

    def read(self) -> bool:
        """Takes in the whole lines that are new, and says whether they show any progress."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            new = file.read()
        whole = new[: new.rfind(b"\n") + 1]
        self._offset += len(whole)
        events = [json.loads(line) for line in whole.splitlines()]
        self.recording.events += events
        return any(event["event"] != "started" for event in events)


def _follow(supervisor: subprocess.Popen[bytes], log: _EventLog, stop_request: Path, timeout: float | None) -> None:
    """Returns when the script has ended, or has nothing more to show."""
    recording, heard = log.recording, time.monotonic()
    while supervisor.poll() is None:
        time.sleep(0.05)
        if log.read():
            heard = time.monotonic()
        silence = time.monotonic() - heard
        if refusals := recording.of("not-launched"):
            raise UsageError(refusals[0]["reason"])
        if exits := recording.of("exited"):
            recording.status = exits[0]["status"]
            return
        if recording.of("start-on-import"):
            return
        finished = recording.of("finished")
        watching = {event["pid"] for event in recording.of("made")} - {event["pid"] for event in finished}
        if any(event["stopped"] for event in finished) and (not watching or silence > _OTHER_RANKS_SECONDS):
            return
        fetching = bool(recording.events) and recording.events[-1]["event"] in ("measuring", "comparing", "moment")
        limit = timeout or (BATCH_SECONDS if fetching else SETUP_SECONDS)
        if silence > limit:
            if recording.waited is not None or fetching or not watching:
                recording.waited = limit
                return
            # Its loaders can still be measured, though it has not reached them.
            recording.waited, heard = limit, time.monotonic()
            stop_request.touch()
    raise UsageError("the process that supervises the script was killed")


def main_process(recording: Recording) -> int | None:
    """Of several ranks, the one that got furthest stands for all."""
    pids = [event["pid"] for event in recording.of("measuring", "measured")]
    return max(pids, key=pids.count, default=None)


def ranks_of(recording: Recording) -> set[int]:
    """The processes that ran the same script as the main one. A shell script may run others before it."""
    scripts = {event["pid"]: event["script"] for event in recording.of("made")}
    main = main_process(recording)
    return {event["pid"] for event in recording.of("measuring") if scripts[event["pid"]] == scripts[main]}


def _trials(recording: Recording, folder: Path) -> list[str]:
    pid = main_process(recording)
    loaders = [event for event in recording.of("measured") if event["pid"] == pid]
    made_on_import = {event["number"] for event in recording.of("made") if event["pid"] == pid and event["on_import"]}
    has_guard = any(
        not each["unguarded"] if each["iterated"] else each["number"] not in made_on_import for each in loaders
    )
    # Importing an unguarded script would do its work again, only to show what is already known.
    if not has_guard or any(each["unguarded"] and each["workers"] for each in loaders):
        return []
    return [name for name in dict.fromkeys(each["trial"] for each in loaders) if (folder / name).exists()]


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return "\n".join(file.read().decode("utf-8", "replace").rstrip().splitlines()[-_TAIL_LINES:])
