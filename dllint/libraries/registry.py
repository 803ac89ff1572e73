"""Where each library's module enters its models. A model answers with an empty value to let the next one try.

A pattern for a function or class is one of these. The more specific is tried first.

    numpy.load            that very name
    torch.*.DataLoader    that name, by whichever path the library exports it
    numpy.random.*        any name directly in that module
    albumentations.**     any name under that package

Each argument that takes patterns, kinds or names takes several, with spaces between them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from dllint.interpreter.values import Args, Obj, Value
from dllint.simulation.knowledge import key_of
from dllint.simulation.world import World

FunctionModel = Callable[[World, str, Args], Value]
# The last argument is the instance, where the class is being initialised as the base of one of the project's.
ConstructorModel = Callable[[World, str, Args, Obj | None], Value]
MethodModel = Callable[[World, Obj, str, Args], Value]
AttributeModel = Callable[[World, Obj, str], Value]
VariableModel = Callable[[World, str], Value]
OperationModel = Callable[[World, str, Value, Value], Value]
# The third argument is the receiver, where a method is called.
Observer = Callable[[World, str, Obj | None, Args], None]
Model = TypeVar("Model")

# In place of a kind: any object, before the models of its kind that name no method; and after all other models.
EVERY_OBJECT, LAST_RESORT = "*", "?"

FUNCTIONS: defaultdict[str, list[FunctionModel]] = defaultdict(list)
CONSTRUCTORS: defaultdict[str, list[ConstructorModel]] = defaultdict(list)
METHODS: defaultdict[tuple[str, str], list[MethodModel]] = defaultdict(list)
ATTRIBUTES: defaultdict[tuple[str, str], list[AttributeModel]] = defaultdict(list)
VARIABLES: dict[str, VariableModel] = {}
# By a variable's dotted name: told of what is assigned to it, as the one argument.
ASSIGNMENTS: dict[str, FunctionModel] = {}
OPERATIONS: list[OperationModel] = []
# Told of every call of a library's function or class that a worker makes, whatever models it.
WORKER_CALLS: list[Callable[[World, str, Args], None]] = []
# By the last name of a library's function or method: told of each call of it that the main process makes.
OBSERVERS: dict[str, Observer] = {}


def _entering(*lists: list[Model]) -> Callable[[Model], Model]:
    def enter(model: Model) -> Model:
        for models in lists:
            models.append(model)
        return model

    return enter


def function(patterns: str) -> Callable[[FunctionModel], FunctionModel]:
    """Also for a class that nobody derives from. The pattern `**` is for any function that has no other model."""
    return _entering(*(FUNCTIONS[pattern] for pattern in patterns.split()))


def constructor(patterns: str) -> Callable[[ConstructorModel], ConstructorModel]:
    return _entering(*(CONSTRUCTORS[pattern] for pattern in patterns.split()))


def method(owners: str, names: str = "*") -> Callable[[MethodModel], MethodModel]:
    """An owner is an object's kind, or the key of a library's class, which covers the project's subclasses too."""
    return _entering(*(METHODS[owner, name] for owner in owners.split() for name in names.split()))


def attribute(owners: str, names: str = "*") -> Callable[[AttributeModel], AttributeModel]:
    return _entering(*(ATTRIBUTES[owner, name] for owner in owners.split() for name in names.split()))


def variable(names: str) -> Callable[[VariableModel], VariableModel]:
    """For a module's attribute that holds a value, such as `sys.platform`."""

    def enter(model: VariableModel) -> VariableModel:
        VARIABLES.update(dict.fromkeys(names.split(), model))
        return model

    return enter


def observer(last_names: str) -> Callable[[Observer], Observer]:
    def enter(model: Observer) -> Observer:
        OBSERVERS.update(dict.fromkeys(last_names.split(), model))
        return model

    return enter


def patterns_for(name: str) -> list[str]:
    parts = name.split(".")
    packages = [f"{'.'.join(parts[:count])}.**" for count in range(len(parts) - 1, 0, -1)]
    return [name, key_of(name).replace(".", ".*.", 1), f"{name.rpartition('.')[0]}.*", *packages]


@lru_cache(maxsize=1 << 14)
def models_of_call(name: str) -> list[tuple[list[ConstructorModel], list[FunctionModel]]]:
    found = [(CONSTRUCTORS.get(pattern, []), FUNCTIONS.get(pattern, [])) for pattern in patterns_for(name)]
    return [models for models in found if any(models)]


def _of_member(table: dict[tuple[str, str], list[Model]], owners: tuple[str, ...], name: str) -> list[Model]:
    slots = [(owner, name) for owner in (*owners, EVERY_OBJECT)] + [(owner, "*") for owner in owners]
    return [model for slot in (*slots, (LAST_RESORT, name), (LAST_RESORT, "*")) for model in table.get(slot, ())]


@lru_cache(maxsize=1 << 14)
def models_of_method(owners: tuple[str, ...], name: str) -> list[MethodModel]:
    return _of_member(METHODS, owners, name)


@lru_cache(maxsize=1 << 14)
def models_of_attribute(owners: tuple[str, ...], name: str) -> list[AttributeModel]:
    return _of_member(ATTRIBUTES, owners, name)
