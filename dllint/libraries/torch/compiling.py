"""TorchScript and function transforms."""

from __future__ import annotations

from dllint.interpreter.values import Args, Class, Function, Value
from dllint.libraries import describe, registry
from dllint.simulation import contents, knowledge
from dllint.simulation.world import World

_SCRIPTED = describe.reader("a TorchScript module", "torch.jit.load", parts="eval train to cpu cuda float half")
knowledge.HANDLES[f"{_SCRIPTED}-part"] = knowledge.HANDLES[_SCRIPTED]
knowledge.HANDLE_CLASSES["torch.jit.ScriptModule"] = _SCRIPTED
describe.unpicklable(
    "a transformed function", "torch.vmap torch.func.vmap torch.func.grad", "transform it where it is used"
)
describe.unpicklable("a future", "torch.futures.Future")
describe.tool("a description of a number type", "torch.finfo torch.iinfo")


@registry.function("torch.jit.script torch.jit.trace")
def _script(world: World, name: str, args: Args) -> Value:
    """As a decorator it is taken to keep what it is given, so that the code in that is still followed."""
    is_definition = any(isinstance(atom, Class | Function) for atom in args.get(0))
    return () if is_definition else contents.open_handle(world, _SCRIPTED, name, args)
