"""What a value was computed from, and which tests decide whether a point of the program is reached."""

from __future__ import annotations

from collections.abc import Iterator

from dllint.interpreter.values import Atom, Const, Exit, Function, Obj, Step, Value, objects

# What is tested, and whether it is true. A test stands for itself where it is of several possible values, or of
# something that can be filled or emptied before the next test.
Condition = tuple[Atom | Step, bool]
_OF_FIXED_TRUTH = ("test", "option", "unknown", "number", "str")


def ancestry(*values: Value) -> list[Obj]:
    """The objects among the values, and all that those were computed from. The nearest come first."""
    found = list(dict.fromkeys(obj for value in values for obj in objects(value)))
    seen = set(found)
    for obj in found:
        for earlier in (it for source in obj.sources for it in objects(source)):
            if earlier not in seen:
                seen.add(earlier)
                found.append(earlier)
    return found


def tests_before(early: Exit, body: Step) -> list[Step]:
    """The undecided tests under which one of the body's exits is taken."""
    return [step for step in early.path.outwards() if step.kind == "branch" and step.time > body.time]


def guards(path: Step, time: int, since: int = 0) -> list[Step]:
    """The undecided tests, made after `since`, on which it depends whether the path is reached at that time.

    They are those that it is inside of, and those that would have led to an early exit, which went the other way.
    """
    found = []
    for step in path.outwards():
        found += [step] if step.kind == "branch" else []
        found += [test for early in step.exits if early.time <= time for test in tests_before(early, step)]
    return [step for step in dict.fromkeys(found) if step.time > since]


def conditions_of(path: Step) -> frozenset[Condition]:
    """All that holds wherever the path is taken. A module is imported once, whichever path asks for it first."""
    branch = path.within("branch", until=("import",))
    if branch is None:
        return frozenset()
    if branch.conditions is None:
        outer = conditions_of(branch.outer) if branch.outer else frozenset()
        branch.conditions = outer.union(_parts(branch.over, branch.holds, branch))
    return branch.conditions


def made_under(atom: Atom) -> frozenset[Condition]:
    is_one_thing = type(atom) is Function or (type(atom) is Obj and not (atom.is_anonymous or atom.stands_for_many))
    return conditions_of(path) if is_one_thing and (path := getattr(atom, "path", None)) else frozenset()


def _parts(tested: Value, holds: bool, step: Step) -> Iterator[Condition]:
    """`not flag` and `count == 0` are conditions on `flag` and `count`. Where `a and b` holds, so does each."""
    test = tested[0] if len(tested) == 1 else None
    if test is None or (type(test) is Obj and test.kind not in _OF_FIXED_TRUTH):
        yield step, True
        return
    if type(test) is Obj and test.kind == "test":
        if test.implies and len(test.implies[0]) == 1 and None not in test.implies:
            yield from _parts(test.implies[0], bool(test.implies[1 if holds else 2]), step)
            return
        if test.operator == ("and" if holds else "or"):
            for operand in test.sources:
                yield from _parts(operand, holds, step)
            return
    if type(test) is not Const:
        yield test, holds
