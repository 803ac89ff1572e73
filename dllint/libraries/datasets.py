"""Hugging Face's datasets."""

from __future__ import annotations

from dllint.interpreter.values import (
    NONE,
    Args,
    Obj,
    Value,
)
from dllint.libraries import registry
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import datasets, knowledge
from dllint.simulation.world import World

knowledge.SELF_SHARDING.append("datasets.")


@registry.method(LAST_RESORT, "with_transform set_transform")
def _keep_transform(world: World, dataset: Obj, name: str, args: Args) -> Value:
    transform = args.get(0, "transform")
    if dataset.cls is not None or not transform:
        return ()
    if name == "with_transform":
        return datasets.wrap(world, "datasets.Dataset", args.replacing([], {"transform": transform}))
    world.m.write(dataset, "transform", transform)
    return NONE


@registry.method(LAST_RESORT, "__getitem__")
def _transformed(world: World, dataset: Obj, name: str, args: Args) -> Value:
    return datasets.get_item(world, dataset, args) if "transform" in dataset.fields else ()
