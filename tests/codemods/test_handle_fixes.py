"""The fixes of DLL203 and DLL603, on real torch."""

import subprocess
import sys
from itertools import pairwise

import pytest
from holding_support import IN_ORDER, data, program, refusal, run_all
from support import fix, lint, write

H5 = 'h5py.File("rows.h5", "r")'
MAP = "mmap.mmap({}.fileno(), 0, access=mmap.ACCESS_READ)"
SEEK = "self.file.seek(i * 3)\ntime.sleep(0.005)\nreturn self.file.read(1)[0]"

RECORD = f"""
from dataclasses import dataclass, field


@dataclass
class Data(Dataset):
    f: h5py.File = field(init=False)
    lock: object = field(default_factory=threading.Lock)

    def __post_init__(self):
        self.f = {H5}

    def __len__(self):
        return 8

    def __getitem__(self, i):
        with self.lock:
            return self.f["x"][i, 0]
"""


def stream(init, rows, top=""):
    return program(f"""
{top}

class Data(IterableDataset):
    def __init__(self, path="rows.csv"):
        {init}

    def __iter__(self):
        info = get_worker_info()
        for number, row in enumerate({rows}):
            if number // 2 % info.num_workers == info.id:
                yield int(row[0])
""")


OPENED = 'def opened(self):\n    {}\n    return h5py.File(str(self.n), "r")'
EACH = 'self.files = [h5py.File(name, "r") for name in names]'
OPEN_ITEM = f"self.files[i] = {H5}"
UNPICKLABLE = {
    "a_list_that_a_method_empties": data(
        'self.files = []\nfor name in sorted({"rows.h5"}):\n    self.files.append(h5py.File(name, "r"))',
        'self.files[0]["x"][i, 0]',
        "def close(self):\n    self.files = list()",
    ),
    "names_from_an_iterator": data(
        EACH, 'self.files[0]["x"][i, 0]', parameters=", names", dataset='Data(iter(["rows.h5"]))'
    ),
    "path_from_the_environment": data(
        'os.environ["ROWS"] = "rows.h5"\nself.f = h5py.File(os.environ["ROWS"], "r")\ndel os.environ["ROWS"]',
        'self.f["x"][i, 0]',
    ),
    "options_that_are_changed": data(
        'options = {"mode": "rb"}\nself.file = open("rows.bin", **options)\noptions["mode"] = "r"', SEEK
    ),
    "names_that_are_cleared": data(f'names = ["rows.h5"]\n{EACH}\nnames.clear()', 'self.files[0]["x"][i, 0]'),
    "table_asked_by_get": data(
        "self.files = {}\nself[0]",
        f'file = self.files.get(i)\nif file is None:\n    file = {OPEN_ITEM}\nreturn file["x"][i, 0]',
    ),
    "table_asked_by_try": data(
        "self.files = {}\nself[0]",
        f'try:\n    file = self.files[i]\nexcept KeyError:\n    file = {OPEN_ITEM}\nreturn file["x"][i, 0]',
    ),
    "read_by_a_special_method": data(
        f"self.f = {H5}", 'i + len(f"{self}") - 7', "def __str__(self):\n    return self.f.filename"
    ),
    "changed_local": data('path = "rows.h5"\nself.f = h5py.File(path, "r")\npath = None', 'self.f["x"][i, 0]'),
    "derived": data(
        f'self.f = {H5}\nself.x = self.f["x"]\nself.y = self.f["y"]\nself.count = len(self.x)',
        "(self.x[i, 0] + self.y[i, 1]) // 2",
        "def __del__(self):\n    self.f.close()",
    ),
    "imported_locally": data(
        'import h5py as hdf\nself.f = hdf.File("rows.h5",\n                  "r")', 'self.f["x"][i, 0]'
    ),
    "opened_for_each_use": data(
        f'with {H5} as f:\n    self.f = f\n    self.size = len(self.f["x"])',
        f'with {H5} as f:\n    self.f = f\n    return self.f["x"][i, 0]',
    ),
    "from_local": data(f'f = {H5}\nself.y = f["y"]\nself.z = f["x"]', "self.y[i, 0] + 0 * self.z[0, 0]"),
    "handed_in": data("self.x = x", "self.x[i, 0]", parameters=", x", dataset=f'Data({H5}["x"])'),
    "optional": data(
        'if path:\n    self.f = h5py.File(path, "r")\nelse:\n    self.f = None',
        'self.f["x"][i, 0]',
        parameters=", path=None",
        dataset='Data("rows.h5")',
    ),
    "comprehension": data(
        'paths = ["rows.h5"] * 2\nself.fs = [h5py.File(p, "r") for p in paths]', 'self.fs[i % 2]["x"][i, 0]'
    ),
    "appended": data(
        'self.fs = []\nfor p in ["rows.h5"] * 2:\n    f = h5py.File(p, "r")\n    self.fs.append(f)',
        'self.fs[i % 2]["x"][i, 0]',
    ),
    "lmdb_database": data(
        'self.env = lmdb.open("rows.lmdb", readonly=True, lock=False)\nself.db = self.env.open_db()',
        "self.env.begin(db=self.db).get(bytes([i]))[0]",
    ),
    "lmdb_transaction": data(
        'self.env = lmdb.open("rows.lmdb", readonly=True, lock=False)\n'
        "self.txn = self.env.begin()\nself.n = self.txn.stat()",
        "self.txn.get(bytes([i]))[0]",
    ),
    "configured_sqlite": data(
        'self.db = sqlite3.connect("rows.db")\nself.db.row_factory = sqlite3.Row',
        'self.db.execute("select value from t where rowid = ?", (i + 1,)).fetchone()["value"]',
        "def close(self):\n    if self.db:\n        self.db.close()\n        self.db = None",
    ),
    "side_by_side": data(f'f = {H5}\nself.x, self.y = f["x"], f["y"]', "self.x[i, 0] + 0 * self.y[i, 0]"),
    "map_of_attribute": data(f'self.f = open("rows.bin", "rb")\nself.m = {MAP.format("self.f")}', "self.m[i * 3]"),
    "map_in_with": data(f'with open("rows.bin", "rb") as f:\n    self.m = {MAP.format("f")}', "self.m[i * 3]"),
    "cached_property": data(
        'self.n = len(self.f["x"])', 'self.f["x"][i, 0]', f"@functools.cached_property\ndef f(self):\n    return {H5}"
    ),
    "npz": data('self.arrays = np.load("rows.npz")', 'self.arrays["x"][i, 0]'),
    "helper_function": data(
        'self.archive = open_archive("rows.zip")',
        "int(self.archive.read(str(i)))",
        top="def open_archive(path):\n    return zipfile.ZipFile(path)",
    ),
    "lock_and_hook": data(
        'self.lock = threading.Lock()\nself.file = open("rows.bin", "rb")\nself.note = 1',
        "with self.lock:\n    self.file.seek(i * 3)\n    return self.file.read(1)[0]",
        "def __getstate__(self):\n    return self.__dict__",
    ),
    "parent_triggers": data(
        "self.f = None\nself.connect()",
        "self.connect()\nreturn self.x[i, 0]",
        f'def connect(self):\n    if self.f is not None:\n        return\n    self.f = {H5}\n    self.x = self.f["x"]',
    ),
    "parents_log": data(
        'self.log = open("log.txt", "w")\nself.log.write("made")', "i", "def done(self):\n    self.log.close()"
    ),
    "annotated": data(f"self.f = {H5}", 'self.f["x"][i, 0]', "f: h5py.File"),
    "none_in_the_class": data(f"self.f = {H5}", 'self.f["x"][i, 0]', "f = None"),
    "dataclass_fields": program(RECORD),
    "lock_handed_in": data(
        "self.lock = lock", "with self.lock:\n    return i", parameters=", lock", dataset="Data(threading.RLock())"
    ),
    "lines_of_a_file": stream("self.rows = (line[10:] for line in open(path[:-3] + 'jsonl'))", "self.rows"),
    "converted": data(f'self.f = {H5}\nself.x = self.f["x"].astype("int32")  # as numbers', "self.x[i, 0]"),
    "names_in_a_file": data(f"self.names = {H5}.keys()", 'i * ("x" in self.names)'),
    "long_call": data('self.f = h5py.File(\n    "rows.h5",\n    "r",\n    rdcc_nbytes=1024,\n)', 'self.f["x"][i, 0]'),
    "named_lmdb_database": data(
        'self.env = lmdb.open("rows.lmdb", readonly=True, lock=False)\nself.db = self.env.open_db(None)\n'
        "self.txn = self.env.begin(db=self.db)",
        "i * bool(self.txn.id())",
    ),
    "module": data("self.xp = np", "self.xp.abs(i)"),
    "view": data("self.table = {1: 2}\nself.keys = self.table.keys()", "i * len(self.keys)"),
    "searched_keys": data("self.keys = dict.fromkeys(range(8)).keys()", "i * (i in self.keys)"),
    "asked_for_by_name": data(
        f"self.rows = {H5}", 'getattr(self, os.environ.get("A") or "ROWS".swapcase())["x"][i, 0]'
    ),
    "header_line": stream("self.file = open(path); self.header = self.file.readline()", "self.file"),
    "header_row": stream(
        "self.file = open(path)\n        self.rows = csv.reader(self.file)\n        next(self.rows)", "self.rows"
    ),
    "generator": stream("self.rows = ([i] for i in range(8))", "self.rows"),
}

SHARED = {
    "attribute": data('self.file = open("rows.bin", "rb", buffering=0)', SEEK),
    "opened_early": data(
        "self.file = None\nself.__getitem__(0)",
        f'if self.file is None:\n    self.file = open("rows.bin", "rb", buffering=0)\n{SEEK}',
    ),
    "own_hooks": data(
        'self.path = "rows.bin"\nself.file = open(self.path, "rb", buffering=0)',
        SEEK,
        """
        def __getstate__(self):
            state = self.__dict__.copy()
            del state["file"]
            return state

        def __setstate__(self, state):
            self.__dict__.update(state)
            self.file = open(self.path, "rb", buffering=0)
        """,
    ),
    "class_attribute": data("pass", SEEK, 'path = "rows.bin"\nfile = open(path, "rb", buffering=0)'),
    "read_through_the_class": data(
        "pass", SEEK.replace("self.", "Data."), 'file = open("rows.bin", "rb", buffering=0)'
    ),
    "dict_of_a_module": data(
        "pass",
        SEEK.replace("self.file", 'FILES["rows"]'),
        top='FILES = {name: open(name + ".bin", "rb", buffering=0) for name in sorted(["rows"])}',
    ),
    "module_level": stream("pass", "ROWS", top='ROWS = open("rows.csv")\nHEADER = next(ROWS)'),
}


@pytest.fixture(scope="module")
def unpicklable(tmp_path_factory):
    return run_all(
        tmp_path_factory.mktemp("sent"), UNPICKLABLE, ["DLL203"], ["forkserver", "fork"], before="forkserver"
    )


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return run_all(tmp_path_factory.mktemp("forked"), SHARED, ["DLL603"], ["fork"], before="fork")


@pytest.mark.parametrize("name", UNPICKLABLE)
def test_what_could_not_be_pickled_is_sent(unpicklable, name):
    text, before, after = unpicklable[name]
    assert "pickle" in before.lower()
    assert after == [IN_ORDER] * 2, text


@pytest.mark.parametrize("name", SHARED)
def test_forked_workers_get_their_own_offsets(shared, name):
    text, _, after = shared[name]
    assert text != SHARED[name] and after == [IN_ORDER], text


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (data('self.log = open("log.txt", "w")', 'self.log.write("x")'), "open for writing"),
        (data(f"self.names = {H5}.keys()", 'len(self.names - {"x"})'), "used as a set"),
        (data('self.db = sqlite3.connect(":memory:")', 'self.db.execute("select 1")'), "only in this connection"),
        (data(f'self.f = {H5}\nos.remove("rows.h5")', 'self.f["x"][i]'), "removed"),
        (data("self.d = {1: 1}\nself.k = self.d.keys()\nself.d[2] = 2", "len(self.k)"), "changes later"),
        (data(f"self.f = {H5}", 'self.f["x"][i]', top="def swap(dataset):\n    dataset.f = 1"), "may be this one"),
        (data(f"if self.f is None:\n    pass\nself.f = {H5}", 'self.f["x"][i]', "f = None"), "also declared"),
        (stream("self.f = open(path)\n        for line in self.f: break", "self.f"), "position"),
        (data(f'names = ["rows.h5"] * 2\n{EACH}\nself.files.pop(0)', "self.files[0][i]"), "changed after"),
        (data(f"self.files = []\nself.files.append({H5})\nself.files.reverse()", "self.files[0][i]"), "changed after"),
        (
            data(
                f"self.files = Files()\nself.files.put({H5})",
                "self.files[0][i]",
                top="class Files(list):\n    def put(self, file):\n        self.append(file)",
            ),
            "changed after",
        ),
        (
            data(
                "self.files = {}\nself.order = []\nself[0]",
                f"if i not in self.files:\n    {OPEN_ITEM}\n    self.order.append(i)\nreturn i",
            ),
            "also changes `order`",
        ),
        (
            data(
                'self.files = {}\nself.files["scale"] = 2\nself[0]',
                f"if i not in self.files:\n    {OPEN_ITEM}\nreturn i",
            ),
            "also holds items",
        ),
        (
            data('table = json.load(open("a"))\nself.k = table.keys()\ntable["b"] = 2', "len(self.k)"),
            "changes later",
        ),
        (data("self.n = 0\nself.f = self.opened()", "self.f[i]", OPENED.format("self.n += 1")), "another file"),
        (data("self.f = self.opened()", "self.f[i]", OPENED.format("self.n = random.random()")), "another file"),
        (
            data(
                'self.file = open("rows.bin", "rb")\nself.reader = Reader(self.file)',
                "self.file.seek(i)\nreturn self.reader.f.read(1)",
                top="class Reader:\n    def __init__(self, f):\n        self.f = f",
            ),
            "share a position",
        ),
    ],
    ids=lambda value: value[:20] if len(value) < 40 else "",
)
def test_it_refuses_what_it_cannot_repeat(text, reason):
    assert reason in refusal(text, "DLL203")


DB = 'sqlite3.connect("rows.db")'
ROW = 'self.db.execute("select * from t").fetchall()[i]["value"]'


@pytest.mark.parametrize(
    ("init", "top"),
    [
        (f"db = {DB}\ndb.row_factory = sqlite3.Row\nself.db = db", ""),
        (f"self.db = {DB}\nprepare(self.db)", "def prepare(db):\n    db.row_factory = sqlite3.Row"),
        (f"self.db = {DB}\nself.db.execute(VIEW)", 'VIEW = "create temp view v as select 1"'),
        (f"self.db = {DB}\ncursor = self.db.cursor()\ncursor.execute(\"attach 'b.db' as b\")", ""),
    ],
)
def test_a_setting_is_not_lost_under_another_name(init, top):
    assert "configured after it is opened" in refusal(data(init, ROW, top=top), "DLL203")


@pytest.mark.parametrize(
    ("more", "item", "applicability"),
    [("", "self.f[i]", "safe"), ("self.n = 1", "self.f[i]", "unsafe"), ("", 'vars(self)["f"][i], self.f', "unsafe")],
)
def test_reopening_is_safe_only_where_it_finds_the_same_state(more, item, applicability):
    text = data(f"self.n = 0\nself.f = self.opened()\n{more}", item, OPENED.format("pass"))
    assert lint({"main.py": text}, select=["DLL203"])[0].fix.applicability == applicability


def test_a_table_is_not_emptied_where_the_test_is_of_something_else():
    item = f"file = self.files.get(0)\nif i == 9:\n    file = self.files[0] = {H5}\nreturn file"
    (finding,) = lint({"main.py": data("self.files = {}\nself[9]", item)}, select=["DLL203"])
    assert finding.fix is None or finding.fix.applicability == "unsafe"


def test_files_that_are_handed_in_must_be_opened_alike():
    pair = 'Data(open("rows.csv")) + Data(open("rows.bin", "rb"))'
    assert "more than one way" in refusal(data("self.file = file", SEEK, parameters=", file", dataset=pair), "DLL203")


def test_a_database_is_not_opened_inside_a_transaction():
    init = 'self.env = lmdb.open("rows.lmdb", readonly=True)\nself.db = self.env.open_db(b"a")'
    _, database = lint({"main.py": data(init, "self.env.begin().get(bytes([i]), db=self.db)")}, select=["DLL203"])
    assert "opened after it began" in database.no_fix_reason


def test_the_settings_of_a_global_are_not_lost():
    text = data("pass", "int(ZIP.read(str(i)))", top='ZIP = zipfile.ZipFile("rows.zip")\nZIP.setpassword(b"key")')
    assert "configured after it is opened" in refusal(text, "DLL603")


@pytest.mark.parametrize(("call", "applicability"), [("enable_load_extension(True)", "unsafe"), ("commit()", "safe")])
def test_a_call_of_unknown_effect_makes_reopening_unsafe(call, applicability):
    (finding,) = lint({"main.py": data(f"self.db = {DB}\nself.db.{call}", ROW)}, select=["DLL203"])
    assert finding.fix.applicability == applicability


def test_one_run_mends_a_guard_a_lambda_a_file_and_a_generator(tmp_path):
    script = """
        import h5py
        import numpy as np
        import torch
        from torch.utils.data import DataLoader, Dataset


        class Noisy(Dataset):
            def __init__(self, path, transform):
                self.file = h5py.File(path, "r")
                self.transform = transform
                self.generator = torch.Generator().manual_seed(0)

            def __len__(self):
                return len(self.file["x"])

            def __getitem__(self, index):
                noise = torch.rand((), generator=self.generator, dtype=torch.float64)
                return self.transform(self.file["x"][index]), noise


        with h5py.File("rows.h5", "w") as out:
            out["x"] = np.arange(8)
        dataset = Noisy("rows.h5", lambda value: value * 2)
        loader = DataLoader(dataset, batch_size=2, num_workers=2, multiprocessing_context="spawn")
        total, draws = 0, set()
        for values, noise in loader:
            total += int(values.sum())
            draws.update(noise.tolist())
        print(total, len(draws))
        """
    assert {it.code for it in lint({"train.py": script})} >= {"DLL101", "DLL201", "DLL203"}
    fixed = fix({"train.py": script})
    assert [it.message for it in lint(fixed) if it.severity != "note"] == []
    done = subprocess.run(
        [sys.executable, "train.py"], cwd=write(tmp_path, fixed), capture_output=True, text=True, timeout=120
    )
    assert done.stdout == "56 8\n", done.stderr + fixed["train.py"]


def test_a_comment_stays_with_its_line_and_a_long_call_is_written_once(unpicklable):
    assert '.astype("int32")  # as numbers' in unpicklable["converted"][0]
    assert unpicklable["long_call"][0].count("rdcc_nbytes") == 1


def test_a_database_that_a_transaction_needs_is_opened_again(unpicklable):
    assert "def db(self):" in unpicklable["named_lmdb_database"][0]


def test_an_environment_that_two_copies_hold_is_not_opened_twice():
    both = "import copy\ndef both(rows):\n    return rows + copy.copy(rows)"
    text = data('self.env = lmdb.open("a", readonly=True)', "self.env.begin().get(i)", top=both, dataset="both(Data())")
    assert "only once in a process" in refusal(text, "DLL203")


def test_each_key_is_cleared_once():
    opening = f'if not hasattr(self, "f"):\n    self.f = {H5}\n    self.x = self.f["x"]\nreturn self.x[i, 0]'
    assert fix({"main.py": data("self[0]", opening)}, select=["DLL203"])["main.py"].count('pop("f", None)') == 1


def test_a_shared_offset_is_reported_by_whichever_rule_is_on():
    files = {"main.py": data('self.file = open("rows.bin", "rb")', SEEK)}
    (both,) = lint(files, select=["DLL203", "DLL603"])
    assert both.code == "DLL203" and "with fork it fails too" in both.remedy
    assert [it.code for it in lint(files, select=["DLL603"])] == ["DLL603"]


def test_arguments_that_were_lined_up_stay_so(unpicklable):
    lines = unpicklable["imported_locally"][0].splitlines()
    calls = [(line, below) for line, below in pairwise(lines) if "hdf.File(" in line]
    assert [line.index('"') - below.index('"') for line, below in calls] == [0, 0]


def test_another_class_with_an_attribute_of_that_name_does_not_hinder_the_fix():
    other = "class Other(Dataset):\n    def __init__(self):\n        self.f = [1]\n"
    other += "    def __getitem__(self, i):\n        return self.f[i]\n"
    opening = f"with {H5} as f:\n    self.f = f"
    both = "torch.utils.data.ConcatDataset([Data(), Other()])"
    text = data(opening, f'{opening}\n    return self.f["x"][i, 0]', top=other, dataset=both)
    assert 'state["f"] = None' in fix({"main.py": text}, select=["DLL203"])["main.py"]
