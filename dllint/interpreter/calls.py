"""Makes calls: binds arguments for each call site, and runs the callee's body."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial

from dllint.interpreter import (
    alike,
    annotated,
    attributes,
    bounds,
    builtin_functions,
    construction,
    container_methods,
    containers,
    definitions,
    effort,
    expressions,
    introspection,
    iteration,
    memoised,
    recursion,
    statements,
    strings,
)
from dllint.interpreter.machine import Flow, Machine
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    NONE,
    Args,
    Atom,
    Bound,
    Chosen,
    Class,
    Const,
    External,
    Frame,
    Function,
    Gap,
    Holder,
    Obj,
    Site,
    Value,
    const,
    join,
    join_branches,
    objects,
    only_constant,
    present,
    tags_of,
)
from dllint.syntax import nodes as n

# The tag of a result that came from code which we cannot see.
FOREIGN = "foreign"


def evaluate_call(m: Machine, node: n.Call) -> Value:
    func, evaluate = node.func, expressions.evaluate
    callee = evaluate(m, func.value if type(func) is n.Attribute else func)
    args = Args(m.site(node))
    for argument in node.args:
        value = evaluate(m, argument.value)
        if argument.keyword is not None:
            args.keywords[argument.keyword] = value
        elif not argument.star and not args.more_positional:
            args.positional.append(value)
        else:
            _splat(m, args, argument, value)
    if len(callee) != 1:
        return call_method(m, callee, func.attr, args) if type(func) is n.Attribute else call(m, callee, args)
    if type(func) is n.Attribute:
        return _call_method(m, callee[0], func.attr, args) or m.unknown()
    return _call(m, callee[0], args) or m.unknown()


def _splat(m: Machine, args: Args, argument: n.Argument, value: Value) -> None:
    if argument.star == "**":
        _splat_keywords(m, args, value)
    elif argument.star and not args.more_positional and (spelled := iteration.listed(m, value)) is not None:
        args.positional += spelled
    else:
        loose = iteration.all_items(m, value, m.site(argument)) if argument.star else value
        args.more_positional = join([args.more_positional, loose])


def _splat_keywords(m: Machine, args: Args, value: Value) -> None:
    value = containers.as_dicts(m, value)
    dicts = objects(value, "dict")
    for key in dict.fromkeys(key for found in dicts for key in found.fields if isinstance(key, str)):
        args.keywords[key] = join([found.fields.get(key, (ABSENT,)) for found in dicts])
    if len(dicts) < len(value) or any(ANY in found.fields for found in dicts):
        args.more_keywords = m.unknown(value)


def call(m: Machine, callee: Value, args: Args) -> Value:
    if len(callee) == 1:
        return _call(m, callee[0], args) or m.unknown()
    # One that would refuse these arguments is not the one that a working program calls here.
    willing = tuple(atom for atom in callee if not _refuses(atom, args))
    callee = willing if 0 < len(willing) < len(callee) else callee
    methods, callee = alike.callees(m, callee) if len(callee) > bounds.MOST_ALIKE else ({}, callee)
    results = [call_function(m, method, args.replacing([its, *args.positional])) for method, its in methods.items()]
    if len(callee) > bounds.MOST_ALIKE:
        groups, callee = alike.sharing_method(callee, "__call__")
        results += [call_method(m, group, "__call__", args) for group in groups]
    each = _each(m, callee, lambda atom: _call(m, atom, args), args) if callee else ()
    return (join([*results, each]) if results else each) or m.unknown()


def _refuses(callee: Atom, args: Args) -> bool:
    initialiser = callee.find("__init__") if isinstance(callee, Class) else (callee,)
    function = initialiser[0] if len(initialiser) == 1 else None
    if not isinstance(function, Function) or (isinstance(function.node, n.FunctionDef) and function.node.decorators):
        return False
    params = function.node.params
    kinds, given = [param.kind for param in params], len(args.positional) + isinstance(callee, Class)
    certain = {name for name, value in args.keywords.items() if ABSENT not in value}
    if "**" not in kinds and not certain <= {param.name for param in params}:
        return True
    if "*" not in kinds and given > sum(kind.startswith("positional") for kind in kinds):
        return True
    return _is_spelled_out(args) and not function.supplies and lacks_argument(function, args, given)


def lacks_argument(function: Function, args: Args, positional: int) -> bool:
    """Whether a parameter that has no default gets no value, after so many are given by position."""
    params = function.node.params[positional:]
    needed = (it.name for it in params if it.default is None and it.kind.startswith("positional"))
    return not (args.more_keywords or args.more_positional or all(name in args.keywords for name in needed))


def _is_spelled_out(args: Args) -> bool:
    """Whether these are all its arguments. A `**options` may have keys that we have not seen."""
    written = args.site.node.args if isinstance(args.site.node, n.Call) else None
    if written is None or args.more_keywords or args.more_positional or any(it.star for it in written):
        return False
    return len(written) == len(args.positional) + len(args.keywords)


def call_method(m: Machine, receiver: Value, name: str, args: Args) -> Value:
    if len(receiver) == 1:
        return _call_method(m, receiver[0], name, args) or m.unknown()
    if name == "__class__" and len(receiver) > bounds.MOST_ALIKE:
        return call(m, attributes.get_attribute(m, receiver, name, args.site.node), args)
    groups, receiver = alike.sharing_method(receiver, name) if len(receiver) > bounds.MOST_ALIKE else ([], receiver)
    results = [_call_special(m, attributes.get_attribute(m, group, name, args.site.node), args) for group in groups]
    results.append(_each(m, receiver, lambda atom: _call_method(m, atom, name, args), args) if receiver else ())
    return join(results)


def _each(m: Machine, value: Value, apply: Callable[[Atom], Value], args: Args) -> Value:
    if len(value) == 1:
        return apply(value[0]) or m.unknown()
    m.steps_left -= len(value) // 2
    atoms = [atom for atom in value if not (isinstance(atom, Const) and atom.value is None)]
    outcomes = value.outcomes if type(value) is Chosen else {}
    if len(atoms) > 1:
        apply = partial(_as_one_of_several, m, apply, outcomes)
    # In a worker, all code bears on the samples.
    if len(atoms) > bounds.FEW_CALLEES and not m.copied_at:
        return join(effort.try_each(m, atoms, apply, args)) or m.unknown()
    merged = join(results := [apply(atom) for atom in atoms])
    if outcomes and Chosen.may_be(merged):
        return Chosen.among(merged, zip(results, (outcomes.get(atom, {}) for atom in atoms), strict=True))
    return merged or m.unknown()


def _as_one_of_several(
    m: Machine, apply: Callable[[Atom], Value], outcomes: Mapping[Atom, Mapping[Hashable, Value]], callee: Atom
) -> Value:
    """What one possible callee insists on, by raising otherwise, need not hold where another is the real one."""
    results, began, errors = list[Value](), m.clock, len(m.errors)

    def run() -> Flow:
        for question, outcome in outcomes.get(callee, {}).items():
            if question not in m.assumptions.fields:
                m.store(m.assumptions, question, outcome)
        results.append(apply(callee))
        return Flow.NEXT

    for (holder, key), value in m.trial(run)[1].items():
        subject = key[0] if holder is m.assumptions and isinstance(key, tuple) else None
        if not (isinstance(subject, Holder) and subject.born <= began):
            m.store(holder, key, value)
    del m.errors[errors:]
    return results[0]


def _call_method(m: Machine, receiver: Atom, name: str, args: Args) -> Value:
    if type(receiver) is Const:
        if not isinstance(receiver.value, str):
            return ()
        if hasattr(str, name) and not (name == "replace" and len(args.positional) == 1):
            return strings.placed_as(strings.method(m, receiver.value, name, args), (receiver,))
        text, receiver = receiver.value, m.obj("str")  # a Path, which we keep as its text
        receiver.name = text
    if type(receiver) is Obj:
        if receiver.if_called and (owners := [it for it in receiver.if_called if type(it) is Class and it.find(name)]):
            return call_method(m, tuple(owners), name, args)
        if receiver.cls is None:
            if name not in receiver.fields or (receiver.kind == "dict" and hasattr(dict, name)):
                return _outside_method(m, receiver, name, args)
        elif name == "__init__" and receiver.kind == "instance" and not receiver.cls.find(name):
            return _outside_method(m, receiver, name, args)
    elif type(receiver) is External:
        return call(m, attributes.outside_attribute(receiver.name, name), args)
    method = attributes.get_attribute(m, (receiver,), name, args.site.node)
    return _call_special(m, method, args) if name in ("__init__", "__call__") else call(m, method, args)


def _call_special(m: Machine, method: Value, args: Args) -> Value:
    """Where `__init__` or `__call__` may be a class or an instance, calls could go round with no function run."""
    if not any(isinstance(atom, Class) or (isinstance(atom, Obj) and atom.cls) for atom in method):
        return call(m, method, args)
    if args.site.node in m.active:
        return m.unknown()
    m.active.append(args.site.node)
    result = call(m, method, args)
    m.active.pop()
    return result


def _outside_method(m: Machine, receiver: Obj, name: str, args: Args) -> Value:
    kind = receiver.kind
    if receiver.cls is not None:
        if name == "__setattr__":
            return introspection.set_named(m, args.replacing([(receiver,), *args.positional]))
        if "builtins.list" in receiver.cls.outside_bases and name in container_methods.LIST_METHODS:
            return container_methods.inherited_list_method(m, receiver, name, args)
        if receiver.cls.is_mapping and name == "copy":
            return (containers.copy_of(m, receiver, args.site),)
        if receiver.cls.is_mapping and name == "__getitem__" and receiver.cls.find("__missing__"):
            return _held_or_missing(m, receiver, args)
        if receiver.cls.is_mapping and name in container_methods.DICT_METHODS:
            modelled = m.libraries.method(receiver, name, args) if name == "__init__" else NONE
            items = containers.as_dicts(m, (receiver,))
            return modelled if modelled != NONE else call_method(m, items, name, args)
    return (
        (container_methods.call(m, receiver, name, args) if kind in containers.KINDS else ())
        or (iteration.draw(m, (receiver,), args.site) if name == "__next__" and receiver.draw else ())
        or (strings.method_of_pattern(m, receiver, name, args) if kind == "str" else ())
        or m.libraries.method(receiver, name, args)
        or foreign_result(m, name, args, receiver)
    )


def _held_or_missing(m: Machine, mapping: Obj, args: Args) -> Value:
    key = only_constant(args.get(0))
    is_held = key is not None and ABSENT not in mapping.fields.get(key.value, (ABSENT,))
    made = () if is_held else call_method(m, (mapping,), "__missing__", args)
    held = call_method(m, containers.as_dicts(m, (mapping,)), "__getitem__", args)
    return held if is_held else join([made, held if key is None or ANY in mapping.fields else ()])


def foreign_result(m: Machine, name: str, args: Args, receiver: Obj | None = None) -> Value:
    values = args.values()
    for value in values:
        for given in value:
            if type(given) is Obj:
                given.escaped = True
                if given.kind == "generator":
                    iteration.items_of(m, (given,), args.site)
    if m.copied_at:
        m.note_selecting(args.site, *values)
    result = m.obj("unknown", args.site, tags_of(*values, (receiver,) if receiver else ()))
    result.name, result.args = name, args
    if receiver is not None:
        result.sources = ((receiver,),)
        limit = receiver.gap.limit if receiver.gap is not None and name == "__call__" else None
        if limit is not None and (m.copied_at or limit not in (bounds.NETWORK_STEPS, bounds.FRUITLESS_STEPS)):
            m.stop(limit, args.site)
    if m.copied_at:
        result.tags |= {FOREIGN}
    return (result,)


def _call(m: Machine, callee: Atom, args: Args) -> Value:
    if type(callee) is External:
        return _call_external(m, callee.name, args)
    if type(callee) is Bound:
        args = args.replacing([(callee.receiver,), *args.positional])
        callee = callee.function
    if type(callee) is Function:
        return call_function(m, callee, args)
    if type(callee) is Class:
        return construction.instantiate(m, callee, args)
    return _call_object(m, callee, args) if type(callee) is Obj else ()


def _call_object(m: Machine, callee: Obj, args: Args) -> Value:
    if callee.kind == "partial":
        assert callee.args is not None
        stored = callee.args
        merged = args.replacing([*stored.positional[1:], *args.positional], stored.keywords | args.keywords)
        merged.more_keywords += stored.more_keywords
        return call(m, stored.positional[0], merged)
    if callee.cls is not None and callee.cls.find("__call__"):
        return call_method(m, (callee,), "__call__", args)
    if callee.if_called:
        return call(m, callee.if_called, args)
    if callee.kind == "unknown" and callee.parent is not None:
        return _outside_method(m, callee.parent, callee.name, args)
    return _outside_method(m, callee, "__call__", args)


def _call_external(m: Machine, name: str, args: Args) -> Value:
    if args.positional and (name.endswith(".__init__") or name.startswith("builtins.dict.")):
        rest, method = args.replacing(args.positional[1:]), name.rpartition(".")[2]
        if method != "fromkeys":
            return join([_outside_method(m, instance, method, rest) for instance in objects(args.positional[0])])
    return m.libraries.call(name, args) or builtin_functions.call(m, name, args) or foreign_result(m, name, args)


def option(m: Machine, name: str, default: Value) -> Value:
    """A value that users can set."""
    made = m.obj("option")
    made.name, made.default = name, default
    return (made,)


def open_arguments(m: Machine, function: Function, skip: int = 0) -> Args:
    """Arguments for a function whose callers are not known: a constant default is only what users may leave it at."""
    args = Args(function.site)
    for param in function.node.params[skip:]:
        default = definitions.defaults_of(m, function).get(param.name, ())
        if param.kind == "**":
            args.more_keywords = m.unknown()
        elif param.kind == "*":
            args.more_positional = m.unknown()
        elif all(isinstance(atom, Const) for atom in default):
            given = args.keywords[param.name] = option(m, param.name, default)
            objects(given)[0].gap = Gap(f"no call is seen to give `{function.name}` its `{param.name}`", function.site)
    return args


def _bind(m: Machine, function: Function, args: Args, frame: Frame) -> None:
    positional, keywords = args.positional, dict(args.keywords)
    used = 0
    for param in function.node.params:
        name = param.name
        if param.kind == "*":
            rest, used = positional[used:], len(positional)
            if args.more_positional:
                value: Value = (containers.collection(m, "tuple", join([*rest, args.more_positional]), args.site),)
            else:
                value = (containers.sequence(m, "tuple", rest, args.site),)
        elif param.kind == "**":
            extra = m.obj("dict", args.site)
            extra.name = "**"
            extra.fields.update(keywords.items())
            if args.more_keywords:
                extra.fields[ANY] = args.more_keywords
            value = (extra,)
        elif used < len(positional) and param.kind != "keyword":
            value, used = positional[used], used + 1
        else:
            value = keywords.pop(name, (ABSENT,))
            if ABSENT in value:
                given, default = present(value), _left_out(m, function, param, args)
                value = given + default if given else default
        if param.annotation is not None and len(value) == 1 and type(value[0]) is Obj and value[0].kind == "option":
            value = annotated.refine(m, function, param.annotation, value[0])
        frame.fields[name] = value
    if function.node.params:
        frame.first_argument = frame.fields[function.node.params[0].name]


def _left_out(m: Machine, function: Function, param: n.Parameter, args: Args) -> Value:
    default = definitions.defaults_of(m, function).get(param.name, ())
    if args.more_positional and param.kind != "keyword":
        return join([args.more_positional, default])
    if not default:
        return splatted_field(m, args, param.name) or option(m, param.name, default)
    is_open = args.more_keywords and all(isinstance(atom, Const) for atom in default)
    return option(m, param.name, default) if is_open else default


def splatted_field(m: Machine, args: Args, name: str) -> Value:
    """What `**record` gives a required parameter, where a loop takes such records from loaded data."""
    splatted = objects(join(source for rest in objects(args.more_keywords) for source in rest.sources))
    records = tuple(it for it in splatted if it.origin)
    return containers.get_item(m, records, const(name), args.site) if records and m.path.within("loop") else ()


def call_function(m: Machine, function: Function, args: Args) -> Value:
    if m.steps_left <= 0:
        return m.stop(m.limit, args.site, *args.values())
    if len(m.calls) >= bounds.NESTED_CALLS.most:
        return m.stop(bounds.NESTED_CALLS, args.site, *args.values())
    if function.supplies is not None:
        args = function.supplies(args)
    m.import_calls += m.limit is bounds.IMPORT_STEPS
    scope = function.node.scope
    frame = m.new(Frame(function.frame.module, function.frame, scope))
    frame.function, frame.args = function, args
    _bind(m, function, args, frame)
    if scope.yields:
        generator = m.obj("generator", args.site)
        generator.draw = partial(_run, m, function, frame, args.site)
        return (generator,)
    if function.cache is None:
        result = _run(m, function, frame, args.site)
    else:
        result = memoised.call(m, function, args, frame, partial(_run, m, function, frame, args.site))
    return m.libraries.returned(function, args, result)


def _run(m: Machine, function: Function, frame: Frame, site: Site) -> Value:
    if m.calls and (unfollowed := recursion.cut_off(m, frame, site)):
        return unfollowed
    scope = function.node.scope
    saved = m.frame, m.path, m.statement, m.user_site
    if frame.module.is_model:
        m.user_site = site
    else:
        m.path = m.step("call", site)
        m.path.function = function
        if scope.yields:
            m.path.generator_born = frame.born
        m.visited.add(function.site)
    m.frame, began = frame, m.clock
    m.calls.append(frame)
    frame.results = []
    flow = statements.run_block(m, scope.statements)
    if flow is Flow.NEXT and not scope.yields:
        frame.results.append(NONE)
    elif flow is Flow.QUIT and not frame.results:
        frame.results.append(m.unknown(kind="exit"))
    if m.departures:
        m.rejoin(began, Flow.RETURN)
    m.calls.pop()
    m.frame, m.path, m.statement, m.user_site = saved
    return join(frame.results) if len(frame.results) < 2 else join_branches(frame.results)


def enter(m: Machine, manager: Value, site: Site) -> Value:
    """What `with manager as name` binds."""

    def entered(atom: Atom) -> Value:
        if isinstance(atom, Obj) and atom.cls is not None and atom.cls.find("__enter__"):
            return call_method(m, (atom,), "__enter__", Args(site))
        # The project's generator is there through `contextmanager`. A library's is its own manager, as `os.scandir` is.
        is_contextmanager = isinstance(atom, Obj) and atom.kind == "generator" and atom.args is None
        return iteration.items_of(m, (atom,), site) if is_contextmanager else (atom,)

    return _each(m, manager, entered, Args(site))
