"""Whether an expression that calls the project's functions gives the same value when it runs again in a worker."""

from __future__ import annotations

from dllint.analysis.queries.places import last_name
from dllint.codemods import scopes
from dllint.codemods.refactoring.call_kinds import PRINTING, RANDOM, VOLATILE, WRITING
from dllint.codemods.refactoring.effects import Effects, effects_of
from dllint.codemods.refactoring.expressions import calls_in
from dllint.codemods.refactoring.members import Member, Use
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import ANY, Obj, objects
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk


def _methods(member: Member, expr: n.Expr) -> list[n.FunctionDef]:
    """Those of the member's class and its family that the expression may run."""
    names = member.reached_from(it.attr for it in scopes.own_attributes([expr]))
    return [method for method in member.methods if method.name.id in names]


def _effects(member: Member, expr: n.Expr) -> Effects:
    """Its `reads` leave out functions, classes and imports."""
    script = effects_of(member.editor)
    effects = script.reach(scopes.free_names([expr]))
    for method in (it for it in _methods(member, expr) if it in member.cls.scope.statements):
        effects.absorb(script.run_whole(method))
    effects.reads -= {*script.definitions, *script.imported, *scopes.BUILTINS}
    effects.absorb(script.calls_elsewhere({*effects.calls, *(script.full_name(it.func) for it in calls_in([expr]))}))
    return effects


def draws_numbers(member: Member, expr: n.Expr) -> bool:
    return _effects(member, expr).calls_any(RANDOM)


def is_repeatable(member: Member, expr: n.Expr) -> bool:
    """Whether the functions that it runs print and write nothing, and read nothing that may have changed by then."""
    editor, effects = member.editor, _effects(member, expr)
    if later_stores(member, expr) or any(map(effects.calls_any, (PRINTING, WRITING, VOLATILE))):
        return False
    methods = _methods(member, expr)
    holders = (it.value for it in walk(methods) if isinstance(it, n.Attribute | n.Subscript))
    looks_inside = not set(scopes.own_attributes(methods)).isdisjoint(holders)
    return not looks_inside and all(Variable(editor, editor.module, it).is_constant for it in effects.reads)


def later_stores(member: Member, expr: n.Expr) -> list[Use]:
    """The assignments, after the constructor has evaluated it, to attributes that the methods which it runs use."""
    names = {it.attr for it in scopes.own_attributes(_methods(member, expr))}
    stores = (use for name in sorted(names - {member.name}) for use in member.uses_of(name) if use.is_stored)
    function = member.editor.scope_of(expr)
    return [
        it for it in stores if it.function_name != "__init__" or (it.function is function and it.node.start > expr.end)
    ]


def reads_changed_setting(member: Member, expr: n.Expr, since: int) -> bool:
    """Whether the methods that it runs read a field, as `self.options.split`, that the parent goes on to change."""
    parts = (it for it in walk(_methods(member, expr)) if isinstance(it, n.Attribute | n.Subscript))
    fields = ((holder, last_name(it)) for it in parts for holder in _objects_at(member, it.value))
    writes = (write for holder, name in fields for key in (name, ANY) for write in holder.writes.get(key, ()))
    return any(it.time > since and not it.path.within("worker") for it in writes)


def _objects_at(member: Member, expr: n.Expr) -> list[Obj]:
    """What a chain of attributes and keys that begins at `self` leads to."""
    if not isinstance(expr, n.Attribute | n.Subscript):
        return []
    holders = [member.holder] if dotted_name(expr.value) == "self" else _objects_at(member, expr.value)
    return [it for holder in holders for it in objects(holder.fields.get(last_name(expr), ()))]


def advances_state(member: Member, expr: n.Expr) -> bool:
    """As a method that counts its own calls does."""
    methods = _methods(member, expr)
    return any(isinstance(it.parent, n.AugAssign) and it.function in methods for it in later_stores(member, expr))
