#!/usr/bin/env python3
"""Times the language server from a change in a buffer to that buffer's diagnostics.

    python scripts/benchmark_lsp.py PROJECT FILE:FUNCTION... [--statement CODE]

It starts `dllint lsp`, opens the files, and adds the statement to each function in turn. No file is written.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmark import with_statement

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

    def timed(self, uri: str, version: int) -> tuple[float, float]:
        """The seconds until this version of the file shows its final diagnostics, and until its analysis ends."""
        started, shown, since = time.perf_counter(), None, 0.0
        while True:
            message = self.receive()
            now, params = time.perf_counter() - started, message.get("params", {})
            if message.get("method") == "window/showMessage":
                raise SystemExit(params["message"])
            if message.get("id") == 0:
                return since, now
            if (params.get("uri"), params.get("version")) != (uri, version):
                continue
            if shown is None:
                # A request is answered only from a finished analysis.
                place = {"textDocument": {"uri": uri}, "position": {"line": 0, "character": 0}}
                self.send("textDocument/hover", place, id=0)
            if (found := sorted(json.dumps([it["code"], it["range"]]) for it in params["diagnostics"])) != shown:
                shown, since = found, now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("edits", nargs="+", metavar="FILE:FUNCTION", help="FILE is a path from the project's root")
    parser.add_argument("--statement", default="edited = 1", metavar="CODE")
    arguments = parser.parse_args()
    root = arguments.project.resolve()
    edits = [(root / edit.partition(":")[0], edit.partition(":")[2]) for edit in arguments.edits]
    texts = {path: path.read_text(encoding="utf-8") for path, _ in edits}
    for path, function in edits:
        if not with_statement(texts[path], function):
            parser.error(f"no function `{function}` in {path}")

    client = Client()
    client.send("initialize", {"capabilities": {}, "processId": None, "rootUri": root.as_uri()}, id=1)
    client.receive()
    client.send("initialized", {})
    for path, text in texts.items():
        opened = {"uri": path.as_uri(), "languageId": "python", "version": 0, "text": text}
        client.send("textDocument/didOpen", {"textDocument": opened})
    print(f"the first analysis ends after {client.timed(path.as_uri(), 0)[1]:.1f} s")

    times = []
    for version, (path, function) in enumerate(edits, 1):
        texts[path] = with_statement(texts[path], function, arguments.statement)
        document = {"uri": path.as_uri(), "version": version}
        client.send("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": texts[path]}]})
        times.append([seconds - DEBOUNCE_SECONDS for seconds in client.timed(path.as_uri(), version)])
    client.send("shutdown", None, id=2)
    client.send("exit", None)
    client.server.communicate()

    for label, found in zip(("final diagnostics", "the analysis ends"), zip(*times, strict=True), strict=True):
        print(f"{label}: median {statistics.median(found):.1f} s, from {min(found):.1f} to {max(found):.1f} s")


if __name__ == "__main__":
    main()
