#!/usr/bin/env python3
"""Times the language server from a change in a buffer to that buffer's diagnostics.

    python scripts/benchmark_lsp.py PROJECT FILE

It starts `dllint lsp`, opens FILE, and sends changes that each add a statement in a new place. No file is written.
Where an analysis is slow, the first diagnostics are the earlier ones, moved, so both times are shown.
"""

from __future__ import annotations

import argparse
import ast
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from dllint.lsp.server import DEBOUNCE_SECONDS


class Client:
    def __init__(self) -> None:
        command = [sys.executable, "-m", "dllint", "lsp"]
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, method: str, params: object, **fields: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> dict:
        headers = {}
        while line := self.server.stdout.readline().strip():
            name, _, value = line.partition(b":")
            headers[name] = value
        if not headers:
            raise SystemExit("the server has ended")
        return json.loads(self.server.stdout.read(int(headers[b"Content-Length"])))

    def until(self, wanted: Callable[[dict], bool]) -> None:
        while not wanted(message := self.receive()):
            if message.get("method") == "window/showMessage":
                raise SystemExit(message["params"]["message"])

    def timed(self, method: str, params: dict) -> tuple[float, float]:
        """The ms until this version has diagnostics, and until its analysis ends."""
        document, started = params["textDocument"], time.perf_counter()

        def is_shown(message: dict) -> bool:
            found = message.get("params", {})
            return all(found.get(key) == document[key] for key in ("uri", "version"))

        self.send(method, params)
        self.until(is_shown)
        first = time.perf_counter()
        # A request is answered only from a finished analysis.
        place = {"textDocument": {"uri": document["uri"]}, "position": {"line": 0, "character": 0}}
        self.send("textDocument/hover", place, id=0)
        self.until(lambda message: message.get("id") == 0)
        return (first - started) * 1000, (time.perf_counter() - started) * 1000


def versions(text: str, count: int) -> list[str]:
    """The text with a new statement before one of its own, at places spread through the file."""
    lines = text.split("\n")
    kinds = (ast.Assign, ast.Return)
    found = [node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]
    places = sorted((node.lineno - 1, node.col_offset) for node in found)
    starts = [(row, lines[row][:column]) for row, column in places if not lines[row][:column].strip()]
    chosen = [starts[number * len(starts) // count] for number in range(count)]
    return [
        "\n".join([*lines[:row], f"{indent}typed_{number} = {number}", *lines[row:]])
        for number, (row, indent) in enumerate(chosen)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("file", help="a path from the project's root")
    parser.add_argument("--changes", type=int, default=10)
    arguments = parser.parse_args()
    root = arguments.project.resolve()
    uri, text = (root / arguments.file).as_uri(), (root / arguments.file).read_text(encoding="utf-8")

    client = Client()
    client.send("initialize", {"capabilities": {}, "processId": None, "rootUri": root.as_uri()}, id=1)
    client.receive()
    client.send("initialized", {})
    opened = {"uri": uri, "languageId": "python", "version": 0, "text": text}
    opening, _ = client.timed("textDocument/didOpen", {"textDocument": opened})
    numbers = itertools.count(1)

    def change(changed: str) -> list[float]:
        params = {"textDocument": {"uri": uri, "version": next(numbers)}, "contentChanges": [{"text": changed}]}
        return [ms - DEBOUNCE_SECONDS * 1000 for ms in client.timed("textDocument/didChange", params)]

    times = [change(changed) for changed in versions(text, arguments.changes)]
    client.send("shutdown", None, id=2)
    client.send("exit", None)
    client.server.communicate()

    first, final = zip(*times, strict=True)
    print(f"{arguments.file}, {len(text.splitlines())} lines: diagnostics {opening:.0f} ms after opening")
    for label, found in (("first diagnostics", first), ("analysis finished", final)):
        print(f"{label}, after the debounce: median {statistics.median(found):.0f} ms, slowest {max(found):.0f} ms")


if __name__ == "__main__":
    main()
