"""Evaluates expressions."""

from __future__ import annotations

import operator as op
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import Any

from dllint.interpreter import (
    attributes,
    calls,
    conditions,
    containers,
    definitions,
    iteration,
    names,
    statements,
    strings,
    tables,
    zeros,
)
from dllint.interpreter.bounds import LARGEST_NUMBER, LONGEST_LISTED, LONGEST_STRING
from dllint.interpreter.machine import Flow, Machine
from dllint.interpreter.strings import concatenate
from dllint.interpreter.values import (
    NONE,
    Args,
    Const,
    Frame,
    Obj,
    Value,
    const,
    constants,
    join,
    join_branches,
    number_of,
    objects,
    only_constant,
    tags_of,
)
from dllint.syntax import nodes as n

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": op.add,
    "-": op.sub,
    "*": op.mul,
    "/": op.truediv,
    "//": op.floordiv,
}
_OPERATOR_METHODS = {"+": "add", "*": "mul", "@": "matmul", "|": "or"}


def evaluate(m: Machine, node: n.Expr) -> Value:
    # Nine nodes in ten are of these four kinds, which are spared a call.
    if type(node) is n.Name:
        frame = m.frame
        return (frame.parent is not None and frame.fields.get(node.id)) or names.load(m, node)
    if type(node) is n.Attribute:
        return attributes.get_attribute(m, evaluate(m, node.value), node.attr, node)
    if type(node) is n.Call:
        return calls.evaluate_call(m, node)
    if type(node) is n.Constant:
        return zeros.written(m, m.site(node)) if node.value == 0 and type(node.value) is int else const(node.value)
    return _EVALUATORS[type(node)](m, node)


def _subscript(m: Machine, node: n.Subscript) -> Value:
    return containers.get_item(m, evaluate(m, node.value), evaluate(m, node.index), m.site(node))


def _slice(m: Machine, node: n.Slice) -> Value:
    bounds = [NONE if bound is None else evaluate(m, bound) for bound in (node.lower, node.upper, node.step)]
    made = m.obj("slice", None, tags_of(*bounds))
    made.fields.update(enumerate(bounds))
    return (made,)


def _sequence(m: Machine, node: n.Sequence) -> Value:
    if len(node.items) > LONGEST_LISTED and (table := tables.evaluate(m, node)):
        return table
    items: list[Value] = []
    loose: list[Value] = []
    for item in node.items:
        if type(item) is n.Starred:
            source = evaluate(m, item.value)
            spelled = iteration.listed(m, source)
            if spelled is None:
                loose.append(iteration.all_items(m, source, m.site(item)))
            items += spelled or ()
        else:
            items.append(evaluate(m, item))
    if loose:
        return (containers.collection(m, node.kind, join(items + loose), m.site(node)),)
    return (containers.sequence(m, node.kind, items, m.site(node)),)


def _dict(m: Machine, node: n.Dict) -> Value:
    made = m.obj("dict", m.site(node))
    for key, item in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(m, made, evaluate(m, item), None)
        else:
            containers.put(m, made, evaluate(m, key), evaluate(m, item), None)
    return (made,)


def _comprehension(m: Machine, node: n.Comprehension) -> Value:
    site = m.site(node)
    frame = m.new(Frame(m.frame.module, m.frame, None))
    frame.function, frame.first_argument = m.frame.function, m.frame.first_argument
    first = evaluate(m, node.clauses[0].iterable)
    made = m.obj(node.kind, site)
    spelled: list[Value] = []

    def is_certain() -> bool:
        return all(step.unrolled for step in takewhile(lambda step: step is not top, m.path.outwards()))

    def emit() -> Flow:
        key = None if node.key is None else evaluate(m, node.key)
        item = evaluate(m, node.element)
        if key is not None:
            containers.put(m, made, key, item, site)
        elif is_certain() and node.kind != "set":
            spelled.append(item)
        else:
            containers.add(m, made, item, site)
        return Flow.NEXT

    def filtered(depth: int, tests: tuple[n.Expr, ...]) -> Flow:
        if not tests:
            return clause(depth + 1) if depth + 1 < len(node.clauses) else emit()
        return conditions.when(m, tests[0], lambda: filtered(depth, tests[1:]))

    def body(depth: int, item: Value) -> Flow:
        statements.assign(m, node.clauses[depth].target, item)
        return filtered(depth, node.clauses[depth].conditions)

    def clause(depth: int) -> Flow:
        iterable = node.clauses[depth].iterable
        source = evaluate(m, iterable) if depth else first
        return iteration.loop(m, source, site, m.site(iterable), partial(body, depth))

    top = m.path

    def run() -> Value:
        nonlocal top
        outer, m.frame, top = m.frame, frame, m.path
        spelled.clear()
        clause(0)
        m.frame = outer
        if node.kind == "generator":
            made.in_order = None if made.fields else [*spelled]
        return join([*spelled, containers.contents(made)])

    if node.kind == "generator":
        if iteration.listed(m, first) is None:
            first = iteration.start(m, first, m.site(node.clauses[0].iterable))
        made.draw = run
    else:
        if run() and spelled:
            containers.fill(m, made, spelled)
        made.is_exact = len(first) == 1 and any((it.parent or it).is_exact for it in objects(first))
    return (made,)


def operate(m: Machine, operator: str, left: Value, right: Value, node: n.Node) -> Value:
    site, first, second = m.site(node), only_constant(left), only_constant(right)
    if first and second and (folded := _fold(operator, first.value, second.value)):
        return strings.placed_as(folded, left, right) if first.site or second.site else folded
    if not first or not second:
        if operator in ("/", "//") and not m.copied_at and not m.path.within("try", until=("call",)):
            conditions.note_divisor(m, right)
        for own, other, prefix in ((left, right, "__"), (right, left, "__r")):
            name = f"{prefix}{_OPERATOR_METHODS.get(operator)}__"
            if owners := tuple(it for it in own if type(it) is Obj and it.cls is not None and it.cls.find(name)):
                rest = tuple(atom for atom in own if atom not in owners)
                others = operate(m, operator, *((rest, right) if own is left else (left, rest)), node) if rest else ()
                return join([calls.call_method(m, owners, name, Args(site, [other])), others])
    if objects(left, *containers.KINDS) and (joined := containers.combine(m, operator, left, right, site)):
        return joined
    if modelled := m.libraries.operation(operator, left, right) or containers.combine(m, operator, left, right, site):
        if type(number := modelled[0]) is Obj and number.kind == "number":
            number.operator = operator
        return modelled
    if operator in ("+", "/") and _is_text(left + right) and strings.patterns(left + right) != ["*"]:
        return concatenate(m, [left, right], operator.strip("+"))
    if operator == "%" and first and isinstance(first.value, str):
        return strings.percent(m, first.value, right)
    made = m.obj("float" if operator == "/" and _is_number(left) else "unknown", site, tags_of(left, right))
    made.operator, made.sources = operator, (left, right)
    if operator in ("//", "*") and number_of(right) != 0:
        made.implies = (left, True, None)
    return (made,)


def _is_text(value: Value) -> bool:
    return any(isinstance(atom, Const) and isinstance(atom.value, str) for atom in value) or bool(objects(value, "str"))


def _is_number(value: Value) -> bool:
    return len(objects(value, "positive", "option")) + sum(type(it) is int for it in constants(value)) == len(value)


def _fold(operator: str, left: object, right: object) -> Value:
    if isinstance(left, str) and isinstance(right, str):
        return const(left + right) if operator == "+" and len(left + right) < LONGEST_STRING else ()
    if not (isinstance(left, int | float) and isinstance(right, int | float) and operator in _ARITHMETIC):
        return ()
    if max(abs(left), abs(right)) > LARGEST_NUMBER or (operator in ("/", "//") and not right):
        return ()
    return const(_ARITHMETIC[operator](left, right))


def _operation(m: Machine, node: n.Operation) -> Value:
    value = evaluate(m, node.operands[0])
    for at, operator in enumerate(node.operators, 1):
        value = operate(m, operator, value, evaluate(m, node.operands[at]), node)
    return value


def _unary(m: Machine, node: n.Unary) -> Value:
    if node.operator == "not":
        return conditions.as_bool(m, evaluate(m, node.operand), negated=True)
    value = evaluate(m, node.operand)
    if node.operator == "await":
        return value
    number = only_constant(value)
    if node.operator == "-" and number and isinstance(number.value, int | float):
        return const(-number.value)
    return m.unknown(value)


def _conditional(m: Machine, node: n.Conditional) -> Value:
    results: list[Value] = []

    def run(chosen: n.Expr) -> Flow:
        results.append(evaluate(m, chosen))
        return Flow.NEXT

    conditions.when(m, node.test, partial(run, node.body), partial(run, node.orelse))
    return join_branches(results)


def _walrus(m: Machine, node: n.Walrus) -> Value:
    value = evaluate(m, node.value)
    names.bind(m, node.target.id, value)
    return value


def _yield(m: Machine, node: n.Yield) -> Value:
    value = NONE if node.value is None else evaluate(m, node.value)
    m.frame.results.append(iteration.items_of(m, value, m.site(node.value or node)) if node.delegates else value)
    m.yielded_at = m.path
    if m.at_yield:
        m.at_yield[-1](m.frame.results[-1])
    return m.unknown()


_EVALUATORS: dict[type[n.Expr], Callable[[Machine, Any], Value]] = {
    n.OtherLiteral: lambda m, node: m.unknown(kind="str" if node.kind == "bytes" else node.kind),
    n.FString: lambda m, node: concatenate(m, [evaluate(m, part) for part in node.parts]),
    n.Subscript: _subscript,
    n.Slice: _slice,
    n.Starred: lambda m, node: evaluate(m, node.value),
    n.Sequence: _sequence,
    n.Dict: _dict,
    n.Comprehension: _comprehension,
    n.Operation: _operation,
    n.Unary: _unary,
    n.Boolean: lambda m, node: conditions.boolean(m, node),
    n.Compare: lambda m, node: conditions.compare(m, node),
    n.Conditional: _conditional,
    n.Walrus: _walrus,
    n.Yield: _yield,
    n.Lambda: lambda m, node: (definitions.make_function(m, node),),
}
