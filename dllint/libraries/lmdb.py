"""LMDB."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.simulation.knowledge import Handle

_QUERIES = "begin|open_db|cursor|stat|info|path|flags|iternext"

describe.handle(
    "lmdb",
    Handle(
        "an LMDB environment",
        gives={"begin": "lmdb-transaction", "open_db": "lmdb-database"},
        renewal="restore",
        queries=_QUERIES,
    ),
    "lmdb.open lmdb.Environment",
)
describe.handle("lmdb-database", Handle("an LMDB database", renewal="restore"))
describe.handle(
    "lmdb-transaction",
    Handle("an LMDB transaction", gives={"cursor": "lmdb-transaction"}, renewal="restore", queries=_QUERIES),
)
