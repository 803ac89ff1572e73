"""Calls the methods that a run was not seen to use, and that a framework or unseen code may."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from dllint.analysis.references import referred_to
from dllint.interpreter import calls
from dllint.interpreter.values import Class, Function, Obj, Value
from dllint.simulation import knowledge, trainers
from dllint.simulation.world import World
from dllint.syntax import deferred
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk


def call_those_that_lead(world: World, leading: Mapping[str, frozenset[str]]) -> None:
    """For one instance of each class that leads to a loader: the methods that build one, or use one that it holds."""
    done: set[Class] = set()
    for instance in list(world.run.instances):
        cls = instance.cls
        assert cls is not None and instance.site is not None
        if cls in done or not any(it.name in leading.get(it.site.file, ()) for it in cls.order):
            continue
        done.add(cls)
        methods, tried = _methods(cls), set[Function]()
        hooks = [name for name in knowledge.LOADER_HOOKS if name in methods and _is_unused(world, methods[name])]
        trainers.run_hooks(
            world, instance, tuple(it for it in hooks if len(methods[it].node.params) == 1), instance.site
        )
        while method := _next_method(world, instance, methods, leading, tried):
            tried.add(method)
            _call(world, instance, method)


def finish_building(world: World, dataset: Obj) -> None:
    """Some projects build a dataset empty, and then give its options to a method that sets its attributes."""
    assert dataset.cls is not None
    methods = _methods(dataset.cls)
    if "__init__" in dataset.cls.fields:
        return
    for name, method in methods.items():
        if method.binding == "method" and not name.startswith("__") and len(method.node.params) > 1:
            body = walk(method.node.scope.statements)
            targets = (target for it in body if isinstance(it, n.Assign) for target in walk(it.targets))
            sets_more = any(isinstance(it, n.Attribute) and it.attr not in dataset.fields for it in targets)
            is_helper = any(other is not method and _refers(world, other, [name]) for other in methods.values())
            if sets_more and not is_helper and _is_unused(world, method):
                _call(world, dataset, method)


def _methods(cls: Class) -> dict[str, Function]:
    names = dict.fromkeys(str(name) for owner in cls.order for name in owner.fields if name != "__init__")
    return {name: found[0] for name in names if (found := cls.find(name)) and isinstance(found[0], Function)}


def _is_unused(world: World, method: Function) -> bool:
    return method.site not in world.m.visited


def _refers(world: World, method: Function, names: Collection[str]) -> bool:
    if method.frame.module.is_model:
        return False
    deferred.note_read(method.node)
    return bool(referred_to(world.run.codebase.source(method.site.file).text, method.node, names))


def _next_method(
    world: World,
    instance: Obj,
    methods: dict[str, Function],
    leading: Mapping[str, frozenset[str]],
    tried: set[Function],
) -> Function | None:
    """One that leads to a loader, and if possible one that no other such method calls."""
    names = {str(key) for key, value in instance.fields.items() if trainers.loaders_in(world, value)}
    names.update(name for name, it in methods.items() if _refers(world, it, leading.get(it.site.file, ())))
    while more := [name for name, method in methods.items() if name not in names and _refers(world, method, names)]:
        names.update(more)
    unused = {name: it for name, it in methods.items() if name in names and it not in tried and _is_unused(world, it)}
    for name, method in unused.items():
        if not any(other is not method and _refers(world, other, [name]) for other in unused.values()):
            return method
    return next(iter(unused.values()), None)


def _call(world: World, instance: Obj, method: Function) -> None:
    assert instance.cls is not None
    first: Value = (instance.cls if method.binding == "class" else instance,)
    receiver = [] if method.binding == "static" else [first]
    calls.call_function(world.m, method, calls.open_arguments(world.m, method, len(receiver)).replacing(receiver))
