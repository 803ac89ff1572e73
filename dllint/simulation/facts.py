"""What one run of the analysis saw. A run seals its facts as it ends, and nothing runs or changes after that."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import FrozenInstanceError, dataclass, field, replace
from typing import Literal, NamedTuple

from dllint.configs.catalogue import Catalogue
from dllint.interpreter.assumptions import Assumptions
from dllint.interpreter.machine import Raised, Trace
from dllint.interpreter.values import (
    Access,
    Atom,
    Class,
    Const,
    Gap,
    Holder,
    Obj,
    Site,
    Step,
    Value,
    objects,
    with_defaults,
)
from dllint.project.hazard import Hazard, Hop, Rewrite, Severity
from dllint.project.settings import Settings
from dllint.project.span import Span
from dllint.project.versions import Version
from dllint.simulation.knowledge import Factory, Handle
from dllint.simulation.systems import System
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

PICKLING = ("spawn", "forkserver")

# Tags, which say what a value was computed from.
INDEX = "sample index"
CONTENT = "sample content"
WORKER_ID = "worker id"
WORKER_COUNT = "worker count"
RANK = "rank"
RANK_COUNT = "number of ranks"
WORKER_SEED = "worker seed"
RANDOM = "random"
SECONDS = "the clock's whole seconds"
SHARED = "shared memory"
DEVICE = "a tensor's device"
PROCESS = "the process's identity"
SYSTEM = "the platform or the version of Python"
GLOBAL_STATE = "a global generator, which torch reseeds unless it is pickled"
BATCH = "a batch's content"

# The name of a choice of start method that raises if there has been one already.
ONLY_ONCE = "only once"
# The name of a use of CUDA by `default_collate`. Its site is where CUDA became the default device.
COLLATING = "collating"
# The name of a seeding by a function that has no model.
UNKNOWN_STREAM = "?"

EventKind = Literal[
    "start",  # a loader is iterated
    "batch",  # the parent takes one from a loader
    "optimise",  # a model learns: gradients are computed, cleared or applied
    "train",  # a framework's own loop learns from a loader
    "infer",  # gradients are turned off
    "pretrained",  # the weights of a language model are loaded
    "launch",  # other processes start
    "task",  # a function is run in one of them
    "progress-bar",  # one is wrapped around a loader
    "set-epoch",
    "draw",
    "seed",
    "look-up",  # a worker takes an item of what it has drawn, by the sample's index
    "draw-indices",  # a sampler of the project's goes through one of torch's
    "reseed-transforms",  # a library reseeds all that it can reach from the dataset
    "keep-state",  # a global generator's state is saved, to be put back later
    "open",  # a file is opened or read by its path
    "read",  # through a handle
    "cuda",
    "fork-unsafe",  # a library's threads or connection are used
    "disconnect",
    "identify",  # code asks which process or worker it is in
    "divide",  # the worker's id decides which items it takes
    "divide-again",  # of items that are already only its share
    "resample",  # a library gives each worker items of its own choosing
    "take-turn",  # a value in shared memory decides that
    "count-workers",  # their number decides something
    "foreign",  # something that we cannot see is iterated
    "strategy",
    "start-method",  # the program sets it
    "set-up",  # a library's state for the whole process is made, such as the process group
    "ask-set-up",  # a worker asks whether it is there
    "use-set-up",  # a worker relies on it
    "divide-by-rank",  # the rank and the number of ranks decide which items a worker takes
    "read-variable",  # of the environment, in a worker
    "set-variable",  # of the environment, in the main process
    "unseen",  # a worker calls or indexes something unknown
    "use",  # a method or attribute of data is used
    "use-handle",  # a method of a handle is called. This and the next five are noted only in the main process
    "read-file",
    "write-file",
    "remove-file",
    "change-folder",
    "copy",
    "as-tensor",  # a part of a batch is used as only a tensor can be
]
# Why pickle cannot make an instance again: what its `__getattr__` does, or the constructor that refuses the call.
Trap = Literal["recursing", "answering", "yielding", "__new__", "__init__"]


class Sealable:
    """A record that is filled in during a run."""

    def __setattr__(self, name: str, value: object) -> None:
        if "is_sealed" in self.__dict__:
            raise FrozenInstanceError(f"cannot assign to {name!r}, since the run has ended")
        self.__dict__[name] = value

    def seal(self) -> None:
        for name, value in self.__dict__.items():
            if isinstance(value, list | set):
                self.__dict__[name] = tuple(value) if isinstance(value, list) else frozenset(value)
        self.__dict__["is_sealed"] = True


class Event(NamedTuple):
    kind: EventKind
    site: Site
    path: Step
    time: int
    subject: Obj | None
    name: str
    value: Value
    start_methods: tuple[str, ...] = ()
    start_method_chosen: bool = False


class EventLog(Sealable):
    """Once it is sealed, it keeps each answer."""

    events: list[Event]
    _by_kinds: dict[tuple[EventKind, ...], Sequence[Event]]

    def seen(self, *kinds: EventKind) -> Sequence[Event]:
        if kinds in self._by_kinds:
            return self._by_kinds[kinds]
        found = [event for event in self.events if event.kind in kinds]
        if "is_sealed" in self.__dict__:
            self._by_kinds[kinds] = found
        return found


class Way(NamedTuple):
    """One answer to a question such as which config a script is given."""

    key: Hashable
    # What it brings: the words of a command line, and config files.
    text: str = ""
    files: tuple[str, ...] = ()
    # Nothing says that the script is ever given it, so it counts only if it fits.
    is_guess: bool = False


class Offer(NamedTuple):
    """The answers that a run could have taken."""

    ways: Callable[[Catalogue], list[Way]]
    # The one that a run takes unless it is told another. Without one, it goes on with an unknown value.
    taken: Way | None
    # Another way is worth a run only if it names something new, however few there are.
    needs_news: bool = False
    # Another way is worth a run only if this one left a loader without workers, or with something unknown.
    only_for_gaps: bool = False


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
    # The project pins it to 0, and it is taken to be positive because the user asked what would then fail.
    assumed: bool = False
    # The program has divided by it, so it gets this far only with workers.
    is_divisor: bool = False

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
    # What it is, where it is a library's object that cannot be pickled.
    obstacle: Handle | None = None
    trap: Trap | None = None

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
    def owner(self) -> Class | None:
        """The user's class that has it as an attribute. An item of a subclass of dict or list is no attribute."""
        cls = self.holder.cls if isinstance(self.holder, Obj) and isinstance(self.key, str) else None
        return None if cls and cls.is_mapping and (self.write is None or self.write.index) else cls

    @property
    def attribute(self) -> Sent | None:
        """The nearest attribute of an instance of the user's that holds it."""
        return next((sent for sent in self.inwards() if sent.owner), None)


class Stream(NamedTuple):
    """An iterable dataset, and the times between which a worker iterated it."""

    dataset: Obj
    began: int
    ended: int
    items: Value


@dataclass(eq=False)
class Work(EventLog):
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
    # All that the batch holds, which is pickled on its way to the parent under every start method.
    returned: list[Sent] = field(default_factory=list)
    complete: bool = True
    # The number of samples, where the code spells it out.
    length: int | None = None
    _by_kinds: dict[tuple[EventKind, ...], Sequence[Event]] = field(default_factory=dict)

    def stream_at(self, time: int) -> Stream | None:
        return next((stream for stream in self.streams if stream.began < time < stream.ended), None)


@dataclass(eq=False)
class Loader(Sealable):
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
    # A framework iterates it, or wraps it.
    managed: bool = False
    # That framework calls `set_epoch` before each pass.
    is_told_epochs: bool = False
    start_methods: tuple[str, ...] = ()
    # Whether the code picks them, so that the platform's default plays no part.
    start_method_chosen: bool = False
    starts: list[Event] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    # What is sent and is not known, which `sent` leaves out.
    unknowns: list[Sent] = field(default_factory=list)
    work: Work | None = None
    # What the project's hooks do as a worker unpickles what is sent, where there are any.
    unpickling: Trace | None = None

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
        route = (*route[:-1], *self.count_hops, *route[-1:], *self.caller_hops) if route else ()
        hazard = Hazard(span, message, severity, remedy, start_methods, route, self.note if route else "", fix)
        hazard = replace(hazard, loader=self.site.span, has_no_workers_by_default=self.count.zero_by_default)
        return self.run.placed(replace(hazard, start_method_chosen=self.start_method_chosen))

    @property
    def count_hops(self) -> list[Hop]:
        """The config or launch file that gives it its workers."""
        counts = (it for it in with_defaults(self.given["num_workers"]) if isinstance(it, Const) and it.value)
        return [Hop(f"num_workers={count.value}", count.site.span) for count in counts if count.site][:1]

    @property
    def has_unseen_init(self) -> bool:
        """Whether it is given a `worker_init_fn` that we cannot look into."""
        given = self.obj.fields.get("worker_init_fn", ())
        return any(not found.default for found in objects(given, "unknown", "option"))

    @property
    def hop(self) -> Hop:
        """For a subclass, where it is made, and not where it calls its base."""
        return Hop(self.label, (self.obj.site if self.obj.cls and self.obj.site else self.site).span)

    @property
    def caller_hops(self) -> list[Hop]:
        """The call that sets its workers, where the call that builds it only hands keywords on."""
        call = self.site.node
        for step in (it for it in self.path.outwards(until=("import",)) if it.function):
            if not _hands_keywords_on(call):
                break
            call = step.site.node
            if _sets_workers(call) and step.function and step.site.span != self.hop.span:
                owner = step.function.owner if step.function.name == "__init__" else None
                return [Hop((owner or step.function).name, step.site.span)]
        return []

    @property
    def note(self) -> str:
        if self.inferred:
            return "if it has workers"
        if self.count.assumed:
            return "once it has workers"
        return self.count.flag and f"with {self.count.flag}"


def _sets_workers(call: n.Node) -> bool:
    return isinstance(call, n.Call) and any(argument.keyword == "num_workers" for argument in call.args)


def _hands_keywords_on(call: n.Node) -> bool:
    return isinstance(call, n.Call) and any(argument.star == "**" for argument in call.args) and not _sets_workers(call)


@dataclass(eq=False)
class Run(EventLog):
    """One abstract execution: of a script, of a definition whose callers are not known, or of a lone dataset class."""

    file: str
    kind: Literal["script", "definition", "dataset"]
    codebase: Codebase
    loaders: list[Loader] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    instances: list[Obj] = field(default_factory=list)
    # The classes whose instances were given to a loader, with whether any such loader has workers.
    loaded_classes: dict[Site, bool] = field(default_factory=dict)
    has_unknown_dataset: bool = False
    # What the parent changed, and what it read of all that workers change.
    changes: list[Access] = field(default_factory=list)
    reads: list[Access] = field(default_factory=list)
    # The functions that were run.
    visited: set[Site] = field(default_factory=set)
    # The classes that were defined, whichever way the undecided tests of their own modules go.
    sure_classes: set[Site] = field(default_factory=set)
    imported_modules: set[str] = field(default_factory=set)
    # What had been shown about unknown values when it ended.
    assumptions: Assumptions = field(default_factory=Assumptions)
    # Where it went on, although Python would seem to raise.
    failed_assertions: list[Step] = field(default_factory=list)
    errors: list[Step] = field(default_factory=list)
    # When the program itself ended. What comes later is the analysis calling methods that it left unused.
    ended: int = 0
    # Where a limit cut it short.
    stops: list[Gap] = field(default_factory=list)
    # The systems that it stands for, which narrow as the program asks about them.
    systems: tuple[System, ...] = ()
    # Their platforms and versions of Python. Empty where the program never asks which it is on.
    platforms: tuple[str, ...] = ()
    python_versions: tuple[Version, ...] = ()
    # It asked which system it is on, and was left without an answer.
    has_asked_in_vain: bool = False
    # Where it asked which system it is on: how many answers there are. See `World.ask`.
    splits: dict[Hashable, int] = field(default_factory=dict)
    # The questions that it met, such as that of a config file, and the answers that it was told. See `World.choose`.
    offers: dict[Hashable, Offer] = field(default_factory=dict)
    chosen: dict[Hashable, Hashable] = field(default_factory=dict)
    # It was ended at a question that has no default.
    is_waiting: bool = False
    # Whether it looked at the project's configs or launch files, and those that it could not read.
    reads_configs: bool = False
    has_missed_key: bool = False
    unread_configs: list[Gap] = field(default_factory=list)
    files_read: set[str] = field(default_factory=set)
    # Its workers' are counted too. They have an allowance of their own.
    steps: int = 0
    import_calls: int = 0
    has_spent_steps: bool = False
    _by_kinds: dict[tuple[EventKind, ...], Sequence[Event]] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        return self.codebase.project.settings_for(self.file)

    @property
    def open_questions(self) -> list[Hashable]:
        """Those that it went on without an answer to."""
        return [asked for asked, offer in self.offers.items() if offer.taken is None and asked not in self.chosen]

    def changes_since(self, time: int) -> Sequence[Access]:
        return self.changes[bisect_left(self.changes, time, key=lambda change: change.time) :]

    def placed(self, hazard: Hazard) -> Hazard:
        """The hazard, limited to the platforms and versions that this run stands for."""
        return replace(hazard, platforms=self.platforms, python_versions=self.python_versions)

    def seal(self) -> None:
        for loader in self.loaders:
            loader.seal()
            if loader.work is not None:
                loader.work.seal()
        super().seal()
