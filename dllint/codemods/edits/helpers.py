"""Writes a helper into the user's project once, in a place that the file which needs it can import."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import ensure_import
from dllint.interpreter.imports import ImportLine
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

_SCRIPT_IN_PACKAGE = "its file is both a script and part of a package, and no import of a helper suits both"


def ensure_helper(
    editor: Editor, module: str, name: str, template: str, *, at: n.Node, extras: Sequence[str] = ()
) -> str:
    """An expression for `name` from a helper module, which is made from the template unless the project has it.

    The template is the module's whole text, as `Style.template` takes it. `extras` are the templates of further
    definitions that `name` needs, which are added at the end of a module that lacks them.
    """
    folder, prefix = helper_place(editor)
    program = editor.program
    for stem in (module, *(f"{module}_{number}" for number in range(2, 10))):
        path = posixpath.join(folder, f"{stem}.py")
        if program.imports.is_file(path):
            existing = program.codebase.module(path)
            if existing is None or existing.scope.bound.isdisjoint([name, _defined(template)] if extras else [name]):
                continue
            for extra in extras if name not in existing.scope.bound else ():
                if _defined(extra) not in existing.scope.bound:
                    other = editor.patch.edit(path)
                    other.introduced.add(_defined(extra))
                    other.insert_after(other.statements[-1], "\n\n" + other.style.template(extra))
        elif path not in editor.patch.created and is_module_taken(editor, folder, stem):
            continue
        else:
            # An earlier part of the same rewrite may have begun it.
            text, newline = editor.patch.created.get(path, ""), editor.style.newline
            for part in (editor.style.template(it).replace("\n", newline) for it in (template, *extras)):
                text += "" if part in text else newline * 2 * bool(text) + part + newline
            editor.patch.created[path] = text
        return ensure_import(editor, prefix + stem, name, at=at)
    raise CannotFix(f"the project already has other modules named {module}")


def _defined(template: str) -> str:
    """The first function or class in it."""
    found = re.search(r"^\s*(?:def|class) (\w+)", template, re.MULTILINE)
    return found[1] if found else ""


def is_module_taken(editor: Editor, folder: str, stem: str) -> bool:
    """Whether a new module would replace or hide something, an excluded file included."""
    project, path = editor.program.codebase.project, posixpath.join(folder, stem)
    imported = any(line.module.partition(".")[0] == stem for line in editor.program.imports.lines(editor.file))
    return imported or project.exists(path) or project.exists(f"{path}.py")


def helper_place(editor: Editor) -> tuple[str, str]:
    """The folder for a new module, and what goes before its name in this file's import, such as `..` or `pkg.`.

    It is worked out from the imports that already work, since they show what is on the path when the file runs.
    """
    program, file = editor.program, editor.file
    imports, folder = program.imports, posixpath.dirname(file)
    if editor.source.is_notebook:
        return folder, ""
    in_package = imports.is_file(posixpath.join(folder, "__init__.py"))
    found = list(importers(program, file))
    top, dots = _top_package(program, file, [line for _, line in found]) if in_package else (folder, ".")
    own = imports.lines(file)
    runs_as_script = any(map(scopes.is_guard, editor.statements))
    # The other files of its folder then choose the same place, whatever they import.
    is_member = bool(found) and not runs_as_script and all(_names_package(program, file, *it) for it in found)
    if any(line.level for line in own) or (is_member and not in_package):
        return top, dots
    for line in own:
        place = imports.resolve(file, line.module)
        # A plain name may match a folder of data by chance, but a dotted one is a package without `__init__.py`.
        is_module = place and (imports.is_file(place) or "." in line.module)
        if place and is_module and (root := _root_of(place, line.module)) is not None:
            if in_package and root == posixpath.dirname(top) != top:
                return top, f"{posixpath.basename(top)}."
            # The package may be installed, and a module beside it would then be left behind.
            package = line.module.partition(".")[0]
            if f"{folder}/".startswith(posixpath.join(root, package, "")):
                return posixpath.join(root, package), f"{package}."
            if f"{folder}/".startswith(f"{root}/") or not root:
                return root, ""
    for other, line in found:
        if _names_package(program, file, other, line):
            if runs_as_script:
                raise CannotFix(_SCRIPT_IN_PACKAGE)
            return top, dots
    # One that is loaded by a computed name is part of a package, unless a script's folder is where it lies.
    on_path = {"", *(posixpath.dirname(run.file) for run in program.runs if run.kind == "script")}
    if runs_as_script and not found and folder and (in_package or _is_named_by_config(program, file)):
        raise CannotFix(_SCRIPT_IN_PACKAGE)
    if in_package and folder and folder in on_path and not (found or runs_as_script):
        raise CannotFix("nothing shows whether its file is imported by itself or as part of its package")
    return (folder, "") if found or runs_as_script or folder in on_path else (top, dots)


def _is_named_by_config(program: Program, file: str) -> bool:
    project, dotted = program.codebase.project, ".".join(file.removesuffix(".py").split("/")[-2:])
    return any(dotted.encode() in project.searchable(it) for it in project.config_files)


def _top_package(program: Program, file: str, imports_of_it: list[ImportLine]) -> tuple[str, str]:
    """Its folder, and the dots that lead there. A folder on the path is no package, even with an `__init__.py`."""
    names = (name for it in imports_of_it if not it.level for name in (it.module, f"{it.module}.{it.name}"))
    on_path = {"", *(_root_of(file, name) for name in names)}
    # So is one that the file's own absolute imports start from.
    own = ((program.imports.resolve(file, it.module), it.module) for it in program.imports.lines(file) if not it.level)
    on_path.update(_root_of(place, module) for place, module in own if place and "." in module)
    top, dots = posixpath.dirname(file), "."
    while (above := posixpath.dirname(top)) not in on_path and program.imports.is_file(f"{above}/__init__.py"):
        top, dots = above, dots + "."
    return top, dots


def _names_package(program: Program, file: str, importer: str, line: ImportLine) -> bool:
    """Whether the import gives the file a package, in which relative imports work."""
    is_bare = not line.level and "." not in line.module and program.imports.resolve(importer, line.module) == file
    return not is_bare or "__init__" in file


def stem_of(file: str) -> str:
    """The last part of a module's name."""
    return posixpath.basename(file.removesuffix(".py").removesuffix("/__init__"))


def importers(program: Program, file: str) -> Iterator[tuple[str, ImportLine]]:
    """Each import, in another file of the project, of this module or of names from it."""
    imports, project = program.imports, program.codebase.project
    mentioning = set(project.files_holding(stem_of(file)))
    inside = posixpath.dirname(file) if file.endswith("__init__.py") else None
    for other in project.files:
        near = inside is not None and other.startswith(inside)
        if other == file or not (near or other in mentioning):
            continue
        for line in imports.lines(other):
            place = imports.resolve(other, line.module, line.level)
            if place == file or (place is not None and line.name and imports.submodule(place, line.name) == file):
                yield other, line


def _root_of(place: str, module: str) -> str | None:
    path, tail = "/" + place.removesuffix(".py").removesuffix("/__init__"), "/" + module.replace(".", "/")
    return path.removesuffix(tail).lstrip("/") if path.endswith(tail) else None
