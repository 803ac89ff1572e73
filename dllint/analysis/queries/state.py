"""State that the parent and its workers are wrongly taken to share."""

from __future__ import annotations

from typing import Literal, NamedTuple

from dllint.interpreter.values import Access, Class, ModuleValue, Obj, Site, objects
from dllint.simulation.facts import SHARED, Loader
from dllint.simulation.knowledge import DATA

_PRIVATE_KINDS = ("instance", "wrapper", "loader", "dict", "list", "set", "namespace")


class Lost(NamedTuple):
    loader: Loader
    cause: Literal["persistent", "running", "unseen", "restarted"]
    name: str
    # The write that the other side never sees, and the read that misses it.
    write: Access
    read: Access

    @property
    def may_be_number(self) -> bool:
        """Or an array of them. Shared memory holds nothing else."""
        changed = self.write.value if self.write.kind == "write" else (self.write.holder,)
        return not objects(changed, "list", "dict", "set", "instance", "wrapper")

    @property
    def call_in_loop(self) -> Site | None:
        """Where a loop of the parent's calls the function that writes. Its other calls may come in time."""
        loop = self.write.path.within("loop") if self.cause in ("persistent", "running") else None
        calls = [it.site for it in self.write.path.outwards(until=("loop",)) if it.function]
        return calls[-1] if calls and loop and loop.time > self.loader.time and calls[-1] != loop.site else None

    @property
    def start_methods(self) -> tuple[str, ...]:
        """Pickling moves a tensor to shared memory, and fork leaves a view of shared memory as it is."""
        holder = self.write.holder
        is_tensor = bool(objects((holder,), "tensor"))
        is_view = bool(objects((holder,), *DATA)) and SHARED in holder.tags
        return tuple(it for it in self.loader.start_methods if not (is_view if it == "fork" else is_tensor))


def is_copied(change: Access) -> bool:
    """Whether each process is known to have its own copy of what is changed."""
    holder = change.holder
    if not isinstance(holder, Obj):
        return isinstance(holder, ModuleValue | Class)
    is_data = holder.kind in DATA and holder.kind != "memmap"
    return holder.kind in _PRIVATE_KINDS or is_data or (change.kind == "reorder" and holder.kind == "unknown")
