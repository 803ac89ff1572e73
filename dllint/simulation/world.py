"""The state that the library models share during one run."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from dllint.configs.catalogue import Catalogue
from dllint.interpreter.machine import Flow, Machine
from dllint.interpreter.values import NONE, Holder, Obj, Site, Value, const, constants, join, objects
from dllint.project.settings import START_METHODS, Settings
from dllint.simulation import knowledge, systems
from dllint.simulation.facts import SYSTEM, Event, EventKind, Loader, Offer, Run, Work

Answer = TypeVar("Answer", bound=Hashable)
_DEFAULT: Value = const("default")


class WaitingForConfig(Exception):
    """Ends a run, which is then repeated with a config."""


class World:
    m: Machine
    waits_for_config = False
    tells_system = False

    def __init__(self, run: Run, settings: Settings, catalogue: Catalogue) -> None:
        self.run, self.settings, self._catalogue = run, settings, catalogue
        # For each library's model to keep what it needs during this run, under a key of its own.
        self.state: dict[Hashable, Any] = {}
        # The program's choice of start method, in a holder so that a conditional choice merges with the default.
        self.process = Holder()
        self.process.fields["start method"] = _DEFAULT
        run.systems = systems.assumed_by(settings)
        self._assumed = tuple(method for method in START_METHODS if method in settings.start_methods)
        self.loaders: dict[Obj, Loader] = {}
        # The kinds of handle that the program has taught pickle to send.
        self.reduced_kinds: set[str] = set()
        # The functions that a forked process calls before all else.
        self.after_fork: Value = ()
        # The loader whose worker is being simulated.
        self.simulating: Loader | None = None

    @property
    def work(self) -> Work | None:
        """None in the parent, and while a module is imported for a worker."""
        return self.simulating.work if self.simulating and self.m.copied_at else None

    def emit(
        self,
        kind: EventKind,
        site: Site,
        subject: Obj | None = None,
        name: str = "",
        value: Value = (),
        context: Value = (),
    ) -> Event:
        """`context` is the `multiprocessing_context` of an event that starts processes."""
        event = Event(kind, site, self.m.path, self.m.tick(), subject, name, value)
        if context:
            methods, chosen = self.start_methods(context), self.is_start_method_chosen(context)
            event = event._replace(start_methods=methods, start_method_chosen=chosen)
        (self.run if self.work is None else self.work).events.append(event)
        return event

    @property
    def catalogue(self) -> Catalogue:
        self.run.reads_configs = True
        return self._catalogue

    def choose(self, question: Hashable, offer: Offer) -> Hashable:
        """The key of the way that this run takes, such as which config the script is given. None where there is none.

        The run is repeated for other ways of one question at a time, so that those of different questions add up.
        """
        self.run.offers.setdefault(question, offer)
        if (
            self.waits_for_config
            and offer.taken is None
            and question not in self.run.chosen
            and offer.ways(self.catalogue)
        ):
            raise WaitingForConfig
        return self.run.chosen.get(question, offer.taken and offer.taken.key)

    def answer(self, question: Callable[[systems.System], str | bool]) -> Value:
        """The same as a value. Most programs ask for reasons of no interest, so at first it is left unknown."""
        if self.tells_system or len(set(map(question, self.run.systems))) == 1:
            return const(self.ask(question))
        self.run.has_asked_in_vain = True
        return (self.m.obj("unknown", None, [SYSTEM]),)

    def ask(self, question: Callable[[systems.System], Answer]) -> Answer:
        """What the system answers. Where systems differ, this run goes on for those that give one of the answers."""
        groups: dict[Answer, list[systems.System]] = {}
        for system in self.run.systems:
            groups.setdefault(question(system), []).append(system)
        if len(groups) > 1:
            split = systems.Split(tuple(map(tuple, groups.values())))
            self.run.splits.setdefault(split, len(groups))
            self._narrow(split.groups[cast(int, self.run.chosen.get(split, 0))])
        return question(self.run.systems[0])

    def _narrow(self, left: tuple[systems.System, ...]) -> None:
        run, settings, before = self.run, self.settings, self._assumed
        self.run.systems, self._assumed = left, systems.start_methods_of(left)
        platforms, pythons = (tuple(dict.fromkeys(column)) for column in list(zip(*left, strict=True))[:2])
        run.platforms = platforms if platforms != settings.platforms else ()
        run.python_versions = pythons if pythons != settings.python_versions else ()
        # The answer held from the start, so it also covers the workers that have been started already.
        for loader in run.loaders:
            if loader.start_methods == before and not loader.start_method_chosen:
                loader.start_methods = self._assumed

    def default_start_method(self) -> Value:
        """What `get_start_method` gives."""
        chosen = self.process.fields["start method"]
        default = const(self.ask(lambda system: system.start_method)) if _DEFAULT[0] in chosen else ()
        return join([tuple(atom for atom in chosen if atom is not _DEFAULT[0]), default])

    def start_methods(self, context: Value = NONE) -> tuple[str, ...]:
        """Those that may be used, given a `multiprocessing_context`. What the code asks for wins over the settings."""
        if context is NONE and self.process.fields["start method"] is _DEFAULT:
            return self._assumed
        asked = self._asked_for(context)
        assumed = () if self.is_start_method_chosen(context) else self._assumed
        return tuple(method for method in START_METHODS if method in asked or method in assumed)

    def is_start_method_chosen(self, context: Value) -> bool:
        asked = self._asked_for(context)
        return bool(asked) and "default" not in asked

    def _asked_for(self, context: Value) -> list[object]:
        context = join([context or NONE, *(found.default for found in objects(context, "context"))])
        known = (*START_METHODS, *knowledge.OTHER_START_METHODS)
        asked: list[object] = [name for name in constants(context) if name in known]
        if len(asked) + len(objects(context, "context")) < len(context):
            asked += constants(self.process.fields["start method"])
        return asked

    def set_start_method(self, value: Value) -> None:
        known = 0 < len(constants(value)) == len(value) and all(name in START_METHODS for name in constants(value))
        self.m.store(self.process, "start method", value if known else _DEFAULT)
        # `except RuntimeError: pass` around the call is for a second import, and does not undo the choice.
        for handler in (it for it in self.m.departures if it.flow is Flow.RAISE):
            handler.state.pop((self.process, "start method"), None)
