"""A loop's body is run once, so a constant that later rounds change must stand for their values too."""

from __future__ import annotations

from dllint.interpreter import forms, names
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Const, Holder, Obj, Value, objects
from dllint.syntax import nodes as n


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
    summaries = (m.codebase.summary(it.site.file) for it in instance.cls.order if not it.frame.module.is_model)
    if not any(summary and name in summary.sections.counters for summary in summaries):
        return ()
    loop = next((it for it in m.path.outwards(until=("import",)) if it.kind == "loop" and not it.unrolled), None)
    return (m.obj("number", None, [VARIES]),) if loop is not None and writes[-1].time < loop.time else ()
