"""Starts as a spawned worker would, after the script has been stopped: imports it, loads each job, fetches a batch."""

from __future__ import annotations

import functools
import importlib
import os
import pickle
import re
import sys
from multiprocessing import current_process, spawn
from typing import Any

from .places import global_place, raising_places
from .stand_in import start
from .system import describe, emit, memory, work_file
from .tensors import sharing_strategy


def main() -> None:
    for place, name in enumerate(sys.argv[1:]):
        with open(work_file(name), "rb") as file:
            preparation, environment, main_names = pickle.load(file)
        if place == 0:
            os.environ.update(environment)
            current_process()._inheriting = True  # type: ignore[attr-defined]
            try:
                spawn.prepare(preparation)
            except BaseException as error:
                emit("trial-import", error=_import_culprit(error))
                break
            del current_process()._inheriting  # type: ignore[attr-defined]
            importlib.import_module("torch.utils.data")
            emit("trial-import", error=None, memory_bytes=memory("Anonymous"), strategy=sharing_strategy())
        culprits = _missing(main_names) or _run(work_file(f"{name}.job"))
        emit("trial", name=name, culprits=culprits)
    os._exit(0)


def _import_culprit(error: BaseException) -> dict[str, Any]:
    """Either the script does at import what belongs under the guard, or it reads there what only the guard makes."""
    places = raising_places(error)
    kind = "main-only" if isinstance(error, NameError) else "unguarded"
    message = f"importing it in a worker raises {describe(error)}"
    return {"path": "__main__", "error": message, "kind": kind, **(places[0] if places else {})}


def _missing(main_names: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    missing = []
    for name, found in main_names.items():
        try:
            functools.reduce(getattr, name.split("."), sys.modules["__main__"])
        except AttributeError:
            is_script = hasattr(sys.modules["__main__"], "__file__")
            why = "once a worker has imported the script" if is_script else "in a worker, which cannot import it"
            missing.append({**found, "error": f"{name} does not exist {why}", "kind": "main-only"})
    return missing


def _run(job_file: str) -> list[dict[str, Any]]:
    if not os.path.exists(job_file):
        return []
    stage, kind = "loading it", "value"
    try:
        with open(job_file, "rb") as file:
            job, index_batches = pickle.load(file)
        stage, kind = "the first batch", "main-only"
        fetch = start(job, 0)
        for indices in index_batches:
            fetch(indices)
    except StopIteration:
        pass
    except Exception as error:
        name = re.search(r"name '(\w+)' is not defined", str(error)) if isinstance(error, NameError) else None
        place = (name and global_place(sys.modules["__main__"], name[1])) or [{}, *raising_places(error)][-1]
        return [{"path": "dataset", "error": f"{stage} raises {describe(error)}", "kind": kind, **place}]
    return []
