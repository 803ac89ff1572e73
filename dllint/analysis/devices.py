"""Models of moving tensors to a GPU."""

from __future__ import annotations

import re

from dllint.analysis.tables import data
from dllint.analysis.world import World
from dllint.interpreter.expressions import text_pattern
from dllint.interpreter.values import Args, Obj, Site, Step, Value, join, objects, with_defaults
from dllint.syntax import nodes as n

_ON_A_DEVICE = re.compile(r"is_cuda|\.type ==|\.device\b.*(?:==|!=)|get_device")
METHODS = ("cuda", "to", "cpu", "eval", "train")


def device(world: World, args: Args) -> Value:
    made = world.m.obj("device", args.site)
    made.default = world.m.force(args.get(0, "type", "device"))
    return (made,)


def _follows_a_device(world: World, path: Step) -> bool:
    """Whether the path is taken only if something is on a GPU already, as under `if x.is_cuda`."""
    tests = (step.site for step in path.outwards(until=("worker",)) if step.kind == "branch")
    return any(isinstance(test.node, n.Expr) and _ON_A_DEVICE.search(world.run.text(test)) for test in tests)


def _is_cuda(world: World, value: Value) -> bool:
    value = with_defaults(world.m.settle(value))
    devices = [found.default for found in objects(value, "device") if not _follows_a_device(world, found.path)]
    return any(text_pattern((name,)).startswith("cuda") for name in with_defaults(join([value, *devices])))


def _note_use(world: World, site: Site) -> None:
    if world.work is not None and not _follows_a_device(world, world.m.path):
        world.emit("cuda", site)


def note_call(world: World, name: str, args: Args) -> None:
    given = args.get(None, "device", "map_location") if name != "torch.device" else ()
    if (name.startswith("torch.cuda.") and name.endswith("Tensor")) or (given and _is_cuda(world, given)):
        _note_use(world, args.site)


def placed(world: World, tensor: Value, args: Args) -> Value:
    given = args.get(None, "device")
    return world.m.unknown(tensor, kind="cuda-tensor") if given and _is_cuda(world, given) else tensor


def method(world: World, receiver: Obj, name: str, args: Args) -> Value:
    moves = name == "cuda" or (name == "to" and _is_cuda(world, args.get(0, "device")))
    inherited = world.work is not None and receiver.born < world.work.began
    if moves or (receiver.kind == "cuda-tensor" and inherited and name not in data.NOT_TENSORS):
        _note_use(world, args.site)
    if receiver.cls is not None and name in METHODS and not receiver.name:
        return (receiver,)
    return world.m.unknown((receiver,), kind="cuda-tensor") if moves and receiver.kind == "tensor" else ()
