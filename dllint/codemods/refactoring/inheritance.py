"""What only forked workers inherit, and no rule reports. A fix that lets other workers start would expose it."""

from __future__ import annotations

import re
from collections.abc import Collection

from dllint.analysis.queries.main_names import replaced_defaults_read_by
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.expressions import words_in
from dllint.codemods.refactoring.rebinding import PATCHED
from dllint.interpreter.values import Site
from dllint.simulation.facts import Loader, Work
from dllint.syntax import nodes as n


def may_need_fork(editor: Editor) -> bool:
    """Of the loaders of the runs that read the file."""
    ours = (it for it in editor.program.working() if editor.file in (it[0].run.file, *it[0].run.files_read))
    return any(_needs_grad_mode(loader, work) or _runs_patched_code(loader, work) for loader, work in ours)


def reads_replaced_default(editor: Editor, code: n.Node, but: Collection[str]) -> bool:
    """Whether it reads what the guard sets anew, so that curing its crash would give workers wrong values."""
    return any(it.name not in but for it in replaced_defaults_read_by(editor.program, Site(editor.file, code)))


def _needs_grad_mode(loader: Loader, work: Work) -> bool:
    """Whether workers may run a network while it is the parent that has turned gradients off."""
    called = (it.subject for it in work.seen("unseen") if it.subject and it.name in ("__call__", "forward"))
    networks = (it for it in called if it.kind == "layer" or it.name.startswith(("torch.nn.", "torchvision.models.")))
    if not (loader.run.seen("infer") and any(networks)):
        return False
    return words_in(it.node for it in work.functions).isdisjoint(("no_grad", "inference_mode"))


def _runs_patched_code(loader: Loader, work: Work) -> bool:
    project = loader.run.codebase.project
    files = {loader.run.file, *loader.run.files_read}.intersection(project.files_holding("mock"))
    names = "|".join(it.node.name.id for it in work.functions if isinstance(it.node, n.FunctionDef))
    pattern = PATCHED.replace("{}", f"(?:{names})").encode()
    return bool(names) and any(re.search(pattern, project.searchable(it)) for it in files)
