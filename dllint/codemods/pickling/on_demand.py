"""Worker code that opens a handle where it is missing, so that a new process need only forget the parent's."""

from __future__ import annotations

from collections.abc import Collection

from dllint.codemods import scopes
from dllint.codemods.refactoring.effects import effects_of
from dllint.codemods.refactoring.members import Member, Use, is_none, use_at
from dllint.codemods.refactoring.tracing import Mention
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# The mentions by which worker code makes the value on demand, each with its tests.
Openings = dict[n.Expr, list[n.Expr]]
_EMPTY = ("{}", "dict()", "[]", "OrderedDict()")


def addition(use: Use) -> tuple[n.Expr | None, n.Expr] | None:
    """The key and the value, where the use is `this.append(value)` or `this[key] = value`."""
    outer = use.outer
    call = outer.parent if outer else None
    if use.attribute == "append" and isinstance(call, n.Call) and len(call.args) == 1:
        return None, call.args[0].value
    if outer and isinstance(outer.node, n.Subscript) and isinstance(call, n.Assign) and call.value:
        return (outer.node.index, call.value) if outer.node in call.targets else None
    return None


def guards_of(member: Member) -> list[n.Expr]:
    """The tests by which worker code makes the value where it is missing."""
    return list(dict.fromkeys(test for tests in _openings(member).values() for test in tests))


def _openings(member: Member) -> Openings:
    making = [use for use in member.stores if not is_none(use.assigned)] + list(filter(addition, member.reads))
    found = {}
    for use in making:
        if use.function and use.function_name in member.worker_methods and member.is_in_class(use):
            calls = [call for call in member.uses_of(use.function_name) if member.is_in_class(call)]
            if tests := _guards(member, use) or [test for call in calls for test in _guards(member, call)]:
                found[use.node] = tests
    return found


def _guards(member: Member, use: Use) -> list[n.Expr]:
    tests = [outer.test for outer in use.chain if isinstance(outer, n.Branch)]
    for statement in use.function.scope.statements if use.function else ():
        if isinstance(statement, n.If) and statement.end < use.node.start:
            tests += [branch.test for branch in statement.branches if isinstance(branch.body[-1], n.Return)]
    found = [test for test in tests if _missing_state(member, test)]
    return found or (_look_ups(member, use) if addition(use) else [])


def _look_ups(member: Member, adding: Use) -> list[n.Expr]:
    """The `table.get(key)` before an `if` that adds to the table, or the `table[key]` whose KeyError does so."""
    earlier = [it for it in member.reads if it.function is adding.function and it.node.end < adding.node.start]
    for outer in reversed(adding.chain):
        if isinstance(outer, n.Branch):
            return [it.node for it in earlier if it.attribute == "get" and _finds_it_missing(outer.test, it)]
        if isinstance(outer, n.Handler) and outer.caught and dotted_name(outer.caught) == "KeyError":
            return [it.node for it in earlier if isinstance(it.parent, n.Subscript)]
    return []


def _finds_it_missing(test: n.Expr, getting: Use) -> bool:
    """Whether the test is `found is None` or `not found`, of what `found = table.get(key)` gave."""
    if isinstance(test, n.Compare) and test.operators in (("is",), ("==",)) and is_none(test.operands[1]):
        subject = test.operands[0]
    elif isinstance(test, n.Unary) and test.operator == "not":
        subject = test.operand
    else:
        return False
    call, statement = getting.chain[-2], getting.statement
    kept_as = statement.targets if isinstance(statement, n.Assign) and statement.value is call else ()
    return subject is call or (isinstance(subject, n.Name) and subject.id in map(dotted_name, kept_as))


def fresh_state(member: Member) -> dict[str, str | None]:
    """What the attribute and those in its guards hold before anything is opened. None stands for nothing at all."""
    openings = _openings(member)
    guarding = _state_in_guards(member, openings)
    _require_repeatable(member, openings, guarding)
    state = {member.key: _unopened(member, member.name) or "", **guarding}
    if state[member.key] == "":
        raise CannotFix(f"what `{member.name}` holds before anything is opened is not known")
    if state[member.key] in _EMPTY and any(addition(it) and it.node not in openings for it in member.reads):
        raise CannotFix(f"`{member.name}` also holds items that workers would not put back")
    return state


def require_repeatable(member: Member) -> None:
    """The code that opens it will run a second time, so it must not add to any state that is kept."""
    openings = _openings(member)
    _require_repeatable(member, openings, _state_in_guards(member, openings))


def _state_in_guards(member: Member, openings: Openings) -> dict[str, str | None]:
    return {
        name: code for tests in openings.values() for it in tests for name, code in _missing_state(member, it).items()
    }


def _require_repeatable(member: Member, openings: Openings, guarding: Collection[str]) -> None:
    for it in scopes.own_attributes(_opening_code(member, openings)):
        if it.attr not in (member.name, *guarding) and _accumulates(Mention(member.editor, it)):
            raise CannotFix(f"the code that opens it also changes `{it.attr}`, and would do so again")


def opens_alike(member: Member) -> bool:
    """Whether the code that opens it draws no numbers, and nothing else changes the attributes that it uses or sets."""
    openings = _openings(member)
    code = _opening_code(member, openings)
    names = {it.attr for it in scopes.own_attributes(code)} - {member.name, *_state_in_guards(member, openings)}
    for use in (it for name in sorted(names) for it in member.uses_of(name) if it.function_name != "__init__"):
        is_inside = use.file == member.editor.file and any(scopes.contains(it, use.node) for it in code)
        if not is_inside and (use.is_stored or Mention(member.patch.edit(use.file), use.node).changes_it):
            return False
    return not effects_of(member.editor).of_nodes(list(walk(code)), ()).draws


def _opening_code(member: Member, openings: Openings) -> list[n.Node]:
    """The branches that run where it is missing, and the methods that they leave the opening to."""
    editor, code = member.editor, list[n.Node]()
    for node, tests in openings.items():
        function = use_at(editor, node).function
        branches = [it for test in tests if isinstance(it := editor.parent(test), n.Branch)]
        branches = [it for it in branches if not isinstance(it.body[-1], n.Return) or scopes.contains(it, node)]
        is_inside = any(scopes.contains(it, node) for it in branches)
        code += [*branches, *([] if is_inside or not function else [function])]
    return code


def _accumulates(mention: Mention) -> bool:
    """Setting an item or an attribute a second time does no harm."""
    use = mention.use
    return mention.changes_it and (isinstance(use.statement, n.AugAssign) or not (use.outer and use.outer.is_stored))


def _missing_state(member: Member, test: n.Expr) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for node in walk([test]):
        if isinstance(node, n.Call) and dotted_name(node.func) in ("hasattr", "getattr") and len(node.args) > 1:
            if isinstance(name := node.args[1].value, n.Constant):
                found[str(name.value)] = None
        elif isinstance(node, n.Attribute) and dotted_name(node.value) == "self":
            changes = (use for use in member.uses_of(node.attr) if use.is_stored or addition(use))
            if any(use.function_name != "__init__" for use in changes) and (code := _unopened(member, node.attr)):
                found[node.attr] = code
    return found


def _unopened(member: Member, name: str) -> str | None:
    """Code for what an attribute holds before anything is opened, where that is known."""
    uses = member.uses_of(name)
    stores = [use for use in uses if use.assigned] if all(use.file == member.editor.file for use in uses) else []
    is_filled = any(map(addition, uses))
    first = [use for use in stores if use.function_name == "__init__" and not (is_filled and is_none(use.assigned))]
    start = next((use.assigned for use in first or (stores if is_filled else ())), None)
    code = member.editor.code(start) if start else "" if is_filled else "None"
    if code.startswith(("[None] *", "[None for ")):
        return f"[None] * len(self.{name})"
    return code if code in ("None", "False", *_EMPTY) else None
