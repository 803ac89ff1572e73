"""Whether two steps of a script can change places."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import imported_as
from dllint.codemods.refactoring.call_kinds import (
    BEFORE_SETTINGS,
    FETCHING,
    OUTPUT,
    SETTINGS,
    WRITING,
    is_installed,
)
from dllint.codemods.refactoring.callers import ancestry
from dllint.codemods.refactoring.effects import MOST_MODULES_DEEP
from dllint.codemods.refactoring.scripts import Script, Step, script_of
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.imports import folders_above
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_MAY_FAIL = (n.Import, n.ImportFrom, n.Call, n.Subscript, n.Operation)
_STRATEGY = re.compile(r"torch\.multiprocessing\.set_sharing_strategy")
# The strategy bears only on tensors that are put in shared memory, or go to another process.
_SHARING = re.compile(r".*(share_memory_?|_sharing_strategy)|(torch\.)?multiprocessing\..*|concurrent\..*")
_OF_TORCH = re.compile(r"torch\.(autograd\.)?(set_grad_enabled|set_default_\w+|set_float32_matmul_precision)")
_NEVER_CALL_TORCH = frozenset("argparse datetime glob json logging os pathlib random time numpy PIL cv2".split())
_FORMATS = re.compile(r".*\.set_(printoptions|option)|logging\.basicConfig")


def can_run_before(script: Script, step: Step, earlier: Step) -> bool:
    """Whether each does what it did if they change places. The variables that they assign are not considered."""
    is_check = earlier.is_inert and any(isinstance(it, n.Assert | n.Raise) for it in walk(earlier.statements))
    parts = walk((it for each in step.statements for it in scopes.evaluated(each)), into_definitions=False)
    if (is_check or earlier.may_exit) and any(isinstance(it, _MAY_FAIL) for it in parts):
        return False  # it may work only where the check has passed
    if earlier.is_inert:
        return not _may_affect(script, step, earlier)
    if _is_plain_setting(step, _STRATEGY):
        return not (
            earlier.effects.unknown or earlier.effects.calls_any(_SHARING) or _starts_processes(script, earlier)
        )
    if _is_plain_setting(step) and all(map(BEFORE_SETTINGS.fullmatch, earlier.effects.calls)):
        return not earlier.effects.changes
    if _is_plain_setting(step, _OF_TORCH) and all(_is_without_torch(script, it) for it in script.closure([earlier])):
        return True
    if not (step.effects.is_pure and all(only_defines(script, it) for it in step.imports)):
        return False
    if step.imports and (earlier.prepares_imports or may_write_module(script, earlier, step)):
        return False
    if step.effects.calls and (earlier.effects.calls_any(SETTINGS) or earlier.prepares_imports):
        return False
    # A call may change, unseen, any object that it is given or that lives in another of the project's modules.
    headers = (it for statement in step.statements for it in _declared_types(statement))
    return not any(
        name in script.imported or name in earlier.effects.reads
        for name in step.own.reads - scopes.free_names(headers) - script.definitions.keys() - scopes.BUILTINS
        if not (script.is_library(name) or Variable(script.editor, script.editor.module, name).is_constant)
    )


def _is_without_torch(script: Script, step: Step) -> bool:
    """Whether it names only builtins, the script's variables, and libraries that never call torch."""
    names = step.effects.reads - scopes.BUILTINS
    variables = {it for it in names - script.imported.keys() if script.suppliers(it, step.index)}
    packages = {script.imported.get(it, "").partition(".")[0] for it in names - variables}
    # The script's own functions may import torch for themselves.
    runs_other_code = not step.effects.reads.isdisjoint(("eval", "exec", "__import__", *script.definitions))
    return packages <= _NEVER_CALL_TORCH and not runs_other_code


def _starts_processes(script: Script, step: Step) -> bool:
    paths = (it.path for run in script.editor.program.runs for it in run.seen("start", "launch"))
    return any(it.site.node in step.statements for path in paths for it in path.outwards())


def _may_affect(script: Script, step: Step, inert: Step) -> bool:
    """Whether a step may change what an inert one computes or prints."""
    runs_project = not all(only_defines(script, it) for it in step.imports) or any(
        _has_hook(script.editor, it) for it in step.statements
    )
    runs_project |= any(map(script.elsewhere, step.own.calls))
    if inert.effects.calls_any(OUTPUT) and (runs_project or any(map(step.effects.calls_any, (OUTPUT, _FORMATS)))):
        return True
    changed = {script.imported[root] for root, _ in step.own.changes if root in script.imported} | step.effects.commands
    packages = {it.partition(".")[0] for it in changed}
    return any(
        script.imported.get(name, "?").partition(".")[0] in packages
        or (runs_project and (name in script.imported or name in script.definitions) and not script.is_library(name))
        for name in inert.effects.reads
    )


def _has_hook(editor: Editor, statement: n.Stmt) -> bool:
    bases = ancestry(editor, statement)[1:] if isinstance(statement, n.ClassDef) else ()
    return any("__init_subclass__" in base.scope.bound for _, base in bases)


def only_defines(script: Script, statement: n.Import | n.ImportFrom, depth: int = 0) -> bool:
    """Whether the project's modules that an import runs, if any, do nothing but define names and import."""
    for other in run_by(script, statement):
        if other is None or depth >= MOST_MODULES_DEEP:
            return False
        for step in other.steps:
            reads_process = not step.own.reads.isdisjoint(("os", "sys"))
            is_plain = step.effects.is_pure and not (step.effects.changes or reads_process)
            if not is_plain or not all(only_defines(other, it, depth + 1) for it in step.imports):
                return False
    return True


def lends_constants(script: Script, statement: n.Import | n.ImportFrom) -> bool:
    """Whether it takes names from one module of the project's that only defines some, as a `settings.py` does.

    Importing a submodule would also set an attribute of its package.
    """
    modules = list(run_by(script, statement))
    if not isinstance(statement, n.ImportFrom) or "." in statement.module or len(modules) != 1 or not modules[0]:
        return False
    is_named = modules[0].editor.file.rpartition("/")[2] == f"{statement.module}.py"
    return is_named and not any(step.imports for step in modules[0].steps) and only_defines(script, statement)


def run_by(script: Script, statement: n.Import | n.ImportFrom) -> Iterator[Script | None]:
    """The project's modules that an import names, and their packages. None for one that cannot be read."""
    imports, file = script.editor.program.imports, script.editor.file
    if isinstance(statement, n.Import):
        places = [imports.resolve(file, alias.name) for alias in statement.names]
    else:
        places = [source := imports.resolve(file, statement.module, statement.level)]
        places += (imports.submodule(source, alias.name) for alias in statement.names if source)
        if statement.level and source is None:
            yield None
    own = [place for place in places if place is not None]
    packages = (f"{folder}/__init__.py" for place in own for folder in folders_above(place))
    for name in filter(imports.is_file, dict.fromkeys([*own, *packages])):
        other = script.editor.patch.readable(name)
        yield script_of(other) if other else None


def may_write_module(script: Script, earlier: Step, step: Step) -> bool:
    """Whether it writes or fetches files, and the later step imports what is not known to be there already."""
    if not any(map(earlier.effects.calls_any, (WRITING, FETCHING))):
        return False
    above = (it for it in script.editor.statements if it.end <= earlier.statements[0].start)
    loaded = packages_of(it for it in above if isinstance(it, n.Import | n.ImportFrom))
    return not all(map(is_installed, packages_of(step.imports) - loaded))


def packages_of(imports: Iterable[n.Import | n.ImportFrom]) -> set[str]:
    return {imported_as(it, alias).partition(".")[0] for it in imports for alias in it.names}


def _is_plain_setting(step: Step, settings: re.Pattern[str] = SETTINGS) -> bool:
    """As `torch.set_float32_matmul_precision("high")` is."""
    call = step.statements[0].value if isinstance(step.statements[0], n.ExprStmt) else None
    is_literal = isinstance(call, n.Call) and all(isinstance(it.value, n.Constant) for it in call.args)
    return is_literal and len(step.statements) == 1 and all(map(settings.fullmatch, step.effects.calls))


def _declared_types(statement: n.Stmt) -> list[n.Node]:
    """The bases and annotations of a definition."""
    if isinstance(statement, n.ClassDef):
        return [*statement.args, *(it for inner in statement.scope.statements for it in _declared_types(inner))]
    if isinstance(statement, n.FunctionDef):
        return [it for it in (statement.returns, *(param.annotation for param in statement.params)) if it]
    return [statement.annotation] if isinstance(statement, n.Assign) and statement.annotation else []
