"""DLL103, DLL401 and DLL702: how processes start, and what they share."""

import pytest
from forked_runs import assert_cured, fixed, program, refusal
from support import fix, lint

ROWS = "class Rows(Dataset):\n    def __len__(self):\n        return 2\n\n    def __getitem__(self, index):\n"


def dataset(fetch, top="", main="print([int(it) for it in DataLoader(Rows(), num_workers=1)])"):
    return program(f"{top}\n\n\n{ROWS}" + "".join(f"        {line}\n" for line in fetch.splitlines()), main)


@pytest.mark.parametrize(
    ("top", "fetch", "expected"),
    [
        (
            "",
            "with multiprocessing.Pool(2, maxtasksperchild=1) as pool:\n    return sum(pool.map(abs, [index]))",
            "with ThreadPool(2) as",
        ),
        (
            "from concurrent.futures import ProcessPoolExecutor, wait",
            "with ProcessPoolExecutor(max_workers=2) as pool:\n    return pool.submit(abs, index).result()",
            "import ThreadPoolExecutor, wait",
        ),
        (
            "from multiprocessing import Process, Queue",
            "out = Queue()\ntask = Process(target=out.put, args=(index,))\ntask.start()\nreturn out.get()",
            "from multiprocessing import Queue\n",
        ),
    ],
)
def test_a_worker_uses_threads(top, fetch, expected):
    assert expected in assert_cured("DLL103", dataset(fetch, top), "[0, 1]")


TRIAL = "def trial(size):\n    return sum(int(it) for it in DataLoader(range(size), num_workers=1))"


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        ("with multiprocessing.Pool(processes=1) as pool:\n    print(pool.map(trial, [3]))", "(max_workers=1)"),
        (
            "pool = multiprocessing.get_context().Pool(1)\nprint(pool.starmap(trial, [(3,)]))\n"
            "pool.close()\npool.join()",
            "mp_context=",
        ),
        ("with multiprocessing.Pool(1) as pool:\n    print([pool.apply_async(trial, (3,)).get()])", "ThreadPool(1)"),
        (
            "def show():\n    print([trial(3)], flush=True)\n\n"
            "task = multiprocessing.Process(target=show, daemon=True)\ntask.start()\ntask.join()",
            "Process(target=show)",
        ),
    ],
)
def test_a_loader_gets_a_parent_that_may_have_children(main, expected):
    assert expected in assert_cured("DLL103", program(TRIAL, main), "[3]")


def test_a_process_that_may_be_killed_stays_one():
    fetch = "task = multiprocessing.Process(target=print)\ntask.start()\ntask.kill()"
    assert "killed" in refusal("DLL103", dataset(fetch))


def test_the_note_is_fixed_only_on_request():
    files = {"main.py": dataset("return index")}
    assert fix(files) == files
    assert 'torch.multiprocessing.set_sharing_strategy("file_system")' in fixed("DLL401", files["main.py"])


def test_a_package_entry_point_sets_the_strategy_where_workers_look():
    files = {
        "app/__init__.py": "",
        "app/data.py": f"from torch.utils.data import Dataset\n\n\n{ROWS}        return index\n",
        "app/__main__.py": "from torch.utils.data import DataLoader\n\nfrom .data import Rows\n\n"
        "print(*DataLoader(Rows(), num_workers=1))\n",
    }
    assert [name for name, text in fix(files, select=["DLL401"]).items() if text != files[name]] == ["app/data.py"]


def test_the_strategy_goes_below_the_imports_of_a_library():
    text = "from __future__ import annotations\n\nfrom torch.utils.data import DataLoader\n\n\n"
    text += "def build(data):\n    return DataLoader(data, num_workers=2)\n"
    assert 'import DataLoader\n\ntorch.multiprocessing.set_sharing_strategy("file_system")\n' in fixed("DLL401", text)


def test_a_strategy_under_the_guard_is_moved():
    call = 'torch.multiprocessing.set_sharing_strategy("file_system")'
    after = fixed("DLL401", dataset("return 0", "", f"{call}\nprint(*DataLoader(Rows(), num_workers=1))"))
    assert f"\n{call}\n" in after and after.count(call) == 1


def test_its_comments_move_with_it():
    call = '# Why.\ntorch.multiprocessing.set_sharing_strategy("file_system")  # And more.'
    after = fixed("DLL401", dataset("return 0", "", f"{call}\nprint(*DataLoader(Rows(), num_workers=1))"))
    assert f"\n{call}\n" in after and after.count("#") == 2


def test_a_strategy_behind_a_flag_stays_there():
    main = 'if os.getenv("SHARE"):\n    torch.multiprocessing.set_sharing_strategy("file_system")\n'
    assert "only the main process" in refusal(
        "DLL401", dataset("return 0", "", main + "[*DataLoader(Rows(), num_workers=1)]")
    )


def on_gpu(options, top=""):
    return dataset("return torch.ones(1).cuda()", top, f"for batch in DataLoader(Rows(), {options}):\n    pass")


@pytest.mark.parametrize("count", ['int(os.getenv("JOBS", 2))', "pick()"])
def test_a_computed_count_is_worked_out_once(count):
    after = fixed("DLL702", on_gpu(f"num_workers={count}", "from elsewhere import pick"))
    assert f"    num_workers = {count}\n" in after and '"spawn" if num_workers > 0 else None' in after


def test_spawn_is_asked_for_only_where_there_are_workers():
    after = fixed("DLL702", on_gpu("num_workers=JOBS", 'JOBS = int(os.getenv("JOBS", 2))'))
    assert '"spawn" if JOBS > 0 else None' in after
    assert [it.code for it in lint({"main.py": after}) if it.severity != "note"] == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (on_gpu("num_workers=1, collate_fn=lambda batch: batch"), "pickled"),
        (on_gpu("num_workers=1, pin_memory=True"), "pin_memory"),
        (on_gpu("num_workers=1").replace('if __name__ == "__main__":\n    ', ""), "main guard"),
    ],
    ids=["lambda", "pinned", "unguarded"],
)
def test_spawn_is_not_asked_for_where_it_would_fail(text, reason):
    assert reason in refusal("DLL702", text, start_methods=["fork"])
