#!/usr/bin/env python3
"""Measures dllint's CPU time and peak memory on copies of projects, beside ruff and another dllint. Needs Unix.

    python scripts/benchmark.py FOLDER... [--release DLLINT] [--edit FILE]...

Times are summed over the folders. Each FILE, from the root of the only folder, gets a new statement in each of its
functions before a run with the cache. Rounds take turns, so that every command meets the same load.
"""

from __future__ import annotations

import argparse
import ast
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

RUFF = ("ruff", "check", "--isolated", "--no-cache", "-q", ".")
DLLINT = (sys.executable, "-P", "-m", "dllint") if sys.version_info >= (3, 11) else ("dllint",)


class Cost(NamedTuple):
    """Of commands and all their child processes. `megabytes` is the peak of the largest."""

    cpu: float
    wall: float
    megabytes: float


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.costs: dict[str, list[Cost]] = defaultdict(list)
        # An installed package has its bytecode, so a checkout is given somewhere to keep its own.
        self._environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self, command: Sequence[str], folder: Path) -> tuple[Cost, bytes]:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            started = time.perf_counter()
            child = subprocess.Popen(command, cwd=folder, env=self._environment, stdout=output, stderr=errors)
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - started
            child.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if child.returncode not in (0, 1):
                sys.exit(f"{' '.join(command)} ended with {child.returncode}: {errors.read().decode(errors='replace')}")
            megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3 / 1.024)
            return Cost(usage.ru_utime + usage.ru_stime, wall, megabytes), output.read()

    def measure(self, label: str, command: Sequence[str], folders: Sequence[Path]) -> list[bytes]:
        costs, outputs = zip(*(self.run(command, folder) for folder in folders), strict=True)
        cpu, wall, megabytes = zip(*costs, strict=True)
        self.costs[label].append(Cost(sum(cpu), sum(wall), max(megabytes)))
        return list(outputs)

    def report(self) -> None:
        ruff = statistics.median(cost.cpu for cost in self.costs["ruff"])
        print("| Run | CPU s | Range | Times ruff | Wall s | Peak MB |\n|---|--:|--:|--:|--:|--:|")
        for label, costs in self.costs.items():
            times = [cost.cpu for cost in costs]
            cpu, wall = statistics.median(times), statistics.median(cost.wall for cost in costs)
            spread = f"{min(times):.2f}-{max(times):.2f}" if len(times) > 1 else ""
            peak = max(cost.megabytes for cost in costs)
            print(f"| {label} | {cpu:.2f} | {spread} | {cpu / ruff:.2f} | {wall:.2f} | {peak:.0f} |")


def with_statements(text: str) -> str:
    """A new statement before the last of each function, so that the edit is sure to touch code that is analysed."""
    lines = text.split("\n")
    last = [node.body[-1] for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    for node in sorted(last, key=lambda node: -node.lineno):
        indent = lines[node.lineno - 1][: node.col_offset]
        if not indent.strip() and not hasattr(node, "decorator_list"):
            lines.insert(node.lineno - 1, f"{indent}edited = 1")
    return "\n".join(lines)


def copy(source: Path, destination: Path) -> Path:
    shutil.copytree(source, destination, symlinks=True, ignore=shutil.ignore_patterns(".git", ".dllint_cache"))
    return destination


def warm_up(bench: Bench, scratch: Path, commands: Sequence[Sequence[str]]) -> None:
    """Has each command compile its bytecode."""
    example = copy(Path(__file__).parent.parent / "examples", scratch / "example")
    for command in commands:
        bench.run((*command, "check", "--no-cache"), example)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--release", metavar="DLLINT", help="also measure cold runs of this other dllint")
    parser.add_argument("--edit", metavar="FILE", action="append", default=[], help="also measure a run after an edit")
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many is shown")
    parser.add_argument("--copies", type=int, metavar="N", help="also measure a project of N copies, once")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if not folder.is_dir():
            parser.error(f"no such folder: {folder}")
    if (arguments.edit or arguments.copies) and len(arguments.folders) > 1:
        parser.error("--edit and --copies take one folder")
    for file in arguments.edit:
        if not (arguments.folders[0] / file).is_file():
            parser.error(f"no such file in {arguments.folders[0]}: {file}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for program in filter(None, ("ruff", arguments.release)):
        if not shutil.which(program):
            parser.error(f"cannot find {program}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    release = (os.path.abspath(shutil.which(arguments.release)),) if arguments.release else None
    with tempfile.TemporaryDirectory() as name:
        scratch, check = Path(name), (*DLLINT, "check")
        bench = Bench(scratch)
        projects = [
            copy(folder, scratch / str(at) / folder.resolve().name) for at, folder in enumerate(arguments.folders)
        ]
        warm_up(bench, scratch, [DLLINT, release] if release else [DLLINT])
        for _ in range(arguments.rounds):
            bench.measure("ruff", RUFF, projects)
            if release:
                bench.measure("the other dllint, cold", (*release, "check", "--no-cache"), projects)
            for project in projects:
                shutil.rmtree(project / ".dllint_cache", ignore_errors=True)
            cold = bench.measure("dllint, cold", check, projects)
            bench.measure("ruff", RUFF, projects)
            if bench.measure("dllint, nothing changed", check, projects) != cold:
                sys.exit("the cache changed the output")
        for file in (projects[0] / name for name in arguments.edit):
            file.write_text(with_statements(file.read_text(encoding="utf-8")), encoding="utf-8")
            bench.measure("dllint, one file edited", check, projects)
            bench.measure("ruff", RUFF, projects)
        if arguments.copies:
            for number in range(arguments.copies):
                copy(arguments.folders[0], scratch / "copies" / f"copy{number}")
            bench.measure(f"dllint, cold, {arguments.copies} copies", check, [scratch / "copies"])
        bench.report()


if __name__ == "__main__":
    main()
