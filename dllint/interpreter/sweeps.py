"""Loops that replace or remove every item of a container.

One round only adds to what a container may hold. Once such a loop has ended, none of the earlier items is left.
"""

from __future__ import annotations

from dllint.interpreter import containers
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import ANY, KEYS, Obj, Step, Value, objects


def after_for(m: Machine, loop: Step, item: Value) -> None:
    """As in `for key in files: files[key] = None`. `item` is what the loop's variable was given."""
    if loop.exits or (swept := _keys_of(loop.over, item)) is None:
        return
    container, key = swept
    last = container.writes[ANY][-1] if ANY in container.writes else None
    if last is not None and last.path is loop and last.kind == "add" and last.index == key:
        for place in [it for it in container.fields if it is not KEYS]:
            m.store(container, place, last.value)


def _keys_of(iterators: Value, item: Value) -> tuple[Obj, Value] | None:
    """The container whose every key or position a loop takes, and that key."""
    source = iterators[0] if len(iterators) == 1 else None
    if type(source) is not Obj:
        return None
    pairs = objects(item, "tuple")
    first = pairs[0].fields.get(0, ()) if len(pairs) == len(item) == 1 else ()
    if source.kind == "dict":
        return source, item
    if source.kind == "dict-view" and source.parent is not None and source.name != "values":
        return source.parent, first if source.name == "items" else item
    if source.kind == "range" and len(source.sources) == 1:
        lengths = [it for it in objects(source.sources[0], "number") if it.name == "len"]
        return _only_list(lengths[0].sources[0], item) if lengths else None
    is_numbered = len(source.sources) == 2 and any(not it.sources for it in objects(source.sources[0], "range"))
    return _only_list(source.sources[1], first) if source.kind == "iterator" and is_numbered else None


def _only_list(value: Value, key: Value) -> tuple[Obj, Value] | None:
    return (objects(value)[0], key) if len(value) == 1 and objects(value, "list") else None


def after_while(m: Machine, loop: Step) -> None:
    """As in `while files: files.pop().close()`."""
    is_whole = len(loop.test) == 1 and all(it.kind != "break" for it in loop.exits)
    for container in objects(loop.test, *containers.KINDS) if is_whole else ():
        if any(it.kind == "remove" and it.time > loop.time for it in container.writes.get(ANY, ())):
            for place in list(container.fields):
                m.store(container, place, ())
