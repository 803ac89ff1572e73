"""Lightning's `save_hyperparameters`, which keeps the arguments of `__init__` in `self.hparams`."""

from __future__ import annotations

from dllint.interpreter import attributes, containers, iteration
from dllint.interpreter.values import NONE, Args, Obj, Value, constants, join, objects
from dllint.libraries import registry
from dllint.simulation import config_values
from dllint.simulation.world import World


@registry.method("lightning.LightningModule lightning.LightningDataModule", "save_hyperparameters")
def _save(world: World, module: Obj, name: str, args: Args) -> Value:
    m = world.m
    saved = config_values.container(world, "dict", args.site)
    # It reads the variables of every `__init__` that is running for this module, and the outermost wins.
    for frame in reversed(m.calls):
        if frame.function is not None and frame.function.name == "__init__" and frame.first_argument == (module,):
            for param in frame.function.node.params[1:]:
                if param.kind == "**":
                    containers.update(m, saved, frame.fields.get(param.name, ()), None)
                elif param.kind != "*" and param.name in frame.fields:
                    saved.fields[param.name] = frame.fields[param.name]
    given, ignored = join(args.positional), args.get(None, "ignore")
    if objects(given):
        saved.fields.clear()
        for whole in objects(given):
            source = attributes.fields_as_dict(m, whole) if whole.kind == "namespace" else (whole,)
            containers.update(m, saved, source, None)
    elif given:
        saved.fields = {key: value for key, value in saved.fields.items() if key in constants(given)}
    for key in constants(join(iteration.listed(m, ignored) or [ignored])):
        saved.fields.pop(key, None)
    m.store(module, "hparams", (saved,))
    m.record("write", module, "hparams", (saved,), args.site)
    return NONE
