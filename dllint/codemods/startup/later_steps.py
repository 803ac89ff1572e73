"""A worker runs the whole script before it begins, and so also the unguarded steps that come after its own start."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from dllint.codemods.refactoring.call_kinds import SETTINGS, WRITING
from dllint.codemods.refactoring.reordering import only_defines, run_by
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.codemods.startup.settings import patched_libraries
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import is_same_code


def may_see_later_steps(
    script: Script, start: Step, outside: Collection[Step], certain: set[str], possible: set[str]
) -> bool:
    """The workers that `start` starts read the `certain` names, and any workers may read the `possible` ones.

    Raises CannotFix where they are sure to get a value that was meant for later ones.
    """
    names = certain | (possible & {name for it in script.closure([start]) for name in it.effects.reads})
    differs = False
    for step in (it for it in script.steps[start.index + 1 :] if it in outside):
        changed = {name for name in step.effects.writes & names if _is_news(script, step, name, start)}
        if name := min(changed & certain & step.own.binds, default=""):
            raise CannotFix(f"`{name}` is set again after workers have used it, and they would see only the last")
        guarded = (it for it in script.steps[: step.index] if it not in outside)
        may_need_file = not step.effects.is_pure and any(it.effects.calls_any(WRITING) for it in guarded)
        is_setting = step.effects.calls_any(SETTINGS) or bool(patched_libraries(step))
        differs |= bool(step.imports) and follows_exit(script, step, start.index)
        differs |= bool(changed) or may_need_file or is_setting or _runs_a_module(script, step)
    return differs


def follows_exit(script: Script, step: Step, first: int) -> bool:
    """Whether the parent may never get there, so that what it imports need not be installed."""
    return any(it.may_exit for it in script.steps[first : step.index])


def _is_news(script: Script, step: Step, name: str, start: Step) -> bool:
    """False where it only imports or defines again what was there, as the cells of a notebook often do."""
    before = script.suppliers(name, start.index)
    if step.is_definition:
        return not all(is_same_code(it.statements[0], step.statements[0]) for it in before)
    return bool(before) and not script.imports_again(step, name)


def _runs_a_module(script: Script, step: Step) -> bool:
    """Whether it is the first to import a module of the project's that does more than define names."""

    def modules(statements: Iterable[n.Import | n.ImportFrom]) -> set[str | None]:
        return {it.editor.file if it else None for each in statements for it in run_by(script, each)}

    working = [it for it in step.imports if not only_defines(script, it)]
    return bool(working) and not modules(working) <= modules(
        it for each in script.steps[: step.index] for it in each.imports
    )
