"""`runpy`, as programs use it to read a config that is written in Python."""

from __future__ import annotations

from dllint.interpreter.values import Args, Value
from dllint.libraries import registry
from dllint.simulation import config_choices, knowledge, python_configs
from dllint.simulation.world import World

knowledge.DYNAMIC_CALLERS.add("runpy.run_path")


@registry.function("runpy.run_path")
def _run_path(world: World, name: str, args: Args) -> Value:
    if "run_name" in args.keywords:
        return ()
    file = config_choices.choose_file(world, args.get(0, "path_name"), (".py",), args.site)
    return python_configs.load(world, file, args.site, "") if isinstance(file, str) else file
