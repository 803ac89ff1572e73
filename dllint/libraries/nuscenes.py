"""The nuScenes devkit, whose `NuScenes` reads every table of the data set into lists of dicts."""

from __future__ import annotations

from dllint.interpreter.values import Args, Value, constants, with_defaults
from dllint.libraries import describe, registry
from dllint.libraries.describe import gives
from dllint.simulation import contents
from dllint.simulation.knowledge import Data
from dllint.simulation.world import World

# The default, which has ten scenes.
_SMALL_VERSION = "v1.0-mini"
_GIVES = gives("records", "get get_sample_data get_boxes get_box")

describe.data("nuscenes", Data("all the tables of nuScenes", True, _GIVES, is_whole_index=True))


@registry.function("nuscenes.*.NuScenes")
def _load(world: World, name: str, args: Args) -> Value:
    version = args.get(0, "version")
    is_small = constants(with_defaults(version)) == [_SMALL_VERSION] * len(version) and not args.more_keywords
    return world.m.unknown() if is_small else contents.read(world, "nuscenes", name, args.replacing([], {}))
