"""Lists, tuples, sets and dicts. An item is held under its index or key, or under ANY where that is not known."""

from __future__ import annotations

import posixpath
from collections.abc import Hashable
from fnmatch import fnmatchcase

from dllint.interpreter import (
    alike,
    attributes,
    bounds,
    calls,
    forms,
    gaps,
    iteration,
    object_keys,
    ordering,
    reflection,
    strings,
)
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    KEYS,
    SEQUENCES,
    Args,
    Atom,
    Class,
    Const,
    External,
    Function,
    Gap,
    ModuleValue,
    Obj,
    Site,
    Value,
    const,
    constants,
    join,
    number_of,
    objects,
    only_constant,
    present,
    usual,
)

KINDS = frozenset({"dict", *SEQUENCES})
# The name of a dict of a module's names. An unknown key picks one of the project's own definitions from it.
MODULE_DICT = "module"
# The key under which an instance of a subclass of list holds its items. It is no name, as they are no attribute.
OWN_ITEMS = Atom()


def sequence(m: Machine, kind: str, items: list[Value], site: Site | None) -> Obj:
    made = m.obj(kind, site)
    fill(m, made, items)
    return made


def fill(m: Machine, made: Obj, items: list[Value]) -> None:
    if len(items) > bounds.LONGEST_LISTED or made.fields:
        made.count = None if made.fields else len(items)
        m.store(made, ANY, join([contents(made), *items]))
    else:
        made.fields.update(enumerate(items))


def collection(m: Machine, kind: str, items: Value, site: Site | None) -> Obj:
    """A container of any number of these items."""
    made = m.obj(kind, site)
    made.fields[ANY] = items or m.unknown()
    return made


def as_dicts(m: Machine, value: Value) -> Value:
    """The value, with a dict in place of each instance of a subclass of dict.

    That dict shares the instance's fields, so its items and its attributes are one. Attribute-dicts arrange just
    that, by `__getattr__` or by `self.__dict__ = self`.
    """
    for atom in value:
        if type(atom) is Obj and atom.cls is not None and atom.cls.is_mapping:
            mappings = [it for it in objects(value, "instance") if it.cls and it.cls.is_mapping]
            views: dict[Atom, Value] = {it: attributes.fields_as_dict(m, it) for it in mappings}
            return join(views.get(it, (it,)) for it in value)
    return value


def contents(container: Obj) -> Value:
    """Any item, which for a dict is any value."""
    if KEYS not in container.fields:
        return present(join(container.fields.values()))
    return present(join([value for key, value in container.fields.items() if key is not KEYS]))


def keys(container: Obj) -> Value:
    listed = [const(key) for key in container.fields if key is None or isinstance(key, str | int | float)]
    return present(join([*listed, container.fields.get(KEYS, ())]))


def is_open(container: Obj) -> bool:
    """Whether a dict may have keys that we have not seen."""
    if container.is_exact:
        return ANY in container.fields
    return ANY in container.fields or container.escaped or (not container.fields and container.name != "**")


def may_have(container: Obj, key: Hashable) -> bool:
    """For a key that it is not seen to have. Overrides that we cannot see are not taken to add one to a config."""
    unseen = container.fields.get(ANY, ())
    if not unseen or key in constants(container.fields.get(KEYS, ())) or objects(unseen, "dict", "instance"):
        return is_open(container)
    is_unread = any(it.gap is not None for it in objects(unseen))
    return is_unread or not any(it.is_exact for value in container.fields.values() for it in objects(value, "dict"))


def note_empty_fallback(m: Machine, fallback: Value) -> None:
    """No library can have filled the `[]` of `config.get("bases", [])`."""
    for made in objects(fallback, "list"):
        made.is_exact |= not made.fields and not made.escaped and made.born >= m.path.time


def lacking(m: Machine, config: Obj, key: Hashable, site: Site) -> Value:
    """What stands for a key that a config is not seen to have."""
    unseen = [found for found in objects(config.fields.get(ANY, ())) if found.gap]
    found = m.member(unseen[0] if unseen else config, key)
    if ANY not in config.fields:
        objects(found)[0].gap = Gap(f"the config has no `{key}`", site, is_missing_key=True)
        m.has_missed_key = True
    return found


def add(m: Machine, container: Obj, items: Value, site: Site, index: Value = ()) -> None:
    held = present(container.fields.get(ANY, ()))
    if len(held) <= bounds.MOST_ALIKE or len(items) != 1 or not alike.absorbed(m, held, items[0]):
        m.store(container, ANY, join([held, items]))
    m.record("add", container, ANY, items, site, index)


def put(m: Machine, container: Obj, index: Value, value: Value, site: Site | None) -> None:
    """Set an item. `site` is None while the container is being built."""
    key = only_constant(index)
    if container.kind == "list":
        key = key and _from_start(container, key)
        if site is not None and objects(index, "slice"):
            starts = (it.fields[0] for it in objects(index, "slice"))
            if (
                any(len(it) == 1 and constants(it) in ([None], [0]) for it in starts)
                or iteration.listed(m, value) == []
            ):
                m.record("remove", container, ANY, (), site)
            value, index = iteration.all_items(m, value, site), ()
    if key is not None and (container.kind == "dict" or key.value in container.fields):
        m.store(container, key.value, value)
        if container.name == MODULE_DICT:
            attributes.set_attribute(m, container.sources[0], str(key.value), value)
        elif site is not None:
            m.record("write", container, key.value, value, site, index)
        return
    if container.kind == "dict":
        m.store(container, KEYS, join([container.fields.get(KEYS, ()), index]))
        object_keys.note(container, index, value)
        for used in objects(index):
            used.is_key = True
    if site is None:
        m.store(container, ANY, join([container.fields.get(ANY, ()), value]))
    else:
        add(m, container, value, site, index)


def _from_start(items: Obj, position: Const) -> Const:
    """A negative position, where the list's length is known."""
    if type(position.value) is int and position.value < 0 and ANY not in items.fields:
        return Const(position.value + len(items.fields))
    return position


def update(m: Machine, container: Obj, source: Value, site: Site | None) -> None:
    source = as_dicts(m, source)
    for other in source:
        if m.steps_left <= 0 and len(source) > 1:
            m.stop(m.limit, m.site(m.statement))
            break
        if isinstance(other, Obj) and other.kind == "dict":
            m.steps_left -= len(other.fields) // bounds.MOST_ALIKE
            for key, value in list(other.fields.items()):
                certain = len(source) == 1 and ABSENT not in value and not isinstance(key, Atom)
                m.store(container, key, value if certain else join([container.fields.get(key, (ABSENT,)), value]))
                if container.name == MODULE_DICT and isinstance(key, str) and certain:
                    attributes.set_attribute(m, container.sources[0], key, value)
                elif site is not None and key is not KEYS:
                    index = present(other.fields.get(KEYS, ())) if key is ANY else ()
                    m.record("add" if key is ANY else "write", container, key, present(value), site, index)
        elif isinstance(other, Obj) and (other.kind in SEQUENCES or other.draw):
            at = site or container.site or m.site(m.statement)
            for pair in iteration.listed(m, (other,)) or [iteration.all_items(m, (other,), at)]:
                index, value = iteration.unpack(m, pair, 2, None, m.site(m.statement))
                put(m, container, index, value, site)
        elif not isinstance(other, Const):
            _update_from_unknown(m, container, other, site)


def open_constants(m: Machine, holder: Obj) -> None:
    """Something may have set any field, so each constant is now only a default."""
    for key, value in list(holder.fields.items()):
        if len(constants(value)) == len(value):
            m.store(holder, key, calls.option(m, str(key), value))


def _update_from_unknown(m: Machine, container: Obj, source: Atom, site: Site | None) -> None:
    open_constants(m, container)
    items = get_item(m, (source,), m.unknown(), m.site(m.statement))
    put(m, container, m.unknown(), items, site)


def forget_order(m: Machine, items: Obj) -> None:
    held = contents(items)
    for position in list(items.fields):
        m.store(items, position, ())
    m.store(items, ANY, held or m.unknown())


def remove(m: Machine, container: Obj, index: Value, site: Site) -> None:
    key = only_constant(index)
    m.record("remove", container, ANY, (), site, index)
    if container.kind != "dict":
        forget_order(m, container)
    elif key is not None:
        # Where other keys may be there unseen, it is worth remembering that this one is not.
        m.store(container, key.value, (ABSENT,) if ANY in container.fields else ())
    else:
        # A key that was taken from among its unknown ones is none of those that we can name.
        is_listed = bool(index) and set(objects(index)) <= set(container.fields.get(KEYS, ()))
        for name, value in list(container.fields.items()):
            if not is_listed or name in constants(index):
                m.store(container, name, join([value, (ABSENT,)]))


def get_item(m: Machine, value: Value, index: Value, site: Site) -> Value:
    if m.copied_at:
        m.note_selecting(site, index, among=value)
    m.steps_left -= len(value) // bounds.MOST_ALIKE
    if len(value) == 1 and type(value[0]) is Const and value[0].value is None:
        m.note_error(site)
    found = []
    for atom in value:
        found.append(_get_item(m, atom, index, site))
    return join(found) or m.unknown(value, index)


def _get_item(m: Machine, atom: Atom, index: Value, site: Site) -> Value:
    if type(atom) is not Obj:
        if type(atom) is Class and (own := atom.find("__class_getitem__")):
            return calls.call(m, own, Args(site, [(atom,), index]))
        if type(atom) is Class or (type(atom) is External and atom.name.rpartition(".")[2][:1].isupper()):
            return (atom,)  # `Base[T]`
        if type(atom) is Const and isinstance(atom.value, str):
            return strings.placed_as(strings.item(m, atom.value, index), (atom,))
        return () if type(atom) is Const and atom.value is None else m.unknown(index)
    key = only_constant(index)
    if atom.kind == "dict":
        return m.picked(atom, index, look_up(m, atom, index, site) or _missing(m, atom, index, site), site)
    if atom.kind in SEQUENCES:
        if key is not None and type(key.value) is str and not atom.is_exact:
            return ()  # a working program has another of the alternatives here
        if objects(index, "slice"):
            return m.picked(atom, index, (_sliced(m, atom, objects(index, "slice")[0], site),), site)
        position = _from_start(atom, key).value if key and type(key.value) is int else None
        found = present(atom.fields.get(position, ()))
        if not found and type(position) is int and (added := ordering.appended(atom)):
            found = added[position] if -len(added) <= position < len(added) else ()
        return m.picked(atom, index, found or contents(atom) or m.unknown(), site)
    if atom.is_named_tuple:
        return _get_item(m, sequence(m, "tuple", list(atom.fields.values()), site), index, site)
    if atom.kind in ("unknown", "option", "namespace") and key is not None:
        stored = atom.fields.get(key.value, (ABSENT,))
        return stored if ABSENT not in stored else present(stored) + m.member(atom, key.value)
    return calls.call_method(m, (atom,), "__getitem__", Args(site, [index]))


def look_up(m: Machine, container: Obj, index: Value, site: Site) -> Value:
    wanted: list[Hashable] = list(constants(index))
    results = []
    if len(wanted) < len(index):
        unknown = tuple(atom for atom in index if type(atom) is not Const)
        if gaps.names_nothing(unknown):
            return present(join([*(container.fields.get(key, ()) for key in wanted), m.unknown(unknown)]))
        if container.name == MODULE_DICT:
            return _definitions_meant(m, container, index)
        return contents(container) if (found := object_keys.look_up(container, index)) is None else found
    for key in wanted:
        found = container.fields.get(key, (ABSENT,))
        m.note_read(container, key, found, site.node)
        results += [found, container.fields.get(ANY, ())] if ABSENT in found else [found]
    if results and type(index[0]) is Const and index[0].site is not None:
        reflection.note_naming(m, index, results[0])
    return present(join(results))


def _definitions_meant(m: Machine, names: Obj, index: Value) -> Value:
    """What `globals()[name]` may be. Where the name has a default, only definitions like that one."""
    patterns, running = strings.patterns(index), {call.function for call in m.calls}
    defaults = [name.value for atom in index if (name := usual((atom,))) and isinstance(name.value, str)]
    models = [it for name in defaults for it in names.fields.get(name, ()) if isinstance(it, Class | Function)]
    # As with `MSELoss`, after `from torch.nn import *`.
    is_library_class = bool(defaults) and all(_is_library_class(names, name) for name in defaults)
    fitting = (value for name, value in names.fields.items() if any(fnmatchcase(str(name), it) for it in patterns))
    found = (it for value in fitting for it in value if isinstance(it, Class | Function) and it not in running)
    # Nor is it a helper that the running code calls by name.
    helpers = {name for it in running if it for name in forms.names_called(it.node)} - {*defaults}
    found = (it for it in found if isinstance(it, Class) or not (is_library_class or it.name in helpers))
    return join([(it,) for it in found if not models or any(_is_like(it, model) for model in models)])


def _is_library_class(names: Obj, name: str) -> bool:
    """Libraries begin the names of their classes with a capital."""
    stars = tuple(star for module in names.sources[0] if isinstance(module, ModuleValue) for star in module.stars)
    return name[:1].isupper() and any(type(it) is External for it in names.fields.get(name) or stars)


def _is_like(definition: Class | Function, model: Class | Function) -> bool:
    if posixpath.dirname(definition.site.file) == posixpath.dirname(model.site.file):
        return True
    if not isinstance(definition, Class) or not isinstance(model, Class):
        return False
    return not {*definition.order, *definition.outside_bases}.isdisjoint((*model.order, *model.outside_bases))


def _missing(m: Machine, container: Obj, index: Value, site: Site) -> Value:
    if not container.default:
        key = only_constant(index)
        if not (key and container.is_exact):
            return m.unknown(index)
        if ANY not in container.fields and container.parent is None:
            m.note_error(site)
        return lacking(m, container, key.value, site)
    made = calls.call(m, container.default, Args(site))
    for inner in objects(made):
        inner.born = container.born  # it lasts as long as the defaultdict does
    put(m, container, index, made, None)
    return made


def _sliced(m: Machine, source: Obj, section: Obj, site: Site) -> Obj:
    limits = [only_constant(bound) for bound in section.fields.values()]
    numbers = [limit.value for limit in limits if limit and (limit.value is None or type(limit.value) is int)]
    spelled = iteration.listed(m, (source,))
    if spelled is not None and len(numbers) == 3 and numbers[2] != 0:
        part = sequence(m, source.kind, spelled[slice(*numbers)], site)
        part.is_exact = source.is_exact
        return part
    return collection(m, source.kind, contents(source), site)


def set_item(m: Machine, target: Value, index: Value, value: Value, site: Site) -> None:
    for container in objects(target):
        key = only_constant(index)
        if container.is_exact and len(target) > 1 and not constants(index) and not objects(index, "number"):
            continue  # an override that we cannot see is not taken to reach into every section of a config
        if container.kind == "list" and key is not None and type(key.value) is str and len(target) > 1:
            continue
        if container.kind in ("dict", "list"):
            put(m, container, index, value, site)
        elif container.kind in ("unknown", "option") and key is not None:
            m.write(container, key.value, value)
        else:
            calls.call_method(m, (container,), "__setitem__", Args(site, [index, value]))


def copy_of(m: Machine, original: Obj, site: Site) -> Obj:
    made = m.obj(original.kind, site, original.tags)
    made.fields, made.cls, made.count = dict(original.fields), original.cls, original.count
    made.default, made.escaped = original.default, original.escaped
    made.name, made.is_exact = original.name, original.is_exact
    made.args, made.named_by = original.args, original.named_by
    made.writes = {key: list(writes) for key, writes in original.writes.items()}
    return made


def copy_of_data(atom: Atom) -> Atom:
    """Data from a file whose items we cannot list: the same again, but for its identity. Anything else as it is."""
    if type(atom) is not Obj or atom.kind != "records":
        return atom
    made = atom.with_tags(atom.tags)
    made.fields, made.writes = dict(atom.fields), {key: list(writes) for key, writes in atom.writes.items()}
    return made


def combine(m: Machine, operator: str, left: Value, right: Value, site: Site) -> Value:
    """An operator on containers. Empty where they are none."""
    if operator == "|" and (dicts := objects(left, "dict")):
        merged = copy_of(m, dicts[0], site)
        update(m, merged, right, None)
        return (merged,)
    if operator in ("|", "&", "-", "^") and (sets := objects(left, "set")):
        sets += objects(right, "set") if operator in ("|", "^") else ()
        return (collection(m, "set", join(map(contents, sets)), site),)
    sequences = objects(left + right, "list", "tuple")
    if not sequences or operator not in ("+", "*"):
        return ()
    if operator == "*":
        repeated = collection(m, sequences[0].kind, join(map(contents, sequences)), site)
        repeated.count = number_of(left + right)
        return (repeated,)
    first, second = iteration.listed(m, left), iteration.listed(m, right)
    if first is not None and second is not None:
        return (sequence(m, sequences[0].kind, first + second, site),)
    return (collection(m, sequences[0].kind, iteration.items_of(m, left + right, site), site),)
