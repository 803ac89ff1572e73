"""timm."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.torch.loaders import TORCH_LOADER
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Factory

knowledge.HARMLESS_RESULTS.append("timm.*.create_transform")
describe.loader("timm.MultiEpochsDataLoader", TORCH_LOADER._replace(keeps_workers=True))
describe.loader(
    "timm.create_loader",
    Factory(
        ("dataset", "input_size", "batch_size"),
        defaults={"num_workers": 1, "persistent_workers": True},
        overwrites=("transform",),
    ),
)
describe.wrapper(
    "timm.ImageDataset", "root reader split class_map load_bytes input_img_mode transform target_transform"
)
