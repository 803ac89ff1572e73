"""Many scripts of a project make the same calls into its shared code. One that can show nothing new is put off."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sized

from dllint.flow import deferring
from dllint.flow.values import Args, Deferred, Function, Obj, Value, constants, objects
from dllint.loaders import batches
from dllint.loaders.facts import Call, Outcome
from dllint.loaders.shapes import Shapes, ingredients
from dllint.loaders.world import World


def call(world: World, function: Function, args: Args, run: Callable[[], Value]) -> Value:
    """Makes a call that matters, unless it has been made already with arguments of the same shapes."""
    m = world.m
    if function.site.file == m.entry or (world.run.kind == "script" and not m.path.guarded):
        return run()  # A call made at import always matters.
    given: Value = sum(args.values(), ())
    tracked = deferring.tracked_in(m, given)
    if tracked and all(type(atom) is Obj and atom.kind in batches.KINDS for atom in tracked):
        return _given_batch(world, function, args, run)
    if function.owner is not None or any(map(m.libraries.tracks, objects(given))):
        return run()
    return _helper(world, function, args, run)


def _helper(world: World, function: Function, args: Args, run: Callable[[], Value]) -> Value:
    m = world.m
    key = function.site, tuple(args.keywords), tuple([tuple(constants(value)) for value in args.values()])
    given = [*(function.frame.fields.values() if function.frame.parent else ()), *args.values()]
    in_context = key, tuple([step.site for step in m.path.outwards() if step.kind == "loop" or step.daemonic])
    # Where shared code hands on work that was put off, it need not be done to know that it is the same.
    hands_on = args.site.file != m.entry and any(type(atom) is Deferred for value in given for atom in value)
    recipes = ingredients(given) if hands_on else None
    outcome = None if recipes is None else _earlier(world, in_context, recipes)
    if outcome is None:
        shapes = ingredients(map(m.force, given))
        outcome = _earlier(world, key, shapes)
        if outcome is None:
            return _first_time(world, run, {key: shapes} if recipes is None else {key: shapes, in_context: recipes})
        if recipes is not None:
            _remember(world, in_context, recipes, outcome)
    if outcome == "measures":
        return m.unknown()
    deferred = m.defer_call(run, function, args)
    deferred.familiar = outcome == "tracked"
    return (deferred,)


def _first_time(world: World, run: Callable[[], Value], descriptions: dict[Hashable, Shapes]) -> Value:
    events, loaders, methods = len(world.run.events), len(world.run.loaders), world.start_methods()
    result = run()
    kinds, built = {event.kind for event in world.run.events[events:]}, world.run.loaders[loaders:]
    if "strategy" in kinds or world.start_methods() != methods:
        return result  # Each script needs these effects for itself.
    if built and not any(loader.count.may_be_positive for loader in built):
        return result  # Another script's settings may give them workers.
    outcome: Outcome = "measures" if "start" in kinds else "value"
    if deferring.tracked_in(world.m, result):
        outcome = "tracked"
    for key, shapes in descriptions.items():
        _remember(world, key, shapes, outcome)
    return result


def _given_batch(world: World, function: Function, args: Args, run: Callable[[], Value]) -> Value:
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
