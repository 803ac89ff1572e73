"""What a program changes or looks at without naming it is kept by a safe fix, or makes the fix unsafe."""

import pytest
from forked_runs import run
from support import fix, lint

HEAD = """\
import argparse, logging, os, random, sys
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
"""
SHOW = "print(next(iter(DataLoader(rows, batch_size=3, num_workers=1))).tolist())"


def script(top, item, work="", *, init="pass", library="", guarded=False):
    """`top` comes above a dataset that gives `item`, and `work` between making it, as `rows`, and loading it."""
    rows = f"class Rows(Dataset):\n    def __init__(self, step=None):\n        self.step = step\n        {init}\n"
    rows += f"    def __len__(self):\n        return 3\n    def __getitem__(self, i):\n        return {item}\n"
    main = "\n".join([*["rows = Rows()"] * ("rows = " not in work), work, SHOW])
    if guarded:
        main = 'if __name__ == "__main__":\n    ' + main.replace("\n", "\n    ")
    return {"main.py": f"{HEAD}{top}\n{rows}{main}\n", "library.py": library and f"{HEAD}{library}\n"}


CELL = """
def make():
    k = 1
    def put(value):
        nonlocal k
        k = value
    return (lambda: k), put
get, put = make()
"""
SCALE = "def scale(x, k=1):\n    return x * k\ndef tune(k):\n    scale.__defaults__ = (k,)"
CONFIG = """
k = 1
class Options:
    k = 1
    def parse(self, values):
        for name, value in values.items():
            setattr(self, name, value)
opt = Options()
def load(values):
    for name, value in values.items():
        setattr(opt, name, value)
def spread(values):
    globals().update(values)
"""
OPTIONS = """
class Options:
    def parse(self):
        return self.finish()
    def finish(self):
        return {}
"""
JAR = "import http.cookies\njar = http.cookies.SimpleCookie()\ndef fill():\n    jar.load('a=1')"
DOUBLE = "from unittest import mock\ndef double(x):\n    return 2 * x"
ORDER = "order = np.random.permutation(9)"
SEED_FLAG = "parser = argparse.ArgumentParser()\nparser.add_argument('--seed'{})\nargs = parser.parse_args([])\n"
# Safe fixes cure these, and workers that are not forked then give this batch.
CURED = {
    "a nonlocal": (script(CELL, "i * get()", "put(5)"), [0, 5, 10]),
    "another module's nonlocal": (
        script("from library import get, put", "i * get()", "put(5)", library=CELL),
        [0, 5, 10],
    ),
    "new defaults": (script("from library import scale, tune", "scale(i)", "tune(5)", library=SCALE), [0, 5, 10]),
    "a seed in a helper with any name": (
        script(f"import library\nlibrary.go()\n{ORDER}", "order[i]", library="def go():\n    np.random.seed(0)"),
        [7, 2, 1],
    ),
    "a seed in a method": (
        script(f"class Lab:\n    def go(self):\n        np.random.seed(0)\nLab().go()\n{ORDER}", "order[i]"),
        [7, 2, 1],
    ),
    "a generator of its own": (
        script("rng = np.random.RandomState(0)\norder = rng.permutation(9)", "order[i]"),
        [7, 2, 1],
    ),
    "records changed through zip": (
        script(
            "import json\nrecords = json.loads('[{}, {}, {}]')\nfor it, y in zip(records, range(3)):\n    it['y'] = y",
            "records[i].get('y', 9)",
        ),
        [0, 1, 2],
    ),
    "an array that a function updates": (
        script(
            "def shift(a):\n    a -= 1\n    return a\nx = np.arange(3)\ny = shift(x)\nprint(y, file=sys.stderr)", "x[i]"
        ),
        [-1, 0, 1],
    ),
    "an array behind a tensor": (script("x = np.arange(3)\nt = torch.from_numpy(x)\nt.mul_(2)", "x[i]"), [0, 2, 4]),
    "an array behind a view": (script("x = np.arange(4)\nview = x[1:]\nx[1] = 9", "view[i]"), [9, 2, 3]),
    "an array behind a view without a name": (script("x = np.arange(3)\nx.ravel()[0] = 9", "x[i]"), [9, 1, 2]),
    "weights that torch initialises": (
        script("w = torch.zeros(1, 1)\ntorch.manual_seed(0)\ntorch.nn.init.xavier_uniform_(w)", "int(w != 0)"),
        [1, 1, 1],
    ),
    "a model that is cast": (
        script("net = torch.nn.PReLU()\nsame = net.double()", "net.weight.element_size()"),
        [8, 8, 8],
    ),
    "a model's weights": (
        script("net = torch.nn.PReLU()\nfor it in net.parameters():\n    it.data.fill_(3)", "int(net.weight)"),
        [3, 3, 3],
    ),
    "options changed through vars": (
        script(
            "import json\nargs = argparse.Namespace(k=1)\ntable = vars(args)\ntable.update(json.loads('{\"k\": 4}'))",
            "args.k",
        ),
        [4, 4, 4],
    ),
    **{
        f"a config that is set by {how}": (
            script(
                "import json, library\nfrom library import opt",
                "opt.k * library.k",
                f"{call}(json.loads('{{\"k\": 4}}'))",
                library=CONFIG,
            ),
            [4, 4, 4],
        )
        for how, call in {"a method": "opt.parse", "a function": "library.load", "globals": "library.spread"}.items()
    },
    "a library's variable that a function sets": (
        script(
            "import library\nlibrary.prepare()", "getattr(np, 'extra', 0)", library="def prepare():\n    np.extra = 1"
        ),
        [1, 1, 1],
    ),
    "variables that are set through globals": (
        script("import json\nk = 1\nglobals().update(json.loads('{\"k\": 3}'))", "k"),
        [3, 3, 3],
    ),
    "a model from a factory that is cast": (
        script(
            "def build():\n    return torch.nn.PReLU()\nnet = build()\nsame = net.double()", "net.weight.element_size()"
        ),
        [8, 8, 8],
    ),
    "a table that is changed in place": (
        script("import pandas\ndf = pandas.DataFrame({'a': [1, 2, 3]})\nx = df.replace(2, 7, inplace=True)", "df.a[i]"),
        [1, 7, 3],
    ),
    **{
        f"a library's object that {who} changes": (
            script("import library\nfrom library import jar", "len(library.jar)", change, library=JAR),
            [1, 1, 1],
        )
        for who, change in {"the script": "jar.load('a=1')", "a helper": "library.fill()"}.items()
    },
    "a level that a helper sets": (
        script(
            "import library\nlog = logging.getLogger('rows')\nlibrary.talk()",
            "int(log.isEnabledFor(1))",
            library="def talk():\n    logging.getLogger('rows').setLevel(1)",
        ),
        [1, 1, 1],
    ),
    "a module that is written first": (
        script("NAME = 'made0.py'\nwith open(NAME, 'w') as out:\n    out.write('k = 3')\nimport made0", "made0.k"),
        [3, 3, 3],
    ),
    "a defaultdict that a function fills": (
        script(
            "import collections\nids = collections.defaultdict(iter(range(9)).__next__)\n"
            "def read(words):\n    return [ids[it] for it in words]\ntrain = read('cba')",
            "ids['abc'[i]]",
        ),
        [2, 1, 0],
    ),
    "a logger from a helper": (
        script("def make(name):\n    return logging.getLogger(name)\nlog = make(__name__)", "i"),
        [0, 1, 2],
    ),
}


@pytest.mark.parametrize("name", CURED)
def test_workers_get_the_value_that_forked_ones_had(output, name):
    files, batch = CURED[name]
    assert output(fix(files, unsafe_fixes=False), "forkserver") == f"{batch}\n"


@pytest.mark.parametrize("leave", ["sys.exit()", "raise SystemExit"])
def test_an_import_that_is_never_reached_stays_so(leave):
    files = script("", "i")
    files["main.py"] += f"{leave}\nimport missing\n"
    assert fix(files, unsafe_fixes=False)["main.py"].endswith(f"    {leave}\n    import missing\n")


@pytest.mark.parametrize("step", ["step = lambda x: x * library.k", "def step(x): return x * library.k"])
def test_a_safe_fix_does_not_uncover_a_default_that_workers_would_silently_use(output, step):
    work = f"library.k = 5\n{step}\nrows = Rows(step)"
    files = script("import library", "self.step(i)", work, library="k = 1", guarded=True)
    assert [it.fix.applicability for it in lint(files, ignore=["DLL401"])] == ["unsafe"]
    assert fix(files, unsafe_fixes=False) == files
    assert output(fix(files), "forkserver") == "[0, 5, 10]\n"


def test_a_constant_stays_below_a_list_of_the_variables(output):
    files = script("print([it for it in dir() if it.isupper()])\nSTEPS = 5", "i * STEPS")
    assert output(fix(files, unsafe_fixes=False), "forkserver") == "[]\n[0, 5, 10]\n"


def test_a_value_that_a_library_may_draw_stays_below_the_seed():
    work = "np.random.seed(0)\ntable = stats.norm.rvs(size=3)"
    (finding,) = lint(script("from scipy import stats", "table[i]", work, guarded=True), select=["DLL102"])
    assert "worker_init_fn" in finding.fix.message


FORWARDING = "self.step = lambda x: self.prepare(x)\n    def prepare(self, x):\n        return 2 * x"


def test_a_lambda_goes_on_looking_up_a_method_that_is_a_property_in_a_subclass(output):
    files = script("", "self.step(i)", "rows = Late()", init=FORWARDING, guarded=True)
    late = "class Late(Rows):\n    def __init__(self):\n        super().__init__()\n        self.f = abs\n"
    late += "    @property\n    def prepare(self):\n        return self.f\nif __name__"
    files["main.py"] = files["main.py"].replace("if __name__", late)
    assert output(fix(files), "fork") == "[0, 1, 2]\n"


def test_a_script_that_is_imported_by_a_computed_name_is_taken_into_account(output):
    tuner = f"def tune(rows):\n    rows.prepare = abs\nif __name__ == '__main__':\n    rows = []\n    {SHOW}"
    work = "importlib.import_module(bytes.fromhex('6c696272617279').decode()).tune(rows)"
    files = script("import importlib", "self.step(i)", work, init=FORWARDING, library=tuner, guarded=True)
    assert output(fix(files), "fork") == "[0, 1, 2]\n"


@pytest.mark.parametrize(
    "rebinding",
    [
        "globals()['double'] = abs",
        "globals().update(double=abs)",
        "setattr(sys.modules[__name__], 'double', abs)",
        "from unittest.mock import patch\npatch.multiple(sys.modules.get(__name__), double=abs).start()",
    ],
)
def test_a_lambda_goes_on_looking_up_a_function_that_is_replaced(output, rebinding):
    work = f"rows = Rows(lambda x: double(x))\n{rebinding}"
    after = fix(script("def double(x):\n    return 2 * x", "self.step(i)", work, guarded=True), select=["DLL201"])
    assert "lambda" not in after["main.py"]
    assert output(after, "fork") == "[0, 1, 2]\n"


def opening(work, top=""):
    return script(top, "len(self.file.name)", work, init="self.file = open('main.py')", guarded=True)


def private(work):
    init = "self.step = self.__double\n    def __double(self, x):\n        return 2 * x"
    return script("", "self.step(i)", work, init=init, guarded=True)


def on_demand(opened, work):
    init = "self.file, self.path = None, 'main.py'\n    def load(self):\n        if self.file is None:\n"
    init += f"            self.file = open(self.path)\n            self.order = {opened}\n        return self.file"
    return script("", "len(self.load().name) + self.order[i]", f"rows.load()\n{work}", init=init, guarded=True)


def local_model(value):
    top = f"def make():\n    extra = {value}\n    class Net(torch.nn.Module):\n"
    top += "        def forward(self, x):\n            return x, extra\n    return Net()"
    return script(top, "self.step(i)[0]", "rows = Rows(make())", guarded=True)


def tearing(work):
    top = "class Torn(Exception):\n    def __init__(self, row, why):\n        super().__init__(row, why)\n"
    top += "def check(i):\n    if os.path.exists('torn'):\n        raise Torn(i, 'edge')\n    return i\n"
    top += "def annotate(error):\n    try:\n        return type(error)('at a row')\n"
    top += "    except TypeError:\n        return error"
    return script(top, "check(i)", work, guarded=True)


# The fix of each program's one finding: how it applies, or words of the reason why there is none.
VERDICTS = {
    "a default that is changed in place": (
        script(
            "from library import scale, tune",
            "scale(i)",
            "tune(5)",
            library="def scale(x, *, k=1):\n    return x * k\ndef tune(k):\n    scale.__kwdefaults__['k'] = k",
        ),
        "unsafe",
    ),
    "a function that is named like a logger": (
        script("def logger(name):\n    return len(name)\nk = logger(__name__)", "k"),
        "unsafe",
    ),
    "a logger that is set up by the script's name": (
        script("log = logging.getLogger(__name__)\nlogging.getLogger('__main__').setLevel(1)", "log.debug('a') or i"),
        "unsafe",
    ),
    "a patch of what workers call": (
        script(DOUBLE, "double(i)", "mock.patch('__main__.double', abs).start()"),
        "unsafe",
    ),
    "a patch of what a lambda calls": (
        script(
            DOUBLE,
            "self.step(i)",
            "rows = Rows(lambda x: double(x))\nmock.patch('__main__.double', abs).start()",
            guarded=True,
        ),
        "unsafe",
    ),
    "a network that workers run without gradients": (
        script("net = torch.nn.PReLU()", "net(torch.ones(1))", f"with torch.no_grad():\n    {SHOW}"),
        "unsafe",
    ),
    **{
        f"an earlier guard that {what}": (script(f"{top}\nif __name__ == '__main__':\n    {change}", item), "unsafe")
        for what, top, change, item in [
            ("changes a library's object", JAR, "jar.load('a=1')", "len(jar)"),
            ("makes a setting", "import csv", "csv.field_size_limit(7)", "csv.field_size_limit()"),
            ("sets a library's variable", "", "np.extra = 1", "getattr(np, 'extra', 0)"),
        ]
    },
    **{
        f"another file that runs {code}": (script("", "i", library=f"import importlib\n{code}"), verdict)
        for code, verdict in [
            ("importlib.import_module(sys.argv[1])", "unsafe"),
            ("getattr(importlib.import_module(sys.argv[1]), sys.argv[2])", "safe"),
            ("importlib.import_module(f'nets.{sys.argv[1]}')", "safe"),
        ]
    },
    "a tensor that the work casts": (script("x = torch.ones(3)", "x[i]", f"{SHOW}\ny = x.float()"), "safe"),
    "a new function among the listed ones": (
        script("", "self.step(i)", "rows = Rows(lambda x: x + 1)\nprint(*globals())", guarded=True),
        "unsafe",
    ),
    "an import of what the guard unpacks": (
        script("import zipfile", "made.k", "zipfile.ZipFile('a.zip').extractall()\nimport made", guarded=True),
        "importable",
    ),
    "an import of what the guard writes": (
        script("NAME = 'made.py'", "made.k", "open(NAME, 'w').write('k = 1')\nimport made", guarded=True),
        "importable",
    ),
    "a logger's name": (script("log = logging.getLogger(__name__)", "len(log.name)"), "unsafe"),
    "a seed for another generator": (script(f"torch.manual_seed(0)\n{ORDER}", "order[i]"), "draw afresh"),
    "a function that is named like a seed": (
        script(f"def seed_table():\n    pass\nseed_table()\n{ORDER}", "order[i]"),
        "draw afresh",
    ),
    "a table that each worker draws once": (
        script(
            "",
            "self.load()[i]",
            "list(DataLoader(rows, num_workers=2))",
            init="self.rng, self.table = np.random.RandomState(0), None\n    def load(self):\n"
            "        if self.table is None:\n            self.table = self.rng.permutation(3)\n"
            "        return self.table",
            guarded=True,
        ),
        "fills an attribute once",
    ),
    "a seed that may be None": (
        script(f"{SEED_FLAG.format('')}np.random.seed(args.seed)\n{ORDER}", "order[i]"),
        "unsafe",
    ),
    "a seed under a test": (script(f"if len(sys.argv) > 1:\n    np.random.seed(1)\n{ORDER}", "order[i]"), "unsafe"),
    "a seed from a flag": (
        script(f"{SEED_FLAG.format(', default=1')}np.random.seed(args.seed)\n{ORDER}", "order[i]"),
        "safe",
    ),
    "a generator without a seed": (
        script("np.random.seed(1)\norder = np.random.default_rng().permutation(9)", "order[i]"),
        "unsafe",
    ),
    "a value for the next workers": (script("k = 2", "i * k", f"{SHOW}\nk = 3"), "only the last"),
    "a function for the next workers": (
        script("def f(x):\n    return x", "f(i)", f"{SHOW}\ndef f(x):\n    return -x"),
        "only the last",
    ),
    "the same function again": (script("def f(x):\n    return x", "f(i)", f"{SHOW}\ndef f(x):\n    return x"), "safe"),
    "a module that runs after the work": (
        script("", "i", f"{SHOW}\nimport library", library="print('testing')"),
        "unsafe",
    ),
    "a class that reads what the work saved": (
        script("", "i", f"{SHOW}\nnp.save('w', 1)\nclass Later:\n    w = np.load('w.npy')"),
        "unsafe",
    ),
    "a model that is trained while workers use it": (
        script(
            "net = torch.nn.PReLU()\noptimiser = torch.optim.SGD(net.parameters())",
            "net.weight.item()",
            f"for epoch in range(2):\n    {SHOW}\n    optimiser.step()",
        ),
        "changed by the work",
    ),
    "an option that depends on a new folder": (
        script(
            "args = argparse.Namespace(k=1)\nif os.path.exists('a'):\n    args.k = 2\nos.makedirs('a', exist_ok=True)",
            "args.k",
        ),
        "unsafe",
    ),
    "a layer that a local model captures": (local_model("torch.nn.PReLU()"), "unsafe"),
    "a number that a local model captures": (local_model("2"), "safe"),
    "a function that is picked from the locals": (
        script(
            "def pick():\n    def double(x):\n        return 2 * x\n    return locals()['double']",
            "self.step(i)",
            "rows = Rows(pick())",
            guarded=True,
        ),
        "unsafe",
    ),
    "a function's type under another name": (
        script(
            "from types import FunctionType as Plain\ndef make(k):\n    return lambda x: x * k",
            "isinstance(self.step, Plain)",
            "rows = Rows(make(2))",
            guarded=True,
        ),
        "looks into it",
    ),
    "keys that serve as a set elsewhere": (
        script("", "i", "known = rows.keys\nprint(known - {1})", init="self.keys = {1: 2}.keys()", guarded=True),
        "unsafe",
    ),
    "a file that is deleted and asked for": (
        script(
            "",
            "len(self.file.name)",
            "Rows().close()\nprint(hasattr(rows, 'file'))",
            init="self.file = open('main.py')\n    def close(self):\n        del self.file",
            guarded=True,
        ),
        "unsafe",
    ),
    "an opening that can be repeated": (on_demand("[0, 1, 2]", ""), "safe"),
    "an opening that undoes a change": (on_demand("[0, 1, 2]", "rows.order.reverse()"), "unsafe"),
    "an opening that draws": (on_demand("np.random.permutation(3)", ""), "unsafe"),
    "an opening whose path has changed": (on_demand("[0, 1, 2]", "rows.path = 'library.py'"), "unsafe"),
    "a lambda's name": (
        script("f = lambda x: x", "self.step(i)", "rows = Rows(f)\nprint(f.__name__)", guarded=True),
        "unsafe",
    ),
    "a refusal that is expected": (
        script(
            "", "i", "try:\n    DataLoader(rows, persistent_workers=True)\nexcept ValueError:\n    pass", guarded=True
        ),
        "unsafe",
    ),
    **{
        f"a method that {what}": (
            script(
                "from library import Options\nk = Options().parse()",
                "k",
                library=OPTIONS.format(code),
            ),
            verdict,
        )
        for what, code, verdict in [
            ("draws", "random.random()", "unsafe"),
            ("writes", "open('log', 'a').write('a')", "unsafe"),
            ("only computes", "max(1, 2)", "safe"),
        ]
    },
    **{
        f"the order of {made}": (script(f"def letters():\n    return set('ab')\nwords = {made}", "words[0]"), verdict)
        for made, verdict in [
            ("list(set('ab') | {'c'})", "unsafe"),
            ("list(set('ab').union('c'))", "unsafe"),
            ("list(letters())", "unsafe"),
            ("sorted(letters())", "safe"),
        ]
    },
    "a count of folders that the script adds to": (
        script("import glob\nk = len(glob.glob('run*'))\nos.makedirs(f'run{k}', exist_ok=True)", "k"),
        "read a file again",
    ),
    "a global that the training counts up": (
        script("k = 0", "k", f"def train():\n    global k\n    {SHOW}\n    k += 1\ntrain()"),
        "unsafe",
    ),
    "a variable that exec may set": (script("exec('k = 3')", "k"), "unsafe"),
    "exec where workers read no variable": (script("exec('k = 3')", "i"), "safe"),
    "the attributes of a dataset": (opening("print(list(vars(rows)))"), "unsafe"),
    "its attributes in a helper": (opening("show(rows)", "def show(it):\n    print(*it.__dict__)"), "unsafe"),
    "the attributes of something else": (opening("print(vars(argparse.Namespace()))"), "safe"),
    "a private method's name": (private("print(rows.step.__name__)"), "unsafe"),
    "a private method among others": (private("print(dir(rows))"), "unsafe"),
    "a private method that is only called": (private("print(rows.step(1))"), "safe"),
    "too few arguments on trial": (tearing("try:\n    Torn(1)\nexcept TypeError:\n    pass"), "unsafe"),
    "an error that is made again": (
        tearing("try:\n    check(1)\nexcept Torn as error:\n    annotate(error)"),
        "unsafe",
    ),
    "another error that is made again": (tearing("annotate(ValueError())"), "safe"),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_a_fix_is_safe_only_where_nothing_can_tell(name):
    files, verdict = VERDICTS[name]
    (finding,) = (it for it in lint(files) if it.severity != "note")
    assert finding.fix.applicability == verdict if finding.fix else verdict in finding.no_fix_reason


@pytest.mark.parametrize(
    ("path", "is_kept"),
    [
        ("'main.py'", False),
        ("os.path.join('.', 'main.py')", False),
        ("sys.argv[0]", True),
        ("f'{os.getpid()}.txt'", True),
    ],
)
@pytest.mark.parametrize("name", ["PATH", "config"])
def test_a_path_is_kept_where_a_worker_would_work_out_another(name, path, is_kept):
    files = script(f"{name} = {path}", "len(self.file.name)", init=f"self.file = open({name})", guarded=True)
    assert (f"self._file_path = {name}" in fix(files, select=["DLL203"])["main.py"]) == is_kept


LOSS = """
def shift(labels):
    labels += 5
class Loss(torch.nn.Module):
    def forward(self, x, y):
        shift(y)
"""


@pytest.mark.parametrize(
    "change", ["loss(batch['x'], batch['y'])", "loss(**batch)", "torch.autograd.Variable(batch['y']).add_(5)"]
)
def test_a_kept_batch_still_follows_a_change_in_place(output, change):
    work = "kept, loss = [], Loss()\nfor batch in DataLoader(rows, num_workers=1):\n"
    work += f"    kept.append(batch['y'])\n    {change}\nprint(torch.cat(kept).tolist())"
    before = script(LOSS, "{'x': 0, 'y': i}", work, guarded=True)
    before["main.py"] = (
        before["main.py"].replace("return 3", "return len(os.path.basename(__file__))").replace(SHOW, "")
    )
    after = fix(before, select=["DLL402"], unsafe_fixes=False)
    assert after["main.py"] != before["main.py"]
    assert output(after, "fork") == "[5, 6, 7, 8, 9, 10, 11]\n"


@pytest.mark.parametrize(
    "opening",
    [
        "if self.ready is False:\n            {}",
        "if not self.ready:\n            {}",
        "if self.ready:\n            return\n        {}",
    ],
)
def test_a_file_is_opened_again_however_its_test_is_spelled(output, opening):
    init = "self.file = None\n        self.ready = False\n    def load(self):\n        "
    init += opening.format("self.file = open('main.py', 'rb'); self.ready = True")
    init += "\n    def __getstate__(self):\n        return {'file': None, 'ready': False}"
    before = script(
        "", "self.load() or self.file.seek(i) * 0 + self.file.read(1)[0]", "rows.load()", init=init, guarded=True
    )
    before["main.py"] = before["main.py"].replace("num_workers=1", "num_workers=2")
    after = fix(before, select=["DLL603"], unsafe_fixes=False)
    assert "getpid" in after["main.py"]
    assert output(after, "fork") == f"{list(b'imp')}\n"


NETWORK = """
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.size = 2
def scaled(x, size):
    return x * size
def build():
    net = Net()
    rows = Rows(lambda x: {})
    {}
    return rows
"""


@pytest.mark.parametrize(
    ("body", "later", "sent", "batch"),
    [
        ("scaled(x, size=net.size)", "", "size=net.size", [0, 2, 4]),
        ("x * net.size", "", "size=net.size", [0, 2, 4]),
        ("x * net.size", "net.size = 3", "net=net", [0, 3, 6]),
    ],
)
def test_a_setting_is_sent_in_place_of_its_network_unless_it_changes(output, body, later, sent, batch):
    files = script(NETWORK.format(body, later), "self.step(i)", "rows = build()", guarded=True)
    after = fix(files, select=["DLL201"])
    assert f", {sent})" in after["main.py"]
    assert output(after, "fork") == f"{batch}\n"


@pytest.mark.parametrize(
    ("work", "is_forwarded", "batch"), [("", True, [0, 2, 4]), ("rows.scale = pow", False, [0, 1, 4])]
)
def test_a_lambda_gives_way_to_the_method_that_it_calls_unless_that_is_replaced(output, work, is_forwarded, batch):
    init = "self.step = lambda x: self.scale(x, exp=2)\n    def scale(self, x, exp):\n        return x * exp"
    after = fix(script("", "self.step(i)", work, init=init, guarded=True), select=["DLL201"])
    assert ("partial(self.scale, exp=2)" in after["main.py"]) is is_forwarded
    assert output(after, "forkserver") == f"{batch}\n"


@pytest.mark.parametrize("body", ["scaled(x, size=net.size)", "x * net.size"])
@pytest.mark.parametrize(("other", "applicability"), [("Net()", "safe"), ("torch.hub.load('a', 'b')", "unsafe")])
def test_a_setting_of_what_may_be_a_librarys_network_is_not_known_to_stay(body, other, applicability):
    top = NETWORK.format(body, "").replace("net = Net()", f"net = Net() if os.getenv('OWN') else {other}")
    (finding,) = lint(script(top, "self.step(i)", "rows = build()", guarded=True), select=["DLL201"])
    assert finding.fix.applicability == applicability


SWAP = "import library\nfrom unittest.mock import patch as swap\nTARGET = 'library.scale'"
SCALING = "k = 1\ndef scale(x):\n    return x\ndef make(k):\n    def step(x):\n        return x * k\n    return step"
NET = "net = torch.nn.Linear(1, 1)\ndef look(x):\n    with torch.no_grad():\n        x = x + 1\n    return net(x)"


@pytest.mark.parametrize(
    ("top", "work"),
    [
        (SWAP, "rows = Rows(lambda x: library.scale(x) + 1)\nswap('library.scale', abs).start()"),
        (SWAP, "rows = Rows(lambda x: library.scale(x) + 1)\nswap(TARGET, abs).start()"),
        (SWAP, "rows = Rows(lambda x: library.k + 1)\nswap.object(library, 'k', 5).start()"),
        ("import library as tools", "rows = Rows(tools.make(2))\nprint(vars(tools))"),
        ("import library\nfrom inspect import getmembers as show", "rows = Rows(library.make(2))\nshow(library)"),
        ("", "rows = Rows(lambda x: x + 1)\nprint(dir(sys.modules[__name__]))"),
        (NET, "torch.set_grad_enabled(False)\nrows = Rows(lambda x: net(x) + 1)"),
        (NET, "rows = Rows(lambda x: look(x) + 1)\nwith torch.no_grad():\n    list(DataLoader(rows, num_workers=1))"),
        ("from copy import deepcopy as clone", "k = [2]\nrows = clone(Rows(lambda x: x * k[0]))"),
    ],
)
def test_another_spelling_does_not_make_a_move_safe(top, work):
    (finding,) = lint(script(top, "self.step(i)", work, library=SCALING, guarded=True), select=["DLL201", "DLL202"])
    assert finding.fix.applicability == "unsafe"


def test_a_function_keeps_the_name_that_is_read_through_an_alias_of_its_maker(output):
    work = "step = build(2)\nprint(step.__name__)\nrows = Rows(step)"
    files = script("from library import make as build", "self.step(i)", work, library=SCALING, guarded=True)
    assert output(fix(files, unsafe_fixes=False), "forkserver") == "step\n[0, 2, 4]\n"


def test_a_guard_is_unsafe_where_the_scripts_logger_is_configured_by_its_name():
    library = "from logging import getLogger as logger\nNAME = '__main__'\nlogger(NAME).setLevel(10)"
    files = script("import library\nlog = logging.getLogger(__name__)", "log.isEnabledFor(10)", library=library)
    (finding,) = lint(files, select=["DLL101"])
    assert finding.fix.applicability == "unsafe"


@pytest.mark.parametrize("layer", ["torch.nn.ReLU(inplace=bool(sys.argv))", "Rectifier(True)"])
def test_a_batch_is_copied_on_arrival_however_a_layer_is_told_to_work_in_place(layer):
    loop = "for batch in DataLoader(torch.arange(9000.0), num_workers=1):\n    kept.append(batch)\n    layer(batch)\n"
    text = f"{HEAD}from torch.nn import ReLU as Rectifier\nlayer, kept = {layer}, []\n{loop}"
    assert "batch = batch.clone()" in fix({"main.py": text}, select=["DLL402"])["main.py"]


def test_a_script_that_another_imports_through_an_alias_keeps_the_name_that_it_reads():
    files = script(SCALING, "self.step(i)", "rows = Rows(make(2))", guarded=True)
    files["other.py"] = f"{HEAD}from importlib import import_module as load\n"
    files["other.py"] += "print(load(sys.argv[1]).make(2).__name__, list(DataLoader([1])))\n"
    assert "update_wrapper" in fix(files, select=["DLL202"])["main.py"]


def local_class(top, header, body, around="if True:"):
    work = f"{around}\n        class Step{header}:\n            {body}\n            def __call__(self, x): return x"
    top = f"{top}\ndef make():\n    {work}\n        return Step()"
    return script(top, "self.step(i)", "rows = Rows(make())", guarded=True)


def reading(item, work="", init="self.file = open('main.py', 'rb')", top=""):
    return script(top, item, work, init=init, guarded=True)


def two_loaders(option, accepted, refused):
    top = f"def make(value):\n    return DataLoader([1], num_workers=1, {option}=value)"
    return script(top, "i", f"make({accepted})\nif len(sys.argv) > 1:\n    make({refused})", guarded=True)


OPTIONAL = "try:\n    import fancy\nexcept ImportError:\n    fancy = None"
SHIFT = "class Shift:\n    def __init__(self, x):\n        x -= 1"
USAGE = "if len(sys.argv) < 2:\n    print('usage')\n    sys.exit()"
SEEKING = "self.file.seek(i) + self.file.read(1)[0]"
NOT_KNOWN_TO_BE_SAFE = {
    "an array that a constructor changes": script(f"{SHIFT}\nx = np.arange(3)", "x[i]", "shift = Shift(x)"),
    "an array that is converted in place": script("x = np.ones(3)", "x[i]", "y = np.nan_to_num(x, copy=False)"),
    "a method of an unknown object": script("import timm\nt = timm.Table()", "t.get(i)", "size = t.learn('ab')"),
    "a value from an unknown package": script("import zoo\nx = zoo.make_table()", "x[i]"),
    "a table that is saved again": script(
        "import pandas\ndef load():\n    x = pandas.DataFrame()\n    x.to_pickle('x')\n    return x\nx = load()",
        "len(x)",
    ),
    "a mode in a variable": script("def size(mode):\n    return open('a', mode).tell()\nk = size('a')", "k"),
    "a variable that a function sets later": script(
        "k = int(os.getenv('K', 1))\ndef prepare():\n    os.environ['K'] = '5'\nprepare()", "k"
    ),
    "a moved array that a constructor changes": script(SHIFT, "x[i]", "x = np.arange(3)\nShift(x)", guarded=True),
    "a moved value that needs a check": script("", "k", f"{USAGE}\nk = int(sys.argv[1])", guarded=True),
    "a captured global that is set by name": script(
        "", "self.step(i)", "k = 2\nrows = Rows(lambda x: x * k)\nglobals()['k'] = 3", guarded=True
    ),
    "a manager that is called open": local_class("import store", "", "k = store.K", "with store.open():"),
    "a known package's manager": local_class("import pandas", "", "k = pandas.k", "with pandas.option_context():"),
    "an error that is suppressed": local_class(
        "import contextlib", "", "k = np.k", "with contextlib.suppress(OSError):"
    ),
    "a base from an optional package": local_class(OPTIONAL, "(fancy.Base)", "pass", "with open('a'):"),
    "a base under a test": local_class("", "(torch.Later)", "pass", "if hasattr(torch, 'Later'):"),
    "a base that a setting replaces": local_class(
        "import store", "(Base)", "pass", "store.use('fast')\n    from store import Base\n    with open('a'):"
    ),
    "a manager as a decorator": reading(
        SEEKING,
        "rows = build()",
        top="import contextlib\n@contextlib.contextmanager\ndef inside():\n    with contextlib.chdir('a'):\n"
        "        yield\n@inside()\ndef build():\n    return Rows()",
    ),
    "an opener that writes": reading(
        SEEKING, init="self.file = load()", top="def load():\n    open('a', 'a').write('a')\n    return open('a', 'rb')"
    ),
    "an opener that reads a config": reading(
        SEEKING,
        "rows = Rows({'path': 'a'})",
        init="self.file = self.load()\n    def load(self):\n        return open(self.step['path'], 'rb')",
    ),
    "a file that the parent has read on in": reading("self.file.read(1)[0]", "rows[0]"),
    "a view in a text": reading("i", "print(f'{rows.keys}')", init="self.keys = {1: 2}.keys()"),
    "a wrapper that a registry names": script(
        "import zoo\ndef timed(f):\n    def wrapper(x):\n        return f(x)\n    return wrapper\n"
        "@timed\ndef step(x):\n    return x\n@zoo.register\n@timed\ndef other(x):\n    return x",
        "self.step(i)",
        "rows = Rows(step)",
        guarded=True,
    ),
    "a timeout that another caller gives as a fraction": two_loaders("timeout", "0.5", "'3'"),
    "a generator that another caller gives": two_loaders("generator", "torch.Generator()", "3"),
}


@pytest.mark.parametrize("name", NOT_KNOWN_TO_BE_SAFE)
def test_a_fix_is_unsafe_where_a_condition_is_only_not_seen_to_fail(name):
    (finding,) = (it for it in lint(NOT_KNOWN_TO_BE_SAFE[name]) if it.severity != "note")
    assert finding.fix.applicability == "unsafe"


LINES = "self.file = open('main.py', 'rb')\n        self.file.read(7)"
KEPT_BY_A_SAFE_FIX = {
    "a usage check above a constant": script(f"{USAGE}\nPATH = sys.argv[1]", "i"),
    "a name that is imported anew": script(
        "from math import floor as f", "i", f"{SHOW}\nprint(f(1.5))\nfrom math import ceil as f"
    ),
    "a seek from the present position": reading("self.file.seek(1, 1) + self.file.read(1)[0]", init=LINES),
    "a lambda that is told from its function": script(
        "def same(x):\n    return x", "int(self.step is same)", "rows = Rows(lambda x: same(x))", guarded=True
    ),
    "a captured name that a base has too": script(
        "class Base:\n    def __init__(self):\n        self._k = 7\ndef make(k):\n    class Step(Base):\n"
        "        def __call__(self, x):\n            return k\n    return Step()",
        "self.step(i)",
        "rows = Rows(make(2))",
        guarded=True,
    ),
    "an annotation that only a type checker sees": script(
        "if False:\n    from fancy import Row\ndef make():\n    if len(sys.argv) > 5:\n"
        "        def step(x: Row):\n            return x\n        return step",
        "i",
        "rows = Rows(make())",
        guarded=True,
    ),
    "a count that is replaced in a dict": script(
        "import json",
        "i",
        "options = dict(num_workers=int(os.getenv('N', 0)), persistent_workers=True)\n"
        "options.update(json.loads('{\"num_workers\": 1}') if len(sys.argv) < 5 else {})\n"
        "print(DataLoader(rows, **options).persistent_workers)",
        guarded=True,
    ),
}


@pytest.mark.parametrize("name", KEPT_BY_A_SAFE_FIX)
def test_a_safe_fix_keeps_what_the_program_prints(name):
    before = KEPT_BY_A_SAFE_FIX[name]["main.py"]
    after = fix({"main.py": before}, unsafe_fixes=False)["main.py"]
    assert after != before
    assert run(after)[0] == run(before)[0]


def test_a_script_that_is_imported_by_a_formatted_name_is_taken_into_account():
    tuner = f"def tune(rows):\n    rows.prepare = abs\nif __name__ == '__main__':\n    rows = []\n    {SHOW}"
    work = "importlib.import_module(f'lib{os.listdir()[0]}').tune(rows)"
    files = script("import importlib", "self.step(i)", work, init=FORWARDING, library=tuner, guarded=True)
    assert "return self.prepare(x)" in fix(files, select=["DLL201"])["main.py"]


def test_a_variable_whose_name_an_f_string_prints_is_not_renamed():
    files = script(
        "def make(k):\n    return lambda x, **options: f'{k=}'", "self.step(i)", "rows = Rows(make(2))", guarded=True
    )
    (finding,) = lint(files, select=["DLL201"])
    assert finding.fix is None


MARKER = "NOTHING = object()\n"
HOISTED = "def step(x):\n    return x\nrows = Rows(step)"
SEEN_AFTER_A_MOVE = {
    "a captured marker": script(
        f"{MARKER}def make(mark):\n    return lambda x: int(mark is NOTHING)",
        "self.step(i)",
        "rows = Rows(make(NOTHING))",
    ),
    "a marker in a class": script(
        f"{MARKER}def make(mark):\n    class Step:\n        def __call__(self, x):\n"
        "            return int(mark is NOTHING)\n    return Step()",
        "self.step(i)",
        "rows = Rows(make(NOTHING))",
    ),
    "the repr of a dataclass": script(
        "from dataclasses import dataclass\ndef make():\n    @dataclass\n    class Step:\n        k: int = 1\n"
        "    step = Step()\n    print(f'{step}')\n    return step",
        "self.step.k",
        "rows = Rows(make())",
    ),
    "a list of subclasses": script(
        "class Stage:\n    k = 1\ndef make():\n    class Step(Stage):\n        k = 2\n    return Step()",
        "self.step.k",
        "print(Stage.__subclasses__())\nrows = Rows(make())",
    ),
}


@pytest.mark.parametrize("name", SEEN_AFTER_A_MOVE)
def test_a_move_that_the_program_can_tell_is_unsafe(name):
    (finding,) = lint(SEEN_AFTER_A_MOVE[name], select=["DLL201", "DLL202"])
    assert finding.fix.applicability == "unsafe"


@pytest.mark.parametrize(
    ("importer", "applicability"),
    [
        ("import main\nprint(hasattr(main, 'step'))", "unsafe"),
        ("step = 1\nfrom main import *", "unsafe"),
        ("from main import Rows\nstep = 1", "safe"),
    ],
)
def test_a_name_that_leaves_the_guard_must_not_matter_to_importers(importer, applicability):
    (finding,) = lint(script("", "self.step(i)", HOISTED, library=importer, guarded=True), select=["DLL102", "DLL202"])
    assert finding.fix.applicability == applicability


def test_a_moved_function_does_not_hide_a_star_import_from_eval():
    top = "from library import *\ndef make():\n    def scale(x):\n        return x\n    return scale"
    files = script(top, "self.step(i)", "rows = Rows(make())\nprint(eval('scale'))", library="scale = 2", guarded=True)
    assert "\ndef _scale(x)" in fix(files, select=["DLL202"])["main.py"]
    files["main.py"] = files["main.py"].replace("eval('scale')", "torch.nn.ReLU().eval()")
    assert "\ndef scale(x)" in fix(files, select=["DLL202"])["main.py"]


@pytest.mark.parametrize(("second", "functions"), [("'a b'", 1), ('"a  b"', 2)])
def test_lambdas_are_one_function_only_if_their_strings_are_equal(second, functions):
    work = f'rows = Rows([lambda x: x.split("a b"), lambda x: x.split({second})])'
    assert fix(script("", "i", work, guarded=True), select=["DLL201"])["main.py"].count("x.split(") == functions


def test_a_dict_whose_items_need_a_captured_value_is_not_moved():
    top = "def make(k):\n    class Cache(dict):\n        def __setitem__(self, key, value):\n"
    top += "            super().__setitem__(key, k)\n    return Cache()"
    (finding,) = lint(script(top, "i", "rows = Rows(make(2))", guarded=True), select=["DLL202"])
    assert "pickle adds the items" in finding.no_fix_reason


def test_a_moved_function_goes_above_the_string_that_describes_the_next():
    top = '"""Makes a step."""\ndef make():\n    return lambda x: x'
    after = fix(script(top, "self.step(i)", "rows = Rows(make())", guarded=True), select=["DLL201"])["main.py"]
    assert "lambda" not in after and '"""Makes a step."""\ndef make' in after


def test_a_field_that_torch_saved_is_cloned_only_if_it_is_a_tensor():
    work = "kept = []\nfor batch in DataLoader(Rows(torch.load('a.pt')), num_workers=2):\n    kept.extend(batch)"
    files = script("", "self.step[i]", f"{work}\nrows = Rows()", guarded=True)
    files["main.py"] = files["main.py"].replace("return 3", "return len(self.step)")
    assert "torch.is_tensor(item)" in fix(files, select=["DLL402"])["main.py"]


def test_a_trainer_is_not_sent_to_workers_for_one_number():
    top = "class Seeded:\n    def __init__(self):\n        self.seed = 1\n"
    top += "class Trainer(Seeded):\n    def build(self):\n"
    top += "        start = lambda worker: print(self.seed + worker, flush=True)\n"
    top += "        self.loader = DataLoader(range(2), num_workers=1, worker_init_fn=start)"
    files = script(top, "i", "trainer = Trainer()\ntrainer.build()\nnext(iter(trainer.loader))", guarded=True)
    (finding,) = lint(files, select=["DLL201"])
    after = fix(files, select=["DLL201"])["main.py"]
    assert finding.fix.applicability == "unsafe" and "seed=self.seed)" in after
    assert run(after)[0] == run(files["main.py"])[0]


@pytest.mark.parametrize("start", ["print(self.seed + worker)", "self.start(worker)"])
@pytest.mark.parametrize(("held", "applicability"), [("torch.nn.Linear(2, 2)", "unsafe"), ("2", "safe")])
def test_a_method_takes_no_network_to_workers_safely(start, held, applicability):
    top = f"import torch\nclass Seeded:\n    def __init__(self):\n        self.seed, self.held = 1, {held}\n"
    top += "class Trainer(Seeded):\n    def start(self, worker): pass\n    def build(self):\n"
    top += f"        return DataLoader(range(2), num_workers=1, worker_init_fn=lambda worker: {start})"
    (finding,) = lint(script(top, "i", "next(iter(Trainer().build()))", guarded=True), select=["DLL201"])
    assert finding.fix.applicability == applicability


@pytest.mark.parametrize(
    ("body", "applicability"),
    [
        ("is_unset(fill)", "unsafe"),
        ("fill == UNSET", "unsafe"),
        ("(it := fill) is UNSET", "unsafe"),
        ("[fill]", "safe"),
    ],
)
def test_a_sentinel_that_is_sent_is_no_longer_itself(body, applicability):
    top = "UNSET = object()\ndef is_unset(value):\n    same = value\n    return same is UNSET\n"
    top += f"def make(fill):\n    return lambda x: {body}"
    (finding,) = lint(script(top, "self.step(i)", "rows = Rows(make(UNSET))", guarded=True), select=["DLL201"])
    assert finding.fix.applicability == applicability


def test_samples_that_an_option_asks_to_have_in_memory_are_not_read_from_their_files_again():
    loading = "self.rows = [np.load(it) for it in os.listdir()]"
    for init, is_lazy in ((loading, True), (f"if len(sys.argv) > 1:\n            {loading}", False)):
        after = fix(script("", "self.rows[i]", init=init, guarded=True), select=["DLL301"])["main.py"]
        assert ("row_paths" in after) is is_lazy


@pytest.mark.parametrize(
    ("base", "is_fixed"),
    [("pass", True), ("__slots__ = ('size',)", False), ("def __getstate__(self): return {'names': []}", False)],
)
def test_new_pickle_hooks_lose_no_state_of_a_base(base, is_fixed):
    top = f"class Base:\n    {base}\nclass Columns(Base):\n    def __init__(self):\n        self.names = ['a']\n"
    top += "    def __getattr__(self, name):\n        yield name"
    (finding,) = lint(script(top, "self.step.names[0]", "rows = Rows(Columns())", guarded=True), select=["DLL2"])
    assert (finding.fix is not None) == is_fixed
