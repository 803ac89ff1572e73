"""Keeps a run's steps for the code that feeds loaders.

Building a network, or trying each of a registry's many entries, can take more steps than all the rest. What is left
out here is an unknown value that names its limit, so it gives DLL002 if it turns out to reach workers.
"""

from __future__ import annotations

from collections.abc import Callable

from dllint.interpreter import bounds
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Atom, Class, Site, Value


def build_network(m: Machine, cls: Class, args: Args, build: Callable[[], Value]) -> Value:
    """A network is always built. Its layers are left out once they have used its allowance."""
    if m.network_ends_at is not None:
        is_spent = _is_network_spent(m) and not m.libraries.may_load_data(cls)
        return m.left_out(bounds.NETWORK_STEPS, args.site, *args.values()) if is_spent else build()
    if m.libraries.may_load_data(cls):
        return build()
    m.network_ends_at = m.steps_left - bounds.NETWORK_STEPS.most
    try:
        return build()
    finally:
        m.network_ends_at = None


def _is_network_spent(m: Machine) -> bool:
    return m.network_ends_at is not None and m.steps_left < m.network_ends_at


def try_each(m: Machine, callees: list[Atom], apply: Callable[[Atom], Value], site: Site) -> list[Value]:
    """Calls each of many alternatives, until the run has spent its allowance on long ones that made no data."""
    results, has_given_up = [], False
    for callee in callees:
        limit = bounds.FRUITLESS_STEPS if has_given_up else bounds.NETWORK_STEPS if _is_network_spent(m) else None
        if limit is not None and not m.libraries.may_load_data(callee):
            results.append(m.left_out(limit, site))
            continue
        steps_left, began = m.steps_left, m.clock
        results.append(apply(callee))
        spent = steps_left - m.steps_left
        if spent > bounds.SHORT_CALL and not m.libraries.has_made_data(began, results[-1]):
            m.fruitless_steps += spent
            has_given_up = m.fruitless_steps > bounds.FRUITLESS_STEPS.most
    return results
