"""Loaders, trainers and dataset wrappers.

A key is a library's top package and a last name, so that it covers every path by which the library exports it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple, TypeVar

Entry = TypeVar("Entry")

_SAME_LIBRARY = {"pytorch_lightning": "lightning", "lightning_fabric": "lightning"}
_SAME_CLASS = {"torchdata.StatefulDistributedSampler": "torch.DistributedSampler"}
_NOTHING: Mapping[str, str] = MappingProxyType({})


@lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    library = name.partition(".")[0]
    key = f"{_SAME_LIBRARY.get(library, library)}.{name.rpartition('.')[2]}"
    return _SAME_CLASS.get(key, key)


def is_declared(names: Iterable[str], file: str, name: str) -> bool:
    """Whether one of the dotted names in a setting stands for the project's own definition, by whatever path."""
    return any(f"{part}.{name}" == key_of(given) for given in names for part in file.removesuffix(".py").split("/"))


def _each(library: str, names: str, entry: Entry) -> dict[str, Entry]:
    return {f"{library}.{name}": entry for name in names.split()}


TORCH_ORDER = (
    *("dataset", "batch_size", "shuffle", "sampler", "batch_sampler", "num_workers", "collate_fn", "pin_memory"),
    *("drop_last", "timeout", "worker_init_fn", "multiprocessing_context", "generator"),
)
SENT_TO_WORKERS = ("dataset", "collate_fn", "worker_init_fn")


class Factory(NamedTuple):
    """Something that builds a loader. Parameters go by the names of torch's DataLoader."""

    positions: tuple[str, ...]
    renamed: Mapping[str, str] = _NOTHING
    defaults: Mapping[str, int | bool] = MappingProxyType({})
    ignores: tuple[str, ...] = ()
    also_sends: tuple[str, ...] = ()
    # Whether torch sees the arguments as they were given, and so rejects what it rejects.
    passes_on: bool = False
    # Whether its batches are those that torch's DataLoader would give.
    plain_batches: bool = False
    # Whether its own worker_init_fn reseeds every object that has `set_random_state`.
    reseeds: bool = False
    shards: bool = False
    starts_at_once: bool = False
    # Whether its workers last across epochs, with no option to say otherwise.
    keeps_workers: bool = False
    # An argument with which it starts no processes, whatever the count.
    no_processes_with: str = ""
    # The dataset's attributes that it overwrites.
    overwrites: tuple[str, ...] = ()
    # Whether a config may stand in for the dataset, and then gives the count.
    takes_config: bool = False


TORCH_LOADER = Factory(TORCH_ORDER, passes_on=True, plain_batches=True)
USER_FACTORY = Factory(("dataset",))
_GEOMETRIC = Factory(("dataset", "batch_size", "shuffle"), ignores=("collate_fn",), passes_on=True)
# These collate with a method of their own, so they send themselves and all that they keep.
_GEOMETRIC_SAMPLING = Factory(
    ("dataset",), {"data": "dataset"}, ignores=("collate_fn",), also_sends=("transform", "transform_sampler_output")
)
_FASTAI = Factory(
    ("dataset", "batch_size", "num_workers"),
    {"bs": "batch_size"},
    also_sends=("after_item", "before_batch", "create_batch", "after_batch"),
    shards=True,
)
_FASTAI_TRANSFORMED = _FASTAI._replace(
    positions=("dataset", "batch_size", "shuffle", "num_workers"), defaults={"num_workers": 16}
)
_VIDEO = Factory((), defaults={"num_workers": 1}, starts_at_once=True, no_processes_with="_precomputed_metadata")

FACTORIES: dict[str, Factory] = {
    "torch.DataLoader": TORCH_LOADER,
    "torchdata.StatefulDataLoader": TORCH_LOADER,
    "webdataset.WebLoader": Factory(TORCH_ORDER, passes_on=True),
    "timm.MultiEpochsDataLoader": TORCH_LOADER._replace(keeps_workers=True),
    "timm.create_loader": Factory(
        ("dataset", "input_size", "batch_size"),
        defaults={"num_workers": 1, "persistent_workers": True},
        overwrites=("transform",),
    ),
    **_each("torch_geometric", "DataLoader DataListLoader DenseDataLoader", _GEOMETRIC),
    **_each("torch_geometric", "NodeLoader NeighborLoader HGTLoader NeighborSampler", _GEOMETRIC_SAMPLING),
    **_each("torch_geometric", "LinkLoader LinkNeighborLoader TemporalDataLoader", _GEOMETRIC_SAMPLING),
    **_each("torch_geometric", "ClusterLoader RandomNodeLoader ShaDowKHopSampler", _GEOMETRIC_SAMPLING),
    "monai.DataLoader": Factory(("dataset", "num_workers"), passes_on=True, reseeds=True),
    "monai.ThreadDataLoader": Factory(
        ("dataset", "buffer_size", "buffer_timeout", "repeats", "use_thread_workers"),
        reseeds=True,
        no_processes_with="use_thread_workers",
    ),
    # A `mapper` goes by cloudpickle, so it is not among what is sent.
    "detectron2.build_detection_train_loader": Factory(
        ("dataset",), {"total_batch_size": "batch_size"}, takes_config=True
    ),
    "detectron2.build_detection_test_loader": Factory(("dataset", "dataset_name"), takes_config=True),
    "detectron2.build_batch_data_loader": Factory(
        ("dataset", "sampler", "batch_size"), {"total_batch_size": "batch_size"}
    ),
    "fastai.DataLoader": _FASTAI,
    "fastai.TfmdDL": _FASTAI_TRANSFORMED,
    "fastai.from_dsets": _FASTAI_TRANSFORMED._replace(positions=("dataset",)),
    "ultralytics.InfiniteDataLoader": TORCH_LOADER._replace(keeps_workers=True),
    "ultralytics.build_dataloader": Factory(
        ("dataset", "batch_size", "num_workers", "shuffle"),
        {"batch": "batch_size", "workers": "num_workers"},
        keeps_workers=True,
    ),
    "torchvision.VideoClips": _VIDEO._replace(defaults={}),
    **_each("torchvision", "Kinetics UCF101 HMDB51", _VIDEO),
}
# detectron2's default for DATALOADER.NUM_WORKERS.
WORKERS_IN_CONFIG = 4


class DataModule(NamedTuple):
    """Something that builds one loader for each `..._dataset` argument, and stands for a Lightning data module."""

    positions: tuple[str, ...]
    factory: Factory
    # The arguments that reach its loaders. With none, all do.
    options: tuple[str, ...] = ()


DATA_MODULE_FACTORIES: dict[str, DataModule] = {
    "lightning.from_datasets": DataModule(
        ("train_dataset", "val_dataset", "test_dataset", "predict_dataset", "batch_size", "num_workers"),
        USER_FACTORY,
        ("batch_size", "num_workers"),
    ),
    "torch_geometric.LightningDataset": DataModule(
        ("train_dataset", "val_dataset", "test_dataset", "pred_dataset"),
        Factory(("dataset",), defaults={"persistent_workers": True}, ignores=("collate_fn",)),
    ),
}


class Trainer(NamedTuple):
    """An object whose methods iterate loaders, and call `set_epoch` for their samplers."""

    positions: tuple[str, ...] = ()
    # By method: the hooks of its arguments that return loaders. Loaders given as arguments are iterated too.
    hooks: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    # By method: the constructor's argument, or else the method's first, for which it builds a loader itself.
    datasets: Mapping[str, str] = _NOTHING
    # By that argument: the method which builds the loader, and which a subclass may override.
    builders: Mapping[str, str] = _NOTHING
    # The constructor's argument that holds those loaders' options. With none, they are the method's arguments.
    settings: str = ""
    renamed: Mapping[str, str] = _NOTHING
    default_workers: int = 0
    # Methods that hand back the loaders which they are given, wrapped.
    wraps: tuple[str, ...] = ()


_HUGGING_FACE = Trainer(
    ("model", "args", "data_collator", "train_dataset", "eval_dataset"),
    datasets={"train": "train_dataset", "evaluate": "eval_dataset", "predict": "test_dataset"},
    builders={
        "train_dataset": "get_train_dataloader",
        "eval_dataset": "get_eval_dataloader",
        "test_dataset": "get_test_dataloader",
    },
    settings="args",
    renamed={
        "data_collator": "collate_fn",
        "per_device_train_batch_size": "batch_size",
        "dataloader_num_workers": "num_workers",
        "dataloader_persistent_workers": "persistent_workers",
        "dataloader_multiprocessing_context": "multiprocessing_context",
    },
)
_ULTRALYTICS = Trainer(datasets={"train": "", "val": ""}, renamed={"workers": "num_workers"}, default_workers=8)
TRAINERS: dict[str, Trainer] = {
    "lightning.Trainer": Trainer(
        hooks={
            "fit": ("train_dataloader", "val_dataloader"),
            "validate": ("val_dataloader",),
            "test": ("test_dataloader",),
            "predict": ("predict_dataloader",),
        }
    ),
    "lightning.Fabric": Trainer(wraps=("setup_dataloaders",)),
    "accelerate.Accelerator": Trainer(wraps=("prepare", "prepare_data_loader")),
    "transformers.Trainer": _HUGGING_FACE,
    "transformers.Seq2SeqTrainer": _HUGGING_FACE,
    **_each("ultralytics", "YOLO YOLOWorld YOLOE RTDETR", _ULTRALYTICS),
}
TRAINER_SETTINGS = frozenset({"transformers.TrainingArguments", "transformers.Seq2SeqTrainingArguments"})
# By the start of a Lightning strategy's name: how it starts its ranks, which start their workers likewise.
STRATEGIES = {"ddp_spawn": "spawn", "ddp_fork": "fork", "ddp_notebook": "fork"}
# On these, ultralytics uses no workers.
DEVICES_WITHOUT_WORKERS = ("cpu", "mps")
SET_UP_HOOKS = ("prepare_data", "setup")
# Functions that give back the iterable which they are given. Those marked True call `set_epoch` as it is iterated.
PASS_THROUGH = {
    **dict.fromkeys(("tqdm.tqdm", "tqdm.tqdm_notebook", "rich.track", "accelerate.skip_first_batches"), False),
    "accelerate.prepare_data_loader": True,
}

_TRANSFORMS = ("transform", "target_transform")
# Dataset wrappers, with the attribute in which each positional argument is kept. A star takes the rest.
WRAPPERS: dict[str, tuple[str, ...]] = {
    "torch.Subset": ("dataset", "indices"),
    "torch.ConcatDataset": ("datasets",),
    "torch.ChainDataset": ("datasets",),
    "torch.StackDataset": ("*datasets",),
    "torch.TensorDataset": ("*tensors",),
    "torchvision.ImageFolder": ("root", "transform", "target_transform", "loader", "is_valid_file"),
    "torchvision.DatasetFolder": ("root", "loader", "extensions", "transform", "target_transform", "is_valid_file"),
    "torchvision.VisionDataset": ("root", "transforms", "transform", "target_transform"),
    **_each("torchvision", "CocoDetection CocoCaptions", ("root", "annFile", *_TRANSFORMS, "transforms")),
    **_each("torchvision", "MNIST FashionMNIST KMNIST CIFAR10 CIFAR100 USPS", ("root", "train", *_TRANSFORMS)),
    **_each("torchvision", "SVHN Food101 Flowers102 GTSRB StanfordCars PCAM", ("root", "split", *_TRANSFORMS)),
    **_each("torchvision", "Caltech256 EuroSAT SUN397", ("root", *_TRANSFORMS)),
    **_each("torchvision", "Compose RandomApply RandomChoice RandomOrder", ("transforms",)),
    "torchvision.Lambda": ("lambd",),
    **_each("monai", "Dataset CacheDataset SmartCacheDataset IterableDataset", ("data", "transform")),
    **_each("monai", "PersistentDataset CacheNTransDataset LMDBDataset", ("data", "transform")),
    "monai.ArrayDataset": ("img", "img_transform", "seg", "seg_transform", "labels", "label_transform"),
    "monai.ImageDataset": ("image_files", "seg_files", "labels", "transform", "seg_transform", "label_transform"),
    "timm.ImageDataset": ("root", "reader", "split", "class_map", "load_bytes", "input_img_mode", *_TRANSFORMS),
    **_each("torch_geometric", "Dataset InMemoryDataset", ("root", "transform", "pre_transform", "pre_filter")),
    # The stages of a DataPipeline.
    **_each("webdataset", "map map_dict map_tuple select decode batched", ()),
}
# Every class under these keeps its arguments, but for those that are used only while it is being built.
KEEPING_PACKAGES = (
    *("torchvision.transforms.", "torchvision.datasets.", "albumentations.", "monai.transforms.", "torchio."),
    *("torch_geometric.transforms.", "torch_geometric.datasets.", "torch.nn.Sequential", "webdataset."),
)
NOT_KEPT = frozenset({"is_valid_file"})
# Libraries whose objects have methods that add a stage to a pipeline, and keep what they are given.
PIPELINE_LIBRARIES = ("webdataset.",)
SAMPLE_TRANSFORMS = ("transform", "transforms", "target_transform", "loader")
# Methods of a `datasets.Dataset` that keep a function. Those marked True change the dataset itself.
TRANSFORM_SETTERS = {"with_transform": False, "set_transform": True}
ITERABLE_BASES = frozenset(
    {"torch.IterableDataset", "torch.ChainDataset", "webdataset.WebDataset", "webdataset.DataPipeline"}
)
# Classes for which we know which of the others here they derive from.
ANCESTORS = {"torch.Dataset": (), "torch.IterableDataset": ("torch.Dataset",), "torch.Sampler": (), "torch.Module": ()}
# What a subclass defines, where the library's own `__getitem__` does the rest.
ITEM_METHODS = {
    "torch_geometric": ("get",),
    "monai": ("_transform",),
    "mmengine": ("prepare_data", "get_data_info"),
    "mmdet": ("prepare_train_img", "prepare_train_data", "get_data_info"),
    "mmseg": ("prepare_train_img", "get_data_info"),
    "mmdet3d": ("prepare_train_data", "get_data_info"),
}
DATASET_LIBRARIES = frozenset({"torch", "torchvision", *ITEM_METHODS})
# A class with a decorator such as `@DATASETS.register_module()` is built from a config, for a loader with workers.
DATASET_REGISTRIES = ("DATASETS", "DATASET_REGISTRY", "register_dataset")
# Streams from these libraries divide themselves between workers.
SELF_SHARDING = ("datasets.", "webdataset.", "torchdata.", "streaming.", "litdata.")
DISTRIBUTED_SAMPLER = ("dataset", "num_replicas", "rank", "shuffle", "seed", "drop_last")
# These ask for the length of their first argument in the parent.
MEASURING = frozenset({"torch.RandomSampler", "torch.DistributedSampler", "torch.random_split", "torch.ConcatDataset"})
