"""What reaches workers through the standard library's indirections, and those of other libraries."""

import pytest
from sketches import check_marks, sketches

PROGRAMS = """
## a dotted name is split in each way until it imports
import importlib, re
def find(name):
    parts = re.sub("^np.", "numpy.", name).split(".")
    for count in range(len(parts), 0, -1):
        try:
            found = importlib.import_module(".".join(parts[:count]))
            for part in parts[count:]: found = getattr(found, part)
            return found
        except ImportError: pass
TRAIN(find("photos.Photos")())
# file: photos.py
class Photos(Base):
    def __init__(self): self.held = lambda: 0  # DLL201
class Unused(Base):
    def __init__(self): self.held = lambda: 0
## an unknown name does not pick another script's program
import tools
if __name__ == "__main__": getattr(tools, input())(lambda: 0)
# file: tools.py
def main(step=None): iter(DataLoader(Base(step), num_workers=2))
if __name__ == "__main__": main()
## a loop over a part of a streamed row
import datasets
class Lines(IterableDataset):
    def __init__(self): self.stream = datasets.load_dataset("words", streaming=True)["train"]
    def __iter__(self):  # DLL601
        for chunk in self.stream.iter(batch_size=8):
            yield from chunk["text"]
TRAIN(Lines())
## frames that PyAV decodes
import av
class D(Base):
    def __init__(self, path):
        with av.open(path) as c:
            self.frames = [f.to_ndarray(format="rgb24") for f in c.decode(video=0)]  # DLL301?
    def __getitem__(self, i): return self.frames[i]
TRAIN(D("a.mp4"))
## an unknown keyword in a dict of options
from torchdata.stateful_dataloader import StatefulDataLoader
if __name__ == "__main__":
    opts = {"batch_size": 2, "num_worker": 2}  # DLL701
    for b in StatefulDataLoader(Base(), **opts): pass
## a generic function
@functools.singledispatch
def make(spec): return spec
@make.register
def _(spec: int): return lambda x: x * spec  # DLL201
TRAIN(Base(make(3)))
## a mapping pattern
def make(kind):
    match kind:
        case {"name": "a", **rest}: return abs
        case {"name": "b"}: return lambda x: x
TRAIN(Base(make({"name": "a"})))
## a file that an ExitStack holds
def main():
    with contextlib.ExitStack() as stack:
        data = Base()
        data.file = stack.enter_context(open("a"))  # DLL203
        for b in DataLoader(data, num_workers=2): pass
if __name__ == "__main__": main()
## a function that is bound to an object by hand
import types
def special(self, i): return i  # DLL202
def main():
    d = Base(); d.fetch = types.MethodType(special, d)
    for b in DataLoader(d, num_workers=2): pass
if __name__ == "__main__": main()
## a shard that the init function puts in the environment
def init(w): os.environ["SHARD"] = str(w)
class S(IterableDataset):
    def __iter__(self): return iter(range(int(os.environ["SHARD"]), 100, 2))
TRAIN(S(), worker_init_fn=init)
## a typer app without a guard
import typer
app = typer.Typer()
@app.command()
def train(workers: int = 2):
    for x in DataLoader(Base(), num_workers=workers): pass
app()  # DLL101
## fire without a guard
import fire
def train(workers=2):
    for x in DataLoader(Base(), num_workers=workers): pass
fire.Fire(train)  # DLL101
## a thread that starts workers at import
def work():
    for x in DataLoader(Base(), num_workers=2): pass
t = threading.Thread(target=work)
t.start()  # DLL101
## a reducer that is registered for a class
import copyreg
class H:
    def __init__(self, p): self.p = p; self.fh = open(p)
copyreg.pickle(H, lambda h: (H, (h.p,)))
TRAIN(Base(H("a")))
## a generator is true
class Aug:
    def __init__(self, rng=None): self.rng = rng or np.random
    def __call__(self): return self.rng.rand()
class D(Base):
    def __init__(self): self.a = Aug(np.random.RandomState())  # DLL602
    def __getitem__(self, i): return self.a()
TRAIN(D())
"""


@pytest.mark.parametrize("sketch", sketches(PROGRAMS))
def test_it_is_followed(sketch):
    check_marks(sketch)
