"""MONAI."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.torch.loaders import TORCH_KEYWORDS
from dllint.simulation import batches
from dllint.simulation.knowledge import Factory

describe.dataset_library("monai", "_transform")
describe.loader(
    "monai.DataLoader", Factory(("dataset", "num_workers"), passes_on=True, keywords=TORCH_KEYWORDS, reseeds=True)
)
describe.loader(
    "monai.ThreadDataLoader",
    Factory(
        ("dataset", "buffer_size", "buffer_timeout", "repeats", "use_thread_workers"),
        reseeds=True,
        no_processes_with="use_thread_workers",
    ),
)
describe.wrapper(each("monai", "Dataset CacheDataset SmartCacheDataset IterableDataset"), "data transform")
describe.wrapper(each("monai", "PersistentDataset CacheNTransDataset LMDBDataset"), "data transform")
describe.wrapper("monai.ArrayDataset", "img img_transform seg seg_transform labels label_transform")
describe.wrapper("monai.ImageDataset", "image_files seg_files labels transform seg_transform label_transform")
describe.keeping_package("monai.transforms")
registry.function("monai.*.list_data_collate")(lambda world, name, args: batches.collate(world, args.get(0), args.site))
