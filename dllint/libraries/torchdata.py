"""torchdata."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.torch.loaders import TORCH_KEYWORDS, TORCH_LOADER
from dllint.simulation import knowledge

describe.loader(
    "torchdata.StatefulDataLoader", TORCH_LOADER._replace(keywords=(*TORCH_KEYWORDS, "snapshot_every_n_steps"))
)
knowledge.SAME_CLASS["torchdata.StatefulDistributedSampler"] = "torch.DistributedSampler"
knowledge.SELF_SHARDING.append("torchdata.")
