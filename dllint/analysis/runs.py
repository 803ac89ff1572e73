"""The three kinds of run. Each starts from nothing, so its result depends only on the files that it reads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from dllint.analysis import building, datasets, trainers, workers
from dllint.analysis.facts import Run
from dllint.analysis.models import Models
from dllint.analysis.relevance import Relevance
from dllint.analysis.tables import frameworks
from dllint.analysis.world import World
from dllint.interpreter import calls, classes, iteration, names
from dllint.interpreter.imports import Imports
from dllint.interpreter.machine import MOST_STEPS, Machine
from dllint.interpreter.outline import uses
from dllint.interpreter.values import Class, Function, ModuleValue, Obj, Value, objects
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

_LOADER_WORD = re.compile(r"(?i)loader")
_MOST_STEPS_WITHOUT_SCRIPT = 10_000
_LATE_INITIALISERS = ("initialize", "initialise")
_HOOKS = tuple(
    dict.fromkeys(hook for hooks in frameworks.TRAINERS["lightning.Trainer"].hooks.values() for hook in hooks)
)


class Runner:
    def __init__(self, codebase: Codebase, imports: Imports, relevance: Relevance, earlier: Sequence[Run]) -> None:
        self._earlier = earlier
        self._codebase, self._imports, self._relevance = codebase, imports, relevance

    def _begin(self, file: str, kind: Literal["script", "definition", "dataset"]) -> tuple[World, ModuleValue]:
        run = Run(file, kind)
        world = World(run, self._codebase.project.settings_for(run.file), self._earlier)
        m = run.machine = Machine(self._codebase, self._imports, Models(world, self._relevance), file)
        if self._relevance.configuring:
            imported = self._imports.closure(file)
            m.files_read |= imported
            for configuring in sorted(imported & self._relevance.configuring - {file}):
                names.run_module(m, names.module_at(m, configuring))
        module = names.module_at(m, file)
        names.run_module(m, module, as_main=kind == "script")
        m.frame = module
        if kind != "script":
            m.steps = MOST_STEPS - _MOST_STEPS_WITHOUT_SCRIPT
        return world, module

    def script(self, file: str) -> Run:
        world, _ = self._begin(file, "script")
        return self._finish(world)

    def definition(self, file: str, name: str) -> Run:
        world, module = self._begin(file, "definition")
        m = world.m
        for found in m.force(names.exported(m, module, name)):
            if isinstance(found, Function):
                result = calls.call_function(m, found, calls.open_arguments(m, found))
                for generator in objects(result, "generator"):
                    iteration.items_of(m, (generator,), found.site)
            elif isinstance(found, Class):
                classes.instantiate_openly(m, found)
        return self._finish(world)

    def dataset(self, file: str, name: str) -> Run:
        """Judge a dataset class whose loader we cannot see."""
        world, module = self._begin(file, "dataset")
        m = world.m
        for cls in m.force(names.exported(m, module, name)):
            if isinstance(cls, Class) and classes.find(m, cls, "__setitem__"):
                continue  # a store, which has a dataset's shape
            if isinstance(cls, Class) and (datasets.is_dataset_class(world, cls) or self._is_registered(cls)):
                instance = classes.instantiate_openly(m, cls)
                _initialise_late(m, instance, cls)
                given = {"dataset": instance, "num_workers": m.unknown(kind="positive"), "shuffle": m.unknown()}
                loader = building.register(world, frameworks.USER_FACTORY, "any DataLoader", cls.site, given)
                loader.inferred = True
                workers.send(world, loader)
        world.run.loaders = [loader for loader in world.run.loaders if loader.label == "any DataLoader"]
        return world.run

    def _is_registered(self, cls: Class) -> bool:
        file, node = cls.site
        decorators = node.decorators if isinstance(node, n.ClassDef) else ()
        texts = [self._codebase.code(file, found.start, found.end) for found in decorators]
        return any(word in text for text in texts for word in frameworks.DATASET_REGISTRIES)

    def _finish(self, world: World) -> Run:
        """Call what the run built but was not seen to use: a framework may, or code that we could not follow."""
        m, run = world.m, world.run
        m.path = m.step("guard" if run.kind == "script" else "branch", m.path.site)
        done: set[Class] = set()
        for instance in list(run.instances):
            assert instance.cls is not None
            if instance.cls not in done and instance.cls.name in self._relevance.followed:
                done.add(instance.cls)
                self._call_unused_methods(world, instance)
        for loader in run.loaders:
            if loader.count.may_be_positive and loader.work is None:
                loader.start_methods = (
                    tuple(
                        method
                        for method in world.start_methods(building.context_of(loader))
                        if method in loader.start_methods
                    )
                    or loader.start_methods
                )
                workers.send(world, loader)
            workers.simulate_if_changed(world, loader)
        return run

    def _call_unused_methods(self, world: World, instance: Obj) -> None:
        m = world.m
        assert instance.cls is not None and instance.site is not None
        methods = self._loader_methods(m, instance.cls)
        if not any(method.site not in m.visited for method in methods):
            return
        hooks = tuple(method.name for method in methods if method.name in _HOOKS and method.site not in m.visited)
        trainers.run_hooks(world, instance, hooks, instance.site)
        for method in methods:
            if method.site not in m.visited:
                first: Value = (instance.cls if method.binding == "class" else instance,)
                receiver = [] if method.binding == "static" else [first]
                args = calls.open_arguments(m, method, len(receiver))
                calls.call_function(m, method, args.replacing(receiver))

    def _loader_methods(self, m: Machine, cls: Class) -> list[Function]:
        """The methods that may build or iterate a loader, callers before what they call."""
        texts: dict[Function, str] = {}
        for owner in reversed(classes.order(m, cls)):
            leading = self._relevance.entries.get(owner.site.file, ()) if owner.name in self._relevance.followed else ()
            for name, value in owner.fields.items() if leading else ():
                if (
                    isinstance(method := value[0], Function)
                    and name != "__init__"
                    and classes.owner_of(m, cls, str(name)) is owner
                ):
                    text = self._codebase.code(method.site.file, method.node.start, method.node.end)
                    if _LOADER_WORD.search(text) or any(uses(text.encode(errors="replace"), word) for word in leading):
                        texts[method] = text
        called = {
            method
            for method in texts
            if any(f".{method.name}(" in text for other, text in texts.items() if other is not method)
        }
        return sorted(texts, key=lambda method: method in called)


def _initialise_late(m: Machine, instance: Value, cls: Class) -> None:
    """Some projects build a dataset empty, and then call a method such as `initialize(options)`."""
    for name in _LATE_INITIALISERS:
        for method in m.force(classes.find(m, cls, name)):
            if isinstance(method, Function) and method.binding == "method" and method.site not in m.visited:
                calls.call_function(m, method, calls.open_arguments(m, method, skip=1).replacing([instance]))
