"""`collections`, `types.SimpleNamespace` and `copy`."""

from __future__ import annotations

from dllint.interpreter import builtin_functions, containers, deep_copies, iteration, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import KEYS, SEQUENCES, Args, Class, Value, constants, objects
from dllint.libraries import describe
from dllint.simulation import knowledge

ORDERED = "OrderedDict"
_COUNTER = "Counter"

knowledge.ADDING_DICTS.add(_COUNTER)


def _dict(m: Machine, args: Args) -> Value:
    return builtin_functions.call(m, "builtins.dict", args)


@describe.plain("collections.Counter")
def _counter(m: Machine, args: Args) -> Value:
    made = _dict(m, args)
    objects(made)[0].name = _COUNTER
    return made


@describe.plain("collections.OrderedDict")
def _ordered_dict(m: Machine, args: Args) -> Value:
    made = _dict(m, args)
    objects(made)[0].name = ORDERED
    return made


@describe.plain("collections.ChainMap")
def _chain_map(m: Machine, args: Args) -> Value:
    made = m.obj("dict", args.site)
    for mapping in reversed(args.positional):
        containers.update(m, made, mapping, None)
    return (made,)


@describe.plain("collections.deque")
def _deque(m: Machine, args: Args) -> Value:
    limit = args.get(1, "maxlen")
    # One with a limit is no list, since it never piles items up.
    return () if limit and constants(limit) != [None] else builtin_functions.call(m, "builtins.list", args)


@describe.plain("collections.defaultdict")
def _defaultdict(m: Machine, args: Args) -> Value:
    made = _dict(m, args.replacing(args.positional[1:]))
    objects(made)[0].default = args.get(0)
    return made


@describe.plain("types.SimpleNamespace argparse.Namespace")
def _namespace(m: Machine, args: Args) -> Value:
    made = m.obj("namespace", args.site)
    for given in objects(_dict(m, args)):
        made.fields.update((key, value) for key, value in given.fields.items() if key is not KEYS)
    return (made,)


@describe.plain("collections.namedtuple typing.NamedTuple")
def _namedtuple(m: Machine, args: Args) -> Value:
    made = m.new(Class(strings.text_pattern(args.get(0, "typename")), args.site, m.frame, []))
    made.record_fields = tuple(iteration.words(m, args.get(1, "field_names")))
    made.is_tuple = True
    return (made,)


describe.plain("copy.deepcopy")(lambda m, args: deep_copies.of(m, args.get(0), args.site))


@describe.plain("copy.copy")
def _copy(m: Machine, args: Args) -> Value:
    value = args.get(0)
    copied = objects(value, "dict", "instance", "namespace", *SEQUENCES)
    return tuple(
        containers.copy_of(m, atom, args.site) if atom in copied else containers.copy_of_data(atom) for atom in value
    )
