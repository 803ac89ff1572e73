"""Samples that are loaded up front and sent to each worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import caches, passes, places, sizes
from dllint.analysis.queries.item_uses import MEDIA_WORDS, SAMPLE_WORDS, ItemUse, WorkerUses, sounds_small
from dllint.interpreter import containers
from dllint.interpreter.values import ANY, Class, Obj, Site, constants, objects
from dllint.simulation import contents, datasets
from dllint.simulation.facts import Loader, Sent, Work
from dllint.simulation.knowledge import DATA, HANDLES, PICKLE_READERS, TEXT_ARRAY_READERS, VOLUME_READERS

_NUMERIC = ("image", "array", "memmap", "tensor")
# Whole numbers that point at other samples stay small, also where each sample has a row of them.
_POSITIONS = frozenset({"indices", "indexes", "inds", "order", "perm"})
_PLURALS = {"array": "arrays", "memmap": "memory maps", "tensor": "tensors", "text": "lines of text"}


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
    # It is an array of Python objects, which cannot be mapped.
    is_object_array: bool
    # Its items only say where to look in something else.
    gives_keys: bool

    @property
    def is_from_npy(self) -> bool:
        return self.data.origin is not None and self.data.origin.name == "numpy.load"


def held_samples(program: Program) -> Iterator[Held]:
    """At most one for each dataset class of a loader: what is most likely its bulk."""
    reported_at: dict[tuple[Site, object], Site] = {}
    for loader, work in program.working():
        by_dataset: dict[Class, list[Held]] = {}
        uses = cache(partial(WorkerUses, work))
        for sent in loader.sent:
            if not isinstance(sent.atom, Obj):
                continue
            if _is_bare_dataset(sent) and (held := _held(program, sent, sent.atom, work, uses)):
                yield held
            if not (sent.owner and sent.write):
                continue
            is_for_init = list(sent.inwards())[-1].key == "worker_init_fn"
            if not is_for_init and (held := _held(program, sent, sent.atom, work, uses)):
                by_dataset.setdefault(sent.owner, []).append(held)
        for cls, found in by_dataset.items():
            held = min(found, key=_rank)
            # An attribute that several statements may fill is still one culprit.
            if reported_at.setdefault((cls.site, held.sent.key), held.site) == held.site:
                yield held


def _is_bare_dataset(sent: Sent) -> bool:
    """Whether the loader is given it in place of a dataset. Beside a real one, it is a sample mistaken for one."""
    is_given = all(link.key == "dataset" and not link.owner for link in sent.inwards())
    beside = (it for other in sent.loader.sent for it in objects((other.atom,), "instance"))
    return is_given and not any(map(datasets.is_dataset, beside))


def _rank(held: Held) -> tuple[bool, bool, bool, int, int]:
    origin = held.data.origin
    assert origin is not None
    named = bool(places.words(str(held.sent.key)) & SAMPLE_WORDS)
    return not DATA[held.data.kind].is_whole_index, held.gives_keys, not named, -len(held.start_methods), origin.born


def _held(program: Program, sent: Sent, kept: Obj, work: Work, uses: Callable[[], WorkerUses]) -> Held | None:
    loaded = [data for data in contents.loaded_in((kept,)) if data.origin and data.origin.born < work.began]
    loaded = [data for data in loaded if data.origin and data.origin.kind not in HANDLES]
    if not loaded:
        return None
    data = min(loaded, key=lambda it: (it.kind not in ("image", "array"), it.operator != contents.FOR_EACH_RECORD))
    use = ItemUse(kept, data, uses())
    name, cls = str(sent.key), sent.owner
    is_large = _has_text_for_each(name, data, use) and sizes.is_well_known_to_be_large(
        program, sent.loader.run, cls, data
    )
    if not (DATA[data.kind].is_whole_index or is_large or _is_bulk(name, kept, data, use)):
        return None
    if not _is_worth_reporting(sent, kept, data, use):
        return None
    of_objects = data.kind == "array" and kept is data and _may_hold_objects(data) and bool(use.fields)
    copied_by_fork = DATA[data.kind].objects or of_objects or (data.kind == "table" and use.is_text)
    methods = tuple(
        method for method in sent.loader.start_methods if (copied_by_fork if method == "fork" else sent.pickled)
    )
    # A pickle may hold numeric buffers, which fork shares. Only its use shows that it is made of objects.
    if is_pickle(data) and methods != ("fork",) and not (use.fields or use.is_text):
        methods = tuple(method for method in methods if method != "fork")
    if not methods or sizes.is_small(program, sent.loader.run, cls, kept, data):
        return None
    size = sizes.size_on_disk(program, kept, data)
    is_for_evaluation = sent.loader.inferred and cls is not None and passes.says_evaluation([cls.name])
    is_small = _only_infers(sent.loader) if is_large else _is_small_by_purpose(sent.loader, name, kept, data, use)
    if size is None and (is_for_evaluation or is_small):
        return None
    what = "records" if of_objects else _description(kept, data, use)
    return Held(sent, _keeping_site(sent, kept, data), data, what, methods, size, of_objects, use.gives_keys)


def _may_hold_objects(array: Obj) -> bool:
    read = array.origin.args if array.origin else None
    return read is not None and any(constants(read.get(None, "allow_pickle")))


def _description(kept: Obj, data: Obj, use: ItemUse) -> str:
    if is_pickle(data) and not use.fields:
        return "unpickled samples"
    if is_saved_by_torch(data):
        return "samples from `torch.load`"
    if data.kind == "text" and objects(containers.contents(kept), "dict", "list", "tuple"):
        return "records made from lines of text"
    return (kept is not data and _PLURALS.get(data.kind)) or DATA[data.kind].description


def is_saved_by_torch(data: Obj) -> bool:
    """It may then be tensors, arrays or anything else."""
    return data.kind == "tensor" and data.origin is not None and data.origin.name == "torch.load"


def _is_small_by_purpose(loader: Loader, name: str, kept: Obj, data: Obj, use: ItemUse) -> bool:
    """Whether it is a set for evaluation or inference, a column of numbers, or text to fine-tune a language model."""
    assert data.origin is not None
    if data.kind == "tensor":
        # Their number counts, whatever their size. The records that a user hands over for inference may be few.
        return data.operator == contents.FOR_EACH_RECORD and _only_infers(loader)
    if kept.operator == contents.COLUMN and use.is_number:
        return True
    if data.kind in _NUMERIC and _read_in_loop(kept, data.origin):
        return False  # a file for each sample adds up, even in a small split
    if _only_infers(loader) or (data.origin.name in TEXT_ARRAY_READERS and not use.has_parts):
        return True
    is_text = not (
        data.kind in _NUMERIC or DATA[data.kind].is_whole_index or use.opens_files or _is_media(name, data, use)
    )
    return is_text and not use.has_inner_records and bool(loader.run.seen("pretrained"))


def _only_infers(loader: Loader) -> bool:
    run, is_followed = loader.run, passes.is_iterated_by_project(loader)
    return passes.only_evaluates(loader) or (is_followed and bool(run.seen("infer")) and not run.seen("optimise"))


def _is_worth_reporting(sent: Sent, kept: Obj, data: Obj, use: ItemUse) -> bool:
    loader, holder, work = sent.loader, sent.holder, sent.loader.work
    assert work is not None
    if DATA[data.kind].is_whole_index:
        uses = (*work.seen("use"), *loader.run.seen("use"))
        return not loader.inferred or any(it.subject is data and it.name in DATA[data.kind].gives for it in uses)
    last = holder.writes[sent.key][-1].value if holder and sent.owner else sent.loader.given["dataset"]
    if data.kind == "array" and kept in last and objects(last, "tensor"):
        return False  # it is made one tensor, which is shared, unless it is one already
    if data.kind == "tensor" and not is_saved_by_torch(data) and not _may_use_up_descriptors(loader, kept, data):
        return False
    if kept.kind == "tuple" and any(map(datasets.is_dataset, objects(last))):
        return False  # it wraps datasets, and one sample was mistaken for one of them
    if any(caches.may_grow(change) and change.holder.fields is kept.fields for change in work.changes):
        return False  # it is a cache, and judged as one
    # With no loader in sight, text and tables must at least be seen to be the samples.
    is_vague = data.kind not in _NUMERIC and not is_pickle(data)
    return not (loader.inferred and is_vague) or bool(use.fields) or use.is_text


def _may_use_up_descriptors(loader: Loader, kept: Obj, tensor: Obj) -> bool:
    """Tensors are shared and not copied, so only their number counts. The parent's strategy decides what each takes."""
    assert loader.work is not None and tensor.origin is not None
    earlier = (it for it in loader.run.seen("strategy") if it.time < loader.work.began)
    process = loader.path.within("process")
    chosen = [it.value for it in earlier if not it.path.guarded or it.path.within("process") is process]
    if chosen and all(constants(it) == ["file_system"] for it in chosen):
        return False
    reading = {None, *tensor.origin.path.outwards()}
    is_one_for_each_file = all(write.path.within("loop") in reading for write in kept.writes.get(ANY, ()))
    return not (tensor.origin.name in VOLUME_READERS and is_one_for_each_file)


def is_pickle(data: Obj) -> bool:
    return data.kind == "records" and data.origin is not None and data.origin.name in PICKLE_READERS


def _is_media(name: str, data: Obj, use: ItemUse) -> bool:
    return is_pickle(data) and not use.gives_paths and bool(places.words(name) & MEDIA_WORDS)


def _has_text_for_each(name: str, data: Obj, use: ItemUse) -> bool:
    """Whether each sample has more in it than a path and a label."""
    has_more = bool(use.fields) or not use.gives_paths
    return data.kind not in _NUMERIC and use.is_indexed and has_more and not sounds_small(name)


def _has_media(name: str, use: ItemUse) -> bool:
    return any(places.words(it) & MEDIA_WORDS for it in (name, *use.fields)) or use.has_annotations


def _is_bulk(name: str, kept: Obj, data: Obj, use: ItemUse) -> bool:
    """Whether worker code takes its samples from it."""
    assert data.origin is not None
    words = places.words(name)
    if sounds_small(name) and (words & _POSITIONS or not _is_seen_to_be_large(data, use)):
        return False
    if (is_pickle(data) or (data.kind in ("array", "memmap") and kept.kind == "dict")) and use.columns:
        return not use.opens_files or any(places.words(it) & {"feature", "features", "feats"} for it in use.columns)
    if is_saved_by_torch(data) and kept is not data and use.gives_keys:
        return False  # it lists the names in a saved dict
    if data.operator == contents.FOR_EACH_RECORD and kept is not data:
        # A dict may as well have one for each class.
        return (use.is_looked_up or use.is_streamed) and kept.kind != "dict"
    if data.kind == "tensor" and (kept is data or not _read_in_loop(kept, data.origin)):
        return is_saved_by_torch(data) and bool(use.fields) and (not use.gives_paths or _has_media(name, use))
    if data.kind in _NUMERIC:
        is_content = not use.opens_files or data.kind in ("image", "memmap") or bool(words & SAMPLE_WORDS)
        return (use.is_looked_up or use.is_streamed) and not use.gives_paths and is_content
    if data.kind == "table" and use.takes_windows:
        return False  # windows of one time series
    if data.kind == "records" and data.origin.kind != "table":
        is_media = _is_media(name, data, use)
        # Beside files that hold the samples, records are an index, unless each has a list of annotations.
        is_content = not use.opens_files or is_media or use.has_annotations
        return is_content and (use.is_indexed or (use.is_looked_up and (bool(use.fields) or is_media)))
    return use.is_indexed and not use.opens_files


def _is_seen_to_be_large(data: Obj, use: ItemUse) -> bool:
    """Whether what the code does with an item outweighs a name such as `labels`."""
    if data.kind == "image" or (data.kind == "records" and use.has_annotations):
        return True
    if use.opens_files or not use.is_indexed:
        return False
    return use.has_parts and not use.takes_windows if data.kind in _NUMERIC else use.has_lists or use.is_text


def _read_in_loop(kept: Obj, origin: Obj) -> bool:
    return (
        kept is not origin
        and origin.path.within("loop") is not None
        and origin.path.within("loop") is not kept.path.within("loop")
    )


def _keeping_site(sent: Sent, kept: Obj, data: Obj) -> Site:
    assert data.origin is not None and data.origin.site is not None
    if sent.write is None or sent.holder is None:
        adding = (write.site for write in kept.writes.get(ANY, ()) if contents.loaded_in(write.value))
        return next(adding, kept.site or data.origin.site)
    writes = sent.holder.writes.get(sent.key, [sent.write])
    first = next(
        (write for write in writes if any(found.origin is data.origin for found in contents.loaded_in(write.value))),
        sent.write,
    )
    starts_empty = first.site.contains(kept.site) and not first.site.contains(data.origin.site)
    adds = [write for write in kept.writes.get(ANY, ()) if contents.loaded_in(write.value)]
    later = [add for add in adds if not first.site.contains(add.site) and add.time >= first.time]
    return later[0].site if later and starts_empty else first.site
