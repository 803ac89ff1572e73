"""Classes and functions that are made, named or called in a roundabout way."""

import pytest
from analysis.sketches import check_marks, sketches

CASES = """
## a singleton by __new__ is set under the guard
class Settings:
    only, size = None, 1
    def __new__(cls):
        if cls.only is None: cls.only = super().__new__(cls)
        return cls.only
class D(Base):
    def __getitem__(self, i): return Settings().size
if __name__ == "__main__":
    Settings().size = 5  # DLL102
TRAIN(D())
## a singleton by __new__ is set at import
class Settings:
    only, size = None, 1
    def __new__(cls):
        if cls.only is None: cls.only = object.__new__(cls)
        return cls.only
class D(Base):
    def __getitem__(self, i): return Settings().size
Settings().size = 5
TRAIN(D())
## what __new__ allocates is initialised
class D:
    def __new__(cls, *given): return super().__new__(cls)
    def __init__(self, step): self.step = step
    def __len__(self): return 9
    def __getitem__(self, i): return i
TRAIN(D(lambda x: x))  # DLL201
## a singleton by its metaclass is set under the guard
class Single(type):
    made = {}
    def __call__(cls, *given, **options):
        if cls not in cls.made: cls.made[cls] = super().__call__(*given, **options)
        return cls.made[cls]
class Settings(metaclass=Single):
    def __init__(self): self.size = 1
class D(Base):
    def __getitem__(self, i): return Settings().size
if __name__ == "__main__":
    Settings().size = 5  # DLL102
TRAIN(D())
## a singleton by its metaclass is only used
class Single(type):
    made = {}
    def __call__(cls, *given, **options):
        if cls not in cls.made: cls.made[cls] = super().__call__(*given, **options)
        return cls.made[cls]
class Settings(metaclass=Single):
    def __init__(self): self.size = 1
class D(Base):
    def __getitem__(self, i): return Settings().size
if __name__ == "__main__":
    print(Settings().size)
TRAIN(D())
## workers are sent a singleton, and ask for it again
class Settings:
    only = None
    def __init__(self): self.size = 1
    @classmethod
    def get(cls):
        if cls.only is None: cls.only = cls()
        return cls.only
class D(Base):
    def __getitem__(self, i): return Settings.get().size
if __name__ == "__main__":
    Settings.get().size = 5  # DLL102
TRAIN(D(Settings.get()))
## workers use the singleton that they are sent
class Settings:
    only = None
    def __init__(self): self.size = 1
    @classmethod
    def get(cls):
        if cls.only is None: cls.only = cls()
        return cls.only
class D(Base):
    def __getitem__(self, i): return Settings.get(), self.held.size
if __name__ == "__main__":
    Settings.get().size = 5
TRAIN(D(Settings.get()))
## a metaclass keeps several singletons
class Single(type):
    made = {}
    def __call__(cls):
        if cls not in cls.made: cls.made[cls] = super().__call__()
        return cls.made[cls]
class Log(metaclass=Single):
    def __init__(self): self.file = open("log", "w")
class Settings(metaclass=Single): pass
Log()
TRAIN(Base(Settings()))
## a metaclass finishes its instances
class Finishing(type):
    def __call__(cls, *given):
        made = type.__call__(cls, *given)
        made.step = lambda x: x  # DLL201
        return made
class D(metaclass=Finishing):
    def __len__(self): return 9
    def __getitem__(self, i): return i
TRAIN(D())
## a dataclass passes keywords to a library's fields
import transformers
@dataclasses.dataclass
class Options(transformers.TrainingArguments):
    rate: float = 0.1
if __name__ == "__main__":
    DataLoader(Base(lambda x: x), num_workers=Options(dataloader_num_workers=0).dataloader_num_workers)
    DataLoader(Base(lambda x: x), num_workers=Options(dataloader_num_workers=2).dataloader_num_workers)  # DLL201
## a decorator forgets to return its class
KNOWN = {}
def register(cls): KNOWN[cls.__name__] = cls
@register
class D(Base): pass  # DLL202
TRAIN(KNOWN["D"]())
## the module takes such a class back
KNOWN = {}
def register(cls): KNOWN[cls.__name__] = cls
@register
class D(Base): pass
globals().update(KNOWN)
TRAIN(KNOWN["D"]())
## a wrapper is given its attributes in a loop
def timed(method):
    def wrapper(*given): return method(*given)
    for name in functools.WRAPPER_ASSIGNMENTS: setattr(wrapper, name, getattr(method, name))
    return wrapper
class D(Base):
    @timed
    def collate(self, batch): return batch
rows = D()
TRAIN(rows, collate_fn=rows.collate)
## a decorated method has the wrapper's name
def timed(method):
    def wrapper(*given): return method(*given)  # DLL202
    return wrapper
class D(Base):
    @timed
    def collate(self, batch): return batch
rows = D()
TRAIN(rows, collate_fn=rows.collate)
## a decorated method keeps its name
def timed(method):
    @functools.wraps(method)
    def wrapper(*given): return method(*given)
    return wrapper
class D(Base):
    @timed
    def collate(self, batch): return batch
rows = D()
TRAIN(rows, collate_fn=rows.collate)
## a decorator that we cannot see may keep the name
import six
def timed(method):
    @six.wraps(method)
    def wrapper(*given): return method(*given)
    return wrapper
class D(Base):
    @timed
    def collate(self, batch): return batch
rows = D()
TRAIN(rows, collate_fn=rows.collate)
## an enum is made by a call
import enum
Split = enum.Enum("split", "train, test")  # DLL202
Kind = enum.Enum("Kind", ["image", "text"])
TRAIN(Base([Split.train, Kind.text]))
## what a lambda captures is not a global
class Settings: size = 1
def build(settings): return DataLoader(Base(), num_workers=2, collate_fn=lambda batch: settings.size)  # DLL201
shared = Settings()
if __name__ == "__main__":
    shared.size = 2
    for batch in build(shared): pass
## a dataset reads as a global what a lambda captures
class Settings: size = 1
shared = Settings()
class D(Base):
    def __getitem__(self, i): return shared.size
def build(settings): return DataLoader(D(), num_workers=2, collate_fn=lambda batch: settings.size)  # DLL201
if __name__ == "__main__":
    shared.size = 2  # DLL102
    for batch in build(shared): pass
## a partial names the parameter of the worker's id
def start(seed, worker): pass
TRAIN(Base(), worker_init_fn=functools.partial(start, seed=1))  # DLL701
## a partial leaves that parameter
def start(seed, worker, rank): pass
TRAIN(Base(), worker_init_fn=functools.partial(start, 1, rank=0))
## the lesser count may be a quotient
TRAIN(Base(), num_workers=min(os.cpu_count() / 2, 8))  # DLL701?
## a quotient is made whole where it is chosen
workers = max(os.cpu_count() / 2, 1)
if not isinstance(workers, int): workers = int(workers)
TRAIN(Base(), num_workers=workers)
## formatting a count, or catching its division, says nothing of it
def build(workers=4, others=4):
    print("%d" % workers)
    try: rounds = 100 // others
    except ZeroDivisionError: pass
    DataLoader(Base(), num_workers=workers, persistent_workers=True)  # DLL701?
    DataLoader(Base(), num_workers=others, persistent_workers=True)  # DLL701?
## a helper returns 0 as its last resort
def count(wanted):
    if wanted > 0: return min(os.cpu_count(), wanted)
    return 0
workers = count(int(input()))
DataLoader(Base(), num_workers=workers, prefetch_factor=4 if workers > 0 else 2)  # DLL701?
DataLoader(Base(), num_workers=workers, prefetch_factor=4 if workers > 0 else None)
if workers: DataLoader(Base(), num_workers=workers, prefetch_factor=4)
## a setting is converted on its way to the loader
def build(settings):
    DataLoader(Base(), num_workers=int(settings.workers), persistent_workers=True)  # DLL701?
    if (workers := int(settings.others)): DataLoader(Base(), num_workers=workers, persistent_workers=True)
    if int(settings.more) > 0: DataLoader(Base(), num_workers=int(settings.more), persistent_workers=True)
## a flag that is left out becomes 0
parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int)
parser.add_argument("--ahead", type=int, default=2)
args = parser.parse_args()
if args.workers is None: args.workers = 0
DataLoader(Base(), num_workers=args.workers, prefetch_factor=args.ahead)  # DLL701?
## a branch adds shuffling beside a sampler
options = {"batch_size": 8}
if torch.cuda.is_available(): options.update(shuffle=True)
DataLoader(Base(), sampler=DistributedSampler(Base()), **options)  # DLL701?
## one test decides on shuffling and on the sampler
options, is_alone = {}, bool(input())
if is_alone: options["shuffle"] = True
DataLoader(Base(), sampler=None if is_alone else DistributedSampler(Base()), **options)
if not is_alone: DataLoader(Base(), sampler=DistributedSampler(Base()), **options)
## another library splits the dataset
import acme
first, second = acme.data.random_split(Base(lambda x: x), [0.9, 0.1])  # DLL201
TRAIN(first)
## a count of 0 has stopped the program before
def build(workers=4, others=4):
    rounds = 100 / (2 * workers)
    DataLoader(Base(), num_workers=workers, persistent_workers=True)
    DataLoader(Base(), num_workers=others, persistent_workers=True)  # DLL701?
## a worker's share is worked out and never used
class S(IterableDataset):
    def __iter__(self):  # DLL601
        info, files = get_worker_info(), os.listdir(".")
        if info is None: mine = files
        else: mine = files[info.id :: info.num_workers]
        yield from files
TRAIN(S())
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_findings(sketch):
    check_marks(sketch)
