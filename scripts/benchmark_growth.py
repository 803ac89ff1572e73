#!/usr/bin/env python3
"""Measures how dllint's CPU time grows when a made-up project has ten times as much of one thing. Needs Unix.

python scripts/benchmark_growth.py [KIND...]
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmark import DLLINT, Bench, warm_up

HEAD = """\
from torch.utils.data import DataLoader, Dataset


class Rows(Dataset):
    def __init__(self, *steps):
        self.steps = steps

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return index


"""
CONFIGURED = """\
import argparse

import yaml

import kinds

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("config")
    config = yaml.safe_load(open(parser.parse_args().config))
    list(kinds.DataLoader(getattr(kinds, config["dataset"])(), num_workers=config["workers"]))
"""
Files = dict[str, str]


def script(steps: str, definitions: str = "") -> str:
    return f'{HEAD}{definitions}if __name__ == "__main__":\n    list(DataLoader(Rows({steps}), num_workers=2))\n'


def files(count: int) -> Files:
    modules = {f"step{at}.py": f"def apply(value):\n    return value + {at}\n" for at in range(count)}
    uses = "".join(f"import step{at}\nstep{at}.apply(0)\n" for at in range(count))
    return {**modules, "train.py": uses + script("lambda: 0")}


def scripts(count: int) -> Files:
    return {f"train{at}.py": script(f"lambda: {at}") for at in range(count)}


def configs(count: int) -> Files:
    kind = "class Kind{0}(Rows):\n    def __init__(self):\n        self.step = lambda: {0}\n"
    given = {f"configs/{at}.yaml": f"dataset: Kind{at}\nworkers: 2\n" for at in range(count)}
    return {**given, "kinds.py": HEAD + "".join(map(kind.format, range(count))), "train.py": CONFIGURED}


def items(count: int) -> Files:
    rows = "".join(f"    ('name{at}', {at}),\n" for at in range(count))
    return {"train.py": script("TABLE, lambda: 0", f"TABLE = [\n{rows}]\n")}


def fixes(count: int) -> Files:
    return {"train.py": script("".join(f"\n        lambda value: value + {at}," for at in range(count)))}


# How to make each project, its smaller size, and the arguments of the check.
KINDS: dict[str, tuple[Callable[[int], Files], int, tuple[str, ...]]] = {
    "files": (files, 200, ()),
    "scripts": (scripts, 100, ()),
    "configs": (configs, 12, ()),
    "items": (items, 5_000, ()),
    "fixes": (fixes, 50, ("--diff",)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)}; the default is all")
    kinds = parser.parse_args().kinds or list(KINDS)
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        parser.error(f"no such kind: {unknown[0]}")
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name))
        warm_up(bench, Path(name), [DLLINT])
        print("| Kind | Sizes | CPU s | Growth |\n|---|--:|--:|--:|")
        for kind in kinds:
            make, size, arguments = KINDS[kind]
            seconds = []
            for count in (size, size * 10):
                root = Path(name, f"{kind}{count}")
                for file, text in {"pyproject.toml": "", **make(count)}.items():
                    (root / file).parent.mkdir(parents=True, exist_ok=True)
                    (root / file).write_text(text, encoding="utf-8")
                cost, output = bench.run((*DLLINT, "check", "--no-cache", "--jobs", "1", *arguments), root)
                if b"lambda" not in output or b"DLL00" in output:
                    sys.exit(f"with {count} {kind}, the check did not do its whole job")
                seconds.append(cost.cpu)
            small, large = seconds
            print(f"| {kind} | {size:,} and {size * 10:,} | {small:.1f} and {large:.1f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
