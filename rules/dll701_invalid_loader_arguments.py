"""Arguments that torch rejects."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import arguments
from dllint.codemods.setup.invalid_arguments import repair_argument
from dllint.project.hazard import Hazard, Severity

REMEDIES = {
    "needs-workers": "pass it only when `num_workers` is positive",
    "conflict": "remove this argument",
    "value": "pass a value that torch accepts",
    "unknown": "correct its name, or remove it",
    "twice": "make the worker's id the function's first parameter",
    "repeated": "pass it once",
    "called": "pass the function itself, or a functools.partial of it",
}


def check(program: Program) -> Iterator[Hazard]:
    everything = list(arguments.invalid_arguments(program))
    for found in everything:
        severity: Severity = "error" if found.certain else "warning"
        remedy, fix = REMEDIES[found.problem], partial(repair_argument, program, found, everything)
        hazard = Hazard(found.site.span, found.message, severity, remedy, route=(found.loader.hop,), fix=fix)
        yield found.loader.run.placed(hazard)
