"""Lightning and Fabric."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from dllint.interpreter import calls, iteration
from dllint.interpreter.values import NONE, Args, Obj, Site, Value, const, join, objects, only_constant, present
from dllint.libraries import describe, registry
from dllint.libraries.describe import exported
from dllint.libraries.torch import cuda
from dllint.project.settings import START_METHODS
from dllint.simulation import building, datasets, knowledge, randomness, trainers
from dllint.simulation.facts import Loader
from dllint.simulation.world import World

# By the Trainer's method: the hooks of its arguments that return loaders.
_HOOKS = {
    "fit": ("train_dataloader", "val_dataloader"),
    "validate": ("val_dataloader",),
    "test": ("test_dataloader",),
    "predict": ("predict_dataloader",),
}
# The hooks of a module or a callback, by the moment in an epoch at which they run.
_MOMENTS = {
    "start": "on_train_epoch_start on_epoch_start",
    "batch": "on_train_batch_start on_train_batch_end",
    "end": "on_validation_start on_validation_epoch_start validation_epoch_end on_validation_epoch_end "
    "on_validation_end training_epoch_end on_train_epoch_end on_epoch_end",
}
# By the start of a strategy's name: how it starts its ranks, which start their workers likewise.
_STRATEGIES = {"ddp_spawn": "spawn", "ddp_fork": "fork", "ddp_notebook": "fork"}
_FABRIC_LOADER = "fabric-loader"
_FROM_DATASETS = ("train_dataset", "val_dataset", "test_dataset", "predict_dataset", "batch_size", "num_workers")

knowledge.SAME_LIBRARY.update(pytorch_lightning="lightning", lightning_fabric="lightning")
knowledge.LOADER_SOURCES.update(("lightning.Trainer", "lightning.Fabric", "lightning.from_datasets"))
knowledge.LOADER_HOOKS.extend(dict.fromkeys(hook for hooks in _HOOKS.values() for hook in hooks))
knowledge.OTHER_CONSTRUCTORS.add("load_from_checkpoint")
knowledge.SET_UP_HOOKS.update(prepare_data=0, setup=1)
registry.constructor(exported("lightning.Trainer lightning.Fabric"))(trainers.create)
registry.method("lightning.Fabric", "setup_dataloaders")(partial(trainers.hand_back, _FABRIC_LOADER))
registry.constructor("lightning.*.DDPStrategy")(trainers.create)
registry.attribute("lightning.Fabric", "device")(cuda.chosen_device)
knowledge.EPOCH_TELLERS.add(_FABRIC_LOADER)
registry.function("lightning.*.isolate_rng")(lambda world, name, args: randomness.keep_state(world, "torch", args))
describe.seeds_globals("lightning.*.seed_everything")


@registry.function("lightning.*.from_datasets")
def _from_datasets(world: World, name: str, args: Args) -> Value:
    given = {key: it for key, it in building.named_arguments(args, _FROM_DATASETS).items() if key in _FROM_DATASETS}
    return trainers.data_module(world, knowledge.PLAIN_FACTORY, given, args)


@registry.method("lightning.Trainer", " ".join(_HOOKS))
def _run(world: World, trainer: Obj, name: str, args: Args) -> Value:
    with _in_ranks(world, trainer, args.site):
        given = join(args.values())
        owners = objects(given, "instance")
        _attach(world, trainer, owners, args)
        loaders = join([given, *(trainers.hooked_loaders(world, it, _HOOKS[name], args.site) for it in owners)])
        if name == "fit":
            _keep_schedulers(world, trainer, args)
            _fit(world, trainer, loaders, args)
        else:
            trainers.iterate(world, loaders, args.site)
        world.state.pop(_fit, None)
    return world.m.unknown()


@registry.method("lightning.Fabric", "launch")
def _launch(world: World, fabric: Obj, name: str, args: Args) -> Value:
    """Without a function, the rest of the script is what the ranks run, and a strategy that spawns is refused."""
    function = args.get(0, "function")
    if not function:
        return NONE
    given = args.replacing([(fabric,), *args.positional[1:]])
    given.keywords.pop("function", None)
    with _in_ranks(world, fabric, args.site):
        return calls.call(world.m, function, given)


def _attach(world: World, trainer: Obj, owners: list[Obj], args: Args) -> None:
    """What the trainer does before it asks for loaders. A dataset that holds the trainer sends all that it holds."""
    m, model = world.m, args.get(0, "model")
    if model:
        m.store(trainer, "lightning_module", model)
    for owner in owners:
        # A module leaves its trainer out when it is pickled, and a data module does not.
        if owner not in model and owner not in world.loaders:
            m.store(owner, "trainer", (trainer,))
    world.state[_fit] = {"trainer": (trainer,)}
    callbacks = trainer.fields.get("callbacks", ())
    trainers.call_hooks(world, callbacks, "setup", Args(args.site, [(trainer,), model or m.unknown(), m.unknown()]))
    trainers.call_hooks(
        world, callbacks, "on_fit_start on_train_start", Args(args.site, [(trainer,), model or m.unknown()])
    )


def _keep_schedulers(world: World, trainer: Obj, args: Args) -> None:
    """They matter only where a data module may send its trainer to workers."""
    models = [it for it in objects(args.get(0, "model")) if it.cls and it.cls.find("configure_optimizers")]
    if models and objects(args.get(1, "train_dataloaders", "datamodule") + args.get(3), "instance"):
        made = calls.call_method(world.m, tuple(models), "configure_optimizers", Args(args.site))
        schedulers = objects(datasets.flattened(made, "list", "tuple", "dict"), "wrapper")
        world.m.store(trainer, "lr_scheduler_configs", tuple(schedulers))


def _fit(world: World, trainer: Obj, loaders: Value, args: Args) -> None:
    m, model = world.m, args.get(0, "model")
    built = tuple(loader.obj for loader in trainers.loaders_in(world, loaders))
    # These are not stored as fields, since they would then count among what a dataset that holds the module sends.
    world.state[_fit] = {
        "trainer": (trainer,),
        "datamodule": tuple(it for it in objects(join(args.values()), "instance") if it not in model),
        "train_dataloader": built[:1],
        "val_dataloaders": built[1:],
        "current_epoch": (m.obj("number", None, [iteration.VARIES]),),
        "global_step": (m.obj("number", None, [iteration.VARIES]),),
    }

    def tell(moment: str) -> None:
        given = Args(args.site)
        given.more_positional = m.unknown()
        callbacks = trainer.fields.get("callbacks", ())
        trainers.call_hooks(world, callbacks, _MOMENTS[moment], given.replacing([(trainer,), model]))
        trainers.call_hooks(world, model, _MOMENTS[moment], given)

    # A loader that is built again has new workers, so each one lasts for a single epoch.
    reloads = present(trainer.fields.get("reload_dataloaders_every_n_epochs", NONE))
    is_rebuilt = m.assumptions.truth(reloads) is not False and not _is_kept(trainers.loaders_in(world, loaders)[:1])
    count = const(1) if is_rebuilt else trainer.fields.get("max_epochs", ())
    trainers.run_epochs(world, trainers.manage(world, loaders), args.site, count, tell)


def _is_kept(loaders: list[Loader]) -> bool:
    """Whether they were built outside the hooks, which then hand back the same ones each time."""
    callers = (step.function.name for it in loaders for step in it.path.outwards() if step.function)
    return bool(loaders) and set(callers).isdisjoint(knowledge.LOADER_HOOKS)


@registry.attribute("lightning.Trainer", "datamodule train_dataloader val_dataloaders")
@registry.attribute("lightning.Trainer lightning.LightningModule", "current_epoch global_step")
@registry.attribute("lightning.LightningModule lightning.LightningDataModule", "trainer")
def _while_fitting(world: World, receiver: Obj, name: str) -> Value:
    known: dict[str, Value] = world.state.get(_fit, {})
    return known.get(name, ())


@contextmanager
def _in_ranks(world: World, trainer: Obj, site: Site) -> Iterator[None]:
    """Run code in the processes that the strategy starts, where it starts any."""
    m = world.m
    strategy = only_constant(trainer.fields.get("strategy", ()))
    known = _STRATEGIES.items()
    start_method = next((how for start, how in known if strategy and str(strategy.value).startswith(start)), None)
    for made in objects(trainer.fields.get("strategy", ()), "trainer"):
        asked = only_constant(made.fields.get("start_method", ()))
        start_method = str(asked.value) if asked and asked.value in START_METHODS else None
    if start_method is None:
        yield
        return
    world.emit("launch", site, trainer, trainer.name.rpartition(".")[2], context=const(start_method))
    before, world.process.fields["start method"] = world.process.fields["start method"], const(start_method)
    with m.inside(m.step("process", site)):
        yield
    world.process.fields["start method"] = before
