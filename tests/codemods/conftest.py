import json
import os
import subprocess
import sys

import pytest
from support import write

# Runs scripts one after another. A fork server sends all that spawn does, and imports torch only once.
DRIVER = """
import json, multiprocessing, os, runpy, sys, torch

multiprocessing.set_forkserver_preload(["torch"])
answers, environment = os.fdopen(os.dup(1), "w"), dict(os.environ)
os.dup2(os.open("out", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
log = open("out")
for line in sys.stdin:
    folder, method = json.loads(line)
    multiprocessing.set_start_method(method, force=True)
    os.chdir(folder)
    sys.path[0] = folder
    try:
        runpy.run_path(os.path.join(folder, "main.py"), run_name="__main__")
    except Exception as error:
        print("failed:", repr(error)[-300:])
    print(json.dumps(log.read()), file=answers, flush=True)
    for name in ("library", "n_data", "made0", "made1", "made2"):
        sys.modules.pop(name, None)
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
"""


@pytest.fixture(scope="session")
def output(tmp_path_factory):
    """Gives what the `main.py` of some files prints under a start method."""
    if sys.platform != "linux":
        pytest.skip("forking a process that has imported torch is dependable only on Linux")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-B", "-c", DRIVER]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("driver"), env=environment, **pipes) as driver:

        def run(files, method):
            folder = write(tmp_path_factory.mktemp("program"), files)
            print(json.dumps([str(folder), method]), file=driver.stdin, flush=True)
            return json.loads(driver.stdout.readline())

        yield run
