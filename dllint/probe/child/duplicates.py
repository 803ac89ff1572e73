"""Runs two workers side by side, to see whether they repeat each other's stream or random draws.

Equal values prove nothing, since data may simply be like that. So draws are judged by the states of their generators,
and a stream by whether it depends on the worker that reads it.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import pickle
import random
import time
from collections.abc import Iterator, Mapping
from typing import Any

from .generators import FoundGenerator, find_generators, global_generators
from .places import definition_place, own_classes
from .stand_in import WorkerJob, once, start
from .system import emit
from .tensors import is_array, torch

MOST_SAMPLES = 5000
LEAST_SAMPLES = 8
STREAM_SECONDS = 0.5
MOST_FIELDS = 16
MOST_CHAINED = 8


def find_duplicates(job: WorkerJob, loader: Any) -> list[dict[str, Any]]:
    """Each says with `forked` whether it holds only for forked workers, only for others, or (None) for both."""
    seed = random.SystemRandom().randrange(2**62)
    if job.iterable:
        parts = job.dataset.datasets if type(job.dataset) is torch().utils.data.ChainDataset else None
        streams = parts[:MOST_CHAINED] if isinstance(parts, (list, tuple)) else [job.dataset]
        found = [each for stream in streams for each in _in_stream(job, stream, seed)]
    else:
        found = _in_draws(job, loader, seed)
    distinct = [each for place, each in enumerate(found) if each not in found[:place]]
    return [{"owners": own_classes([job.dataset]), **each} for each in distinct]


def _reachable_generators(job: WorkerJob, stream: Any = None) -> dict[str, FoundGenerator]:
    return find_generators({"dataset": job.dataset, "collate_fn": job.collate_fn, "__iter__": stream})


def _described(found: FoundGenerator) -> dict[str, Any]:
    # A spawned worker makes its own modules, and we cannot tell whether it would seed their generators alike.
    return {**found.place(), "forked": True if found.holders and not found.is_sent else None}


def _in_draws(job: WorkerJob, loader: Any, seed: int) -> list[dict[str, Any]]:
    # The sampler may keep state, so it too runs in a stand-in.
    batches = once(lambda: iter([{"all": list(itertools.islice(loader._index_sampler, 2000))}])).get("all", [])
    if len(batches) < 2:
        return []
    first, second = (once(functools.partial(_draws, job, each, seed, batches)) for each in (0, 1))
    if "died" in first or "died" in second:
        return []
    found = []
    for path, (after_one, after_same, after_other) in first["states"].items():
        if path in first["aliases"] or [after_one, after_same, after_other] != list(second["states"].get(path, ())):
            continue
        # One that is seeded from the index is in the same state after the same batch, and in another after another.
        moves_on = after_one != after_same and path in first["used"]
        restarts = after_one == after_same == after_other and batches[0] != batches[-1]
        if moves_on or restarts:
            place = first["places"][path]
            place = place if "filename" in place else {**place, **_code_that_seeds(job, restarts)}
            found.append({"kind": "restarted-draws" if restarts else "draws", "path": path, **place})
    return [*found, *first["stored_globals"]]


def _draws(job: WorkerJob, number: int, seed: int, batches: list[Any]) -> Iterator[dict[str, Any]]:
    fetch = start(job, number, seed)
    emit("comparing")
    fetch(batches[0])  # first, since a generator may be made on first use
    generators = _reachable_generators(job)
    states = {path: [each.state()] for path, each in generators.items()}
    used: set[str] = set()
    for indices in (batches[0], batches[-1]):
        for each in generators.values():
            each.draw()  # so that one which is seeded again differs from one which is left alone
        before = {path: each.state() for path, each in generators.items()}
        emit("comparing")
        fetch(indices)
        current = _reachable_generators(job)
        for path in states:
            states[path].append(current.get(path, generators[path]).state())
        used.update(path for path in states if states[path][-1] != before[path])
        generators = {path: current.get(path, each) for path, each in generators.items()}
    shared = list(global_generators().values())
    aliases = {path for path, each in generators.items() if each.holders and each.generator in shared}
    yield {
        "states": states,
        "used": used,
        "aliases": aliases,
        "places": {path: _described(generators[path]) if path in used else {} for path in states},
        # Pickling a method of a global generator copies that generator, and torch reseeds only the original.
        "stored_globals": [
            {"kind": "stored-draws", "path": path, **each.place(), "forked": False}
            for path, each in generators.items()
            if path in aliases and each.is_sent and path in used
        ],
    }


def _code_that_seeds(job: WorkerJob, on_every_call: bool) -> dict[str, Any]:
    """The likeliest place, for a generator that belongs to a library."""
    init = None if on_every_call else getattr(job.worker_init_fn, "func", job.worker_init_fn)
    return definition_place(init) or definition_place(getattr(type(job.dataset), "__getitem__", None))


def _in_stream(job: WorkerJob, stream: Any, seed: int) -> list[dict[str, Any]]:
    samples = job._replace(auto_collation=False, collate_fn=lambda sample: sample, drop_last=False)
    first, second = (once(functools.partial(_stream, samples, stream, each, seed)) for each in (0, 1))
    if not first.get("samples") or not second.get("samples"):
        return []
    ours, theirs = first["samples"], second["samples"]
    complete = first["complete"] and second["complete"]
    count = min(len(ours), len(theirs))
    same = sorted(ours) == sorted(theirs) if complete else ours[:count] == theirs[:count]
    varied = len(set(ours[:count])) > 1
    if first["asks_who"]:
        # It may be divided, into shares that look alike. Then a lone worker gets more than one share.
        alone = once(functools.partial(_stream, samples._replace(workers=1), stream, 0, seed)) if same else {}
        repeats = same and varied and complete and sorted(alone.get("samples", ())) == sorted(ours)
    else:
        # An init function may divide it by its argument alone.
        repeats = same and (varied or (complete and job.worker_init_fn is None))
    copied = [path for path, state in first["starts"].items() if second["starts"].get(path) == state]
    method = definition_place(type(stream).__iter__)
    drawn = [
        {"kind": "draws", "path": path, **method, **first["places"][path]} for path in copied if path in first["places"]
    ]
    if repeats and (complete or not drawn):
        return [{"kind": "stream", "path": "dataset", "owners": own_classes([stream]), **method}]
    # Workers must draw alike to shuffle a stream before they divide it, so the draws have to show in the samples.
    shows = any(
        field == other and len(set(field)) == count >= LEAST_SAMPLES
        for field, other in zip(zip(*ours[:count]), zip(*theirs[:count]))  # noqa: B905
    )
    return drawn if repeats or shows else []


def _stream(job: WorkerJob, stream: Any, number: int, seed: int) -> Iterator[dict[str, Any]]:
    asked: set[str] = set()

    def note_question(info: Any, name: str) -> Any:
        asked.add(name)
        return object.__getattribute__(info, name)

    torch().utils.data._utils.worker.WorkerInfo.__getattribute__ = note_question
    emit("comparing")
    fetch, began = start(job, number, seed, stream), time.monotonic()
    samples: list[tuple[bytes, ...]] = []
    starts: dict[str, str] = {}
    generators: dict[str, FoundGenerator] = {}
    complete = False
    try:
        while len(samples) < LEAST_SAMPLES or (
            len(samples) < MOST_SAMPLES and time.monotonic() - began < STREAM_SECONDS
        ):
            digests = [hashlib.sha256(field).digest()[:8] for field in _fields(fetch(None))]
            samples.append((*digests[:MOST_FIELDS], hashlib.sha256(b"".join(digests)).digest()[:8]))
            if len(samples) == 1:
                generators = _reachable_generators(job, fetch.stream)
                starts = {path: each.state() for path, each in generators.items()}
    except StopIteration:
        complete = True
    yield {
        "samples": samples,
        "complete": complete,
        "asks_who": bool(asked & {"id", "num_workers", "dataset"}),
        "starts": starts,
        "places": {path: _described(each) for path, each in generators.items() if each.state() != starts[path]},
    }


def _fields(value: Any) -> Iterator[bytes]:
    """The bytes of each part of a sample."""
    if isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _fields(item)
    elif isinstance(value, torch().Tensor):
        try:
            yield value.detach().cpu().numpy().tobytes()
        except (TypeError, RuntimeError):  # numpy is missing, or lacks its type
            yield pickle.dumps(value.tolist())
    elif is_array(value) and not value.dtype.hasobject:
        yield value.tobytes()
    elif hasattr(value, "__dict__") and not hasattr(value, "tobytes"):
        yield from _fields(vars(value))
    else:
        yield pickle.dumps(value)
