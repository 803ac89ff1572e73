"""Summarises files in other processes, ahead of their use."""

from __future__ import annotations

import json
import sys
import threading
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen

from dllint.project.source import Source, UnreadableFile
from dllint.syntax.summary import Summary

# Isolated, so that nothing is imported from the working folder, which holds the user's code.
_CHILD = ("-I", "-c", "import sys; sys.path[:] = sys.argv[1:]; from dllint.syntax.batch import serve; serve()")


class Batch:
    """The children begin with the files that are needed last, and stop when they meet the process that uses them.

    That process never waits: what a child has not delivered, for whatever reason, it parses itself.
    """

    def __init__(self, sources: list[Source], children: int) -> None:
        self._delivered: dict[str, tuple[Source, bytes]] = {}
        self._asked: set[str] = set()
        self._children: list[Popen[bytes]] = []
        self.readers: list[threading.Thread] = []
        command = [sys.executable, *_CHILD, *filter(None, sys.path)]
        for first in range(children):
            with suppress(OSError, RuntimeError):
                child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
                self._children.append(child)
                reader = threading.Thread(target=self._read, args=(child, sources[::-1][first::children]), daemon=True)
                reader.start()
                self.readers.append(reader)

    def take(self, file: str) -> Summary | None:
        self._asked.add(file)
        delivered = self._delivered.pop(file, None)
        return delivered and Summary.decode(*delivered)

    def close(self) -> None:
        for child in self._children:
            child.kill()
        for reader in self.readers:
            reader.join()

    def _read(self, child: Popen[bytes], sources: list[Source]) -> None:
        assert child.stdin is not None and child.stdout is not None
        request = json.dumps([source.text for source in sources], ensure_ascii=False)
        with suppress(OSError, ValueError), child:
            with child.stdin:
                child.stdin.write(request.encode(errors="surrogatepass"))
            for at, source in enumerate(sources):
                # One file may have been imported out of its turn, but not all that are left.
                if all(rest.file in self._asked for rest in sources[at:]):
                    child.kill()
                self._delivered[source.file] = source, child.stdout.read(int(child.stdout.readline()))


def serve() -> None:
    """Answers each text with a line that gives a length, and a summary of that length with every function in it."""
    for text in json.loads(sys.stdin.buffer.read()):
        data = b""
        with suppress(UnreadableFile, RecursionError):
            summary = Summary.parse(Source("", text))
            summary.parts.load_all()
            data = summary.encode()
        sys.stdout.buffer.write(b"%d\n%b" % (len(data), data))
        sys.stdout.buffer.flush()
