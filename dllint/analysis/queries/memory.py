"""Samples that are loaded up front and sent to each worker."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places, sizes
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import ANY, Access, Atom, Class, Const, Obj, Site, Step, constants, objects, tags_of
from dllint.simulation import contents
from dllint.simulation.facts import CONTENT, INDEX, RANDOM, Event, Sent, Work
from dllint.simulation.knowledge import DATA, HANDLES, PICKLE_READERS

# Where the code does not show how large an item is, the name of its attribute or field is the only evidence.
_SMALL_WORDS = frozenset(
    """label labels lbl lbls target targets y ys gt gts class classes cls category categories cat cats name names id ids
    idx index indices indexes inds key keys path paths file files filename filenames fname fnames fn fns dir dirs folder
    folders split splits vocab vocabulary word words stoi itos mapping mean std stats weight weights length stamp
    lengths len lens size sizes offset offsets count counts config cfg param params order perm manifest
    pose poses intrinsics extrinsics camera cameras cams k rt bounds calib timestamps times speakers""".split()
)
_MEDIA_WORDS = frozenset("image images img imgs audio video vision feature features feat feats".split())
_SAMPLE_WORDS = _MEDIA_WORDS | frozenset(
    """data sample samples annotation annotations ann anns anno annos record records example examples text texts
    sentences""".split()
)
_BULKY_FIELDS = frozenset(
    """annotation annotations anns annos objects instances segmentation segments polygons boxes bbox bboxes keypoints
    joints masks conversations messages tokens features points""".split()
)
_NUMERIC = ("image", "array", "memmap", "tensor")
_PLURALS = {"array": "arrays", "memmap": "memory maps", "text": "lines of text", "table": "tables"}


class Held(NamedTuple):
    """Samples that were loaded in the parent and are kept on a dataset."""

    sent: Sent
    # The statement that keeps them.
    site: Site
    # The data as it is kept, and its `origin` is the read. It is the attribute's value, or inside it.
    data: Obj
    what: str
    start_methods: tuple[str, ...]
    size: int | None


def held_samples(program: Program) -> Iterator[Held]:
    """At most one for each dataset class of a loader: what is most likely its bulk."""
    reported_at: dict[tuple[Site, object], Site] = {}
    for loader, work in program.working():
        by_dataset: dict[Class, list[Held]] = {}
        for sent in loader.sent:
            holder = sent.holder
            if not (isinstance(holder, Obj) and holder.cls and isinstance(sent.atom, Obj) and sent.write):
                continue
            if list(sent.inwards())[-1].key != "worker_init_fn" and (held := _held(program, sent, sent.atom, work)):
                by_dataset.setdefault(holder.cls, []).append(held)
        for cls, found in by_dataset.items():
            held = min(found, key=_rank)
            # An attribute that several statements may fill is still one culprit.
            if reported_at.setdefault((cls.site, held.sent.key), held.site) == held.site:
                yield held


def _rank(held: Held) -> tuple[bool, bool, int, int]:
    origin = held.data.origin
    assert origin is not None
    named = bool(places.words(str(held.sent.key)) & _SAMPLE_WORDS)
    return held.data.kind != "coco", not named, -len(held.start_methods), origin.born


def _sounds_small(name: str) -> bool:
    """By its last word, as `image_names` does and `class_images` does not."""
    last = places.words(name.rstrip("_").rpartition("_")[2])
    words = places.words(name) if last.isdisjoint(_SMALL_WORDS | _SAMPLE_WORDS) else last
    return "to" in places.words(name) or (bool(words & _SMALL_WORDS) and not words & _SAMPLE_WORDS)


class _Use:
    """What worker code does with the items of one container or array."""

    def __init__(self, kept: Obj, data: Obj, work: Work) -> None:
        self._kept, self._origin = kept, data.origin
        self.picks: list[Access] = [it for it in work.reads if it.kind == "pick" and it.holder.fields is kept.fields]
        self._uses = [event for event in work.seen("use") if event.subject and self._is_item(event.subject)]
        self._field_reads = [read for read in work.reads if read.kind == "field" and self._is_item(read.holder)]
        # One worker runs every dataset that its loader may have, and the others' files say nothing of this one.
        fetches = {_outermost_call(pick.path) for pick in self.picks}
        reading = [
            event
            for event in work.seen("open", "read")
            if work.streams or event.time > work.collating or _outermost_call(event.path) in fetches
        ]
        naming = [event for event in reading if self._names_file(event)]
        self.gives_paths = bool(naming)
        # Whether each sample is read from a file.
        self.opens_files = self.gives_paths or any(
            tags_of(event.value) & {INDEX, RANDOM, CONTENT} or work.streams for event in reading
        )
        self._paths = {tag for event in work.seen("open") for tag in tags_of(event.value)}

        keys = [tags_of(pick.index) for pick in self.picks if not sizes.takes_few_values(pick.index) or _is_drawn(pick)]
        keys = [tags for tags in keys if tags & {INDEX, RANDOM}]
        self.is_streamed = any(not pick.index for pick in self.picks) and bool(work.streams)
        self.is_looked_up = bool(keys)
        self.is_indexed = self.is_streamed or any(not any(isinstance(tag, Obj) for tag in tags) for tags in keys)

    def _is_item(self, atom: Atom) -> bool:
        return any(isinstance(tag, Obj) and tag.fields is self._kept.fields for tag in atom.tags)

    def _names_file(self, event: Event) -> bool:
        parts = ancestry(event.value)
        return any(self._is_item(it) or (it.kind == "text" and it.origin is self._origin) for it in parts)

    @property
    def fields(self) -> list[str]:
        """The fields that are read, other than paths and labels."""
        names = constants(tuple(read.index[0] for read in self._field_reads if read.index[0] not in self._paths))
        return [name for name in names if isinstance(name, str) and not _sounds_small(name)]

    @property
    def is_text(self) -> bool:
        return any(event.name in contents.TEXT_METHODS for event in self._uses)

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
    def has_annotations(self) -> bool:
        """Whether an item holds a list of records of its own."""
        is_nested = any(_field_names(read.holder.tags) and _field_names(read.index) for read in self._field_reads)
        return (is_nested and self.has_lists) or any(places.words(name) & _BULKY_FIELDS for name in self.fields)


def _outermost_call(path: Step) -> Step | None:
    calls = [step for step in path.outwards(until=("worker",)) if step.kind == "call"]
    return calls[-1] if calls else None


def _is_drawn(pick: Access) -> bool:
    return RANDOM in tags_of(pick.index) and INDEX not in tags_of(pick.index)


def _field_names(marks: Iterable[Hashable]) -> list[Const]:
    return [mark for mark in marks if isinstance(mark, Const) and isinstance(mark.value, str)]


def _held(program: Program, sent: Sent, kept: Obj, work: Work) -> Held | None:
    loaded = [data for data in contents.loaded_in((kept,)) if data.origin and data.origin.born < work.began]
    loaded = [data for data in loaded if data.origin and data.origin.kind not in HANDLES]
    if not loaded:
        return None
    data = min(loaded, key=lambda found: found.kind not in ("image", "array"))
    use = _Use(kept, data, work)
    if not (data.kind == "coco" or _is_bulk(str(sent.key), kept, data, use)):
        return None
    if not _is_worth_reporting(sent, kept, data, use):
        return None
    copied_by_fork = DATA[data.kind].objects or (data.kind == "table" and use.is_text)
    methods = tuple(
        method for method in sent.loader.start_methods if (copied_by_fork if method == "fork" else sent.pickled)
    )
    # A pickle may hold numeric buffers, which fork shares. Only its use shows that it is made of objects.
    if _is_pickle(data) and methods != ("fork",) and not (use.fields or use.is_text):
        methods = tuple(method for method in methods if method != "fork")
    assert isinstance(sent.holder, Obj) and sent.holder.cls is not None
    if not methods or sizes.is_small(program, sent.loader.run, sent.holder.cls, kept, data):
        return None
    what = (kept is not data and _PLURALS.get(data.kind)) or DATA[data.kind].description
    return Held(sent, _keeping_site(sent, kept, data), data, what, methods, sizes.size_on_disk(program, kept, data))


def _is_worth_reporting(sent: Sent, kept: Obj, data: Obj, use: _Use) -> bool:
    loader, holder, work = sent.loader, sent.holder, sent.loader.work
    assert holder is not None and work is not None
    if data.kind == "coco":
        uses = (*work.seen("use"), *loader.run.seen("use"))
        return not loader.inferred or any(it.subject is data and it.name in DATA["coco"].gives for it in uses)
    last = holder.writes[sent.key][-1]
    if data.kind == "array" and kept in last.value and objects(last.value, "tensor"):
        return False  # it is made one tensor, which is shared, unless it is one already
    if any(change.kind == "add" and change.holder.fields is kept.fields for change in work.changes):
        return False  # it is a cache, and judged as one
    # With no loader in sight, text and tables must at least be seen to be the samples.
    is_vague = data.kind not in _NUMERIC and not _is_pickle(data)
    return not (loader.inferred and is_vague) or bool(use.fields) or use.is_text


def _is_pickle(data: Obj) -> bool:
    return data.kind == "records" and data.origin is not None and data.origin.name in PICKLE_READERS


def _is_bulk(name: str, kept: Obj, data: Obj, use: _Use) -> bool:
    """Whether worker code takes its samples from it."""
    assert data.origin is not None
    words = places.words(name)
    if _sounds_small(name) and not _is_seen_to_be_large(data, use):
        return False
    if data.kind == "tensor" and (kept is data or not _read_in_loop(kept, data.origin)):
        return data.origin.name == "torch.load" and bool(use.fields)
    if data.kind in _NUMERIC:
        is_content = not use.opens_files or data.kind in ("image", "memmap") or bool(words & _SAMPLE_WORDS)
        return (use.is_looked_up or use.is_streamed) and not use.gives_paths and is_content
    if data.kind == "table" and all(objects(pick.index, "slice") for pick in use.picks):
        return False  # windows of one time series
    if data.kind == "records" and data.origin.kind != "table":
        is_media = _is_pickle(data) and not use.gives_paths and bool(words & _MEDIA_WORDS)
        # Beside files that hold the samples, records are an index, unless each has a list of annotations.
        is_content = not use.opens_files or is_media or use.has_annotations
        return is_content and (use.is_indexed or (use.is_looked_up and (bool(use.fields) or is_media)))
    return use.is_indexed and not use.opens_files


def _is_seen_to_be_large(data: Obj, use: _Use) -> bool:
    """Whether what the code does with an item outweighs a name such as `labels`."""
    if data.kind == "image" or (data.kind == "records" and use.has_annotations):
        return True
    if use.opens_files or not use.is_indexed:
        return False
    return use.has_parts if data.kind in _NUMERIC else use.has_lists or use.is_text


def _read_in_loop(kept: Obj, origin: Obj) -> bool:
    return (
        kept is not origin
        and origin.path.within("loop") is not None
        and origin.path.within("loop") is not kept.path.within("loop")
    )


def _keeping_site(sent: Sent, kept: Obj, data: Obj) -> Site:
    assert sent.write is not None and sent.holder is not None and data.origin is not None
    writes = sent.holder.writes.get(sent.key, [sent.write])
    first = next(
        (write for write in writes if any(found.origin is data.origin for found in contents.loaded_in(write.value))),
        sent.write,
    )
    starts_empty = places.contains(first.site, kept.site) and not places.contains(first.site, data.origin.site)
    adds = [write for write in kept.writes.get(ANY, ()) if contents.loaded_in(write.value)]
    later = [add for add in adds if not places.contains(first.site, add.site) and add.time >= first.time]
    return later[0].site if later and starts_empty else first.site
