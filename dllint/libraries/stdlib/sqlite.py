"""`sqlite3`."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import gives
from dllint.simulation.knowledge import Handle

_CONNECTION = Handle(
    "an SQLite connection",
    gives=gives("sqlite-cursor", "cursor execute"),
    renewal="restore",
    settings=r"(?is)create_|load_extension|execute\w* (.*;)?\s*(pragma(?!\s+\w+_(info|list)\b)|attach|create\s+temp)",
    # What is committed is in the file, where a new connection finds it.
    queries=r"(?i)cursor|commit|fetch|execute\w* \s*(select|with|insert|replace|update|delete|create|drop|pragma)\b",
)
_CURSOR = _CONNECTION._replace(description="an SQLite cursor", gives={"execute": "sqlite-cursor", "fetchall": "lines"})

describe.handle("sqlite", _CONNECTION, "sqlite3.connect sqlite3.Connection")
describe.handle("sqlite-cursor", _CURSOR)
