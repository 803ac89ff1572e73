"""What Python's builtins do with the values that we follow."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from dllint.interpreter import calls, conditions, containers, expressions, introspection, iteration, ordering, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ANY,
    FALSE,
    NO_TAGS,
    NONE,
    SEQUENCES,
    TRUE,
    Args,
    Const,
    Obj,
    Value,
    const,
    constants,
    join,
    number_of,
    objects,
    only_constant,
    placed,
    tags_of,
)

Model = Callable[[Machine, Args], Value]
_MODELS: dict[str, Model] = {}


def call(m: Machine, name: str, args: Args) -> Value:
    if not name.startswith("builtins."):
        return ()
    model = _MODELS.get(name) or introspection.MODELS.get(name.removeprefix("builtins."))
    return () if model is None else model(m, args)


def _models(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        _MODELS.update({f"builtins.{name}": model for name in names})
        return model

    return register


_models("print")(lambda m, args: NONE)
_models("exit", "quit")(lambda m, args: m.unknown(kind="exit"))
_models("bool")(lambda m, args: conditions.as_bool(m, args.get(0) or FALSE))
_models("str")(lambda m, args: strings.of_class(args.get(0)) or strings.concatenate(m, args.positional))
_models("iter")(lambda m, args: iteration.start(m, args.get(0), args.site) if len(args.positional) == 1 else ())


@_models("next")
def _next(m: Machine, args: Args) -> Value:
    for opened in objects(args.get(0)) if m.copied_at else ():
        if opened.cls is None and opened.args is not None and opened.kind != "unknown":
            m.libraries.method(opened, "__next__", Args(args.site))  # such as a file, which moves on
    return join([iteration.draw(m, args.get(0), args.site), args.get(1)])


def _collect(kind: str, m: Machine, args: Args) -> Value:
    if not args.positional:
        return (m.obj(kind, args.site),)
    source = args.positional[0]
    spelled = iteration.listed(m, source)
    if spelled is not None:
        copy = containers.sequence(m, kind, spelled, args.site)
        copy.is_exact = not spelled
        return (copy,)
    return (iteration.gathered(m, kind, source, args.site),)


for _kind in SEQUENCES:
    _models(_kind)(partial(_collect, _kind))
_models("sorted")(partial(_collect, "list"))
_models("frozenset")(partial(_collect, "set"))


@_models("reversed")
def _reversed(m: Machine, args: Args) -> Value:
    spelled = iteration.listed(m, args.get(0)) if objects(args.get(0), "list", "tuple") else None
    if not spelled or m.copied_at:
        return args.get(0)
    backwards = containers.sequence(m, "tuple", spelled[::-1], args.site)
    backwards.is_exact = objects(args.get(0))[0].is_exact
    return (backwards,)


@_models("dict.fromkeys")
def _from_keys(m: Machine, args: Args) -> Value:
    made, keys = m.obj("dict", args.site), args.get(0)
    for key in iteration.listed(m, keys) or [iteration.items_of(m, keys, args.site)]:
        containers.put(m, made, key, args.get(1) or NONE, None)
    return (made,)


@_models("dict")
def _dict(m: Machine, args: Args) -> Value:
    made = m.obj("dict", args.site)
    containers.update(m, made, args.get(0), None)
    made.fields.update(args.keywords.items())
    made.is_exact = any(source.is_exact for source in objects(args.get(0)))
    if args.more_keywords:
        made.fields[ANY] = args.more_keywords
    return (made,)


@_models("range")
def _range(m: Machine, args: Args) -> Value:
    tags = tags_of(*args.positional) | {iteration.VARIES}
    made = m.obj("range", args.site, tags_of(*args.positional))
    made.sources = tuple(args.positional)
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
        numbered = containers.sequence(m, "tuple", list(pairs), args.site)
        numbered.is_exact = any((it.parent or it).is_exact for it in objects(source))
        return (numbered,)
    return _zip(m, args.replacing([_range(m, Args(args.site)), source]))


@_models("zip")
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


def _quantify(decisive: bool, m: Machine, args: Args) -> Value:
    """`any` where one true item decides, and `all` where one false item does."""
    spelled, source = ordering.in_order(m, args.get(0), args.site)
    items = iteration.items_of(m, source, args.site)
    if decisive in map(m.assumptions.truth, spelled or ()):
        return TRUE if decisive else FALSE
    if spelled == [] or m.assumptions.truth(items) is (not decisive):
        return FALSE if decisive else TRUE
    return m.unknown(items)


_models("any")(partial(_quantify, True))
_models("all")(partial(_quantify, False))


@_models("sum")
def _consume(m: Machine, args: Args) -> Value:
    items = iteration.items_of(m, args.get(0), args.site)
    if objects(start := args.get(1, "start"), "instance", "wrapper"):
        return expressions.operate(m, "+", start, items, args.site.node)
    return containers.combine(m, "+", args.get(1), items, args.site) or m.unknown(items)


def _extreme(is_max: bool, m: Machine, args: Args) -> Value:
    if "key" in args.keywords:
        return iteration.items_of(m, args.get(0), args.site) if len(args.positional) == 1 else join(args.positional)
    if len(args.positional) == 1:
        spelled = iteration.listed(m, args.positional[0])
        return _consume(m, args) if not spelled or len(spelled) < 2 else _extreme(is_max, m, args.replacing(spelled))
    numbers = [found.value for value in args.positional if (found := only_constant(value)) and type(found.value) is int]
    if numbers and (len(numbers) == len(args.positional) or (not is_max and min(numbers) == 0)):
        return const(max(numbers) if is_max else min(numbers))
    positive = [m.assumptions.truth(value) is True for value in args.positional]
    result = m.unknown(*args.positional, kind="positive" if (any if is_max else all)(positive) else "number")
    objects(result)[0].operator = "max" if is_max else "min"
    return result


_models("min")(partial(_extreme, False))
_models("max")(partial(_extreme, True))


@_models("int")
def _int(m: Machine, args: Args) -> Value:
    value = args.get(0)
    if (given := only_constant(value)) and str(given.value).replace(".", "", 1).isdecimal():
        return placed(int(float(str(given.value)[:18])), given.site)
    if len(value) == 1 and isinstance(setting := value[0], Obj) and setting.kind in ("option", "positive"):
        setting.escaped = True  # it is converted, so a flag without a type does no harm
        if setting.kind == "positive" or not any(isinstance(found, str) for found in constants(setting.default)):
            return value
        converted = calls.option(m, setting.name, _int(m, args.replacing([setting.default])))
        objects(converted)[0].escaped = True
        return converted
    number = m.unknown(value, kind="number")
    objects(number)[0].operator, objects(number)[0].implies = "int", (value, True, None)
    return number


@_models("len")
def _len(m: Machine, args: Args) -> Value:
    value = args.get(0)
    tags = NO_TAGS
    if m.copied_at:
        m.note_survey(value, args.site)
    for sized in objects(value):
        tags |= sized.tags
        if not sized.is_anonymous and sized.kind not in containers.KINDS:
            calls.call_method(m, (sized,), "__len__", Args(args.site))
    if objects(value, "tuple") and (spelled := iteration.listed(m, value)) is not None:
        return const(len(spelled))
    if any(sized.is_exact for sized in objects(value)) and (spelled := iteration.listed(m, value)) is not None:
        length = Const(len(spelled))
        length.is_length = True
        return (length,)
    size = m.obj("number", None, tags)
    size.name, size.sources = "len", (value,)
    if len(value) == 1 and objects(value, "list") and iteration.listed(m, value):
        m.store(m.assumptions, (size, "true"), TRUE)
    return (size,)
