"""The three kinds of run. Each starts from nothing, so its result depends only on the files that it reads."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from dllint.analysis import unused_methods
from dllint.configs.catalogue import Catalogue
from dllint.interpreter import bounds, calls, construction, iteration, modules
from dllint.interpreter.imports import Imports
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Class, Function, Value, objects
from dllint.libraries.dispatch import Dispatcher
from dllint.project.span import Span
from dllint.simulation import building, datasets, knowledge, workers
from dllint.simulation.facts import Run
from dllint.simulation.world import WaitingForConfig, World
from dllint.syntax.codebase import Codebase


class Job(NamedTuple):
    """What one run is of."""

    kind: Literal["script", "definition", "dataset"]
    file: str
    name: str = ""
    # The answers that it is told to take, such as which config to read. See `World.choose`.
    chosen: tuple[tuple[Hashable, Hashable], ...] = ()
    assumes_workers: bool = False
    # With that, the places of the zeros that pin its loaders. Code that tests them then sees a positive number.
    raised_zeros: frozenset[Span] = frozenset()
    # It ends at the first config that it has no default for, if the project has any that may be meant.
    waits_for_config: bool = False
    # The program is told which system it is on, if it asks. See `World.answer`.
    tells_system: bool = False


def perform(
    job: Job, codebase: Codebase, imports: Imports, catalogue: Catalogue, leading: Mapping[str, frozenset[str]]
) -> Run:
    run = Run(job.file, job.kind, codebase, chosen=dict(job.chosen))
    settings = replace(codebase.project.settings_for(job.file), assume_workers=job.assumes_workers)
    world = World(run, settings, catalogue)
    m = world.m = Machine(codebase, imports, Dispatcher(world, leading), job.file)
    m.raised_zeros, world.waits_for_config = job.raised_zeros, job.waits_for_config
    world.tells_system = job.tells_system
    try:
        _execute(job, world, leading)
    except WaitingForConfig:
        run.is_waiting = True
    run.changes, run.reads, run.visited, run.stops = m.changes, m.reads, m.visited, m.stops
    run.imported_modules, run.assumptions, run.files_read = m.imported_modules, m.assumptions, m.files_read
    run.has_missed_key, run.import_calls, run.failed_assertions = m.has_missed_key, m.import_calls, m.failed_assertions
    run.errors = m.errors
    run.sure_classes = {it.site for it in m.classes if not it.path.within("branch", until=("import", "call"))}
    run.steps, run.has_spent_steps = bounds.STEPS.most - m.steps_left + m.copied_steps, m.steps_left <= 0
    run.seal()
    return run


def _execute(job: Job, world: World, leading: Mapping[str, frozenset[str]]) -> None:
    m = world.m
    if job.kind == "script":
        modules.run_as_main(m, job.file)
    else:
        module = m.frame = modules.import_place(m, job.file)
        m.path = getattr(module, "path", m.path)
        subject = modules.exported(m, module, job.name)
        (_call_openly if job.kind == "definition" else _load_anyhow)(world, subject)
    world.run.ended = m.clock
    if job.kind != "dataset":
        m.path = m.step("guard" if job.kind == "script" else "branch", m.path.site)
        unused_methods.call_those_that_lead(world, leading)
        _start_unstarted_loaders(world)


def _call_openly(world: World, subject: Value) -> None:
    m = world.m
    for found in subject:
        if isinstance(found, Function):
            result = calls.call_function(m, found, calls.open_arguments(m, found))
            for generator in objects(result, "generator"):
                iteration.items_of(m, (generator,), found.site)
        elif isinstance(found, Class):
            construction.instantiate_openly(m, found)


def _load_anyhow(world: World, subject: Value) -> None:
    """Judge a dataset class whose loader we cannot see."""
    m, supposed = world.m, []
    for cls in subject:
        if isinstance(cls, Class) and datasets.is_meant_for_loaders(cls, world.settings):
            instance = construction.instantiate_openly(m, cls)
            unused_methods.finish_building(world, objects(instance)[0])
            given = {"dataset": instance, "num_workers": m.unknown(kind="positive"), "shuffle": m.unknown()}
            supposed.append(building.register(world, knowledge.PLAIN_FACTORY, "any DataLoader", cls.site, given))
            supposed[-1].inferred = True
            workers.send(world, supposed[-1])
    world.run.loaders = supposed


def _start_unstarted_loaders(world: World) -> None:
    """A framework may iterate them, or code that we could not follow."""
    for loader in world.run.loaders:
        if loader.count.may_be_positive and loader.work is None:
            now = world.start_methods(building.context_of(loader))
            loader.start_methods = tuple(it for it in now if it in loader.start_methods) or loader.start_methods
            workers.send(world, loader)
