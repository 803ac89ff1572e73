"""What an image runs, from the last stage of its Dockerfile."""

from __future__ import annotations

import json
import posixpath
import re

from dllint.configs.containers.container import NO_STARTUP, Startup
from dllint.configs.shell_words import expand, statements
from dllint.configs.text import Text

_INSTRUCTION = re.compile(r"^[ \t]*([A-Za-z]+)[ \t]+((?:[^\\\r\n]+|\\[ \t]*\r?\n|\\)*)", re.MULTILINE)


def read_dockerfile(text: Text) -> Startup:
    stages: dict[str, Startup] = {}
    startup, stage = NO_STARTUP, ""
    for instruction in _INSTRUCTION.finditer(text.value):
        name, rest = instruction[1].upper(), text.cut(*instruction.span(2))
        if name == "FROM":
            stages[stage] = startup
            names = [word for word in rest.value.split() if not word.startswith("--")] or [""]
            startup, stage = stages.get(names[0], NO_STARTUP), names[-1]
        elif name == "CMD":
            startup = startup._replace(command=_words(rest))
        elif name == "ENTRYPOINT":
            startup = startup._replace(entrypoint=_words(rest))
        elif name == "WORKDIR":
            startup = startup._replace(folder=posixpath.join(startup.folder, rest.value.strip()))
        elif name == "ENV":
            words = [word for line in statements(rest) for typed in line for word in expand(typed, startup.variables)]
            assigned = {key: [word.cut(len(key) + 1)] for word in words if (key := word.value.partition("=")[0])}
            startup = startup._replace(variables={**startup.variables, **assigned})
    return startup


def _words(text: Text) -> tuple[Text, ...]:
    """Docker reads a JSON list as the words themselves, and gives anything else to a shell."""
    try:
        listed = json.loads(re.sub(r"\\[ \t]*\r?\n", "", text.value))
    except (ValueError, RecursionError):
        listed = None
    if isinstance(listed, list):
        return tuple(text.replaced(str(word)) for word in listed)
    return text.replaced("sh"), text.replaced("-c"), text
