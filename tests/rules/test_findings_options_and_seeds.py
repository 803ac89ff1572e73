"""Options that torch refuses, and seeds that are set again, each beside a case that only looks like one."""

import pytest
from analysis.sketches import check_marks, sketches

CASES = """
## a capped flag can be 0
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.add_argument("--workers", type=int, default=8)
    count = min(parser.parse_args().workers, os.cpu_count())
    for b in DataLoader(Base(), num_workers=count, persistent_workers=True): pass  # DLL701?
    for b in DataLoader(Base(), num_workers=count, persistent_workers=count > 0): pass
## whatever its name
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.add_argument("-j", type=int, default=0)
    DataLoader(Base(), num_workers=min(parser.parse_args().j, os.cpu_count()), persistent_workers=True)  # DLL701
## the number of shards is no flag for workers
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.add_argument("--worker-files", type=int, default=8)
    shards = parser.parse_args().worker_files
    DataLoader(Base(range(shards)), num_workers=min(shards, 4), persistent_workers=True)
## a switch that cannot be turned off, and one that another flag turns off
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--fast", action="store_true", default=True)
    parser.add_argument("--slow", dest="quick", action="store_false")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    DataLoader(Base(None if options.fast else lambda: 0), num_workers=2)
    DataLoader(Base(None if options.quick else lambda: 0), num_workers=2)  # DLL201
## a tensor that is filled from a generator does not keep it
if __name__ == "__main__":
    source = torch.Generator()
    DataLoader(Base(torch.empty(3).uniform_(generator=source)), num_workers=2)
    DataLoader(Base(torch.nn.init.normal_(torch.empty(3), generator=source)), num_workers=2)
## a floor keeps it above 0
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.add_argument("--workers", type=int, default=8)
    count = max(1, min(parser.parse_args().workers, os.cpu_count()))
    for b in DataLoader(Base(), num_workers=count, persistent_workers=True): pass
## the batch size is no flag for workers
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.add_argument("--size", type=int, default=8)
    size = parser.parse_args().size
    for b in DataLoader(Base(), batch_size=size, num_workers=min(size, 4), persistent_workers=True): pass
## nor is it where only a later loader shows that
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.add_argument("--size", type=int, default=8)
    size = parser.parse_args().size
    checks = DataLoader(Base(), num_workers=min(size, 4), persistent_workers=True)
    for b in DataLoader(Base(), batch_size=size): pass
## what a namespace holds takes the place of a default
class Options: count = 2
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.set_defaults(count=0)
    for given in (Options(), argparse.Namespace(count=2)):
        DataLoader(Base(), num_workers=parser.parse_args(namespace=given).count, persistent_workers=True)
## an assignment whose error is expected
if __name__ == "__main__":
    loader = DataLoader(Base(), num_workers=2)
    try: loader.dataset = Base()
    except ValueError: pass
    loader.batch_size = 4  # DLL701
## each trial of a search starts from the same seed
class Noise(Base):
    def __getitem__(self, i): return torch.rand(1)
if __name__ == "__main__":
    loader = DataLoader(Noise(), num_workers=2)
    for trial in range(9):
        torch.manual_seed(0)
        for b in loader: pass
        for epoch in range(20):
            for b in loader: pass
## each epoch restarts a stream of draws
class Crops(IterableDataset):
    def __iter__(self):
        rng = random.Random(7 + get_worker_info().id)  # DLL602?
        while True: yield rng.random()
if __name__ == "__main__":
    loader = DataLoader(Crops(), num_workers=2)
    for epoch in range(9):
        for b in itertools.islice(loader, 4): pass
## an endless stream is started once
class Crops(IterableDataset):
    def __iter__(self):
        rng = random.Random(7 + get_worker_info().id)
        while True: yield rng.random()
if __name__ == "__main__":
    loader = DataLoader(Crops(), num_workers=2)
    while True:
        for b in loader: pass
## the parent gives it the epoch
class Crops(IterableDataset):
    epoch = 0
    def __iter__(self):
        rng = random.Random(100 * self.epoch + get_worker_info().id)
        while True: yield rng.random()
if __name__ == "__main__":
    loader = DataLoader(Crops(), num_workers=2)
    for epoch in range(9):
        loader.dataset.epoch = epoch
        for b in itertools.islice(loader, 4): pass
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_capped_and_restarted(sketch):
    check_marks(sketch)
