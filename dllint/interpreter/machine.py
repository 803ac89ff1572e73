"""The state of one abstract execution: the heap, where execution is, and what it has been seen to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, TypeVar

from dllint.interpreter import bounds
from dllint.interpreter.assumptions import Assumptions
from dllint.interpreter.imports import Imports
from dllint.interpreter.libraries import Libraries
from dllint.interpreter.provenance import made_under
from dllint.interpreter.values import (
    ABSENT,
    FALSE,
    NO_TAGS,
    TRUE,
    Access,
    Atom,
    Chosen,
    Class,
    Const,
    Frame,
    Gap,
    Holder,
    ModuleValue,
    Obj,
    Site,
    Step,
    StepKind,
    Value,
    join,
    join_branches,
    tags_of,
)
from dllint.project.span import Span
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

# These spare the calls of constructors written in Python.
_allocate, _tuple = object.__new__, tuple.__new__

RAISES = "<raises>"

HolderType = TypeVar("HolderType", bound=Holder)
Changes = dict[tuple[Holder, Hashable], Value]


class Flow(int):
    """How a statement ends, the least final first. It is no Enum, whose members are slow to look up."""

    NEXT: ClassVar[Flow]
    CONTINUE: ClassVar[Flow]
    BREAK: ClassVar[Flow]
    RETURN: ClassVar[Flow]
    RAISE: ClassVar[Flow]
    QUIT: ClassVar[Flow]


Flow.NEXT, Flow.CONTINUE, Flow.BREAK, Flow.RETURN, Flow.RAISE, Flow.QUIT = map(Flow, range(6))


class Departure(NamedTuple):
    """A path that has left early, and the values that it saw in the places which differ on the path that goes on."""

    flow: Flow
    time: int
    state: Changes


class Raised(NamedTuple):
    exception: Value
    site: Site
    path: Step


class Network(NamedTuple):
    """One that is being built."""

    site: Site
    # What `steps_left` is when its allowance is spent.
    ends_at: int


@dataclass
class Recursion:
    # What each of its inner calls was given, and how many were given the same as an earlier one.
    met: set[Hashable] = field(default_factory=set)
    revisits: int = 0


class Trace(NamedTuple):
    reads: list[Access]
    changes: list[Access]
    raised: list[Raised]
    functions: set[Site]


class Machine:
    def __init__(self, codebase: Codebase, imports: Imports, libraries: Libraries, file: str) -> None:
        self.codebase, self.imports, self.libraries = codebase, imports, libraries
        self.entry = file
        self.modules: dict[str, ModuleValue] = {}
        self.main: ModuleValue | None = None
        self.imported_modules: set[str] = set()
        # What a string in a config has chosen, and has not yet been called.
        self.named_by: dict[Atom, Const] = {}
        # Whether code has asked a config for a key that it lacks.
        self.has_missed_key = False
        # Those that execution went past all the same.
        self.failed_assertions: list[Step] = []
        # The same for a key, an item or an argument that is sure to be missing. See `note_error`.
        self.errors: list[Step] = []
        # The undecided branches in which the main process stops with an error.
        self.refusals: list[Step] = []
        # The project's files whose content the run depends on.
        self.files_read: set[str] = set()
        # The places whose 0 is taken to be a positive number. See `zeros`.
        self.raised_zeros: frozenset[Span] = frozenset()
        self.frame: Frame = ModuleValue(file, None)
        self.statement: n.Node = n.Node(0, 0)
        self.clock = 1
        self.path = Step(None, "import", Site(file, self.statement), 0)
        # While a library's model runs: the user's call that led there, which stands for every place in the model.
        self.user_site = self.path.site
        # Where the latest `yield` was.
        self.yielded_at = self.path
        # For each `with` statement that waits for its generator to yield. See `managers`.
        self.at_yield: list[Callable[[Value], None]] = []
        self.limit, self.steps_left = bounds.STEPS, bounds.STEPS.most
        self.copied_steps = self.import_calls = 0
        self._import_steps_left = bounds.IMPORT_STEPS.most
        # See `effort`.
        self.network: Network | None = None
        self.fruitless_steps = 0
        # Where a limit stopped the analysis.
        self.stops: list[Gap] = []
        # The calls that are running, and the nodes of other work that must not go round for ever.
        self.calls: list[Frame] = []
        self.active: list[n.Node] = []
        # By their outermost calls. See `recursion`.
        self.recursions: defaultdict[Frame, Recursion] = defaultdict(Recursion)
        self.visited: set[Site] = set()
        self.classes: list[Class] = []
        self.raised: list[Raised] = []
        # In a copied process: what a bare `raise` would raise again.
        self.handling: Callable[[], Value] = tuple
        self.changes: list[Access] = []
        # Reads are recorded in a copied process, and otherwise only for these keys.
        self.watched: set[Hashable] = set()
        self.reads: list[Access] = []
        # While a copy of the process runs, the time at which it was made.
        self.copied_at = 0
        self.assumptions = Assumptions()
        self.departures: list[Departure] = []
        self._undo: Changes = {}
        self._mark = 0
        # While a module is imported: what that has made.
        self._made: list[Holder] | None = None

    def stop(self, limit: bounds.Limit, site: Site, *sources: Value) -> Value:
        """What stands for work that a limit forbids."""
        if all(earlier.limit != limit for earlier in self.stops):
            self.stops.append(Gap.at(limit, site))
        return self.left_out(limit, site, *sources)

    def left_out(self, limit: bounds.Limit, site: Site, *sources: Value) -> Value:
        """The same for work that matters only if its result reaches workers."""
        made = self.obj("unknown", None, tags_of(*sources))
        made.gap = Gap.at(limit, site)
        return (made,)

    def site(self, node: n.Node) -> Site:
        module = self.frame.module
        if module.is_model:
            return self.user_site
        # Facts hold hundreds of thousands of sites, and few are distinct.
        site = module.sites.get(node)
        if site is None:
            site = module.sites[node] = _tuple(Site, (module.file, node))
        return site

    def tick(self) -> int:
        self.clock += 1
        return self.clock

    def step(self, kind: StepKind, site: Site) -> Step:
        self.clock += 1
        return Step(self.path, kind, site, self.clock)

    @contextmanager
    def inside(self, step: Step) -> Iterator[None]:
        outer, self.path = self.path, step
        try:
            yield
        finally:
            self.path = outer

    def new(self, holder: HolderType) -> HolderType:
        holder.born, holder.path = self.clock, self.path
        if self._made is not None:
            self._made.append(holder)
        return holder

    def obj(self, kind: str, site: Site | None = None, tags: Iterable[Hashable] = ()) -> Obj:
        made = _allocate(Obj)
        made.fields, made.kind, made.tags = {}, kind, frozenset(tags) if tags else NO_TAGS
        made.cls, made.born, made.path = None, self.clock, self.path
        made.site = site
        if self._made is not None:
            self._made.append(made)
        return made

    def unknown(self, *sources: Value, kind: str = "unknown") -> Value:
        """A value of which we know only what it was computed from. It takes its reason from those."""
        made = self.obj(kind, None, tags_of(*sources) if sources else ())
        made.sources = sources
        return (made,)

    def gap(self, reason: str, site: Site, *sources: Value) -> Value:
        """An unknown value with a reason of its own, which is a clause that users read."""
        made = self.obj("unknown", None, tags_of(*sources))
        made.gap = Gap(reason, site)
        return (made,)

    def raising(self, site: Site) -> Value:
        """The result of a call that is sure to raise. Assigning it ends the path."""
        made = self.obj("unknown")
        made.gap, made.name = Gap("the call raises an exception", site), RAISES
        return (made,)

    def note_error(self, site: Site) -> None:
        """Python would raise here. Execution goes on, since it is as likely that we have missed something."""
        if not self.copied_at and not self.path.within("try"):
            self.errors.append(Step(self.path, "statement", site, self.clock))

    def member(self, parent: Obj, name: Hashable) -> Value:
        if parent.members is None:
            parent.members = {}
        if name not in parent.members:
            member = self.obj("unknown", None, parent.tags)
            member.parent, member.name, member.born = parent, str(name), parent.born
            parent.members[name] = (member,)
        return parent.members[name]

    def store(self, holder: Holder, key: Hashable, value: Value) -> None:
        """Set a field, or unset it where the value is empty."""
        if len(value) > bounds.VALUES_PER_STEP:
            self.steps_left -= len(value) // bounds.VALUES_PER_STEP
        if holder.born < self._mark and (holder, key) not in self._undo:
            self._undo[holder, key] = holder.fields.get(key, ())
        if self.departures and (old := holder.fields.get(key)):
            for _, time, state in self.departures:
                if holder.born < time:
                    state.setdefault((holder, key), old)
        if holder.stands_for_many:
            holder.fields[key] = join(
                [holder.fields.get(key, () if isinstance(key, Atom) else (ABSENT,)), value or (ABSENT,)]
            )
        elif value:
            holder.fields[key] = value
        else:
            holder.fields.pop(key, None)

    def record(
        self,
        kind: Literal["write", "add", "remove", "reorder"],
        holder: Holder,
        key: Hashable,
        value: Value,
        site: Site | None = None,
        index: Value = (),
    ) -> None:
        """Note that the user's code changed a field or item."""
        site = site or self.site(self.statement)
        access = Access(kind, holder, key, value, site, self.path, self.clock + 1, index)
        if self._made is None:
            self.clock += 1
            self.changes.append(access)
        else:
            access.time = 0
        if type(holder.writes) is not dict:
            holder.writes = {key: [access]}
        elif key in holder.writes:
            holder.writes[key].append(access)
        else:
            holder.writes[key] = [access]

    def write(self, holder: Holder, key: Hashable, value: Value) -> None:
        self.store(holder, key, value)
        self.record("write", holder, key, value)

    def note_read(self, holder: Holder, key: Hashable, value: Value, node: n.Node) -> None:
        if holder.born < self.copied_at or key in self.watched:
            self.reads.append(Access("read", holder, key, value, self.site(node), self.path, self.clock))

    def note_survey(self, value: Value, site: Site) -> None:
        """In a copied process."""
        for it in value:
            if type(it) is Obj and it.born < self.copied_at and it.kind in ("list", "set", "dict"):
                self.reads.append(Access("survey", it, None, (), site, self.path, self.clock))

    def note_selecting(self, site: Site, *values: Value, among: Value = ()) -> None:
        if self.copied_at and (tags := tags_of(*values)):
            self.libraries.selecting(tags, site, among)

    def picked(self, container: Obj, index: Value, items: Value, site: Site) -> Value:
        """Items taken from a container. They carry its tags and the index's, and in a copied process its identity."""
        tags = container.tags | tags_of(index)
        self.steps_left -= len(items) // bounds.VALUES_PER_STEP
        if self.copied_at and container.tags and index and isinstance(index[0], Const):
            self.reads.append(Access("field", container, None, items, site, self.path, self.clock, index))
            if isinstance(index[0].value, str) and any(isinstance(tag, Obj) for tag in tags):
                tags |= {index[0]}
        if container.born < self.copied_at:
            self.reads.append(Access("pick", container, None, items, site, self.path, self.clock, index))
            if index and not isinstance(index[0], Const):
                tags |= {container}
        if not tags:
            return items
        return (self._tagged(items[0], tags),) if len(items) == 1 else tuple([self._tagged(it, tags) for it in items])

    def _tagged(self, atom: Atom, tags: frozenset[Hashable]) -> Atom:
        if isinstance(atom, Const) and atom.value is not None:
            chosen = self.obj("str" if isinstance(atom.value, str) else "number", None, tags)
            chosen.sources = ((atom,),)
            return chosen
        if not isinstance(atom, Obj) or atom.cls or atom.draw or tags <= atom.tags:
            return atom
        if atom.args is not None and atom.origin is None and atom.kind != "unknown":
            return atom  # a handle or a generator keeps its identity
        return atom.with_tags(tags)

    def trial(self, action: Callable[[], Flow]) -> tuple[Flow, Changes]:
        """Run the action and undo it. Gives what it changed in holders that were there before."""
        outer_undo, outer_mark = self._undo, self._mark
        self.clock += 1
        undo: Changes = {}
        self._undo, self._mark = undo, self.clock
        try:
            flow, changes = action(), {}
            for place in undo:
                changes[place] = place[0].fields.get(place[1], ())
            return flow, changes
        finally:
            for (holder, key), old in reversed(undo.items()) if undo else ():
                if old:
                    holder.fields[key] = old
                else:
                    holder.fields.pop(key, None)
            self._undo, self._mark = outer_undo, outer_mark

    def alternatives(self, actions: Iterable[Callable[[], Flow] | None]) -> Flow:
        """Run actions of which exactly one happens, and keep all that any of them may leave behind.

        None is an action that does nothing.
        """
        ends = []
        for action in actions:
            ends.append((Flow.NEXT, {}) if action is None else self.trial(action))
        return self._merge(ends)

    def for_any(self, items: Value, body: Callable[[], Flow]) -> None:
        """Run a loop's body for any of a container's items. Where there is no round, there is no item to differ."""
        flow, changes = self.trial(body)
        owners = {it for it in items if type(it) is Obj and it.cls} if flow is Flow.NEXT else ()
        skipped = {place: value for place, value in changes.items() if place[0] in owners} if owners else {}
        self._merge([(flow, changes), (Flow.NEXT, skipped)])

    def _merge(self, ends: list[tuple[Flow, Changes]]) -> Flow:
        outcomes = []
        going_on = Flow.QUIT
        for outcome in ends:
            if outcome[0] < Flow.RAISE:
                outcomes.append(outcome)
            if outcome[0] < going_on:
                going_on = outcome[0]
        if len(outcomes) == 1:
            for (holder, key), value in outcomes[0][1].items():
                if value != (old := holder.fields.get(key, ())) or type(old) is Chosen:
                    self.store(holder, key, value)
            return going_on
        before: Changes = {}
        for _, changes in outcomes:
            for place in changes:
                before[place] = place[0].fields.get(place[1], ())
        kept = []
        for flow, changes in outcomes:
            if flow is going_on:
                kept.append(changes)
            else:
                self.departures.append(Departure(flow, self.tick(), before | changes))
        for place, old in before.items():
            values = []
            for changes in kept:
                values.append(changes[place] if place in changes else self._left_by(changes, old))
            self._store_any(place[0], place[1], values, kept)
        return going_on

    def _outcomes_in(self, branch: Changes) -> dict[Hashable, Value]:
        known = ((key, value) for (holder, key), value in branch.items() if holder is self.assumptions)
        return {key: it for key, it in known if type(key) is tuple and type(key[0]) is Obj and it in (TRUE, FALSE)}

    def _left_by(self, branch: Changes, old: Value) -> Value:
        """Of a place that the branch does not change, the alternatives that its own tests do not rule out."""
        if not 1 < len(old) <= bounds.MOST_ALIKE:
            return old

        def is_refuted(subject: Hashable, holds: bool) -> bool:
            return branch.get((self.assumptions, (subject, "true"))) == (FALSE if holds else TRUE)

        left = tuple(atom for atom in old if not any(is_refuted(*it) for it in made_under(atom)))
        return left if 0 < len(left) < len(old) else old

    def rejoin(self, since: int, flow: Flow) -> None:
        """Take in the states of the paths that have left in this way since that time."""
        back = [it for it in self.departures if it.time > since and it.flow is flow]
        if back:
            self.departures = [it for it in self.departures if it.time <= since or it.flow is not flow]
            for departure in back:
                self.take_in(departure.state)

    def take_in(self, state: Changes) -> None:
        for (holder, key), value in state.items():
            self._store_any(holder, key, [holder.fields.get(key, ()), value])

    @contextmanager
    def noting_overwritten(self) -> Iterator[Changes]:
        """Gives the values from before, of all that the code overwrites."""
        departure = Departure(Flow.RAISE, self.tick(), {})
        self.departures.append(departure)
        try:
            yield departure.state
        finally:
            self.departures = [it for it in self.departures if it is not departure]

    def _store_any(self, holder: Holder, key: Hashable, values: list[Value], branches: Sequence[Changes] = ()) -> None:
        merged = values[0]
        if values.count(merged) != len(values):
            if holder is self.assumptions:
                merged = ()
            else:
                merged = join_branches(values if all(values) or isinstance(holder, Frame) else [*values, (ABSENT,)])
                if branches and Chosen.may_be(merged):
                    merged = Chosen.among(merged, zip(values, map(self._outcomes_in, branches), strict=True))
        elif type(merged) is Chosen and not all(value is merged for value in values):
            merged = (*merged,)  # the same alternatives, for other reasons
        if merged != (old := holder.fields.get(key, ())) or (type(old) is Chosen and merged is not old):
            self.store(holder, key, merged)

    @contextmanager
    def importing(self, module: ModuleValue, path: Step) -> Iterator[None]:
        """Run a module's own code as if before all else: no branch undoes it. Imports share an allowance of steps."""
        place = self.frame, self.path, self.statement, self.calls, self.active, self.copied_at, self.watched
        history = self._undo, self._mark, self._made, self.limit, self.departures
        is_outermost, steps_left = self.limit is not bounds.IMPORT_STEPS, self.steps_left
        made: list[Holder] = []
        self.departures, network, self.network = [], self.network, None
        self.frame, self.path, self.calls, self.active, self.copied_at, self.watched = module, path, [], [], 0, set()
        self._undo, self._mark, self._made, self.limit = {}, 0, made, bounds.IMPORT_STEPS
        self.steps_left = self._import_steps_left if is_outermost else steps_left
        try:
            yield
        finally:
            self.frame, self.path, self.statement, self.calls, self.active, self.copied_at, self.watched = place
            self._undo, self._mark, self._made, self.limit, self.departures = history
            self.network = network
            if is_outermost:
                self._import_steps_left, self.steps_left = self.steps_left, steps_left
            for holder in made:
                holder.born = 0

    @contextmanager
    def copied(self, limit: bounds.Limit) -> Iterator[Trace]:
        """Run code as a copy of this process would. Undoing it is for `trial`."""
        trace = Trace([], [], [], set())
        logs = self.reads, self.changes, self.raised, self.visited
        state = self.copied_at, self.calls, self.active, self.limit, self.steps_left, self._made
        self.reads, self.changes, self.raised, self.visited = trace
        self.copied_at, self.calls, self.active, self._made = self.tick(), [], [], None
        self.limit, self.steps_left, departures, self.departures = limit, limit.most, self.departures, []
        network, self.network = self.network, None
        try:
            yield trace
        finally:
            self.copied_steps += limit.most - self.steps_left
            self.reads, self.changes, self.raised, self.visited = logs
            self.copied_at, self.calls, self.active, self.limit, self.steps_left, self._made = state
            self.departures, self.network = departures, network
            self.visited |= trace.functions
