"""Files, archives and databases, and the text and records that are read from them."""

from __future__ import annotations

from dllint.interpreter.values import (
    Args,
    objects,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import gives
from dllint.simulation import contents, knowledge
from dllint.simulation.knowledge import Data, Handle
from dllint.simulation.world import World

describe.data("records", Data("records", True, gives("records", "get copy pop __getitem__ __iter__")))
describe.data("lines", Data("lines of text", True, gives("text", "__getitem__ __iter__")))
describe.data(
    "text",
    Data(
        "text",
        True,
        gives("text", "strip rstrip lstrip lower upper replace decode") | gives("lines", "split splitlines"),
    ),
)

describe.handle(
    "file",
    Handle("an open file", True, gives("text", "read readline") | gives("lines", "readlines __iter__")),
    "builtins.open io.open codecs.open gzip.open gzip.GzipFile bz2.open bz2.BZ2File lzma.open os.fdopen",
)
describe.handle("archive", Handle("an open archive", True), "zipfile.ZipFile tarfile.open tarfile.TarFile")
describe.handle("csv-reader", Handle("a CSV reader", gives={"__iter__": "lines"}), "csv.reader csv.DictReader")
describe.handle("mmap", Handle("an mmap object"), "mmap.mmap")
describe.handle("socket", Handle("a socket"), "socket.socket")
describe.handle(
    "sqlite", Handle("an SQLite connection", gives=gives("sqlite-cursor", "cursor execute")), "sqlite3.connect"
)
describe.handle("sqlite-cursor", Handle("an SQLite cursor", gives={"execute": "sqlite-cursor", "fetchall": "lines"}))

_UNPICKLERS = "pickle.load _pickle.load cPickle.load joblib.load"
knowledge.PICKLE_READERS.update(_UNPICKLERS.split())
describe.reads("records", f"{_UNPICKLERS} jsonlines.open")
describe.converts("records", "pickle.loads ast.literal_eval")

_ONLY_LOOKING = ("builtins.isinstance", "builtins.hasattr", "builtins.print", "builtins.getattr")


def _note_files_given(world: World, name: str, args: Args) -> None:
    for handle in dict.fromkeys(objects(sum(args.values(), ()), "file")) if name not in _ONLY_LOOKING else ():
        contents.note_use(world, handle, args.site)


registry.WORKER_CALLS.append(_note_files_given)
registry.OPERATIONS.append(lambda world, operator, left, right: contents.operation(world, left, right))
