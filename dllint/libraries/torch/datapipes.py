"""DataPipes. One is divided between workers only by `sharding_filter`, which the loader turns on in its own pipe."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value, join, objects
from dllint.libraries import describe, registry
from dllint.simulation import datasets, knowledge, pipelines
from dllint.simulation.pipelines import SOURCE, Traversal
from dllint.simulation.world import World

PIPE = "datapipe"
BASE = "torch.IterDataPipe"
# By class: the method that makes the same stage.
_CLASSES = {
    "IterableWrapper": "IterableWrapper",
    "FileLister": "FileLister",
    "FileOpener": "open_files",
    "StreamReader": "read_from_stream",
    "Mapper": "map",
    "Collator": "collate",
    "Filter": "filter",
    "Shuffler": "shuffle",
    "Batcher": "batch",
    "UnBatcher": "unbatch",
    "Grouper": "groupby",
    "Concater": "concat",
    "Multiplexer": "mux",
    "Zipper": "zip",
    "ShardingFilter": "sharding_filter",
}
_COMBINING = ("concat", "mux", "zip")
_MODULES = ("torch.utils.data.datapipes.iter", "torchdata.datapipes.iter")

knowledge.SAME_CLASS["torchdata.IterDataPipe"] = BASE
knowledge.ITERABLE_BASES.add(BASE)
knowledge.SHUFFLING_STREAMS.update((BASE, PIPE))
knowledge.ANCESTORS[BASE] = ("torch.IterableDataset", "torch.Dataset")


@registry.function(" ".join(f"{module}.{name}" for module in _MODULES for name in _CLASSES))
def _create(world: World, name: str, args: Args) -> Value:
    role = _CLASSES[name.rpartition(".")[2]]
    source = args.get(0, "iterable", "datapipe", "source_datapipe", "root")
    return (pipelines.stage(world, PIPE, f"torch.{role}", args.replacing(args.positional[1:]), source),)


@registry.method(f"{PIPE} {BASE}", " ".join(it for it in _CLASSES.values() if it.islower()))
def _add_stage(world: World, pipe: Obj, name: str, args: Args) -> Value:
    return (pipelines.stage(world, PIPE, f"torch.{name}", args, (pipe,)),)


@registry.method(PIPE, "apply_sharding")
def _apply_sharding(world: World, pipe: Obj, name: str, args: Args) -> Value:
    world.m.note_selecting(args.site, *args.values())
    return ()


def _is_loaded_as_a_pipe(world: World) -> bool:
    """Inside a dataset of another kind, no one tells the filter which worker it is in."""
    loader = world.simulating
    given = objects(loader.given.get("dataset", ())) if loader else []
    return any(map(datasets.may_be_shuffled, given)) or bool(loader and loader.inferred)


@describe.pipeline(PIPE)
def _run(traversal: Traversal, stage: Obj) -> Value:
    role, source = pipelines.role(stage), stage.fields.get(SOURCE, ())
    others = join(value for key, value in stage.fields.items() if key != SOURCE)
    if role == "sharding_filter" and _is_loaded_as_a_pipe(traversal.world):
        return traversal.share(stage, lambda: traversal.items(source), is_certain=len(source) == 1)
    if role == "FileLister" and not objects(source, PIPE):
        return traversal.world.m.unknown(source, kind="str")
    items = traversal.items(join([source, others]) if role in _COMBINING else source)
    mapped = traversal.apply(datasets.callables(others) if role not in _COMBINING else (), items, stage)
    if role in ("IterableWrapper", "shuffle", "filter", "concat", "sharding_filter"):
        return items
    return mapped if role == "map" and len(stage.fields) == 2 else traversal.world.m.unknown()
