"""What chose a class still holds in its methods, and an alternative that cannot work is not the one that runs."""

import pytest
from analysis.sketches import check_marks, sketches

BY_TASK = "if args.task == 'fit': cls = Fit\n    else: cls = Impute"
TASKS = """
def provide(args):
    if args.task == "fit": return DataLoader(Base(), sampler=DistributedSampler(Base()), num_workers=2)
    return DataLoader(Base(), num_workers=2)
class Task:
    def __init__(self, args): self.args = args
class Fit(Task):
    def run(self):
        loader = provide(self.args)
        for epoch in range(9):  # DLL605?
            for b in loader: pass
class Impute(Task):
    def run(self):
        loader = provide(self.args)
        for epoch in range(9):{}
            for b in loader: pass
if __name__ == "__main__":
    parser = argparse.ArgumentParser(); parser.add_argument("--task"); parser.add_argument("--mode")
    args = parser.parse_args()
    {}
"""


@pytest.mark.parametrize(
    ("choice", "mark"),
    [
        (f"{BY_TASK}\n    cls(args).run()", ""),
        ("if args.task == 'impute': cls = Impute\n    else: cls = Fit\n    task = cls(args)\n    task.run()", ""),
        ("if args.task == 'fit': task = Fit(args)\n    else: task = Impute(args)\n    task.run()", ""),
        (f"{BY_TASK}\n    if args.mode: cls = Impute\n    cls(args).run()", "  # DLL605?"),
        ("if args.mode == 'fit': cls = Fit\n    else: cls = Impute\n    cls(args).run()", "  # DLL605?"),
    ],
)
def test_the_flag_that_chose_a_class_is_known_in_its_methods(choice, mark):
    check_marks(TASKS.format(mark, choice))


CASES = """
## a config that leaves the count at None is not the script's
from yacs.config import CfgNode
if __name__ == "__main__":
    cfg = CfgNode(); cfg.WORKERS = None; cfg.ROOT = None
    parser = argparse.ArgumentParser(); parser.add_argument("--config", default="conf/model.yaml")
    cfg.merge_from_file(parser.parse_args().config)
    for b in DataLoader(Base(), num_workers=cfg.WORKERS): pass
# file: conf/model.yaml
WORKERS: 4
# file: conf/paths.yaml
ROOT: data
## a library's function wraps the loader
import progressbar
loader = DataLoader(Base(), num_workers=2)
for b in progressbar.progressbar(loader): pass  # DLL101
## what torch saved under a name may be strings
class D(Base):
    def __init__(self, saved): self.texts = saved["texts"]
    def __getitem__(self, i): return {"text": self.texts[i]}
if __name__ == "__main__":
    kept = []
    for b in DataLoader(D(torch.load("shard.pt")), num_workers=2): kept.extend(b["text"])
## unless it is used as a tensor
class D(Base):
    def __init__(self, saved): self.rows = saved["rows"]
    def __getitem__(self, i): return {"row": self.rows[i]}
if __name__ == "__main__":
    kept = []
    for b in DataLoader(D(torch.load("shard.pt")), num_workers=2): kept.append(b["row"])  # DLL402?
    torch.cat(kept)
## a cache that is made on first use
class D(Base):
    def __getitem__(self, i):
        if not hasattr(self, "clips"): self.clips = {}
        if i not in self.clips: self.clips[i] = np.load(f"{i}.npy")  # DLL302?
        return self.clips[i]
class E(Base):
    def __init__(self): self.clips = None
    def __getitem__(self, i):
        if self.clips is None: self.clips = {}
        if i not in self.clips: self.clips[i] = np.load(f"{i}.npy")  # DLL302?
        return self.clips[i]
TRAIN(D())
TRAIN(E())
## lists that one loop has parsed are not one list
class D(Base):
    def __getitem__(self, i):
        self.held[0] = np.load(f"{i}.npy").shape[0]
        return i
class E(Base):
    def __getitem__(self, i):
        self.held.append(i)  # DLL604
        return i
if __name__ == "__main__":
    options = {}
    for line in open("options.txt"):
        options[line.split("=")[0]] = [int(it) for it in line.split("=")[1].split()]
    shown = {"held": options["classes"]}
    for batch in DataLoader(D(options["size"]), num_workers=2): print(shown["held"])
    rows = E(options["seen"])
    for batch in DataLoader(rows, num_workers=2): print(rows.held)
## however the code asks whether it is there
class D(Base):
    def __getitem__(self, i):
        if getattr(self, "clips", None) is None: self.clips = {}
        if i not in self.clips: self.clips[i] = np.load(f"{i}.npy")  # DLL302?
        return self.clips[i]
class E(Base):
    def __getitem__(self, i):
        try: self.clips
        except AttributeError: self.clips = {}
        if i not in self.clips: self.clips[i] = np.load(f"{i}.npy")  # DLL302?
        return self.clips[i]
TRAIN(D())
TRAIN(E())
## a cache that is filled by `update`
class D(Base):
    def __getitem__(self, i):
        if i not in self.held: self.held.update({i: np.load(f"{i}.npy")})  # DLL302?
        return self.held[i]
TRAIN(D({}))
## a manager with two ways to its block still runs the block
@contextlib.contextmanager
def first_rank_first():
    if not torch.distributed.is_initialized():
        yield
        return
    yield
rows = Base(open("a"))
with first_rank_first(): rows.held = None
TRAIN(rows)
## a manager that raises again catches nothing
class Bad(Exception):  # DLL502
    def __init__(self, path, row): pass
@contextlib.contextmanager
def logged():
    try: yield
    except Exception: raise
class D(Base):
    def __getitem__(self, i):
        with logged(): raise Bad("a", i)
TRAIN(D())
## a batch is kept by `+=`
class Kept:
    def __init__(self): self.all = []
    def __iadd__(self, batch):
        self.all.append(batch)  # DLL402?
        return self
if __name__ == "__main__":
    kept = Kept()
    for batch in DataLoader(Base(), num_workers=2): kept += batch
## one that is replaced for each block of samples
class D(Base):
    def __getitem__(self, i):
        if self.held is None or i not in self.held:
            self.held = {}
            self.held[i] = np.load(f"{i}.npy")
        return self.held[i]
TRAIN(D())
## a small cache has let go of the parent's file
# start_methods: fork
@functools.lru_cache(maxsize=1)
def opened(path): return open(path, "rb")
class D(Base):
    def __getitem__(self, i): return opened("a").read(4)
opened("a"), opened("b")
TRAIN(D())
## another class's constructor is not run again by unpickling
class Options: scale = 1
class Trainer:
    def __init__(self): Options.scale = 5  # DLL102
class D(Base):
    def __setstate__(self, state): super().__init__()
    def __getitem__(self, i): return i * Options.scale
if __name__ == "__main__": Trainer()
TRAIN(D())
## the members of an HDF5 file are read where they are datasets
TRAIN(Base({k: v[()] if isinstance(v, h5py.Dataset) else v for k, v in h5py.File("a").items()}.get("labels")))
## one that is replaced when it is full
class D(Base):
    def __getitem__(self, i):
        if is_full(self.held): self.held = {}
        if i not in self.held: self.held[i] = np.load(f"{i}.npy")
        return self.held[i]
TRAIN(D({}))
## a dict that is made anew for each sample
class D(Base):
    def __getitem__(self, i):
        self.clips = {}
        self.clips[i] = np.load(f"{i}.npy")
        return self.clips[i]
TRAIN(D())
## the records are the bulk, and not their keys
class D(Base):
    def __init__(self):
        self.sample_tokens = torch.load("a.pt")
        self.graphs = torch.load("b.pt")  # DLL301?
    def __getitem__(self, i): return self.graphs[self.sample_tokens[i]]["features"]
TRAIN(D())
## what a library's class made is an instance of it
def as_step(source): return abs if isinstance(source, (h5py.Group, h5py.File)) else lambda x: x
TRAIN(Base(as_step(h5py.File("a.h5"))))
## a caller fills in what an annotated class leaves at None
from tap import Tap
class Flags(Tap):
    workers: int = None
def load(flags: Flags): return DataLoader(Base(), num_workers=flags.workers)
## a list has no item under a string
class D(Base):
    def __getitem__(self, i):
        item = [{}] if i > 3 else {"text": "a"}
        item["ids"] = torch.zeros(1)
        return item
def collate(items): return [item["text"] for item in items]
if __name__ == "__main__":
    for b in DataLoader(D(), batch_size=512, num_workers=4, collate_fn=collate): pass
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_alternatives(sketch):
    check_marks(sketch)
