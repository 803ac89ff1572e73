import random
import subprocess
import sys

import pytest
from support import TWO_FILES, inside, write

from dllint import Result, lint_paths
from dllint.engine.configuration import Overrides
from dllint.engine.result_cache import ResultCache
from dllint.engine.targets import Target, open_project
from dllint.project.cache import Cache

SETTINGS = ["", 'ignore = ["DLL2"]', 'start-methods = ["fork"]', 'exclude = ["data.py"]']
EDITS = [
    ("num_workers=2", "num_workers=0"),
    ("num_workers=0", "num_workers=2"),
    ("lambda value: value * value", "abs"),
    ("= abs", "= lambda value: value * value"),
    ("from torch", "\nfrom torch"),
    ("def main():", "def main(:"),
    ("def main(:", "def main():"),
]


@pytest.mark.parametrize("seed", range(3))
def test_the_cache_never_changes_a_result(tmp_path, seed):
    draw, seen = random.Random(seed), set()
    with inside(write(tmp_path, TWO_FILES)):
        for _ in range(40):
            files = sorted(tmp_path.glob("*.py"))
            step = draw.choice(["edit"] * 4 + ["rename", "delete", "restore", "restore", "settings", "ignore", "none"])
            if step == "restore" or not files:
                write(tmp_path, TWO_FILES | {"dllint.toml": "", ".gitignore": ""})
            elif step == "edit":
                edit = draw.choice(EDITS)
                for path in files:
                    path.write_text(path.read_text().replace(*edit))
            elif step == "rename":
                draw.choice(files).replace(draw.choice(["data.py", "train.py", "other.py"]))
            elif step == "delete":
                draw.choice(files).unlink()
            elif step == "settings":
                write(tmp_path, {"dllint.toml": draw.choice(SETTINGS)})
            elif step == "ignore":
                write(tmp_path, {".gitignore": draw.choice(files).name})
            paths = draw.choice([".", *tmp_path.glob("*.py")])
            expected = repr([vars(finding) for finding in lint_paths(paths, cache=False).findings])
            for _ in range(2):
                assert repr([vars(finding) for finding in lint_paths(paths).findings]) == expected
            seen.add(expected)
    assert len(seen) > 2


def test_a_run_with_nothing_changed_loads_no_analysis(tmp_path):
    write(tmp_path, TWO_FILES)
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from dllint.cli import main; main()"
    cold, warm = (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
        for _ in range(2)
    )
    assert "DLL201" in warm
    assert cold.splitlines()[:-1] == warm.splitlines()[:-1]
    assert "libcst" in cold.split()
    heavy = ("libcst", "dllint.syntax", "dllint.interpreter", "dllint.analysis", "dllint.rules", "pygls", "torch")
    assert [name for name in warm.splitlines()[-1].split() if name.startswith(heavy)] == []


@pytest.mark.parametrize(
    ("question", "file"), [("content", "a.yaml"), ("content", "missing.cfg"), ("exists", "x"), ("data_size", "a.npy")]
)
def test_any_file_that_was_read_or_sought_is_part_of_the_key(tmp_path, question, file):
    write(tmp_path, TWO_FILES | {"a.yaml": "", "unread.yaml": ""})

    def stored():
        return ResultCache(Cache(tmp_path), Target(open_project(tmp_path, Overrides())[0]))

    first = stored()
    getattr(first.project, question)(file)
    first.save(Result(baselined=7))
    write(tmp_path, {"unread.yaml": "other"})
    assert stored().load().baselined == 7
    write(tmp_path, {file: "other"})
    assert stored().load() is None


@pytest.mark.parametrize(
    "arguments",
    [("loaders",), ("-q", "--output-format=concise"), ("--output-format=gitlab",), ("--write-baseline=b.json",)],
)
def test_no_fix_is_worked_out_for_output_that_shows_none(cli, tmp_path, monkeypatch, arguments):
    write(tmp_path, TWO_FILES)
    with monkeypatch.context() as patched:
        patched.delattr("dllint.engine.checking.offer")
        assert cli(*arguments).err == ""
    assert "fix (safe)" in cli().out


def test_reference_mode_keeps_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DLLINT_REFERENCE", "1")
    assert lint_paths(write(tmp_path, TWO_FILES)).findings
    assert not (tmp_path / ".dllint_cache").exists()
