"""What cannot be pickled, or found again by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.interpreter.values import NONE, Atom, Bound, Class, External, Function, ModuleValue, Obj, Site, objects
from dllint.project.hazard import Hazard
from dllint.project.settings import PLATFORMS
from dllint.project.versions import PYTHON_VERSIONS, VersionRange
from dllint.simulation.facts import PICKLING, Run, Sent, Trap
from dllint.simulation.knowledge import ANCESTORS, IMPORTERS, Handle, is_module, key_of
from dllint.simulation.sending import OWN_PICKLING
from dllint.simulation.systems import System
from dllint.syntax import nodes as n

Flaw = Literal["local", "unwrapped", "misnamed", "private", "rebound", "discarded", "attached", "unimportable"]
_MODULE = Handle("a module", remedy="keep the module's name, or import it where it is used")
_OWN_REDUCE = "define `__reduce__`, or let it take the arguments that pickle gives"
_OWN_ERROR = "raise `AttributeError` for `__getstate__` and `__setstate__`"
# By trap: the method at fault, and what it does.
_TRAPS: dict[Trap, tuple[str, Handle]] = {
    "recursing": ("__getattr__", Handle("calls itself without end while the object is unpickled", remedy=_OWN_ERROR)),
    "answering": (
        "__getattr__",
        Handle("raises no AttributeError for `__getstate__`", remedy=_OWN_ERROR, pythons=VersionRange(None, (3, 10))),
    ),
    "yielding": (
        "__getattr__",
        Handle("gives a generator for `__setstate__` too", remedy="define `__getstate__` and `__setstate__`"),
    ),
    "__new__": ("__new__", Handle("needs arguments that unpickling does not give", remedy=_OWN_REDUCE)),
    "__init__": ("__init__", Handle("refuses the call by which this container is unpickled", remedy=_OWN_REDUCE)),
}


class Nameless(NamedTuple):
    """A class or function that pickle cannot find by its name."""

    definition: Class | Function
    flaw: Flaw
    # For "unwrapped": the decorator's parameter.
    wrapped: str = ""


def definition_of(atom: Atom) -> Class | Function | None:
    """What pickle looks up by name in order to send the atom."""
    found = (atom.cls if atom.kind == "instance" and not _reduces(atom) else None) if isinstance(atom, Obj) else atom
    if isinstance(found, Function) and found.is_sent_by_value:
        return None
    return found if isinstance(found, Class | Function) and not found.frame.module.is_model else None


def _reduces(instance: Obj) -> bool:
    order = instance.cls.order if instance.cls else None
    return any(hook in cls.fields for cls in order or () for hook in OWN_PICKLING)


def lambda_in(atom: Atom) -> Function | None:
    function = atom.function if isinstance(atom, Bound) else atom
    if isinstance(function, Function) and isinstance(function.node, n.Lambda) and "__wrapped__" not in function.fields:
        return None if function.is_sent_by_value or "__qualname__" in function.fields else function
    return None


def is_local(definition: Class | Function) -> bool:
    frame = definition.frame
    declared = frame.scope is not None and definition.name in frame.scope.globals
    return frame.function is not None and not declared


def nameless(run: Run, atom: Atom) -> Nameless | None:
    if isinstance(atom, Bound):
        name, cls = atom.function.name, atom.receiver.cls if isinstance(atom.receiver, Obj) else None
        if cls is not None and atom.is_attached and not cls.find(name) and not lambda_in(atom):
            return Nameless(atom.function, "attached") if not _may_inherit(cls) else None
        if wrapped := _wraps_a_method(atom):
            return Nameless(atom.function, "unwrapped", wrapped)
        return Nameless(atom.function, "private") if name.startswith("__") and not name.endswith("__") else None
    definition = definition_of(atom)
    if definition is None or lambda_in(definition) or "__qualname__" in definition.fields:
        return None
    if "__wrapped__" in definition.fields:
        return Nameless(definition, "local") if _borrows_a_taken_name(definition) else None
    if isinstance(definition.site.node, n.Call):
        if "*" in definition.name or _is_bound_as(definition, definition):
            return None
        return Nameless(definition, "local" if is_local(definition) else "misnamed")
    if not is_local(definition):
        if definition.frame.module.has_foreign_name:
            return Nameless(definition, "unimportable")
        if _is_discarded(definition):
            return Nameless(definition, "discarded")
        return Nameless(definition, "rebound") if _is_rebound(run, definition) else None
    wrapped = _parameter_given(definition, partial(_is_bound_as, definition))
    return Nameless(definition, "unwrapped", wrapped) if wrapped else Nameless(definition, "local")


def _may_inherit(cls: Class) -> bool:
    return any(key_of(base) not in ANCESTORS for base in cls.outside_bases)


def _wraps_a_method(method: Bound) -> str | None:
    """A method is found again by its function's name. This is the parameter of a decorator that has lost that."""
    wrapper, cls = method.function, method.receiver.cls if isinstance(method.receiver, Obj) else None
    if cls is None or cls.find(wrapper.name) or cls.find("__getattr__") or _may_inherit(cls) or lambda_in(method):
        return None
    # Any decorator on it, or attribute that it is given, may restore the name.
    is_decorated = isinstance(wrapper.node, n.FunctionDef) and wrapper.node.decorators
    if is_decorated or wrapper.fields:
        return None
    return _parameter_given(wrapper, lambda it: it.owner is not None and wrapper in cls.find(it.name))


def _is_discarded(definition: Class | Function) -> bool:
    """Whether its own statement binds its name to None, as a decorator that only registers it does."""
    writes = definition.frame.module.writes.get(definition.name, [])
    return bool(writes) and writes[-1].site == definition.site and writes[-1].value == NONE


def _is_rebound(run: Run, definition: Class | Function) -> bool:
    """Whether its module gives its name to something else, before any worker starts."""
    module = definition.frame.module
    writes, final = module.writes.get(definition.name, []), module.fields.get(definition.name, ())
    if definition in final or not any(write.site == definition.site for write in writes):
        return False
    # A decorator or wrapper that we cannot see may have handed it back.
    if not final or objects(final, "unknown") or module.file.endswith(".ipynb"):
        return False
    return all(writes[-1].time < loader.work.began for loader in run.loaders if loader.work)


def _is_bound_as(definition: Class | Function, original: Class | Function) -> bool:
    """Whether the original's module has the definition under the original's name."""
    return definition in original.frame.module.fields.get(original.name, ())


def _borrows_a_taken_name(wrapper: Class | Function) -> bool:
    """`functools.wraps` helps only if the wrapper also takes the function's place in its module."""
    wrapped = wrapper.fields["__wrapped__"]
    originals = [atom for atom in wrapped if isinstance(atom, Function) and not atom.owner]
    return len(originals) == len(wrapped) and all(_is_bound_as(it, it) or _is_plain_local(it) for it in originals)


def _is_plain_local(function: Function) -> bool:
    return is_local(function) and not {"__wrapped__", "__qualname__"} & function.fields.keys()


def _parameter_given(wrapper: Class | Function, is_replaced: Callable[[Function], bool]) -> str | None:
    """The parameter through which a decorator was given the function whose place this wrapper has taken."""
    frame = wrapper.frame
    for param in frame.function.node.params if frame.function and isinstance(wrapper, Function) else ():
        if any(isinstance(atom, Function) and is_replaced(atom) for atom in frame.fields.get(param.name, ())):
            return param.name
    return None


def _is_called(sent: Sent) -> bool:
    if isinstance(sent.holder, Obj):
        return sent.holder.kind == "partial" and sent.key == 0
    return sent.via is None and sent.key in ("collate_fn", "worker_init_fn")


def _is_module(sent: Sent) -> bool:
    atom = sent.atom
    if isinstance(atom, External):
        return is_module(atom.name, sent.loader.run.imported_modules)
    return isinstance(atom, ModuleValue) or (isinstance(atom, Obj) and atom.name in IMPORTERS)


def unpicklable(sent: Sent) -> Handle | None:
    """What it is, where it is a library's object that cannot be sent."""
    if _is_module(sent):
        # A lookup by name may give a module, but not on a path that goes on to call it.
        return None if _is_called(sent) else _MODULE
    return sent.obstacle if sent.obstacle and failing_systems(sent, sent.obstacle) else None


def failing_systems(sent: Sent, what: Handle) -> list[System]:
    """Those of the assumed systems on which it is pickled, and cannot be."""
    loader = sent.loader
    return [
        system
        for system in loader.run.systems
        if what.pythons.allows(system.python) and system.platform in (what.platforms or PLATFORMS)
        if loader.start_method_chosen or system.start_method in PICKLING or not what.is_limited
    ]


def unpicklable_values(program: Program) -> Iterator[tuple[Sent, Handle]]:
    found = [(sent, what) for sent in program.pickled() if (what := unpicklable(sent))]
    # An init function that cannot be called is an invalid argument first.
    found = [(sent, what) for sent, what in found if sent.via or sent.key != "worker_init_fn"]
    return ((sent, what) for sent, what in found if not any(map(unpicklable, list(sent.inwards())[1:])))


def limited(hazard: Hazard, sent: Sent, what: Handle) -> Hazard:
    """The hazard, on only those platforms and versions of Python where the object cannot be pickled."""
    if not what.is_limited:
        return hazard
    systems = failing_systems(sent, what)
    platforms = tuple(dict.fromkeys(system.platform for system in systems)) if what.platforms else hazard.platforms
    pythons = tuple(filter(what.pythons.allows, hazard.python_versions or PYTHON_VERSIONS))
    return replace(hazard, platforms=platforms, python_versions=pythons)


def defining_statement(run: Run, site: Site) -> n.Stmt | None:
    """The top-level statement that holds the site."""
    module = run.codebase.module(site.file)
    statements = module.scope.statements if module else ()
    return next((found for found in statements if found.start <= site.node.start < found.end), None)


def trapped(program: Program) -> Iterator[tuple[Sent, Class, str, Handle]]:
    """The instances that pickle cannot make again, each with the class and method at fault, and what that does."""
    for sent in program.pickled():
        if sent.trap and isinstance(sent.atom, Obj) and sent.atom.cls:
            method, what = _TRAPS[sent.trap]
            owner = sent.atom.cls.owner_of(method)
            if owner and not owner.frame.module.is_model and failing_systems(sent, what):
                yield sent, owner, method, what
