"""What a program takes out of a container, or puts back, before it can do harm."""

import pytest
from analysis.sketches import check_marks, sketches

CASES = """
## a loop blanks every handle of a dict
class D(Base):
    def __init__(self):
        self.fs = {p: h5py.File(p) for p in os.listdir("a")}
        for p in self.fs: self.fs[p] = None
TRAIN(D())
## it blanks only some
class D(Base):
    def __init__(self):
        self.fs = {p: h5py.File(p) for p in os.listdir("a")}  # DLL203
        for p in self.fs:
            if input(): self.fs[p] = None
TRAIN(D())
## a loop replaces every handle of a list
class D(Base):
    def __init__(self):
        self.fs = [h5py.File(p) for p in os.listdir("a")]
        for i in range(len(self.fs)): self.fs[i] = len(self.fs[i])
TRAIN(D())
## a loop pops them all
class D(Base):
    def __init__(self):
        self.fs = [h5py.File(p) for p in os.listdir("a")]
        while self.fs: self.fs.pop().close()
TRAIN(D())
## it may stop early
class D(Base):
    def __init__(self):
        self.fs = [h5py.File(p) for p in os.listdir("a")]  # DLL203
        while self.fs:
            self.fs.pop().close()
            if input(): break
TRAIN(D())
## a lambda is removed from a list
t = [lambda x: x, abs]
t.remove(t[0])
TRAIN(Base(t))
## it is deleted by its place
t = [lambda x: x, abs]
del t[0]
TRAIN(Base(t))
## it is replaced, counting from the end
t = [abs, lambda x: x]
t[-1] = abs
TRAIN(Base(t))
## only the last few batches stay
class D(Base):
    def __getitem__(self, i): return torch.zeros(2)
if __name__ == "__main__":
    kept = []
    for b in DataLoader(D(), num_workers=2):
        kept.append(b)
        kept[:] = kept[-4:]
## a copy takes the place of the batch
class D(Base):
    def __getitem__(self, i): return torch.zeros(2)
if __name__ == "__main__":
    kept = []
    for b in DataLoader(D(), num_workers=2):
        kept.append(b)
        kept[-1] = kept[-1].clone()
## a heap keeps the best few
import heapq
class D(Base):
    def __getitem__(self, i): return torch.zeros(2)
if __name__ == "__main__":
    kept = []
    for b in DataLoader(D(), num_workers=2):
        kept.append((1, b))
        if len(kept) > 4: heapq.heappop(kept)
## a mode is changed only while the parent takes a sample
class D(Base):
    def __getitem__(self, i): return self.held
if __name__ == "__main__":
    d = D(True); loader = DataLoader(d, num_workers=2)
    for step, b in enumerate(loader):
        if step % 100 == 0:
            d.held = False
            x = d[0]
            d.held = True
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_removals(sketch):
    check_marks(sketch)
