import errno
import os
import signal
import subprocess
import sys

import pytest
from support import TWO_FILES, write

from dllint.project.disk import Change, ChangedMeanwhile, draft_in, write_all


@pytest.fixture
def changes(tmp_path):
    write(tmp_path, {"a.py": "a", "b.py": "b"})
    texts = {"a.py": Change(b"a", b"A"), "b.py": Change(b"b", b"B"), "new.py": Change(None, b"N")}
    return {str(tmp_path / name): change for name, change in texts.items()}


def held(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def on_call(monkeypatch, name, number, action):
    real, calls = getattr(os, name), []

    def wrapper(*arguments):
        calls.append(arguments)
        if len(calls) == number:
            action()
        return real(*arguments)

    monkeypatch.setattr(os, name, wrapper)


def test_keeps_the_mode_and_symbolic_links(tmp_path):
    write(tmp_path, {"real.py": "a"})
    (tmp_path / "real.py").chmod(0o750)
    (tmp_path / "link.py").symlink_to("real.py")
    write_all({str(tmp_path / "link.py"): Change(b"a", b"A")})
    assert (tmp_path / "link.py").is_symlink()
    assert (tmp_path / "real.py").stat().st_mode & 0o777 == 0o750
    assert held(tmp_path) == {"real.py": "A", "link.py": "A"}


@pytest.mark.parametrize(("call", "number"), [("fsync", 1), ("fsync", 4), ("replace", 1), ("replace", 3)])
def test_a_failure_at_any_step_changes_nothing(tmp_path, changes, monkeypatch, call, number):
    def fail():
        raise OSError(errno.ENOSPC, "No space left on device")

    on_call(monkeypatch, call, number, fail)
    with pytest.raises(OSError, match=r"No space.*\.py"):
        write_all(changes)
    assert held(tmp_path) == {"a.py": "a", "b.py": "b"}


def test_ctrl_c_waits_for_the_last_file(tmp_path, changes, monkeypatch):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    on_call(monkeypatch, "replace", 2, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        write_all(changes)
    signal.signal(signal.SIGINT, usual)
    assert held(tmp_path) == {"a.py": "A", "b.py": "B", "new.py": "N"}


@pytest.mark.parametrize("name", ["b.py", "new.py"])
def test_a_file_that_changed_meanwhile_stops_all(tmp_path, changes, name):
    write(tmp_path, {name: "theirs"})
    with pytest.raises(ChangedMeanwhile, match=name):
        write_all(changes)
    assert held(tmp_path) == {"a.py": "a", "b.py": "b", name: "theirs"}


@pytest.mark.parametrize("options", [[], ["--no-cache"]])
def test_the_next_run_clears_what_a_killed_one_left(tmp_path, cli, options):
    write(tmp_path, TWO_FILES)
    killed = "import os; os.replace = lambda *_: os._exit(9); from dllint.cli import main; main()"
    assert subprocess.run([sys.executable, "-c", killed, "--fix", *options], cwd=tmp_path).returncode == 9
    assert list(tmp_path.rglob("*.tmp"))
    in_use = tmp_path / draft_in(str(tmp_path))
    in_use.touch()
    cli()
    assert list(tmp_path.rglob("*.tmp")) == [in_use]
