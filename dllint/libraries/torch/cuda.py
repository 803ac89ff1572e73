"""Moving tensors to a GPU."""

from __future__ import annotations

from dllint.interpreter.strings import text_pattern
from dllint.interpreter.values import Args, Obj, Site, Step, Value, join, objects, tags_of, with_defaults
from dllint.libraries import registry
from dllint.libraries.registry import EVERY_OBJECT
from dllint.simulation import knowledge
from dllint.simulation.facts import CONTENT, DEVICE, INDEX
from dllint.simulation.world import World

_MOVING_METHODS = "cuda to cpu eval train"


@registry.function("torch.device")
def _device(world: World, name: str, args: Args) -> Value:
    made = world.m.obj("device", args.site)
    made.default = args.get(0, "type", "device")
    return (made,)


@registry.attribute(EVERY_OBJECT, "device is_cuda")
@registry.attribute("device", "type")
def _placement(world: World, receiver: Obj, name: str) -> Value:
    if INDEX in receiver.tags:
        return (world.m.obj("unknown", None, [CONTENT, DEVICE]),)
    member = world.m.member(receiver, name)
    member[0].tags |= {DEVICE}
    return member


registry.method(EVERY_OBJECT, "get_device")(lambda world, it, name, args: _placement(world, it, name))


def _follows_a_device(path: Step) -> bool:
    """Whether the path is taken only if something is on a GPU already, as under `if x.is_cuda`."""
    return any(step.kind == "branch" and DEVICE in tags_of(step.over) for step in path.outwards(until=("worker",)))


def _is_cuda(world: World, value: Value) -> bool:
    value = with_defaults(value)
    devices = [found.default for found in objects(value, "device") if not _follows_a_device(found.path)]
    return any(text_pattern((name,)).startswith("cuda") for name in with_defaults(join([value, *devices])))


def _note_use(world: World, site: Site) -> None:
    if world.work is not None and not _follows_a_device(world.m.path):
        world.emit("cuda", site)


def _note_call(world: World, name: str, args: Args) -> None:
    given = args.get(None, "device", "map_location") if name != "torch.device" else ()
    if (name.startswith("torch.cuda.") and name.endswith("Tensor")) or (given and _is_cuda(world, given)):
        _note_use(world, args.site)


registry.WORKER_CALLS.append(_note_call)


def placed(world: World, tensor: Value, args: Args) -> Value:
    given = args.get(None, "device")
    return world.m.unknown(tensor, kind="cuda-tensor") if given and _is_cuda(world, given) else tensor


@registry.method(EVERY_OBJECT, _MOVING_METHODS)
@registry.method("cuda-tensor")
def move(world: World, receiver: Obj, name: str, args: Args) -> Value:
    moves = name == "cuda" or (name == "to" and _is_cuda(world, args.get(0, "device")))
    inherited = world.work is not None and receiver.born < world.work.began
    if moves or (receiver.kind == "cuda-tensor" and inherited and name not in knowledge.NOT_TENSORS):
        _note_use(world, args.site)
    if receiver.cls is not None and name in _MOVING_METHODS.split() and not receiver.name:
        return (receiver,)
    return world.m.unknown((receiver,), kind="cuda-tensor") if moves and receiver.kind == "tensor" else ()
