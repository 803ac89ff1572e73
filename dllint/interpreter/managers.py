"""`with` statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile

from dllint.interpreter import calls, expressions, forms, statements
from dllint.interpreter.machine import Departure, Flow, Machine
from dllint.interpreter.values import NONE, TRACED_MANAGERS, Args, Function, Site, Step, Value, external, objects
from dllint.syntax import nodes as n


def run_with(m: Machine, node: n.With) -> Flow:
    return _enter(m, node.items, node.body, m.step("try", m.site(node)))


def _enter(m: Machine, items: Sequence[n.WithItem], body: Sequence[n.Stmt], block: Step) -> Flow:
    if not items:
        with m.inside(block if block.catches or block.over else m.path):
            return statements.run_block(m, body)
    item, site = items[0], m.site(items[0])
    manager = expressions.evaluate(m, item.manager)
    instances = tuple(it for it in objects(manager) if it.cls and it.cls.find("__exit__"))
    generators = tuple(it for it in objects(manager, "generator") if it.args is None)
    block.catches += _swallowed(m, manager)
    block.over += tuple(it for it in objects(manager) if it.kind in TRACED_MANAGERS)

    def go_on(entered: Value) -> Flow:
        for around in m.yielded_at.outwards() if generators else ():
            handlers = around.site.node.handlers if isinstance(around.site.node, n.Try) else ()
            if around.time > block.time and not any(map(forms.may_raise_again, handlers)):
                block.catches += around.catches
        if item.target is not None:
            statements.assign(m, item.target, entered)
        return _enter(m, items[1:], body, block)

    if len(generators) == len(manager) == 1:
        return _run_at_yield(m, manager, site, go_on)
    with_code = manager if item.target is not None else instances + generators
    flow = go_on(calls.enter(m, with_code, site) if with_code else ())
    if instances:
        calls.call_method(m, instances, "__exit__", Args(block.site, [NONE] * 3))
    return flow


def _swallowed(m: Machine, manager: Value) -> Value:
    exits = (it for each in objects(manager) if each.cls and m.copied_at for it in each.cls.find("__exit__"))
    if any(isinstance(it, Function) and forms.may_return_true(it.node) for it in exits):
        return external("builtins.BaseException")
    return tuple(kind for it in objects(manager, "suppress") for kind in it.default)


def _run_at_yield(m: Machine, generator: Value, site: Site, block: Callable[[Value], Flow]) -> Flow:
    """Runs the block between the two halves of a `contextmanager`, or after both where it has several ways through."""
    frame, path, statement = m.frame, m.path, m.statement
    flows, departures = list[Flow](), list[Departure]()

    def at_yield(value: Value) -> None:
        steps = [it.kind for it in takewhile(lambda step: step is not path, m.path.outwards()) if it.kind != "try"]
        if steps != ["call"] or flows or not (m.frame.function and forms.has_two_halves(m.frame.function.node)):
            return
        paused, began = (m.frame, m.path, m.statement), m.clock
        own_call, own_hook = m.calls.pop(), m.at_yield.pop()
        m.frame, m.path, m.statement = frame, path, statement
        flows.append(block(value))
        m.frame, m.path, m.statement = paused
        m.calls.append(own_call)
        m.at_yield.append(own_hook)
        # A `return` in the block leaves the block's function, and not the generator.
        departures.extend(it for it in m.departures if it.time > began)
        m.departures = [it for it in m.departures if it.time <= began]

    m.at_yield.append(at_yield)
    entered = calls.enter(m, generator, site)
    m.at_yield.pop()
    m.departures += departures
    return flows[0] if flows else block(entered)
