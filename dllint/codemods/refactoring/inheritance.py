"""What only forked workers inherit, and no rule reports. A fix that lets other workers start would expose it."""

from __future__ import annotations

from collections.abc import Collection

from dllint.analysis.queries.main_names import replaced_defaults_read_by
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.contexts import NO_GRADIENTS, managers, name_of, places_on
from dllint.codemods.refactoring.expressions import words_in
from dllint.codemods.refactoring.patches import may_be_patched
from dllint.codemods.refactoring.search import files_with
from dllint.interpreter.values import Obj, Site
from dllint.simulation.facts import Loader, Work
from dllint.syntax import nodes as n


def may_need_fork(editor: Editor) -> bool:
    """Of the loaders of the runs that read the file."""
    ours = (it for it in editor.program.working() if editor.file in (it[0].run.file, *it[0].run.files_read))
    patch = editor.patch
    return any(_needs_grad_mode(patch, *it) or _runs_patched_code(patch, *it) for it in ours)


def reads_replaced_default(editor: Editor, code: n.Node, but: Collection[str]) -> bool:
    """Whether it reads what the guard sets anew, so that curing its crash would give workers wrong values."""
    return any(it.name not in but for it in replaced_defaults_read_by(editor.program, Site(editor.file, code)))


def _needs_grad_mode(patch: Patch, loader: Loader, work: Work) -> bool:
    """Whether workers may run a network while it is the parent that has turned gradients off."""
    calls = [it for it in work.seen("unseen") if it.name in ("__call__", "forward") and _is_network(it.subject)]
    in_workers = {it.node for it in work.functions}
    paths = (places_on(patch, it.site, it.path) for it in calls)
    around = (managers(it for it in path if not in_workers.isdisjoint(it[0].ancestors(it[1]))) for path in paths)
    if all(any(NO_GRADIENTS.fullmatch(name_of(*it)) for it in each) for each in around):
        return False
    files = _files_of(loader).intersection(files_with(patch.program, "set_grad_enabled"))
    return bool(files or loader.run.seen("infer"))


def _is_network(called: Obj | None) -> bool:
    return called is not None and (
        called.kind == "layer" or called.name.startswith(("torch.nn.", "torchvision.models."))
    )


def _runs_patched_code(patch: Patch, loader: Loader, work: Work) -> bool:
    """Whether a function that workers run, or anything that those mention, may be replaced in the parent."""
    if not (files := _files_of(loader).intersection(files_with(patch.program, "mock"))):
        return False
    return may_be_patched(patch, files, words_in(it.node for it in work.functions if patch.readable(it.file)))


def _files_of(loader: Loader) -> set[str]:
    return {loader.run.file, *loader.run.files_read}
