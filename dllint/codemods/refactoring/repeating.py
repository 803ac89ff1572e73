"""Whether an expression that calls the project's functions gives the same value when it runs again in a worker."""

from __future__ import annotations

from dllint.codemods import scopes
from dllint.codemods.refactoring.call_kinds import RANDOM
from dllint.codemods.refactoring.effects import ModuleEffects
from dllint.codemods.refactoring.members import Member, Use
from dllint.syntax import nodes as n


def _methods(member: Member, expr: n.Expr) -> list[n.FunctionDef]:
    """Those of the member's class and its family that the expression may run."""
    names = member.reached_from(it.attr for it in scopes.own_attributes([expr]))
    return [method for method in member.methods if method.name.id in names]


def draws_numbers(member: Member, expr: n.Expr) -> bool:
    script = ModuleEffects(member.editor)
    effects = script.reach(scopes.free_names([expr]))
    for method in (it for it in _methods(member, expr) if it in member.cls.scope.statements):
        effects.absorb(script.run(method))
    return effects.calls_any(RANDOM)


def later_stores(member: Member, expr: n.Expr) -> list[Use]:
    """The assignments, after the constructor has evaluated it, to attributes that the methods which it runs use."""
    names = {it.attr for it in scopes.own_attributes(_methods(member, expr))}
    stores = (use for name in sorted(names - {member.name}) for use in member.uses_of(name) if use.is_stored)
    function = member.editor.scopes_around(expr)[-1]
    return [
        it for it in stores if it.function_name != "__init__" or (it.function is function and it.node.start > expr.end)
    ]


def advances_state(member: Member, expr: n.Expr) -> bool:
    """As a method that counts its own calls does."""
    methods = _methods(member, expr)
    return any(isinstance(it.parent, n.AugAssign) and it.function in methods for it in later_stores(member, expr))
