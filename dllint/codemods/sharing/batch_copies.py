"""Copies what is kept of a batch, so that the batch's shared memory can be freed."""

from __future__ import annotations

import re

from dllint.analysis.program import Program
from dllint.analysis.queries.memory import is_saved_by_torch
from dllint.analysis.queries.retention import Retained
from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import callees
from dllint.codemods.refactoring.expressions import (
    called_name,
    can_repeat,
    is_from_library,
    library_name,
    receiver,
    root_name,
    variable,
)
from dllint.codemods.refactoring.tracing import PART, Mention, reads_of, trace
from dllint.interpreter import containers
from dllint.interpreter.values import ANY, KEYS, Obj, Site, Value, constants, join, objects, present
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import batches
from dllint.simulation.knowledge import BATCH_VIEW_FUNCTIONS, BATCH_VIEWS
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_GROUPS = ("list", "tuple", "dict")
_ADDS_ONE = frozenset({"append", "appendleft", "add", "insert", "setdefault", "heappush"})
_ADDS = _ADDS_ONE | {"extend"}
_ONLY_OF_TENSORS = ("cpu", "detach", "permute", "unsqueeze", "contiguous")
_TO_ARRAY = ("numpy", "asarray")
# These give the same memory, as a cast does where the type is right already.
_MAY_SHARE = frozenset(
    "to type type_as float double half long int bool chunk split tensor_split unbind select expand expand_as reshape_as"
    " unflatten unfold diagonal movedim moveaxis swapaxes swapdims ravel as_strided ascontiguousarray"
    " Variable as_tensor from_numpy".split()
)
_MOST_LEVELS = 4


def copy_before_keeping(program: Program, found: Retained) -> Rewrite:
    site = found.change.site
    # The statement may keep other things too, for other callers.
    changes = (change for run in program.runs for change in run.changes if change.site == site)
    copier = _Copier(Patch(program), found)
    if _copy_on_arrival(copier.patch, found):
        return copier.patch.rewrite("copy it where it arrives", safe=True)
    copier.keeping(site, join([found.change.value, *(change.value for change in changes)]), 0)
    return copier.patch.rewrite("keep a copy", safe=copier.safe)


def _copy_on_arrival(patch: Patch, found: Retained) -> bool:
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
    views = {*BATCH_VIEWS, *_TO_ARRAY, *_MAY_SHARE, *(it.rpartition(".")[2] for it in BATCH_VIEW_FUNCTIONS)}
    mentions = trace(reads, parts=True, views=views)
    arrays = set(trace((it for it in mentions if called_name(it.node) in _TO_ARRAY), parts=True, views=views))
    is_kept = any(it.editor.file == kept.file and scopes.contains(kept.node, it.node) for it in mentions)
    if not (is_kept and any(_needs_the_original(it, loop, kept, is_array=it in arrays) for it in mentions)):
        return ""
    is_whole = any(it.node is _kept_value(kept.node) for it in reads) and called_name(kept.node) in _ADDS_ONE
    is_tensor = is_whole and len(objects(value, batches.TENSOR)) == len(value)
    is_tensor &= not _may_be_no_tensor(editor.patch, found)
    is_tensor |= any(it.use.attribute == "numpy" for it in reads)
    if is_tensor and len(scopes.bindings([loop], name.id)) == 1:
        return f"{name.id}.clone()"
    return f"{ensure_import(editor, 'copy', 'deepcopy', at=loop)}({name.id})"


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
        return mention.changes_it or _is_handed_on(mention)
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


def _may_be_no_tensor(patch: Patch, found: Retained) -> bool:
    """A collate function may give None. What numpy or torch saved may be a string, unless its uses show a tensor."""
    work, kept = found.loader.work, found.change.site
    samples = list(objects(work.samples if work else ()))
    for sample in samples:
        samples += (
            (it for it in objects(containers.contents(sample)) if it not in samples) if sample.kind in _GROUPS else ()
        )
    if work and None in constants(work.batch):
        return True
    if not any((it.kind in ("array", "memmap") and it.args is None) or is_saved_by_torch(it) for it in samples):
        return False
    editor = patch.edit(kept.file)
    names = (it for it in walk([_kept_value(kept.node) or kept.node]) if isinstance(it, n.Name))
    mentions = trace(it for name in names for it in reads_of(variable(editor, name)))
    methods = {it.use.attribute for it in mentions if not it.steps} - {"", *dir(list), *dir(str)}
    return not (methods or any(it.use.given_to.startswith("torch.") for it in mentions))


def _is_from_loader(value: Value) -> bool:
    """Whether it is as the loader gave it. `deepcopy` refuses a model's output, which the user may have added."""
    groups = objects(value, *_GROUPS)
    untouched = all((it.origin and not it.writes) or not it.fields or _is_text(it) for it in groups)
    others = [it for it in objects(value) if it.kind not in (*batches.KINDS, *_GROUPS, "str")]
    return untouched and not others


def _is_text(group: Obj) -> bool:
    items = containers.contents(group)
    return len(objects(items, "str")) == len(items)


class _Copier:
    def __init__(self, patch: Patch, found: Retained) -> None:
        self.patch, self.safe, self._batch_loop = patch, True, found.loop.site.node
        self._done: set[n.Node] = set()
        # The kinds that are sure to be tensors, and those that may be anything.
        in_doubt = [batches.TENSOR] * _may_be_no_tensor(patch, found)
        self._tensors, self._parts = {batches.TENSOR, "tensor"} - set(in_doubt), [batches.PART, *in_doubt]

    def _method_for(self, expr: n.Expr | None, value: Value) -> str:
        """The call that copies the value, where all that it may be has one."""
        if called_name(expr) in _TO_ARRAY or len(objects(value, batches.ARRAY)) == len(value):
            return '.copy(order="K")'  # a plain copy would lay a transposed array out anew
        is_tensor = called_name(expr) in _ONLY_OF_TENSORS or len(objects(value, *self._tensors)) == len(value)
        return ".clone()" if is_tensor else ""

    def _is_part(self, value: Value) -> bool:
        return len(objects(value, *self._parts)) == len(value)

    def keeping(self, site: Site, value: Value, level: int) -> None:
        """For a statement, call or comprehension that puts the value in a container."""
        editor, node = self.patch.edit(site.file), site.node
        if isinstance(node, n.Assign) and node.value and len(node.targets) == 1:
            if not isinstance(node.targets[0], n.Subscript):
                raise CannotFix("it keeps several things at once")
            if isinstance(node.targets[0].index, n.Slice):
                self._each(editor, node.value, value, level, "[]")
            else:
                self._one(editor, node.value, value, level)
        elif isinstance(node, n.AugAssign):
            self._each(editor, node.value, value, level, "[]")
        elif isinstance(node, n.Operation):
            self._each(editor, node.operands[-1], value, level, "[]")
        elif isinstance(node, n.Starred | n.Argument):
            self._each(editor, node.value, value, level, "()")
        elif isinstance(node, n.Comprehension):
            self._one(editor, node.element, value, level)
        elif not isinstance(node, n.Call) or not node.args or any(argument.star for argument in node.args):
            raise CannotFix("what it keeps is not spelled out")
        elif called_name(node) in _ADDS_ONE:
            self._one(editor, node.args[-1].value, value, level)
        elif called_name(node) == "list" and not isinstance(node.args[0].value, n.Comprehension):
            source = node.args[0].value
            editor.replace(node, f"[{self._loop(editor, source, value, level, 'batch')}]")
        else:
            self._each(editor, node.args[0].value, value, level, "" if len(node.args) == 1 else "()")

    def _one(self, editor: Editor, expr: n.Expr, value: Value, level: int) -> None:
        """Makes an expression give a copy."""
        if expr in self._done or not batches.holds_part(value):
            return
        self._done.add(expr)
        if level > _MOST_LEVELS:
            raise CannotFix("what it keeps is nested too deeply")
        if isinstance(expr, n.Conditional) and _is_the_tensor_branch(editor, expr):
            self._note_later_changes(editor, expr.body)
            editor.wrap(expr.body, "", ".clone()")
            return
        groups = objects(value, *_GROUPS)
        if len(groups) == len(value) and all(_is_spelled(it) for it in groups):
            for group in groups:
                self._where_built(group, level + 1)
            return
        self._note_later_changes(editor, expr)
        if isinstance(expr, n.Call) and called_name(expr) == "numpy" and receiver(expr):
            editor.splice(expr.func.end - len("numpy"), expr.func.end - len("numpy"), "clone().")
        elif method := self._method_for(expr, value):
            editor.wrap(expr, "", editor.style.template(method))
        elif self._is_part(value) and self._may_be_row(editor, expr):
            editor.replace(expr, self._clone_if_tensor(editor, expr, editor.operand(expr)))
        elif _is_from_loader(value):
            editor.wrap(expr, ensure_import(editor, "copy", "deepcopy", at=expr) + "(", ")")
        elif all(called_name(node) in ("", "get", *BATCH_VIEWS) for node in walk([expr])):
            editor.replace(expr, self._copy_of(editor, expr, editor.operand(expr), value, level))
        else:
            raise CannotFix("the type of what it keeps is not known")

    def _where_built(self, group: Obj, level: int) -> None:
        """Copies only the batch's parts in a container of the user's."""
        assert group.site is not None
        editor, node = self.patch.edit(group.site.file), group.site.node
        written = [write for writes in group.writes.values() for write in writes]
        for write in written:
            if batches.holds_part(write.value):
                self.keeping(write.site, write.value, level)
        for key, item in _items(node):
            if not any(write.key == key for write in written):
                self._one(editor, item, present(group.fields.get(key, ())), level)
        if isinstance(node, n.Comprehension) and not written:
            self._one(editor, node.element, containers.contents(group), level)

    def _each(self, editor: Editor, expr: n.Expr, items: Value, level: int, brackets: str) -> None:
        """Makes an iterable give copies."""
        if isinstance(expr, n.Comprehension):
            self._one(editor, expr.element, items, level)
        elif isinstance(expr, n.Sequence) and not any(isinstance(item, n.Starred) for item in expr.items):
            for item in expr.items:
                self._one(editor, item, items, level)
        elif called_name(expr) in (*_TO_ARRAY, "cpu", "detach"):
            self._one(editor, expr, items, level)
        elif isinstance(expr, n.Call) and called_name(expr) == "list" and len(expr.args) == 1 and not receiver(expr):
            self._note_later_changes(editor, expr.args[0].value)
            editor.replace(expr, f"[{self._loop(editor, expr.args[0].value, items, level, 'item')}]")
        else:
            self._note_later_changes(editor, expr)
            editor.replace(expr, brackets[:1] + self._loop(editor, expr, items, level, "item") + brackets[1:])

    def _loop(self, editor: Editor, source: n.Expr, items: Value, level: int, wish: str) -> str:
        code = editor.operand(source)
        name = "batch" if "loader" in code.lower() else wish
        if re.fullmatch(r"(?:label|target|image|img|mask)s", code):
            name = code[:-1]
        if self._is_part(items) and name != "batch":
            return f"{self._clone_if_tensor(editor, source, name)} for {name} in {code}"
        return f"{self._copy_of(editor, source, name, items, level)} for {name} in {code}"

    def _clone_if_tensor(self, editor: Editor, at: n.Node, code: str) -> str:
        return f"{code}.clone() if {ensure_import(editor, 'torch', at=at)}.is_tensor({code}) else {code}"

    def _may_be_row(self, editor: Editor, expr: n.Expr) -> bool:
        """`deepcopy` of a row or a slice would copy the whole tensor behind it."""
        if isinstance(expr, n.Subscript):
            return can_repeat(expr) and not isinstance(expr.index, n.Constant)
        loops = variable(editor, expr).statements if isinstance(expr, n.Name) else []
        return any(
            isinstance(it, n.For) and it is not self._batch_loop and scopes.contains(self._batch_loop, it)
            for it in loops
        )

    def _copy_of(self, editor: Editor, at: n.Node, code: str, value: Value, level: int) -> str:
        """An expression for a copy of what some code gives. The code may be evaluated several times."""
        if not batches.holds_part(value):
            return code
        if method := self._method_for(None, value):
            return code + editor.style.template(method)
        if _is_from_loader(value):
            return f"{ensure_import(editor, 'copy', 'deepcopy', at=at)}({code})"
        groups = objects(value, *_GROUPS)
        if not groups and not objects(value, batches.ARRAY):
            return self._clone_if_tensor(editor, at, code)
        if len(groups) < len(value) or len({it.kind for it in groups}) > 1 or level > _MOST_LEVELS:
            raise CannotFix("the type of what it keeps is not known")
        first, name = groups[0], "part" + "_" * level
        if len(groups) == 1 and first.kind == "tuple" and ANY not in first.fields and len(first.fields) > 1:
            parts = (self._copy_of(editor, at, f"{code}[{key}]", it, level + 1) for key, it in first.fields.items())
            return f"({', '.join(parts)})"
        inner = self._copy_of(editor, at, name, join(map(containers.contents, groups)), level + 1)
        # Collating turns a sample's tuple into a list, and keeps the class of its mapping.
        self.safe &= first.kind == "list"
        if first.kind == "dict":
            return f"{{key: {inner} for key, {name} in {code}.items()}}"
        return f"[{inner} for {name} in {code}]" if first.kind == "list" else f"tuple({inner} for {name} in {code})"

    def _note_later_changes(self, editor: Editor, expr: n.Expr) -> None:
        """A copy misses what is done in place to the original afterwards."""
        reads = reads_of(variable(editor, root)) if (root := root_name(expr)) else []
        later = trace((it for it in reads if it.node.start >= expr.end), parts=True)
        self.safe &= not any(it.changes_it or _is_handed_on(it) for it in later)


def _is_the_tensor_branch(editor: Editor, choice: n.Conditional) -> bool:
    """As in `item.detach() if torch.is_tensor(item) else item`."""
    test = choice.test
    if not (isinstance(test, n.Call) and test.args and called_name(choice.body) in _ONLY_OF_TENSORS):
        return False
    names = [library_name(editor, it) for it in (test.func, test.args[-1].value)]
    is_checked = names[0] == "torch.is_tensor" or names == ["isinstance", "torch.Tensor"]
    return is_checked and editor.code(test.args[0].value) == editor.code(choice.orelse)


def _is_handed_on(mention: Mention) -> bool:
    """By `__iter__` or its like, whose callers are not followed."""
    return isinstance(mention.use.parent, n.Return | n.Yield) and mention.use.function_name in ("__iter__", "__next__")


def _is_spelled(group: Obj) -> bool:
    """Whether it is a display, a comprehension or `dict(key=...)`, which shows each item going in."""
    node = group.site.node if group.site and group.origin is None else None
    if isinstance(node, n.Dict):
        return all(isinstance(key, n.Constant) for key in node.keys) and KEYS not in group.fields
    if isinstance(node, n.Call):
        return called_name(node) == "dict" and all(argument.keyword for argument in node.args)
    if isinstance(node, n.Sequence):
        return not any(isinstance(item, n.Starred) for item in node.items)
    return isinstance(node, n.Comprehension)


def _items(node: n.Node) -> list[tuple[object, n.Expr]]:
    if isinstance(node, n.Dict):
        return [(getattr(key, "value", None), item) for key, item in zip(node.keys, node.values, strict=True)]
    if isinstance(node, n.Call):
        return [(argument.keyword, argument.value) for argument in node.args]
    return list(enumerate(node.items)) if isinstance(node, n.Sequence) else []
