"""`dllint rule`."""

from __future__ import annotations

import sys

import click

from dllint.engine.selection import codes_of, named_rule, unknown_rule
from dllint.project.errors import UsageError
from dllint.registry import all_rules
from dllint.report.rule_page import for_terminal, markdown
from dllint.report.terminal import Paint, wants_colour


@click.command()
@click.argument("selector", metavar="[CODE|NAME]", default="ALL")
def rule(selector: str) -> None:
    """Print one rule's page, or list the rules."""
    if named := named_rule(selector):
        page = for_terminal(named, Paint(wants_colour(sys.stdout))) if sys.stdout.isatty() else markdown(named)
        click.echo(page, nl=False, color=True)
        return
    codes = codes_of(selector)
    if not (rules := [one for one in all_rules() if one.code in codes]):
        raise UsageError(unknown_rule(selector))
    longest = max(len(one.name) for one in rules)
    for one in rules:
        click.echo(f"{one.code}  {one.name:<{longest}}  {one.summary()}")
