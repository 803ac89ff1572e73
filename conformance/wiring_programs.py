"""Reads the programs in `wirings/`, each of which wires a loader in one of the ways that projects do.

    === its name: the classes of parts.py whose lambdas reach workers
    $ a command that starts it; by default `train.py`
    --- the name of a file
    the text of that file

`run_wirings.py` checks the first line against the real libraries, and the test suite checks dllint against it.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).with_name("wirings")


class Wiring(NamedTuple):
    name: str
    sent: frozenset[str]
    commands: list[str]
    files: dict[str, str]


def wirings() -> list[Wiring]:
    shared = {"parts.py": (FOLDER / "parts.py").read_text(encoding="utf-8")}
    found = []
    for path in sorted(FOLDER.glob("*.txt")):
        for program in re.split(r"(?m)^=== ", path.read_text(encoding="utf-8"))[1:]:
            head, *parts = re.split(r"(?m)^--- (.*)\n", program)
            title, *commands = head.splitlines()
            name, _, sent = title.rpartition(":")
            files = shared | dict(zip(parts[::2], parts[1::2], strict=True))
            started = [command.removeprefix("$ ") for command in commands] or ["train.py"]
            found.append(Wiring(f"{path.stem}: {name}", frozenset(sent.split()), started, files))
    return found
