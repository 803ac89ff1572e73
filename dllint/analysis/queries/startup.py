"""What goes wrong as processes start."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, places, sizes
from dllint.configs.launches import Launch
from dllint.interpreter.provenance import guards
from dllint.interpreter.values import (
    ANY,
    CACHED,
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
    tags_of,
)
from dllint.project.hazard import Hop
from dllint.simulation import command_line, sending, workers
from dllint.simulation.facts import ONLY_ONCE, PICKLING, PROCESS, Event, Loader, Run, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_NOT_IMPORTED_AGAIN = ("__main__.py", ".ipynb")


class Unguarded(NamedTuple):
    """A module whose import starts processes."""

    run: Run
    # In the module's top-level code: what leads to the first start.
    site: Site
    event: Event
    loader: Loader | None
    start_methods: tuple[str, ...]
    statements: list[n.Stmt]


def _loader_of(run: Run, event: Event) -> Loader | None:
    return next((loader for loader in run.loaders if loader.obj is event.subject), None)


def _asks_which_process(event: Event, since: int = 0) -> bool:
    """Whether it happens only after a test of the process's identity."""
    return PROCESS in tags_of(*(step.over for step in guards(event.path, event.time, since)))


def unguarded_modules(program: Program) -> Iterator[Unguarded]:
    found: dict[tuple[object, ...], Unguarded] = {}
    firsts: dict[str, Unguarded] = {}
    for run in program.runs:
        if run.kind != "script" or run.file.endswith(_NOT_IMPORTED_AGAIN):
            continue
        for event in run.seen("start", "launch"):
            loader, methods = _loader_of(run, event), tuple(filter(PICKLING.__contains__, event.start_methods))
            if not methods or (event.kind == "start" and not (loader and loader.count.may_be_positive)):
                continue
            if event.path.within("guard") or event.path.within("process"):
                continue
            if _asks_which_process(event):
                continue
            steps = list(event.path.outwards(until=("import",)))
            if not steps or not isinstance(statement := steps[-1].site.node, n.Stmt):
                continue
            site = next((step.site for step in reversed(steps) if step.kind == "call"), event.site)
            module = firsts.setdefault(site.file, Unguarded(run, site, event, loader, methods, []))
            systems = site.file, run.platforms, run.python_versions
            found.setdefault(systems, module._replace(run=run, start_methods=methods))
            if statement not in module.statements:
                module.statements.append(statement)
    return iter(found.values())


def start_methods_set_twice(program: Program) -> Iterator[tuple[Loader, Event]]:
    """A worker that is not forked has its start method before it imports the script."""
    for loader, work in program.working():
        if not loader.pickling_methods or loader.run.kind != "script" or loader.run.file.endswith(_NOT_IMPORTED_AGAIN):
            continue
        for event in (it for it in loader.run.seen("start-method") if it.name == ONLY_ONCE and it.time < work.began):
            is_spared = any(step.kind in ("guard", "process") or step.catches for step in event.path.outwards())
            if not is_spared and _is_unconditional(loader.run, event):
                yield loader, event


def _is_unconditional(run: Run, event: Event) -> bool:
    """A test such as `if get_start_method(allow_none=True) is None` is decided in the parent, and leaves no step."""
    is_top_level = event.path.within("call") is None and not guards(event.path, event.time)
    return is_top_level and not any(isinstance(it, n.If) for it in places.around(run, event.site))


def globals_read_by_workers(program: Program, file: str) -> set[str]:
    reads = (read for _, work in program.working() for read in work.reads)
    return {str(read.key) for read in reads if isinstance(read.holder, ModuleValue) and read.holder.file == file}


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
        yield from _read_too_early(program, loader, work)


def _read_too_early(program: Program, loader: Loader, work: Work) -> Iterator[MainOnly]:
    sent = {id(found.atom.fields) for found in loader.sent if isinstance(found.atom, Obj)}
    written = {change.place for change in work.changes}
    seen = set[Hashable]()
    # The objects that workers cannot reach, since they fail on a name that leads there.
    unreachable = set[int]()
    # Those that the parent made on demand, as it would a singleton, so that workers make their own in the same way.
    remade = set[int]()
    for read in work.reads:
        holder, held = read.holder, [id(obj.fields) for obj in objects(read.value)]
        if id(holder.fields) in unreachable:
            unreachable.update(held)
            continue
        call = read.path.within("call")
        if call and call.function and call.function.path.guarded and not pickling.is_local(call.function):
            continue  # the function that reads it is the culprit
        if read.kind == "field" or (read.kind == "pick" and only_constant(read.index) and not _is_loaded(holder)):
            continue
        key = read.key if read.kind == "read" else ANY
        asked = (id(holder.fields), key, read.kind == "survey", *constants(read.index))
        if asked in seen or (id(holder.fields), key) in written or id(holder.fields) in sent:
            continue
        seen.add(asked)
        if not isinstance(holder, Frame) and (holder.born >= work.began or not hasattr(holder, "path")):
            continue
        is_remade = id(holder.fields) in remade or _is_memoised(holder, work)
        remade.update(held if is_remade else ())
        if not isinstance(holder, Frame) and holder.path.guarded and not is_remade:
            continue
        if isinstance(holder, Obj) and (id(holder.fields), ANY) in written:
            continue
        writes = [write for write in _writes_seen_by(read) if write.time < work.began]
        late = [write for write in writes if write.path.guarded and not (is_remade and _is_repeated(write, work))]
        if any(places.function_site(write.path) in work.functions for write in late):
            remade.update(held)
            continue
        if not late or any(_fills_on_demand(read, write) for write in late):
            continue
        early = [write for write in writes if write not in late]
        if early and all(_is_same(loader.run, write, early[-1]) for write in late):
            continue
        if all(_is_always_passed(program, loader.run, write) for write in late):
            continue
        name = str(key) if key is not ANY else _name_of(read.site.node)
        has_default = bool(early) or isinstance(holder, Obj)
        unreachable.update(() if has_default else held)
        certain = any(write.key is not ANY or write.kind != "write" for write in late)
        route = workers.route(loader, read.path, read.site)
        # A method is not what a setting replaces.
        if certain or not any(isinstance(it, Function | Bound) for it in read.value):
            yield MainOnly(loader, name, late[0].site, has_default, route, certain)


def _is_loaded(holder: Holder) -> bool:
    """Whether it was read from a file, so that its keys are not known."""
    return bool(objects((holder,), "records"))


def _is_memoised(holder: Holder, work: Work) -> bool:
    """Whether it was made for the cache of a function that workers call too."""
    calls = (step.function for step in holder.path.outwards()) if isinstance(holder, Obj) else ()
    return any(it and CACHED in it.fields and it.site in work.functions for it in calls)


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
    is_fixed = all(isinstance(atom, Const | Class | Function) for atom in early.value)
    return is_fixed and (late.value == early.value or (late.value, early.value) in sizes.asserted_equalities(run))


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


class Nested(NamedTuple):
    """Processes that a daemonic process tries to start."""

    loader: Loader
    site: Site
    # The call that made the pool or process, and the dotted name that it called.
    launcher: Obj | None
    in_worker: bool
    certain: bool
    route: tuple[Hop, ...]


def nested_processes(program: Program) -> Iterator[Nested]:
    for loader, work in program.working():
        for event in work.seen("launch", "start"):
            inner = work.loaders.get(event.subject) if event.subject else None
            if event.kind == "start" and not (inner and inner.count.may_be_positive):
                continue
            if _asks_which_process(event, work.began):
                continue
            branches = (step for step in event.path.outwards(until=("worker",)) if step.kind == "branch")
            is_conditional = any(step.over for step in branches)
            site = event.subject.site if event.subject and event.subject.site else event.site
            certain = not is_conditional and (inner is None or inner.count.setting is None)
            launcher = event.subject if event.kind == "launch" else None
            yield Nested(loader, site, launcher, True, certain, workers.route(loader, event.path, event.site))
        for start in loader.starts:
            process = start.path.within("process")
            if process is None or _asks_which_process(start):
                continue
            if process.daemonic and isinstance(host := process.over[0], Obj):
                yield Nested(loader, process.site, host, False, True, (loader.hop,))


def notebook_definitions(loader: Loader) -> list[Class | Function]:
    """The classes and functions of a notebook that are sent to the loader's workers."""
    found = (pickling.definition_of(sent.atom) for sent in loader.sent if sent.pickled)
    named = (definition for definition in found if definition and not pickling.lambda_in(definition))
    return list(
        {
            definition.site: definition
            for definition in named
            if definition.site.file.endswith(".ipynb") and not pickling.is_local(definition)
        }.values()
    )
