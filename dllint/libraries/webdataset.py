"""WebDataset."""

from __future__ import annotations

from dllint.interpreter.values import (
    Args,
    Obj,
    Value,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.torch.loaders import TORCH_ORDER
from dllint.simulation import datasets, knowledge
from dllint.simulation.knowledge import Factory
from dllint.simulation.world import World

describe.loader("webdataset.WebLoader", Factory(TORCH_ORDER, passes_on=True))
describe.keeping_package("webdataset")
describe.wrapper(each("webdataset", "map map_dict map_tuple select decode batched"))
knowledge.ITERABLE_BASES.update(("webdataset.WebDataset", "webdataset.DataPipeline"))
knowledge.SELF_SHARDING.append("webdataset.")


@registry.method("wrapper")
def _add_stage(world: World, pipeline: Obj, name: str, args: Args) -> Value:
    if not pipeline.name.startswith("webdataset.") or name[0] == "_":
        return ()
    return datasets.wrap(world, f"webdataset.{name}", args.replacing([(pipeline,), *args.positional]))
