"""A finding does not depend on the other scripts of a project, nor on which work is saved."""

import random
from dataclasses import FrozenInstanceError

import pytest
from analysis.sketches import analyse, check_marks, files_of, findings, sketches

LIBRARY = """
# file: settings.py
SCALE = 1
# file: parts.py
import settings
class Plain(Base):
    def __getitem__(self, i): return torch.zeros(2) * settings.SCALE
class Noisy(Base):
    def __init__(self, held=None): self.held, self.rng = held, np.random.RandomState(0)
    def __getitem__(self, i): return torch.zeros(2) + self.rng.rand()
class Switched(Base):
    def __init__(self, held=None, keep=False): self.held, self.keep, self.kept = held, keep, {}
    def __getitem__(self, i):
        if self.keep:
            if i not in self.kept: self.kept[i] = np.load(f"{i}.npy")
            return self.kept[i]
        return torch.zeros(2)
class Counter:
    def take(self, batch): self.count = len(batch)
class Keeper:
    def __init__(self): self.kept = []
    def take(self, batch): self.kept.append(batch)
def reseed(worker): get_worker_info().dataset.rng = np.random.RandomState(get_worker_info().seed % 2**32)
def ignore(worker): pass
# file: engine.py
def build(dataset, init): return DataLoader(dataset, num_workers=2, worker_init_fn=init)
def drive(loader, consumer):
    for epoch in range(3):
        for batch in loader: consumer.take(batch)
def launch(function, ranks):
    if ranks * 2 > 2: mp.spawn(_rank, args=(function,))
    else: function()
def _rank(number, function): function()
"""
FIT = "def fit(dataset, init, consumer): drive(build(dataset, init), consumer)\n"
CHOICES = (
    ["Plain({})", "Noisy({})", "Switched({})", "Switched({}, keep=True)"],
    ["None", "None", "[lambda x: x]", "h5py.File('a.h5')"],
    ["None", "reseed", "ignore"],
    ["Counter()", "Counter()", "Keeper()"],
    ["pass", "pass", "settings.SCALE = 2", "mp.set_start_method('fork')"],
    ["fit({}, {}, {})", "drive(build({}, {}), {})"],
    ["main()", "launch(main, torch.cuda.device_count())"],
)


def script(name, dataset, held, init, consumer, setup, use, start):
    return f"""# file: {name}.py
import settings
from engine import build, drive, fit, launch
from parts import Counter, Keeper, Noisy, Plain, Switched, ignore, reseed
def main():
    {setup}
    {use.format(dataset.format(held), init, consumer)}
if __name__ == "__main__": {start}
"""


def project_of(*scripts):
    """`fit` is left out where it is not used, since it would then be judged with any dataset."""
    text = "".join(scripts)
    return LIBRARY + (FIT if "fit(" in text else "") + text


def alarms(scripts):
    found = [one for one in findings(files_of(project_of(*scripts))) if one[3] != "note"]
    return {(file, row, code, method) for file, row, code, _, methods in found for method in methods}


@pytest.mark.parametrize("seed", range(40))
def test_scripts_together_give_what_each_gives_alone(seed):
    draw = random.Random(seed)
    picked, scripts = [draw.choice(options) for options in CHOICES], []
    for number in range(5):
        scripts.append(script(f"run{number}", *picked))
        # Scripts that differ in one thing are the ones that may be mistaken for each other.
        at = draw.randrange(len(CHOICES))
        picked[at] = draw.choice(CHOICES[at])
    assert alarms(scripts) == set().union(*(alarms([one]) for one in scripts))


IMPORTS = """
## a rank is run where the launcher's test is on a setting
from engine import launch
def main(options):
    sampler = DistributedSampler(Base()) if options.distributed else None
    loader = DataLoader(Base(), sampler=sampler)
    for epoch in range(3):  # DLL605
        for batch in loader: model(batch).backward()
if __name__ == "__main__": launch(main, argparse.ArgumentParser().parse_args())
# file: engine.py
def rank(number, function, options): function(options)
def launch(function, options):
    if options.distributed: mp.spawn(rank, args=(function, options))
    else: function(options)
## each script makes its own call to a helper that chooses the start method
from setup import prepare
if __name__ == "__main__": prepare(); DataLoader(Base(), num_workers=2)
# file: second.py
from setup import prepare
def main():
    prepare()
    for batch in DataLoader(Base(lambda: 1), num_workers=2): pass
if __name__ == "__main__": main()
# file: setup.py
def prepare(): mp.set_start_method("fork")
## an assignment and a default of an imported module are made when they are needed
from parts import Scaled
TRAIN(Scaled())
# file: parts.py
UNUSED = lambda x: x
STEPS = [lambda x: x]  # DLL201
class Scaled(Base):
    FACTOR = 2
    def __init__(self, steps=STEPS, scale=lambda x, by=FACTOR: x * by):  # DLL201
        self.steps, self.scale = steps, scale
## a registry that waits is still filled
from parts import STEPS
TRAIN(Base(STEPS))
# file: parts.py
STEPS = []
def register(step): STEPS.append(step)
register(lambda x: x)  # DLL201
## a default for what a helper gave
from parts import nothing, none_at_all
def build(count):
    if count is None: count = 2
    return count
if __name__ == "__main__":
    DataLoader(Base(lambda: 1), num_workers=build(nothing()))  # DLL201
    DataLoader(Base(lambda: 2), num_workers=build(none_at_all()))
# file: parts.py
def nothing(): return None
def none_at_all(): return 0
## a map-style dataset is no stream
def main(dataset):
    step = (lambda x: x) if isinstance(dataset, IterableDataset) else None
    for batch in DataLoader(dataset, num_workers=2, collate_fn=step): pass
if __name__ == "__main__": main(Base())
## what is called is not a module
import importlib
def find(name):
    module = importlib.import_module(name)
    return getattr(module, name, None) or module
TRAIN(Base(), collate_fn=functools.partial(find(input())))
## an assignment of an imported module does not see what happens after the import
import parts
parts.OPTIONS["step"] = lambda x: x
TRAIN(Base(parts.STEP))
# file: parts.py
OPTIONS = {"step": None}
STEP = OPTIONS["step"]
## a default keeps the value that its name had then
from parts import Stepped
TRAIN(Stepped())
# file: parts.py
class Stepped(Base):
    step = None
    def __init__(self, held=step): self.held = held
    step = staticmethod(lambda x: x)
## a property of an imported module can be given a setter
import parts
TRAIN(Base([parts.size, lambda: 1]))  # DLL201
# file: parts.py
from elsewhere import prop
@prop
def size(): return 1
@size.setter
def size(value): pass
## a decorator from a star import fills its registry
from parts import Doubled
from registry import STEPS
TRAIN(Doubled(STEPS))
# file: parts.py
from registry import *
class Doubled(Base): pass
@register
def double(x): return x * 2
# file: registry.py
STEPS = []
def register(step):
    STEPS.append(lambda x: step(x))  # DLL201
    return step
## a class body that iterates a loader is run at import
def first(): return next(iter(DataLoader(Base(), num_workers=2)))
class Defaults:
    batch = first()  # DLL101
## a long table is made when a worker is sent it
from parts import TABLE
TRAIN(Base(TABLE))
# file: parts.py
TABLE = [
    LONG,
    lambda x: x,  # DLL201
]
## a long table that is a registry is still filled
import parts
TRAIN(Base(parts.TABLE))
# file: parts.py
TABLE = [LONG]
def register(step): TABLE.append(step)
register(lambda x: x)  # DLL201
""".replace("LONG", ", ".join(f"str({number})" for number in range(50)))

NOT_ALIKE = """
## a flag chooses whether a helper keeps a batch
from log import Log, record
def main():
    log = Log()
    for batch in DataLoader(Pairs(), num_workers=2): record(log, batch, False)
    for batch in DataLoader(Pairs(), num_workers=2): record(log, batch, False)
    for batch in DataLoader(Pairs(), num_workers=2): record(log, batch, True)
class Pairs(Base):
    def __getitem__(self, i): return torch.zeros(2)
if __name__ == "__main__": main()
# file: log.py
class Log:
    def __init__(self): self.kept = []
def record(log, batch, keep):
    if keep: log.kept.append(batch)  # DLL402?
## a later script leaves out the reseeding
from parts import Noisy, build, reseed
if __name__ == "__main__": next(iter(build(Noisy(), reseed)))
# file: second.py
from parts import Noisy, build
if __name__ == "__main__": next(iter(build(Noisy())))
# file: parts.py
class Noisy(Base):
    def __init__(self): self.rng = np.random.RandomState(0)  # DLL602
    def __getitem__(self, i): return self.rng.rand()
def reseed(worker): get_worker_info().dataset.rng = np.random.RandomState(get_worker_info().seed % 2**32)
def build(dataset, init=None): return DataLoader(dataset, num_workers=2, worker_init_fn=init)
## a worker reads a flag with getattr
from parts import Noisy, build
if __name__ == "__main__": next(iter(build(Noisy(False))))
# file: second.py
from parts import Noisy, build
if __name__ == "__main__": next(iter(build(Noisy(True))))
# file: parts.py
class Noisy(Base):
    def __init__(self, augment):
        self.augment = augment
        self.rng = np.random.RandomState(0)  # DLL602
    def __getitem__(self, i): return self.rng.rand() if getattr(self, "augment") else 0
def build(dataset): return DataLoader(dataset, num_workers=2)
## a launcher sets a global in each rank
import engine
def main():
    sampler = DistributedSampler(Base()) if engine.DISTRIBUTED else None
    loader = DataLoader(Base(), sampler=sampler)
    for epoch in range(3):  # DLL605
        for batch in loader: model(batch).backward()
if __name__ == "__main__": engine.launch(main, torch.cuda.device_count())
# file: engine.py
DISTRIBUTED = False
def rank(number, function):
    global DISTRIBUTED
    DISTRIBUTED = True
    function()
def launch(function, ranks):
    if ranks * 2 > 2: mp.spawn(rank, args=(function,))
    else: function()
## a dataset is changed between two loaders
class Noisy(Base):
    def __init__(self):
        self.augment = False
        self.rng = np.random.RandomState(0)  # DLL602
    def __getitem__(self, i): return self.rng.rand() if self.augment else 0
if __name__ == "__main__":
    dataset = Noisy()
    next(iter(DataLoader(dataset, num_workers=2)))
    dataset.augment = True
    next(iter(DataLoader(dataset, num_workers=2)))
## two loaders of one dataset collate in their own ways
def on_device(samples): return torch.stack(samples).cuda()  # DLL702
class Pairs(Base):
    def __getitem__(self, i): return torch.zeros(2)
if __name__ == "__main__":
    dataset = Pairs()
    next(iter(DataLoader(dataset, num_workers=2, batch_size=2)))
    next(iter(DataLoader(dataset, num_workers=2, batch_size=2, collate_fn=on_device)))
"""


@pytest.mark.parametrize("reference", ["0", "1"])
@pytest.mark.parametrize("sketch", sketches(IMPORTS))
def test_what_imports_do(sketch, reference, monkeypatch):
    monkeypatch.setenv("DLLINT_REFERENCE", reference)
    check_marks(sketch)


@pytest.mark.parametrize("sketch", sketches(NOT_ALIKE))
def test_work_that_only_looks_like_a_repeat(sketch):
    check_marks(sketch)


@pytest.mark.parametrize("members", [5, 150])
def test_an_annotation_stands_for_its_class(members):
    methods = "".join(f"    def method{number}(self): pass\n" for number in range(members))
    holder = f"class Holder:\n    def __init__(self): self.step = lambda x: x  # DLL201?\n{methods}"
    check_marks(holder + "def build(holder: Holder): return DataLoader(Base(holder), num_workers=2)\n")


def test_the_facts_of_a_run_cannot_be_changed():
    (run,) = analyse("TRAIN(Base())").runs
    for record, field in ((run, "loaders"), (run.loaders[0], "sent"), (run.loaders[0].work, "events")):
        assert isinstance(getattr(record, field), tuple)
        with pytest.raises(FrozenInstanceError):
            setattr(record, field, [])
