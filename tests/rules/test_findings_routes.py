"""Routes to a loader that real projects take, and look-alikes."""

import pytest
from analysis.sketches import check_marks, files_of, sketches
from support import lint

ROUTES = """
## a helper object is changed by a method in another module
from steps import Adding, Reading
adding, reading = Adding(), Reading()
adding.configure()
reading.release()
TRAIN(Base([adding, reading]))
# file: steps.py
class Adding:
    def configure(self): self.step = lambda x: x  # DLL201
class Reading:
    def __init__(self): self.file = h5py.File("a.h5")
    def release(self): self.file = None
## a dataset chosen by name is built empty, and initialised later
import importlib
def make(options):
    return DataLoader(importlib.import_module(options.name).Pairs(), num_workers=2)
# file: pairs.py
class Pairs(Base):
    def initialize(self, options): self.scale = lambda x: x  # DLL201?
## a base class looked up in a dict
class Opened(Base):
    def __init__(self): self.file = open("a.txt")  # DLL203
BASES = {"opened": Opened}
class Chosen(BASES["opened"]): pass
TRAIN(Chosen())
## the keys of a parsed file, and an imported module
import importlib
class Named(Base):
    def __init__(self):
        self.names = json.load(open("a.json")).keys()  # DLL203
        self.backend = importlib.import_module("numpy")  # DLL203
TRAIN(Named())
## a library that we cannot see into is given the loader at import
import engines
engines.Engine().run(DataLoader(Base(), num_workers=2))  # DLL101
## zip under its Python 2 name
try:
    from itertools import izip as zip
except ImportError:
    pass
for pair in zip(DataLoader(Base(), num_workers=2), range(9)): pass  # DLL101
## a count that the script overrides
parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=4)
options = parser.parse_args()
options.workers = 0
for batch in DataLoader(Base(), num_workers=options.workers): pass
## shuffle only on the path that has no sampler
def make(options):
    sampler = DistributedSampler(Base()) if options.distributed else None
    if not options.distributed:
        return DataLoader(Base(), sampler=sampler, shuffle=True)
## a generator is never Sized
from collections.abc import Sized
def make(items):
    if isinstance(items, Sized):
        return DataLoader(Base(items), num_workers=2)
make(x for x in os.listdir())
## tensors that are on a GPU already
TRAIN(TensorDataset(torch.ones(9).cuda()))  # DLL702
## wraps without taking the function's place, and a cached method
def safe(collate):
    @functools.wraps(collate)
    def guarded(batch): return collate(batch)  # DLL202
    return guarded
def stack(batch): return batch
class Cached(Base):
    def __init__(self): self.get = functools.lru_cache(8)(self.__getitem__)  # DLL203
TRAIN(Cached(), collate_fn=safe(stack))
## a generator whose state each worker sets
class Noisy(Base):
    def __init__(self): self.rng = np.random.default_rng(0)
    def __getitem__(self, i): return self.rng.random()
def reseed(_):
    info = get_worker_info()
    info.dataset.rng.bit_generator.state = np.random.default_rng(info.seed).bit_generator.state
TRAIN(Noisy(), worker_init_fn=reseed)
## an evaluation sampler from the training factory, and a loop that skips batches
def make(training):
    sampler = DistributedSampler(Base())
    return DataLoader(Base(), sampler=sampler), sampler
def one_pass(data):
    for batch in data: pass
if __name__ == "__main__":
    (first, sampler), (second, _) = make(training=True), make(training=False)
    batches = iter(first)
    for step in range(100):
        try: next(batches)
        except StopIteration: batches = iter(first)
    for epoch in range(9):
        sampler.set_epoch(epoch)
        one_pass(first)
        one_pass(second)
## records kept as objects
class Example:
    def __init__(self, text): self.text = text
class Examples(Base):
    def __init__(self): self.examples = [Example(row["text"]) for row in json.load(open("a.json"))]  # DLL301?
    def __getitem__(self, i): return self.examples[i].text
TRAIN(Examples())
## set_epoch with a counter that a handler advances
if __name__ == "__main__":
    loader, passes = DataLoader(Base(), sampler=DistributedSampler(Base())), 0
    batches = iter(loader)
    for step in range(1000):
        try: next(batches)
        except StopIteration:
            passes += 1
            loader.sampler.set_epoch(passes)
            batches = iter(loader)
## data that ends up as a tensor, windows of a series, and small arrays beside the files
class Converted(Base):
    def __init__(self):
        self.data = np.load("a.npy")
        self.data = self.data if torch.is_tensor(self.data) else torch.tensor(self.data)
    def __getitem__(self, i): return self.data[i]
class Windows(Base):
    def __init__(self): self.data = pd.read_csv("a.csv")
    def __getitem__(self, i): return self.data.iloc[i : i + 96]
class Posed(Base):
    def __init__(self): self.joints = [np.load(name) for name in os.listdir()]
    def __getitem__(self, i): return Image.open(f"{i}.png"), self.joints[i]
TRAIN(ConcatDataset([Converted(), Windows(), Posed()]))
## a list that is made anew with a loader for each item
if __name__ == "__main__":
    for name in os.listdir():
        kept = []
        for batch in DataLoader(Base(name), num_workers=2): kept.append(batch)
## what serves as a key is no tensor
class D(Base):
    def __getitem__(self, i): return {"id": self.held.look_up(i)}
if __name__ == "__main__":
    kept = []
    for batch in DataLoader(D(unknown()), num_workers=2, batch_size=None):
        scores = {batch["id"]: 1}
        print(np.unique(list(scores.keys())))
        kept.append({"id": batch["id"]})
## a helper builds the loader for each item
def load(name): return DataLoader(Base(name), num_workers=2)
if __name__ == "__main__":
    for name in os.listdir():
        kept = []
        for batch in load(name): kept.append(batch)
## a loader that nothing calls, with no workers by default
def make(dataset, workers=0): return DataLoader(dataset, num_workers=workers, collate_fn=lambda x: x)  # DLL201?
## a class that uses CUDA, with no loader in sight
class Simulated(Base):
    def __getitem__(self, i): return torch.ones(3).cuda()
## a comment that says import
import os  # we import it
TRAIN(Base(lambda x: x))  # DLL201
"""


@pytest.mark.parametrize("sketch", sketches(ROUTES))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)


def test_the_route_of_a_lost_change_names_the_call_that_comes_too_late():
    sketch = """
        class Scaled(Base):
            def __getitem__(self, i): return i * self.held
        def refresh(data): data.held = random.random()
        if __name__ == "__main__":
            data = Scaled(1.0)
            loader = DataLoader(data, num_workers=2)
            for epoch in range(3):
                refresh(data)
                for batch in loader: refresh(data)
        """
    files = files_of(sketch)
    (found,) = lint(files, select=["DLL604"])
    assert found.related[0].location.row == len(files["main.py"].splitlines())
