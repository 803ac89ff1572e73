"""Compose services, with what they extend and what other files of their folder add to them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from dllint.configs.containers.container import Container, Startup, shares_ipc, text_of
from dllint.configs.containers.docker_run import mounts_shm
from dllint.configs.files import YAML_SUFFIXES, ConfigFiles
from dllint.configs.limits import MAX_INCLUDE_DEPTH
from dllint.configs.nodes import Items, Node, Plain, Scalar, Table, Tagged, child, items_at, text_at, value_at
from dllint.configs.resources import Limit, quantity
from dllint.configs.shell_words import expand, expand_whole, statements
from dllint.configs.text import HOLE, Text
from dllint.project.source import UnreadableFile

_INTERPOLATION = re.compile(r"\$\$|\$\w+|\$\{[^{}]*\}")


def compose_services(files: ConfigFiles) -> Iterator[Container]:
    by_folder: dict[tuple[str, Plain], list[tuple[Table, Table]]] = {}
    for file in _compose_files(files):
        services = child(files.tree(file), "services")
        for name, service in services.entries.items() if isinstance(services, Table) else ():
            if isinstance(services, Table) and isinstance(service, Table):
                by_folder.setdefault((posixpath.dirname(file), name), []).append((services, service))
    for (_, name), found in by_folder.items():
        bases = [pair for pair in found if _stands_alone(pair[1])]
        additions = [service for _, service in found if not _stands_alone(service)]
        for services, service in bases:
            layers = [*_with_bases(files, service, 0), *additions]
            container = _container(files, str(name), services, service, layers)
            # `-f compose.yaml -f compose.gpu.yaml` may rely on the first file for the size.
            plain = [other for _, other in bases if _is_default_file(other.span.file) and other is not service]
            if any(_shm_sizes(layer) for other in plain for layer in _with_bases(files, other, 0)):
                container = replace(container, has_own_shm=True)
            yield container


def unreadable_compose_files(files: ConfigFiles) -> Iterator[UnreadableFile]:
    """A template is not meant to be YAML until it is filled in."""
    for file in _compose_files(files):
        try:
            files.documents(file)
        except UnreadableFile as error:
            if not (files.holds(file, "{{") or files.holds(file, "{%")):
                yield error


def _compose_files(files: ConfigFiles) -> Iterator[str]:
    named = (file for file in files.names if file.endswith(YAML_SUFFIXES) and "compose" in file.lower())
    return (file for file in named if files.holds(file, "services"))


def _is_default_file(file: str) -> bool:
    return re.fullmatch(r"(docker-)?compose\.ya?ml", posixpath.basename(file)) is not None


def _stands_alone(service: Table) -> bool:
    return ".override." not in service.span.file and any(
        key in service.entries for key in ("image", "build", "extends")
    )


def _with_bases(files: ConfigFiles, service: Node | None, depth: int) -> list[Node | None]:
    """What the service extends, and then itself. None stands for a base that cannot be found."""
    if not isinstance(service, Table) or depth > MAX_INCLUDE_DEPTH:
        return [None]
    if "extends" not in service.entries:
        return [service]
    file = service.span.file
    if other := text_at(service, "extends", "file"):
        file = posixpath.normpath(posixpath.join(posixpath.dirname(file), other))
    name = text_at(service, "extends") or text_at(service, "extends", "service")
    base = child(files.tree(file), "services", name) if file in files else None
    return [*_with_bases(files, base, depth + 1), service]


def _container(files: ConfigFiles, name: str, services: Table, service: Table, layers: list[Node | None]) -> Container:
    def each(*path: str) -> list[Node]:
        found = (child(layer, *path) for layer in layers)
        return [node.content if isinstance(node, Tagged) else node for node in found if node is not None]

    def last(*paths: tuple[str, ...]) -> Limit | None:
        return next((_quantity(node) for path in paths for node in reversed(each(*path))), None)

    variables = {key: [value] for layer in each("environment") for key, value in _environment(layer)}
    folder = "".join(_interpolated(node).value for node in each("working_dir")[-1:])
    entrypoint = next((_words(node) for node in reversed(each("entrypoint"))), None)
    commands: list[tuple[Text, ...] | None] = [_words(node) for node in each("command")]
    # What it extends is replaced for good, but another file may or may not be given.
    own = len(_with_bases(files, service, 0))
    replaced = max(sum(child(layer, "command") is not None for layer in layers[:own]) - 1, 0)
    sizes = [size for layer in layers for size in _shm_sizes(layer)]
    return Container(
        "compose",
        name,
        services.key_span(name),
        tuple(Startup(entrypoint, command, folder, variables) for command in commands[replaced:] or [None]),
        image="".join(_interpolated(node).value for node in each("image")[-1:]),
        dockerfile="".join(map(_dockerfile, each("build")[-1:])),
        has_own_shm=bool(sizes),
        shm_size=sizes[-1] if sizes else None,
        memory=last(("deploy", "resources", "limits", "memory"), ("mem_limit",)),
        open_files=last(("ulimits", "nofile", "soft"), ("ulimits", "nofile")),
        workspace=None if commands or entrypoint or each("build") else _workspace(layers),
        definition=service,
    )


def _workspace(layers: list[Node | None]) -> str | None:
    """The folder of the project that a service mounts, if it has a GPU, and a terminal or Jupyter's port."""
    ports = (_interpolated(child(it, "target") or it).value for layer in layers for it in items_at(layer, "ports"))
    if not any(port.endswith("8888") for port in ports) and not any(value_at(layer, "tty") for layer in layers):
        return None
    devices = (it for layer in layers for it in items_at(layer, "deploy", "resources", "reservations", "devices"))
    has_gpu = any(value_at(wanted) == "gpu" for device in devices for wanted in items_at(device, "capabilities"))
    if not (has_gpu or any(text_at(layer, "runtime") == "nvidia" or child(layer, "gpus") for layer in layers)):
        return None
    mounts = (child(mount, "source") or mount for layer in layers for mount in items_at(layer, "volumes"))
    sources = ((posixpath.dirname(it.span.file), _interpolated(it).value.partition(":")[0]) for it in mounts)
    folders = (posixpath.normpath(posixpath.join(near, source)) for near, source in sources if source.startswith("."))
    return min((f"{it}/".removeprefix("./") for it in folders if not it.startswith("..")), key=len, default=None)


def _shm_sizes(service: Node | None) -> list[Limit | None]:
    """One for each setting that changes /dev/shm, the one that wins last. `build.shm_size` is only for the build."""
    if service is None or child(service, "volumes_from") or shares_ipc(text_at(service, "ipc")):
        return [None]
    sizes = [_quantity(size) for size in items_at(service, "shm_size")]
    for key in ("volumes", "tmpfs"):
        listed = child(service, key)
        for mount in items_at(listed.content if isinstance(listed, Tagged) else listed):
            if mounts_shm(text := _interpolated(child(mount, "target") or mount)):
                size = re.search(r"[:,]size=(\w+)", text.value)
                sizes.append(quantity(size[1], mount.span) if size else _quantity(child(mount, "tmpfs", "size")))
    return sizes


def _quantity(node: Node | None) -> Limit | None:
    return quantity(_interpolated(node).value, node.span) if node else None


def _interpolated(node: Node) -> Text:
    """With each variable at its default."""

    def filled(found: re.Match[str]) -> str:
        return "$" if found[0] == "$$" else expand_whole(Text.standing_for(found[0], node.span), {}).value

    return Text.standing_for(_INTERPOLATION.sub(filled, text_of(node).value), node.span)


def _words(node: Node) -> tuple[Text, ...]:
    if isinstance(node, Items):
        return tuple(map(_interpolated, node.items))
    if value_at(node) is None:
        return ()
    # Compose splits the string as a shell would, but expands nothing more.
    text = _interpolated(node)
    typed = statements(text.replaced(text.value.replace("$", "\1").replace("\n", " \r")))
    words = [word for line in typed for part in line for word in expand(part, {})]
    return tuple(word.replaced(word.value.replace("\1", "$").replace(" \r", "\n")) for word in words)


def _environment(node: Node) -> Iterator[tuple[str, Text]]:
    if isinstance(node, Table):
        yield from ((str(key), _interpolated(value)) for key, value in node.entries.items())
        return
    for setting in map(_interpolated, items_at(node)):
        name, equals, value = setting.value.partition("=")
        yield name, setting.replaced(value if equals else HOLE)


def _dockerfile(build: Node) -> str:
    context = build if isinstance(build, Scalar) else child(build, "context")
    folder = posixpath.join(posixpath.dirname(build.span.file), _interpolated(context).value if context else "")
    return posixpath.normpath(posixpath.join(folder, text_at(build, "dockerfile") or "Dockerfile"))
