"""Keeps a DataFrame's rows on disk, and rewrites the reads of single rows and cells to suit."""

from __future__ import annotations

from dllint.codemods.edits import calls
from dllint.codemods.memory.sample_uses import Samples
from dllint.codemods.refactoring.expressions import variable
from dllint.codemods.refactoring.members import Member, Use, use_at
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.tracing import Mention, mentions_at, trace
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

_SERIES_ATTRIBUTES = frozenset({"name", "index", "values", "size", "shape", "dtype", "iloc", "loc", "at"})
_NUMPY_ONLY = frozenset({"astype", "item", "tolist", "dtype", "shape", "round", "clip", "reshape", "squeeze"})
_CASTS = frozenset({"float", "double", "half", "long", "int", "bool"})


def keep_rows(samples: Samples, disk_list: str) -> None:
    member, columns = samples.member, set[type]()
    if any(it.name.id == "__getitems__" for it in member.methods) or is_mentioned(
        member.patch.program, "BatchSampler", "{}"
    ):
        raise CannotFix("the table may be asked for several rows at once")
    for use in samples.later_reads:
        found = _read_from_rows(member, use)
        if found is None or len(columns := columns | found) > 1:
            raise CannotFix(f"{member.line_of(use)} in a way that a list of its rows cannot serve")
    if len(by_label := {it for use in samples.later_reads if (it := _is_by_label(use)) is not None}) > 1:
        raise CannotFix("its rows are read both by label and by position")
    cells = trace(mentions_at(member.patch, samples.later_reads), parts=True)
    if any(it.steps and (it.use.attribute in _NUMPY_ONLY or _decides_a_dtype(it)) for it in cells):
        raise CannotFix("a cell may be used as only one of NumPy's numbers can be")
    by_name = f".to_dict({member.editor.style.string('records')})"
    rows = ".itertuples(index=False, name=None)" if int in columns else by_name
    # The labels that a sampler gives become positions once they are in order.
    samples.finish_with(f"{disk_list}(", f"{'.sort_index()' * any(by_label)}{rows})")


def _decides_a_dtype(cell: Mention) -> bool:
    """`torch.tensor` makes float64 of NumPy's float, and float32 of Python's."""
    call = cell.use.call
    if call is None or cell.given_to not in ("torch.tensor", "torch.as_tensor"):
        return False
    return not calls.find_argument(call, "dtype", 1) and use_at(cell.editor, call).attribute not in _CASTS


def _is_by_label(use: Use) -> bool | None:
    """None where it reads no row."""
    first = use.outer
    if first is None or first.given_to == "len" or use.attribute == "shape":
        return None
    return {use.attribute, first.attribute}.isdisjoint(("iloc", "iat"))


def _read_from_rows(member: Member, use: Use) -> set[type] | None:
    """Gives the types of the keys by which it takes columns, or None where it cannot be rewritten."""
    editor, first = member.patch.edit(use.file), use.outer
    table, second = editor.code(use.node), first and first.outer
    if use.given_to == "len":
        return set()
    if (
        first
        and first.given_to == "len"
        and (use.attribute == "index" or isinstance(getattr(first.node, "index", None), n.Constant))
    ):
        editor.replace(first.node, table)
        return set()
    if second and use.attribute == "shape" and editor.code(second.node).endswith("[0]"):
        editor.replace(second.node, f"len({table})")
        return set()
    column: n.Expr | None = None
    if first and isinstance(first.node, n.Subscript):
        column, second = first.node.index, second.outer if second and first.attribute == "iloc" else second
    elif use.attribute not in ("iloc", "loc", "at", "iat"):
        return None
    if not (second and isinstance(second.node, n.Subscript)) or second.is_stored:
        return None
    row = second.node.index
    if column is None and isinstance(row, n.Sequence) and len(row.items) == 2:
        row, column = row.items
    if not (isinstance(row, n.Name) and use.function_name == "__getitem__" and variable(editor, row).is_parameter):
        return None
    if column is None:
        editor.replace(second.node, f"{table}[{row.id}]")
        return _read_from_row(member, second)
    editor.replace(second.node, f"{table}[{row.id}][{editor.code(column)}]")
    return {type(column.value)} if isinstance(column, n.Constant) else None


def _read_from_row(member: Member, row: Use) -> set[type] | None:
    editor, statement, uses = member.patch.edit(row.file), row.statement, [row]
    if isinstance(statement, n.Assign) and statement.value is row.node and isinstance(statement.targets[0], n.Name):
        local = variable(editor, statement.targets[0])
        uses = [use_at(editor, it.node) for it in local.reads if isinstance(it.node, n.Name)]
    for use in uses:
        cell = use.outer
        if cell and use.attribute and use.attribute not in _SERIES_ATTRIBUTES and not isinstance(cell.parent, n.Call):
            editor.splice(use.node.end, cell.node.end, f"[{editor.style.string(use.attribute)}]")
        elif not (isinstance(use.parent, n.Subscript) and isinstance(getattr(use.parent.index, "value", None), str)):
            return None
    return {str}
