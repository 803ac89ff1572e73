"""Prints what scenarios of failing_programs.py really print, for a file in logs/. Linux only.

    python record_logs.py SCENARIO:START_METHOD...

Each runs with 16 MB of /dev/shm, and its output has its paths shortened.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SMALL_SHM = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=16m x /dev/shm && "$@"', "sh"]


def record(scenario, start_method):
    command = [*SMALL_SHM, sys.executable, str(HERE / "failing_programs.py"), scenario, start_method]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(90)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        log.seek(0)
        return log.read().replace(str(HERE), "/project").replace(sys.prefix, "/env").replace(sys.base_prefix, "/env")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        scenario, start_method = argument.split(":")
        print(f"=== {scenario} {start_method}\n{record(scenario, start_method)}", end="", flush=True)
