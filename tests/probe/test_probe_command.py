"""`dllint probe` on real torch. Each run costs two imports of torch, so one script shows several things."""

import importlib.util
import json
import os
import resource
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest
from probing import MIB, needs_linux, probe, problems, run, script, with_shared_memory

pytestmark = needs_linux


def real_run(folder, shared_memory):
    """Its errors. Without enough shared memory, it may hang after printing them."""
    errors = folder / "errors"
    with errors.open("w") as sink:
        command = [*with_shared_memory(shared_memory), sys.executable, "train.py"]
        child = subprocess.Popen(command, cwd=folder, stderr=sink, start_new_session=True)
    while child.poll() is None:
        if "No space left" in errors.read_text():
            os.killpg(child.pid, signal.SIGKILL)
        time.sleep(0.1)
    return child.returncode, errors.read_text()


def test_predicted_shared_memory_is_enough_and_70_percent_is_not(tmp_path):
    script(
        tmp_path,
        """
        pairs = zip(DataLoader(Rows(), 2, num_workers=2), DataLoader(Rows(80), 4, num_workers=1, prefetch_factor=3))
        for step, _ in enumerate(pairs):
            time.sleep(1 if step < 2 else 0)
        """,
    )
    status, report = probe(tmp_path, "train.py", prefix=with_shared_memory(4096))
    need = max(loader["shared_memory_bytes"] for loader in report["loaders"])

    assert status == 1
    assert problems(report["loaders"][0]) == {"shm-too-small": "error", "cannot-start": "warning"}
    assert "__main__" in report["loaders"][0]["spawn_obstacles"][0]["error"]
    assert "--shm-size=64m" in report["loaders"][0]["problems"][-1]["remedy"]
    assert real_run(tmp_path, need)[0] == 0
    assert "No space left" in real_run(tmp_path, int(need * 0.7))[1]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Many loaders, probed by a Python that has torch but not dllint, under a low descriptor limit."""
    folder = tmp_path_factory.mktemp("shapes")
    venv.create(folder / "env", symlinks=True)
    script(
        folder,
        """
        import importlib.util, threading
        from functools import partial

        class Compose:
            def __init__(self, *transforms):
                self.transforms = list(transforms)

        class Frames(Rows):
            def __getitem__(self, index):
                return [torch.ones(1) for _ in range(200)]

        class Slices(Rows):
            def __getitem__(self, index):
                return self.table[index : index + 1]

        class Stream(IterableDataset):
            def __iter__(self):
                return (torch.ones(2**18) for _ in range(get_worker_info().id, 3, 2))

        class Hangs(Rows):
            def __getitem__(self, index):
                class Local(Exception):
                    pass
                raise Local()

        class Greedy(Rows):
            def __getitem__(self, index):
                return np.empty(2**60, np.uint8)

        class NeedsGlobal(Rows):
            def __getitem__(self, index):
                return scale

        class Mapped(Rows):
            def __getitem__(self, index):
                self.map = np.memmap("table.bin", np.uint8, "r")
                return int(self.map[index])

        class Cached(Rows):
            def __getitem__(self, index):
                return len(self.cache.setdefault(index, os.urandom(2**20)))

        def drain(loader):
            for batch in loader:
                pass

        if __name__ == "__main__":
            assert importlib.util.find_spec("dllint") is None and sys.argv[1:] == ["--ranks", "9"]
            scale = 2
            def guarded(batch):
                return 0
            with open("table.bin", "wb") as file:
                file.truncate(2**28)
            spawned = partial(DataLoader, num_workers=2, multiprocessing_context="spawn")
            drain(DataLoader(Rows(), 2, num_workers=3, prefetch_factor=4))
            drain(spawned(Rows(transform=Compose(abs, int, lambda x: x), extra={"lock": threading.Lock()})))
            drain(spawned(Subset(Rows(pixels=np.ones(8 * 2**20, np.uint8), table=torch.ones(2**20)), range(40))))
            drain(DataLoader(Frames(), num_workers=1))
            drain(DataLoader(Slices(table=torch.ones(2**20)), None, num_workers=3))
            drain(DataLoader(Stream(), num_workers=2))
            drain(spawned(Rows(), collate_fn=guarded))
            drain(spawned(NeedsGlobal()))
            drain(spawned(Mapped()))
            drain(DataLoader(Cached(cache={}), num_workers=2))
            drain(DataLoader(Rows()))
            labels = [label.numpy() for _, label in DataLoader(Rows(5000, 1), num_workers=1)]
            del labels
            labels = [label.clone() for _, label in DataLoader(Rows(5000, 1), num_workers=1)]
            never_reached = DataLoader(Hangs(), num_workers=1)
            greedy = DataLoader(Greedy(), num_workers=1)
            torch.save({}, "best.pt")
        """,
    )
    (folder / "best.pt").write_text("a real checkpoint")
    (next((folder / "env").glob("lib/*/site-packages")) / "torch.pth").write_text(torch_only(folder))
    status, report = probe(
        folder,
        *("--python", str(folder / "env/bin/python"), "--ranks", "2", "-m", "train", "--ranks", "9"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    )
    names = "plain unpicklable heavy frames slices stream guarded global mapped cached serial kept copied hangs greedy"
    assert (status, report["error"]) == (1, None)
    return dict(zip(names.split(), report["loaders"], strict=True)) | {"report": report, "folder": folder}


def torch_only(folder):
    """A folder with every installed package but dllint."""
    (folder / "packages").mkdir()
    for entry in Path(importlib.util.find_spec("torch").origin).parent.parent.iterdir():
        if "dllint" not in entry.name:
            (folder / "packages" / entry.name).symlink_to(entry)
    return str(folder / "packages")


def test_batches_in_flight_for_all_ranks(shapes):
    loader = shapes["plain"]
    source = (shapes["folder"] / loader["filename"]).read_text().splitlines()
    assert "prefetch_factor=4" in source[loader["line"] - 1]
    assert (loader["tensors_per_batch"], loader["batch_bytes"]) == (2, 2 * MIB + 16)
    assert loader["shared_memory_bytes"] == pytest.approx(2 * (3 * 4 + 2) * 2 * MIB, rel=0.01)
    assert loader["starts_under_spawn"] and not loader["problems"]


def test_paths_to_what_cannot_be_pickled(shapes):
    loader = shapes["unpicklable"]
    paths = [obstacle["path"] for obstacle in loader["spawn_obstacles"]]
    assert paths == ["dataset.transform.transforms[2]", "dataset.extra['lock']"]
    assert loader["starts_under_spawn"] is False
    assert problems(loader) == {"cannot-start": "error"}


def test_what_pickles_but_fails_in_a_spawned_worker(shapes):
    assert [obstacle["path"] for obstacle in shapes["guarded"]["spawn_obstacles"]] == ["collate_fn"]
    assert "NameError" in shapes["global"]["spawn_obstacles"][0]["error"]


def test_bytes_by_attribute(shapes):
    pixels, table = shapes["heavy"]["worker_receives"][:2]
    assert (pixels["path"], pixels["copied_bytes"] // MIB) == ("dataset.dataset.pixels", 8)
    assert (table["path"], table["shared_bytes"]) == ("dataset.dataset.table", 4 * MIB)
    assert shapes["heavy"]["shared_memory_parts"]["dataset"] == 4 * MIB
    assert shapes["heavy"]["worker_memory_bytes"] - shapes["guarded"]["worker_memory_bytes"] > 7 * MIB


def test_descriptors_against_the_limit(shapes):
    assert shapes["frames"]["tensors_per_batch"] == 200
    assert shapes["frames"]["descriptor_limit"] == 64
    assert problems(shapes["frames"]) == {"too-many-open-files": "error"}
    assert 3 <= shapes["plain"]["most_workers"] < 16


def test_a_slice_costs_its_storage_once_in_each_forked_worker(shapes):
    assert shapes["slices"]["shared_memory_parts"]["in_flight"] == pytest.approx(3 * 4 * MIB, rel=0.01)


def test_a_short_stream_needs_only_its_own_batches(shapes):
    parts = shapes["stream"]["shared_memory_parts"]
    assert parts["in_flight"] + parts["held"] == pytest.approx(3 * MIB, rel=0.03)


def test_a_cache_grows_but_a_memory_map_does_not(shapes):
    assert problems(shapes["cached"]) == {"per-worker-cache": "warning"}
    assert shapes["cached"]["worker_memory_bytes"] > 20 * MIB
    assert not shapes["mapped"]["problems"]


def test_no_workers_need_no_shared_memory(shapes):
    assert shapes["serial"]["shared_memory_bytes"] == 0


def test_kept_batches_are_projected_over_the_epoch(shapes):
    assert problems(shapes["kept"]) == {"retained-batch": "warning", "too-many-open-files": "error"}
    assert shapes["kept"]["descriptors"] == pytest.approx(5000, rel=0.02)
    assert not shapes["copied"]["problems"]


def test_a_loader_that_would_hang_and_was_not_reached(shapes):
    assert not shapes["hangs"]["iterated"]
    assert "would hang" in shapes["hangs"]["problems"][0]["message"]


def test_a_failed_allocation_is_placed_at_its_line(shapes):
    (problem,) = shapes["greedy"]["problems"]
    assert "np.empty" in (shapes["folder"] / problem["filename"]).read_text().splitlines()[problem["line"] - 1]
    assert "more memory" in problem["remedy"]


def test_a_shortened_run_does_not_replace_a_checkpoint(shapes):
    assert (shapes["folder"] / "best.pt").read_text() == "a real checkpoint"


def test_an_endless_script_is_stopped_and_leaves_nothing(tmp_path):
    """With the real /dev/shm, as where there is no overlay."""
    script(
        tmp_path,
        """
        import subprocess
        from multiprocessing import shared_memory
        torch.multiprocessing.set_sharing_strategy("file_system")
        table, block = torch.ones(8).share_memory_(), shared_memory.SharedMemory(create=True, size=8)
        daemon = subprocess.check_output("setsid sleep 300 >/dev/null 2>&1 & echo $!", shell=True, text=True)
        open("pids", "w").write(f"{os.getpid()} {daemon} {block.name}")
        loader = DataLoader(Rows(names=["\\x1b[31m"] * 3000), 2, num_workers=2, persistent_workers=True)
        vars(loader.dataset)["\\x1b[2J"] = bytes(5000)
        while True:
            for batch in loader:
                pass
        """,
    )
    done = run(tmp_path, "--protection", "redirect", "--allow-writes", ".", "train.py")
    *pids, block = (tmp_path / "pids").read_text().split()

    assert done.returncode == 0
    assert "DataLoader of Rows (2 workers" in done.stdout and "--shm-size=" in done.stdout
    assert "dataset.\\x1b[2J" in done.stdout and "\x1b" not in done.stdout
    assert not any(psutil.pid_exists(int(pid)) for pid in pids)
    assert not [name for name in os.listdir("/dev/shm") if name == block or name.startswith(f"torch_{pids[0]}_")]


def test_worker_code_that_never_returns(tmp_path):
    script(
        tmp_path,
        """
        Rows.__getitem__ = lambda self, index: time.sleep(600)
        next(iter(DataLoader(Rows(table=np.ones(2**17)), num_workers=1)))
        """,
    )
    hurried = "import dllint.probe.recording as it; it.BATCH_SECONDS = 1; from dllint.cli import main; main()"
    command = [sys.executable, "-c", hurried, "probe", "--output-format", "json", "train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    (loader,) = json.loads(done.stdout)["loaders"]

    assert done.returncode == 1
    assert problems(loader)["worker-failure"] == "error"
    assert loader["worker_receives_bytes"] > MIB


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("print('ready')", ["quiet.py"], "without making a DataLoader"),
        ("1 / 0", ["quiet.py"], "ZeroDivisionError"),
        ("import time; time.sleep(600)", ["--timeout", "0.5", "quiet.py"], "no DataLoader in 0.5 seconds"),
        ("import multiprocessing as mp; mp.get_context('spawn').Pool(1).map(abs, [1])", ["quiet.py"], "main guard"),
        ("", ["absent.py"], "no such script: absent.py"),
        ("", ["absent-launcher", "quiet.py"], "no such script or program: absent-launcher"),
        ("", ["python", "-uI", "quiet.py"], "option -I keeps the probe out"),
        ("", ["--python", "absent-python", "quiet.py"], "cannot run absent-python"),
        ("import torch", ["--python", "bare/bin/python", "quiet.py"], "has no torch"),
    ],
)
def test_what_cannot_be_probed(tmp_path, source, arguments, message):
    venv.create(tmp_path / "bare", symlinks=True)
    (tmp_path / "quiet.py").write_text(source)
    done = run(tmp_path, *arguments)

    assert done.returncode == 2
    assert message in done.stderr


def test_the_environments_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised')")
    (tmp_path / "quiet.py").write_text("")
    assert "customised" in run(tmp_path, "quiet.py", env=os.environ | {"PYTHONPATH": str(tmp_path)}).stderr


def test_help_says_that_it_runs_the_code(tmp_path):
    assert "This runs your code" in run(tmp_path, "--help").stdout
