"""Runs the imports that it is given. Then each line `START_METHOD SECONDS FOLDER` runs that folder's main.py."""

import contextlib
import multiprocessing
import os
import runpy
import signal
import sys
import traceback


def run(start_method, seconds, folder):
    os.setsid()
    os.chdir(folder)
    sys.path[0] = folder
    for number, name in ((1, "output"), (2, "errors")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT), number)
    multiprocessing.set_start_method(start_method, force=True)
    signal.alarm(int(seconds))
    sys.argv = [os.path.join(folder, "main.py")]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        exec(sys.argv[1])
    for line in sys.stdin:
        if not (child := os.fork()):
            run(*line.rstrip("\n").split(" ", 2))
        os.waitpid(child, 0)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)  # its workers may hang
        print(flush=True)
