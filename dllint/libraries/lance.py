"""Lance, which warns at every fork that it is not fork-safe."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.simulation.knowledge import ForkHazard

describe.fork_unsafe(
    describe.client("a Lance dataset", "lance.dataset lance.LanceDataset", pickles=True),
    ForkHazard(
        "the parent has opened this Lance dataset, and Lance says that it is not safe in a forked worker",
        'pass `multiprocessing_context="spawn"`',
        starts_when_made=True,
        certain=False,
        is_renewable=False,
    ),
    "take to_table to_batches scanner sample take_blobs",
)
