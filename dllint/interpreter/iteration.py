"""Iterators, loops and unpacking."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod

from dllint.interpreter import bounds, calls, containers, forms, ordering, sweeps
from dllint.interpreter.machine import Flow, Machine
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    SEQUENCES,
    Args,
    Atom,
    Const,
    Obj,
    Site,
    Value,
    const,
    constants,
    join,
    objects,
    present,
)
from dllint.syntax import nodes as n

# The tag of a value that changes from one round of a loop to the next.
VARIES = "varies"


def listed(m: Machine, value: Value) -> list[Value] | None:
    """The items one by one, where their number and order are known."""
    if len(value) != 1 or type(source := value[0]) is not Obj:
        return None
    if source.kind == "dict-view" and source.parent is not None:
        return _listed_dict(m, source.parent, source.name)
    if source.kind == "dict":
        return _listed_dict(m, source, "keys")
    if source.cls is not None and source.cls.is_mapping and not source.cls.find("__iter__"):
        return listed(m, containers.as_dicts(m, value))
    if source.is_named_tuple:
        return list(source.fields.values()) or None
    if source.kind == "range" and any(type(atom) is Const and atom.is_length for it in source.sources for atom in it):
        limits = [limit for it in source.sources for limit in constants(it) if type(limit) is int]
        is_short = len(limits) == len(source.sources) and (source.count or 0) <= bounds.LONGEST_LISTED
        return [const(number) for number in range(*limits)] if is_short and source.count is not None else None
    if source.kind not in SEQUENCES or ANY in source.fields:
        return None
    if not source.fields and source.kind != "tuple" and not source.is_exact:
        return None  # a library may have filled it
    items = [source.fields.get(position, (ABSENT,)) for position in range(len(source.fields))]
    if any(ABSENT in item for item in items):
        return None
    return [m.picked(source, (), item, m.site(m.statement)) for item in items] if source.tags else items


def words(m: Machine, value: Value) -> list[str]:
    """Names that are given in a list, or in one string with commas or spaces between them."""
    texts = constants(join(listed(m, value) or [value]))
    return [word for text in texts for word in str(text).replace(",", " ").split()]


def _listed_dict(m: Machine, source: Obj, view: str) -> list[Value] | None:
    if _is_just_made_empty(m, source):
        return []
    if containers.is_open(source) or any(ABSENT in value for value in source.fields.values()):
        return None
    pairs = [(const(key), value) for key, value in source.fields.items() if not isinstance(key, Atom)]
    if source.parent is not None and source.parent.cls is not None:
        pairs = [(key, value) for key, value in pairs if not _is_bookkeeping(source, constants(key)[0])]
    return [_viewed(m, view, key, value) for key, value in pairs]


def _known_options(m: Machine, value: Value) -> list[Value]:
    """For `vars(args).items()`, which may have more entries than these."""
    view = value[0] if len(value) == 1 else None
    if type(view) is not Obj or view.kind != "dict-view" or view.name != "items" or m.steps_left <= 0:
        return []
    options = view.parent.parent if view.parent else None
    if options is None or options.kind != "namespace":
        return []
    known = ((key, present(it)) for key, it in options.fields.items() if isinstance(key, str))
    return [_viewed(m, "items", const(key), it) for key, it in known if it]


def _is_bookkeeping(items: Obj, key: object) -> bool:
    """A subclass of dict has one table here for items and attributes. `self.__dict__["__frozen__"]` is no item."""
    statement = writes[-1].site.node if str(key).endswith("__") and (writes := items.writes.get(key)) else None
    target = statement.targets[0] if isinstance(statement, n.Assign) else None
    return isinstance(target, n.Subscript) and isinstance(target.value, n.Attribute) and target.value.attr == "__dict__"


def _is_just_made_empty(m: Machine, found: Obj) -> bool:
    """As after `items = {} if items is None else items`. Any other empty dict may have been filled unseen."""
    is_fresh = found.born == m.clock and not (found.fields or found.escaped) and bool(m.calls)
    return is_fresh and found.site is not None and type(found.site.node) is n.Dict and found.path is m.path


def _viewed(m: Machine, view: str, key: Value, value: Value) -> Value:
    if view == "items":
        return (containers.sequence(m, "tuple", [key, value], None),)
    return key if view == "keys" else value


def iterator(m: Machine, draw: Callable[[], Value], site: Site, *sources: Value) -> Obj:
    """An iterator that keeps its sources, as `map` keeps its function."""
    made = m.obj("iterator", site)
    made.draw = draw
    made.fields.update(enumerate(sources))
    made.sources = sources
    made.count = next(filter(None, map(length, sources)), None)
    return made


def length(value: Value) -> int | None:
    """How many items there are, where that is known."""
    if len(value) != 1 or type(source := value[0]) is not Obj:
        return None
    if source.count is None and source.kind in SEQUENCES and ANY not in source.fields:
        return len(source.fields) or None
    return source.count


def start(m: Machine, value: Value, site: Site) -> Value:
    """`iter(value)`."""
    iterators = []
    for atom in value:
        iterators.append(_start(m, atom, site))
    return join(iterators)


def _start(m: Machine, atom: Atom, site: Site) -> Value:
    if type(atom) is not Obj or atom.kind in containers.KINDS or atom.kind == "dict-view" or atom.draw:
        return (atom,)
    if atom.cls is not None and listed(m, (atom,)) is not None:
        return (containers.sequence(m, "tuple", listed(m, (atom,)) or [], site),)
    if atom.cls is not None and not atom.cls.find("__iter__") and atom.cls.find("__getitem__"):
        return (iterator(m, lambda: containers.get_item(m, (atom,), m.unknown(), site), site, (atom,)),)
    return calls.call_method(m, (atom,), "__iter__", Args(site))


def draw(m: Machine, iterators: Value, site: Site) -> Value:
    """Any item that `next` may give."""
    items = []
    for atom in iterators:
        items.append(_draw(m, atom, site))
    return join(items) or m.unknown()


def _draw(m: Machine, atom: Atom, site: Site) -> Value:
    if type(atom) is not Obj:
        return () if isinstance(atom, Const) and atom.value is None else m.unknown()
    if atom.draw is not None:
        m.steps_left -= 1
        return atom.draw() if m.steps_left > 0 else m.stop(m.limit, site)
    if atom.kind in SEQUENCES:
        return m.picked(atom, (), containers.contents(atom) or m.unknown(), site)
    if atom.kind in ("dict", "dict-view"):
        source = atom if atom.kind == "dict" else atom.parent or atom
        keys, values = containers.keys(source) or m.unknown(), containers.contents(source) or m.unknown()
        return m.picked(source, (), _viewed(m, "keys" if atom is source else atom.name, keys, values), site)
    if atom.cls is not None and atom.cls.find("__next__"):
        return calls.call_method(m, (atom,), "__next__", Args(site))
    return m.unknown((atom,))


def items_of(m: Machine, value: Value, site: Site) -> Value:
    return draw(m, start(m, value, site), site)


def gathered(m: Machine, kind: str, source: Value, site: Site) -> Obj:
    """As by `list(source)`."""
    made = m.obj(kind, site)
    made.count = length(source)
    with m.inside(m.step("loop", site)):
        m.path.count = made.count
        containers.add(m, made, items_of(m, source, site), site)
        m.path.drawn = m.tick()
    return made


def all_items(m: Machine, source: Value, site: Site) -> Value:
    """Any item, where all are held at once, as by `*source`. A generator or a loader hands them over one by one."""
    if m.copied_at or not objects(source, "generator", "loader"):
        return items_of(m, source, site)
    return containers.contents(gathered(m, "list", source, site))


def _is_worth_unrolling(m: Machine, items: list[Value], statement: Site) -> bool:
    atoms = [atom for item in items for atom in item]
    if m.steps_left <= 0 or all(isinstance(atom, Obj) and atom.is_anonymous for atom in atoms):
        return False
    # A loop that is inside itself walks a tree, and meets each of its items once.
    loops = (it for it in m.path.outwards(until=("import", "worker")) if it.unrolled and it.site != statement)
    around = prod(step.count or 1 for step in loops)
    if around > 1 and around * len(items) > bounds.MOST_NESTED_ROUNDS:
        return False
    are_numbers = all(isinstance(atom, Const) and not isinstance(atom.value, str) for atom in atoms)
    return len(items) <= (bounds.MOST_ROUNDS_OVER_NUMBERS if are_numbers else bounds.MOST_ROUNDS)


def _is_config(m: Machine, source: Value) -> bool:
    """A config's entries each go their own way, so a loop over them is unrolled however long it is."""
    found = objects(source)[0]
    whole = found.parent if found.kind == "dict-view" and found.parent else found
    held = [atom for value in whole.fields.values() for atom in value]
    if m.steps_left <= 0 or (
        whole.kind != "dict" and all(type(it) is Const and type(it.value) is not str for it in held)
    ):
        return False
    return whole.is_exact or any(it.site if type(it) is Const else type(it) is Obj and it.is_exact for it in held)


def _unrolled(m: Machine, source: Value, items: list[Value], statement: Site, body: Callable[[Value], Flow]) -> Flow:
    outer, flow = m.path, Flow.NEXT
    if len(items) > 1:
        step = m.path = m.step("loop", statement)
        step.over, step.count, step.unrolled = source, len(items), True
    for item in items:
        if (flow := body(item)) is not Flow.NEXT:
            break
    m.path = outer
    return flow


def loop(m: Machine, source: Value, statement: Site, iterable: Site, body: Callable[[Value], Flow]) -> Flow:
    """Run the body for each of a few known items, or else once for any item."""
    is_few = 1 < len(source) <= bounds.MOST_ALIKE
    if is_few and (configs := [(it,) for it in source if listed(m, (it,)) and _is_config(m, (it,))]):
        ways = filter(None, [*configs, tuple(it for it in source if (it,) not in configs)])
        return m.alternatives([partial(loop, m, way, statement, iterable, body) for way in ways])
    spelled = listed(m, source)
    if spelled is not None and (
        len(spelled) <= 1 or _is_config(m, source) or _is_worth_unrolling(m, spelled, statement)
    ):
        return _unrolled(m, source, spelled, statement, body)
    if (options := _known_options(m, source)) and forms.copies_entries(statement.node):
        # What is not known comes first, so that it replaces none of the others.
        other = m.obj("str")
        other.assumed = True
        rest = _viewed(m, "items", (other,), m.unknown())
        return _unrolled(m, source, [rest, *options], statement, body)
    iterators = start(m, source, iterable)
    step = m.step("loop", statement)
    step.over, step.count = iterators, length(source)
    outer, m.path = m.path, step
    item, step.drawn = draw(m, iterators, iterable), m.tick()
    m.for_any(item if len(source) == len(objects(source, "list", "tuple", "dict-view")) else (), partial(body, item))
    m.path = outer
    sweeps.after_for(m, step, item)
    return Flow.NEXT


def unpack(m: Machine, value: Value, count: int, starred: int | None, site: Site) -> list[Value]:
    """What each of `count` targets is given."""
    columns: list[list[Value]] = [[] for _ in range(count)]
    for atom in value:
        for column, part in zip(columns, _unpack(m, atom, count, starred, site), strict=False):
            column.append(part)
    return [join(column) or m.unknown(value) for column in columns]


def _unpack(m: Machine, atom: Atom, count: int, starred: int | None, site: Site) -> list[Value]:
    spelled, (atom,) = ordering.in_order(m, (atom,), site)
    if spelled is not None and starred is None:
        return spelled if len(spelled) == count else []
    if spelled is not None and starred is not None and len(spelled) >= count - 1:
        end = len(spelled) - (count - starred - 1)
        return [*spelled[:starred], (containers.sequence(m, "list", spelled[starred:end], site),), *spelled[end:]]
    if not objects((atom,)):
        return []
    iterators = start(m, (atom,), site)
    if objects(iterators, "generator"):
        parts = [draw(m, iterators, site)] * count
    else:
        parts = [draw(m, iterators, site) for _ in range(count)]
    if starred is not None:
        parts[starred] = (containers.collection(m, "list", parts[starred], site),)
    return parts
