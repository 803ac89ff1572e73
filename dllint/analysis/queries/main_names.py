"""What workers need, and the parent makes or changes only under the main guard."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import parent_writes, pickling, places, sizes
from dllint.configs.launches import Launch
from dllint.interpreter import memoised
from dllint.interpreter.provenance import ancestry, guards
from dllint.interpreter.values import (
    ANY,
    Access,
    Atom,
    Bound,
    Class,
    Const,
    Frame,
    Function,
    Holder,
    ModuleValue,
    Obj,
    Site,
    constants,
    objects,
    only_constant,
)
from dllint.project.hazard import Hop
from dllint.simulation import command_line, sending, workers
from dllint.simulation.facts import Loader, Run, Work
from dllint.simulation.knowledge import LOGGER_MAKERS, key_of
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk


class MainOnly(NamedTuple):
    """Something that workers need, and that only the parent has."""

    loader: Loader
    name: str
    site: Site
    # Whether workers silently see an earlier value, where they would otherwise fail.
    has_default: bool
    route: tuple[Hop, ...]
    # False where attributes are set by computed names, of which this may be none.
    certain: bool = True
    # As worker code spells it, where that says more than the name: `cfg.TRAIN`.
    spelling: str = ""


def main_only_names(program: Program) -> Iterator[MainOnly]:
    for loader, work in program.working():
        if not loader.pickling_methods or loader.run.kind != "script" or loader.run.file.endswith(".ipynb"):
            continue
        for sent in loader.sent:
            definition = pickling.definition_of(sent.atom) if sent.pickled else None
            if definition is None or pickling.lambda_in(definition) or pickling.is_local(definition):
                continue
            if definition.path.guarded and definition.frame.module.file == loader.run.file:
                yield MainOnly(loader, definition.name, definition.site, False, sending.route(sent))
        yield from _WorkerReads(program, loader, work).of_missing_values()


def replaced_defaults_read_by(program: Program, code: Site) -> Iterator[MainOnly]:
    """What the functions in this code would silently miss, once workers can import them."""
    for loader, work in program.working():
        if loader.pickling_methods and any(code.contains(it) for it in work.functions):
            yield from (it for it in _WorkerReads(program, loader, work).of_missing_values(code) if it.has_default)


class _WorkerReads:
    """Goes through a worker's reads in order, since each decides what the objects that it gives are like there."""

    def __init__(self, program: Program, loader: Loader, work: Work) -> None:
        self._program, self._loader, self._work = program, loader, work
        self._sent = {id(found.atom.fields) for found in loader.sent if isinstance(found.atom, Obj)}
        # The sent lambdas and local functions, and what they capture. Once they can be pickled, that goes along.
        self._closures = {found.atom for found in loader.sent if any(_captured_by(found.atom))}
        self._captured = {id(it.fields) for closure in self._closures for it in _captured_by(closure)}
        self._written = {change.place for change in work.changes}
        self._asked = set[Hashable]()
        # The objects that workers cannot reach, since they fail on a name that leads there.
        self._unreachable = set[int]()
        # Those that the parent made on demand, as it would a singleton, so that workers make their own in the same way.
        self._remade = set[int]()

    def of_missing_values(self, inside: Site | None = None) -> Iterator[MainOnly]:
        for read in self._work.reads:
            holder = id(read.holder.fields)
            if holder in self._unreachable:
                self._unreachable.update(_objects_given(read))
            elif holder in self._captured and any(step.function in self._closures for step in read.path.outwards()):
                self._captured.update(_objects_given(read))
            elif holder in self._sent and holder not in self._remade:
                self._remade.difference_update(_objects_given(read))  # by this way, they are the parent's
            elif read.kind == "pick" and (holder, ANY) in self._written:
                self._remade.update(_objects_given(read))
            elif _may_miss_a_write(read, inside) and self._is_new_question(read) and (found := self._judge(read)):
                yield found

    def _is_new_question(self, read: Access) -> bool:
        """Whether it is the first such read of something that the worker does not set for itself."""
        holder, key = id(read.holder.fields), _key_of(read)
        question = (holder, key, read.kind == "survey", *constants(read.index))
        if question in self._asked or (holder, key) in self._written:
            return False
        self._asked.add(question)
        return isinstance(read.holder, Frame) or (read.holder.born < self._work.began and hasattr(read.holder, "path"))

    def _judge(self, read: Access) -> MainOnly | None:
        every = _writes_seen_by(read)
        writes = [write for write in every if write.time < self._work.began]
        if found := self._judge_writes(read, writes):
            return found
        later = [it for it in every if parent_writes.is_for_later_workers(self._loader, it)]
        is_put_back = bool(later) and only_constant(read.value) and constants(later[-1].value) == constants(read.value)
        return self._judge_writes(read, [*writes, *later]) if later and not is_put_back else None

    def _judge_writes(self, read: Access, writes: list[Access]) -> MainOnly | None:
        late = self._only_in_parent(read, writes)
        early = [write for write in writes if write not in late]
        if not late or self._changes_nothing(late, early):
            return None
        stars = read.holder.stars if isinstance(read.holder, ModuleValue) else ()
        is_starred = any(it.scope and read.key in it.scope.bound for it in stars if isinstance(it, ModuleValue))
        has_default = bool(early) or isinstance(read.holder, Obj) or is_starred
        self._unreachable.update(() if has_default else _objects_given(read))
        has_attributes = read.kind == "read" and any(it.holder is not read.holder for it in late)
        certain = any(write.key is not ANY or (write.kind != "write" and not has_attributes) for write in late)
        if not certain and any(isinstance(it, Function | Bound) for it in read.value):
            return None  # a method is not what a setting replaces
        name = _name_of(read.site.node) if _key_of(read) is ANY else str(read.key)
        route = workers.route(self._loader, read.path, read.site)
        return MainOnly(self._loader, name, late[0].site, has_default, route, certain, _spelling(read))

    def _only_in_parent(self, read: Access, writes: list[Access]) -> list[Access]:
        """Those under the guard, unless workers do the same for themselves."""
        holder, work = read.holder, self._work
        is_remade = id(holder.fields) in self._remade or _is_memoised(holder, work)
        self._remade.update(_objects_given(read) if is_remade else ())
        if not isinstance(holder, Frame) and holder.path.guarded and not is_remade:
            return []
        if isinstance(holder, Obj) and (id(holder.fields), ANY) in self._written:
            return []
        late = [write for write in writes if write.path.guarded and not (is_remade and _is_repeated(write, work))]
        if any(places.function_site(write.path) in work.functions for write in late):
            self._remade.update(_objects_given(read))
            return []
        return [] if any(_fills_on_demand(read, it) or self._is_restored(it) for it in late) else late

    def _is_restored(self, write: Access) -> bool:
        """Whether unpickling what is sent sets it again, asks whether it is set, or calls the function that set it."""
        if (hooks := self._loader.unpickling) is None:
            return False
        setters = (step.function.site for step in write.path.outwards(until=("guard",)) if step.function)
        asked = (it for it in hooks.reads if places.is_tested(self._loader.run, it.site))
        is_touched = any(it.place == write.place for it in (*hooks.changes, *asked))
        return is_touched or not hooks.functions.isdisjoint(setters)

    def _changes_nothing(self, late: list[Access], early: list[Access]) -> bool:
        run = self._loader.run
        last = late[-1]
        # A write that always happens replaces those before it, as when a value is put back.
        is_final = last.key is not ANY and not guards(last.path, last.time, late[0].time - 1)
        is_final = is_final and last.path.within("branch") is late[0].path.within("branch")
        is_same = bool(early) and all(_is_same(run, write, early[-1]) for write in ([last] if is_final else late))
        if is_same or (early and _is_read_from_environment(run, early[-1], self._work)):
            return True
        return all(_is_always_passed(self._program, run, write) for write in late)


def _spelling(read: Access) -> str:
    dotted = dotted_name(read.site.node) if isinstance(read.site.node, n.Attribute) else None
    is_of_object = isinstance(read.holder, Obj) and dotted and dotted.endswith(f".{read.key}")
    return dotted if dotted and is_of_object and not dotted.startswith("self.") else ""


def _captured_by(atom: Atom) -> Iterator[Obj]:
    frame = atom.frame if isinstance(atom, Function) and "__wrapped__" not in atom.fields else None
    while frame is not None and frame.function is not None:
        yield from (it for value in frame.fields.values() for it in objects(value))
        frame = frame.parent


def _key_of(read: Access) -> Hashable:
    return read.key if read.kind == "read" else ANY


def _objects_given(read: Access) -> list[int]:
    return [id(obj.fields) for obj in objects(read.value)]


def _may_miss_a_write(read: Access, inside: Site | None) -> bool:
    call = read.path.within("call")
    if inside:
        if not any(it.function and inside.contains(it.function.site) for it in read.path.outwards()):
            return False
    elif call and call.function and call.function.path.guarded and not pickling.is_local(call.function):
        return False  # the function that reads it is the culprit
    # Taking an item by a known key is recorded as a "read" too.
    is_by_known_key = read.kind == "pick" and only_constant(read.index) and not _is_loaded(read.holder)
    return read.kind != "field" and not is_by_known_key


def _is_loaded(holder: Holder) -> bool:
    """Whether it was read from a file, so that its keys are not known."""
    return bool(objects((holder,), "records"))


def _is_memoised(holder: Holder, work: Work) -> bool:
    """Whether it was made for the cache of a function that workers call too."""
    calls = (step.function for step in holder.path.outwards()) if isinstance(holder, Obj) else ()
    return any(it and it.cache and memoised.results(it) and it.site in work.functions for it in calls)


def _is_repeated(write: Access, work: Work) -> bool:
    return any(step.function and step.function.site in work.functions for step in write.path.outwards())


def _writes_seen_by(read: Access) -> list[Access]:
    holder = read.holder
    loose = holder.writes.get(ANY, [])
    if read.kind == "survey":
        # An unknown key may well be one of those that it has already.
        has_items = any(not isinstance(key, Atom) for key in holder.fields)
        return [write for write in loose if write.kind == "add" and not (write.index and has_items)]
    if read.kind == "read":
        found = [*holder.writes.get(read.key, ()), *loose]
    elif key := only_constant(read.index):
        found = [it for it in loose if objects(it.index) or key.value in constants(it.index)]
    else:
        found = [write for writes in holder.writes.values() for write in writes]
    return [write for write in found if write.kind != "remove"]


def _fills_on_demand(read: Access, write: Access) -> bool:
    """Whether worker code names the function that sets it, in a branch that the parent's value kept us out of."""
    setters = {step.function.name for step in write.path.outwards(until=("guard",)) if step.function}
    reader = places.function_site(read.path)
    choices = [node for node in walk([reader.node] if reader else []) if isinstance(node, n.If | n.Try)]
    calls = (node.func for node in walk(choices) if isinstance(node, n.Call))
    return any((dotted_name(called) or "").rpartition(".")[2] in setters for called in calls)


def _is_same(run: Run, late: Access, early: Access) -> bool:
    if isinstance(late.site.node, n.Import | n.ImportFrom):
        return True
    if all(isinstance(it, Obj) and key_of(it.name) in LOGGER_MAKERS for it in (*early.value, *late.value)):
        return True
    is_fixed = all(isinstance(atom, Const | Class | Function) for atom in early.value)
    return is_fixed and (late.value == early.value or (late.value, early.value) in sizes.asserted_equalities(run))


def _is_read_from_environment(run: Run, early: Access, work: Work) -> bool:
    """Whether importing takes the value from a variable that the parent sets under the guard, and workers inherit."""
    handed_on = {f"${it.name}" for it in run.seen("set-variable") if it.path.guarded and it.time < work.began}
    return any(it.kind == "option" and it.name in handed_on for it in ancestry(early.value))


def _is_always_passed(program: Program, run: Run, late: Access) -> bool:
    """Whether it gives a parsed option the value that every launch command does, so that workers parse the same."""
    value = only_constant(late.value)
    if value is None or not objects((late.holder,), "namespace"):
        return False
    wanted = [] if value.value is True else [str(value.value)]

    def passes(launch: Launch) -> bool:
        given = {flag.lstrip("-").replace("-", "_"): words for flag, words in command_line.flags(launch.arguments)}
        return late.key in given and [word.value for word in given[str(late.key)] if word.is_known] == wanted

    launches = program.catalogue.deployment.launches(run.file)
    return bool(launches) and all(map(passes, launches))


def _name_of(taking: n.Node) -> str:
    """Of the container that an expression such as `TABLE[key]` or `TABLE.get(key)` takes an item from."""
    while isinstance(taking, n.Subscript | n.Call):
        called = taking.func if isinstance(taking, n.Call) else taking
        if isinstance(called, n.Attribute | n.Subscript):
            taking = called.value
        else:
            taking = taking.args[0].value if isinstance(taking, n.Call) and taking.args else called
    return (isinstance(taking, n.Expr) and dotted_name(taking)) or "a container"
