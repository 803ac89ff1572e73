"""`dllint loaders`."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any

import click

from dllint.cli.options import check_format, execute, report_faults, shared_options, shared_request
from dllint.report.loaders import ASCII, UNICODE, as_json, totals, trees
from dllint.report.terminal import Paint, wants_colour

FORMATS = ("full", "json")


@click.command(short_help="Show each loader, and what was not understood about it.")
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--output-format", metavar="FORMAT", default="full", help=f"One of {', '.join(FORMATS)}.")
@shared_options
@click.pass_context
def loaders(context: click.Context, /, **options: Any) -> None:
    """Show each loader that is built in these paths, or is sent something from them.

    It has its workers and where their count comes from, its start methods, what it sends, its findings, and the gaps
    in its check. Exits with 0 whatever it finds, and with 2 for bad usage, bad settings or an internal fault.
    """
    check_format(options["output_format"], FORMATS)
    result = execute(replace(shared_request(options), loaders=True, offers=False), options)
    found = result._loaders or []
    if options["output_format"] == "json":
        click.echo(as_json(found), nl=False)
    else:
        branches = UNICODE if "utf" in (sys.stdout.encoding or "").lower() else ASCII
        shown = trees(found, Paint(wants_colour(sys.stdout)), branches, verbose=options["verbose"])
        click.echo(shown + ("" if options["quiet"] else totals(found)), nl=False, color=True)
    report_faults(result)
    context.exit(2 if result.faults else 0)
