"""A container in which workers run is left with 64 MB of /dev/shm."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import containers
from dllint.codemods.sharing.container_shm import enlarge_shared_memory
from dllint.project.hazard import Hazard, Hop

REMEDIES = {
    "compose": "add `shm_size: 8gb` to the service",
    "kubernetes": "mount an `emptyDir` with `medium: Memory` on /dev/shm",
    "devcontainer": 'add `"--shm-size=8g"` to `runArgs`',
    "docker run": "add `--shm-size=8g`",
}
MEASURE = "`dllint probe` measures how much the program needs"


def check(program: Program) -> Iterator[Hazard]:
    for container, launch, loader in containers.with_default_shared_memory(program):
        message = f"{container.label} has the default 64 MB of /dev/shm, through which workers send their batches"
        route = (*([Hop(launch.script, launch.span)] if launch else []), loader.hop)
        fix = partial(enlarge_shared_memory, program.codebase.project, container)
        yield Hazard(container.span, message, "warning", f"{REMEDIES[container.format]}\n{MEASURE}", (), route, fix=fix)
