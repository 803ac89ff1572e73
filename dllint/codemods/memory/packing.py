"""What stands against reading a dataset's items one by one from a file, where each read gives a new copy."""

from __future__ import annotations

from collections.abc import Iterable

from dllint.analysis.queries import passes
from dllint.analysis.queries.item_uses import ItemUse, WorkerUses
from dllint.codemods import scopes
from dllint.codemods.memory.sample_uses import Samples, varies
from dllint.codemods.refactoring.expressions import called_name, library_name
from dllint.codemods.refactoring.instances import instances_of
from dllint.codemods.refactoring.members import Member, Use
from dllint.codemods.refactoring.tracing import PART, Mention, mentions_at, trace
from dllint.interpreter import containers
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import ANY, Obj, Site, Step, objects
from dllint.project.hazard import CannotFix
from dllint.simulation import batches, contents
from dllint.simulation.facts import Run, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk


def require_single_items(samples: Samples, kept: Obj, work: Work, *, may_be_array: bool) -> None:
    use = ItemUse(kept, kept, WorkerUses(work))
    if use.is_scanned and kept.kind != "dict":
        raise CannotFix("each sample goes through all of it, which would read the whole file each time")
    if may_be_array and use.takes_several:
        raise CannotFix("it may be an array, and several of its items are taken at once")
    if cut := moving_cut(samples.member, use):
        raise CannotFix(f"{cut} cuts a piece of an item, for which all of the item would be read")
    require_no_identity(samples.member, mentions_at(samples.member.patch, samples.later_reads))
    if _reads_back_a_change(samples):
        raise CannotFix("a worker may change an item and look it up again, and would get a new copy")
    for write in kept.writes.get(ANY, ()):
        if (loop := write.path.within("loop")) and any(_repeats(it, loop) for it in contents.loaded_in(write.value)):
            raise CannotFix("its items may share their data, of which a file would hold a copy for each")


def moving_cut(member: Member, use: ItemUse) -> str:
    """The line at which any worker code slices an item, or a field of one, from a start that varies."""
    for file, node in use.subscripts:
        editor = member.patch.edit(file)
        parts = walk([node.index]) if isinstance(node, n.Subscript) else ()
        if any(isinstance(it, n.Slice) and it.lower and varies(editor, it.lower) for it in parts):
            return f"line {editor.source.row(node.start)} of {file}"
    return ""


def require_written_once(member: Member) -> None:
    """Handing loaded data to a new dataset costs nothing, until each one writes it to a file."""
    for made in instances_of(member.patch.program, Site(member.editor.file, member.cls)):
        loops = [it for it in made.path.outwards() if it.kind == "loop" and not it.unrolled]
        reads = [it.origin for it in contents.loaded_in(made.fields.get(member.name, ())) if it.origin]
        if any(loop not in read.path.outwards() for loop in loops for read in reads):
            name = member.cls.name.id
            raise CannotFix(f"a loop makes `{name}` from data that is already loaded, and would write a file each time")


def require_few_instances(member: Member) -> None:
    """A map or a temporary file keeps a descriptor open, of which a process usually has 1,024."""
    for made in instances_of(member.patch.program, Site(member.editor.file, member.cls)):
        listings = [it for loop in made.path.outwards() if loop.kind == "loop" for it in passes.iterated(loop.over)]
        sources = {it.site for it in ancestry(tuple(listings), *map(containers.contents, listings))}
        reads = (it for run in member.patch.program.runs for it in run.seen("read-file") if it.site in sources)
        if any(it.name.endswith(("dir", "glob")) for it in reads):
            name = member.cls.name.id
            raise CannotFix(f"a `{name}` is made for each file of a folder, and each would keep a file open")


def require_no_outside_edits(member: Member, kept: Obj, run: Run) -> None:
    """As by `for sample in dataset: sample["label"] = ...`, where the dataset hands out its own records."""
    origins = {it.origin for it in contents.loaded_in((kept,)) if it.origin}
    items = {id(it.fields) for it in batches.within((kept,))}
    for change in run.changes_since(member.holder.born + 1):
        is_ours = id(change.holder.fields) in items or any(it.origin in origins for it in objects((change.holder,)))
        if is_ours and not any(step.site == member.holder.site for step in change.path.outwards()):
            editor = member.patch.edit(change.site.file)
            if not any(cls.contains(change.site) for cls in member.family):
                line = editor.source.row(change.site.node.start)
                raise CannotFix(f"line {line} of {editor.file} may edit its items, and would get copies")


def require_no_identity(member: Member, takes: Iterable[Mention]) -> None:
    """Each read gives a copy, which is not the object that an earlier read gave."""
    held = objects(member.holder.fields.get(member.name, ()))
    items = (it for kept in held for it in objects(containers.contents(kept)))
    has_no_equality = any(
        it.cls and not (it.cls.find("__eq__") or it.cls.record_fields or it.cls.outside_bases) for it in items
    )
    for mention in (it for it in trace(takes, parts=True) if not it.steps.strip(PART)):
        use = mention.use
        is_compared = has_no_equality and len(mention.steps) < 2 and _is_tested_for_equality(use)
        if is_compared or use.given_to == "id" or _is_tested_for_identity(mention):
            line = mention.editor.source.row(use.node.start)
            raise CannotFix(f"line {line} of {use.file} may tell its items apart by identity, and would get copies")


def _is_tested_for_identity(mention: Mention) -> bool:
    """Against anything but a constant or a library's object, which a copy still is."""
    test = mention.use.parent
    if not isinstance(test, n.Compare) or {"is", "is not"}.isdisjoint(test.operators):
        return False
    return not any(isinstance(it, n.Constant) or library_name(mention.editor, it) for it in test.operands)


def _is_tested_for_equality(use: Use) -> bool:
    is_key = isinstance(use.parent, n.Subscript) and use.parent.index is use.node
    is_searched = use.attribute in ("index", "count") or called_name(use.call) in ("index", "count", "get", "add")
    return is_key or is_searched or (isinstance(use.parent, n.Compare) and not use.is_tested)


def _reads_back_a_change(samples: Samples) -> bool:
    member = samples.member
    takes = [it for it in samples.later_reads if it.function_name in member.worker_methods and it.outer]
    for take in takes:
        mentions = trace([Mention(member.patch.edit(take.file), take.node)], parts=True)
        for change in (it.use for it in mentions if it.changes_it and it.use.function is take.function):
            if any(it.function is not take.function or it.node.start > change.statement.end for it in takes):
                return True
    return False


def _repeats(part: Obj, loop: Step) -> bool:
    """Whether a part of the item that a loop adds is a sliding window, or the same in each of its rounds."""
    cut, header = part.site and part.site.node, loop.site.node
    if isinstance(cut, n.Subscript) and isinstance(cut.index, n.Slice) and isinstance(header, n.For | n.Comprehension):
        heads = (header,) if isinstance(header, n.For) else header.clauses
        counters = {name.id for it in heads for name in scopes.stored_names(it)}
        slides = any(isinstance(it, n.Name) and it.id in counters for it in (cut.index.lower, cut.index.upper))
        return slides and any(len(it.sources) < 3 for it in objects(loop.over, "range"))
    outer = (it for it in loop.outwards(until=("call",)) if it.kind == "loop" and it is not loop)
    return part in ancestry(loop.over) or any(part.site == over.site for it in outer for over in objects(it.over))
