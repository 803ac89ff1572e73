"""Where a name or a branch is not known, only what a working program could mean is followed."""

import pytest
from sketches import analyse, check_marks, files_of, in_memory, sketches
from support import command, lint, project

from dllint.analysis.analyser import Analyser
from dllint.engine.stack import run_deep
from dllint.interpreter.imports import Imports
from dllint.syntax.codebase import Codebase

PROGRAMS = """
## eval of unknown text is no function unless it is called
from torchvision import transforms
class Photos(Base):
    def __getitem__(self, i): return self.held(i)
def main():
    torch.ones(1).cuda()
    for batch in DataLoader(Photos(transforms.Normalize(eval(input()), 1)), num_workers=2): pass
if __name__ == "__main__": main()
## where it is called, it may be any definition
class Photos(Base):
    def __init__(self): self.scale = lambda x: x  # DLL201
TRAIN(eval(input())())
## a dataset of a pinned loader is not what another script's unknown one is
# file: pinned.py
class Photos(Base):
    def __init__(self): self.scale = lambda x: x
TRAIN(Photos(), num_workers=0)
# file: other.py
import outside
TRAIN(outside.make())
## a script among the tests may reach a loader through a string
# file: build.py
def make(collate): return DataLoader(range(4), num_workers=2, collate_fn=collate)
# file: lookup.py
import importlib
def get(name): return getattr(importlib.import_module("build"), name)
# file: tests/run.py
from lookup import get
for batch in get("make")(lambda samples: samples): pass  # DLL101 DLL201
## a module that starts processes is checked although it is only imported
import prepare
# file: prepare.py
import multiprocessing
with multiprocessing.Pool(2) as pool: pool.map(abs, [1])  # DLL101
## a subclass of what cannot be pickled has attributes of its own
class Slots(threading.local):
    def __init__(self): self.kept = {}
    def look(self): return self.missing, self.kept.keys()
Slots().look()
TRAIN(Base(lambda x: x))  # DLL201
## a failing assertion rules its branch out
class Masks(Base):
    def __getitem__(self, i, image=None):
        if self.held:
            assert image is not None
            return torch.ones(1).cuda()
        return i
torch.ones(1).cuda()
TRAIN(Masks(input()))
## a flag that is converted unless it is a word
parser = argparse.ArgumentParser()
parser.add_argument("--workers", default="auto")
args = parser.parse_args()
if args.workers == "auto": args.workers = 2
elif isinstance(args.workers, str): args.workers = int(args.workers)
TRAIN(Base(), num_workers=args.workers)
## many instances of classes that inherit one method
class Task:
    def load(self): return DataLoader(self.data(), num_workers=2)
    def data(self): return Base()
class Odd(Task):
    def data(self): return Base(lambda x: x)  # DLL201
TASKS = [Task(), Task(), Task(), Task(), Task(), Task(), Task(), Odd()]
if __name__ == "__main__":
    for batch in TASKS[int(input())].load(): pass
## a long table of records
ROWS = [%s]
TRAIN(Base([row[1] for row in ROWS] + [lambda x: x]))  # DLL201
""" % ", ".join(f"({at}, 'name')" for at in range(80))  # noqa: UP031


@pytest.mark.parametrize("sketch", sketches(PROGRAMS))
def test_what_is_followed(sketch):
    check_marks(sketch)


def test_each_of_two_configs_is_varied_in_its_own_place():
    script = """
        import argparse, yaml
        from torch.utils.data import DataLoader
        if __name__ == "__main__":
            parser = argparse.ArgumentParser()
            parser.add_argument("--paths")
            parser.add_argument("--experiment")
            args = parser.parse_args()
            root = yaml.safe_load(open(args.paths)).get("root")
            config = yaml.safe_load(open(args.experiment))
            collate = None
            if config["batching"] == "ragged":
                collate = lambda batch: batch
            list(DataLoader(range(4), collate_fn=collate, num_workers=config["workers"]))
        """
    configs = {f"conf/{at}.yaml": "batching: even\nworkers: 2" for at in range(14)}
    files = {"train.py": script, **configs, "conf/z.yaml": "batching: ragged\nworkers: 2"}
    assert [finding.code for finding in lint(files, select=["DLL2"])] == ["DLL201"]


def test_the_loader_of_another_framework_is_not_ours():
    script = "from paddle.io import DataLoader\nlist(DataLoader([1], num_workers=2, collate_fn=lambda rows: rows))"
    assert lint({"train.py": script}) == []


def test_a_stray_package_file_does_not_bring_in_the_projects_beside_it():
    files = {"one/__init__.py": "", "one/README.md": "", "one/a.py": "", "two/b.py": ""}
    with project(files) as root:
        assert "2 Python files" in command(root / "one", "-v").stderr


def test_a_function_that_walks_a_batch_of_unknown_shape_ends_soon():
    (run,) = analyse("""
        def walk(data):
            if isinstance(data, tuple): return tuple(walk(it) for it in data)
            if isinstance(data, list): return [walk(it) for it in data]
            if isinstance(data, dict): return {key: walk(it) for key, it in data.items()}
            return data
        for batch in DataLoader(torch.load("sets.pt"), num_workers=2): walk(batch)
    """).runs
    assert run.steps < 200


def test_a_command_line_that_takes_its_config_from_a_variable_borrows_one_that_fits():
    sketch = """
        import yaml
        parser = argparse.ArgumentParser()
        parser.add_argument("--config")
        parser.add_argument("--workers", type=int, default=0)
        args = parser.parse_args()
        options = yaml.safe_load(open(args.config))
        class Unused(Base):
            def __init__(self): self.scale = lambda x: x
        class Used(Base): pass
        TRAIN(globals()[options["dataset"]](), num_workers=args.workers)
    """
    files = {"run.sh": "python main.py --config $1 --workers 4\n", "used.yaml": "dataset: Used\n"}
    runs = run_deep(Analyser(Codebase(in_memory(files_of(sketch) | files))).analyse).runs
    assert any("command line" in run.chosen for run in runs)
    assert not any(run.open_questions for run in runs)


def test_a_module_that_only_defines_is_no_script_whatever_it_imports():
    files = {
        "settings.py": "import importlib\nplugin = importlib.import_module('x')\nif plugin: print(plugin)\n",
        "layers.py": "from settings import *\nclass Layer: pass\n",
    }
    files |= files_of("TRAIN(Base())")
    assert [run.file for run in run_deep(Analyser(Codebase(in_memory(files))).analyse).runs] == ["main.py"]


def test_unknown_text_in_eval_means_no_metaclass_and_not_the_class_being_built():
    check_marks("""
class Meta(type):
    def __new__(meta, *parts): return Base(lambda: 1)
class Step:
    def __init__(self): self.run = lambda: 2  # DLL201
class Rows(Base):
    def __init__(self, spare=None):
        self.spare = spare
        self.step = eval(os.environ["STEP"])(*[lambda: 3][:0])
TRAIN(Rows())
""")


def test_a_folder_of_scripts_does_not_hide_the_library_of_its_name():
    check_marks("""
from datasets import load_dataset
rows = load_dataset("text", streaming=True)["train"].map(lambda row: row)  # DLL201
TRAIN(rows)
# file: datasets/convert.py
print("converted")
""")


def test_a_launch_script_names_a_config_from_its_own_folder():
    script = """
import yaml
parser = argparse.ArgumentParser()
parser.add_argument("--config", required=True)
config = yaml.safe_load(open(parser.parse_args().config))
TRAIN(Base(), num_workers=config["workers"])
"""
    others = {"small/run.sh": "python ../main.py --config conf/a.yaml\n", "small/conf/a.yaml": "workers: 3\n"}
    with project(files_of(script) | others | {"large/conf/a.yaml": "depth: 9\n"}) as root:
        shown = command(root, "loaders").stdout
    assert "small/conf/a.yaml:1" in shown
    assert "not in the project" not in shown


def test_a_comment_does_not_make_a_module_a_script_that_imports_itself():
    wrapper = "# not for __main__\nfrom datasets import load_dataset as real\ndef load_dataset(): return real()\n"
    imports = Imports(Codebase(in_memory({"datasets.py": wrapper})))
    assert run_deep(lambda: imports.resolve("datasets.py", "datasets")) is None
