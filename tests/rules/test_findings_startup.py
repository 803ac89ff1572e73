"""What the rules on start-up, pickling and exceptions report, and where they stay quiet."""

import pytest
from analysis.sketches import check_marks, sketches
from support import lint, notebook

GUARDS = """
## a loop at import
for batch in DataLoader(Base(), num_workers=2): pass  # DLL101
## the top-level call is the culprit
def main(): next(iter(DataLoader(Base(), num_workers=2)))
main()  # DLL101
## only built, without workers, or forked
len(DataLoader(Base(), num_workers=2))
for batch in DataLoader(Base()): pass
for batch in DataLoader(Base(), num_workers=2, multiprocessing_context="fork"): pass
## a package's entry point
# file: tool/__main__.py
for batch in DataLoader(Base(), num_workers=2): pass
## a script is one in whatever folder
# file: tests/check.py
for batch in DataLoader(Base(), num_workers=2): pass  # DLL101
## any test of the module's name that a child fails is a guard
def work(): list(map(print, DataLoader(Base(), num_workers=2)))
STARTED = __name__ == "__main__"
if STARTED: work()
if __name__ in ("__main__", "__console__"): work()
if __name__ != "__mp_main__": work()
if not __name__ == "__main__": pass
else: work()
## a test that a child passes too is none
def work(): list(map(print, DataLoader(Base(), num_workers=2)))
if __name__ in ("__main__", "__mp_main__"): work()  # DLL101
## a flag that is only named like a process's is no guard
daemon = os.path.exists("pid")
if not daemon:
    for batch in DataLoader(Base(), num_workers=2): pass  # DLL101
## the process's identity, asked in a helper or before an early return
def is_first(): return mp.current_process().name == "MainProcess"
def work():
    if not is_first(): return
    for batch in DataLoader(Base(), num_workers=2): pass
work()
## a value that is asserted to be the default, and a table that workers fill on demand
RATE, WIDTH, TABLES = 16, 2, {}
def fill(size): TABLES[size] = torch.ones(size)
def table(size):
    if size not in TABLES: fill(size)
    return TABLES[size]
class Sized(Base):
    def __getitem__(self, i): return RATE, WIDTH, table(3)
if __name__ == "__main__":
    RATE = int(input())
    WIDTH = int(input())  # DLL102
    assert RATE == 16 and WIDTH == 3
    fill(3)
TRAIN(Sized())
## a guard of another spelling
import multiprocessing
if multiprocessing.parent_process() is None:
    for batch in DataLoader(Base(), num_workers=2): pass
## a pool
with mp.Pool(2) as pool: pool.map(abs, [1])  # DLL101
## mp.spawn, even where fork is the default
# start_methods: fork
def rank(number): pass
mp.spawn(rank, nprocs=2)  # DLL101
## an imported module's work is outside the importer's guard
import job
if __name__ == "__main__": print(job)
# file: job.py
for batch in DataLoader(Base(), num_workers=2): pass  # DLL101
## a class under the guard
if __name__ == "__main__":
    class Late(Base): pass  # DLL102
    DataLoader(Late(), num_workers=2)
## a global under the guard
class Scaled(Base):
    def __getitem__(self, i): return i * scale
if __name__ == "__main__":
    scale = 2  # DLL102
TRAIN(Scaled())
## an import under the guard, which is harmless only where it repeats one
import math
class Rounded(Base):
    def __getitem__(self, i): return math.floor(i), cmath.sqrt(i)
if __name__ == "__main__":
    import math
    import cmath  # DLL102
TRAIN(Rounded())
## a function under the guard is the culprit, and not what it reads
if __name__ == "__main__":
    size = 2
    def collate(samples): return samples[:size]  # DLL102
TRAIN(Base(), collate_fn=collate)
## a default that main replaces, and a table that it fills
SIZE, NAMES = 1, {}
class Sized(Base):
    def __getitem__(self, i): return SIZE, NAMES[i]
def configure():
    global SIZE
    SIZE = 2  # DLL102
    for i in range(1000): NAMES[i] = str(i)  # DLL102
if __name__ == "__main__": configure()
TRAIN(Sized())
## a global that is read in the parent, set again by workers, or unchanged
SAME = 1
def prepare(worker):
    global store
    store = {}
class Sized(Base):
    def __init__(self): self.size = size
    def __getitem__(self, i): return self.size, store, SAME
if __name__ == "__main__":
    size, SAME = 2, 1
    prepare(0)
TRAIN(Sized(), worker_init_fn=prepare)
## processes in a worker, and threads
from concurrent.futures import ThreadPoolExecutor
class Tiles(Base):
    def __getitem__(self, i):
        ThreadPoolExecutor(2).map(abs, [i])
        list(DataLoader(Base()))
        if not mp.current_process().daemon: mp.Pool(2)
        if os.path.exists("big"): mp.Pool(2)  # DLL103?
        list(DataLoader(Base(), num_workers=2))  # DLL103
        return mp.Pool(2).map(abs, [i])  # DLL103
TRAIN(Tiles())
## a loader in a pool, and in an executor
from concurrent.futures import ProcessPoolExecutor
def fold(number): sum(DataLoader(Base(), num_workers=2))
if __name__ == "__main__":
    ProcessPoolExecutor(2).submit(fold, 1)
    mp.Pool(2).map(fold, range(5))  # DLL103
"""

PICKLING = """
## lambdas in each argument that is sent
DataLoader(Base({"steps": [lambda x: x]}), num_workers=2)  # DLL201
DataLoader(Base(), num_workers=2, collate_fn=functools.partial(map, lambda x: x))  # DLL201
DataLoader(Base(), num_workers=2, worker_init_fn=lambda worker: None)  # DLL201
DataLoader(Base(collections.defaultdict(lambda: 0)), num_workers=2)  # DLL201
## lambdas that are not sent
double = lambda x: 2 * x
class Quiet(Base):
    table = {"double": lambda x: 2 * x}
    def __init__(self): self.order = sorted([1, 2], key=lambda x: -x)
    def __getitem__(self, i): return (lambda: double(i))()
class Order:
    def __init__(self): self.key = lambda x: x
TRAIN(Quiet(), sampler=Order())
## forked workers are sent nothing
# start_methods: fork
TRAIN(Base(lambda x: x))
## an _init_paths module edits the path
# file: tools/_init_paths.py
import sys
def add_path(path): sys.path.insert(0, path)
add_path(os.path.join(os.path.dirname(__file__), "..", "code"))
# file: tools/train.py
import _init_paths
from scenes import make
TRAIN(make())
# file: code/scenes.py
def make(): return Base(lambda x: x)  # DLL201
# file: old/scenes.py
def make(): return {"unused": lambda x: x}
## an annotation is the only link to a dataset
from scenes import Scenes
def evaluate(dataset: Scenes): return DataLoader(dataset, num_workers=2)
# file: scenes.py
class Scenes(Base):
    def __init__(self): self.decode = lambda x: x  # DLL201?
## a dataset with no loader in sight
class Scenes(Base):
    def __init__(self): self.decode = lambda x: x  # DLL201?
## a dataset whose every loader has no workers
class Scenes(Base):
    def __init__(self): self.decode = lambda x: x
TRAIN(Scenes(), num_workers=0)
## local definitions
def main():
    class Local(Base): pass  # DLL202
    def collate(samples): return samples  # DLL202
    def unsent(): pass
    DataLoader(Local(unsent()), collate_fn=collate, num_workers=2)
## wrappers with and without wraps
def careless(function):
    def wrapper(x): return function(x)  # DLL202
    return wrapper
def careful(function):
    @functools.wraps(function)
    def wrapper(x): return function(x)
    return wrapper
@careless
def first(x): return x
@careful
def second(x): return x
TRAIN(Base([first, second]))
## named tuples under their own name and another
Good = collections.namedtuple("Good", "x")
Bad = collections.namedtuple("Other", "x")  # DLL202
TRAIN(Base([Good(1), Bad(1)]))
## a private method
class Hidden(Base):
    def __init__(self): self.steps = [self.__decode, self._scale]
    def __decode(self, x): return x  # DLL202
    def _scale(self, x): return x
TRAIN(Hidden())
## local definitions that pickle finds all the same
def make():
    global collate
    def collate(samples): return samples
    class Rebuilt:
        def __reduce__(self): return make, ()
    return Rebuilt()
made = make()
TRAIN(Base(made), collate_fn=collate)
## handles
class Holding(Base):
    def __init__(self):
        self.file = open("a")  # DLL203
        self.hdf5 = h5py.File("a.h5")  # DLL203
        self.env = lmdb.open("a")  # DLL203
        self.db = sqlite3.connect("a")  # DLL203
        self.npz = np.load("a.npz")  # DLL203
        self.lock = threading.Lock()  # DLL203
        self.generator = torch.Generator()  # DLL203
        self.keys = {"a": 1}.keys()  # DLL203
        self.paths = (name for name in os.listdir())  # DLL203
        self.backend = np.random  # DLL203
        self.fine = [mp.Lock(), mp.Value("i"), list({"a": 1}.keys()), np.abs]
TRAIN(Holding())
## a project's module, and a file that has been closed
import codec
class Holding(Base):
    def __init__(self):
        self.codec = codec  # DLL203
        with open("a") as self.file:  # DLL203
            pass
TRAIN(Holding())
# file: codec.py
LEVEL = 1
## only an archive is indexed by name, unless pickles are allowed
class Arrays(Base):
    def __init__(self, path):
        self.archive = np.load(path)  # DLL203
        self.pickled = np.load(path, allow_pickle=True)
        self.sizes = self.archive["size"], self.pickled["size"]
TRAIN(Arrays(input()))
## a lazy handle
class Lazy(Base):
    def __getitem__(self, i):
        if self.held is None: self.held = h5py.File("a.h5")
        return self.held["x"][i]
TRAIN(Lazy(), shuffle=True)
## a lazy handle that the parent opens
class Lazy(Base):
    def __len__(self):
        if self.held is None: self.held = h5py.File("a.h5")  # DLL203
        return len(self.held["x"])
TRAIN(Lazy(), shuffle=True)
"""

EXCEPTIONS = """
## a worker raises a class with a builtin's name
class MemoryError(Exception): pass  # DLL501
class Big(Base):
    def __getitem__(self, i): raise MemoryError("big")
TRAIN(Big())
## a handler near the loop names it
from errors import TimeoutError
if __name__ == "__main__":
    try: sum(DataLoader(Base(), num_workers=2))
    except TimeoutError: pass
# file: errors.py
class TimeoutError(Exception): pass  # DLL501
class ConnectionError(Exception): pass
## it derives from the builtin
import builtins
class KeyError(builtins.KeyError): pass
class Missing(Base):
    def __getitem__(self, i): raise KeyError(i)
TRAIN(Missing())
## a disguise
class TooBig(Exception): pass
TooBig.__qualname__ = "MemoryError"  # DLL501
class Renamed(Exception): pass
Renamed.__name__ = "MemoryError"
class Big(Base):
    def __getitem__(self, i): raise TooBig("big") if i else Renamed("big")
TRAIN(Big())
## what the parent cannot rebuild
class TwoParts(Exception):  # DLL502
    def __init__(self, path, cause): pass
class Worded(Exception):  # DLL502
    message = "bad"
Misnamed = type("Other", (Exception,), {})  # DLL502
class Optional(Exception):
    def __init__(self, path, cause=None): pass
class Failing(Base):
    def __getitem__(self, i):
        class Local(Exception): pass  # DLL502
        if i == 1: raise TwoParts("a", "b")
        if i == 2: raise Worded()
        if i == 3: raise Misnamed("a")
        if i == 4: raise Local("a")
        raise Optional("a", "b")
TRAIN(Failing())
## it never leaves the worker, or is raised in the parent
class TwoParts(ValueError):
    def __init__(self, path, cause): pass
class Failing(Base):
    def __len__(self): raise TwoParts("a", "b")
    def __getitem__(self, i):
        with contextlib.suppress(TwoParts): self.read()
        try: self.read()
        except (OSError, ValueError): return 0
    def read(self): raise TwoParts("a", "b")
TRAIN(Failing(), shuffle=True)
"""


@pytest.mark.parametrize("sketch", sketches(GUARDS + PICKLING + EXCEPTIONS))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)


@pytest.mark.parametrize(
    ("workers", "metadata", "expected"),
    [(2, {}, [("DLL104", "error", 2)]), (2, {"colab": {}}, [("DLL104", "note", 2)]), (0, {}, [])],
)
def test_a_notebook_is_asked_for_a_module_and_never_for_a_guard(workers, metadata, expected):
    definition = "from torch.utils.data import DataLoader\ndef collate(samples): return samples"
    loop = f"for batch in DataLoader([1], collate_fn=collate, num_workers={workers}): pass"
    found = lint({"a.ipynb": notebook(definition, loop, **metadata)}, select=["DLL1"])
    assert [(one.code, one.severity, one.cell) for one in found] == expected


def test_only_a_needed_file_is_reported_as_unreadable():
    found = lint({"train.py": "from torch.utils.data import DataLoader\nDataLoader(", "notes.py": "print 'old'"})
    assert [(one.code, one.filename) for one in found] == [("DLL001", "train.py")]
