"""Which item is where, and what a deep copy shares."""

import pytest
from analysis.sketches import check_marks, sketches

CASES = """
## items are appended one by one
parts = []
parts.append(Base())
parts.append(Base(lambda x: x))
TRAIN(parts[0])
## one of those appends may not be made
parts = []
if input(): parts.append(Base())
parts.append(Base(lambda x: x))  # DLL201
TRAIN(parts[0])
## or may be made many times
parts = []
for _ in os.listdir(): parts.append(Base())
parts.append(Base(lambda x: x))  # DLL201
TRAIN(parts[0])
## a list of splits is built in a loop, and unpacked
def build():
    out = []
    for split in ("train", "test"):
        out.append(Base(lambda x: x) if split == "test" else Base())
    return out
train, test = build()
TRAIN(train)
## a generator expression is unpacked
train, test = (Base(f) for f in (None, lambda x: x))
TRAIN(train)
## a class's name is joined from words
class ImageSet(Base): pass
class Other(Base):
    def __init__(self): self.f = lambda x: x
name = "".join(w.capitalize() for w in "image_set".split("_"))
TRAIN(globals()[name]())
## it is formatted from a number
class A1(Base): pass
class A2(Base):
    def __init__(self): self.f = lambda x: x
TRAIN(globals()["A%d" % 1]())
## `any` goes through known strings
TRAIN(Base(abs if any(k in "imagenet_x" for k in ["imagenet", "coco"]) else lambda x: x))
## a chain of comparisons is decided
p = 0
TRAIN(Base((lambda x: x) if 0 < p <= 1 else abs))
## a list is reversed
parts = [Base(lambda x: x), Base()]
TRAIN(list(reversed(parts))[0])
## which brings its last item first
parts = [Base(), Base(lambda x: x)]  # DLL201
TRAIN(list(reversed(parts))[0])
## sorting may bring any item first
parts = [Base(), Base(lambda x: x)]  # DLL201
parts.sort(key=len)
TRAIN(parts[0])
## so may shuffling
parts = [Base(), Base(lambda x: x)]  # DLL201
random.shuffle(parts)
TRAIN(parts[0])
## an item is inserted at the front
parts = [Base()]
parts.insert(0, Base(lambda x: x))  # DLL201
TRAIN(parts[0])
## `max` picks an item by a key
TRAIN(max([Base(), Base(lambda x: x)], key=len))  # DLL201
## `fromkeys` gives every key the dataset
d = dict.fromkeys(["train", "test"], Base(lambda x: x))  # DLL201
TRAIN(d["train"])
## a change to a deep copy's inner dataset leaves the original
base = Base(Base(lambda x: x))  # DLL201
other = copy.deepcopy(base); other.held.held = None
TRAIN(base)
## the validation split is copied before it gets a transform
full = Base(abs)
train, val = random_split(full, [1, 1])
val = copy.deepcopy(val); val.dataset.held = lambda x: x
TRAIN(train)
## the training split keeps the transform that the copy loses
full = Base(lambda x: x)  # DLL201
train = Subset(full, [1]); val = copy.deepcopy(train); val.dataset.held = None
TRAIN(train)
## a deep copy holds the same data
class D(Base):
    def __init__(self): self.rows = np.load("a.npy")  # DLL301?
    def __getitem__(self, i): return self.rows[i]
TRAIN(copy.deepcopy(Subset(D(), [1])))
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_order_and_copies(sketch):
    check_marks(sketch)
