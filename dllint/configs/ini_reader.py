"""INI files, as `configparser` reads them."""

from __future__ import annotations

import configparser
import re

from dllint.configs.nodes import Node, Plain, Scalar, Table, Unresolved
from dllint.project.source import UnreadableFile
from dllint.project.span import Span

_LINE = re.compile(r"^[ \t]*(?:\[(.+)\]|([^=:\n]*[^=:\s])[ \t]*[=:][ \t]*([^\r\n]*))", re.MULTILINE)


def read_ini(file: str, text: str) -> Node:
    """Raises UnreadableFile."""
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text, file)
    except configparser.Error as error:
        raise UnreadableFile(file, "it is not valid INI") from error
    places: dict[tuple[str, str], Span] = {}
    section, whole = "", Span(file, 0, 0)
    for line in _LINE.finditer(text):
        section = line[1] or section
        if line[2]:
            places.setdefault((section, line[2].lower()), Span(file, *line.span(3)))
    sections: dict[Plain, Node] = {}
    for name, options in parser.items():
        entries: dict[Plain, Node] = {}
        for key, value in options.items():
            span = places.get((name, key)) or places.get((parser.default_section, key), whole)
            is_plain = "%(" not in value and "${" not in value
            entries[key] = Scalar(span, value) if is_plain else Unresolved(span, "it interpolates another option")
        sections[name] = Table(whole, entries)
    return Table(whole, sections)
