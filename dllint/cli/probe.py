"""`dllint probe`."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import signal
import sys
from collections.abc import Iterator

import click

from dllint.cli.console import complain, progress
from dllint.configs.resources import quantity
from dllint.engine.configuration import Overrides
from dllint.probe import report as probing
from dllint.probe.command import parse_command
from dllint.probe.protection.levels import LEVELS, available_levels
from dllint.probe.render import render
from dllint.project.span import Span
from dllint.report.terminal import Paint, printable, wants_colour


class _ProbeCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As with Python, all that follows `-m MODULE` belongs to the module."""
        valued = {name for param in self.params for name in param.opts if not getattr(param, "is_flag", False)}
        place = 0
        while place < len(args) and args[place].startswith("-") and args[place] not in ("-m", "--"):
            place += 2 if args[place] in valued else 1
        if args[place : place + 1] == ["-m"] and place + 1 < len(args):
            args = [*args[: place + 2], "--", *args[place + 2 :]]
        return super().parse_args(ctx, args)


def _bytes(context: click.Context, option: click.Parameter, written: str | None) -> int | None:
    if written is None:
        return None
    if (limit := quantity(written, Span("", 0, 0))) is None:
        raise click.BadParameter(f"`{written}` is not a size above zero, such as 64m, 32g or 8Gi")
    return limit.value


@click.command(
    cls=_ProbeCommand,
    context_settings={"allow_interspersed_args": False},
    short_help="Run a script and measure its loaders.",
)
@click.option("--python", metavar="EXE", help="The Python to run it with. It needs torch, but not dllint.")
@click.option("-m", "module", metavar="MODULE", help="Run a module in place of a script.")
@click.option(
    "--ranks", type=click.IntRange(min=1), metavar="N", help="Project for N training processes on this machine."
)
@click.option("--shm-size", metavar="SIZE", callback=_bytes, help="The target's /dev/shm, such as 64m.")
@click.option("--memory", metavar="SIZE", callback=_bytes, help="The target's memory, such as 32g.")
@click.option("--open-files", metavar="N", type=click.IntRange(min=1), help="The target's `ulimit -n`.")
@click.option(
    "--start-method", metavar="METHODS", multiple=True, help="The target's defaults: fork, spawn, forkserver."
)
@click.option("--platform", metavar="PLATFORMS", multiple=True, help="Where the code must run: linux, macos, windows.")
@click.option("--target-version", metavar="VERSIONS", multiple=True, help="The Pythons that it must run on, as py313.")
@click.option("--config", metavar="FILE|SETTING", multiple=True, help="A settings file, or one line of TOML.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="The longest wait for the script to reach a loader (600) or to make a batch (60).",
)
@click.option(
    "--allow-writes",
    multiple=True,
    type=click.Path(exists=True, file_okay=False),
    metavar="FOLDER",
    help="Let the script really change this folder, such as a cache of downloads. Repeatable.",
)
@click.option(
    "--protection",
    type=click.Choice(LEVELS),
    help="How your files are protected. The default is the first of these that the system allows.",
)
@click.option("--fix", is_flag=True, help="Apply the safe fixes to the culprits that the run shows, and probe again.")
@click.option("--unsafe-fixes", is_flag=True, help="Include the fixes that may change what a program computes.")
@click.option("--output-format", type=click.Choice(["full", "json"]), default="full", show_default=True)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="COMMAND...")
def probe(
    python: str | None,
    module: str | None,
    ranks: int | None,
    shm_size: int | None,
    memory: int | None,
    open_files: int | None,
    start_method: tuple[str, ...],
    platform: tuple[str, ...],
    target_version: tuple[str, ...],
    config: tuple[str, ...],
    timeout: float | None,
    allow_writes: tuple[str, ...],
    protection: str | None,
    fix: bool,
    unsafe_fixes: bool,
    output_format: str,
    arguments: tuple[str, ...],
) -> None:
    """Run COMMAND with real torch, and measure what its loaders need.

    COMMAND is a script with its arguments, a notebook, or a command such as `torchrun ...`, `accelerate launch ...`,
    `python -m ...` or `pytest ...`. Options come before it.

    This runs your code. What it writes goes to a scratch folder, and experiment trackers are turned off. The probe
    watches each loader for a few batches and then stops the script.

    The exit status is 1 when a failure is predicted, and 2 when the script could not be probed.
    """
    command = parse_command(arguments, module, python)
    if protection is not None and protection not in available_levels():
        raise click.UsageError(f"--protection {protection} needs Linux")
    options = probing.ProbeOptions(
        Overrides(
            start_methods=_listed(start_method),
            platforms=_listed(platform),
            target_versions=_listed(target_version),
            config=config,
        ),
        limits={"shm_size": shm_size, "memory": memory, "open_files": open_files},
        ranks=ranks,
        timeout=timeout,
        protections=[protection] if protection else available_levels(),
        writable=[os.path.realpath(folder) for folder in allow_writes],
    )
    with _ending_cleanly(), progress() as show:
        tell = show or (lambda step: None)
        if fix:
            from dllint.probe.fixing import probe_and_fix  # it loads the analysis

            report = probe_and_fix(command, options, unsafe_fixes, tell)
        else:
            report, _ = probing.probe(command, options, tell)
    if output_format == "json":
        click.echo(json.dumps(dataclasses.asdict(report), indent=2))
    elif text := render(report, Paint(wants_colour(sys.stdout))):
        click.echo(text, color=True)
    if report.error:
        message, *output = report.error.split("\n")
        complain("error", message)
        for line in output:
            click.echo(f"  | {printable(line)}", err=True)
    click.get_current_context().exit(1 if report.predicts_failure else 2 if report.error else 0)


def _listed(values: tuple[str, ...]) -> list[str] | None:
    return [word for value in values for word in value.replace(",", " ").split()] if values else None


@contextlib.contextmanager
def _ending_cleanly() -> Iterator[None]:
    """Treats a request to terminate as Ctrl-C, so that the script's processes are ended too."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
