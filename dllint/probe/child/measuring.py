"""Measures one loader."""

from __future__ import annotations

import ast
import itertools
import multiprocessing
import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from . import system
from .duplicates import find_duplicates
from .payload import weigh
from .places import syntax_nodes
from .stand_in import CAN_FORK, WorkerJob, once
from .survey import is_sequential, survey

_trial_numbers = itertools.count()


def length(value: Any) -> int | None:
    try:
        return len(value)
    except Exception:
        return None


def start_method(loader: Any) -> tuple[str, bool]:
    """The method, and whether the script chose it."""
    if loader.multiprocessing_context is not None:
        return loader.multiprocessing_context.get_start_method(), True
    # Asking in the usual way would fix the default, and make a later set_start_method() raise.
    default: Any = multiprocessing.context._default_context
    method = (default._actual_context or default._default_context).get_start_method()
    return method, getattr(default, "dllint_was_set", False) or method != default._default_context.get_start_method()


def unguarded_line() -> tuple[str, int] | None:
    """The line of the script that is running, if a worker that imports the script would run it too."""
    main = sys.modules["__main__"]
    if getattr(main.__spec__, "name", "").rpartition(".")[2] == "__main__" or not hasattr(main, "__file__"):
        return None
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals is not vars(main):
            continue
        nodes = syntax_nodes(frame.f_code.co_filename)
        if not nodes:
            return None
        # Any condition may be a guard. The trial under spawn settles those.
        conditions = [node for node in nodes if isinstance(node, ast.If) and node.lineno <= line]
        if any("__name__" in ast.dump(node.test) for node in conditions):
            return None
        if frame.f_code.co_name == "<module>":
            return frame.f_code.co_filename, line
    return None


def _idle_worker() -> Iterator[dict[str, Any]]:
    yield {"dirty_bytes": system.memory("Private_Dirty")}


def measure(loader: Any, number: int, iterated: bool) -> tuple[dict[str, Any], bool]:
    """A loader's facts, and whether its worker code can run in a forked stand-in."""
    job, (method, chosen) = WorkerJob.of(loader), start_method(loader)
    # len() of a loader would make torch check an iterable dataset's length, and may open its files in the parent.
    batches = None if job.iterable else length(loader._index_sampler)
    facts: dict[str, Any] = {
        "number": number,
        "dataset": type(job.dataset).__name__,
        "workers": job.workers,
        "prefetch_factor": getattr(loader, "prefetch_factor", 2) if job.workers else None,
        "persistent": bool(getattr(loader, "persistent_workers", False)),
        "start_method": method,
        "start_method_is_chosen": chosen,
        "iterable": job.iterable,
        "batches": batches,
        "main_bytes": system.memory("Anonymous"),
        "descriptors": system.open_descriptors(),
        "descriptor_limit": system.descriptor_limit(),
        "unguarded": unguarded_line() if iterated else None,
        "trial": f"trial-{os.getpid()}-{next(_trial_numbers)}",
    }
    if job.iterable and CAN_FORK:
        facts["declared_batches"] = once(lambda: iter([{"length": length(loader)}])).get("length")
    payload = facts["payload"] = once(lambda: weigh(job, loader, system.work_file(facts["trial"])))
    system.emit("measuring", **facts)

    sent = {address for address, _ in payload.get("storages", ())}
    few = (facts["prefetch_factor"] or 0) * job.workers + 2
    # In the long run, a persistent worker meets every sample of a shuffled dataset.
    meets_all = facts["persistent"] and not is_sequential(loader)
    stride = 1 if job.iterable or meets_all or (batches or few + 1) <= few else max(1, job.workers)
    fork = CAN_FORK
    first = once(lambda: survey(job, loader, 0, stride, sent))
    if fork and (method != "fork" or not job.workers) and not first.get("batches") and "CUDA" in str(first):
        fork = False
        first = once(lambda: survey(job, loader, 0, stride, sent), fork)
    surveys = [first]
    if job.iterable and first.get("complete") and len(first["batches"]) <= few:
        # A short stream may be split unevenly.
        for other in range(1, job.workers):
            surveys.append(once(lambda other=other: survey(job, loader, other, 1, sent), fork))  # type: ignore[misc]
    facts.update(surveys=surveys, stride=stride, meets_all=meets_all)
    if fork and job.workers > 1 and first.get("batches") and not first["error"]:
        facts["duplicates"] = find_duplicates(job, loader)
    facts["idle_worker_bytes"] = once(_idle_worker).get("dirty_bytes", 0) if CAN_FORK else 0
    return facts, fork
