"""A limit stopped the analysis where it could have hidden a finding."""

from collections.abc import Iterator

from dllint.analysis.program import Program
from dllint.analysis.unknowns import gaps_of
from dllint.project.hazard import Hazard, Hop

REMEDY = "`dllint probe` checks the loaders by running them; `dllint loaders` shows what was seen"
PROJECT_REMEDY = "name the scripts that matter, which are then run first, or put the others in `exclude`"


def check(program: Program) -> Iterator[Hazard]:
    for gap in (*program.stops, *(gap for loader in program.loaders() for gap in gaps_of(loader))):
        if gap.limit is not None and gap.site is not None:
            message = f"the analysis stopped here, at its limit of {gap.limit}, so findings may be missing"
            yield Hazard(gap.site.span, message, "note", REMEDY)
    for limit, sites in program.not_run.items():
        more = f" and {len(sites) - 1} more" if len(sites) > 1 else ""
        message = f"this{more} went unchecked, since the analysis had reached its limit of {limit}"
        # They make one finding, which shows whichever of their files is asked about.
        for site in sites:
            route = () if site is sites[0] else (Hop("unchecked", site.span),)
            yield Hazard(sites[0].span, message, "note", PROJECT_REMEDY, route=route)
