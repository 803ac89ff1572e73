"""Moving tensors to a GPU."""

from __future__ import annotations

from dllint.interpreter import values
from dllint.interpreter.strings import spelling, text_pattern
from dllint.interpreter.values import (
    NONE,
    TRACED_MANAGERS,
    TRUE,
    Args,
    Const,
    Obj,
    Site,
    Step,
    Value,
    const,
    constants,
    external,
    join,
    objects,
    only_constant,
    tags_of,
    with_defaults,
)
from dllint.libraries import registry
from dllint.libraries.describe import each
from dllint.libraries.registry import EVERY_OBJECT
from dllint.simulation import batches, exemptions, knowledge
from dllint.simulation.facts import COLLATING, CONTENT, DEVICE, INDEX
from dllint.simulation.world import World
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_MOVING_METHODS = "cuda to cpu eval train"
# These make a tensor on the default device, whether `set_default_device` or `set_default_tensor_type` chose that.
_FACTORIES = frozenset(
    each("torch", "tensor zeros ones empty full eye arange linspace rand randn randint randperm").split()
)
_STARTING = frozenset(each("torch.cuda", "init set_device current_device synchronize Stream").split())
_DEFAULT, _MOVED = "default device", "is on a GPU"

TRACED_MANAGERS.add("device")


@registry.function("torch.device")
def _device(world: World, name: str, args: Args) -> Value:
    made = world.m.obj("device", args.site)
    made.default = args.get(0, "type", "device")
    return (made,)


@registry.attribute(EVERY_OBJECT, "device is_cuda")
@registry.attribute("device", "type")
def _placement(world: World, receiver: Obj, name: str) -> Value:
    world.state[_placement] = world.m.clock
    if INDEX in receiver.tags:
        return (world.m.obj("unknown", None, [CONTENT, DEVICE]),)
    if name == "device" and _is_on_gpu(world, receiver):
        (device,) = objects(_device(world, name, Args(world.m.site(world.m.statement), [const("cuda")])))
        device.tags = frozenset([DEVICE])
        return (device,)
    member = world.m.member(receiver, name)
    member[0].tags |= {DEVICE}
    return member


registry.method(EVERY_OBJECT, "get_device")(lambda world, it, name, args: _placement(world, it, name))


def _is_on_gpu(world: World, model: Obj) -> bool:
    """A module is moved in place, and each of its moving methods gives it back."""
    if model.kind == "cuda-tensor" or TRUE[0] in world.process.fields.get((_MOVED, model), ()):
        return True
    if model.kind != "unknown" or model.args is None or model.name not in _MOVING_METHODS.split():
        return False
    if model.name in ("eval", "train"):
        return any(_is_on_gpu(world, it) for value in model.sources for it in objects(value))
    return _moves(world, model.name, model.args)


def _moves(world: World, method: str, args: Args) -> bool:
    device = args.get(0, "device")
    # A whole number, such as a process's rank, is the index of a GPU.
    indices = [it for it in constants(device) if type(it) is int and it >= 0]
    is_index = 0 < len(indices) + len(objects(device, "number")) == len(device)
    if method == "type":
        return _is_cuda_type(args.get(0, "dtype")) and not _has_asked_for_a_device(world)
    return method == "cuda" or (method == "to" and (is_index or _is_cuda(world, device)))


def _has_asked_for_a_device(world: World) -> bool:
    """A type has no path to show that it was chosen by `x.is_cuda`, so any such test in the worker counts."""
    return bool(world.state.get(_placement, 0) >= world.m.copied_at > 0)


def chosen_device(world: World, owner: Obj, name: str) -> Value:
    """A framework's `device`, which is a GPU where there is one."""
    asked = constants(owner.fields.get("accelerator", ()))
    is_cpu = "cpu" in asked or world.m.assumptions.truth(owner.fields.get("cpu", ()))
    return _device(world, name, Args(world.m.site(world.m.statement), [const("cpu" if is_cpu else "cuda")]))


def _follows_a_device(path: Step) -> bool:
    """Whether the path is taken only if something is on a GPU already, as under `if x.is_cuda`."""
    return any(step.kind == "branch" and DEVICE in tags_of(step.over) for step in path.outwards(until=("worker",)))


def _is_cuda(world: World, value: Value) -> bool:
    value = with_defaults(value)
    devices = [found.default for found in objects(value, "device") if not _follows_a_device(found.path)]
    return any(text_pattern((name,)).startswith("cuda") for name in with_defaults(join([value, *devices])))


def _is_cuda_type(value: Value) -> bool:
    return any(spelling(it).startswith("torch.cuda.") for it in value)


def _note_use(world: World, site: Site, how: str = "") -> None:
    path = world.m.path
    if world.work is not None and not (_follows_a_device(path) or _is_tried(path) or _has_no_workers_with_gpu(world)):
        world.emit("cuda", site, name=how)


def _is_tried(path: Step) -> bool:
    """Whether its own function expects this very error. A wider handler would only hide the fault."""
    tries = (it for it in path.outwards(until=("call",)) if it.catches == external("builtins.RuntimeError"))
    handlers = [it.site.node.handlers for it in tries if isinstance(it.site.node, n.Try)]
    return any(not any(map(_gives_up, walk(it))) for it in handlers)


def _gives_up(node: n.Node) -> bool:
    """By raising, or by going on to another sample, which fails in the same way."""
    is_retry = isinstance(node, n.Subscript) and getattr(node.value, "id", "") == "self"
    return is_retry or isinstance(node, n.Raise) or getattr(node, "attr", "") == "__getitem__"


def _has_no_workers_with_gpu(world: World) -> bool:
    """As with `num_workers=0 if device.type == "cuda" else 4`."""
    assert world.simulating is not None
    for (subject, holds), *more in exemptions.cases_without_workers(world, world.simulating):
        tested, outcome = (subject.over, subject.holds) if isinstance(subject, Step) else ((subject,), holds)
        if not more and outcome in map(_outcome_with_gpu, objects(tested)):
            return True
    return False


def _outcome_with_gpu(test: Obj) -> bool | None:
    """Of a test that asks whether there is a GPU, or which device was chosen. None for any other."""
    if test.name == "torch.cuda.is_available":
        return True
    name = only_constant(test.sources[-1]) if test.operator in ("==", "!=") and test.sources else None
    kind = str(name.value).partition(":")[0] if name else ""
    return (kind == "cuda") == (test.operator == "==") if kind in ("cuda", "cpu") else None


def _note_call(world: World, name: str, args: Args) -> None:
    given = args.get(None, "device", "map_location") if name != "torch.device" else ()
    if name in _FACTORIES and not given:
        blocks = (step.over for step in world.m.path.outwards(until=("worker",)) if isinstance(step.site.node, n.With))
        given = next((it for it in blocks if objects(it, "device")), world.process.fields.get(_DEFAULT, ()))
    is_cuda_call = name in _STARTING or (name.startswith("torch.cuda.") and name.endswith("Tensor"))
    if is_cuda_call or (given and _is_cuda(world, given)):
        _note_use(world, args.site)


@registry.function("torch.set_default_device torch.set_default_tensor_type")
def _set_default(world: World, name: str, args: Args) -> Value:
    given = args.get(0, "device", "t")
    is_cuda = _is_cuda_type(given) or _is_cuda(world, given)
    world.m.store(world.process, _DEFAULT, values.placed("cuda" if is_cuda else "cpu", args.site))
    return NONE


def _collate_on_default_device(world: World) -> None:
    for device in world.process.fields.get(_DEFAULT, ()):
        if isinstance(device, Const) and device.value == "cuda" and device.site:
            _note_use(world, device.site, COLLATING)


batches.ON_CONVERTING.append(_collate_on_default_device)


@registry.method(EVERY_OBJECT, "pin_memory")
def _pin(world: World, tensor: Obj, name: str, args: Args) -> Value:
    _note_use(world, args.site)
    return ()


registry.WORKER_CALLS.append(_note_call)


def note_placing(world: World, device: Value, site: Site) -> None:
    """A library makes a tensor on a device that it was given at that site."""
    if _is_cuda(world, device):
        _note_use(world, site)


def placed(world: World, tensor: Value, args: Args) -> Value:
    given = args.get(None, "device")
    return world.m.unknown(tensor, kind="cuda-tensor") if given and _is_cuda(world, given) else tensor


def weights_on_gpu(world: World, model: Obj) -> Value:
    """Nothing, unless the model has been moved there."""
    if not _is_on_gpu(world, model):
        return ()
    weight = world.m.obj("cuda-tensor")
    weight.born = model.born
    return (weight,)


def _operation(world: World, operator: str, left: Value, right: Value) -> Value:
    is_text = objects(left, "str") or any(isinstance(it, str) for it in constants(left))
    operands = [] if is_text else objects(left + right, "cuda-tensor")
    if world.work is not None and any(it.born < world.work.began for it in operands):
        _note_use(world, world.m.site(world.m.statement))
    return world.m.unknown(left, right, kind="cuda-tensor") if operands else ()


registry.OPERATIONS.insert(0, _operation)


@registry.method(EVERY_OBJECT, f"{_MOVING_METHODS} type")
@registry.method("cuda-tensor")
def move(world: World, receiver: Obj, name: str, args: Args) -> Value:
    moves = _moves(world, name, args)
    if name in ("cuda", "to", "cpu") and (receiver.cls or receiver.name.endswith(".from_pretrained")):
        world.m.store(world.process, (_MOVED, receiver), TRUE if moves else ())
    inherited = world.work is not None and receiver.born < world.work.began
    if moves or (receiver.kind == "cuda-tensor" and inherited and name not in knowledge.NOT_TENSORS):
        _note_use(world, args.site)
    if receiver.cls is not None and name in _MOVING_METHODS.split() and not receiver.name:
        return (receiver,)
    return world.m.unknown((receiver,), kind="cuda-tensor") if moves and receiver.kind == "tensor" else ()
