"""PyTorch Geometric, and the Open Graph Benchmark's datasets for it."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import building, datasets, knowledge, trainers
from dllint.simulation.knowledge import Factory
from dllint.simulation.world import World

_PLAIN = Factory(("dataset", "batch_size", "shuffle"), ignores=("collate_fn",), passes_on=True)
# These collate with a method of their own, so they send themselves and all that they keep.
_SAMPLING = Factory(
    ("dataset",), {"data": "dataset"}, ignores=("collate_fn",), also_sends=("transform", "transform_sampler_output")
)
_SAMPLING_LOADERS = """NodeLoader NeighborLoader HGTLoader NeighborSampler LinkLoader LinkNeighborLoader
    TemporalDataLoader ClusterLoader RandomNodeLoader ShaDowKHopSampler"""

describe.dataset_library("torch_geometric", "get")
describe.loader(each("torch_geometric", "DataLoader DataListLoader DenseDataLoader"), _PLAIN)
describe.loader(each("torch_geometric", _SAMPLING_LOADERS), _SAMPLING)
describe.wrapper(each("torch_geometric", "Dataset InMemoryDataset"), "root transform pre_transform pre_filter")
describe.keeping_package("torch_geometric.transforms torch_geometric.datasets")
describe.seeds_globals("torch_geometric.*.seed_everything")
describe.wrapper(each("ogb", "PygGraphPropPredDataset PygNodePropPredDataset"), "name root transform pre_transform")
knowledge.SLICED_DATASETS.extend(("torch_geometric.data", "ogb.graphproppred.Pyg"))
knowledge.LOADER_SOURCES.add("torch_geometric.LightningDataset")


@registry.constructor("torch_geometric.*.LightningDataset")
def _data_module(world: World, name: str, args: Args, into: Obj | None) -> Value:
    given = building.named_arguments(args, ("train_dataset", "val_dataset", "test_dataset", "pred_dataset"))
    factory = Factory(("dataset",), defaults={"persistent_workers": True}, ignores=("collate_fn",))
    return trainers.data_module(world, factory, given, args)


@registry.method("instance wrapper", "shuffle index_select copy")
def _reordered(world: World, dataset: Obj, name: str, args: Args) -> Value:
    is_dataset = datasets.can_be_sliced(dataset) and "return_perm" not in args.keywords
    return (datasets.part_of(world, dataset, args.site),) if is_dataset else ()
