"""Runs one worker's share of an epoch, as far as a short budget allows, and notes its batches and its memory."""

from __future__ import annotations

import itertools
import pickle
import time
from collections.abc import Iterator
from typing import Any

from .pickle_walk import private_bytes
from .places import raising_places
from .stand_in import BatchPickler, SharedSegment, WorkerJob, start
from .system import describe, memory
from .tensors import sharing_strategy, torch

CPU_SECONDS = 1.5
WALL_SECONDS = 3.0
LEAST_BATCHES = 3
MOST_BATCHES = 2000


def survey(job: WorkerJob, loader: Any, number: int, stride: int, sent: set[int]) -> Iterator[dict[str, Any]]:
    """Fetches every `stride`-th batch. `sent` has the addresses of the storages that come with the dataset."""
    strategy = sharing_strategy()
    batches: list[dict[str, int]] = []
    facts: dict[str, Any] = {"batches": batches, "complete": False, "error": None, "hangs": False}
    resident: dict[int, SharedSegment] = {}
    # Only the worker's own dirty pages count, and a real worker never runs the sampler. So that runs first.
    wanted = list(itertools.islice(loader._index_sampler, 0, MOST_BATCHES * stride, stride))
    sampler_bytes = loader_bytes = memory("Private_Dirty")
    cpu, wall = time.process_time(), time.monotonic()
    try:
        fetch = start(job, number)
        for indices in wanted:
            batches.append(_measure([fetch(indices)], resident, sent, facts))
            if len(batches) == 1:
                loader_bytes = memory("Private_Dirty")
            spent = time.process_time() - cpu > CPU_SECONDS or time.monotonic() - wall > WALL_SECONDS
            if spent and LEAST_BATCHES <= len(batches) < len(wanted):
                break
        else:
            facts["complete"] = len(wanted) < MOST_BATCHES
    except StopIteration:
        facts["complete"] = True
    except Exception as error:
        facts["error"] = facts["error"] or describe(error)
        facts["hangs"] = facts["hangs"] or not _can_pickle(type(error))
        facts["lacks_memory"] = isinstance(error, MemoryError)
        facts["raised_at"] = next(reversed(raising_places(error)), None)
    dirty = memory("Private_Dirty")
    facts["dirty_bytes"] = dirty - sampler_bytes
    facts["dirtied_after_first_batch"] = max(0, dirty - loader_bytes)
    facts["dataset_memory_bytes"] = private_bytes(job.dataset)
    facts["strategy"] = sharing_strategy()
    facts["strategy_set_in_worker"] = facts["strategy"] != strategy
    yield facts


def _measure(
    box: list[Any], resident: dict[int, SharedSegment], sent: set[int], facts: dict[str, Any]
) -> dict[str, int]:
    """Takes the batch out of its box, so that no caller keeps it alive."""
    try:
        packed = BatchPickler(box.pop())
    except Exception as error:
        facts.update(error=f"a batch cannot be pickled ({describe(error)})", hangs=True)
        raise
    tensors = len(packed.tensors)
    packed.tensors.clear()
    sizes = dict.fromkeys(("fresh", "fresh_count", "resident", "resident_count", "sent", "sent_count"), 0)
    for address, segment in packed.segments.items():
        # A storage that outlives its batch stays in shared memory for as long as the worker holds it.
        if segment.reference.expired():
            kind = "fresh"
        elif address in resident and not resident[address].reference.expired():
            continue
        else:
            resident[address] = segment
            kind = "sent" if address in sent else "resident"
        sizes[kind] += segment.size
        sizes[f"{kind}_count"] += 1
    pickled = packed.stream.tell()
    return {"tensors": tensors, "bytes": sum(packed.sizes.values()) + packed.array_bytes, "pickled": pickled, **sizes}


def _can_pickle(value: Any) -> bool:
    try:
        pickle.dumps(value)
    except Exception:
        return False
    return True


def is_sequential(loader: Any) -> bool:
    """Whether each epoch gives a worker the same samples."""
    sampler = getattr(loader.batch_sampler, "sampler", None) if loader._auto_collation else loader.sampler
    return isinstance(sampler, torch().utils.data.SequentialSampler)
