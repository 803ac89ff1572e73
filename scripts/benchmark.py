#!/usr/bin/env python3
"""Measures dllint's CPU time and peak memory on copies of projects, beside ruff and another dllint. Needs Unix.

    python scripts/benchmark.py FOLDER... [--release DLLINT] [--edit FILE:FUNCTION]...

Times are summed over the folders. Each FUNCTION, in a FILE from the root of the only folder, gets a new statement
before a run with the cache. Rounds take turns, so that every command meets the same load.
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


def with_statement(text: str, function: str, statement: str = "edited = 1") -> str:
    """With a new statement before the last of the first function of that name. Empty where there is none."""
    found = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef) and node.name == function)
    if not (last := next((node.body[-1] for node in found), None)):
        return ""
    lines = text.split("\n")
    lines.insert(last.lineno - 1, f"{lines[last.lineno - 1][: last.col_offset]}{statement}")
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
    parser.add_argument("--edit", metavar="FILE:FUNCTION", action="append", default=[], help="also measure an edit")
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many is shown")
    parser.add_argument("--copies", type=int, metavar="N", help="also measure a project of N copies, once")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        if not folder.is_dir():
            parser.error(f"no such folder: {folder}")
    if (arguments.edit or arguments.copies) and len(arguments.folders) > 1:
        parser.error("--edit and --copies take one folder")
    arguments.edit = [edit.partition(":")[::2] for edit in arguments.edit]
    for file, function in arguments.edit:
        path = arguments.folders[0] / file
        if not path.is_file() or not with_statement(path.read_text(encoding="utf-8"), function):
            parser.error(f"no function `{function}` in {path}")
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
            alone = bench.measure("dllint, no cache, one process", (*check, "--no-cache", "--jobs", "1"), projects)
            for project in projects:
                shutil.rmtree(project / ".dllint_cache", ignore_errors=True)
            cold = bench.measure("dllint, cold", check, projects)
            bench.measure("ruff", RUFF, projects)
            if not alone == cold == bench.measure("dllint, nothing changed", check, projects):
                sys.exit("the cache or the number of processes changed the output")
        for file, function in arguments.edit:
            path = projects[0] / file
            path.write_text(with_statement(path.read_text(encoding="utf-8"), function), encoding="utf-8")
            edited = bench.measure("dllint, one function edited", check, projects)
            bench.measure("ruff", RUFF, projects)
        if arguments.edit and edited != [bench.run((*check, "--no-cache"), projects[0])[1]]:
            sys.exit("after the edits, the cache changed the output")
        if arguments.copies:
            for number in range(arguments.copies):
                copy(arguments.folders[0], scratch / "copies" / f"copy{number}")
            bench.measure(f"dllint, cold, {arguments.copies} copies", check, [scratch / "copies"])
        bench.report()


if __name__ == "__main__":
    main()
