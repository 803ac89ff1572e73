"""A change made on one side of the process boundary never reaches the other."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import parent_writes, places, worker_writes
from dllint.codemods.data.worker_state import keep_state
from dllint.project.hazard import Hazard, Hop
from dllint.simulation import workers

SHARE = "keep it in shared memory, such as a `multiprocessing.Value`"
MANAGE = "keep it in a `list()` or `dict()` of a `multiprocessing.Manager`"
# By cause: what happens to the name, and the remedy.
WORDING = {
    "persistent": (
        "never reaches the persistent workers, which have their own copy",
        f"{SHARE}, or drop `persistent_workers`",
    ),
    "running": ("does not reach the running workers, which have their own copy", SHARE),
    "unseen": ("is made in a worker's copy, so the parent never sees it", f"return it with the sample, or {SHARE}"),
    "restarted": (
        "is lost when the worker ends, so every epoch starts alike",
        "set it from the parent before each epoch",
    ),
}


def check(program: Program) -> Iterator[Hazard]:
    lost = (*parent_writes.lost_to_workers(program), *worker_writes.lost_to_parent(program))
    everything = [found for found in lost if found.start_methods]
    for found in everything:
        loader, cause, name, write, read = found
        outcome, remedy = WORDING[cause]
        remedy = remedy if found.may_be_number else remedy.replace(SHARE, MANAGE)
        in_worker = read if cause in ("persistent", "running") else write
        route = workers.route(loader, in_worker.path, in_worker.site)
        if call := found.call_in_loop:
            route = (Hop("called by the parent", call.span), *route)
        if cause == "unseen":
            route += (Hop("read by the parent", read.site.span),)
        message = f"this change to `{name}` {outcome}"
        if cause == "running" and parent_writes.has_new_workers_each_pass(loader):
            message += " until the next pass"
        is_optional = cause == "persistent" and not workers.is_persistent(loader)
        if is_optional:
            message = f"once `persistent_workers` is turned on, {message.replace('the persistent', 'the')}"
        fix = partial(keep_state, program, found, everything)
        certain = cause != "running" and not is_optional
        yield loader.hazard(places.head(write.site), message, remedy, found.start_methods, route, fix, certain=certain)
