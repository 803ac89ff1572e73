"""A loop's body is run once, so a constant that later rounds change must stand for their values too."""

from __future__ import annotations

from itertools import pairwise

from dllint.interpreter import forms, names
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Class, Const, Holder, Obj, Value, objects
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, dotted_name


def widen(m: Machine, body: tuple[n.Stmt, ...]) -> None:
    """As a loop begins, for what its own body assigns."""
    for variable, attribute in forms.reassigned(body):
        holders: list[Holder] = [names.frame_of(m, variable)]
        if attribute:
            holders = [*objects(holders[0].fields.get(variable, ()))]
        for holder in holders:
            old = holder.fields.get(attribute or variable, ())
            if old and all(isinstance(atom, Const) for atom in old):
                m.store(holder, attribute or variable, (*old, m.obj("unknown", None, [VARIES])))


def later_values(m: Machine, instance: Obj, name: str) -> Value:
    """Of an attribute with a whole number from before the loop, which some method may count up."""
    if m.copied_at or instance.cls is None or not (writes := instance.writes.get(name)):
        return ()
    loop = next((it for it in m.path.outwards(until=("import",)) if it.kind == "loop" and not it.unrolled), None)
    if loop is None or writes[-1].time >= loop.time or not _is_counted(m, instance.cls, name):
        return ()
    return (m.obj("number", None, [VARIES]),)


def _is_counted(m: Machine, cls: Class, name: str) -> bool:
    """Whether any code in the files of the class and its bases does that, other than another class to its own."""
    own = {it.site.node for it in cls.order}
    for summary in map(m.codebase.summary, {it.site.file for it in cls.order if not it.frame.module.is_model}):
        for code in summary.sections.code_that_may_count(name) if summary else ():
            counted = (it for it in forms.counted_attributes(code) if it.attr == name)
            if summary and any(_class_of_receiver(summary.module, it) in (None, *own) for it in counted):
                return True
    return False


def _class_of_receiver(module: n.Module, attribute: n.Attribute) -> n.ClassDef | None:
    """Where it is an attribute of a method's first parameter."""
    for outer, inner in pairwise(ancestors(module, attribute)):
        params = inner.params if isinstance(inner, n.FunctionDef) and not inner.decorators else ()
        if isinstance(outer, n.ClassDef) and params and dotted_name(attribute.value) == params[0].name:
            return outer
    return None
