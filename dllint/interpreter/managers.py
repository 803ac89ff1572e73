"""`with` statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from dllint.interpreter import calls, exceptions, expressions, forms, statements
from dllint.interpreter.machine import Departure, Flow, Machine, Raised
from dllint.interpreter.values import (
    NONE,
    TRACED_MANAGERS,
    Args,
    Atom,
    Class,
    Function,
    Obj,
    Site,
    Step,
    Value,
    objects,
)
from dllint.syntax import nodes as n


def run_with(m: Machine, node: n.With) -> Flow:
    return _enter(m, node.items, node.body, m.step("try", m.site(node)))


def _enter(m: Machine, items: Sequence[n.WithItem], body: Sequence[n.Stmt], block: Step, catches: bool = False) -> Flow:
    """`catches` is whether an earlier item may swallow an exception."""
    if not items:
        with m.inside(block if catches or block.catches or block.over else m.path):
            return statements.run_block(m, body)
    item, site = items[0], m.site(items[0])
    manager = expressions.evaluate(m, item.manager)
    instances = tuple(it for it in objects(manager) if it.cls and it.cls.find("__exit__"))
    swallowing = tuple(filter(_may_swallow, instances)) if m.copied_at else ()
    generators = tuple(it for it in objects(manager, "generator") if it.args is None)
    block.catches += tuple(kind for it in objects(manager, "suppress") for kind in it.default)
    block.over += tuple(it for it in objects(manager) if it.kind in TRACED_MANAGERS)

    def go_on(entered: Value) -> Flow:
        for around in m.yielded_at.outwards() if generators else ():
            handlers = around.site.node.handlers if isinstance(around.site.node, n.Try) else ()
            if around.time > block.time and not any(map(forms.may_raise_again, handlers)):
                block.catches += around.catches
        if item.target is not None:
            statements.assign(m, item.target, entered)
        return _enter(m, items[1:], body, block, catches or bool(swallowing))

    if len(generators) == len(manager) == 1:
        return _run_at_yield(m, manager, site, go_on)
    with_code = manager if item.target is not None else instances + generators
    entered, earlier = calls.enter(m, with_code, site) if with_code else (), len(m.raised)
    flow = go_on(entered)
    for raised in m.raised[earlier:] if swallowing else ():
        block.catches += _swallowed(m, swallowing, raised, block)
    if instances:
        calls.call_method(m, instances, "__exit__", Args(block.site, [NONE] * 3))
    return flow


def _may_swallow(manager: Obj) -> bool:
    exits = manager.cls.find("__exit__") if manager.cls else ()
    return any(isinstance(it, Function) and forms.may_return_true(it.node) for it in exits)


def _swallowed(m: Machine, managers: Value, raised: Raised, block: Step) -> Value:
    """The classes of the exception for which `__exit__` may return true, or raise another."""
    found: list[Class] = []

    def leave(exception: Atom, cls: Class) -> Flow:
        given = [(cls,), m.unknown() if exception is cls else (exception,), m.unknown()]
        if m.assumptions.truth(calls.call_method(m, managers, "__exit__", Args(block.site, given))) is not False:
            found.append(cls)
        return Flow.NEXT

    inside = takewhile(lambda step: step is not block.outer, raised.path.outwards())
    for exception, cls in exceptions.uncaught(raised, inside):
        m.trial(partial(leave, exception, cls))
    return tuple(found)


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
