"""Where a seed that someone chose may be meant to give the same numbers again."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, seeds
from dllint.analysis.queries.seeds import Repeated
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Patch
from dllint.codemods.refactoring.expressions import called_name
from dllint.codemods.refactoring.tracing import made_at, trace
from dllint.interpreter.values import Site
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name


def require_meant_to_vary(program: Program, found: Repeated, alike: list[Repeated]) -> None:
    patch, loaders = Patch(program), [it.loader for it in alike]
    drawn = found.draw.subject
    if any(map(_is_reset_for_evaluation, alike)):
        raise CannotFix("the program resets its seed before an evaluation, whose numbers are meant to repeat")
    if drawn and drawn.args and not (drawn.args.positional or drawn.args.keywords) and drawn.name != "torch.Generator":
        return  # Nobody chose its seed.
    if all(map(passes.only_evaluates, loaders)):
        raise CannotFix("it has a fixed seed and serves only evaluation, whose numbers may be meant to repeat")
    keepers = [(it.sent.owner.site, it.loader) for it in alike if it.sent and it.sent.owner]
    for_training = {site for site, loader in keepers if not passes.only_evaluates(loader)}
    if any(site not in for_training for site, _ in keepers):
        raise CannotFix("it has a fixed seed, and one class that keeps it serves only evaluation")
    if found.cause in seeds.COPIES and _repeats_for_evaluation(program, alike):
        raise CannotFix("it has a fixed seed and also serves evaluation, whose numbers are the same each time")
    draws = (it for loader in loaders if loader.work for it in loader.work.seen("draw") if it.subject is drawn)
    if any(_is_drawn_once(patch, it.site) for it in draws):
        raise CannotFix("it has a fixed seed and fills an attribute once, which workers may have to agree on")
    for loader in loaders:
        for other in (it for it in loader.run.loaders if it.site != loader.site and it.work and it.work.seen("draw")):
            if _zips(patch, loader) & _zips(patch, other):
                raise CannotFix("two loaders are read side by side, and may be meant to draw the same numbers")


def _is_reset_for_evaluation(found: Repeated) -> bool:
    loader, generator = found.loader, found.draw.subject
    seedings = (it for it in loader.run.seen("seed") if generator is not None and it.subject is generator)
    return any(it.time > loader.time for it in seedings) and passes.only_evaluates(loader)


def _repeats_for_evaluation(program: Program, alike: list[Repeated]) -> bool:
    """Whether the code that draws from it also draws for an evaluation in which no two workers draw alike."""
    faulty, sites = [it.loader for it in alike if not it.only_epochs], {it.draw.site for it in alike}
    others = ((loader, work) for loader, work in program.working() if loader not in faulty)
    users = (loader for loader, work in others if any(it.subject and it.site in sites for it in work.seen("draw")))
    return any(map(passes.only_evaluates, users))


def _is_drawn_once(patch: Patch, draw: Site) -> bool:
    """As in `if self.table is None: self.table = self.rng.permutation(size)`."""
    editor = patch.readable(draw.file)
    chain = editor.ancestors(draw.node) if editor else []
    kept = {dotted_name(it) for node in chain for it in scopes.targets(node) if isinstance(it, n.Attribute)}
    tests = (it.test for it in chain if isinstance(it, n.Branch))
    return any(
        isinstance(it, n.Compare) and it.operators == ("is",) and dotted_name(it.operands[0]) in kept for it in tests
    )


def _zips(patch: Patch, loader: Loader) -> set[n.Call | None]:
    uses = (it.use for it in trace(made_at(patch, [loader.site])))
    return {it.call for it in uses if called_name(it.call) in ("zip", "zip_longest")}
