"""A lambda is sent to workers, or sent back by them."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, replies
from dllint.codemods.pickling.lambdas import hoist_lambda
from dllint.project.hazard import Hazard
from dllint.registry import Ordering
from dllint.simulation import sending
from dllint.syntax import nodes as n

MESSAGE = "this lambda cannot be pickled, so the loader's workers fail to start"
IN_BATCH = f"this lambda cannot be pickled, so {replies.OUTCOME}"
REMEDY = "use a module-level function, with functools.partial for the values that it captures"
ORDERING = Ordering(hidden_by=("DLL1", "DLL2", "DLL701"))


def check(program: Program) -> Iterator[Hazard]:
    for sent in program.pickled():
        if (function := pickling.lambda_in(sent.atom)) and isinstance(function.node, n.Lambda):
            fix = partial(hoist_lambda, program, function.site.file, function.node)
            yield sending.hazard(sent, function.site.span, MESSAGE, REMEDY, fix)
    for sent in replies.returned(program):
        if (function := pickling.lambda_in(sent.atom)) and isinstance(function.node, n.Lambda):
            fix = partial(hoist_lambda, program, function.site.file, function.node)
            yield replies.hazard(sent, function.site, IN_BATCH, REMEDY, fix)
