"""`dllint check`."""

from __future__ import annotations

import gc
import os
import sys
from dataclasses import dataclass
from typing import Any, TextIO

import click

from dllint.cli.console import complain, progress
from dllint.engine.baseline import Baseline
from dllint.engine.configuration import Overrides
from dllint.engine.request import Request
from dllint.engine.results import Result
from dllint.engine.run import run
from dllint.project.disk import reason, write_file
from dllint.project.errors import UsageError, suggestion
from dllint.report import machine, text
from dllint.report.terminal import Paint, printable, wants_colour

FORMATS = ("full", "concise", "json", "sarif", "github")
_UNNAMED_STDIN = "<stdin>.py"


@dataclass(frozen=True)
class Flags:
    paths: tuple[str, ...]
    fix: bool
    unsafe_fixes: bool
    diff: bool
    select: tuple[str, ...]
    ignore: tuple[str, ...]
    exclude: tuple[str, ...]
    start_method: tuple[str, ...]
    platform: tuple[str, ...]
    target_version: tuple[str, ...]
    assume_workers: bool
    output_format: str
    output_file: str | None
    statistics: bool
    baseline: str | None
    write_baseline: str | None
    stdin_filename: str | None
    config: tuple[str, ...]
    no_cache: bool
    jobs: int | None
    exit_zero: bool

    @property
    def reads_stdin(self) -> bool:
        return self.stdin_filename is not None or "-" in self.paths


@click.command(short_help="Check files and folders (the default command).")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@click.option("--unsafe-fixes", is_flag=True, help="Include the fixes that may change what a program computes.")
@click.option("--diff", is_flag=True, help="Print the fixes as a diff, and change no file.")
@click.option("--select", metavar="RULES", multiple=True, help="Run only these rules: codes, prefixes or names.")
@click.option("--ignore", metavar="RULES", multiple=True, help="Leave out these rules.")
@click.option("--exclude", metavar="PATTERNS", multiple=True, help="Neither report nor edit these paths.")
@click.option("--start-method", metavar="METHODS", multiple=True, help="Assume only these of fork, spawn, forkserver.")
@click.option("--platform", metavar="PLATFORMS", multiple=True, help="Where the code must run: linux, macos, windows.")
@click.option("--target-version", metavar="VERSIONS", multiple=True, help="The Pythons that it must run on, as py313.")
@click.option("--assume-workers", is_flag=True, help="Treat loaders that are pinned to 0 workers as if they had some.")
@click.option("--output-format", metavar="FORMAT", default="full", help=f"One of {', '.join(FORMATS)}.")
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to a file.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule, instead of listing them.")
@click.option("--baseline", metavar="FILE", help="Report only the findings that are not in this baseline.")
@click.option("--write-baseline", metavar="FILE", help="Accept the present findings, by writing them to a baseline.")
@click.option("--stdin-filename", metavar="PATH", help="Read standard input as the file at this path.")
@click.option("--config", metavar="FILE|SETTING", multiple=True, help="A settings file, or one line of TOML.")
@click.option("-n", "--no-cache", is_flag=True, help="Neither read nor write the cache.")
@click.option("-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Use at most N processes.")
@click.option("-e", "--exit-zero", is_flag=True, help="Exit with 0 even where findings remain.")
@click.pass_context
def check(context: click.Context, /, **options: Any) -> None:
    """Check files and folders. PATH is the working folder by default, and - is standard input.

    Imports and callers are followed through the whole project. Exits with 0 where nothing above a note remains, 1 where
    errors or warnings do, and 2 for bad usage, bad settings or an internal fault.
    """
    flags = Flags(**options)
    _validate(flags)
    stdin = sys.stdin.buffer.read() if flags.reads_stdin else None
    result = _run(flags, stdin)
    for warning in result.warnings:
        complain("warning", warning)
    if not result.files_checked:
        complain("warning", "no Python files or notebooks were found, other than those ignored or excluded")
    if flags.diff:
        _show_diff(flags, result)
    elif flags.fix and stdin is not None:
        click.echo(result.changes[0].after if result.changes else stdin, nl=False)
        _report(flags, result, sys.stderr)
    elif flags.write_baseline is None:
        _report(flags, result, sys.stdout)
    if flags.write_baseline is not None and not result.faults:
        Baseline(flags.write_baseline).write(result.findings)
        written = f"Wrote {text.counted(len(result.findings), 'finding')} to {printable(flags.write_baseline)}."
        click.echo(written, err=flags.output_format not in ("full", "concise") or stdin is not None)
    for fault in result.faults:
        complain("error", text.fault_line(fault))
    if result.faults:
        complain("note", "this is a bug in dllint, and the rest was checked; DLLINT_TRACEBACK=1 shows where it is")
    context.exit(_status(flags, result))


def _validate(flags: Flags) -> None:
    if flags.output_format not in FORMATS:
        hint = suggestion(flags.output_format, FORMATS) or f"; choose from {', '.join(FORMATS)}"
        raise UsageError(f"--output-format: unknown format `{flags.output_format}`{hint}")
    if flags.statistics and flags.output_format in ("sarif", "github"):
        raise UsageError(f"--statistics has no {flags.output_format} form")
    if flags.write_baseline is not None and (flags.baseline is not None or flags.diff):
        raise UsageError(f"--write-baseline cannot be combined with {'--diff' if flags.diff else '--baseline'}")
    if flags.reads_stdin and (others := [path for path in flags.paths if path not in ("-", flags.stdin_filename)]):
        raise UsageError(f"standard input cannot be checked together with {others[0]}")


def _run(flags: Flags, stdin: bytes | None) -> Result:
    overrides = Overrides(
        select=_split(flags.select) if flags.select else None,
        ignore=_split(flags.ignore),
        exclude=_split(flags.exclude) if flags.exclude else None,
        start_methods=_split(flags.start_method) if flags.start_method else None,
        platforms=_split(flags.platform) if flags.platform else None,
        target_versions=_split(flags.target_version) if flags.target_version else None,
        assume_workers=flags.assume_workers or None,
        config=flags.config,
    )
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with progress() as report:
        request = Request(
            paths=(flags.paths or ["."]) if stdin is None else [flags.stdin_filename or _UNNAMED_STDIN],
            stdin=stdin,
            overrides=overrides,
            baseline=None if flags.baseline is None else Baseline.read(flags.baseline),
            fix=flags.fix or flags.diff,
            unsafe=flags.unsafe_fixes,
            write=stdin is None and not flags.diff,
            cache=not flags.no_cache,
            jobs=flags.jobs or cores or 1,
            progress=report,
        )
        # The process is about to end, so sweeping up after the analysis would be time wasted.
        gc.disable()
        try:
            return run(request)
        finally:
            gc.freeze()
            gc.enable()


def _split(values: tuple[str, ...]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def _report(flags: Flags, result: Result, stream: TextIO) -> None:
    paint = Paint(flags.output_file is None and wants_colour(stream))
    report = _render(flags, result, paint)
    if flags.output_file is None:
        click.echo(report, stream, nl=False, color=True)
    else:
        _save(flags.output_file, report.encode("utf-8", "backslashreplace"))
    if flags.output_file is not None or flags.output_format not in ("full", "concise"):
        stream = sys.stderr
    if stream is not sys.stderr or flags.output_format in ("full", "concise") or sys.stderr.isatty():
        summary = text.summary(result, Paint(wants_colour(stream)), fixing=flags.fix, unsafe=flags.unsafe_fixes)
        click.echo(summary, stream, nl=False, color=True)


def _render(flags: Flags, result: Result, paint: Paint) -> str:
    findings = result.findings
    if flags.output_format == "sarif":
        from dllint.report.sarif import sarif

        return sarif(findings, result.faults)
    if flags.output_format == "github":
        return machine.github(findings)
    if flags.output_format == "json":
        return machine.statistics_as_json(findings) if flags.statistics else machine.as_json(findings)
    if flags.statistics:
        return text.statistics(findings, paint)
    return text.full(findings, paint) if flags.output_format == "full" else text.concise(findings, paint)


def _show_diff(flags: Flags, result: Result) -> None:
    from dllint.report.diff import diff, for_terminal

    patch = diff(result.changes)
    if flags.output_file is not None:
        _save(flags.output_file, patch)
    elif sys.stdout.isatty():
        click.echo(for_terminal(patch, Paint(wants_colour(sys.stdout))), nl=False, color=True)
    else:
        click.echo(patch, nl=False)
    fixed = f"Would fix {text.counted(len(result.fixed), 'finding')} in {text.counted(len(result.changes), 'file')}."
    more = text.fix_offer(result.findings, fixing=True, unsafe=flags.unsafe_fixes)
    click.echo(f"{fixed if result.fixed else 'Nothing would be fixed.'} {more}".rstrip(), err=True)


def _save(path: str, content: bytes) -> None:
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        write_file(path, content)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {reason(error)}") from None


def _status(flags: Flags, result: Result) -> int:
    if result.faults:
        return 2
    if flags.exit_zero or flags.write_baseline is not None:
        return 0
    return int(bool(result.changes) if flags.diff else any(finding.severity != "note" for finding in result.findings))
