"""Seeds that the parent sets again in each epoch, so that each epoch's workers start alike."""

from __future__ import annotations

from dllint.analysis.queries import passes, rounds, seedings
from dllint.interpreter import provenance
from dllint.interpreter.values import Obj, Step, objects
from dllint.simulation import workers
from dllint.simulation.facts import Event, Loader


def repeated_each_epoch(loader: Loader) -> tuple[Event, bool] | None:
    """The seeding, and whether it comes after the pass, so that the first epoch is spared."""
    given = loader.given.get("generator", ())
    generator = next(iter(objects(given, "rng")), None) if len(given) == 1 else None
    if (given and generator is None) or workers.is_persistent(loader) or passes.only_evaluates(loader):
        return None
    # A loader that is built for each epoch has a new generator, and the same data.
    since = max((it.born for it in objects(loader.given.get("dataset", ()))), default=0) if generator else loader.time
    for start in loader.starts:
        for loop in passes.repeating_loops(loader, start, min(since, loader.time))[:1]:
            if not (passes.is_counting(loop) or passes.trains(loader)):
                continue  # such as a comparison of models on the same samples
            seed = _deciding_seed(loader, generator, start, loop)
            if seed and _is_always_the_same(loader, seed, start, loop) and not _has_epochs_inside(loader, loop):
                return seed, seed.time > start.time
    return None


def _deciding_seed(loader: Loader, generator: Obj | None, start: Event, loop: Step) -> Event | None:
    """The last of a round before the pass, or failing that, the last of the round before."""
    own = (it for it in loader.run.seen("seed") if it.subject is generator and (generator or it.name == "torch"))
    seeds = [it for it in own if loop in it.path.outwards()]
    if earlier := [it for it in seeds if it.time < start.time]:
        return earlier[-1]
    # A program that saves the state may put it back after this.
    saved = (it.time for it in loader.run.seen("keep-state") if it.name == "torch" and not generator)
    return seeds[-1] if seeds and not any(time < seeds[-1].time for time in saved) else None


def _is_always_the_same(loader: Loader, seed: Event, start: Event, loop: Step) -> bool:
    is_skipped = provenance.guards(seed.path, seed.time if seed.time > start.time else 0, loop.time)
    if any(it.kind == "tensor" and it.born > loop.time for it in provenance.ancestry(seed.value)):
        return False  # it may have been filled in place, as by `random_()`
    return not (is_skipped or seedings.varies_with(seed.value, loop.time) or rounds.may_differ(loader.run, seed, loop))


def _has_epochs_inside(loader: Loader, loop: Step) -> bool:
    """Whether each round is a whole training, as in a search for a learning rate, where the seed is meant to repeat."""
    for other in (it for it in loader.run.loaders if it is loader or passes.trains(it)):
        nests = (passes.repeating_loops(other, start, 0) for start in other.starts)
        if any(loop in loops[1:] and passes.is_counting(loops[0]) for loops in nests):
            return True
    return False
