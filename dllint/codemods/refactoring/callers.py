"""Which code calls which, and which classes derive from which, by name. It errs towards too much."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits.calls import find_argument
from dllint.codemods.edits.editor import Editor, Patch, find_method, remembered
from dllint.codemods.refactoring.expressions import called_name, is_from_library, last_name, receiver
from dllint.codemods.refactoring.search import editors_of, files_with
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_SUBCLASS = r"^\s*class\s+\w+\s*\([^)]*\b{}\b|\b{}\s+as\b"
_DECORATES = r"@[\w.]*\b{}\b|\b{}\s+as\b"
_DEFINITION = r"\b(?:def|class)\s+{}\b"
_IMPORTERS = "import_module __import__ spec_from_file_location SourceFileLoader load_source run_path run_module locate"
LOOPS = (n.For, n.While, n.Comprehension)
_MOST_PLACES = 30
_STANDALONE: WeakKeyDictionary[Program, set[str]] = WeakKeyDictionary()


def editors_with(editor: Editor, word: str, pattern: str = r"\b{}\b") -> list[Editor]:
    """For the files that have the word, of this one, those that it imports and those that the analysis followed."""
    program = editor.program
    near = {editor.file, *program.imports.imported_by(editor.file)}
    apart = scripts if editor.file in (scripts := _standalone_scripts(program)) else ()
    files = [
        it for it in files_with(program, word, pattern) if it in near or (it not in apart and it in program.needed)
    ]
    return editors_of(editor.patch, files)


def _standalone_scripts(program: Program) -> set[str]:
    """No two of them are ever in one process. That leaves out those which may import another by a computed name."""
    if program not in _STANDALONE:
        _STANDALONE[program] = program.standalone_scripts - _importing_by_name(program)
    return _STANDALONE[program]


def _importing_by_name(program: Program) -> set[str]:
    patch, read = Patch(program), {file for run in program.runs for file in (run.file, *run.files_read)}
    computing = set()
    for word in _IMPORTERS.split():
        for editor in editors_of(patch, read.intersection(files_with(program, word))):
            users = (editor.parent(it) for name in spellings(editor, word) for it in editor.index.mentions(name))
            if not all(isinstance(it, n.Call) and [type(a.value) for a in it.args] == [n.Constant] for it in users):
                computing.add(editor.file)
    return {it.file for it in program.runs if computing & {it.file, *it.files_read}}


def spellings(editor: Editor, name: str) -> list[str]:
    """The name, and those that the file's imports give to what has it."""
    lines = editor.program.imports.lines(editor.file)
    return list(dict.fromkeys([name, *(it.alias for it in lines if it.alias and it.name == name)]))


def function_around(editor: Editor, node: n.Node) -> n.FunctionDef | n.Module:
    return [it for it in editor.scopes_around(node) if isinstance(it, n.FunctionDef | n.Module)][-1]


@remembered
def definitions_named(editor: Editor, spelling: str) -> list[tuple[Editor, n.FunctionDef | n.ClassDef]]:
    """With those that the file imports under that name."""
    found = []
    originals = (it.name for it in editor.program.imports.lines(editor.file) if it.alias == spelling)
    names = filter(None, dict.fromkeys([spelling, *originals] if spelling else []))
    for name, other in ((each, it) for each in names for it in editors_with(editor, each, _DEFINITION)):
        for node in other.index.mentions(name):
            if isinstance(parent := other.parent(node), n.FunctionDef | n.ClassDef) and parent.name is node:
                found.append((other, parent))
    return found


def mentions_of(editor: Editor, function: n.FunctionDef | n.ClassDef) -> list[tuple[Editor, n.Expr]]:
    """Those of its class, for a constructor."""
    owner = editor.parent(function)
    if isinstance(owner, n.ClassDef) and function.name.id in ("__init__", "__post_init__"):
        return [it for other, cls in descendants(editor, owner) for it in mentions_of(other, cls)]
    is_local = not isinstance(owner, n.ClassDef) and function_around(editor, function) is not editor.module
    return [
        (other, node)
        for other in ([editor] if is_local else editors_with(editor, function.name.id))
        for name in ([function.name.id] if isinstance(owner, n.ClassDef) else spellings(other, function.name.id))
        for node in other.index.mentions(name)
        if getattr(other.parent(node), "name", None) is not node and not is_from_library(other, node)
        if isinstance(node, n.Attribute) or not isinstance(owner, n.ClassDef)
        if other is editor or isinstance(node, n.Attribute) or not _defines(other, name)
    ]


def _defines(editor: Editor, name: str) -> bool:
    statements = editor.statements
    return any(isinstance(it, n.FunctionDef | n.ClassDef) and it.name.id == name for it in statements)


def calls_of(editor: Editor, function: n.FunctionDef | n.ClassDef) -> list[tuple[Editor, n.Call]]:
    parents = ((other, node, other.parent(node)) for other, node in mentions_of(editor, function))
    return [(other, call) for other, node, call in parents if isinstance(call, n.Call) and call.func is node]


def is_decorator(editor: Editor, function: n.FunctionDef) -> bool:
    """Whether any file of the project uses it, or what it returns, with `@`."""
    for other in editors_of(editor.patch, files_with(editor.program, function.name.id, _DECORATES)):
        for node in (it for name in spellings(other, function.name.id) for it in other.index.mentions(name)):
            decorators = (it for outer in other.ancestors(node) for it in getattr(outer, "decorators", ()))
            if any(node is it or node is getattr(it, "func", None) for it in decorators):
                return True
    return False


def parameters(editor: Editor, function: scopes.Function) -> tuple[n.Parameter, ...]:
    """Those that a call supplies, and so not a method's `self` or `cls`."""
    is_method = isinstance(function, n.FunctionDef) and isinstance(editor.parent(function), n.ClassDef)
    is_static = isinstance(function, n.FunctionDef) and "staticmethod" in map(last_name, function.decorators)
    return function.params[is_method and not is_static :]


def argument_for(editor: Editor, function: scopes.Function, name: str, call: n.Call) -> n.Argument | None:
    """What a call spells out for one of the function's parameters."""
    positional = [it.name for it in parameters(editor, function) if it.kind.startswith("positional")]
    return find_argument(call, name, positional.index(name) if name in positional else None)


def values_given(editor: Editor, function: n.FunctionDef, name: str) -> tuple[list[tuple[Editor, n.Expr]], bool]:
    """A parameter's default and what each call passes for it, and whether it can get nothing else."""
    calls = [(other, call, argument_for(editor, function, name, call)) for other, call in calls_of(editor, function)]
    values = [(other, argument.value) for other, _, argument in calls if argument]
    values += ((editor, it.default) for it in function.params if it.name == name and it.default)
    is_spelled = all(argument or not any(it.star for it in call.args) for _, call, argument in calls)
    return values, is_spelled and 0 < len(calls) == len(mentions_of(editor, function))


@remembered
def callees(editor: Editor, call: n.Call) -> list[tuple[Editor, n.FunctionDef | n.ClassDef]]:
    """The project's functions that it may run. A class stands for a constructor that is not written out."""
    name, classes = called_name(call), [it for it in editor.ancestors(call) if isinstance(it, n.ClassDef)]
    if is_from_library(editor, call.func):
        return []
    if classes and (name == "__init__" or called_name(receiver(call)) == "super"):
        methods = ((other, find_method(cls, name)) for other, cls in ancestry(editor, classes[-1])[1:])
        return next(([(other, method)] for other, method in methods if method), [])
    found = definitions_named(editor, name)
    if isinstance(call.func, n.Name):
        found = [(other, it) for other, it in found if not isinstance(other.parent(it), n.ClassDef)]
        found = [(other, it) for other, it in found if other is editor] or found
    return [_constructor(other, it) if isinstance(it, n.ClassDef) else (other, it) for other, it in found]


def _constructor(editor: Editor, cls: n.ClassDef) -> tuple[Editor, n.FunctionDef | n.ClassDef]:
    methods = ((other, find_method(it, "__init__")) for other, it in ancestry(editor, cls))
    return next(((other, method) for other, method in methods if method), (editor, cls))


def ancestry(editor: Editor, cls: n.ClassDef) -> list[tuple[Editor, n.ClassDef]]:
    """The class, and then the project's classes that it derives from."""
    found = [(editor, cls)]
    for other, each in found:
        for base in (it.value for it in each.args if not is_from_library(other, it.value)):
            named = definitions_named(other, last_name(base))
            found += [(home, it) for home, it in named if isinstance(it, n.ClassDef) and (home, it) not in found]
    return found


def descendants(editor: Editor, cls: n.ClassDef) -> list[tuple[Editor, n.ClassDef]]:
    """The class, and then those that derive from it, in any file of the project."""
    found = [(editor, cls)]
    for _, base in found:
        for other in editors_of(editor.patch, files_with(editor.program, base.name.id, _SUBCLASS)):
            names = spellings(other, base.name.id)
            for node in (it for name in names for it in other.index.mentions(name)):
                inner = [it for it in other.ancestors(node) if isinstance(it, n.ClassDef)][-1:]
                derives = inner and any(last_name(it.value) in names for it in inner[0].args)
                if derives and (other, inner[0]) not in found:
                    found.append((other, inner[0]))
    return found


def relatives(editor: Editor, cls: n.ClassDef) -> list[tuple[Editor, n.ClassDef]]:
    return list(dict.fromkeys([*ancestry(editor, cls), *descendants(editor, cls)]))


def loops_around(editor: Editor, node: n.Node) -> list[n.Node]:
    """Those of its own function that run it again and again, outermost first."""
    chain = editor.ancestors(node)
    loops = (it for it in chain[chain.index(function_around(editor, node)) :] if isinstance(it, LOOPS))
    return [loop for loop in loops if not (isinstance(loop, n.For) and scopes.contains(loop.iterable, node))]


def is_conditional(editor: Editor, node: n.Node) -> bool:
    choices = (it for it in editor.ancestors(node) if isinstance(it, n.If | n.Conditional | n.Boolean | n.Match))
    return not all(map(scopes.is_guard, choices))


def runs_once(editor: Editor, node: n.Node) -> bool:
    """Whether no process runs this code twice."""
    for _ in range(8):
        function = function_around(editor, node)
        if loops_around(editor, node) or isinstance(function, n.Module):
            return not loops_around(editor, node)
        calls = calls_of(editor, function)
        if len(calls) != 1 or len(mentions_of(editor, function)) != 1:
            return False
        editor, node = calls[0]
    return False


def places_leading_to(editor: Editor, node: n.Node) -> list[tuple[Editor, n.Node]]:
    """The node, the calls of its function, and those of theirs."""
    found = [(editor, node)]
    for home, each in found:
        if isinstance(function := function_around(home, each), n.FunctionDef) and len(found) < _MOST_PLACES:
            found += (it for it in calls_of(home, function) if it not in found)
    return found


def code_before(editor: Editor, node: n.Node) -> list[n.Stmt]:
    """The statements that its function or module may have run by the time that it reaches the node."""
    chain = editor.ancestors(node)
    suites = (suite for it in chain[chain.index(function_around(editor, node)) :] for suite in scopes.blocks(it))
    return [it for suite in suites for it in suite if it.end <= node.start]


def code_after(editor: Editor, node: n.Node) -> Iterator[n.Node]:
    """All that its function or module may run once the node has run, in a later round of a loop too."""
    loops = loops_around(editor, node)
    start = loops[0].start if loops else node.end
    statements = (it for it in function_around(editor, node).scope.statements if it.end > start)
    return (it for it in walk(statements, into_definitions=False) if it.start >= start)
