"""Whether workers may already take different items of a stream, in a way that the analysis did not recognise."""

from __future__ import annotations

import re

from dllint.analysis.queries.streams import Unsharded
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Patch
from dllint.codemods.refactoring.expressions import called_name, calls_in
from dllint.codemods.refactoring.synchronised import synchronised
from dllint.codemods.refactoring.tracing import Mention, mentions_at, reads_of, trace
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Bound, Function, Site
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

# Calls that take the worker's number without choosing items by it.
_CHOOSES_NOTHING = re.compile(r"(?i).*seed.*|default_rng|Random\w*|Generator|print|info|debug|warning|sleep|set_device")


def require_undivided(patch: Patch, found: Unsharded, functions: set[Site]) -> None:
    """Dividing a stream twice loses most of it. `functions` are those that run while it is iterated."""
    loader = found.loader
    if any(not called_name(call).endswith(("Lock", "Event")) for _, call in synchronised(patch, loader)):
        raise CannotFix("its workers share a counter or a queue, through which they may divide it already")
    numbers = []
    classes = [cls.site for cls in (found.stream.dataset.cls.order)] if found.stream.dataset.cls else []
    inits = [it.site for it in loader.given.get("worker_init_fn", ()) if isinstance(it, Function)]
    for file, function in {*functions, *classes, *inits}:
        editor = patch.edit(file)
        for call in calls_in([function]):
            if called_name(call) == "get_worker_info":
                asked = (it.use for it in trace([Mention(editor, call)]) if not it.steps)
                numbers += mentions_at(patch, (it.outer for it in asked if it.outer and it.attribute == "id"))
            elif called_name(call) == "current_process":
                numbers.append(Mention(editor, call))
    for atom in loader.given.get("worker_init_fn", ()):
        init = atom.function if isinstance(atom, Bound) else atom
        if isinstance(init, Function) and init.node.params[isinstance(atom, Bound) :]:
            editor, name = patch.edit(init.site.file), init.node.params[isinstance(atom, Bound)].name
            numbers += reads_of(Variable(editor, init.node, name))
    if any(_may_choose(it, 0) for it in trace(numbers) if not it.steps):
        raise CannotFix("it acts on the worker's number, and so may be divided already")


def _may_choose(number: Mention, depth: int) -> bool:
    """Whether an expression that is worked out from the worker's number may decide which items are taken."""
    editor, statement = number.editor, number.use.statement
    around = [it for it in number.use.chain if scopes.contains(statement, it)]
    if any(_CHOOSES_NOTHING.fullmatch(called_name(it)) for it in around) or number.use.is_stored:
        return False
    if isinstance(statement, n.If):
        return not all(map(_only_reports, (*statement.branches[0].body, *statement.orelse)))
    if not isinstance(statement, n.Assign) or statement.value is None or depth > 3:
        # What is yielded may be labelled with it.
        return not all(isinstance(it, n.ExprStmt | n.Yield | n.Sequence | n.Dict) for it in around)
    if any(isinstance(it, n.Subscript) for it in (*around, *statement.targets)):
        return True
    return any(_may_choose(it, depth + 1) for it in trace([Mention(editor, statement.value)], parts=True)[1:])


def _only_reports(statement: n.Stmt) -> bool:
    return isinstance(statement, n.ExprStmt) and _CHOOSES_NOTHING.fullmatch(called_name(statement.value)) is not None
