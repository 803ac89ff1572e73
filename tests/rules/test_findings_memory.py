"""What the rules on memory and descriptors report, and where they stay quiet."""

import pytest
from analysis.sketches import check_marks, files_of, findings, sketches
from support import lint

HELD = """
## a tensor for each scan
import SimpleITK
class D(Base):
    def __init__(self, names):
        self.scans = []
        for name in names: self.scans.append(torch.from_numpy(SimpleITK.GetArrayFromImage(name)))
    def __getitem__(self, i): return self.scans[i]
TRAIN(D(os.listdir()))
## a tensor for each slice of each scan
import SimpleITK
class D(Base):
    def __init__(self, names):
        self.slices = []
        for name in names:
            for row in torch.from_numpy(SimpleITK.GetArrayFromImage(name)): self.slices.append(row)  # DLL301?
    def __getitem__(self, i): return self.slices[i]
TRAIN(D(os.listdir()))
## many tensors take no descriptors
mp.set_sharing_strategy("file_system")
class D(Base):
    def __init__(self, names): self.frames = [torch.from_numpy(np.load(name)) for name in names]
    def __getitem__(self, i): return self.frames[i]
TRAIN(D(os.listdir()))
## a spawned rank lacks its parent's strategy
class D(Base):
    def __init__(self, names): self.frames = [torch.from_numpy(np.load(name)) for name in names]  # DLL301?
    def __getitem__(self, i): return self.frames[i]
def rank(number):
    for batch in DataLoader(D(os.listdir()), num_workers=2): pass
if __name__ == "__main__":
    mp.set_sharing_strategy("file_system")  # DLL401?
    mp.spawn(rank, nprocs=2)
## a saved index is copied into records of the project's own
Row = collections.namedtuple("Row", "path number")
class D(Base):
    def __init__(self, path): self.samples = [Row(name, at) for name, at in pickle.load(open(path, "rb"))]
    def __getitem__(self, i):
        name, at = self.samples[i]
        return h5py.File(name)["frames"][at]
TRAIN(D(input()))
## a dataset's own name is no dataset that it wraps
class D(Base):
    def __init__(self, options): self.dataset = options.dataset
parser = argparse.ArgumentParser()
parser.add_argument("--dataset")
TRAIN(D(parser.parse_args()))
# file: unused.py
class Unused(Dataset):
    def __init__(self, path): self.file = h5py.File(path)
    def __getitem__(self, i): return self.file["rows"][i]
## annotations are taken with `get`, beside a path
from six.moves import cPickle
class D(Base):
    def __init__(self, path): self.rows = cPickle.load(open(path, "rb"))  # DLL301?
    def __getitem__(self, i): return open(self.rows[i]["path"]).read(), self.rows[i].get("instances", [])
TRAIN(D(input()))
## images decoded up front
class Photos(Base):
    def __init__(self):
        self.images = []
        for name in os.listdir(): self.images.append(Image.open(name).convert("RGB"))  # DLL301?
    def __getitem__(self, i): return self.images[i]
TRAIN(Photos())
## a table that is read in chunks, and kept whole
import pandas as pd
class Reviews(Base):
    def __init__(self):
        self.texts = []
        for chunk in pd.read_csv("a.csv", chunksize=1000): self.texts.extend(chunk["text"].tolist())  # DLL301?
    def __getitem__(self, i): return self.texts[i].split()
class Joined(Base):
    def __init__(self): self.table = pd.concat(pd.read_csv("a.csv", chunksize=1000))  # DLL301?
    def __getitem__(self, i): return self.table.iloc[i]["text"].split()
TRAIN(ConcatDataset([Reviews(), Joined()]))
## records that are splatted into a class
import dataclasses
@dataclasses.dataclass
class Example:
    text: str
class Plain:
    def __init__(self, text): self.text = text
class Reviews(Base):
    def __init__(self): self.examples = [Example(**json.loads(line)) for line in open("a.jsonl")]  # DLL301?
    def __getitem__(self, i): return self.examples[i].text.split()
class Others(Reviews):
    def __init__(self): self.examples = [Plain(**row) for row in json.load(open("a.json"))]  # DLL301?
TRAIN(ConcatDataset([Reviews(), Others()]))
## the tables of nuScenes, unless it is the small version
from nuscenes.nuscenes import NuScenes
class Sweeps(Base):
    def __init__(self): self.nusc = NuScenes("v1.0-trainval", "data")  # DLL301?
    def __getitem__(self, i): return self.nusc.get("sample", i)
class Demo(Sweeps):
    def __init__(self): self.nusc = NuScenes(dataroot="data")
TRAIN(ConcatDataset([Sweeps(), Demo()]))
## a pickle with a column for each field
import joblib
class Motions(Base):
    def __init__(self): self.db = joblib.load("db.pt")  # DLL301?
    def __getitem__(self, i): return self.db["joints"][i : i + 16]
TRAIN(Motions())
## a dict with an array for each field
class Motions(Base):
    def __init__(self): self.db = {"joints": np.load("joints.npy")}  # DLL301?
    def __getitem__(self, i): return self.db["joints"][i]
TRAIN(Motions())
## columns of labels, and beside the files that hold the samples, are an index
class Labelled(Base):
    def __init__(self): self.db = pickle.load(open("db.pkl", "rb"))
    def __getitem__(self, i): return self.db["labels"][i]
class Cropped(Labelled):
    def __getitem__(self, i): return Image.open(self.db["image"][i]), self.db["center"][i]
TRAIN(ConcatDataset([Labelled(), Cropped()]))
## an array of dicts is copied under fork too
# start_methods: fork
class Scenes(Base):
    def __init__(self): self.scenes = np.load("scenes.npy", allow_pickle=True)  # DLL301?
    def __getitem__(self, i): return self.scenes[i]["lanes"]
TRAIN(Scenes())
## windows of a column of labels
class Anomalies(Base):
    def __init__(self): self.labels = np.load("labels.npy")
    def __getitem__(self, i): return self.labels[i : i + 100].reshape(-1)
TRAIN(Anomalies())
## pickled features beside a language model
import transformers
model = transformers.AutoModel.from_pretrained("albert")
class Clips(Base):
    def __init__(self): self.audio = pickle.load(open("clips.pkl", "rb"))["audio"]  # DLL301?
    def __getitem__(self, i): return self.audio[i]
TRAIN(Clips())
## records
class Captions(Base):
    def __init__(self): self.rows = json.load(open("a.json"))  # DLL301?
    def __getitem__(self, i): return Image.open(self.rows[i]["file"]), self.rows[i]["objects"]
TRAIN(Captions())
## short records beside the files that hold the samples are an index
class Captions(Base):
    def __init__(self): self.rows = json.load(open("a.json"))
    def __getitem__(self, i): return Image.open(self.rows[i]["file"]), self.rows[i]["caption"]
TRAIN(Captions())
## a list of records saved by torch
class Saved(Base):
    def __init__(self): self.samples = torch.load("a.pt")  # DLL301?
    def __getitem__(self, i): return self.samples[i]["tokens"]
TRAIN(Saved())
## volumes read by a helper in another module
from reading import read
class Volumes(Base):
    def __init__(self, volumes): self.volumes = volumes  # DLL301?
    def __getitem__(self, i): return self.volumes[i // 10]
TRAIN(Volumes([read(name) for name in os.listdir()]))
# file: reading.py
import nibabel
def read(name): return nibabel.load(name).get_fdata()
## an item that is edited in place is no cache
class Volumes(Base):
    def __init__(self): self.volumes = [np.load(name) for name in os.listdir("d")]  # DLL301?
    def __getitem__(self, i):
        self.volumes[i] -= 1
        return self.volumes[i]
TRAIN(Volumes())
## a class with a dataset's shape, which the program uses for something else, is not taken for one
class Listing:
    def __init__(self): self.rows = np.load("rows.npy")
    def __len__(self): return 9
    def __getitem__(self, i): return self.rows[i]
class Market(Listing): pass
import catalogue
TRAIN(catalogue.make(len({"market": Market}["market"]()), Listing()))
## a reader with a position is not taken for a dataset
class Frames:
    def __init__(self): self.frames = np.load("frames.npy")
    def __len__(self): return 9
    def __getitem__(self, i): return self.frames[i]
    def __next__(self): return self[0]
class Clips(Dataset):
    def __init__(self): self.frames = np.load("frames.npy")  # DLL301?
    def __getitem__(self, i): return self.frames[i]
## a dataset that nothing names, beside one that is loaded
from sets import Used
def other(dataset): return DataLoader(dataset, num_workers=2)
TRAIN(Used())
# file: sets.py
class Used(Base): pass
class Dead(Base):
    def __init__(self): self.data = np.load("a.npy")
    def __getitem__(self, i): return self.data[i]
## a program's datasets count where its code, its packages or its configs can choose them
import lab
from unused import Imported
class Own(Base):
    def __init__(self): self.data = np.load("a.npy")
    def __getitem__(self, i): return self.data[i]
TRAIN(lab.choose(os.getenv("SOURCE", "named:Named")))
# file: named.py
class Named(Base):
    def __init__(self): self.data = np.load("a.npy")  # DLL301?
    def __getitem__(self, i): return self.data[i]
# file: unused.py
class Imported(Base):
    def __init__(self): self.data = np.load("a.npy")
    def __getitem__(self, i): return self.data[i]
# file: sets/__init__.py
from .offered import Offered
# file: sets/offered.py
class Offered(Base):
    def __init__(self): self.data = np.load("a.npy")  # DLL301?
    def __getitem__(self, i): return self.data[i]
# file: plugin.py
class Plugged(Base):
    def __init__(self): self.data = np.load("a.npy")  # DLL301?
    def __getitem__(self, i): return self.data[i]
# file: conf.yaml
data: plugin
## caches that are shared, pruned, or keyed by something that repeats
import chemistry
class Cached(Base):
    def __init__(self):
        self.shared, self.pruned, self.by_kind = mp.Manager().list(), {}, {}
        self.shared += [None for _ in range(100)]
    def __getitem__(self, i):
        self.shared[i] = np.load(f"{i}.npy")
        self.pruned[i] = np.load(f"{i}.npy")
        self.by_kind[chemistry.kind(i)] = np.load(f"{i}.npy")
        if len(self.pruned) > 8: self.pruned = {}
        return self.shared[i], self.pruned[i], self.by_kind[chemistry.kind(i)]
TRAIN(Cached())
## COCO
from pycocotools.coco import COCO
class Boxes(Base):
    def __init__(self): self.api = COCO("a.json")  # DLL301?
TRAIN(Boxes())
## a memory map is pickled by value
class Mapped(Base):
    def __init__(self): self.x = np.load("a.npy", mmap_mode="r")  # DLL301?
    def __getitem__(self, i): return self.x[i]
TRAIN(Mapped())
## fork shares numbers and copies text
# start_methods: fork
class Numbers(Base):
    def __init__(self): self.data = np.load("a.npy")
    def __getitem__(self, i): return self.data[i]
class Reviews(Base):
    def __init__(self): self.frame = pd.read_csv("a.csv")  # DLL301?
    def __getitem__(self, i): return self.frame.iloc[i]["review"].split()
TRAIN(Numbers() + Reviews())
## one finding for a dataset, on its bulk
class Pairs(Base):
    def __init__(self):
        self.extra = np.load("e.npy")
        self.features = np.load("x.npy")  # DLL301?
    def __getitem__(self, i): return self.extra[i], self.features[i]
TRAIN(Pairs())
## what is done with an item outweighs the attribute's name
class Masks(Base):
    def __init__(self): self.labels = np.load("a.npy")  # DLL301?
    def __getitem__(self, i): return self.labels[i].transpose(1, 0)
class Scenes(Base):
    def __init__(self): self.file_list = json.load(open("a.json"))  # DLL301?
    def __getitem__(self, i):
        return Image.open(self.file_list[i]["at"]), [thing["corners"] for thing in self.file_list[i]["things"]]
class Listed(Base):
    def __init__(self): self.images = json.load(open("a.json"))
    def __getitem__(self, i): return Image.open(f"photos/{self.images[i]}.jpg")
TRAIN(Masks() + Scenes() + Listed())
## rows of an index that are wrapped in objects
class Row:
    def __init__(self, cells): self.cells = cells
class Clips(Base):
    def __init__(self): self.rows = [Row(line.split()) for line in open("a.txt")]
    def __getitem__(self, i): return np.load(os.path.join(self.rows[i].cells[0], "0.npy"))
TRAIN(Clips())
## a table that is looked up by a few literal keys
class Kinds(Base):
    def __init__(self): self.data = json.load(open("a.json"))
    def __getitem__(self, i): return self.data[("ash", "elm")[i % 2]]["height"]
TRAIN(Kinds())
## shapes and lengths that the code spells out
class Asserted(Base):
    def __init__(self):
        self.data = np.load("a.npy")
        if self.data.shape != (100, 12): raise ValueError
    def __getitem__(self, i): return self.data[i]
class Reshaped(Asserted):
    def __init__(self): self.data = np.fromfile("a.bin").reshape(64, 64)
class Cut(Asserted):
    def __init__(self): self.data = json.load(open("a.json"))[:500]
class Large(Asserted):
    def __init__(self): self.data = np.fromfile("a.bin").reshape(6400, 6400)  # DLL301?
TRAIN(Asserted() + Reshaped() + Cut() + Large())
## a small public data set
class Digits(Base):
    def __init__(self, root): self.data = np.load(f"{root}/mnist/train.npy")
    def __getitem__(self, i): return self.data[i]
class Films(Digits):
    def __init__(self, root): self.data = np.load(f"{root}/moving_mnist.npy")  # DLL301?
TRAIN(Digits(input()) + Films(input()))
## samples that the collate function holds
class Merger:
    def __init__(self): self.scans = [np.load(name) for name in os.listdir()]  # DLL301?
    def __call__(self, numbers): return [self.scans[number] for number in numbers]
TRAIN(Base(), collate_fn=Merger())
## paths, labels, a vocabulary and one tensor
class Light(Base):
    def __init__(self):
        self.entries = open("list.txt").read().splitlines()
        self.labels = np.load("y.npy")
        self.lookup = json.load(open("words.json"))
        self.data = torch.load("x.pt")
    def __getitem__(self, i): return Image.open(self.entries[i]), self.labels[i], self.lookup["pad"], self.data[i]
TRAIN(Light())
"""

CACHE = """
import psutil
FILES = os.listdir()
class Cached(Base):
    def __init__(self): self.cache, self.used = {{}}, 0
    def __getitem__(self, i):
        x = np.load(f"{{i}}.npy")
        {}
        return self.cache.get(i)
TRAIN(Cached())
"""
CACHING = [
    "self.cache[i] = x  # DLL302?",
    "self.cache[f'{i}.npy'] = (x, 1)  # DLL302?",
    "self.cache[i] = lab.read_scan(i)  # DLL302?",
    "self.cache[i] = self",
    "if i not in self.cache: self.cache[i] = np.load(f'{i}.pose.npy')",
    "if i not in self.cache: self.cache[i] = np.array(Image.open(f'{i}.png').convert('L'))  # DLL302?",
    "self.cache[i] = len(x)",
    "self.cache['last'] = x",
    "self.cache[i % 8] = x",
    "self.cache[torch.from_numpy(x).device] = x",
    "self.cache[torch.tensor(i).device] = x",
    "if len(self.cache) < 100: self.cache[i] = x",
    "self.cache[i % len(FILES)] = x  # DLL302?",
    "self.cache['%d.npy' % i] = x  # DLL302?",
    "slot = i % 8; self.cache[f'slot{slot}'] = x",
    "self.cache[('left', 'right')[i & 1]] = x",
    "if len(x) > self.max_frames: self.cache[i] = x  # DLL302?",
    "if len(os.listdir()): self.cache[i] = x  # DLL302?",
    "if i < 100: self.cache[i] = x",
    "if psutil.virtual_memory().percent < 80: self.cache[i] = x",
    "store = self.cache\n        if len(store) >= 9: return x\n        self.cache[i] = x",
    "if self.used < 1 << 20: self.cache[i] = x; self.used += x.nbytes",
    "self.cache[i] = [[[[(x,)]]]]  # DLL302?",
    "self.cache[i] = x; self.cache.popitem()",
    "self.cache[i] = x; self.cache[i - 100] = None",
]
DECORATED = """
@functools.{}
def read(i): return np.load(f"{{i}}.npy")
class Cached(Base):
    def __getitem__(self, i): return read(i)
TRAIN(Cached())
"""

LOOP = """
class Pairs(Base):
    def __getitem__(self, i): return np.zeros(3), i, "name"
if __name__ == "__main__":
    kept, by_step = [], {{}}
    for step, (x, y, names) in enumerate(DataLoader(Pairs(), 8, {})):
        {}
"""
KEEPING = [
    *(f"kept.append({view})  # DLL402?" for view in ("y", "y.detach().cpu()", "x.numpy()", "x[:, 0]", "(step, y)")),
    *(f"kept.append({view})  # DLL402?" for view in ("np.asarray(y)", "y.to('cpu')", "y.data")),
    *(f"kept.append({copy})" for copy in ("y.clone()", "y.tolist()", "y + 1", "np.array(y)", "y.numpy().copy()")),
    *(f"kept.append({copy})" for copy in ("x[y > 0]", "y.cuda()", "copy.deepcopy(y)", "names", "model(x)")),
    "kept += [y]  # DLL402?",
    "kept = kept + [y]  # DLL402?",
    "kept = kept + list(y)  # DLL402?",
    "kept = kept + list(y.numpy())",
    "kept = kept + [y]; kept = kept[-3:]",
    "kept = [y] + [x]",
    "kept.extend(x.numpy())  # DLL402?",
    "kept.extend(y.numpy())",
    "by_step[step] = y  # DLL402?",
    "by_step['last'] = y",
    "for key in os.listdir(): by_step[key] = y",
    "if step < 4: kept.append(y)",
    "kept.append(y); kept.clear()",
    "kept.append(y); kept = []",
    "kept.append(y)\n        if step == 3: break",
    "k = step; by_step[k] = y  # DLL402?",
    "by_step[names[0]] = y  # DLL402?",
    "by_step[len(by_step)] = y  # DLL402?",
    "by_step[step % 4] = y",
    "for field in os.listdir(): by_step[field] = y",
    "if y.item() not in by_step: by_step[y.item()] = x",
    "if y.sum() > 0: kept.append(y)  # DLL402?",
    "kept.append(y)  # DLL402?\n        for tries in range(3): break",
    "kept.append(y)  # DLL402?\n        if os.path.exists('stop'): break",
    "kept.append(y)  # DLL402?\n        if step > 5000: break",
    "kept.append(y)\n        break",
    "if len(kept) >= 4: continue\n        kept.append(y)",
    "kept.append(y)\n        if len(kept) == 4: done, kept = kept, []",
    "inner = []; inner.append(y)",
]

BATCHES = """
## a dataset that also takes a list of indices is given one index
class People(Base):
    def __getitem__(self, i):
        if isinstance(i, (tuple, list)): return [self[each] for each in i]
        return np.zeros(3), f"{i}.jpg", i
if __name__ == "__main__":
    labels = {}
    for x, names, people in DataLoader(People(), 8, num_workers=2):
        for name, person in zip(names, people): labels[name] = person  # DLL402?
## a public data set in few batches, and in many
from torchvision.datasets import CIFAR10
if __name__ == "__main__":
    few, more, most = [], [], []
    for x, y in DataLoader(CIFAR10("data", train=False), 64, num_workers=2): few.append(y)
    for x, y in DataLoader(CIFAR10("data", train=False), 8, num_workers=2): more.append(y)  # DLL402?
    for x, y in DataLoader(CIFAR10("data"), 64, num_workers=2): most.append(y)  # DLL402?
## a field that is a list of names under one collate function, and a tensor under another
def with_names(rows): return torch.ones(2), [str(row) for row in rows]
def with_mask(rows): return torch.ones(2), torch.ones(2)
if __name__ == "__main__":
    firsts, seconds = [], []
    for batch in DataLoader(Base(), 8, num_workers=2, collate_fn=with_names if os.getenv("A") else with_mask):
        firsts.append(batch[0])  # DLL402?
        seconds.append(batch[1])
## cycle keeps every batch
if __name__ == "__main__":
    for batch in itertools.cycle(DataLoader(Base(), 8, num_workers=2)): pass  # DLL402?
## a generator that starts the loader again keeps none
def forever(loader):
    while True: yield from loader
if __name__ == "__main__":
    for batch in forever(DataLoader(Base(), 8, num_workers=2)): pass
## list and a comprehension keep every batch, and a few are harmless
if __name__ == "__main__":
    loader = DataLoader(Base(), 8, num_workers=2)
    everything = list(loader)  # DLL402?
    views = [batch.detach() for batch in loader]  # DLL402?
    few = [batch for batch in itertools.islice(loader, 4)]
    tiny = list(DataLoader([1, 2, 3], num_workers=2))
## a part of unknown type is a tensor where it is used as one, whatever its name
class Unknown(Base):
    def __getitem__(self, i): return decode(i), describe(i), weigh(i)
if __name__ == "__main__":
    kept, stacked = [], []
    for paths, labels, third in DataLoader(Unknown(), 8, num_workers=2):
        kept.append(paths)  # DLL402?
        kept.append(labels)
        stacked.append(third)  # DLL402?
        paths.to("cuda")
    torch.cat(stacked)
## the items of an array of strings are collated as strings
class Coded(Base):
    def __init__(self): self.codes = np.array([f"c{n}" for n in range(1000)])
    def __getitem__(self, i): return self.codes[i]
if __name__ == "__main__":
    kept = []
    for codes in DataLoader(Coded(), 8, num_workers=2): kept.append(codes)
## a tiny dataset piles up only in a container that outlives many passes
class Tiny(Base):
    def __len__(self): return 6
if __name__ == "__main__":
    everything = []
    for epoch in range(500):
        kept = []
        for batch in DataLoader(Tiny(), 2, num_workers=2):
            kept.append(batch)
            everything.append(batch)  # DLL402?
## a counter on an object ends the loop, and an attribute is replaced
class Meter:
    def __init__(self): self.seen, self.kept, self.recent = 0, [], []
    def run(self, loader):
        for batch in loader:
            if self.seen >= 4: break
            self.kept.append(batch)
            self.seen += 1
        for step, batch in enumerate(loader):
            self.recent.append(batch)
            if step % 8 == 0: self.recent = []
if __name__ == "__main__":
    Meter().run(DataLoader(Base(), 8, num_workers=2))
## a while loop that stops at a length
if __name__ == "__main__":
    batches, kept = iter(DataLoader(Base(), 8, num_workers=2)), []
    while len(kept) < 4: kept.append(next(batches))
## a few steps
if __name__ == "__main__":
    batches, kept = iter(DataLoader(Base(), 8, num_workers=2)), []
    for _ in range(10): kept.append(next(batches))
    for _ in range(1000): kept.append(next(batches))  # DLL402?
## a range that is zipped with the loader takes a few, unless it is as long
if __name__ == "__main__":
    loader, kept = DataLoader(Base(), 8, num_workers=2), []
    for _, batch in zip(range(int(input())), loader): kept.append(batch)
    for _, batch in zip(range(len(loader)), loader): kept.append(batch)  # DLL402?
## hundreds of tensors in a batch
class Patches(Base):
    def __getitem__(self, i): return [torch.zeros(3) for _ in range(400)]
TRAIN(Patches(), batch_size=8)  # DLL401?
## unstacked samples, with very many workers and with few
class Parts(Base):
    def __getitem__(self, i): return torch.zeros(3), torch.zeros(3)
def keep(samples): return samples
DataLoader(Parts(), 32, collate_fn=keep, num_workers=32)  # DLL401?
DataLoader(Parts(), 32, collate_fn=keep, num_workers=2)
DataLoader(Parts(), 32, num_workers=32)
## a strategy under the guard
if __name__ == "__main__":
    mp.set_sharing_strategy("file_system")  # DLL401?
TRAIN(Base())
## a strategy under the guard reaches forked workers
# start_methods: fork
if __name__ == "__main__":
    mp.set_sharing_strategy("file_system")
TRAIN(Base())
## a strategy in an imported module
import setup
class Patches(Base):
    def __getitem__(self, i): return [torch.zeros(3) for _ in range(400)]
TRAIN(Patches())
# file: setup.py
mp.set_sharing_strategy("file_system")
## a strategy in worker_init_fn
def prepare(worker): mp.set_sharing_strategy("file_system")
class Patches(Base):
    def __getitem__(self, i): return [torch.zeros(3) for _ in range(400)]
TRAIN(Patches(), worker_init_fn=prepare)
"""


@pytest.mark.parametrize("sketch", sketches(HELD + BATCHES))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)


@pytest.mark.parametrize("statement", CACHING)
def test_caches(statement):
    check_marks(CACHE.format(statement))


@pytest.mark.parametrize("decorator", ["cache  # DLL302?", "lru_cache(maxsize=None)  # DLL302?", "lru_cache(64)"])
def test_caching_decorators(decorator):
    check_marks(DECORATED.format(decorator))


@pytest.mark.parametrize("statement", KEEPING)
def test_keeping_batches(statement):
    check_marks(LOOP.format("num_workers=2", statement))


@pytest.mark.parametrize("options", ["num_workers=0", "num_workers=2, pin_memory=True"])
def test_a_batch_outside_shared_memory_may_be_kept(options):
    check_marks(LOOP.format(options, "kept.append(y)"))


def test_the_sharing_strategy_is_one_note_for_a_project():
    found = findings(files_of("# file: a.py\nTRAIN(Base())\n# file: b.py\nTRAIN(Base())"))
    assert [(file, code, severity) for file, _, code, severity, _ in found] == [("a.py", "DLL401", "note")]


@pytest.mark.parametrize(("size", "reported"), [(1000, 0), (17 << 20, 1)])
def test_a_file_that_exists_is_judged_by_its_size(size, reported):
    sketch = """
        class Rows(Base):
            def __init__(self): self.data = np.load("x.npy")
            def __getitem__(self, i): return self.data[i]
        TRAIN(Rows())
        """
    assert len(lint(files_of(sketch) | {"x.npy": bytes(size)}, select=["DLL301"])) == reported


def test_a_path_is_worked_out_from_the_default_of_a_flag():
    sketch = """
        class Rows(Base):
            def __init__(self, folder, part): self.data = np.load(os.path.join(folder, f"{part}.npy"))
            def __getitem__(self, i): return self.data[i]
        parser = argparse.ArgumentParser()
        parser.add_argument("--folder", default="sets")
        TRAIN(Rows(parser.parse_args().folder, "x"))
        """
    assert lint(files_of(sketch) | {"sets/x.npy": bytes(1000)}, select=["DLL301"]) == []
    assert len(lint(files_of(sketch) | {"other/x.npy": bytes(1000)}, select=["DLL301"])) == 1
