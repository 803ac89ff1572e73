"""Makes the name that pickle looks up the same as the name under which a thing can be found."""

from __future__ import annotations

from functools import partial

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import (
    calls_of,
    definitions_named,
    function_around,
    is_decorator,
    mentions_of,
    parameters,
)
from dllint.codemods.refactoring.definitions import moves_for
from dllint.codemods.refactoring.expressions import calls_in, last_name, library_name, variable
from dllint.codemods.refactoring.introspection import interests, lists_attributes
from dllint.codemods.refactoring.naming import snake_case
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.tracing import reads_of
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Site
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk


def add_wraps(program: Program, file: str, wrapper: n.FunctionDef, wrapped_name: str) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(file)
    wraps = ensure_import(editor, "functools", "wraps", at=wrapper)
    indent = layout.indentation(editor.text, wrapper.start)
    editor.splice(wrapper.start, wrapper.start, f"@{wraps}({wrapped_name})\n{indent}")
    _decorate_in_place_of_calls(editor, wrapper)
    safe = interests(editor, wrapper) <= {"copy"} and not _is_decorated_again(editor, wrapper)
    return patch.rewrite("give the wrapper the name of what it wraps, with `functools.wraps`", safe=safe)


def _is_decorated_again(editor: Editor, wrapper: n.FunctionDef) -> bool:
    """A decorator above it, such as a registry's, may go by its name."""
    makers = (it for it in editor.ancestors(wrapper) if isinstance(it, n.FunctionDef))
    uses = ((other, node) for it in makers for other, node in mentions_of(editor, it))
    lower = ((node, getattr(it, "decorators", ())[1:]) for other, node in uses for it in other.ancestors(node))
    return any(scopes.contains(it, node) for node, decorators in lower for it in decorators)


def name_wrappers(program: Program, file: str, wrapper: n.FunctionDef) -> Rewrite:
    """For one that has `functools.wraps`, and so the name of a function that is still there."""
    editor = Patch(program).edit(file)
    if "name" in interests(editor, wrapper) or not _decorate_in_place_of_calls(editor, wrapper):
        raise CannotFix("it takes the name of a function that is still there")
    return editor.patch.rewrite(
        "give the wrapped function a name of its own", safe=interests(editor, wrapper) <= {"copy"}
    )


def _decorate_in_place_of_calls(editor: Editor, wrapper: n.FunctionDef) -> bool:
    """Turns each `decorate(f)` into a decorated function of the module, and says whether there was one."""
    decorator, found = function_around(editor, wrapper), False
    if not isinstance(decorator, n.FunctionDef):
        return False
    factory = function_around(editor, decorator)
    calls: list[tuple[Editor, n.Node]] = [*calls_of(editor, decorator)]
    if isinstance(factory, n.FunctionDef):
        calls = [(other, other.parent(call)) for other, call in calls_of(editor, factory)]
    # One that does more than make the wrapper must still run when it did, and as often.
    only_wraps = all(
        isinstance(it, n.FunctionDef | n.Return) or scopes.is_docstring(it)
        for function in (decorator, factory)
        if isinstance(function, n.FunctionDef)
        for it in function.scope.statements
    )
    for other, call in calls:
        inner = dotted_name(call.args[0].value) if isinstance(call, n.Call) and len(call.args) == 1 else None
        if not (inner and isinstance(call, n.Call)):
            continue
        statement, top = other.parent(call), other.top_statement(call)
        name = dotted_name(statement.targets[0]) or "" if isinstance(statement, n.Assign) else ""
        variables = [Variable.seen_from(other, call, it) for it in scopes.free_names([call])]
        if not all(it.exists_before(top) and len(it.bindings) <= 1 for it in variables):
            continue
        template = "@$decorator\ndef $name(*args, **kwargs):\n    return $inner(*args, **kwargs)"
        code = partial(other.style.template, template, decorator=other.code(call.func), inner=inner)
        if statement is top and name.isidentifier() and len(scopes.targets(top)) == 1:
            other.replace(top, code(name=name))
            found = True
        elif only_wraps and not moves_for(other, call).reads_state([call]) and _is_a_decorator(editor, decorator):
            name = other.fresh_name(f"_{last_name(call).strip('_')}_{inner.rpartition('.')[2].strip('_')}")
            other.define(code(name=name), top)
            other.replace(call, name)
            found = True
    return found


def decorated_parameter(program: Program, file: str, wrapper: n.FunctionDef) -> str:
    """The name that a decorator's bare wrapper has for the function that it wraps. Empty for any other function."""
    editor = Patch(program).edit(file)
    decorator = function_around(editor, wrapper)
    if not isinstance(decorator, n.FunctionDef) or len(decorator.params) != 1 or wrapper.decorators:
        return ""
    is_returned = any(isinstance(it.use.parent, n.Return) for it in reads_of(variable(editor, wrapper.name)))
    return decorator.params[0].name if is_returned and _is_a_decorator(editor, decorator) else ""


def _is_a_decorator(editor: Editor, decorator: n.FunctionDef) -> bool:
    """Whether it is used with `@`, so that its wrapper cannot become a `partial`."""
    factory = function_around(editor, decorator)
    return is_decorator(editor, factory if isinstance(factory, n.FunctionDef) else decorator)


def return_the_decorated(program: Program, file: str, node: n.FunctionDef | n.ClassDef) -> Rewrite:
    """Unsafe, since every other name that the decorator bound to None gets its definition too."""
    editor = Patch(program).edit(file)
    named = definitions_named(editor, last_name(node.decorators[0])) if len(node.decorators) == 1 else []
    named = [(home, it) for home, it in named if any(Site(home.file, it) in run.visited for run in program.runs)]
    if len(named) != 1:
        raise CannotFix("the check could not tell which function returns None")
    home, outer = named[0]
    inner = [it for it in outer.scope.statements if isinstance(it, n.FunctionDef)]
    decorator = outer if not isinstance(node.decorators[0], n.Call) else inner[0] if len(inner) == 1 else None
    if not isinstance(decorator, n.FunctionDef) or not (given := parameters(home, decorator)[:1]):
        raise CannotFix("the check could not tell which function returns None")
    body = decorator.scope.statements
    leaves = any(isinstance(it, n.Return | n.Yield) for it in walk(body, into_definitions=False))
    if leaves or not given[0].kind.startswith("positional") or scopes.bindings(body, given[0].name):
        raise CannotFix("its decorator does not simply end with the definition still in its parameter")
    home.append(decorator, f"return {given[0].name}")
    return editor.patch.rewrite("let the decorator return what it is given", safe=False)


def rename_private_method(program: Program, file: str, method: n.FunctionDef) -> Rewrite:
    """A bound `self.__name` is pickled under that name, but the class holds it as `_Class__name`."""
    patch = Patch(program)
    editor = patch.edit(file)
    cls, old = editor.scope_of(method), method.name.id
    if not isinstance(cls, n.ClassDef):
        raise CannotFix("it is not a method")
    if is_mentioned(program, mangled := f"_{cls.name.id.lstrip('_')}{old}"):
        raise CannotFix(f"other code calls it as `{mangled}`")
    # Subclasses could not override it before, and must not do so by accident now.
    wishes = (old[1:], f"_{snake_case(cls.name.id)}{old[1:]}")
    new = next((wish for wish in wishes if not is_mentioned(program, wish)), None)
    if new is None:
        raise CannotFix(f"the name `{wishes[0]}` is taken")
    inner = [node for node in walk(cls.scope.statements) if isinstance(node, n.ClassDef)]
    for node in walk(cls.scope.statements):
        word = node.attr if isinstance(node, n.Attribute) else node.id if isinstance(node, n.Name) else None
        if word == old and not any(scopes.contains(other, node) for other in inner):
            editor.splice(node.end - len(old), node.end, new)
    editor.introduced.add(new)
    is_hidden = interests(editor, method).isdisjoint(("name", "other", "unseen")) and not lists_attributes(editor, cls)
    return patch.rewrite(f"rename it to `{new}`", safe=is_hidden and not _looks_up_by_text(editor, cls))


def _looks_up_by_text(editor: Editor, cls: n.ClassDef) -> bool:
    """As `getattr(self, f"_Class__{name}")` does."""
    calls = (it for it in calls_in([cls]) if len(it.args) > 1)
    lookups = (it for it in calls if dotted_name(it.args[0].value) == "self" and library_name(editor, it.func))
    return any(
        last_name(it) in ("getattr", "hasattr") and not isinstance(it.args[1].value, n.Constant) for it in lookups
    )
