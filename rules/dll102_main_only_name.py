"""Workers need something that only the guarded code makes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import main_names, places, set_ups
from dllint.codemods.startup.hoist import hoist_binding, hoist_definition
from dllint.codemods.startup.library_settings import set_at_import
from dllint.codemods.startup.main_values import send_to_workers
from dllint.codemods.startup.own_attributes import read_from_instance
from dllint.codemods.startup.ranks import pass_rank
from dllint.interpreter.values import Site
from dllint.project.hazard import CannotFix, Hazard, Rewrite
from dllint.registry import Ordering
from dllint.simulation import workers
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors

REMEDY = "define it at module level outside the guard, or pass the value to the dataset or function that needs it"
ORDERING = Ordering(hidden_by=("DLL2",), may_be_silent=True)


def check(program: Program) -> Iterator[Hazard]:
    for found in main_names.main_only_names(program):
        outcome = "workers see its earlier value" if found.has_default else "workers do not have it"
        verb = "is" if found.certain else "may be"
        yield found.loader.hazard(
            places.head(found.site),
            f"`{found.spelling or found.name}` {verb} set only under the main guard, so {outcome}",
            REMEDY,
            found.loader.pickling_methods,
            found.route,
            partial(_repair, program, found),
            certain=found.certain,
        )
    for missing in set_ups.missing_in_workers(program):
        loader, state, made, use, is_silent = missing
        outcome = "every rank's workers take the same samples" if is_silent else state.outcome
        yield loader.hazard(
            places.head(made.site if state.is_setting else use.site),
            f"{state.description} is set only in the main process, so {outcome}",
            state.remedy,
            loader.pickling_methods,
            workers.route(loader, use.path, use.site),
            partial(set_at_import, program, made) if state.is_setting else partial(pass_rank, program, missing),
            certain=state.certain,
        )


def _repair(program: Program, found: main_names.MainOnly) -> Rewrite:
    with suppress(CannotFix):
        return read_from_instance(program, found)
    try:
        return _hoist(program, found.site)
    except CannotFix:
        if isinstance(found.site.node, n.FunctionDef | n.ClassDef | n.Import | n.ImportFrom):
            raise
        return send_to_workers(program, found)


def _hoist(program: Program, site: Site) -> Rewrite:
    if isinstance(site.node, n.FunctionDef | n.ClassDef):
        return hoist_definition(program, site.file, site.node)
    module = program.codebase.module(site.file)
    statements = (
        [node for node in (*ancestors(module, site.node), site.node) if isinstance(node, n.Stmt)] if module else []
    )
    if not statements:
        raise CannotFix("it is not set by a statement that can be moved")
    return hoist_binding(program, site.file, statements[-1])
