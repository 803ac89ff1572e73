"""Lightning and Fabric."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dllint.interpreter.values import (
    Args,
    Obj,
    Site,
    Value,
    const,
    objects,
    only_constant,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import exported
from dllint.simulation import building, knowledge, trainers
from dllint.simulation.world import World

# By the Trainer's method: the hooks of its arguments that return loaders.
_HOOKS = {
    "fit": ("train_dataloader", "val_dataloader"),
    "validate": ("val_dataloader",),
    "test": ("test_dataloader",),
    "predict": ("predict_dataloader",),
}
# By the start of a strategy's name: how it starts its ranks, which start their workers likewise.
_STRATEGIES = {"ddp_spawn": "spawn", "ddp_fork": "fork", "ddp_notebook": "fork"}
_FROM_DATASETS = ("train_dataset", "val_dataset", "test_dataset", "predict_dataset", "batch_size", "num_workers")

knowledge.SAME_LIBRARY.update(pytorch_lightning="lightning", lightning_fabric="lightning")
knowledge.LOADER_SOURCES.update(("lightning.Trainer", "lightning.from_datasets"))
knowledge.LOADER_HOOKS.extend(dict.fromkeys(hook for hooks in _HOOKS.values() for hook in hooks))
knowledge.SET_UP_HOOKS.update(prepare_data=0, setup=1)
registry.constructor(exported("lightning.Trainer lightning.Fabric"))(trainers.create)
registry.method("lightning.Fabric", "setup_dataloaders")(trainers.hand_back)
describe.unrelated("lightning.*.seed_everything")


@registry.function("lightning.*.from_datasets")
def _from_datasets(world: World, name: str, args: Args) -> Value:
    given = {key: it for key, it in building.named_arguments(args, _FROM_DATASETS).items() if key in _FROM_DATASETS}
    return trainers.data_module(world, knowledge.PLAIN_FACTORY, given, args)


@registry.method("lightning.Trainer", " ".join(_HOOKS))
def _run(world: World, trainer: Obj, name: str, args: Args) -> Value:
    with _in_ranks(world, trainer, args.site):
        for value in args.values():
            trainers.iterate(world, value, args.site)
            for owner in objects(value, "instance"):
                trainers.run_hooks(world, owner, _HOOKS[name], args.site)
    return world.m.unknown()


@contextmanager
def _in_ranks(world: World, trainer: Obj, site: Site) -> Iterator[None]:
    """Run code in the processes that the strategy starts, where it starts any."""
    m = world.m
    strategy = only_constant(trainer.fields.get("strategy", ()))
    known = _STRATEGIES.items()
    start_method = next((how for start, how in known if strategy and str(strategy.value).startswith(start)), None)
    if start_method is None:
        yield
        return
    world.emit("launch", site, trainer, "Trainer", context=const(start_method))
    before, world.process.fields["start method"] = world.process.fields["start method"], const(start_method)
    with m.inside(m.step("process", site)):
        yield
    world.process.fields["start method"] = before
