"""Tensors, and which operations on a batch still hold its memory."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.classes import CLASS_OF_KIND
from dllint.interpreter.values import Args, Obj, Value, external
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.libraries.registry import EVERY_OBJECT
from dllint.libraries.torch import autograd, cuda
from dllint.simulation import batches, contents, knowledge
from dllint.simulation.facts import CONTENT, INDEX
from dllint.simulation.knowledge import Data
from dllint.simulation.world import World

# Attributes that many samples have in common.
_DESCRIPTIONS = "dtype shape size ndim"
_CONSTRUCTORS = each("torch", "tensor as_tensor Tensor FloatTensor LongTensor").split()
_NOT_TENSOR_FUNCTIONS = ("is_", "get_", "set_", "no_grad", "inference_mode", "save", "compile", "numel", "equal")

CLASS_OF_KIND[batches.TENSOR] = "torch.Tensor"
knowledge.PICKLABLE_LIBRARIES.add("torch")
describe.data("tensor", Data("tensors", False, {"numpy": "array", "tolist": "records"}))
describe.reads("tensor", "torch.load torchaudio.load")
knowledge.PARTIAL_READS.add("mmap")
knowledge.NOT_TENSORS.update("item size dim numel shape dtype device __len__".split())
knowledge.TAKES_PLAIN_LISTS.update(_CONSTRUCTORS)
knowledge.MAKES_TENSORS.update((*_CONSTRUCTORS, "torch.from_numpy"))
knowledge.SHAPED.update(each("torch", "zeros ones full empty stack concatenate cat arange").split())
knowledge.SUBMODULES.update(("torch.nn", "torch.nn.functional"))
knowledge.REORDERING_VIEWS.update("permute transpose t T narrow select swapaxes movedim expand expand_as".split())
knowledge.ORDERING_VIEWS.update("contiguous reshape reshape_as flatten ravel".split())
knowledge.BATCH_VIEWS.update(knowledge.REORDERING_VIEWS, knowledge.ORDERING_VIEWS)
knowledge.BATCH_VIEWS.update("detach cpu view view_as squeeze unsqueeze data unflatten".split())
knowledge.BATCH_VIEW_FUNCTIONS.update(
    gives("batch", each("torch", "as_tensor squeeze unsqueeze flatten from_numpy autograd.Variable"))
)
describe.setting(
    "torch.set_default_dtype",
    "workers make tensors of float32",
    "torch.float32",
    each("torch", "Tensor zeros ones empty eye linspace rand randn"),
)


@registry.function("torch.* torch.nn.functional.* torch.nn.init.* torch.nn.utils.rnn.* torch.autograd.Variable")
def tensor_function(world: World, name: str, args: Args) -> Value:
    function = name.rpartition(".")[2]
    is_class = not function[:1].islower() and not function.endswith(("Tensor", "Variable"))
    if is_class or function.startswith(_NOT_TENSOR_FUNCTIONS):
        return ()
    if function == "arange":
        world.m.note_selecting(args.site, *args.values())
    return cuda.placed(
        world, autograd.result_of(world, function, args) or contents.convert(world, "tensor", name, args), args
    )


@registry.function("torch.is_tensor")
def _is_tensor(world: World, name: str, args: Args) -> Value:
    asked = Args(args.site, [args.get(0, "obj") or world.m.unknown(), external("torch.Tensor")])
    return calls.call(world.m, external("builtins.isinstance"), asked)


@registry.attribute(EVERY_OBJECT, _DESCRIPTIONS)
def _description(world: World, receiver: Obj, name: str) -> Value:
    return (world.m.obj("unknown", None, [CONTENT]),) if INDEX in receiver.tags else ()
