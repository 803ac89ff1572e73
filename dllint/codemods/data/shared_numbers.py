"""Keeps an attribute that is a number in a `multiprocessing.Value`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dllint.analysis.program import Program
from dllint.analysis.queries import places
from dllint.analysis.queries.state import Lost
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch, find_method
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import values_given
from dllint.codemods.refactoring.expressions import called_name, can_repeat, variable, words_in
from dllint.codemods.refactoring.search import files_with, is_mentioned
from dllint.codemods.refactoring.tracing import is_given_to
from dllint.interpreter.values import Access, Class, Const, Obj
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_SETTINGS = re.compile(r"(?:^|\.)_?(?:args|opts?|cfg|conf|config|hparams|flags)$", re.IGNORECASE)
_COPIERS = ("copy", "deepcopy", "dump", "dumps", "save")
_MOST_CALLS_DEEP = 3
_NEEDS_PLAIN_STATE = re.compile(r"__(?:getstate|setstate|reduce|reduce_ex|slots)__|__dict__|vars")


def share_number(program: Program, found: Lost) -> Rewrite:
    holder, name, run = found.write.holder, str(found.write.key), found.loader.run
    if not (isinstance(holder, Obj) and holder.cls and found.write.kind == "write"):
        raise CannotFix("only a number that is an attribute of an object can be moved to shared memory")
    patch = Patch(program)
    family = holder.cls.order or [holder.cls]
    editor, first = _initialiser(patch, family, name)
    assert first.value is not None
    _check_not_copied(program, found, family)
    writes = [it for one in program.runs for it in one.changes if _is_ours(it, name, family)]
    in_workers = [it for _, work in program.working() for it in work.changes if _is_ours(it, name, family)]
    sites = {it.site for it in writes}
    if any(it.key == name and it.site in sites and not _is_ours(it, name, family) for it in run.changes):
        raise CannotFix(f"the code that sets `{name}` sets that of other objects too")
    counted = {it.site.node for it in in_workers if it.site.node is not first}
    _check_use(found, writes, counted, first)
    code = _type_code(patch, [*writes, *in_workers])
    for other, use in _uses(patch, found, family, name, [*writes, *(run.reads or ())]):
        statement = other.statement(use)
        if use in first.targets:
            continue
        if isinstance(statement, n.Delete) or (
            use in scopes.targets(statement) and _is_unseen(other, statement, writes, counted)
        ):
            raise CannotFix(f"`{name}` is also set where the type of its value is not known")
        if statement not in counted:
            other.wrap(use, "", ".value")
        elif isinstance(statement, n.AugAssign) and use is statement.target:
            update = f"{other.code(use)}.value {statement.operator}= {other.code(statement.value)}"
            template = "with $number.get_lock():\n    $update"
            other.replace(statement, other.style.template(template, number=other.code(use), update=update))
    maker = ensure_import(editor, "multiprocessing", at=first)
    if counted and ("multiprocessing_context" in found.loader.given or is_mentioned(program, "set_start_method")):
        # A lock that is made for fork cannot be sent to a spawned process, but one made for spawn suits both.
        maker += f".get_context({editor.style.string('spawn')})"
    editor.wrap(first.value, f"{maker}.Value({editor.style.string(code)}, ", ")" if counted else ", lock=False)")
    if first.annotation is not None:
        editor.splice(first.targets[0].end, first.annotation.end, "")
    editor.introduced.add(f"{name}.value")
    return patch.rewrite(f"keep `{name}` in shared memory", safe=False)


def _is_ours(access: Access, name: str, family: list[Class]) -> bool:
    cls = access.holder.cls if isinstance(access.holder, Obj) else None
    sites = {it.site for it in family}
    return access.key == name and cls is not None and any(it.site in sites for it in cls.order)


def _is_unseen(editor: Editor, statement: n.Stmt, writes: list[Access], counted: set[n.Node]) -> bool:
    value = getattr(statement, "value", None)
    is_whole = value is not None and _type_of_expression(editor, value) is int
    return not is_whole and statement not in counted and all(it.site.node is not statement for it in writes)


def _initialiser(patch: Patch, family: list[Class], name: str) -> tuple[Editor, n.Assign]:
    found = []
    for cls in family:
        node = cls.site.node
        if not isinstance(node, n.ClassDef) or name in cls.fields or name in (cls.record_fields or ()):
            raise CannotFix(f"`{name}` belongs to the class")
        editor, constructor = patch.edit(cls.site.file), find_method(node, "__init__")
        if any(map(_NEEDS_PLAIN_STATE.fullmatch, words_in([node]))):
            raise CannotFix(f"`{cls.name}` handles its own attributes")
        for statement in constructor.scope.statements if constructor else ():
            if isinstance(statement, n.Assign) and [dotted_name(it) for it in statement.targets] == [f"self.{name}"]:
                found.append((editor, statement))
    if len(found) != 1 or found[0][1].value is None:
        raise CannotFix(f"`{name}` is not set once in `__init__`")
    return found[0]


def _check_not_copied(program: Program, found: Lost, family: list[Class]) -> None:
    """A copy would share the number, and a deep copy would fail."""
    sent = (it.atom for loader in program.loaders() for it in loader.sent)
    copied = any(isinstance(it, Obj) and it.cls and it.cls.site == family[0].site and it.args is None for it in sent)
    holder = found.write.holder
    if copied or (isinstance(holder, Obj) and is_given_to(Patch(program), holder, _COPIERS)):
        raise CannotFix("the dataset is copied or saved, which shared memory does not allow")
    if found.loader.managed and is_mentioned(program, "ddp_spawn", "{}"):
        raise CannotFix("the dataset may be pickled by the trainer")


def _check_use(found: Lost, writes: list[Access], counted: set[n.Node], first: n.Assign) -> None:
    work, name = found.loader.work, found.name
    assert work is not None
    if not all(isinstance(it, n.AugAssign) and it.operator in "+-" and can_repeat(it.target) for it in counted):
        raise CannotFix(f"workers assign to `{name}`, and would overwrite each other's values")
    reads = [it for it in work.reads if it.key == found.write.key and it.holder is found.write.holder]
    if counted and any(all(not scopes.contains(it, read.site.node) for it in counted) for read in reads):
        raise CannotFix(f"each worker relies on its own value of `{name}`")
    changes = {it.site for it in writes if it.time > found.loader.time and it.site.node is not first}
    if found.cause == "running" and len(changes) > 1:
        raise CannotFix("it is switched back and forth, and workers that read ahead would see either value")


def _type_code(patch: Patch, writes: list[Access]) -> str:
    """The one type that holds every value exactly as it is."""
    types = [_type_of(patch, write) for write in writes]
    if all(it is int for it in types):
        return "q"
    if types[0] is float and all(it in (int, float) for it in types):
        return "d"
    raise CannotFix("its value is not known to be always a whole number, or always a float")


def _type_of(patch: Patch, write: Access) -> type | None:
    statement = write.site.node
    expr = statement.value if isinstance(statement, n.Assign | n.AugAssign) else None
    if isinstance(statement, n.AugAssign) and statement.operator not in ("+", "-"):
        return float if statement.operator in "*/" else None
    if isinstance(statement, n.Assign) and all(isinstance(atom, Const) for atom in write.value):
        types = {type(atom.value) for atom in write.value if isinstance(atom, Const)}
        return types.pop() if len(types) == 1 else None
    known = _type_of_expression(patch.edit(write.site.file), expr) if expr else None
    is_float = all(isinstance(atom, Obj) and atom.kind == "float" for atom in write.value)
    return known or (float if is_float else None)


def _type_of_expression(editor: Editor, expr: n.Expr, depth: int = 0) -> type | None:
    if isinstance(expr, n.Constant):
        return type(expr.value)
    if isinstance(expr, n.Call):
        return {"len": int, "int": int, "float": float}.get(called_name(expr))
    if isinstance(expr, n.Operation):
        types = {_type_of_expression(editor, operand, depth) for operand in expr.operands}
        if not types <= {int, float} or "**" in expr.operators:
            return None
        return float if float in types or "/" in expr.operators else int
    if isinstance(expr, n.Name):
        loops = (found := variable(editor, expr)).statements
        if loops and all(isinstance(it, n.For) and called_name(it.iterable) == "range" for it in loops):
            return int
        if found.is_parameter and not loops and isinstance(found.owner, n.FunctionDef) and depth < _MOST_CALLS_DEEP:
            given, is_all = values_given(editor, found.owner, expr.id)
            return int if is_all and all(_type_of_expression(*it, depth + 1) is int for it in given) else None
    return None


def _uses(
    patch: Patch, found: Lost, family: list[Class], name: str, seen: list[Access]
) -> Iterator[tuple[Editor, n.Attribute]]:
    """Every mention of the attribute in the project. Raises CannotFix at one that may or may not be ours."""
    program = patch.program
    if is_mentioned(program, name, r"attr\([^\r\n]*[\"']{}[\"']"):
        raise CannotFix(f"`{name}` is also reached through its name as a string")
    ours = [access.site for access in seen if _is_ours(access, name, family)]
    names = {cls.name for cls in family}
    for file in files_with(program, name, r"\.{}\b"):
        editor = patch.edit(file)
        mentions = [it for it in walk([editor.module]) if isinstance(it, n.Attribute) and it.attr == name]
        known = {
            editor.code(it.value)
            for it in mentions
            for site in ours
            if site.file == file and (site.node is it or it in scopes.targets(site.node))
        }
        for use in mentions:
            subject = editor.code(use.value)
            owners = [it for it in editor.ancestors(use) if isinstance(it, n.ClassDef)]
            if subject == "self" and owners:
                bases = {editor.code(it.value).rpartition(".")[2] for it in owners[-1].args}
                if any(cls.site.node is owners[-1] for cls in family):
                    yield editor, use
                elif bases & names or any(
                    site.file == file and scopes.contains(owners[-1], site.node) for site in ours
                ):
                    raise CannotFix(f"the subclass `{owners[-1].name.id}` uses `{name}` too")
            elif subject in known:
                yield editor, use
            elif not _SETTINGS.search(subject) and "sampler" not in places.words(subject):
                raise CannotFix(f"`{subject}.{name}` may or may not be the same attribute")
