"""The state that the library models share during one run."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property

from dllint.analysis.facts import Event, EventKind, Loader, Run, Work
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import NONE, Holder, Obj, Site, Value, const, constants, join, objects
from dllint.project.settings import START_METHODS, Settings

_REPEATS_IN_ONE_RUN = 2
_DEFAULT: Value = const("default")


class World:
    def __init__(self, run: Run, settings: Settings, earlier: Sequence[Run]) -> None:
        self.run, self.settings, self.earlier = run, settings, earlier
        # The program's choice of start method, in a holder so that a conditional choice merges with the default.
        self.process = Holder()
        self.process.fields["start method"] = _DEFAULT
        self._assumed = tuple(method for method in START_METHODS if method in settings.start_methods)
        self.loaders: dict[Obj, Loader] = {}
        self.sent: set[Obj] = set()
        # The loader whose worker is being simulated.
        self.simulating: Loader | None = None
        # The names that code under the main guard has set on what importing had made.
        self._set_late: set[Hashable] = set()
        self._changes_seen = 0

    @property
    def work(self) -> Work | None:
        """None in the parent, and while a module is imported or deferred work is done for it."""
        return self.simulating.work if self.simulating and self.run.machine.copied_at else None

    @cached_property
    def m(self) -> Machine:
        return self.run.machine

    def emit(
        self,
        kind: EventKind,
        site: Site,
        subject: Obj | None = None,
        name: str = "",
        value: Value = (),
        start_methods: tuple[str, ...] = (),
    ) -> Event:
        event = Event(kind, site, self.m.path, self.m.tick(), subject, name, value, start_methods)
        (self.run if self.work is None else self.work).events.append(event)
        return event

    def borrows_from(self, lender: Run, times: list[int]) -> bool:
        """Whether work that a run did at these times need not be done again. If so, this run depends on that one."""
        changes, self._changes_seen = self.m.changes[self._changes_seen :], len(self.m.changes)
        self._set_late.update(change.key for change in changes if change.holder.born == 0 and change.path.guarded)
        if not self._set_late.isdisjoint(lender.read_by_workers):
            return False
        if lender is self.run:
            # A second time may show what the first left behind, unless it is in a new process.
            process = self.m.path.within("process")
            return len(times) >= _REPEATS_IN_ONE_RUN or (process is not None and min(times) < process.time)
        self.run.lenders.add(lender)
        return True

    def start_methods(self, context: Value = NONE) -> tuple[str, ...]:
        """Those that may be used, given a `multiprocessing_context`. What the code asks for wins over the settings."""
        if context is NONE and self.process.fields["start method"] is _DEFAULT:
            return self._assumed
        context = join([self.m.force(context or NONE), *(found.default for found in objects(context, "context"))])
        asked: list[object] = [name for name in constants(context) if name in START_METHODS]
        if len(asked) + len(objects(context, "context")) < len(context):
            asked += constants(self.process.fields["start method"])
        assumed = self.settings.start_methods if "default" in asked or not asked else ()
        return tuple(method for method in START_METHODS if method in asked or method in assumed)

    def set_start_method(self, value: Value, *, for_certain: bool) -> None:
        known = 0 < len(constants(value)) == len(value) and all(name in START_METHODS for name in constants(value))
        if for_certain:
            self.process.fields["start method"] = value if known else _DEFAULT
        else:
            self.m.store(self.process, "start method", value if known else _DEFAULT)
