"""Copies a batch as it arrives, where a later copy would miss a change or be refused."""

from __future__ import annotations

from dllint.analysis.queries.memory import is_saved_by_torch
from dllint.analysis.queries.retention import Retained
from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import callees
from dllint.codemods.refactoring.expressions import (
    called_name,
    is_from_library,
    library_name,
    variable,
)
from dllint.codemods.refactoring.tracing import PART, Mention, reads_of, trace
from dllint.interpreter import containers
from dllint.interpreter.values import Site, Value, constants, objects
from dllint.simulation import batches
from dllint.simulation.knowledge import BATCH_VIEW_FUNCTIONS, BATCH_VIEWS
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

ADDS_ONE = frozenset({"append", "appendleft", "add", "insert", "setdefault", "heappush"})
_ADDS = ADDS_ONE | {"extend"}
TO_ARRAY = ("numpy", "asarray")
# These give the same memory, as a cast does where the type is right already.
_MAY_SHARE = frozenset(
    "to type type_as float double half long int bool chunk split tensor_split unbind select expand expand_as reshape_as"
    " unflatten unfold diagonal movedim moveaxis swapaxes swapdims ravel as_strided ascontiguousarray"
    " Variable as_tensor from_numpy".split()
)


def copy_on_arrival(patch: Patch, found: Retained) -> bool:
    """A copy of what is kept would miss a later change in place, and a gradient. False where there is neither."""
    editor, loop = patch.edit(found.loop.site.file), found.loop.site.node
    if not isinstance(loop, n.For | n.While):
        return False
    taken = (it for it in walk(loop.body) if isinstance(it, n.Assign) and called_name(it.value) == "next")
    copied = False
    for arrival in (loop, *taken):
        names = scopes.stored_names(arrival)
        copies = [f"{it.id} = {copy}" for it in names if (copy := _copy_if_needed(editor, it, loop, found))]
        if copies and arrival is loop:
            editor.insert_before(loop.body[0], "\n".join(copies))
        elif copies:
            editor.insert_after(arrival, "\n".join(copies))
        copied |= bool(copies)
    return copied


def _copy_if_needed(editor: Editor, name: n.Name, loop: n.For | n.While, found: Retained) -> str:
    kept, value = found.change.site, found.change.value
    reads = [it for it in reads_of(variable(editor, name)) if scopes.contains(loop, it.node)]
    fields = {_field(it) for it in reads if scopes.contains(kept.node, it.node) and editor.file == kept.file}
    if fields and None not in fields:
        reads = [it for it in reads if _field(it) in (None, *fields)]  # what becomes of the other fields is no matter
    views = {*BATCH_VIEWS, *TO_ARRAY, *_MAY_SHARE, *(it.rpartition(".")[2] for it in BATCH_VIEW_FUNCTIONS)}
    mentions = trace(reads, parts=True, views=views)
    arrays = set(trace((it for it in mentions if called_name(it.node) in TO_ARRAY), parts=True, views=views))
    is_kept = any(it.editor.file == kept.file and scopes.contains(kept.node, it.node) for it in mentions)
    is_needed = any(_needs_the_original(it, loop, kept, is_array=it in arrays) for it in mentions)
    if not (is_kept and (is_needed or (_is_kept_whole(value) and any(map(_may_add_an_output, mentions))))):
        return ""
    is_whole = any(it.node is _kept_value(kept.node) for it in reads) and called_name(kept.node) in ADDS_ONE
    is_tensor = is_whole and len(objects(value, batches.TENSOR)) == len(value)
    is_tensor &= not may_be_no_tensor(editor.patch, found)
    is_tensor |= any(it.use.attribute == "numpy" for it in reads)
    if is_tensor and len(scopes.bindings([loop], name.id)) == 1:
        return f"{name.id}.clone()"
    return f"{ensure_import(editor, 'copy', 'deepcopy', at=loop)}({name.id})"


def _is_kept_whole(value: Value) -> bool:
    """Whether it holds a container or a part of unknown type as the loader gave it, which only `deepcopy` copies."""
    return any(it.origin and it.kind in (batches.PART, *batches.STRUCTURES) for it in batches.within(value))


def _may_add_an_output(mention: Mention) -> bool:
    """As a model may that is given the whole batch. `deepcopy` refuses a tensor that has a graph."""
    call = mention.use.call
    if call is None or mention.steps or called_name(call) in _ADDS:
        return mention.changes_it
    return not library_name(mention.editor, call.func) and not callees(mention.editor, call)


def _field(read: Mention) -> str | None:
    """The `"label"` of `batch["label"]`."""
    parent = read.use.parent
    key = parent.index if isinstance(parent, n.Subscript) else None
    return key.value if isinstance(key, n.Constant) and isinstance(key.value, str) else None


def _kept_value(keeping: n.Node) -> n.Expr | None:
    if isinstance(keeping, n.Call):
        return keeping.args[-1].value if keeping.args else None
    return keeping.value if isinstance(keeping, n.Assign | n.AugAssign) else None


def _needs_the_original(mention: Mention, loop: n.For | n.While, kept: Site, *, is_array: bool) -> bool:
    editor, use, is_itself = mention.editor, mention.use, not mention.steps.strip(PART)
    if use.attribute in ("grad", "requires_grad", "requires_grad_") and is_itself:
        return True
    is_earlier = use.file == kept.file and scopes.contains(loop, use.node) and use.node.end <= kept.node.start
    if is_earlier and scopes.contains(loop, kept.node) and editor.statement(use.node) in loop.body:
        return False
    if mention.changes_it or (call := use.call) is None:
        return mention.changes_it or is_handed_on(mention)
    if not is_itself or (use.file == kept.file and scopes.contains(kept.node, use.node)):
        return getattr(use.parent, "keyword", "") == "out"
    if use.given_to.endswith("_") or calls.find_argument(call, "inplace"):
        return True
    # The project's own functions are followed.
    if library_name(editor, call.func) in scopes.BUILTINS or called_name(call) in _ADDS or callees(editor, call):
        return False
    # Any function may write to an array, as numpy's do to an `out` that is given by position.
    if is_array or (isinstance(use.chain[-3], n.ExprStmt) and is_from_library(editor, call.func)):
        return True
    # A model may change any input, and a library's function its first. Torch's own show that in their names.
    name = library_name(editor, call.func)
    may_change = not name or (call.args[0] is use.parent and name.rpartition(".")[0] not in ("torch", "copy"))
    return may_change and not (is_earlier and scopes.contains(loop, kept.node))


def may_be_no_tensor(patch: Patch, found: Retained) -> bool:
    """A collate function may give None. What numpy or torch saved may be a string, unless its uses show a tensor."""
    work, kept = found.loader.work, found.change.site
    samples = list(objects(work.samples if work else ()))
    for sample in samples:
        items = objects(containers.contents(sample)) if sample.kind in batches.STRUCTURES else ()
        samples += (it for it in items if it not in samples)
    if work and None in constants(work.batch):
        return True
    if not any((it.kind in ("array", "memmap") and it.args is None) or is_saved_by_torch(it) for it in samples):
        return False
    editor = patch.edit(kept.file)
    names = (it for it in walk([_kept_value(kept.node) or kept.node]) if isinstance(it, n.Name))
    mentions = trace(it for name in names for it in reads_of(variable(editor, name)))
    methods = {it.use.attribute for it in mentions if not it.steps} - {"", *dir(list), *dir(str)}
    return not (methods or any(it.use.given_to.startswith("torch.") for it in mentions))


def is_handed_on(mention: Mention) -> bool:
    """By `__iter__` or its like, whose callers are not followed."""
    return isinstance(mention.use.parent, n.Return | n.Yield) and mention.use.function_name in ("__iter__", "__next__")
