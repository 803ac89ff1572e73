"""`dllint explain`."""

from __future__ import annotations

import contextlib
import sys
import zlib
from functools import partial
from pathlib import Path

import click

from dllint.cli.console import complain
from dllint.engine.stack import run_deep
from dllint.explain import causes, render
from dllint.explain.code import examine
from dllint.explain.reading import blocks
from dllint.explain.scan import Evidence, scan
from dllint.project.errors import UsageError
from dllint.project.roots import find_root
from dllint.report.terminal import Paint, wants_colour


@click.command(short_help="Name the cause of a crash, from its log.")
@click.argument("log", metavar="LOG|-")
@click.option("--output-format", type=click.Choice(["full", "json"]), default="full", show_default=True)
@click.pass_context
def explain(context: click.Context, log: str, output_format: str) -> None:
    """Name the cause of a DataLoader failure from its log, and give the remedy. - is standard input.

    Inside a project, it also shows the lines that the log names and the findings that match, and leaves out causes
    that the code rules out. Exits with 0 where it finds a cause, and 1 where not.
    """
    evidence = _read(log)
    explanation = causes.explain(evidence, _code(evidence))
    if output_format == "json":
        click.echo(render.as_json(explanation), nl=False)
        if not explanation.causes:
            click.echo(render.NO_CAUSE, err=True)
    else:
        click.echo(render.full(explanation, Paint(wants_colour(sys.stdout))), nl=False, color=True)
    context.exit(0 if explanation.causes else 1)


def _read(log: str) -> Evidence:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if log == "-" else open(log, "rb") as stream:
            return scan(blocks(stream))
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {log}: {getattr(error, 'strerror', None) or error}") from error


def _project() -> Path | None:
    """The project around the working folder. A home folder is none, and would take long to lint."""
    here = Path.cwd()
    too_wide = (Path.home(), Path(here.anchor))
    if (root := find_root(here)) is not None and root not in too_wide:
        return root
    has_code = here not in too_wide and any(next(here.glob(each), None) for each in ("*.py", "*.ipynb", "*/*.py"))
    return here if has_code else None


def _code(evidence: Evidence) -> causes.Code | None:
    try:
        if not evidence.matches or (project := _project()) is None:
            return None
        code = run_deep(partial(examine, project, evidence, causes.rules_in_question(evidence)))
    except (UsageError, OSError) as error:
        complain("warning", f"the project was not checked: {error}")
        return None
    if code.has_faults:
        complain("warning", "the check of the project is incomplete; `dllint check` says why")
    return code
