"""A flat script gives under spawn, once it is guarded, what it gave under fork. Nothing is printed twice."""

import pytest
from moving_support import Sandbox, clean, cure
from support import fix, lint

from dllint.codemods.startup.guard import guard_module
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n


def guard(box, worker_reads=()):
    statements = box.program.codebase.module("main.py").scope.statements
    calls = box.find_all(n.Call, "send(") + box.find_all(n.Call, "train(")
    flat = [
        it for it in statements if not isinstance(it, n.FunctionDef) and "__main__" not in box.text()[it.start : it.end]
    ]
    starters = [it for it in flat if any(it.start <= call.start < it.end for call in calls)]
    return guard_module(box.program, "main.py", starters, worker_reads)


SCRIPTS = {
    "arguments that the dataset reads": """
        import argparse
        parser = argparse.ArgumentParser()
        group = parser.add_argument_group("data")
        group.add_argument("--gain", default=3)
        args = parser.parse_args()
        print(args)
        args.offset = 1
        class Data:
            def __call__(self):
                return helper()
        def helper():
            return args.gain + args.offset
        for epoch in range(2):
            send(Data())
    """,
    "tables filled in several ways": """
        a, b, c = [], {}, [2, 1]
        def fill(table):
            table["k"] = 1
        def setup():
            global d
            d = 4
        for word in "xy":
            a.append(word)
        print("filling")
        fill(b)
        c.sort()
        setup()
        def read():
            return a, b, c, d
        send(read)
    """,
    "a definition after the work": """
        k = 1
        def first():
            return k
        send(first)
        def show():
            print("old")
        show()
        def show():
            print("new")
        show()
    """,
    "a value that changes after it is printed": """
        k = 1
        print(k)
        k = k + 1
        def read():
            return k
        send(read)
    """,
    "global statements": """
        global best
        best = 0
        def train():
            global best
            send(int, best)
            best += 1
        train(); train()
        print(best)
    """,
    "an existing guard": """
        def read():
            return 1
        send(read)
        size = 2
        if __name__ == '__main__':  # entry
          print(size)
        print("done")
    """,
    "a guard with an else": """
        send(int, 1)
        if __name__ == "__main__":
            print("main")
        else:
            pass
        print("end")
    """,
    "with, try and star imports": """
        print("start")
        from math import *
        try:
            import missing
        except ImportError:
            missing = None
        with open(__file__) as file:
            first = file.read(4)
        def read():
            return pi, missing, first
        try:
            send(read)
        finally:
            print('''a
        b''')
    """,
    "random data after other draws": """
        import random
        random.seed(1)
        weights = random.random()
        print(weights)
        data = [random.random() for _ in "ab"]
        def read():
            return data
        send(read)
    """,
    "a value that is taken before a setting": """
        import sys
        before = len(sys.path)
        sys.path.append("more")
        def read():
            return 1
        send(read)
        print(len(sys.path) - before)
    """,
    "a class that enters itself in a list": """
        class Base:
            kinds = []
            def __init_subclass__(cls):
                Base.kinds.append(cls.__name__)
        print(Base.kinds)
        class Late(Base):
            pass
        def read():
            return 1
        send(read)
    """,
    "a patched library and a decorated function": """
        import string
        string.digits = "01"
        def read():
            return string.digits, read.note
        read.note = "n"
        send(read)
    """,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_it_is_cured(tmp_path, name):
    _, rewrite = cure(tmp_path, "from wire import send\n" + clean(SCRIPTS[name]), guard)
    assert rewrite.safe


def test_a_call_that_prepares_imports_stays_with_them(tmp_path):
    files = {
        "paths.py": "import sys\ndef prepare():\n    sys.modules['made'] = sys\n",
        "main.py": "from wire import send\nimport paths\npaths.prepare()\nimport made\nsend(int)\n",
    }
    cure(tmp_path, files, guard)


def test_a_model_that_takes_the_name_of_its_module_is_work(tmp_path):
    box = Sandbox(tmp_path, {"main.py": "import net\nnet = net.Net()\nnet.size = 1\nsend(net)\n", "net.py": ""})
    box.apply(guard(box))
    assert box.text().startswith("import net\n\nif __name__")


def test_a_default_does_not_keep_a_model_outside(tmp_path):
    box = Sandbox(tmp_path, "model = build()\ndef show(it=model):\n    pass\nsend(int)\n")
    box.apply(guard(box))
    assert box.text().startswith("if __name__")


def test_a_shared_configuration_reaches_workers(tmp_path):
    files = {
        "config.py": "options = {'k': 1}\ndef read():\n    return options\n",
        "main.py": "from wire import send\nfrom config import options, read\noptions.update(k=2)\nsend(read)\n",
    }
    cure(tmp_path, files, guard)


def test_a_file_is_written_before_it_is_read_and_only_once(tmp_path):
    source = """
        from wire import send
        with open("data", "w") as out:
            out.write("abc")
        text = open("data").read()
        def read():
            return text
        send(read)
    """
    box, _ = cure(tmp_path, source, guard)
    assert '    with open("data", "w")' in box.text()


def test_one_guard_holds_the_work(tmp_path):
    before = """
        #!/usr/bin/env python
        '''Trains.'''
        import os
        os.environ['A'] = '1'
        import torch

        BATCH = 4
        # Big.
        model = build()

        class Data(Dataset):
        \tdef __getitem__(self, index):
        \t\treturn index

        def train():
        \tmodel.fit(Data())
        \t# later

        train()  # go
    """
    after = """
        #!/usr/bin/env python
        '''Trains.'''
        import os
        os.environ['A'] = '1'
        import torch

        BATCH = 4


        class Data(Dataset):
        \tdef __getitem__(self, index):
        \t\treturn index

        def train():
        \tmodel.fit(Data())
        \t# later


        if __name__ == '__main__':
        \t# Big.
        \tmodel = build()

        \ttrain()  # go
    """
    box = Sandbox(tmp_path, {"main.py": clean(before).replace("\n", "\r\n").encode()})
    box.apply(guard(box))
    assert box.text() == clean(after).replace("\n", "\r\n")


def test_what_others_import_stays_outside(tmp_path):
    box = Sandbox(
        tmp_path, {"main.py": "size = compute()\nrest = other()\nsend(rest)\n", "other.py": "from main import size"}
    )
    assert not box.apply(guard(box)).safe
    assert box.text().startswith("size = compute()\n\nif __name__")


@pytest.mark.parametrize(
    "source",
    [
        "import tempfile\ndata = tempfile.mkdtemp()\nsend(f)",
        "data = open('log', 'w')\nsend(f)",
    ],
)
def test_it_is_unsafe_where_workers_would_not_repeat_the_same_thing(tmp_path, source):
    assert not guard(Sandbox(tmp_path, source), ["data"]).safe


def test_it_declines_where_each_worker_would_draw_its_own_data(tmp_path):
    with pytest.raises(CannotFix, match="draw afresh"):
        guard(Sandbox(tmp_path, "import random\ndata = random.random()\nsend(f)"), ["data"])


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"main.py": "mean = send(f)\nsend(g)"}, "workers read `mean`"),
        ({"main.py": "size = send(f)", "other.py": "import main\nprint(main.size)"}, "other.py needs `size`"),
        ({"main.py": "send(f)", "run.py": "import main"}, "only to run it"),
    ],
)
def test_it_refuses_where_the_work_is_needed_at_import(tmp_path, files, reason):
    with pytest.raises(CannotFix, match=reason):
        guard(Sandbox(tmp_path, files), ["mean"])


def guarded(tmp_path, source, **others):
    box = Sandbox(tmp_path, {"main.py": clean(source), **{f"{name}.py": text for name, text in others.items()}})
    box.apply(guard(box))
    return box.text()


def test_a_string_that_serves_as_a_comment_is_indented_whole_and_a_value_is_not(tmp_path):
    text = guarded(tmp_path, 'import os\nx = f()\n"""\nTraining\n"""\ny = \\\n"""\nvalue\n"""\nsend(x, y)\n')
    assert '    """\n    Training\n    """\n' in text
    assert '"""\nvalue\n"""' in text


def test_a_loss_stays_beside_the_function_that_uses_it(tmp_path):
    start = "from torch import nn\nloss = nn.BCELoss()\ndef total(x):\n    return loss(x)\n"
    assert guarded(tmp_path, f"{start}send(total(1))\n").startswith(start)


@pytest.mark.parametrize(
    ("test", "making"),
    [
        ('os.path.exists("main.py")', "os.makedirs(out)"),
        ('os.path.isdir(out) or os.path.exists("main.py")', "os.makedirs(out)"),
        ('os.path.exists("main.py")', "os.makedirs(out, exist_ok=False)"),
    ],
)
def test_a_folder_is_guarded_where_making_it_again_would_fail(tmp_path, test, making):
    source = f"""
        import os
        out = "out"
        if {test}:
            {making}
        out = os.path.join(out, "scenes")
        def process(name):
            return out
        pool = send(8)
        pool.apply_async(process)
    """
    assert f"        {making}" in guarded(tmp_path, source)


def test_folders_and_a_pools_callback_do_not_split_the_guard(tmp_path):
    source = """
        import os, tqdm
        out = "out"
        if not os.path.exists(out):
            os.makedirs(out)
        out = os.path.join(out, "scenes")
        def process(name):
            return out
        bar = tqdm.tqdm()
        pool = send(8)
        pool.apply_async(process, callback=lambda _: bar.update())
    """
    text = guarded(tmp_path, source)
    assert text.count("__main__") == 1
    assert "    bar = " in text


@pytest.mark.parametrize(
    "path", ['os.path.join(root, "{}.py")', 'str(root / "tools/{}.py")', 'f"{{root}}/{}.py"', 'root + "/{}.py"']
)
def test_a_path_that_is_joined_is_told_by_its_last_part(tmp_path, path):
    runner = f"from runpy import run_path\npath = {path}\nrun_path(path)\n"
    assert "__main__" in guarded(tmp_path, "send(f)\n", demo=runner.format("model"))
    with pytest.raises(CannotFix, match="run_path"):
        guarded(tmp_path, "send(f)\n", demo=runner.format("main"))


@pytest.mark.parametrize("path", ['f"{stage}n.py"', 'root + "n.py"', "root / name"])
def test_a_path_whose_last_part_is_not_known_may_be_the_script(tmp_path, path):
    with pytest.raises(CannotFix, match="run_path"):
        guarded(tmp_path, "send(f)\n", demo=f"from runpy import run_path\nrun_path({path})\n")


def test_exec_runs_the_script_only_if_its_text_may_come_from_a_file(tmp_path):
    runner = 'name = "main.py"\ntext = {}\nexec(text.strip(), {{}})\n'
    assert "__main__" in guarded(tmp_path, "send(f)\n", demo=runner.format('"size = 1"'))
    with pytest.raises(CannotFix, match="exec"):
        guarded(tmp_path, "send(f)\n", demo=runner.format("load(name)"))


@pytest.mark.parametrize(
    ("top", "item", "applicability"),
    [
        ("TAG = __name__", "TAG", "unsafe"),
        ("", "__name__", "unsafe"),
        ("", "type(self).__module__", "unsafe"),
        ("log = logging.getLogger(__name__)", "log.level", "safe"),
    ],
)
def test_it_is_unsafe_where_workers_would_read_another_name_for_the_script(top, item, applicability):
    source = f"""
        import logging
        from torch.utils.data import DataLoader, Dataset
        {top}
        class Rows(Dataset):
            def __getitem__(self, index): return {item}
        print(list(DataLoader(Rows(), sampler=[0], num_workers=1)))
    """
    (finding,) = lint({"main.py": source}, select=["DLL101"])
    assert finding.fix.applicability == applicability


def test_it_declines_where_the_work_defines_what_workers_are_sent():
    source = """
        from torch.utils.data import DataLoader
        for stage in range(2):
            def start(worker): pass
            for batch in DataLoader(range(4), num_workers=2, worker_init_fn=start): pass
    """
    (finding,) = lint({"main.py": source}, select=["DLL101"])
    assert "workers are sent `start`" in finding.no_fix_reason


@pytest.mark.parametrize(("words", "guards"), [("import re\nclass Words: pass\n", 1), ("Words = read()\n", 2)])
def test_a_late_import_moves_up_if_its_module_only_defines(tmp_path, words, guards):
    source = "import os\nlog = prepare()\nfrom words import Words\nsend(Words)\n"
    assert guarded(tmp_path, source, words=words).count("__main__") == guards


def test_a_setting_moves_above_the_seeding(tmp_path):
    source = "import torch\ntorch.manual_seed(1)\ntorch.set_float32_matmul_precision('high')\nsend(f)\n"
    assert guarded(tmp_path, source).count("__main__") == 1


@pytest.mark.parametrize("package", ["", "sets."])
def test_a_module_that_is_imported_from_another_package_is_not_the_script(tmp_path, package):
    finder = f"import importlib\ndef find(name):\n    path = '{package}{{}}'.format(name)\n"
    finder += "    return importlib.import_module(path), name == 'main'\n"
    if package:
        assert "__main__" in guarded(tmp_path, "send(f)\n", finder=finder)
    else:
        with pytest.raises(CannotFix, match="import_module"):
            guarded(tmp_path, "send(f)\n", finder=finder)


LOADING = "print(list(DataLoader(range(4), num_workers=2)))"
POOLING = "with multiprocessing.Pool(2) as pool:\n    print(pool.map(abs, [1]))"
OPENING = "import multiprocessing, random, torch\nfrom torch.utils.data import DataLoader\n"


def fixed(body, **others):
    files = {"main.py": f"{OPENING}{body}\n", **{f"{name}.py": text for name, text in others.items()}}
    return fix(files, select=["DLL101"], unsafe_fixes=False)["main.py"]


@pytest.mark.parametrize(("work", "guards"), [(LOADING, 1), (POOLING, 2)])
def test_a_seed_stays_outside_only_where_workers_get_their_own(work, guards):
    body = f"random.seed(0)\ntorch.backends.cudnn.benchmark = True\nfrom nets import net\nnet.train()\n{work}"
    assert fixed(body, nets="import torch\nnet = torch.nn.ReLU()\n").count("__main__") == guards


def test_an_import_that_depends_on_the_work_goes_with_it():
    text = fixed(f"net = torch.nn.Linear(1, 1)\nif net.training:\n    import json\n    json.dumps(1)\n{LOADING}")
    assert text.startswith(f'{OPENING}\nif __name__ == "__main__":\n    net = ')
    assert text.count("__main__") == 1


def test_a_setting_stays_below_a_tensor_that_it_would_change():
    text = fixed(f"zeros = torch.zeros(2)\ntorch.set_default_dtype(torch.float64)\n{LOADING}")
    assert text.index("torch.zeros") < text.index("set_default_dtype") < text.index("__main__")


def test_a_change_to_a_list_that_workers_only_measure_stays_outside():
    body = "from config import SIZES, grow\ngrow()\n" + reading("len(SIZES)")
    text = fixed(body, config="SIZES = [1]\ndef grow():\n    SIZES.append(2)\n")
    assert text.index("\ngrow()") < text.index("__main__")


def test_it_is_unsafe_to_seed_each_process_of_a_pool_alike():
    body = "random.seed(0)\nBASE = random.random()\ndef draw(_):\n    return BASE + random.random()\n"
    (finding,) = lint({"main.py": OPENING + body + POOLING.replace("abs", "draw")}, select=["DLL101"])
    assert finding.fix.applicability == "unsafe"


def test_it_declines_where_workers_would_ask_for_their_rank(tmp_path):
    source = "import torch.distributed as dist\ndist.init_process_group()\nrank = dist.get_rank()\nsend(f)"
    with pytest.raises(CannotFix, match="process group"):
        guard(Sandbox(tmp_path, source), ["rank"])


def reading(item):
    rows = f"class Rows(list):\n    def __getitem__(self, index):\n        return {item}\n"
    return rows + LOADING.replace("range(4)", "Rows([1])")


def test_a_seed_stays_outside_with_a_module_that_draws_at_import():
    body = "random.seed(0)\nprint('seeded')\nimport noise\n" + reading("noise.BASE")
    assert "\nrandom.seed(0)" in fixed(body, noise="import random\nBASE = random.random()\n")


@pytest.mark.parametrize(("item", "is_outside"), [("logging.info(index)", True), ("index", False)])
def test_logging_is_configured_outside_where_workers_log(item, is_outside):
    text = fixed("import logging\nlogging.basicConfig(level=20)\n" + reading(item))
    assert (text.index("basicConfig") < text.index("__main__")) == is_outside


def test_a_change_to_a_cached_result_stays_outside_or_makes_it_unsafe():
    config = "import functools\n@functools.cache\ndef settings():\n    return {'gain': 1}\n"
    body = "from config import settings\n{}\n"
    after = fixed(body.format("settings()['gain'] = 2") + reading("settings()['gain']"), config=config)
    assert "\nsettings()['gain'] = 2\n" in after.partition("__main__")[0]
    assert "__main__" in after
    assert "__main__" not in fixed(body.format("print(settings())") + reading("settings()['gain']"), config=config)


@pytest.mark.parametrize(("written", "is_fixed"), [("log.txt", False), ("log.csv", True), ("out/log.txt", True)])
def test_it_declines_where_workers_would_list_a_file_that_the_script_writes(written, is_fixed):
    body = f"import glob\nNAMES = glob.glob('*.txt')\nopen('{written}', 'w').close()\n" + reading("len(NAMES)")
    assert ("__main__" in fixed(body)) == is_fixed
