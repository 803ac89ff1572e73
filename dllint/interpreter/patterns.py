"""The patterns of a `match` statement."""

from __future__ import annotations

from collections.abc import Iterable

from dllint.interpreter import attributes, classes, conditions, containers, expressions, iteration
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Atom, Const, Obj, Value, external, join, only_constant
from dllint.syntax import nodes as n

# By the position of the name among its case's `binds`.
Captures = dict[int, Value]


def match(m: Machine, case: n.Case, subject: Value) -> tuple[bool, Captures, Value]:
    """Whether the case's pattern may match, what it then captures, and the alternatives that it may not match."""
    matcher = _Matcher(m, case)
    answers = [matcher.matches(case.pattern, (atom,)) for atom in subject]
    unmatched = tuple(atom for atom, answer in zip(subject, answers, strict=True) if not answer)
    return any(answer is not False for answer in answers), matcher.captured, unmatched


def _all(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return False if False in found else None if None in found else True


class _Matcher:
    def __init__(self, m: Machine, case: n.Case) -> None:
        self._m, self._case, self._site = m, case, m.site(case)
        self.captured: Captures = {}

    def matches(self, pattern: n.Pattern, value: Value) -> bool | None:
        return conditions.agreed([self._matches(pattern, atom) for atom in value])

    def _matches(self, pattern: n.Pattern, atom: Atom) -> bool | None:
        m, value = self._m, (atom,)
        read = () if pattern.read is None else expressions.evaluate(m, self._case.reads[pattern.read])
        if pattern.kind == "value":
            return m.assumptions.truth(conditions.compared(m, "==", value, read))
        if pattern.kind == "or":
            answers = [self._matches(part, atom) for part in pattern.parts]
            return True if any(answers) else conditions.agreed(answers)
        if pattern.kind == "sequence":
            return self._sequence(pattern, atom)
        if pattern.kind == "mapping":
            return self._mapping(pattern, atom)
        if pattern.kind == "entry":
            key = only_constant(read)
            has_key = m.assumptions.truth(conditions.compared(m, "in", read, value)) if key else None
            return has_key is not False and _all(
                [has_key, self.matches(pattern.parts[0], containers.get_item(m, value, read, self._site))]
            )
        if pattern.kind == "attribute":
            return self.matches(pattern.parts[0], attributes.get_attribute(m, value, pattern.attribute, self._case))
        if pattern.kind == "class":
            is_one = classes.is_instance(m, atom, read)
            # A builtin's one positional pattern is for the object itself. Those of other classes are not followed.
            inner = value if not (isinstance(atom, Obj) and atom.cls) else m.unknown(value)
            parts = (self.matches(it, value if it.kind == "attribute" else inner) for it in pattern.parts)
            return is_one is not False and _all([is_one, *parts])
        answer = _all(self._matches(part, atom) for part in pattern.parts)
        if answer is not False:
            self._capture(pattern, value)
        return answer

    def _capture(self, pattern: n.Pattern, value: Value) -> None:
        if pattern.bind is not None:
            self.captured[pattern.bind] = join([self.captured.get(pattern.bind, ()), value])

    def _sequence(self, pattern: n.Pattern, atom: Atom) -> bool | None:
        m, parts = self._m, pattern.parts
        is_one = not isinstance(atom, Const) and classes.is_instance(m, atom, external("typing.Sequence"))
        starred = next((at for at, part in enumerate(parts) if part.kind == "rest"), None)
        length = iteration.length((atom,))
        fits = None if length is None else length == len(parts) if starred is None else length >= len(parts) - 1
        if is_one is False or fits is False:
            return False
        items = iteration.unpack(m, (atom,), len(parts), starred, self._site)
        return _all([is_one, fits, *map(self.matches, parts, items)])

    def _mapping(self, pattern: n.Pattern, atom: Atom) -> bool | None:
        m = self._m
        is_one = classes.is_instance(m, atom, external("typing.Mapping"))
        answer = is_one is not False and _all([is_one, *(self._matches(part, atom) for part in pattern.parts)])
        if answer is not False and isinstance(atom, Obj) and atom.kind == "dict":
            rest = containers.copy_of(m, atom, self._site)
            for key in (self._case.reads[part.read] for part in pattern.parts if part.read is not None):
                rest.fields.pop(key.value if isinstance(key, n.Constant) else None, None)
            self._capture(pattern, (rest,))
        return answer
