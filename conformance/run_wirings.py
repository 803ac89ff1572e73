"""Runs each program of `wirings/` on the real libraries, and checks which lambdas it would send to workers.

    python conformance/run_wirings.py [WORD]

A word picks the programs whose names hold it. Needs Linux or macOS, `sh`, `make` and `requirements.txt`.
"""

from __future__ import annotations

import io
import os
import pickle
import runpy
import shlex
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _SingleProcessDataLoaderIter
from wiring_programs import Wiring, wirings

# Stands in for Python under a launch file, and writes down what it is started with.
_RECORDER = '#!/bin/sh\nprintf "%s\\0" "$@" > arguments\nenv -0 > environment\n'


class _LambdaFinder(pickle.Pickler):
    def reducer_override(self, value: object) -> object:
        if getattr(value, "__name__", None) != "<lambda>":
            return NotImplemented
        with open(os.environ["WIRING_LOG"], "a", encoding="utf-8") as log:
            print(value.__qualname__.partition(".")[0], file=log)
        return str, ()


def _iterator(loader: DataLoader) -> object:
    """Pickles what spawned workers would be given, and then loads in this process."""
    if loader.num_workers:
        _LambdaFinder(io.BytesIO()).dump((loader.dataset, loader.collate_fn, loader.worker_init_fn))
        loader.num_workers = 0
    return _SingleProcessDataLoaderIter(loader)


def _python_arguments(command: str) -> list[str]:
    if command.split()[0].endswith(".py"):
        return shlex.split(command)
    recorder = Path("bin/python").resolve()
    recorder.parent.mkdir(exist_ok=True)
    recorder.write_text(_RECORDER, encoding="utf-8")
    recorder.chmod(0o755)
    subprocess.run(shlex.split(command), env=os.environ | {"PATH": f"{recorder.parent}:{os.defpath}"}, check=True)
    os.environ.update(it.split("=", 1) for it in Path("environment").read_text(encoding="utf-8").split("\0")[:-1])
    return [word for word in Path("arguments").read_text(encoding="utf-8").split("\0")[:-1] if word != "-u"]


def _start(command: str) -> None:
    arguments = _python_arguments(command)
    sys.path[0] = os.getcwd()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(os.path.abspath(arguments[0]), run_name="__main__")


def _succeeds(command: str, folder: str) -> bool:
    """In a forked child, which has torch imported already."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    os.chdir(folder)
    os.environ["WIRING_LOG"] = os.path.join(folder, "sent")
    output = os.open("output", os.O_WRONLY | os.O_CREAT)
    os.dup2(output, 1)
    os.dup2(output, 2)
    try:
        _start(command)
    except SystemExit as ending:
        os._exit(bool(ending.code))
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def disagreement(wiring: Wiring) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {**wiring.files, "sent": ""}.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        for command in wiring.commands:
            if not _succeeds(command, folder):
                return f"`{command}` failed:\n{Path(folder, 'output').read_text(encoding='utf-8')[-1000:]}"
        sent = set(Path(folder, "sent").read_text(encoding="utf-8").split())
    return None if sent == wiring.sent else f"it sends {sorted(sent)}"


def main() -> int:
    DataLoader._get_iterator = _iterator
    chosen = [wiring for wiring in wirings() if "".join(sys.argv[1:2]) in wiring.name]
    wrong = 0
    for wiring in chosen:
        if reason := disagreement(wiring):
            print(f"{wiring.name}: {reason}", flush=True)
            wrong += 1
    print(f"{len(chosen) - wrong} of {len(chosen)} programs send what they say")
    return int(bool(wrong) or not chosen)


if __name__ == "__main__":
    sys.exit(main())
