"""Many scripts of a project build the same loader. Work that would give the same findings is not done again."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from itertools import chain, takewhile

from dllint.analysis.facts import WORKER_ID, WORKER_SEED, Held, Loader, Simulated, Work
from dllint.analysis.shapes import ANYTHING, is_plain, shape
from dllint.analysis.world import World
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ANY,
    SEQUENCES,
    Access,
    Args,
    Atom,
    Class,
    Const,
    Deferred,
    External,
    Function,
    Holder,
    ModuleValue,
    Obj,
    Value,
    done,
    join,
    objects,
)

_DECISIVE = ("collate_fn", "worker_init_fn", "batch_size")
_WORKER_TAGS = frozenset({WORKER_ID, WORKER_SEED})


def _kind(loader: Loader) -> Hashable:
    options = frozenset((name, shape(atom)) for name in _DECISIVE for atom in loader.given.get(name, ()))
    return loader.site, loader.inferred, loader.count.may_be_several, options - {(name, ANYTHING) for name in _DECISIVE}


def _held(loader: Loader) -> Held:
    held: Held = {(None, "dataset"): set(map(shape, loader.given.get("dataset", ())))}
    for sent in loader.sent:
        if isinstance(holder := sent.atom, Obj):
            owner = (holder.kind, holder.site) if holder.kind == "dict" else shape(holder)
            for key, value in holder.fields.items():
                place = owner, ANY if holder.kind in SEQUENCES else key
                held.setdefault(place, set()).update(map(shape, done(value)))
    return held


def _is_alike(earlier: Simulated, held: Held) -> bool:
    """Whether its worker was sent the same, apart from plain attributes that its code never names."""
    differing = [place for place in earlier.held.keys() | held.keys() if earlier.held.get(place) != held.get(place)]
    for place in differing:
        if type(place[1]) is not str or not all(map(is_plain, held.get(place, set()) ^ earlier.held.get(place, set()))):
            return False
    texts = list(map(earlier.loader.run.text, earlier.work.functions)) if differing else []
    read = {found.key for found in earlier.work.reads} if differing else set()
    return not any(key in read or any(str(key) in text for text in texts) for _, key in differing)


def borrow(world: World, loader: Loader) -> Work | None:
    """The batch of an earlier loader like this one, unless this run has changed something that its worker read."""
    kind, methods = _kind(loader), set(loader.start_methods)
    lenders = [run for run in (*world.earlier, world.run) if kind in run.simulated]
    held = _held(loader) if lenders else {}
    for run in lenders:
        if run.kind != "script" and world.run.kind == "script":
            continue
        earlier = (found for found in run.simulated[kind] if methods <= set(found.loader.start_methods))
        alike = [found.work for found in earlier if _is_alike(found, held)]
        if alike and world.borrows_from(run, [work.began for work in alike]):
            work = alike[0]
            borrowed = Work(world.m.tick(), [], [], [], work.functions, 0, work.collating, work.seen("strategy"))
            borrowed.batch, borrowed.borrowed = work.batch, True
            return borrowed
    return None


def twin_of(world: World, loader: Loader) -> Work | None:
    """The worker of a loader in this run that would fetch the same samples, and differs only in how it collates."""
    for earlier in chain.from_iterable(world.run.simulated.values()):
        other, work = earlier.loader, earlier.work
        if (
            work.complete
            and all(other.obj.fields.get(name) == loader.obj.fields.get(name) for name in ("dataset", "worker_init_fn"))
            and not any(isinstance(sent.atom, Holder) and sent.atom.born > work.began for sent in loader.sent)
            and not any(change.time > work.collating > change.holder.born for change in work.changes)
            and _reads_the_same(world.m, earlier)
        ):
            return work
    return None


def _reads_the_same(m: Machine, earlier: Simulated) -> bool:
    """Whether nothing that its worker read has since been changed, or been tested."""
    reads = earlier.work.reads
    keys, holders = {read.key for read in reads}, {id(read.holder.fields) for read in reads}
    for change in takewhile(lambda change: change.time > earlier.work.began, reversed(m.changes)):
        if change.key in keys or id(change.holder.fields) in holders or isinstance(change.holder, ModuleValue):
            return False
    tested = {fact[0] for fact, _ in earlier.known.items() ^ m.facts.fields.items() if isinstance(fact, tuple)}
    tested |= {obj.parent for obj in objects(tuple(tested)) if obj.kind == "test"}
    return all(tested.isdisjoint(done(read.value)) for read in reads)


def lend(world: World, loader: Loader, work: Work) -> None:
    simulated = Simulated(loader, work, _held(loader), dict(world.m.facts.fields))
    world.run.simulated.setdefault(_kind(loader), []).append(simulated)
    world.run.read_by_workers.update(read.key for read in work.reads if read.holder.born == 0)


def call_in_worker(world: World, function: Function, args: Args, run: Callable[[], Value]) -> Value:
    """Run a helper, unless it is given nothing of the parent's and an earlier worker found nothing of note in it."""
    m, work = world.m, world.work
    assert work is not None
    given = [atom for value in args.values() for atom in value]
    if function.site.file == m.entry or not all(_is_local(atom, work) for atom in given):
        return run()
    for other in (world.run, *world.earlier):
        if (kinds := other.uneventful.get(function.site)) is not None:
            world.run.lenders.update({other} - {world.run})
            return join(m.unknown(*args.values(), kind=kind) for kind in kinds)
    events, changes, reads, raised = len(work.events), len(work.changes), len(work.reads), len(work.raised)
    result = run()
    touched = [access for access in (*work.changes[changes:], *work.reads[reads:]) if access.holder.born < work.began]
    noted = len(work.events) > events or any(_is_users_exception(found.exception) for found in work.raised[raised:])
    if not noted and not any(map(_may_vary, touched)) and not objects(result, "list", "tuple", "dict", "generator"):
        kinds = tuple({atom.kind if isinstance(atom, Obj) and atom.is_anonymous else "unknown": 0 for atom in result})
        world.run.uneventful[function.site] = kinds or ("unknown",)
    return result


def _is_local(atom: Atom, work: Work) -> bool:
    if isinstance(atom, Obj):
        passive = atom.is_anonymous or atom.kind in ("option", "list", "tuple", "dict", "instance")
        return passive and (atom.born >= work.began or atom.is_anonymous) and not atom.tags & _WORKER_TAGS
    return isinstance(atom, Const)


def _is_users_exception(value: Value) -> bool:
    return any(isinstance(atom, Class) or (isinstance(atom, Obj) and atom.cls) for atom in value)


def _may_vary(access: Access) -> bool:
    """Whether it touches anything of the parent's other than a definition, an import or a class's constant."""
    fixed = all(isinstance(atom, Function | Class | External | Deferred | ModuleValue) for atom in access.value)
    return access.kind != "read" or not (fixed or isinstance(access.holder, Class))
