"""The options that `check` and `loaders` share, and running the engine with them."""

from __future__ import annotations

import gc
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import click

from dllint.cli.console import complain, progress
from dllint.engine.configuration import Overrides
from dllint.engine.request import Request
from dllint.engine.results import Result
from dllint.engine.run import run
from dllint.project.errors import UsageError, suggestion
from dllint.report.text import fault_line

Command = TypeVar("Command", bound=Callable[..., Any])


def _list_option(flag: str, metavar: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, metavar=metavar, multiple=True, help=help)


_SHARED = (
    _list_option("--select", "RULES", "Run only these rules: codes, prefixes or names."),
    _list_option("--ignore", "RULES", "Leave out these rules."),
    _list_option("--exclude", "PATTERNS", "Neither report nor edit these paths, in place of the setting."),
    _list_option("--extend-exclude", "PATTERNS", "The same, in addition to the setting."),
    _list_option("--platform", "PLATFORMS", "Where the code must run: linux, macos, windows."),
    _list_option("--target-version", "VERSIONS", "The Pythons that it must run on, such as py313,py314."),
    _list_option("--start-method", "METHODS", "Assume only these of fork, spawn, forkserver."),
    click.option("--assume-workers", is_flag=True, help="Treat loaders that are pinned to 0 workers as having some."),
    _list_option("--config", "FILE|SETTING", "A settings file, or one line of TOML."),
    click.option("-n", "--no-cache", is_flag=True, help="Neither read nor write the cache."),
    click.option(
        "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Analyse in at most N processes at once."
    ),
    click.option("-q", "--quiet", is_flag=True, help="Print the report, but no summary, warnings or progress."),
    click.option("-v", "--verbose", is_flag=True, help="Tell what is read and assumed, and show notes in full."),
)


def shared_options(command: Command) -> Command:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def shared_request(options: Mapping[str, Any]) -> Request:
    overrides = Overrides(
        select=split(options["select"]),
        ignore=split(options["ignore"]) or (),
        exclude=split(options["exclude"]),
        extend_exclude=split(options["extend_exclude"]) or (),
        start_methods=split(options["start_method"]),
        platforms=split(options["platform"]),
        target_versions=split(options["target_version"]),
        assume_workers=options["assume_workers"] or None,
        config=options["config"],
    )
    request = Request(
        options["paths"] or ["."], overrides=overrides, cache=not options["no_cache"], jobs=options["jobs"]
    )
    return replace(request, log=lambda message: complain("info", message)) if options["verbose"] else request


def split(values: tuple[str, ...]) -> list[str] | None:
    """None where the option was not given."""
    return [item.strip() for value in values for item in value.split(",") if item.strip()] if values else None


def check_format(name: str, formats: Collection[str]) -> None:
    if name not in formats:
        hint = suggestion(name, formats) or f"; choose from {', '.join(formats)}"
        raise UsageError(f"--output-format: unknown format `{name}`{hint}")


def execute(request: Request, options: Mapping[str, Any]) -> Result:
    """Shows progress meanwhile, and then the warnings."""
    with progress(wanted=not options["quiet"] and not options["verbose"]) as report:
        # The process is about to end, so sweeping up after the analysis would be time wasted.
        gc.disable()
        try:
            result = run(replace(request, progress=report))
        finally:
            gc.freeze()
            gc.enable()
    if not options["quiet"]:
        for warning in result.warnings:
            complain("warning", warning)
        if not result.files_checked and not result.findings:
            complain("warning", "no Python files or notebooks were found, other than those ignored or excluded")
    return result


def report_faults(result: Result) -> None:
    for fault in result.faults:
        complain("error", fault_line(fault))
    if result.faults:
        complain("note", "this is a bug in dllint, and the rest was checked; DLLINT_TRACEBACK=1 shows where it is")
