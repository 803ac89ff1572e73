"""The files that the main process reads, writes and removes, and the objects that it copies. Fixes must respect these.

Many libraries have a `load`, a `save` or an `open`, so calls are known here by their last name.
"""

from __future__ import annotations

import re

from dllint.interpreter import containers, strings
from dllint.interpreter.values import Args, Obj, Value, const, constants, join, objects
from dllint.libraries import registry
from dllint.simulation.knowledge import ADDED_SUFFIXES
from dllint.simulation.world import World

_WRITING_MODE = re.compile(r"[wax][bt+:\w]*|r[bt]?\+[bt]?")
_REMOVING_COMMAND = re.compile(r"\b(rm|mv|del|move|unlink)\b")


def _paths(receiver: Obj | None, args: Args) -> list[Value]:
    """A path's method takes it as the function takes its first argument."""
    return [*([(receiver,)] if receiver else []), *args.positional, *args.keywords.values(), (), ()]


@registry.observer("open File memmap open_memmap ZipFile")
def _open(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    path, *others = _paths(receiver, args)
    writes = any(_WRITING_MODE.fullmatch(str(it)) for it in constants(args.get(None, "mode") or others[0]))
    world.emit("write-file" if writes else "read-file", args.site, None, name, path)


@registry.observer("load loadtxt fromfile read_csv read_json read_text read_bytes listdir iterdir scandir walk glob")
def _read(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    world.emit("read-file", args.site, None, name, _paths(receiver, args)[0])


@registry.observer("save savez savez_compressed savetxt imwrite write_text write_bytes touch mkdir makedirs")
def _write(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    is_second = name == "torch.save" or (receiver is not None and name == "save")
    path = _paths(receiver, args)[is_second]
    if name in ADDED_SUFFIXES and not strings.text_pattern(path).endswith(ADDED_SUFFIXES[name]):
        path = join([path, strings.concatenate(world.m, [path, const(ADDED_SUFFIXES[name])])])
    world.emit("write-file", args.site, None, name, path)


@registry.observer("tofile to_csv to_json copy2 copyfile symlink")
def _write_second(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    world.emit("write-file", args.site, None, name, _paths(receiver, args)[1])


@registry.observer("remove unlink rmtree rmdir cleanup rename replace move")
def _remove(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    # Lists, strings and tables have some of these methods too, with other arguments.
    is_of_path = name != "remove" and len(args.positional) == (name in ("rename", "replace"))
    if (is_of_path and receiver and receiver.kind != "table") or name.startswith(("os.", "shutil.")):
        first, second, *_ = _paths(receiver, args)
        world.emit("remove-file", args.site, None, name, first)
        if name.endswith(("rename", "replace", "move")) and second:
            world.emit("write-file", args.site, None, name, second)


@registry.observer("system run call check_call check_output Popen")
def _run_command(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    if name.startswith(("os.", "subprocess.")):
        words = join([args.get(0), *map(containers.contents, objects(args.get(0), "list", "tuple"))])
        text = " ".join([*map(str, constants(words)), *(it.name for it in objects(words, "str"))])
        if _REMOVING_COMMAND.search(text):
            world.emit("remove-file", args.site, None, "command", words)


@registry.observer("chdir")
def _change_folder(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    world.emit("change-folder", args.site, None, name, args.get(0))


@registry.observer("copy deepcopy")
def _copy(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    if name.startswith("copy."):
        world.emit("copy", args.site, None, name, args.get(0))
    elif name.startswith("shutil."):
        _write_second(world, name, receiver, args)
