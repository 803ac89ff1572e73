"""A `worker_init_fn` that torch cannot call, or that is called instead of passed."""

from __future__ import annotations

from collections.abc import Iterator

from dllint.analysis.queries.invalid import Invalid
from dllint.interpreter.values import (
    NONE,
    Bound,
    Const,
    Frame,
    Function,
    ModuleValue,
    Obj,
    Value,
)
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n


def invalid_init_function(loader: Loader, value: Value) -> Iterator[Invalid]:
    if len(value) != 1 or not loader.count.may_be_positive:
        return
    atom, option = value[0], "worker_init_fn"
    argument = Invalid(loader, "called", option, "").argument
    called = argument is not None and isinstance(argument.value, n.Call)
    if isinstance(atom, Const) and atom.value is None and called:
        if value != NONE and argument is not None and not _seeds_or_changes(loader, argument):
            return  # it only returns None, so it is a function that chooses an init function
        if argument is not None and _is_library_seeder(loader, argument):
            return  # it seeds the parent, as was probably meant, and torch seeds the workers
        message = "this calls the function now and passes None, so it never runs in a worker"
        yield Invalid(loader, "called", option, message, certain=False)
    elif (isinstance(atom, Const) and atom.value is not None) or (
        isinstance(atom, Obj) and atom.kind in ("default-generator", "number")
    ):
        message = (
            "this calls the function now, and its result cannot be called"
            if called
            else "`worker_init_fn` must be callable"
        )
        yield Invalid(loader, "called" if called else "value", option, message)
    elif isinstance(atom, Function | Bound) and not _takes_one_argument(atom):
        yield Invalid(loader, "value", option, "`worker_init_fn` must take one argument, the worker's id")
    elif isinstance(atom, Obj) and atom.site and (taken := _given_twice(atom)):
        message = f"the worker's id is passed as `{taken}`, which this `partial` gives too"
        yield Invalid(loader, "twice", option, message, statement=atom.site)


def _given_twice(bound: Obj) -> str | None:
    """The keyword of a `partial` that names the parameter which its next positional argument would fill."""
    args = bound.args if bound.kind == "partial" else None
    if args is None or args.more_positional or len(callees := args.get(0)) != 1:
        return None
    function = callees[0]
    if not isinstance(function, Function) or (isinstance(function.node, n.FunctionDef) and function.node.decorators):
        return None
    following = function.node.params[len(args.positional) - 1 :][:1]
    return next((it.name for it in following if it.kind == "positional" and args.get(None, it.name)), None)


def _seeds_or_changes(loader: Loader, argument: n.Argument) -> bool:
    """Whether the call that gives the argument did something which may have been meant for workers."""
    run = loader.run
    changes = (it for it in run.changes if not isinstance(it.holder, Frame) or isinstance(it.holder, ModuleValue))
    paths = [it.path for it in run.seen("seed")] + [it.path for it in changes]
    return any(step.site.node is argument.value for path in paths for step in path.outwards())


def _is_library_seeder(loader: Loader, argument: n.Argument) -> bool:
    return any(event.site.node is argument.value for event in loader.run.seen("seed"))


def _takes_one_argument(callee: Function | Bound) -> bool:
    function = callee.function if isinstance(callee, Bound) else callee
    params = function.node.params
    if isinstance(callee, Bound) and params and params[0].kind != "*":
        params = params[1:]
    required = [param for param in params if param.default is None and param.kind not in ("*", "**")]
    decorated = isinstance(function.node, n.FunctionDef) and len(function.node.decorators) > (
        function.binding != "method"
    )
    return decorated or (
        bool(params) and params[0].kind not in ("keyword", "**") and all(param is params[0] for param in required)
    )
