"""Library objects that do not survive being sent to a worker, or being shared by forked ones."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Handle(NamedTuple):
    description: str
    # Whether forked processes read it through one file offset.
    shares_offset: bool = False
    # The kind of what a method returns. A kind in `tables.data` means that the method reads data.
    gives: Mapping[str, str] = MappingProxyType({})


HANDLES: dict[str, Handle] = {
    "file": Handle(
        "an open file", True, {"read": "text", "readlines": "lines", "readline": "text", "__iter__": "lines"}
    ),
    "archive": Handle("an open archive", True),
    "npz": Handle("an open .npz archive", True, {"__getitem__": "array", "get": "array"}),
    "hdf5": Handle("an open HDF5 file", gives={"__getitem__": "hdf5-dataset", "get": "hdf5-dataset"}),
    "hdf5-dataset": Handle("an HDF5 dataset", gives={"__getitem__": "array", "get": "hdf5-dataset"}),
    "lmdb": Handle("an LMDB environment", gives={"begin": "lmdb-transaction"}),
    "lmdb-transaction": Handle("an LMDB transaction", gives={"cursor": "lmdb-transaction"}),
    "sqlite": Handle("an SQLite connection", gives={"cursor": "sqlite-cursor", "execute": "sqlite-cursor"}),
    "sqlite-cursor": Handle("an SQLite cursor", gives={"execute": "sqlite-cursor", "fetchall": "lines"}),
    "csv-reader": Handle("a CSV reader", gives={"__iter__": "lines"}),
    "mmap": Handle("an mmap object"),
    "opencv": Handle("an OpenCV object"),
    "lock": Handle("a thread lock"),
    "thread-state": Handle("an object that holds a thread lock"),
    "pool": Handle("a pool of processes"),
    "thread-pool": Handle("a pool of threads"),
    "socket": Handle("a socket"),
    "logger": Handle("a Logger that was not made by getLogger"),
    "generator": Handle("a generator"),
    "dict-view": Handle("a view of a dict"),
    "memoised": Handle("a method wrapped in a cache"),
    "slide": Handle("an open whole-slide image"),
}

OPENERS: dict[str, str] = {
    **dict.fromkeys(("builtins.open", "io.open", "codecs.open", "gzip.open", "gzip.GzipFile"), "file"),
    **dict.fromkeys(("bz2.open", "bz2.BZ2File", "lzma.open", "os.fdopen"), "file"),
    **dict.fromkeys(("zipfile.ZipFile", "tarfile.open", "tarfile.TarFile"), "archive"),
    "h5py.File": "hdf5",
    "lmdb.open": "lmdb",
    "lmdb.Environment": "lmdb",
    "sqlite3.connect": "sqlite",
    "csv.reader": "csv-reader",
    "csv.DictReader": "csv-reader",
    "mmap.mmap": "mmap",
    **dict.fromkeys(("cv2.createCLAHE", "cv2.VideoCapture", "cv2.CascadeClassifier", "cv2.BFMatcher"), "opencv"),
    **dict.fromkeys(("cv2.SIFT_create", "cv2.ORB_create", "cv2.xfeatures2d.SIFT_create"), "opencv"),
    **dict.fromkeys(("threading.Lock", "threading.RLock"), "lock"),
    **dict.fromkeys(("threading.Event", "threading.Condition", "threading.Semaphore"), "thread-state"),
    **dict.fromkeys(("threading.local", "threading.Thread", "queue.Queue"), "thread-state"),
    "socket.socket": "socket",
    "logging.Logger": "logger",
    **dict.fromkeys(("glob.iglob", "os.walk", "os.scandir"), "generator"),
    **dict.fromkeys(("openslide.OpenSlide", "openslide.open_slide"), "slide"),
}
PATH_OPENERS = {"open": "file", "glob": "generator", "rglob": "generator", "iterdir": "generator"}
# These leave a shared offset alone.
OFFSET_FREE = frozenset({"fileno", "close", "namelist", "infolist", "getinfo", "keys", "write", "flush", "__len__"})
IMPORTERS = frozenset({"importlib.import_module", "importlib.util.module_from_spec", "imp.load_source"})
# Attributes of imported packages that are themselves modules, and so cannot be pickled.
SUBMODULES = frozenset({"numpy.random", "numpy.linalg", "numpy.fft", "torch.nn", "torch.nn.functional", "os.path"})
