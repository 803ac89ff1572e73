"""Numba."""

from __future__ import annotations

from dllint.interpreter.values import Args, Class, Function
from dllint.libraries import describe
from dllint.simulation.world import World


def _compile(world: World, subject: Function | Class, options: Args) -> None:
    if isinstance(subject, Function):
        subject.is_sent_by_value = True


describe.decorator("numba.jit numba.njit", _compile)
