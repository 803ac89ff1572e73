"""How a program goes through a loader: whether it does so again and again, and whether it learns from the batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dllint.analysis.queries import places
from dllint.interpreter import containers, provenance
from dllint.interpreter.values import Obj, Site, Step, Value, const, constants, objects, only_constant
from dllint.simulation.facts import Event, Loader, Run
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_EVALUATION = frozenset(
    "val valid validate validation test testing eval evaluate evaluation dev infer inference predict holdout".split()
)
# With one of these, as in `fit_and_eval`, a name says that there is more than evaluation.
_MORE = frozenset("train training trainval fit learn update optimize optimise and then".split())


def iterated(value: Value) -> Iterator[Obj]:
    """What a loop goes through, also behind `enumerate`, `zip` and their kin."""
    for obj in objects(value):
        yield obj
        for inner in obj.fields.values() if obj.kind == "iterator" else ():
            yield from iterated(inner)


def is_counting(loop: Step) -> bool:
    """Whether the loop only counts its rounds, and takes no items from anywhere."""
    return all(obj.kind in ("range", "iterator") for obj in iterated(loop.over)) and not loop.unrolled


def ignores_its_items(loop: n.For | n.Comprehension) -> bool:
    """Whether its body reads none of its variables, so that it only repeats."""
    head = loop if isinstance(loop, n.For) else loop.clauses[0]
    own = set(walk([head.target, head.iterable]))
    variables = {it.id for it in walk([head.target]) if isinstance(it, n.Name)}
    return not any(isinstance(it, n.Name) and it.id in variables and it not in own for it in walk([loop]))


def is_first_round(path: Step, loop: Step) -> bool:
    """Whether the path is taken only while the loop's count is at its start, as under `if epoch == 0:`."""
    ranges = objects(loop.over, "range")
    if len(loop.over) != 1 or not ranges:
        return False
    first = ranges[0].sources[0] if len(ranges[0].sources) > 1 else const(0)

    def is_count(value: Value) -> bool:
        return len(value) == 1 and any(loop.time <= it.born < loop.drawn for it in objects(value, "number"))

    def is_first(value: Value) -> bool:
        return value == first or (only_constant(value) is not None and constants(value) == constants(first))

    branches = (it for it in path.outwards() if it.kind == "branch" and it.time > loop.time)
    tests = (test for it in branches for test in objects(it.over) if test.operator == ("==" if it.holds else "!="))
    return any(any(map(is_count, test.sources)) and any(map(is_first, test.sources)) for test in tests)


def _may_go_round_again(loop: Step) -> bool:
    if any(early.path is loop and early.kind != "continue" for early in loop.exits):
        return False
    bounds = provenance.ancestry(
        *(bound for obj in iterated(loop.over) if obj.kind == "range" for bound in obj.sources)
    )
    return loop.count is None or loop.count > 1 or any(bound.kind == "option" for bound in bounds)


def loops_around_passes(loader: Loader, since: int) -> set[Step]:
    """The repeating loops of all its starts."""
    return {loop for start in loader.starts for loop in repeating_loops(loader, start, since)}


def repeating_loops(loader: Loader, start: Event, since: int) -> list[Step]:
    """The loops, begun after `since`, that may start the loader more than once. Innermost first."""
    if _is_made_on_first_use(loader, start):
        return []
    around = list(start.path.outwards())
    # It stands for several loaders, and a loop over items may take each of them once.
    is_one_of_many = any(step.kind == "loop" and step not in around for step in loader.path.outwards())

    def repeats(loop: Step) -> bool:
        if loop.unrolled:
            return len({_caller(other, loop) for other in loader.starts} - {None}) < sum(
                _caller(other, loop) is not None for other in loader.starts
            )
        sources = (it.parent or it if it.kind == "dict-view" else it for it in iterated(loop.over))
        if any(loader.obj in containers.contents(it) for it in sources if it.kind in containers.KINDS):
            return False  # it goes through several loaders, and takes each once
        return loop.drawn < start.time and _may_go_round_again(loop) and (is_counting(loop) or not is_one_of_many)

    return [step for step in around if step.kind == "loop" and step.time > since and repeats(step)]


def _is_made_on_first_use(loader: Loader, start: Event) -> bool:
    """As in `if self.batches is None: self.batches = iter(loader)`, a test that is decided and leaves no step."""
    match [it for it in places.around(loader.run, start.site) if isinstance(it, n.Stmt | n.Branch)]:
        case [n.Assign() as statement, n.Branch(test=n.Compare(operators=("is",)) as test), *_]:
            later = loader.run.changes_since(start.time)
            write = next((it for it in later if it.site.node is statement), None)
            is_tested = dotted_name(test.operands[0]) == dotted_name(statement.targets[0])
            return (
                is_tested
                and write is not None
                and all(it.site == write.site for it in later if it.place == write.place)
            )
    return False


def _caller(start: Event, loop: Step) -> tuple[Site, ...] | None:
    """The way from the loop to the start, if it is in that loop."""
    steps = list(start.path.outwards())
    return (start.site, *(step.site for step in steps[: steps.index(loop)])) if loop in steps else None


def is_cut_short(loader: Loader, start: Event, epochs: Step) -> bool:
    """Whether the pass is given a number of batches that holds for each epoch, so that the loader does not run out."""
    later = (it.time for it in loader.starts if it.time > start.time)
    end = min(later, default=None)
    batch = next((it for it in _batches(loader) if start.time < it.time and (end is None or it.time < end)), None)
    loop = next(_taking_loops(batch.path), None) if batch else None
    if batch is None or loop is None or loop.time < epochs.time:
        return False
    sources = list(iterated(loop.over))
    if not any(it.origin is loader.obj for it in sources):  # the batches are taken with `next`
        tries = (step for step in batch.path.outwards() if step.kind == "try" and step.time > start.time)
        return is_counting(loop) and not any(tries)
    if any(it.kind == "range" and it.name != "count" for it in sources) or any(map(_has_a_stop, sources)):
        return True
    counters = _counters(loop, epochs)
    call = loop.within("call")
    ends_one_epoch = ("break", "return") if call is not None and call.time > epochs.time else ("break",)
    leaving = (it for it in loop.exits if it.kind in ends_one_epoch)
    tests = (test.site.node for it in leaving for test in provenance.tests_before(it, loop))
    return any(_compares(test, counters) for test in tests)


def _has_a_stop(iterator: Obj) -> bool:
    args = iterator.args if iterator.name == "islice" else None
    return args is not None and constants(args.get(2) or args.get(1)) != [None]


def _counters(loop: Step, epochs: Step) -> set[str]:
    """The variables that count a loop's rounds, and start again in each epoch."""
    node, call = loop.site.node, loop.within("call")
    if not isinstance(node, n.For):
        return set()
    scope = call.function.node if call and call.function and call.time > epochs.time else epochs.site.node
    resets = (it for it in walk([scope]) if isinstance(it, n.Assign) and isinstance(it.value, n.Constant))
    stepped = {places.last_name(it.target) for it in walk(node.body) if isinstance(it, n.AugAssign)}
    found = stepped.intersection(places.last_name(it.targets[0]) for it in resets if it.start < node.start)
    if isinstance(node.target, n.Sequence) and isinstance(node.iterable, n.Call):
        calls = (it for it in walk([node.iterable]) if isinstance(it, n.Call))
        if any(places.last_name(it.func) == "enumerate" and len(it.args) == 1 for it in calls):
            found.add(places.last_name(node.target.items[0]))
    return found


def _compares(test: n.Node, counters: set[str]) -> bool:
    """Whether it sets a counter, by itself or with a constant added, against something else."""
    sides = (side for it in walk([test]) if isinstance(it, n.Compare) for side in it.operands)
    for side in sides:
        terms = side.operands if isinstance(side, n.Operation) and set(side.operators) <= {"+", "-"} else (side,)
        names = [places.last_name(term) for term in terms if not isinstance(term, n.Constant)]
        if len(names) == 1 and names[0] in counters:
            return True
    return False


def runs_for_epochs(loader: Loader) -> bool:
    return loader.managed or any(repeating_loops(loader, start, 0) for start in loader.starts)


def trains(loader: Loader) -> bool:
    """Whether an optimiser steps in the loop that takes its batches."""
    if any(event.subject is loader.obj for event in loader.run.seen("train")):
        return True
    steps = loader.run.seen("optimise")
    for batch in _batches(loader) if steps else ():
        loops = set(_taking_loops(batch.path))
        if any(step.time > batch.time and not loops.isdisjoint(step.path.outwards()) for step in steps):
            return True
    return False


def batch_loops(loader: Loader, epochs: Step) -> set[Step | None]:
    """The loops over the batches that each round of this loop has of its own."""
    return {it.path.within("loop") for it in _batches(loader) if epochs in it.path.outwards()} - {epochs}


def learns_in(loader: Loader, epochs: Step) -> bool:
    """Whether each round of the loop goes through the batches, and an optimiser steps as it does."""
    taking = batch_loops(loader, epochs)
    return any(not taking.isdisjoint(step.path.outwards()) for step in loader.run.seen("optimise"))


def _batches(loader: Loader) -> list[Event]:
    return [event for event in loader.run.seen("batch") if event.subject is loader.obj]


def _taking_loops(path: Step) -> Iterator[Step]:
    """The innermost loop, and for as long as a loop only hands its batches on, the next one out."""
    for step in path.outwards():
        if step.kind == "loop":
            yield step
            call = step.within("call")
            function = call.function if call else None
            if function is None or not (function.node.scope.yields or function.name == "__next__"):
                return


def only_evaluates(loader: Loader) -> bool:
    """Whether the program learns from other loaders alone, or failing that, names this one for evaluation."""
    if trains(loader):
        # A training loop may take a batch for validation now and then.
        rivals = (it for it in loader.run.loaders if it.site != loader.site)
        return any(map(trains, rivals)) and says_evaluation(_names_given(loader.run, loader.site, loader.path))
    if is_iterated_by_project(loader) and any(map(trains, loader.run.loaders)):
        return True
    if says_evaluation(_names_given(loader.run, loader.site, loader.path)):
        return True
    return bool(loader.starts) and all(says_evaluation(_names_in_use(loader, start)) for start in loader.starts)


def is_iterated_by_project(loader: Loader) -> bool:
    """Whether the project's own code is seen to take its batches, and no framework does."""
    return bool(_batches(loader)) and not loader.managed


def learns_nothing(loader: Loader) -> bool:
    return is_iterated_by_project(loader) and not loader.run.seen("optimise", "train")


def says_evaluation(names: Iterable[str]) -> bool:
    return any(words & _EVALUATION and not words & _MORE for words in map(places.words, names))


def _names_given(run: Run, site: Site, path: Step) -> Iterator[str]:
    """What a loader is called where it is built, by which functions, and for which split."""
    calls = [step for step in path.outwards(until=("import",)) if step.function is not None]
    yield from (step.function.name for step in calls if step.function)
    for call in (site, *(step.site for step in calls)):
        for node in places.around(run, call):
            if isinstance(node, n.Assign) and not isinstance(node.targets[0], n.Sequence):
                yield from filter(None, map(places.last_name, node.targets))
        for argument in call.node.args if isinstance(call.node, n.Call) else ():
            if isinstance(value := argument.value, n.Constant) and value.value in _EVALUATION:
                yield str(value.value)
            elif isinstance(value, n.Constant) and value.value is False:
                yield from ["eval"] if places.words(argument.keyword or "") & {"train", "training"} else ()
    if isinstance(site.node, n.Call):
        yield from filter(None, (places.last_name(argument.value) for argument in site.node.args[:1]))


def _names_in_use(loader: Loader, start: Event) -> Iterator[str]:
    """What is iterated, and the functions that were called to do so."""
    yield from filter(None, map(places.last_name, walk([start.site.node])))
    for step in start.path.outwards():
        if step.function is not None and step.time > loader.time:
            yield step.function.name
            given = filter(None, map(places.last_name, walk([step.site.node])))
            yield from (name for name in given if "loader" in name.lower())
