"""Whether a path will still lead to the same file when a worker opens it again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring import callers
from dllint.codemods.refactoring.effects import writes_a_file
from dllint.codemods.refactoring.expressions import called_name, is_from_library, receiver, variable
from dllint.codemods.refactoring.search import is_mentioned
from dllint.interpreter.values import Obj, Site, Step
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import Run
from dllint.syntax import nodes as n
from dllint.syntax.walk import children, dotted_name, walk

_TEMPORARY = frozenset({"NamedTemporaryFile", "TemporaryFile", "TemporaryDirectory"})
_REMOVES = frozenset({"remove", "unlink", "rmtree", "rename", "replace", "move", "cleanup"})
_WRITES = frozenset(
    "save savez savez_compressed savetxt tofile to_csv write_text write_bytes copy copy2 copyfile imwrite".split()
)


def path_lasts(patch: Patch, opened: Obj, run: Run) -> bool:
    """False where it may not. Raises CannotFix where it is seen not to.

    It looks at all that runs between the opening and the last start of a loader, in each caller in turn.
    """
    starts = [
        site for it in run.loaders for start in it.starts for site in (start.site, *_calls(start.path.outwards()))
    ]
    lasts = not is_mentioned(patch.program, "chdir(", "{}")
    wanted: set[str] | None = None
    path: set[str] = set()
    for step in (None, *(it for it in opened.path.outwards(until=("import",)) if it.kind == "call")):
        site = step.site if step else opened.site
        if site is None or not isinstance(node := site.node, n.Call):
            continue
        editor = patch.edit(site.file)
        function = callers.function_around(editor, node)
        here = [
            it.node for it in starts if it.file == site.file and callers.function_around(editor, it.node) is function
        ]
        given = _arguments(node, step.function.node, wanted) if step and step.function else _targets(node)
        path = _literals(path) | _words(editor, given)
        names = _names(editor, given)
        wanted = None if any(it.id == "self" for it in names) else {it.id for it in names}
        _require_no_temporary(editor, names, node, here)
        # A loop that also runs the loader may be done with each file before it writes the next.
        loops = callers.loops_around(editor, node)
        is_used_up = bool(loops and here) and all(scopes.contains(loops[-1], it) for it in here)
        for call in _calls_meanwhile(editor, node, here):
            for home, change in _changes(editor, call, 0):
                target = _words(home, _targets(change))
                if change is not call:
                    own = {it.id for it in _names(home, _targets(change)) if not variable(home, it).is_global}
                    target = (target - own) | _words(editor, _given_for(home, change, call))
                if called_name(change) == "chdir":
                    raise CannotFix("the working folder changes after it is opened")
                if _may_be_same(path, target) and not (is_used_up and call.start < node.start):
                    raise CannotFix("its file is removed or written again after it is opened")
                is_removal = called_name(change) in _REMOVES and not (_literals(path) and _literals(target))
                lasts &= not (is_removal or _may_be_same(path, target))
    return lasts


def _arguments(call: n.Call, callee: scopes.Function, wanted: set[str] | None) -> list[n.Node]:
    """What a call gives for these parameters. None stands for all, where the path is kept on `self`."""
    names = [param.name for param in callee.params if param.name not in ("self", "cls")]
    named = zip(call.args, (*names, *[""] * len(call.args)), strict=False)
    return [it.value for it, name in named if wanted is None or it.star or (it.keyword or name) in wanted]


def _given_for(editor: Editor, change: n.Call, call: n.Call) -> list[n.Node]:
    """The parts of an outer call from which a change inside it may take its path."""
    function, names = callers.function_around(editor, change), _names(editor, _targets(change))
    wanted = {it.id for it in names if variable(editor, it).is_parameter}
    if not (wanted and isinstance(function, n.FunctionDef)):
        return []
    is_direct = called_name(call) == function.name.id and "self" not in wanted
    return [*_arguments(call, function, wanted if is_direct else None), *filter(None, [receiver(call)])]


def _calls(steps: Iterator[Step]) -> list[Site]:
    return [step.site for step in steps if step.kind == "call"]


def _calls_meanwhile(editor: Editor, node: n.Call, starts: list[n.Node]) -> list[n.Call]:
    """Its function's calls that may run after a node, but not those that come after its last use of a loader."""
    function = callers.function_around(editor, node)
    ends = [(callers.loops_around(editor, it) or [editor.statement(it)])[0].end for it in starts]
    later = callers.code_after(editor, node)
    if (
        isinstance(function, n.FunctionDef)
        and not starts
        and not callers.runs_once(editor, function.scope.statements[0])
    ):
        takes_path = any(variable(editor, it).is_parameter for it in _names(editor, node.args))
        later = later if takes_path else walk(function.scope.statements, into_definitions=False)
    calls = (it for it in later if isinstance(it, n.Call) and not scopes.contains(it, node))
    return [it for it in calls if it.start < max(ends, default=function.end)]


def _changes(editor: Editor, call: n.Call, depth: int) -> Iterator[tuple[Editor, n.Call]]:
    """The calls that remove or write a file: this one, or those in the project's functions that it leads to."""
    name, subject = called_name(call), receiver(call)
    callees = [(home, it) for home, it in callers.callees(editor, call) if isinstance(it, n.FunctionDef)]
    for home, callee in callees if depth < 2 else ():
        for inner in walk(callee.scope.statements):
            yield from _changes(home, inner, depth + 1) if isinstance(inner, n.Call) else ()
    # Lists and strings have these methods too.
    is_other = name in ("remove", "copy") or (name == "replace" and len(call.args) > 1)
    if not callees and not (is_other and subject and not is_from_library(editor, subject)):
        opens = writes_a_file(call) and name.endswith(("open", "File"))
        if opens or name in _REMOVES or name in _WRITES or name == "chdir":
            yield editor, call


def _targets(change: n.Call) -> list[n.Node]:
    given: list[n.Node] = [it.value for it in change.args if not it.keyword] or [*change.args[:1]]
    if called_name(change).startswith("copy") or (dotted_name(change.func) or "").endswith("torch.save"):
        return given[1:2]
    if called_name(change).startswith("write_"):
        given = []
    return [*given[: 2 if called_name(change) in _REMOVES else 1], *filter(None, [receiver(change)])]


def _names(editor: Editor, roots: Sequence[n.Node]) -> list[n.Name]:
    """The variables that the code reads, and those that their values are made from."""
    found = [it for it in walk(roots) if isinstance(it, n.Name)]
    for name in found:
        found += [it for it in walk(_sources(editor, name)) if isinstance(it, n.Name) and it not in found]
    return found


def _sources(editor: Editor, name: n.Name) -> list[n.Expr]:
    makers = (editor.ancestors(use.node)[-1] for use in variable(editor, name).bindings)
    values = (
        it.manager if isinstance(it, n.WithItem) else it.value if isinstance(it, n.Assign) else None for it in makers
    )
    return [value for value in values if value]


def _words(editor: Editor, roots: Sequence[n.Node]) -> set[str]:
    """The variables, attributes and quoted strings that a path is made from."""
    found, pending, seen = set(), list(roots), set()
    for node in pending:
        if isinstance(node, n.Constant) and isinstance(node.value, str) and len(node.value) > 2:
            found.add(repr(node.value))
        elif isinstance(node, n.Call):
            pending += [*node.args, *filter(None, [receiver(node)])]
        elif isinstance(node, n.Expr) and (name := dotted_name(node)):
            if name not in seen and not is_from_library(editor, node) and name != "self":
                seen.add(name)
                is_own_path = isinstance(node, n.Attribute) and node.attr == "name"
                found.add(name.removesuffix(".name") if is_own_path else name)
                pending += _sources(editor, node) if isinstance(node, n.Name) else ()
        else:
            pending += children(node)
    return found


def _literals(words: set[str]) -> set[str]:
    return {word for word in words if word[0] in "\"'"}


def _may_be_same(path: set[str], target: set[str]) -> bool:
    """Two files in one folder have words in common, but each has a name that the other lacks."""
    return not path.isdisjoint(target) and not (_literals(path - target) and _literals(target - path))


def _require_no_temporary(editor: Editor, names: list[n.Name], node: n.Call, starts: list[n.Node]) -> None:
    for name in names:
        for maker in (it for it in _sources(editor, name) if called_name(it) in _TEMPORARY):
            is_kept = isinstance(maker, n.Call) and any(it.keyword == "delete" for it in maker.args)
            statement = editor.statement(maker)
            if isinstance(statement, n.With):
                outlives = bool(starts) and all(
                    scopes.contains(statement, it) for it in starts if it.start > node.start
                )
            else:
                outlives = bool(starts) or variable(editor, name).is_global
            if not (is_kept or outlives):
                raise CannotFix("its file is temporary, and may be gone when workers start")
