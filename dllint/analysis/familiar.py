"""Many scripts of a project make the same calls into its shared code. One that can show nothing new is put off."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sized

from dllint.analysis import batches
from dllint.analysis.facts import Call, Outcome
from dllint.analysis.shapes import Shapes, ingredients
from dllint.analysis.world import World
from dllint.interpreter import deferring
from dllint.interpreter.values import Access, Args, Atom, Function, Obj, Value, objects

Make = Callable[[], Value]


def call(world: World, function: Function, args: Args, run: Make) -> Value:
    """Makes a call that matters, unless it has been made already with arguments of the same shapes."""
    m = world.m
    if world.run.kind == "script" and not m.path.guarded:
        return run()  # A call made at import always matters.
    if function.site.file == m.entry:
        is_launched = args.site.file != m.entry and m.libraries.follows(function.name)
        return _launched(world, function, args, run) if is_launched else run()
    given: Value = sum(args.values(), ())
    tracked = deferring.tracked_in(m, given) if m.path.within("loop") else []
    if tracked and all(type(atom) is Obj and atom.kind in batches.KINDS for atom in tracked):
        return _given_batch(world, function, args, run)
    if function.owner is not None or any(map(m.libraries.tracks, objects(given))):
        return run()
    return _helper(world, function, args, run)


def _launched(world: World, function: Function, args: Args, run: Make) -> Value:
    """A launcher calls the script's function either directly or in each rank. A rank would show nothing more."""
    m, key, process = world.m, (function, *args.values(), *args.keywords), world.m.path.within("process")
    if process is None:
        if not any(map(_is_setting, m.known())):
            _remember(world, key, "measures")
    elif not process.daemonic and _earlier(world, key):
        set_up = (change for change in m.changes if change.holder.born < process.time < change.time)
        if not any(_may_be_read(world, change) for change in set_up):
            return m.unknown()
    return run()


def _is_setting(atom: Atom) -> bool:
    return type(atom) is not Obj or atom.kind == "option" or atom.parent is not None


def _may_be_read(world: World, change: Access) -> bool:
    """Whether any function that has been run names what was changed, other than those that changed it."""
    changing = {step.function.site for step in change.path.outwards() if step.function}
    others = world.m.visited - changing
    return not isinstance(change.key, str) or any(change.key in world.run.text(site) for site in others)


def _given_batch(world: World, function: Function, args: Args, run: Make) -> Value:
    """A function is followed for the sake of a batch only until it has been seen to let go of one like it."""
    m = world.m
    key = _key(function, args, [ingredients(value, with_settings=True) for value in args.values()])
    if _earlier(world, key):
        return (m.defer_call(run, function, args),)
    logs: tuple[Sized, ...] = world.run.events, world.run.loaders, m.reads
    lengths, changes = list(map(len, logs)), len(m.changes)
    result = run()
    kept = any(map(batches.holds_part, (result, *(change.value for change in m.changes[changes:]))))
    if not kept and list(map(len, logs)) == lengths:
        _remember(world, key, "value")
    return result


def _helper(world: World, function: Function, args: Args, run: Make) -> Value:
    m = world.m
    given = [*(function.frame.fields.values() if function.frame.parent else ()), *args.values()]
    key = _key(function, args, [ingredients(m.force(value)) for value in given])
    if (outcome := _earlier(world, key)) is None:
        result, outcome = _observed(world, run)
        if outcome is not None:
            _remember(world, key, outcome)
        return result
    if outcome == "measures":
        return m.unknown()
    deferred = m.defer_call(run, function, args)
    deferred.familiar = outcome == "tracked"
    return (deferred,)


def _observed(world: World, run: Make) -> tuple[Value, Outcome | None]:
    """Makes the call. There is no outcome where a like call could not be spared."""
    events, loaders, methods = len(world.run.events), len(world.run.loaders), world.start_methods()
    result = run()
    kinds, built = {event.kind for event in world.run.events[events:]}, world.run.loaders[loaders:]
    if "strategy" in kinds or world.start_methods() != methods:
        return result, None  # Each script needs these effects for itself.
    if built and not any(loader.count.may_be_positive for loader in built):
        return result, None  # Another script's settings may give them workers.
    return result, "tracked" if deferring.tracked_in(world.m, result) else "measures" if "start" in kinds else "value"


def _key(function: Function, args: Args, shapes: list[Shapes]) -> Hashable:
    return function.site, tuple(args.keywords), tuple(shapes)


def _remember(world: World, key: Hashable, outcome: Outcome) -> None:
    world.run.calls.setdefault(key, []).append(Call(world.m.clock, frozenset(world.start_methods()), outcome))


def _earlier(world: World, key: Hashable) -> Outcome | None:
    """What came of a like call, under at least this one's start methods."""
    for run in (*world.earlier, world.run):
        if calls := run.calls.get(key):
            alike = [made for made in calls if made.start_methods.issuperset(world.start_methods())]
            if alike and world.borrows_from(run, [made.time for made in alike]):
                return alike[0].outcome
    return None
