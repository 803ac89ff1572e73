"""What the rules on silently wrong data report, and where they stay quiet."""

import pytest
from analysis.sketches import check_marks, sketches

STREAM = """
class Stream(IterableDataset):
    def __init__(self): self.source = open_stream()
    def __iter__(self):{}
        {}
TRAIN(Stream())
"""
UNDIVIDED = [
    "yield from range(100)",
    "return iter([1, 2, 3])",
    "for line in open('a.txt'): yield line",
    "order = list(range(100)); random.shuffle(order); yield from order",
    "print(get_worker_info().id); yield from range(100)",
    "for i in range(torch.distributed.get_rank(), 100, 8): yield i",
    "for i in range(100): yield i + random.random()",
]
DIVIDED = [
    "info = get_worker_info(); yield from range(info.id, 100, info.num_workers)",
    "info = get_worker_info(); return itertools.islice(range(100), info.id, None, info.num_workers)",
    "info = get_worker_info(); yield from os.listdir()[info.id :: info.num_workers]",
    "yield from (i for i in range(100) if i % 2 == get_worker_info().id)",
    "yield from (i for i in range(100) if not (i - get_worker_info().id) % 2)",
    "while True: yield random.random()",
    "for _ in range(100): yield torch.rand(3)",
    "return (random.random() for _ in range(100))",
    "while more(): yield random.random()",
    "yield from self.source",
    "raise NotImplementedError",
]

STREAMS = """
## one worker at most
class Stream(IterableDataset):
    def __iter__(self): yield from range(100)
def load(workers):
    if workers > 1: workers = 1
    return DataLoader(Stream(), num_workers=workers)
DataLoader(Stream(), num_workers=1)
## divided by worker_init_fn
class Stream(IterableDataset):
    start = 0
    def __iter__(self): yield from range(self.start, 100, 2)
def divide(worker): get_worker_info().dataset.start = worker
TRAIN(Stream(), worker_init_fn=divide)
## an init function that cannot be seen may divide it
import lab
class Stream(IterableDataset):
    def __iter__(self): yield from range(100)
TRAIN(Stream(), worker_init_fn=lab.Sharding().prepare)
## a method for dividing it that nothing calls, and a comment that says it should
class Stream(IterableDataset):
    def __iter__(self): yield from range(100)  # DLL601
    def divide(self): return get_worker_info().id  # by worker_id
TRAIN(Stream())
## a base that cannot be seen may call that method
import lab
class Stream(lab.Divisible, IterableDataset):
    def __iter__(self): yield from range(100)
    def divide(self): return get_worker_info().id
TRAIN(Stream())
## with no loader in sight, only a call of get_worker_info may divide it
# file: told.py
class Told(IterableDataset):
    def __iter__(self): yield from range(self.start, 100)
def divide(worker): get_worker_info().dataset.start = worker
# file: untold.py
class Untold(IterableDataset):
    "Ought to use get_worker_info()."
    def __iter__(self): yield from range(100)  # DLL601?
## what a test shows to be an iterable dataset may divide itself, though its items name files
import catalogue
class Mapped(IterableDataset):
    def __init__(self, source): self.source = source
    def __iter__(self):
        for record in self.source: yield open(record).read()
source = catalogue.get("train")
if __name__ == "__main__" and isinstance(source, IterableDataset): list(DataLoader(Mapped(source), num_workers=2))
## a test's own stream says nothing of the wrapper
class Mapped(IterableDataset):
    def __init__(self, source): self.source = source
    def __iter__(self): yield from self.source
# file: tests/test_mapped.py
from main import Mapped
class Ones(IterableDataset):
    def __iter__(self): yield from [1, 1]
def test_one(): next(iter(DataLoader(Mapped(Ones()), num_workers=2)))
## what a source is called plays no part
# file: plain.py
class Plain(IterableDataset):
    def __iter__(self): yield from os.listdir(self.dataset_stream)  # DLL601?
# file: opened.py
class Opened(IterableDataset):
    def __init__(self, sources): self.sources = sources
    def __iter__(self):  # DLL601?
        for source in self.sources: yield from open(source)
# file: given.py
class Given(IterableDataset):
    def __init__(self, names): self.names = names
    def __iter__(self): yield from self.names
# file: made.py
import lab
class Made(IterableDataset):
    def __iter__(self): yield from lab.load_items()
## workers take turns from one counter, or only count with it
class Turns(IterableDataset):
    def __init__(self): self.next = mp.Value("i", 0)
    def __iter__(self):
        while (turn := self.next.value) < 100:
            self.next.value += 1
            yield turn
class Counts(IterableDataset):
    def __init__(self): self.served = mp.Value("i", 0)
    def __iter__(self):  # DLL601
        for i in range(100):
            self.served.value += 1
            yield i
TRAIN(Turns())
TRAIN(Counts())
## workers take from one queue
class Stream(IterableDataset):
    def __init__(self): self.jobs = mp.Queue()
    def __iter__(self):
        while True: yield self.jobs.get()
TRAIN(Stream())
"""

SEEDS = """
## a generator made in the parent
class Noisy(Base):
    def __init__(self):
        self.rng = np.random.default_rng()  # DLL602
        self.for_splitting = np.random.default_rng(0)
    def __getitem__(self, i): return self.rng.random()
TRAIN(Noisy())
## global generators, and seeds from the index or the system
class Noisy(Base):
    def __getitem__(self, i):
        return random.random(), np.random.rand(), torch.rand(1), random.Random(i).random(), random.Random().random()
TRAIN(Noisy())
## under spawn, a module's generator repeats only if it is seeded
# start_methods: spawn
SEEDED = random.Random(0)  # DLL602
UNSEEDED = random.Random()
class Noisy(Base):
    def __getitem__(self, i): return SEEDED.random(), UNSEEDED.random()
TRAIN(Noisy())
## reseeded in each worker, in place or anew
class Noisy(Base):
    def __init__(self): self.first, self.second = random.Random(0), random.Random(0)
    def __getitem__(self, i): return self.first.random(), self.second.random()
def reseed(worker):
    info = get_worker_info()
    info.dataset.first.seed(info.seed)
    info.dataset.second = random.Random(info.seed)
TRAIN(Noisy(), worker_init_fn=reseed)
## replaced on first use
class Noisy(Base):
    def __getitem__(self, i):
        if is_new_process(): self.held = random.Random(get_worker_info().seed)
        return self.held.random()
TRAIN(Noisy(random.Random(0)))
## one persistent worker, and an init function that cannot be seen
import lab
class Noisy(Base):
    def __getitem__(self, i): return self.held.random()
TRAIN(Noisy(random.Random(0)), num_workers=1, persistent_workers=True)
TRAIN(Noisy(random.Random(0)), worker_init_fn=lab.Seeding().prepare)
## with no loader in sight, a method for reseeding is taken to be used
class Careless(Base):
    def __init__(self): self.rng = random.Random(0)  # DLL602?
    def __getitem__(self, i): return self.rng.random()
class Careful(Base):
    def __init__(self): self.rng = random.Random(0)
    def __getitem__(self, i): return self.rng.random()
    def reseed(self, seed): self.rng.seed(seed)
## a stream of draws from one seed
class Stream(IterableDataset):
    def __iter__(self):
        rng = random.Random(0)  # DLL602
        while True: yield rng.random()
TRAIN(Stream())
## reseeding misses a dataset inside a Subset
class Noisy(Base):
    def __init__(self): self.rng = random.Random(0)  # DLL602
    def __getitem__(self, i): return self.rng.random()
def reseed(worker): get_worker_info().dataset.rng = random.Random(get_worker_info().seed)
TRAIN(Subset(Noisy(), [0, 1]), worker_init_fn=reseed)
## a constant seed, and the worker's id
def reseed(worker):
    np.random.seed(0)  # DLL602
    random.seed(worker)  # DLL602?
    torch.manual_seed(torch.initial_seed() + 1)
class Noisy(Base):
    def __getitem__(self, i): return np.random.rand(), random.random()
TRAIN(Noisy(), worker_init_fn=reseed)
## the worker's id, where another generator has the worker's seed
def reseed(worker):
    random.seed(worker)
    torch.manual_seed(torch.initial_seed() + 1)
class Noisy(Base):
    def __getitem__(self, i): return random.random(), torch.rand(1)
TRAIN(Noisy(), worker_init_fn=reseed)
## the worker's id, where another generator still varies
def reseed(worker): random.seed(worker)
class Noisy(Base):
    def __getitem__(self, i): return random.random(), np.random.rand()
TRAIN(Noisy(), worker_init_fn=reseed)
## a shared tensor changed in place, and a memo
WINDOWS = {}
class Limited(Base):
    def __init__(self):
        self.limit = torch.ones(1)
        self.limit.share_memory_()
    def __getitem__(self, i):
        if (key := str(i % 2)) not in WINDOWS: WINDOWS[key] = torch.ones(3)
        return self.limit * WINDOWS[key]
if __name__ == "__main__":
    data = Limited()
    for batch in DataLoader(data, num_workers=2): data.limit += 1
    print(WINDOWS)
## the worker's id serves persistent workers, and evaluation
def reseed(worker): random.seed(worker)
class Noisy(Base):
    def __getitem__(self, i): return random.random()
TRAIN(Noisy(), worker_init_fn=reseed, persistent_workers=True)
if __name__ == "__main__":
    held_out = DataLoader(Noisy(), num_workers=2, worker_init_fn=reseed)
    for epoch in range(3):
        for batch in DataLoader(Base()): model(batch).backward()
        for batch in held_out: model(batch)
## the worker's id, in a loader that trains without shuffling, beside the word epoch
def reseed(worker): random.seed(worker)  # DLL602? in every epoch
class Noisy(Base):
    def __getitem__(self, i): return random.random()
TRAIN(Noisy(), worker_init_fn=reseed, shuffle=False)
## the worker's id with a count that the parent advances after each pass
class Noisy(Base):
    def __getitem__(self, i): return random.random()
def reseed(worker): random.seed(worker + 100 * get_worker_info().dataset.held)
if __name__ == "__main__":
    data = Noisy(0)
    loader = DataLoader(data, num_workers=2, worker_init_fn=reseed)
    for turn in range(3):
        for batch in loader: pass
        data.held += 1
## a method's name does not say whether it reseeds
class Named(Base):
    def __init__(self): self.rng = random.Random(0)  # DLL602?
    def __getitem__(self, i): return self.rng.random()
    def seed_of_worker(self): return 0
class Unnamed(Base):
    def __init__(self): self.rng = random.Random(0)
    def __getitem__(self, i): return self.rng.random()
    def restart(self, number): self.rng = random.Random(number)
## a stored method under the name of its module, and one that is stored and not used
class Noisy(Base):
    def __init__(self):
        self.random = argparse.Namespace()
        self.random.rand = np.random.rand  # DLL602
        self.spare = random.random
    def __getitem__(self, i): return self.random.rand(), r.random()
import random as r
TRAIN(Noisy())
## a draw that makes the sample, after a return in its loop
class Noisy(Base):
    def __init__(self): self.rng = random.Random(0)  # DLL602
    def __getitem__(self, i):
        for attempt in range(3):
            if i < 0: return 0
            return self.rng.randrange(100)
TRAIN(Noisy())
## made alike for each sample
class Noisy(Base):
    def __getitem__(self, i):
        unseeded = torch.Generator()  # DLL602
        per_worker = random.Random(get_worker_info().seed)  # DLL602
        return torch.rand(1, generator=unseeded), per_worker.random()
TRAIN(Noisy())
## a stored method of the global generator
class Noisy(Base):
    def __init__(self): self.draw = np.random.rand  # DLL602
    def __getitem__(self, i): return self.draw()
TRAIN(Noisy())
## the parent seeds each epoch alike
class Noisy(Base):
    def __getitem__(self, i): return random.random()
if __name__ == "__main__":
    loader = DataLoader(Noisy(), num_workers=2)
    for turn in range(3):
        torch.manual_seed(0)  # DLL602
        for batch in loader: pass
    for epoch in range(3):
        torch.manual_seed(epoch)
        for batch in loader: pass
## a generator that only picks a sample to retry
class Retrying(Base):
    def __init__(self): self.first, self.second = random.Random(42), random.Random(42)
    def read(self, i):
        while True:
            sample = decode(i)
            if sample is not None: return sample
            i = self.first.randrange(100)
    def __getitem__(self, i):
        try: return self.read(i)
        except OSError: return self.read(self.second.randrange(100))
TRAIN(Retrying())
## a generator given as random_state to a class chosen by name
import importlib
STATE = np.random.RandomState(47)  # DLL602
def make(name): return getattr(importlib.import_module("steps"), name)(random_state=STATE)
class Volumes(Base):
    def __getitem__(self, i): return self.held(i)
TRAIN(Volumes(make(input())))
## workers that divide a stream must shuffle it alike
class Stream(IterableDataset):
    def __iter__(self):
        order, info = list(range(100)), get_worker_info()
        random.Random(0).shuffle(order)
        yield from order[info.id :: info.num_workers]
TRAIN(Stream())
"""

SEEDING = """
import transformers
from torchvision import transforms
def seed_all(seed): random.seed(seed)
class Noisy(Base):
    def __init__(self, seed=7): self.seed, self.ready, self.flip = seed, False, transforms.RandomHorizontalFlip()
    def __getitem__(self, i):
        {}
        return {}
TRAIN(Noisy())
"""
PER_ITEM = [
    ("random.seed(self.seed)  # DLL602?", "random.random()"),
    ("torch.manual_seed(0)  # DLL602?", "self.flip(i)"),
    ("torch.manual_seed(0)  # DLL602?", "torch.empty(3).uniform_()"),
    ("transformers.set_seed(0)  # DLL602?", "np.random.rand()"),
    ("rng = np.random.default_rng(self.seed)  # DLL602?", "rng.random()"),
    ("np.random.seed(get_worker_info().id)  # DLL602", "np.random.rand()"),
    ("np.random.seed(int(time.time()) % 1000)  # DLL602", "np.random.rand()"),
    ("if not self.ready: random.seed(0); self.ready = True  # DLL602", "random.random()"),
    ("if not self.ready: random.seed(get_worker_info().id); self.ready = True  # DLL602?", "random.random()"),
    ("if not self.ready: random.seed(get_worker_info().seed); self.ready = True", "random.random()"),
    ("if not hasattr(self, 'rng'): self.rng = random.Random(get_worker_info().seed)", "self.rng.random()"),
    ("random.seed(self.seed + i)", "random.random()"),
    ("random.seed(self.seed)", "np.random.rand()"),
    ("random.seed()", "random.random()"),
    ("seed_all(np.random.randint(100))", "random.random()"),
    ("random.seed(time.time())", "random.random()"),
    ("random.seed(int(time.time() * 1e6))", "random.random()"),
    ("random.seed(int(time.time() + os.getpid()))", "random.random()"),
    ("random.seed(int(time.time()) + i)", "random.random()"),
    ("if is_pinned(): random.seed(0)", "random.random()"),
    ("state = random.getstate(); random.seed(0); fixed = random.random(); random.setstate(state)", "fixed"),
    ("rng = np.random.default_rng(1234)", "i @ rng.normal(size=(8, 2))"),
    ("rng = np.random.default_rng(self.seed)", "rng.permutation(784)"),
]

DIVIDED_STREAM = """
class Stream(IterableDataset):
    def __init__(self): self.seed, self.epoch = 7, 0
    def __iter__(self):
        info = get_worker_info()
        share, buffer = os.listdir()[info.id :: info.num_workers], []
        {}
        for name in share:
            {}
if __name__ == "__main__":
    stream = Stream()
    loader = DataLoader(stream, num_workers=2, persistent_workers={})
    for epoch in range(3):
        stream.epoch = epoch
        for batch in loader: pass
"""
NOISE = "yield name, rng.random()"
IN_STREAMS = [
    ("rng = random.Random(self.seed)  # DLL602", NOISE, False),
    ("rng = random.Random(self.seed + self.epoch + torch.distributed.get_rank())  # DLL602", NOISE, False),
    ("random.seed(self.seed)  # DLL602", "yield name, random.random()", False),
    ("rng = random.Random(0)  # DLL602", "rows = read(name); rng.shuffle(rows); yield from rows[:4]", False),
    ("rng = random.Random(info.seed)  # DLL602?", NOISE, True),
    ("rng = random.Random(info.seed)", NOISE, False),
    ("rng = random.Random(self.seed + info.id)", NOISE, False),
    ("rng = random.Random(0)", "rows = read(name); rng.shuffle(rows); yield from rows", False),
    ("rng = random.Random(0)", "buffer.append(name); yield buffer.pop(rng.randrange(len(buffer)))", False),
    ("rng = random.Random(0)", "at = rng.randrange(9); yield buffer[at]; buffer[at] = name", False),
    ("pass", "yield random.Random(name).random()", False),
]

FRAMEWORKS = """
## Lightning's hooks and callbacks change the dataset
import lightning as L
class Staged(Base):
    def __init__(self): self.first = self.second = self.third = self.fourth = 0
    def __getitem__(self, i): return self.first, self.second, self.third, self.fourth
class Data(L.LightningDataModule):
    def setup(self, stage): self.data = Staged()
    def train_dataloader(self): return DataLoader(self.data, num_workers=2, persistent_workers=True)
class Harder(L.Callback):
    def on_train_epoch_start(self, trainer, module):
        trainer.datamodule.data.first = trainer.current_epoch  # DLL604
    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        trainer.train_dataloader.dataset.second += 1  # DLL604?
class Model(L.LightningModule):
    def on_train_epoch_end(self):
        self.trainer.train_dataloader.dataset.third += 1  # DLL604
    def on_fit_start(self):
        self.trainer.datamodule.data.fourth = 1
if __name__ == "__main__":
    L.Trainer(callbacks=[Harder()]).fit(Model(), datamodule=Data())
## a loader that Lightning builds again, a single epoch, and workers that restart
import lightning as L
class Scaled(Base):
    def __getitem__(self, i): return self.held
class Model(L.LightningModule):
    def __init__(self, lasting):
        self.data, self.lasting = Scaled(0), lasting
    def train_dataloader(self): return DataLoader(self.data, num_workers=2, persistent_workers=self.lasting)
    def on_train_epoch_end(self): self.data.held += 1
if __name__ == "__main__":
    L.Trainer(reload_dataloaders_every_n_epochs=1).fit(Model(True))
    L.Trainer(max_epochs=1).fit(Model(True))
    L.Trainer().fit(Model(False))
## reloading hands back the same loader
import lightning as L
class Scaled(Base):
    def __getitem__(self, i): return self.held
class Model(L.LightningModule):
    def setup(self, stage): self.loader = DataLoader(Scaled(0), num_workers=2, persistent_workers=True)
    def train_dataloader(self): return self.loader
    def on_train_epoch_end(self): self.loader.dataset.held += 1  # DLL604
if __name__ == "__main__":
    L.Trainer(reload_dataloaders_every_n_epochs=1).fit(Model())
## a hook reads what workers counted
import lightning as L
class Counting(Base):
    def __getitem__(self, i): self.held += 1  # DLL604
class Model(L.LightningModule):
    def on_train_epoch_end(self): print(self.trainer.train_dataloader.dataset.held)
if __name__ == "__main__":
    L.Trainer().fit(Model(), DataLoader(Counting(0), num_workers=2))
## a callback of transformers, added as a class
from transformers import Trainer, TrainerCallback, TrainingArguments
class Scaled(Base):
    def __getitem__(self, i): return self.held
class Harder(TrainerCallback):
    def on_epoch_begin(self, args, state, control, train_dataloader=None, **kwargs):
        train_dataloader.dataset.held = state.epoch  # DLL604
if __name__ == "__main__":
    settings = TrainingArguments(dataloader_num_workers=2, dataloader_persistent_workers=True)
    trainer = Trainer(None, settings, train_dataset=Scaled(0))
    trainer.add_callback(Harder)
    trainer.train()
## a flag keeps the workers, unless the change is made only without it
class Staged(Base):
    def __getitem__(self, i): return self.first, self.second
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--keep", action="store_true")
    args, data = parser.parse_args(), Staged()
    data.first = data.second = 0
    loader = DataLoader(data, num_workers=2, persistent_workers=args.keep)
    for epoch in range(3):
        data.first = epoch  # DLL604? once it is turned on
        if not args.keep: data.second = epoch
        for batch in loader: pass
## one worker, with a generator that is made or seeded for each epoch
class Noisy(Base):
    def __getitem__(self, i): return self.held.random()
if __name__ == "__main__":
    stale = Noisy(random.Random(0))  # DLL602
    fresh = Noisy(random.Random(0))
    for epoch in range(3):
        fresh.held.seed(epoch)
        for batch in DataLoader(stale, num_workers=1): pass
        for batch in DataLoader(fresh, num_workers=1): pass
        for batch in DataLoader(Noisy(random.Random(epoch)), num_workers=1): pass
"""

HANDLES = """
## forked workers share an offset
# start_methods: fork
class Records(Base):
    def __init__(self):
        self.file = open("a", "rb")  # DLL603
        self.positioned, self.log, self.hdf5 = open("b", "rb"), open("log", "a"), h5py.File("a.h5")
    def __getitem__(self, i):
        print(i, file=self.log)
        return self.file.read(8), os.pread(self.positioned.fileno(), 8, i), self.hdf5["x"][i]
TRAIN(Records())
## a global archive is never pickled, and is shared by several workers only
MANY = zipfile.ZipFile("a.zip")  # DLL603
ONE = zipfile.ZipFile("b.zip")
class First(Base):
    def __getitem__(self, i): return MANY.read(str(i))
class Second(Base):
    def __getitem__(self, i): return ONE.read(str(i))
TRAIN(First())
TRAIN(Second(), num_workers=1)
## where it cannot be pickled either, that is the finding
class Records(Base):
    def __init__(self): self.file = open("a", "rb")  # DLL203
    def __getitem__(self, i): return self.file.read(8)
TRAIN(Records())
## reopened in each process
# start_methods: fork
class Records(Base):
    def __init__(self): self.file, self.pid = open("a", "rb"), os.getpid()
    def __getitem__(self, i):
        if self.pid != os.getpid(): self.file, self.pid = open("a", "rb"), os.getpid()
        return self.file.read(8)
TRAIN(Records())
"""

STATE = """
class Staged(Base):
    def __init__(self): self.level, self.unread, self.pool, self.shared = 0, 0, [1], mp.Value("i", 0)
    @property
    def stage(self): return self.shared.value
    @stage.setter
    def stage(self, stage): self.shared.value = stage
    def __getitem__(self, i): return self.level, self.pool[i], self.stage
if __name__ == "__main__":
    data = Staged()
    loader = DataLoader(data, num_workers=2, persistent_workers={})
    for epoch in range(3):
        {}
        for batch in loader:
            {}
"""
CHANGES = [
    (True, "data.level = epoch  # DLL604", "pass"),
    (True, "data.pool.append(epoch)  # DLL604", "pass"),
    (False, "pass", "data.level += 1  # DLL604?"),
    (False, "data.level = epoch", "pass"),
    (True, "pass", "data.level = 1  # DLL604?"),
    (True, "data.unread = epoch", "pass"),
    (True, "data.stage = epoch", "data.stage = 0"),
]

WORKER_STATE = """
## the parent reads what workers wrote
class Counting(Base):
    def __init__(self): self.served, self.bad, self.unread, self.table = 0, [], 0, None
    def __getitem__(self, i):
        self.served += 1  # DLL604
        self.bad.append(i)  # DLL604
        self.unread += 1
        if self.table is None: self.table = make_table()
        return i
data = Counting()
TRAIN(data)
    print(data.served, data.bad, data.table)
## only a test of that very place makes a write lazy, or a memo
class Watching(Base):
    def __init__(self): self.top, self.last, self.sizes, self.skip, self.table = None, 0, {}, set(), None
    def fill(self): self.table = make_table()
    def __getitem__(self, i):
        if hasattr(i, "item"): self.last = now()  # DLL604
        if self.top is None or i > self.top: self.top = i  # DLL604
        if i not in self.skip: self.sizes[i] = 1  # DLL604
        if not self.table: self.fill()
data = Watching()
TRAIN(data)
    print(data.top, data.last, data.sizes, data.table)
## a memo behind an early return, and a list that the parent only empties
class Looking(Base):
    def __init__(self): self.known, self.bad = {}, []
    def __getitem__(self, i):
        self.bad.append(i)
        if i % 2 in self.known: return 0
        self.known[i % 2] = 1
data = Looking()
TRAIN(data)
    print(data.known)
    (data.bad) . clear()
## a stream counts its own epochs
class Stream(IterableDataset):
    def __init__(self): self.passes = 0
    def __iter__(self):
        self.passes += 1  # DLL604
        yield from range(self.passes, 100)
TRAIN(Stream(), num_workers=1)
## a persistent worker can count epochs
class Stream(IterableDataset):
    def __init__(self): self.passes = 0
    def __iter__(self):
        self.passes += 1
        yield from range(self.passes, 100)
TRAIN(Stream(), num_workers=1, persistent_workers=True)
## a change between two passes, and one before the first
class Scaled(Base):
    def __getitem__(self, i): return i * self.held
if __name__ == "__main__":
    data = Scaled()
    loader = DataLoader(data, num_workers=2, persistent_workers=True)
    data.held = 1
    for step, batch in enumerate(loader): pass
    data.held = 2  # DLL604
    for batch in loader: pass
## the parent runs the same code
class Counting(Base):
    def __getitem__(self, i): self.held += 1
data = Counting(0)
TRAIN(data)
    data[0]
    print(data.held)
"""

EPOCHS = """
def validate(loader):
    for batch in loader: pass
def fit_and_eval(loader):
    for batch in loader: pass
def run_test_round(loader):
    for batch in loader: model(batch).backward()
def endless(loader):
    for batch in loader: yield batch
class Staged(Base):
    def set_epoch(self, epoch): self.held = epoch
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=1)
    data, sampler = Staged(), DistributedSampler(Base(){0})
    loader = DataLoader(data, {2})
    for turn in {3}:{1}
        {4}
"""
BATCHED = "batch_sampler=BatchSampler(sampler, 8, False)"
DIRECT, THRICE, ERROR, WARNING = "sampler=sampler", "range(3)", "  # DLL605", "  # DLL605?"
LEARN = "for batch in loader: model(batch).backward()"
SAMPLING = [
    ("", ERROR, DIRECT, THRICE, LEARN),
    ("", ERROR, BATCHED, THRICE, LEARN),
    ("", ERROR, DIRECT, THRICE, "for batch in endless(loader): torch.optim.SGD([]).step()"),
    ("", ERROR, DIRECT, THRICE, "run_test_round(loader)"),
    ("", ERROR, DIRECT, "range(parser.parse_args().rounds)", LEARN),
    ("", ERROR, DIRECT, "[0.1, 0.01]", LEARN),
    ("", ERROR, DIRECT, "schedule()", LEARN),
    ("", WARNING, DIRECT, THRICE, "fit_and_eval(loader)"),
    ("", WARNING, DIRECT, THRICE, "sampler.set_epoch(0); list(loader)"),
    ("", WARNING, DIRECT, THRICE, "data.set_epoch(turn); list(loader)"),
    ("", WARNING, BATCHED, THRICE, "loader.sampler.set_epoch(turn); list(loader)"),
    ("", "", DIRECT, THRICE, "loader.sampler.set_epoch(turn); list(loader)"),
    ("", "", DIRECT, "[0, 1]", "sampler.set_epoch(turn); list(loader)"),
    ("", "", DIRECT, THRICE, "sampler.epoch = turn; list(loader)"),
    ("", "", DIRECT, THRICE, "validate(loader)"),
    ("", "", DIRECT, THRICE, "run_test_round(DataLoader(Base())); fit_and_eval(loader)"),
    ("", "", DIRECT, THRICE, "run_test_round(loader); break"),
    ("", "", DIRECT, "[loader, DataLoader(Base())]", "run_test_round(turn)"),
    ("", "", DIRECT, "endless(loader)", "turn.backward()"),
    ("", "", DIRECT, "range(1)", LEARN),
    (", shuffle=False", "", DIRECT, THRICE, LEARN),
]


@pytest.mark.parametrize("sketch", sketches(STREAMS + SEEDS + FRAMEWORKS + HANDLES + WORKER_STATE))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)


@pytest.mark.parametrize("body", UNDIVIDED + DIVIDED)
def test_streams(body):
    check_marks(STREAM.format("  # DLL601" if body in UNDIVIDED else "", body))


@pytest.mark.parametrize("parts", CHANGES, ids=str)
def test_changes_in_the_parent(parts):
    check_marks(STATE.format(*parts))


@pytest.mark.parametrize("parts", SAMPLING, ids=str)
def test_distributed_samplers(parts):
    check_marks(EPOCHS.format(*parts))


@pytest.mark.parametrize("parts", PER_ITEM, ids=str)
def test_seeding_for_each_item(parts):
    check_marks(SEEDING.format(*parts))


@pytest.mark.parametrize("parts", IN_STREAMS, ids=str)
def test_seeding_in_a_divided_stream(parts):
    check_marks(DIVIDED_STREAM.format(*parts))
