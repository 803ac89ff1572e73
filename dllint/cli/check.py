"""`dllint check`."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from typing import Any, NamedTuple, TextIO

import click

from dllint.cli.console import complain
from dllint.cli.options import check_format, execute, report_faults, shared_options, shared_request, split
from dllint.cli.output_files import check_baseline_path, check_report_path, save
from dllint.engine.baseline import baseline_text
from dllint.engine.request import Request
from dllint.engine.results import Result
from dllint.engine.run import files_to_check
from dllint.project.errors import UsageError
from dllint.report import summary, text
from dllint.report.terminal import Paint, printable, wants_colour

FORMATS = ("full", "concise", "json", "sarif", "github", "gitlab", "junit")
_TEXT_FORMATS = ("full", "concise")
_UNNAMED_STDIN = "<stdin>.py"
_CONFLICTS = {
    "write_baseline": ("baseline", "diff", "add_noqa"),
    "add_noqa": ("fix", "stdin_filename"),
    "upgrade_from": ("fix", "diff", "add_noqa", "write_baseline"),
}


class Flags(NamedTuple):
    paths: tuple[str, ...]
    fix: bool
    unsafe_fixes: bool
    unfixable: tuple[str, ...]
    diff: bool
    show_fixes: bool
    add_noqa: bool
    output_format: str
    output_file: str | None
    statistics: bool
    show_files: bool
    baseline: str | None
    write_baseline: str | None
    upgrade_from: str | None
    fail_on: str | None
    exit_zero: bool
    stdin_filename: str | None
    quiet: bool
    verbose: bool

    @property
    def reads_stdin(self) -> bool:
        return self.stdin_filename is not None or "-" in self.paths

    @property
    def shows_summary(self) -> bool:
        if self.quiet or self.diff or self.add_noqa or self.write_baseline is not None:
            return False
        return self.output_format in _TEXT_FORMATS or sys.stderr.isatty()

    @property
    def shows_fixes(self) -> bool:
        is_brief = self.output_format in ("concise", "gitlab") and not self.statistics and not self.shows_summary
        return not is_brief and self.write_baseline is None


@click.command(short_help="Check files and folders (the default command).")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--fix", is_flag=True, help="Apply the safe fixes.")
@click.option("--unsafe-fixes", is_flag=True, help="Include the fixes that may change what a program computes.")
@click.option("--unfixable", metavar="RULES", multiple=True, help="Never fix these rules.")
@click.option("--diff", is_flag=True, help="Print the fixes as a diff, and change no file.")
@click.option("--show-fixes", is_flag=True, help="List what was fixed in each file.")
@click.option("--add-noqa", is_flag=True, help="Silence the present findings with `# noqa` comments.")
@click.option("--output-format", metavar="FORMAT", default="full", help=f"One of {', '.join(FORMATS)}.")
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to a file.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule, instead of listing them.")
@click.option("--show-files", is_flag=True, help="List the files that would be checked, and check nothing.")
@click.option("--baseline", metavar="FILE", help="Report only the findings that are not in this baseline.")
@click.option("--write-baseline", metavar="FILE", help="Accept the present findings, by writing them to a baseline.")
@click.option("--upgrade-from", metavar="VERSION", help="Report only what does not already fail on this Python.")
@click.option("--fail-on", metavar="SEVERITY", help="The least of error, warning (the default) and note that fails.")
@click.option("-e", "--exit-zero", is_flag=True, help="Exit with 0 even where findings remain.")
@click.option("--stdin-filename", metavar="PATH", help="Read standard input as the file at this path.")
@shared_options
@click.pass_context
def check(context: click.Context, /, **options: Any) -> None:
    """Check files and folders. PATH is the working folder by default, and - is standard input.

    Imports and callers are followed through the whole project. Exits with 0 where nothing above a note remains, 1 where
    errors or warnings do, and 2 for bad usage, bad settings or an internal fault.
    """
    flags = Flags(*(options[name] for name in Flags._fields))
    _validate(flags)
    request = _request(flags, shared_request(options))
    if flags.show_files:
        _show_files(request)
        return
    result = execute(request, options)
    if flags.diff:
        _show_diff(flags, result)
    elif flags.add_noqa:
        _tell(flags, summary.noqa_added(result), sys.stderr)
    elif flags.fix and request.stdin is not None:
        click.echo(result.changes[0].after if result.changes else request.stdin, nl=False)
        _report(flags, replace(result, changes=[]), sys.stderr)
    elif flags.write_baseline is None:
        _report(flags, result, sys.stdout)
    if flags.write_baseline is not None and not result.faults:
        _write_baseline(flags, flags.write_baseline, result)
    report_faults(result)
    context.exit(_status(flags, result))


def _validate(flags: Flags) -> None:
    check_format(flags.output_format, FORMATS)
    if flags.statistics and flags.output_format not in (*_TEXT_FORMATS, "json"):
        raise UsageError(f"--statistics has no {flags.output_format} form")
    given = [name for name, value in flags._asdict().items() if value not in (None, False)]
    for name in given:
        for other in _CONFLICTS.get(name, ()):
            if other in given:
                raise UsageError(f"--{name} cannot be combined with --{other}".replace("_", "-"))
    if flags.reads_stdin and flags.add_noqa:
        raise UsageError("--add-noqa cannot be combined with standard input")
    if flags.reads_stdin and (others := [path for path in flags.paths if path not in ("-", flags.stdin_filename)]):
        raise UsageError(f"standard input cannot be checked together with {others[0]}")
    if flags.output_file is not None:
        check_report_path(flags.output_file, flags.paths)
    if flags.write_baseline is not None:
        check_baseline_path(flags.write_baseline, flags.paths)


def _request(flags: Flags, shared: Request) -> Request:
    baseline = flags.baseline if flags.write_baseline is None else ""
    return replace(
        shared,
        paths=[flags.stdin_filename or _UNNAMED_STDIN] if flags.reads_stdin else shared.paths,
        stdin=sys.stdin.buffer.read() if flags.reads_stdin else None,
        overrides=replace(shared.overrides, unfixable=split(flags.unfixable), baseline=baseline, fail_on=flags.fail_on),
        upgrade_from=flags.upgrade_from,
        fix=flags.fix or (flags.diff and not flags.add_noqa),
        unsafe=flags.unsafe_fixes,
        add_noqa=flags.add_noqa,
        loaders=flags.shows_summary,
        offers=flags.shows_fixes,
        write=not flags.reads_stdin and not flags.diff,
    )


def _show_files(request: Request) -> None:
    warnings: list[str] = []
    for path in files_to_check(request, warnings):
        click.echo(printable(path))
    for warning in warnings:
        complain("warning", warning)


def _tell(flags: Flags, message: str, stream: TextIO) -> None:
    if not flags.quiet:
        click.echo(message, stream, nl=False, color=True)


def _report(flags: Flags, result: Result, stream: TextIO) -> None:
    report = _render(flags, result, Paint(flags.output_file is None and wants_colour(stream)))
    if flags.output_file is None:
        click.echo(report, stream, nl=False, color=True)
    else:
        save(flags.output_file, report.encode("utf-8", "backslashreplace"))
    is_text = flags.output_format in _TEXT_FORMATS
    if flags.output_file is not None or not is_text:
        stream = sys.stderr
    _tell(flags, summary.changed_files(result, show_fixes=flags.show_fixes), stream)
    if flags.shows_summary:
        paint = Paint(wants_colour(stream))
        _tell(flags, summary.summary(result, paint, fixing=flags.fix, unsafe=flags.unsafe_fixes), stream)


def _render(flags: Flags, result: Result, paint: Paint) -> str:
    findings, form = result.findings, flags.output_format
    if form in _TEXT_FORMATS and flags.statistics:
        return text.statistics(findings, paint)
    if form in _TEXT_FORMATS:
        return text.full(findings, paint, verbose=flags.verbose) if form == "full" else text.concise(findings, paint)
    if form == "sarif":
        from dllint.report.sarif import sarif

        return sarif(findings, result.faults)
    if form == "junit":
        from dllint.report.junit import junit

        return junit(findings, result.faults)
    from dllint.report import machine

    if flags.statistics:
        return machine.statistics_as_json(findings)
    return {"json": machine.as_json, "github": machine.github, "gitlab": machine.gitlab}[form](findings)


def _show_diff(flags: Flags, result: Result) -> None:
    from dllint.report.diff import diff, for_terminal

    patch = diff(result.changes)
    if flags.output_file is not None:
        save(flags.output_file, patch)
    elif sys.stdout.isatty():
        click.echo(for_terminal(patch, Paint(wants_colour(sys.stdout))), nl=False, color=True)
    else:
        click.echo(patch, nl=False)
    _tell(flags, summary.would_change(result, "silence" if flags.add_noqa else "fix", flags.unsafe_fixes), sys.stderr)


def _write_baseline(flags: Flags, path: str, result: Result) -> None:
    save(path, baseline_text(result.findings, os.path.dirname(os.path.abspath(path))).encode())
    stream = sys.stdout if flags.output_format in _TEXT_FORMATS and not flags.reads_stdin else sys.stderr
    if not flags.reads_stdin:
        _tell(flags, summary.changed_files(result, show_fixes=flags.show_fixes), stream)
    _tell(flags, f"Wrote {text.counted(len(result.findings), 'finding')} to {printable(path)}.\n", stream)


def _status(flags: Flags, result: Result) -> int:
    if result.faults:
        return 2
    if flags.exit_zero or flags.write_baseline is not None:
        return 0
    return int(bool(result.changes) if flags.diff else any(finding._fails_check for finding in result.findings))
