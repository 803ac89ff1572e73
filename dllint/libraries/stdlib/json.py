"""JSON and TOML. Most JSON files hold samples, so one counts as a config only where that is plain."""

from __future__ import annotations

import re

from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import Args, Value, objects, usual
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
    text = _rebuilt_from(args.get(0)) or args.get(0)
    return _config(world, args.replacing([text]), ".json") if config_choices.path_of(text) != text else ()


def _rebuilt_from(text: Value) -> Value:
    """The one file's text that it is put together from, as when a program drops the comments from each line."""
    is_joined = any(not it.name.strip("*\n") for it in objects(text, "str"))
    reads = {it.origin for it in ancestry(text) if it.origin and it.kind in ("text", "lines")} if is_joined else set()
    return tuple(reads) if len(reads) == 1 else ()


registry.function("tomllib.load tomli.load toml.load tomllib.loads tomli.loads toml.loads")(
    lambda world, name, args: _config(world, args, ".toml")
)
describe.converts("records", "json.loads ujson.loads orjson.loads")
