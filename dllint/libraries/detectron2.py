"""detectron2."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.values import NONE, Args, Value, const
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, exported
from dllint.simulation import building, knowledge
from dllint.simulation.knowledge import Factory
from dllint.simulation.world import World

# Its default for DATALOADER.NUM_WORKERS.
_WORKERS_IN_CONFIG = 4
# A `mapper` goes by cloudpickle, so it is not among what is sent.
_TRAIN = Factory(("dataset",), {"total_batch_size": "batch_size"})
_TEST = Factory(("dataset", "dataset_name"))
_CONFIGURABLE = each("detectron2", "build_detection_train_loader build_detection_test_loader")

describe.loader(
    "detectron2.build_batch_data_loader",
    Factory(("dataset", "sampler", "batch_size"), {"total_batch_size": "batch_size"}),
)
knowledge.LOADER_SOURCES.update(_CONFIGURABLE.split())


@registry.function(exported(_CONFIGURABLE))
def _build(world: World, name: str, args: Args) -> Value:
    factory = _TRAIN if name.endswith("train_loader") else _TEST
    given = building.named_arguments(args, factory.positions)
    # Given a config, the test loader takes a dataset's name, and the train loader does without a batch size.
    if ("total_batch_size" not in given) if factory is _TRAIN else ("dataset_name" in given):
        configured = calls.option(world.m, "DATALOADER.NUM_WORKERS", const(_WORKERS_IN_CONFIG))
        args = args.replacing([], {"dataset": NONE, "num_workers": configured} | args.keywords)
    return describe.build(world, factory, name, args, None)
