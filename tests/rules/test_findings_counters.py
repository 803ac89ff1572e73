"""Only one round of a loop is run, and a counter must not pass for a constant in it."""

import pytest
from analysis.sketches import check_marks, sketches

DRAWING = """
class D(Base):
    def __getitem__(self, i): return random.random()"""
COUNTING = """
class T:
    def __init__(self): self.epoch = 0
    def advance(self): self.epoch += 1"""

CASES = f"""
## a method counts the epoch that goes into the seed
{DRAWING}
class T:
    def __init__(self): self.epoch = 0
    def step(self): self.epoch += 1
    def run(self):
        loader = DataLoader(D(), num_workers=2)
        while self.epoch < 9:
            torch.manual_seed(7 + self.epoch)
            for b in loader: pass
            self.step()
if __name__ == "__main__": T().run()
## an item of a dict counts it
{DRAWING}
if __name__ == "__main__":
    loader = DataLoader(D(), num_workers=2)
    state = {{"epoch": 0}}
    while state["epoch"] < 9:
        torch.manual_seed(7 + state["epoch"])
        for b in loader: pass
        state["epoch"] += 1
## an unpacking counts it
{DRAWING}
if __name__ == "__main__":
    loader = DataLoader(D(), num_workers=2)
    epoch, step = 0, 0
    while epoch < 9:
        torch.manual_seed(7 + epoch)
        for b in loader: pass
        epoch, step = epoch + 1, 0
## a global counts it
{DRAWING}
EPOCH = 0
def advance():
    global EPOCH
    EPOCH += 1
if __name__ == "__main__":
    loader = DataLoader(D(), num_workers=2)
    while True:
        torch.manual_seed(7 + EPOCH)
        for b in loader: pass
        advance()
## the count may start from a checkpoint
{DRAWING}
if __name__ == "__main__":
    loader = DataLoader(D(), num_workers=2)
    epoch = torch.load("a")["epoch"] if input() else 0
    while epoch < 9:
        torch.manual_seed(7 + epoch)
        for b in loader: pass
        epoch += 1
## the option itself is counted up
{DRAWING}
if __name__ == "__main__":
    p = argparse.ArgumentParser(); p.add_argument("--seed", type=int, default=1); args = p.parse_args()
    loader = DataLoader(D(), num_workers=2)
    for _ in range(9):
        torch.manual_seed(args.seed)
        for b in loader: pass
        args.seed += 1
## the seeds come from an iterator
{DRAWING}
if __name__ == "__main__":
    loader = DataLoader(D(), num_workers=2)
    seeds = iter([1, 2, 3])
    for _ in range(3):
        torch.manual_seed(next(seeds))
        for b in loader: pass
## the seed is the length of a list that grows
{DRAWING}
if __name__ == "__main__":
    loader = DataLoader(D(), num_workers=2)
    history = []
    while True:
        torch.manual_seed(len(history))
        for b in loader: pass
        history.append(1)
## the seed is a library's own count
{DRAWING}
if __name__ == "__main__":
    loader = DataLoader(D(), num_workers=2)
    s = torch.optim.lr_scheduler.StepLR(None, 1)
    while True:
        torch.manual_seed(s.last_epoch)
        for b in loader: pass
        s.step()
## a property and a variable stand between the count and the seed
{DRAWING}
class T:
    def __init__(self): self._done = 0
    @property
    def epoch(self): return self._done
    def advance(self): self._done += 1
    def seed(self):
        value = 5 + self.epoch
        torch.manual_seed(value)
if __name__ == "__main__":
    loader, t = DataLoader(D(), num_workers=2), T()
    while True:
        t.seed()
        for b in loader: pass
        t.advance()
## other things change, and the seed does not
{DRAWING}
def seed_all(seed): torch.manual_seed(seed)  # DLL602
class T:
    def __init__(self, args): self.args, self.step = args, 0
    def one(self, loader, epoch):
        seed_all(self.args.seed)
        for b in loader: self.step += 1
if __name__ == "__main__":
    p = argparse.ArgumentParser(); p.add_argument("--seed", type=int, default=1); args = p.parse_args()
    loader, t = DataLoader(D(), num_workers=2), T(args)
    for epoch in range(9):
        args.lr = epoch
        t.one(loader, epoch)
## each epoch's init function is given the count
{DRAWING}
def init(w, base): random.seed(base + w)
{COUNTING}
    def loader(self): return DataLoader(D(), num_workers=2, worker_init_fn=functools.partial(init, base=self.epoch * 9))
if __name__ == "__main__":
    t = T()
    while True:
        for b in t.loader(): pass
        t.advance()
## a property gives the sampler its epoch
class T:
    def __init__(self): self._done = 0
    @property
    def epoch(self): return self._done
    def advance(self): self._done += 1
    def tell(self, s):
        value = self.epoch
        s.set_epoch(value)
if __name__ == "__main__":
    s = DistributedSampler(Base())
    loader, t = DataLoader(Base(), sampler=s), T()
    while True:
        t.tell(s)
        for b in loader: pass
        t.advance()
## the sampler is told from the second epoch on
{COUNTING}
    def tell(self, s):
        if self.epoch > 0: s.set_epoch(self.epoch)
if __name__ == "__main__":
    s = DistributedSampler(Base())
    loader, t = DataLoader(Base(), sampler=s), T()
    while True:
        t.tell(s)
        for b in loader: pass
        t.advance()
## each epoch's sampler is seeded from the count
{COUNTING}
    def loader(self, d): return DataLoader(d, sampler=DistributedSampler(d, seed=self.epoch))
if __name__ == "__main__":
    t, d = T(), Base()
    while True:
        for b in t.loader(d): pass
        t.advance()
## a loader is built only in a later epoch
{COUNTING}
if __name__ == "__main__":
    t = T()
    while True:
        if t.epoch == 5:
            for b in DataLoader(Base(lambda x: x), num_workers=2): pass  # DLL201
        t.advance()
## a list is emptied after so many batches
class T:
    def __init__(self): self.n, self.kept = 0, []
    def add(self, b):
        self.kept.append(b)
        if self.n == 8:
            self.kept.clear(); self.n = 0
        self.n += 1
class D(Base):
    def __getitem__(self, i): return torch.zeros(2)
if __name__ == "__main__":
    t = T()
    for b in DataLoader(D(), num_workers=2): t.add(b)
## another class's counter of the same name
class Meter:
    def advance(self): self.epoch += 1
class T:
    def __init__(self): self.epoch = 0
if __name__ == "__main__":
    t = T()
    while True:
        if t.epoch == 5:
            for b in DataLoader(Base(lambda x: x), num_workers=2): pass
## a counter that wraps round, and one that its owner counts
class T:
    def __init__(self): self.turn, self.step = 0, 0
    def advance(self): self.turn = self.last = (  # the next
        self.turn + 1) % 8
class Owner:
    def __init__(self): self.state = T()
    def advance(self): self.state.step += 1
if __name__ == "__main__":
    owner = Owner()
    while True:
        if owner.state.turn == 5:
            for b in DataLoader(Base(lambda x: x), num_workers=2): pass  # DLL201
        if owner.state.step == 5:
            for b in DataLoader(Base(lambda x: x), num_workers=2): pass  # DLL201
        owner.advance(); owner.state.advance()
## a comment is no counter
class T:
    def __init__(self): self.epoch = 0  # self.epoch += 1
if __name__ == "__main__":
    t = T()
    while True:
        if t.epoch == 5:
            for b in DataLoader(Base(lambda x: x), num_workers=2): pass
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_counters(sketch):
    check_marks(sketch)
