"""Layers, and the tensors that carry an autograd graph, which torch refuses to send to another process."""

from __future__ import annotations

from dllint.interpreter import containers
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    TRACED_MANAGERS,
    TRUE,
    Args,
    Class,
    External,
    Function,
    Obj,
    Site,
    Value,
    constants,
    join,
    objects,
    tags_of,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.registry import EVERY_OBJECT
from dllint.libraries.torch import cuda
from dllint.simulation import contents, knowledge
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

GRAPH = "graph-tensor"
_LAYERS = """Linear Bilinear Embedding EmbeddingBag Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d
    LayerNorm BatchNorm1d BatchNorm2d BatchNorm3d GroupNorm"""
# Functions and methods whose result has a graph if their input has.
_DIFFERENTIABLE = frozenset(
    """abs add cat clamp concat cos div exp flatten gelu log log_softmax matmul mean mm mul normalize permute pow relu
    repeat reshape sigmoid sin softmax sqrt squeeze stack sub sum t tanh transpose
    unsqueeze view clone __getitem__""".split()
)
# These may give back the very tensor, so a leaf stays one.
_MOVES = ("cpu", "float", "contiguous", "to")
_SWITCHES = (
    "torch.no_grad torch.inference_mode torch.set_grad_enabled torch.autograd.no_grad torch.autograd.set_grad_enabled"
)
_SWITCH = "decorator:torch.no_grad"

knowledge.HANDLES[GRAPH] = Handle(
    "a tensor with an autograd graph", remedy="keep `.detach()` of it, or compute it under `torch.no_grad()`"
)
describe.unpicklable(
    "a module whose weight is computed from others",
    "torch.nn.utils.weight_norm " + each("torch.nn.utils.parametrizations", "weight_norm spectral_norm orthogonal"),
    "remove the parametrization first, or build the module in each worker",
    parts="eval train to cpu",
)
describe.plain(each("torch.nn", _LAYERS))(lambda m, args: (m.obj("layer", args.site),))
describe.plain("torch.nn.Parameter torch.nn.parameter.Parameter")(
    lambda m, args: _leaf(m, args, args.get(1, "requires_grad") or TRUE)
)
TRACED_MANAGERS.add(_SWITCH)


class _State:
    """What a run has done to stop gradients."""

    def __init__(self, world: World) -> None:
        self.functions: set[Function | Class] = set()
        self.is_anything_frozen = False
        # Stands for the parameters of every module.
        self.parameter = world.m.obj("unknown")


def _state(world: World) -> _State:
    if _State not in world.state:
        world.state[_State] = _State(world)
    state: _State = world.state[_State]
    return state


def _records_gradients(world: World) -> bool:
    """False where it may not."""
    state = _state(world)
    if world.work is not None or state.is_anything_frozen or "requires_grad" in state.parameter.writes:
        return False
    return not any(step.function in state.functions or objects(step.over, _SWITCH) for step in world.m.path.outwards())


@registry.function("torch.set_grad_enabled torch.autograd.set_grad_enabled")
def _switch_for_good(world: World, name: str, args: Args) -> Value:
    _state(world).is_anything_frozen = True
    return ()


describe.decorator(_SWITCHES, lambda world, function, options: _state(world).functions.add(function))


def _leaf(m: Machine, args: Args, requires_grad: Value) -> Value:
    made = m.obj("tensor", args.site, tags_of(*args.values()))
    made.operator = "requires_grad" if constants(requires_grad) == [True] else ""
    return (made,)


def _needs_grad(value: Value) -> bool:
    inputs = join([value, *map(containers.contents, objects(value, "list", "tuple"))])
    return any(it.kind == GRAPH or (it.operator == "requires_grad" and not it.fields) for it in objects(inputs))


def _computed(world: World, site: Site, *inputs: Value) -> Value:
    return (world.m.obj(GRAPH if _records_gradients(world) else "tensor", site, tags_of(*inputs)),)


def result_of(world: World, function: str, args: Args) -> Value:
    """Of one of torch's functions, where gradients play a part in it."""
    if "requires_grad" in args.keywords and constants(args.keywords["requires_grad"]) == [True]:
        return _leaf(world.m, args, TRUE)
    is_recorded = function in _DIFFERENTIABLE and _needs_grad(args.get(0))
    return _computed(world, args.site, *args.values()) if is_recorded else ()


@registry.method(GRAPH)
@registry.method("tensor", " ".join(sorted(_DIFFERENTIABLE)))
def _method(world: World, tensor: Obj, name: str, args: Args) -> Value:
    if not _needs_grad((tensor,)):
        return ()
    if name in _DIFFERENTIABLE:
        return _computed(world, args.site, (tensor,), *args.values())
    if name in _MOVES and not any(isinstance(atom, External) for atom in join(args.values())):
        return (tensor,)
    if name == "detach_":
        tensor.kind = "tensor"
    return contents.data_method(world, world.m.obj("tensor", args.site, tensor.tags), name, args)


@registry.method(EVERY_OBJECT, "requires_grad_ freeze")
def _set_requires_grad(world: World, receiver: Obj, name: str, args: Args) -> Value:
    if name == "requires_grad_" and constants(args.get(0, "requires_grad") or TRUE) == [True]:
        return (
            _leaf(world.m, args.replacing([(receiver,)]), TRUE)
            if receiver.kind == "tensor" and not receiver.origin
            else ()
        )
    _state(world).is_anything_frozen = True
    return ()


def _operation(world: World, operator: str, left: Value, right: Value) -> Value:
    is_recorded = (
        operator in ("+", "-", "*", "/", "@", "**") and not objects(left, "list", "tuple") and _needs_grad(left + right)
    )
    return _computed(world, world.m.site(world.m.statement), left, right) if is_recorded else ()


registry.OPERATIONS.insert(0, _operation)


def _has_layers(module: Obj) -> bool:
    return module.kind == "layer" or any(objects(value, "layer") for value in module.fields.values())


@registry.method("layer torch.Sequential", "__call__ forward")
def _forward(world: World, module: Obj, name: str, args: Args) -> Value:
    if world.work is not None or module.cls is not None or module.escaped or not _has_layers(module):
        return ()
    return _computed(world, args.site, *args.values())


@registry.method("layer torch.Sequential", "eval train to cpu cuda float double half")
def _same_module(world: World, module: Obj, name: str, args: Args) -> Value:
    return cuda.move(world, module, name, args) or (module,)


@registry.method("layer torch.Sequential torch.Module", "parameters named_parameters")
def _parameters(world: World, module: Obj, name: str, args: Args) -> Value:
    parameter = (cuda.weights_on_gpu(world, module) if world.work is not None else ()) or (_state(world).parameter,)
    if name == "named_parameters":
        parameter = (containers.sequence(world.m, "tuple", [world.m.unknown(kind="str"), parameter], None),)
    return contents.generator(world, name, args, lambda: parameter)


registry.attribute("layer", "weight bias")(lambda world, layer, name: (_state(world).parameter,))
registry.method("layer torch.Sequential torch.Module", "modules named_modules children named_children buffers")(
    lambda world, module, name, args: contents.generator(world, name, args, world.m.unknown)
)
