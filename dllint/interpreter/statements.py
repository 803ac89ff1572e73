"""Runs statements. Where a test cannot be decided, every branch is run and their effects are merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

from dllint.interpreter import (
    attributes,
    calls,
    conditions,
    container_methods,
    containers,
    counters,
    definitions,
    exceptions,
    expressions,
    forms,
    iteration,
    managers,
    modules,
    names,
    patterns,
    sweeps,
)
from dllint.interpreter.machine import RAISES, Flow, Machine, Raised
from dllint.interpreter.values import (
    ANY,
    NONE,
    Args,
    Const,
    Exit,
    Obj,
    Step,
    Value,
    external,
    join,
    objects,
)
from dllint.syntax import nodes as n


def run_top_level(m: Machine, block: Iterable[n.Stmt]) -> None:
    for statement in block:
        outer, m.path = m.path, Step(m.path, "statement", m.site(statement), m.clock)
        run_block(m, (statement,))
        m.path = outer


def run_block(m: Machine, block: Iterable[n.Stmt]) -> Flow:
    for statement in block:
        m.steps_left -= 1
        m.statement = statement
        flow = _RUNNERS[type(statement)](m, statement)
        if flow is not None and flow is not Flow.NEXT:
            return flow
    return Flow.NEXT


def assign(m: Machine, target: n.Expr, value: Value) -> None:
    if type(target) is n.Name:
        names.bind(m, target.id, value)
    elif type(target) is n.Attribute:
        attributes.set_attribute(m, expressions.evaluate(m, target.value), target.attr, value)
    elif isinstance(target, n.Subscript):
        container, index = expressions.evaluate(m, target.value), expressions.evaluate(m, target.index)
        containers.set_item(m, container, index, value, m.site(m.statement))
    elif isinstance(target, n.Sequence):
        starred = next((at for at, item in enumerate(target.items) if isinstance(item, n.Starred)), None)
        parts = iteration.unpack(m, value, len(target.items), starred, m.site(target))
        for item, part in zip(target.items, parts, strict=True):
            assign(m, item.value if isinstance(item, n.Starred) else item, part)


def _expression(m: Machine, node: n.ExprStmt) -> Flow | None:
    if type(node.value) is n.Constant:
        return None
    value = expressions.evaluate(m, node.value)
    if len(value) == 1 and type(value[0]) is Obj and value[0].kind == "exit":
        _note_exit(m, "raise")
        return Flow.QUIT
    return None


def _note_exit(m: Machine, kind: Literal["break", "continue", "return", "raise"]) -> None:
    body = m.path
    while body.outer is not None and body.kind in ("branch", "try", "statement"):
        body = body.outer
    if not m.frame.module.is_model:
        body.exits += (Exit(kind, m.path, m.tick()),)
        if kind == "raise" and m.path.kind == "branch":
            _note_refusal(m, m.path)


def _note_refusal(m: Machine, branch: Step) -> None:
    if not m.copied_at:
        m.refusals.append(branch)


def _assign(m: Machine, node: n.Assign) -> Flow | None:
    if node.value is not None:
        if type(node.value) is n.Operation and forms.adds_to(node.value, node.targets[0]):
            value = _lengthened(m, node.value)
        else:
            value = expressions.evaluate(m, node.value)
        if type(node.value) is n.Call:
            if len(value) == 1 and type(value[0]) is Obj and value[0].name == RAISES and m.path.within("try"):
                return Flow.RAISE
            conditions.note_asked(m, node.value, value)
        for target in node.targets:
            assign(m, target, value)
    return None


def _lengthened(m: Machine, node: n.Operation) -> Value:
    """The `items + more` of `items = items + more`. In a loop, the new list stands for one that has grown all along."""
    old, more = (expressions.evaluate(m, operand) for operand in node.operands)
    value = expressions.operate(m, "+", old, more, node)
    earlier, added = objects(old, "list"), objects(more, "list")
    for made in objects(value, "list") if earlier and added and m.path.within("loop") and not m.copied_at else ():
        made.born = min(it.born for it in earlier)
        m.record("add", made, ANY, join(map(containers.contents, added)), m.site(node))
    return value


def _augmented(m: Machine, node: n.AugAssign) -> None:
    old, operand = expressions.evaluate(m, node.target), expressions.evaluate(m, node.value)
    if node.operator == "+" and (lists := objects(old, "list")):
        items = iteration.all_items(m, operand, m.site(node))
        for extended in lists:
            containers.add(m, extended, items, m.site(node))
    elif node.operator == "|" and len(dicts := objects(old, "dict")) == len(old):
        for updated in dicts:
            containers.update(m, updated, operand, m.site(node))
    elif node.operator == "+" and all(type(it) is Obj and it.cls and it.cls.find("__iadd__") for it in old):
        assign(m, node.target, calls.call_method(m, old, "__iadd__", Args(m.site(node), [operand])))
    elif all(isinstance(atom, Const) for atom in old) and not isinstance(node.target, n.Name):
        assign(m, node.target, m.unknown(operand, kind="number"))  # a counter, which later calls would see changed
    elif (result := expressions.operate(m, node.operator, old, operand, node)) != old:
        assign(m, node.target, result)


def _delete(m: Machine, node: n.Delete) -> None:
    for target in node.targets:
        if isinstance(target, n.Attribute):
            attributes.set_attribute(m, expressions.evaluate(m, target.value), target.attr, ())
        elif isinstance(target, n.Subscript):
            index = expressions.evaluate(m, target.index)
            for container in objects(containers.as_dicts(m, expressions.evaluate(m, target.value)), "dict", "list"):
                if not container_methods.pop_known(m, container, index, m.site(node)):
                    containers.remove(m, container, index, m.site(node))


def _return(m: Machine, node: n.Return) -> Flow:
    value = NONE if node.value is None else expressions.evaluate(m, node.value)
    if not (m.frame.scope and m.frame.scope.yields):
        m.frame.results.append(value)
    if m.path.kind != "call":
        _note_exit(m, "return")
    return Flow.RETURN


def _raise(m: Machine, node: n.Raise) -> Flow:
    if m.copied_at and (raised := expressions.evaluate(m, node.exception) if node.exception else m.handling()):
        m.raised.append(Raised(raised, m.site(node), m.path))
    _note_exit(m, "raise")
    return Flow.RAISE


def _assert(m: Machine, node: n.Assert) -> Flow | None:
    """One that fails rules out the branch that it is in. Elsewhere it is likelier that we have missed something."""
    decision = conditions.decide(m, node.test)
    decision.assume(True)
    if decision.truth is None:
        _note_refusal(m, decision.step(False))
    if decision.truth is not False:
        return None
    if m.path.kind == "branch":
        return Flow.RAISE
    if not m.copied_at:
        m.failed_assertions.append(m.step("statement", m.site(node)))
        # One that only asks whether a setting is filled in may be met by an override that we have not seen.
        if isinstance(node.test, n.Compare) and node.test.operators in (("==",), ("in",)):
            m.note_error(m.site(node))
    return None


def _keyword(m: Machine, node: n.Keyword) -> Flow:
    if node.kind == "pass":
        return Flow.NEXT
    _note_exit(m, node.kind)
    return Flow.BREAK if node.kind == "break" else Flow.CONTINUE


def _if(m: Machine, node: n.If) -> Flow:
    actions: list[Callable[[], Flow]] = []
    refused: tuple[conditions.Decision, ...] = ()
    # Whether a child that imports the script takes an earlier branch.
    is_past_child = has_child_left = False
    for branch in node.branches:
        decision = conditions.decide(m, branch.test)
        if decision.truth is False:
            is_past_child |= decision.truth_in_child is True
            has_child_left |= decision.truth_in_child is True and type(branch.body[-1]) is n.Return
            continue
        is_guard = is_past_child or decision.truth_in_child is False
        if decision.truth and not actions:
            return _branch(m, node, branch.body, decision, (), is_guard)
        actions.append(partial(_branch, m, node, branch.body, decision, refused, is_guard))
        if decision.truth:
            break
        refused = (*(refused if decision.is_about_choices else refused[-3:]), decision)
    else:
        if not actions:
            if has_child_left and m.path.kind == "call":
                m.path = m.step("guard", m.site(node))  # until the function ends
            return _branch(m, node, node.orelse, None, (), is_past_child)
        actions.append(partial(_branch, m, node, node.orelse, None, refused, is_past_child))
    return m.alternatives(actions)


def _branch(
    m: Machine,
    node: n.If,
    body: tuple[n.Stmt, ...],
    taken: conditions.Decision | None,
    refused: tuple[conditions.Decision, ...],
    is_guard: bool,
) -> Flow:
    for other in refused:
        if other.is_ruled_out(False):
            return Flow.RAISE
        other.assume(False)
    if refused and taken is not None and taken.is_ruled_out(True):
        return Flow.RAISE
    if not body:
        return Flow.NEXT
    if taken is not None:
        taken.assume(True)
    outer = m.path
    if is_guard:
        m.path = m.step("guard", m.site(node))
    elif doubt := (taken if taken is not None and taken.truth is None else refused[-1] if refused else None):
        m.path = doubt.step(doubt is taken)
    flow = run_block(m, body)
    m.path = outer
    return flow


def _round(m: Machine, body: tuple[n.Stmt, ...], is_last: bool) -> Flow:
    """The one round of a loop that is not unrolled is its last."""
    began = m.clock
    flow = run_block(m, body)
    if m.departures:
        m.rejoin(began, Flow.CONTINUE)
    if is_last and flow <= Flow.CONTINUE:
        m.libraries.going_round(m.path)
    if is_last and m.departures:
        m.rejoin(began, Flow.BREAK)
    return Flow.NEXT if flow is Flow.CONTINUE or (is_last and flow is Flow.BREAK) else flow


def _for(m: Machine, node: n.For) -> Flow:
    def body(item: Value) -> Flow:
        m.statement = node
        assign(m, node.target, item)
        return _round(m, node.body, is_last=m.path is not outer and not m.path.unrolled)

    source = expressions.evaluate(m, node.iterable)
    if iteration.listed(m, source) is None:
        counters.widen(m, node.body)
    outer, began = m.path, m.clock
    flow = iteration.loop(m, source, m.site(node), m.site(node.iterable), body)
    if m.departures:
        m.rejoin(began, Flow.BREAK)
    if flow is Flow.NEXT and node.orelse:
        return m.alternatives([lambda: run_block(m, node.orelse), None])
    return Flow.NEXT if flow is Flow.BREAK else flow


def _while(m: Machine, node: n.While) -> Flow:
    counters.widen(m, node.body)
    with m.inside(m.step("loop", m.site(node))):
        m.path.test = conditions.decide(m, node.test).value
        m.alternatives([lambda: _round(m, node.body, is_last=True), None])
        sweeps.after_while(m, m.path)
    return Flow.NEXT


def _try(m: Machine, node: n.Try) -> Flow:
    step, earlier, kinds = m.step("try", m.site(node)), len(m.raised), dict[n.Handler, Value]()
    for handler in node.handlers:
        caught = expressions.evaluate(m, handler.caught) if handler.caught else external("builtins.BaseException")
        kinds[handler] = join([caught, *(containers.contents(group) for group in objects(caught, "tuple"))])
        # Only a copied process follows an exception that is raised again.
        if m.copied_at or not forms.may_raise_again(handler):
            step.catches += kinds[handler]
    with m.inside(step), m.noting_overwritten() as before:
        flow = run_block(m, node.body)
    reaching = exceptions.handed_to(kinds, m.raised[earlier:], step)

    def handle(handler: n.Handler) -> Flow:
        m.take_in(before)
        known, outer, frame = reaching.get(handler, ()), m.handling, m.frame
        m.handling = lambda: known
        if handler.name is not None:
            names.bind(m, name := handler.name.id, known + m.gap("it is a caught exception", m.site(handler)))
            # A test of the name may have ruled some out.
            m.handling = lambda: tuple(it for it in known if it in frame.fields.get(name, known))
        with m.inside(m.step("branch", m.site(handler))):
            ending = run_block(m, handler.body)
        m.handling = outer
        return ending

    def succeed() -> Flow:
        return run_block(m, node.orelse) if flow is Flow.NEXT else flow

    # A fallback for a missing library would only blur what the imported names mean.
    only_imports = all(isinstance(statement, n.Import | n.ImportFrom) for statement in node.body)
    handlers = node.handlers if not only_imports or _falls_back_to_import(node) else ()
    ending = m.alternatives([succeed, *(partial(handle, handler) for handler in handlers)])
    final = run_block(m, node.final)
    return ending if final is Flow.NEXT else final


def _falls_back_to_import(node: n.Try) -> bool:
    """Whether the handlers import too, so that they may hold the spelling that we can resolve."""
    return any(
        isinstance(statement, n.Import | n.ImportFrom) for handler in node.handlers for statement in handler.body
    )


def _match(m: Machine, node: n.Match) -> Flow:
    subject = expressions.evaluate(m, node.subject)
    m.note_selecting(m.site(node.subject), subject)

    def run(case: n.Case, captured: patterns.Captures, is_certain: bool) -> Flow:
        for at, name in enumerate(case.binds):
            names.bind(m, name.id, captured.get(at) or m.unknown(subject))
        with m.inside(m.path if is_certain else m.step("branch", m.site(case))):
            body = partial(run_block, m, case.body)
            return body() if case.guard is None else conditions.when(m, case.guard, body)

    actions: list[Callable[[], Flow]] = []
    left = subject
    for case in node.cases:
        may_match, captured, unmatched = patterns.match(m, case, left)
        left = unmatched if case.guard is None else left
        if may_match:
            actions.append(partial(run, case, captured, not (actions or left)))
        if not left:
            return m.alternatives(actions)
    return m.alternatives([*actions, None])


_RUNNERS: dict[type[n.Stmt], Callable[[Machine, Any], Flow | None]] = {
    n.ExprStmt: _expression,
    n.Assign: _assign,
    n.AugAssign: _augmented,
    n.Delete: _delete,
    n.Return: _return,
    n.Raise: _raise,
    n.Assert: _assert,
    n.Keyword: _keyword,
    n.Declare: lambda m, node: None,
    n.If: _if,
    n.For: _for,
    n.While: _while,
    n.With: lambda m, node: managers.run_with(m, node),
    n.Try: _try,
    n.Match: _match,
    n.Import: lambda m, node: modules.run_import(m, node),
    n.ImportFrom: lambda m, node: modules.run_import_from(m, node),
    n.FunctionDef: lambda m, node: definitions.define_function(m, node),
    n.ClassDef: lambda m, node: definitions.define_class(m, node),
}
