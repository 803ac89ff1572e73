"""Other ways to spell a fault, or its cure."""

import pytest
from analysis.sketches import check_marks, sketches

CASES = """
## a dataclass keeps part of the batch
@dataclasses.dataclass
class R:
    y: object
class D(Base):
    def __getitem__(self, i): return torch.zeros(2), torch.zeros(2)
if __name__ == "__main__":
    out = []
    for x, y in DataLoader(D(), num_workers=2): out.append(R(y))  # DLL402?
## so does a named tuple
R = collections.namedtuple("R", "y z")
class D(Base):
    def __getitem__(self, i): return torch.zeros(2), torch.zeros(2)
if __name__ == "__main__":
    out = []
    for x, y in DataLoader(D(), num_workers=2): out.append(R(y, 1))  # DLL402?
## `__missing__` fills a cache
class C(dict):
    def __missing__(self, i):
        self[i] = x = np.load(f"{i}.npy")  # DLL302?
        return x
class D(Base):
    def __init__(self): self.c = C()
    def __getitem__(self, i): return self.c[i]
TRAIN(D())
## a transform in a list is replaced between epochs
from torchvision.transforms import Compose, Resize
class D(Base):
    def __getitem__(self, i): return self.held(i)
if __name__ == "__main__":
    d = D(Compose([Resize(4)])); loader = DataLoader(d, num_workers=2, persistent_workers=True)
    for e in range(9):
        d.held.transforms[0] = Resize(e)  # DLL604
        for b in loader: pass
## so is the item that workers take
class D(Base):
    def __getitem__(self, i): return self.held[0]
if __name__ == "__main__":
    d = D([1, 2]); loader = DataLoader(d, num_workers=2, persistent_workers=True)
    for e in range(9):
        d.held[0] = e  # DLL604
        for b in loader: pass
## they take another item
class D(Base):
    def __getitem__(self, i): return self.held[0]
if __name__ == "__main__":
    d = D([1, 2]); loader = DataLoader(d, num_workers=2, persistent_workers=True)
    for e in range(9):
        d.held[1] = e
        for b in loader: pass
## a flag leaves shuffling on beside a sampler
if __name__ == "__main__":
    p = argparse.ArgumentParser(); p.add_argument("--no-shuffle", dest="shuffle", action="store_false")
    a = p.parse_args()
    DataLoader(Base(), shuffle=a.shuffle, sampler=DistributedSampler(Base()))  # DLL701
## a stray comma makes the count a tuple
if __name__ == "__main__":
    n = 4,
    DataLoader(Base(), num_workers=n)  # DLL701
## a worker casts to a CUDA type
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
class D(Base):
    def __getitem__(self, i): return torch.zeros(1).type(Tensor)  # DLL702
TRAIN(D())
## the type follows where the tensor is already
class D(Base):
    def __getitem__(self, i):
        x = torch.zeros(1)
        kind = torch.cuda.FloatTensor if x.is_cuda else torch.FloatTensor
        return x.type(kind)
TRAIN(D())
## a worker multiplies by a CUDA tensor
class D(Base):
    def __getitem__(self, i): return torch.zeros(1) * self.held  # DLL702
if __name__ == "__main__":
    for b in DataLoader(D(torch.ones(1, device="cuda")), num_workers=2): pass
## a worker moves a tensor to a model's weights
class Net(torch.nn.Module): pass
class D(Base):
    def __getitem__(self, i): return torch.zeros(1).to(next(self.held.parameters()).device)  # DLL702
if __name__ == "__main__":
    for b in DataLoader(D(Net().cuda()), num_workers=2): pass
## a worker falls back to the CPU
class D(Base):
    def __getitem__(self, i):
        try: return torch.zeros(2).cuda()
        except RuntimeError: return torch.zeros(2)
TRAIN(D())
## a function returns at once in a child
import sys
def main():
    if __name__ != "__main__": return
    for b in DataLoader(Base(), num_workers=2): pass
main()
## each worker advances its generator by its seed
def init(w): get_worker_info().dataset.rng.bit_generator.advance(get_worker_info().seed)
class D(Base):
    def __init__(self): self.rng = np.random.default_rng(0)
    def __getitem__(self, i): return self.rng.random()
TRAIN(D(), worker_init_fn=init)
## each worker initialises its generator again
def init(w): get_worker_info().dataset.rng.__init__(get_worker_info().seed)
class D(Base):
    def __init__(self): self.rng = random.Random(0)
    def __getitem__(self, i): return self.rng.random()
TRAIN(D(), worker_init_fn=init)
## a library's function sets the epoch
import acme
if __name__ == "__main__":
    s = DistributedSampler(Base()); loader = DataLoader(Base(), sampler=s)
    for e in range(9):
        acme.set_sampler_epoch(loader, e)
        for b in loader: pass
## a library is handed `set_epoch`
import acme
if __name__ == "__main__":
    s = DistributedSampler(Base()); loader = DataLoader(Base(), sampler=s)
    bus = acme.Bus(); bus.on("epoch", s.set_epoch)
    for e in range(9):
        bus.fire("epoch", e)
        for b in loader: pass
## a subclass of Thread goes through the loader
class Ahead(threading.Thread):
    def __init__(self, source):
        super().__init__()
        self.source = source
    def run(self):
        for batch in self.source: pass
Ahead(DataLoader(Base(), num_workers=2)).start()  # DLL101
## a stream takes its header in the first round
class Rows(IterableDataset):
    def __iter__(self):  # DLL601
        for at, line in enumerate(open("rows.csv")):
            if at == 0:
                columns = line.split(",")
                continue
            yield dict(zip(columns, line.split(",")))
TRAIN(Rows())
## an attribute is set by a computed name
rows = Base()
setattr(rows, input(), lambda x: x)  # DLL201
TRAIN(rows)
## a dataset keeps what a pool has yet to give
class D(Base):
    def __init__(self):
        self.coming = mp.Pool(2).map_async(abs, [1])  # DLL203
TRAIN(D())
## a flag gives the whole name of a module
import importlib
parser = argparse.ArgumentParser()
parser.add_argument("--config", default="settings.small")
TRAIN(Base(importlib.import_module(parser.parse_args().config).step))
# file: settings/small.py
step = lambda x: x  # DLL201
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_spellings(sketch):
    check_marks(sketch)
