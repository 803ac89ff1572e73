"""Datasets and loaders that pass through tables, the standard library, and libraries with little or no model."""

import pytest
from analysis.sketches import check_marks, sketches

CASES = """
## a library's class wraps the loader
from prefetch_generator import BackgroundGenerator
loader = DataLoader(Base(), num_workers=2)
for i, b in enumerate(BackgroundGenerator(loader)): pass  # DLL101
## the wrapper is made first and iterated later
import torch_xla.distributed.parallel_loader as pl
loader = pl.MpDeviceLoader(DataLoader(Base(), num_workers=2), None)
for b in loader: pass  # DLL101
## a search for the learning rate goes through the loader
from torch_lr_finder import LRFinder
loader = DataLoader(Base(), num_workers=2)
LRFinder(None, None, None).range_test(loader)  # DLL101
## so does the update of batch statistics
loader = DataLoader(Base(), num_workers=2)
torch.optim.swa_utils.update_bn(loader, None)  # DLL101
## a tensor takes a part of a graph dataset
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader
full = TUDataset("r", "X", transform=lambda d: d)  # DLL201
TRAIN(full[torch.randperm(9)])
## a shuffled graph dataset is sliced
from torch_geometric.datasets import TUDataset
from torch_geometric.loader import DataLoader
full = TUDataset("r", "X", transform=lambda d: d).shuffle()  # DLL201
TRAIN(full[:100])
## a benchmark's split takes a part
from ogb.graphproppred import PygGraphPropPredDataset
from torch_geometric.loader import DataLoader
full = PygGraphPropPredDataset("r", transform=lambda d: d)  # DLL201
split = full.get_idx_split()
TRAIN(full[split["train"]])
## a class is the key of a table
class A: pass
class B: pass
T = {A: lambda b: b, B: list}
TRAIN(Base(), collate_fn=T[B])
## a builtin type is the key
class A: pass
T = {int: lambda b: b, str: list}
TRAIN(Base(), collate_fn=T[str])
## a tuple is the key
T = {("a", 1): lambda b: b, ("b", 1): list}
TRAIN(Base(), collate_fn=T["b", 1])
## datasets are joined by `reduce`
parts = [Base(), Base(lambda x: x)]  # DLL201
import operator
TRAIN(functools.reduce(operator.add, parts))
## datasets are joined by `sum`
parts = [Base(), Base(lambda x: x)]  # DLL201
TRAIN(sum(parts[1:], parts[0]))
## `attrgetter` finds the dataset
import operator
class M:
    class inner:
        ds = Base(lambda x: x)  # DLL201
TRAIN(operator.attrgetter("inner.ds")(M))
## `methodcaller` makes it
import operator
class M:
    def ds(self): return Base(lambda x: x)  # DLL201
TRAIN(operator.methodcaller("ds")(M()))
## `itemgetter` picks it
import operator
d = {"a": Base(lambda x: x), "b": 1}  # DLL201
a, b = operator.itemgetter("a", "b")(d)
TRAIN(a)
## a thread makes it
from concurrent.futures import ThreadPoolExecutor
def build(): return Base(lambda x: x)  # DLL201
with ThreadPoolExecutor() as ex:
    ds = ex.submit(build).result()
TRAIN(ds)
## each fold takes a part of a graph dataset
from torch_geometric.datasets import TUDataset
full = TUDataset("r", "X", transform=lambda d: d)  # DLL201
if __name__ == "__main__":
    for a, b in folds():
        for x in DataLoader(full[a], num_workers=2): pass
## single graphs do not hold their dataset
from torch_geometric.datasets import TUDataset
full = TUDataset("r", "X", transform=lambda d: d)
TRAIN([full[i] for i in torch.randperm(9)])
## a tensor is made for each line of a file
class D(Base):
    def __init__(self):
        self.rows = []
        for line in open("a.txt"):
            self.rows.append(torch.tensor([int(t) for t in line.split()]))  # DLL301?
    def __getitem__(self, i): return self.rows[i]
TRAIN(D())
## a variable's values are read from netCDF files
import xarray as xr
class D(Base):
    def __init__(self): self.data = xr.open_mfdataset("a/*.nc")["t2m"].values  # DLL301?
    def __getitem__(self, i): return self.data[i]
TRAIN(D())
## the key that has the lambda is used
class A: pass
class B: pass
T = {A: lambda b: b, B: list}  # DLL201
TRAIN(Base(), collate_fn=T[A])
## a key that is not known may be any of them
class A: pass
T = {A: lambda b: b, (1, 2): list}  # DLL201
TRAIN(Base(), collate_fn=T[type(input())])
## a library's `Compose` is taken to keep its transforms
from acme.transforms import ApplyToKey, Compose
step = lambda x: x  # DLL201?
TRAIN(Base(ApplyToKey("video", Compose([step]))))
## a library's function may only hand the loader back
import acme
model, loader = acme.prepare(DataLoader(Base(), num_workers=2))
## views of one tensor share its storage
class D(Base):
    def __init__(self):
        ids = torch.tensor(json.load(open("a.json")))
        self.rows = [torch.as_tensor(ids[at : at + 8]) for at in json.load(open("starts.json"))]
    def __getitem__(self, i): return self.rows[i]
TRAIN(D())
## a function that lacks its arguments is not what a name picks
def collate(batch): return batch
def build(data, name): return lambda batch: batch
def plain(): return collate
TRAIN(Base(), collate_fn={"a": build, "b": plain}[input()]())
## a flag with a number as its default is never None
if __name__ == "__main__":
    p = argparse.ArgumentParser(); p.add_argument("--workers", type=int, default=4); args = p.parse_args()
    if args.workers is None: args.workers = 8
    DataLoader(Base(), num_workers=args.workers, persistent_workers=True)  # DLL701?
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_idioms(sketch):
    check_marks(sketch)
