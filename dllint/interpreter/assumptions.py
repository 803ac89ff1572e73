"""What the path that execution took has shown about unknown values."""

from __future__ import annotations

from dllint.interpreter.values import (
    ABSENT,
    ALWAYS_TRUE,
    ANY,
    FALSE,
    TRUE,
    TRUE_BASES,
    Atom,
    Const,
    External,
    Holder,
    Obj,
    Value,
)

_MAY_BE_ANYTHING = ("unknown", "option")


class Assumptions(Holder):
    """Its fields map (atom, question) to TRUE or FALSE. None is the answer where it cannot tell."""

    def truth(self, value: Value) -> bool | None:
        answer = self.holds(value[0]) if value else None
        for atom in value[1:]:
            if self.holds(atom) is not answer:
                return None
        return answer

    def holds(self, atom: Atom) -> bool | None:
        if type(atom) is not Obj:
            if type(atom) is Const:
                return bool(atom.value)
            if type(atom) is External:
                return False if atom.name.endswith(".TYPE_CHECKING") else self._answer(atom, "true")
            return True
        if (atom, "true") in self.fields and (known := self._answer(atom, "true")) is not None:
            return known
        if atom.kind in ALWAYS_TRUE:
            return True
        if atom.kind == "test" and atom.implies:
            subject, when_true, when_false = atom.implies
            if (actual := self.truth(subject)) is not None:
                return False if when_true is (not actual) else True if when_false is (not actual) else None
        if atom.is_exact and atom.kind in ("dict", "list") and ANY not in atom.fields:
            return any(ABSENT not in value for value in atom.fields.values()) or (None if atom.fields else False)
        if atom.cls is not None:
            is_own = atom.cls.find("__len__") or atom.cls.find("__bool__")
            return None if is_own or not TRUE_BASES.issuperset(atom.cls.outside_bases) else True
        if atom.kind in ("tuple", "list") and 0 in atom.fields:
            return True
        # A library may have filled an empty list or dict.
        return False if atom.kind == "tuple" and not atom.fields else None

    def is_none(self, atom: Atom) -> bool | None:
        if isinstance(atom, Const):
            return atom.value is None
        if isinstance(atom, Obj) and atom.kind in _MAY_BE_ANYTHING and not atom.is_exact:
            return False if self._answer(atom, "true") else self._answer(atom, "none")
        return False

    def is_divisor(self, atom: Atom) -> bool:
        return bool(self._answer(atom, "divisor"))

    def _answer(self, atom: Atom, question: str) -> bool | None:
        known = self.fields.get((atom, question))
        return True if known == TRUE else False if known == FALSE else None
