"""State that workers reach through a cache, a singleton or a question, and batches of the project's own classes."""

import pytest
from analysis.sketches import check_marks, sketches

READER = """
class Rows(Base):
    def __getitem__(self, i): return {}
def main():
    {}
    iter(DataLoader(Rows(), num_workers=2))
if __name__ == "__main__": main()
"""
LISTS = "NAMES, TABLE = [], {'a': 1}\n"
LOADED = "SETTINGS = json.load(open('settings.json'))\n"
MEMOISED = "@functools.cache\ndef settings(): return {'scale': 1, 'data': {'size': 1}}\n"
SINGLETON = """
class Settings:
    one = None
    @classmethod
    def get(cls):
        if cls.one is None:
            cls.one = cls()
            cls.one.size = 2
        return cls.one
    def __init__(self): self.scale = self.size = 1
"""
UNDER_THE_GUARD = [
    (LISTS, "len(NAMES)", "NAMES.append('a')  # DLL102"),
    (LISTS, "i in NAMES", "NAMES.extend(range(2))  # DLL102"),
    (LISTS, "0 if NAMES else i", "NAMES.append('a')  # DLL102"),
    (LISTS, "len(TABLE)", "TABLE['a'] = 2"),
    (LISTS, "len(TABLE)", "for key in TABLE: TABLE[key.lower()] = 2"),
    (LISTS, "NAMES.append(i) if i not in NAMES else 0", "NAMES.append(0)"),
    (LOADED, "SETTINGS['scale']", "SETTINGS['scale'] = 2  # DLL102"),
    (LOADED, "SETTINGS['scale']", "SETTINGS.update(scale=2)  # DLL102"),
    (LOADED, "SETTINGS['scale']", "SETTINGS.update(rate=2)"),
    (LOADED, "SETTINGS['scale']", "SETTINGS['rate'] = 2"),
    (MEMOISED, "settings()['scale']", "settings()['scale'] = 2  # DLL102"),
    (MEMOISED, "settings()['data']['size']", "settings()['data']['size'] = 2  # DLL102"),
    (MEMOISED, "settings()['scale']", "print(settings())"),
    (SINGLETON, "Settings.get().scale", "Settings.get().scale = 2  # DLL102"),
    (SINGLETON, "Settings.get().size", "Settings.get().scale = 2"),
]

CACHES = """
## a cached file that the parent has opened is inherited
@functools.lru_cache(maxsize=1)
def opened(): return open("rows.bin", "rb")  # DLL603
class Rows(Base):
    def __getitem__(self, i): return opened().read(1)
if __name__ == "__main__":
    opened()
    iter(DataLoader(Rows(), num_workers=2))
## unless each worker clears the cache, or is the first to ask
@functools.lru_cache(maxsize=1)
def opened(): return open("rows.bin", "rb")
def prepare(worker): opened.cache_clear()
class Rows(Base):
    def __getitem__(self, i): return opened().read(1)
if __name__ == "__main__":
    iter(DataLoader(Rows(), num_workers=2))
    opened()
    iter(DataLoader(Rows(), num_workers=2, worker_init_fn=prepare))
## a worker that is not forked fills the cache again
@functools.cache
def scale(): return SCALE
class Rows(Base):
    def __getitem__(self, i): return scale()
if __name__ == "__main__":
    SCALE = 2  # DLL102
    scale()
    iter(DataLoader(Rows(), num_workers=2))
"""

BATCHES = """
## a field of the project's own batch
class Batch:
    def __init__(self, rows): self.labels, self.names = torch.tensor(rows), [str(row) for row in rows]
    def to(self, device): self.labels = self.labels.to(device)
if __name__ == "__main__":
    labels, names, moved = [], [], []
    for batch in DataLoader(Base(), num_workers=2, collate_fn=Batch):
        labels.append(batch.labels)  # DLL402?
        names.append(batch.names)
        batch.to("cuda")
        moved.append(batch.labels)
## and of a named tuple, which the default collate function keeps
Row = collections.namedtuple("Row", "label name")
class Rows(Base):
    def __getitem__(self, i): return Row(i, "name")
if __name__ == "__main__":
    labels, names = [], []
    for batch in DataLoader(Rows(), num_workers=2):
        labels.append(batch.label)  # DLL402?
        names.append(batch.name)
"""

INDEXES = """
## records from `torch.load` that name each sample's file are an index
class Rows(Base):
    def __init__(self): self.views = torch.load("views.pt")
    def __getitem__(self, i): return Image.open(self.views[i]["file"]), self.views[i]["matrix"]
TRAIN(Rows())
## unless they hold features too
class Rows(Base):
    def __init__(self): self.views = torch.load("views.pt")  # DLL301?
    def __getitem__(self, i): return Image.open(self.views[i]["file"]), self.views[i]["features"]
TRAIN(Rows())
## so are records whose files MONAI opens
from monai.transforms import Compose, LoadImaged, apply_transform
class Rows(Base):
    def __init__(self):
        self.scans = [{"image": line.split()[0]} for line in open("scans.txt")]
        self.load = Compose([LoadImaged("image")])
    def __getitem__(self, i): return apply_transform(self.load, self.scans[i])
TRAIN(Rows())
"""


@pytest.mark.parametrize(("definitions", "read", "write"), UNDER_THE_GUARD)
def test_what_is_changed_under_the_guard(definitions, read, write):
    check_marks(definitions + READER.format(read, write))


@pytest.mark.parametrize("sketch", sketches(CACHES + BATCHES + INDEXES))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)
