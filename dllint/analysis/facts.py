"""What one run of the analysis saw."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dllint.analysis.tables.frameworks import Factory
from dllint.interpreter.machine import Machine, Raised
from dllint.interpreter.values import Access, Atom, Holder, Obj, Site, Step, Value, objects
from dllint.project.hazard import Hazard, Hop, Rewrite, Severity
from dllint.project.span import Span

PICKLING = ("spawn", "forkserver")

# Tags, which say what a value was computed from.
INDEX = "sample index"
CONTENT = "sample content"
WORKER_ID = "worker id"
WORKER_COUNT = "worker count"
WORKER_SEED = "worker seed"
RANDOM = "random"

EventKind = Literal[
    "start",  # a loader is iterated
    "launch",  # other processes start
    "set-epoch",
    "draw",
    "seed",
    "open",  # a file is opened or read by its path
    "read",  # through a handle
    "cuda",
    "identify",  # code asks which process or worker it is in
    "divide",  # the worker's id decides which items it takes
    "foreign",  # something that we cannot see is iterated
    "strategy",
    "text",  # a string method is called on data
]


class Event(NamedTuple):
    kind: EventKind
    site: Site
    path: Step
    time: int
    subject: Obj | None
    name: str
    value: Value
    start_methods: tuple[str, ...] = ()


class Count(NamedTuple):
    """A worker count. One that is not known to be zero means that there are workers."""

    may_be_positive: bool
    may_be_several: bool
    # The flag, parameter or config value through which users can make it zero.
    setting: Obj | None
    zero_by_default: bool
    usual: int | None
    # Whether the code has branched on it.
    tested: bool

    @property
    def flag(self) -> str:
        """The command-line flag or environment variable that sets it, if one does."""
        return self.setting.name if self.setting is not None and self.setting.name.startswith(("-", "$")) else ""


@dataclass(eq=False)
class Sent:
    """Something that workers are given, reached from `dataset`, `collate_fn` or `worker_init_fn`."""

    atom: Atom
    loader: Loader
    via: Sent | None
    key: Hashable
    write: Access | None
    # False where a pickle hook leaves it out, so that only forked workers have it.
    pickled: bool
    guessed: bool

    @property
    def holder(self) -> Holder | None:
        return self.via.atom if self.via is not None and isinstance(self.via.atom, Holder) else None

    def inwards(self) -> Iterator[Sent]:
        """This and each thing that holds it, up to the loader's argument."""
        sent: Sent | None = self
        while sent is not None:
            yield sent
            sent = sent.via

    @property
    def attribute(self) -> Sent | None:
        """The nearest attribute of an instance of the user's that holds it."""
        return next((sent for sent in self.inwards() if isinstance(sent.holder, Obj) and sent.holder.cls), None)


class Stream(NamedTuple):
    """An iterable dataset, and the times between which a worker iterated it."""

    dataset: Obj
    began: int
    ended: int


@dataclass(eq=False)
class Work:
    """What a worker does for one batch."""

    began: int
    reads: list[Access]
    changes: list[Access]
    raised: list[Raised]
    functions: set[Site]
    initialised: int = 0
    collating: int = 0
    events: list[Event] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    loaders: dict[Obj, Loader] = field(default_factory=dict)
    samples: Value = ()
    batch: Value = ()
    complete: bool = True
    # Only the batch is filled in, from a loader like this one in an earlier run.
    borrowed: bool = False

    def take_fetching_from(self, other: Work) -> None:
        """Goes on from where the other began to collate."""
        self.began, self.initialised, self.samples = other.began, other.initialised, other.samples
        self.reads += [read for read in other.reads if read.time < other.collating]
        self.changes += [change for change in other.changes if change.time < other.collating]
        self.raised += [raised for raised in other.raised if raised.path.time < other.collating]
        self.events += [event for event in other.events if event.time < other.collating]
        self.functions |= other.functions
        self.streams += other.streams
        self.loaders |= other.loaders

    def stream_at(self, time: int) -> Stream | None:
        return next((stream for stream in self.streams if stream.began < time < stream.ended), None)

    def seen(self, *kinds: EventKind) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]


@dataclass(eq=False)
class Loader:
    run: Run
    obj: Obj
    factory: Factory
    label: str
    site: Site
    path: Step
    time: int
    # The arguments that were given, by torch's names. ABSENT marks one that is given on some paths only.
    given: dict[str, Value]
    count: Count
    # No loader was seen: we only expect there to be one, or expect it to have workers.
    inferred: bool = False
    # A framework iterates it, and calls `set_epoch`.
    managed: bool = False
    start_methods: tuple[str, ...] = ()
    starts: list[Event] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    work: Work | None = None

    @property
    def severity(self) -> Severity:
        return "warning" if self.inferred else "error"

    @property
    def pickling_methods(self) -> tuple[str, ...]:
        return tuple(method for method in self.start_methods if method in PICKLING)

    def hazard(
        self,
        span: Span,
        message: str,
        remedy: str,
        start_methods: tuple[str, ...],
        route: tuple[Hop, ...],
        fix: Callable[[], Rewrite] | None = None,
        *,
        certain: bool = True,
    ) -> Hazard:
        """A finding about this loader's workers. One that is not certain is a warning."""
        severity = self.severity if certain else "warning"
        return Hazard(span, message, severity, remedy, start_methods, route, self.note if route else "", fix)

    @property
    def has_unseen_init(self) -> bool:
        """Whether it is given a `worker_init_fn` that we cannot look into."""
        given = self.run.machine.force(self.obj.fields.get("worker_init_fn", ()))
        return any(not found.default for found in objects(given, "unknown", "option"))

    @property
    def hop(self) -> Hop:
        return Hop(self.label, self.site.span)

    @property
    def note(self) -> str:
        if self.inferred:
            return "if it has workers"
        return self.count.flag and f"with {self.count.flag}"


# The shapes of what is sent to a worker, by the shape of its holder and its key there.
Held = dict[tuple[Hashable, Hashable], set[Hashable]]


class Simulated(NamedTuple):
    """A loader whose worker has been run, by the shapes of what it was sent."""

    loader: Loader
    work: Work
    held: Held
    # What the path had shown about unknown values.
    known: dict[Hashable, Value]


# What a call gave: something that we follow, what it measured by iterating a loader, or any other value.
Outcome = Literal["tracked", "measures", "value"]


class Call(NamedTuple):
    """A call that has been made."""

    time: int
    start_methods: frozenset[str]
    outcome: Outcome


@dataclass(eq=False)
class Run:
    """One abstract execution: of a script, of a definition whose callers are not known, or of a lone dataset class."""

    file: str
    kind: Literal["script", "definition", "dataset"]
    machine: Machine = field(init=False)
    loaders: list[Loader] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    instances: list[Obj] = field(default_factory=list)
    # The classes whose instances were given to a loader, with or without workers.
    loaded_classes: set[Site] = field(default_factory=set)
    has_unknown_dataset: bool = False
    # Work that later runs need not repeat (see `repeats`), and the earlier runs whose work this one has not repeated.
    simulated: dict[Hashable, list[Simulated]] = field(default_factory=dict)
    calls: dict[Hashable, list[Call]] = field(default_factory=dict)
    uneventful: dict[Site, tuple[str, ...]] = field(default_factory=dict)
    lenders: set[Run] = field(default_factory=set)
    # The names that its workers read from what importing had made.
    read_by_workers: set[Hashable] = field(default_factory=set)

    def seen(self, *kinds: EventKind) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]

    def text(self, site: Site) -> str:
        return self.machine.codebase.code(site.file, site.node.start, site.node.end)
