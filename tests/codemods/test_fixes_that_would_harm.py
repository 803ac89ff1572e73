"""Where a plausible fix would change what a working program does, there is another fix or none."""

import re

import pytest
from forked_runs import assert_cured, fixed, program, refusal, run
from moving_support import Sandbox
from support import fix, lint

from dllint.codemods.edits.editor import Patch
from dllint.codemods.edits.helpers import ensure_helper


def rows(item, init="pass", more=""):
    return f"""
class Rows(Dataset):
    def __init__(self):
        {init}

    def __len__(self):
        return 4

    def __getitem__(self, index):
        {item}
{more}"""


def stream(body, init="pass"):
    return f"""
class Rows(IterableDataset):
    def __init__(self):
        {init}

    def __iter__(self):
        {body}
"""


SHOW = "print(len(list(DataLoader(Rows(), num_workers=2))))"
TWO_PARTS = "class Torn(Exception):\n    def __init__(self, row, why):\n        super().__init__(row, why)\n"
TEARS = TWO_PARTS + rows('raise Torn(index, "edge")')
DRAWS = rows("return self.rng.random()", "self.rng = np.random.default_rng(1)")
ON_GPU = "return torch.ones(1).cuda()"
IN_POOL = "with multiprocessing.Pool(2) as pool:\n            return pool.map(work, [[index], [index]])"
# By what would go wrong: the rule, the program's definitions and `main()`, and words of the reason.
DECLINED = {
    "edits through the dataset are lost": (
        "DLL301",
        "import json\n" + rows("return self.records[index]", "self.records = json.load(open('rows.json'))"),
        "data = Rows()\nfor row in data:\n    row['label'] = 0\nfor batch in DataLoader(data, num_workers=2): pass",
        "may edit its items",
    ),
    "a whole scan is read for each crop": (
        "DLL301",
        "import nibabel\n"
        + rows("return self.scans[index]", "self.scans = [nibabel.load(it).get_fdata() for it in os.listdir('ct')]"),
        SHOW,
        "a whole scan",
    ),
    "fixed noise is drawn again": (
        "DLL302",
        rows(
            "if index not in self.noise:\n            self.noise[index] = torch.randn(9, 9)\n"
            "        return self.noise[index]",
            "self.noise = {}",
        ).replace("return 4", "return len(os.listdir())"),
        "loader = DataLoader(Rows(), num_workers=1, persistent_workers=True)\nfor epoch in range(2): list(loader)",
        "random draws",
    ),
    "a file stays open for each of many datasets": (
        "DLL301",
        "import glob\n"
        + rows("return self.rows[index]", "self.rows = np.load(path)").replace("self):", "self, path):", 1),
        "parts = [Rows(it) for it in sorted(glob.glob('*.npy'))]\n"
        "list(DataLoader(torch.utils.data.ConcatDataset(parts), num_workers=2))",
        "keep a file open",
    ),
    "a second cache goes on growing": (
        "DLL302",
        rows(
            "if index not in self.a:\n            self.a[index] = np.load(f'{index}.npy')\n"
            "            self.b[index] = self.a[index] > 0\n        return self.a[index], self.b[index]",
            "self.a, self.b = {}, {}",
        ).replace("return 4", "return len(os.listdir())"),
        "loader = DataLoader(Rows(), num_workers=1, persistent_workers=True)\nfor epoch in range(2): list(loader)",
        "filled along with it",
    ),
    "an unset variable is bound": (
        "DLL201",
        "",
        "shifts = len(os.listdir()) > 9\nif shifts:\n    mean = 3\n"
        "iter(DataLoader(range(4), num_workers=1, collate_fn=lambda it: it[0] - mean if shifts else it))",
        "some paths only",
    ),
    "every new sampler is told the same epoch": (
        "DLL605",
        "def one_epoch(data):\n    loader = DataLoader(data, sampler=DistributedSampler(data, 2, 0))\n"
        "    for batch in loader: print(batch)",
        "data = list(range(8))\nfor epoch in range(3):\n    one_epoch(data)",
        "a new sampler",
    ),
    "skipped frames come back": (
        "DLL203",
        "import cv2\n"
        + stream(
            "yield self.video.read()[1]",
            "self.video = cv2.VideoCapture('a.avi')\n        for _ in os.listdir(): self.video.grab()",
        ),
        "iter(DataLoader(Rows(), num_workers=1))",
        "cannot be repeated",
    ),
    "a setting is left dead": (
        "DLL604",
        rows("return self.mode", "self.mode = 'a'"),
        "data = Rows()\nloader = DataLoader(data, num_workers=1, persistent_workers={}.get('keep', True))\n"
        "for epoch in range(2):\n    data.mode = str(epoch)\n    next(iter(loader))",
        "the place to turn it off",
    ),
    "an evaluation stops repeating": (
        "DLL602",
        DRAWS,
        "weight, train = torch.ones(1, requires_grad=True), DataLoader(Rows(), num_workers=2)\n"
        "for batch in train:\n    (weight * batch).backward()\nprint(list(DataLoader(Rows(), num_workers=1)))",
        "also serves evaluation",
    ),
    "a reset before evaluation stops working": (
        "DLL602",
        rows("return self.rng.rand()", "self.rng = np.random.RandomState()"),
        "val_loader = DataLoader(Rows(), num_workers=2)\nval_loader.dataset.rng.seed(0)\nprint(list(val_loader))",
        "resets its seed",
    ),
    "a sampler keeps the old generator": (
        "DLL203",
        rows(
            "return index",
            "self.rng = torch.Generator()\n"
            "        self.order = torch.utils.data.RandomSampler(range(4), generator=self.rng)",
        ),
        SHOW,
        "holds the same generator",
    ),
    "whole maps are written to a file": (
        "DLL301",
        rows("return self.maps['points'][index]", "self.maps = {'points': np.memmap('points.bin', mode='r')}"),
        SHOW,
        "in a container",
    ),
    "the text False becomes True": (
        "DLL701",
        "OPTIONS = {'drop_last': 'False'}",
        "DataLoader(range(4), 3, drop_last=OPTIONS['drop_last'])",
        "that was meant is not known",
    ),
    "workers open the other split": (
        "DLL203",
        "import argparse\nOPTIONS = argparse.Namespace(split='train')\n"
        + rows(
            "self.file.seek(index)",
            "self.options = OPTIONS\n        self.file = self.begin()",
            "\n    def begin(self):\n        return open(self.options.split)\n",
        ),
        "data = Rows()\nOPTIONS.split = 'val'\nlist(DataLoader(data, num_workers=2))",
        "may choose another file",
    ),
    "an option for a cache does nothing": (
        "DLL302",
        "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--keep', action='store_true')\n"
        + rows(
            "if index in self.kept:\n            return self.kept[index]\n        item = np.load(f'{index}.npy')\n"
            "        if self.keep:\n            self.kept[index] = item\n        return item",
            "self.keep, self.kept = parser.parse_args().keep, {}",
        ).replace("return 4", "return 90_000"),
        SHOW,
        "an option turns the cache on",
    ),
    "an episode is read for each frame": (
        "DLL301",
        "import pickle\n"
        + stream(
            "while True:\n            episode = random.choice(self.episodes)\n"
            "            at = random.randrange(9)\n            yield episode['observation'][at]",
            "self.episodes = pickle.load(open('episodes.pkl', 'rb'))",
        ),
        SHOW,
        "a piece of one of its items",
    ),
    "threads share a global": (
        "DLL103",
        "SEEN = []\ndef work(x):\n    SEEN.append(x)\n" + rows(IN_POOL),
        SHOW,
        "share",
    ),
    "threads share an argument": ("DLL103", "def work(x):\n    x.append(1)\n" + rows(IN_POOL), SHOW, "share"),
    "threads share the environment": (
        "DLL103",
        "import os\ndef work(x):\n    os.environ['ROW'] = str(x)\n" + rows(IN_POOL),
        SHOW,
        "share",
    ),
    "a running mean for each sample": (
        "DLL302",
        rows("self.means[index] = self.means.get(index, 0) / 2 + np.load(f'{index}.npy')", "self.means = {}")
        + "        return self.means[index]\n",
        SHOW,
        "it is state",
    ),
    "threads share a seed": ("DLL103", "def work(x):\n    random.seed(x[0])\n" + rows(IN_POOL), SHOW, "share"),
    "every worker starts at the first line": (
        "DLL203",
        rows("return next(self.lines)", "self.lines = open('lines.txt')"),
        SHOW,
        "same samples",
    ),
    "a useful cache": (
        "DLL302",
        "import functools\n@functools.cache\ndef read(index):\n    return np.load(f'{index}.npy')\n"
        + rows("return read(index)"),
        'parser = argparse.ArgumentParser()\nparser.add_argument("--workers", type=int, default=0)\n'
        "list(DataLoader(Rows(), num_workers=parser.parse_args().workers))",
        "without workers",
    ),
    "a handler in the parent for a base of the builtin": (
        "DLL501",
        "class KeyError(Exception):\n    pass\n" + rows("raise KeyError(index)"),
        f"try:\n    {SHOW}\nexcept LookupError:\n    pass",
        "lets it pass",
    ),
    "a caller's handler for the stand-in": (
        "DLL502",
        TEARS + "def take(batches):\n    return next(batches)",
        "batches = iter(DataLoader(Rows(), num_workers=1))\ntry:\n    take(batches)\nexcept RuntimeError:\n    pass",
        "RuntimeError",
    ),
    "a suppressed stand-in": (
        "DLL502",
        "from contextlib import suppress\n" + TEARS,
        f"with suppress(RuntimeError):\n    {SHOW}",
        "RuntimeError",
    ),
    "a handler that is given its class, around a callback": (
        "DLL502",
        TEARS + "def retry(job, on=RuntimeError):\n    try:\n        job()\n    except on:\n        pass",
        f"retry(lambda: {SHOW})",
        "RuntimeError",
    ),
    "a context manager that catches the stand-in": (
        "DLL502",
        TEARS + "class Quiet:\n    def __enter__(self):\n        pass\n"
        "    def __exit__(self, kind, *rest):\n        return kind is RuntimeError",
        f"with Quiet():\n    {SHOW}",
        "RuntimeError",
    ),
    "a test for the stand-in": (
        "DLL502",
        TEARS,
        f"try:\n    {SHOW}\nexcept Exception as error:\n    assert isinstance(error, RuntimeError)",
        "RuntimeError",
    ),
    "a position that the parent has reached": (
        "DLL203",
        rows("return next(self.file)", "self.file = open('a')", "    def skip(self):\n        self.file.readline()"),
        "data = Rows()\ndata.skip()\nlist(DataLoader(data, num_workers=1))",
        "position",
    ),
    "an image and its mask": (
        "DLL602",
        "def crop(x):\n    random.seed(7)\n    return x + random.random()\n" + rows("return crop(1), crop(2)"),
        SHOW,
        "meant to match",
    ),
    "a helper sorts at random": (
        "DLL601",
        "def mix(all):\n    return sorted(all, key=lambda _: random.random())\n" + stream("yield from mix(range(9))"),
        SHOW,
        "shuffles in its own way",
    ),
    "noise for evaluation": (
        "DLL602",
        DRAWS,
        "val_loader = DataLoader(Rows(), num_workers=2)\nfor epoch in range(2):\n    list(val_loader)",
        "evaluation",
    ),
    "a flag for lasting workers": (
        "DLL604",
        rows("return self.mode", "self.mode = 'a'"),
        'parser = argparse.ArgumentParser()\nparser.add_argument("--keep", default=True)\nargs = parser.parse_args()\n'
        "data = Rows()\nloader = DataLoader(data, num_workers=1, persistent_workers=args.keep)\n"
        "for epoch in range(2):\n    data.mode = str(epoch)\n    list(loader)",
        "args.keep",
    ),
    "a lock for fork": ("DLL702", rows(ON_GPU, "self.lock = multiprocessing.Lock()"), SHOW, "made for fork"),
    "a module's counter": (
        "DLL702",
        "COUNT = multiprocessing.Value('i', 0)\n" + rows("COUNT.value += 1\n        " + ON_GPU),
        SHOW,
        "made for fork",
    ),
}


@pytest.mark.parametrize("name", DECLINED)
def test_there_is_no_fix(name):
    code, top, main, reason = DECLINED[name]
    assert reason in refusal(code, program(top, main))


@pytest.mark.parametrize(
    ("top", "options"),
    [
        (stream("yield from {0: [1, 2], 1: [3, 4]}[get_worker_info().id]"), ""),
        (stream("me = get_worker_info().id\n        yield from (k for k in range(4) if (k + me) & 1)"), ""),
        (
            'def seat(number):\n    os.environ["SEAT"] = str(number)\n'
            + stream('yield from range(int(os.environ["SEAT"]), 4, 2)'),
            ", worker_init_fn=seat",
        ),
        (
            stream(
                "for _ in range(2):\n            yield self.todo.get()",
                "self.todo = multiprocessing.Queue()\n        for k in range(4): self.todo.put(k)",
            ),
            "",
        ),
    ],
)
def test_a_stream_that_is_divided_is_not_divided_again(top, options):
    text = program(top, SHOW.replace("=2", "=2" + options))
    assert run(fixed("DLL601", text))[0] == "4"


def test_a_stream_that_only_seeds_by_worker_is_divided():
    body = "me = get_worker_info().id\n        rng = random.Random(me)\n"
    body += "        for k in range(4):\n            yield k + rng.random()"
    assert_cured("DLL601", program(stream(body), SHOW), "4")


def test_a_stored_method_follows_its_generator():
    top = rows("return self.draw()", "self.rng = np.random.default_rng(1)\n        self.draw = self.rng.random")
    main = "print(len({float(it) for it in DataLoader(Rows(), num_workers=2)}))"
    assert_cured("DLL602", program(top, main), "4")


def test_lasting_workers_are_turned_off_at_their_source():
    top = rows("return self.mode", "self.mode = 'a'") + (
        "def build(data, keep=True):\n    options = dict(num_workers=1, persistent_workers=keep)\n"
        "    loader = DataLoader(data, **options)\n    options.pop('persistent_workers')\n    return loader"
    )
    main = "data = Rows()\nloader = build(data)\n"
    main += "for epoch in range(2):\n    data.mode = str(epoch)\n    print(*list(loader)[0])"
    assert "keep=False" in assert_cured("DLL604", program(top, main), "0\n1")


SAMPLED = "loader = DataLoader(range(40), 20, sampler=DistributedSampler(range(40), 2, 0))\norders = set()\n"
ORDER = "tuple(k for batch in {} for k in batch.tolist())"


@pytest.mark.parametrize(
    ("top", "loop"),
    [
        ("def fit(loader, orders):\n    for epoch in range(2):\n        orders.add(" + ORDER.format("loader") + ")",
         "fit(loader, orders)\nfit(loader, orders)"),
        ("", "for stage in 'ab':\n    for epoch in range(2):\n        orders.add(" + ORDER.format("loader") + ")"),
        ("", "for epoch in range(4):\n    batches = loader\n    if os.environ.get('FEW'):\n"
             "        batches = itertools.islice(loader, 1)\n    orders.add(" + ORDER.format("batches") + ")"),
        ("def one(loader):\n    if os.environ.get('FEW'):\n        loader = itertools.islice(loader, 1)\n"
         "    return " + ORDER.format("loader"), "for epoch in range(4):\n    orders.add(one(loader))"),
    ],
)  # fmt: skip
def test_every_pass_gets_another_order(top, loop):
    assert_cured("DLL605", program(top, f"{SAMPLED}{loop}\nprint(len(orders))"), "4")


def test_a_handler_that_reads_the_error_makes_the_fix_unsafe():
    text = program(TEARS, f"try:\n    {SHOW}\nexcept Exception as error:\n    print(type(error).__name__)")
    assert fixed("DLL502", text, unsafe_fixes=False) == text
    assert_cured("DLL502", text, "Torn")


def test_a_handler_that_would_go_on_with_none_makes_the_fix_unsafe():
    text = program(TEARS, f"try:\n    {SHOW}\nexcept Torn as error:\n    print(error.row)")
    assert fixed("DLL502", text, unsafe_fixes=False) == text != fixed("DLL502", text)


def test_records_that_are_read_just_before_they_are_handed_in_go_to_a_file():
    top = "import json\n" + rows("return self.records[index]['boxes'][0]['size']", "self.records = records")
    top = top.replace("(self):", "(self, records):", 1)
    main = "for batch in DataLoader(Rows([json.loads(it) for it in open('a.jsonl')]), num_workers=2): pass"
    assert "DiskList(" in fixed("DLL301", program(top, main))


def test_workers_that_must_restart_need_no_shared_value():
    top = rows("return f'{self.mode}{self.epoch}'", "self.mode = 'a'\n        self.epoch = 0")
    main = "data = Rows()\nloader = DataLoader(data, num_workers=1, persistent_workers=True)\n"
    main += "for epoch in range(2):\n    data.epoch = epoch\n    data.mode = str(epoch)\n    print(*list(loader)[0])"
    assert "Value(" not in assert_cured("DLL604", program(top, main), "00\n11")


def test_a_while_loop_gives_its_own_count_of_epochs():
    top = "class State:\n    epoch = 0"
    loop = f"state = State()\nwhile state.epoch < 4:\n    orders.add({ORDER.format('loader')})\n    state.epoch += 1"
    after = assert_cured("DLL605", program(top, f"{SAMPLED}{loop}\nprint(len(orders))"), "4")
    assert "set_epoch(state.epoch)" in after


def test_a_generator_that_shuffles_only_the_workers_share_is_reseeded():
    body = "worker = torch.utils.data.get_worker_info()\n        share = list(range(4))[worker.id :: 2]\n"
    body += "        self.rng.shuffle(share)\n        for _ in share: yield self.rng.random()"
    top = "import random\n" + stream(body, "self.rng = random.Random(0)")
    assert_cured("DLL602", program(top, "print(len(set(DataLoader(Rows(), None, num_workers=2))))"), "4")


def test_a_flag_that_is_also_used_as_text_keeps_its_type():
    main = (
        'parser = argparse.ArgumentParser()\nparser.add_argument("--workers", default="1")\n'
        "args = parser.parse_args()\n"
        'print("workers " + args.workers, len(list(DataLoader([1], num_workers=args.workers))))'
    )
    assert "int(args.workers)" in assert_cured("DLL701", program("", main), "workers 1 1")


@pytest.mark.parametrize(
    "runner",
    [
        'import runpy\nrunpy.run_module("stage")',
        'from importlib import import_module\nfor name in ["stage"]:\n    import_module(name)',
        'import glob, runpy\nfor path in glob.glob("s*.py"):\n    runpy.run_path(path)',
        'exec(open("stage.py").read(), {})',
        'from runpy import run_path as go\ngo("stage.py")',
        'from importlib.machinery import SourceFileLoader\nSourceFileLoader("it", "stage.py").load_module()',
    ],
)
def test_a_script_that_other_code_runs_gets_no_guard(runner):
    stage = "from torch.utils.data import DataLoader\nprint(list(DataLoader([1], num_workers=1)))\n"
    (finding,) = lint({"stage.py": stage, "run.py": runner}, select=["DLL101"])
    assert "would skip what is guarded" in finding.no_fix_reason


@pytest.mark.parametrize(
    ("making", "reason"),
    [
        ("value = multiprocessing.Value('i', 0)", "share it with no other"),
        ("value = random.random()", "draw afresh"),
        ("value = open('a').read()\nopen('a', 'w').close()", "read a file again"),
    ],
)
def test_a_script_gets_no_guard_where_workers_would_make_another_value(making, reason):
    head = "import multiprocessing, random\nfrom torch.utils.data import DataLoader, Dataset\n"
    assert reason in refusal("DLL101", f"{head}{making}\n{rows('return str(value)')}\n{SHOW}")


def test_a_value_that_is_set_at_run_time_is_handed_to_workers():
    top = "scale = 1\ndef greet(number):\n    pass\n" + rows("return index * scale")
    main = "global scale\nscale = random.randint(2, 3)\nlist(DataLoader(Rows(), num_workers=1, worker_init_fn=greet))"
    after = fix({"main.py": program(top, main)}, select=["DLL102"])
    assert "worker_init_fn=partial(_set_scale, scale, greet)" in after["main.py"]
    assert not lint(after, select=["DLL102"])


def test_what_a_deep_copy_keeps_is_not_safely_left_out():
    def safety(main):
        text = "import copy, re\n" + program(rows("return index", "self.found = re.match('a', 'a')"), main)
        (finding,) = lint({"main.py": text}, select=["DLL203"])
        return finding.fix.applicability

    assert safety(SHOW) == "safe"
    assert safety(f"print(copy.deepcopy(Rows()).__dict__); {SHOW}") == "unsafe"


def test_a_layer_is_not_left_out_of_its_model():
    init = "self.layer = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(1, 1))"
    (finding,) = lint({"main.py": program(rows("return index", init), SHOW)}, select=["DLL203"])
    assert "part of a model" in finding.no_fix_reason


def test_a_call_that_builds_whatever_a_config_names_gets_no_keyword():
    top = "def create(kind, options):\n    return kind(**options)"
    main = 'create(dict, {})\ncreate(DataLoader, {"dataset": [1], "batch_size": None, "drop_last": True})'
    assert "may build other things too" in refusal("DLL701", program(top, main))


def test_draws_that_share_a_seed_still_match():
    item = "seed = 7; random.seed(seed); image = random.random(); random.seed(seed); return image, random.random()"
    main = "pairs = [(float(a), float(b)) for a, b in DataLoader(Rows(), num_workers=2)]\n"
    main += "print(len(set(pairs)), all(a == b for a, b in pairs))"
    assert_cured("DLL602", program(rows(item), main), "4 True")


@pytest.mark.parametrize(
    ("setup", "stays"),
    [
        ('video.bridge.set_bridge("torch")', True),
        ("video.UseExceptions()", True),
        ('video.data.path.append("clips")', True),
        ('setattr(video, "LIMIT", None)', True),
        ("video.set_seed(1)", False),
        ('tracker.set_experiment("a")', False),
    ],
)
def test_a_setting_of_a_library_that_workers_use_stays_outside_the_guard(setup, stays):
    head = "import tracker, video\nfrom torch.utils.data import DataLoader, Dataset\n"
    script = f"{head}{rows('return video.read(index)')}\nprint(1)\n{setup}\n{SHOW}\n"
    after = fix({"main.py": script}, select=["DLL101"])["main.py"]
    assert "__main__" in after
    assert (f"\n{setup}\n" in after) == stays


def test_a_value_is_moved_past_its_global_statement():
    head = "from torch.utils.data import DataLoader, Dataset\n" + rows("return index * scale")
    script = f'{head}\nif __name__ == "__main__":\n    global scale\n    scale = 2\n    {SHOW}\n'
    after = fix({"main.py": script}, select=["DLL102"])["main.py"]
    assert "\nscale = 2\n" in after
    assert run(after)[0] == "4"


@pytest.mark.parametrize(("copying", "applicability"), [("copy.deepcopy", "unsafe"), ("", "safe")])
def test_a_method_is_not_safe_in_place_of_a_closure_whose_object_is_copied(copying, applicability):
    top = "import copy\n" + rows("return self.f(index)", "self.k = 1; self.f = lambda i: i * self.k")
    main = f"rows = {copying}(Rows())\nrows.k = 5\nlist(DataLoader(rows, num_workers=2))"
    (finding,) = lint({"main.py": program(top, main)}, select=["DLL201"])
    assert finding.fix.applicability == applicability


def test_keys_that_are_searched_do_not_become_a_list():
    top = rows("return index in self.keys", "self.keys = {1: 2}.keys()")
    assert "dict.fromkeys({1: 2}.keys())" in fixed("DLL203", program(top, SHOW))


def test_what_a_library_may_read_in_a_worker_is_not_left_out():
    top = "import store\n" + rows("return store.fetch(self, index)", "self.log = open('log', 'w')")
    assert "open for writing" in refusal("DLL203", program(top, SHOW))


def test_a_loop_that_is_also_given_a_wrapper_does_not_assume_a_sampler():
    top = """
class Both:
    def __init__(self, *loaders): self.loaders = loaders
    def __iter__(self):
        for loader in self.loaders: yield from loader
class Trainer:
    def __init__(self, loader): self.loader = loader
    def train(self):
        for epoch in range(2):
            for batch in self.loader: pass
def make(shared):
    return DataLoader([1, 2], sampler=torch.utils.data.DistributedSampler([1, 2], 1, 0) if shared else None)
"""
    main = "Trainer(make(True)).train()\nTrainer(Both(make(False))).train()\nprint('done')"
    after = fixed("DLL605", program(top, main))
    assert "set_epoch" in after
    assert run(after)[0] == "done"


def test_one_function_does_not_replace_the_lambdas_in_a_set():
    top = rows("return len(self.steps)", "self.steps = {(lambda x: x) for _ in range(3)}")
    assert "would become one" in refusal("DLL201", program(top, SHOW))


def test_one_function_replaces_the_lambdas_in_a_list():
    top = rows("return len(self.steps)", "self.steps = [(lambda x: x) for _ in range(3)]")
    (finding,) = lint({"main.py": program(top, SHOW)}, select=["DLL201"])
    assert finding.fix.applicability == "safe"


@pytest.mark.parametrize(
    ("setup", "applicability"),
    [
        ("video.patch_all()", "unsafe"),
        ("helpers.prepare()", "unsafe"),
        ("patched = video.patch_all()", "unsafe"),
        ("with video.patched():\n    print(2)", "unsafe"),
        ("size = video.probe('a')\nprint(size)", "safe"),
        ("video.set_seed(1)", "unsafe"),
        ("import accelerate\naccelerate.utils.set_seed(1)", "safe"),
        ("plt.figure()", "safe"),
    ],
)
def test_a_guard_is_not_safe_around_a_command_to_an_unknown_library(setup, applicability):
    head = "import helpers, video\nimport matplotlib.pyplot as plt\nfrom torch.utils.data import DataLoader, Dataset\n"
    files = {
        "main.py": f"{head}{rows('return index')}\nprint(1)\n{setup}\n{SHOW}\n",
        "helpers.py": "import video\ndef prepare():\n    video.patch_all()\n",
    }
    (finding,) = lint(files, select=["DLL101"])
    assert finding.fix.applicability == applicability


@pytest.mark.parametrize(
    ("use", "applicability"),
    [
        ("done = self.db.execute(open('setup.sql').read())", "unsafe"),
        ("limit = self.db.deserialize(b'')", "unsafe"),
        ("size = self.db.execute(f'select count(*) from {input()}').fetchone()", "safe"),
        ("columns = self.db.execute('pragma table_info(rows)').fetchall()", "safe"),
    ],
)
def test_a_new_connection_is_safe_only_after_calls_that_leave_nothing_behind(use, applicability):
    top = rows("return self.db.execute('select 1').fetchone()", f"self.db = sqlite3.connect('rows.db')\n        {use}")
    (finding,) = lint({"main.py": program("import sqlite3\n" + top, SHOW)}, select=["DLL203"])
    assert finding.fix.applicability == applicability


def test_a_transaction_uses_the_environment_that_either_branch_opened():
    init = """if input():
            self.env = lmdb.open("a")
        else:
            self.env = lmdb.open("b")
        self.txn = self.env.begin()"""
    files = {"main.py": program("import lmdb\n" + rows("return self.txn.get(index)", init), SHOW)}
    finding = lint(files, select=["DLL203"])[-1]
    assert "self._txn = self.env.begin()" in "".join(edit.content for edit in finding.fix.edits)


@pytest.mark.parametrize("key", ["name", "'first'"])
def test_an_item_of_a_dict_subclass_is_not_taken_for_an_attribute(key):
    files = {
        "main.py": f"""
            import sys
            from torch.utils.data import DataLoader, Dataset
            class Files(dict):
                def open(self, name):
                    self[{key}] = open(name)
            class Rows(Dataset):
                def __init__(self):
                    self.files = Files()
                    self.files.open(sys.argv[1])
                def __len__(self):
                    return 4
                def __getitem__(self, index):
                    return index
            loader = DataLoader(Rows(), num_workers=2)
        """
    }
    (finding,) = lint(files, select=["DLL203"])
    assert "0x" not in repr([hop.message for hop in finding.related])
    assert re.findall(r"state\[.(.*).\] = None", fix(files, select=["DLL203"])["main.py"]) == ["files"]


@pytest.mark.parametrize(
    "evidence",
    [{"data/__init__.py": ""}, {"run.yaml": "dataset: data.rows.Rows\n"}, {"train.py": "from data.rows import Rows\n"}],
)
def test_no_helper_is_imported_by_a_script_that_is_part_of_a_package_too(evidence):
    script = """
        import json
        from torch.utils.data import DataLoader, Dataset
        class Rows(Dataset):
            def __init__(self):
                self.records = json.load(open("records.json"))
            def __len__(self):
                return len(self.records)
            def __getitem__(self, index):
                return self.records[index]["text"]
        if __name__ == "__main__":
            for batch in DataLoader(Rows(), num_workers=2):
                print(batch)
    """
    assert lint({"data/rows.py": script}, select=["DLL301"])[0].fix
    (finding,) = lint({"data/rows.py": script, **evidence}, select=["DLL301"])
    assert "both a script and part of a package" in finding.no_fix_reason


@pytest.mark.parametrize(
    ("start", "test", "state"),
    [
        ("{}", "index not in self.files", "{}"),
        ("{}", "not self.is_open", "{}"),
        ("make_table()", "not self.is_open", None),
    ],
)
def test_a_table_of_lazy_handles_is_pickled_as_an_empty_one(start, test, state):
    script = f"""
        from torch.utils.data import DataLoader, Dataset
        def make_table():
            return dict()
        class Rows(Dataset):
            def __init__(self):
                self.is_open = False
                self.reset()
            def reset(self):
                self.files = {start}
            def __len__(self):
                return 4
            def __getitem__(self, index):
                if {test}:
                    self.files[index] = open("main.py")
                    self.is_open = True
                return self.files[index].name
        rows = Rows()
        rows[0]
        loader = DataLoader(rows, num_workers=2)
    """
    fixed = fix({"main.py": script}, select=["DLL203"])["main.py"]
    assert re.findall(r"state\[.files.\] = (.*)", fixed) == ([state] if state else [])


@pytest.mark.parametrize(
    ("value", "later", "applicability"),
    [
        ("os.path.abspath('.')", "os.chdir('..')", "unsafe"),
        ("len(sys.argv)", "sys.argv.append('x')", "unsafe"),
        ("os.environ['MODE']", "os.environ['MODE'] = 'b'", "unsafe"),
        ("os.environ['MODE']", "os.environ['OTHER'] = 'b'", "safe"),
        ("os.path.isdir('run')", "os.makedirs('run', exist_ok=True)", "unsafe"),
        ("3", "os.chdir('..')", "safe"),
    ],
)
def test_a_value_is_not_worked_out_again_from_what_the_parent_changes(value, later, applicability):
    head = f"import os, sys\nfrom torch.utils.data import DataLoader, Dataset\n{rows('return index, value')}\n"
    (finding,) = lint({"main.py": f"{head}value = {value}\n{later}\n{SHOW}\n"}, select=["DLL101"])
    assert finding.fix.applicability == applicability


@pytest.mark.parametrize(
    ("prepare", "is_per_item"), [("pass", True), ("self.count += 1", False), ("rows = rows + np.random.rand()", False)]
)
def test_a_sample_is_loaded_again_only_where_that_has_no_effects(prepare, is_per_item):
    script = f"""
        import glob, numpy as np
        from torch.utils.data import DataLoader, Dataset
        class Rows(Dataset):
            def __init__(self):
                self.count = 0
                self.samples = [self.prepare(np.load(path)) for path in glob.glob("*.npy")]
            def prepare(self, rows):
                {prepare}
                return rows
            def __len__(self):
                return len(self.samples)
            def __getitem__(self, index):
                return self.samples[index].reshape(2, 3)
        loader = DataLoader(Rows(), num_workers=2)
    """
    (finding,) = lint({"main.py": script}, select=["DLL301"])
    assert ("keep the paths" in finding.fix.message) == is_per_item


def test_classes_that_each_get_state_through_their_name_are_not_made_one():
    script = """
        from torch.utils.data import DataLoader, Dataset
        def make(number):
            class Rows(Dataset):
                numbers = []
            Rows.numbers.append(number)
            return Rows()
        loaders = [DataLoader(make(1), num_workers=2), DataLoader(make(2), num_workers=2)]
    """
    assert "come to share one" in lint({"main.py": script}, select=["DLL202"])[0].no_fix_reason


@pytest.mark.parametrize(
    "before",
    [
        "numbers = iter(range(9))\nfirst = next(numbers)\nvalue = next(numbers)",
        "file = open('main.py')\nfirst = file.readline()\nvalue = file.readline()",
        "rng = np.random.default_rng(0)\nfirst = rng.normal()\nvalue = rng.integers(9)",
        "value = np.ones(4)\nfirst = value[:2]\nfirst *= 2",
        "value = np.ones(4)\nfirst = value.reshape(2, 2)\nfirst[0] = 2",
        "value = []\nfirst = {'all': value}\nfirst['all'].append(1)",
        "def grow(items):\n    items += [1]\nvalue = []\nfirst = grow(value)",
    ],
)
def test_what_changes_a_value_of_the_workers_stays_outside_the_guard(before):
    head = f"import numpy as np\nfrom torch.utils.data import DataLoader, Dataset\n{rows('return index, value')}\n"
    outside, _, _ = fix({"main.py": f"{head}{before}\n{SHOW}\n"}, select=["DLL101"])["main.py"].partition("if __name__")
    assert before in outside and "DataLoader(" not in outside


def closing(item, main):
    closer = "    def close(self):\n        if not self.file.closed:\n            self.file.close()\n"
    dataset = rows(f"self.file.seek(index)\n        return {item}", "self.file = open(__file__)", closer)
    return program(dataset, "data = Rows()\n" + main)


def test_a_file_that_workers_find_closed_is_not_opened_again():
    text = closing("self.file.closed", "data.close()\nlist(DataLoader(data, num_workers=1))")
    assert "closed before workers start" in refusal("DLL203", text)


@pytest.mark.parametrize(("item", "applicability"), [("self.file.closed", "unsafe"), ("self.file.read(1)", "safe")])
def test_a_file_that_is_closed_later_is_opened_again_safely_only_if_nothing_asks(item, applicability):
    text = closing(item, "list(DataLoader(data, num_workers=1))\ndata.close()")
    (finding,) = lint({"main.py": text}, select=["DLL203"])
    assert finding.fix.applicability == applicability


def test_an_unpickled_copy_can_ask_whether_its_file_is_closed():
    main = "import pickle\nlist(DataLoader(data, num_workers=1))\nprint(pickle.loads(pickle.dumps(data)).close())"
    assert_cured("DLL203", closing("self.file.read(1)", main), "None")


def test_a_view_of_a_loaded_dict_that_is_updated_is_not_listed():
    init = 'table = json.load(open("a.json"))\n        self.rows = table.values()\n        table.update(MORE)'
    text = program("import json\nMORE = {}\n" + rows("return list(self.rows)[index]", init), SHOW)
    assert "changes later" in refusal("DLL203", text)


def test_it_is_unsafe_to_merge_classes_that_are_told_apart():
    top = "def make():\n    class Rows(list):\n        pass\n    return Rows"
    main = "first, second = make(), make()\nprint(first is second, list(DataLoader(first([1]), num_workers=1)))"
    (finding,) = lint({"main.py": program(top, main)}, select=["DLL202"])
    assert finding.fix.applicability == "unsafe"


@pytest.mark.parametrize(
    ("top", "path", "change"),
    [
        ("class Paths:\n    DATA = __file__\n", "Paths.DATA", "Paths.DATA = os.devnull"),
        ('DATA = os.environ.get("DATA", __file__)\n', "DATA", 'os.environ["DATA"] = os.devnull'),
    ],
)
def test_a_path_that_a_worker_may_find_changed_is_kept(top, path, change):
    dataset = rows("self.file.seek(0)\n        return self.file.read(1)", f"self.file = open({path})")
    text = program(top + dataset, f"data = Rows()\n{change}\nprint(list(DataLoader(data, 4, num_workers=1)))")
    after = fixed("DLL203", text, unsafe_fixes=False)
    assert f"self._file_path = {path}" in after
    assert run(after)[0] == run(text)[0]


def test_it_is_unsafe_to_move_a_list_above_the_guard_that_fills_it_under_another_name():
    holder = "class Filler:\n    def __init__(self, items): self.items = items\n    def run(self): self.items += [1]\n"
    text = program(holder + rows("return len(GAINS)"), SHOW).removesuffix("main()\n")
    text += "GAINS = [1]\n    filler = Filler(GAINS)\n    filler.run()\n    main()\n"
    (finding,) = lint({"main.py": text}, select=["DLL102"])
    assert finding.fix.applicability == "unsafe"


@pytest.mark.parametrize(("call", "is_guarded"), [("fixtures.seed_database()", True), ("torch.manual_seed(0)", False)])
def test_only_a_known_seeding_is_left_for_workers_to_repeat(call, is_guarded):
    script = f"""
        import os
        import fixtures
        import torch
        from torch.utils.data import DataLoader, Dataset
        {call}
        os.environ["SIZE"] = "1"
        from sizes import SIZE
        class Rows(Dataset):
            def __len__(self):
                return SIZE
            def __getitem__(self, index):
                return index
        for batch in DataLoader(Rows(), num_workers=2):
            print(batch)
    """
    files = {"main.py": script, "sizes.py": 'import os\nSIZE = int(os.environ["SIZE"])\n'}
    assert (f"    {call}" in fix(files, select=["DLL101"])["main.py"]) is is_guarded


@pytest.mark.parametrize("call", ["pass", "rows.tune(*[0.5])", "list(map(rows.tune, [0.5])), rows.tune(1)"])
def test_a_parameter_whose_values_are_not_all_in_view_is_not_taken_for_a_whole_number(call):
    top = rows("return self.level", "self.level = 0", "    def tune(self, level=0):\n        self.level = level")
    main = "rows = Rows()\nloader = DataLoader(rows, num_workers=1, persistent_workers=True)\n"
    main += "for epoch in range(2):\n    rows.level = epoch\n    print(list(loader))"
    after = fixed("DLL604", program(f"{top}\ndef later(rows):\n    {call}", main))
    assert "persistent_workers" not in after and "Value" not in after


RECORDS = "self.records = json.load(open('rows.json'))"
ROW = "import json\nclass Row:\n    def __init__(self, data): self.data = data\ndef same(a, b):\n    return a is b\n"


@pytest.mark.parametrize(
    ("init", "item", "is_declined"),
    [
        (RECORDS, "self.records[index] is self.records[0]", True),
        (RECORDS, "same(self.records[index]['scene'], self.records[0]['scene'])", True),
        (RECORDS, "id(self.records[index])", True),
        ("self.records = [Row(it) for it in json.load(open('rows.json'))]", "self.records[index] == Row(1)", True),
        (RECORDS, "self.records[index]['scene'] is None", False),
    ],
)
def test_records_that_are_told_apart_by_identity_stay_in_memory(init, item, is_declined):
    files = {"main.py": program(ROW + rows(f"return {item}", init), SHOW), "rows.json": " " * 2**26}
    reasons = [it.no_fix_reason or "" for it in lint(files, select=["DLL301"])]
    assert ["by identity" in it for it in reasons] == [is_declined]


def test_one_rewrite_gets_every_helper_that_it_needs(tmp_path):
    editor = Patch(Sandbox(tmp_path, "x = 1\n").program).edit("main.py")
    for name, extras in (("first", []), ("second", ["def second(): pass"])):
        ensure_helper(editor, "helper", name, "def first(): pass", at=editor.module.scope.statements[0], extras=extras)
    assert editor.patch.created == {"helper.py": "def first(): pass\n\n\ndef second(): pass\n"}


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("    def switch(self, name):\n        self.records = json.load(open(name))", "gives it another value"),
        ("def show(table):\n    print(table.records)", "`table.records`, which may be this one"),
    ],
)
def test_a_reason_for_keeping_records_in_memory_claims_no_more_than_is_known(more, reason):
    files = {
        "main.py": program(ROW + rows("return self.records[index]", RECORDS, more), SHOW),
        "rows.json": " " * 2**26,
    }
    (finding,) = lint(files, select=["DLL301"])
    assert reason in finding.no_fix_reason


UNPACK = "shutil.unpack_archive('bundle.zip')"
USES_BUNDLE = "import os, shutil, sys, zipfile\n" + rows("return bundled.K")
GLOBAL_IMPORT = "def load():\n    global bundled\n    import bundled\n"


def guarded(top, *lines):
    return program(top, SHOW).removesuffix("main()\n") + "\n    ".join([*lines, "main()\n"])


@pytest.mark.parametrize(
    "text",
    [
        guarded(USES_BUNDLE, "zipfile.ZipFile('bundle.zip').extractall()", "import bundled"),
        guarded(USES_BUNDLE, "os.popen('make').read()", "import bundled"),
        guarded(f"{USES_BUNDLE}def prepare():\n    {UNPACK}\n", "prepare()", "import bundled"),
        guarded(USES_BUNDLE + GLOBAL_IMPORT, UNPACK, "load()"),
        guarded(USES_BUNDLE + GLOBAL_IMPORT, "sys.path.append('bundle.zip')", "load()"),
        program("import shutil", f"{UNPACK}\nfrom bundled import Base\nclass Rows(Base, Dataset):\n    pass\n{SHOW}"),
    ],
)
def test_an_import_does_not_pass_what_may_make_it_importable(text):
    (finding,) = lint({"main.py": text}, select=["DLL102", "DLL202"])
    assert "makes `bundled` importable" in finding.no_fix_reason


@pytest.mark.parametrize("line", [UNPACK, "sys.path.append('bundle.zip')"])
def test_a_moved_import_stays_below_the_modules_own_preparations(line):
    after = fixed("DLL102", guarded(f"{USES_BUNDLE}{line}\n", "import bundled"))
    assert after.index(line) < after.index("\nimport bundled")


MOCKING = "import contextlib, os\nfrom unittest.mock import patch as swap\nWEIGHT = torch.ones(1, requires_grad=True)\n"
DOUBLING = "def prepare():\n    global TABLE\n    TABLE = WEIGHT * 2\n"
IN_WITH = "with {}:\n    class Rows(Dataset):\n        kept = {}\n        def __getitem__(self, i): return self.kept\n"
OPENS = rows("self.file.seek(0); return self.file.read()", "self.file = open('a.txt')")
OWN_MANAGER = "@contextlib.contextmanager\ndef managed():\n    {}\n    yield\n"


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("DLL102", guarded(MOCKING + rows("return sizes.K"), "with swap.dict(os.environ, K='4'): import sizes")),
        ("DLL102", guarded(MOCKING + rows("return sizes.K"), "with contextlib.suppress(ImportError): import sizes")),
        ("DLL202", program(MOCKING, IN_WITH.format("torch.no_grad()", "WEIGHT * 2") + SHOW)),
        ("DLL202", program(MOCKING, IN_WITH.format("swap('os.sep', '#')", "os.sep") + SHOW)),
        ("DLL203", program(MOCKING + OPENS, f"with swap('builtins.open', print):\n    {SHOW}")),
        ("DLL203", program(MOCKING + OPENS, f"with contextlib.chdir('data'):\n    {SHOW}")),
    ],
)
def test_code_does_not_leave_a_with_statement_that_bears_on_it(code, text):
    assert "it runs under" in refusal(code, text)


@pytest.mark.parametrize(
    ("top", "call"), [(DOUBLING, "with torch.no_grad(): prepare()"), (f"@torch.no_grad()\n{DOUBLING}", "prepare()")]
)
def test_a_value_that_is_made_without_gradients_is_handed_to_workers(top, call):
    assert "worker_init_fn" in fixed("DLL102", guarded(MOCKING + top + rows("return TABLE"), call))


@pytest.mark.parametrize(
    ("top", "manager", "applicability"),
    [
        ("", "torch.no_grad(), open('log.txt')", "safe"),
        (OWN_MANAGER.format("os.environ['MODE'] = 'raw'"), "managed()", "unsafe"),
        ("import storage\n", "storage.mounted()", "unsafe"),
        ("import storage\nbox = storage.Box()\n", "box.open('data')", "unsafe"),
    ],
)
def test_opening_a_file_again_is_safe_only_outside_managers_that_are_known_to_leave_it_alone(
    top, manager, applicability
):
    (finding,) = lint({"main.py": program(MOCKING + top + OPENS, f"with {manager}:\n    {SHOW}")}, select=["DLL203"])
    assert finding.fix.applicability == applicability


def test_an_item_that_wraps_its_record_gets_no_file_of_its_own():
    init = "self.records = [Row(it) for it in json.load(open('rows.json'))]"
    text = program(ROW + rows("return self.records[index].data", init), SHOW)
    after = fix({"main.py": text, "rows.json": " " * 2**26}, select=["DLL301"])["main.py"]
    assert "DiskList(Row(it)" in after and "self.data = data" in after


BY_PATH = """import importlib.util
spec = importlib.util.spec_from_file_location("experiment", "settings/small.py")
config = importlib.util.module_from_spec(spec)
spec.loader.exec_module(config)
"""


@pytest.mark.parametrize(
    ("code", "top", "kept", "reason"),
    [
        ("DLL201", BY_PATH, "config.step", "loaded by its path"),
        ("DLL203", BY_PATH, "config", "loaded by its path"),
        ("DLL203", "from settings import small as config", "config", "changes the module"),
    ],
)
def test_workers_are_not_told_to_import_what_they_cannot_have(code, top, kept, reason):
    main = program(top + rows("return index", f"self.held = {kept}"), f"setattr(config, input(), 2)\n{SHOW}")
    (finding,) = lint({"main.py": main, "settings/small.py": "step = lambda x: x\n"}, select=[code])
    assert reason in finding.no_fix_reason


def test_a_loop_whose_pool_reads_its_variables_gets_no_guard():
    main = """
        import multiprocessing
        def convert(name):
            return folder + name
        for folder in ("a", "b"):
            with multiprocessing.Pool(2) as pool:
                print(pool.map(convert, ["x"]))
    """
    assert "workers read `folder`" in refusal("DLL101", main)


def test_a_config_is_not_updated_behind_another_name_for_its_section():
    top = "from yacs.config import CfgNode\ncfg = CfgNode()\ncfg.DATA = CfgNode()\ncfg.DATA.SIZE = 1\n"
    top += "def resize(item, options=cfg.DATA):\n    return item * options.SIZE\n"
    text = program(top + rows("return resize(index), cfg.DATA.SIZE"), f"cfg.merge_from_list(['DATA.SIZE', 2])\n{SHOW}")
    assert "one of its sections" in refusal("DLL102", text)


def test_a_lambda_leaves_behind_the_log_among_its_options():
    top = "import argparse\n" + rows("return self.step(index)")
    main = (
        "args = argparse.Namespace(scale=3)\nargs.log = open('log.txt', 'w')\ndata = Rows()\n"
        "data.step = lambda x: x * args.scale\nprint(list(DataLoader(data, 4, num_workers=1)))"
    )
    after = fixed("DLL201", program(top, main))
    assert not lint({"main.py": after}, select=["DLL2"]), after
    assert run(after)[0] == "[tensor([0, 3, 6, 9])]"


@pytest.mark.parametrize(("later", "is_fixed"), [("", True), ("Settings.size = 5", False)])
def test_a_value_is_handed_to_workers_unless_it_changes_between_their_passes(later, is_fixed):
    top = "class Settings:\n    size = 1\n" + rows("return Settings.size")
    top += "\ndef train(size):\n    Settings.size = size\n    loader = DataLoader(Rows(), num_workers=1)\n"
    top += f"    for epoch in range(2):\n        print(list(loader))\n        {later}\n"
    text = program(top, "for size in (2, 3):\n    train(size)")
    assert ("worker_init_fn" in fixed("DLL102", text)) is is_fixed


def test_a_helper_is_not_put_above_the_package_that_a_file_imports_from():
    records = "import json\nfrom torch.utils.data import Dataset\nfrom . import names\nfrom track.admin import paths\n"
    files = dict.fromkeys(["vendor/__init__.py", "vendor/track/__init__.py", "vendor/track/admin.py"], "paths = 1")
    files |= dict.fromkeys(["vendor/track/data/__init__.py", "vendor/track/data/names.py"], "")
    files["vendor/track/data/rows.py"] = records + rows(
        "return self.records[index]['text']", "self.records = json.load(open('rows.json'))"
    )
    assert "vendor/track/on_disk.py" in fix(files, select=["DLL301"])


def test_an_option_that_goes_takes_its_variable_along():
    text = program("", "ahead = 4\nprint(len(DataLoader(range(4), num_workers=0, prefetch_factor=ahead)))")
    assert "ahead" not in assert_cured("DLL701", text, "4")


SQL = "def run(self, text):\n        return self.db.execute(text).fetchall()"
# By what may go wrong: the rule, and the program's definitions and `main()`.
UNSAFE = {
    "each epoch went on in the file": (
        "DLL203",
        stream("yield self.file.read(1)", "self.file = open('rows', 'rb', buffering=0)"),
        "loader = DataLoader(Rows(), num_workers=1)\nfor epoch in range(3): list(loader)",
    ),
    "workers divided the file by its offset": (
        "DLL203",
        stream("for line in self.file: yield line", "self.file = open('rows')"),
        SHOW,
    ),
    "a helper ran a script on the connection": (
        "DLL203",
        "import sqlite3\n"
        + rows(
            "return self.run('select 1')", "self.db = sqlite3.connect('a')\n        self.run(input())", f"    {SQL}"
        ),
        SHOW,
    ),
    "nothing shuffles any more": (
        "DLL701",
        "",
        "DataLoader([1], sampler=DistributedSampler([1], 2, 0, shuffle=False), shuffle=True)",
    ),
}


@pytest.mark.parametrize("harm", UNSAFE)
def test_a_fix_that_may_change_the_data_is_unsafe(harm):
    code, top, main = UNSAFE[harm]
    text = program(top, main)
    assert fixed(code, text, unsafe_fixes=False) == text != fixed(code, text)


def test_a_generator_that_a_worker_seeds_for_each_sample_keeps_that_seed():
    item = "if not self.trains:\n            self.rng = np.random.default_rng(index)\n        return self.rng.random()"
    top = rows(item, "self.trains, self.rng = trains, np.random.default_rng(0)").replace("self):", "self, trains):", 1)
    main = "for trains in (True, False):\n    loader = DataLoader(Rows(trains), num_workers=2)\n"
    main += "    print([*map(float, loader)] == [*map(float, loader)])"
    assert_cured("DLL602", program(top, main), "False\nTrue")


def test_a_value_from_a_star_import_is_not_replaced_early():
    script = "from settings import *\nfrom torch.utils.data import DataLoader, Dataset\n" + rows("return SIZE")
    script += f"def show():\n    print(SIZE)\nif __name__ == '__main__':\n    show()\n    SIZE = 8\n    {SHOW}\n"
    files = {"main.py": script, "settings.py": "SIZE = 2\n"}
    assert "earlier value" in lint(files, select=["DLL102"])[0].message
    assert "\nSIZE = 8" not in fix(files, select=["DLL102"])["main.py"]


def test_an_array_is_not_mapped_where_its_file_is_saved_again_without_the_suffix():
    main = "data = Rows()\nnp.save('rows', 1)\niter(DataLoader(data, num_workers=2))"
    assert "mmap_mode" not in fixed(
        "DLL301", program(rows("return self.a[index]", "self.a = np.load('rows.npy')"), main)
    )
