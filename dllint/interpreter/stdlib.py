"""What the builtins and the standard library do with the values that we follow."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

from dllint.interpreter import (
    calls,
    conditions,
    containers,
    expressions,
    introspection,
    iteration,
    names,
    options,
)
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ANY,
    FALSE,
    NO_TAGS,
    NONE,
    SEQUENCES,
    Args,
    Bound,
    Const,
    Function,
    Obj,
    Value,
    const,
    constants,
    join,
    number_of,
    objects,
    only_constant,
    tags_of,
)

Model = Callable[[Machine, Args], Value]
# The kinds of object that have methods here, other than special ones.
KINDS = ("wraps", "parser")
_MODELS: dict[str, Model] = {}
_OLD_NAMES = {"itertools.izip": "zip", "itertools.imap": "map", "six.moves.xrange": "range"}
_CONSTANT_METHODS = frozenset({"lower", "upper", "strip", "startswith", "endswith", "replace", "lstrip", "rstrip"})


def call(m: Machine, name: str, args: Args) -> Value:
    model = _model_of(name)
    return () if model is None else model(m, args)


@lru_cache(maxsize=1 << 14)
def _model_of(name: str) -> Model | None:
    name = _OLD_NAMES.get(name, name).removeprefix("builtins.").removeprefix("six.moves.")
    return _MODELS.get(name) or introspection.MODELS.get(name)


def _models(*dotted: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        _MODELS.update(dict.fromkeys(dotted, model))
        return model

    return register


def _keeping_arguments(kind: str, m: Machine, args: Args) -> Value:
    made = m.obj(kind, args.site)
    made.args, made.default = args, join(args.positional)
    return (made,)


_models("dataclasses.field")(partial(_keeping_arguments, "field"))
_models("contextlib.suppress")(partial(_keeping_arguments, "suppress"))
_models("functools.wraps")(partial(_keeping_arguments, "wraps"))
_models("argparse.ArgumentParser", "configargparse.ArgumentParser")(partial(_keeping_arguments, "parser"))
_models("contextlib.closing", "contextlib.nullcontext", "reversed")(lambda m, args: args.get(0))
_models("typing.cast")(lambda m, args: args.get(1))
_models("print")(lambda m, args: NONE)
_models("bool")(lambda m, args: conditions.as_bool(m, args.get(0) or FALSE))
_models("os.cpu_count", "multiprocessing.cpu_count", "torch.multiprocessing.cpu_count", "psutil.cpu_count")(
    lambda m, args: m.unknown(kind="positive")
)
_models("os.path.join", "pathlib.Path")(
    lambda m, args: expressions.concatenate(m, args.positional or [const(".")], "/")
)
_models("str", "os.fspath", "os.path.abspath", "os.path.expanduser")(
    lambda m, args: expressions.concatenate(m, args.positional)
)
_models("iter")(lambda m, args: iteration.start(m, args.get(0), args.site) if len(args.positional) == 1 else ())
_models("next")(lambda m, args: join([iteration.draw(m, args.get(0), args.site), args.get(1)]))


def _collect(kind: str, m: Machine, args: Args) -> Value:
    if not args.positional:
        return (m.obj(kind, args.site),)

    def work(source: Value) -> Value:
        spelled = iteration.listed(m, source)
        if spelled is not None:
            return (containers.sequence(m, kind, spelled, args.site),)
        made = m.obj(kind, args.site)
        made.count = iteration.length(source)
        with m.inside(m.step("loop", args.site)):
            m.path.count = made.count
            containers.add(m, made, iteration.items_of(m, source, args.site), args.site)
        return (made,)

    return m.lazily(work, args.positional[0])


for _kind in SEQUENCES:
    _models(_kind)(partial(_collect, _kind))
_models("sorted")(partial(_collect, "list"))
_models("frozenset")(partial(_collect, "set"))


@_models("collections.deque")
def _deque(m: Machine, args: Args) -> Value:
    limit = args.get(1, "maxlen")
    return m.unknown() if limit and constants(limit) != [None] else _collect("list", m, args)


@_models("dict", "collections.OrderedDict", "collections.Counter")
def _dict(m: Machine, args: Args) -> Value:
    made = m.obj("dict", args.site)
    containers.update(m, made, args.get(0), None)
    made.fields.update(args.keywords.items())
    if args.more_keywords:
        made.fields[ANY] = args.more_keywords
    return (made,)


@_models("collections.defaultdict")
def _defaultdict(m: Machine, args: Args) -> Value:
    made = _dict(m, args.replacing(args.positional[1:]))
    objects(made)[0].default = args.get(0)
    return made


@_models("types.SimpleNamespace", "argparse.Namespace", "easydict.EasyDict")
def _namespace(m: Machine, args: Args) -> Value:
    made = m.obj("unknown", args.site)
    for given in objects(_dict(m, args)):
        made.fields.update((key, value) for key, value in given.fields.items() if isinstance(key, str))
    return (made,)


@_models("copy.copy", "copy.deepcopy")
def _copy(m: Machine, args: Args) -> Value:
    def work(value: Value) -> Value:
        copied = objects(value, "dict", "instance", *SEQUENCES)
        return tuple(containers.copy_of(m, atom, args.site) if atom in copied else atom for atom in value)

    return m.lazily(work, args.get(0))


@_models("itertools.count")
def _count(m: Machine, args: Args) -> Value:
    (counter,) = objects(_range(m, args))
    counter.name, counter.count = "count", None
    return (counter,)


@_models("range")
def _range(m: Machine, args: Args) -> Value:
    tags = tags_of(*args.positional) | {iteration.VARIES}
    made = m.obj("range", args.site, tags_of(*args.positional))
    made.draw = lambda: (m.obj("number", None, tags),)
    m.note_selecting(args.site, *args.positional)
    bounds = [bound for bound in map(number_of, args.positional) if bound is not None]
    if 0 < len(bounds) == len(args.positional) <= 3 and bounds[2:] != [0] and max(map(abs, bounds)) < 1 << 60:
        made.count = len(range(*bounds))
    return (made,)


@_models("enumerate")
def _enumerate(m: Machine, args: Args) -> Value:
    source = args.get(0, "iterable")
    spelled = iteration.listed(m, source)
    if spelled is not None and len(args.positional) + len(args.keywords) == 1:
        pairs = [(containers.sequence(m, "tuple", [const(at), item], None),) for at, item in enumerate(spelled)]
        return (containers.sequence(m, "tuple", list(pairs), args.site),)
    return _zip(m, args.replacing([_range(m, Args(args.site)), source]))


@_models("zip", "itertools.zip_longest", "itertools.product")
def _zip(m: Machine, args: Args) -> Value:
    if args.more_positional:
        return _transposed(m, args)
    spelled = [items for source in args.positional if (items := iteration.listed(m, source)) is not None]
    if spelled and len(spelled) == len(args.positional) and len(set(map(len, spelled))) == 1:
        rows: list[Value] = [(containers.sequence(m, "tuple", list(row), None),) for row in zip(*spelled, strict=True)]
        return (containers.sequence(m, "tuple", rows, args.site),)
    sources = [iteration.start(m, source, args.site) for source in args.positional]

    def draw() -> Value:
        return (containers.sequence(m, "tuple", [iteration.draw(m, source, args.site) for source in sources], None),)

    return (iteration.iterator(m, draw, args.site, *sources),)


def _transposed(m: Machine, args: Args) -> Value:
    """`zip(*rows)`."""
    rows = [row for atom in args.more_positional if (row := iteration.listed(m, (atom,))) is not None]
    if not rows or len(set(map(len, rows))) > 1:
        column = containers.collection(m, "tuple", iteration.items_of(m, args.more_positional, args.site), args.site)
        return (containers.collection(m, "tuple", (column,), args.site),)
    columns: list[Value] = [
        (containers.collection(m, "tuple", join(items), args.site),) for items in zip(*rows, strict=True)
    ]
    return (containers.sequence(m, "tuple", columns, args.site),)


def _map(is_filter: bool, m: Machine, args: Args) -> Value:
    function, sources = args.get(0), [iteration.start(m, source, args.site) for source in args.positional[1:]]

    def draw() -> Value:
        items = [iteration.draw(m, source, args.site) for source in sources]
        results = calls.call(m, function, Args(args.site, items))
        return join(items) if is_filter else results

    return (iteration.iterator(m, draw, args.site, function, *sources),)


_models("map")(partial(_map, False))
_models("filter")(partial(_map, True))


def _same_items(name: str, m: Machine, args: Args) -> Value:
    sources = join([*args.positional, args.more_positional]) if name == "chain" else args.get(0)
    if name in ("islice", "cycle"):
        sources = iteration.start(m, sources, args.site)

    def draw() -> Value:
        items = iteration.draw(m, sources, args.site) if name in ("islice", "cycle") else items_of(sources)
        if name == "cycle":
            containers.add(m, saved, items, args.site)
        return items_of(items) if name == "chain.from_iterable" else items

    def items_of(value: Value) -> Value:
        return iteration.items_of(m, value, args.site)

    saved = m.obj("list", args.site)  # `cycle` keeps every item
    made = iteration.iterator(m, draw, args.site, sources)
    made.name = name
    m.note_selecting(args.site, *args.positional[1:])
    return (made,)


for _name in ("islice", "cycle", "chain", "chain.from_iterable"):
    _models(f"itertools.{_name}")(partial(_same_items, _name))


@_models("itertools.repeat")
def _repeat(m: Machine, args: Args) -> Value:
    return (iteration.iterator(m, lambda: args.get(0), args.site),)


@_models("sum", "any", "all")
def _consume(m: Machine, args: Args) -> Value:
    items = iteration.items_of(m, args.get(0), args.site)
    return containers.combine(m, "+", args.get(1), items, args.site) or m.unknown(items)


def _extreme(is_max: bool, m: Machine, args: Args) -> Value:
    if len(args.positional) == 1:
        spelled = iteration.listed(m, args.positional[0])
        return _consume(m, args) if not spelled or len(spelled) < 2 else _extreme(is_max, m, args.replacing(spelled))
    numbers = [found.value for value in args.positional if (found := only_constant(value)) and type(found.value) is int]
    if numbers and (len(numbers) == len(args.positional) or (not is_max and min(numbers) == 0)):
        return const(max(numbers) if is_max else min(numbers))
    positive = [conditions.truth(m, value) is True for value in args.positional]
    return m.unknown(*args.positional, kind="positive" if (any if is_max else all)(positive) else "number")


_models("min")(partial(_extreme, False))
_models("max")(partial(_extreme, True))


@_models("int")
def _int(m: Machine, args: Args) -> Value:
    def work(value: Value) -> Value:
        if (given := only_constant(value)) and str(given.value).replace(".", "", 1).isdecimal():
            return const(int(float(str(given.value)[:18])))
        if len(value) == 1 and isinstance(setting := value[0], Obj) and setting.kind in ("option", "positive"):
            if setting.kind == "positive" or not any(isinstance(found, str) for found in constants(setting.default)):
                setting.escaped = True  # it is converted, so a flag without a type does no harm
                return value
            return calls.option(m, setting.name, work(setting.default))
        return m.unknown(value, kind="number")

    return m.lazily(work, args.get(0))


@_models("os.getenv", "os.environ.get")
def _environment(m: Machine, args: Args) -> Value:
    return calls.option(m, "$" + expressions.text_pattern(args.get(0)), args.get(1, "default"))


@_models("importlib.import_module")
def _import_module(m: Machine, args: Args) -> Value:
    name = only_constant(m.force(args.get(0, "name")))
    place = m.imports.resolve(args.site.file, name.value) if name and isinstance(name.value, str) else None
    return () if place is None else (names.module_at(m, place),)


@_models("len")
def _len(m: Machine, args: Args) -> Value:
    value = m.settle(args.get(0))
    tags = NO_TAGS
    for sized in objects(value):
        tags |= sized.tags
        if sized.cls is not None or m.libraries.tracks(sized):
            calls.call_method(m, (sized,), "__len__", Args(args.site))
    if objects(value, "tuple") and (spelled := iteration.listed(m, value)) is not None:
        return const(len(spelled))
    return (m.obj("number", None, tags),)


@_models("functools.partial")
def _partial(m: Machine, args: Args) -> Value:
    if not args.positional:
        return ()
    made = m.obj("partial", args.site)
    made.args = args
    made.fields.update([*enumerate(args.positional), *args.keywords.items()])
    return (made,)


@_models("functools.cache")
def _memoise(m: Machine, args: Args) -> Value:
    """A cache around a bound method, which pickle looks for under the method's own name."""
    is_method = any(isinstance(atom, Bound) for atom in args.get(0))
    return _keeping_arguments("memoised", m, args) if is_method else ()


@_models("functools.update_wrapper")
def _update_wrapper(m: Machine, args: Args) -> Value:
    for wrapper in args.get(0):
        if isinstance(wrapper, Function):
            wrapper.fields["__wrapped__"] = args.get(1) or m.unknown()
    return args.get(0)


def constant_method(m: Machine, receiver: Const, name: str, args: Args) -> Value:
    text, given = receiver.value, [only_constant(value) for value in args.positional]
    if not isinstance(text, str):
        return ()
    words = [found.value for found in given if found and isinstance(found.value, str)]
    if name in _CONSTANT_METHODS and len(words) == len(given) and len(text) + len("".join(words)) < 300:
        try:
            return const(getattr(text, name)(*words))
        except TypeError:
            return ()
    if name == "format":
        unknown = m.unknown(*args.values())
        return expressions.concatenate(m, [const(text.partition("{")[0]), unknown, const(text.rpartition("}")[2])])
    if name == "join":
        return m.unknown(iteration.items_of(m, args.get(0), args.site), kind="str")
    return m.unknown(*args.values())


def method(m: Machine, receiver: Obj, name: str, args: Args) -> Value:
    if receiver.kind == "wraps":
        return _update_wrapper(m, args.replacing([args.get(0), receiver.default]))
    if name == "__call__" and receiver.name == "functools.lru_cache" and receiver.kind == "unknown":
        return _memoise(m, args)
    if name == "__call__" and receiver.kind == "memoised":
        return calls.call(m, receiver.default, args)
    if name == "__next__" and receiver.draw is not None:
        return iteration.draw(m, (receiver,), args.site)
    return options.parser_method(m, receiver, name, args) if receiver.kind == "parser" else ()
