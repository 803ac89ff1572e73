"""Dev containers. People work in one, so it may run any script of its workspace."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from dllint.configs.containers.container import Container, text_of
from dllint.configs.containers.docker_run import read_options, with_options
from dllint.configs.files import ConfigFiles
from dllint.configs.nodes import Table, child, items_at, text_at
from dllint.configs.text import HOLE

_FILE = re.compile(r"(.*/)?(?:\.devcontainer/(?:[^/]+/)?|\.)devcontainer\.json")
_VARIABLE = re.compile(r"\$\{[^{}]*\}")


def dev_containers(files: ConfigFiles, services: list[Container]) -> Iterator[Container]:
    """One that Compose starts is that service, with a workspace."""
    for file in files.names:
        if not (found := _FILE.fullmatch(file)) or not isinstance(tree := files.tree(file), Table):
            continue
        workspace = found[1] or ""
        if listed := items_at(tree, "dockerComposeFile"):
            named = {posixpath.normpath(posixpath.join(posixpath.dirname(file), text_at(path))) for path in listed}
            chosen = [each for each in services if each.span.file in named and each.name == text_at(tree, "service")]
            # A file in another folder may add the size to a service that is defined here.
            is_sized = any(each.has_own_shm for each in chosen) or any(
                path not in files or files.holds(path, word)
                for path in named - {each.span.file for each in chosen}
                for word in ("shm", "ipc")
            )
            yield from (replace(each, workspace=workspace, has_own_shm=is_sized) for each in chosen[:1])
        elif keys := [key for key in ("image", "build", "dockerFile") if key in tree.entries]:
            words = [text_of(word) for word in items_at(tree, "runArgs")]
            options = read_options([word.replaced(_VARIABLE.sub(HOLE, word.value)) for word in words])
            mounts = [("--mount", text_of(child(mount, "target") or mount)) for mount in items_at(tree, "mounts")]
            options = options._replace(given=options.given + mounts, is_open=options.is_open or bool(options.operands))
            span = tree.key_span("runArgs" if "runArgs" in tree.entries else keys[0])
            yield with_options(Container("devcontainer", "", span, (), workspace=workspace, definition=tree), options)
