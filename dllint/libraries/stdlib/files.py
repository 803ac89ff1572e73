"""Files, archives and key-value stores, and the text and records that are read from them."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.values import ALWAYS_TRUE, Args, objects
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.project.versions import VersionRange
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

_OF_A_FILE = gives("text", "read readline") | gives("lines", "readlines __iter__") | gives("stream", "raw buffer")
_OF_AN_ARCHIVE = gives("stream", "open extractfile")
_KEEP_THE_PATH = "keep its path, and open that in each process"

ALWAYS_TRUE.add("file")
describe.handle(
    "file",
    Handle("an open file", True, _OF_A_FILE, renewal="restore"),
    "builtins.open io.open io.FileIO codecs.open os.fdopen "
    "gzip.open gzip.GzipFile bz2.open bz2.BZ2File lzma.open lzma.LZMAFile",
)
describe.handle(
    "stream",
    Handle("an open stream", gives=_OF_A_FILE),
    each("io", "TextIOWrapper BufferedReader BufferedWriter BufferedRandom") + " os.popen urllib.request.urlopen",
    is_file=False,
)
describe.handle(
    "temporary-file",
    Handle("a temporary file", remedy=_KEEP_THE_PATH),
    "tempfile.TemporaryFile tempfile.NamedTemporaryFile",
    is_file=False,
)
describe.handle(
    "archive",
    Handle("an open archive", True, _OF_AN_ARCHIVE, renewal="restore", queries="open|extract|get|testzip"),
    "zipfile.ZipFile tarfile.open tarfile.TarFile tarfile.TarFile.open",
)
describe.reader("a path into an open archive", "zipfile.Path", parts="joinpath", shares_offset=True)
describe.reader("an open sound file", "wave.open aifc.open", shares_offset=True)
describe.handle(
    "csv-reader", Handle("a CSV reader", gives={"__iter__": "lines"}, renewal="restore"), "csv.reader csv.DictReader"
)
describe.unpicklable("a CSV writer", "csv.writer csv.DictWriter")
describe.handle("mmap", Handle("an mmap object", renewal="restore", queries="r?find|size"), "mmap.mmap")
# Before Python 3.13 it depends on how Python was built whether these use a module that can be pickled.
describe.handle(
    "shelf", Handle("an open database file", renewal="reopen", pythons=VersionRange((3, 13))), "shelve.open dbm.open"
)
describe.reader("an open database file", "dbm.gnu.open dbm.ndbm.open dbm.sqlite3.open")
describe.unpicklable_variable(
    " ".join(f"sys.{it} sys.{it}.buffer sys.{it}.write sys.__{it}__" for it in ("stdin", "stdout", "stderr")),
    Handle("a standard stream", remedy="look it up in `sys` where it is used"),
)
registry.method("handle-method", "__call__")(
    lambda world, method, name, args: calls.call_method(world.m, method.fields["__self__"], method.name, args)
)

_UNPICKLERS = "pickle.load _pickle.load cPickle.load"
knowledge.PICKLE_READERS.update(_UNPICKLERS.split())
describe.reads("records", _UNPICKLERS)
describe.converts("records", "pickle.loads")

_ONLY_LOOKING = ("builtins.isinstance", "builtins.hasattr", "builtins.print", "builtins.getattr")


def _note_files_given(world: World, name: str, args: Args) -> None:
    for handle in dict.fromkeys(objects(sum(args.values(), ()), "file")) if name not in _ONLY_LOOKING else ():
        contents.note_use(world, handle, args.site)


registry.WORKER_CALLS.append(_note_files_given)
registry.OPERATIONS.append(lambda world, operator, left, right: contents.operation(world, left, right))
