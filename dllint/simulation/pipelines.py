"""Streams that a library builds from stages, and where in them each worker takes its own share."""

from __future__ import annotations

from collections.abc import Callable

from dllint.interpreter import calls, iteration, provenance
from dllint.interpreter.values import Args, Obj, Site, Step, Value, join, objects, present
from dllint.simulation import knowledge
from dllint.simulation.facts import WORKER_COUNT, Event
from dllint.simulation.world import World
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

SOURCE = "source"
# By the kind of a library's stream: what one of its stages does in a worker. It gives the stage's items.
STAGES: dict[str, Callable[[Traversal, Obj], Value]] = {}


def stage(world: World, kind: str, name: str, args: Args, source: Value = ()) -> Obj:
    """It keeps its source and its arguments, and so sends them to workers."""
    made = world.m.obj(kind, args.site)
    made.name, made.args = name, args
    for key, value in ((SOURCE, source), *enumerate(args.positional), ("*", args.more_positional)):
        world.m.store(made, key, value)
    for key, value in args.keywords.items():
        world.m.store(made, key, present(value))
    return made


def role(stage: Obj) -> str:
    """The last name of the function, class or method that made it."""
    return stage.name.rpartition(".")[2]


def stages_of(last: Obj) -> list[Obj]:
    """From the last stage to the first, for as long as each has one certain source."""
    found = [last]
    while len(source := found[-1].fields.get(SOURCE, ())) == 1 and objects(source, last.kind):
        found += objects(source)
    return found


def takes_every_nth(division: Event) -> bool:
    """Whether the project's own division is a slice, `range` or `islice` with a step, and is not optional."""
    node = division.site.node
    has_step = isinstance(node, n.Subscript) and isinstance(node.index, n.Slice) and node.index.step is not None
    called = ((dotted_name(node.func) or "").rpartition(".")[2], len(node.args)) if isinstance(node, n.Call) else None
    return (has_step or called in (("range", 3), ("islice", 4))) and is_always_reached(division.path, division.time)


def is_always_reached(path: Step, time: int) -> bool:
    """In a worker that is one of several: under no test but such as `info.num_workers > 1`."""
    worker = path.within("worker")
    tests = (it for step in provenance.guards(path, time, worker.time if worker else 0) for it in step.over)
    return all(isinstance(it, Obj) and it.implies and it.tags == {WORKER_COUNT} and it.operator for it in tests)


def iterate(world: World, pipeline: Obj, site: Site, *, divides: bool = True) -> Value:
    """`iter(pipeline)`. Without `divides`, the library's own division between workers is off."""

    def draw() -> Value:
        if world.work is None:
            return world.m.unknown()
        return Traversal(world, site, divides=divides).items((pipeline,))

    return (iteration.iterator(world.m, draw, site, (pipeline,)),)


def divisions_in(world: World, action: Callable[[], Value]) -> tuple[Value, list[Event]]:
    """The action's result, and each place at which it took a worker's share."""
    events = world.work.events if world.work else []
    before = len(events)
    result, seen = action(), events[before:]
    is_random = any(event.kind == "resample" for event in seen)
    return result, [event for event in seen if event.kind == "divide" and not is_random]


class Traversal:
    """One worker's way through a pipeline."""

    def __init__(self, world: World, site: Site, *, divides: bool) -> None:
        self.world, self.site, self._divides = world, site, divides
        self._visited: set[Obj] = set()

    def items(self, source: Value) -> Value:
        """Of any iterable. Where a stage is added on some paths only, those before it are still run once."""
        m, found = self.world.m, list[Value]()
        for obj in objects(source):
            if obj.cls is not None and not (obj.cls.find("__iter__") or obj.cls.find("__getitem__")):
                found.append(self.unseen(obj))  # a subclass of a library's stream
            if obj.kind not in knowledge.PIPELINES:
                found.append(iteration.items_of(m, (obj,), self.site))
            elif obj not in self._visited:
                self._visited.add(obj)
                found.append(STAGES[obj.kind](self, obj))
        return join(found) or m.unknown()

    def share(self, stage: Obj, take: Callable[[], Value], *, is_certain: bool = True) -> Value:
        """The library gives each worker a part of what `take` gives."""
        items, earlier = divisions_in(self.world, take)
        if self._divides:
            for event in earlier if is_certain else ():
                self.world.emit("divide-again", event.site if event.subject is None else stage.site or self.site, stage)
            self.world.emit("divide", stage.site or self.site, stage)
        return items

    def apply(self, functions: Value, items: Value, stage: Obj) -> Value:
        """Call the functions that a stage keeps, each with an item."""
        if not functions:
            return items
        args = Args(stage.site or self.site, [items])
        args.more_positional = self.world.m.unknown()
        step = self.world.m.step("statement", args.site)
        step.over = (stage,)
        with self.world.m.inside(step):
            return join([calls.call(self.world.m, (function,), args) for function in functions])

    def unseen(self, stage: Obj) -> Value:
        """A stage of which we know nothing, and which may divide the stream."""
        self.world.emit("resample", stage.site or self.site, stage)
        return self.world.m.unknown()
