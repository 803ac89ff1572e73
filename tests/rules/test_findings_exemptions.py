"""Hazards that arise only in cases where the loader has no workers."""

import pytest
from analysis.sketches import check_marks, sketches

PARSE = """parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=4)
options = parser.parse_args()"""
CASES = """
## a flag takes the workers away where a file is kept
PARSE
if options.hdf5: rows, workers = Base(h5py.File("a")), 0
else: rows, workers = Base(), 4
TRAIN(rows, num_workers=workers)
## the same flag is tested again
PARSE
rows = Base(h5py.File("a") if options.format == "hdf5" else None)
if options.format == "hdf5": options.workers = 0
TRAIN(rows, num_workers=options.workers)
## it takes them away in the other case
PARSE
rows = Base()
rows.file = h5py.File("a") if options.hdf5 else None  # DLL203
TRAIN(rows, num_workers=4 if options.hdf5 else 0)
## another flag takes them away
PARSE
rows = Base()
rows.file = h5py.File("a") if options.hdf5 else None  # DLL203
TRAIN(rows, num_workers=0 if options.debug else 4)
## two flags together take them away
PARSE
rows, workers = Base(), 4
rows.file = h5py.File("a") if options.hdf5 else None  # DLL203
if options.hdf5:
    if options.debug: workers = 0
TRAIN(rows, num_workers=workers)
## a lambda is used only without workers
PARSE
TRAIN(Base(), num_workers=options.workers, collate_fn=(lambda rows: rows) if options.workers == 0 else None)
## a file is opened early only without workers
class Rows(Base):
    def __init__(self, lazy): self.file = h5py.File("a") if not lazy else None
PARSE
TRAIN(Rows(lazy=options.workers > 0), num_workers=options.workers)
## samples go to the GPU only without workers
class Rows(Base):
    def __getitem__(self, i): return torch.ones(1).cuda() if self.held else i
PARSE
TRAIN(Rows(options.gpu), num_workers=0 if options.gpu else 4)
## a stream is read only without workers
class Stream(IterableDataset):
    def __iter__(self): yield from range(9)
PARSE
TRAIN(Stream() if options.stream else Base(), num_workers=0 if options.stream else 4)
## spawn is asked for where there is a GPU
a = argparse.ArgumentParser().parse_args()
class D(Base):
    def __getitem__(self, i): return torch.ones(1).cuda() if self.held else i
TRAIN(D(a.gpu), multiprocessing_context="spawn" if a.gpu else None)
## the program asks for it there
a = argparse.ArgumentParser().parse_args()
class D(Base):
    def __getitem__(self, i): return torch.ones(1).cuda() if self.held else i
if __name__ == "__main__":
    if a.gpu: mp.set_start_method("spawn")
TRAIN(D(a.gpu))
## it asks in a `try`
class D(Base):
    def __getitem__(self, i): return torch.ones(1).cuda()
if __name__ == "__main__":
    try: mp.set_start_method("spawn")
    except RuntimeError: pass
TRAIN(D())
## a stream gets one worker
class S(IterableDataset):
    def __iter__(self): yield from range(9)
a = argparse.ArgumentParser().parse_args()
TRAIN(S() if a.s else Base(), num_workers=1 if a.s else 8)
## a stream gets none
class S(IterableDataset):
    def __iter__(self): yield from range(9)
d = S() if input() else Base()
TRAIN(d, num_workers=0 if isinstance(d, IterableDataset) else 8)
## a stream gets one at most
PARSE
class S(IterableDataset):
    def __iter__(self): yield from range(9)
TRAIN(S(), num_workers=min(1, options.workers))
## a stream gets two at most
PARSE
class S(IterableDataset):
    def __iter__(self): yield from range(9)  # DLL601
TRAIN(S(), num_workers=min(2, options.workers))
## workers are refused where a file is kept
PARSE
if options.hdf5 and options.workers > 0: raise ValueError
TRAIN(Base(h5py.File("a") if options.hdf5 else None), num_workers=options.workers)
## they are asserted away
PARSE
rows = Base()
if options.hdf5:
    assert not options.workers
    rows.file = h5py.File("a")
TRAIN(rows, num_workers=options.workers)
## they are refused for another reason
PARSE
rows = Base()
if options.debug and options.workers > 0: raise ValueError
if options.hdf5: rows.file = h5py.File("a")  # DLL203
TRAIN(rows, num_workers=options.workers)
## the refusal is caught
PARSE
rows = Base()
try:
    if options.hdf5 and options.workers > 0: raise ValueError
except ValueError: print("slow")
if options.hdf5: rows.file = h5py.File("a")  # DLL203
TRAIN(rows, num_workers=options.workers)
## they are taken away only if there are some
PARSE
if options.hdf5 and options.workers > 0: options.workers = 0
TRAIN(Base(h5py.File("a") if options.hdf5 else None), num_workers=options.workers)
## the loader with workers is built in the other case
PARSE
rows = Base((lambda x: x) if options.debug else abs)
if __name__ == "__main__":
    loader = DataLoader(rows) if options.debug else DataLoader(rows, num_workers=2)
    for batch in loader: pass
## a default belongs to no case
PARSE
def make(transform=lambda x: x): return Base(transform)  # DLL201
if options.debug: print(make())
if __name__ == "__main__":
    if not options.debug:
        for batch in DataLoader(make(), num_workers=2): pass
## a list is filled between two tests
transforms = []
print(transforms)
if not transforms: transforms.append(lambda x: x)  # DLL201
if __name__ == "__main__":
    if transforms:
        for batch in DataLoader(Base(transforms), num_workers=2): pass
"""


@pytest.mark.parametrize("sketch", sketches(CASES.replace("PARSE", PARSE)))
def test_only_what_can_meet_workers_is_reported(sketch):
    check_marks(sketch)
