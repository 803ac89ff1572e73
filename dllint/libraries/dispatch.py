"""Answers the interpreter's questions about libraries, from the registry."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import chain, takewhile

from dllint.interpreter.values import NONE, Args, Atom, Bound, Class, Function, Obj, Site, Step, Value, objects
from dllint.libraries import registry
from dllint.simulation import datasets, knowledge, randomness, trainers, workers
from dllint.simulation.facts import RANDOM, RANK, RANK_COUNT, SHARED, WORKER_COUNT, WORKER_ID
from dllint.simulation.knowledge import key_of
from dllint.simulation.world import World

_LOADER_PARTS = ("dataset", "sampler", "batch_sampler")


def _owners(obj: Obj) -> tuple[str, ...]:
    if obj.cls is not None:
        return (*map(key_of, obj.cls.outside_bases), obj.kind)
    has_class = obj.kind in ("wrapper", "trainer") or (obj.kind == "dict" and "." in obj.name)
    return (key_of(obj.name), obj.kind) if has_class else (obj.kind,)


class Dispatcher:
    """The `Libraries` of one run."""

    def __init__(self, world: World, leading: Mapping[str, frozenset[str]]) -> None:
        """`leading` has, by file, the names of the definitions that lead to a loader."""
        self._world, self._leading = world, leading

    def call(self, name: str, args: Args) -> Value:
        world = self._world
        if world.simulating and world.work is not None:
            for observer in registry.WORKER_CALLS:
                observer(world, name, args)
        elif observe := registry.OBSERVERS.get(name.rpartition(".")[2]):
            observe(world, name, None, args)
        if found := self._modelled(name, args, None):
            return found
        if name.startswith("builtins."):
            return ()
        return next(filter(None, (model(world, name, args) for model in registry.FUNCTIONS["**"])), ())

    def _modelled(self, name: str, args: Args, into: Obj | None) -> Value:
        world = self._world
        if name in world.settings.loader_factories:
            label = into.cls.name if into and into.cls else name.rpartition(".")[2]
            return trainers.build_loader(world, knowledge.PLAIN_FACTORY, label, args, into)
        for constructors, functions in registry.models_of_call(name):
            for constructor in constructors:
                if found := constructor(world, name, args, into):
                    return found
            for function in functions if into is None else ():
                if found := function(world, name, args):
                    return found
        return ()

    def method(self, receiver: Obj, name: str, args: Args) -> Value:
        world = self._world
        if name == "__init__" and receiver.cls is not None:
            return next(filter(None, (self._modelled(it, args, receiver) for it in receiver.cls.outside_bases)), NONE)
        if name in registry.OBSERVERS and world.work is None:
            registry.OBSERVERS[name](world, name, receiver, args)
        if args.keywords and world.work is not None:
            randomness.note_generators(world, args, name)
        for model in registry.models_of_method(_owners(receiver), name):
            if found := model(world, receiver, name, args):
                return found
        return ()

    def attribute(self, receiver: Obj, name: str) -> Value:
        for model in registry.models_of_attribute(_owners(receiver), name):
            if found := model(self._world, receiver, name):
                return found
        return ()

    def variable(self, name: str) -> Value:
        model = registry.VARIABLES.get(name)
        return () if model is None else model(self._world, name)

    def assigning(self, name: str, args: Args) -> None:
        if model := registry.ASSIGNMENTS.get(name):
            model(self._world, name, args)

    def operation(self, operator: str, left: Value, right: Value) -> Value:
        for model in registry.OPERATIONS:
            if found := model(self._world, operator, left, right):
                return found
        return ()

    def selecting(self, tags: frozenset[Hashable], site: Site, among: Value) -> None:
        if RANK in tags and RANK_COUNT in tags:
            self._world.emit("divide-by-rank", site, value=among)
        if WORKER_ID in tags and RANDOM not in tags:
            self._world.emit("divide", site, value=among)
        elif SHARED in tags:
            self._world.emit("take-turn", site)
        elif WORKER_COUNT in tags:
            self._world.emit("count-workers", site)

    def going_round(self, loop: Step) -> None:
        if self._world.loaders and not self._world.m.copied_at:
            workers.start_again(self._world, loop)

    def knows(self, name: str) -> bool:
        exact, by_key, *_ = registry.patterns_for(name)
        is_modelled = any(
            it in table for it in (exact, by_key) for table in (registry.FUNCTIONS, registry.CONSTRUCTORS)
        )
        return is_modelled or (key_of(name) in knowledge.ANCESTORS and "data" in name)

    def is_subclass(self, name: str, base: str) -> bool | None:
        ancestors = knowledge.ANCESTORS.get(key_of(name))
        return None if ancestors is None or key_of(base) not in knowledge.ANCESTORS else key_of(base) in ancestors

    def may_inherit_attributes(self, instance: Obj) -> bool:
        cls = instance.cls
        return cls is not None and bool(cls.outside_bases) and not datasets.is_dataset_class(cls, self._world.settings)

    def returned(self, function: Function, args: Args, result: Value) -> Value:
        for name in self._world.settings.loader_factories if function.owner is None else ():
            module, _, last = name.rpartition(".")
            is_named = last == function.name and self._world.m.imports.resolve(args.site.file, module)
            if is_named and objects(result, "unknown"):
                return self.call(name, args)
        return result

    def instantiating(self, instance: Obj) -> None:
        self._world.run.instances.append(instance)

    def is_network(self, cls: Class) -> bool:
        return not knowledge.NETWORK_BASES.isdisjoint(map(key_of, cls.outside_bases))

    def may_load_data(self, callee: Atom) -> bool:
        function = callee.function if isinstance(callee, Bound) else callee
        if isinstance(function, Function) and function.owner is None:
            return function.name in self._leading.get(function.site.file, ())
        cls = function.owner if isinstance(function, Function) else callee.cls if isinstance(callee, Obj) else callee
        return isinstance(cls, Class) and (
            datasets.is_dataset_class(cls, self._world.settings)
            or any(it.name in self._leading.get(it.site.file, ()) for it in cls.order)
        )

    def holds_loader(self, callee: Atom, args: Args) -> bool:
        loaders = self._world.loaders
        if not loaders:
            return False
        parts = {it for loader in loaders for role in _LOADER_PARTS for it in objects(loader.fields.get(role, ()))}
        given = objects((callee.receiver if isinstance(callee, Bound) else callee, *chain(*args.values())))
        held = (atom for it in given for value in it.fields.values() for atom in value)
        return any(it in loaders or it in parts for it in chain(given, held))

    def has_made_data(self, since: int, result: Value) -> bool:
        run = self._world.run
        # What an import makes counts as made before all else.
        instances = takewhile(lambda it: it.born >= since, (it for it in reversed(run.instances) if it.born))
        return (
            any(loader.time >= since for loader in run.loaders)
            or any(it.cls and datasets.is_declared_dataset(it.cls, self._world.settings) for it in instances)
            or any(map(datasets.is_dataset, objects(result)))
        )
