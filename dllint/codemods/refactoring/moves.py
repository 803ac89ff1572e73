"""The bookkeeping for moving a nested definition to module level, along with those that it needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import import_line, imported_as, means
from dllint.codemods.refactoring import expressions
from dllint.codemods.refactoring.callers import places_leading_to
from dllint.codemods.refactoring.contexts import can_leave
from dllint.codemods.refactoring.expressions import called_name, calls_in, is_from_library, root_name
from dllint.codemods.refactoring.inheritance import may_need_fork, reads_replaced_default
from dllint.codemods.refactoring.instances import Instance
from dllint.codemods.refactoring.moved_imports import add_moved_import, can_import_earlier, new_modules
from dllint.codemods.refactoring.naming import qualified_name
from dllint.codemods.refactoring.rebinding import is_listed, is_looked_for, may_be_rebound
from dllint.codemods.refactoring.search import is_star_imported
from dllint.codemods.refactoring.tracing import Mention, trace
from dllint.codemods.refactoring.variables import Variable
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# The rest of a field such as `{name=}`.
_SHOWS_CODE = re.compile(r"[\s)]*=")

Definition = n.FunctionDef | n.ClassDef | n.Lambda

# Names that say too little once they are out of their function.
_VAGUE_NAMES = frozenset({"wrapper", "wrapped", "inner", "closure", "run", "call", "apply", "f", "fn", "func"})
_IMMUTABLE = (n.Constant, n.OtherLiteral, n.Name, n.Attribute, n.Unary, n.Operation, n.Sequence)
_TYPE_MAKERS = frozenset({"namedtuple", "NamedTuple", "type", "Enum", "IntEnum", "TypedDict", "make_dataclass"})


class Moves:
    """Changes are gathered first and written by `finish`, since some of them fall inside code that moves."""

    def __init__(self, editor: Editor, node: n.Node, lift: Callable[[Moves, n.Stmt], bool]) -> None:
        """`lift` moves a statement that goes along, and says whether it is a definition that it could move."""
        self.editor, self._lift = editor, lift
        self.top = editor.top_statement(node)
        self.safe = not may_need_fork(editor)
        self.leaving: list[n.Node] = []
        self.imports_moved: list[Variable] = []
        self._substitutes: dict[tuple[int, int], str] = {}
        self._added: list[tuple[Callable[[], str], n.Stmt | None, Instance | None]] = []
        # For each statement that moves: whether its name now means the module-level definition. None: not known yet.
        self._by_name: dict[n.Stmt, bool | None] = {}
        self._assumed_by_name: set[n.Stmt] = set()
        self._captured: set[str] = set()

    # Questions

    def captured_by(self, node: Definition) -> Iterator[tuple[Variable, list[n.Node]]]:
        """The variables that a definition could not see from module level in a worker, with its reads of each."""
        around, reads = self.editor.scopes_around(node), dict[tuple[str, bool], list[scopes.Use]]()
        inner = [part for part in walk([node]) if isinstance(part, n.FunctionDef | n.ClassDef)]
        for use in scopes.escaping(node):
            if any(use.name in part.scope.nonlocals for part in inner):
                raise CannotFix(f"it declares `{use.name}` nonlocal")
            reads.setdefault((use.name, use.is_global), []).append(use)
        for (name, is_global), uses in reads.items():
            owner = around[0] if is_global else scopes.owner_of(around, name, deferred=True)
            variable, assigns = Variable(self.editor, owner, name), any(use.binds for use in uses)
            if name == "super" and not isinstance(node, n.ClassDef) and _calls_bare_super(node):
                raise CannotFix("it calls `super()`, which works only inside the class")
            if name in ("eval", "exec", "locals") and variable.is_global and not variable.bindings:
                raise CannotFix(f"it calls `{name}`, which sees other variables once it has moved")
            if not variable.is_global or (not assigns and not is_global and self._is_main_only(variable, node)):
                self._captured.add(name)
                yield variable, [use.node for use in uses]

    def _is_main_only(self, variable: Variable, node: n.Node) -> bool:
        if self.editor.source.is_notebook:
            # Workers run none of it. Its definitions and imports go along to a module.
            kinds = n.FunctionDef | n.ClassDef | n.Import | n.ImportFrom
            return not all(isinstance(it, kinds) for it in variable.statements)
        if variable.exists_before(self.top):
            return False
        if not self.is_in_guard(node) and not self._is_in_function(node):
            # A loop at the top of a script is work, which belongs under a guard.
            is_loop = isinstance(self.top, n.For | n.While | n.With)
            return is_loop and any(scopes.contains(self.top, use.node) for use in variable.bindings)
        if variable.is_under_guard():
            return True
        guards = filter(scopes.is_guard, self.editor.statements)
        entry_points = scopes.free_names(guards)
        setters = [self.editor.top_statement(use.node) for use in variable.bindings if use.deferred]
        return any(
            isinstance(top, n.FunctionDef) and (top is self.top or (top.name.id == "main" and "main" in entry_points))
            for top in setters
        )

    def _is_in_function(self, node: n.Node) -> bool:
        return any(isinstance(outer, n.FunctionDef) for outer in self.editor.scopes_around(node))

    def is_in_guard(self, node: n.Node) -> bool:
        return scopes.under_guard(self.editor.ancestors(node))

    def is_settled(self, variable: Variable, at: n.Node) -> bool:
        """Whether binding a captured variable at a node keeps the result. Raises CannotFix where it would not."""
        if not variable.is_global or not (self._is_in_function(at) or any(use.deferred for use in variable.bindings)):
            return variable.is_settled_at(at) and not (variable.is_global and may_be_rebound(self.editor, variable))
        if any(scopes.contains(self.top, use.node) and use.node.start > at.start for use in variable.bindings):
            raise CannotFix(f"it reads `{variable.name}`, which is assigned after it is made")
        return isinstance(variable.definition, n.Assign) and not may_be_rebound(self.editor, variable)

    def can_evaluate(self, expr: n.Node) -> bool:
        """Whether an expression means the same just above the top-level statement."""
        variables = (Variable.seen_from(self.editor, expr, name) for name in scopes.free_names([expr]))
        return all(it.exists_before(self.top) and not it.may_be_missing for it in variables)

    def is_portable(self, default: n.Expr) -> bool:
        """Whether a default has the same value if it is evaluated once, just above the top-level statement."""
        editor = self.editor
        if len(editor.scopes_around(default)) == 1 and editor.statement(default) is self.top:
            return self.can_evaluate(default)
        for part in walk([default]):
            if not isinstance(part, _IMMUTABLE) or (isinstance(part, n.Sequence) and part.kind != "tuple"):
                return False
        return not self.reads_state([default]) and self.can_evaluate(default)

    def reads_state(self, roots: Iterable[n.Node]) -> n.Expr | None:
        """A part of the code that reads what may be set at run time, as `cfg.size` does and `np.float32` does not."""
        parts = (it for it in walk(roots, into_definitions=False) if isinstance(it, n.Attribute | n.Subscript))
        named = ((it, root) for it in parts if (root := root_name(it)) and root.id not in scopes.BUILTINS)
        outer = (it for it, root in named if not isinstance(expressions.variable(self.editor, root).owner, n.ClassDef))
        return next((it for it in outer if not is_from_library(self.editor, root_name(it) or it)), None)

    def note_sent(self, reads: Iterable[n.Node]) -> None:
        """Workers will get a copy of what these read, which `is` tells from the module's own object."""
        try:
            mentions = trace(Mention(self.editor, it) for it in reads if isinstance(it, n.Expr))
        except CannotFix:
            self.safe = False
        else:
            self.safe &= not any(_is_identified(it) for it in mentions if not it.steps)

    def users(self, variable: Variable) -> list[n.Node]:
        """The node directly around each read of a variable."""
        return [self.editor.parent(use.node) for use in variable.reads]

    def check_private_names(self, node: Definition) -> None:
        """Python renames `__name` after the class that the code stands in."""
        in_class = any(isinstance(outer, n.ClassDef) for outer in self.editor.ancestors(node))
        for part in walk([node]) if in_class and not isinstance(node, n.ClassDef) else ():
            word = part.attr if isinstance(part, n.Attribute) else part.id if isinstance(part, n.Name) else ""
            if word == "__class__" and isinstance(part, n.Name):
                raise CannotFix("it reads `__class__`, which exists only inside the class")
            if word.startswith("__") and not word.endswith("__") and part is not getattr(node, "name", None):
                raise CannotFix(f"it uses the private name `{word}`, which exists only inside the class")

    def name_for(self, local: Variable, *, keep: bool) -> str:
        """The definition's own name where it can `keep` it and nothing else has it, or else a private one."""
        editor, name = self.editor, local.name
        if keep and local.definition and local.is_global:
            self.safe &= name not in scopes.BUILTINS and not is_looked_for(editor, name)
            return name
        is_free = name not in editor.global_names | editor.introduced | scopes.BUILTINS
        is_free = is_free and not is_looked_for(editor, name)
        is_vague = name.strip("_") in _VAGUE_NAMES
        if keep and local.definition and is_free and not is_vague and (name[0] == "_" or not self._is_star_imported()):
            editor.introduced.add(name)
            return name
        stem = name.lstrip("_")
        outer = getattr(local.owner, "name", None)
        qualified = [qualified_name(outer.id, stem)] if isinstance(outer, n.Name) and stem.islower() else []
        # Beside another of its name, an underscore alone would not tell the two apart.
        needs_more = is_vague or (keep and name in editor.global_names | editor.introduced)
        return editor.fresh_name(*(qualified if needs_more and qualified else [f"_{stem}", *qualified]))

    def _is_star_imported(self) -> bool:
        return "__all__" not in self.editor.module.scope.bound and is_star_imported(
            self.editor.program, self.editor.file
        )

    # Definitions that go along

    def begin(self, statement: n.Stmt) -> None:
        self._by_name[statement] = None

    def take_along(self, variable: Variable, node: n.Node) -> bool:
        """Moves the local definition that a variable names. True where the name then works from module level."""
        statement = variable.definition
        if statement is None or scopes.contains(statement, node) or variable.bindings[0].deferred:
            return False
        if statement not in self._by_name and not self._lift(self, statement):
            return False
        if self._by_name[statement] is None:
            self._assumed_by_name.add(statement)
        return self._by_name[statement] is not False

    def make_evaluable(self, expr: n.Node, node: n.Node) -> None:
        """Brings to module level what a base class, a decorator or a class attribute needs."""
        for name in sorted(scopes.free_names([expr])):
            self.make_available(Variable.seen_from(self.editor, node, name), node)

    def make_available(self, variable: Variable, node: n.Node) -> None:
        if variable.exists_before(self.top):
            self.safe &= not variable.may_be_missing
            return
        if variable.is_imported and len(variable.statements) == 1:
            self._import_at_top(variable)
        elif not (self.take_along(variable, node) or self._take_constant(variable)):
            raise CannotFix(f"it needs `{variable.name}`, which is known only at run time")

    def _take_constant(self, variable: Variable) -> bool:
        statement = variable.definition
        if not isinstance(statement, n.Assign) or len(statement.targets) > 1 or statement.value is None:
            return False
        parts = walk([statement.value])
        is_literal = all(isinstance(it, n.Constant | n.Unary) or getattr(it, "kind", "") == "tuple" for it in parts)
        if not is_literal or not isinstance(statement.targets[0], n.Name):
            return False
        name, value = self.name_for(variable, keep=True), self.editor.code(statement.value)
        self.vacate(statement, variable, name)
        self.add(lambda: f"{name} = {value}", statement)
        return True

    def _import_at_top(self, variable: Variable) -> None:
        editor, name = self.editor, variable.name
        statement, alias = variable.first_import
        if any((other.owner, other.name) == (variable.owner, name) for other in self.imports_moved):
            return
        if not means(editor, name, imported_as(statement, alias), self.top):
            raise CannotFix(f"it needs the local import of `{name}`, and the module has another `{name}`")
        outer = Variable(editor, editor.module, name)
        if not (outer.bindings and outer.exists_before(self.top)) or (
            isinstance(statement, n.Import) and "." in alias.name
        ):
            self.safe &= can_import_earlier(editor, statement)
            add_moved_import(editor, statement, import_line(statement, alias))
            editor.introduced.add(name)
            # It may have been local to break a cycle, or because the package is optional.
            self.safe &= not new_modules(editor, statement)
        self.imports_moved.append(variable)

    # Changes

    def substitute(self, node: n.Node, code: str) -> None:
        fields = pairwise([*self.editor.ancestors(node), node])
        if any(isinstance(text, n.FString) and _SHOWS_CODE.match(self.editor.text, it.end) for text, it in fields):
            raise CannotFix("an f-string in it prints the name of a variable that would have to change")
        indent = layout.indentation(self.editor.text, node.start)
        self.splice(node.start, node.end, layout.hang(code, "", indent))

    def splice(self, start: int, end: int, text: str) -> None:
        self._substitutes[start, end] = self._substitutes.get((start, end), "") * (start == end) + text

    def rename(self, local: Variable, name: str) -> None:
        for use in local.reads if name != local.name else ():
            self.substitute(use.node, name)

    def remove(self, statement: n.Stmt, *, by_name: bool) -> None:
        self._settle(statement, by_name)
        self.editor.remove(statement, with_comments=True)
        self.safe &= not _looks_up_locals(self.editor.scope_of(statement))

    def vacate(self, statement: n.Stmt, local: Variable, name: str) -> None:
        """The variable of a definition that has moved gives way to its new name, unless other code binds it too."""
        if local.definition:
            self.rename(local, name)
            self.remove(statement, by_name=True)
        else:
            self.rebind(statement, f"{local.name} = {name}")

    def rebind(self, statement: n.Stmt, code: str) -> None:
        self._settle(statement, False)
        start, end = self.editor.lines(statement)
        self.editor.splice(start, end, layout.reindent(code, "", layout.indentation(self.editor.text, statement.start)))

    def _settle(self, statement: n.Stmt, by_name: bool) -> None:
        if not by_name and statement in self._assumed_by_name:
            raise CannotFix("it and another local function call each other, and read variables of the code around them")
        self._by_name[statement] = by_name

    def add(self, code: Callable[[], str], statement: n.Stmt | None, instance: Instance | None = None) -> None:
        """A new definition. It takes the comments of the statement that it comes from."""
        self._added.append((code, statement, instance))

    def add_assignment(self, name: str, value: n.Expr, statement: n.Stmt | None) -> None:
        indent = layout.indentation(self.editor.text, (statement or value).start)
        self.add(lambda: f"{name} = " + layout.hang(self.render(value.start, value.end), indent, ""), statement)

    def render(self, start: int, end: int) -> str:
        """A stretch of the text with the changes that lie in it."""
        text, pieces, at = self.editor.text, [], start
        for (first, last), new in sorted(
            self._substitutes.items(), key=lambda it: (it[0][0], it[0][1] > it[0][0], -it[0][1])
        ):
            if at <= first and last <= end and (first > start or last < end or not self._is_leaving(first, last)):
                pieces += [text[at:first], new]
                at = last
        return "".join([*pieces, text[at:end]])

    def _is_leaving(self, start: int, end: int) -> bool:
        return any((node.start, node.end) == (start, end) for node in self.leaving)

    def finish(self, define: Callable[[str, n.Node], None] | None = None) -> None:
        """`define` places the new definitions, where that is not to be above the top-level statement."""
        editor, definitions = self.editor, []
        for node in (it for it in self.leaving if isinstance(it, n.Expr | n.Stmt)):
            self.safe &= not reads_replaced_default(editor, node, but=self._captured)
            if evaluated := scopes.evaluated(node):
                self.safe &= can_leave(places_leading_to(editor, node), editor, evaluated)
        for code, statement, instance in self._added:
            text = self._with_comments(code(), statement)
            if instance and editor.source.is_notebook:
                raise CannotFix(f"it needs its `{instance.cls.name.id}`, which workers cannot import from a notebook")
            if instance:
                editor.add_method(instance.cls, text, after=instance.method)
            else:
                definitions.append(text)
        if definitions:
            (define or editor.define)("\n\n\n".join(definitions), self.top)
            self.safe &= not is_listed(editor)
        for (start, end), new in self._substitutes.items():
            inside = any(node.start <= start and end <= node.end for node in self.leaving)
            if not inside or self._is_leaving(start, end):
                editor.splice(start, end, new)
        self._drop_unused_imports()

    @property
    def summary(self) -> str:
        if not self._added:
            return "use the module-level function that does the same"
        return "make it a method" if self._added[-1][2] else "move it to module level"

    def _with_comments(self, code: str, statement: n.Stmt | None) -> str:
        if statement is None or not self.editor.stands_alone(statement):
            return code
        text = self.editor.text
        start, end = self.editor.lines(statement)
        above = text[start : layout.line_start(text, statement.start)].splitlines()
        beside = text[statement.end : end].strip(" \t;") if isinstance(statement, n.Assign) else ""
        return "\n".join([*(line.strip() for line in above), *filter(None, [beside]), code])

    def _drop_unused_imports(self) -> None:
        leaving = (
            it
            for it in self.imports_moved
            if all(any(scopes.contains(node, use.node) for node in self.leaving) for use in it.reads)
        )
        unused = {alias: statement for statement, alias in (it.first_import for it in leaving)}
        for statement in dict.fromkeys(unused.values()):
            tested = isinstance(self.editor.parent(statement), n.Try)
            if not tested and all(alias in unused for alias in statement.names):
                self.editor.remove(statement)


def makes_type(value: n.Expr | None) -> bool:
    """Whether it is a call that makes a class, as `namedtuple(...)` does."""
    return isinstance(value, n.Call) and len(value.args) > 1 and called_name(value) in _TYPE_MAKERS


def _is_identified(mention: Mention) -> bool:
    """Whether it is compared with `is`, or in any way with a bare `object()`, which equals only itself."""
    editor, test = mention.editor, mention.use.parent
    if not isinstance(test, n.Compare):
        return False
    if not {"is", "is not"}.isdisjoint(test.operators):
        return not any(isinstance(it, n.Constant) for it in test.operands)
    names = (it for it in walk(test.operands) if isinstance(it, n.Name))
    return any(called_name(value) == "object" for it in names for value in expressions.assigned_values(editor, it))


def _looks_up_locals(owner: scopes.Owner) -> bool:
    """As `locals()[name]` does, which would miss a definition that has left."""
    calls = calls_in([owner]) if isinstance(owner, n.FunctionDef) else ()
    return any(dotted_name(it.func) in (("eval", "exec") if it.args else ("locals", "vars")) for it in calls)


def _calls_bare_super(node: n.Node) -> bool:
    return any(dotted_name(it.func) == "super" and not it.args for it in calls_in([node]))
