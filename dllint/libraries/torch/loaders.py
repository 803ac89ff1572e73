"""`DataLoader`, its samplers, and what it tells its workers."""

from __future__ import annotations

from dllint.interpreter import iteration
from dllint.interpreter.values import ALWAYS_TRUE, NONE, Args, Obj, Value, join, objects
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, exported
from dllint.libraries.registry import EVERY_OBJECT
from dllint.simulation import batches, building, datasets, knowledge, workers
from dllint.simulation.knowledge import Factory, Handle, key_of
from dllint.simulation.world import World

TORCH_ORDER = (
    *("dataset", "batch_size", "shuffle", "sampler", "batch_sampler", "num_workers", "collate_fn", "pin_memory"),
    *("drop_last", "timeout", "worker_init_fn", "multiprocessing_context", "generator"),
)
TORCH_KEYWORDS = (*TORCH_ORDER, "prefetch_factor", "persistent_workers", "pin_memory_device", "in_order")
TORCH_LOADER = Factory(TORCH_ORDER, passes_on=True, plain_batches=True)
_DISTRIBUTED_SAMPLER = ("dataset", "num_replicas", "rank", "shuffle", "seed", "drop_last")

describe.loader("torch.DataLoader", TORCH_LOADER._replace(keywords=TORCH_KEYWORDS))
knowledge.SIGNATURES["torch.DataLoader"] = (
    TORCH_ORDER,
    (1, None, None, None, 0, None, False, False, 0, None, None, None),
)
knowledge.MEASURING.update(("torch.RandomSampler", "torch.DistributedSampler"))
knowledge.ANCESTORS["torch.Sampler"] = ()
knowledge.HANDLES["batches"] = Handle("a loader's iterator", remedy="keep the loader, and iterate it where it is used")
ALWAYS_TRUE.add("worker-info")
registry.function("torch.*.default_collate")(lambda world, name, args: batches.collate(world, args.get(0), args.site))
registry.method("batches", "next")(lambda world, it, name, args: iteration.draw(world.m, (it,), args.site))
registry.method(" ".join(batches.KINDS))(batches.method)
registry.attribute(" ".join(batches.KINDS))(batches.attribute)


@registry.method(EVERY_OBJECT, "__iter__ _get_iterator")
def _start(world: World, receiver: Obj, name: str, args: Args) -> Value:
    loader = world.loaders.get(receiver)
    return workers.start(world, loader, args.site, receiver if receiver is not loader.obj else None) if loader else ()


@registry.function("torch.optim.swa_utils.update_bn")
def _pass_over(world: World, name: str, args: Args) -> Value:
    iteration.items_of(world.m, args.get(0, "loader"), args.site)
    return NONE


@registry.method(EVERY_OBJECT, "__len__")
def _length(world: World, receiver: Obj, name: str, args: Args) -> Value:
    if receiver in world.loaders:
        datasets.measure(world, receiver.fields.get("dataset", ()), args.site)
    return ()


@registry.method(EVERY_OBJECT, "set_epoch")
def _set_epoch(world: World, receiver: Obj, name: str, args: Args) -> Value:
    world.emit("set-epoch", args.site, receiver, value=args.get(0, "epoch"))
    return ()


@registry.function("torch.*.get_worker_info")
def _worker_info(world: World, name: str, args: Args) -> Value:
    world.emit("identify", args.site, name=key_of(name))
    return workers.worker_info(world)


@registry.constructor(exported("torch.DistributedSampler torch.BatchSampler"))
def _sampler(world: World, name: str, args: Args, into: Obj | None) -> Value:
    sampler = into or world.m.obj("sampler", args.site)
    sampler.name, sampler.args = key_of(name), args
    is_distributed = sampler.name == "torch.DistributedSampler"
    for key, value in building.named_arguments(args, _DISTRIBUTED_SAMPLER if is_distributed else ("sampler",)).items():
        world.m.store(sampler, key, value)
    if is_distributed:
        datasets.measure(world, args.get(0, "dataset"), args.site)
    return (sampler,)


@registry.method("sampler", "__iter__")
def _draw_indices(world: World, sampler: Obj, name: str, args: Args) -> Value:
    world.emit("draw-indices", args.site, sampler)
    for inner in objects(sampler.fields.get("sampler", ()), "sampler"):
        _draw_indices(world, inner, name, args)
    return ()


@registry.function(exported(each("torch", "RandomSampler SequentialSampler SubsetRandomSampler WeightedRandomSampler")))
def _other_sampler(world: World, name: str, args: Args) -> Value:
    if key_of(name) in knowledge.MEASURING:
        datasets.measure(world, args.get(0, "data_source"), args.site)
    sampler = world.m.obj("other-sampler", args.site)
    if generators := objects(join(args.values()), "rng"):
        world.m.store(sampler, "generator", tuple(generators))
    return (sampler,)


@registry.function("copy.deepcopy")
def _copy_of_batch(world: World, name: str, args: Args) -> Value:
    is_batch = any(obj.origin for obj in objects(args.get(0), *batches.KINDS, "list", "tuple", "dict"))
    return world.m.unknown() if is_batch or (world.loaders and batches.holds_part(args.get(0))) else ()


registry.FUNCTIONS["copy.deepcopy"].sort(key=lambda model: model is not _copy_of_batch)
