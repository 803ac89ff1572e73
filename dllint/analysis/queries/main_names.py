"""What workers need, and the parent makes or changes only under the main guard."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, places, sizes
from dllint.configs.launches import Launch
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
    Obj,
    Site,
    constants,
    objects,
    only_constant,
)
from dllint.project.hazard import Hop
from dllint.simulation import command_line, sending, workers
from dllint.simulation.facts import Loader, Run, Work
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
