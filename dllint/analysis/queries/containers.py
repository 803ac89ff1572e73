"""The containers in which a loader's workers run."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.configs.containers.container import Container
from dllint.configs.launches import Launch
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n


class Hosted(NamedTuple):
    container: Container
    # None where people start the script themselves.
    launch: Launch | None
    loader: Loader


def with_default_shared_memory(program: Program) -> Iterator[Hosted]:
    """Each container that is left with its engine's /dev/shm, with one loader that has workers there."""
    loaders = [loader for loader, _ in program.working() if not loader.inferred and not _is_supposed(loader)]
    if not loaders:
        return
    project = program.codebase.project
    for container, reached in program.catalogue.deployment.containers:
        if container.has_own_shm:
            continue
        hosted = [
            Hosted(container, launch, loader)
            for launch in reached.launches
            for loader in loaders
            if loader.run.file == launch.script and not _turns_workers_off(launch, loader)
        ]
        if container.workspace is not None:
            inside = (loader for loader in loaders if loader.run.file.startswith(container.workspace))
            hosted += [Hosted(container, None, loader) for loader in inside if not project.is_test(loader.run.file)]
        yield from hosted[:1]


def _is_supposed(loader: Loader) -> bool:
    """Whether it is built by a method that the script is not seen to call, and that we ran after the script's end."""
    return any(step.kind == "guard" and isinstance(step.site.node, n.Module) for step in loader.path.outwards())


def _turns_workers_off(launch: Launch, loader: Loader) -> bool:
    flag = loader.count.flag
    if flag.startswith("$"):
        return [value.value for value in launch.variables.get(flag[1:], ())] == ["0"]
    words = [part for word in launch.arguments for part in word.value.split("=", 1)]
    return (flag, "0") in pairwise(words)
