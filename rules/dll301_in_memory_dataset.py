"""Samples are loaded up front, and copied into each worker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import memory, places
from dllint.codemods.memory.sample_storage import share_samples
from dllint.project.hazard import Hazard
from dllint.simulation import sending

REMEDY = (
    "load each sample in `__getitem__`, map the file on first use in each worker, or pack the records in one tensor\n"
    "`dllint probe` measures what each worker receives"
)


def check(program: Program) -> Iterator[Hazard]:
    for held in memory.held_samples(program):
        size = f" ({held.size / 2**20:,.0f} MB on disk)" if held.size else ""
        hazard = held.sent.loader.hazard(
            places.head(held.site),
            f"`{held.sent.key}` holds {held.what}{size}, and each worker gets a copy: {_how(held)}",
            REMEDY,
            held.start_methods,
            sending.route(held.sent),
            partial(share_samples, program, held),
            certain=False,
        )
        yield replace(hazard, subject=str(held.sent.key).lstrip("_"))


def _how(held: memory.Held) -> str:
    ways = []
    if set(held.start_methods) - {"fork"}:
        ways.append("pickled by value under spawn" if held.data.kind == "memmap" else "pickled whole under spawn")
    if "fork" in held.start_methods:
        ways.append("page by page under fork, as reference counts change")
    return ", and ".join(ways)
