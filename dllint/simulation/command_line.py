"""The command line that a run's script is given: none at first, and then each that a launch file has for it."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import partial

from dllint.configs.catalogue import Catalogue
from dllint.configs.nodes import Node, Unresolved
from dllint.configs.text import Text
from dllint.configs.yaml_reader import read_yaml_value
from dllint.interpreter import calls
from dllint.interpreter.values import TRUE, Value
from dllint.simulation import config_values
from dllint.simulation.facts import Offer, Way
from dllint.simulation.world import World

_FLAG = re.compile(r"--?[A-Za-z_][\w.+-]*(?==|$)")


def arguments(world: World) -> tuple[Text, ...]:
    if world.run.kind != "script":
        return ()
    script = world.m.entry
    chosen = world.choose("command line", Offer(partial(_launches, script), Way(None), only_for_gaps=True))
    return world.catalogue.deployment.launches(script)[chosen].arguments if isinstance(chosen, int) else ()


def _launches(script: str, catalogue: Catalogue) -> list[Way]:
    launches = enumerate(catalogue.deployment.launches(script))
    by_text = {" ".join(word.value for word in launch.arguments): index for index, launch in launches}
    return [Way(index, text) for text, index in by_text.items() if text]


def is_flag(word: Text) -> bool:
    return _FLAG.match(word.value) is not None


def flags(words: Sequence[Text]) -> list[tuple[str, list[Text]]]:
    """Each flag with the words that follow it. Those before the first flag come under the empty name."""
    found: list[tuple[str, list[Text]]] = [("", [])]
    for word in words:
        if not (flag := _FLAG.match(word.value)):
            found[-1][1].append(word)
        elif flag.end() == len(word.value):
            found.append((flag[0], []))
        else:
            found += [(flag[0], [word.cut(flag.end() + 1)]), ("", [])]
    return found


def parsed(word: Text) -> Node:
    """A word as most libraries read one: a number, a truth value, a list, or else its text."""
    if not word.is_known:
        return Unresolved(word.span, "it is set as the launch script runs")
    return read_yaml_value(word.value, word.span)


def settings(words: Sequence[Text]) -> list[tuple[list[str], Node]]:
    """The words of the form `a.b=value`, each as its path and value."""
    found = ((word, re.match(r"([A-Za-z_][\w.]*)=", word.value)) for word in words)
    return [(key[1].split("."), parsed(word.cut(key.end()))) for word, key in found if key]


def keywords(world: World) -> dict[str, Value]:
    """The run's flags by their names in Python, each with its first word."""
    given: dict[str, Value] = {}
    for flag, words in flags(arguments(world)):
        key = flag.lstrip("-").replace("-", "_")
        if key and not words:
            given[key] = TRUE
        elif key and words[0].is_known:
            value = config_values.to_value(world, parsed(words[0]), config_values.site_of(words[0].span))
            given[key] = config_values.count(world, flag, value)
        elif key:
            given[key] = calls.option(world.m, flag, ())
    return given


def always_zero(world: World, names: Collection[str]) -> Text | None:
    """Where launch files set one of these flags and every one says 0: the first such word."""
    world.run.reads_configs = True
    launches = world.catalogue.deployment.launches(world.m.entry)
    given = [words[0] for launch in launches for flag, words in flags(launch.arguments) if flag in names and words]
    return given[0] if given and all(word.value == "0" for word in given) else None
