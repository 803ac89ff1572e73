"""What reaches a worker, or fails to, without the program keeping it in plain sight."""

import subprocess
import sys

import pytest
from analysis.sketches import check_marks, files_of, sketches
from support import fix, lint, write

SET_UPS = """
## a parser goes through libraries that add their own flags
import deepspeed, pytorch_lightning
parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=0)
parser = pytorch_lightning.Trainer.add_argparse_args(deepspeed.add_config_arguments(parser))
TRAIN(Base(), num_workers=parser.parse_args().workers, persistent_workers=True)  # DLL701
## a global setting grows between epochs
SETTINGS = {"size": 2}
class Rows(Base):
    def __getitem__(self, i): return SETTINGS["size"]
if __name__ == "__main__":
    loader = DataLoader(Rows(), num_workers=2)
    for epoch in range(3):
        for batch in loader: pass
        SETTINGS["size"] = epoch  # DLL102
## but it is put back, or set after the last pass
SETTINGS = {"size": 2, "mode": "a"}
class Rows(Base):
    def __getitem__(self, i): return SETTINGS["size"], SETTINGS["mode"]
if __name__ == "__main__":
    loader = DataLoader(Rows(), num_workers=2)
    for epoch in range(3):
        for batch in loader: pass
        SETTINGS["mode"] = "b"
        print(Rows()[0])
        SETTINGS["mode"] = "a"
    SETTINGS["size"] = 4
## options are updated through their dict
options = argparse.Namespace(size=2)
class Rows(Base):
    def __getitem__(self, i): return options.size
if __name__ == "__main__":
    vars(options).update({"size": 6})  # DLL102
TRAIN(Rows())
## a stream is shuffled by sampling all of it
class Rows(IterableDataset):
    def __init__(self): self.names = os.listdir()
    def __iter__(self):  # DLL601
        yield from random.sample(self.names, len(self.names))
TRAIN(Rows())
## or by scikit-learn
from sklearn.utils import shuffle
class Rows(IterableDataset):
    def __iter__(self):  # DLL601
        yield from shuffle(list(range(999)))
TRAIN(Rows())
## a stream keeps a window
class Rows(IterableDataset):
    def __iter__(self):  # DLL601
        window = collections.deque(maxlen=2)
        for line in open("rows"):
            window.append(line)
            yield list(window)
TRAIN(Rows())
## a long slice of a loader is kept
if __name__ == "__main__":
    few = list(itertools.islice(DataLoader(Base(), num_workers=2), 30))
    many = list(itertools.islice(DataLoader(Base(), num_workers=2), 3000))  # DLL402?
## only the fields that are no tensors are kept
class Rows(Base):
    def __getitem__(self, i): return {"image": torch.ones(2), "name": str(i)}
if __name__ == "__main__":
    names = []
    for batch in DataLoader(Rows(), num_workers=2):
        for key, field in batch.items():
            if not torch.is_tensor(field): names.extend(field)
## a worker reads a config's value through a resolver
from omegaconf import OmegaConf
class Rows(Base):
    def __getitem__(self, i): return self.held.data["side"]
if __name__ == "__main__":
    OmegaConf.register_new_resolver("twice", lambda side: 2 * side)  # DLL102
TRAIN(Rows(OmegaConf.load("a.yaml")))
# file: a.yaml
side: ${twice:2}
data: {side: "${side}"}
## but the resolver is registered at import, the value is replaced, or workers do not read it
from omegaconf import OmegaConf
OmegaConf.register_new_resolver("half", lambda side: side // 2)
class Rows(Base):
    def __getitem__(self, i): return self.held.short, self.held.fixed, self.held.merged
if __name__ == "__main__":
    OmegaConf.register_new_resolver("twice", lambda side: 2 * side)
    config = OmegaConf.load("a.yaml")
    config.fixed = config.fixed
    config.merge_with({"merged": 1})
TRAIN(Rows(config))
# file: a.yaml
{short: "${half:2}", long: "${twice:2}", fixed: "${twice:2}", merged: "${twice:2}"}
## a worker reads a path that Hydra works out
import hydra
class Rows(Base):
    def __getitem__(self, i):
        return self.held.root  # DLL102
@hydra.main(config_path="conf", config_name="a")
def main(config): list(DataLoader(Rows(config), num_workers=2))
if __name__ == "__main__": main()
# file: conf/a.yaml
root: ${hydra:runtime.cwd}/data
## a worker asks for its rank
import torch.distributed as dist
class Rows(Base):
    def __getitem__(self, i):
        return i + dist.get_rank()  # DLL102
if __name__ == "__main__": dist.init_process_group("gloo")
TRAIN(Rows())
## no process group is seen to be made
import torch.distributed as dist
class Rows(Base):
    def __getitem__(self, i): return i + dist.get_rank()
TRAIN(Rows())
## a fallback rank divides the samples
import torch.distributed as dist
def place():
    if not dist.is_initialized(): return 0, 1
    return dist.get_rank(), dist.get_world_size()  # DLL102
class Rows(Base):
    def __getitem__(self, i):
        rank, ranks = place()
        return self.held[rank::ranks][i]
if __name__ == "__main__": dist.init_process_group("gloo")
TRAIN(Rows(input()))
## a fallback rank only decides who prints
import torch.distributed as dist
class Rows(Base):
    def __getitem__(self, i):
        if not dist.is_initialized() or dist.get_rank() == 0: print(i)
        return i
if __name__ == "__main__": dist.init_process_group("gloo")
TRAIN(Rows())
## the fallback is the environment's
import torch.distributed as dist
class Rows(Base):
    def __getitem__(self, i):
        if dist.is_initialized(): rank, ranks = dist.get_rank(), dist.get_world_size()
        else: rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
        return self.held[rank::ranks][i]
if __name__ == "__main__": dist.init_process_group("gloo")
TRAIN(Rows(input()))
## a library is set up in the main function, or at import
from PIL import ImageFile
import decord
decord.bridge.set_bridge("torch")
class Rows(Base):
    def __getitem__(self, i): return Image.open(i), decord.VideoReader(i)[0], torch.ones(1, dtype=torch.int8)
if __name__ == "__main__":
    ImageFile.LOAD_TRUNCATED_IMAGES = True  # DLL102?
    torch.set_default_dtype(torch.float64)
TRAIN(Rows())
## a file is merged into a module's config
from yacs.config import CfgNode
cfg = CfgNode()
cfg.SIZE = 1
class Rows(Base):
    def __getitem__(self, i): return cfg.SIZE
if __name__ == "__main__": cfg.merge_from_file("large.yaml")  # DLL102
TRAIN(Rows())
# file: large.yaml
SIZE: 2
## the file changes nothing that workers read
from yacs.config import CfgNode
cfg = CfgNode()
cfg.SIZE, cfg.RATE = 1, 1
class Rows(Base):
    def __getitem__(self, i): return cfg.SIZE
if __name__ == "__main__": cfg.merge_from_file("quick.yaml")
TRAIN(Rows())
# file: quick.yaml
SIZE: 1
RATE: 2
## the start method is chosen at import
mp.set_start_method("spawn")  # DLL101
TRAIN(Base())
## in ways that a worker can repeat
mp.set_start_method("spawn", force=True)
try: mp.set_start_method("spawn")
except RuntimeError: pass
if mp.get_start_method(allow_none=True) is None: mp.set_start_method("spawn")
TRAIN(Base())
## a sweep runs its trials at import
import optuna
def trial(options): iter(DataLoader(Base(), num_workers=2))
optuna.create_study().optimize(trial)  # DLL101
## an agent does too
import wandb
def trial(): iter(DataLoader(Base(), num_workers=2))
wandb.agent("sweep", function=trial)  # DLL101
## a pool of threads that the parent has used
from concurrent.futures import ThreadPoolExecutor
POOL = ThreadPoolExecutor()
class Rows(Base):
    def __getitem__(self, i):
        return POOL.submit(abs, i).result()  # DLL703
if __name__ == "__main__": Rows()[0]
TRAIN(Rows())
## a worker reads a flag
from absl import app, flags
SIZE = flags.DEFINE_integer("size", 2, "")
class Rows(Base):
    def __getitem__(self, i):
        return SIZE.value  # DLL102
if __name__ == "__main__": app.run(lambda _: list(DataLoader(Rows(), num_workers=2)))
"""

GENERATORS = """
## a frozen distribution
from scipy import stats
class Rows(Base):
    def __getitem__(self, i): return self.held.rvs()
noise = stats.beta(2, 2)  # DLL602
TRAIN(Rows(noise))
## one that is given a generator at each draw
from scipy import stats
class Rows(Base):
    def __getitem__(self, i): return self.held.rvs(random_state=i)
TRAIN(Rows(stats.beta(2, 2)))
## one that a worker makes
from scipy import stats
class Rows(Base):
    def __getitem__(self, i): return stats.beta(2, 2).rvs()
TRAIN(Rows())
## an augmenter that draws
from imgaug import augmenters
class Rows(Base):
    def __init__(self):
        self.turn = augmenters.Affine(rotate=(-9, 9))  # DLL602
        self.shrink = augmenters.Sequential([augmenters.Resize((8, 8)), augmenters.Fliplr(1.0)])
    def __getitem__(self, i): return self.shrink(image=self.turn.augment_image(i))
TRAIN(Rows())
"""

GPU = """
## the default device
class Rows(Base):
    def __getitem__(self, i):
        torch.zeros(3, device="cpu")
        return torch.ones(3)  # DLL702
torch.set_default_device("cuda")
TRAIN(Rows())
## the default type, which workers put back
class Rows(Base):
    def __getitem__(self, i): return torch.ones(3)
def on_cpu(worker_id): torch.set_default_tensor_type(torch.FloatTensor)
torch.set_default_tensor_type(torch.cuda.FloatTensor)
TRAIN(Rows(), worker_init_fn=on_cpu)
## the device of a model that was moved
from transformers import AutoModel
class Rows(Base):
    def __getitem__(self, i):
        return torch.ones(3).to(self.held.device)  # DLL702
TRAIN(Rows(AutoModel.from_pretrained("a").to("cuda").eval()))
## one that is moved in the first of two branches
from transformers import AutoModel
class Rows(Base):
    def __getitem__(self, i):
        return torch.ones(3).to(self.held.device)  # DLL702
model = AutoModel.from_pretrained("a")
if input(): model.cuda()
else: model.cpu()
TRAIN(Rows(model))
## the device of one that was not
from transformers import AutoModel
class Rows(Base):
    def __getitem__(self, i): return torch.ones(3).to(self.held.device)
TRAIN(Rows(AutoModel.from_pretrained("a").eval()))
## a collate function pins its batch
def collate(rows): return torch.tensor(rows).pin_memory()  # DLL702
TRAIN(Base(), collate_fn=collate)
"""

PICKLES = """
## a plug-in that is loaded under a made-up name
import importlib.util
spec = importlib.util.spec_from_file_location("custom", "plugins/flips.py")
plugin = importlib.util.module_from_spec(spec)
spec.loader.exec_module(plugin)
TRAIN(Base(plugin.flip))
# file: plugins/flips.py
def flip(image): return image  # DLL202
## but workers enter it in sys.modules too
import importlib.util, sys
spec = importlib.util.spec_from_file_location("custom", "plugins/flips.py")
sys.modules[spec.name] = plugin = importlib.util.module_from_spec(spec)
spec.loader.exec_module(plugin)
TRAIN(Base(plugin.flip))
# file: plugins/flips.py
def flip(image): return image
## a wrapper that hands every name on
class Wrapper(Base):  # DLL202
    def __getattr__(self, name): return getattr(self.held, name)
TRAIN(Wrapper([1]))
## wrappers that do not ask themselves
class Refusing(Base):
    def __getattr__(self, name):
        if name.startswith("_"): raise AttributeError(name)
        return getattr(self.held, name)
class Declaring(Base):
    held = None
    def __getattr__(self, name): return getattr(self.held, name)
class Stateless:
    def __getattr__(self, name): return getattr(self.held, name)
class Layer(torch.nn.Module):
    def __getattr__(self, name): return getattr(self.held, name)
TRAIN(Base([Refusing([1]), Declaring([1]), Stateless(), Layer()]))
## dicts that answer for any attribute
class Lenient(dict):  # DLL202
    __getattr__ = dict.get
class Strict(dict):  # DLL202
    def __getattr__(self, name): return self[name]
class Heir(Strict):  # DLL202
    __getattr__ = Lenient.__getitem__
class Proper(dict):
    def __getattr__(self, name):
        try: return self[name]
        except KeyError: raise AttributeError(name)
TRAIN(Base([Lenient(), Strict(), Heir(), Proper()]))
## a batch holds a part of an open file
class Rows(Base):
    def __getitem__(self, i):
        return h5py.File("a.h5")["x"]  # DLL203
TRAIN(Rows(), collate_fn=list)
## the collate function reads it first
class Rows(Base):
    def __getitem__(self, i): return h5py.File("a.h5")["x"]
def collate(rows): return [row[:] for row in rows]
TRAIN(Rows(), collate_fn=collate)
## constructors that pickle calls in its own way
class Recent(collections.OrderedDict):  # DLL202
    def __init__(self, size): self.size = size
class Bounded(collections.OrderedDict):
    def __init__(self, size=8): self.size = size
class Told:
    def __new__(cls, size): return super().__new__(cls)
    def __getnewargs__(self): return (1,)
TRAIN(Base([Recent(2), Bounded(), Told(1)]))
## local definitions that are not sent by name
import enum, numba, typing
def make():
    class Split(enum.Enum):  # DLL202
        TRAIN = enum.auto()
    class Options(typing.TypedDict):
        size: int
    @numba.njit
    def double(x): return 2 * x
    return Split.TRAIN, Options(size=1), double
TRAIN(Base(make()))
## records that are made from others
import attrs
@attrs.define
class Options:
    step: object = attrs.field(default=lambda: 1)  # DLL201
Pair = collections.namedtuple("Pair", "step")
pair = Pair(None)._replace(step=lambda: 1)  # DLL201
TRAIN(Base([Options(), pair]))
## a count from the environment is text
DataLoader(Base(), num_workers=os.environ["WORKERS"])  # DLL701
DataLoader(Base(), num_workers=os.getenv("WORKERS", 4))  # DLL701?
DataLoader(Base(), num_workers=int(os.getenv("WORKERS", 4)))
## a cache by the names in a folder
class Rows(Base):
    def __init__(self): self.cache, self.names = {}, os.listdir("a")
    def __getitem__(self, i):
        name = self.names[i]
        if name not in self.cache: self.cache[name] = cv2.imread(name)  # DLL302?
        return self.cache[name]
TRAIN(Rows())
## fallbacks for what a library has made, and lambdas that are no fallbacks
import timm
from torchvision import transforms
class Rows(Base):
    def __init__(self, first, second, third, is_quick):
        self.first = first or (lambda x: x)
        self.second = second if second is not None else (lambda x: x)
        if not third: third = lambda x: x
        self.third = third
        self.wrapped = (lambda x: first(x)) if first else first  # DLL201
        self.chosen = first if is_quick else (lambda x: x)  # DLL201
TRAIN(Rows(transforms.Compose([]), timm.data.create_transform(8), torch.from_numpy, torch.cuda.is_available()))
## a fallback for an instance that can be called
class Step:
    def __call__(self, x): return x
class Rows(Base):
    def __init__(self, step): self.step = step if callable(step) else (lambda x: x)
TRAIN(Rows(Step()))
## an array is no path
class Rows(Base):
    def __init__(self, source): self.rows = h5py.File(source) if isinstance(source, str) else source
TRAIN(Rows(np.zeros(3)))
## an iterator is no list
def load(files):
    return DataLoader(Base(files), num_workers=2) if isinstance(files, list) else files
if __name__ == "__main__": list(load(itertools.chain([1], [2])))
"""

QUIET = """
## a config's resolver is no longer needed
from omegaconf import OmegaConf
class Rows(Base):
    def __getitem__(self, i): return self.held[0].side, self.held[1].area
if __name__ == "__main__":
    OmegaConf.register_new_resolver("twice", lambda side: 2 * side)
    resolved, replaced = OmegaConf.load("a.yaml"), OmegaConf.load("a.yaml")
    OmegaConf.resolve(resolved)
    replaced.side = 3
TRAIN(Rows([OmegaConf.merge(resolved, OmegaConf.create()), replaced]))
# file: a.yaml
{side: "${twice:2}", area: "${side}"}
## a flag has its default again before each pass
AUGMENTS = True
def augment(on):
    global AUGMENTS
    AUGMENTS = on
class Rows(Base):
    def __getitem__(self, i): return AUGMENTS
if __name__ == "__main__":
    loader = DataLoader(Rows(), num_workers=2)
    for epoch in range(3):
        augment(True)
        for batch in loader: pass
        augment(False)
## each sample is an order of its own
class Rows(IterableDataset):
    def __iter__(self):
        digits = list(range(99))
        for _ in range(20): yield random.sample(digits, len(digits))
TRAIN(Rows())
## a plug-in is also imported by name
import importlib.util
spec = importlib.util.spec_from_file_location("custom", "flips.py")
spec.loader.exec_module(importlib.util.module_from_spec(spec))
import flips
TRAIN(Base(flips.flip))
# file: flips.py
def flip(image): return image
## no choice of the count is zero
parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=2, choices=[1, 2, 4])
TRAIN(Base(), num_workers=parser.parse_args().workers, persistent_workers=True)
## guards that are expressions
def main(): iter(DataLoader(Base(), num_workers=2))
main() if __name__ == "__main__" else None
__name__ == "__main__" and main()
__name__ != "__main__" or main()
## a dict of files is cleared
class D(Base):
    def __init__(self):
        self.f = {p: h5py.File(p) for p in os.listdir("a")}
        self.f.clear()
TRAIN(D())
## a manager closes its file as its block ends
class R:
    def __enter__(self): self.f = h5py.File("a"); return self
    def __exit__(self, *a): self.f.close(); self.f = None
class D(Base):
    def __init__(self):
        self.r = R()
        with self.r as r: self.n = len(r.f)
TRAIN(D())
## a file is deleted where there is one
class D(Base):
    def __init__(self, n):
        if n is None: self.f = h5py.File("a")
        if hasattr(self, "f"): del self.f
TRAIN(D(input() or None))
## batches go round a ring
class D(Base):
    def __getitem__(self, i): return torch.ones(3)
if __name__ == "__main__":
    kept = [None] * 8
    for i, x in enumerate(DataLoader(D(), num_workers=2)): kept[i % 8] = x
## an iterator joins a few batches into one
class Rows(Base):
    def __getitem__(self, i): return torch.ones(3)
class Joined:
    def __init__(self, loader, count): self.batches, self.count = iter(loader), count
    def __iter__(self): return self
    def __next__(self):
        group = []
        for _ in range(self.count): group.append(next(self.batches))
        return torch.cat(group)
if __name__ == "__main__":
    for batch in Joined(DataLoader(Rows(), num_workers=2), int(input())): pass
## a handle is deleted by name
class D(Base):
    def __init__(self):
        self.f = h5py.File("a"); self.n = len(self.f["x"]); delattr(self, "f")
TRAIN(D())
## a lambda is given its variable's name
f = lambda x: x
f.__qualname__ = f.__name__ = "f"
TRAIN(Base(f))
## a defaultdict gives up its factory
class D(Base):
    def __init__(self):
        self.x = collections.defaultdict(lambda: 0); self.x["a"] += 1; self.x.default_factory = None
TRAIN(D())
## the rank goes to an unseen function
import torch.distributed as dist
from mystery import note
class D(Base):
    def __getitem__(self, i):
        if dist.is_initialized(): note(dist.get_rank(), dist.get_world_size())
        return i
if __name__ == "__main__": dist.init_process_group("gloo")
TRAIN(D())
## the fallback is the rank that the parent kept
import torch.distributed as dist
class D(Base):
    def __init__(self): self.r, self.w = dist.get_rank(), dist.get_world_size()
    def __getitem__(self, i):
        r, w = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (self.r, self.w)
        return os.listdir("a")[r::w][i]
if __name__ == "__main__": dist.init_process_group("gloo")
TRAIN(D())
## the rank is only in an error message
import torch.distributed as dist
class D(Base):
    def __getitem__(self, i):
        try: return np.load(i)
        except OSError:
            raise RuntimeError(f"rank {dist.get_rank()} failed")
if __name__ == "__main__": dist.init_process_group("gloo")
TRAIN(D())
## a block chooses the CPU
class D(Base):
    def __getitem__(self, i):
        with torch.device("cpu"): return torch.ones(3)
torch.set_default_device("cuda")
TRAIN(D())
## a hook lasts for a block
m = torch.nn.Linear(1, 1)
with m.register_forward_hook(lambda *a: None): m(1)
TRAIN(Base(m))
## each worker merges the file itself
from yacs.config import CfgNode
cfg = CfgNode(); cfg.SIZE = 1
class D(Base):
    def __getitem__(self, i): return cfg.SIZE
def init(_): cfg.merge_from_file("a.yaml")
if __name__ == "__main__": cfg.merge_from_file("a.yaml")
TRAIN(D(), worker_init_fn=init)
# file: a.yaml
SIZE: 2
## an unseen function seeds before the shuffle
from mystery import seed_all
class S(IterableDataset):
    def __iter__(self):
        i = get_worker_info(); f = os.listdir("a"); seed_all(3); random.shuffle(f)
        yield from f[i.id::i.num_workers]
TRAIN(S())
"""


@pytest.mark.parametrize("sketch", sketches(SET_UPS + GENERATORS + GPU + PICKLES + QUIET))
def test_marked_lines_and_no_others(sketch):
    check_marks(sketch)


def test_a_lenient_dict_fails_only_before_python_3_11():
    files = files_of("class Options(dict):\n    __getattr__ = dict.get\nTRAIN(Base(Options(size=1)))")
    assert len(lint(files, select=["DLL202"])) == 1
    assert not lint(files | {"pyproject.toml": '[project]\nrequires-python = ">=3.11"\n'}, select=["DLL202"])


def test_the_repaired_dict_answers_as_before_but_for_the_hooks():
    files = files_of("class Options(dict):\n    __getattr__ = dict.get\nTRAIN(Base(Options(size=1)))")
    names = {"__name__": "repaired"}
    exec(fix(files, select=["DLL202"])["main.py"], names)
    options = names["Options"](size=1)
    assert (options.size, options.missing, hasattr(options, "__setstate__")) == (1, None, False)


def test_a_start_method_that_is_forced_lets_workers_start(tmp_path):
    script = 'mp.set_start_method("spawn")\nif __name__ == "__main__": print(len([*DataLoader([1], num_workers=1)]))'
    before = files_of(script)
    outputs = []
    for files in (before, fix(before, select=["DLL101"])):
        write(tmp_path, files)
        outputs.append(subprocess.run([sys.executable, "main.py"], cwd=tmp_path, capture_output=True, text=True))
    assert "context has already been set" in outputs[0].stderr
    assert outputs[1].stdout == "1\n"


def test_an_argument_that_is_given_twice_is_not_called_unknown():
    loader = "class Loader(DataLoader):\n    def __init__(self, rows, size, **rest): super().__init__(rows, **rest)\n"
    (finding,) = lint(files_of(loader + "Loader([1], 2, size=2)"), select=["DLL701"])
    assert finding.message == "`size` is given both by position and by name"


def test_a_setting_is_named_as_workers_spell_it():
    script = (
        "options = argparse.Namespace(size=1)\nclass Rows(Base):\n    def __getitem__(self, i): return options.size\n"
    )
    (finding,) = lint(
        files_of(script + 'if __name__ == "__main__": options.size = 2\nTRAIN(Rows())'), select=["DLL102"]
    )
    assert finding.message.startswith("`options.size` is set")
