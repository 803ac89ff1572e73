"""`dllint probe --fix`: probes, repairs what the run showed, and probes again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dllint.engine.request import Request
from dllint.engine.results import Finding, Result
from dllint.engine.run import run
from dllint.probe.command import TrainingCommand
from dllint.probe.culprits import ObservedCulprit
from dllint.probe.evidence import ProbeEvidence
from dllint.probe.report import AppliedFix, ProbeOptions, ProbeReport, probe
from dllint.probe.target import TargetProject
from dllint.report.text import fault_line, place

# One obstacle may hide another, as a missing guard hides what only the guard defines.
MOST_ROUNDS = 4
_NO_CULPRIT = "Nothing was fixed, since the run points at no line. `dllint --fix` looks for the cause in the code."


def probe_and_fix(
    command: TrainingCommand, options: ProbeOptions, unsafe: bool, progress: Callable[[str], None]
) -> ProbeReport:
    """The report is that of the last run, which had every fix in place."""
    report, culprits = probe(command, options, progress)
    fixed: list[Finding] = []
    notes = [_NO_CULPRIT] * (not culprits and any(loader.problems for loader in report.loaders))
    for _ in range(MOST_ROUNDS):
        if not culprits or report.was_interrupted:
            break
        progress("working out fixes")
        result = _fix(command, options, culprits, unsafe)
        if not result.changes:
            notes = [*result.warnings, *map(fault_line, result.faults), *_why_not_fixed(culprits, result.findings)]
            break
        fixed += result.fixed
        report, culprits = probe(command, options, progress)
    applied = [
        AppliedFix(each.code, each.filename, each.location.row, each.cell, each.fix.message)
        for each in fixed
        if each.fix
    ]
    return replace(report, fixed=applied, notes=[*report.notes, *notes])


def _fix(command: TrainingCommand, options: ProbeOptions, culprits: Sequence[ObservedCulprit], unsafe: bool) -> Result:
    project = TargetProject.around(command.named_files, options.overrides).project
    evidence = ProbeEvidence(project, culprits)
    paths = [str(project.root)]
    return run(
        Request(paths, overrides=options.overrides, fix=True, unsafe=unsafe, write=True, cache=False, evidence=evidence)
    )


def _why_not_fixed(culprits: Sequence[ObservedCulprit], remaining: Sequence[Finding]) -> Iterator[str]:
    codes = {culprit.code for culprit in culprits}
    for finding in (each for each in remaining if each.code in codes):
        if finding.fix is not None:
            yield f"{place(finding)}: the fix for {finding.code} is unsafe. Add --unsafe-fixes to apply it."
        else:
            yield f"{place(finding)}: {finding.code} was not fixed: {finding.no_fix_reason or 'its fix is turned off'}."
    for culprit in culprits:
        if all(finding.code != culprit.code for finding in remaining):
            yield (
                f"{culprit.place}: {culprit.code} was not fixed: it is silenced, or no codemod fits this code. "
                f"`dllint rule {culprit.code}` shows the cure."
            )
