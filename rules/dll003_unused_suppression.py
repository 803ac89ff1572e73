"""A suppression comment or a baseline entry has nothing to hide."""

from functools import partial

from dllint.project.hazard import Hazard, Rewrite
from dllint.project.suppression_comments import UnusedBaselineEntry, UnusedSuppression, removal


def audit(unused: UnusedSuppression | UnusedBaselineEntry) -> Hazard:
    if isinstance(unused, UnusedBaselineEntry):
        message = f"this baseline entry for {unused.code} in {unused.file} matches no finding"
        return Hazard(unused.span, message, "note", "write the baseline again with --write-baseline")
    is_whole = unused.suppression.listed in (None, unused.selectors)
    subject = "this comment" if is_whole else ", ".join(f"`{selector}`" for selector in unused.selectors)
    message = unused.mistakes[0] if unused.mistakes else f"{subject} silences nothing"
    remedy = "remove the comment" if is_whole else f"remove {subject} from the comment"
    return Hazard(unused.suppression.span, message, "note", remedy, fix=partial(_remove, unused, remedy))


def _remove(unused: UnusedSuppression, message: str) -> Rewrite:
    return Rewrite(message, (removal(unused.source, unused.suppression, unused.selectors),), safe=unused.is_certain)
