"""Adds up what the loaders that run together need, at the worst moment of the run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dllint.probe.measured import MeasuredLoader
from dllint.probe.recording import Event, Recording, main_process, ranks_of

# The resource sharer's sockets, the pipes of the queues, and what a worker opens for itself.
_WORKER_DESCRIPTORS = 8


class PeakNeed(NamedTuple):
    """Bytes are for all ranks, and counts for one process."""

    shared_memory: int
    memory: int
    descriptors: int
    mappings: int
    # Parts of one rank's shared memory.
    in_flight: int
    held: int
    other_loaders: int
    dataset: int


@dataclass(frozen=True)
class Forecast:
    loaders: Mapping[int, MeasuredLoader]
    moments: list[Event]
    shared_by_script: Mapping[int, int]
    ranks: int

    @classmethod
    def of(cls, recording: Recording, ranks: int | None, start_method: str | None) -> Forecast:
        pid = main_process(recording)
        events = [event for event in recording.events if event["pid"] == pid]
        places = {event["number"]: event for event in events if event["event"] == "made"}
        spawned = next(iter(recording.of("trial-import")), None)
        trials = {event["name"]: event["culprits"] for event in recording.of("trial")}
        loaders: dict[int, MeasuredLoader] = {}
        for event in events:
            if event["event"] in ("measuring", "measured"):
                number, place = event["number"], places[event["number"]]
                method = (
                    event["start_method"] if event["start_method_is_chosen"] else start_method or event["start_method"]
                )
                loader = MeasuredLoader(
                    place["filename"], place["line"], event, method, spawned, trials.get(event["trial"], [])
                )
                # Of the loaders that one call makes in turn, the worst stands for all.
                rivals = (loader, loaders.get(number, loader))
                loaders[number] = max(rivals, key=lambda each: (bool(each.spawn_obstacles), each.largest("bytes")))
        return cls(
            dict(sorted(loaders.items())),
            [event for event in events if event["event"] == "moment"],
            {event["address"]: event["size"] for event in events if event["event"] == "shared"},
            ranks or max(1, len(ranks_of(recording))),
        )

    def moments_of(self, number: int) -> list[Event]:
        alone = {"running": [(number, 0)], "resting": [], "held_bytes": 0, "held_count": 0, "piling_up": False}
        seen = [moment for moment in self.moments if any(each == number for each, _ in moment["running"])]
        if any(moment["running"][0] != [number, 0] for moment in seen):
            return seen
        # No loop was seen to take a second batch. One that does still holds the first.
        loader = self.loaders[number]
        held = {"held_bytes": loader.queued("fresh", 1), "held_count": loader.queued("fresh_count", 1)}
        return [*seen, alone, {**alone, **held, "running": [(number, 1)]}]

    def piles_up(self, number: int) -> bool:
        return any(moment["piling_up"] and moment["running"][0][0] == number for moment in self.moments)

    def need(self, number: int, workers: int | None = None) -> PeakNeed:
        """The peak while this loader runs, with its own worker count or another."""
        counts = {each: loader.workers for each, loader in self.loaders.items()}
        if workers is not None:
            counts[number] = workers
        needs = [self._at(moment, number, counts) for moment in self.moments_of(number)]
        return max(needs)._replace(
            memory=max(need.memory for need in needs),
            descriptors=max(need.descriptors for need in needs),
            mappings=max(need.mappings for need in needs),
        )

    def _at(self, moment: Event, number: int, counts: Mapping[int, int]) -> PeakNeed:
        running = [(each, delivered) for each, delivered in moment["running"] if each in self.loaders]
        resting = [
            each for each in moment["resting"] if each in self.loaders and self.loaders[each].facts["persistent"]
        ]
        live = [*(each for each, _ in running), *resting]
        own = self.loaders[number]

        shared = dict.fromkeys(live, 0)
        for place, (each, delivered) in enumerate(running):
            # The loader that is being asked orders a new batch before the loop lets go of the last one.
            count = counts[each] * self.loaders[each].prefetch_factor + (place == 0)
            shared[each] += self.loaders[each].queued("fresh", count, delivered) if counts[each] else 0
        memory = max(self.loaders[each].facts["main_bytes"] for each in live)
        for each in live:
            shared[each] += self.loaders[each].standing_shared_bytes(counts[each])
            memory += counts[each] * self.loaders[each].worker_bytes(counts[each])
        if not own.forks and counts[number]:
            memory += own.total("copied_bytes")  # the pickle, while the last worker starts

        # The dataset's tensors stay in shared memory after its workers have gone.
        storages = dict(self.shared_by_script)
        for each in {*live, *moment.get("holding", ())} & self.loaders.keys():
            storages.update(self.loaders[each].shared_storages(counts[each]))
        queues = sum(shared.values()) + moment["held_bytes"]

        # Batches that arrive out of turn wait in the parent, one for each worker.
        mappings = moment["held_count"] + len(storages) + own.queued("fresh_count", counts[number], running[0][1])
        descriptors = own.facts["descriptors"] + sum(self.loaders[each].pipe_ends(counts[each]) for each in live)
        if own.strategy == "file_descriptor" and counts[number]:
            # A worker has two descriptors for each tensor that it is sending, and one for each that waits.
            in_worker = (own.prefetch_factor + 1) * own.largest("fresh_count") + own.resident(counts[number], "_count")
            descriptors += max(mappings, in_worker + len(storages) + _WORKER_DESCRIPTORS)
        return PeakNeed(
            shared_memory=self.ranks * (queues + sum(storages.values())),
            memory=self.ranks * (memory + queues),
            descriptors=descriptors,
            mappings=mappings,
            in_flight=shared[number],
            held=moment["held_bytes"],
            other_loaders=sum(shared.values()) - shared[number],
            dataset=sum(storages.values()),
        )
