"""A limit stopped the analysis where it could have hidden a finding."""

from collections.abc import Iterator

from dllint.analysis.program import Program
from dllint.analysis.unknowns import gaps_of
from dllint.project.hazard import Hazard

REMEDY = "`dllint probe` checks the loaders by running them; `dllint loaders` shows what was seen"


def check(program: Program) -> Iterator[Hazard]:
    for gap in (*program.stops, *(gap for loader in program.loaders() for gap in gaps_of(loader))):
        if gap.limit is not None and gap.site is not None:
            message = f"the analysis stopped here, at its limit of {gap.limit}, so findings may be missing"
            yield Hazard(gap.site.span, message, "note", REMEDY)
