import pytest
from analysis.sketches import in_memory
from support import project

from dllint.interpreter.imports import ImportLine, Imports
from dllint.project.discovery import discover
from dllint.project.files import Project
from dllint.project.settings import Settings
from dllint.syntax.codebase import Codebase


def imports_of(files, **settings):
    texts = files if isinstance(files, dict) else dict.fromkeys(files.split(), "")
    return Imports(Codebase(in_memory(texts, **settings)))


@pytest.mark.parametrize(
    ("files", "importer", "module", "expected"),
    [
        ("data.py", "train.py", "data", "data.py"),
        ("data.py data/__init__.py", "train.py", "data", "data/__init__.py"),
        ("data.py tools/data.py", "tools/train.py", "data", "tools/data.py"),
        ("data.py", "tools/deep/train.py", "data", "data.py"),
        ("data.py lab/__init__.py lab/data.py", "lab/train.py", "data", "data.py"),
        ("lab/__init__.py lab/data.py", "lab/train.py", "data", "lab/data.py"),
        ("src/lab/__init__.py src/lab/data.py", "train.py", "lab.data", "src/lab/data.py"),
        ("lab/data.py", "train.py", "lab", "lab"),
        ("lab/data.py", "lab/train.py", ".data", "lab/data.py"),
        ("lab/__init__.py", "lab/sub/train.py", "..", "lab/__init__.py"),
        ("lib/sets/coco.py", "train.py", "sets.coco", "lib/sets/coco.py"),
        ("a/sets/coco.py b/sets/coco.py", "train.py", "sets.coco", None),
        ("other/data.py", "train.py", "data", None),
        ("data.py", "train.py", "...data", None),
        ("lab/__init__.py lab/random.py", "lab/train.py", "random", None),
        ("json/notes.py", "train.py", "json", None),
        ("", "wandb.py", "wandb", None),
        ("", "datasets/__init__.py", "datasets", "datasets/__init__.py"),
        ("lab/__init__.py", "lab/datasets/__init__.py", "datasets", None),
    ],
)
def test_where_an_import_leads(files, importer, module, expected):
    name = module.lstrip(".")
    assert imports_of(f"{files} {importer}").resolve(importer, name, len(module) - len(name)) == expected


@pytest.mark.parametrize(
    "edit",
    [
        "sys.path.append('../code')",
        "sys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'code'))",
        "sys.path += ['code']",
        "import _init_paths",
    ],
)
def test_edits_of_the_path(edit):
    helper = "import sys\nfolder = join(here, '..', 'code')\nsys.path.insert(0, folder)"
    files = {"tools/train.py": edit, "tools/other.py": "", "tools/_init_paths.py": helper, "code/data.py": ""}
    imports = imports_of(files)
    assert imports.resolve("tools/train.py", "data") == "code/data.py"
    assert imports.resolve("tools/other.py", "data") is None


def test_an_installed_package_comes_before_the_folder_that_it_is_installed_from():
    with project(dict.fromkeys(["train.py", "lamp/setup.py", "lamp/lamp/__init__.py"], "")) as root:
        imports = Imports(Codebase(Project(root, Settings(), discover(root, ()))))
        assert imports.resolve("train.py", "lamp") == "lamp/lamp/__init__.py"


def test_source_roots_come_first():
    assert imports_of("a.py data.py code/data.py", source_roots=("code",)).resolve("a.py", "data") == "code/data.py"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import a.b as c, d", [("a.b", 0, "", "c"), ("d", 0, "", "")]),
        ("from ..a import (\n  b,  # one, two\n  c as d,\n)", [("a", 2, "b", ""), ("a", 2, "c", "d")]),
        ("from . import a, \\\r\n  b", [("", 1, "a", ""), ("", 1, "b", "")]),
        ("\ufefffrom a import *", [("a", 0, "*", "")]),
        ("def f():\n\tx = 1; import a\ntry: import b", [("a", 0, "", ""), ("b", 0, "", "")]),
        ("# import a\nimportant = reimport(b)", []),
    ],
)
def test_imports_are_read_from_text(text, expected):
    assert imports_of({"a.py": text}).lines("a.py") == [ImportLine(*line) for line in expected]


def test_the_closure_has_the_packages_on_the_way_and_survives_a_cycle():
    files = {"a.py": "from lab.sub import b", "lab/__init__.py": "", "lab/sub/b.py": "import a", "unused.py": ""}
    assert imports_of(files).closure("a.py") == {"a.py", "lab/__init__.py", "lab/sub/b.py"}


def test_a_module_is_named_from_the_top_of_its_package():
    files = "src/lab/__init__.py src/lab/data.py tools/train.py"
    assert list(map(imports_of(files).module_name, files.split())) == ["lab", "lab.data", "train"]
