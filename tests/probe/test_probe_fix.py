"""`dllint probe --fix` repairs what the run showed, also where the analysis cannot follow the code."""

import subprocess
import sys

from probing import needs_linux, probe
from support import notebook, write

import dllint

pytestmark = needs_linux

# The loader is made by code that exists only at run time, so no analysis sees it.
PROJECT = {
    "pyproject.toml": "",
    "parts.py": """
        import random
        import threading

        from torch.utils.data import Dataset


        class Draws(Dataset):
            def __init__(self, steps):
                self.steps = steps
                self.lock = threading.Lock()
                self.rng = random.Random(0)

            def __len__(self):
                return 8

            def __getitem__(self, index):
                with self.lock:
                    for step in self.steps:
                        index = step(index)
                return index, self.rng.random()


        def steps(offset):
            def shift(value):
                return value + offset

            unsent, sent = (lambda value: value - 1), (lambda value: value * 2)
            return [sent, shift][: unsent(3)]


        def spare():
            return Draws([lambda value: -value])
        """,
    "train.py": """
        import multiprocessing
        import sys

        import parts

        if __name__ == "__main__":

            def collate(rows):
                return rows

            multiprocessing.set_start_method(sys.argv[1])
            exec(open("recipe.txt").read())
            rows = [row for batch in loader for row in batch]
            print([index for index, _ in rows], len({draw for _, draw in rows}))
        """,
    "recipe.txt": """
        import torch
        loader = torch.utils.data.DataLoader(parts.Draws(parts.steps(1)), 2, num_workers=2, collate_fn=collate)
        """,
}


def test_culprits_that_the_analysis_misses_are_fixed(tmp_path):
    write(tmp_path, PROJECT)
    seen = {each.code for each in dllint.lint_paths(str(tmp_path), cache=False).findings}
    assert not seen & {"DLL102", "DLL202"}

    status, report = probe(tmp_path, "--fix", "train.py", "spawn")
    assert status == 1 and "DLL602" not in {each["code"] for each in report["fixed"]}
    assert any("DLL602 is unsafe" in note for note in report["notes"])
    fixed = report["fixed"]

    status, report = probe(tmp_path, "--fix", "--unsafe-fixes", "train.py", "spawn")
    assert sorted(each["code"] for each in fixed + report["fixed"]) == [
        "DLL102",
        "DLL201",
        "DLL202",
        "DLL203",
        "DLL602",
    ]
    assert (status, report["loaders"][0]["problems"]) == (0, [])
    assert all(
        text in (tmp_path / "parts.py").read_text() for text in ("lambda value: value - 1", "lambda value: -value")
    )
    done = subprocess.run([sys.executable, "train.py", "spawn"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[1, 3, 5, 7, 9, 11, 13, 15] 8\n", done.stderr


def test_a_notebooks_definitions_move_to_a_module(tmp_path):
    cells = [
        "from torch.utils.data import DataLoader",
        "def total(rows):\n    return sum(rows)",
        "list(DataLoader(range(8), 2, num_workers=1, collate_fn=total))",
    ]
    write(tmp_path, {"study.ipynb": notebook(*cells)})
    status, report = probe(tmp_path, "--platform", "macos", "--fix", "--unsafe-fixes", "study.ipynb")

    assert (status, [each["code"] for each in report["fixed"]]) == (0, ["DLL104"])
    assert report["loaders"][0]["starts_under_spawn"]


def test_it_says_so_where_the_run_points_at_no_line(tmp_path):
    script = "from torch.utils.data import DataLoader\nif __name__ == '__main__':\n"
    script += "    kept = [batch for batch in DataLoader(range(9000), num_workers=1)]\n"
    status, report = probe(write(tmp_path, {"train.py": script}), "--fix", "--open-files", "128", "train.py")
    assert (status, report["fixed"]) == (1, [])
    assert any("points at no line" in note for note in report["notes"])
