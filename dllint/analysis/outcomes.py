"""What a run with some config showed about its loaders, as far as it tells whether to try another."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from dllint.analysis.unknowns import gaps_of
from dllint.interpreter.gaps import gap_of
from dllint.interpreter.provenance import guards
from dllint.interpreter.values import (
    Const,
    Function,
    Obj,
    Step,
    Value,
    constants,
    objects,
    present,
    tags_of,
    with_defaults,
)
from dllint.project.span import Span
from dllint.simulation.facts import SYSTEM, Event, Loader, Run

_SYSTEM_OPTIONS = ("num_workers", "multiprocessing_context")


def fits(run: Run) -> bool:
    """Whether the config gave some loader what it needs. A count that is still None has not been given."""
    return any(
        not any(gap_of(unknown).is_missing_key for unknown in objects(_needs(loader), "unknown"))
        for loader in run.loaders
        if constants(loader.given["num_workers"]) != [None] or len(loader.given["num_workers"]) > 1
    )


def stops_early(run: Run) -> bool:
    """Whether Python would seem to raise before any loader starts, as where the config is another script's."""
    ways = [(it.time, set(guards(it, it.time)) | _optional_loops(it)) for it in run.errors]
    return bool(run.loaders) and all(
        any(time <= use.time and needs <= _choices(use) for time, needs in ways)
        for loader in run.loaders
        for use in (*loader.starts,) or (loader,)
    )


def _optional_loops(path: Step) -> set[Step]:
    return {it for it in path.outwards() if it.kind == "loop" and not it.unrolled}


def _choices(use: Loader | Event) -> set[Step]:
    return {*guards(use.path, use.time), *use.path.outwards()}


def _needs(loader: Loader) -> Value:
    return present(loader.given.get("dataset", ())) + loader.given["num_workers"]


def is_complete(run: Run) -> bool:
    """Whether every loader has workers, and nothing unknown."""
    return bool(run.loaders) and all(
        loader.count.may_be_positive
        and not objects(loader.given.get("dataset", ()), "unknown", "option")
        and not any(gaps_of(loader))
        for loader in run.loaders
    )


def may_depend_on_system(run: Run) -> bool:
    """Whether a test of the system leads to a loader or to what it is sent, or may have chosen one of its options."""
    events = run.seen("start", "launch", "start-method", "strategy")
    places = [(it.path, it.time) for it in events] + [(it.path, it.time) for it in run.loaders]
    choices = [it.value for it in run.seen("start-method")]
    for loader in run.loaders:
        choices += [with_defaults(loader.given.get(name, ())) for name in _SYSTEM_OPTIONS]
        places += [(sent.write.path, sent.write.time) for sent in loader.sent if sent.write]
        places += [(sent.atom.path, sent.atom.born) for sent in loader.sent if isinstance(sent.atom, Function)]
        places += [(it.path, it.time) for it in loader.work.events] if loader.work else []
    tests = (step.over for path, time in dict.fromkeys(places) for step in guards(path, time))
    is_chosen = any(len(value) > 1 and constants(value) for value in choices)
    return is_chosen or SYSTEM in tags_of(*choices) or any(SYSTEM in tags_of(test) for test in tests)


def code_reached(run: Run) -> set[Hashable]:
    """The loaders, what is sent to their workers, and the functions that run there."""
    found: set[Hashable] = set()
    for loader in run.loaders:
        found.add((loader.site, loader.count.may_be_positive))
        found.update(loader.work.functions if loader.work else ())
        found.update(it.cls.site for it in objects(loader.given.get("dataset", ())) if it.cls)
        for sent in loader.sent:
            if isinstance(sent.atom, Function):
                found.add(sent.atom.site)
            elif isinstance(sent.atom, Obj) and sent.atom.cls:
                found.add((sent.atom.cls.site, "sent"))
            elif sent.write is not None:
                found.add(sent.write.site)
    return found


def loader_options(run: Run) -> set[Hashable]:
    given = ((loader, name, value) for loader in run.loaders for name, value in loader.given.items())
    return {(loader.site, name, *constants(with_defaults(value))) for loader, name, value in given}


def sent_classes(run: Run) -> set[str]:
    return {instance.cls.name for instance in _sent_instances(run) if instance.cls}


def places_read(run: Run) -> Iterator[Span]:
    """Where configs give the values that the loaders, and the instances sent to them, are made from."""
    values = [value for loader in run.loaders for value in loader.given.values()]
    for instance in _sent_instances(run):
        values += [*instance.fields.values(), (instance.named_by,) if instance.named_by else ()]
    return (it.site.span for value in values for it in with_defaults(value) if isinstance(it, Const) and it.site)


def _sent_instances(run: Run) -> list[Obj]:
    return objects(tuple(sent.atom for loader in run.loaders for sent in loader.sent), "instance")
