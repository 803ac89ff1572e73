"""Replaces a lambda that only hands its arguments on by the function that it calls, or a `partial` of that."""

from __future__ import annotations

from dllint.codemods.edits.editor import Editor, find_method
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import descendants
from dllint.codemods.refactoring.expressions import last_name, library_name, root_name, variable
from dllint.codemods.refactoring.fixed_attributes import sent_closures, settings_of_network, stores_of, trainers_behind
from dllint.codemods.refactoring.instances import as_instance, is_set_by_name
from dllint.codemods.refactoring.introspection import interests
from dllint.codemods.refactoring.lifting import with_parentheses
from dllint.codemods.refactoring.moves import Moves
from dllint.codemods.refactoring.patches import may_be_patched
from dllint.codemods.refactoring.rebinding import may_be_rebound
from dllint.codemods.refactoring.scripts import Script
from dllint.codemods.refactoring.search import files_with, is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import ABSENT, Atom, Class, Function, ModuleValue, Site
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# Pickle finds each of these by name.
_EMPTY_VALUES = (*"list dict set int float str bool tuple".split(), "collections.Counter", "torch.Tensor")
_FACTORIES = {"0": "int", "0.0": "float", "[]": "list", "{}": "dict", "False": "bool"} | {
    f"{name}()": name for name in ("list", "dict", "set")
}


def name_what_it_calls(moves: Moves, node: n.Lambda) -> bool:
    """False, with nothing changed, where the lambda does more, or something could tell the two apart."""
    editor, call, own = moves.editor, _forwarded_call(node), len(node.params)
    if isinstance(editor.scope_of(node), n.ClassDef) or "#" in editor.code(node):
        return False
    if (builtin := _builtin_factory(editor, node)) and not interests(editor, node):
        return _replace(moves, node, [builtin])
    if call is None:
        return False
    if _makes_table(editor, node, call) and not interests(editor, node):
        factory = call.args[0].value
        builtin = _builtin_factory(editor, factory) if isinstance(factory, n.Lambda) else None
        return _replace(moves, node, [editor.code(call.func), builtin or editor.code(factory)])
    callee = variable(editor, call.func) if isinstance(call.func, n.Name) else None
    if editor.source.is_notebook and not (callee and callee.is_imported):
        return False  # Workers could not import that either.
    function = _plain_function(moves, callee, node) if callee else _member_function(moves, call.func, node)
    is_chosen = not function and callee is not None and len(call.args) > own and _holds_function(moves, callee, node)
    is_method = not (function or is_chosen) and _is_own_method(editor, call.func)
    if not (function or is_chosen or is_method) or (asked := interests(editor, node)) - {"unseen"}:
        return False
    # A subclass may give a method's parameters other names.
    params = function.params[own + ("classmethod" in map(last_name, function.decorators)) :] if function else ()
    names = [it.name if it.kind == "positional" else None for it in params]
    extra = {it.keyword or next(iter(names[at:]), None): it.value for at, it in enumerate(call.args[own:])}
    if None in extra or not all(_has_last_value(moves, value, node) for value in extra.values()):
        return False
    moves.safe = moves.safe and not asked
    if is_method and (owner := root_name(call.func)):
        moves.safe &= not trainers_behind(editor, node, owner.id)
    if function and callee and not callee.is_global:
        moves.take_along(callee, node)
    bound = (f"{name}={editor.code(it)}" for name, it in extra.items())
    return _replace(moves, node, [moves.render(call.func.start, call.func.end), *bound])


def _replace(moves: Moves, node: n.Lambda, parts: list[str]) -> bool:
    """The parts are a function and the arguments to bind."""
    moves.leaving.append(node)
    code = ", ".join(parts)
    if len(parts) > 1:
        code = f"{ensure_import(moves.editor, 'functools', 'partial', at=node)}({code})"
    moves.substitute(with_parentheses(moves, node), code)
    return True


def _builtin_factory(editor: Editor, node: n.Lambda) -> str | None:
    """The `int` for the lambda of `defaultdict(lambda: 0)`."""
    body, call = node.scope.statements[0], editor.ancestors(node)[-2]
    is_factory = isinstance(call, n.Call) and library_name(editor, call.func) == "collections.defaultdict"
    name = _FACTORIES.get(editor.code(body.value)) if isinstance(body, n.Return) and body.value else None
    if not is_factory or node.params or name is None:
        return None
    builtin = Variable.seen_from(editor, node, name)
    has_star = any(line.name == "*" for line in editor.program.imports.lines(editor.file))
    is_hidden = builtin.bindings or has_star or not builtin.is_global or may_be_rebound(editor, builtin)
    return None if is_hidden else name


def _makes_table(editor: Editor, node: n.Lambda, call: n.Call) -> bool:
    """As `lambda: defaultdict(list)` does. A lambda inside it gets a fix of its own."""
    if node.params or len(call.args) != 1 or library_name(editor, call.func) != "collections.defaultdict":
        return False
    factory = call.args[0].value
    if isinstance(factory, n.Lambda):
        inner = _forwarded_call(factory)
        is_plain = bool(_builtin_factory(editor, factory) or (inner and _makes_table(editor, factory, inner)))
    else:
        is_plain = library_name(editor, factory) in _EMPTY_VALUES
    roots = (variable(editor, it) for it in walk([call]) if isinstance(it, n.Name))
    top = editor.top_statement(node)
    return is_plain and not call.args[0].keyword and all(it.exists_before(top) for it in roots)


def _forwarded_call(node: n.Lambda) -> n.Call | None:
    """Its body, where that is a call whose first arguments are the lambda's own, in order."""
    body = node.scope.statements[0]
    call = body.value if isinstance(body, n.Return) else None
    if not isinstance(call, n.Call) or any(it.star for it in call.args):
        return None
    given = [it.value.id if isinstance(it.value, n.Name) and not it.keyword else "" for it in call.args]
    own = [it.name for it in node.params if it.kind == "positional" and not it.default]
    return call if len(own) == len(node.params) and given[: len(own)] == own else None


def _plain_function(moves: Moves, callee: Variable, node: n.Lambda) -> n.FunctionDef | None:
    """The project's `def` that the name always means, if it is there by the time that the lambda is made."""
    editor, statement = moves.editor, callee.definition
    if callee.is_global and may_be_rebound(editor, callee):
        return None
    if callee.is_global and isinstance(statement, n.ImportFrom) and callee.exists_before(moves.top):
        home = editor.patch.readable(editor.program.imports.resolve(editor.file, statement.module, statement.level))
        if home is None:
            return None
        statement = Variable(home, home.module, callee.first_import[1].name).definition
        is_ready = statement in home.statements
    elif callee.is_global and statement and statement in editor.statements:
        between = [it for it in editor.statements if moves.top.start <= it.start < statement.end]
        is_ready = all(it.is_definition and not it.own.calls for it in Script(editor, between).steps)
    else:
        is_ready = not callee.is_global and statement is not None and statement.end <= node.start
        is_ready = is_ready and callee.is_settled_at(node)
    return _decorated_with(statement, []) if is_ready else None


def _holds_function(moves: Moves, callee: Variable, node: n.Lambda) -> bool:
    """Whether it is a local variable with its last value, which is a module's function in every run."""
    if callee.is_global or callee.is_parameter or callee.is_imported or not callee.is_settled_at(node):
        return False
    held = [
        atom for it, _ in sent_closures(moves.editor, node) for atom in it.frame.fields.get(callee.name) or (ABSENT,)
    ]
    return bool(held) and all(isinstance(it, Function) and it.frame is it.frame.module for it in held)


def _member_function(moves: Moves, callee: n.Expr, node: n.Lambda) -> n.FunctionDef | None:
    """The same for `module.function` and `Class.static_method`. During an import, neither need be there yet."""
    editor = moves.editor
    if not (isinstance(callee, n.Attribute) and isinstance(callee.value, n.Name)) or callee.attr.startswith("__"):
        return None
    name = variable(editor, callee.value)
    if not (name.is_global and name.definition and name.exists_before(moves.top)) or may_be_rebound(editor, name):
        return None
    # Pickle cannot find what was loaded by its path, or has been loaded again since.
    if not (name.is_imported or isinstance(name.definition, n.ClassDef)) or is_mentioned(editor.program, "reload"):
        return None
    made = [function for function, _ in sent_closures(editor, node)]
    owners = [atom for it in made for atom in it.frame.module.fields.get(name.name) or (ABSENT,)]
    found = {_defined_in(editor, owner, callee.attr) for owner in owners}
    return found.pop() if len(found) == 1 and all(it.born for it in made) else None


def _defined_in(editor: Editor, owner: Atom, name: str) -> n.FunctionDef | None:
    """Where the name always means one plain function of the module or class, which pickle can find."""
    if isinstance(owner, ModuleValue) and (home := editor.patch.readable(owner.file)):
        function = Variable(home, home.module, name)
        is_plain = function.definition in home.statements and not may_be_rebound(home, function)
        return _decorated_with(function.definition, []) if is_plain else None
    if not (isinstance(owner, Class) and (home := editor.patch.readable(owner.site.file))):
        return None
    cls = owner.site.node
    if not isinstance(cls, n.ClassDef) or cls.decorators or owner.metaclass or cls not in home.statements:
        return None
    is_replaced = stores_of(editor, name) or may_be_patched(editor.patch, files_with(editor.program, name), [name])
    if is_replaced or owner.writes.get(name) or not Variable(home, home.module, owner.name).definition:
        return None
    method = Variable(home, cls, name).definition
    return _decorated_with(method, ["staticmethod"]) or _decorated_with(method, ["classmethod"])


def _decorated_with(statement: n.Stmt | None, decorators: list[str]) -> n.FunctionDef | None:
    is_so = isinstance(statement, n.FunctionDef) and list(map(dotted_name, statement.decorators)) == decorators
    return statement if is_so and isinstance(statement, n.FunctionDef) else None


def _is_own_method(editor: Editor, callee: n.Expr) -> bool:
    """Whether it is `self.name`, for a method that is plain in each subclass, and that no instance replaces."""
    if not (isinstance(callee, n.Attribute) and isinstance(callee.value, n.Name)) or callee.attr.startswith("__"):
        return False
    instance = as_instance(editor, variable(editor, callee.value))
    if not (instance and find_method(instance.cls, callee.attr)):
        return False
    for cls in (it for _, it in descendants(editor, instance.cls) if callee.attr in it.scope.bound):
        method = find_method(cls, callee.attr)
        if not method or any(last_name(it) != "abstractmethod" for it in method.decorators):
            return False
    is_set = is_set_by_name(editor.program, Site(editor.file, instance.cls), callee.attr)
    return not is_set and not stores_of(editor, callee.attr)


def _has_last_value(moves: Moves, value: n.Expr, node: n.Lambda) -> bool:
    """A global is left out, since it would have to be pickled."""
    if isinstance(value, n.Attribute) and isinstance(owner := value.value, n.Name):
        return _has_last_value(moves, owner, node) and bool(settings_of_network(moves, node, owner.id, [owner]))
    if not isinstance(value, n.Name):
        return isinstance(value, n.Constant)
    held = variable(moves.editor, value)
    is_definition = held.is_imported or any(isinstance(it, n.FunctionDef | n.ClassDef) for it in held.statements)
    return held.owner is not node and not (held.is_global or is_definition) and held.is_settled_at(node)
