"""What a worker makes and puts in its batch, which must be pickled to reach the parent."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dllint.analysis.program import Program
from dllint.interpreter.values import Holder, Obj, Site
from dllint.project.hazard import Hazard, Rewrite
from dllint.simulation import workers
from dllint.simulation.facts import Sent
from dllint.simulation.knowledge import Handle

OUTCOME = "the batch that holds it never reaches the main process, and the loader hangs"


def returned(program: Program) -> Iterator[Sent]:
    """An inferred loader is left out, since its unseen collate function may take the samples apart."""
    for loader, work in program.working():
        if not loader.inferred and loader.factory.plain_batches and work.complete:
            yield from (it for it in work.returned if isinstance(it.atom, Holder) and it.atom.born >= work.began)


def unpicklable_values(program: Program) -> Iterator[tuple[Sent, Site, Handle]]:
    """Each with the place where it is made."""
    for sent in returned(program):
        what, site = sent.obstacle, sent.atom.site if isinstance(sent.atom, Obj) else None
        if what and site and not what.is_limited and not any(it.obstacle for it in list(sent.inwards())[1:]):
            yield sent, site, what


def hazard(sent: Sent, site: Site, message: str, remedy: str, fix: Callable[[], Rewrite]) -> Hazard:
    assert isinstance(sent.atom, Holder)
    loader, route = sent.loader, workers.route(sent.loader, sent.atom.path, site)
    return loader.hazard(site.span, message, remedy, loader.start_methods, route, fix, certain=not sent.guessed)
