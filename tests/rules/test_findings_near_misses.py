"""Programs that differ from a faulty one, or from a sound one, in a single detail."""

import pytest
from analysis.sketches import check_marks, sketches

SHUFFLE = """
parser = argparse.ArgumentParser()
{}
args, rows = parser.parse_args({}), Base()
TRAIN(rows, sampler=torch.utils.data.RandomSampler(rows), shuffle=args.shuffle){}
"""
ON = "parser.add_argument('--shuffle', action='store_true')"
OFF = "parser.add_argument('--no', dest='shuffle', action='store_false')"
ITEM = """
class D(Base):
    def __getitem__(self, i): {}
if __name__ == "__main__":
    rows = D([8, 9]); loader = DataLoader(rows, num_workers=2, persistent_workers=True)
    for epoch in range(50):
        for batch in loader: pass
        rows.held[0] = {}{}
"""
KEEPING = """
class D(Base):
    def __getitem__(self, i): return torch.zeros(2)
if __name__ == "__main__":
    kept, n = [], 0
    for b in DataLoader(D(), num_workers=2):
        {}  # DLL402?
        {}
"""
CASES = """
## two slices of a graph dataset have their own transforms
from torch_geometric.datasets import TUDataset
whole = TUDataset("r", "n").shuffle()
train, test = whole[:100], whole[100:]
train.transform = lambda x: x
TRAIN(test)
## and one's does not undo the other's
from torch_geometric.datasets import TUDataset
whole = TUDataset("r", "n").shuffle()
train, test = whole[:100], whole[100:]
train.transform = lambda x: x  # DLL201
test.transform = None
TRAIN(train)
## a coordinate is small
import xarray as xr
class D(Base):
    def __init__(self): self.steps = xr.open_dataset("a.nc")["time"].values
    def __getitem__(self, i): return self.steps[i]
TRAIN(D())
## a table of colours is not one tensor for each sample
class D(Base):
    def __init__(self):
        self.names, self.colours = os.listdir("d"), {}
        for line in open("classes.txt"): self.colours[line[:3]] = torch.tensor([len(line)])
    def __getitem__(self, i): return self.colours[self.names[i][:3]]
TRAIN(D())
## a tensor for each line, which is looked up through a table of batches
class D(Base):
    def __init__(self):
        self.rows = [torch.tensor([len(line)]) for line in open("rows.txt")]  # DLL301?
        self.order = json.load(open("order.json"))
    def __getitem__(self, i): return [self.rows[it] for it in self.order[i]]
TRAIN(D())
## a tensor for each line that a user hands over for inference
class D(Base):
    def __getitem__(self, i): return self.held[i]
if __name__ == "__main__":
    with torch.no_grad():
        for batch in DataLoader(D([torch.tensor([len(it)]) for it in open(input())]), num_workers=1): pass
## a seed that each round sets to the same literal
class D(Base):
    def __getitem__(self, i): return torch.rand(3)
def main():
    loader = DataLoader(D(), num_workers=2)
    for epoch in range(50):
        seed = 42
        torch.manual_seed(seed)  # DLL602
        for batch in loader: pass
if __name__ == "__main__": main()
## a seed from a library's config
import acme
class D(Base):
    def __getitem__(self, i): return torch.rand(3)
if __name__ == "__main__":
    loader, config = DataLoader(D(), num_workers=2), acme.load()
    for epoch in range(50):
        torch.manual_seed(config.seed)  # DLL602
        for batch in loader: pass
## CUDA's error is raised again as another
class D(Base):
    def __getitem__(self, i):
        try: return torch.zeros(3).cuda()  # DLL702
        except RuntimeError as error: raise ValueError(i) from error
TRAIN(D())
## the next sample is tried
class D(Base):
    def __getitem__(self, i):
        try: return torch.zeros(3).cuda()  # DLL702
        except RuntimeError: return self[i + 1]
TRAIN(D())
## a text is made of a tensor on the GPU
class D(Base):
    def __getitem__(self, i): return self.held.upper()
if __name__ == "__main__":
    for batch in DataLoader(D("got %s" % torch.ones(3).cuda()), num_workers=2): pass
## a mapping with `__missing__` is filled under computed keys
class Table(dict):
    def __missing__(self, key): raise KeyError(key)
table = Table()
table[input()] = Base(lambda x: x)  # DLL201
TRAIN(table["a"])
## singletons are keyed by class and arguments
class Once(type):
    made = {}
    def __call__(cls, *args):
        if (cls, args) not in cls.made: cls.made[cls, args] = super().__call__(*args)
        return cls.made[cls, args]
class A(metaclass=Once):
    def __init__(self): self.lock = threading.Lock()
class B(metaclass=Once): pass
A()
TRAIN(Base(B()))
## `decompose` is not `compose`
import acme
TRAIN(Base(acme.decompose(lambda x: x)))
## each worker has a file of its own
# start_methods: fork
class Own(Base):
    def __init__(self): self.files = [open("a", "rb") for _ in range(8)]
    def __getitem__(self, i):
        file = self.files[get_worker_info().id]
        file.seek(i)
        return file.read(3)
class InSequence(Base):
    def __init__(self): self.files = [open("a", "rb") for _ in range(8)]  # DLL603
    def __getitem__(self, i): return self.files[get_worker_info().id].read(3)
class Same(Own):
    def __init__(self): self.files = [open("a", "rb")] * 8  # DLL603
class ByIndex(Base):
    def __init__(self): self.files = [open("a", "rb") for _ in range(8)]  # DLL603
    def __getitem__(self, i): return self.files[i % 8].read(3)
TRAIN(ConcatDataset([Own(), InSequence(), Same(), ByIndex()]))
## the code caps how many records it keeps
class Capped(Base):
    def __init__(self, most):
        self.held = []
        for line in open("rows.jsonl"):
            self.held.append(json.loads(line))
            if len(self.held) >= most: break
    def __getitem__(self, i): return self.held[i]["text"]
class Roomy(Base):
    def __init__(self):
        self.held = []
        for line in open("rows.jsonl"):
            self.held.append(json.loads(line))  # DLL301?
            if len(self.held) >= 9_000_000: break
    def __getitem__(self, i): return self.held[i]["text"]
class Drawn(Capped):
    def __init__(self): self.held = random.sample(json.load(open("rows.json")), 16)
class Rows(Base):
    def __init__(self): self.held = pd.read_csv("rows.csv").sample(n=32)
    def __getitem__(self, i): return self.held.iloc[i]["text"]
TRAIN(ConcatDataset([Capped(128), Roomy(), Drawn(), Rows()]))
## maps are kept by a dataset that another one holds
import torch_geometric
class Part(torch_geometric.data.Dataset):
    def __init__(self): self.maps = {"points": np.memmap("points.bin", mode="r")}  # DLL301?
    def get(self, i): return self.maps["points"][i]
class Whole(Base):
    def __init__(self): self.parts = [Part() for _ in range(9)]
    def __getitem__(self, i): return self.parts[i // 9][i]
TRAIN(Whole())
## batches are copied into an array, kept until an error, or are all the data at once
class D(Base):
    def __getitem__(self, i): return torch.zeros(3)
if __name__ == "__main__":
    rows, out, odd, whole, kept = D(), {"x": np.zeros((999, 3))}, [], [], []
    for at, x in enumerate(DataLoader(rows, num_workers=2)):
        out["x"][at : at + 1] = x.numpy()
    for x in DataLoader(rows, num_workers=2):
        odd.append(x)
        if len(odd) > 5: raise RuntimeError
    for x in DataLoader(rows, len(rows), num_workers=2):
        whole.append(x)
    for x in DataLoader(rows, num_workers=2):
        kept.append(x)  # DLL402?
        if x.isnan().any(): raise RuntimeError
## columns of numbers
class Ids(Base):
    def __init__(self):
        table = pd.read_csv("ratings.csv")
        self.users, self.films = table["user"].values, table["film"].astype("int64").to_numpy()
    def __getitem__(self, i): return torch.tensor(self.users[i]), int(self.films[i])
class Texts(Base):
    def __init__(self): self.reviews = pd.read_csv("ratings.csv")["review"].values  # DLL301?
    def __getitem__(self, i): return self.reviews[i]
class Vectors(Base):
    def __init__(self): self.rows = pd.read_csv("ratings.csv").values  # DLL301?
    def __getitem__(self, i): return torch.tensor(self.rows[i])
class Nested(Base):
    def __init__(self): self.vectors = pd.read_parquet("a.parquet")["vector"].values  # DLL301?
    def __getitem__(self, i): return torch.tensor(self.vectors[i])
TRAIN(ConcatDataset([Ids(), Texts(), Vectors(), Nested()]))
## a library or the program converts the text of a setting
import pydantic
class Model(pydantic.BaseModel):
    workers: int
    drop: bool
@dataclasses.dataclass
class Options:
    num_workers: int = int(os.getenv("WORKERS", "2"))
parser = argparse.ArgumentParser()
parser.add_argument("--size", type=int)
parser.set_defaults(size="4")
model = Model(workers="2", drop="yes")
DataLoader(Base(), parser.parse_args().size, num_workers=model.workers, drop_last=model.drop)
DataLoader(Base(), **dataclasses.asdict(Options()))
DataLoader(Base(), num_workers="2")  # DLL701
## a filter leaves out what cannot be pickled
import types, settings
parser = argparse.ArgumentParser()
parser.set_defaults(command=lambda: 0)
upper = {name: getattr(settings, name) for name in dir(settings) if name.isupper()}
plain = {name: it for name, it in vars(settings).items() if not (isinstance(it, types.ModuleType) or callable(it))}
options = {name: it for name, it in vars(parser.parse_args()).items() if not callable(it)}
TRAIN(Base([upper, plain, options]))
# file: settings.py
import math
SIZE = 2
rate = lambda epoch: 0.1
## options are copied one by one, and each keeps its own value
parser = argparse.ArgumentParser()
parser.add_argument("--name", default="a")
parser.set_defaults(command=lambda: 0, step=lambda x: x)  # DLL201
options = {}
for name, value in vars(parser.parse_args()).items(): options[name] = value
TRAIN(Base(options["step"]))
## options are copied onto a module under the guard
import settings
class D(Base):
    def __getitem__(self, i): return settings.size
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", type=int, default=2)
    for name, value in vars(parser.parse_args()).items(): setattr(settings, name, value)  # DLL102
    for batch in DataLoader(D(), num_workers=2): pass
# file: settings.py
size = 1
## a script has a function that nothing calls any more
def old_loader(workers): return DataLoader(Base(lambda: 0), num_workers=workers)
TRAIN(Base())
## the strategy is only a fallback
if __name__ == "__main__":
    try: int(input())
    except ValueError: torch.multiprocessing.set_sharing_strategy("file_system")
    for batch in DataLoader(Base(), num_workers=2): pass
## an array of objects keeps batches, and a check of lengths is no bound
class D(Base):
    def __getitem__(self, i): return torch.zeros(3)
if __name__ == "__main__":
    rows, slots, kept, names, some = D(), np.empty(999, dtype=object), [], [], []
    for at, x in enumerate(DataLoader(rows, num_workers=2)):
        slots[at] = x  # DLL402?
    for x in DataLoader(rows, num_workers=2):
        kept.append(x)  # DLL402?
        if len(kept) != len(names): raise RuntimeError
    for x in DataLoader(rows, len(rows) if input() else 2, num_workers=2):
        some.append(x)  # DLL402?
## a column of a CSV file is parsed into arrays
class D(Base):
    def __init__(self):
        table = pd.read_csv("faces.csv")
        table["pixels"] = table["pixels"].apply(str.split)
        self.images = table["pixels"].values  # DLL301?
    def __getitem__(self, i): return torch.tensor(self.images[i])
TRAIN(D())
## an entry point names a function of a script
def score(workers): return DataLoader(Base(lambda: 0), num_workers=workers)  # DLL201
TRAIN(Base())
# file: setup.py
entry_points = {"console_scripts": ["score = main:score"]}
## a generator expression uses its items in a later clause
class D(IterableDataset):
    def __init__(self): self.parts = json.load(open("parts.json"))
    def __iter__(self):  # DLL601
        return (it + random.random() for name, rows in self.parts.items() for it in rows)
TRAIN(D())
## a hook may drop what was set by a computed name
class D(Base):
    def __getstate__(self): return {k: v for k, v in vars(self).items() if not k.startswith("step_")}
rows = D()
setattr(rows, "step_" + input(), lambda x: x)
TRAIN(rows)
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_near_misses(sketch):
    check_marks(sketch)


@pytest.mark.parametrize(
    ("flags", "words", "mark"),
    [
        (f"{OFF}; {ON}", "", "  # DLL701"),
        (f"{ON}; {OFF}", "", ""),
        (OFF, "['--no']", ""),
        ("parser.add_argument('--shuffle', default='False', type=lambda it: it == 'True')", "", ""),
    ],
)
def test_shuffling_by_default(flags, words, mark):
    check_marks(SHUFFLE.format(flags, words, mark))


@pytest.mark.parametrize(
    ("use", "value", "is_lost"),
    [
        ("return self.held[-2]", "epoch", True),
        ("return self.held[i % 2]", "epoch", True),
        ("return self.held[i % 2]", "8", False),
        ("return self.held[-1]", "epoch", False),
        ("return self.held[1:]", "epoch", False),
        ("return len(self.held)", "epoch", False),
        ("_, b = self.held; return b", "epoch", False),
    ],
)
def test_an_item_that_the_parent_sets(use, value, is_lost):
    check_marks(ITEM.format(use, value, "  # DLL604" * is_lost))


@pytest.mark.parametrize(
    ("first", "second"),
    [("kept[n : n + 2] = b", "n += 2"), ("kept.append(b)", "kept[-1] = kept[-1].detach()  # DLL402?")],
)
def test_what_takes_nothing_out(first, second):
    check_marks(KEEPING.format(first, second))
