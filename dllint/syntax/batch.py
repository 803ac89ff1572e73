"""Summarises many files over several processes."""

from __future__ import annotations

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dllint import lean_libcst
from dllint.project.source import Source, UnreadableFile
from dllint.syntax.summary import Summary

# Isolated, so that nothing is imported from the working folder, which holds the user's code.
_CHILD = ("-I", "-c", "import sys; sys.path[:] = sys.argv[1:]; from dllint.syntax.batch import serve; serve()")


def summarise_all(sources: list[Source], processes: int) -> dict[str, Summary]:
    """Leaves out a file that is unreadable, or whose process died."""
    by_size = sorted(sources, key=lambda source: len(source.text))
    own, *shares = (by_size[first::processes] for first in range(processes))
    with ThreadPoolExecutor(len(shares)) as pool:
        answers = pool.map(_ask_child, shares)
        summaries = {source.file: _attempt(source) for source in own}
        for share, answer in zip(shares, answers, strict=True):
            for source, data in zip(share, answer.split(b"\0"), strict=False):
                summaries[source.file] = Summary.decode(source, data)
    return {file: summary for file, summary in summaries.items() if summary}


def _attempt(source: Source) -> Summary | None:
    with suppress(UnreadableFile):
        return Summary.parse(source)
    return None


def _ask_child(sources: list[Source]) -> bytes:
    request = json.dumps([source.text for source in sources], ensure_ascii=False).encode(errors="surrogatepass")
    command = [sys.executable, *_CHILD, *filter(None, sys.path)]
    try:
        return subprocess.run(command, input=request, capture_output=True, check=False).stdout
    except OSError:
        return b""


def serve() -> None:
    lean_libcst.allow()
    for text in json.loads(sys.stdin.buffer.read()):
        summary = _attempt(Source("", text))
        sys.stdout.buffer.write((summary.encode() if summary else b"") + b"\0")
