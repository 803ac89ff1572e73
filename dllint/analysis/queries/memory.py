"""Data that is copied into each worker, or that piles up there."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places
from dllint.interpreter.calls import FOREIGN
from dllint.interpreter.values import (
    ANY,
    Access,
    Class,
    Function,
    Obj,
    Site,
    Value,
    constants,
    objects,
    tags_of,
    with_defaults,
)
from dllint.simulation import contents
from dllint.simulation.facts import CONTENT, INDEX, RANDOM, Loader, Sent, Work
from dllint.simulation.knowledge import DATA, HANDLES, PICKLE_READERS
from dllint.syntax import nodes as n

# A file below this size costs less than the interpreter in each worker does.
SMALL_FILE = 16 << 20
# Words in an attribute's name which say that it is about the samples, and is not the samples.
_SIDE_WORDS = frozenset(
    """label labels lbl lbls target targets y ys gt gts class classes cls category categories cat cats name names id ids
    idx index indices indexes inds key keys path paths file files filename filenames fname fnames fn fns dir dirs folder
    folders list lst split splits vocab vocabulary word words stoi itos map mapping mean std stats weight weights length
    lengths len lens size sizes offset offsets count counts config cfg param params order perm
    pose poses intrinsics extrinsics camera cameras cams k rt bounds calib timestamps times speakers""".split()
)
_SAMPLE_WORDS = frozenset(
    """data sample samples image images img imgs feature features feat feats annotation annotations ann anns anno annos
    record records example examples audio video vision text texts sentences""".split()
)
_NEVER_SAMPLES = frozenset(
    "path paths file files filename filenames name names label labels id ids idx index y to stamp manifest".split()
)
_MEDIA_WORDS = frozenset("image images img imgs audio video vision feature features feat feats".split())
_BULKY_FIELDS = frozenset(
    """annotation annotations anns annos objects instances segmentation segments polygons boxes bbox bboxes keypoints
    joints masks conversations messages tokens features points""".split()
)
_COCO_ANNOTATIONS = re.compile(r"loadAnns|load_anns|[aA]nnIds|ann_ids|ToAnns|\.anns\b")
_LIMIT = re.compile(r"(?i)[<>]=? *[\w.]*(?:cache|max|limit|capacity)")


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
            if list(sent.inwards())[-1].key == "dataset" and (held := _held(program, sent, sent.atom, work)):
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


def _is_side_data(name: str) -> bool:
    words = places.words(name)
    return bool(words & _NEVER_SAMPLES) or (bool(words & _SIDE_WORDS) and not words & _SAMPLE_WORDS)


def _held(program: Program, sent: Sent, kept: Obj, work: Work) -> Held | None:
    loaded = [data for data in contents.loaded_in((kept,)) if data.origin and data.origin.born < work.began]
    loaded = [data for data in loaded if data.origin and data.origin.kind not in HANDLES]
    if not loaded:
        return None
    data = min(loaded, key=lambda found: found.kind not in ("image", "array"))
    many = kept is not data
    if data.kind != "coco" and (
        _is_side_data(str(sent.key)) or not _is_bulk(kept, data, work, places.words(str(sent.key)))
    ):
        return None
    if not _is_worth_reporting(sent, kept, data, work):
        return None
    copied_by_fork = DATA[data.kind].objects or (data.kind == "table" and _holds_text(kept, work))
    methods = tuple(
        method for method in sent.loader.start_methods if (copied_by_fork if method == "fork" else sent.pickled)
    )
    # A pickle may hold numeric buffers, which fork shares. Only its use shows that it is made of objects.
    if _is_pickle(data) and methods != ("fork",) and not (_has_fields(kept, work) or _holds_text(kept, work)):
        methods = tuple(method for method in methods if method != "fork")
    size = _size(program, data)
    if not methods or (size is not None and size < SMALL_FILE):
        return None
    what = {"array": "arrays", "memmap": "memory maps", "text": "lines of text", "table": "tables"}.get(data.kind)
    return Held(
        sent,
        _keeping_site(sent, kept, data),
        data,
        what if many and what else DATA[data.kind].description,
        methods,
        size,
    )


def _is_worth_reporting(sent: Sent, kept: Obj, data: Obj, work: Work) -> bool:
    run, holder = sent.loader.run, sent.holder
    assert isinstance(holder, Obj) and holder.cls is not None
    if data.kind == "coco":
        texts = (run.text(site) for site in (*work.functions, holder.cls.site))
        return not sent.loader.inferred or any(map(_COCO_ANNOTATIONS.search, texts))
    last = holder.writes[sent.key][-1]
    if data.kind == "array" and kept in last.value and objects(last.value, "tensor"):
        return False  # it is made one tensor, which is shared, unless it is one already
    if any(change.kind == "add" and change.holder.fields is kept.fields for change in work.changes):
        return False  # it is a cache, and judged as one
    # With no loader in sight, text and tables must at least be seen to be the samples.
    is_vague = data.kind in ("records", "lines", "text", "table") and not _is_pickle(data)
    return not (sent.loader.inferred and is_vague) or _has_fields(kept, work) or _holds_text(kept, work)


def _is_pickle(data: Obj) -> bool:
    return data.kind == "records" and data.origin is not None and data.origin.name in PICKLE_READERS


def _picks(kept: Obj, work: Work) -> list[Access]:
    return [read for read in work.reads if read.kind == "pick" and read.holder.fields is kept.fields]


def _is_bulk(kept: Obj, data: Obj, work: Work, words: set[str]) -> bool:
    """Whether worker code takes its samples from it."""
    assert data.origin is not None
    if data.kind == "tensor" and (kept is data or not _read_in_loop(kept, data.origin)):
        return data.origin.name == "torch.load" and _has_fields(kept, work)
    picks = _picks(kept, work)
    tags = [tags_of(pick.index) for pick in picks]
    streamed = any(not pick.index for pick in picks) and bool(work.streams)
    direct = any(found & {INDEX, RANDOM} and not any(isinstance(tag, Obj) for tag in found) for found in tags)
    indirect = any(found & {INDEX, RANDOM} for found in tags)
    opened = [
        event for event in work.seen("open", "read") if tags_of(event.value) & {INDEX, RANDOM, CONTENT} or work.streams
    ]
    gives_paths = any(
        isinstance(tag, Obj) and tag.fields is kept.fields for event in opened for tag in tags_of(event.value)
    )
    if data.kind in ("image", "array", "memmap", "tensor"):
        is_content = not opened or data.kind in ("image", "memmap") or bool(words & _SAMPLE_WORDS)
        return (indirect or streamed) and not gives_paths and is_content
    if data.kind == "table" and all(objects(pick.index, "slice") for pick in picks):
        return False  # windows of one time series
    if data.kind == "records" and data.origin.kind != "table":
        fields = _fields(kept, work)
        is_media = _is_pickle(data) and not gives_paths and bool(words & _MEDIA_WORDS)
        # Beside files that hold the samples, records are an index, unless each has a list of annotations.
        is_content = not opened or is_media or any(places.words(name) & _BULKY_FIELDS for name in fields)
        return is_content and (direct or streamed or (indirect and (bool(fields) or is_media)))
    return (direct or streamed) and not opened


def _fields(kept: Obj, work: Work) -> list[str]:
    """The fields of its items that worker code reads, other than paths and labels."""
    paths = {tag for event in work.seen("open") for tag in tags_of(event.value)}
    fields = (
        read.index[0]
        for read in work.reads
        if read.kind == "field" and any(isinstance(tag, Obj) and tag.fields is kept.fields for tag in read.holder.tags)
    )
    names = constants(tuple(field for field in fields if field not in paths))
    return [name for name in names if isinstance(name, str) and not _is_side_data(name)]


def _has_fields(kept: Obj, work: Work) -> bool:
    return bool(_fields(kept, work))


def _read_in_loop(kept: Obj, origin: Obj) -> bool:
    return (
        kept is not origin
        and origin.path.within("loop") is not None
        and origin.path.within("loop") is not kept.path.within("loop")
    )


def _holds_text(kept: Obj, work: Work) -> bool:
    subjects = (event.subject for event in work.seen("text") if event.subject)
    return any(isinstance(tag, Obj) and tag.fields is kept.fields for subject in subjects for tag in subject.tags)


def _size(program: Program, data: Obj) -> int | None:
    source = data.origin
    while source is not None and source.parent is not None:
        source = source.parent
    if source is None or source.args is None or source.site is None:
        return None
    paths = with_defaults(source.args.get(0))
    if (
        len(paths) != 1
        or not isinstance(path := next(iter(constants(paths)), None), str)
        or source.args.get(0) != paths
    ):
        return None
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(source.site.file), path))
    return program.codebase.project.data_size(path) or program.codebase.project.data_size(beside)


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


class Cache(NamedTuple):
    """A container that worker code fills, one entry for each sample."""

    loader: Loader
    change: Access
    # For `lru_cache(maxsize=None)` and `cache`, whose decorator is the change's site.
    function: Function | None


def growing_caches(program: Program) -> Iterator[Cache]:
    for loader, work in program.working():
        for change in work.changes:
            holder = change.holder
            if change.kind != "add" or holder.born >= work.began or not _is_sample_key(change.index):
                continue
            if not _is_heavy(change.value, work) or _is_bounded(loader, work, change):
                continue
            is_shared_key = any(isinstance(tag, Obj) for tag in tags_of(change.index))
            if is_shared_key and len(objects(change.value, "records")) == len(change.value):
                continue  # metadata, looked up by something that many samples may have in common
            if isinstance(holder, Function) or any(
                read.holder.fields is holder.fields for read in work.reads if read.kind == "pick"
            ):
                yield Cache(loader, change, holder if isinstance(holder, Function) else None)


def _is_sample_key(key: Value) -> bool:
    """Whether it is the index, or was picked by it. What an unknown function makes of that may repeat."""
    tags = tags_of(key)
    return INDEX in tags and FOREIGN not in tags


def _is_heavy(value: Value, work: Work, level: int = 0, listed: bool = True) -> bool:
    """Whether it holds arrays or loaded data. The items of a long list that were only computed are mere numbers."""
    for obj in objects(value):
        if obj.born < work.began:
            continue
        if obj.kind in ("array", "image", "tensor", "records", "table") and (listed or obj.origin is not None):
            return True
        if (
            obj.kind == "unknown"
            and obj.name not in ("read", "open")
            and any(event.site == obj.site for event in work.seen("open"))
        ):
            return True
        inner = obj.fields.items() if obj.kind in ("list", "tuple", "dict") and level < 3 else ()
        if any(_is_heavy(items, work, level + 1, listed and key is not ANY) for key, items in inner):
            return True
    return False


def _has_few_keys(statement: str, doubts: str) -> bool:
    """Whether the key is a remainder, as in `cache[index % 4]`."""
    return " % " in statement.partition("=")[0] or " % " in doubts


def _is_bounded(loader: Loader, work: Work, change: Access) -> bool:
    evictions = (other for other in work.changes if other.kind == "remove" or constants(other.value) == [None])
    if any(places.same_holder(other, change) for other in evictions):
        return True
    tests = [step.site.node for step in change.path.outwards(until=("worker",)) if step.kind == "branch"]
    ordered = any(isinstance(test, n.Compare) and {"<", "<=", ">", ">="} & set(test.operators) for test in tests)
    function = places.function_site(change.path)
    name = re.split(r"[\[(]", loader.run.text(change.site))[0]
    text = loader.run.text(function) if function and not isinstance(change.holder, Function) else ""
    if f"len({name})" in text or _LIMIT.search(text):
        return True
    doubts = " ".join(places.doubts(loader.run, change.path, work.began))
    return ordered or "len(" in doubts or _has_few_keys(loader.run.text(change.site), doubts)
