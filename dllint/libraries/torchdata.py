"""torchdata."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.torch.loaders import TORCH_KEYWORDS, TORCH_LOADER
from dllint.simulation import datasets, knowledge, pipelines
from dllint.simulation.pipelines import SOURCE, Traversal
from dllint.simulation.world import World

_NODE = "torchdata-node"

describe.loader(
    "torchdata.StatefulDataLoader", TORCH_LOADER._replace(keywords=(*TORCH_KEYWORDS, "snapshot_every_n_steps"))
)
knowledge.SAME_CLASS["torchdata.StatefulDistributedSampler"] = "torch.DistributedSampler"
knowledge.SELF_SHARDING.append("torchdata.")


@registry.function(each("torchdata.nodes", "Loader IterableWrapper Batcher Unbatcher Mapper ParallelMapper Prefetcher"))
def _node(world: World, name: str, args: Args) -> Value:
    source = args.get(0, "root", "source", "iterable")
    return (pipelines.stage(world, _NODE, name, args.replacing(args.positional[1:]), source),)


@describe.pipeline(_NODE, is_dataset=False)
def _run(traversal: Traversal, node: Obj) -> Value:
    """Nodes know nothing of a loader's workers."""
    items = traversal.items(node.fields.get(SOURCE, ()))
    return traversal.apply(datasets.callables(node.args.get(0, "map_fn") if node.args else ()), items, node)
