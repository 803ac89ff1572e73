"""Chooses how a dataset's samples are to be kept, from every use of the attribute that holds them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dllint.analysis.program import Program
from dllint.analysis.queries.item_uses import sounds_small
from dllint.analysis.queries.memory import Held, is_pickle
from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.helpers import ensure_helper
from dllint.codemods.memory import storage_templates as templates
from dllint.codemods.memory.packing import (
    require_few_instances,
    require_no_identity,
    require_no_outside_edits,
    require_single_items,
    require_written_once,
)
from dllint.codemods.memory.per_item import load_per_item
from dllint.codemods.memory.sample_uses import Samples
from dllint.codemods.memory.tables import keep_rows
from dllint.codemods.refactoring.expressions import called_name
from dllint.codemods.refactoring.lazy_attributes import LazyAttribute
from dllint.codemods.refactoring.members import Member, Use
from dllint.codemods.refactoring.paths import path_lasts
from dllint.codemods.refactoring.recipes import recipe_for
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.tracing import Mention, trace
from dllint.interpreter import containers
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import ANY, Atom, Const, Obj, Step, constants, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import contents
from dllint.simulation.facts import Sent
from dllint.simulation.knowledge import DATA, VOLUME_READERS
from dllint.syntax import nodes as n
from dllint.syntax.walk import is_same_code, walk

_EXTRAS = {
    "DiskList": [],
    "DiskDict": [templates.DISK_DICT],
    "on_disk": [templates.DISK_DICT, templates.ON_DISK],
    "coco_on_disk": [templates.DISK_DICT, templates.COCO_ON_DISK],
}
_VIEWS = ("reshape", "ravel", "view", "transpose", "squeeze")


def share_samples(program: Program, held: Held) -> Rewrite:
    if DATA[held.data.kind].is_whole_index:
        return _move_coco(Member.holding(Patch(program), held.sent), held)
    if held.data.origin and held.data.origin.name in VOLUME_READERS and not _is_array(held.sent):
        raise CannotFix("each item is a whole scan, which is slow to read for every sample")
    first = _map_file if _is_array(held.sent) else load_per_item
    with suppress(CannotFix):
        # Mapping or loading it later is no use while another attribute holds it too.
        if not _other_holders(held):
            return first(Samples(Member.holding(Patch(program), held.sent)), held)
    if held.data.kind == "tensor":
        raise CannotFix("a tensor is saved with all that it is a view of, so a file of them could be far larger")
    if held.data.kind == "memmap" and not _is_array(held.sent):
        raise CannotFix("the maps are in a container, and each would have to be opened again")
    patch, others, holder = Patch(program), _other_holders(held), held.sent.holder
    if others and isinstance(holder, Obj) and holder.cls and not holder.cls.find("__getitem__"):
        raise CannotFix(
            f"`{holder.cls.name}` keeps the same records in several containers, and a file would give each its own copy"
        )
    for sent in (held.sent, *others):
        _move_to_file(Samples(Member.holding(patch, sent)), sent, held.is_object_array)
    if held.data.kind == "memmap":
        return patch.rewrite("have workers map the file, in place of getting a copy", safe=False)
    return patch.rewrite("keep the samples in a temporary file, which workers share", safe=False)


def _is_array(sent: Sent) -> bool:
    return isinstance(sent.atom, Obj) and sent.atom.kind in ("array", "memmap")


def _other_holders(held: Held) -> list[Sent]:
    """The other attributes that are sent with the same samples in them, or with the list that they were taken from."""
    own = held.sent
    items = {id(it.fields) for it in contents.loaded_in((own.atom,))}
    items |= {id(tag.fields) for tag in held.data.tags if isinstance(tag, Obj)}
    if held.data.kind == "records":
        wholes = [held.data.origin, *(it for loop, _ in _fillings(own.atom) for it in ancestry(loop.over))]
        items |= {id(it.fields) for it in wholes if it and it.origin is held.data.origin}
    found = {}
    for via in (it for it in own.loader.sent if it.pickled and own not in it.inwards()):
        holder = via.atom
        for key, value in holder.fields.items() if isinstance(holder, Obj) and holder.cls else ():
            assert isinstance(holder, Obj) and holder.cls
            for kept in objects(value) if holder.writes.get(key) else ():
                if sounds_small(str(key)) and {it.kind for it in contents.loaded_in((kept,))} == {"text"}:
                    continue  # the names by which the samples are looked up
                regrouped = (loop.over for loop, item in _fillings(kept) if item.born <= loop.drawn)
                sources = (it for over in regrouped for it in ancestry(over))
                if any(id(it.fields) in items for it in (kept, *contents.loaded_in((kept,)), *sources)):
                    found[holder.cls.site, key] = replace(
                        own, atom=kept, via=via, key=key, write=holder.writes[key][-1]
                    )
    own_class = own.holder.cls if isinstance(own.holder, Obj) else None
    return [sent for place, sent in found.items() if not (own_class and place == (own_class.site, own.key))]


def _fillings(kept: Atom) -> Iterator[tuple[Step, Obj]]:
    """Each loop that puts data into a container, or into one inside that, and the data."""
    inner = objects(containers.contents(kept)) if isinstance(kept, Obj) else ()
    for write in (it for each in (*objects((kept,)), *inner) for it in each.writes.get(ANY, ())):
        if loop := write.path.within("loop"):
            yield from ((loop, it) for it in contents.loaded_in(write.value))


def _helper(editor: Editor, name: str, at: n.Node) -> str:
    return ensure_helper(editor, "on_disk", name, templates.DISK_LIST, at=at, extras=_EXTRAS[name])


def _move_to_file(samples: Samples, sent: Sent, of_objects: bool) -> None:
    member, editor, kept = samples.member, samples.member.editor, sent.atom
    assert isinstance(kept, Obj)
    for mapped in objects(tuple(member.values()), "memmap"):
        _require_lasting_map(member, mapped.origin or mapped, sent)
    if kept.kind != "memmap":
        require_written_once(member)
        require_few_instances(member)
    if _is_array(sent) and not of_objects:
        shared = ensure_helper(editor, "shared_array", "SharedArray", templates.SHARED_ARRAY, at=member.cls)
        samples.finish_with(f"{shared}(")
        return
    require_no_outside_edits(member, kept, sent.loader.run)
    values = list(member.values())
    if any(isinstance(atom, Const) for atom in values) and len(member.stores) <= 1:
        raise CannotFix(f"`{member.name}` may also be None")
    if objects(tuple(values), "instance", "wrapper"):
        raise CannotFix(f"`{member.name}` may also be a dataset, whose samples must not be made in advance")
    assert sent.loader.work is not None
    may_be_array = of_objects or is_pickle(kept) or kept.kind == "table"
    require_single_items(samples, kept, sent.loader.work, may_be_array=may_be_array)
    last = max(samples.building, key=lambda use: use.node.start, default=None)
    final = last.assigned if last else None
    is_values = getattr(final, "attr", "") == "values" or called_name(final) == "to_numpy"
    if kept.kind == "table" and not is_values:
        keep_rows(samples, _helper(editor, "DiskList", member.cls))
        return
    samples.require_plain_reads()
    kinds = {atom.kind for atom in values if isinstance(atom, Obj)} | {kept.kind}
    # JSON has no mapping whose keys are numbers.
    is_json = kept.origin is not None and kept.origin.name.startswith("json.") and _is_read_by_index(samples)
    # What is taken out of an array of objects may be a dict.
    is_list = is_json or kinds <= {"list", "lines", "table"} or (of_objects and values == [kept.origin])
    name = "DiskList" if is_list else "DiskDict" if kinds == {"dict"} else "on_disk"
    samples.finish_with(f"{_helper(editor, name, member.cls)}(")


def _require_lasting_map(member: Member, mapped: Obj, sent: Sent) -> None:
    is_loaded = mapped.name == "numpy.load"
    mode = mapped.args.get(1 if is_loaded else 2, "mmap_mode", "mode") if mapped.args else ()
    if not mode or not {*constants(mode)} <= {"r", None} or objects(mode):
        raise CannotFix("its map is not read-only, so a worker that maps the file again may miss changes")
    path_lasts(member.patch.program, mapped, sent.loader.run)


def _is_read_by_index(samples: Samples) -> bool:
    return any(
        isinstance(use.parent, n.Subscript)
        and isinstance(index := use.parent.index, n.Name)
        and use.function
        and use.function_name == "__getitem__"
        and index.id in [param.name for param in use.function.params]
        and not scopes.bindings(use.function.scope.statements, index.id)
        for use in samples.later_reads
    )


def _move_coco(member: Member, held: Held) -> Rewrite:
    origin = held.data.origin
    if not (origin and origin.site and origin.name == "pycocotools.coco.COCO" and isinstance(origin.site.node, n.Call)):
        raise CannotFix("the records are inside a library's object, which cannot read them from a file")
    editor = member.patch.edit(origin.site.file)
    # The attribute may be given several sets of annotations, or another one in each branch.
    stored = (it for use in member.stores if use.file == editor.file for it in walk([use.statement]))
    alike = (it for it in stored if isinstance(it, n.Call) and is_same_code(it.func, origin.site.node.func))
    readers = list(dict.fromkeys([origin.site.node, *alike]))
    for mention in trace([Mention(editor, it) for it in readers], parts=True):
        in_worker = mention.use.function_name in member.worker_methods
        if (mention.changes_it and not in_worker) or mention.use.attribute == "createIndex":
            raise CannotFix("the annotations may be changed after they are loaded")
    require_no_identity(member, (Mention(editor, it) for it in readers))
    for reader in readers:
        editor.wrap(reader, f"{_helper(editor, 'coco_on_disk', reader)}(", ")")
    return member.patch.rewrite("keep the annotations in a temporary file, which workers share", safe=False)


def _may_be_written_through(use: Use) -> bool:
    """As by `np.putmask(it, ...)`, whose result nothing uses, or through a tensor on the same memory."""
    is_for_effect = isinstance(use.statement, n.ExprStmt) and use.chain[-2] is use.statement.value
    return (is_for_effect and use.given_to != "print") or use.given_to.endswith(("from_numpy", "as_tensor", "asarray"))


def _map_file(samples: Samples, held: Held) -> Rewrite:
    """For an array that is a whole file, and is only read."""
    member, editor, origin = samples.member, samples.member.editor, held.data.origin
    value = member.stores[0].assigned if len(member.stores) == 1 else None
    if not (origin and origin.site and isinstance(value, n.Call)) or len(samples.building) > 1:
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
    if any(map(_may_be_written_through, samples.outside_workers(views=_VIEWS))):
        raise CannotFix("a library may change it in place")
    path_lasts(member.patch.program, origin, held.sent.loader.run)
    if held.data.kind != "memmap":
        require_few_instances(member)
        if is_mentioned(member.patch.program, "ndarray", r"(?:==|!=|\bis(?: not)?)\s*[\w.]*\b{}\b"):
            raise CannotFix("the program may ask for an item's exact type, which would be a map's")
    recipe = recipe_for(editor, value, lambda node: node is read)
    if origin.name == "numpy.load" and not mode:
        if is_view or len(read.args) > 1 or origin.parent is not None:
            raise CannotFix("it is not just a file's contents")
        recipe = recipe._replace(
            pattern=f"{recipe.pattern[:-1].rstrip().rstrip(',')}, mmap_mode={editor.style.string('c')})"
        )
    lazy = LazyAttribute(member, per_process=False)
    making, _ = lazy.replace_stores({member.stores[0].statement: recipe})
    lazy.finish(making, "Mapped again in each worker, so that they share the file's pages and not a pickled copy.")
    return member.patch.rewrite("map the file, and leave the map out of the pickle", safe=False)
