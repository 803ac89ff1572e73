"""What a loop sets again, replaces or picks out in each round."""

import pytest
from analysis.sketches import check_marks, sketches

ROUNDS = """
## a loader's generator gets the same seed in each epoch
class Noise(Base):
    def __getitem__(self, i): return np.random.rand()
if __name__ == "__main__":
    data, seeds = Noise(), torch.Generator()
    for epoch in range(3):
        seeds.manual_seed(0)  # DLL602
        for b in DataLoader(data, num_workers=2, generator=seeds): pass
    for epoch in range(3):
        seeds.manual_seed(epoch)
        for b in DataLoader(data, num_workers=2, generator=seeds): pass
    for epoch in range(3):
        torch.manual_seed(0)
        for b in DataLoader(data, num_workers=2, generator=seeds): pass
## a seed after the pass decides the next one, also through the usual init function
class Noise(Base):
    def __getitem__(self, i): return np.random.rand()
def follow(worker): np.random.seed(torch.initial_seed() % 2**32)
if __name__ == "__main__":
    loader = DataLoader(Noise(), num_workers=2, worker_init_fn=follow)
    for epoch in range(3):
        for b in loader: pass
        torch.manual_seed(0)  # DLL602
## unless it is put back, or set only at times
class Noise(Base):
    def __getitem__(self, i): return np.random.rand()
if __name__ == "__main__":
    loader = DataLoader(Noise(), num_workers=2)
    for epoch in range(3):
        for b in loader: pass
        with torch.random.fork_rng(): torch.manual_seed(0)
    for epoch in range(30):
        for b in loader: pass
        if epoch % 10: continue
        torch.manual_seed(0)
## nor does a seed repeat that is made from the last one, or drawn
class Noise(Base):
    def __getitem__(self, i): return np.random.rand()
if __name__ == "__main__":
    seeds = torch.Generator()
    loader, other = DataLoader(Noise(), num_workers=2), DataLoader(Noise(), num_workers=2, generator=seeds)
    for epoch in range(3):
        for b in loader: pass
        torch.manual_seed(torch.initial_seed() + 1)
    for epoch in range(3):
        seeds.manual_seed(int(torch.empty((), dtype=torch.int64).random_().item()))
        for b in other: pass
## a sampler's change after its last index is for the next workers
class Aged(Base):
    def __getitem__(self, i): return self.held
class Ageing:
    def __init__(self, data): self.data = data
    def __iter__(self):
        yield from range(9)
        self.data.held += 1
data = Aged(0)
TRAIN(data, sampler=Ageing(data))
## a wrapper that takes another part in each round makes one pass
class Buckets:
    def __init__(self, order): self.order = order
    def __iter__(self):
        for bucket in range(int(input())):
            yield [it for it in self.order if it % 9 == bucket]
if __name__ == "__main__":
    for b in DataLoader(Base(), batch_sampler=Buckets(torch.utils.data.DistributedSampler(Base()))): pass
## batches are still kept in most rounds, in a list that is handed on, and without some other key
class Named(Base):
    def __getitem__(self, i): return {"image": torch.zeros(3), "name": "a"}
class State:
    def __init__(self, seen): self.seen = seen
if __name__ == "__main__":
    most, whole, state = [], [], State([])
    for step, batch in enumerate(DataLoader(Named(), num_workers=2)):
        if step in range(10, 3000): most.append(batch["image"])  # DLL402?
        state.seen.append(batch["image"])  # DLL402?
        state = State(state.seen)
        batch.pop(input())
        whole.append(batch)  # DLL402?
## unpickling sets the globals behind a test, and pickling only looks at one
TABLE = WORDS = OTHER = None
def load_table():
    global TABLE
    TABLE = input()
def load_words():
    global WORDS
    WORDS = input()
class Restoring(Base):
    def __getstate__(self):
        if OTHER is None: raise ValueError
        return self.__dict__
    def __setstate__(self, state):
        if TABLE is None:
            load_table()
            load_words()
    def __getitem__(self, i): return TABLE, WORDS, OTHER
if __name__ == "__main__":
    load_table()
    load_words()
    OTHER = input()  # DLL102
    for b in DataLoader(Restoring(), num_workers=2): pass
## a column of an HDF5 table is converted to an array
class Column(Base):
    def __init__(self): self.labels = h5py.File("a")["table"]["label"].astype("i8")
TRAIN(Column())
## a fixed table that the index picks from
class Colours(Base):
    def __getitem__(self, i): return np.random.RandomState(0).rand(100)[i]
TRAIN(Colours())
## a wrapper that never ends has the loop over epochs
class Endless:
    def __init__(self, order): self.order = order
    def __iter__(self):
        while True:  # DLL605?
            yield from self.order
class Once(Endless):
    def __iter__(self):
        for index in self.order: yield index
if __name__ == "__main__":
    for b in DataLoader(Base(), sampler=Endless(torch.utils.data.DistributedSampler(Base()))): pass
    batches = iter(DataLoader(Base(), sampler=Once(torch.utils.data.DistributedSampler(Base()))))
    for step in range(100): next(batches)
## batches that are kept in chosen rounds, in an object that is replaced, or without their tensor
class Named(Base):
    def __getitem__(self, i): return {"image": torch.zeros(3), "name": "a"}
class Meter:
    def __init__(self): self.seen = []
if __name__ == "__main__":
    shown, others, names, meter = [], [], [], Meter()
    for step, batch in enumerate(DataLoader(Named(), num_workers=2)):
        image = batch.pop("image")
        names.append(batch)
        if step in (0, 5): shown.append(image)
        if step not in (0, 5): others.append(image)  # DLL402?
        meter.seen.append(image)
        if os.getenv("FLUSH"): meter = Meter()
## the first lines of a file are few
import json
class Head(Base):
    def __init__(self, path): self.items = [json.loads(it) for it in itertools.islice(open(path), 32)]
    def __getitem__(self, i): return self.items[i]["text"]
class Most(Head):
    def __init__(self, path): self.items = [json.loads(it) for it in itertools.islice(open(path), 1000000)]  # DLL301?
TRAIN(Head("a.jsonl"))
TRAIN(Most("a.jsonl"))
## NumPy joins lists of strings as well as tensors
import lab
class Named(Base):
    def __getitem__(self, i): return lab.name(i), lab.label(i)
if __name__ == "__main__":
    names, labels = [], []
    for name, label in DataLoader(Named(), num_workers=2):
        names.append(name)
        labels.append(label)  # DLL402?
    np.concatenate(names), torch.cat(labels)
## a class is told by its text
class Trainer: pass
TRAIN(Base(lambda x: x), num_workers=0 if "Trainer" in str(Trainer) else 2)
## a number divided by another is no batch size
TRAIN(Base())
if __name__ == "__main__":
    DataLoader(Base(), batch_size=64 / torch.cuda.device_count())  # DLL701
"""


@pytest.mark.parametrize("sketch", sketches(ROUNDS))
def test_rounds(sketch):
    check_marks(sketch)
