"""Optuna and the sweeps of Weights & Biases, which call a function once for each trial."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.values import NONE, Args, Obj, Value
from dllint.libraries import registry
from dllint.simulation.world import World


@registry.method("unknown", "optimize")
def _optimise(world: World, study: Obj, name: str, args: Args) -> Value:
    if not study.name.startswith("optuna."):
        return ()
    calls.call(world.m, args.get(0, "func"), Args(args.site, [world.m.unknown()]))
    return NONE


@registry.function("wandb.agent")
def _sweep(world: World, name: str, args: Args) -> Value:
    calls.call(world.m, args.get(1, "function"), Args(args.site))
    return NONE
