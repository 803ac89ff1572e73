"""A probed script changes no file, publishes nothing, and does not outlive the probe."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from probing import DLLINT, needs_linux, probe, run, script
from support import write

from dllint.probe.protection.levels import LEVELS

pytestmark = needs_linux

FILES = ["model.pt", "model.safetensors", "table.h5", "train.log", "notes.txt", "out/a/old.txt", "runs/1/best.pt"]


def snapshot(folder):
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            path.lstat().st_mtime_ns,
            path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


@pytest.fixture(params=LEVELS)
def level(request, tmp_path):
    if "does not allow the protection" in run(tmp_path, "--protection", request.param, "true").stderr:
        pytest.skip(f"this system has no {request.param}")
    return request.param


def test_a_script_that_writes_from_its_first_line_is_measured_and_changes_nothing(tmp_path, level):
    write(tmp_path, dict.fromkeys(FILES, "precious"))
    script(
        tmp_path,
        """
        import h5py, lmdb, logging, pathlib, shutil, sqlite3, tempfile
        from safetensors.torch import load_file, save_file

        def main():
            logging.basicConfig(filename="train.log", level=logging.INFO, format="%(message)s")
            logging.info("!")
            assert open("train.log").read() == "precious!\\n"
            shutil.rmtree("out")
            os.makedirs("out/new")
            assert os.listdir("out") == ["new"]
            os.rename("runs", "runs.old")
            os.remove("notes.txt")
            torch.save({"x": 1}, "model.pt")
            torch.jit.script(torch.nn.ReLU()).save("runs.old/1/best.pt")
            save_file({"x": torch.ones(2)}, "model.safetensors")
            with h5py.File("table.h5", "w") as file:
                file["x"] = [1, 2]
            sqlite3.connect("out/new/log.db").execute("create table steps (loss)")
            lmdb.open("out/cache").close()
            with tempfile.NamedTemporaryFile(dir="out", delete=False) as file:
                os.replace(file.name, "out/done")
            assert torch.load("model.pt") == {"x": 1} and load_file("model.safetensors")["x"].sum() == 2
            assert h5py.File("table.h5")["x"][1] == 2
            for batch in DataLoader(Rows(5000, 1, opener=open), num_workers=2):
                torch.save(batch, "model.pt")
            pathlib.Path("notes.txt").write_text("trained")
            for batch in DataLoader(Rows(), num_workers=2):
                pass

        if __name__ == "__main__":
            main()
        """,
    )
    before = snapshot(tmp_path)
    status, report = probe(tmp_path, "--protection", level, "train.py")

    assert snapshot(tmp_path) == before
    assert (status, report["error"], report["protection"]) == (0, None, level)
    assert [(loader["iterated"], loader["starts_under_spawn"]) for loader in report["loaders"]] == [(True, True)] * 2
    assert bool(report["notes"]) == (level != "overlay")


def test_the_kernel_stops_other_programs_too(tmp_path, level):
    write(tmp_path, {**dict.fromkeys(FILES, "precious"), "job.sh": "echo >model.pt; rm -r out; mv runs old; touch new"})
    before = snapshot(tmp_path)
    _, report = probe(tmp_path, "--protection", level, "job.sh")

    if level == "redirect":
        assert "other programs" in report["notes"][0]
    else:
        assert snapshot(tmp_path) == before


def test_an_overlay_needs_no_privileges(tmp_path):
    ordinary_user = ["unshare", "--map-user=1234", "--map-group=1234"]
    if subprocess.run([*ordinary_user, "unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this system has no user namespaces")
    steps = "os.rename('runs', 'old'); os.system('rm -r out; mkdir out; echo >model.pt'); print(os.listdir('old'))"
    write(tmp_path, {**dict.fromkeys(FILES, "precious"), "job.py": f"import os; {steps}"})
    before = snapshot(tmp_path)
    _, report = probe(tmp_path, "job.py", prefix=ordinary_user)

    assert snapshot(tmp_path) == before
    assert report["protection"] == "overlay"
    assert report["error"].endswith("ended with:\n['1']")


FILE_OPERATIONS = """
    import json, os, pathlib, shutil, sys
    def append(path):
        with open(path, "a") as file:
            file.write("+")
    def inside(path, other):
        home = os.getcwd()
        os.chdir(path)
        try:
            append(os.path.basename(other))
            return sorted(os.listdir("..")), os.path.relpath(os.getcwd(), home)
        finally:
            os.chdir(home)
    def tree(top):
        return sorted((os.path.join(at, name), os.path.exists(os.path.join(at, name)))
                      for at, folders, files in os.walk(top) for name in folders + files)
    OPERATIONS = [
        lambda a, b: pathlib.Path(a).write_text(b), lambda a, b: append(a), lambda a, b: open(a).read(),
        lambda a, b: open(a, "x").close(), lambda a, b: os.remove(a), lambda a, b: os.rmdir(a),
        lambda a, b: shutil.rmtree(a), lambda a, b: os.makedirs(a), lambda a, b: os.replace(a, b),
        lambda a, b: shutil.copy2(a, b), lambda a, b: os.symlink(os.path.relpath(a, os.path.dirname(b)), b),
        lambda a, b: os.truncate(a, 2), lambda a, b: sorted(map(str, pathlib.Path(a).glob("*"))), inside,
    ]
    seen = []
    for top, number, a, b in json.load(open(sys.argv[1])):
        try:
            seen.append(OPERATIONS[number % len(OPERATIONS)](f"{top}/{a}", f"{top}/{b}"))
        except OSError:
            seen.append("fails")
        seen.append(tree(top))
    json.dump(seen, open(sys.argv[2], "w"))
    """


def test_redirected_file_operations_give_what_real_ones_give(tmp_path):
    rng, names = random.Random(7), ["f", "g", "d", "e", "n", "d/f", "d/e", "d/n", "d/e/f", "e/f", "n/f"]
    steps = [(f"t{top}", rng.randrange(1000), *rng.sample(names, 2)) for top in range(150) for _ in range(10)]
    files = {f"t{top}/{name}": name for top in range(150) for name in ("f", "g", "d/f", "d/e/f", "e/f")}
    project = write(tmp_path / "project", {**files, "steps.json": json.dumps(steps), "job.py": FILE_OPERATIONS})
    results = write(tmp_path / "results", {"real": ""})
    before = snapshot(project)
    done = run(
        project, "--protection", "redirect", "--allow-writes", results, "job.py", "steps.json", results / "probed"
    )
    assert snapshot(project) == before
    assert (results / "probed").exists(), done.stderr

    subprocess.run([sys.executable, "job.py", "steps.json", results / "real"], cwd=project, check=True)
    real, probed = (json.loads((results / name).read_text()) for name in ("real", "probed"))
    assert snapshot(project) != before
    for place, (expected, found) in enumerate(zip(real, probed, strict=True)):
        assert found == expected, steps[place // 20 * 10 : place // 2 + 1]


def test_nothing_is_uploaded_after_a_shortened_epoch(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script(
            tmp_path,
            f"""
            import socket
            for batch in DataLoader(Rows(5000, 1)):
                pass
            socket.create_connection({server.getsockname()}).send(b"weights")
            """,
        )
        status, report = probe(tmp_path, "train.py")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert status == 0 and "about to use the network" in report["notes"][0]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_probe_leaves_no_process_and_no_folder(tmp_path, ending):
    source = """
        import os, subprocess, time
        daemon = subprocess.check_output("setsid sleep 300 >/dev/null 2>&1 & echo $!", shell=True, text=True)
        os.symlink(f"{os.getpid()} {daemon}", "pids")
        time.sleep(300)
        """
    project, temporary = write(tmp_path / "project", {"slow.py": source}), tmp_path / "temporary"
    temporary.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    child = subprocess.Popen([*DLLINT, "--allow-writes", ".", "slow.py"], cwd=project, env=environment)
    while not (project / "pids").is_symlink() and child.poll() is None:
        time.sleep(0.05)
    processes = [psutil.Process(int(pid)) for pid in os.readlink(project / "pids").split()]
    child.send_signal(ending)
    child.wait()

    assert psutil.wait_procs(processes, timeout=30)[1] == []
    deadline = time.monotonic() + 30
    while any(temporary.iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert list(temporary.iterdir()) == []


def test_a_tracker_makes_no_run_even_where_the_script_asks_for_one_online(tmp_path):
    source = "import wandb; wandb.login(); run = wandb.init(mode='online'); run.log({'loss': 1}); print(run.disabled)"
    write(tmp_path, {"track.py": source})
    with socket.create_server(("127.0.0.1", 0)) as server:
        account = {"WANDB_BASE_URL": "http://{}:{}".format(*server.getsockname()), "WANDB_API_KEY": "0" * 40}
        _, report = probe(tmp_path, "--timeout", "60", "track.py", env=os.environ | account)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert report["error"].endswith("\nTrue")


@pytest.mark.parametrize("command", ["sbatch job.sh", "job.sh"])
def test_no_job_is_handed_to_a_scheduler(tmp_path, command):
    write(tmp_path, {"job.sh": "sbatch train.sh", "bin/sbatch": "#!/bin/sh\ntouch submitted"})
    (tmp_path / "bin/sbatch").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    done = run(tmp_path, "--allow-writes", ".", *command.split(), env=environment)

    assert (done.returncode, (tmp_path / "submitted").exists()) == (2, False)
    assert "sbatch would run the job out of the probe's reach" in done.stderr
