"""What the commands write to the terminal besides their reports."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from dllint.report.terminal import Paint, printable, wants_colour

PROGRESS_AFTER_SECONDS = 2.0


def complain(severity: str, message: str) -> None:
    label = Paint(wants_colour(sys.stderr))(severity, f"{severity}:")
    click.echo(f"{label} {printable(message)}", err=True, color=True)


@contextmanager
def progress(*, wanted: bool = True) -> Iterator[Callable[[str], None] | None]:
    """On a terminal, a line that shows what a long run is doing and is gone when it ends."""
    if not wanted or not sys.stderr.isatty():
        yield None
        return
    started, done, doing = time.monotonic(), threading.Event(), ["reading the project"]

    def show() -> None:
        shown, wait = 0, PROGRESS_AFTER_SECONDS
        while not done.wait(wait):
            line = f"dllint: {time.monotonic() - started:.0f} s, {printable(doing[0])}"
            line = line[: shutil.get_terminal_size().columns - 1]
            sys.stderr.write(f"\r{line:<{shown}}")
            sys.stderr.flush()
            shown, wait = len(line), 0.1
        if shown:
            sys.stderr.write(f"\r{' ' * shown}\r")
            sys.stderr.flush()

    def report(step: str) -> None:
        doing[0] = step

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield report
    finally:
        done.set()
        thread.join()
