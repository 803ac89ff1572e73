"""What a batch is made of, and what still holds it."""

from __future__ import annotations

from math import prod

from dllint.interpreter import containers, iteration
from dllint.interpreter.values import (
    ANY,
    KEYS,
    Args,
    Atom,
    Const,
    Obj,
    Site,
    Value,
    constants,
    join,
    objects,
    present,
)
from dllint.simulation import knowledge
from dllint.simulation.facts import Loader
from dllint.simulation.world import World

# A tensor in a worker's shared memory; a numpy view of one; a part of a batch that may be either, or neither.
TENSOR, ARRAY, PART = "batch", "batch-array", "batch-part"
KINDS = (TENSOR, ARRAY, PART)
# The name of a batch whose samples are arrays, so that its rows are views too.
ROWS = "rows"
_STRUCTURES = ("list", "tuple", "dict")
_NUMERIC = ("number", "float", "positive", "test", "tensor", "array", "memmap")
_MOST_LEVELS = 4


def collate(world: World, samples: Value, site: Site) -> Value:
    """`default_collate`: the structure of one sample, with a tensor for each number or array."""
    return _stacked(world, iteration.items_of(world.m, samples, site), site, 0)


def _stacked(world: World, sample: Value, site: Site, level: int) -> Value:
    m, results = world.m, list[Atom]()
    for atom in present(sample):
        if isinstance(atom, Obj) and atom.kind in _STRUCTURES and level < _MOST_LEVELS:
            copy = containers.copy_of(m, atom, site)
            copy.born, copy.count = atom.born, repeats(atom)
            copy.fields = {
                key: _stacked(world, item, site, level + 1) for key, item in atom.fields.items() if key is not KEYS
            }
            results.append(copy)
        elif isinstance(atom, Const) and atom.value is None:
            continue
        elif (isinstance(atom, Const) and isinstance(atom.value, str)) or objects((atom,), "str", "text"):
            results.append(containers.collection(m, "list", m.unknown(kind="str"), site))
        elif isinstance(atom, Const) or objects((atom,), *_NUMERIC):
            results.append(tensor := m.obj("tensor", site))
            tensor.name = ROWS if any(_has_dimensions(array) for array in objects((atom,), "array", "tensor")) else ""
        else:
            results.append(m.obj("unknown", site))
    return tuple(results) or m.unknown()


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


def tensors_per_batch(loader: Loader, size: int) -> int:
    """A lower bound on the number of separate tensors that a worker sends for one batch."""
    work = loader.work
    assert work is not None

    def count(value: Value, level: int) -> int:
        return max((count_in(atom, level) for atom in objects(value)), default=0)

    def count_in(obj: Obj, level: int) -> int:
        if obj.kind not in (*_STRUCTURES, "instance") or level > _MOST_LEVELS:
            return int(obj.kind == "tensor")
        items = obj.fields.get(ANY, ())
        per_sample = obj.born >= work.collating and any(item.born < work.collating for item in objects(items))
        loose = count(items, level + 1) * (size if per_sample else repeats(obj) or 1)
        return loose + sum(count(value, level + 1) for key, value in obj.fields.items() if key is not ANY)

    return count(work.batch, 0)


def received(world: World, loader: Loader, site: Site) -> Value:
    """A batch as the parent gets it."""
    if loader.work is None or not loader.factory.plain_batches or loader.managed or world.work is not None:
        return world.m.unknown()
    return _shared(world, loader, loader.work.batch, site, 0)


def _shared(world: World, loader: Loader, value: Value, site: Site, level: int) -> Value:
    m, results = world.m, list[Atom]()
    for atom in objects(value):
        if atom.kind in _STRUCTURES and level < _MOST_LEVELS:
            copy = m.obj(atom.kind, site)
            copy.fields = {key: _shared(world, loader, item, site, level + 1) for key, item in atom.fields.items()}
            copy.origin = loader.obj
            results.append(copy)
        elif atom.kind in ("tensor", "unknown", "records"):
            part = m.obj(TENSOR if atom.kind == "tensor" else PART, site)
            part.origin, part.name = loader.obj, ROWS if atom.name == ROWS else ""
            results.append(part)
        else:
            results.append(m.obj("str" if atom.kind == "str" else "unknown", site))
    return tuple(results) or m.unknown()


def holds_part(value: Value, level: int = 0) -> bool:
    """Whether the value may be, or hold, a part of a batch."""
    return any(
        obj.kind in KINDS or (level < _MOST_LEVELS and any(holds_part(item, level + 1) for item in obj.fields.values()))
        for obj in objects(value, *KINDS, *_STRUCTURES)
    )


def view(world: World, batch: Obj, kind: str, keeps_rows: bool = True) -> Value:
    made = world.m.obj(kind, batch.site)
    made.origin, made.born, made.name = batch.origin, batch.born, batch.name if keeps_rows else ""
    return (made,)


def attribute(world: World, batch: Obj, name: str) -> Value:
    return view(world, batch, TENSOR if batch.kind == PART else batch.kind) if name in ("data", "T") else ()


def method(world: World, batch: Obj, name: str, args: Args) -> Value:
    m = world.m
    if name == "numpy":
        return view(world, batch, ARRAY)
    if name in knowledge.BATCH_VIEWS or (name == "to" and _is_cpu(args.get(0, "device")) and len(args.positional) < 2):
        return view(world, batch, ARRAY if batch.kind == ARRAY else TENSOR)
    if name in ("unbind", "split", "chunk") and batch.kind == TENSOR:
        return (containers.collection(m, "tuple", view(world, batch, TENSOR), args.site),)
    if batch.kind == PART and name in ("get", "pop", "__getitem__") and not objects(args.get(0), "tensor", "test"):
        return view(world, batch, PART)
    # An item of a one-dimensional numpy array is a copy. An item of a tensor never is.
    item = view(world, batch, batch.kind, False) if batch.kind != ARRAY or batch.name == ROWS else m.unknown()
    if name == "__iter__":
        return (iteration.iterator(m, lambda: item, args.site),)
    if name == "__getitem__" and _is_basic(args.get(0)):
        sliced = objects(join([args.get(0), *map(containers.contents, objects(args.get(0), "tuple"))]), "slice")
        return view(world, batch, batch.kind) if sliced else item
    return m.unknown()


def _is_cpu(device: Value) -> bool:
    names = join([found.default for found in objects(device, "device")]) or device
    return bool(names) and constants(names) == ["cpu"] * len(names)


def _is_basic(index: Value) -> bool:
    """Whether indexing by it gives a view, as numbers and slices do and masks do not."""
    return all(
        isinstance(atom, Const)
        or (isinstance(atom, Obj) and atom.kind in ("slice", "number", "ellipsis"))
        or (isinstance(atom, Obj) and atom.kind == "tuple" and _is_basic(containers.contents(atom)))
        for atom in index
    )
