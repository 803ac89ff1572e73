"""Each library's hazards are found, and what only looks like one stays quiet."""

import pytest
from analysis.sketches import check_marks, sketches

PROGRAMS = """
## LSUN keeps an LMDB environment
from torchvision import datasets
bedrooms = datasets.LSUN("lsun", ["bedroom_train"])  # DLL203
TRAIN(bedrooms)
## transforms that come through a star import
import tools
TRAIN(Base(tools.RandomCrop(8, fill=lambda: 0)))  # DLL201
# file: tools.py
from torchvision.transforms import *
## torchvision keeps transforms and loaders, and not is_valid_file
from torchvision import datasets, transforms as T
steps = T.Compose([T.ToTensor(), T.RandomApply([T.Lambda(lambda x: x)])])  # DLL201
by_name = datasets.ImageFolder("r", steps, is_valid_file=lambda path: True)
by_place = datasets.DatasetFolder(
    "r", lambda path: path,  # DLL201
    None, None, None, lambda path: True)
TRAIN(by_name + by_place)
## torchvision runs a transform that is given by position
from torchvision import datasets
class Noise:
    def __init__(self): self.rng = np.random.default_rng(0)  # DLL602
    def __call__(self, x): return x + self.rng.random()
TRAIN(datasets.SVHN("r", "train", Noise()))
## torchvision v2
from torchvision.transforms import v2
TRAIN(Base(v2.SanitizeBoundingBoxes(labels_getter=lambda sample: sample[1])))  # DLL201
## torchvision's video datasets run a loader as they are built
from torchvision.datasets import UCF101
from torchvision.datasets.video_utils import VideoClips
VideoClips(["a.mp4"])
UCF101("r", "a", 8, _precomputed_metadata=torch.load("meta.pt"))
UCF101("r", "a", 8, num_workers=0)
UCF101("r", "a", 8)  # DLL101
## a subclass of a video dataset keeps its transform
from torchvision.datasets import Kinetics
class Clips(Kinetics):
    def __init__(self): super().__init__("r", 8, transform=lambda clip: clip)  # DLL201
TRAIN(Clips())
## a Lightning module sends its dataset and not itself
import pytorch_lightning as pl
class Model(pl.LightningModule):
    def __init__(self): self.activation = lambda x: x
    def train_dataloader(self): return DataLoader(Base(lambda x: x), num_workers=2)  # DLL201
pl.Trainer().fit(Model())  # DLL101
## a Lightning data module is set up first, and its samplers are advanced
import lightning as L
class Data(L.LightningDataModule):
    def setup(self, stage): self.train = Base(lambda x: x)  # DLL201
    def train_dataloader(self): return DataLoader(self.train, sampler=DistributedSampler(self.train), num_workers=2)
if __name__ == "__main__":
    data = Data()
    for epoch in range(3): L.Trainer().fit(model, datamodule=data)
## a data module that only a command line builds
from lightning.pytorch import LightningDataModule
class Data(LightningDataModule):
    def __init__(self, workers=0): self.workers = workers
    def test_dataloader(self): return DataLoader(Base(lambda x: x), num_workers=self.workers)  # DLL201
## Lightning iterates a dict of loaders
import lightning as L
L.Trainer().fit(model, {"a": DataLoader(Base()), "b": DataLoader(Base(), num_workers=2)})  # DLL101
## from_datasets
import lightning as L
L.LightningDataModule.from_datasets(Base(), Base(lambda x: x), num_workers=2)  # DLL201
L.LightningDataModule.from_datasets(Base(lambda x: x), batch_size=4)
L.LightningDataModule.from_datasets(Base(), num_workers=2, collate_fn=lambda samples: samples)
## ddp_spawn needs a guard without workers
import lightning as L
L.Trainer(strategy="ddp").fit(model, DataLoader(Base()))
L.Trainer(strategy="ddp_spawn").fit(model, DataLoader(Base()))  # DLL101
## ranks pass their start method on to their workers
# start_methods: fork
import lightning as L
if __name__ == "__main__":
    L.Trainer(strategy="ddp_spawn").fit(model, DataLoader(Base(lambda x: x), num_workers=2))  # DLL201
    L.Trainer().fit(model, DataLoader(Base(lambda x: x), num_workers=2))
## ddp_notebook forks
import lightning as L
L.Trainer(strategy="ddp_notebook").fit(model, DataLoader(Base(lambda x: x), num_workers=2))
## Fabric calls set_epoch, for the loaders that it is given
from lightning.fabric import Fabric
if __name__ == "__main__":
    ours = DataLoader(Base(), sampler=DistributedSampler(Base()))
    theirs = Fabric().setup_dataloaders(DataLoader(Base(), sampler=DistributedSampler(Base())))
    for epoch in range(3):  # DLL605?
        for batch in ours: pass
    for epoch in range(3):
        for batch in theirs: pass
## accelerate calls set_epoch and moves batches, and the workers are still the user's
from accelerate import Accelerator
if __name__ == "__main__":
    loader = DataLoader(Base(lambda x: x), sampler=DistributedSampler(Base()), num_workers=2)  # DLL201
    model, loader = Accelerator().prepare(model, loader)
    kept = []
    for epoch in range(3):
        for batch in loader: kept.append(batch)
## accelerate is given any number of loaders
from accelerate import Accelerator
loaders = [DataLoader(Base(), sampler=DistributedSampler(Base())) for name in os.listdir()]
first, *others = Accelerator().prepare(*loaders)
for epoch in range(3):
    for batch in first: pass
## accelerate hands back loaders that can start
import accelerate
loader = accelerate.data_loader.prepare_data_loader(DataLoader(Base(), num_workers=2))
for batch in accelerate.skip_first_batches(loader, 5): pass  # DLL101
## the transformers Trainer sends its collator and datasets only
from transformers import Trainer, TrainingArguments
trainer = Trainer(
    model, TrainingArguments("out", dataloader_num_workers=2),
    lambda samples: samples,  # DLL201
    eval_dataset=Base(lambda x: x),  # DLL201
    compute_metrics=lambda predictions: {})
trainer.train()  # DLL101
## the transformers Trainer has no workers by default, and may ask for fork
from transformers import Seq2SeqTrainer, Trainer, TrainingArguments
Trainer(model, TrainingArguments("out"), train_dataset=Base(lambda x: x)).train()
forking = TrainingArguments("out", dataloader_num_workers=2, dataloader_multiprocessing_context="fork")
Seq2SeqTrainer(model, forking, train_dataset=Base(lambda x: x)).train()
## training arguments that no launch file raises have no workers
from transformers import HfArgumentParser, Trainer, TrainingArguments
if __name__ == "__main__":
    (args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
    Trainer(model, args).predict(Base(lambda x: x))
## a Trainer subclass with a loader of its own
from transformers import Trainer, TrainingArguments
class Own(Trainer):
    def get_train_dataloader(self):
        return DataLoader(self.train_dataset, sampler=DistributedSampler(self.train_dataset), num_workers=2)
if __name__ == "__main__":
    Own(model, TrainingArguments("out"), lambda samples: samples,  # DLL605
        Base(lambda x: x)).train()  # DLL201
## a Trainer subclass that builds on its base's loader
from transformers import Trainer, TrainingArguments
class Logged(Trainer):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.loss = lambda outputs: outputs
    def get_eval_dataloader(self, eval_dataset=None): return super().get_eval_dataloader(eval_dataset)
if __name__ == "__main__":
    Logged(args=TrainingArguments("out", dataloader_num_workers=2)).evaluate(Base(lambda x: x))  # DLL201
## torchdata
from torchdata.nodes import ParallelMapper
from torchdata.stateful_dataloader import StatefulDataLoader
from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler
for item in ParallelMapper(source, lambda x: x, num_workers=4): pass
if __name__ == "__main__":
    sampler = StatefulDistributedSampler(Base())
    loader = StatefulDataLoader(Base(), 8, None, sampler, None, 2, lambda samples: samples)  # DLL201
    for epoch in range(3):  # DLL605?
        for batch in loader: pass
## torch_geometric drops collate_fn, and has no sampler at position 3
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader, NeighborLoader
DataLoader(Base(), 8, True, ["x"], num_workers=2, collate_fn=lambda samples: samples)
DataLoader(TUDataset("r", "MUTAG", transform=lambda graph: graph), num_workers=2)  # DLL201
NeighborLoader(graph, [10], transform=lambda graph: graph, num_workers=2)  # DLL201
NeighborLoader(graph, [10], transform=lambda graph: graph)
## a torch_geometric dataset's get runs in workers
from torch_geometric.data import Dataset
from torch_geometric.data.lightning import LightningDataset
class Graphs(Dataset):
    def __init__(self):
        super().__init__("r")
        self.rng = random.Random(0)  # DLL602
    def get(self, i): return self.rng.random()
LightningDataset(Graphs(), num_workers=2, collate_fn=lambda samples: samples)
## MONAI has num_workers at position 1
from monai.data import CacheDataset, DataLoader, ThreadDataLoader
from monai.transforms import Compose, Lambdad
DataLoader(CacheDataset(items, Compose([Lambdad("x", lambda x: x)])), 4)  # DLL201
DataLoader(CacheDataset(items, lambda x: x, num_workers=4))
ThreadDataLoader(Base(lambda x: x), 4)
ThreadDataLoader(Base(lambda x: x), num_workers=4, use_thread_workers=True)
ThreadDataLoader(Base(lambda x: x), num_workers=4)  # DLL201
## MONAI reseeds, unless it is given an init function
from monai.data import DataLoader, Dataset
class Flip:
    def __init__(self, rng): self.R = rng
    def set_random_state(self, seed=None): self.R = np.random.RandomState(seed)
    def __call__(self, x): return x * self.R.rand()
def greet(worker): print(worker)
DataLoader(Dataset(items, Flip(np.random.RandomState(0))), num_workers=2)
DataLoader(Dataset(items, Flip(np.random.RandomState(0))), num_workers=2, worker_init_fn=greet)  # DLL602
## timm has one worker by default, and replaces the dataset's transform
from timm.data import ImageDataset, create_loader
create_loader(ImageDataset("r", transform=lambda x: x), 224, 8)
create_loader(ImageDataset("r", target_transform=lambda y: y), 224, 8)  # DLL201
create_loader(Base(lambda x: x), 224, 8, num_workers=0)
## timm's workers persist
from timm.data import create_loader
from timm.data.loader import MultiEpochsDataLoader
class Scaled(Base):
    def __getitem__(self, i): return i * self.held
MultiEpochsDataLoader(Base(), num_workers=2)
if __name__ == "__main__":
    a, b, c = Scaled(), Scaled(), Scaled()
    first, second = create_loader(a, 224, 8), MultiEpochsDataLoader(b, num_workers=2)
    third = create_loader(c, 224, 8, persistent_workers=False)
    for epoch in range(3):
        a.held = epoch  # DLL604
        b.held = epoch  # DLL604
        c.held = epoch
        for batches in zip(first, second, third): pass
## detectron2 wraps its mapper, and nothing else
from detectron2.data import build_detection_test_loader, build_detection_train_loader
build_detection_train_loader(Base(), mapper=lambda x: x, total_batch_size=8, num_workers=2)
build_detection_train_loader(Base(lambda x: x), mapper=None, total_batch_size=8)
build_detection_test_loader(Base(lambda x: x), mapper=None)
build_detection_test_loader(Base(), mapper=None, num_workers=2, collate_fn=lambda samples: samples)  # DLL201
## a detectron2 config has workers
from detectron2.config import get_cfg
from detectron2.data import build_detection_test_loader, build_detection_train_loader
build_detection_test_loader(get_cfg(), "val", collate_fn=lambda samples: samples)  # DLL201
for batch in build_detection_train_loader(get_cfg(), mapper=lambda x: x): pass  # DLL101
## webdataset keeps its stages, and divides itself
import webdataset as wds
class Relay(IterableDataset):
    def __iter__(self): yield from wds.WebDataset("{0..9}.tar").decode()
wds.WebLoader(wds.WebDataset("{0..9}.tar").decode().map(lambda x: x).batched(8), num_workers=2)  # DLL201
wds.WebLoader(wds.DataPipeline(shards, wds.select(lambda x: x)), num_workers=2)  # DLL201
wds.WebLoader(wds.WebDataset("{0..9}.tar").map(lambda x: x))
wds.WebLoader(wds.WebDataset("{0..9}.tar"), shuffle=True)  # DLL701
wds.WebLoader(Relay(), num_workers=2)
## fastai has num_workers at position 2, sends its callbacks, and divides streams
from fastai.data.core import DataLoaders, TfmdDL
from fastai.data.load import DataLoader
class Numbers(IterableDataset):
    def __iter__(self): yield from range(100)
DataLoader(Base(lambda x: x), 8)
DataLoader(Numbers(), 8, 2)
DataLoader(Base(), 8, 2, after_item=lambda x: x)  # DLL201
TfmdDL(Base(lambda x: x))  # DLL201
DataLoaders.from_dsets(Base(lambda x: x), bs=8)  # DLL201
DataLoaders.from_dsets(Base(lambda x: x), num_workers=0)
## ultralytics has workers, except on a CPU and where it runs a script of its own
from ultralytics import YOLO
model = YOLO("n.pt")
model.predict("a.jpg")
model.train(workers=0)
model.train(workers=4, device="cpu")
model.train(device=[0, 1])
model.train(data="d.yaml")  # DLL101
## the loaders of ultralytics
from ultralytics.data.build import build_dataloader
build_dataloader(Base(lambda x: x), 8, 0)
loader = build_dataloader(Base(), 8, workers=2)
for batch in loader: pass  # DLL101
## a registered dataset is judged without its loader
from mmengine.dataset import BaseDataset
from mmdet.registry import DATASETS, MODELS
@DATASETS.register_module()
class Scenes(BaseDataset):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.decode = lambda x: x  # DLL201?
@DATASETS.register_module()
class Clips(SomeImportedBase):
    def __init__(self): self.store = h5py.File("clips.h5")  # DLL203?
@MODELS.register_module()
class Head:
    def __init__(self): self.activation = lambda x: x
## datasets keeps a transform, and not what it maps
from datasets import load_dataset
rows = load_dataset("x").map(lambda row: row)
TRAIN(rows.with_transform(lambda rows: rows))  # DLL201
"""

SETTINGS = """
## a factory outside the project
# loader_factories: lab.data.make_loader
from lab.data import make_loader, make_report
make_loader(Base(lambda x: x), num_workers=2)  # DLL201
make_loader(Base(lambda x: x))
make_report(Base(lambda x: x), num_workers=2)
## a factory inside the project that can be followed
# loader_factories: lab.make_loader
from lab import make_loader
make_loader(Base(lambda x: x))  # DLL201
# file: lab/__init__.py
def make_loader(dataset): return DataLoader(dataset, num_workers=4)
## a factory inside the project that cannot be followed
# loader_factories: lab.make_loader
from lab import make_loader
make_loader(Base(lambda x: x), num_workers=2)  # DLL201
make_loader(Base(lambda x: x), num_workers=0)
# file: lab/__init__.py
from .engines import make_loader
# file: lab/engines.py
import importlib
def make_loader(dataset, **options): return importlib.import_module(os.environ["ENGINE"]).build(dataset, **options)
## a base outside the project
# dataset_bases: lab.Source
import lab
class Scans(lab.Source):
    def __init__(self): self.decode = lambda x: x  # DLL201?
class Plot(lab.Figure):
    def __init__(self): self.scale = lambda x: x
## a base inside the project
# dataset_bases: lab.Source
from lab import Figure, Source
class Scans(Source):
    def __init__(self): self.decode = lambda x: x  # DLL201?
class Plot(Figure):
    def __init__(self): self.scale = lambda x: x
# file: lab/__init__.py
from .bases import Figure, Source
# file: lab/bases.py
class Source:
    def sample(self, i): raise NotImplementedError
class Figure: pass
"""


@pytest.mark.parametrize("sketch", sketches(PROGRAMS))
def test_library(sketch):
    check_marks(sketch)


@pytest.mark.parametrize("sketch", sketches(SETTINGS))
def test_declared_in_settings(sketch):
    check_marks(sketch)


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("trl", "SFTTrainer(None, trl.SFTConfig(dataloader_num_workers=2), None, rows).train()"),
        ("trl", "DPOTrainer(None, None, trl.DPOConfig(dataloader_num_workers=2), None, rows).train()"),
        (
            "sentence_transformers as st",
            "SentenceTransformerTrainer(None, st.SentenceTransformerTrainingArguments(dataloader_num_workers=2), rows)"
            ".train()",
        ),
        ("dgl.dataloading", "GraphDataLoader(rows, num_workers=2)"),
        ("torchio", "SubjectsLoader(rows, num_workers=2)"),
        ("speechbrain.dataio.dataloader", "SaveableDataLoader(rows, num_workers=2)"),
        ("ignite.distributed", "auto_dataloader(rows, num_workers=2)"),
        ("streaming", "StreamingDataLoader(rows, num_workers=2)"),
        ("litdata", "StreamingDataLoader(rows, num_workers=2)"),
    ],
)
def test_a_loader_that_derives_from_a_known_one_sends_its_dataset(module, call):
    start = f'if __name__ == "__main__": {module.split()[-1]}.{call}'
    check_marks(f"import {module}\nrows = Base(lambda: 1)  # DLL201\n{start}\n")
