"""The few strings that an option is known to be one of, after `choices=[...]` or `assert name in (...)`."""

from __future__ import annotations

from dllint.interpreter import iteration, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import SEQUENCES, Atom, Obj, Value, const, constants, join, objects, only_constant
from dllint.syntax import nodes as n

# What a test has shown ends with its branch, so it is kept apart from what always holds.
_DECLARED, _TESTED = "choices", "one of"
_COMPARISONS = ("==", "!=", "in", "not in")


def written(m: Machine, container: Value) -> Value:
    """The strings of a list, tuple or set that the code spells out whole. Nothing for any other value."""
    found = objects(container, *SEQUENCES)
    is_literal = len(found) == len(container) == 1 and found[0].site and type(found[0].site.node) is n.Sequence
    items = iteration.listed(m, container) if is_literal and not found[0].writes else None
    texts = [text.value for text in map(only_constant, items or ()) if text and isinstance(text.value, str)]
    return tuple(const(text)[0] for text in texts) if items and len(texts) == len(items) else ()


def declare(m: Machine, option: Obj, allowed: Value) -> None:
    m.store(m.assumptions, (option, _DECLARED), allowed)


def left(m: Machine, value: Value) -> Value:
    """Those that the path taken has not ruled out. Nothing where the value may be anything."""
    option = value[0] if len(value) == 1 else None
    if type(option) is not Obj or option.kind != "option":
        return ()
    known, asked = m.assumptions.fields, option.members or {}
    possible: list[Atom] = []
    for atom in known.get((option, _TESTED)) or known.get((option, _DECLARED), ()):
        is_it = m.assumptions.truth(asked.get(("==", *constants((atom,))), ()))
        if is_it:
            return (atom,)
        possible += [atom] if is_it is None else []
    return tuple(possible)


def is_among(m: Machine, value: Value, wanted: Value) -> bool | None:
    answers = {text in constants(wanted) for text in constants(left(m, value))}
    return answers.pop() if len(answers) == 1 and wanted else None


def is_about_choices(m: Machine, test: Value) -> bool:
    compared = test[0] if len(test) == 1 else None
    is_comparison = type(compared) is Obj and compared.operator in _COMPARISONS and len(compared.sources) == 2
    return is_comparison and bool(left(m, objects(test)[0].sources[0]))


def outcome(m: Machine, test: Value) -> bool | None:
    """Of a test for which `is_about_choices` held, by what the path has shown since it was evaluated."""
    compared = objects(test)[0]
    subject, other = compared.sources
    wanted = written(m, other) if compared.operator.endswith("in") else other if only_constant(other) else ()
    found = is_among(m, subject, wanted)
    return None if found is None else found == (compared.operator in ("==", "in"))


def learn(m: Machine, value: Value, container: Value, is_in: bool) -> None:
    """From the outcome of `value in container`."""
    if len(value) == 1 and objects(value, "option") and (listed := written(m, container)):
        possible = left(m, value) or (listed if is_in else ())
        kept = tuple(atom for atom in possible if (constants((atom,))[0] in constants(listed)) == is_in)
        m.store(m.assumptions, (value[0], _TESTED), kept)


def spelled_out(m: Machine, name: Value) -> Value:
    """A name that is, or is built from, an option: each that it can be, where that is known."""

    def texts(part: Value) -> Value:
        return tuple(atom for atom in left(m, part) if constants((atom,)) != [None]) or part

    def spell(atom: Atom) -> Value:
        if type(atom) is not Obj or atom.kind != "str" or not atom.name:
            return texts((atom,))
        parts = list(map(texts, atom.sources))
        return strings.concatenate(m, parts, atom.operator) if parts and strings.combinations(parts) else (atom,)

    return join(map(spell, name))
