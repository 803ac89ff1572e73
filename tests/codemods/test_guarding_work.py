"""DLL101: work that would stay outside the guard, where every worker does it again."""

import pytest
from forked_runs import fixed, refusal
from support import fix

LOOP = "for batch in DataLoader(Rows(), num_workers=2):\n    print(batch)\n"
ROWS = """from torch.utils.data import DataLoader, Dataset
class Rows(Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, index):
        return {}
"""


def test_there_is_no_guard_that_leaves_a_tracked_run_to_each_worker():
    text = "import wandb\n" + ROWS.format("run.id") + "run = wandb.init()\n" + LOOP
    assert "`wandb.init`" in refusal("DLL101", text)


def test_a_model_is_guarded_although_the_other_branch_imports():
    build = "def build():\n    return torch.load('model.pt')\n"
    choice = "if len(sys.argv) > 1:\n    model = build()\nelse:\n    import engine\n"
    after = fixed("DLL101", "import sys\nimport torch\n" + ROWS.format("index") + build + choice + LOOP)
    assert after.index("__main__") < after.index("model = build()")


def test_a_string_that_heads_a_definition_stays_with_it():
    heading = '"""\n    Helpers\n"""\ndef helper():\n    pass\n'
    assert heading in fixed("DLL101", ROWS.format("index") + heading + LOOP)


MAPPING = """import multiprocessing
import tools
TABLE = tools.load()
def look_up(key):
    return TABLE[key]
rows = map(look_up, range(4))
with multiprocessing.Pool(2) as pool:
    print({})
"""


def test_what_only_the_parent_maps_over_goes_under_the_guard():
    after = fixed("DLL101", MAPPING.format("list(pool.imap(abs, rows))"))
    assert after.count("__main__") == 1 and after.index("__main__") < after.index("TABLE = ")


def test_what_a_map_needs_stays_outside_where_the_map_itself_is_sent():
    after = fixed("DLL101", MAPPING.format("pool.apply(list, [rows])"))
    assert after.index("TABLE = ") < after.index("__main__")


def test_what_a_map_needs_stays_outside_where_something_other_than_a_pool_maps_over_it():
    after = fixed("DLL101", MAPPING.format("pool.apply(list, [tools.map(abs, rows)])"))
    assert after.index("TABLE = ") < after.index("__main__")


def test_a_network_is_guarded_although_it_patches_its_own_library():
    network = "class Net:\n    def __init__(self):\n        timm.models.Block = None\n"
    after = fixed("DLL101", "import timm\n" + ROWS.format("index") + network + "net = Net()\n" + LOOP)
    assert after.count("__main__") == 1 and after.index("__main__") < after.index("net = Net()")


def test_the_sharing_strategy_moves_above_what_sends_no_tensor():
    strategy = 'torch.multiprocessing.set_sharing_strategy("file_system")\n'
    after = fixed("DLL101", "import os\nimport torch\n" + ROWS.format("index") + 'os.mkdir("out")\n' + strategy + LOOP)
    assert after.count("__main__") == 1 and after.index(strategy) < after.index("__main__")


def test_a_chosen_import_that_makes_a_folder_does_not_cut_the_guard_in_two():
    work = "loader = DataLoader(Rows(), num_workers=2)\nif len(sys.argv) < 9:\n    import json\n"
    work += "    os.makedirs('out', exist_ok=True)\nfor batch in loader:\n    print(json.dumps(batch.item()))\n"
    assert fixed("DLL101", "import os, sys\n" + ROWS.format("index") + work).count("__main__") == 1


def test_the_sharing_strategy_moves_above_a_log_but_not_above_a_shared_tensor():
    strategy = 'torch.multiprocessing.set_sharing_strategy("file_system")\n'
    head = "import logging\nimport torch\n" + ROWS.format("index")
    for work, guards in (("log = logging.FileHandler('log')\n", 1), ("total = torch.ones(1).share_memory_()\n", 2)):
        assert fixed("DLL101", head + work + strategy + LOOP).count("__main__") == guards


def test_an_import_of_settings_stays_in_the_midst_of_the_work_unless_workers_read_it():
    for item, line in (("index", "    # the size\n    from settings import SIZE"), ("SIZE", "\nfrom settings import")):
        script = "import os\n" + ROWS.format(item) + "os.mkdir('out')\n# the size\nfrom settings import SIZE\n"
        files = {"main.py": script + "print(SIZE)\n" + LOOP, "settings.py": "SIZE = 2\n"}
        assert line in fix(files, select=["DLL101"])["main.py"]


def test_a_late_import_of_a_submodule_stays_outside():
    script = "import os\n" + ROWS.format("index") + "os.mkdir('out')\nfrom conf.sizes import SIZE\nprint(SIZE)\n" + LOOP
    after = fix({"main.py": script, "conf/sizes.py": "SIZE = 2\n"}, select=["DLL101"])["main.py"]
    assert "__main__" in after and "\nfrom conf.sizes" in after


def test_a_model_that_its_class_loads_is_guarded():
    script = "from nets import Net\n" + ROWS.format("index") + "net = Net.load_from_checkpoint('a')\n" + LOOP
    files = {"main.py": script, "nets.py": "import lightning\nclass Net(lightning.LightningModule): pass\n"}
    assert "\n    net = Net." in fix(files, select=["DLL101"])["main.py"]


def test_a_dataset_is_guarded_although_workers_copy_the_records_that_it_edited():
    rows = ROWS.format("copy.deepcopy(self.rows[index])['size']") + "    def __init__(self):\n        self.rows = []\n"
    rows += "        for name in os.listdir():\n            row = {}\n            row['size'] = len(name)\n"
    rows += "            self.rows.append(row)\n"
    after = fixed("DLL101", "import copy, os\n" + rows + "rows = Rows()\n" + LOOP.replace("Rows()", "rows"))
    assert "\n    rows = Rows()" in after


@pytest.mark.parametrize(
    ("item", "made", "change"),
    [
        ("options.size", "options = argparse.Namespace(size=2)", "vars(options).update(torch.load('saved'))"),
        ("data[index]", "data = numpy.load('a.npy')", "head, tail = data[:3], data[3:]\nhead -= 1"),
        ("rows[index]", "rows = json.load(open('a'))", "some = [it for it in rows if it]\nfor it in some: it['a'] = 1"),
        ("flags.FLAGS.size", "from absl import flags", "flags.DEFINE_integer('size', 2, '')\nflags.FLAGS(sys.argv)"),
        ("table[index]", "table = torch.load('a')", "torch.nn.init.zeros_(table[0])"),
    ],
)
def test_a_change_to_what_workers_read_stays_outside(item, made, change):
    head = "import argparse, json, numpy, sys, torch\n" + ROWS.format(item)
    assert f'\n{change}\n\nif __name__ == "__main__":' in fixed("DLL101", f"{head}{made}\n{change}\n{LOOP}").replace(
        "'__main__'", '"__main__"'
    )


def test_there_is_no_guard_where_workers_would_cluster_afresh_or_miss_a_change_between_epochs():
    clusters = "from sklearn.cluster import KMeans\nfitted = KMeans(5).fit([])\n"
    assert "random" in refusal("DLL101", ROWS.format("fitted.labels_[index]") + clusters + LOOP)
    epochs = "sizes = {'a': 1}\ndef grow():\n    sizes['a'] *= 2\nloader = DataLoader(Rows(), num_workers=2)\n"
    epochs += "for epoch in range(2):\n    list(loader)\n    grow()\n"
    assert "is changed by the work" in refusal("DLL101", ROWS.format("sizes['a']") + epochs)


def test_the_guard_is_unsafe_where_the_work_saves_beside_the_files_that_workers_list():
    head = "import glob, numpy\n" + ROWS.format("files[index]") + "files = glob.glob('data/*.npy')\n"
    head += "for epoch in range(2):\n    list(DataLoader(Rows(), num_workers=2))\n"
    for path, is_safe in (("files[0].replace('.npy', '_b.npy')", False), ("'out/a.npy'", True)):
        text = f"{head}    numpy.save({path}, 1)\n"
        assert (fixed("DLL101", text, unsafe_fixes=False) != text) == is_safe


def test_a_setting_of_torch_moves_above_work_that_does_not_use_torch():
    setting = "torch.set_grad_enabled(False)\n"
    head = "import os, torch\n" + ROWS.format("index")
    for work, guards in (("print(os.listdir())\n", 1), ("made = torch.nn.Linear(1, 1)(torch.ones(1))\n", 2)):
        assert fixed("DLL101", head + work + setting + LOOP).count("__main__") == guards


def test_a_setting_of_torch_stays_below_a_function_that_imports_torch_itself():
    work = "def make():\n    from torch import nn, ones\n    return nn.Linear(1, 1)(ones(1))\nmade = make()\n"
    after = fixed("DLL101", "import torch\n" + ROWS.format("index") + work + "torch.set_grad_enabled(False)\n" + LOOP)
    assert after.index("made = make()") < after.index("set_grad_enabled")
