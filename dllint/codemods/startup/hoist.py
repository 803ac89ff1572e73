"""Moves a definition, an import or an assignment out of a function or a main guard, to where workers run it."""

from __future__ import annotations

import re
from contextlib import suppress

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Editor, Patch, find_method
from dllint.codemods.edits.helpers import importers
from dllint.codemods.exceptions.repairs import accept_one_message
from dllint.codemods.refactoring import call_kinds
from dllint.codemods.refactoring.callers import places_leading_to
from dllint.codemods.refactoring.classes import is_exception
from dllint.codemods.refactoring.contexts import can_leave
from dllint.codemods.refactoring.definitions import lift, match_type_name, moves_for
from dllint.codemods.refactoring.expressions import calls_in
from dllint.codemods.refactoring.inheritance import reads_replaced_default
from dllint.codemods.refactoring.moved_imports import add_moved_import, can_import_earlier
from dllint.codemods.refactoring.moves import Moves, makes_type
from dllint.codemods.refactoring.rebinding import is_looked_for
from dllint.codemods.refactoring.reordering import can_run_before
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.codemods.refactoring.tracing import reads_of, trace
from dllint.codemods.refactoring.variables import Variable
from dllint.codemods.startup.inherited_state import may_differ_in_worker
from dllint.codemods.startup.notebook import finish
from dllint.interpreter.values import Obj, Site
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_STARTS_PROCESSES = re.compile(r".*([Ll]oaders?|Pool|Process|Executor|\.spawn|\.fit)")
_MESSAGE = "move it to module level"


def hoist_definition(program: Program, file: str, node: n.FunctionDef | n.ClassDef) -> Rewrite:
    editor = Patch(program).edit(file)
    around = editor.scopes_around(node)
    if isinstance(around[-1], n.ClassDef):
        return hoist_definition(program, file, around[-1])
    if len(around) > 1:
        return _lift(program, file, node)
    if not scopes.under_guard(editor.ancestors(node)):
        raise CannotFix("it is at module level already")
    # What it reads can go along, or be passed to it. The first is plainer, where it is safe.
    whole = None
    with suppress(CannotFix):
        whole = _out_of_guard(Patch(program).edit(file), node)
    if whole and whole.safe:
        return whole
    try:
        return _lift(program, file, node)
    except CannotFix:
        if whole is None:
            raise
        return whole


def hoist_binding(program: Program, file: str, statement: n.Stmt) -> Rewrite:
    if isinstance(statement, n.FunctionDef | n.ClassDef):
        return hoist_definition(program, file, statement)
    editor = Patch(program).edit(file)
    function = editor.scope_of(statement)
    if isinstance(function, n.Module):
        return _out_of_guard(editor, statement)
    bound = {use.name for use in scopes.uses([statement]) if use.binds}
    if isinstance(function, n.FunctionDef) and bound and bound <= function.scope.globals:
        return _out_of_function(editor, function, statement, bound)
    made = next((node for node in calls_in([statement]) if makes_type(node)), None)
    if made is None:
        raise CannotFix("its value is worked out at run time")
    if not (
        isinstance(statement, n.Assign) and statement.value is made and bound and isinstance(function, n.FunctionDef)
    ):
        return match_type_name(program, file, made)
    return _lift(program, file, statement)


def _lift(program: Program, file: str, statement: n.Stmt) -> Rewrite:
    moves = moves_for(Patch(program).edit(file), statement)
    if not lift(moves, statement):
        raise CannotFix("the class is not given a name of its own")
    if isinstance(statement, n.ClassDef):
        _make_rebuildable(moves, statement)
    return finish(moves)


def _make_rebuildable(moves: Moves, node: n.ClassDef) -> None:
    """An exception that can be found by name must also be built from one message, or it still does not arrive."""
    editor, constructor = moves.editor, find_method(node, "__init__")
    required = [it for it in constructor.params[1:] if not it.default and "*" not in it.kind] if constructor else []
    if not is_exception(node) or constructor is None or len(required) == 1 or (not required and constructor.params[1:]):
        return
    rewrite = accept_one_message(editor.program, editor.file, node)
    editor.introduced |= {name for _, name in rewrite.introduces}
    moves.safe &= rewrite.safe
    for span, text in rewrite.edits:
        (moves if node.start <= span.start < node.end else editor).splice(span.start, span.end, text)


def _out_of_guard(editor: Editor, statement: n.Stmt) -> Rewrite:
    guard = editor.top_statement(statement)
    if not isinstance(guard, n.If) or not scopes.is_guard(guard) or not scopes.contains(guard.branches[0], statement):
        raise CannotFix("it runs only under a condition")
    script = Script(editor, guard.branches[0].body)
    target = script.step_of(statement)
    earlier = script.steps[: target.index]
    uses_process = any(step.imports or "os" in step.effects.reads for step in _needed_steps(script, [target]))
    preparing = [it for it in earlier if uses_process and it.prepares_imports]
    settings = preparing + [it for it in earlier if it.effects.calls_any(call_kinds.SETTINGS)]
    if isinstance(statement, n.Import | n.ImportFrom) and not settings and not target.is_only(n.Try):
        is_first = _move_import(editor, statement, guard) and all(can_run_before(script, target, it) for it in earlier)
        safe = statement in target.statements and is_first and all(map(script.is_library, target.own.binds))
        return editor.patch.rewrite("import it at the top of the module", safe=safe)

    if statement not in target.statements and not target.effects.is_pure:
        raise CannotFix("it is part of a block that does other work")
    moving = _needed_steps(script, [target, *settings])
    plain = _can_move(editor, script, moving, guard)
    editor.define(_cut(editor, moving), guard)
    names = {name for step in moving for name in step.effects.writes}
    # `global` means nothing at this level, but Python refuses one that comes after an assignment.
    for declared in (it for it in guard.branches[0].body if isinstance(it, n.Declare)):
        editor.remove(declared)
    bindings = (use for use in editor.global_uses if use.binds and use.name in names)
    has_default = any(not scopes.contains(guard, it.node) for it in bindings) or any(
        _is_starred(editor, it) for it in names
    )
    plain &= all(step.effects.is_pure and not step.effects.calls_any(call_kinds.PARSING) for step in moving)
    plain &= all(
        can_run_before(script, it, other) for it in moving for other in script.steps[: it.index] if other not in moving
    )
    plain &= not (may_differ_in_worker(script, moving) or _is_changed_later(editor, moving))
    plain &= not any(reads_replaced_default(editor, it, but=names) for step in moving for it in step.statements)
    plain &= not any(is_looked_for(editor, name) for name in names)
    changes_others = any(name not in {bound for it in moving for bound in it.own.binds} for name in names)
    return editor.patch.rewrite(
        "move it above the guard", safe=plain and not (has_default or changes_others or settings)
    )


def _is_changed_later(editor: Editor, moving: list[Step]) -> bool:
    """Whether code that stays changes a container which the steps make, under any name."""
    spans = [Site(editor.file, it) for step in moving if not step.is_definition for it in step.statements]

    def moves(site: Site | None) -> bool:
        return any(span.contains(site) for span in spans)

    # What is done inside an array, or under a key that is not known, leaves no fact.
    made = (name for step in moving if not (step.is_definition or step.is_import) for name in step.own.binds)
    variables = [Variable(editor, editor.module, name) for name in made]
    reads = (it for each in variables if not each.is_constant for it in reads_of(each))
    if any(it.changes_it for it in trace((it for it in reads if not moves(Site(editor.file, it.node))), parts=True)):
        return True
    changes = (it for run in editor.program.runs for it in run.changes)
    ours = (it for it in changes if isinstance(it.holder, Obj) and moves(it.holder.site))
    return any(not (moves(it.site) or any(moves(step.site) for step in it.path.outwards())) for it in ours)


def _cut(editor: Editor, moving: list[Step]) -> str:
    """Removes the steps, and gives their code."""
    code = ""
    for above, step in zip([None, *moving], moving, strict=False):
        if above:
            spaced = layout.blank_lines_above(editor.text, editor.lines(step.statements[0])[0])[1] > 0
            wide = any(it.is_definition for it in (above, step))
            code += "\n" * (3 if wide else 1 + spaced)
        code += editor.with_comments(step.statements)
        for each in step.statements:
            editor.remove(each, with_comments=True)
    return code


def _needed_steps(script: Script, wanted: list[Step]) -> list[Step]:
    """With all that makes the values which they bind or read, up to the end of the guard."""
    found: set[Step] = set()
    while fresh := script.closure(wanted) - found:
        found |= fresh
        names = {name for step in fresh for name in step.effects.writes}
        names |= script.reach(names).reads
        wanted = [step for step in script.steps if names & step.effects.writes]
    return sorted(found, key=lambda step: step.index)


def _can_move(editor: Editor, script: Script, moving: list[Step], guard: n.If) -> bool:
    """Each step will run earlier in the parent, and again in every worker. False where an import may then differ."""
    along = [it for step in moving for it in step.statements]
    verdicts = [can_import_earlier(editor, it, along) for step in moving for it in step.imports]
    for step in moving:
        effects = step.effects
        if effects.calls_any(call_kinds.RANDOM) or effects.calls_any(call_kinds.VOLATILE):
            raise CannotFix("each worker would work out a different value")
        if effects.calls_any(call_kinds.WRITING) or effects.calls_any(_STARTS_PROCESSES) or "print" in step.own.calls:
            raise CannotFix("each worker would repeat work that must happen once")
        if effects.calls_any(call_kinds.PARSING) and next(importers(editor.program, editor.file), None):
            raise CannotFix("the module would parse the command line of every program that imports it")
        for other in (it for it in script.steps[: step.index] if it not in moving):
            harmless = all(_only_prepares(script, other, call) for call in other.effects.calls)
            may_draw = not all(call_kinds.is_predictable(it) or script.is_followed(it) for it in effects.calls)
            harmless &= not (other.effects.shared or (other.effects.seeds and may_draw))
            ran_before = not (harmless or other.effects.is_pure or can_run_before(script, step, other))
            # An import is moved on trust, and the fix is unsafe.
            ran_before &= not step.is_import
            shared = effects.writes & other.effects.reads
            was_read = any(script.suppliers(name, other.index) or name in other.own.reads for name in shared)
            was_read |= not shared.isdisjoint(scopes.BUILTINS)
            was_read |= any(
                not other.effects.is_pure and not harmless
                for name in shared
                if not step.own.binds or _has_default(editor, name, guard)
            )
            # A class's methods may read it later, but a function that is called reads it now.
            functions = [it for it in other.own.calls if isinstance(script.definitions.get(it, [0])[0], n.FunctionDef)]
            was_read |= any(_has_default(editor, it, guard) for it in shared & script.reach(functions).reads)
            if ran_before or was_read:
                raise CannotFix("it depends on what the program has done before it")
        for name in effects.reads:
            for use in Variable(editor, editor.module, name).bindings:
                elsewhere = scopes.under_guard(editor.ancestors(use.node)) and not scopes.contains(guard, use.node)
                if elsewhere:
                    raise CannotFix(f"it needs `{name}`, which exists only in the main process")
    return all(verdicts)


def _only_prepares(script: Script, step: Step, call: str) -> bool:
    """Whether one of a step's calls just prints, seeds or chooses the start method."""
    if script.is_followed(call):
        # What it goes on to call is among the step's calls too.
        return bool(step.effects.seeds)
    is_seeding = call_kinds.seeds_globals(call) or bool(call_kinds.BEFORE_SETTINGS.fullmatch(call))
    return call == "print" or call.endswith(".set_start_method") or is_seeding


def _has_default(editor: Editor, name: str, guard: n.If) -> bool:
    bindings = Variable(editor, editor.module, name).bindings
    return any(use.node.end <= guard.start and not use.deferred for use in bindings) or _is_starred(editor, name)


def _is_starred(editor: Editor, name: str) -> bool:
    """Whether a `from module import *` of the project's gives the name a value."""
    program = editor.program
    stars = (it for it in program.imports.lines(editor.file) if it.name == "*")
    files = (program.imports.resolve(editor.file, it.module, it.level) for it in stars)
    return any(name in it.module.scope.bound for it in map(editor.patch.readable, files) if it)


def _move_import(editor: Editor, statement: n.Import | n.ImportFrom, top: n.Stmt) -> bool:
    """False where it may give something else in its new place."""
    has_placeholder = False
    for alias in statement.names:
        bindings = Variable(editor, editor.module, scopes.bound_name(statement, alias)).statements
        if sum(isinstance(it, n.Import | n.ImportFrom) and scopes.contains(top, it) for it in bindings) > 1:
            raise CannotFix("which module it imports is chosen at run time")
        has_placeholder |= any(isinstance(it, n.Assign) and it.end <= top.start for it in bindings)
    code = editor.with_comments([statement]) if editor.stands_alone(statement) else editor.code(statement)
    add_moved_import(editor, statement, code, is_last=has_placeholder)
    editor.remove(statement, with_comments=True)
    return can_import_earlier(editor, statement)


def _out_of_function(editor: Editor, function: n.FunctionDef, statement: n.Stmt, bound: set[str]) -> Rewrite:
    """A statement that binds only names which its function declares `global`."""
    top = editor.top_statement(statement)
    if statement not in function.scope.statements or not editor.stands_alone(statement):
        raise CannotFix("it runs only under a condition")
    variables = [Variable(editor, editor.module, name) for name in sorted(bound)]
    if any(sum(use.deferred for use in it.bindings) > 1 or it.is_under_guard() for it in variables):
        raise CannotFix("its variable is assigned in several places")
    script = Script(editor, function.scope.statements)
    target = script.step_of(statement)
    moving = _with_its_locals(editor, script, function, target)
    along = {name for step in moving if step is not target for name in step.own.binds}
    own = {name for step in moving for name in step.own.reads} - along
    indirect = {name for step in moving for name in step.effects.reads - step.own.reads}
    needed = [Variable.seen_from(editor, statement, name) for name in sorted(own)]
    needed += [Variable(editor, editor.module, name) for name in sorted(indirect - own)]
    for variable in needed:
        if (
            variable.name in bound
            or not variable.is_global
            or variable.is_under_guard()
            or any(it.deferred for it in variable.bindings)
        ):
            raise CannotFix(f"it needs `{variable.name}`, which is known only at run time")
    if any(step is not target and bound & step.own.writes for step in script.steps):
        raise CannotFix("its value is built up by later statements")
    if not target.effects.is_pure and not isinstance(statement, n.Import | n.ImportFrom):
        # Whatever ran before the function was called may have made the files that it reads.
        everything = script.reach(scopes.free_names(filter(scopes.is_guard, editor.statements)))
        if everything.calls_any(call_kinds.WRITING):
            raise CannotFix("it may depend on what the program has done before it")
    # The fix is unsafe in any case, so these two are asked only for what they refuse.
    _can_move(editor, script, moving, n.If(top.start, top.end, (), ()))
    code_that_moves = [it for step in moving for each in step.statements for it in scopes.evaluated(each)]
    can_leave(places_leading_to(editor, statement), editor, code_that_moves)

    ready = [editor.top_statement(use.node) for it in (*variables, *needed) for use in it.bindings if not use.deferred]
    last = max(ready, key=lambda it: it.end, default=None)
    if isinstance(statement, n.Import | n.ImportFrom) and last is None:
        _move_import(editor, statement, top)
    else:
        code = _cut(editor, moving)
        if last is None or last.end <= top.start:
            editor.define(code, top)
        else:
            editor.insert_after(last, "\n\n" + code)
    for declaration in function.scope.statements:
        if isinstance(declaration, n.Declare):
            names = [name for name in declaration.names if name.id in bound]
            if len(names) == len(declaration.names):
                editor.remove(declaration)
            elif len(names) == 1:
                calls.remove_item(editor, declaration.names, names[0])
    return editor.patch.rewrite(_MESSAGE, safe=False)


def _with_its_locals(editor: Editor, script: Script, function: n.FunctionDef, target: Step) -> list[Step]:
    """A step, after those that make the locals which it reads, such as a parser. Just the step where they cannot go."""
    earlier = sorted(script.closure([target]) - {target}, key=lambda step: step.index)
    names = {name for step in earlier for name in step.effects.writes}
    variables = [Variable.seen_from(editor, target.statements[0], name) for name in names]
    are_local = all(it.owner is function and not it.is_parameter for it in variables)
    others = (step for step in script.steps if step not in earlier)
    changed_elsewhere = any(names & step.effects.writes for step in others)
    leaves = any(isinstance(node, n.Return | n.Yield) for step in earlier for node in walk(step.statements))
    is_plain = all(step.effects.is_pure for step in earlier) and not leaves
    is_free = names.isdisjoint(editor.global_names | scopes.BUILTINS)
    return [*earlier, target] if are_local and is_plain and is_free and not changed_elsewhere else [target]
