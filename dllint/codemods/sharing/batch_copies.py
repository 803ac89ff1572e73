"""Copies what is kept of a batch, so that the batch's shared memory can be freed."""

from __future__ import annotations

import re

from dllint.analysis.program import Program
from dllint.analysis.queries.retention import Retained
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.expressions import (
    called_name,
    can_repeat,
    library_name,
    receiver,
    root_name,
    variable,
)
from dllint.codemods.refactoring.tracing import reads_of, trace
from dllint.codemods.sharing.arrival_copies import ADDS_ONE, TO_ARRAY, copy_on_arrival, is_handed_on, may_be_no_tensor
from dllint.interpreter import containers
from dllint.interpreter.values import ANY, KEYS, Access, Obj, Site, Value, join, objects, present
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import batches
from dllint.simulation.knowledge import BATCH_VIEWS
from dllint.syntax import nodes as n
from dllint.syntax.walk import is_same_code, walk

_ONLY_OF_TENSORS = ("cpu", "detach", "permute", "unsqueeze", "contiguous")
_MOST_LEVELS = 4


def copy_before_keeping(program: Program, found: Retained) -> Rewrite:
    copier = _Copier(Patch(program), found)
    if copy_on_arrival(copier.patch, found):
        return copier.patch.rewrite("copy it where it arrives", safe=True)
    copier.keeping([found.change], 0)
    return copier.patch.rewrite("keep a copy", safe=copier.safe)


def _is_from_loader(value: Value) -> bool:
    """Whether it is as the loader gave it. `deepcopy` refuses a model's output, which the user may have added."""
    groups = objects(tuple(batches.within(value)), *batches.STRUCTURES)
    untouched = all((it.origin and not it.writes) or not it.fields or _is_text(it) for it in groups)
    others = [it for it in objects(value) if it.kind not in (*batches.KINDS, *batches.STRUCTURES, "str")]
    return untouched and not others


def _is_text(group: Obj) -> bool:
    items = containers.contents(group)
    return len(objects(items, "str")) == len(items)


class _Copier:
    def __init__(self, patch: Patch, found: Retained) -> None:
        self.patch, self.safe, self._batch_loop = patch, True, found.loop.site.node
        self._starts = found.loader.starts
        self._done: set[n.Node] = set()
        # The kinds that are sure to be tensors.
        self._tensors = {"tensor"} if may_be_no_tensor(patch, found) else {"tensor", batches.TENSOR}

    def _method_for(self, expr: n.Expr | None, value: Value) -> str:
        """The call that copies the value, where all that it may be has one."""
        if called_name(expr) in TO_ARRAY or len(objects(value, batches.ARRAY)) == len(value):
            return '.copy(order="K")'  # a plain copy would lay a transposed array out anew
        is_tensor = called_name(expr) in _ONLY_OF_TENSORS or len(objects(value, *self._tensors)) == len(value)
        return ".clone()" if is_tensor else ""

    def _is_row_or_plain(self, value: Value) -> bool:
        """Whether each alternative is a tensor or a part of unknown type, or else holds nothing of the batch."""
        return all(it.kind in (batches.TENSOR, batches.PART) or not batches.holds_part((it,)) for it in objects(value))

    def keeping(self, seen: list[Access], level: int) -> None:
        """For the changes that one statement, call or comprehension makes to containers."""
        site = seen[0].site
        # It may keep other things too, in other rounds and for other callers.
        changes = [*seen, *(it for run in self.patch.program.runs for it in run.changes if it.site == site)]
        editor, node, value = self.patch.edit(site.file), site.node, join(it.value for it in changes)
        if objects((seen[0].holder,), "dict") and (sources := _merged_by(node)):
            for keyword, source in sources:
                self._merging(editor, source, keyword, changes, level)
        elif isinstance(node, n.Assign) and node.value and len(node.targets) == 1:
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
        elif called_name(node) in ADDS_ONE:
            self._one(editor, node.args[-1].value, value, level)
        elif called_name(node) == "list" and not isinstance(node.args[0].value, n.Comprehension):
            source = node.args[0].value
            editor.replace(node, f"[{self._loop(editor, source, value, level, 'batch')}]")
        else:
            self._each(editor, node.args[0].value, value, level, "" if len(node.args) == 1 else "()")

    def _merging(self, editor: Editor, source: n.Expr, keyword: str | None, changes: list[Access], level: int) -> None:
        """Makes the values copies, in a mapping or in the pairs that a dict is updated from."""
        value = join(it.value for it in changes)
        if keyword or (isinstance(source, n.Dict) and all(isinstance(it, n.Constant) for it in source.keys)):
            for key, item in [(keyword, source)] if keyword else _items(source):
                self._one(editor, item, join(it.value for it in changes if it.key == key), level)
        elif isinstance(source, n.Dict) and all(source.keys):
            for item in source.values:
                self._one(editor, item, value, level)
        elif isinstance(source, n.Comprehension) and source.kind == "dict":
            self._one(editor, source.element, value, level)
        elif isinstance(source, n.Comprehension) and isinstance(source.element, n.Sequence):
            self._one(editor, source.element.items[-1], value, level)
        else:
            for name in (it for it in walk([source]) if isinstance(it, n.Name)):
                self._note_later_changes(editor, name)
            copy = self._copy_of(editor, source, "item", value, level, is_row=True)
            editor.replace(source, f"{{key: {copy} for key, item in {_as_pairs(editor, source)}}}")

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
        groups = objects(value, *batches.STRUCTURES)
        if len(groups) == len(value) and all(_is_spelled(it) for it in groups):
            for site in dict.fromkeys(it.site for it in groups if it.site):
                self._where_built(site, [it for it in groups if it.site == site], level + 1)
            return
        self._note_later_changes(editor, expr)
        if isinstance(expr, n.Call) and called_name(expr) == "numpy" and receiver(expr):
            editor.splice(expr.func.end - len("numpy"), expr.func.end - len("numpy"), "clone().")
        elif method := self._method_for(expr, value):
            editor.wrap(expr, "", editor.style.template(method))
        elif self._is_row_or_plain(value) and self._may_be_row(editor, expr, value):
            editor.replace(expr, self._clone_if_tensor(editor, expr, editor.operand(expr)))
        elif _is_from_loader(value):
            editor.wrap(expr, ensure_import(editor, "copy", "deepcopy", at=expr) + "(", ")")
        elif all(called_name(node) in ("", "get", *BATCH_VIEWS) for node in walk([expr])):
            editor.replace(expr, self._copy_of(editor, expr, editor.operand(expr), value, level))
        else:
            raise CannotFix("the type of what it keeps is not known")

    def _where_built(self, site: Site, groups: list[Obj], level: int) -> None:
        """Copies only the batch's parts in the containers that the user's code makes there."""
        editor, node = self.patch.edit(site.file), site.node
        written = [write for group in groups for writes in group.writes.values() for write in writes]
        for place in dict.fromkeys(it.site for it in written if batches.holds_part(it.value)):
            self.keeping([it for it in written if it.site == place], level)
        for key, item in _items(node):
            if not any(write.key == key for write in written):
                self._one(editor, item, join(present(it.fields.get(key, ())) for it in groups), level)
        if isinstance(node, n.Comprehension) and not written:
            self._one(editor, node.element, join(map(containers.contents, groups)), level)

    def _each(self, editor: Editor, expr: n.Expr, items: Value, level: int, brackets: str) -> None:
        """Makes an iterable give copies."""
        if isinstance(expr, n.Comprehension):
            self._one(editor, expr.element, items, level)
        elif isinstance(expr, n.Sequence) and not any(isinstance(item, n.Starred) for item in expr.items):
            for item in expr.items:
                self._one(editor, item, items, level)
        elif called_name(expr) in (*TO_ARRAY, "cpu", "detach"):
            self._one(editor, expr, items, level)
        elif isinstance(expr, n.Call) and called_name(expr) == "list" and len(expr.args) == 1 and not receiver(expr):
            self._note_later_changes(editor, expr.args[0].value)
            editor.replace(expr, f"[{self._loop(editor, expr.args[0].value, items, level, 'item')}]")
        else:
            self._note_later_changes(editor, expr)
            editor.replace(expr, brackets[:1] + self._loop(editor, expr, items, level, "item") + brackets[1:])

    def _loop(self, editor: Editor, source: n.Expr, items: Value, level: int, wish: str) -> str:
        code = editor.operand(source)
        is_row = wish != "batch" and not any(it.site.contains(Site(editor.file, source)) for it in self._starts)
        name = wish if is_row else "batch"
        if re.fullmatch(r"(?:label|target|image|img|mask)s", code):
            name = code[:-1]
        return f"{self._copy_of(editor, source, name, items, level, is_row=is_row)} for {name} in {code}"

    def _clone_if_tensor(self, editor: Editor, at: n.Node, code: str) -> str:
        return f"{code}.clone() if {ensure_import(editor, 'torch', at=at)}.is_tensor({code}) else {code}"

    def _may_be_row(self, editor: Editor, expr: n.Expr, value: Value) -> bool:
        """`deepcopy` of a row or a slice would copy the whole tensor behind it."""
        if isinstance(expr, n.Subscript):
            # A constant may pick a field, which may be a dict of tensors unless each alternative is known.
            is_known = all(it.kind in self._tensors or not batches.holds_part((it,)) for it in objects(value))
            return can_repeat(expr) and (is_known or not isinstance(expr.index, n.Constant))
        loops = variable(editor, expr).statements if isinstance(expr, n.Name) else []
        return any(
            isinstance(it, n.For) and it is not self._batch_loop and scopes.contains(self._batch_loop, it)
            for it in loops
        )

    def _copy_of(self, editor: Editor, at: n.Node, code: str, value: Value, level: int, *, is_row: bool = False) -> str:
        """An expression for a copy of what some code gives. The code may be evaluated several times."""
        if not batches.holds_part(value):
            return code
        if method := self._method_for(None, value):
            return code + editor.style.template(method)
        if is_row and self._is_row_or_plain(value):
            return self._clone_if_tensor(editor, at, code)
        if _is_from_loader(value):
            return f"{ensure_import(editor, 'copy', 'deepcopy', at=at)}({code})"
        groups = objects(value, *batches.STRUCTURES)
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
        self.safe &= not any(it.changes_it or is_handed_on(it) for it in later)


def _is_the_tensor_branch(editor: Editor, choice: n.Conditional) -> bool:
    """As in `item.detach() if torch.is_tensor(item) else item`."""
    test = choice.test
    if not (isinstance(test, n.Call) and test.args and called_name(choice.body) in _ONLY_OF_TENSORS):
        return False
    names = [library_name(editor, it) for it in (test.func, test.args[-1].value)]
    is_checked = names[0] == "torch.is_tensor" or names == ["isinstance", "torch.Tensor"]
    return is_checked and is_same_code(test.args[0].value, choice.orelse)


def _merged_by(node: n.Node) -> list[tuple[str | None, n.Expr]]:
    """What `update` or `|=` takes entries from, each with its keyword if it has one."""
    if isinstance(node, n.AugAssign) and node.operator == "|":
        return [(None, node.value)]
    is_update = isinstance(node, n.Call) and called_name(node) == "update"
    return [(it.keyword, it.value) for it in node.args] if isinstance(node, n.Call) and is_update else []


def _as_pairs(editor: Editor, source: n.Expr) -> str:
    called = library_name(editor, source.func) if isinstance(source, n.Call) else ""
    if isinstance(source, n.Call) and called == "dict" and [it.keyword or it.star for it in source.args] == [""]:
        return _as_pairs(editor, source.args[0].value)
    return editor.code(source) if called in ("zip", "enumerate") else f"dict({editor.code(source)}).items()"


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
