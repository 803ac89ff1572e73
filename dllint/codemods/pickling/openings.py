"""How a handle was opened and prepared, so that another process can do the same."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.expressions import called_name, is_literally, last_name, makers
from dllint.codemods.refactoring.lazy_attributes import CLOSERS
from dllint.codemods.refactoring.members import Member, Use
from dllint.codemods.refactoring.recipes import Input, Recipe, hole, recipe_for
from dllint.interpreter.strings import spelling
from dllint.interpreter.values import ANY, NONE, Const, Obj, constants, objects, with_defaults
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import Event, Run
from dllint.simulation.knowledge import HANDLES, OFFSET_FREE
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# How an open handle tells its own path.
_PATHS = {
    "hdf5": "filename",
    "file": "name",
    "lmdb": "path()",
    "npz": "zip.filename",
    "zipfile.ZipFile": "filename",
    "tarfile.open": "name",
}
_POSITIONED = frozenset({"read", "readline", "readlines", "readinto", "seek"})
_HARMLESS = OFFSET_FREE | {"tell", "name", "closed", "fieldnames", "line_num"}


def sources(handle: Obj) -> list[Obj]:
    """The handle, and those that it was got from or wraps."""
    found = [handle]
    for each in found:
        wrapped = objects(each.args.get(0), *HANDLES) if each.args else []
        found += [it for it in (each.parent, *wrapped) if it and it.kind in HANDLES and it not in found]
    return found


def require_reading(handle: Obj) -> None:
    for each in sources(handle):
        if each.args is None:
            continue
        if each.kind in ("file", "archive", "hdf5") and each.parent is None:
            modes = with_defaults(each.args.get(1, "mode"))
            if each.args.more_positional or each.args.more_keywords or len(constants(modes)) < len(modes):
                raise CannotFix("it may be open for writing")
            if any(re.match(r"[wax]|r[bt]?\+", str(mode)) for mode in constants(modes)):
                raise CannotFix("it is open for writing")
        elif HANDLES[each.kind].renewal == "reopen" and each.parent is None:
            modes = with_defaults(each.args.get(1, "mode", "flag"))
            if any(re.fullmatch(r"[waxn][a-z+-]{0,2}|r[bt]?\+", str(mode)) for mode in constants(modes)):
                raise CannotFix("it is open for writing")
        if each.kind == "lmdb-transaction" and any(constants(each.args.get(None, "write"))):
            raise CannotFix("it is open for writing")
        if each.kind == "sqlite" and any("memory" in str(path) for path in constants(each.args.get(0, "database"))):
            raise CannotFix("the database exists only in this connection")
        if each.name == "os.fdopen":
            raise CannotFix("it is made from a file descriptor, which another process does not have")


def opening(editor: Editor, value: n.Expr, handle: Obj, member: Member | None = None) -> Recipe:
    """The recipe of an expression that gives the handle, or one like it."""
    if isinstance(value, n.Boolean):
        raise CannotFix("it is opened here on some paths only")
    made = [each.site.node for each in sources(handle) if each.site and each.site.file == editor.file]
    openers = {dotted_name(node.func) for node in made if isinstance(node, n.Call)} - {None}

    def is_repeated(node: n.Expr) -> bool:
        opens_lines = handle.kind == "generator" and called_name(node) == "open"
        return node in made or opens_lines or (isinstance(node, n.Call) and dotted_name(node.func) in openers)

    function = editor.scope_of(value)
    if any(scopes.contains(function, node) for node in made):
        recipe = recipe_for(editor, value, is_repeated, may_import=member is not None)
        given = [it.node for it in recipe.inputs if isinstance(it.node, n.Name)]
        if any(maker in made for it in given for maker in makers(editor, it)):
            raise CannotFix("it is got from a handle that only a local variable holds")
        if recipe.repeats_local and handle.kind.startswith("lmdb"):
            raise CannotFix("a local also holds the environment, which LMDB opens only once in a process")
        opened_here = all(each.site and scopes.contains(function, each.site.node) for each in sources(handle))
        if recipe.pattern != hole(0) and (opened_here or not given):
            return recipe
    since = member.holder.born if member else 0
    if isinstance(value, n.Call) and all(each.path.within("call") and each.born > since for each in sources(handle)):
        # A function of the project's opens it.
        return recipe_for(editor, value, lambda node: node is value)
    if member is None:
        raise CannotFix("it is opened elsewhere")
    return _from_itself(member, value, handle)


def _from_itself(member: Member, value: n.Expr, handle: Obj) -> Recipe:
    """For a handle that the class is given, and which knows its path."""
    editor, root = member.editor, sources(handle)[-1]
    kinds = {atom.kind if isinstance(atom, Obj) else "" for atom in member.values()}
    path = _PATHS.get(root.kind) or _PATHS.get(root.name)
    if kinds != {handle.kind} or path is None or root.args is None or isinstance(value, n.Call):
        raise CannotFix("it is opened elsewhere, and handed in already open")
    if root is not handle and handle.kind != "hdf5-dataset":
        raise CannotFix("it is got from a handle that is opened elsewhere")
    if handle.kind == "lmdb":
        raise CannotFix("it is opened elsewhere, and LMDB opens an environment only once in a process")
    if len({_options(sources(it)[-1]) for it in objects(tuple(member.values()))}) > 1:
        raise CannotFix("it is opened elsewhere, in more than one way")
    arguments = [hole(0)]
    for label, given in [*(("", it) for it in root.args.positional[1:]), *root.args.keywords.items()]:
        if len(given) != 1 or not isinstance(given[0], Const):
            raise CannotFix("it is opened elsewhere, with arguments that are not known")
        literal = editor.style.string(given[0].value) if isinstance(given[0].value, str) else repr(given[0].value)
        arguments.append(f"{label}={literal}" if label else literal)
    module, _, function = root.name.rpartition(".")
    opener = (
        function if module in ("builtins", "Path") else f"{ensure_import(editor, module, at=member.cls)}.{function}"
    )
    call, code = f"{opener}({', '.join(arguments)})", editor.operand(value)
    if root is handle:
        return Recipe(call, (Input(f"{code}.{path}", "path"),))
    return Recipe(f"{call}[{hole(1)}]", (Input(f"{code}.file.filename", "path"), Input(f"{code}.name", "key")))


def _options(handle: Obj) -> str:
    """All that it is opened with, apart from its path."""
    given = [*enumerate(handle.args.positional[1:]), *handle.args.keywords.items()] if handle.args else []
    return repr([(key, constants(value)) for key, value in given])


def settings(editor: Editor, handle: Obj, reads: Sequence[Use], store: n.Stmt) -> list[Use]:
    """The statements that configure the handle, which must run again whenever it is opened."""
    found = []
    for use in reads:
        outer, statement = use.outer, use.statement
        if not (_is_setting(editor, handle, use) or (use.attribute and outer and outer.is_stored)):
            continue
        if use.file == editor.file and use.function_name in ("__getitem__", "__iter__", "__call__"):
            continue
        owners = [
            scopes.owner_of(editor.scopes_around(store), name) for name in scopes.free_names([statement]) - {"self"}
        ]
        if use.file != editor.file or statement not in editor.block(store) or set(owners) - {editor.module}:
            raise CannotFix("it is configured after it is opened, in a way that cannot be repeated")
        found.append(use)
    return found


def is_prepared_alike(run: Run, handle: Obj, repeated: Sequence[Use] = ()) -> bool:
    """Whether the parent does nothing to the handle, under any name, that a new one would lack.

    Raises CannotFix where a setting is sure to be lost.
    """
    sent = {it.atom for loader in run.loaders for it in loader.sent}
    # A source that is kept too has a fix of its own, and what workers run for themselves is not lost.
    own = {it for it in sources(handle) if it is handle or it not in sent}
    in_workers = {it.site for loader in run.loaders if loader.work for it in loader.work.seen("read")}
    # One line of a database's helper runs any statement.
    calls = [it for it in run.seen("use-handle") if it.site not in in_workers or handle.kind == "sqlite"]
    cursors = {it.subject for it in calls if it.subject and it.subject.parent in own} - sent
    calls = [it for it in calls if it.subject in own | cursors]
    calls = [it for it in calls if not any(scopes.contains(use.statement, it.site.node) for use in repeated)]
    writes = {it.site.node for each in own for key, found in each.writes.items() if key is not ANY for it in found}
    effects = {effect for call in calls for effect in _effects(call)}
    if writes - {use.statement for use in repeated} or True in effects:
        raise CannotFix("it is configured after it is opened, in a way that cannot be repeated")
    return None not in effects


def is_open_when_asked(run: Run, handle: Obj, reads: Sequence[Use]) -> bool:
    """False where the parent closes it and other code asks whether it is open, since a new one always would be.

    Raises CannotFix where workers start after that.
    """
    own = sources(handle)
    closings = [it.time for it in run.seen("use-handle") if it.name in ("close", "release") and it.subject in own]
    uses = [use for use in reads if use.function_name not in CLOSERS] if closings else []
    is_asked = any(use.attribute in ("closed", "isOpened", "id") or use.is_tested for use in uses)
    is_tried = any(isinstance(outer, n.Try) and outer.handlers for use in uses for outer in use.chain)
    if (is_asked or is_tried) and any(it.time > min(closings) for it in run.seen("start")):
        raise CannotFix("it is closed before workers start, and they would find it open")
    return not is_asked


def _effects(call: Event) -> Iterator[bool | None]:
    assert call.subject is not None
    for argument in call.value or NONE:
        yield HANDLES[call.subject.kind].is_changed_by(call.name, spelling(argument))


def _is_setting(editor: Editor, handle: Obj, use: Use) -> bool:
    """By its text, since no run may have taken its branch."""
    call = use.outer.parent if use.outer and isinstance(use.statement, n.ExprStmt) else None
    if not isinstance(call, n.Call):
        return False
    argument = re.sub(r"""^\w*["']+""", "", editor.patch.edit(use.file).code(call.args[0].value)) if call.args else ""
    return bool(HANDLES[handle.kind].is_changed_by(use.attribute, argument))


class Position(NamedTuple):
    """How far the parent has read: after this statement, a number of rows, or else what `tell` says."""

    after: n.Stmt
    rows: int


def position(editor: Editor, handle: Obj, store: n.Stmt, early: Sequence[Use], later: Sequence[Use]) -> Position | None:
    """`early` are the uses that follow the opening. None where the later ones do not depend on them."""
    if handle.kind not in ("file", "csv-reader", "generator"):
        return None
    moving = [use for use in early if use.attribute not in _HARMLESS and not _only_names(use)]
    if not moving or always_seeks(later):
        return None
    block = editor.block(store)
    last = max(moving, key=lambda use: use.node.start)
    if all(scopes.contains(n.Node(store.end, block[-1].end), use.node) for use in moving):
        after = next(statement for statement in block if scopes.contains(statement, last.node))
        if last.statement is after and _rewinds(last):
            return None
        if all(use.attribute in _POSITIONED for use in moving) or (
            last.attribute == "seek" and last.statement is after
        ):
            return Position(after, 0)
        once = all(use.statement in block and isinstance(use.statement, n.Assign | n.ExprStmt) for use in moving)
        looped = any(
            isinstance(outer, n.Comprehension) and use.node.start < outer.element.end
            for use in moving
            for outer in use.chain
        )
        if once and not looped and all(use.given_to == "next" or use.attribute == "readline" for use in moving):
            return Position(after, len(moving))
    raise CannotFix("part of it is read before the workers start, and that position cannot be restored")


def always_seeks(uses: Sequence[Use]) -> bool:
    """Whether each use follows a seek in its own function that does not count from the present position."""
    calls = ((it, it.chain[-2]) for it in uses if it.attribute == "seek")
    seeks = [it for it, call in calls if isinstance(call, n.Call) and all(map(_is_from_start, call.args[1:]))]
    return all(
        any(it.node.start <= use.node.start and {*it.chain} - {*use.chain} <= {*walk([it.statement])} for it in seeks)
        for use in uses
        if use.attribute not in _HARMLESS and not use.is_tested
    )


def _is_from_start(whence: n.Argument) -> bool:
    return is_literally(whence.value, 0) or last_name(whence.value) == "SEEK_SET"


def _rewinds(use: Use) -> bool:
    given = use.chain[-2].args if use.attribute == "seek" and isinstance(use.chain[-2], n.Call) else ()
    return len(given) == 1 and is_literally(given[0].value, 0)


def _only_names(use: Use) -> bool:
    stored_reader = use.given_to.endswith(("reader", "Reader")) and isinstance(use.statement, n.Assign)
    if stored_reader and isinstance(use.statement, n.Assign) and use.chain[-2] is use.statement.value:
        return isinstance(use.statement.targets[0], n.Attribute)
    return use.is_tested


def restoring(editor: Editor, found: Position, handle: str, mark: str) -> str:
    template = "for _ in range($mark):\n    next($handle)" if found.rows else "$handle.seek($mark)"
    return editor.style.template(template, handle=handle, mark=mark)
