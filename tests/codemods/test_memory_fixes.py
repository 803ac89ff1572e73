"""The fixes of DLL301 and DLL302, on real torch. The rules' pages measure the memory that they save."""

import json
import os
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from holding_support import IN_ORDER, data, program, refusal, run_all
from support import fix, lint, write

from dllint.codemods.memory.storage_templates import COCO_ON_DISK, DISK_DICT, DISK_LIST, ON_DISK, SHARED_ARRAY

PATHS = 'self.paths = [f"{k}.npy" for k in range(8)]\n'
LOAD = "np.load(self.paths[i])"
TABLE = 'self.table = pd.read_csv("rows.csv", header=0, names=["text"], dtype=str)\n'
RECORDS = 'self.records = json.load(open("rows.json"))'
RELABEL = """
def relabel(data):
    chosen = [record for record in data.records if record["value"]]
    for record in chosen:
        record["value"] = 0
    return data
"""
FIELD = """
from dataclasses import dataclass


@dataclass
class Data(Dataset):
    rows: list

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, i):
        return self.rows[i]["value"]
"""
# By name: what the fixed text must hold, and the program.
PROGRAMS = {
    "whole_file": (
        'mmap_mode="c"',
        data(
            "self.x = np.load(path)\nself.n = len(self.x)",
            "torch.from_numpy(self.x[i])[0]",
            parameters=", path",
            dataset='Data("rows.npy")',
        ),
    ),
    "memory_map": (
        "@property",
        data('self.x = np.memmap("rows.bin", dtype="u1", mode="r").reshape(-1, 3)', "int(self.x[i, 0])"),
    ),
    "changed_array": ("SharedArray(", data('self.x = np.load("rows.npy")\nself.x *= 2', "self.x[i, 0] // 2")),
    "changed_by_a_library": (
        "SharedArray(",
        data('self.x = np.load("rows.npy")\nnp.putmask(self.x, self.x > 0, self.x * 2)', "self.x[i, 0] // 2"),
    ),
    "changed_through_a_tensor": (
        "SharedArray(",
        data('self.x = np.load("rows.npy")\ntwice = torch.from_numpy(self.x)\ntwice *= 2', "self.x[i, 0] // 2"),
    ),
    "reduced_to_a_number": (
        "SharedArray(",
        data('self.x = np.load("rows.npy") / 1', "self.x[i, 0] + int(json.dumps(self.x.min())[0])"),
    ),
    "strided_and_written": (
        "SharedArray(",
        data('self.x = np.load("rows.npz")["x"][:, :2]', "row = self.x[i]\nrow[1] = 9\nreturn row[0]"),
    ),
    "table": (
        'DiskList(self.table.to_dict("records"))',
        data(
            TABLE + 'self.table["text"] = self.table["text"].str.strip()',
            'row = self.table.iloc[i]\nreturn int(row["text"].lower())',
            top="import pandas as pd",
        ),
    ),
    "dataclass_field": (
        "self.rows = DiskList(self.rows)",
        program(FIELD, dataset='Data(json.load(open("rows.json")))'),
    ),
    "two_names": (
        "self.y = SharedArray(",
        data('self.x = self.y = np.load("rows.npy")', "(self.x[i, 0] + self.y[i, 1]) // 2"),
    ),
    "two_from_one_call": (
        "self.a = DiskList(self.a)",
        data(
            "self.a, self.b = read()",
            '(self.a[i]["value"] + self.b[i]["value"]) // 2',
            top='def read():\n    return json.load(open("rows.json")), json.load(open("rows.json"))',
        ),
    ),
    "dict_of_records": (
        "DiskDict({",
        data(
            'self.records = {str(k): json.loads(line) for k, line in enumerate(open("rows.jsonl"))}',
            'self.records[str(i)]["value"]',
        ),
    ),
    "second_holder": (
        "self.all = DiskList(",
        data(
            'self.all = [json.loads(line) for line in open("rows.jsonl")]\n'
            "self.records = [it for it in self.all if it]",
            'self.records[i]["value"]',
        ),
    ),
    "frames_of_clips": (
        'mmap_mode="c"',
        data('self.clips = [np.load(f"{k}.npy") for k in range(8)]', "self.clips[i][i % 3]"),
    ),
    "table_cells": (
        'self.table[i]["text"]',
        data(TABLE, 'int(self.table.loc[i, "text"].lower()) + self.table.shape[0] - 8', top="import pandas as pd"),
    ),
    "images": (
        "_load_image",
        data(
            'self.images = [Image.open(f"{k}.png").convert("L") for k in range(8)]', "self.images[i].getpixel((0, 0))"
        ),
    ),
    "arrays_in_a_loop": (
        "_load_clip",
        data(
            'self.clips = []\nfor k in range(8):\n    clip = np.load(f"{k}.npy")\n    self.clips.append(clip)',
            "self.clips[i][0]",
        ),
    ),
    "json_list": ("DiskList(json", data('self.records = json.load(open("rows.json"))', 'self.records[i]["value"]')),
    "mapped_on_some_paths": (
        "SharedArray(self.x)",
        data(
            'if os.getcwd():\n    self.x = np.load("rows.npy", mmap_mode="r")\n'
            'else:\n    self.x = np.load("rows.npy")\n'
            "self.x = self.x[2:]",
            "int(self.x[max(i - 2, 0)][0]) + min(i - 2, 0)",
        ),
    ),
    "set_in_one_branch": (
        "            self.x = SharedArray(self.x)",
        data(
            'self.is_training = is_training\nif is_training:\n    self.x = np.load("rows.npy")\n'
            "    self.x = self.x.reshape(8, -1)\nelse:\n    self.other = None",
            "self.x[i][0] if self.is_training else i",
            parameters=", is_training",
            dataset="(Data(False), Data(True))[1]",
        ),
    ),
    "dict_in_an_object_array": (
        "on_disk(",
        data(
            'np.save("nested.npy", {"rows": {f"k{k}": {"value": k} for k in range(8)}})\n'
            'self.records = np.load("nested.npy", allow_pickle=True)[None][0]["rows"]',
            'self.records[f"k{i}"]["value"]',
        ),
    ),
    "object_array": (
        "DiskList(np.load",
        data('self.records = np.load("records.npy", allow_pickle=True)', 'self.records[i]["value"]'),
    ),
    "built_then_sorted": (
        "DiskList(self.records)",
        data(
            'self.records = []\nfor line in open("rows.jsonl"):\n'
            "    self.records.append(json.loads(line))\nself.records.sort(key=len)",
            'self.records[i]["value"]',
        ),
    ),
    "cache_filled_first": (
        f"sample = {LOAD}",
        data(
            PATHS + "self.cache = {}", f"if i not in self.cache:\n    self.cache[i] = {LOAD}\nreturn self.cache[i][0]"
        ),
    ),
    "cache_returns_early": (
        "i):\n        row = np.load",
        data(
            PATHS + "self.cache = {}",
            f"if i in self.cache:\n    return self.cache[i][0]\nrow = {LOAD}\nself.cache[i] = row\nreturn row[0]",
        ),
    ),
    "cache_by_path": (
        "len(SEEN) >= 16",
        data(
            PATHS,
            f"path = self.paths[i]\nrow = SEEN.get(path)\nif row is None:\n"
            f"    row = SEEN[path] = {LOAD}\nreturn row[0]",
            top="SEEN = {}",
        ),
    ),
    "cache_decorator": (
        "lru_cache(maxsize=16)",
        data(PATHS, "read(self.paths[i])[0]", top="@functools.cache\ndef read(path):\n    return np.load(path)"),
    ),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    programs = {name: text for name, (_, text) in PROGRAMS.items()}
    return run_all(tmp_path_factory.mktemp("memory"), programs, ["DLL3"], ["forkserver", "fork"])


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_samples_stay_the_same(results, name):
    text, _, after = results[name]
    assert PROGRAMS[name][0] in text, text
    assert after == [IN_ORDER] * 2, text


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("def add(self, record):\n    self.records.append(record)", "read-only"),
        ("def mark(self):\n    for record in self.records:\n        record['seen'] = True", "read-only"),
        ("def dump(self):\n    return json.dumps(self.records)", "for more than a sample"),
    ],
)
def test_a_list_is_packed_only_if_it_is_just_read(more, reason):
    text = data('self.records = json.load(open("rows.json"))', 'self.records[i]["value"]', more)
    assert reason in refusal(text, "DLL301")


PICKLED = 'import pickle\nself.rows = pickle.load(open("rows.pkl", "rb"))'
OBJECTS = 'self.rows = np.load("rows.npy", allow_pickle=True)'
CLIPS = (
    "self.rows = []\nfor name in os.listdir():\n    clip = np.load(name)\n    for k in range(len(clip) - 9):\n        "
)
TALKS = 'self.rows = []\nfor talk in json.load(open("a.json")):\n    for turn in talk["turns"]:\n        '


@pytest.mark.parametrize(
    ("init", "item", "reason"),
    [
        (PICKLED, "self.rows[i], self.rows[i : i + 5].mean()", "may be an array"),
        (PICKLED, "self.rows[i], self.rows[np.random.permutation(9)[:4]]", "may be an array"),
        (OBJECTS, 'self.rows[i]["x"], self.rows[np.random.choice(9, 3)]', "may be an array"),
        (RECORDS, 'self.records[i]["x"], [it for it in self.records if it["y"]]', "goes through all"),
        (RECORDS, '[self.records[i]["x"][k] for k in range(99)]', "in each round"),
        (RECORDS, 'row = self.records[i]\nrow["ids"] = row["x"]\nreturn self.records[i]["ids"]', "look it up again"),
        (CLIPS + "self.rows.append(clip[k : k + 9])", "self.rows[i]", "share their data"),
        (CLIPS + "self.rows.append((clip, k))", "self.rows[i][0]", "share their data"),
        (TALKS + 'self.rows.append({"talk": talk, "text": turn})', 'self.rows[i]["text"].lower()', "share their data"),
    ],
)
def test_items_are_packed_only_if_each_is_read_alone(init, item, reason):
    assert reason in refusal(data(init, item), "DLL301")


@pytest.mark.parametrize(
    ("init", "item"),
    [
        (OBJECTS, 'self.rows[i]["x"], self.rows[np.random.randint(0, 9)]'),
        (RECORDS, 'row = self.records[i]\nrow["ids"] = row["x"]\nreturn row'),
        (CLIPS + "self.rows.append(clip[k * 9 : k * 9 + 9])", "self.rows[i]"),
        (TALKS + 'self.rows.append({"title": talk["title"], "text": turn})', 'self.rows[i]["text"].lower()'),
    ],
)
def test_items_that_are_read_alone_are_packed(init, item):
    assert "DiskList(" in fix({"main.py": data(init, item)}, select=["DLL301"])["main.py"]


CUTS = """
class Cut:
    def __call__(self, row):
        at = random.randrange(99)
        return row["steps"][{}]
"""


def test_an_item_that_a_transform_cuts_a_piece_from_is_not_packed():
    def cutting(piece):
        return data(PICKLED + "\nself.cut = Cut()", "self.cut(self.rows[i])", top=CUTS.format(piece))

    assert "cuts a piece" in refusal(cutting("at : at + 9"), "DLL301")
    assert "on_disk(" in fix({"main.py": cutting("1:")}, select=["DLL301"])["main.py"]


def test_a_file_that_a_transform_cuts_a_piece_from_is_mapped():
    init = "self.clips = [np.load(it) for it in sorted(os.listdir())]\nself.cut = Cut()"
    text = data(init, "self.cut(self.clips[i])", top=CUTS.format("at : at + 9").replace('["steps"]', ""))
    assert 'np.load(path, mmap_mode="c")' in fix({"main.py": text}, select=["DLL301"])["main.py"]


@pytest.mark.parametrize("loop", ["while time.time():", "for _ in range(1500):"])
def test_a_file_is_not_written_again_in_each_round_of_a_loop(loop):
    def looping(records):
        top = 'ROWS = json.load(open("rows.json"))\n'
        top += f"def make():\n    {loop}\n        made = Data({records})\n    return made"
        return data("self.records = rows", 'self.records[i]["value"]', top=top, parameters=", rows", dataset="make()")

    assert "each time" in refusal(looping("ROWS"), "DLL301")
    assert "DiskList(" in fix({"main.py": looping('json.load(open("new.json"))')}, select=["DLL301"])["main.py"]


GROUPS = """
class Groups:
    def __init__(self):
        self.records = json.load(open("rows.json")){}
        self.groups = {{}}
        for record in self.records:
            self.groups.setdefault(record["value"], []).append(record)
"""


@pytest.mark.parametrize("part", ["", '["rows"]'])
@pytest.mark.parametrize("item", ['[it["boxes"] for it in self.found.groups[i]]', 'self.found.records[i]["boxes"]'])
def test_records_are_not_packed_while_another_attribute_sends_them(part, item):
    assert "same records" in refusal(data("self.found = Groups()", item, top=GROUPS.format(part)), "DLL301")


def test_an_attribute_that_may_hold_a_dataset_is_not_packed():
    text = data(
        "self.records = records",
        'self.records[i]["value"]',
        parameters=", records",
        dataset='Data(json.load(open("rows.json")) if os.getcwd() else Subset([], []))',
    )
    assert "may also be a dataset" in refusal(text, "DLL301")


@pytest.fixture(scope="module")
def packed():
    namespace = {}
    exec(textwrap.dedent(DISK_LIST + DISK_DICT + ON_DISK + COCO_ON_DISK), namespace)
    return namespace


@pytest.mark.parametrize("items", [[], ["a", {"b": [1]}, None]])
def test_a_packed_list_reads_like_a_list(packed, items):
    found = packed["on_disk"](items)
    assert (list(found), found[::-1], found[1:], bool(found)) == (items, items[::-1], items[1:], bool(items))
    with pytest.raises(IndexError):
        found[len(items)]


def test_packed_annotations_answer_as_before(packed, tmp_path):
    coco = pytest.importorskip("pycocotools.coco")
    annotations = [{"id": k, "image_id": k % 2, "category_id": 1, "area": 1, "iscrowd": 0} for k in range(4)]
    document = {"images": [{"id": k} for k in range(3)], "annotations": annotations, "categories": [{"id": 1}]}
    (tmp_path / "a.json").write_text(json.dumps(document))

    def answers(it):
        ids = it.getAnnIds(imgIds=[1, 2], iscrowd=0)
        return it.loadAnns(ids), it.getAnnIds(), it.getImgIds(catIds=1), it.loadImgs(2), it.imgToAnns[2], it.getCatIds()

    assert answers(packed["coco_on_disk"](coco.COCO(tmp_path / "a.json"))) == answers(coco.COCO(tmp_path / "a.json"))


def test_a_table_is_packed_only_if_it_is_read_by_rows():
    more = "def labels(self):\n    return self.table.groupby('text')"
    text = data(TABLE, 'self.table.iloc[i]["text"].lower()', more, top="import pandas as pd")
    assert "a list of its rows" in refusal(text, "DLL301")


def test_rows_that_are_read_by_label_keep_their_order():
    text = data(TABLE, 'self.table.loc[i, "text"].lower()', top="import pandas as pd")
    assert 'DiskList(self.table.sort_index().to_dict("records"))' in fix({"a.py": text}, select=["DLL301"])["a.py"]


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ('self.table.loc[i, "text"].lower(), self.table.iloc[i]["text"]', "by label and by position"),
        ('self.table.iloc[i]["text"].lower(), self.table.iloc[i]["y"].astype("f4")', "NumPy"),
        ('self.table.iloc[i]["text"].lower(), torch.tensor(self.table.iloc[i]["y"])', "NumPy"),
    ],
)
def test_a_table_stays_where_plain_rows_would_differ(item, reason):
    assert reason in refusal(data(TABLE, item, top="import pandas as pd, torch"), "DLL301")


def test_the_helper_module_gains_only_what_is_needed():
    records = data('self.records = json.load(open("rows.json"))', 'self.records[i]["value"]')
    files = fix({"a.py": records}, select=["DLL301"])
    assert "DiskDict" not in files["on_disk.py"]
    later = fix({**files, "b.py": PROGRAMS["dict_of_records"][1]}, select=["DLL301"])
    assert later.keys() == {"a.py", "b.py", "on_disk.py"}
    assert later["on_disk.py"].startswith(files["on_disk.py"] + "\n\nclass DiskDict(")


def test_a_saved_copy_outlives_the_temporary_file(packed):
    namespace = {}
    exec(textwrap.dedent(SHARED_ARRAY), namespace)
    items, array = packed["DiskList"]("ab"), namespace["SharedArray"](np.arange(3))
    path, saved = items._path, pickle.dumps((items, array))
    del items, array
    items, array = pickle.loads(saved)
    assert (os.path.exists(path), items, array.tolist()) == (False, ["a", "b"], [0, 1, 2])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (
            data(RECORDS, 'self.records[i]["value"]', top=RELABEL, dataset="relabel(Data())"),
            "from outside its class",
        ),
        (
            data(
                'self.clips = pickle.load(open("clips.pkl", "rb"))',
                'clip, at = divmod(i, 4)\nreturn self.clips[clip]["frames"][at]',
                top="import pickle",
            ),
            "piece",
        ),
    ],
)
def test_samples_stay_in_memory_where_a_file_would_do_harm(text, reason):
    assert reason in refusal(text, "DLL301")


def test_every_set_of_annotations_in_one_attribute_is_packed():
    init = 'self.sets = COCO("a.json"), COCO("b.json")'
    text = data(init, "len(self.sets[i % 2].loadAnns(i))", top="from pycocotools.coco import COCO")
    assert fix({"a.py": text}, select=["DLL301"])["a.py"].count("coco_on_disk(COCO(") == 2


@pytest.mark.parametrize(("item", "found"), [("self.scores[i]", 0), ("self.scores[i].reshape(28, 28)", 1)])
def test_an_array_from_text_is_reported_only_if_it_has_rows(item, found):
    assert len(lint({"a.py": data('self.scores = np.loadtxt("a.txt")', item)}, select=["DLL301"])) == found


def test_files_of_one_folder_share_a_helper_and_lined_up_arguments_stay_so():
    dataset = """
        import json
        {imports}
        from torch.utils.data import Dataset
        class Data(Dataset):
            def __init__(self):
                self.rows = json.load(open("rows.json"),
                                      strict=False)
            def __getitem__(self, i):
                return self.rows[i]["text"].split()
    """
    files = {
        "sets/first.py": dataset.format(imports="import tools.text"),
        "sets/second.py": dataset.format(imports=""),
        "tools/text.py": "",
        "main.py": "from torch.utils.data import DataLoader\nfrom sets import first, second\n"
        "DataLoader(first.Data(), num_workers=2)\nDataLoader(second.Data(), num_workers=2)\n",
    }
    after = fix(files, select=["DLL301"])
    assert after.keys() - files.keys() == {"sets/on_disk.py"}
    call, rest = (line for line in after["sets/first.py"].splitlines() if "rows.json" in line or "strict" in line)
    assert call.index("open") == rest.index("strict")


def test_pieces_of_tensors_are_not_moved_to_a_file():
    init = "self.x = []\nfor name in os.listdir():\n" + "    self.x.append(torch.load(name)[:5])\n" * 2
    assert "a view of" in refusal(data(init, "self.x[i]"), "DLL301")


@pytest.mark.parametrize("top", ["", "src/"])
def test_the_helper_is_not_put_in_a_folder_that_only_looks_like_a_package(tmp_path, top):
    sets = data(RECORDS, 'self.records[i]["value"]').partition("def main")[0]
    script = "from torch.utils.data import DataLoader\nfrom sets.rows import Data\nDataLoader(Data(), num_workers=1)\n"
    files = {"__init__.py": "", "sets/__init__.py": "", "sets/rows.py": sets, "train.py": script}
    fixed = fix({top + name: text for name, text in files.items()}, select=["DLL301"])
    assert f"{top}sets/on_disk.py" in fixed
    write(tmp_path, {**fixed, f"{top}rows.json": "[1]"})
    subprocess.run([sys.executable, "train.py"], cwd=tmp_path / top, check=True, timeout=120)


def test_a_read_only_map_is_sent_as_its_place_in_the_file(tmp_path):
    helper = {"__name__": __name__}
    exec(textwrap.dedent(SHARED_ARRAY), helper)
    helper["get_spawning_popen"] = object
    np.save(tmp_path / "rows.npy", rows := np.arange(12).reshape(4, 3))
    make, arguments = helper["SharedArray"](np.load(tmp_path / "rows.npy", mmap_mode="r")[1:3]).__reduce_ex__(4)
    assert (make(*arguments) == rows[1:3]).all()
    assert make(*arguments).filename == tmp_path / "rows.npy"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the file needs a name")
def test_a_program_that_is_killed_leaves_no_file_of_samples(tmp_path):
    use = "rows = DiskList('ab')\nprint(rows[1], flush=True)\nos.kill(os.getpid(), 9)"
    source = f"{textwrap.dedent(DISK_LIST)}\n{use}"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True, text=True)
    assert (done.stdout, list(tmp_path.iterdir())) == ("b\n", [])
