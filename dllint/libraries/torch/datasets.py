"""torch's datasets, and what any library's dataset or transform does by torch's protocols."""

from __future__ import annotations

from dllint.interpreter import containers, iteration
from dllint.interpreter.values import NOT_BUILTIN_CONTAINERS, Args, Obj, Value, join, objects
from dllint.libraries import describe, registry
from dllint.simulation import datasets, knowledge
from dllint.simulation.world import World

describe.dataset_library("torch")
describe.wrapper("torch.Subset", "dataset indices")
describe.wrapper("torch.ConcatDataset torch.ChainDataset", "datasets")
describe.wrapper("torch.StackDataset", "*datasets")
describe.wrapper("torch.TensorDataset", "*tensors")
describe.wrapper("torch.LambdaLR torch.MultiplicativeLR", "optimizer lr_lambda")
_LAYER_HOLDERS = describe.each("torch.nn", "Sequential ModuleList ModuleDict")
knowledge.KEEPING_PACKAGES.extend(_LAYER_HOLDERS.split())
registry.constructor(_LAYER_HOLDERS)(datasets.wrap)
NOT_BUILTIN_CONTAINERS.add("wrapper")
knowledge.MEASURING.add("torch.ConcatDataset")
knowledge.ITERABLE_BASES.update(("torch.IterableDataset", "torch.ChainDataset"))
knowledge.ANCESTORS.update({"torch.Dataset": (), "torch.IterableDataset": ("torch.Dataset",), "torch.Module": ()})
for _name in ("torch.Subset", "torch.ConcatDataset", "torch.TensorDataset"):
    knowledge.ANCESTORS[_name] = (_name, "torch.Dataset")

_WITH_PROTOCOLS = "instance wrapper trainer"
registry.method(_WITH_PROTOCOLS, "__getitem__")(lambda world, it, name, args: datasets.get_item(world, it, args))


@registry.method(_WITH_PROTOCOLS, "__call__")
def _transform(world: World, receiver: Obj, name: str, args: Args) -> Value:
    return datasets.apply_transforms(world, receiver, args) if world.work is not None else ()


@registry.method(_WITH_PROTOCOLS, "__iter__")
def _iterate(world: World, receiver: Obj, name: str, args: Args) -> Value:
    inner = datasets.children(world, receiver)
    return iteration.start(world.m, inner, args.site) if inner else ()


@registry.method("torch.Sequential torch.ModuleList", "append add_module")
def _add_layer(world: World, layers: Obj, name: str, args: Args) -> Value:
    if layers.cls is None:
        added = args.get(0 if name == "append" else 1, "module")
        world.m.write(layers, "_modules", join([layers.fields.get("_modules", ()), added]))
    return ()


@registry.function("torch.*.random_split")
def _random_split(world: World, name: str, args: Args) -> Value:
    datasets.measure(world, args.get(0, "dataset"), args.site)
    subset = datasets.wrap(world, "torch.utils.data.Subset", args.replacing([args.get(0, "dataset")], {}))
    return (containers.collection(world.m, "list", subset, args.site),)


def _add(world: World, operator: str, left: Value, right: Value) -> Value:
    added = objects(left, "wrapper", "instance") if operator == "+" else []
    if not any(obj.cls is None or datasets.is_declared_dataset(obj.cls, world.settings) for obj in added):
        return ()
    site = world.m.site(world.m.statement)
    both = containers.sequence(world.m, "list", [left, right], site)
    name = "ChainDataset" if any(map(datasets.is_iterable, added)) else "ConcatDataset"
    return datasets.wrap(world, f"torch.utils.data.{name}", Args(site, [(both,)]))


registry.OPERATIONS.insert(0, _add)
