"""dllint reports a program of `programs/` exactly when it goes wrong on the real library, and its fix cures it.

A file begins with code that all its programs share. Each program follows a line `=== its name: VERDICT`, where the
verdict is a rule's code or `quiet`. After it, `forkserver` replaces fork as the start method, `hangs` cuts the
wait short, and `unfixed` says that there is no fix. A program's `main()` returns whether all went well.
"""

import functools
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from support import fix, lint, write

HERE = Path(__file__).parent


class Program(NamedTuple):
    shared: str
    text: str
    verdict: str
    options: list[str]

    @property
    def start_method(self):
        return "forkserver" if "forkserver" in self.options else "fork"


def programs():
    for path in sorted(HERE.glob("programs/*.txt")):
        shared, *parts = re.split(r"(?m)^=== (.*): (.*)\n", path.read_text(encoding="utf-8"))
        for name, words, code in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            verdict, *options = words.split()
            text = f'{shared}{code}if __name__ == "__main__":\n    print(main())\n'
            yield pytest.param(Program(shared, text, verdict, options), id=f"{path.stem}: {name}")


@pytest.fixture(scope="session")
def run(environment):
    """Gives what a program prints, and its errors. Each file's imports are done once, by a process that then forks."""

    @functools.cache
    def server(shared):
        imports = [line for line in shared.splitlines() if line.startswith(("import ", "from "))]
        command = [sys.executable, HERE / "run_programs.py", "\n".join(imports)]
        servers.append(subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        return servers[-1]

    def run_one(program, files, seconds=240):
        with tempfile.TemporaryDirectory() as folder:
            write(folder, files)
            running = server(program.shared)
            running.stdin.write(f"{program.start_method} {seconds} {folder}\n".encode())
            running.stdin.flush()
            assert running.stdout.readline(), "the libraries could not be imported"
            return [Path(folder, name).read_text(encoding="utf-8", errors="replace") for name in ("output", "errors")]

    servers = []
    yield run_one
    for each in servers:
        each.communicate()


@pytest.mark.parametrize("program", list(programs()))
def test_the_verdict_agrees_with_the_run(program, run):
    files, assumed = {"main.py": program.text}, {"start_methods": [program.start_method]}
    alarms = {finding.code for finding in lint(files, **assumed) if finding.severity != "note"}
    output, errors = run(program, files, 10) if "hangs" in program.options else run(program, files)
    assert output.endswith("True\n") == (program.verdict == "quiet"), output + errors
    assert not re.search(r"\b(NameError|ImportError|ModuleNotFoundError|SyntaxError)\b", errors), errors
    assert alarms == {program.verdict} - {"quiet"}
    fixed = fix(files, **assumed)
    assert (fixed != files) == (program.verdict != "quiet" and "unfixed" not in program.options)
    if fixed != files:
        output, errors = run(program, fixed)
        assert output.endswith("True\n"), fixed["main.py"] + output + errors
