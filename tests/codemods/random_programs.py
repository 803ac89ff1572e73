"""Small programs, made at random from pieces that tempt a fix to change what they print."""

import random
import textwrap
from typing import NamedTuple

LIBRARY = """\
import torch

TABLE = {}


def fill(key, value):
    TABLE[key] = value


def look_up(x):
    return x + sum(TABLE.values())


def use_doubles():
    torch.set_default_dtype(torch.float64)


def grow(items):
    items.append(len(items))
    return len(items)


def describe(steps):
    return [getattr(step, "__name__", "?") for step in steps]


def retune(target, **settings):
    for name, value in settings.items():
        setattr(target, name, value)
"""
HEAD = """\
import contextlib
import copy
import functools
import inspect
import os
import random
import tempfile
import threading
from pathlib import Path

import torch
from torch.utils.data import DataLoader, Dataset

import library


class Rows(Dataset):
    def __init__(self, steps):
        self.steps = steps

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return repr([step(index) for step in self.steps])
"""


class Piece(NamedTuple):
    """`making` binds `step#`, where `#` is the piece's number. `between` runs after each epoch."""

    making: str
    top: str = ""
    between: str = ""


READER = """
class Reader#:
    def __init__(self, path):
        self.file = open(path, "rb")
        self.lock = threading.Lock()

    def __call__(self, x):
        return os.pread(self.file.fileno(), 1, x)
"""
OWNER = """
class Owner#:
    def __init__(self):
        self.gain = 2

    def step(self):
        return lambda x: x * self.gain
"""
DOUBLED = """
def doubled#(function):
    {}
    def wrapper(x):
        return 2 * function(x)

    return wrapper


def plain#(x):
    return x + 1
"""
STAGED = """

@contextlib.contextmanager
def staged#():
    Path("rows#").write_text("ab")
    yield "rows#"
    Path("rows#").unlink()
"""
WRITE = 'Path("rows#").write_text("ab")\n'
PIECES = [
    # When a captured value is read
    Piece("gain# = 3\nstep# = [lambda x: x * gain#][0]"),
    Piece("gain# = 3\nstep# = [lambda x: x * gain#][0]", between="gain# += 1"),
    Piece("gains# = [3]\ndef step#(x):\n    return x * gains#[-1]", between="gains#.append(5)"),
    Piece("made# = [lambda x: x + k for k in range(3)]\nstep# = made#[0]"),
    Piece("owner# = Owner#()\nstep# = owner#.step()", OWNER),
    Piece("owner# = Owner#()\nstep# = owner#.step()", OWNER, "owner#.gain += 1"),
    Piece("owner# = Owner#()\nstep# = owner#.step()", OWNER, "library.retune(owner#, gain=7)"),
    Piece("owner# = Owner#()\nstep# = owner#.step()", OWNER, "vars(owner#).update(gain=7)"),
    Piece("box# = [1]\nstep# = copy.deepcopy([lambda x: x + box#[0]])[0]\nbox#[0] = 4"),
    Piece("owner# = Owner#()\nstep# = owner#.step()", OWNER, "for it in [owner#]:\n    it.__setattr__('gain', 7)"),
    Piece("box# = [1]\nclass Step#:\n    def __call__(self, x):\n        return x + box#[0]\n"
          "step# = copy.deepcopy(Step#())\nbox#[0] = 4"),
    Piece("library.TABLE['k'] = 4\nclass Step#:\n    k = library.TABLE['k']\n"
          "    def __call__(self, x):\n        return self.k\nstep# = Step#()"),
    # Who else sees the function
    Piece("k# = len('ab')\ndef step#(x):\n    return x + k#\nprint(*map(lambda it: it.__name__, [step#]))"),
    Piece("k# = len('ab')\ndef step#(x):\n    return x + k#\nprint('{0.__name__}'.format(step#))"),
    Piece("k# = len('ab')\ndef step#(x):\n    return x + k#\ntry:\n    step#(1, k#=5)\n"
          "except TypeError:\n    print('refused')"),
    Piece("step# = [doubled#(plain#), other#][0]", DOUBLED.format("") + "\n\n@doubled#\ndef other#(x):\n    return x"),
    Piece("k# = len('ab')\ndef step#(x):\n    return x + k#\nprint(library.describe([step#]))"),
    Piece("k# = len('ab')\ndef step#(x, y=1):\n    return x + y + k#\nprint(inspect.signature(step#))"),
    Piece("k# = len('ab')\ndef step#(x):\n    return x + k#\nprint(step#.__code__.co_argcount)"),
    Piece("def step#(x):\n    return x + step#.extra\nstep#.extra = 4"),
    Piece("step# = doubled#(plain#)", DOUBLED.format("")),
    Piece("step# = doubled#(plain#)\nprint(step#.__name__)", DOUBLED.format("@functools.wraps(function)")),
    Piece(
        WRITE + 'build#()(0)\nPath("rows#").write_text("abcd")\nstep# = build#()',
        'def build#():\n    @functools.cache\n    def size(x):\n        return len(Path("rows#").read_text())\n\n'
        "    size(0)\n    return size",
    ),
    Piece(
        "build#()\nstep# = build#()",
        "def build#():\n    class Count:\n        made = []\n\n        def __init__(self):\n"
        "            self.made.append(1)\n            self.seen = len(self.made)\n\n"
        "        def __call__(self, x):\n            return self.seen\n\n    return Count()",
    ),
    # The order of effects
    Piece("torch.manual_seed(#)\nclass Step#:\n    w = torch.nn.Linear(1, 1).bias.item()\n"
          "    def __call__(self, x):\n        return self.w\nstep# = Step#()"),
    Piece(WRITE + 'class Step#:\n    text = Path("rows#").read_text()\n'
          "    def __call__(self, x):\n        return self.text[x]\nstep# = Step#()"),
    Piece("random.seed(#)\ndef step#(x, noise=random.random()):\n    return noise"),
    Piece("torch.set_default_dtype(torch.float64)\nunit# = torch.tensor(0.1)\ndef step#(x):\n    return unit#.item()"),
    Piece("library.use_doubles()\nunit# = torch.tensor(0.1)\ndef step#(x):\n    return unit#.item()"),
    Piece("items# = []\nsize# = library.grow(items#)\nCOUNT# = len(items#)\ndef step#(x):\n    return COUNT#"),
    Piece('os.environ["SIDE#"] = "7"\nSIDE# = os.environ.get("SIDE#")\ndef step#(x):\n    return SIDE#'),
    Piece('Path("made#.py").write_text("value = 4")\nimport made#\ndef step#(x):\n    return made#.value'),
    # What a worker must repeat
    Piece("library.TABLE = dict(key=random.Random(#).randint(1, 9))\nstep# = library.look_up"),
    Piece("library.fill(#, 5)\nstep# = library.look_up"),
    Piece("ids# = {word: k for k, word in enumerate(set('abcdefgh'))}\nfirst# = ids#['a']\n"
          "step# = functools.partial(same#, first#)", "def same#(first, x):\n    return first == ids#['a']"),
    Piece("value# = load#()\ndef step#(x):\n    return value#", 'def load#():\n    print("loading")\n    return 4'),
    Piece("torch.set_grad_enabled(False)\ndef step#(x):\n    return torch.is_grad_enabled()"),
    Piece("sums# = torch.zeros(2)\ntorch.add(sums#, 3, out=sums#)\ndef step#(x):\n    return sums#[x].item()"),
    Piece("scale# = len('abc')\ndef step#(x):\n    return globals().get('scale#', 1)"),
    Piece("names# = sorted(os.listdir('.'))\nPath('0#').touch()\ndef step#(x):\n    return names#[0]"),
    # Handles
    Piece(WRITE + 'step# = Reader#("rows#")\nos.system("rm rows#")', READER),
    Piece(WRITE + 'step# = Reader#("rows#")\nPath("new#").write_text("yz")\nPath("new#").replace("rows#")', READER),
    Piece("with staged#() as path#:\n    step# = Reader#(path#)", READER + STAGED),
    Piece(WRITE + 'first#, step# = map(copy.copy, [Reader#("rows#")] * 2)\nprint(step#.file is first#.file)', READER),
    Piece(WRITE + 'step# = Reader#("rows#")', READER),
    Piece(WRITE + 'step# = Reader#("rows#")\nos.remove("rows#")', READER),
    Piece(WRITE + 'step# = Reader#("rows#")\nPath("new#").write_text("yz")\nos.replace("new#", "rows#")', READER),
    Piece(WRITE + 'try:\n    step# = Reader#("missing")\nexcept OSError:\n    step# = Reader#("rows#")', READER),
    Piece(WRITE + 'first# = Reader#("rows#")\nstep# = copy.copy(first#)\nprint(step#.file is first#.file)', READER),
    Piece('with tempfile.TemporaryDirectory() as folder#:\n    path# = os.path.join(folder#, "rows")\n'
          '    Path(path#).write_text("ab")\n    step# = Reader#(path#)', READER),
]  # fmt: skip
PLACES = [
    "{work}",
    'if __name__ == "__main__":\n{indented}',
    'def main():\n{indented}\n\n\nif __name__ == "__main__":\n    main()',
]


def files_of(pieces, place):
    def joined(field, separator="\n"):
        codes = (getattr(it, field).strip("\n").replace("#", str(number)) for number, it in enumerate(pieces))
        return separator.join(filter(None, codes))

    steps = ", ".join(f"step{number}" for number in range(len(pieces)))
    epoch = textwrap.indent("for row in loader:\n    print(row)\n" + joined("between"), "    ").rstrip()
    loader = f"loader = DataLoader(Rows([{steps}]), batch_size=None, num_workers=1)"
    work = f"{joined('making')}\n{loader}\nfor epoch in range(2):\n{epoch}"
    body = place.format(work=work, indented=textwrap.indent(work, "    "))
    parts = (HEAD.rstrip(), joined("top", "\n\n\n"), body)
    return {"library.py": LIBRARY, "main.py": "\n\n\n".join(filter(None, parts)) + "\n"}


def random_files(seed):
    draw = random.Random(seed)
    return files_of(draw.sample(PIECES, draw.randint(1, 3)), draw.choice(PLACES))
