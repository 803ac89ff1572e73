"""Findings that rest on something indirect: a cache, a singleton, a batch's own class, or one of several callees."""

import pytest
from analysis.sketches import check_marks, files_of, sketches
from support import lint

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
PLAIN = "class Settings:\n    scale = 1\n    def describe(self): pass\nSETTINGS = Settings()\n"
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
    (PLAIN, "SETTINGS.scale", "for key in os.environ: setattr(SETTINGS, key, 2)  # DLL102?"),
    (PLAIN, "SETTINGS.describe()", "for key in os.environ: setattr(SETTINGS, key, 2)"),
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
## what is kept for one of many items, taken by its index, does not pile up
if __name__ == "__main__":
    slides = os.listdir()
    for at in range(len(slides)):
        kept = []
        for batch in DataLoader(Base(slides[at]), num_workers=2): kept.append(batch)
## a field of a named tuple, which the default collate function keeps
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
## short texts beside files count where the data set is known to have millions
class Rows(Base):
    def __init__(self, path):
        table = pd.read_csv(path)
        self.images = table["image"].tolist()
        self.captions = table["caption"].tolist()  # DLL301?
    def __getitem__(self, i): return Image.open(self.images[i]), self.captions[i]
TRAIN(Rows("cc12m/train.tsv"))
## and not elsewhere
class Rows(Base):
    def __init__(self, path):
        table = pd.read_csv(path)
        self.images, self.captions = table["image"].tolist(), table["caption"].tolist()
    def __getitem__(self, i): return Image.open(self.images[i]), self.captions[i]
TRAIN(Rows("birds/train.tsv"))
## text for a pretrained model is not small where each record has a list of records
import transformers
class Rows(Base):
    def __init__(self): self.questions = json.load(open("train.json"))  # DLL301?
    def __getitem__(self, i): return [passage["text"] for passage in self.questions[i]["passages"]]
model = transformers.AutoModel.from_pretrained("reader")
TRAIN(Rows())
"""

ALTERNATIVES = """
## what one possible callee refuses, another may accept
parser = argparse.ArgumentParser()
parser.add_argument("--source")
parser.add_argument("--fast", action="store_true")
args = parser.parse_args()
def quickly():
    if args.source == "odd": raise NotImplementedError
    return Base()
def slowly(): return Base(lambda: 0) if args.source == "odd" else Base()  # DLL201
build = quickly if args.fast else slowly
TRAIN(build())
## also where it only narrows what was known before
parser = argparse.ArgumentParser()
parser.add_argument("--source")
parser.add_argument("--fast", action="store_true")
args = parser.parse_args()
assert args.source in ("odd", "even", "all")
def quickly():
    assert args.source in ("even", "all")
    return Base()
def slowly(): return Base(lambda: 0) if args.source == "odd" else Base()  # DLL201
build = quickly if args.fast else slowly
TRAIN(build())
## a count that is 0 on some paths
workers = 0 if os.getenv("DEBUG") else 4
TRAIN(Base(), num_workers=workers, persistent_workers=True)  # DLL701?
## unless the same test, or one of the count, decides whether the loader is built
def load(debug):
    workers = 0 if debug else 4
    if debug: return DataLoader(Base())
    return DataLoader(Base(), num_workers=workers, persistent_workers=True)
def load_if_any(debug):
    workers = 0 if debug else 4
    if workers > 0: return DataLoader(Base(), num_workers=workers, persistent_workers=True)
def load_either(debug):
    workers = 0 if debug else 4
    return DataLoader(Base(), num_workers=workers, persistent_workers=workers > 0)
## a table whose rows are made on a GPU
import datasets
table = datasets.load_from_disk("rows").with_format("torch", device="cuda")  # DLL702
torch.ones(1).cuda()
TRAIN(table)
## and one whose rows are not
import datasets
table = datasets.load_from_disk("rows").with_format("torch", device="cuda").with_format("torch", device="cpu")
torch.ones(1).cuda()
TRAIN(table)
## an open file is true, so the branch that replaces it is always taken
parser = argparse.ArgumentParser()
parser.add_argument("--config", type=argparse.FileType("r"), default="a.yaml")
args = parser.parse_args()
if args.config: args.config = "read"
TRAIN(Base(args))
## a library's module that is imported from its package
from PIL import ImageOps
class Rows(Base):
    def __init__(self): self.operations = ImageOps  # DLL203
TRAIN(Rows())
"""

REPEATS = """
## the first word of numpy's state is no seed
def prepare(worker): np.random.seed(np.random.get_state()[1][0] + worker)  # DLL602?
class Rows(Base):
    def __getitem__(self, i): return np.random.rand()
TRAIN(Rows(), worker_init_fn=prepare)
## its other words are
def prepare(worker): np.random.seed(np.random.get_state()[1][1] + worker)
class Rows(Base):
    def __getitem__(self, i): return np.random.rand()
TRAIN(Rows(), worker_init_fn=prepare)
## workers that are started on first use are not started again, unless the iterator is dropped
def prepare(worker): np.random.seed(worker)
def prepare_again(worker): np.random.seed(worker)  # DLL602?
class Rows(Base):
    def __getitem__(self, i): return np.random.rand()
class Feed:
    batches = None
    def __init__(self, prepare): self.loader = DataLoader(Rows(), num_workers=2, worker_init_fn=prepare)
    def take(self):
        if self.batches is None:
            self.batches = iter(self.loader)
        return next(self.batches)
if __name__ == "__main__":
    kept, dropped = Feed(prepare), Feed(prepare_again)
    for step in range(999):
        kept.take()
        try: dropped.take()
        except StopIteration: dropped.batches = None
## a loop that peeks at a batch is not the epoch loop
if __name__ == "__main__":
    loader = DataLoader(Base(), sampler=DistributedSampler(Base()))
    while not fits(next(iter(loader))): pass
    for attempt in range(9): fits(next(iter(loader)))
    for epoch in range(9):  # DLL605
        for batch in loader: model(batch).backward()
## each loop that trains is reported
def find_rate(loader):
    for epoch in range(2):  # DLL605
        for batch in loader: model(batch).backward()
def train(loader):
    for epoch in range(9):  # DLL605
        for batch in loader: model(batch).backward()
if __name__ == "__main__":
    loader = DataLoader(Base(), sampler=DistributedSampler(Base()))
    (find_rate if os.getenv("TUNE") else train)(loader)
## a second phase of training needs its own call
if __name__ == "__main__":
    loader = DataLoader(Base(), sampler=DistributedSampler(Base()))
    for epoch in range(9):
        loader.sampler.set_epoch(epoch)
        for batch in loader: model(batch).backward()
    for epoch in range(9):  # DLL605
        for batch in loader: model(batch).backward()
    for setting in range(9):
        for batch in loader: model(batch)
"""


@pytest.mark.parametrize(("definitions", "read", "write"), UNDER_THE_GUARD)
def test_what_is_changed_under_the_guard(definitions, read, write):
    check_marks(definitions + READER.format(read, write))


@pytest.mark.parametrize("sketch", sketches(CACHES + BATCHES + INDEXES + ALTERNATIVES + REPEATS))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)


KEEPER = """
torch.multiprocessing.set_sharing_strategy("{}")
if __name__ == "__main__":
    kept = []
    for batch in DataLoader(Base(), num_workers=2): kept.append(batch)
"""


@pytest.mark.parametrize(("strategy", "has_descriptors"), [("file_system", False), ("file_descriptor", True)])
def test_a_kept_batch_pins_a_descriptor_only_under_that_strategy(strategy, has_descriptors):
    (finding,) = lint(files_of(KEEPER.format(strategy)))
    assert ("descriptor" in finding.message) is has_descriptors


LAUNCHED = """
class Rows(Base):
    def __init__(self, path): self.rows = json.load(open(path))
    def __getitem__(self, i): return self.rows[i]["instruction"]
parser = argparse.ArgumentParser()
parser.add_argument("--data")
TRAIN(Rows(parser.parse_args().data))
"""


@pytest.mark.parametrize(("files", "is_reported"), [(["alpaca"], False), (["alpaca", "books"], True)])
def test_data_is_small_where_every_launch_names_a_small_set(files, is_reported):
    launches = "".join(f"python main.py --data $ROOT/{name}.json\n" for name in files)
    found = lint(files_of(LAUNCHED) | {"run.sh": launches}, select=["DLL301"])
    assert bool(found) is is_reported


def test_only_linux_is_said_to_need_a_sharing_strategy():
    files = files_of("if __name__ == '__main__': mp.set_sharing_strategy('file_system')\nTRAIN(Base())")
    assert [finding.fails_on for finding in lint(files)] == ["Linux from Python 3.14"]
    assert not lint(files, platform=["windows"])
