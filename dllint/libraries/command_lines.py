"""Libraries that call a function with arguments from the command line."""

from __future__ import annotations

from dllint.libraries import registry
from dllint.simulation import launching

registry.function("fire.Fire absl.app.run typer.run tyro.cli")(launching.call_openly)
