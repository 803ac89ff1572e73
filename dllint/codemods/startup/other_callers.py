"""What the project's other files do with a script: take names from it, or run it under another name."""

from __future__ import annotations

import posixpath
import re

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.helpers import importers
from dllint.codemods.refactoring.expressions import assigned_values, called_name, receiver, variable
from dllint.codemods.refactoring.search import editors_of, files_with
from dllint.codemods.refactoring.tracing import Mention, calls_under_any_name, trace
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_BY_PATH = ("spec_from_file_location", "SourceFileLoader")
_RUNNERS = ("run_path", "run_module", "import_module", "__import__", *_BY_PATH, "exec")
_KEEP_FILE_NAME = frozenset("str fspath Path join joinpath with_name abspath realpath resolve as_posix".split())
_KEEP_TEXT = frozenset({"compile", "dedent", "format", "join", "replace", "strip"})
_MOST_ASSIGNMENTS = 4


def exported_names(editor: Editor) -> dict[str, str] | None:
    """Each name that another file takes from this one, with that file. None where nothing imports it."""
    program, found, imported = editor.program, dict[str, str](), False
    for other, line in importers(program, editor.file):
        module = program.codebase.module(other)
        names = {line.name}
        if line.name == "*":
            uses = scopes.uses(module.scope.statements) if module else []
            own = {use.name for use in uses if use.binds}
            names = ({use.name for use in uses} - own) & editor.module.scope.bound
        elif not line.name or program.imports.resolve(other, line.module, line.level) != editor.file:
            alias = re.escape(line.alias or line.name or line.module).encode()
            text = program.codebase.project.searchable(other)
            names = {name.decode() for name in re.findall(rb"(?<![\w.])%s\.(\w+)" % alias, text)}
            if not names and module and not _is_used(module, (line.alias or line.name or line.module).split(".")[0]):
                raise CannotFix(f"{other} imports it only to run it, which a guard would prevent")
        imported = True
        found |= dict.fromkeys(names, other)
    return found if imported else None


def _is_used(module: n.Module, name: str) -> bool:
    mentions = [use for use in scopes.uses(module.scope.statements) if use.name == name]
    return not mentions or any(not use.binds for use in mentions)


def may_be_run_by_others(editor: Editor) -> bool:
    """Code that runs a script by its name or path gives it another `__name__`, and so would skip what is guarded.

    Raises CannotFix where something points to this script.
    """
    program = editor.program
    *folders, stem = editor.file.removesuffix(".py").split("/")
    searching = set(files_with(program, "sys.path")).intersection(files_with(program, stem))
    lines = ((file, it) for file in searching for it in program.imports.lines(file) if it.module == stem)
    may_be = any(program.imports.resolve(file, it.module, it.level) is None for file, it in lines)
    spelled = re.compile(rf"""["'./]{re.escape(stem)}(\.py)?["']""")
    for runner in _RUNNERS:
        for other in editors_of(editor.patch, set(files_with(program, runner)) - {editor.file}):
            for call in calls_under_any_name(other, runner):
                if not call.args or "__main__" in (code := other.code(call)):
                    continue
                if names := [name for it in call.args if (name := _file_name(other, it.value))]:
                    runs_it = f"{stem}.py" in names
                elif all(isinstance(it.value, n.Constant) for it in call.args):
                    runs_it = bool(spelled.search(code))
                else:
                    in_folder = bool(folders) and re.search(rf"""["'{{]{re.escape(folders[-1])}[./]""", code)
                    is_beside = "iter_modules" in other.text and posixpath.dirname(other.file) == "/".join(folders)
                    is_named = spelled.search(other.text) and _package_of(other, call.args[0].value) in ("", *folders)
                    may_be |= runner != "exec" and _loads_any_module(other, call)
                    runs_it = bool(runner.startswith("run_") or in_folder or is_beside or is_named)
                if runner == "exec":
                    runs_it &= ("__name__" in code or len(call.args) > 1) and _may_be_read(other, call.args[0].value)
                if runs_it:
                    raise CannotFix(f"{other.file} may run it with `{runner}`, which would skip what is guarded")
    return may_be


def _loads_any_module(editor: Editor, call: n.Call) -> bool:
    """Whether no part of the name is fixed, and the module is not there just to have a definition looked up."""
    if any(_has_text(editor, it.value) for it in call.args[called_name(call) in _BY_PATH :][:1]):
        return False
    return not any(it.use.given_to == "getattr" for it in trace([Mention(editor, call)]))


def _has_text(editor: Editor, name: n.Expr) -> bool:
    values = assigned_values(editor, name) if isinstance(name, n.Name) else [name]
    return bool(values) and all(isinstance(it, n.Constant | n.FString | n.Operation) for it in values)


def _may_be_read(editor: Editor, code: n.Expr, depth: int = 0) -> bool:
    """False where the text is made of literals and imported constants alone, so that it comes from no file."""
    for node in walk([code]):
        if isinstance(node, n.Call) and called_name(node) not in _KEEP_TEXT:
            return True
        if isinstance(node, n.Name) and not (found := variable(editor, node)).is_imported:
            values = assigned_values(editor, node)
            is_handed_in = found.is_parameter or isinstance(found.owner, n.Comprehension)
            if is_handed_in or len(values) < len(found.bindings) or depth == _MOST_ASSIGNMENTS:
                return True
            if any(_may_be_read(editor, it, depth + 1) for it in values):
                return True
    return False


def _package_of(editor: Editor, module: n.Expr) -> str:
    """The `models` of a name that is built as `"models." + name` is. Empty where it begins in another way."""
    values = assigned_values(editor, module) if isinstance(module, n.Name) else [module]
    start = re.match(r"""f?["'](\w+)\.""", editor.code(values[0])) if len(values) == 1 else None
    return start[1] if start else ""


def _file_name(editor: Editor, path: n.Expr, depth: int = 0) -> str:
    """The `model.py` of a path that is sure to end so, as `str(folder / "model.py")` is. Empty for any other."""
    last: n.Expr | None = None
    if isinstance(path, n.Constant):
        return re.split(r"[/\\]", path.value)[-1] if isinstance(path.value, str) and path.value.endswith(".py") else ""
    if isinstance(path, n.Operation) and path.operators[-1] == "/":
        last = path.operands[-1]
    elif isinstance(path, n.FString | n.Operation):
        end = path.parts[-1] if isinstance(path, n.FString) else path.operands[-1]
        last = end if isinstance(end, n.Constant) and "/" in str(end.value) else None
    elif isinstance(path, n.Call) and called_name(path) in _KEEP_FILE_NAME:
        last = path.args[-1].value if path.args else receiver(path)
    elif isinstance(path, n.Name) and variable(editor, path).definition and depth < _MOST_ASSIGNMENTS:
        last, depth = next(iter(assigned_values(editor, path)), None), depth + 1
    return _file_name(editor, last, depth) if last else ""
