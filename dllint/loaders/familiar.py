"""Many scripts of a project make the same calls into its shared code. One that can show nothing new is put off."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sized

from dllint.flow import deferring
from dllint.flow.values import Args, Atom, Deferred, Function, Obj, Value, constants, objects
from dllint.loaders import batches
from dllint.loaders.facts import Call, Outcome
from dllint.loaders.shapes import Shapes, ingredients
from dllint.loaders.world import World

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
            _remember(world, key, frozenset(), "measures")
    elif not process.daemonic and _earlier(world, key, frozenset()):
        changed = {change.holder for change in m.changes if change.time > process.time}
        if changed.isdisjoint(sum(args.values(), ())):
            return m.unknown()
    return run()


def _is_setting(atom: Atom) -> bool:
    return type(atom) is not Obj or atom.kind == "option" or atom.parent is not None


def _given_batch(world: World, function: Function, args: Args, run: Make) -> Value:
    """A function is followed for the sake of a batch only until it has been seen to let go of one like it."""
    m, shapes = world.m, ingredients(args.values())
    if _earlier(world, function.site, shapes):
        return (m.defer_call(run, function, args),)
    logs: tuple[Sized, ...] = world.run.events, world.run.loaders, m.reads
    lengths, changes = list(map(len, logs)), len(m.changes)
    result = run()
    kept = any(map(batches.holds_part, (result, *(change.value for change in m.changes[changes:]))))
    if not kept and list(map(len, logs)) == lengths:
        _remember(world, function.site, shapes, "value")
    return result


def _helper(world: World, function: Function, args: Args, run: Make) -> Value:
    m = world.m
    key = function.site, tuple(args.keywords), tuple([tuple(constants(value)) for value in args.values()])
    given = [*(function.frame.fields.values() if function.frame.parent else ()), *args.values()]
    descriptions: dict[Hashable, Shapes] = {}
    # Where shared code hands on work that was put off, it need not be done to know that it is the same.
    if args.site.file != m.entry and Deferred in map(type, sum(given, ())):
        in_context = key, tuple([step.site for step in m.path.outwards() if step.kind == "loop" or step.daemonic])
        descriptions[in_context] = ingredients(given)
        if outcome := _earlier(world, in_context, descriptions[in_context]):
            return _put_off(world, outcome, m.defer_call(run, function, args))
    shapes = ingredients(map(m.force, given))
    if outcome := _earlier(world, key, shapes):
        result = _put_off(world, outcome, m.defer_call(run, function, args))
    else:
        descriptions[key] = shapes
        result, outcome = _observed(world, run)
    if outcome:
        for description in descriptions.items():
            _remember(world, *description, outcome)
    return result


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


def _put_off(world: World, outcome: Outcome, deferred: Deferred) -> Value:
    deferred.familiar = outcome == "tracked"
    return world.m.unknown() if outcome == "measures" else (deferred,)


def _remember(world: World, key: Hashable, shapes: Shapes, outcome: Outcome) -> None:
    made = Call(world.m.clock, shapes, frozenset(world.start_methods()), outcome)
    world.run.calls.setdefault(key, []).append(made)


def _earlier(world: World, key: Hashable, shapes: Shapes) -> Outcome | None:
    """What came of a call that was given all that this one is, under at least its start methods."""
    lenders = [run for run in (*world.earlier, world.run) if key in run.calls]
    methods = set(world.start_methods()) if lenders else set()
    for run in lenders:
        alike = [made for made in run.calls[key] if shapes <= made.shapes and methods <= made.start_methods]
        if alike and world.borrows_from(run, [made.time for made in alike]):
            return alike[0].outcome
    return None
