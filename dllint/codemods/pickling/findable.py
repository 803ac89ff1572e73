"""Chooses the rewrite that lets pickle find a class or function by its name."""

from __future__ import annotations

from contextlib import suppress

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling
from dllint.codemods.pickling.names import (
    add_wraps,
    decorated_parameter,
    name_wrappers,
    rename_private_method,
    return_the_decorated,
)
from dllint.codemods.refactoring.definitions import match_type_name
from dllint.codemods.startup.hoist import hoist_binding, hoist_definition
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors


def make_findable(program: Program, found: pickling.Nameless) -> Rewrite:
    file, node = found.definition.site
    if found.flaw == "unimportable":
        raise CannotFix("its module would have to be imported in another way")
    if found.flaw == "attached":
        raise CannotFix("it may be meant to override a method")
    if isinstance(node, n.FunctionDef | n.ClassDef) and found.flaw == "discarded":
        return return_the_decorated(program, file, node)
    if found.flaw == "rebound":
        raise CannotFix("other code, and any registry, may mean either of the two by that name")
    if isinstance(node, n.FunctionDef) and found.flaw == "private":
        return rename_private_method(program, file, node)
    if isinstance(node, n.FunctionDef) and found.flaw == "unwrapped":
        return add_wraps(program, file, node, found.wrapped)
    if isinstance(node, n.FunctionDef) and "__wrapped__" in found.definition.fields:
        with suppress(CannotFix):
            return name_wrappers(program, file, node)
    if isinstance(node, n.FunctionDef) and (wrapped := decorated_parameter(program, file, node)):
        return add_wraps(program, file, node, wrapped)
    if isinstance(node, n.FunctionDef | n.ClassDef):
        return hoist_definition(program, file, node)
    if isinstance(node, n.Call) and found.flaw == "misnamed":
        return match_type_name(program, file, node)
    module = program.codebase.module(file)
    statement = ancestors(module, node)[-1] if module else None
    if not isinstance(statement, n.Assign):
        raise CannotFix("the type is not assigned to a name")
    return hoist_binding(program, file, statement)
