"""Keeps a run's steps for the code that feeds loaders.

Building a network, or trying each of a registry's many entries, can take more steps than all the rest. What is left
out here is an unknown value that names its limit, so it gives DLL002 if it turns out to reach workers. An
alternative that is handed a loader is never left out, since it may start that or set its epoch.
"""

from __future__ import annotations

from collections.abc import Callable

from dllint.interpreter import bounds
from dllint.interpreter.machine import Machine, Network
from dllint.interpreter.values import Args, Atom, Class, Value


def build_network(m: Machine, cls: Class, args: Args, build: Callable[[], Value]) -> Value:
    """A network is always built. Its layers are left out once they have used its allowance."""
    if m.network is not None:
        is_spent = _is_network_spent(m) and not m.libraries.may_load_data(cls)
        return m.left_out(bounds.NETWORK_STEPS, m.network.site, *args.values()) if is_spent else build()
    if m.libraries.may_load_data(cls):
        return build()
    m.network = Network(args.site, m.steps_left - bounds.NETWORK_STEPS.most)
    try:
        return build()
    finally:
        m.network = None


def _is_network_spent(m: Machine) -> bool:
    return m.network is not None and m.steps_left < m.network.ends_at


def try_each(m: Machine, callees: list[Atom], apply: Callable[[Atom], Value], args: Args) -> list[Value]:
    """Calls each of many alternatives, until the run has spent its allowance on long ones that made no data."""
    results, has_given_up, site = [], False, args.site
    for callee in callees:
        limit = bounds.FRUITLESS_STEPS if has_given_up else bounds.NETWORK_STEPS if _is_network_spent(m) else None
        if limit is not None and not (m.libraries.may_load_data(callee) or m.libraries.holds_loader(callee, args)):
            results.append(m.left_out(limit, m.network.site if m.network and not has_given_up else site))
            continue
        steps_left, began = m.steps_left, m.clock
        results.append(apply(callee))
        spent = steps_left - m.steps_left
        if spent > bounds.SHORT_CALL and not m.libraries.has_made_data(began, results[-1]):
            m.fruitless_steps += spent
            has_given_up = m.fruitless_steps > bounds.FRUITLESS_STEPS.most
    return results
