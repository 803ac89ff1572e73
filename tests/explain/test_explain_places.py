"""What `explain` makes of the code around a log."""

import json
import subprocess
import sys

import pytest
from support import notebook, write

CLEAN = """
    import torch
    from torch.utils.data import DataLoader, Dataset


    class Tones(Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return torch.ones(2)


    def main():
        for batch in DataLoader(Tones(), num_workers=2):
            print(batch)


    if __name__ == "__main__":
        main()
    """
IN_LOOP = """Traceback (most recent call last):
  File "/srv/job/train.py", line 14, in main
    for batch in DataLoader(Tones(), num_workers=2):
"""
IN_TORCH = '  File "/env/lib/python3.11/site-packages/torch/utils/data/dataloader.py", line 3, in __next__\n'
KILLED = "RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed.\n"


@pytest.fixture
def explain(cli, tmp_path):
    def run(files, log):
        write(tmp_path, files)
        return json.loads(cli("explain", "--output-format", "json", "-", stdin=log.encode()).out)["causes"]

    return run


def places(cause):
    return [(place["filename"], place["location"]["row"], place["location"]["column"]) for place in cause["places"]]


def real_log(folder, files):
    write(folder, files)
    return subprocess.run([sys.executable, "train.py"], cwd=folder, capture_output=True, text=True, timeout=120).stderr


def test_a_real_failure_that_the_analysis_misses_is_traced_to_its_lambda(explain, cli, tmp_path):
    files = {
        "steps/scaling.py": """
            def other():
                return lambda rows: rows


            def build(gain):
                return lambda rows: [row * gain for row in rows]
            """,
        "train.py": """
            import importlib

            from torch.utils.data import DataLoader

            if __name__ == "__main__":
                module, name = open("choice.txt").read().split()
                collate = getattr(importlib.import_module(module), name)(2)
                list(DataLoader([1, 2], num_workers=1, collate_fn=collate, multiprocessing_context="spawn"))
            """,
        "choice.txt": "steps.scaling build",
    }
    log = real_log(tmp_path, files)
    (cause,) = explain({}, log)

    assert (cause["name"], cause["findings"]) == ("lambda-in-worker", [])
    assert places(cause) == [("steps/scaling.py", 6, 12), ("train.py", 8, 5)]
    assert "--> steps/scaling.py:6:12: `build.<locals>.<lambda>`" in cli("explain", "-", stdin=log.encode()).out


@pytest.mark.skipif(sys.platform != "linux", reason="the program forks")
def test_a_real_crash_is_traced_to_the_line_in_the_worker(explain, tmp_path):
    program = CLEAN.replace("torch.ones(2)", "ctypes.string_at(0)").replace(
        "import torch", "import ctypes, faulthandler"
    )
    program = program.replace("num_workers=2", "num_workers=1, worker_init_fn=trace, multiprocessing_context='fork'")
    program = program.replace(
        "    if __name__", "    def trace(worker):\n        faulthandler.enable()\n    if __name__"
    )
    cause = explain({}, real_log(tmp_path, {"train.py": program}))[0]

    assert cause["name"] == "worker-crash"
    assert places(cause)[0] == ("train.py", 10, 9)


@pytest.mark.parametrize(
    ("message", "row"),
    [
        ("AttributeError: Can't get attribute 'Late' on <module '__mp_main__' from 'run.py'>", 9),
        ("NameError: Caught NameError in DataLoader worker process 0.\nNameError: name 'np' is not defined", 8),
        ("_pickle.PicklingError: Can't pickle <class 'run.Options'>: attribute lookup Options on run failed", 1),
        ("PicklingError: Can't pickle local object <function Tones.make.<locals>.pad at 0x7f01>", 4),
        ("RuntimeError: Caught BadClip in DataLoader worker process 0.", 6),
    ],
)
def test_the_definition_that_a_message_names(explain, message, row):
    program = """
        class Options: ...
        class Tones:
            def make(self):
                def pad(): ...
        def pad(): ...
        class BadClip(Exception): ...
        if __name__ == "__main__":
            import numpy as np
            class Late: ...
        """
    files = {"run.py": program, "other.py": "import numpy as np\nclass Options: ...\n"}
    assert [place[:2] for place in places(explain(files, message)[0])] == [("run.py", row)]


def test_a_frame_follows_its_line_and_is_not_taken_for_a_file_of_the_same_name(explain):
    files = {"train.py": "\n    # One\n    # Two" + CLEAN, "dataloader.py": "def __next__():\n    a = 1\n    b = 2\n"}
    assert places(explain(files, IN_LOOP + IN_TORCH + KILLED)[0]) == [("train.py", 16, 5)]
    assert places(explain({"train.py": CLEAN}, IN_LOOP.replace("Tones()", "Birds()") + KILLED)[0]) == []


def test_of_two_files_with_one_name_the_path_decides(explain):
    files = {"job/train.py": CLEAN, "old/train.py": CLEAN}
    assert places(explain(files, IN_LOOP + KILLED)[0]) == [("job/train.py", 14, 5)]


def test_a_frame_in_a_notebook(explain):
    files = {"study.ipynb": notebook("md:Title", "import torch", "rows = []\nfor batch in loader:\n    pass")}
    log = f"Cell In[7], line 2\n      1 rows = []\n----> 2 for batch in loader:\n{KILLED}"
    (place,) = explain(files, log)[0]["places"]
    assert (place["filename"], place["cell"], place["location"]["row"]) == ("study.ipynb", 3, 2)


def test_a_project_with_the_file_system_strategy_is_shown_the_call_and_not_told_to_add_it(explain):
    program = CLEAN + '\n    torch.multiprocessing.set_sharing_strategy("file_system")\n'
    log = IN_LOOP + "RuntimeError: unable to open shared memory object </torch_71_2817465> in read-write mode"
    assert explain({"train.py": CLEAN}, log)[0]["name"] == "no-sharing-strategy"

    causes = explain({"train.py": program}, log)
    assert "no-sharing-strategy" not in [cause["name"] for cause in causes]
    assert (causes[0]["name"], places(causes[0])[0]) == ("stale-shared-memory", ("train.py", 21, 1))


def test_an_ignored_finding_still_explains_a_failure(explain):
    program = CLEAN.replace(
        "num_workers=2):", "num_workers=2, collate_fn=lambda rows: rows):  # dllint: ignore[DLL201]"
    )
    (cause,) = explain({"train.py": program}, "AttributeError: Can't pickle local object 'main.<locals>.<lambda>'")
    assert [(finding["code"], finding["fix"]) for finding in cause["findings"]] == [("DLL201", None)]


def names(causes):
    return [cause["name"] for cause in causes]


def test_causes_that_the_code_rules_out_are_dropped_and_named(explain, cli):
    log = IN_LOOP + KILLED
    assert names(explain({"train.py": CLEAN}, log)) == ["out-of-memory"]
    shown = cli("explain", "-", stdin=log.encode()).out
    assert "Ruled out by this project's code: in-memory-dataset, per-worker-cache." in shown


def test_nothing_is_ruled_out_by_code_that_was_not_understood_or_is_not_the_logs(explain):
    every = ["out-of-memory", "in-memory-dataset", "per-worker-cache"]
    assert names(explain({"train.py": CLEAN}, IN_LOOP.replace("train.py", "serve.py") + KILLED)) == every
    unknown = CLEAN.replace("class Tones(Dataset):", "Tones = eval(input())\n    class Unused:")
    assert names(explain({"train.py": unknown}, IN_LOOP + KILLED)) == every


def test_a_message_with_one_cause_outweighs_the_analysis(explain):
    log = IN_LOOP + "RuntimeError: ... before the current process has finished its bootstrapping phase."
    assert names(explain({"train.py": CLEAN}, log)) == ["missing-main-guard"]


def test_the_findings_of_a_loader_that_was_run_with_more_workers_than_the_code_has(explain):
    program = CLEAN.replace("num_workers=2", "num_workers=0, collate_fn=lambda rows: rows")
    (cause,) = explain({"train.py": program}, "AttributeError: Can't pickle local object 'main.<locals>.<lambda>'")
    assert [finding["code"] for finding in cause["findings"]] == ["DLL201"]
