"""Models of files and of the data read from them. Data remembers, as its `origin`, the read that brought it in."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from dllint.interpreter import container_methods, containers, iteration, provenance
from dllint.interpreter.strings import text_pattern
from dllint.interpreter.values import (
    ANY,
    KEYS,
    Args,
    Const,
    External,
    Obj,
    Site,
    Value,
    const,
    constants,
    external,
    join,
    objects,
    only_constant,
    tags_of,
    with_defaults,
)
from dllint.simulation import batches, knowledge
from dllint.simulation.facts import CONTENT, INDEX
from dllint.simulation.knowledge import DATA, HANDLES
from dllint.simulation.world import World

VIEWS = ("keys", "values", "items")
# Attributes through which a table is indexed.
_INDEXERS = frozenset({"iloc", "loc", "at", "iat"})
TEXT_METHODS = frozenset({"split", "lower", "upper", "strip", "count", "encode", "replace", "startswith"})
INDEXED_BY_SAMPLE = "indexed by sample"
# The operator of a tensor that a loop makes for each record of a file, and that so has a storage of its own.
FOR_EACH_RECORD = "for each record"
# The operator of one column of a table, and the use that shows its cells to be numbers.
COLUMN, AS_NUMBER = "one column", "as a number"
# The operator of an array that is made with `dtype=object`.
OF_OBJECTS = "of objects"
# Methods that nobody calls on a single number.
OF_MANY_NUMBERS = frozenset("__getitem__ __iter__ reshape transpose ravel flatten sum mean std max min".split())


def _content_tags(*values: Value) -> frozenset[Hashable]:
    """What is read from a sample's file depends on the sample, but no longer identifies it."""
    tags = tags_of(*values)
    return tags - {INDEX} | {CONTENT} if INDEX in tags else tags


def open_handle(world: World, kind: str, name: str, args: Args, parent: Obj | None = None) -> Value:
    handle = world.m.obj(kind, args.site, _content_tags(*args.values()))
    handle.name, handle.args, handle.parent = name, args, parent
    if parent is None and world.work is not None and kind not in knowledge.NOT_FILES:
        world.emit("open", args.site, handle, name, args.get(0))
        if not is_for_writing(handle):
            world.m.note_selecting(args.site, *args.values())
    return (handle,)


def is_for_writing(handle: Obj) -> bool:
    modes = handle.args.get(1, "mode") if handle.args else ()
    return any(str(getattr(mode, "value", ""))[:1] in ("w", "a", "x") for mode in modes)


def read(world: World, kind: str, name: str, args: Args, through: Obj | None = None) -> Value:
    """Data that comes into memory here."""
    source = args.get(0, "file", "fname", "filename", "filepath_or_buffer", "annotation_file")
    loaded = world.m.obj(kind, args.site, _content_tags(*args.values(), (through,) if through else ()))
    loaded.origin, loaded.name, loaded.args = loaded, name, args
    loaded.parent = through or next(iter(objects(source, *HANDLES)), None)
    if world.work is not None and through is None:
        world.emit("open", args.site, loaded, name, source)
        world.m.note_selecting(args.site, *args.values())
    return world.m.unknown(*args.values()) if knowledge.PARTIAL_READS.intersection(args.keywords) else (loaded,)


def derive(world: World, kind: str, source: Obj | None, site: Site, *inputs: Value) -> Value:
    made = world.m.obj(kind, site, tags_of(*inputs))
    if source is not None:
        made.origin, made.tags = source.origin, made.tags | source.tags
        made.operator = COLUMN if source.operator == COLUMN and kind == "table" else ""
        made.name = batches.ROWS if kind == "array" and source.kind in ("array", "image") else ""
    return (made,)


def _is_record(obj: Obj) -> bool:
    if obj.cls is None:
        return False
    libraries = (base.partition(".")[0] for base in obj.cls.outside_bases)
    getters = (name for it in libraries for name in knowledge.ITEM_METHODS.get(it, ()))
    return not any(map(obj.cls.find, ("__getitem__", "__call__", *getters)))


def loaded_in(value: Value) -> list[Obj]:
    """The data among the alternatives, or in containers and records among them."""
    found, seen = [], set()
    pending = [obj for obj in reversed(objects(value)) if obj.cls is None]
    while pending:
        obj = pending.pop()
        if obj.kind in DATA and obj.origin is not None:
            found += [] if obj.is_key and obj.kind == "records" else [obj]
        elif (obj.kind in batches.STRUCTURES or _is_record(obj)) and id(obj.fields) not in seen:
            seen.add(id(obj.fields))
            pending += reversed(objects(containers.contents(obj)))
    return found


def literal_shape(*lengths: Value) -> tuple[int, ...]:
    """The shape that is given as whole numbers, or as one tuple of them. Empty where any is not known."""
    if len(lengths) == 1 and len(lengths[0]) == 1 and (packed := objects(lengths[0], "tuple", "list")):
        lengths = () if ANY in packed[0].fields else tuple(packed[0].fields.values())
    known = [length.value for length in map(only_constant, lengths) if length]
    shape = tuple(length for length in known if type(length) is int and length > 0)
    return shape if len(shape) == len(lengths) else ()


def convert(world: World, kind: str, name: str, args: Args) -> Value:
    """A function such as `np.stack` or `torch.tensor`."""
    m = world.m
    first = args.get(0)
    if (
        name in knowledge.BATCH_VIEW_FUNCTIONS
        and (held := objects(first, *batches.KINDS))
        and "dtype" not in args.keywords
    ):
        return batches.view(world, held[0], knowledge.BATCH_VIEW_FUNCTIONS[name])
    if kind == "tensor" and name not in knowledge.TAKES_PLAIN_LISTS:
        batches.note_tensors(world, first, args.site)
    if opened := objects(first, "hdf5-dataset"):
        return read(world, kind, name, args, opened[0])
    for generator in objects(first, "generator", "iterator"):
        first = join([first, iteration.items_of(m, (generator,), args.site)])
    sources = loaded_in(first)
    source = sources[0] if sources and (kind == "tensor" or name in knowledge.CONVERTERS) else None
    is_new_tensor = name in knowledge.MAKES_TENSORS and not objects(first, "tensor") and world.work is None
    if is_new_tensor and (records := _records_being_read(world)):
        made = derive(world, kind, source or records, args.site, *args.values())
        objects(made)[0].operator = FOR_EACH_RECORD
        return made
    if source is not None and source.kind == "memmap" and name == "numpy.asarray":
        return first
    textual = source is not None and source.kind in ("text", "lines") and name in ("numpy.array", "numpy.asarray")
    made = derive(
        world, "lines" if textual and "dtype" not in args.keywords else kind, source, args.site, *args.values()
    )
    if source is None and kind == "array" and name in knowledge.CONVERTERS and batches.is_text(first):
        objects(made)[0].name = batches.STRINGS
        return made
    if external("builtins.object") in args.values() or not {"O", "object"}.isdisjoint(constants(args.get(1, "dtype"))):
        objects(made)[0].operator = OF_OBJECTS
    if name in knowledge.SHAPED and not any(not shape.fields for shape in objects(first, "tuple")):
        objects(made)[0].name, objects(made)[0].shape = batches.ROWS, literal_shape(args.get(0, "shape"))
    return made


def _records_being_read(world: World) -> Obj | None:
    """The lines or records from a file that a loop is going through."""
    loops = (it for it in world.m.path.outwards(until=("import",)) if it.kind == "loop" and not it.unrolled)
    found = (data for loop in loops for data in loaded_in(tuple(provenance.ancestry(loop.over))))
    return next((it for it in found if DATA[it.kind].objects), None)


def operation(world: World, left: Value, right: Value) -> Value:
    m, operands = world.m, objects(left + right)
    for kinds in (("tensor", batches.TENSOR), ("array", "memmap"), ("records", "lines"), ("table",)):
        if found := [obj for obj in operands if obj.kind in kinds]:
            source = next((obj for obj in found if obj.origin is not None and obj.kind in DATA), None)
            kind = found[0].kind if kinds[0] == "records" else kinds[0]
            return derive(world, kind, source, m.site(m.statement), left, right)
    numbers = [value for value in constants(left + right) if isinstance(value, int | float)]
    if len(numbers) + len(objects(left + right, "number")) == len(left + right):
        return m.unknown(left, right, kind="number")
    return ()


def dict_view(world: World, mapping: Obj, name: str, values: Value, site: Site) -> Value:
    """`keys`, `values` or `items` of a mapping whose entries we cannot list."""
    entries = containers.collection(world.m, "dict", values, site)
    entries.fields[KEYS] = world.m.unknown((mapping,))
    view = container_methods.call(world.m, entries, name, Args(site))
    objects(view)[0].assumed = mapping.kind != "records"
    return view


def _is_text(index: Value) -> bool:
    return any(isinstance(key, str) for key in constants(index)) or bool(objects(index, "str"))


def note_use(world: World, handle: Obj, site: Site, given: Value = ()) -> None:
    if world.work is not None:
        world.emit("read", site, handle, value=given)


def handle_method(world: World, handle: Obj, name: str, args: Args) -> Value:
    m, index = world.m, args.get(0)
    if world.work is None:
        world.emit("use-handle", args.site, handle, name, index)
    if name not in knowledge.OFFSET_FREE:
        note_use(world, handle, args.site, join(args.values()))
        m.note_selecting(args.site, *args.values())
        for source in objects(handle.args.get(0), "file") if handle.kind == "csv-reader" and handle.args else ():
            note_use(world, source, args.site)
    kind = HANDLES[handle.kind].gives.get(name)
    if HANDLES[handle.kind].is_group and name == "__getitem__":
        if _is_text(index):
            kind = handle.kind
        elif objects(index, "unknown", "option") and not tags_of(index):
            kind = None
    if kind in HANDLES:
        return open_handle(world, kind, name, args, handle)
    if kind is None or name == "__len__":
        return m.unknown((handle,), *args.values())
    loaded = read(world, kind, name, args.replacing([], {}), handle)
    if name == "__iter__":
        line = derive(
            world, "text" if kind == "lines" and handle.kind != "csv-reader" else kind, objects(loaded)[0], args.site
        )
        lines = iteration.iterator(m, lambda: line, args.site, (handle,))
        lines.sources += (loaded,)
        return (lines,)
    objects(loaded)[0].tags |= _content_tags(index)
    return loaded


def handle_attribute(world: World, handle: Obj, name: str) -> Value:
    """A part of the handle, or one of its methods, which is pickled along with it."""
    if handle.args is None or handle.cls is not None:
        return ()
    if name == "name" and handle.kind == "file":
        return handle.args.get(0, "file")
    kind, site = HANDLES[handle.kind].gives.get(name), world.m.site(world.m.statement)
    if kind is None and name not in knowledge.HANDLE_METHODS:
        return ()
    if kind is not None and kind in HANDLES:
        note_use(world, handle, site)
        return open_handle(world, kind, name, Args(site), handle)
    method = world.m.obj("handle-method", site)
    method.name, method.parent, method.fields["__self__"] = name, handle, (handle,)
    return (method,)


def generator(world: World, name: str, args: Args, items: Callable[[], Value]) -> Value:
    """A library's generator of these items."""
    made = open_handle(world, "generator", name, args)
    objects(made)[0].draw = items
    return made


def _note_data_use(world: World, data: Obj, name: str, site: Site) -> None:
    if data.origin is not None and (world.work is not None or DATA[data.kind].is_whole_index):
        world.emit("use", site, data, name)


def data_attribute(world: World, obj: Obj, name: str) -> Value:
    if name in _INDEXERS and obj.kind == "table":
        return (obj,)
    site = world.m.site(world.m.statement)
    if obj.kind == "hdf5-dataset":
        return read(world, "array", name, Args(site), obj) if name == "value" else ()
    _note_data_use(world, obj, name, site)
    kind = DATA[obj.kind].gives.get(name) if name in ("T", "values", "anns", "imgToAnns", "dataset") else None
    return derive(world, kind, obj, site) if kind else ()


def _may_be_archive(obj: Obj, origin: Obj) -> bool:
    """Of data that is indexed by name, as a pickled dict and an array with named fields are too."""
    args = origin.args
    if origin.name != "numpy.load" or args is None or obj.args is not args or obj.kind not in ("array", "memmap"):
        return False
    return "allow_pickle" not in args.keywords and not text_pattern(with_defaults(args.get(0, "file"))).endswith(".npy")


def data_method(world: World, obj: Obj, name: str, args: Args) -> Value:
    m, first, origin = world.m, args.get(0), obj.origin
    if name == "share_memory_":
        obj.kind = "shared"
        return (obj,)
    if name == "__setitem__":
        if origin is None and (stored := loaded_in(args.get(1))) and world.work is None:
            obj.origin = stored[0].origin  # a preallocated array is being filled
        if obj.kind == "array" or (world.work is None and obj.kind != "memmap"):
            m.record("add", obj, ANY, args.get(1) if obj.kind == "array" else (), args.site, first)
        elif obj.kind == "records" and world.work is not None and (key := only_constant(first)):
            m.record("write", obj, key.value, args.get(1), args.site, first)
        return m.unknown()
    if name == "update" and obj.kind == "records" and world.work is None:
        keys = join(map(const, args.keywords)) if not first and not args.more_keywords else m.unknown()
        m.record("add", obj, ANY, (), args.site, keys)
    if name in knowledge.IN_PLACE_METHODS and world.work is None:
        m.record("add", obj, ANY, (), args.site)
    if name == "__getitem__" and origin is not None and _is_text(first) and _may_be_archive(obj, origin):
        origin.kind = obj.kind = "npz"
        return handle_method(world, origin, name, args)
    _note_data_use(world, obj, name, args.site)
    if name == "__getitem__" and any(objects(containers.contents(it), "slice") for it in objects(first, "tuple")):
        _note_data_use(world, obj, batches.SLICED_BY_AXIS, args.site)
    if name == "__getitem__" and INDEX in tags_of(first):
        _note_data_use(world, obj, INDEXED_BY_SAMPLE, args.site)
    if obj.kind == "records" and name in VIEWS:
        return dict_view(world, obj, name, derive(world, "records", obj, args.site), args.site)
    kind = DATA[obj.kind].gives.get(
        name, "tensor" if obj.kind == "tensor" and name not in knowledge.NOT_TENSORS else None
    )
    if obj.kind == "lines" and objects(first, "slice"):
        kind = "lines"
    if any(isinstance(atom, External) and atom.name == "builtins.object" for atom in args.get(0, "dtype")):
        kind = kind and "lines"
    if kind is None:
        return m.unknown((obj,), *args.values())
    result = derive(world, kind, obj, args.site, *args.values())
    if name in ("sample", "head") and obj.kind == "table":
        objects(result)[0].count = next(iter(literal_shape(args.get(0, "n"))), None)
    elif name in ("reshape", "view"):
        objects(result)[0].shape = literal_shape(*args.positional)
    elif name in ("astype", "copy"):
        objects(result)[0].shape = obj.shape
    if name in ("__getitem__", "__iter__"):
        for section in objects(first, "slice") if len(first) == 1 else ():
            objects(result)[0].count = next(iter(literal_shape(section.fields[1])), None)
        keyed = all(isinstance(atom, Const) for atom in first) or objects(first, "slice")
        objects(result)[0].name = objects(result)[0].name if keyed and first else ""
        if obj.kind == "table" and _is_text(first):
            objects(result)[0].operator = COLUMN
        is_entry = obj.kind == "tensor" and _is_text(first)
        if is_entry or (obj.operator == batches.UNTYPED and not objects(first, "tuple")):
            objects(result)[0].operator = batches.UNTYPED
        if obj.name == batches.STRINGS:
            result = (obj,) if objects(first, "slice", "array", "list") else m.unknown(first, kind="str")
    if name in ("__getitem__", "__iter__") or (name == "get" and obj.kind == "records"):
        result = m.picked(obj, first, result, args.site)
    return (iteration.iterator(m, lambda: result, args.site, (obj,)),) if name == "__iter__" else result
