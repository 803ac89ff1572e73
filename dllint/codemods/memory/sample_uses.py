"""When a dataset's samples are complete, and what the program does with them from then on."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, find_method
from dllint.codemods.refactoring import callers
from dllint.codemods.refactoring.expressions import assigned_values, called_name, variable
from dllint.codemods.refactoring.members import Member, Use, use_at
from dllint.codemods.refactoring.tracing import PART, Mention, mentions_at, trace
from dllint.codemods.refactoring.variables import always_passes
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_READING_METHODS = frozenset({"keys", "values", "items", "get", "index", "count"})
_READING_FUNCTIONS = frozenset(
    {"len", "enumerate", "zip", "iter", "list", "tuple", "sorted", "reversed", "sum", "min", "max", "map", "filter",
    "any", "all", "set", "tqdm", "choice", "islice"}
)  # fmt: skip


class Samples:
    """Raises CannotFix where they are changed once they are complete, which a copy in a file would miss."""

    def __init__(self, member: Member) -> None:
        self.member = member
        # Another class of the family that fills the attribute for itself is a finding of its own.
        self.stores = [use for use in member.stores if member.is_in_class(use) or not use.own]
        self.building = [*self.stores, *(use for use in member.reads if self._changes(use))]
        # The method at whose end they are complete. A dataclass may have none.
        self.builder = self._builder() if self.building else None
        early = (
            member.reached_from([self.builder.name.id] if self.builder else []) - member.worker_methods - {"__len__"}
        )
        self.early_reads = [use for use in member.reads if use.own and self._runs_early(use, early)]
        self.later_reads = [use for use in member.reads if use not in (*self.early_reads, *self.building)]
        self._require_caller_is_done()

    def _runs_early(self, use: Use, early: set[str]) -> bool:
        mentions = self.member.uses_of(use.function_name)
        is_private = all(it.own and it.function_name in early for it in mentions)
        return use.function is self.builder or (use.function_name in early and is_private)

    def _changes(self, use: Use) -> bool:
        start = Mention(self.member.patch.edit(use.file), use.node)
        if use.own and use.function_name in self.member.worker_methods:
            # A worker that changes the sample it took is better off with a copy.
            part: Use | None = use
            while part and not Mention(start.editor, part.node).changes_it:
                part = part.outer
            return part is not None
        return any(it.changes_it for it in trace([start], parts=True) if not self._is_in_worker(it))

    def outside_workers(self, views: Collection[str]) -> list[Use]:
        """Every use that the main process makes of the samples, a part of them, or what one of these methods gives."""
        starts = mentions_at(self.member.patch, (use for use in self.member.reads if not _measures(use)))
        mentions = trace((it for it in starts if not self._is_in_worker(it)), parts=True, views=views)
        return [it.use for it in mentions if not it.steps.strip(PART)]

    def _is_in_worker(self, mention: Mention) -> bool:
        return mention.use.function in self.member.methods and mention.use.function_name in self.member.worker_methods

    def _builder(self) -> n.FunctionDef:
        member, constructor = self.member, find_method(self.member.cls, "__init__")
        if not all(map(member.is_in_class, self.building)):
            outside = next(use for use in self.building if not member.is_in_class(use))
            raise CannotFix(f"{member.line_of(outside)} in a way that may change it from outside its class")
        methods = {use.function for use in self.building if use.function}
        if len(methods) == 1 and not {it.name.id for it in methods} & member.worker_methods and member.stores:
            return methods.pop()
        for method in sorted((it for it in methods if it is not constructor), key=lambda it: it.start):
            mentions = member.uses_of(method.name.id)
            if not mentions or any(not use.own or use.function is not constructor for use in mentions):
                if all(use.is_stored and use.assigned for use in self.building if use.function is method):
                    raise CannotFix(f"`{method.name.id}` gives it another value, which would stay in memory")
                raise CannotFix(f"`{method.name.id}` may change it, and a copy in a file is read-only")
        if constructor is None:
            raise CannotFix("it is changed in several methods")
        return constructor

    def _require_caller_is_done(self) -> None:
        """The code that hands them to the constructor may go on to change them under its own name for them."""
        made = self.member.holder.site
        if made is None or not isinstance(made.node, n.Call):
            return
        editor = self.member.patch.edit(made.file)
        stored = {use.node for use in self.member.reads}
        later = set(callers.code_after(editor, made.node))
        for name in (it for it in walk(made.node.args) if isinstance(it, n.Name)):
            mentions = trace([Mention(editor, name)], parts=True)
            if any(it.node in stored for it in mentions):
                reads = (use.node for use in variable(editor, name).reads if use.node in later and use.node is not name)
                own = trace((Mention(editor, it) for it in reads if isinstance(it, n.Name)), parts=True)
                for change in (it for it in own if it.changes_it and it.use.function not in self.member.methods):
                    place = f"line {change.editor.source.row(change.node.start)} of {change.editor.file}"
                    raise CannotFix(f"the check could not rule out that {place} changes it later")

    def require_plain_reads(self) -> None:
        for use in self.later_reads:
            _require_plain_read(self.member, use)
        if is_taken_in_a_loop(self.member):
            raise CannotFix("a loop may look up the same item in each round, and would read it each time")
        if takes_pieces(self.member):
            raise CannotFix("a sample may be only a piece of one of its items, and each use would read the whole item")

    def finish_with(self, before: str, after: str = ")") -> None:
        """Puts this text around the complete data."""
        member, method = self.member, self.builder
        own = f"self.{member.name}"
        only = self.building[0].assigned if len(self.building) == 1 and not self.early_reads else None
        if only and after == ")":
            _wrap(member, only, before)
        elif method is None:
            _after_fields(member, f"{own} = {before}{own}{after}")
        elif any(isinstance(node, n.Return) for node in walk(method.scope.statements[:-1], into_definitions=False)):
            raise CannotFix(f"`{method.name.id}` may return before the data is complete")
        elif self._is_set_by(method.scope.statements, {method}):
            member.editor.append(method, f"{own} = {before}{own}{after}")
        elif (branch := self._only_branch(method)) and self._is_set_by(branch, {method}):
            member.editor.insert_after(branch[-1], f"{own} = {before}{own}{after}")
        else:
            raise CannotFix(f"`{member.name}` is set on some paths only")

    def _is_set_by(self, statements: Sequence[n.Stmt], callers: set[n.FunctionDef]) -> bool:
        def sets(node: n.Node) -> bool:
            called = {called_name(it) for it in walk([node]) if isinstance(it, n.Call)}
            methods = (it for it in self.member.methods if it.name.id in called and it not in callers)
            is_store = any(scopes.contains(node, use.node) for use in self.stores)
            return is_store or any(self._is_set_by(it.scope.statements, callers | {it}) for it in methods)

        return always_passes(statements, sets)

    def _only_branch(self, method: n.FunctionDef) -> Sequence[n.Stmt] | None:
        """The branch of an `if` that holds every use which comes before the data is complete."""
        uses = [use.node for use in (*self.building, *self.early_reads)]
        choices = [it for it in method.scope.statements if isinstance(it, n.If)]
        branches = [*(branch.body for it in choices for branch in it.branches), *(it.orelse for it in choices)]
        return next((it for it in branches if it and all(it[0].start <= use.start < it[-1].end for use in uses)), None)


def is_taken_in_a_loop(member: Member) -> bool:
    """Whether worker code looks up one item again in each round of a loop."""
    for use in (it for it in member.reads if it.function_name in member.worker_methods):
        index = scopes.free_names([use.parent.index]) if isinstance(use.parent, n.Subscript) and use.outer else None
        loops = [it for it in use.chain if isinstance(it, n.For | n.Comprehension) and _is_in_rounds(use.node, it)]
        rebound = {name.id for it in walk(loops) for name in scopes.stored_names(it)}
        if index is not None and loops and index.isdisjoint(rebound):
            return True
    return False


def _is_in_rounds(node: n.Node, loop: n.For | n.Comprehension) -> bool:
    return not scopes.contains((loop if isinstance(loop, n.For) else loop.clauses[0]).iterable, node)


def takes_pieces(member: Member) -> bool:
    """Whether many samples come from one item, as frames do from a video."""
    for use in member.reads:
        item, function = use.outer, use.function
        taking = item.node if item and isinstance(item.node, n.Subscript) else use.call
        if not (taking and function and function.name.id in member.worker_methods):
            continue
        if isinstance(taking, n.Call) and called_name(taking) != "choice":
            continue
        editor = member.patch.edit(use.file)
        parts = [it for it in trace([Mention(editor, taking)], parts=True) if not it.steps.strip(PART)]
        inside = {it.node for it in parts}
        is_one_each = isinstance(taking, n.Subscript) and _is_one_each(editor, taking.index, 0)
        for part in (it.use for it in parts):
            index = part.parent.index if part.outer and isinstance(part.parent, n.Subscript) else None
            names = scopes.free_names([index]) - {"self"} if index else set()
            if part.function is function and names & _positions(function, inside, part.node):
                return True
            is_chosen = part.given_to.endswith(("choice", "sample")) or (
                index and varies(member.patch.edit(part.file), index)
            )
            if is_chosen and not is_one_each:
                return True
    return False


def varies(editor: Editor, index: n.Expr) -> bool:
    """Whether it picks a piece that differs from call to call, and is not a loop's way through all of them."""
    found = (variable(editor, it) for it in walk([index]) if isinstance(it, n.Name) and it.id != "self")
    local = (it for it in found if isinstance(it.owner, scopes.Function))
    return any(not any(isinstance(statement, n.For) for statement in it.statements) for it in local)


def _positions(function: n.FunctionDef, item: set[n.Expr], at: n.Node) -> set[str]:
    """The variables that are worked out from the sample's index, and not from the item, on reaching a node."""
    found = {param.name for param in function.params[1:]}
    for node in walk(function.scope.statements):
        if isinstance(node, n.Assign) and node.value and node.end <= at.start:
            targets = {name.id for name in scopes.stored_names(node)}
            if found & scopes.free_names([node.value]) and item.isdisjoint(walk([node.value])):
                found |= targets
            elif node in function.scope.statements:
                found -= targets
    return found


def _is_one_each(editor: Editor, key: n.Expr, depth: int) -> bool:
    """Whether it is the sample's index, shifted or looked up in a list."""
    if isinstance(key, n.Subscript):
        return _is_one_each(editor, key.index, depth)
    if isinstance(key, n.Operation):
        return set(key.operators) <= {"+", "-"} and any(_is_one_each(editor, it, depth) for it in key.operands)
    if not isinstance(key, n.Name) or depth > 2:
        return False
    earlier = [it for it in assigned_values(editor, key) if it.end <= key.start]
    return all(_is_one_each(editor, it, depth + 1) for it in earlier) if earlier else variable(editor, key).is_parameter


def _after_fields(member: Member, code: str) -> None:
    cls, hook = member.holder.cls, find_method(member.cls, "__post_init__")
    if not (cls and member.cls.decorators and member.name in (cls.record_fields or ())) or member.is_frozen:
        raise CannotFix(f"`{member.name}` is set or changed by a computed name, or by code outside its class")
    if any(it.name.id in ("__init__", "__post_init__") and it is not hook for it in member.methods):
        raise CannotFix("a class of its family has a constructor of its own")
    if hook:
        member.editor.append(hook, code)
    else:
        member.add_method(member.editor.style.template("def __post_init__(self):\n    $code", code=code))


def _wrap(member: Member, value: n.Expr, before: str) -> None:
    """Where it can, a list on disk takes the items as they come, so that they are never all in memory."""
    editor = member.editor
    if isinstance(value, n.Comprehension) and value.kind == "list" and "List" in before:
        editor.splice(value.start, value.start + 1, before)
        editor.splice(value.end - 1, value.end, ")")
    elif isinstance(value, n.Call) and not value.args and called_name(value) == "readlines":
        editor.replace(value, f"{before}{editor.code(value.func).removesuffix('.readlines')})")
    else:
        editor.wrap(value, before, ")")


def _measures(use: Use) -> bool:
    return use.attribute in ("shape", "dtype", "ndim", "size") or use.given_to == "len"


def _is_plain_read(use: Use) -> bool:
    parent = use.parent
    if isinstance(parent, n.Subscript) and parent.value is use.node:
        named = isinstance(parent.index, n.Constant) and isinstance(parent.index.value, str)
        return not named and not isinstance(parent.index, n.Sequence | n.Compare)
    if isinstance(parent, n.Compare):
        return parent.operators in (("in",), ("not in",), ("is",), ("is not",))
    if isinstance(parent, n.Yield):
        return parent.delegates
    is_tested = isinstance(parent, n.For | n.Clause | n.Branch | n.Unary | n.Assert)
    is_sampled = use.given_to in ("random.sample", "random.choices")
    reads = use.given_to.rpartition(".")[2] in _READING_FUNCTIONS and "p.random" not in use.given_to
    return is_tested or is_sampled or reads or use.attribute in _READING_METHODS


def _require_plain_read(member: Member, use: Use, depth: int = 0) -> None:
    editor, statement = member.patch.edit(use.file), use.statement
    if _is_plain_read(use):
        return
    whole = use.parent if isinstance(use.parent, n.Conditional) else use.node
    name = statement.targets[0] if isinstance(statement, n.Assign) and statement.value is whole else None
    if isinstance(name, n.Name) and use.function and not depth:
        for node in walk([use.function]):
            if isinstance(node, n.Name) and node.id == name.id and node is not name:
                _require_plain_read(member, use_at(editor, node)._replace(own=use.own), depth + 1)
        return
    raise CannotFix(f"{member.line_of(use)} for more than a sample, a loop or its length")
