"""Variables."""

from __future__ import annotations

import builtins

from dllint.interpreter import iteration, modules
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Frame, ModuleValue, Obj, Value, external, objects
from dllint.syntax import nodes as n

# Without the names that `site` and interactive use add, which vary.
_BUILTINS = {name: external(f"builtins.{name}") for name in (*vars(builtins), "exit", "quit") if name[0] != "_"}
_BUILTINS["__import__"] = external("builtins.__import__")


def load(m: Machine, node: n.Name) -> Value:
    name, frame = node.id, m.frame
    while frame.parent is not None:
        if value := frame.fields.get(name):
            return value
        if frame.scope is not None and not frame.is_class_body:
            if name in frame.scope.bound:
                return _unset(m, node)
            if name in frame.scope.globals:
                break
        frame = frame.parent
    module = frame.module
    if not (m.copied_at or m.watched) and (value := module.fields.get(name)):
        return value
    found = load_global(m, module, name, node) or _BUILTINS.get(name)
    return found or m.gap(f"nothing is seen to define `{name}`", m.site(node))


def _unset(m: Machine, node: n.Name) -> Value:
    """In a loop, an earlier round may have set it."""
    (unset,) = objects(m.gap(f"`{node.id}` has no value yet", m.site(node)))
    if m.path.within("loop", until=("call",)):
        unset.tags = frozenset([iteration.VARIES])
    return (unset,)


def frame_of(m: Machine, name: str) -> Frame:
    """The frame in which assigning to the name takes effect."""
    frame, scope = m.frame, m.frame.scope
    if scope is not None and name in scope.globals:
        modules.before_assigning(m, frame.module)
        return frame.module
    if scope is not None and name in scope.nonlocals:
        while frame.parent is not None and not (frame.scope and name in frame.scope.bound):
            frame = frame.parent
    return frame


def bind(m: Machine, name: str, value: Value) -> None:
    frame = m.frame
    if frame.scope is not None and (frame.scope.globals or frame.scope.nonlocals):
        frame = frame_of(m, name)
    old = frame.fields.get(name)
    if old and type(held := old[0]) is Obj and held.kind in ("list", "dict", "instance") and held not in value:
        held.released += (m.path,)
    m.store(frame, name, value)
    if frame.parent is None or (frame.is_class_body and type(m.statement) is n.Assign):
        m.record("write", frame, name, value)
    elif frame is not m.frame and not m.copied_at:
        m.record("write", frame, name, value)  # the main process sets a `nonlocal`, which workers may read


def load_global(m: Machine, module: ModuleValue, name: str, node: n.Node) -> Value:
    value = module.fields.get(name) or (modules.wake(m, module, name) if name in module.waiting else ())
    if value or (module.scope is not None and name not in _BUILTINS):
        m.note_read(module, name, value, node)
    if value or not module.stars or (name in _BUILTINS and not name.endswith("Error")):
        return value
    return modules.starred(m, module, name)
