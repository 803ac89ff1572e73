"""The result of a probe, and how the script's run ended."""

from __future__ import annotations

import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dllint.engine.configuration import Overrides
from dllint.probe.command import TrainingCommand
from dllint.probe.culprits import ObservedCulprit
from dllint.probe.forecast import Forecast
from dllint.probe.limits import ResourceLimit, ResourceLimits, read_machine
from dllint.probe.protection.levels import CAVEATS
from dllint.probe.recording import Recording, ranks_of, record
from dllint.probe.target import TargetProject
from dllint.probe.verdict import LoaderVerdict, judge

_INTERRUPTED = "The probe was interrupted, so its figures may be incomplete."


@dataclass(frozen=True)
class ProbeOptions:
    overrides: Overrides
    # By the names of `ResourceLimits`. None where its flag was not given.
    limits: dict[str, int | None]
    ranks: int | None
    timeout: float | None
    protections: Sequence[str]
    writable: Sequence[str]


@dataclass(frozen=True)
class AppliedFix:
    """Its place is the one that the culprit had when it was fixed."""

    code: str
    filename: str
    line: int
    cell: int | None
    message: str


@dataclass(frozen=True)
class ProbeReport:
    """Its fields are those of the JSON output."""

    loaders: list[LoaderVerdict]
    ranks: int
    shm_size: str | None
    limits: dict[str, ResourceLimit | None]
    shared_memory_free_bytes: int | None
    memory_available_bytes: int | None
    protection: str | None
    fixed: list[AppliedFix]
    notes: list[str]
    # Why the script could not be probed, or not to the end.
    error: str | None

    @property
    def was_interrupted(self) -> bool:
        return _INTERRUPTED in self.notes

    @property
    def predicts_failure(self) -> bool:
        return any(problem.severity == "error" for loader in self.loaders for problem in loader.problems)


def probe(
    command: TrainingCommand, options: ProbeOptions, progress: Callable[[str], None]
) -> tuple[ProbeReport, list[ObservedCulprit]]:
    target, machine = TargetProject.around(command.named_files, options.overrides), read_machine()
    recording = record(command, options.protections, options.writable, options.timeout, progress)
    scripts = [*command.named_files, *filter(None, (event["script"] for event in recording.of("made")))]
    limits = target.limits(scripts, options.limits, machine)
    methods: Sequence[str | None] = sorted(target.start_methods, key=target.is_elsewhere)
    scenarios = [
        (Forecast.of(recording, options.ranks, method), ResourceLimits() if target.is_elsewhere(method) else limits)
        for method in methods or [None]
    ]
    forecast = scenarios[0][0]
    loaders, culprits = judge(scenarios, target.start_methods, recording)
    if limits.open_files is None and loaders and loaders[0].descriptor_limit:
        limits = replace(limits, open_files=ResourceLimit(loaders[0].descriptor_limit))
    report = ProbeReport(
        loaders=loaders,
        ranks=forecast.ranks,
        shm_size=next((loader.shm_size for loader in loaders if loader.workers), None),
        limits={"shm_size": limits.shm_size, "memory": limits.memory, "open_files": limits.open_files},
        shared_memory_free_bytes=limits.shm_size.value if limits.shm_size else None,
        memory_available_bytes=limits.memory.value if limits.memory else None,
        protection=next((event["protection"] for event in recording.of("launched")), None),
        fixed=[],
        notes=_notes(recording, forecast),
        error=_error(recording, command.words[0], bool(loaders)),
    )
    return report, culprits


def _notes(recording: Recording, forecast: Forecast) -> list[str]:
    later = "A loader that it makes later was not seen."
    reasons = dict.fromkeys(event["reason"] for event in recording.of("finished") if event["reason"])
    notes = [f"The script was stopped because {reason}. {later}" for reason in reasons]
    if recording.status and recording.shortened:
        last_line = recording.output_tail.rpartition("\n")[2]
        notes.append(f"The script failed after the probe had cut an epoch short ({last_line}). {later}")
    ranks = ranks_of(recording)
    for script in dict.fromkeys(each["script"] for each in recording.of("made") if ranks and each["pid"] not in ranks):
        if script and all(each["script"] != script for each in recording.of("made") if each["pid"] in ranks):
            notes.append(f"The loaders of {script} are left out. Probe that script by itself.")
    if recording.of("magics-skipped"):
        notes.append("The notebook's magics and shell lines were skipped, because this Python has no IPython.")
    notes += [CAVEATS[each["protection"]] for each in recording.of("launched")[:1] if each["protection"] in CAVEATS]
    if recording.interrupted:
        notes.append(_INTERRUPTED)
    for loader in forecast.loaders.values():
        if "died" in loader.payload:
            notes.append(f"The dataset of the loader at line {loader.line} was not weighed: {loader.payload['died']}.")
    return notes


def _error(recording: Recording, program: str, has_loaders: bool) -> str | None:
    started = recording.of("started")
    output = f" Its output ended with:\n{recording.output_tail}" if recording.output_tail else ""
    if recording.interrupted:
        return None if has_loaders else "interrupted before any loader was measured"
    if not started:
        return f"{program} did not load the probe, which needs Python 3.7 or later and its PYTHONPATH.{output}"
    if not has_loaders and not any(event["has_torch"] for event in started):
        return f"{started[-1]['python']} has no torch. Name the Python that you train with: --python PATH"
    if recording.of("start-on-import"):
        return "the script starts processes as it is imported, so it fails or hangs. It needs a main guard (DLL101)."
    if recording.status and not recording.shortened:
        ending = f"exit status {recording.status}"
        if -recording.status in signal.valid_signals():
            ending = signal.strsignal(-recording.status) or ending
        return f"the script failed by itself ({ending}){'' if has_loaders else ' before it made a loader'}.{output}"
    if has_loaders:
        return None
    if recording.waited is not None:
        return f"the script made no DataLoader in {recording.waited:g} seconds. Allow more with --timeout.{output}"
    return f"the script ended without making a DataLoader.{output}"
