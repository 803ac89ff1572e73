"""What the formats have in common."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dllint.configs.nodes import Node, Scalar, Table
from dllint.configs.resources import DEFAULT_SHM_BYTES, Limit, Limits
from dllint.configs.shell import Command
from dllint.configs.shell_words import Variables
from dllint.configs.text import Text
from dllint.project.span import Span

Format = Literal["compose", "kubernetes", "devcontainer", "docker run"]


class Startup(NamedTuple):
    """What a container runs. A part that is None is taken from the image."""

    entrypoint: tuple[Text, ...] | None
    command: tuple[Text, ...] | None
    folder: str
    variables: Variables

    def over(self, image: Startup) -> Command:
        # Naming an entrypoint drops the image's command too.
        inherited = image.command if self.entrypoint is None else None
        entrypoint = image.entrypoint if self.entrypoint is None else self.entrypoint
        words = (*(entrypoint or ()), *(self.command or inherited or ()))
        return Command(words, self.folder or image.folder, {**image.variables, **self.variables})


NO_STARTUP = Startup(None, None, "", {})


@dataclass(frozen=True)
class Container:
    format: Format
    name: str
    # Its name, or the `run` of `docker run`.
    span: Span
    startups: tuple[Startup, ...]
    # The image's name, and the Dockerfile that the container is built from. Either may be empty.
    image: str = ""
    dockerfile: str = ""
    # Whether something may give it another /dev/shm than the engine's default, of a known size or not.
    has_own_shm: bool = False
    shm_size: Limit | None = None
    memory: Limit | None = None
    open_files: Limit | None = None
    # People work in it, so it may run any script under this folder.
    workspace: str | None = None
    # The mapping that defines it, and for Kubernetes the pod's too.
    definition: Table | None = None
    pod: Table | None = None

    @property
    def label(self) -> str:
        return {
            "compose": f"the Compose service `{self.name}`",
            "kubernetes": f"the Kubernetes container `{self.name}`",
            "devcontainer": "the dev container",
            "docker run": f"the container of `{self.name} run`",
        }[self.format]

    @property
    def limits(self) -> Limits:
        shm_size = self.shm_size if self.has_own_shm else Limit(DEFAULT_SHM_BYTES, self.span, is_default=True)
        return Limits(self.label, self.span, shm_size, self.memory, self.open_files)


def is_shm(path: str) -> bool:
    """Whether a mount at this path replaces /dev/shm."""
    return posixpath.normpath(path or ".") in ("/dev/shm", "/dev")


def shares_ipc(mode: str) -> bool:
    """Whether `--ipc` gives the container the /dev/shm of the host or of another container."""
    return mode not in ("", "private", "shareable")


def text_of(node: Node) -> Text:
    return Text.standing_for(str(node.value) if isinstance(node, Scalar) else "", node.span)
