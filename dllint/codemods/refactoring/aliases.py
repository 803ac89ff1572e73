"""Which variables of a script share a value, so that a change through one is a change to the other."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.expressions import called_name, library_name, receiver
from dllint.syntax import nodes as n
from dllint.syntax.walk import children

# These give a part of their receiver, or the same data in another shape.
_PARTS = re.compile(r"add_\w+|values|items|get|setdefault|(named_)?(parameters|buffers|modules|children)|state_dict")
VIEWS = ("reshape", "view", "ravel", "transpose", "squeeze", "unsqueeze", "numpy", "detach")
# By full name: these give or keep the items of what they are given, and these its memory.
_HOLDERS = re.compile(
    r"vars|zip|enumerate|reversed|sorted|list|tuple|tqdm\.(\w+\.)?tqdm|itertools\.chain|torch\.optim\.[A-Z]\w*"
)
_CONVERSIONS = ("torch.from_numpy", "torch.as_tensor", "numpy.asarray")


class Aliases:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._shares: dict[str, set[str]] = {}
        # Those that `+=` would change in place, where it gives an attribute or an item a new number.
        self.views: set[str] = set()

    def of(self, name: str) -> set[str]:
        """What it is a part of or holds, and the views of it."""
        return self._shares.get(name, set()) | {it for it in self.views if name in self._shares[it]}

    def note(self, nodes: Iterable[n.Node]) -> None:
        for node in nodes:
            value = node.iterable if isinstance(node, n.For) else node.value if isinstance(node, n.Assign) else None
            if value is None:
                continue
            for target in scopes.targets(node):
                for part, given in _paired(target, value, node):
                    self._bind(part, given)

    def _bind(self, target: n.Expr, value: n.Expr) -> None:
        if shared := self._shared_by(value):
            for name in (it.id for it in scopes.target_names(target)):
                self._shares[name] = shared.union(*(self._shares.get(it, ()) for it in shared))
                self.views |= {name} if self._is_view(value) else set()

    def _shared_by(self, value: n.Expr) -> set[str]:
        """The variables whose value the expression gives, gives a part of, or holds."""
        if isinstance(value, n.Sequence | n.Dict):
            return {it.id for it in children(value) if isinstance(it, n.Name)}
        if not isinstance(value, n.Call):
            return {root.id} if (root := root_of(value)[0]) else set()
        if (name := library_name(self._editor, value.func)) in _CONVERSIONS or _HOLDERS.fullmatch(name):
            return {it for given in value.args if not given.keyword for it in self._shared_by(given.value)}
        subject, method = receiver(value), called_name(value)
        return self._shared_by(subject) if subject and (_PARTS.fullmatch(method) or self._is_view(value)) else set()

    def _is_view(self, value: n.Expr) -> bool:
        if not isinstance(value, n.Call):
            return isinstance(value, n.Subscript) and isinstance(value.index, n.Slice | n.Sequence)
        name = library_name(self._editor, value.func)
        return name in _CONVERSIONS if name else bool(receiver(value) and called_name(value) in VIEWS)


def _paired(target: n.Expr, value: n.Expr, statement: n.Node) -> Iterable[tuple[n.Expr, n.Expr]]:
    """Each target with its own value, in an assignment such as `a, b = c, d`."""
    if isinstance(statement, n.Assign) and isinstance(target, n.Sequence) and isinstance(value, n.Sequence):
        is_plain = not any(isinstance(it, n.Starred) for it in (*target.items, *value.items))
        if is_plain:
            return zip(target.items, value.items, strict=False)
    return [(target, value)]


def root_of(expr: n.Expr) -> tuple[n.Name | None, str]:
    """The variable that an expression such as `a.b[c].d` is a part of, and the first attribute."""
    attr = ""
    while isinstance(expr, n.Attribute | n.Subscript):
        expr, attr = expr.value, expr.attr if isinstance(expr, n.Attribute) else ""
    if (subject := receiver(expr)) and called_name(expr) in VIEWS:
        return root_of(subject)
    return (expr if isinstance(expr, n.Name) else None), attr
