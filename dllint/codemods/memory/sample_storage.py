"""Chooses how a dataset's samples are to be kept, from every use of the attribute that holds them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Patch, find_method
from dllint.codemods.edits.helpers import ensure_helper
from dllint.codemods.memory.per_item import load_per_item
from dllint.codemods.memory.storage_templates import MAPPED, PACKED, PACKED_COCO, PACKED_TABLE
from dllint.codemods.refactoring.lazy_attributes import LazyAttribute
from dllint.codemods.refactoring.members import Member, Use, use_at
from dllint.codemods.refactoring.pickle_hooks import change_state
from dllint.codemods.refactoring.recipes import recipe_for
from dllint.interpreter.values import Const, Obj, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

if TYPE_CHECKING:
    from dllint.analysis.program import Program
    from dllint.analysis.queries.memory import Held

_PACKING = "pack the samples in one tensor, which workers share"
_CHANGING = frozenset(
    {"append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "update", "setdefault", "popitem",
    "fill", "resize", "put", "flush"}
)  # fmt: skip
_READING_METHODS = frozenset({"keys", "values", "items", "get", "index", "count"})
_READING_FUNCTIONS = frozenset(
    {"len", "enumerate", "zip", "iter", "list", "tuple", "sorted", "reversed", "sum", "min", "max", "map", "filter",
    "any", "all", "set", "tqdm", "choice", "islice"}
)  # fmt: skip


def share_samples(program: Program, held: Held) -> Rewrite:
    is_numeric = held.data.kind in ("array", "memmap", "table") and "fork" not in held.start_methods
    repairs: list[Callable[[Member, Held], Rewrite]]
    if held.data.kind == "coco":
        repairs = [_pack_coco]
    elif is_numeric:
        repairs = [_map_lazily, load_per_item, _map_when_sent]
    else:
        repairs = [load_per_item, _pack]
    for repair in repairs[:-1]:
        try:
            return repair(Member.holding(Patch(program), held.sent), held)
        except CannotFix:
            continue
    return repairs[-1](Member.holding(Patch(program), held.sent), held)


def _changes(member: Member, use: Use) -> bool:
    """Whether it changes the data in place, at once or through a name that it binds."""
    part: Use | None = use
    last = use
    while part is not None:
        if (part is not use and part.is_stored) or part.attribute in _CHANGING or part.given_to.endswith("shuffle"):
            return True
        last, part = part, part.outer
    if use.function is None or (last is not use and use.function_name in member.worker_methods):
        return False  # a worker that changes the sample it took is better off with a copy
    names = set()
    for outer in use.chain:
        if isinstance(outer, n.For) and scopes.contains(outer.iterable, use.node):
            names |= {name.id for name in scopes.target_names(outer.target)}
        elif isinstance(outer, n.Assign) and outer.value is last.node:
            names |= {name.id for target in outer.targets for name in scopes.target_names(target)}
    editor = member.patch.edit(use.file)
    aliases = (use_at(editor, it) for it in walk([use.function]) if isinstance(it, n.Name) and it.id in names)
    return any(_changes(member, it._replace(chain=it.chain[it.chain.index(it.statement) :])) for it in aliases)


def _map_lazily(member: Member, held: Held) -> Rewrite:
    """For an array that is a whole file, and is only read."""
    editor, origin = member.editor, held.data.origin
    value = member.stores[0].assigned if len(member.stores) == 1 else None
    if not (origin and origin.site and isinstance(value, n.Call)) or any(_changes(member, it) for it in member.reads):
        raise CannotFix("it is changed after it is read")
    read = origin.site.node
    if not isinstance(read, n.Call) or origin.name not in ("numpy.load", "numpy.memmap"):
        raise CannotFix("its file cannot be mapped")
    is_view = isinstance(value.func, n.Attribute) and value.func.attr == "reshape" and value.func.value is read
    mode = calls.find_argument(read, "mode", 2) or calls.find_argument(read, "mmap_mode", 1)
    if not (value is read or is_view) or calls.find_argument(read, "allow_pickle") or any(it.star for it in read.args):
        raise CannotFix("it is not just a file's contents")
    if mode and not (isinstance(mode.value, n.Constant) and mode.value.value in ("r", "c")):
        raise CannotFix("it may be open for writing")
    if any(isinstance(outer, n.Try) for outer in member.stores[0].chain):
        raise CannotFix("a handler catches its failure to open")
    recipe = recipe_for(editor, value, lambda node: node is read)
    if origin.name == "numpy.load" and not mode:
        if is_view or len(read.args) > 1 or origin.parent is not None:
            raise CannotFix("it is not just a file's contents")
        recipe = recipe._replace(
            pattern=f"{recipe.pattern[:-1].rstrip().rstrip(',')}, mmap_mode={editor.style.string('c')})"
        )
    lazy = LazyAttribute(member, per_process=False)
    making, _ = lazy.replace_stores({member.stores[0].statement: recipe})
    lazy.finish(making, "Mapped on first use, so that workers share the file's pages and not a pickled copy.")
    return member.patch.rewrite("map the file on first use, and leave the map out of the pickle", safe=False)


def _map_when_sent(member: Member, held: Held) -> Rewrite:
    """For arrays however they were made and are used: the parent keeps them as they are."""
    editor, work = member.editor, held.sent.loader.work
    if held.data.kind == "table" and work and work.seen("open"):
        raise CannotFix("the table seems to hold text, which a memory map cannot share")
    mapped = ensure_helper(editor, "mapped_arrays", "mapped_in_workers", MAPPED, at=member.cls)
    keys = sorted({member.key, *_same_source(member, held)})
    change_state(member, {key: f"{mapped}(self, {editor.style.string(key)})" for key in keys})
    return member.patch.rewrite("send the arrays to workers as one memory map", safe=False)


def _same_source(member: Member, held: Held) -> list[str]:
    """The other attributes that the class fills with the same array or a part of it, which would still be copied."""
    hook = find_method(member.cls, "__getstate__")
    handled = {node.value for node in walk([hook] if hook else []) if isinstance(node, n.Constant)}
    return [
        key
        for key, value in member.holder.fields.items()
        if isinstance(key, str) and key != member.name and key not in handled and not key.startswith("__")
        if any(it.origin is held.data.origin for it in objects(value, "array", "memmap", "table"))
        and any(use.is_stored and member.is_in_class(use) for use in member.uses_of(key))
    ]


def _pack_coco(member: Member, held: Held) -> Rewrite:
    origin = held.data.origin
    if not (origin and origin.site and origin.name == "pycocotools.coco.COCO" and isinstance(origin.site.node, n.Call)):
        raise CannotFix("only the annotations of pycocotools can be packed")
    if any(_changes(member, use) or use.attribute == "createIndex" for use in member.reads):
        raise CannotFix("the annotations are changed after they are loaded")
    editor = member.patch.edit(origin.site.file)
    if not any(use.assigned is origin.site.node for use in member.stores):
        made = use_at(editor, origin.site.node)
        if not isinstance(made.parent, n.Argument) and _changes(member, made):
            raise CannotFix("the annotations are changed after they are loaded")
    pack = ensure_helper(editor, "packed", "pack_coco", PACKED, at=origin.site.node, extras=[PACKED_COCO])
    editor.wrap(origin.site.node, f"{pack}(", ")")
    return member.patch.rewrite("pack the annotations in tensors, which workers share", safe=False)


def _pack(member: Member, held: Held) -> Rewrite:
    editor, kept = member.editor, held.sent.atom
    assert isinstance(kept, Obj)
    # Another class of the family that fills the attribute for itself is a finding of its own.
    stores = [use for use in member.stores if member.is_in_class(use) or not use.own]
    building = [*stores, *(use for use in member.reads if _changes(member, use))]
    if not building and member.name in _dataclass_fields(member):
        return _pack_field(member, held)
    method = _building_method(member, building)
    last = max((use for use in building if use.function is method), key=lambda use: use.node.start, default=None)
    if kept.kind == "table" and not (
        last and last.assigned and re.search(r"\.(values|to_numpy\(.*\))$", editor.code(last.assigned))
    ):
        return _pack_table(member, method, stores)
    if any(isinstance(atom, Const) for atom in member.values()) and len(member.stores) == 1:
        raise CannotFix(f"`{member.name}` may also be None")
    early = member.reached_from([method.name.id]) - member.worker_methods - {"__len__"}
    for use in member.reads:
        if use not in building and not (use.own and use.function_name in early):
            _require_plain_read(member, use)
    if held.sent.write:
        _require_finished(member, kept)
    is_list = kept.kind in ("list", "lines", "table") and not any(
        isinstance(atom, Obj) and atom.kind in ("dict", "records", "unknown") for atom in member.values()
    )
    pack = ensure_helper(editor, "packed", "PackedList" if is_list else "pack", PACKED, at=member.cls)
    used_meanwhile = any(use.own and use.function_name in early and not _is_plain_read(use) for use in member.reads)
    if (
        last
        and last.assigned
        and all(it.assigned and it.function is method for it in building)
        and len(building) == 1
        and not used_meanwhile
    ):
        _wrap(member, last.assigned, pack)
    else:
        _pack_at_end(member, method, stores, pack)
    return member.patch.rewrite(_PACKING, safe=False)


def _require_finished(member: Member, kept: Obj) -> None:
    born, file = member.holder.born, member.editor.file
    changed_at = (write.site for writes in kept.writes.values() for write in writes if write.time > born)
    if kept.born < born and any(it.file != file or not scopes.contains(member.cls, it.node) for it in changed_at):
        raise CannotFix("the code that made the list changes it later")


def _dataclass_fields(member: Member) -> tuple[str, ...]:
    cls = member.holder.cls
    return (cls.record_fields or ()) if cls and member.cls.decorators and not member.is_frozen else ()


def _pack_field(member: Member, held: Held) -> Rewrite:
    editor, kept = member.editor, held.sent.atom
    assert isinstance(kept, Obj)
    if kept.kind == "table" or any(isinstance(atom, Const) for atom in member.values()):
        raise CannotFix(f"`{member.name}` does not always hold a list")
    for use in member.reads:
        _require_plain_read(member, use)
    _require_finished(member, kept)
    hook = find_method(member.cls, "__post_init__")
    if any(it.name.id in ("__init__", "__post_init__") and it is not hook for it in member.methods):
        raise CannotFix("a class of its family has a constructor of its own")
    pack = ensure_helper(editor, "packed", "pack", PACKED, at=member.cls)
    packing = f"self.{member.name} = {pack}(self.{member.name})"
    if hook:
        editor.append(hook, packing)
    else:
        member.add_method(editor.style.template("def __post_init__(self):\n    $packing", packing=packing))
    return member.patch.rewrite(_PACKING, safe=False)


def _pack_table(member: Member, method: n.FunctionDef, stores: list[Use]) -> Rewrite:
    """The method that builds the table may do anything with it. Later code must take one row or cell at a time."""
    early = member.reached_from([method.name.id]) - member.worker_methods - {"__len__"}
    runs_once = method.name.id == "__init__" or len(member.uses_of(method.name.id)) == 1
    for use in member.reads:
        if not (
            (use.own and use.function_name in early and runs_once and _is_private(member, use, method))
            or _takes_a_row(use)
        ):
            line = member.patch.edit(use.file).source.row(use.node.start)
            raise CannotFix(f"line {line} of {use.file} needs more of the table than one row at a time")
    if any(it.name.id == "__getitems__" for it in member.methods) or member.patch.program.mentions("BatchSampler"):
        raise CannotFix("the table may be asked for several rows at once")
    if any(isinstance(atom, Const) for atom in member.values()):
        raise CannotFix(f"`{member.name}` may also be None")
    pack = ensure_helper(member.editor, "packed", "PackedTable", PACKED, at=member.cls, extras=[PACKED_TABLE])
    only = stores[0].assigned if len(stores) == 1 and all(map(_takes_a_row, member.reads)) else None
    if only:
        member.editor.wrap(only, f"{pack}(", ")")
    else:
        _pack_at_end(member, method, stores, pack)
    return member.patch.rewrite("pack the table's rows in one tensor, which workers share", safe=False)


def _is_private(member: Member, use: Use, builder: n.FunctionDef) -> bool:
    """Whether it runs only while the data is being built."""
    callers = member.uses_of(use.function_name)
    return use.function is builder or all(caller.function is builder for caller in callers)


def _takes_a_row(use: Use) -> bool:
    if use.given_to == "len" or use.attribute in ("shape", "columns", "index"):
        return not (use.outer and use.outer.is_stored)
    part = use.outer
    if part and isinstance(part.node, n.Subscript) and isinstance(part.node.index, n.Constant):
        part = part.outer if part.attribute == "iloc" else part
    elif use.attribute not in ("iloc", "loc"):
        return False
    item = part.outer if part else None
    if not (item and isinstance(item.node, n.Subscript)) or item.is_stored:
        return False
    index = item.node.index
    row = index.items[0] if isinstance(index, n.Sequence) and index.kind == "tuple" and index.items else index
    one_column = row is index or all(isinstance(it, n.Constant) for it in getattr(index, "items", ())[1:])
    is_argument = isinstance(row, n.Name) and use.function and row.id in [it.name for it in use.function.params]
    return one_column and (isinstance(row, n.Constant) or bool(is_argument and use.function_name == "__getitem__"))


def _pack_at_end(member: Member, method: n.FunctionDef, stores: list[Use], pack: str) -> None:
    if any(isinstance(node, n.Return) for node in walk(method.scope.statements[:-1], into_definitions=False)):
        raise CannotFix(f"`{method.name.id}` may return before the list is complete")
    if not any(_is_certain(use) for use in stores):
        raise CannotFix(f"`{member.name}` is set on some paths only")
    member.editor.append(method, f"self.{member.name} = {pack}(self.{member.name})")


def _wrap(member: Member, value: n.Expr, pack: str) -> None:
    """Where it can, the packing takes the items as they come, so that the list never exists."""
    editor = member.editor
    if isinstance(value, n.Comprehension) and value.kind == "list":
        editor.splice(value.start, value.start + 1, f"{pack}(")
        editor.splice(value.end - 1, value.end, ")")
    elif isinstance(value, n.Call) and not value.args and (dotted_name(value.func) or "").endswith(".readlines"):
        editor.replace(value, f"{pack}({editor.code(value.func).removesuffix('.readlines')})")
    else:
        editor.wrap(value, f"{pack}(", ")")


def _is_certain(store: Use) -> bool:
    """Whether a store is made on every path, or on both sides of a choice."""
    choices = [outer for outer in store.chain if isinstance(outer, n.If | n.For | n.While)]
    return all(isinstance(it, n.If) and it.orelse for it in choices)


def _building_method(member: Member, building: list[Use]) -> n.FunctionDef:
    """The method at whose end the data is complete."""
    constructor = find_method(member.cls, "__init__")
    if not building or not all(map(member.is_in_class, building)):
        raise CannotFix(f"code outside `{member.cls.name.id}` sets or changes `{member.name}`")
    methods = {use.function for use in building if use.function}
    if len(methods) == 1 and not {it.name.id for it in methods} & member.worker_methods and member.stores:
        return methods.pop()
    for method in methods - {constructor}:
        callers = member.uses_of(method.name.id)
        if not callers or any(not use.own or use.function is not constructor for use in callers):
            raise CannotFix(f"`{method.name.id}` changes it, and a packed list is read-only")
    if constructor is None:
        raise CannotFix("it is changed in several methods")
    return constructor


def _is_plain_read(use: Use) -> bool:
    parent = use.parent
    if isinstance(parent, n.Subscript) and parent.value is use.node:
        named = isinstance(parent.index, n.Constant) and isinstance(parent.index.value, str)
        return not named and not isinstance(parent.index, n.Sequence | n.Compare)
    if isinstance(parent, n.Compare):
        return parent.operators in (("in",), ("not in",), ("is",), ("is not",))
    if isinstance(parent, n.Yield):
        return parent.delegates
    is_tested = isinstance(parent, n.For | n.Clause | n.Branch | n.Unary | n.Assert)
    is_sampled = use.given_to in ("random.sample", "random.choices")
    reads = use.given_to.rpartition(".")[2] in _READING_FUNCTIONS and "p.random" not in use.given_to
    return is_tested or is_sampled or reads or use.attribute in _READING_METHODS


def _require_plain_read(member: Member, use: Use, depth: int = 0) -> None:
    editor, statement = member.patch.edit(use.file), use.statement
    item = use.outer
    if _is_plain_read(use):
        if item and isinstance(item.node, n.Subscript) and item.given_to.endswith(("choice", "sample")):
            raise CannotFix("its items are groups of samples, which would be unpacked whole at each use")
        return
    whole = use.parent if isinstance(use.parent, n.Conditional) else use.node
    name = statement.targets[0] if isinstance(statement, n.Assign) and statement.value is whole else None
    if isinstance(name, n.Name) and use.function and not depth:
        for node in walk([use.function]):
            if isinstance(node, n.Name) and node.id == name.id and node is not name:
                _require_plain_read(member, use_at(editor, node), depth + 1)
        return
    line = editor.source.row(use.node.start)
    raise CannotFix(f"line {line} of {use.file} needs more of it than a packed list offers")
