"""Gives a container more shared memory. Text is only inserted, so every other byte of the file stays."""

from __future__ import annotations

import re
from itertools import count

from dllint.configs.containers.container import Container
from dllint.configs.nodes import Items, Node, Table, child, items_at, text_at
from dllint.project.files import Project
from dllint.project.hazard import CannotFix, Edit, Rewrite
from dllint.project.span import Span

# A ceiling, of which only what is in use takes memory.
_FLAG = "--shm-size=8g"
_SHARED = "the part to change comes from a YAML anchor, which others may use"

# A word, a mapping, or a list of one mapping.
_Entry = str | dict[str, "_Entry"] | list[dict[str, "_Entry"]]


def enlarge_shared_memory(project: Project, container: Container) -> Rewrite:
    file = container.span.file
    text = project.source(file).text
    if container.definition is None:
        insertions = [_after_run(text, container.span)]
    elif container.format == "devcontainer":
        insertions = [_run_argument(text, container.definition, container.span)]
    elif container.pod is None:
        insertions = [_Yaml(text).add_entry(container.definition, "shm_size", "8gb")]
    else:
        insertions = _memory_volume(_Yaml(text), container.pod, container.definition)
    line_end = "\r\n" if "\r\n" in text else "\n"
    merged: dict[int, str] = {}
    for offset, inserted in insertions:
        merged[offset] = merged.get(offset, "") + inserted.replace("\n", line_end)
    edits = tuple(Edit(Span(file, offset, offset), inserted) for offset, inserted in merged.items())
    # Two containers of one pod, or of one anchor, must not both add the same key.
    changed = (container.pod or container.definition or container).span
    return Rewrite("allow 8 GB of /dev/shm", edits, False, frozenset({(file, f"/dev/shm at {changed.start}")}))


def _after_run(text: str, word: Span) -> tuple[int, str]:
    if not re.compile(r"run(\s|\\\r?\n)").match(text, word.start):
        raise CannotFix("the word `run` is quoted or computed")
    return word.end, f" {_FLAG}"


def _run_argument(text: str, definition: Table, key: Span) -> tuple[int, str]:
    listed = child(definition, "runArgs")
    if listed is None:
        return key.start, f'"runArgs": ["{_FLAG}"],{_separator(text, key.start)}'
    if not isinstance(listed, Items):
        raise CannotFix("`runArgs` is not a list")
    if not listed.items:
        return listed.span.start + 1, f'"{_FLAG}"'
    first = listed.items[0].span.start
    return first, f'"{_FLAG}",{_separator(text, first)}'


def _separator(text: str, offset: int) -> str:
    """What would stand between the thing at this offset and one before it."""
    before = text[text.rfind("\n", 0, offset) + 1 : offset]
    return " " if before.strip() else f"\n{before}"


def _memory_volume(document: _Yaml, pod: Table, definition: Table) -> list[tuple[int, str]]:
    if document.is_shared(definition, pod) or document.is_shared(pod.entries["containers"], pod):
        raise CannotFix(_SHARED)
    volumes = {text_at(volume, "name"): volume for volume in items_at(pod, "volumes")}
    names = (f"dshm{number if number > 1 else ''}" for number in count(1))
    name = next(name for name in names if name not in volumes or text_at(volumes[name], "emptyDir", "medium"))
    insertions = [document.add_item(definition, "volumeMounts", {"name": name, "mountPath": "/dev/shm"})]
    if name not in volumes:
        volume: dict[str, _Entry] = {"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": "8Gi"}}
        insertions.append(document.add_item(pod, "volumes", volume))
    return insertions


class _Yaml:
    """Insertions in the style of what they join: in a block at its end, and between brackets at their start."""

    def __init__(self, text: str) -> None:
        self.text = text

    def is_shared(self, node: Node, parent: Node) -> bool:
        is_inside = parent.span.start <= node.span.start < parent.span.end
        return not is_inside or self.text.startswith("&", node.span.start)

    def add_entry(self, table: Table, key: str, value: _Entry, dashes_indented: bool = True) -> tuple[int, str]:
        start = self._content_start(table)
        if self.text.startswith("{", start):
            return start + 1, f"{key}: {_flow(value)}, "
        return self._after(table, _block({key: value}, self._column(start), dashes_indented))

    def add_item(self, table: Table, key: str, item: dict[str, _Entry]) -> tuple[int, str]:
        listed = child(table, key)
        if listed is None:
            return self.add_entry(table, key, [item], re.search(r"(?m)^( *)[\w-]+:\s*\n\1- ", self.text) is None)
        if self.is_shared(listed, table):
            raise CannotFix(_SHARED)
        if not isinstance(listed, Items):
            raise CannotFix(f"`{key}` is not a list")
        start = self._content_start(listed)
        if self.text.startswith("[", start):
            return start + 1, _flow(item) + (", " if listed.items else "")
        return self._after(listed, _block([item], self._column(start), True))

    def _content_start(self, node: Node) -> int:
        """Past its anchor, and any comments after that."""
        before = re.compile(r"(?:&\S+|#.*|\s)*").match(self.text, node.span.start)
        return before.end() if before else node.span.start

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    def _after(self, node: Node, lines: list[str]) -> tuple[int, str]:
        """At the end of the node's last line that is not blank."""
        last = len(self.text[: node.span.end].rstrip())
        end = re.compile(r"[\r\n]|\Z").search(self.text, last)
        return end.start() if end else last, "".join(f"\n{line}" for line in lines)


def _flow(value: _Entry) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_flow(inner)}" for key, inner in value.items()) + "}"
    return value if isinstance(value, str) else f"[{_flow(value[0])}]"


def _block(value: dict[str, _Entry] | list[dict[str, _Entry]], column: int, dashes_indented: bool) -> list[str]:
    if isinstance(value, list):
        first, *rest = _block(value[0], column + 2, dashes_indented)
        return [f"{' ' * column}- {first.lstrip()}", *rest]
    lines = []
    for key, inner in value.items():
        if isinstance(inner, str):
            lines.append(f"{' ' * column}{key}: {inner}")
        else:
            step = 2 if isinstance(inner, dict) or dashes_indented else 0
            lines += [f"{' ' * column}{key}:", *_block(inner, column + step, dashes_indented)]
    return lines
