"""Which objects are sent to a loader's workers, and by what route."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping

from dllint.interpreter import bounds, calls, iteration
from dllint.interpreter.machine import Flow
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    Access,
    Args,
    Atom,
    Bound,
    Const,
    External,
    Function,
    Holder,
    Obj,
    Value,
    join,
    objects,
    present,
)
from dllint.project.hazard import Hazard, Hop, Rewrite
from dllint.project.span import Span
from dllint.simulation import datasets, exemptions, obstacles, rebuilding
from dllint.simulation.facts import Loader, Sent
from dllint.simulation.knowledge import IMPORTERS, PIPELINES, SENT_TO_WORKERS
from dllint.simulation.world import World

OWN_PICKLING = ("__reduce__", "__reduce_ex__")
_PLAIN_KINDS = ("number", "str", "test", "positive", "float")


def collect(world: World, loader: Loader, through: Collection[Access] = ()) -> None:
    """Add to the loader all that is reachable from its arguments now, or only what one of these writes made so."""
    known = {(sent.atom, sent.pickled) for sent in (*loader.sent, *loader.unknowns)}
    roots = {name: loader.obj.fields.get(name, ()) for name in (*SENT_TO_WORKERS, *loader.factory.also_sends)}
    for sent in _reachable(world, loader, roots):
        if through and not any(link.write in through for link in sent.inwards()):
            continue
        atom = sent.atom
        if (atom, sent.pickled) not in known:
            sent.obstacle, sent.trap = obstacles.obstacle(world, loader, atom), rebuilding.trap(world, atom)
            (loader.unknowns if _is_unknown(atom) else loader.sent).append(sent)
        if isinstance(atom, Obj) and atom.cls is not None:
            world.run.loaded_classes.update((cls.site, True) for cls in atom.cls.order)


def collect_batch(world: World, loader: Loader, batch: Value) -> list[Sent]:
    """All that a worker pickles in order to hand its batch to the parent."""
    found = [it for it in _reachable(world, loader, {"batch": batch}) if it.pickled and not _is_unknown(it.atom)]
    for sent in found:
        sent.obstacle = obstacles.obstacle(world, loader, sent.atom)
    return found


def _reachable(world: World, loader: Loader, roots: Mapping[str, Value]) -> Iterator[Sent]:
    seen: set[tuple[Atom, bool]] = set()
    cases = exemptions.cases_without_workers(world, loader)
    pending = deque(
        Sent(atom, loader, None, name, None, pickled=True, guessed=False)
        for name, value in roots.items()
        for atom in _of_interest(value)
    )
    while pending:
        if len(seen) >= bounds.SENT_OBJECTS.most:
            world.m.stop(bounds.SENT_OBJECTS, loader.site)
            break
        sent = pending.popleft()
        atom, identity = sent.atom, (sent.atom, sent.pickled)
        if identity in seen or (cases and exemptions.is_exempt(sent, cases)):
            continue
        seen.add(identity)
        yield sent
        guessed = sent.guessed or (isinstance(atom, Obj) and (atom.assumed or atom.name == datasets.GUESSED))
        for key, value, pickled in _held_by(world, atom):
            writes = atom.writes.get(key, ()) if isinstance(atom, Holder) else ()
            first_writes = {held: write for write in reversed(writes) for held in write.value}
            for inner in _of_interest(value):
                write = first_writes.get(inner)
                doubtful = guessed or (isinstance(inner, Obj) and inner.assumed)
                pending.append(Sent(inner, loader, sent, key, write, sent.pickled and pickled, doubtful))


def _of_interest(value: Value) -> Iterator[Atom]:
    return (it for it in present(value) if not (_is_plain(it) or _is_needless_fallback(it, value)))


def _is_needless_fallback(atom: Atom, beside: Value) -> bool:
    """As the lambda of `transform or (lambda x: x)` is, where a library has made `transform`."""
    replaced = atom.stands_in_for if type(atom) is Function else ()
    return any(it in beside and _is_from_library(it) for it in replaced)


def _is_from_library(atom: Atom) -> bool:
    """The standard library's functions, such as `getenv`, often give None."""
    if not isinstance(atom, Obj):
        return isinstance(atom, External)
    is_result = atom.kind in ("wrapper", "unknown") and atom.args is not None and not atom.sources
    return is_result and "." in atom.name and atom.name.partition(".")[0] not in sys.stdlib_module_names


def _is_plain(atom: Atom) -> bool:
    if type(atom) is Obj:
        return atom.kind in _PLAIN_KINDS and not atom.fields
    return type(atom) is Const


def _is_unknown(atom: Atom) -> bool:
    return type(atom) is Obj and atom.kind in ("unknown", "option") and not atom.fields and atom.name not in IMPORTERS


def _held_by(world: World, atom: Atom) -> Iterator[tuple[Hashable, Value, bool]]:
    if isinstance(atom, Bound):
        yield "__self__", (atom.receiver,), True
    if not isinstance(atom, Obj) or atom.kind in ("generator", "super", "slice"):
        return
    if atom.kind == "dict" and atom.default and "default_factory" not in atom.fields:
        yield "default_factory", atom.default, True
    state = _state(world, atom) if atom.cls is not None else atom.fields
    for key, value in list(atom.fields.items()):
        kept = state.get(key, ())
        # Where a hook changes a field on some paths only, we cannot tell that it is pickled.
        pickled = state is atom.fields or (ABSENT not in set(kept) - set(value) and set(kept) == set(value))
        yield key, value, pickled
    for key, value in state.items():
        if key not in atom.fields and key is not ANY:
            yield key, value, True


def _state(world: World, instance: Obj) -> dict[Hashable, Value]:
    """The fields that pickle is given."""
    m = world.m
    assert instance.cls is not None and instance.site is not None
    if instance.cls.find("__reduce_ex__"):
        return {}
    if instance.cls.find("__reduce__"):
        return _reduced(world, instance)
    if not instance.cls.find("__getstate__"):
        return instance.fields
    site, state = instance.site, dict[Hashable, Value]()

    def get_state() -> Flow:
        result = calls.call_method(m, (instance,), "__getstate__", Args(site))
        dicts = objects(result, "dict")
        for key in dict.fromkeys(key for found in dicts for key in found.fields) if len(dicts) == len(result) else ():
            state[key] = join(found.fields.get(key, (ABSENT,)) for found in dicts)
        return Flow.NEXT

    m.trial(get_state)
    return state


def _reduced(world: World, instance: Obj) -> dict[Hashable, Value]:
    """The fields that its `__reduce__` hands on as they are."""
    assert instance.site is not None
    m, site, handed_on = world.m, instance.site, list[Value]()

    def reduce() -> Flow:
        result = calls.call_method(m, (instance,), "__reduce__", Args(site))
        arguments = (iteration.listed(m, result) or [])[1:2]
        handed_on.extend(iteration.listed(m, join(arguments)) or ())
        return Flow.NEXT

    m.trial(reduce)
    return {key: value for key, value in instance.fields.items() if value in handed_on}


def route(sent: Sent) -> tuple[Hop, ...]:
    """From the culprit to its loader, through the attributes and library objects that hold it."""
    hops: list[Hop] = []
    for link in sent.inwards():
        holder, named = link.holder, link.atom.named_by if isinstance(link.atom, Obj) else None
        if named is not None and named.site is not None:
            hops.append(Hop(str(named.value), named.site.span))
        if isinstance(holder, Obj) and holder.cls is not None and holder.site is not None:
            where = holder.site if hops or link.write is None else link.write.site
            hops.append(Hop(f"{holder.cls.name}.{link.key}" if link.owner else holder.cls.name, where.span))
        elif isinstance(holder, Obj) and holder.kind in ("wrapper", *PIPELINES) and holder.site is not None:
            name = holder.name.rpartition(".")[2]
            hops.append(Hop(name if name != datasets.GUESSED else f"{link.key}=", holder.site.span))
        elif isinstance(holder, Obj) and holder.kind == "trainer" and holder.site is not None:
            hops.append(Hop(f"{holder.name.rpartition('.')[2]}.{link.key}", holder.site.span))
        elif link.via is None and link.key != "dataset":
            hops.append(Hop(str(link.key), sent.loader.site.span))
    return (*hops, sent.loader.hop)


def hazard(sent: Sent, span: Span, message: str, remedy: str, fix: Callable[[], Rewrite] | None = None) -> Hazard:
    """A finding about something that cannot be pickled."""
    loader = sent.loader
    return loader.hazard(span, message, remedy, loader.pickling_methods, route(sent), fix, certain=not sent.guessed)
