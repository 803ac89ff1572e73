"""What worker code does with the items that a dataset holds, which shows whether they are its samples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from dllint.analysis.queries import places, sizes
from dllint.interpreter import containers
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import Access, Atom, Const, Obj, Site, Step, constants, objects, tags_of
from dllint.simulation import contents
from dllint.simulation.facts import CONTENT, INDEX, RANDOM, Event, Work
from dllint.simulation.randomness import SEVERAL

# Where the code does not show how large an item is, the name of its attribute or field is the only evidence.
_SMALL_WORDS = frozenset(
    """label labels lbl lbls target targets y ys gt gts class classes cls category categories cat cats name names id ids
    idx idxs index indices indexes inds key keys path paths file files filename filenames fname fnames fn fns dir dirs
    folder folders split splits vocab vocabulary word words stoi itos mapping mean std stats weight weights length stamp
    lengths len lens size sizes offset offsets count counts config cfg param params order perm manifest lookup
    pose poses intrinsics extrinsics camera cameras cams k rt bounds calib timestamps times speakers""".split()
)
MEDIA_WORDS = frozenset("image images img imgs audio video vision feature features feat feats".split())
SAMPLE_WORDS = MEDIA_WORDS | frozenset(
    """data sample samples annotation annotations ann anns anno annos record records example examples text texts
    sentences""".split()
)
_BULKY_FIELDS = frozenset(
    """annotation annotations anns annos objects instances segmentation segmentations segments polygons boxes bbox
    bboxes keypoints joints masks conversations messages tokens features points""".split()
)
_SEVERAL_KINDS = ("slice", "list", "array", "tensor")


def sounds_small(name: str) -> bool:
    """By its last word, as `image_names` does and `class_images` does not."""
    last = places.words(name.rstrip("_").rpartition("_")[2])
    words = places.words(name) if last.isdisjoint(_SMALL_WORDS | SAMPLE_WORDS) else last
    return "to" in places.words(name) or (bool(words & _SMALL_WORDS) and not words & SAMPLE_WORDS)


class _FileRead(NamedTuple):
    event: Event
    fetch: Step | None
    # Of all that its path was computed from: the containers that those are items of, and their kinds and origins.
    containers: set[int]
    origins: set[tuple[str, Obj | None]]


class WorkerUses:
    """What one worker does with items, by the container that they came from. A loader may be sent thousands."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.picks, self.field_reads = defaultdict[int, list[Access]](list), defaultdict[int, list[Access]](list)
        self.uses = defaultdict[int, list[Event]](list)
        for read in work.reads:
            if read.kind == "pick":
                self.picks[id(read.holder.fields)].append(read)
            for container in self.containers_of(read.holder) if read.kind == "field" else ():
                self.field_reads[container].append(read)
        for event in work.seen("use"):
            for container in self.containers_of(event.subject) if event.subject else ():
                self.uses[container].append(event)
        self.file_reads = [self._file_read(event) for event in work.seen("open", "read")]
        self.paths = {tag for event in work.seen("open") for tag in tags_of(event.value)}
        indexed = (it.subject for it in work.seen("use") if it.name == contents.INDEXED_BY_SAMPLE)
        self.indexed = {id(it.fields) for it in indexed if it}

    def containers_of(self, atom: Atom) -> set[int]:
        """Those that it is an item of, each as the identity of its fields."""
        if isinstance(atom, Obj) and atom.origin is not None and atom.origin.born > self.work.began:
            return set()  # it is read from a file that an item names
        return {id(tag.fields) for tag in atom.tags if isinstance(tag, Obj)}

    def _file_read(self, event: Event) -> _FileRead:
        parts = ancestry(event.value)
        holders = {container for it in parts for container in self.containers_of(it)}
        return _FileRead(event, outermost_call(event.path), holders, {(it.kind, it.origin) for it in parts})


class ItemUse:
    """What worker code does with the items of one container or array."""

    def __init__(self, kept: Obj, data: Obj, all_uses: WorkerUses) -> None:
        work, self._all, self._container = all_uses.work, all_uses, id(kept.fields)
        self.picks = all_uses.picks[self._container]
        self._uses, self._field_reads = all_uses.uses[self._container], all_uses.field_reads[self._container]
        # One worker runs every dataset that its loader may have, and the others' files say nothing of this one.
        fetches = {outermost_call(pick.path) for pick in self.picks}
        reading = [
            it for it in all_uses.file_reads if work.streams or it.event.time > work.collating or it.fetch in fetches
        ]
        # A field of the project's own record does not show which container that was taken from.
        kinds = ("text", "records") if objects(containers.contents(kept), "instance") else ("text",)
        origins = {(kind, data.origin) for kind in kinds}
        self.gives_paths = any(self._container in it.containers or origins & it.origins for it in reading)
        # Whether each sample is read from a file.
        self.opens_files = self.gives_paths or any(
            tags_of(it.event.value) & {INDEX, RANDOM, CONTENT} or work.streams for it in reading
        )

        keys = [tags_of(pick.index) for pick in self.picks if not sizes.takes_few_values(pick.index) or _is_drawn(pick)]
        keys = [tags for tags in keys if tags & {INDEX, RANDOM}]
        self.is_streamed = any(not pick.index for pick in self.picks) and bool(work.streams)
        self.is_looked_up = bool(keys)
        self.is_indexed = self.is_streamed or any(not any(map(_is_table_of_keys, tags)) for tags in keys)

    def _is_item(self, atom: Atom) -> bool:
        return self._container in self._all.containers_of(atom)

    @property
    def fields(self) -> list[str]:
        """The fields that are read, other than paths and labels."""
        return _large_names(read.index[0] for read in self._field_reads if read.index[0] not in self._all.paths)

    @property
    def gives_keys(self) -> bool:
        """Whether a whole item is the key or the index of something else."""
        picks = (it for each in self._all.picks.values() for it in each if not self._is_item(it.holder))
        return any(self._is_item(it) and not _field_names(it.tags) for pick in picks for it in pick.index)

    @property
    def columns(self) -> list[str]:
        """Its entries that have a row for each sample, as in `data["images"][index]`, other than paths and labels."""
        picks = (it for it in self.picks if any(id(column.fields) in self._all.indexed for column in objects(it.value)))
        return _large_names(atom for pick in picks for atom in pick.index)

    @property
    def subscripts(self) -> list[Site]:
        """Where an item, or a part of one, is indexed."""
        return [event.site for event in self._uses if event.name == "__getitem__"]

    @property
    def takes_windows(self) -> bool:
        return all(objects(pick.index, "slice") for pick in self.picks)

    @property
    def takes_several(self) -> bool:
        """Whether some index is a slice or an array, for which a list would give another type than an array does."""
        keys = objects(tuple(atom for pick in self.picks for atom in pick.index))
        cuts = [it for key in keys if key.name == "__getitem__" and key.args for it in key.args.get(0)]
        return any(it.kind in _SEVERAL_KINDS or it.name == SEVERAL for it in (*keys, *objects(tuple(cuts), "slice")))

    @property
    def is_scanned(self) -> bool:
        """Whether making one sample goes through all the items."""
        return any(not pick.index for pick in self.picks) and not self.is_streamed

    @property
    def is_text(self) -> bool:
        return any(event.name in contents.TEXT_METHODS for event in self._uses)

    @property
    def is_number(self) -> bool:
        return any(event.name == contents.AS_NUMBER for event in self._uses)

    @property
    def has_parts(self) -> bool:
        """Whether an item is seen to be more than one number: it is indexed, iterated or reshaped."""
        return any(event.name in contents.OF_MANY_NUMBERS for event in self._uses)

    @property
    def has_lists(self) -> bool:
        """Whether a field of an item is iterated."""
        iterated = (event.subject for event in self._uses if event.name == "__iter__")
        return any(subject and _field_names(subject.tags) for subject in iterated)

    @property
    def has_inner_records(self) -> bool:
        """Whether an item is seen to hold a list of records of its own."""
        is_nested = any(_field_names(read.holder.tags) and _field_names(read.index) for read in self._field_reads)
        return is_nested and self.has_lists

    @property
    def has_annotations(self) -> bool:
        return self.has_inner_records or any(places.words(name) & _BULKY_FIELDS for name in self.fields)


def _large_names(keys: Iterable[Atom]) -> list[str]:
    return [name for name in constants(tuple(keys)) if isinstance(name, str) and not sounds_small(name)]


def _is_table_of_keys(tag: Hashable) -> bool:
    """Whether the key was picked from a container, other than one made from a `range`, which only holds indices."""
    if not isinstance(tag, Obj):
        return False
    items = containers.contents(tag) if tag.kind == "list" else ()
    return not items or not all(VARIES in it.tags and objects((it,), "number") for it in items)


def outermost_call(path: Step) -> Step | None:
    calls = [step for step in path.outwards(until=("worker",)) if step.kind == "call"]
    return calls[-1] if calls else None


def _is_drawn(pick: Access) -> bool:
    return RANDOM in tags_of(pick.index) and INDEX not in tags_of(pick.index)


def _field_names(marks: Iterable[Hashable]) -> list[Const]:
    return [mark for mark in marks if isinstance(mark, Const) and isinstance(mark.value, str)]
