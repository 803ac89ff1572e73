"""Decides tests where it can, and where it cannot, remembers in each branch which way the test went."""

from __future__ import annotations

import operator as op
from collections.abc import Callable, Iterable
from typing import Any

from dllint.interpreter import bounds, calls, choices, classes, containers, expressions, iteration, names
from dllint.interpreter.machine import Flow, Machine
from dllint.interpreter.values import (
    ABSENT,
    COMPARED_BY_LIBRARIES,
    FALSE,
    FALSE_IN_MAIN,
    MAIN_NAME,
    TRUE,
    TRUE_IN_MAIN,
    Args,
    Atom,
    Class,
    Const,
    External,
    Function,
    Holder,
    Obj,
    Step,
    Value,
    const,
    constants,
    join,
    objects,
    only_constant,
    present,
    tags_of,
)
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": op.eq,
    "!=": op.ne,
    "<": op.lt,
    "<=": op.le,
    ">": op.gt,
    ">=": op.ge,
    "is": op.eq,
    "is not": op.ne,
    "in": lambda part, whole: part in whole,
    "not in": lambda part, whole: part not in whole,
}
_BUILTIN_TYPES = frozenset(f"builtins.{name}" for name in "dict list tuple str int float bool NoneType".split())
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


def agreed(answers: Iterable[bool | None]) -> bool | None:
    distinct = set(answers)
    return distinct.pop() if len(distinct) == 1 else None


def _learn(m: Machine, value: Value, holds: bool) -> None:
    for atom in value:
        if type(atom) is Const or m.assumptions.holds(atom) is not None:
            continue
        m.store(m.assumptions, (atom, "true"), TRUE if holds else FALSE)
        if type(atom) is not Obj:
            continue
        atom.tested = True
        if atom.implies:
            subject, when_true, when_false = atom.implies
            if (implied := when_true if holds else when_false) is not None:
                _learn(m, subject, implied)
        elif atom.operator in ("in", "not in") and len(atom.sources) == 2:
            choices.learn(m, atom.sources[0], atom.sources[1], holds == (atom.operator == "in"))
        elif atom.kind == "test":
            for subject_atom in atom.default:
                m.store(m.assumptions, (subject_atom, "none"), TRUE if holds == (atom.name == "is") else FALSE)


def note_divisor(m: Machine, divisor: Value) -> None:
    """The program stops at a division where one of the divisor's factors is 0."""
    if len(divisor) == 1 and type(factor := divisor[0]) is Obj:
        if factor.kind == "option" or factor.parent is not None:
            m.store(m.assumptions, (factor, "divisor"), TRUE)
        for operand in factor.sources if factor.operator == "*" else ():
            note_divisor(m, operand)


class Decision:
    """A test, evaluated once."""

    __slots__ = ("_m", "_parts", "is_about_choices", "test", "truth", "value")

    def __init__(self, m: Machine, test: n.Expr, value: Value, parts: list[Decision]) -> None:
        self._m, self.test, self.value, self._parts = m, test, value, parts
        self.truth = m.assumptions.holds(value[0]) if len(value) == 1 else m.assumptions.truth(value)
        self.is_about_choices = self.truth is None and choices.is_about_choices(m, value)
        if m.copied_at and not parts:
            m.note_survey(value, m.site(test))

    def is_ruled_out(self, holds: bool) -> bool:
        """An `elif` chain's tests are all evaluated before any is assumed, and may then leave an option no value."""
        return self.is_about_choices and choices.outcome(self._m, self.value) is (not holds)

    @property
    def truth_in_child(self) -> bool | None:
        """Its truth where a child process imports the script, whose `__name__` is then another."""
        if not self._parts:
            return not self.truth if self.value in (TRUE_IN_MAIN, FALSE_IN_MAIN) else self.truth
        answers = [part.truth_in_child for part in self._parts]
        if type(self.test) is not n.Boolean:
            return None if answers[0] is None else not answers[0]
        decisive = self.test.operator == "or"
        if decisive in answers:
            return decisive
        return agreed(answers) if len(answers) == len(self.test.operands) else None

    def step(self, holds: bool) -> Step:
        """For the code that runs only if the test goes this way."""
        step = self._m.step("branch", self._m.site(self.test))
        step.over, step.holds = self.value, holds
        return step

    def assume(self, holds: bool) -> None:
        if self.truth is not None:
            return
        m, test = self._m, self.test
        if not self._parts:
            _learn(m, self.value, holds)
            _narrow(m, _asked(m, self.value) or test, holds)
        elif type(test) is n.Boolean:
            open_parts = [part for part in self._parts if part.truth is None]
            if holds == (test.operator == "and") or len(open_parts) == 1:
                for part in open_parts:
                    part.assume(holds)
        else:
            self._parts[0].assume(not holds)


def note_asked(m: Machine, call: n.Call, answer: Value) -> None:
    """After `is_list = isinstance(data, list)`, a test of `is_list` tells about `data`."""
    if type(call.func) is n.Name and type(subject := _isinstance_subject(call)) is n.Name:
        for test in objects(answer, "test"):
            test.asked = call, m.frame.fields.get(subject.id, ())


def _asked(m: Machine, answer: Value) -> n.Call | None:
    """Where the variable that it asked about still holds the same."""
    if len(answer) != 1 or type(answer[0]) is not Obj or answer[0].asked is None:
        return None
    call, held = answer[0].asked
    return call if m.frame.fields.get(dotted_name(call.args[0].value)) is held else None


def _narrow(m: Machine, test: n.Expr, holds: bool) -> None:
    """Drop the alternatives of a variable or field that the test has ruled out."""
    if type(test) is n.Call and dotted_name(test.func) == "hasattr":
        _narrow_presence(m, test, holds)
        return
    target = test
    if type(test) is n.Compare and len(test.operators) == 1 and type(test.operands[1]) is n.Constant:
        target = test.operands[0]
    elif type(test) is n.Call:
        target = _isinstance_subject(test) or _affix_subject(test) or test
    holder: Holder
    if type(target) is n.Name:
        holder, key = names.frame_of(m, target.id), target.id
    elif type(target) is n.Attribute and type(target.value) is n.Name:
        owner = m.frame.fields.get(target.value.id, ())
        if len(owner) != 1 or type(owner[0]) is not Obj:
            return
        holder, key = owner[0], target.attr
    else:
        return
    old = holder.fields.get(key, ())
    if holds and type(test) is n.Call and _isinstance_subject(test) and dotted_name(kind := test.args[1].value):
        for unknown in objects(old, "unknown"):
            unknown.taken_for = expressions.evaluate(m, kind)
    if len(old) > 1:
        kept = tuple([atom for atom in old if atom is ABSENT or _outcome(m, test, target, atom) is not (not holds)])
        if 0 < len(kept) < len(old):
            m.store(holder, key, kept)


def _narrow_presence(m: Machine, test: n.Call, holds: bool) -> None:
    """After `hasattr(owner, "name")`, a field that is set on some paths only is either there or not."""
    owner, name = (it.value for it in test.args) if len(test.args) == 2 else (None, None)
    if (
        isinstance(owner, n.Name)
        and isinstance(name, n.Constant)
        and len(value := m.frame.fields.get(owner.id, ())) == 1
    ):
        for holder in objects(value, "instance"):
            if ABSENT in (old := holder.fields.get(name.value, ())):
                m.store(holder, name.value, present(old) if holds else ())


def _outcome(m: Machine, test: n.Expr, target: n.Expr, atom: Atom) -> bool | None:
    """Of the test, where its target is this atom."""
    if target is test:
        return m.assumptions.holds(atom)
    if isinstance(test, n.Compare):
        return _compare(m, test.operators[0], atom, expressions.evaluate(m, test.operands[1])[0])
    assert isinstance(test, n.Call)
    if isinstance(test.func, n.Attribute):
        is_text = isinstance(atom, Const) and isinstance(atom.value, str)
        given = Args(m.site(test), [expressions.evaluate(m, test.args[0].value)])
        return m.assumptions.truth(calls.call_method(m, (atom,), test.func.attr, given)) if is_text else None
    asks = classes.is_instance if dotted_name(test.func) == "isinstance" else classes.is_subclass
    return asks(m, atom, expressions.evaluate(m, test.args[1].value))


def decide(m: Machine, test: n.Expr) -> Decision:
    if type(test) is n.Unary and test.operator == "not":
        inner = decide(m, test.operand)
        return Decision(m, test, as_bool(m, inner.value, negated=True), [inner])
    if type(test) is n.Boolean:
        decisive, parts = test.operator == "or", []
        for operand in test.operands:
            parts.append(decide(m, operand))
            if parts[-1].truth is decisive:
                return Decision(m, test, _answer(m, decisive), parts)
        answer = _answer(m, agreed(part.truth for part in parts), *(part.value for part in parts))
        if type(answer[0]) is Obj:
            answer[0].operator = test.operator
        return Decision(m, test, answer, parts)
    value = expressions.evaluate(m, test)
    if m.copied_at and type(test) is not n.Compare:
        m.note_selecting(m.site(test), value)
    return Decision(m, test, value, [])


def _isinstance_subject(test: n.Expr) -> n.Expr | None:
    if isinstance(test, n.Call) and isinstance(test.func, n.Name) and test.func.id in ("isinstance", "issubclass"):
        return test.args[0].value if len(test.args) == 2 else None
    return None


def _affix_subject(test: n.Call) -> n.Expr | None:
    is_plain = len(test.args) == 1 and isinstance(test.args[0].value, n.Constant)
    is_affix = isinstance(test.func, n.Attribute) and test.func.attr in ("startswith", "endswith")
    return test.func.value if is_plain and is_affix and isinstance(test.func, n.Attribute) else None


def when(m: Machine, test: n.Expr, then: Callable[[], Flow], otherwise: Callable[[], Flow] = lambda: Flow.NEXT) -> Flow:
    decision = decide(m, test)
    if decision.truth is not None:
        action = then if decision.truth else otherwise
        if decision.truth_in_child is not (not decision.truth):
            return action()
        with m.inside(m.step("guard", m.site(test))):
            return action()

    def run(holds: bool) -> Flow:
        decision.assume(holds)
        outer, m.path = m.path, decision.step(holds)
        flow = then() if holds else otherwise()
        m.path = outer
        return flow

    return m.alternatives([lambda: run(True), lambda: run(False)])


def _answer(m: Machine, answer: bool | None, *sources: Value) -> Value:
    return m.unknown(*sources, kind="test") if answer is None else TRUE if answer else FALSE


def as_bool(m: Machine, value: Value, negated: bool = False) -> Value:
    known = m.assumptions.truth(value)
    result = _answer(m, None if known is None else known != negated, value)
    for test in objects(result):
        test.implies = (value, not negated, negated)
    return result


def boolean(m: Machine, node: n.Boolean) -> Value:
    decisive, results, outer = node.operator == "or", list[Value](), m.path
    for operand in node.operands[:-1]:
        value = expressions.evaluate(m, operand)
        if m.assumptions.truth(value) is decisive:
            m.path = outer
            return join([*results, value])
        if value is TRUE_IN_MAIN or value is FALSE_IN_MAIN:
            m.path = m.step("guard", m.site(node))
        results.append(tuple(atom for atom in value if m.assumptions.holds(atom) is not (not decisive)))
    last = expressions.evaluate(m, node.operands[-1])
    m.path = outer
    if decisive and type(node.operands[-1]) is n.Lambda and type(last[0]) is Function:
        last[0].stands_in_for += join(results)
    return join([*results, last])


def _compare(m: Machine, operator: str, left: Atom, right: Atom) -> bool | None:
    if isinstance(left, Const) and isinstance(right, Const):
        try:
            return _COMPARISONS[operator](left.value, right.value)
        except TypeError:
            return None
    if isinstance(right, Const) and right.value is None and operator in ("is", "==", "is not", "!="):
        none = m.assumptions.is_none(left)
        return None if none is None else none == (operator in ("is", "=="))
    if operator in ("is", "==", "is not", "!=") and _is_type(left) and _is_type(right):
        is_same = left is right or (type(left) is External and type(right) is External and left.name == right.name)
        return is_same == (operator in ("is", "=="))
    return None


def _is_type(atom: Atom) -> bool:
    """One that goes by no other name."""
    return type(atom) is Class or (type(atom) is External and atom.name in _BUILTIN_TYPES)


def _contains(m: Machine, item: Value, container: Value) -> bool | None:
    needle = only_constant(item)
    if needle is None and choices.left(m, item):
        return choices.is_among(m, item, choices.written(m, container))
    if (
        needle is None
        and m.copied_at
        and (own := [it for it in objects(container) if it.cls and it.cls.find("__contains__")])
    ):
        calls.call_method(m, tuple(own), "__contains__", Args(m.site(m.statement), [item]))  # it may select by worker
    if needle is None or not 0 < len(container) <= bounds.MOST_ALIKE:
        return None
    if len(container) > 1:
        return agreed([_contains(m, item, (atom,)) for atom in container])
    haystack = container[0]
    if isinstance(haystack, Obj) and haystack.cls is not None and haystack.cls.find("__contains__"):
        return m.assumptions.truth(calls.call_method(m, container, "__contains__", Args(m.site(m.statement), [item])))
    haystack = containers.as_dicts(m, container)[0]
    if isinstance(haystack, Const) and isinstance(haystack.value, str) and isinstance(needle.value, str):
        return needle.value in haystack.value
    if isinstance(haystack, Obj) and haystack.kind == "dict":
        found = haystack.fields.get(needle.value)
        if found == (ABSENT,):
            return False
        is_open = ABSENT in found if found else containers.may_have(haystack, needle.value)
        return None if is_open else bool(found)
    spelled = iteration.listed(m, container)
    if spelled is None or not all(map(only_constant, spelled)):
        return None
    return needle.value in constants(join(spelled))


def compare(m: Machine, node: n.Compare) -> Value:
    operands = []
    for operand in node.operands:
        operands.append(expressions.evaluate(m, operand))
    if m.copied_at:
        m.note_selecting(m.site(node), *operands)
    operator = node.operators[-1]
    if m.copied_at and operator in ("in", "not in"):
        m.note_survey(operands[-1], m.site(node.operands[-1]))
    answer = _chained(m, node.operators, operands) if len(operands) > 2 else compared(m, operator, *operands)
    if type(test := answer[0]) is Obj:
        test.operator, test.sources = operator, tuple(operands)
    elif MAIN_NAME in operands:
        in_child = [const("__mp_main__") if operand == MAIN_NAME else operand for operand in operands]
        if compared(m, operator, *in_child) != answer:
            return TRUE_IN_MAIN if answer == TRUE else FALSE_IN_MAIN
    return answer


def _chained(m: Machine, operators: tuple[str, ...], operands: list[Value]) -> Value:
    links = zip(operators, map(only_constant, operands), map(only_constant, operands[1:]), strict=False)
    answers = [_compare(m, operator, left, right) if left and right else None for operator, left, right in links]
    return _answer(m, False if False in answers else agreed(answers), *operands)


def compared(m: Machine, operator: str, left: Value, right: Value) -> Value:
    if operator in ("in", "not in"):
        found = _contains(m, left, right)
        return _answer(m, None if found is None else found == (operator == "in"), left, right)
    for subject, sign, given in ((left, operator, right), (right, _MIRRORED.get(operator, operator), left)):
        is_theirs = len(subject) == 1 and type(subject[0]) is Obj and subject[0].kind in COMPARED_BY_LIBRARIES
        if is_theirs and (outcome := m.libraries.method(objects(subject)[0], sign, Args(m.path.site, [given]))):
            return outcome
    if only_constant(left):
        left, right, operator = right, left, _MIRRORED.get(operator, operator)
    other = only_constant(right)
    if len(left) == len(right) == 1:
        answer = _compare(m, operator, left[0], right[0])
    else:
        answer = agreed([_compare(m, operator, first, second) for first in left for second in right])
    if answer is not None:
        return _answer(m, answer)
    if other is None or (other.value is not None and type(other.value) is not int):
        return _same_question(m, operator, left, other) or _answer(m, None, left, right)
    test = m.obj("test", None, tags_of(left))
    if other.value is None:
        test.name, test.default = "is" if operator in ("is", "==") else "is not", left
    else:
        # Read as a count: does the outcome show that it is zero, or that it is not?
        holds, limit = _COMPARISONS[operator], other.value
        at_zero, at_one, at_many = holds(0, limit), holds(1, limit), holds(1 << 30, limit)
        exact = at_zero != at_one == at_many
        zero_side = False if exact else None
        test.implies = (left, zero_side, True) if at_zero else (left, True, zero_side)
    return (test,)


def _same_question(m: Machine, operator: str, subject: Value, other: Const | None) -> Value:
    """Asking `mode == "train"` twice gives one atom, so that the second branch knows how the first went."""
    if other is None or operator not in ("==", "!=") or len(subject) != 1 or not isinstance(subject[0], Obj):
        return ()
    if (is_equal := choices.is_among(m, subject, (other,))) is not None:
        return _answer(m, is_equal == (operator == "=="))
    for key, asked in (subject[0].members or {}).items() if subject[0].kind == "option" else ():
        if type(key) is tuple and key[0] == "==" and m.assumptions.truth(asked):
            return _answer(m, (key[1] == other.value) == (operator == "=="))
    question = m.member(subject[0], ("==", other.value))
    objects(question)[0].kind = "test"
    return question if operator == "==" else as_bool(m, question, negated=True)
