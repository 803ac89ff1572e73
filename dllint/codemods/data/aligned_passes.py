"""Finds what one pass over a loader keeps by position for another, which only works while the order stays."""

from __future__ import annotations

from collections.abc import Sequence

from dllint.analysis.queries.epochs import Unadvanced
from dllint.analysis.queries.passes import batch_loops
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.expressions import called_name, calls_in, variable
from dllint.codemods.refactoring.members import Use
from dllint.codemods.refactoring.tracing import PART, Mention, reads_of, trace
from dllint.interpreter.values import Access, Obj, Site, Step, tags_of
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import BATCH, Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

# These keep the order of the items that they are given.
_JOINS = ("cat", "concat", "concatenate", "stack", "vstack", "array", "asarray", "tensor", "to", "cpu", "cuda", "split")


def require_no_aligned_results(patch: Patch, found: Unadvanced) -> None:
    try:
        holder = _read_by_position(patch, found)
    except CannotFix:
        return  # It cannot be followed, and the fix is unsafe in any case.
    if holder:
        raise CannotFix(f"{holder} would no longer match the batches, for which an earlier pass filled it in order")


def _read_by_position(patch: Patch, found: Unadvanced) -> str | None:
    run = found.loader.run
    sharing = (it for it in run.loaders if any(found.sampler in value for value in it.given.values()))
    loaders = [found.loader, *sharing]
    *_, whole_run = found.loop.outwards()
    loops = {it for each in loaders for it in batch_loops(each, whole_run) if it and patch.readable(it.site.file)}
    kept = [it for it in trace(_kept(patch, found, loaders, loops), views=_JOINS) if PART not in it.steps]
    written = [it.time for it in run.seen("write-file") if not loops.isdisjoint(it.path.outwards())]
    if not (kept or written):
        return None
    later = [it.site for it in loops if found.loop in it.outwards() and it is not found.loop]
    positions = {node for file, loop in later for node in _positions(patch.edit(file), loop)}
    iterated = set(walk(it.iterable for _, loop in later for it in _clauses(loop)))
    for mention in kept:
        is_zipped = called_name(mention.use.call) in ("zip", "zip_longest") and mention.node in iterated
        if is_zipped or not positions.isdisjoint(walk(_keys(mention.use))):
            return f"`{mention.editor.code(mention.node)}`"
    reads = (it.site.node for it in run.seen("read-file") if written and it.time > min(written))
    return None if positions.isdisjoint(walk(reads)) else "a cache on disk"


def _keys(use: Use) -> Sequence[n.Node]:
    """By which it looks an item up."""
    if not use.outer or use.outer.is_stored:
        return []
    if use.attribute == "get" and isinstance(call := use.outer.parent, n.Call):
        return call.args
    return [use.parent.index] if isinstance(use.parent, n.Subscript) else []


def _clauses(loop: n.Node) -> tuple[n.For | n.Clause, ...]:
    return (loop,) if isinstance(loop, n.For) else loop.clauses if isinstance(loop, n.Comprehension) else ()


def _kept(patch: Patch, found: Unadvanced, loaders: list[Loader], loops: set[Step]) -> list[Mention]:
    """Where the containers are made that take a pass's results, other than under a key from the batch."""
    changes = (it for it in found.loader.run.changes if it.kind in ("add", "write") and BATCH not in tags_of(it.index))
    sites = [
        it.holder.site
        for it in changes
        if isinstance(it.holder, Obj) and not it.holder.cls and it.holder.born < found.loop.time
        if any(loop in loops and not _is_renewed(it, loop, found) for loop in it.path.outwards())
    ]
    sites += (it.site for it in loops if it.time < found.loop.time)
    sites += (start.site for it in loaders for start in it.starts if start.time < found.loop.time)
    places = ((patch.readable(it.file), it.node) for it in dict.fromkeys(sites) if isinstance(it, Site))
    made = [Mention(editor, node) for editor, node in places if editor and isinstance(node, n.Expr)]
    # As in `list(loader)`.
    return made + [Mention(it.editor, call) for it in made if (call := it.use.call) and called_name(call) == "list"]


def _is_renewed(change: Access, loop: Step, found: Unadvanced) -> bool:
    """Whether each round of the epoch's own pass adds to it, as to a log of losses."""
    body = loop.site.node.body if isinstance(loop.site.node, n.For) else ()
    is_direct = any(isinstance(it, n.ExprStmt) and it.value is change.site.node for it in body)
    return is_direct and found.loop in loop.outwards()


def _positions(editor: Editor, loop: n.Node) -> set[n.Node]:
    """The mentions of what counts a loop's rounds, and of what is worked out from that."""
    names = [it.target for it in walk([loop]) if isinstance(it, n.AugAssign) and isinstance(it.target, n.Name)]
    for clause in _clauses(loop):
        if isinstance(clause.target, n.Sequence) and "enumerate" in map(called_name, calls_in([clause.iterable])):
            names += scopes.target_names(clause.target.items[0])
    pending = [it for name in names if isinstance(name, n.Name) for it in reads_of(variable(editor, name))]
    found: set[n.Node] = set()
    while fresh := [it for it in trace(pending) if not it.steps and it.node not in found]:
        found.update(it.node for it in fresh)
        parents = ((it.editor, it.use.parent) for it in fresh)
        pending = [Mention(home, it) for home, it in parents if isinstance(it, n.Operation | n.FString)]
    return found
