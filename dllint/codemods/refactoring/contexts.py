"""The `with` statements and decorators that code runs under, which it loses when it runs elsewhere."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.callers import definitions_named, function_around
from dllint.codemods.refactoring.expressions import assigned_values, last_name, library_name, variable, words_in
from dllint.codemods.refactoring.patches import patched_by
from dllint.interpreter.values import Site, Step
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

Place = tuple[Editor, n.Node]
NO_GRADIENTS = re.compile(r"torch\.(\w+\.)*(no_grad|inference_mode|set_grad_enabled)")
# These change what arithmetic gives.
_MODES = re.compile(rf"{NO_GRADIENTS.pattern}|torch\.(\w+\.)*(enable_grad|autocast|device|fork_rng)|.*\.localcontext")
# These only close, time or order what is done in their block.
_HARMLESS = re.compile(
    r"((io|gzip|bz2|lzma|codecs|tarfile|lmdb|PIL\.Image)\.)?open|zipfile\.ZipFile|h5py\.File|numpy\.load|os\.scandir"
    r"|sqlite3\.connect|contextlib\.(closing|nullcontext)|tempfile\.\w+|threading\.R?Lock|filelock\.FileLock"
    r"|tqdm\.(\w+\.)?(tqdm|trange)|wandb\.init|mlflow\.start_run|torch\.(autograd\.)?profiler\.\w+"
)


def places_on(patch: Patch, site: Site, path: Step) -> list[Place]:
    """A point of a run, and the calls that the analysis saw lead to it in its own process."""
    sites = [site, *(it.site for it in path.outwards(until=("import", "worker")) if it.function)]
    return [(editor, node) for file, node in sites if (editor := patch.readable(file))]


def managers(places: Iterable[Place]) -> Iterator[tuple[Editor, n.Expr]]:
    """Those around each place in its own function, and the decorators of that which serve as one."""
    for editor, node in places:
        function, chain = function_around(editor, node), editor.ancestors(node)
        for block in chain[chain.index(function) :]:
            if isinstance(block, n.With):
                yield from ((editor, it.manager) for it in block.items if it.end <= node.start)
        for decorator in function.decorators if isinstance(function, n.FunctionDef) else ():
            is_own = any(_is_manager(it) for _, it in definitions_named(editor, last_name(decorator)))
            if is_own or _MODES.fullmatch(name_of(editor, decorator)) or patched_by(editor, decorator):
                yield editor, decorator


def _is_manager(definition: n.FunctionDef | n.ClassDef) -> bool:
    return "contextmanager" in map(last_name, definition.decorators) or "__enter__" in definition.scope.bound


def name_of(editor: Editor, manager: n.Expr) -> str:
    return library_name(editor, manager.func if isinstance(manager, n.Call) else manager)


def can_leave(places: Iterable[Place], home: Editor | None, code: Sequence[n.Node]) -> bool:
    """Whether code does the same outside the managers around these places.

    False where that is not known. Raises CannotFix where one of them bears on it. `home` has the code, and is None
    where that computes nothing, as the opening of a file does not.
    """
    verdicts = []
    for editor, manager in managers(places):
        made = assigned_values(editor, manager) if isinstance(manager, n.Name) else []
        for bearing in (_bears_on(editor, it, home, code) for it in made or [manager]):
            if bearing:
                name = editor.code(manager.func if isinstance(manager, n.Call) else manager)
                raise CannotFix(f"it runs under `{name}`, which would not apply in a worker")
            verdicts.append(bearing is False or _is_constant(code))
    return all(verdicts)


def _bears_on(editor: Editor, manager: n.Expr, home: Editor | None, code: Sequence[n.Node]) -> bool | None:
    """None where it is not known."""
    name, imports = name_of(editor, manager), any(isinstance(it, n.Import | n.ImportFrom) for it in code)
    if (patched := patched_by(editor, manager)) or name == "contextlib.suppress":
        return imports or not patched.isdisjoint(words_in(code)) or None
    if name == "contextlib.chdir":
        return _runs_code(code)
    if _MODES.fullmatch(name):
        return home is not None and _computes(home, code)
    return False if _HARMLESS.fullmatch(name) else None


def _is_constant(code: Sequence[n.Node]) -> bool:
    """Whether it runs nothing, and names only builtins and base classes."""
    values = (it for it in code if not isinstance(it, n.Argument))
    return not _runs_code(code) and scopes.free_names(values) <= scopes.BUILTINS


def _runs_code(code: Sequence[n.Node]) -> bool:
    return any(isinstance(it, n.Call | n.Import | n.ImportFrom) for it in walk(code, into_definitions=False))


def _computes(editor: Editor, code: Sequence[n.Node]) -> bool:
    """Whether it may work on tensors: it makes one, or uses a computed value in arithmetic or calls one."""
    for node in walk(code, into_definitions=False):
        parts = node.operands if isinstance(node, n.Operation) else [node.func] if isinstance(node, n.Call) else []
        if any(_may_be_tensor(editor, it) for it in parts):
            return True
    return False


def _may_be_tensor(editor: Editor, expr: n.Expr) -> bool:
    if name := library_name(editor, expr):
        return name.startswith("torch.")
    values = assigned_values(editor, expr) if isinstance(expr, n.Name) and variable(editor, expr).definition else []
    return not all(isinstance(it, n.Constant | n.FString | n.Sequence) for it in values or [expr])
