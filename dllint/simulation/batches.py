"""What a batch is made of, and what still holds it."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from dllint.interpreter import containers, iteration
from dllint.interpreter.values import (
    ANY,
    KEYS,
    Args,
    Atom,
    Const,
    Function,
    Obj,
    Site,
    Value,
    const,
    constants,
    join,
    number_of,
    objects,
    only_constant,
    present,
    with_defaults,
)
from dllint.simulation import knowledge
from dllint.simulation.facts import BATCH, Loader
from dllint.simulation.world import World
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

# A tensor in a worker's shared memory; a numpy view of one; a part of a batch that may be either, or neither.
TENSOR, ARRAY, PART = "batch", "batch-array", "batch-part"
KINDS = (TENSOR, ARRAY, PART)
# The name of a batch whose samples are arrays, so that its rows are views too.
ROWS = "rows"
# The use that shows data to be an array of several dimensions, as `pose[:, 3]` does.
SLICED_BY_AXIS = "sliced by axis"
# The operator of what is taken by name from a file that may hold anything, such as a list of strings.
UNTYPED = "untyped"
# The name of an array of strings.
STRINGS = "strings"
STRUCTURES = ("list", "tuple", "dict")
# Told when a worker's `default_collate` makes a tensor of what was none.
ON_CONVERTING: list[Callable[[World], None]] = []
# The operators of views whose numbers are not side by side in memory. A column can be reshaped in place even so.
_OUT_OF_ORDER, _COLUMN = "out of order", "column"
_PICKLE_HOOKS = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
_NUMERIC = ("number", "float", "positive", "test", "tensor", "array", "memmap")
# What only a tensor has, among the things that a batch is made of.
_OF_TENSORS = frozenset("to cuda size shape long float half item tolist clone sum dim".split())


def within(value: Value) -> list[Obj]:
    """The objects among the alternatives, and in the lists, tuples and dicts among them at any depth."""
    found, seen = objects(value), set()
    for obj in found:
        if obj.kind in STRUCTURES and id(obj.fields) not in seen:
            seen.add(id(obj.fields))
            found += objects(containers.contents(obj))
    return found


def is_text(value: Value) -> bool:
    """Whether it is a list or tuple of strings."""
    items = join(map(containers.contents, objects(value, "list", "tuple")))
    return bool(items) and all(map(_is_string, items))


def _is_string(atom: Atom) -> bool:
    return isinstance(atom.value, str) if isinstance(atom, Const) else bool(objects((atom,), "str", "text"))


def collate(world: World, samples: Value, site: Site) -> Value:
    """`default_collate`: the structure of one sample, with a tensor for each number or array."""
    return _stacked(world, iteration.items_of(world.m, samples, site), site, {})


def _stacked(world: World, sample: Value, site: Site, copies: dict[Obj, Obj]) -> Value:
    m, results = world.m, list[Atom]()
    for atom in present(sample):
        if isinstance(atom, Obj) and (atom.kind in STRUCTURES or atom.is_named_tuple):
            if atom not in copies:
                copy = copies[atom] = containers.copy_of(m, atom, site)
                copy.born, copy.count = atom.born, repeats(atom)
                copy.fields = {
                    key: _stacked(world, item, site, copies) for key, item in atom.fields.items() if key is not KEYS
                }
            results.append(copies[atom])
        elif isinstance(atom, Const) and atom.value is None:
            continue
        elif _is_string(atom):
            results.append(containers.collection(m, "list", m.unknown(kind="str"), site))
        elif objects((atom,), "records") and _is_sliced_by_axis(world, atom):
            results.append(tensor := m.obj("tensor", site))
            tensor.name = ROWS
        elif isinstance(atom, Const) or any(it.operator != UNTYPED for it in objects((atom,), *_NUMERIC)):
            if not objects((atom,), "tensor") and world.work is not None:
                for observe in ON_CONVERTING:
                    observe(world)
            results.append(tensor := m.obj("tensor", site))
            tensor.name = ROWS if any(_has_dimensions(array) for array in objects((atom,), "array", "tensor")) else ""
        else:
            results.append(m.obj("unknown", site))
    return tuple(results) or m.unknown()


def _is_sliced_by_axis(world: World, data: Atom) -> bool:
    return world.work is not None and any(it.subject is data and it.name == SLICED_BY_AXIS for it in world.work.events)


def _has_dimensions(array: Obj) -> bool:
    """Whether it is known not to be a scalar: it is a whole file's contents, or was made with a shape."""
    return array.name == ROWS or array.args is not None


def repeats(container: Obj) -> int | None:
    """How many unlisted items the container has, where that is known."""
    if container.count is not None:
        return container.count
    counts = [
        [step.count for step in write.path.outwards() if step.kind == "loop" and step.time > container.born]
        for write in container.writes.get(ANY, ())
    ]
    return max((prod(filter(None, loops)) for loops in counts if any(loops)), default=None)


def stated_length(dataset: Value) -> int | None:
    """The length of a literal, or of a dataset whose `__len__` only returns a constant or the length of one."""
    if len(dataset) != 1 or not isinstance(obj := dataset[0], Obj) or obj.cls is None:
        return iteration.length(dataset)
    method = next(iter(obj.cls.find("__len__")), None)
    first = method.node.scope.statements[0] if isinstance(method, Function) else None
    returned = first.value if isinstance(first, n.Return) else None
    if isinstance(returned, n.Constant):
        return number_of(const(returned.value))
    is_measured = isinstance(returned, n.Call) and dotted_name(returned.func) == "len" and bool(returned.args)
    field = returned.args[0].value if isinstance(returned, n.Call) and is_measured else returned
    if not (isinstance(field, n.Attribute) and isinstance(field.value, n.Name)):
        return None
    value = obj.fields.get(field.attr, ())
    return iteration.length(value) if is_measured else number_of(value) if only_constant(value) else None


def tensors_per_batch(loader: Loader, size: int) -> int:
    """A lower bound on the number of separate tensors that a worker sends for one batch."""
    work = loader.work
    assert work is not None

    counts: dict[Obj, int] = {}

    def count(value: Value) -> int:
        # Where the collate function may have stacked them, the other alternatives are what it was given.
        if any(tensor.born >= work.collating for tensor in objects(value, "tensor")):
            return 1
        return max(map(count_in, objects(value)), default=0)

    def count_in(obj: Obj) -> int:
        if obj.kind not in (*STRUCTURES, "instance"):
            return int(obj.kind == "tensor")
        if obj not in counts:
            counts[obj] = 0
            items = obj.fields.get(ANY, ())
            per_sample = obj.born >= work.collating and any(item.born < work.collating for item in objects(items))
            loose = count(items) * (size if per_sample else repeats(obj) or 1)
            counts[obj] = loose + sum(count(value) for key, value in obj.fields.items() if key is not ANY)
        return counts[obj]

    return count(work.batch)


def received(world: World, loader: Loader, site: Site) -> Value:
    """A batch as the parent gets it."""
    if loader.work is None or not loader.factory.plain_batches or loader.managed or world.work is not None:
        return world.m.unknown()
    return _shared(world, loader, loader.work.batch, site, {})


def _shared(world: World, loader: Loader, value: Value, site: Site, copies: dict[Obj, Obj]) -> Value:
    m, results = world.m, list[Atom]()
    for atom in objects(value):
        if atom.kind in STRUCTURES or _arrives_field_by_field(atom, loader):
            if atom not in copies:
                copy = copies[atom] = m.obj(atom.kind, site)
                copy.cls = atom.cls
                copy.fields = {
                    key: m.unknown() if key is KEYS else _shared(world, loader, item, site, copies)
                    for key, item in atom.fields.items()
                }
                copy.origin = loader.obj
            results.append(copies[atom])
        elif atom.kind in ("tensor", "unknown", "records"):
            part = m.obj(TENSOR if atom.kind == "tensor" else PART, site, [BATCH])
            part.origin, part.name = loader.obj, ROWS if atom.name == ROWS else ""
            results.append(part)
        else:
            results.append(m.obj("str" if atom.kind == "str" else "unknown", site, [BATCH]))
    return tuple(results) or m.unknown()


def _arrives_field_by_field(obj: Obj, loader: Loader) -> bool:
    """Whether it is an instance of the project's own class for a batch, which pickle copies in the usual way."""
    assert loader.work is not None
    if obj.kind != "instance" or obj.cls is None or obj.born < loader.work.began:
        return False
    return obj.is_named_tuple or not (obj.cls.outside_bases or any(map(obj.cls.find, _PICKLE_HOOKS)))


def holds_part(value: Value) -> bool:
    """Whether the value may be, or hold, a part of a batch."""
    return any(obj.kind in KINDS for obj in within(value))


def note_tensors(world: World, value: Value, site: Site) -> None:
    """The value is used as a tensor or a list of tensors, so that is what any parts of unknown type in it are."""
    for part in within(value) if world.loaders and world.work is None else ():
        if part.kind == PART:
            world.emit("as-tensor", site, part)


def view(world: World, batch: Obj, kind: str, keeps_rows: bool = True, layout: str = "") -> Value:
    made = world.m.obj(kind, batch.site, batch.tags)
    made.origin, made.born, made.name = batch.origin, batch.born, batch.name if keeps_rows else ""
    made.operator = layout or batch.operator
    return (made,)


def _view_by(world: World, batch: Obj, name: str) -> Value:
    """NumPy's `flatten` always copies."""
    copying = {_OUT_OF_ORDER: knowledge.ORDERING_VIEWS, _COLUMN: {"contiguous", "ravel"}}.get(batch.operator, ())
    if name in copying or (batch.kind == ARRAY and name == "flatten"):
        return world.m.unknown((batch,))
    layout = _OUT_OF_ORDER if name in knowledge.REORDERING_VIEWS else ""
    return view(world, batch, ARRAY if batch.kind == ARRAY else TENSOR, layout=layout)


def _layout_after(index: Value) -> str:
    """It depends on what is taken along the axes after the first."""
    later = join(value for it in objects(index, "tuple") for place, value in it.fields.items() if place != 0)
    if any(constants(bound) != [None] for it in objects(later, "slice") for bound in it.fields.values()):
        return _OUT_OF_ORDER
    return _COLUMN if objects(later, "number") or any(type(it) is int for it in constants(later)) else ""


def attribute(world: World, batch: Obj, name: str) -> Value:
    if name in _OF_TENSORS:
        note_tensors(world, (batch,), world.m.site(world.m.statement))
    return _view_by(world, batch, name) if name in ("data", "T") else ()


def method(world: World, batch: Obj, name: str, args: Args) -> Value:
    m = world.m
    if name in _OF_TENSORS or name in knowledge.BATCH_VIEWS:
        note_tensors(world, (batch,), args.site)
    if name == "numpy":
        return view(world, batch, ARRAY)
    is_only_moved = len(args.positional) < 2 and args.keywords.keys() <= {"device", "non_blocking"}
    if name in knowledge.BATCH_VIEWS or (name == "to" and is_only_moved and _is_cpu(args.get(0, "device"))):
        return _view_by(world, batch, name)
    if name in ("unbind", "split", "chunk") and batch.kind == TENSOR:
        return (containers.collection(m, "tuple", view(world, batch, TENSOR), args.site),)
    if batch.kind == PART and name in ("get", "pop", "__getitem__") and not objects(args.get(0), "tensor", "test"):
        return _field(world, batch, args.get(0))
    # An item of a one-dimensional numpy array is a copy. An item of a tensor never is.
    item = view(world, batch, batch.kind, False) if batch.kind != ARRAY or batch.name == ROWS else m.unknown((batch,))
    if name == "__iter__" and batch.kind == PART:
        # Its fields may be of different types, so what shows one to be a tensor says nothing of the next.
        return (iteration.iterator(m, lambda: view(world, batch, PART, False), args.site),)
    if name == "__iter__":
        return (iteration.iterator(m, lambda: item, args.site),)
    if name == "__getitem__" and _is_basic(args.get(0)):
        sliced = objects(join([args.get(0), *map(containers.contents, objects(args.get(0), "tuple"))]), "slice")
        return view(world, batch, batch.kind, layout=_layout_after(args.get(0))) if sliced else item
    # The names of a batch's fields are the same in every batch.
    return m.unknown() if name in ("keys", "items") else m.unknown((batch,))


def _field(world: World, batch: Obj, key: Value) -> Value:
    """The same atom each time, so that a later use as a tensor tells what it is."""
    name = only_constant(key)
    if name is None:
        return view(world, batch, PART)
    batch.members = batch.members or {}
    return batch.members.setdefault(("field", name.value), view(world, batch, PART))


def _is_cpu(device: Value) -> bool:
    names = with_defaults(join([found.default for found in objects(device, "device")]) or device)
    return bool(names) and constants(names) == ["cpu"] * len(names)


def _is_basic(index: Value) -> bool:
    """Whether indexing by it gives a view, as numbers and slices do and masks do not."""
    return all(
        isinstance(atom, Const)
        or (isinstance(atom, Obj) and atom.kind in ("slice", "number", "ellipsis"))
        or (isinstance(atom, Obj) and atom.kind == "tuple" and _is_basic(containers.contents(atom)))
        for atom in index
    )
