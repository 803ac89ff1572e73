"""Ways in which programs really avoid a fault, each beside the fault itself."""

import pytest
from analysis.sketches import check_marks, sketches

CURES = """
## a generator that a context manager seeds for each sample
@contextlib.contextmanager
def seeded(rng, seed):
    rng.seed(seed)
    yield
class Masks(Base):
    def __init__(self): self.rng = np.random.RandomState()
    def __getitem__(self, i):
        with seeded(self.rng, i): return self.rng.rand()
TRAIN(Masks())
## a generator that unpickling renews is still copied by fork
class Noise(Base):
    def __init__(self): self.rng = np.random.RandomState()  # DLL602
    def __setstate__(self, state): self.rng = np.random.RandomState()
    def __getitem__(self, i): return self.rng.rand()
TRAIN(Noise())
## and by nothing else
# start_methods: spawn
class Noise(Base):
    def __init__(self): self.rng = np.random.RandomState()
    def __setstate__(self, state): self.rng = np.random.RandomState()
    def __getitem__(self, i): return self.rng.rand()
TRAIN(Noise())
## no workers where there is a GPU
class Placed(Base):
    def __getitem__(self, i): return torch.ones(2).to(self.held)
has_gpu = torch.cuda.is_available()
device = torch.device("cuda" if has_gpu else "cpu")
DataLoader(Placed(device), num_workers=0 if has_gpu else 2)
DataLoader(Placed(device), num_workers=0 if device.type == "cuda" else 2)
DataLoader(Placed(device), num_workers=2 if device.type == "cpu" else 0)
## workers only where there is one
class Placed(Base):
    def __getitem__(self, i): return torch.ones(2).to(self.held)  # DLL702
has_gpu = torch.cuda.is_available()
DataLoader(Placed("cuda" if has_gpu else "cpu"), num_workers=2 if has_gpu else 0)
## a GPU by its number, and a framework's device
from accelerate import Accelerator
class ByRank(Base):
    def __getitem__(self, i): return torch.ones(2).to(self.held)  # DLL702
class ByFramework(Base):
    def __getitem__(self, i): return torch.ones(2).to(self.held)  # DLL702
class OnCpu(Base):
    def __getitem__(self, i): return torch.ones(2).to(self.held)
DataLoader(ByRank(torch.distributed.get_rank()), num_workers=2)
DataLoader(ByFramework(Accelerator().device), num_workers=2)
DataLoader(OnCpu(Accelerator(cpu=True).device), num_workers=2)
## another logger under the guard, and a value that is handed on through the environment
import logging
log, root, split = logging.getLogger("a"), os.getenv("ROOT", "."), os.getenv("SPLIT", "train")
class Files(Base):
    def __getitem__(self, i): return log.debug("reading"), root, split
if __name__ == "__main__":
    log = logging.getLogger("b")
    os.environ["ROOT"] = root = "/mnt"
    split = "test"  # DLL102
TRAIN(Files())
## a sampler that is made for each epoch, with that as its seed
if __name__ == "__main__":
    data = Base()
    for epoch in range(3):
        for batch in DataLoader(data, sampler=DistributedSampler(data, seed=epoch)): pass
## a subclass of dict that evicts
class Popping(collections.OrderedDict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        if len(self) > 8: self.popitem(last=False)
class Deleting(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        if len(self) > 8: del self[next(iter(self))]
class Cached(Base):
    def __getitem__(self, i):
        if i not in self.held: self.held[i] = np.load(f"{i}.npy")
        return self.held[i]
TRAIN(ConcatDataset([Cached(Popping()), Cached(Deleting())]))
## loaded data that goes into the dataset's own records, or into a copy
class Own(Base):
    def __getitem__(self, i):
        item = self.held[i]
        item["image"] = Image.open(item["path"]).convert("RGB")  # DLL302?
        item["label"] = torch.tensor(item["label"])
        return item
class Copied(Base):
    def __getitem__(self, i):
        item = copy.deepcopy(self.held[i])
        item["image"] = Image.open(item["path"]).convert("RGB")
        return item
listed = [{"path": name} for name in os.listdir()]
TRAIN(ConcatDataset([Own(json.load(open("a.json"))), Copied(json.load(open("b.json"))), Copied(listed)]))
## persistent workers that are ended, if there are any
class Scaled(Base):
    def __getitem__(self, i): return self.held
if __name__ == "__main__":
    data = Scaled(0)
    loader = DataLoader(data, num_workers=2, persistent_workers=True)
    for epoch in range(3):
        data.held = epoch
        if loader._iterator is not None: loader._iterator = None
        for batch in loader: pass
## a value that comes with each index
class Scaled(Base):
    def __getitem__(self, key):
        self.held, i = key
        return self.held
if __name__ == "__main__":
    data = Scaled(0)
    loader = DataLoader(data, num_workers=2, persistent_workers=True)
    for epoch in range(3):
        data.held = epoch
        for batch in loader: pass
## an array on shared memory stays shared under fork, and is copied by pickling
class Weighted(Base):
    def __init__(self): self.weights = np.frombuffer(mp.RawArray("d", 9))
    def __getitem__(self, i): return self.weights[i]
if __name__ == "__main__":
    forked, spawned = Weighted(), Weighted()
    first = DataLoader(forked, num_workers=2, persistent_workers=True, multiprocessing_context="fork")
    second = DataLoader(spawned, num_workers=2, persistent_workers=True, multiprocessing_context="spawn")
    for epoch in range(3):
        forked.weights[:] = epoch
        spawned.weights[:] = epoch  # DLL604
        for batches in zip(first, second): pass
## a wrapper that divides a stream again, unless that may have left it to the wrapper
class Shares(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        yield from range(info.id, 99, info.num_workers)
class Optional(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        yield from range(info.id, 99, info.num_workers) if os.getenv("DIVIDE") else range(99)
class Sliced(IterableDataset):
    def __init__(self, inner): self.inner = inner
    def __iter__(self):
        info = get_worker_info()
        return itertools.islice(self.inner, info.id, None, info.num_workers)  # DLL601
class IfAsked(Sliced):
    def __iter__(self):
        info, items = get_worker_info(), iter(self.inner)
        if os.getenv("DIVIDE"): items = itertools.islice(items, info.id, None, info.num_workers)
        yield from items
class Fine(Sliced):
    def __iter__(self):
        info = get_worker_info()
        return itertools.islice(self.inner, info.id, None, info.num_workers)
for stream in (Sliced(Shares()), IfAsked(Shares()), Fine(Optional())): DataLoader(stream, num_workers=2)
## a copy of the options, made before a file is put on them
if __name__ == "__main__":
    args = argparse.Namespace(size=2)
    data = ConcatDataset([Base(copy.deepcopy(args)), Base(copy.copy(args))])
    args.log = open("log.txt", "w")
TRAIN(data)
## a lambda that is popped, and one that stays
kept = [lambda x: x, abs]  # DLL201
dropped = [abs, lambda x: x]
kept.pop()
dropped.pop()
TRAIN(Base([kept, dropped]))
## a file that the parent closes
file = None
def opened():
    global file
    if file is None or file.closed: file = open("a.bin", "rb")
    return file
class Rows(Base):
    def __init__(self): opened().close()
    def __getitem__(self, i): return opened().read(1)
TRAIN(Rows())
## a global that is put back, and one that only may be
flip, crop = True, True
class Rows(Base):
    def __getitem__(self, i): return flip, crop
if __name__ == "__main__":
    flip = False
    crop = False  # DLL102
    flip = True
    if os.getenv("CROP"): crop = True
TRAIN(Rows())
## an error that a context manager catches, and one that a handler raises again
class Skipped(Exception):
    def __init__(self, path, why): pass
class Fatal(Exception):  # DLL502
    def __init__(self, path, why): pass
@contextlib.contextmanager
def skipping():
    try: yield
    except Skipped: pass
class Rows(Base):
    def __getitem__(self, i):
        with skipping():
            if i == 3: raise Skipped(i, "short")
        try:
            if i == 4: raise Fatal(i, "damaged")
        except Fatal as error: raise error
TRAIN(Rows())
## a lazy file that a pass without workers opens in the parent
class Rows(Base):
    def __getitem__(self, i):
        if self.held is None: self.held = h5py.File("a.h5")  # DLL203
        return self.held["x"][i]
if __name__ == "__main__":
    train, val = random_split(Rows(), [0.9, 0.1])
    for batch in DataLoader(val): pass
TRAIN(train)
## but not a pass over another dataset, or in another branch
class Rows(Base):
    def __getitem__(self, i):
        if self.held is None: self.held = h5py.File("a.h5")
        return self.held["x"][i]
if __name__ == "__main__":
    data = Rows()
    for batch in DataLoader(Rows()): pass
    if os.getenv("DEBUG"):
        for batch in DataLoader(data): pass
    else:
        for batch in DataLoader(data, num_workers=2): pass
## a collate function that is looked up by an unknown name is no dataset class
# start_methods: fork
# file: parts.py
class Stored(Base):
    def __init__(self, rows): self.env = lmdb.open("a")
def pad(rows): return rows
# file: main.py
import parts
TRAIN(Base(), collate_fn=getattr(parts, os.getenv("COLLATE")))
## handles that each forked process forgets
files = {}
os.register_at_fork(after_in_child=files.clear)
def opened():
    if "a" not in files: files["a"] = open("a.bin", "rb")
    return files["a"]
class Rows(Base):
    def __init__(self): self.header = opened().read(4)
    def __getitem__(self, i): return opened().read(1)
TRAIN(Rows())
## a column of text by attribute, and not of labels
class Texts(Base):
    def __init__(self): self.texts = pd.read_csv("a.csv").text.tolist()  # DLL301?
    def __getitem__(self, i): return self.texts[i].lower()
class Labels(Base):
    def __init__(self): self.labels = pd.read_csv("a.csv").label.tolist()
    def __getitem__(self, i): return self.labels[i]
TRAIN(ConcatDataset([Texts(), Labels()]))
## a list of records that is itself the dataset, and not one of paths
records = [json.loads(line) for line in open("a.jsonl")]  # DLL301?
paths = open("paths.txt").read().split()
def load(names): return [np.load(name) for name in names]
DataLoader(paths, num_workers=2, collate_fn=load)
TRAIN(records)
## samples that a loop would take from a dataset, were it a list of datasets
class Scenes(Base):
    def __getitem__(self, i): return {"pose": np.load("poses.npy")[i]}
scenes = Scenes()
TRAIN(scenes if os.getenv("ONE") else next(iter(scenes)))
"""


@pytest.mark.parametrize("sketch", sketches(CURES))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)
