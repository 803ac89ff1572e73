"""What a value was computed from, and which tests decide whether a point of the program is reached."""

from __future__ import annotations

from dllint.interpreter.values import Exit, Obj, Step, Value, objects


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
