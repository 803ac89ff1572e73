"""The containers of every pod template in a manifest, whatever kind of object holds it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dllint.configs.containers.container import Container, Startup, is_shm, text_of
from dllint.configs.files import YAML_SUFFIXES, ConfigFiles
from dllint.configs.nodes import Items, Node, Table, child, descendants, items_at, text_at, value_at
from dllint.configs.resources import quantity_of
from dllint.configs.text import Text
from dllint.project.source import UnreadableFile


def kubernetes_containers(files: ConfigFiles) -> Iterator[Container]:
    found: list[tuple[tuple[str, str], Container]] = []
    # Kustomize patches repeat an object's kind and name, and leave its image out.
    patched: set[tuple[str, str]] = set()
    for file in files.names:
        if file.endswith(YAML_SUFFIXES) and files.holds(file, "apiVersion", "containers"):
            with suppress(UnreadableFile):
                for document in files.documents(file):
                    owner = text_at(document, "kind"), text_at(document, "metadata", "name")
                    containers = list(_containers(document)) if owner[0] else []
                    found += [(owner, container) for container in containers if container.image]
                    if any(container.has_own_shm and not container.image for container in containers):
                        patched.add(owner)
    for owner, container in found:
        yield replace(container, has_own_shm=True) if owner in patched else container


def _containers(document: Node) -> Iterator[Container]:
    for pod in descendants(document):
        if isinstance(pod, Table) and isinstance(listed := child(pod, "containers"), Items):
            yield from (_container(pod, item) for item in listed.items if isinstance(item, Table))


def _container(pod: Table, definition: Table) -> Container:
    settings = [(text_at(setting, "name"), child(setting, "value")) for setting in items_at(definition, "env")]
    variables = {name: [text_of(value)] for name, value in settings if value is not None}

    def filled(reference: re.Match[str]) -> str:
        return variables[reference[1]][0].value if reference[1] in variables else reference[0]

    def words(key: str) -> tuple[Text, ...] | None:
        texts = map(text_of, items_at(definition, key))
        return tuple(text.replaced(re.sub(r"\$\((\w+)\)", filled, text.value)) for text in texts) or None

    mounts = items_at(definition, "volumeMounts")
    mounted = {text_at(mount, "name") for mount in mounts if is_shm(text_at(mount, "mountPath"))}
    volumes = [volume for volume in items_at(pod, "volumes") if text_at(volume, "name") in mounted]
    in_memory = [volume for volume in volumes if text_at(volume, "emptyDir", "medium") == "Memory"]
    memory = quantity_of(child(definition, "resources", "limits", "memory"), base=1000)
    # A volume in memory counts against the container's memory, and without a size of its own may take it all.
    sizes = [quantity_of(child(volume, "emptyDir", "sizeLimit"), base=1000) for volume in in_memory]
    return Container(
        "kubernetes",
        text_at(definition, "name"),
        (child(definition, "name") or definition).span,
        (Startup(words("command"), words("args"), text_at(definition, "workingDir"), variables),),
        image=text_at(definition, "image"),
        has_own_shm=bool(mounted) or value_at(pod, "hostIPC") is True,
        shm_size=min(filter(None, [*sizes, memory]), default=None) if in_memory else None,
        memory=memory,
        definition=definition,
        pod=pod,
    )
