"""Shapes from real projects in which a finding is, or is not, worth a maintainer's time."""

import pytest
from analysis.sketches import check_marks, sketches

NAMES = """
## two registered classes with one name
TABLE = {}
def first(cls):
    TABLE["first"] = cls
    return cls
@first
class Reader(Base): pass  # DLL202
class Reader(Base): pass
TRAIN(TABLE["first"]())
## a function that is bound to a partial of itself
def pad(batch, fill): return batch  # DLL202
pad = functools.partial(pad, fill=0)
TRAIN(Base(), collate_fn=pad)
## a decorator that puts an object in the function's place
class Timed:
    def __init__(self, function): self.function = function
    def __call__(self, batch): return self.function(batch)
@Timed
def pad(batch): return batch  # DLL202
TRAIN(Base(), collate_fn=pad)
## one name for alternatives, for a later definition, and for what an unseen wrapper gives
import tracing
if input():
    def pad(batch): return batch
else:
    def pad(batch): return batch[::-1]
class Reader(Base): pass
class Reader(Base): pass
def seed(worker): pass
kept, seed = seed, tracing.watch(seed)
TRAIN(Reader(), collate_fn=pad, worker_init_fn=kept)
"""
TRAINERS = """
## a dataset that holds the trainer sends its callbacks
import lightning as L
class Guard(L.Callback):
    def setup(self, trainer, module, stage): self.lock = threading.Lock()  # DLL203
class Data(L.LightningDataModule):
    def train_dataloader(self): return DataLoader(Base(self.trainer), num_workers=2)
class Net(L.LightningModule): pass
if __name__ == "__main__": L.Trainer(callbacks=[Guard()]).fit(Net(), datamodule=Data())
## a data module's bound method sends the trainer and its model
import lightning as L
class Data(L.LightningDataModule):
    def collate(self, batch): return batch
    def train_dataloader(self): return DataLoader(Base(), num_workers=2, collate_fn=self.collate)
class Net(L.LightningModule):
    def __init__(self): self.scale = lambda x: x  # DLL201
if __name__ == "__main__": L.Trainer().fit(Net(), datamodule=Data())
## a module leaves its trainer out
import lightning as L
class Guard(L.Callback):
    def setup(self, trainer, module, stage): self.lock = threading.Lock()
class Net(L.LightningModule):
    def collate(self, batch): return batch
    def train_dataloader(self): return DataLoader(Base(), num_workers=2, collate_fn=self.collate)
if __name__ == "__main__": L.Trainer(callbacks=[Guard()]).fit(Net())
"""
KEYWORDS = """
## a keyword that torch does not have
TRAIN(Base(), persistent_worker=True)  # DLL701
## handed on by a subclass, which keeps one for itself
class Loader(DataLoader):
    def __init__(self, dataset, **options):
        self.pad = options.pop("pad", 0)
        super().__init__(dataset, **options)
Loader(Base(), pad=1)
Loader(Base(), batchsize=4)  # DLL701
## another library's own keyword
from torchdata.stateful_dataloader import StatefulDataLoader
StatefulDataLoader(Base(), snapshot_every_n_steps=1, in_order=False)
"""
UNREACHED = """
## a class without bases is none of torch's
class Tokens:
    pass
def wrapped(part): return (lambda: part) if isinstance(part, (torch.nn.Module, IterableDataset)) else part
TRAIN(Base(wrapped(Tokens())))
## left over beside what the script imports
from sets import Used
TRAIN(Used())
# file: sets.py
class Used(Base): pass
def old_loader(): return DataLoader(Used(lambda x: x), num_workers=2)
## named by a config
from sets import Used
TRAIN(Used())
# file: sets.py
class Used(Base): pass
def other_loader(): return DataLoader(Used(lambda x: x), num_workers=2)  # DLL201
# file: conf.yaml
loader: sets.other_loader
## a count of 0 that is copied from a namespace, and from a function's variables
class Settings:
    def __init__(self): self.__dict__.update(vars(argparse.Namespace(workers=0)))
class Options:
    def __init__(self, workers=0): self.__dict__.update(locals())
TRAIN(Base(lambda x: x), num_workers=Settings().workers or Options().workers)
## an option that every launch command passes as the parent sets it
parser = argparse.ArgumentParser()
parser.add_argument("--dry-run", action="store_true")
parser.add_argument("--split")
args = parser.parse_args()
class Rows(Base):
    def __getitem__(self, i): return args.dry_run, args.split
if __name__ == "__main__":
    args.dry_run = True
    args.split = "test"  # DLL102
    for batch in DataLoader(Rows(), num_workers=2): pass
# file: run.sh
python main.py --dry-run --split val
"""

ROWS_OF_RECORDS = """
## a field that workers slice by axis is an array, whose rows are views
class Poses(Base):
    def __getitem__(self, i):
        pose = pickle.load(open(f"{i}.pkl", "rb"))["pose"]
        return pose[:, 3], pose
kept = []
if __name__ == "__main__":
    for _, poses in DataLoader(Poses(), batch_size=4, num_workers=2):
        for row in poses.numpy(): kept.append(row)  # DLL402?
## any other field may be one number, which is copied
class Poses(Base):
    def __getitem__(self, i): return pickle.load(open(f"{i}.pkl", "rb"))["angle"]
kept = []
if __name__ == "__main__":
    for angles in DataLoader(Poses(), batch_size=4, num_workers=2):
        for angle in angles.numpy(): kept.append(angle)
"""


@pytest.mark.parametrize("sketch", sketches(NAMES + TRAINERS + KEYWORDS + UNREACHED + ROWS_OF_RECORDS))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)
