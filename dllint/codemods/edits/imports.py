"""Makes a name from another module available, reusing the file's own imports where it can."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator

from dllint.codemods import scopes
from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Editor
from dllint.syntax import nodes as n

AnyImport = n.Import | n.ImportFrom

# Submodules that are loaded along with their top package.
_LOADED_WITH_PACKAGE = frozenset(
    {"os.path", "numpy.random", "torch.utils.data", "torch.multiprocessing", "torch.distributed", "torch.cuda"}
)
_USUAL_ALIASES = {"numpy": "np", "pandas": "pd"}


def ensure_import(editor: Editor, module: str, name: str = "", *, at: n.Node) -> str:
    """An expression for `module.name`, or for the module itself, that is valid at a node and at module level above it.

    Where none of the file's imports gives one, it adds `from module import name` or `import module`. The module may
    start with dots.
    """
    target = _join(module, name)
    if target not in editor.imported:
        editor.imported[target] = _reuse(editor, module, name, at) or _add(editor, module, name, at)
    return editor.imported[target]


def imported_as(statement: AnyImport, alias: n.Alias) -> str:
    """The dotted name of what an import binds."""
    if isinstance(statement, n.ImportFrom):
        return _join(source_of(statement), alias.name)
    return alias.name if alias.asname else alias.name.partition(".")[0]


def source_of(statement: n.ImportFrom) -> str:
    return "." * statement.level + statement.module


def import_line(statement: AnyImport, alias: n.Alias) -> str:
    start = f"from {source_of(statement)} " if isinstance(statement, n.ImportFrom) else ""
    return f"{start}import {alias.name}" + (f" as {alias.asname}" if alias.asname else "")


def add_import_line(editor: Editor, line: str, module: str, at: n.Node) -> None:
    """Puts an import statement with those of its kind, above the top-level statement that holds a node."""
    earlier = list(_imports_before(editor, at))
    future = [statement for statement in earlier if _module_of(statement) == "__future__"]
    earlier = earlier[len(future) :]
    statements = editor.statements
    first_run = [it for count, it in enumerate(earlier) if statements.index(it) == statements.index(earlier[0]) + count]
    kind = _kind(editor, module)
    # A project's modules may need the changes to sys.path that come between imports.
    candidates = earlier if kind == _PROJECT else first_run
    alike = [statement for statement in candidates if _kind(editor, _module_of(statement)) == kind]
    order = (line.startswith("from"), module.lower())
    smaller = [it for it in alike if (isinstance(it, n.ImportFrom), _module_of(it).lower()) <= order]
    lower_kinds = [statement for statement in candidates if _kind(editor, _module_of(statement)) < kind]
    if alike and kind == _PROJECT:
        editor.insert_after(alike[-1], line)
    elif smaller:
        editor.insert_after(smaller[-1], line)
    elif alike:
        editor.insert_before(alike[0], line)
    elif lower_kinds or (future and not earlier):
        editor.insert_after((lower_kinds or future)[-1], _gap_once(editor, kind) + line)
    elif earlier:
        start = editor.lines(earlier[0])[0]
        editor.splice(start, start, f"{line}\n", rank=-2)
        editor.splice(start, start, _gap_once(editor, kind), rank=-1)
    elif scopes.is_docstring(statements[0]) and not scopes.contains(statements[0], at):
        editor.insert_after(statements[0], _gap_once(editor, kind) + line)
    else:
        start = editor.lines(statements[0])[0]
        editor.splice(start, start, f"{line}\n", rank=-2)
        wide = isinstance(statements[0], n.FunctionDef | n.ClassDef)
        editor.splice(start, start, _gap_once(editor, _STANDARD) * (2 if wide else 1), rank=-1)


_STANDARD, _THIRD_PARTY, _PROJECT = range(3)


def _kind(editor: Editor, module: str) -> int:
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        return _STANDARD
    made = any(file.removesuffix(".py").rpartition("/")[2] == top for file in editor.patch.created)
    return _PROJECT if not top or made or editor.program.imports.resolve(editor.file, top) else _THIRD_PARTY


def _gap_once(editor: Editor, kind: int) -> str:
    """The blank line that sets off a new group of imports."""
    if kind in editor.import_groups:
        return ""
    editor.import_groups.add(kind)
    return "\n"


def _join(module: str, name: str) -> str:
    return module + name if not name or module.endswith(".") else f"{module}.{name}"


def _module_of(statement: AnyImport) -> str:
    return source_of(statement) if isinstance(statement, n.ImportFrom) else statement.names[0].name


def _imports_before(editor: Editor, at: n.Node) -> Iterator[AnyImport]:
    statements = itertools.takewhile(lambda statement: statement.end <= at.start, editor.statements)
    return (statement for statement in statements if isinstance(statement, n.Import | n.ImportFrom))


def means(editor: Editor, name: str, dotted: str, at: n.Node) -> bool:
    """Whether nothing but imports of this dotted name bind a name, in the module or in a scope around the node."""
    owner = scopes.owner_of(editor.scopes_around(at), name)
    if isinstance(owner, n.Module):
        found = [use.node for use in editor.index.uses(editor.module).get(name, ()) if use.binds]
    elif isinstance(owner, n.FunctionDef):
        found = scopes.bindings(owner.scope.statements, name)
        if not found or found[0].start > at.start:
            return False
    else:
        return False
    for node in found:
        statement = editor.parent(node)
        if not (isinstance(node, n.Alias) and isinstance(statement, n.Import | n.ImportFrom)):
            return False
        if imported_as(statement, node) != dotted:
            return False
    return True


def _reuse(editor: Editor, module: str, name: str, at: n.Node) -> str | None:
    target, options = _join(module, name), []
    for statement in _imports_before(editor, at):
        for alias in statement.names:
            dotted, bound = imported_as(statement, alias), scopes.bound_name(statement, alias)
            loaded = dotted in (module, target) or alias.name == module or module in _LOADED_WITH_PACKAGE
            if loaded and f"{target}.".startswith(f"{dotted}.") and means(editor, bound, dotted, at):
                options.append(bound + target[len(dotted) :])
    best = min(options, key=len, default=None)
    if best and "." in best and name and _extendable(editor, module, at) and _is_free(editor, name, target, at):
        return None
    return best


def _extendable(editor: Editor, module: str, at: n.Node) -> n.ImportFrom | None:
    for statement in _imports_before(editor, at):
        if isinstance(statement, n.ImportFrom) and source_of(statement) == module and statement.names[0].name != "*":
            return statement
    return None


def _is_free(editor: Editor, name: str, dotted: str, at: n.Node) -> bool:
    mentions = editor.index.uses(editor.module).get(name, [])
    from_star_import = bool(mentions) and not any(use.binds for use in mentions)
    # Whatever a star import calls `torch` is torch, and its `np` is numpy.
    is_taken = from_star_import and not (name == dotted == "torch" or _USUAL_ALIASES.get(dotted) == name)
    return name not in editor.introduced and not is_taken and means(editor, name, dotted, at)


def _add(editor: Editor, module: str, name: str, at: n.Node) -> str:
    target = _join(module, name)
    bound = name or _USUAL_ALIASES.get(module) or module.partition(".")[0]
    plain = not name and module not in _USUAL_ALIASES
    if _is_free(editor, bound, bound if plain else target, at):
        editor.introduced.add(bound)
        expression = module if plain else bound
        entry = name or (module if plain else f"{module} as {bound}")
    elif name and not module.startswith("."):
        return f"{ensure_import(editor, module, at=at)}.{name}"
    else:
        expression = editor.fresh_name(f"_{target.rpartition('.')[2]}")
        entry = f"{name or module} as {expression}"
    if not name:
        add_import_line(editor, f"import {entry}", module, at)
    elif statement := _extendable(editor, module, at):
        later = [alias for alias in statement.names if _name_order(alias.name) > _name_order(name)]
        bracketed = editor.text[statement.end - 1] == ")"
        if later and (bracketed or not layout.begins_line(editor.text, later[0].start)):
            calls.insert_item(editor, later[0], entry)
        else:
            calls.append_item(editor, statement.names[-1], entry, bracketed=bracketed)
    elif entries := editor.new_import_lines.get(module):
        old = ", ".join(entries)
        entries[:] = sorted([*entries, entry], key=_name_order)
        editor.amend(f"from {module} import {old}", f"from {module} import {', '.join(entries)}")
    else:
        editor.new_import_lines[module] = [entry]
        add_import_line(editor, f"from {module} import {entry}", module, at)
    return expression


def _name_order(name: str) -> tuple[bool, bool, str]:
    """Constants, then classes, then functions, as isort has them."""
    return not name.isupper(), not name[0].isupper(), name.lower()
