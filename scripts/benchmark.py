#!/usr/bin/env python3
"""Measures dllint's CPU time and peak memory on a copy of a project, beside ruff and other linters. Needs Unix.

    python scripts/benchmark.py FOLDER --edit FILE

FILE is a file with a loader, from the project's root. It is edited in three ways between runs: a statement is added to
each of its functions, a comment at its top, and a function that nothing calls at its end. Rounds take turns, so that
every command meets the same load.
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
from pathlib import Path
from typing import NamedTuple

RUFF = ("ruff", "check", "--isolated", "--no-cache", "-q", ".")
DLLINT = (sys.executable, "-P", "-m", "dllint") if sys.version_info >= (3, 11) else ("dllint",)
PEERS = {"hotpath": ("hotpath", "analyze", "."), "torchfix": ("torchfix", ".")}


class Cost(NamedTuple):
    """Of a command and all its child processes. `megabytes` is the peak of the largest."""

    cpu: float
    wall: float
    megabytes: float
    output: bytes


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.costs: dict[str, list[Cost]] = defaultdict(list)
        # An installed package has its bytecode, so a checkout is given somewhere to keep its own.
        self._environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(self, command: tuple[str, ...], folder: Path, label: str | None = None) -> Cost:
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
            cost = Cost(usage.ru_utime + usage.ru_stime, wall, megabytes, output.read())
        if label:
            # A child's peak is never less than this process's size, which kept output would swell.
            self.costs[label].append(cost._replace(output=b""))
        return cost

    def dllint(self, folder: Path, label: str | None, *flags: str) -> bytes:
        return self.run((*DLLINT, "check", *flags), folder, label).output

    def report(self) -> None:
        ruff = statistics.median(cost.cpu for cost in self.costs["ruff"])
        print("| Run | CPU s | Range | Times ruff | Wall s | Peak MB |\n|---|--:|--:|--:|--:|--:|")
        for label, costs in self.costs.items():
            times = [cost.cpu for cost in costs]
            cpu, wall = statistics.median(times), statistics.median(cost.wall for cost in costs)
            spread = f"{min(times):.2f}-{max(times):.2f}" if len(times) > 1 else ""
            peak = max(cost.megabytes for cost in costs)
            print(f"| {label} | {cpu:.2f} | {spread} | {cpu / ruff:.2f} | {wall:.2f} | {peak:.0f} |")


def with_statements(text: str, number: int) -> str:
    """A new statement before the last of each function, so that the edit is sure to touch code that is analysed."""
    lines = text.split("\n")
    last = [node.body[-1] for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    for node in sorted(last, key=lambda node: -node.lineno):
        indent = lines[node.lineno - 1][: node.col_offset]
        if not indent.strip() and not hasattr(node, "decorator_list"):
            lines.insert(node.lineno - 1, f"{indent}edited = {number}")
    return "\n".join(lines)


def measure_edits(bench: Bench, project: Path, file: Path, number: int) -> None:
    original = file.read_bytes()
    edited = with_statements(original.decode(), number)
    commented = f"# Round {number}.\n{edited}"
    edits = {
        "dllint, code edited": edited,
        "dllint, comment edited": commented,
        "dllint, function added": f"{commented}\n\ndef not_yet_called():\n    return {number}\n",
    }
    for label, text in edits.items():
        file.write_bytes(text.encode())
        output = bench.dllint(project, label)
    if number == 0:
        require_same(output, bench.dllint(project, None, "--no-cache"), "the cache")
    file.write_bytes(original)


def require_same(one: bytes, other: bytes, cause: str) -> None:
    if one != other:
        sys.exit(f"{cause} changed the output")


def copy(source: Path, destination: Path) -> None:
    shutil.copytree(source, destination, symlinks=True, ignore=shutil.ignore_patterns(".git", ".dllint_cache"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--edit", metavar="FILE", help="also measure runs after edits to this file")
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many is shown")
    parser.add_argument("--copies", type=int, metavar="N", help="also measure a project of N copies, once")
    parser.add_argument("--jobs", type=int, metavar="N", help="also measure cold runs with N processes")
    parser.add_argument("--peer", choices=PEERS, action="append", default=[], help="also run this linter, once")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"no such folder: {arguments.folder}")
    if arguments.edit and not (arguments.folder / arguments.edit).is_file():
        parser.error(f"no such file in {arguments.folder}: {arguments.edit}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for program in ("ruff", *arguments.peer):
        if not shutil.which(program):
            parser.error(f"{program} is not on PATH")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        bench, project = Bench(scratch), scratch / "project"
        copy(arguments.folder, project)
        expected = bench.dllint(project, None)
        for _ in range(arguments.rounds):
            bench.run(RUFF, project, "ruff")
            require_same(expected, bench.dllint(project, "dllint, cold", "--no-cache", "--jobs", "1"), "the cache")
            if arguments.jobs:
                flags = ("--no-cache", "--jobs", str(arguments.jobs))
                require_same(expected, bench.dllint(project, f"dllint, cold, {arguments.jobs} jobs", *flags), "--jobs")
            bench.run(RUFF, project, "ruff")
            require_same(expected, bench.dllint(project, "dllint, nothing changed"), "the cache")
        for number in range(arguments.rounds if arguments.edit else 0):
            measure_edits(bench, project, project / arguments.edit, number)
            bench.run(RUFF, project, "ruff")
        if arguments.copies:
            for number in range(arguments.copies):
                copy(arguments.folder, scratch / "copies" / f"copy{number}")
            bench.dllint(scratch / "copies", f"dllint, cold, {arguments.copies} copies", "--no-cache", "--jobs", "1")
        for peer in arguments.peer:
            bench.run(PEERS[peer], project, peer)
        bench.report()


if __name__ == "__main__":
    main()
