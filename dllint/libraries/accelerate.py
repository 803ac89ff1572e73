"""accelerate."""

from __future__ import annotations

from functools import partial

from dllint.interpreter import iteration
from dllint.interpreter.values import Args, Obj, Site, Value
from dllint.libraries import describe, registry
from dllint.libraries.torch import cuda
from dllint.simulation import knowledge, launching, trainers
from dllint.simulation.world import World

PREPARED = "prepared-loader"

knowledge.EPOCH_COUNTERS.add(PREPARED)
registry.constructor("accelerate.*.Accelerator")(trainers.create)
registry.method("accelerate.Accelerator", "prepare prepare_data_loader")(partial(trainers.hand_back, PREPARED))
registry.function("accelerate.notebook_launcher")(launching.call_openly)
describe.passes_through("accelerate.skip_first_batches")
registry.method("accelerate.Accelerator", "skip_first_batches")(lambda world, it, name, args: args.get(0, "dataloader"))
registry.attribute("accelerate.Accelerator", "device")(cuda.chosen_device)
describe.seeds_globals("accelerate.*.set_seed")


def prepared(world: World, loader: Value, site: Site) -> Value:
    return trainers.wrapped(world, PREPARED, loader, site)


@registry.function("accelerate.*.prepare_data_loader")
def _prepare(world: World, name: str, args: Args) -> Value:
    return prepared(world, args.get(0, "dataloader"), args.site)


@registry.method(PREPARED, "__iter__")
def _tell_dataset(world: World, loader: Obj, name: str, args: Args) -> Value:
    """This happens in the parent, before each pass."""
    count = (world.m.obj("number", None, [iteration.VARIES]),)
    trainers.call_hooks(world, loader.fields.get("dataset", ()), "set_epoch", Args(args.site, [count]))
    return ()
