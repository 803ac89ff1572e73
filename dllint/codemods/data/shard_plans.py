"""Finds the last point at which a stream is still the same in every worker, and plans to divide it there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from dllint.analysis.queries.streams import Unsharded, is_shuffle
from dllint.codemods import scopes
from dllint.codemods.data import stream_shapes
from dllint.codemods.data.shards import Shard
from dllint.codemods.data.stream_shapes import Source, own_nodes, places_in
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.call_kinds import RANDOM
from dllint.codemods.refactoring.callers import definitions_named
from dllint.codemods.refactoring.expressions import called_name, calls_in, can_repeat, local_name, receiver, words_in
from dllint.interpreter.values import Function, Site, Value, constants, objects, with_defaults
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import Event
from dllint.simulation.knowledge import SHUFFLES
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_SHUFFLED = "each worker shuffles in its own way, and no point before the shuffle can be divided"
# By function: the position of the argument whose items it passes on, one for one.
_PASSES_ON = {
    **dict.fromkeys(("iter", "list", "tuple", "reversed", "enumerate", "tqdm", "array", "asarray"), 0),
    "map": 1,
}
_SHUFFLES = frozenset({*SHUFFLES, "sample"})
_PASSING_METHODS = frozenset({"tolist", "copy", "numpy", "__iter__"})

Action = Callable[[Shard], None]


class _Body(NamedTuple):
    editor: Editor
    site: Site
    node: n.FunctionDef


def draws_of(found: Unsharded) -> list[Event]:
    work, stream = found.loader.work, found.stream
    return [it for it in work.seen("draw") if stream.began < it.time < stream.ended] if work else []


class Plan:
    """`actions` are the edits to make, by the function that they are in."""

    def __init__(self, patch: Patch, group: Sequence[Unsharded]) -> None:
        self._patch, self._group = patch, group
        self.actions: dict[Site, list[Action]] = defaultdict(list)
        self.has_unrun_shuffle = False
        # Each draw, and each call that leads to one.
        self._random: set[n.Node] = set()
        self._shuffling: set[n.Node] = set()
        self._callees: dict[n.Node, set[Site]] = defaultdict(set)
        self._explained: set[n.Node] = set()
        self._visited: set[Site] = set()
        for draw in (draw for found in group for draw in draws_of(found)):
            steps = [step for step in draw.path.outwards(until=("worker",)) if step.function]
            nodes = [draw.site.node, *(step.site.node for step in steps)]
            self._random.update(nodes)
            self._shuffling.update(nodes if is_shuffle(draw) else ())
            for step in steps:
                self._callees[step.site.node].update([step.function.site] if step.function else [])

    def divide(self, site: Site) -> None:
        """Plans for a function whose result is the stream."""
        if site in self._visited:
            return
        self._visited.add(site)
        if not isinstance(site.node, n.FunctionDef) or site.node.is_async:
            raise CannotFix("its items do not come from a plain function")
        body = _Body(self._patch.edit(site.file), site, site.node)
        self._note_unrun_shuffles(body, set())
        shuffles = not self._shuffling.isdisjoint(walk(body.node.scope.statements))
        found, loose = stream_shapes.sources(body.node, into_repeats=shuffles)
        loops = {it.loop: stream_shapes.carried(body.node, it.loop) for it in found if it.loop}
        buffers = {name for state in loops.values() for name in state.buffers}
        if not self._decides_order(body, found, buffers):
            tangled = any(
                state.buffers or state.other or stream_shapes.filters_by_position(loop) or self._changes_state(loop)
                for loop, state in loops.items()
            )
            if loose or tangled:
                self.actions[site].append(Shard.divide_output)
            else:
                self.actions[site] += (self._taking(body, it.expr) for it in found)
            return
        # What a buffer still holds at the end came from this worker's share.
        ends = [it.loop.end for it in found if it.loop and loops[it.loop].buffers]
        flushes = [it for it in found if ends and it.expr.start > ends[0] and places_in(it.expr) & buffers]
        found = [it for it in found if it not in flushes]
        loose = [it for it in loose if not places_in(it) & buffers]
        lists = [stream_shapes.drained(statement) for statement in loose]
        found += (Source(it) for it in lists if it and self._is_random(body, it))
        if not found or not all(it and self._is_random(body, it) for it in lists):
            raise CannotFix(_SHUFFLED)
        for source in found:
            self._divide_source(body, source, source.loop is not None and loops[source.loop].other)
        for node in self._shuffling.intersection(walk(body.node.scope.statements)) - self._explained:
            in_loop = any(it.loop and it.loop.body[0].start <= node.start < it.loop.end for it in found)
            if not (in_loop or places_in(node) & buffers):
                raise CannotFix(_SHUFFLED)

    def _note_unrun_shuffles(self, body: _Body, seen: set[Site]) -> bool:
        """The analysis skips a branch that these datasets do not take, and another instance may."""
        seen.add(body.site)
        nodes = list(walk(body.node.scope.statements))
        for call in (node for node in nodes if isinstance(node, n.Call) and node not in self._shuffling):
            keys = [argument.value for argument in call.args if argument.keyword == "key"]
            callees = self._callees_of(body, call)
            if callees:
                bodies = (
                    _Body(self._patch.edit(it.file), it, it.node)
                    for it in callees - seen
                    if isinstance(it.node, n.FunctionDef)
                )
                shuffles = any(self._note_unrun_shuffles(inner, seen) for inner in bodies)
            elif call in self._random:
                continue
            else:
                shuffles = called_name(call) in _SHUFFLES or any(map(RANDOM.fullmatch, words_in(keys)))
            if shuffles:
                self.has_unrun_shuffle = True
                self._shuffling.add(call)
                self._random.add(call)
                if callees:
                    self._callees[call] |= callees
        return not self._shuffling.isdisjoint(nodes)

    def _decides_order(self, body: _Body, found: list[Source], buffers: set[str]) -> bool:
        """Whether chance decides which items come when. It does not where it only adds noise to each."""
        nodes = list(walk(body.node.scope.statements))
        deciding: list[n.Node] = [it.expr for it in found]
        deciding += (it.iterable for it in nodes if isinstance(it, n.For))
        deciding += (it.test for it in nodes if isinstance(it, n.Branch | n.While) and _steers(it))
        deciding += (it for it in nodes if isinstance(it, n.Assign | n.ExprStmt) and places_in(it) & buffers)
        return not self._shuffling.isdisjoint(nodes) or any(self._is_random(body, it) for it in deciding)

    def _changes_state(self, loop: n.For) -> bool:
        """Whether a round changes something that outlasts it, in the functions that it calls."""
        works = (found.loader.work for found in self._group if found.loader.work)
        return any(
            step.site.node is loop and change.holder.born < step.time
            for work in works
            for change in work.changes
            for step in change.path.outwards(until=("worker",))
        )

    def _divide_source(self, body: _Body, source: Source, depends_on_earlier_rounds: bool) -> None:
        if depends_on_earlier_rounds:
            raise CannotFix("it is shuffled, and its loop counts or stops early, so each worker would do so apart")
        if dotted_name(source.expr) == "self":
            self._divide_own_order(body)
        else:
            self._trace(body, source.expr, as_sequence=False)

    def _divide_own_order(self, body: _Body) -> None:
        """For `return self`, where `__iter__` makes a list afresh and `__next__` goes on until its end."""
        shuffles = self._shuffles_in_place(body)
        order = shuffles[0].args[0].value if len(shuffles) == 1 else None
        place = dotted_name(order) if order else None
        texts = [self._patch.edit(site.file).code(site.node) for site in self._methods("__next__")]
        ends = (f"len({place})", f"not {place}:", f"if {place}:")
        if not (order and place and _assignments(body, place) and all(any(e in it for e in ends) for it in texts)):
            raise CannotFix(_SHUFFLED)
        self._trace_place(body, order, place)

    # Following the items back to where they come from

    def _trace(self, body: _Body, expr: n.Expr, *, as_sequence: bool) -> None:
        trace = partial(self._trace, body, as_sequence=as_sequence)
        if not self._is_random(body, expr):
            self.actions[body.site].append(self._taking(body, expr, as_sequence=as_sequence))
        elif expr in self._callees and not isinstance(expr, n.Call):
            self._explained.add(expr)
            for callee in self._callees[expr]:
                self.divide(callee)
        elif place := dotted_name(expr):
            self._trace_place(body, expr, place)
        elif isinstance(expr, n.Conditional):
            trace(expr.body)
            trace(expr.orelse)
        elif isinstance(expr, n.Comprehension):
            self._explained.update(walk([expr.element, *expr.clauses[1:]]))
            self._trace(body, expr.clauses[0].iterable, as_sequence=False)
        elif isinstance(expr, n.Subscript) and isinstance(expr.index, n.Slice):
            if not _keeps_share(expr.index):
                raise CannotFix("it takes a fixed part of a shuffled list, which each worker would do apart")
            self._trace(body, expr.value, as_sequence=True)
        elif isinstance(expr, n.Subscript) and not self._is_random(body, expr.value):
            self._trace(body, expr.index, as_sequence=True)
        elif isinstance(expr, n.Call):
            self._trace_call(body, expr, as_sequence)
        else:
            raise CannotFix(_SHUFFLED)

    def _trace_call(self, body: _Body, call: n.Call, as_sequence: bool) -> None:
        name, subject = called_name(call), receiver(call)
        given = [argument.value for argument in call.args if not (argument.keyword or argument.star)]
        self._explained.add(call)
        lengths = [it.args[0].value for it in calls_in(given) if called_name(it) == "len"]
        if name in _PASSING_METHODS and subject and call not in self._callees:
            self._trace(body, subject, as_sequence=True)
        elif name in _PASSES_ON and len(given) == _PASSES_ON[name] + 1:
            self._trace(body, given[-1], as_sequence=as_sequence and name != "list")
        elif name == "range" and len(lengths) == 1 and self._is_random(body, lengths[0]):
            self._trace(body, lengths[0], as_sequence=True)
        elif name in ("randperm", "permutation") and given and not self._is_random(body, given[0]):
            is_count = name == "randperm" or self._is_count(given[0])
            divide = Shard.divide_permutation if is_count else Shard.slice_argument
            self.actions[body.site].append(lambda shard: divide(shard, call))
        elif callees := self._callees_of(body, call):
            if given and all(_passes_on_argument(callee.node) for callee in callees):
                is_lazy = all(callee.node.scope.yields for callee in callees if isinstance(callee.node, n.FunctionDef))
                self._trace(body, given[0], as_sequence=not is_lazy or any(_needs_sequence(it.node) for it in callees))
            else:
                for callee in callees:
                    self.divide(callee)
        else:
            raise CannotFix(_SHUFFLED)

    def _trace_place(self, body: _Body, expr: n.Expr, place: str) -> None:
        editor = body.editor
        assignments = [it for it in _assignments(body, place) if it.end <= expr.start]
        revisions = [it.value for it in assignments if it.value and place in places_in(it.value)]
        roots = [it for it in assignments if it.value not in revisions]
        shuffles: list[n.Expr] = [it for it in self._shuffles_in_place(body) if dotted_name(it.args[0].value) == place]
        for revision in revisions:
            if any(isinstance(it, n.Slice) and not _keeps_share(it) for it in walk([revision])):
                raise CannotFix("it takes a fixed part of a shuffled list, which each worker would do apart")
            draws = self._random.intersection(walk([revision]))
            mixes_in_other = not draws and self._is_random(body, revision, {place})
            if mixes_in_other or any(place not in places_in(it) for it in draws):
                raise CannotFix(_SHUFFLED)
            shuffles += [revision] * bool(draws)
        self._explained.update(walk(shuffles))
        fills = [it for it in own_nodes(body.node.scope.statements) if _fills(it, place)]
        if any(fill.start > _first(shuffles) for fill in fills):
            raise CannotFix(_SHUFFLED)
        anchor = self._anchor(body, shuffles, [*fills, *roots], expr)
        values = [it.value for it in roots if it.value]
        if any(self._is_random(body, value) for value in values) or (anchor is None and len(values) > 1 and not fills):
            for value in values:
                self._trace(body, value, as_sequence=True)
            return
        if anchor is None:
            raise CannotFix(_SHUFFLED)
        is_lazy = all(it in self._callees and _is_generator_call(self._callees[it]) for it in shuffles)
        new = place
        if "." in place and not roots:
            new = local_name(editor, expr, place.rpartition(".")[2].lstrip("_") or "items", "items")
            if revisions:
                raise CannotFix(_SHUFFLED)
        self.actions[body.site].append(lambda shard: shard.rebind(anchor, place, new, is_lazy=is_lazy))

    def _anchor(self, body: _Body, shuffles: list[n.Expr], fills: list[n.Node], use: n.Expr) -> n.Stmt | None:
        """The statement that leads to the first shuffle, if every path from making the list to its use passes it."""
        if not shuffles:
            return None
        chain = body.editor.ancestors(min(shuffles, key=lambda it: it.start))
        statements = (it for it in chain if isinstance(it, n.Stmt) and it.start > body.node.start)
        anchor = next((it for it in statements if not any(scopes.contains(it, fill) for fill in fills)), None)
        return anchor if anchor and any(scopes.contains(it, use) for it in body.editor.block(anchor)) else None

    def _taking(self, body: _Body, expr: n.Expr, *, as_sequence: bool = False) -> Action:
        inner = expr.args[0].value if isinstance(expr, n.Call) and called_name(expr) == "iter" and expr.args else expr
        values = [inner, *(it.value for it in _assignments(body, dotted_name(inner) or "") if it.value)]
        is_set = any(called_name(it) == "set" or getattr(it, "kind", "") == "set" for it in values)
        if is_set or any(objects(value, "set") for value in self._values_of(inner)):
            raise CannotFix("it iterates a set, whose order differs between spawned workers")
        made = (it for found in self._group for it in found.loader.run.instances if it.site and it.site.node in values)
        # What `__iter__` returns needs only `__next__`, but `islice` asks it for an iterator again.
        if any(it.cls and not it.cls.find("__iter__") and it.cls.find("__next__") for it in made):
            return lambda shard: shard.take_by_next(expr)
        return lambda shard: shard.take(expr, as_sequence=as_sequence)

    def _is_random(self, body: _Body, node: n.Node, seen: frozenset[str] | set[str] = frozenset()) -> bool:
        if not self._random.isdisjoint(walk([node])):
            return True
        places = places_in(node) - seen
        if any(dotted_name(it.args[0].value) in places and it.start < node.end for it in self._shuffles_in_place(body)):
            return True
        values = (it.value for place in places for it in _assignments(body, place) if it.value and it.end <= node.end)
        return any(self._is_random(body, value, seen | places) for value in values)

    def _shuffles_in_place(self, body: _Body) -> list[n.Call]:
        inside = (it for it in self._shuffling if isinstance(it, n.Call) and called_name(it) == "shuffle" and it.args)
        own = set(walk(body.node.scope.statements)) if self._shuffling else set()
        return [it for it in inside if it in own and it not in self._callees]

    def _values_of(self, expr: n.Expr) -> list[Value]:
        works = (found.loader.work for found in self._group if found.loader.work)
        return [read.value for work in works for read in work.reads if read.site.node is expr and read.kind == "read"]

    def _is_count(self, expr: n.Expr) -> bool:
        """Whether `permutation` is given a number, and not the items themselves."""
        if called_name(expr) in ("len", "int") or isinstance(expr, n.Constant | n.Operation):
            answers = {True}
        elif called_name(expr) in ("range", "arange", "list", "sorted"):
            answers = {False}
        else:
            values = [with_defaults(value) for value in self._values_of(expr)]
            answers = {True for it in values if constants(it) or objects(it, "number")}
            answers |= {False for it in values if objects(it, "list", "tuple", "array", "range")}
        if len(answers) != 1 or (not can_repeat(expr) and True in answers):
            raise CannotFix("what it permutes may be a number or a list")
        return answers.pop()

    def _methods(self, name: str) -> set[Site]:
        owners = [it.stream.dataset.cls for it in self._group]
        found = (atom for cls in owners if cls for atom in cls.find(name))
        return {atom.site for atom in found if isinstance(atom, Function)}

    def _callees_of(self, body: _Body, call: n.Call) -> set[Site]:
        subject = receiver(call)
        on_self = subject is not None and bool(body.node.params) and dotted_name(subject) == body.node.params[0].name
        # Each subclass may have its own, and only some of them shuffle.
        if found := (self._methods(called_name(call)) if on_self else set()) or self._callees.get(call):
            return found
        named = definitions_named(body.editor, call.func.id) if isinstance(call.func, n.Name) else []
        return {Site(home.file, it) for home, it in named if it in home.statements}


def _first(nodes: Sequence[n.Node]) -> int:
    return min((node.start for node in nodes), default=0)


def _fills(node: n.Node, place: str) -> bool:
    grows = isinstance(node, n.Call) and dotted_name(node.func) in (f"{place}.append", f"{place}.extend")
    return grows or (isinstance(node, n.AugAssign) and dotted_name(node.target) == place)


def _assignments(body: _Body, place: str) -> list[n.Assign]:
    found = (node for node in own_nodes(body.node.scope.statements) if isinstance(node, n.Assign))
    return [it for it in found if it.value and any(place in map(dotted_name, scopes.unpacked(t)) for t in it.targets)]


def _steers(branch: n.Branch | n.While) -> bool:
    return any(isinstance(node, n.Yield | n.Keyword | n.Return) for node in own_nodes(branch.body))


def _keeps_share(bounds: n.Slice) -> bool:
    """`[:]` and `[rank::world_size]` take the same share of each worker's part as of the whole."""
    return bounds.upper is None and (bounds.lower is None or bounds.step is not None)


def _is_generator_call(callees: set[Site]) -> bool:
    return all(isinstance(it.node, n.FunctionDef) and it.node.scope.yields for it in callees)


def _first_parameter(function: n.Node) -> str:
    params = function.params if isinstance(function, n.FunctionDef) else ()
    return next((param.name for param in params if param.name not in ("self", "cls")), "")


def _passes_on_argument(function: n.Node) -> bool:
    """Whether the function's items are those of its first argument, as with a shuffle buffer."""
    if not isinstance(function, n.FunctionDef):
        return False
    first = _first_parameter(function)
    nodes = list(own_nodes(function.scope.statements))
    copies = (
        it.args[0].value
        for it in nodes
        if isinstance(it, n.Call) and it.args and called_name(it) in ("list", "shuffle")
    )
    iterated = [*(source.expr for source in stream_shapes.sources(function)[0]), *copies]
    limited = any(isinstance(it, n.Slice) and not _keeps_share(it) for it in nodes)
    return first in map(dotted_name, iterated) and not limited


def _needs_sequence(function: n.Node) -> bool:
    subjects = [it.value for it in walk([function]) if isinstance(it, n.Subscript)]
    subjects += (it.args[0].value for it in calls_in([function]) if it.args and called_name(it) in ("shuffle", "len"))
    return _first_parameter(function) in map(dotted_name, subjects)
