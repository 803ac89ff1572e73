"""fsspec. A file system that talks to a server runs an event loop, and refuses to serve any process but its own."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value, constants, join
from dllint.libraries import describe, registry
from dllint.simulation import contents
from dllint.simulation.knowledge import ForkHazard
from dllint.simulation.world import World

_REMOTE_PROTOCOLS = ("http", "https", "s3", "s3a", "gs", "gcs", "abfs", "az")
_CLASSES = "fsspec.implementations.http.HTTPFileSystem s3fs.S3FileSystem gcsfs.GCSFileSystem adlfs.AzureBlobFileSystem"
_READS = "open cat cat_file cat_ranges read_bytes read_text get get_file download"
_REMOTE = describe.client("a remote file system", _CLASSES, pickles=True)

describe.fork_unsafe(
    _REMOTE,
    ForkHazard(
        "this file system was made in the parent, so in a forked worker it raises `This class is not fork-safe`",
        "make it in each worker, when `os.getpid()` changes",
        starts_when_made=True,
    ),
    f"{_READS} ls glob find info exists isfile size",
)


@registry.function("fsspec.filesystem")
def _by_protocol(world: World, name: str, args: Args) -> Value:
    asked = args.get(0, "protocol")
    is_remote = len([it for it in constants(asked) if it in _REMOTE_PROTOCOLS]) == len(asked)
    return contents.open_handle(world, _REMOTE, name, args) if asked and is_remote else ()


@registry.method(_REMOTE, _READS)
def _read(world: World, system: Obj, name: str, args: Args) -> Value:
    if world.work is not None:
        world.emit("open", args.site, None, name, join(args.values()))
    return ()
