"""The command line of Docker, which Podman and nerdctl share."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dllint.configs.containers.container import Container, Startup, is_shm, shares_ipc
from dllint.configs.resources import quantity
from dllint.configs.shell import Command
from dllint.configs.text import HOLE, Text

# Every other option takes a value.
_SWITCHES = frozenset(
    """--build --compress --detach --disable-content-trust --force-rm --help --init --interactive --load --no-cache
    --no-deps --no-healthcheck --no-TTY --no-tty --oom-kill-disable --privileged --publish-all --push --quiet
    --quiet-pull --read-only --remove-orphans --replace --rm --service-ports --sig-proxy --tty --use-aliases
    --use-api-socket""".split()
)
_OPEN_FILES = re.compile(r"nofile=(\d+).*")


class Options(NamedTuple):
    given: list[tuple[str, Text]]
    # The image or service, and its command.
    operands: tuple[Text, ...]
    # Whether a variable that we cannot know may stand for more options.
    is_open: bool

    def all(self, *names: str) -> list[Text]:
        return [value for name, value in self.given if name in names]

    def last(self, *names: str) -> str:
        return next((value.value for value in reversed(self.all(*names))), "")

    def startup(self) -> Startup:
        settings = [(word, word.value.partition("=")[0]) for word in self.all("-e", "--env") if "=" in word.value]
        variables = {name: [word.cut(len(name) + 1)] for word, name in settings}
        entrypoint = tuple(word for word in self.all("--entrypoint")[-1:] if word.value)
        named = entrypoint if self.all("--entrypoint") else None
        return Startup(named, self.operands[1:] or None, self.last("-w", "--workdir"), variables)


def read_options(words: Sequence[Text], short_switches: str = "ditPqT") -> Options:
    given: list[tuple[str, Text]] = []
    is_open, index = False, 0
    while index < len(words):
        word = words[index]
        if word.value == HOLE and index + 1 < len(words) and not _begins_command(words[index + 1].value):
            is_open = True
        elif not word.value.startswith("-"):
            break
        elif word.value not in _SWITCHES and (unswitched := word.value[1:].lstrip(short_switches)):
            is_long = word.value.startswith("--")
            end = len(word.value.partition("=")[0]) if is_long else len(word.value) - len(unswitched) + 1
            name = word.value[:end] if is_long else f"-{word.value[end - 1]}"
            is_open |= HOLE in name
            if end < len(word.value):
                given.append((name, word.cut(end + (word.value[end] == "="))))
            elif (index := index + 1) < len(words):
                given.append((name, words[index]))
        index += 1
    return Options(given, tuple(words[index:]), is_open)


def _begins_command(word: str) -> bool:
    """Tells `$IMAGE python train.py` from `$OPTIONS image python train.py`."""
    programs = r"(python[\d.]*|torchrun|accelerate|deepspeed|bash|sh|make|uv|poetry|conda|.*\.py|.*\.sh)"
    return re.fullmatch(programs, posixpath.basename(word)) is not None


def subcommand(command: Command) -> tuple[str, Text, tuple[Text, ...]]:
    """As in `run`, `build` or `compose`, with its word and those that follow."""
    engine, words = command.words[0], command.words[1:]
    if engine.value.endswith("-compose"):
        return "compose", engine, words
    words = read_options(words).operands
    if words and words[0].value in ("container", "image", "buildx"):
        words = words[1:]
    return (words[0].value, words[0], words[1:]) if words else ("", engine, ())


def docker_run(command: Command) -> Container | None:
    name, word, rest = subcommand(command)
    options = read_options(rest)
    if name != "run" or not options.operands:
        return None
    engine = posixpath.basename(command.words[0].value)
    container = Container("docker run", engine, word.span, (options.startup(),), options.operands[0].value)
    return with_options(container, options)


def with_options(container: Container, options: Options) -> Container:
    """The container under the limits and mounts that these options of `docker run` give it."""
    sizes = [quantity(word.value, word.span) for word in options.all("--shm-size")]
    mounts = options.all("-v", "--volume", "--mount", "--tmpfs")
    for mount in filter(mounts_shm, mounts):
        size = re.search(r"[:,](?:tmpfs-)?size=(\w+)", mount.value)
        sizes.append(quantity(size[1], mount.span) if size else None)
    # A pod has the /dev/shm that it was created with.
    if shares_ipc(options.last("--ipc")) or options.all("--pod", "--volumes-from"):
        sizes.append(None)
    memory = [quantity(word.value, word.span) for word in options.all("-m", "--memory")]
    ulimits = [(_OPEN_FILES.fullmatch(word.value), word) for word in options.all("--ulimit")]
    open_files = [quantity(found[1], word.span) for found, word in ulimits if found]
    return replace(
        container,
        has_own_shm=container.has_own_shm or options.is_open or bool(sizes),
        shm_size=[container.shm_size, *sizes][-1],
        memory=[container.memory, *memory][-1],
        open_files=[container.open_files, *open_files][-1],
    )


def mounts_shm(mount: Text) -> bool:
    """For `source:target:options`, `target:options` and `type=bind,target=...` alike."""
    if target := re.search(r"(?:^|,)(?:target|dst|destination)=([^,]*)", mount.value):
        return is_shm(target[1])
    parts = mount.value.split(":")
    return mount.value == HOLE or is_shm(parts[1] if len(parts) > 1 and parts[1].startswith("/") else parts[0])


def built_images(command: Command) -> list[tuple[str, str]]:
    """For `docker build`, each tag with the path of its Dockerfile."""
    name, _, rest = subcommand(command)
    before = read_options(rest, "q")
    if name != "build" or not before.operands:
        return []
    options = before._replace(given=before.given + read_options(before.operands[1:], "q").given)
    dockerfile = options.last("-f", "--file") or posixpath.join(before.operands[0].value, "Dockerfile")
    return [(tag.value, dockerfile) for tag in options.all("-t", "--tag")]
