"""MosaicML's streaming and LitData."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.torch.loaders import TORCH_LOADER
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Factory

knowledge.SELF_SHARDING.extend(("streaming.", "litdata."))
describe.loader("streaming.StreamingDataLoader", TORCH_LOADER)
describe.loader("litdata.StreamingDataLoader", Factory(("dataset",), shards=True))
