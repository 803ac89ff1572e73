"""Ultralytics."""

from __future__ import annotations

from dllint.interpreter import iteration
from dllint.interpreter.values import NONE, Args, Obj, Value, const, only_constant
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, exported
from dllint.libraries.torch.loaders import TORCH_LOADER
from dllint.simulation import building, knowledge, trainers
from dllint.simulation.knowledge import Factory
from dllint.simulation.world import World

_MODELS = each("ultralytics", "YOLO YOLOWorld YOLOE RTDETR")
_DEFAULT_WORKERS = 8

describe.loader("ultralytics.InfiniteDataLoader", TORCH_LOADER._replace(keeps_workers=True))
describe.loader(
    "ultralytics.build_dataloader",
    Factory(
        ("dataset", "batch_size", "num_workers", "shuffle"),
        {"batch": "batch_size", "workers": "num_workers"},
        keeps_workers=True,
    ),
)
knowledge.LOADER_SOURCES.update(_MODELS.split())
registry.constructor(exported(_MODELS))(trainers.create)


@registry.method(_MODELS, "train val")
def _run(world: World, model: Obj, name: str, args: Args) -> Value:
    count = const(0) if _needs_no_workers(name, args.get(None, "device")) else args.get(None, "workers")
    is_hidden = not count and bool(args.more_keywords)
    given = {"dataset": NONE, "num_workers": count or (world.m.unknown() if is_hidden else const(_DEFAULT_WORKERS))}
    label = f"{model.name.partition('.')[2]}.{name}"
    loader = building.register(world, knowledge.PLAIN_FACTORY, label, args.site, given)
    loader.inferred |= is_hidden
    trainers.iterate(world, (loader.obj,), args.site)
    return world.m.unknown()


def _needs_no_workers(method: str, device: Value) -> bool:
    """It uses none on a CPU or on MPS, and trains on several GPUs by running a script of its own."""
    text = str(found.value) if (found := only_constant(device)) else ""
    several = "," in text or (iteration.length(device) or 0) > 1
    return text in ("cpu", "mps") or (several and method == "train")
