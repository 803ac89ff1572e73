"""What the parent does in one epoch, and workers meet or miss in the next."""

import pytest
from analysis.sketches import check_marks, sketches

ENDLESS = """
class Endless(DataLoader):
    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.batches = super().__iter__()
    def __iter__(self):
        for _ in range(len(self)): yield next(self.batches)
class D(Base):
    def __getitem__(self, i): return self.held
"""

CASES = f"""
## one iterator serves every epoch
{ENDLESS}
if __name__ == "__main__":
    rows = D(True)
    loader = Endless(rows, num_workers=2)
    for epoch in range(9):
        if epoch == 5: rows.held = False  # DLL604?
        for batch in loader: pass
## a flag picks an ordinary loader for the runs that make the change
{ENDLESS}
if __name__ == "__main__":
    rows, is_changing = D(True), bool(input())
    loader = (DataLoader if is_changing else Endless)(rows, num_workers=2)
    for epoch in range(9):
        if is_changing: rows.held = epoch
        for batch in loader: pass
## the iterator is made again after the change
{ENDLESS}
if __name__ == "__main__":
    rows = D(True)
    loader = Endless(rows, num_workers=2)
    for epoch in range(9):
        if epoch == 5:
            rows.held = False
            loader.batches = loader._get_iterator()
        for batch in loader: pass
## a method undoes the change before the next pass
class D(Base):
    def __getitem__(self, i): return self.held
    def reset(self):
        if self.held is not None: self.held = None
if __name__ == "__main__":
    rows = D()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        rows.reset()
        for batch in loader: pass
        rows.held = lambda: 0
## the parent opens a lazy file after a pass
class D(Base):
    def __getitem__(self, i):
        if self.held is None: self.held = open("a")  # DLL203
        return self.held.read()
if __name__ == "__main__":
    rows = D()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        for batch in loader: pass
        print(rows[0])
## the dataset gets a lambda after a pass
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        for batch in loader: pass
        rows.held = lambda x: x * epoch  # DLL201
## that lambda is gone before the next pass
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        rows.held = None
        for batch in loader: pass
        rows.held = lambda x: x * epoch
## that lambda is gone before the epoch ends
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        for batch in loader: pass
        rows.held = lambda x: x * epoch
        rows.held = None
## persistent workers are sent nothing more
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2, persistent_workers=True)
    for epoch in range(9):
        for batch in loader: pass
        rows.held = lambda x: x * epoch
## each round has a dataset of its own
if __name__ == "__main__":
    for fold in range(9):
        rows = Base()
        for batch in DataLoader(rows, num_workers=2): pass
        rows.held = lambda x: x * fold
## the loop ends with the change
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        for batch in loader: pass
        if input():
            rows.held = lambda x: x * epoch
            break
## only the last epoch makes the change
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        for batch in loader: pass
        if epoch == 8: rows.held = lambda x: x
## a branch that the first epoch skips undoes it
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        if rows.held is not None: rows.held = None
        for batch in loader: pass
        rows.held = lambda x: x
## the workers start once for all steps
if __name__ == "__main__":
    rows, batches = Base(), None
    loader = DataLoader(rows, num_workers=2)
    for step in range(9):
        if batches is None: batches = iter(loader)
        next(batches)
        rows.held = lambda x: x
## the next epoch has another loader
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(9):
        for batch in loader: pass
        rows.held = lambda x: x
        rows = Base()
        loader = DataLoader(rows, num_workers=2)
## workers read only the length of what the parent shuffles
class D(Base):
    def __getitem__(self, i): return i % len(self.held)
class E(Base):
    def __getitem__(self, i): return self.held[i % len(self.held)]
if __name__ == "__main__":
    counted, taken = D(list(range(99))), E(list(range(99)))
    loader = DataLoader(ConcatDataset([counted, taken]), num_workers=2, persistent_workers=True)
    for epoch in range(9):
        random.shuffle(counted.held)
        random.shuffle(taken.held)  # DLL604
        for batch in loader: pass
## a change in the first round comes before the workers
class D(Base):
    def __getitem__(self, i): return self.held, self.resumed, self.second, self.late
if __name__ == "__main__":
    rows, start = D(1), int(input())
    rows.resumed = rows.second = rows.late = 1
    loader = DataLoader(rows, num_workers=2, persistent_workers=True)
    for epoch in range(start, 9):
        if epoch == start: rows.resumed = 2
        if epoch == 0: rows.second = 2  # DLL604
        for batch in loader: pass
        if epoch == start: rows.late = 2  # DLL604
## the first round comes again for each fold
class D(Base):
    def __getitem__(self, i): return self.held
if __name__ == "__main__":
    once, again = D(1), D(1)
    loaders = [DataLoader(it, num_workers=2, persistent_workers=True) for it in (once, again)]
    for epoch in range(9):
        if epoch == 0: once.held = 2
        for batch in loaders[0]: pass
    for fold in range(9):
        for epoch in range(9):
            if epoch == 0: again.held = fold  # DLL604
            for batch in loaders[1]: pass
## there is one epoch
if __name__ == "__main__":
    rows = Base()
    loader = DataLoader(rows, num_workers=2)
    for epoch in range(1):
        for batch in loader: pass
        rows.held = lambda x: x * epoch
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_findings(sketch):
    check_marks(sketch)
