"""The probe names the line and the rule of what it saw go wrong."""

import re

import pytest
from probing import needs_linux, probe, script

pytestmark = needs_linux

# A comment marks the line that the probe must name for the loader of that name.
SOURCE = """
import functools, itertools, pickle, random, threading

pickle.DEFAULT_PROTOCOL = 3  # as in Python 3.7

SHARED = random.Random()  # module-generator DLL602

class Locked(Rows):
    def __init__(self):
        super().__init__(8, 1)
        self.parts = None
        self.connect()
    def connect(self):
        self.parts = {"lock": threading.Lock()}  # lock DLL203

class Huge(Rows):
    def __init__(self):
        super().__init__(8, 1)
        self.frames = np.broadcast_to(np.uint8(0), 2**32)  # huge DLL301

class Scaled(Rows):
    def __getitem__(self, index):
        return index * scale

def local_class():
    class Local(Rows):  # local-class DLL202
        def __getitem__(self, index):
            return index
    return Local(8, 1)

def local_function():
    @staticmethod
    def collate(batch):  # local-function DLL202
        return batch
    return collate.__func__

class Noisy(Rows):
    def __init__(self, draw):
        super().__init__(8, 1, draw=draw)
        self.rng = np.random.default_rng()  # copied-generator DLL602
    def __getitem__(self, index):
        return index + self.draw(self, index) + torch.rand(1)

def own(self, index): return self.rng.random()
def shared(self, index): return SHARED.random()
def from_numpy(self, index): return np.random.rand()
def constant(self, index): return 0
def by_index(self, index):
    self.rng = np.random.default_rng(index)
    np.random.seed(index)
    return self.rng.random() + np.random.rand()
def reseed(worker):
    get_worker_info().dataset.rng = np.random.default_rng(get_worker_info().seed)
def fixed_seed(worker):  # fixed-seed DLL602
    np.random.seed(0)

class Stored(Rows):
    def __init__(self):
        super().__init__(8)
        self.draw = np.random.rand  # stored-method DLL602
    def __getitem__(self, index):
        return self.draw()

class Restarting(Rows):
    def __getitem__(self, index):  # restarted DLL602
        torch.manual_seed(3)
        return torch.rand(1)

class Whole(IterableDataset):
    def __init__(self, items):
        self.items = items
    def __iter__(self):  # whole endless shuffled logged chained DLL601
        return self.items()

def numbers(): return ({"x": torch.tensor([each])} for each in range(20))
def shuffled(): return iter(random.sample(range(20), 20))
def logged():
    print(get_worker_info().id)
    return numbers()
def share(items):
    return itertools.islice(items, get_worker_info().id, None, get_worker_info().num_workers)
def zeros(): return share([0] * 20)
def pairs(): return share(each // 2 for each in range(20))
def endless_pairs(): return share(each // 2 for each in itertools.count())
def synthetic(): return (torch.rand(1) for _ in range(20))

class LocallySeeded(IterableDataset):
    def __iter__(self):  # local-generator DLL602
        rng = random.Random(5)
        for each in share(range(40)):
            yield each, rng.random()

class ShuffledAlike(IterableDataset):
    def __init__(self, noise):
        self.noise, self.rng = noise, random.Random(1)  # stream-noise DLL602
    def __iter__(self):
        for each in share(self.rng.sample(range(40), 40)):
            yield each, self.rng.random() * self.noise

if __name__ == "__main__":
    scale = 2  # guarded-name DLL102
    def guarded(batch):  # guarded-function DLL102
        return batch
    attached = Rows(8, 1)
    attached.log = sys.stderr  # attached DLL203
    make = functools.partial(DataLoader, batch_size=2, num_workers=2)
    loaders = {
        "lambda": make(Rows(8, 1, steps=[abs,
            lambda x: x])),  # lambda DLL201
        "lock": make(Subset(Locked(), range(4))),
        "attached": make(attached),
        "huge": make(Huge()),
        "local-class": make(local_class()),
        "local-function": make(Rows(8, 1), collate_fn=local_function()),
        "guarded-name": make(Scaled(8)),
        "guarded-function": make(Rows(8, 1), collate_fn=guarded),
        "copied-generator": make(Subset(Noisy(own), range(8))),
        "module-generator": make(Noisy(shared)),
        "fixed-seed": make(Noisy(from_numpy), worker_init_fn=fixed_seed),
        "restarted": make(Restarting(8)),
        "whole": make(Whole(numbers)),
        "endless": make(Whole(itertools.count)),
        "shuffled": make(Whole(shuffled)),
        "logged": make(Whole(logged)),
        "chained": make(Whole(pairs) + Whole(numbers)),
        "stored-method": make(Stored(), multiprocessing_context="spawn"),
        "stored-method-forked": make(Stored()),
        "stream-noise": make(ShuffledAlike(1)),
        "local-generator": make(LocallySeeded()),
        "global-generators": make(Noisy(from_numpy)),
        "equal-values": make(Noisy(constant)),
        "seeded-by-index": make(Noisy(by_index)),
        "reseeded": make(Noisy(own), worker_init_fn=reseed),
        "one-worker": make(Whole(numbers), num_workers=1),
        "divided-zeros": make(Whole(zeros)),
        "divided-pairs": make(Whole(pairs)),
        "divided-endless-pairs": make(Whole(endless_pairs)),
        "synthetic": make(Whole(synthetic)),
        "shuffled-alike": make(ShuffledAlike(0)),
        "divided-pipe": make(torch.utils.data.datapipes.iter.IterableWrapper(range(20)).sharding_filter()),
    }
"""
NAMES = re.findall(r'"([\w-]+)": make', SOURCE)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("culprits")
    script(folder, SOURCE)
    _, report = probe(folder, "train.py")
    assert report["error"] is None
    return dict(zip(NAMES, report["loaders"], strict=True)), (folder / "train.py").read_text().splitlines()


@pytest.mark.parametrize("name", NAMES)
def test_each_culprit_has_its_line_and_rule(found, name):
    loaders, lines = found
    marks = [(number, line.partition("  # ")[2].split()) for number, line in enumerate(lines, 1)]
    expected = [("train.py", number, words[-1]) for number, words in marks if name in words]
    repeats = [each for each in loaders[name]["problems"] if each["name"] != "cannot-start"]

    assert all(each["name"] == "duplicate-samples" for each in repeats)
    assert [
        (each["filename"], each["line"], each["code"]) for each in loaders[name]["spawn_obstacles"] + repeats
    ] == expected
