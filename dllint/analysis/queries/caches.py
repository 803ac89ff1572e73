"""Caches that worker code fills without bound."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places, sizes
from dllint.analysis.queries.item_uses import outermost_call
from dllint.interpreter.calls import FOREIGN
from dllint.interpreter.provenance import ancestry, guards
from dllint.interpreter.values import ANY, Access, Function, Obj, Value, constants, objects, tags_of
from dllint.simulation import batches
from dllint.simulation.facts import CONTENT, INDEX, Loader, Work
from dllint.simulation.knowledge import TEXT_ARRAY_READERS
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_DECODED = ("array", "image", "tensor")
_HEAVY = (*_DECODED, "records", "table")


class Cache(NamedTuple):
    """A container that worker code fills, one entry for each sample."""

    loader: Loader
    change: Access
    # For `lru_cache(maxsize=None)` and `cache`, whose decorator is the change's site.
    function: Function | None


class FilledRecord(NamedTuple):
    loader: Loader
    change: Access
    # Where the worker takes the record from its container.
    pick: Access


def growing_caches(program: Program) -> Iterator[Cache]:
    for loader, work in program.working():
        for change in work.changes:
            holder = change.holder
            if not may_grow(change) or not _is_sample_key(change.index):
                continue
            first = _made_on_first_use(loader, work, change) if holder.born >= work.began else None
            if (holder.born >= work.began and not first) or not _is_heavy(change.value, work):
                continue
            if _is_evicted(work, change, but=first) or _is_rationed(work, change):
                continue
            if (
                _is_filled_by_parent(loader, work, change)
                or _edits_an_array(change)
                or _is_beside_samples(work, change)
            ):
                continue
            is_shared_key = any(isinstance(tag, Obj) for tag in tags_of(change.index))
            if is_shared_key and len(objects(change.value, "records")) == len(change.value):
                continue  # metadata, looked up by something that many samples may have in common
            picks = (it for it in work.reads if it.kind == "pick")
            is_read = _is_read_back(work, change) if first else any(it.holder.fields is holder.fields for it in picks)
            if is_read or isinstance(holder, Function):
                yield Cache(loader, change, holder if isinstance(holder, Function) else None)


def filled_records(program: Program) -> Iterator[FilledRecord]:
    """Stores of what a worker has read from a file into the record that the dataset holds for that sample."""
    for loader, work in program.working():
        picks = (it for it in work.reads if it.kind == "pick" and _is_sample_key(it.index))
        records = {id(it.fields): pick for pick in picks for it in objects(pick.value, "dict", "records", "instance")}
        for change in (it for it in work.changes if it.kind == "write" and id(it.holder.fields) in records):
            later = (it for it in work.changes if it.time > change.time and places.same_holder(it, change))
            is_undone = any(it.kind == "remove" or it.key == change.key for it in later)
            is_loaded = any(it.origin and it.origin.born > work.began for it in objects(change.value, *_DECODED))
            if is_loaded and not is_undone and not _is_rationed(work, change) and not _is_beside_samples(work, change):
                yield FilledRecord(loader, change, records[id(change.holder.fields)])


def _made_on_first_use(loader: Loader, work: Work, change: Access) -> Access | None:
    """The write that gives the container a lasting place, where the code has first asked what that place holds."""
    writes = (it for it in work.changes if it.kind == "write" and it.holder.born < work.began)
    for write in (it for it in writes if change.holder in it.value):
        before = (it.value for it in work.reads if it.place == write.place and it.time < write.time)
        if any(objects(value, "dict", "list") for value in before):
            continue  # it replaces one
        asking = [it for it in places.deciding(loader.run, write.site) if places.mentions([it], write.key)]
        # Any other comparison may start a new container again and again.
        compared = (
            [it.value for it in test.operands if isinstance(it, n.Constant)]
            for test in walk(asking)
            if isinstance(test, n.Compare)
        )
        if asking and all(None in each or write.key in each for each in compared):
            return write
    return None


def _is_read_back(work: Work, change: Access) -> bool:
    """For a container that the worker has made, of which no picks are recorded."""
    return any(change.holder in it.value and not change.site.contains(it.site) for it in work.reads)


def may_grow(change: Access) -> bool:
    """`items[i] -= mean` only edits an item that a list has already."""
    is_edit = isinstance(change.site.node, n.AugAssign) and objects((change.holder,), "list")
    return change.kind == "add" and not is_edit


def _is_filled_by_parent(loader: Loader, work: Work, change: Access) -> bool:
    """Whether the constructor goes through all the samples first, so that workers find every entry."""
    fills = (it for it in loader.run.changes if it.site == change.site and places.same_holder(it, change))
    loops = (it.path.within("loop") for it in fills if it.time < work.began)
    ranges = (it for loop in loops if loop and loop.time > change.holder.born for it in objects(loop.over, "range"))
    return any(number.name == "len" for it in ranges for number in objects(sum(it.sources, ())))


def _is_beside_samples(work: Work, change: Access) -> bool:
    """Whether it keeps a pose or the like: no image, while each sample's numbers are read anew, hit or miss."""
    kept = [it.origin or it for it in batches.within(change.value)]
    if any(it.kind == "image" for it in kept) or not guards(change.path, change.time, work.began):
        return False
    reads = (it for it in work.seen("open") if it.subject and it.subject.kind in _DECODED)
    own = (it for it in reads if tags_of(it.value) & {INDEX, CONTENT} and it.name not in TEXT_ARRAY_READERS)
    always = (it for it in own if it.subject not in kept and not guards(it.path, it.time, work.began))
    return any(outermost_call(it.path) is outermost_call(change.path) for it in always)


def _edits_an_array(change: Access) -> bool:
    """Whether it writes along several axes of something that belongs to one sample, which then does not grow."""
    return bool(objects(change.index, "tuple")) and INDEX in tags_of((change.holder,))


def _is_sample_key(key: Value) -> bool:
    """Whether it is the index, or was picked by it. What an unknown function makes of that may repeat."""
    tags = tags_of(key)
    return INDEX in tags and FOREIGN not in tags and not sizes.takes_few_values(key)


def _is_heavy(value: Value, work: Work) -> bool:
    """Whether it holds arrays or loaded data. The items of a long list that were only computed are mere numbers."""
    opened = {event.site for event in work.seen("open")}
    pending = [(obj, True) for obj in objects(value)]
    for obj, listed in pending:
        if obj.born < work.began:
            continue
        if obj.kind in _HEAVY and (listed or obj.origin is not None):
            return True
        if obj.kind == "unknown" and obj.name not in ("read", "open") and obj.site in opened:
            return True
        for key, items in obj.fields.items() if obj.kind in ("list", "tuple", "dict") else ():
            pending += [it for item in objects(items) if (it := (item, listed and key is not ANY)) not in pending]
    return False


def _is_evicted(work: Work, change: Access, but: Access | None) -> bool:
    """Whether worker code removes entries, blanks them, or starts again with a new container."""
    homes = {read.place for read in work.reads if any(it.fields is change.holder.fields for it in objects(read.value))}
    return any(
        (places.same_holder(other, change) and (other.kind == "remove" or constants(other.value) == [None]))
        or (other.kind == "write" and other.place in homes and _is_new_container(other.value, work))
        or (but is not None and other.place == but.place)
        for other in work.changes
        if other is not but
    )


def _is_new_container(value: Value, work: Work) -> bool:
    return any(obj.born >= work.began for obj in objects(value, "list", "dict"))


def _is_rationed(work: Work, change: Access) -> bool:
    """Whether the store depends on the cache's size, a range of indices, the machine's state or a running total."""
    for test in ancestry(*(step.over for step in guards(change.path, change.time, work.began))):
        operands = ancestry(*test.sources) if test.operator in sizes.COMPARISONS else []
        if any(sizes.is_length_of(operand, change.holder) for operand in operands):
            return True
        is_about_sample = CONTENT in test.tags or any(isinstance(tag, Obj) for tag in test.tags)
        if test.operator in sizes.ORDERINGS and test.tags & {INDEX, FOREIGN} and not is_about_sample:
            return True
        if any(operand.operator == "%" and INDEX in operand.tags for operand in operands):
            return True
    return _has_budget(work, change)


def _has_budget(work: Work, change: Access) -> bool:
    """Whether the storing call adds to a total that worker code compares. One sample alone never exceeds it."""
    call = change.path.within("call")
    totals = {
        other.place
        for other in work.changes
        if isinstance(other.site.node, n.AugAssign) and other.holder.born < work.began
        if other.path.within("call") is call
    }
    for read in (read for read in work.reads if read.place in totals):
        function = places.function_site(read.path)
        tests = [node for node in walk([function.node] if function else []) if isinstance(node, n.Compare)]
        if any(
            read.site.node in walk(test.operands) and sizes.ORDERINGS.intersection(test.operators) for test in tests
        ):
            return True
    return False
