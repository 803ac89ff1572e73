"""Hazards that the program undoes, or that lie on a path which it does not take."""

import pytest
from analysis.sketches import check_marks, sketches
from support import lint

CASES = """
## one flag opens a file and drops it
class D(Base):
    def __init__(self, is_hdf5):
        if is_hdf5: self.file = h5py.File("a")
        if is_hdf5: self.file = None
TRAIN(D(input()))
## another flag drops it
class D(Base):
    def __init__(self, is_hdf5, is_lazy):
        if is_hdf5: self.file = h5py.File("a")  # DLL203
        if is_lazy: self.file = None
TRAIN(D(input(), input()))
## a loop over its owners drops it
class D(Base):
    def __init__(self): self.file = h5py.File("a")
parts = [D() for _ in os.listdir(".")]
for part in parts: part.file = None
TRAIN(ConcatDataset(parts))
## a loop over something else drops it
class D(Base):
    def __init__(self): self.file = h5py.File("a")  # DLL203
rows = D()
for name in os.listdir("."): rows.file = None
TRAIN(rows)
## a list has items
names = ["a"]
TRAIN(Base(abs if len(names) > 0 else lambda x: x))
## the end of a path is known
path = os.path.join(input(), "rows.npy")
TRAIN(Base(h5py.File(path) if path.endswith(".h5") else None))
## too little of its end is known
rows, path = Base(), input() + "5"
if path.endswith(".h5"): rows.file = h5py.File(path)  # DLL203
TRAIN(rows)
## the main process keeps its id
class D(Base):
    def __init__(self):
        self.file, self.pid = open("a"), os.getpid()  # DLL203
        self.reopen()
    def reopen(self):
        if self.pid != os.getpid():
            self.file, self.pid = open("a"), os.getpid()
TRAIN(D())
## a stream only counts steps
class S(IterableDataset):
    def __iter__(self):
        while True: yield {}
TRAIN(S())
## a stream fills what it yields
class S(IterableDataset):
    def __iter__(self):  # DLL601
        for number in range(99):
            sample = {}
            sample["number"] = number
            yield sample
TRAIN(S())
## a function chooses to have no init function
def init_for(dataset): return None
TRAIN(Base(), worker_init_fn=init_for(1))
## a function seeds, and spells its None out
def seed_worker(number):
    random.seed(number)
    return None
TRAIN(Base(), worker_init_fn=seed_worker(1))  # DLL701?
## a function that evaluates a name does not mean its own helpers
# start_methods: fork
def on_gpu(path): return Base(torch.ones(1).cuda().cpu())
def padded(rows): return torch.tensor(rows).cuda()  # DLL702
def loader(name): return DataLoader(on_gpu("a"), num_workers=2, collate_fn=eval(name))
for batch in loader(input()): pass
## a loop goes through a dict of loaders
import sys
if __name__ == "__main__":
    rows = Base()
    loaders = {sys.argv[1]: DataLoader(rows, sampler=DistributedSampler(rows))}
    for name, loader in loaders.items():
        for batch in loader: pass
## a strategy is set for a pool, after the workers have started
if __name__ == "__main__":
    for batch in DataLoader(Base(), num_workers=2): pass
    mp.set_sharing_strategy("file_system")
    mp.Pool(2).map(abs, [1])
## a function sets a strategy for its own pool
def scores():
    mp.set_sharing_strategy("file_system")
    return mp.Pool(2).map(abs, [1])
if __name__ == "__main__":
    scores()
    for batch in DataLoader(Base(), num_workers=2): pass
## only a module's classes are chosen from
from inspect import isclass
import losses
classes = dict([(name, getattr(losses, name)) for name in dir(losses) if isclass(getattr(losses, name))])
TRAIN(Base(classes[input()]))
# file: losses.py
import math
class Loss: pass
## the keys of records are no records
class D(Base):
    def __init__(self):
        by_key = {}
        for record in json.load(open("a")): by_key[record["key"]] = 1
        self.rows = sorted(by_key)
    def __getitem__(self, i): return self.rows[i]
TRAIN(D())
## what is made a tensor may be a list
import video
class D(Base):
    def __getitem__(self, i): return video.timestamps(i)
def first(batch): return batch[0]
if __name__ == "__main__":
    kept = []
    for times in DataLoader(D(), num_workers=2, collate_fn=first):
        print(torch.tensor(times))
        kept.append({"times": times})
## a generator hands batches on one by one
if __name__ == "__main__":
    loader = DataLoader(TensorDataset(torch.load("a")), num_workers=2)
    for labels in (batch[0] for batch in loader): print(labels)
    print(sum(batch[0] for batch in loader))
    print(*(batch[0] for batch in loader))  # DLL402?
## results come back from joblib as copies
import joblib
def decode(batch): return "name", batch[0]
if __name__ == "__main__":
    loader = DataLoader(TensorDataset(torch.load("a")), num_workers=2)
    results = joblib.Parallel(4)(joblib.delayed(decode)(batch) for batch in loader)
## a wrapper takes the name of a local function
def twice(function):
    @functools.wraps(function)
    def wrapper(value): return function(function(value))  # DLL202
    return wrapper
def make():
    @twice
    def double(value): return value * 2
    return Base(double)
TRAIN(make())
## a list of modules keeps them
class Apply(torch.nn.Module):
    def __init__(self, function): self.function = function
steps = torch.nn.ModuleList([Apply(lambda x: x)])  # DLL201
TRAIN(Base(steps))
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_only_what_is_left_is_reported(sketch):
    check_marks(sketch)


def test_the_route_ends_at_a_loader_that_has_workers_by_default():
    (finding,) = lint(
        {
            "train.py": """
                import argparse
                from torch.utils.data import DataLoader
                parser = argparse.ArgumentParser()
                parser.add_argument("--workers", type=int, default=0)
                collate = lambda rows: rows
                first = DataLoader(range(9), num_workers=parser.parse_args().workers, collate_fn=collate)
                second = DataLoader(range(9), num_workers=2, collate_fn=collate)
            """
        },
        select=["DLL201"],
    )
    assert finding.related[-1].location.row == 7


def test_a_config_keeps_its_keys_beside_a_value_that_is_not_known():
    files = {
        "run.yaml": "size: 4\ndata:\n  workers: 0\n",
        "train.py": """
            import sys, yaml
            from torch.utils.data import DataLoader
            class Settings(dict):
                __getattr__ = dict.__getitem__
            def wrapped(value):
                if not isinstance(value, dict):
                    return value
                made = Settings()
                for key, item in value.items():
                    made[key] = wrapped(item)
                return made
            settings = wrapped(yaml.safe_load(open("run.yaml")) if sys.stdin.isatty() else sys.modules)
            loader = DataLoader([settings.size], num_workers=2)
        """,
    }
    assert not lint(files, select=["DLL202"])
    assert lint({**files, "train.py": files["train.py"].replace(".size", ".data")}, select=["DLL202"])


@pytest.mark.parametrize(("written", "codes"), [("", []), ("null", ["DLL701"])])
def test_a_blank_in_a_config_is_for_its_user_to_fill_in(written, codes):
    script = """
        import yaml
        from torch.utils.data import DataLoader
        settings = yaml.safe_load(open("run.yaml"))
        loader = DataLoader(range(9), num_workers=settings["num_workers"])
    """
    found = lint({"run.yaml": f"size: 1\nnum_workers: {written}\nrate: 2\n", "train.py": script}, select=["DLL701"])
    assert [it.code for it in found] == codes
    literal = script.replace('num_workers=settings["num_workers"]', "num_workers=None")
    assert lint({"run.yaml": f"num_workers: {written}\n", "train.py": literal}, select=["DLL701"])
