"""fastai."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.simulation.knowledge import Factory

_PLAIN = Factory(
    ("dataset", "batch_size", "num_workers"),
    {"bs": "batch_size"},
    also_sends=("after_item", "before_batch", "create_batch", "after_batch"),
    shards=True,
)
_TRANSFORMED = _PLAIN._replace(
    positions=("dataset", "batch_size", "shuffle", "num_workers"), defaults={"num_workers": 16}
)

describe.loader("fastai.DataLoader", _PLAIN)
describe.loader("fastai.TfmdDL", _TRANSFORMED)
describe.loader("fastai.from_dsets", _TRANSFORMED._replace(positions=("dataset",)))
