"""The edits that give each worker its share of one function's items."""

from __future__ import annotations

from dllint.codemods import scopes
from dllint.codemods.data.stream_shapes import sources
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.expressions import called_name, can_repeat, local_name
from dllint.codemods.refactoring.instances import instance_parameter
from dllint.codemods.refactoring.naming import snake_case
from dllint.codemods.refactoring.search import is_mentioned
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_PRELUDE = """
    $info = $get_worker_info()
    $start, $step = ($info.id, $info.num_workers) if $info else (0, 1)
    """
_SEQUENCE_MAKERS = frozenset({"range", "arange", "list", "sorted", "tolist", "tuple"})


class Shard:
    def __init__(self, editor: Editor, definition: n.FunctionDef | n.ClassDef) -> None:
        self._editor, self._definition = editor, definition
        at = definition.scope.statements[0]
        self._info = local_name(editor, at, "info", "worker_info")
        self._start = local_name(editor, at, "worker_id", "first_item")
        self._step = local_name(editor, at, "num_workers", "worker_count")
        self._done: set[n.Node] = set()

    @property
    def _prelude(self) -> str:
        function = ensure_import(self._editor, "torch.utils.data", "get_worker_info", at=self._definition)
        names = {"info": self._info, "start": self._start, "step": self._step}
        return self._editor.style.template(_PRELUDE, get_worker_info=function, **names)

    def _declare(self) -> str:
        """Puts the worker's numbers at the top of the function, once. Returns the slice that takes its share."""
        if self._definition not in self._done:
            self._done.add(self._definition)
            self._editor.prepend(self._definition, self._prelude)
        return f"[{self._start}::{self._step}]"

    def _islice(self) -> tuple[str, str]:
        islice = ensure_import(self._editor, "itertools", "islice", at=self._definition)
        return f"{islice}(", f", {self._start}, None, {self._step})"

    def _stepping(self, iterator: str) -> str:
        """`islice` would call the `__iter__` of an object that is its own iterator again."""
        return f"map(next, {ensure_import(self._editor, 'itertools', 'repeat', at=self._definition)}({iterator}))"

    def take_by_next(self, iterator: n.Expr) -> None:
        self._declare()
        self._editor.replace(iterator, self._stepping(self._editor.code(iterator)).join(self._islice()))

    def take(self, expr: n.Expr, *, as_sequence: bool) -> None:
        editor, share = self._editor, self._declare()
        if expr in self._done:
            return
        self._done.add(expr)
        function = self._definition
        if as_sequence:
            is_sequence = called_name(expr) in _SEQUENCE_MAKERS or getattr(expr, "kind", "") == "list"
            editor.wrap(expr, *(("", share) if is_sequence else ("list(", f"){share}")))
        elif isinstance(function, n.FunctionDef) and dotted_name(expr) == (instance_parameter(function) or ""):
            self.take_by_next(expr)
        elif isinstance(expr, n.Call) and dotted_name(expr.func) == "iter" and len(expr.args) == 1:
            editor.replace(expr, self._whole(expr.args[0].value).join(self._islice()))
        elif called_name(expr) == "__iter__" and "def __next__" in editor.text:
            self.take_by_next(expr)
        else:
            editor.wrap(expr, *self._islice())

    def _whole(self, expr: n.Expr) -> str:
        code = self._editor.code(expr)
        return f"({code})" if self._editor.is_bare(expr) else code

    def slice_argument(self, call: n.Call) -> None:
        self._editor.wrap(call.args[0].value, "", self._declare())

    def divide_permutation(self, call: n.Call) -> None:
        """Permutes only this worker's numbers."""
        editor, count, share = self._editor, call.args[0].value, self._declare()
        if called_name(call) == "permutation":
            editor.wrap(count, "range(", f"){share}")
            return
        if not can_repeat(count):
            raise CannotFix("the number of items is computed in the shuffle")
        statement = editor.statement(call)
        if any(
            isinstance(it, n.Comprehension) and not scopes.contains(it.clauses[0], call)
            for it in editor.ancestors(call)
        ):
            raise CannotFix("the shuffle is inside an expression")
        name = local_name(editor, call, "indices", "own_indices")
        editor.introduced.add(name)
        torch = ensure_import(editor, "torch", at=call)
        editor.insert_before(statement, f"{name} = {torch}.arange({editor.code(count)}){share}")
        editor.replace(count, f"len({name})")
        editor.wrap(call, f"{name}[", "]")

    def rebind(self, before: n.Stmt, place: str, name: str, *, is_lazy: bool) -> None:
        """From a statement on, `name` stands for this worker's part of `place`."""
        editor, share = self._editor, self._declare()
        if before in self._done:
            return
        self._done.add(before)
        editor.insert_before(before, f"{name} = " + (place.join(self._islice()) if is_lazy else place + share))
        for node in walk(self._definition.scope.statements) if name != place else ():
            if isinstance(node, n.Attribute) and node.start >= before.start and dotted_name(node) == place:
                editor.replace(node, name)

    def divide_result(self) -> None:
        """Divides whatever the function yields or returns."""
        function = self._definition
        assert isinstance(function, n.FunctionDef)
        if function.scope.yields:
            self.divide_output()
            return
        for source in sources(function)[0]:
            self.take(source.expr, as_sequence=False)

    def divide_output(self) -> None:
        """Moves the body to a generator of its own, and takes from that."""
        editor, function = self._editor, self._definition
        assert isinstance(function, n.FunctionDef)
        cls, instance = editor.parent(function), instance_parameter(function)
        first = next(it for it in function.scope.statements if not scopes.is_docstring(it))
        if not (isinstance(cls, n.ClassDef) and instance and len(function.params) == 1):
            raise CannotFix("its items come from a function that cannot be split")
        if not layout.begins_line(editor.text, first.start):
            raise CannotFix("its body is on the line of its `def`")
        wishes = ("_all_items", f"_all_{snake_case(cls.name.id).strip('_')}_items")
        name = next((it for it in wishes if not is_mentioned(editor.program, it)), None)
        if name is None:
            raise CannotFix(f"the name `{wishes[0]}` is taken")
        editor.introduced.add(f"{cls.name.id}.{name}")
        share = f"{self._prelude}\nreturn " + f"{instance}.{name}()".join(self._islice())
        inner, outer = layout.indentation(editor.text, first.start), layout.indentation(editor.text, function.start)
        start = editor.lines(first)[0]
        editor.splice(start, start, f"{layout.reindent(share, '', inner)}\n\n{outer}def {name}({instance}):\n")

    def override(self, *, is_own_iterator: bool) -> None:
        """Gives a subclass an `__iter__` that takes from the inherited one."""
        assert isinstance(self._definition, n.ClassDef)
        inherited = self._stepping("super().__iter__()") if is_own_iterator else "super().__iter__()"
        template = "def __iter__(self):\n    $prelude\n    return $share"
        method = self._editor.style.template(template, prelude=self._prelude, share=inherited.join(self._islice()))
        self._editor.add_method(self._definition, method)
