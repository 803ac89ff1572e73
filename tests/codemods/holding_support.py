"""Fixes many small programs, and runs them on real torch before and after, all in one process."""

import json
import subprocess
import sys
import textwrap

from support import fix, lint, write

HEAD = """\
import csv, functools, json, mmap, os, random, sqlite3, threading, time, zipfile
from pathlib import Path

import h5py
import lmdb
import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, get_worker_info
"""
MAIN = """
def main():
    loader = DataLoader({dataset}, batch_size=2, num_workers=2{options})
    values = []
    for epoch in range(2):
        {each_epoch}
        for batch in loader:
            values += batch.tolist()
    return values


if __name__ == "__main__":
    print(main())
"""
# A fork server pickles all that spawn does, and imports torch only once.
DRIVER = """
import gc, importlib, json, multiprocessing, sqlite3, sys, zipfile
import h5py, lmdb, numpy as np, torch
from PIL import Image

def make_data():
    # Sample i is the number i, in every format.
    rows = np.arange(8).repeat(3).reshape(8, 3)
    np.save("rows.npy", rows)
    np.save("records.npy", [{"value": i} for i in range(8)])
    np.savez("rows.npz", x=rows)
    rows.astype("u1").tofile("rows.bin")
    with h5py.File("rows.h5", "w") as file:
        file["x"] = file["y"] = rows
    open("rows.csv", "w").write("value\\n" + "".join(f"{i}\\n" for i in range(8)))
    open("rows.jsonl", "w").write("".join(json.dumps({"value": i}) + "\\n" for i in range(8)))
    json.dump([{"value": i} for i in range(8)], open("rows.json", "w"))
    with sqlite3.connect("rows.db") as db:
        db.execute("create table t(value)")
        db.executemany("insert into t values (?)", [(i,) for i in range(8)])
    with zipfile.ZipFile("rows.zip", "w") as archive:
        for i in range(8):
            archive.writestr(str(i), str(i))
            np.save(f"{i}.npy", rows[i])
            Image.new("L", (2, 2), i).save(f"{i}.png")

if __name__ == "__main__":
    make_data()
    with lmdb.open("rows.lmdb") as env, env.begin(write=True) as txn:
        for i in range(8):
            txn.put(bytes([i]), bytes([i]))
    multiprocessing.set_forkserver_preload(["torch", "h5py", "lmdb", "PIL.Image"])
    results = []
    for module, method in json.loads(sys.argv[1]):
        multiprocessing.set_start_method(method, force=True)
        try:
            results.append(importlib.import_module(module).main())
        except Exception as error:
            results.append(repr(error)[-1500:])
        if "lmdb" in module:
            gc.collect()  # closes the environment
    print(json.dumps(results))
"""
IN_ORDER = [*range(8)] * 2


def program(body, dataset="Data()", options="", each_epoch="pass"):
    body = textwrap.dedent(body).strip("\n")
    return f"{HEAD}\n\n{body}\n\n{MAIN.format(dataset=dataset, options=options, each_epoch=each_epoch)}"


def data(init, item, more="", top="", **main):
    """A program whose dataset has this constructor body, and returns this for sample `i`."""
    indented = lambda code, depth: textwrap.indent(textwrap.dedent(code).strip("\n"), "    " * depth)  # noqa: E731
    item = item if "return" in item else f"return {item}"
    parameters = main.pop("parameters", "")
    parts = [
        textwrap.dedent(top).strip("\n") + "\n\n" if top else "",
        f"class Data(Dataset):\n    def __init__(self{parameters}):\n{indented(init, 2)}\n",
        "    def __len__(self):\n        return 8\n",
        f"    def __getitem__(self, i):\n{indented(item, 2)}\n",
        indented(more, 1),
    ]
    return program("\n".join(parts), **main)


def run_all(folder, programs, code, methods, before=None):
    """By name: the fixed text, what the program gave before the fix, and what it gives under each method after."""
    runs, texts, packed = [], {}, ""
    for name, text in programs.items():
        fixed = fix({"main.py": text}, select=code, start_methods=[before] if before == "fork" else None)
        texts[name] = fixed["main.py"]
        # The programs share one folder, and so one helper module with all that any of them needs.
        helpers = {file: new for file, new in fixed.items() if file not in ("main.py", "on_disk.py")}
        packed = max(packed, fixed.get("on_disk.py", ""), key=len)
        write(folder, {**helpers, "on_disk.py": packed, f"{name}_before.py": text, f"{name}_after.py": texts[name]})
        runs += [(f"{name}_before", before)] * bool(before) + [(f"{name}_after", method) for method in methods]
    write(folder, {"driver.py": DRIVER})
    done = subprocess.run(
        [sys.executable, "driver.py", json.dumps(runs)], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    results = iter(json.loads(done.stdout.splitlines()[-1]))
    return {
        name: (texts[name], next(results) if before else None, [next(results) for _ in methods]) for name in programs
    }


def refusal(text, code):
    """Why the one finding has no fix."""
    (finding,) = lint({"main.py": text}, select=[code])
    assert finding.fix is None and fix({"main.py": text}, select=[code])["main.py"] == text
    return finding.no_fix_reason
