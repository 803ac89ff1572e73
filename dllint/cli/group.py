"""Picks the subcommand, and turns whatever ends it into an exit status."""

from __future__ import annotations

import importlib
import io
import os
import sys
from contextlib import suppress

import click

from dllint.cli.console import complain
from dllint.project.disk import reason
from dllint.project.errors import UsageError, suggestion
from dllint.version import VERSION

# Each is the click command of that name in the module of that name, which is loaded only to run it.
COMMANDS = ("check", "loaders", "rule", "lsp", "explain", "probe")
_OWN_OPTIONS = ("-h", "--help", "-V", "--version")
_INTERRUPTED = 130
_PIPE_CLOSED = 141


class Dllint(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"dllint.cli.{cmd_name}"), cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else "."
        if first not in COMMANDS and first not in _OWN_OPTIONS:
            if (
                first.isalpha()
                and not os.path.lexists(first)
                and (hint := suggestion(first, [*COMMANDS, *os.listdir()]))
            ):
                raise UsageError(f"no such command, file or folder: {first}{hint}")
            args = ["check", *args]
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        check = self.get_command(ctx, "check")
        assert check is not None
        with formatter.section("Options of check"):
            formatter.write_dl(
                [
                    record
                    for option in check.params
                    if isinstance(option, click.Option) and (record := option.get_help_record(ctx))
                ]
            )
        click.Command.format_options(self, ctx, formatter)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            _abandon_output()
            ctx.exit(_PIPE_CLOSED)


@click.group(
    cls=Dllint,
    subcommand_metavar="[PATH]... | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, "-V", "--version", prog_name="dllint", message="%(prog)s %(version)s")
def dllint() -> None:
    """Find and repair PyTorch DataLoader worker bugs. With no command, `check` is run."""


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(_run(arguments))


def _run(arguments: list[str] | None) -> int:
    try:
        status = dllint.main(arguments, prog_name="dllint", standalone_mode=False)
        return status if isinstance(status, int) else 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except UsageError as error:
        complain("error", str(error))
    except OSError as error:
        complain("error", ": ".join(filter(None, [error.filename and str(error.filename), reason(error)])))
        _abandon_output()
    except Exception as error:
        if os.environ.get("DLLINT_TRACEBACK"):
            raise
        complain("error", f"internal fault: {type(error).__name__}: {error}; DLLINT_TRACEBACK=1 shows where")
    return 2


def _abandon_output() -> None:
    """Keeps Python from trying again, at exit, to write what could not be written."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
