"""What goes wrong as processes start."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, places
from dllint.interpreter.provenance import ancestry, guards
from dllint.interpreter.values import (
    Class,
    Function,
    ModuleValue,
    Obj,
    Site,
    objects,
    tags_of,
)
from dllint.project.hazard import Hop
from dllint.simulation import workers
from dllint.simulation.facts import ONLY_ONCE, PICKLING, PROCESS, Event, Loader, Run
from dllint.syntax import nodes as n

_NOT_IMPORTED_AGAIN = ("__main__.py", ".ipynb")


class Unguarded(NamedTuple):
    """A module whose import starts processes."""

    run: Run
    # In the module's top-level code: what leads to the first start.
    site: Site
    event: Event
    loader: Loader | None
    start_methods: tuple[str, ...]
    statements: list[n.Stmt]


def _loader_of(run: Run, event: Event) -> Loader | None:
    return next((loader for loader in run.loaders if loader.obj is event.subject), None)


def _asks_which_process(event: Event, since: int = 0) -> bool:
    """Whether it happens only after a test of the process's identity."""
    return PROCESS in tags_of(*(step.over for step in guards(event.path, event.time, since)))


def unguarded_modules(program: Program) -> Iterator[Unguarded]:
    found: dict[tuple[object, ...], Unguarded] = {}
    firsts: dict[str, Unguarded] = {}
    for run in program.runs:
        if run.kind != "script" or run.file.endswith(_NOT_IMPORTED_AGAIN):
            continue
        for event in run.seen("start", "launch"):
            loader, methods = _loader_of(run, event), tuple(filter(PICKLING.__contains__, event.start_methods))
            if not methods or (event.kind == "start" and not (loader and loader.count.may_be_positive)):
                continue
            if event.path.within("guard") or event.path.within("process"):
                continue
            if _asks_which_process(event):
                continue
            steps = list(event.path.outwards(until=("import",)))
            if not steps or not isinstance(statement := steps[-1].site.node, n.Stmt):
                continue
            site = next((step.site for step in reversed(steps) if step.kind == "call"), event.site)
            module = firsts.setdefault(site.file, Unguarded(run, site, event, loader, methods, []))
            systems = site.file, run.platforms, run.python_versions
            found.setdefault(systems, module._replace(run=run, start_methods=methods))
            if statement not in module.statements:
                module.statements.append(statement)
    return iter(found.values())


def start_methods_set_twice(program: Program) -> Iterator[tuple[Loader, Event]]:
    """A worker that is not forked has its start method before it imports the script."""
    for loader, work in program.working():
        if not loader.pickling_methods or loader.run.kind != "script" or loader.run.file.endswith(_NOT_IMPORTED_AGAIN):
            continue
        for event in (it for it in loader.run.seen("start-method") if it.name == ONLY_ONCE and it.time < work.began):
            is_spared = any(step.kind in ("guard", "process") or step.catches for step in event.path.outwards())
            if not is_spared and _is_unconditional(loader.run, event):
                yield loader, event


def _is_unconditional(run: Run, event: Event) -> bool:
    """A test such as `if get_start_method(allow_none=True) is None` is decided in the parent, and leaves no step."""
    is_top_level = event.path.within("call") is None and not guards(event.path, event.time)
    return is_top_level and not any(isinstance(it, n.If) for it in places.around(run, event.site))


def globals_read_by_workers(program: Program, file: str) -> set[str]:
    reads = (read for _, work in program.working() for read in work.reads)
    return {str(read.key) for read in reads if isinstance(read.holder, ModuleValue) and read.holder.file == file}


class Nested(NamedTuple):
    """Processes that a daemonic process tries to start."""

    loader: Loader
    site: Site
    # The call that made the pool or process, and the dotted name that it called.
    launcher: Obj | None
    in_worker: bool
    certain: bool
    route: tuple[Hop, ...]


def nested_processes(program: Program) -> Iterator[Nested]:
    for loader, work in program.working():
        for event in work.seen("launch", "start"):
            inner = work.loaders.get(event.subject) if event.subject else None
            if event.kind == "start" and not (inner and inner.count.may_be_positive):
                continue
            if _asks_which_process(event, work.began):
                continue
            branches = (step for step in event.path.outwards(until=("worker",)) if step.kind == "branch")
            is_conditional = any(step.over for step in branches)
            if is_conditional and _is_done_by_parent(loader.run, event, work.began):
                continue
            site = event.subject.site if event.subject and event.subject.site else event.site
            certain = not is_conditional and (inner is None or inner.count.setting is None)
            launcher = event.subject if event.kind == "launch" else None
            yield Nested(loader, site, launcher, True, certain, workers.route(loader, event.path, event.site))
        for start in loader.starts:
            process = start.path.within("process")
            if process is None or _asks_which_process(start):
                continue
            if process.daemonic and isinstance(host := process.over[0], Obj):
                yield Nested(loader, process.site, host, False, True, (loader.hop,))


def _is_done_by_parent(run: Run, event: Event, before: int) -> bool:
    """Whether the test that it is under asks about what the parent stored, once it had started the same processes."""
    first = next((it.time for it in run.seen(event.kind) if it.site == event.site and it.time < before), before)
    function = places.function_site(event.path)
    stores = (it for it in run.changes_since(first) if it.time < before and places.function_site(it.path) == function)
    stored = {atom for it in stores for atom in objects(it.value)}
    return not stored.isdisjoint(ancestry(*(it.over for it in guards(event.path, event.time, before))))


def notebook_definitions(loader: Loader) -> list[Class | Function]:
    """The classes and functions of a notebook that are sent to the loader's workers."""
    found = (pickling.definition_of(sent.atom) for sent in loader.sent if sent.pickled)
    named = (definition for definition in found if definition and not pickling.lambda_in(definition))
    return list(
        {
            definition.site: definition
            for definition in named
            if definition.site.file.endswith(".ipynb") and not pickling.is_local(definition)
        }.values()
    )
