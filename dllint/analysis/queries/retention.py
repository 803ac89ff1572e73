"""Batches that outlive their iteration."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, places, sizes
from dllint.interpreter import iteration
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.provenance import ancestry, guards, tests_before
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    Access,
    Atom,
    Obj,
    Step,
    Value,
    constants,
    number_of,
    objects,
    present,
    with_defaults,
)
from dllint.simulation import batches, contents
from dllint.simulation.facts import BATCH, Loader, Run
from dllint.syntax import nodes as n

# A loop that is cut off before this many rounds stays far from the usual limit of 1,024 descriptors.
_MANY_ROUNDS = 64
# A whole dataset of fewer batches than this is little more than the workers have in flight anyway.
_MANY_BATCHES = 16
# A public data set does not grow, as a stand-in of a few samples will. So it may come nearer to the limit.
_MANY_PUBLIC_BATCHES = 256


class Retained(NamedTuple):
    loader: Loader
    change: Access
    loop: Step


def retained_batches(program: Program) -> Iterator[Retained]:
    for run in program.runs:
        loaders = {loader.obj: loader for loader in run.loaders if loader.work is not None}
        used = (event.subject for event in run.seen("as-tensor"))
        tensors = {id(part.fields) for part in used if part and not part.is_key}
        for change in run.changes if loaders else ():
            is_kept = change.kind == "add" and _keeps_its_items(change.holder)
            parts = _parts(change.value) if is_kept else []
            loader = loaders.get(parts[0].origin) if parts and parts[0].origin else None
            if loader is None or _is_pinned(loader) or _is_per_item(loader, change):
                continue
            doubtful = [part for part in parts if part.kind == batches.PART and id(part.fields) not in tensors]
            if doubtful == parts or any(part in change.value for part in doubtful):
                continue  # it may be a list of strings
            loops = (step for step in change.path.outwards() if step.kind == "loop" and step.time <= parts[0].born)
            loop = next(loops, None)
            if loop is None or change.holder.born >= loop.time or _has_few_batches(loader, change, loop):
                continue
            if _groups_batches(change, loop):
                continue
            if _has_new_keys(change, loop) and not _is_emptied(run, change, loop) and not _is_cut_off(change, loop):
                yield Retained(loader, change, loop)


def _keeps_its_items(holder: Atom) -> bool:
    """A generator hands them on, and an array of numbers copies them."""
    return all(it.operator == contents.OF_OBJECTS for it in objects((holder,), "generator", "array"))


def _parts(value: Value) -> list[Obj]:
    """The parts of a batch that the value holds on every path."""
    found: list[Obj] = []
    places_held, seen = [value], set[int]()
    for held in places_held:
        alternatives = objects(held)
        if any(map(_may_be_field_without_tensors, alternatives)) and any(map(_has_tensor, alternatives)):
            continue
        if all(obj.kind in (*batches.KINDS, *batches.STRUCTURES) or _is_record(obj) for obj in alternatives):
            for obj in alternatives:
                if obj.kind in batches.KINDS:
                    found.append(obj)
                elif id(obj.fields) not in seen:
                    seen.add(id(obj.fields))
                    places_held += _fields_left(obj)
                    # Items whose places are not known are there side by side, and are no alternatives.
                    places_held += [(item,) for item in obj.fields.get(ANY, ())]
    return found


def _fields_left(obj: Obj) -> list[Value]:
    """Its fields of known keys, without those that are removed by name."""
    removed = [key for it in obj.writes.get(ANY, ()) if it.kind == "remove" for key in constants(it.index)]
    return [it for key, it in obj.fields.items() if not (isinstance(key, Atom) or (key in removed and ABSENT in it))]


def _is_record(obj: Obj) -> bool:
    """A named tuple or a dataclass."""
    return obj.cls is not None and bool(obj.cls.all_record_fields())


def _may_be_field_without_tensors(obj: Obj) -> bool:
    """As where one of several collate functions puts a list of names in the place that another gives to a tensor."""
    is_field = obj.kind in batches.STRUCTURES and obj.origin is not None
    # Its unlisted items are what each sample may give, and so are alternatives.
    return is_field and not all(map(_has_tensor, (obj, *objects(obj.fields.get(ANY, ())))))


def _has_tensor(obj: Obj) -> bool:
    return any(it.kind in (batches.TENSOR, batches.ARRAY) for it in batches.within((obj,)))


def _is_per_item(loader: Loader, change: Access) -> bool:
    """Whether both the loader and the container are made anew for each of many items, so that little piles up."""
    loop = change.holder.path.within("loop", until=("call",))
    if loop is None or not isinstance(loop.site.node, n.For) or loop not in loader.path.outwards():
        return False
    ranges = objects(loop.over, "range")
    return all(any(it.name == "len" for it in objects(sum(numbers.sources, ()))) for numbers in ranges)


def _groups_batches(change: Access, loop: Step) -> bool:
    """Whether an iterator counts off some batches, to hand them on as one item of its own."""
    calls = (it.function for it in change.holder.path.outwards() if it.function)
    counts = passes.is_counting(loop) and not objects(loop.over, "iterator")
    return counts and any(it.name == "__next__" for it in calls)


def _is_pinned(loader: Loader) -> bool:
    """With `pin_memory` and a GPU, the parent is handed a copy."""
    return any(constants(with_defaults(present(loader.given.get("pin_memory", ())))))


def _has_few_batches(loader: Loader, change: Access, loop: Step) -> bool:
    """Whether the dataset is known to be tiny, counting each pass that the container lives through."""
    assert loader.work is not None
    passes = [step.count for step in loop.outwards() if step.kind == "loop" and step.time > change.holder.born][1:]
    is_one_pass = objects(loop.over, "batches", "iterator") or isinstance(loop.site.node, n.Call | n.Argument)
    dataset, size = (loader.given.get(name, ()) for name in ("dataset", "batch_size"))
    public = sizes.published_length(dataset)
    length, most = (public, _MANY_PUBLIC_BATCHES) if public else (loader.work.length, _MANY_BATCHES)
    if len(size) == 1 and any(sizes.is_length_of(it, whole) for it in objects(size) for whole in objects(dataset)):
        length = 1
    if length is None or None in passes or not is_one_pass:
        return False
    return length * prod(filter(None, passes)) < most * (number_of(size) or 1)


def _has_new_keys(change: Access, loop: Step) -> bool:
    """A dict grows only where the key varies with the round and is not kept to the first of each kind. A ring never."""
    if not (isinstance(change.holder, Obj) and change.holder.kind == "dict"):
        return not any(it.operator == "%" for it in objects(change.index))
    for test in ancestry(*(step.over for step in guards(change.path, change.time, loop.time))):
        if test.operator in ("in", "not in") and change.holder in test.sources[-1]:
            return False
    keys = [key for key in ancestry(tuple(batches.within(change.index))) if key.kind != "tuple"]
    if keys and keys[0].operator == "%":
        return False
    return any(BATCH in key.tags or _counts_rounds(key, change, loop) for key in keys)


def _counts_rounds(number: Obj, change: Access, loop: Step) -> bool:
    """Whether it is the loop's own count, a variable that the loop adds to, or the container's length."""
    is_from_outer_loop = number.kind == "number" and number.born < loop.time
    is_counter = VARIES in number.tags and not number.sources and not is_from_outer_loop
    return is_counter or sizes.is_length_of(number, change.holder)


def _is_emptied(run: Run, change: Access, loop: Step) -> bool:
    """Whether items are removed, or the loop goes on with another container."""
    container = change.holder
    holders = {it.holder for it in run.changes if it.kind == "write" and container in it.value}
    made_with = [it for it in objects(tuple(holders), "instance") if it.born <= container.born and len(holders) == 1]
    owners = objects((container, *made_with))
    if any(loop in path.outwards() for it in owners for path in it.released):
        return True
    homes = set()
    for other in run.changes:
        if places.same_holder(other, change) and (other.kind == "remove" or _replaces_last(other, change)):
            return True
        if other.kind == "write" and container in other.value:
            homes.add(other.place)
        elif other.kind == "write" and other.place in homes and loop in other.path.outwards():
            return True
    return False


def _replaces_last(other: Access, change: Access) -> bool:
    """As `kept[-1] = kept[-1].clone()` does."""
    is_next = other.time > change.time and other.path is change.path
    return is_next and constants(other.index) == [-1] and not all(objects((it,), *batches.KINDS) for it in other.value)


def _is_cut_off(change: Access, loop: Step) -> bool:
    """Whether the loop ends, or stops keeping batches, after a few."""
    if loop.count is not None and loop.count < _MANY_ROUNDS and not objects(loop.over, "batches", "iterator"):
        return True
    ranges = (it for it in passes.iterated(loop.over) if it.kind == "range")
    if any(_is_short(it, loop) for it in ranges) or any(map(_takes_few, ancestry(loop.over))):
        return True
    endings = [tests_before(early, loop) for early in loop.exits if early.kind in ("break", "return")]
    if not all(endings) or _picks_rounds(change, loop):
        return True
    if (sizes.cap_of(change.holder, loop, ("raise",)) or _MANY_ROUNDS) < _MANY_ROUNDS:
        return True
    steps = [*guards(change.path, change.time, loop.time), *(step for tests in endings for step in tests)]
    tests = ancestry(loop.test, *(step.over for step in steps))
    return any(_is_limit(test, change, loop) for test in tests if test.operator in sizes.COMPARISONS)


def _takes_few(iterator: Obj) -> bool:
    """Whether it is an `islice` that is not known to go far."""
    given = iterator.args.positional[1:] if iterator.args else []
    return iterator.name == "islice" and not (len(given) == 1 and (number_of(given[0]) or 0) > 4 * _MANY_ROUNDS)


def _picks_rounds(change: Access, loop: Step) -> bool:
    """As `if step in shown:` does, unless those rounds are known to be many."""
    branch = change.path.within("branch")
    if branch is None or branch.time < loop.time:
        return False
    tests = (it for it in objects(branch.over) if it.operator == ("in" if branch.holds else "not in"))
    few = (it for it in tests if (iteration.length(it.sources[1]) or 0) < _MANY_ROUNDS)
    return any(_counts_rounds(it, change, loop) for test in few for it in objects(test.sources[0]))


def _is_short(numbers: Obj, loop: Step) -> bool:
    """One of unknown length that is zipped with a loader is there to take a few batches, as `islice` would."""
    if numbers.count is not None:
        return numbers.count < _MANY_ROUNDS
    is_whole = not numbers.sources or any(it.name == "len" for it in ancestry(*numbers.sources))
    return numbers not in loop.over and not is_whole


def _is_limit(test: Obj, change: Access, loop: Step) -> bool:
    """Whether it compares how far the loop has come with a limit that is not known to be far off."""
    counters = [it for it in ancestry(*test.sources) if _counts_rounds(it, change, loop)]
    is_round = any(it.kind == "number" and VARIES in it.tags and (it,) in test.sources for it in counters)
    limits = [number_of(operand) for operand in test.sources if constants(operand)]
    is_far = is_round and test.operator in sizes.ORDERINGS and any(it and it > 4 * _MANY_ROUNDS for it in limits)
    return bool(counters) and not is_far
