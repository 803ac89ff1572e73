"""JSON and TOML. Most JSON files hold samples, so one counts as a config only where that is plain."""

from __future__ import annotations

import re

from dllint.interpreter.values import Args, Value, usual
from dllint.libraries import describe, registry
from dllint.simulation import config_choices, config_values, contents
from dllint.simulation.world import World

_CONFIG_FLAG = re.compile(r"(?i)conf|cfg|setting|param|hps|\bopt|^-c$")


def _config(world: World, args: Args, suffix: str) -> Value:
    path = config_choices.path_of(args.get(0, "fp", "s", "f"))
    if config_choices.is_in_dataset(world):
        return ()
    is_asked_for = suffix == ".toml" or _CONFIG_FLAG.search(config_choices.origin_of(path))
    if not is_asked_for:
        default = usual(path)
        path = (default,) if default else path
        if not config_choices.is_small(world, path, args.site):
            return ()
    file = config_choices.choose_file(world, path, (suffix,), args.site)
    return config_values.from_file(world, file, args.site)


@registry.function("json.load ujson.load json5.load commentjson.load")
def _load(world: World, name: str, args: Args) -> Value:
    return _config(world, args, ".json") or contents.read(world, "records", name, args)


@registry.function("json.loads ujson.loads orjson.loads json5.loads")
def _load_text(world: World, name: str, args: Args) -> Value:
    path = config_choices.path_of_text(args.get(0))
    return _config(world, args.replacing([path]), ".json") if path != args.get(0) else ()


registry.function("tomllib.load tomli.load toml.load tomllib.loads tomli.loads toml.loads")(
    lambda world, name, args: _config(world, args, ".toml")
)
describe.converts("records", "json.loads ujson.loads orjson.loads")
