"""Answers `isinstance` and `issubclass`."""

from __future__ import annotations

import builtins
import sys
from functools import lru_cache

from dllint.interpreter.libraries import Libraries
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    NOT_BUILTIN_CONTAINERS,
    NOT_TEXT,
    Atom,
    Bound,
    Class,
    Const,
    External,
    Function,
    ModuleValue,
    Obj,
    Value,
    external,
)
from dllint.syntax import nodes as n

# By a kind of object: the library's class that every one is an instance of.
CLASS_OF_KIND: dict[str, str] = {}
_BUILTIN_KINDS = ("list", "tuple", "dict", "set", "str", "generator")
_TEXTS = frozenset({"builtins.str", "builtins.bytes", "pathlib.Path", "os.PathLike"})
_CONTAINERS = _TEXTS | {f"builtins.{name}" for name in ("list", "tuple", "dict", "set", "slice")}
_ABSTRACT_TYPES = {
    "Sequence": ("list", "tuple", "str"),
    "Mapping": ("dict",),
    "MutableMapping": ("dict",),
    "Sized": ("list", "tuple", "dict", "set", "str"),
    "GeneratorType": ("generator",),
    "ModuleType": ("module",),
    "List": ("list",),
    "Dict": ("dict",),
}


@lru_cache(maxsize=4096)
def builtin_exception(name: str | None) -> type[BaseException] | None:
    found = getattr(builtins, (name or "").removeprefix("builtins."), None)
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


def derives_from(cls: Class, base: Atom, libraries: Libraries | None = None) -> bool | None:
    if isinstance(base, Class):
        return base in cls.order or (None if "?" in cls.outside_bases else False)
    if not isinstance(base, External):
        return None
    outside = cls.outside_bases
    if any(name.rpartition(".")[2] == base.name.rpartition(".")[2] for name in outside):
        return True
    known = {libraries.is_subclass(name, base.name) if libraries else None for name in outside or ("builtins.object",)}
    if True in known or known == {False}:
        return True in known
    wanted, actual = builtin_exception(base.name), [builtin_exception(name) for name in outside]
    if wanted is not None and all(actual):
        return any(found is not None and issubclass(found, wanted) for found in actual)
    plain = base.name.startswith("builtins.") and not any(name.startswith(("builtins.", "?")) for name in outside)
    return False if plain and wanted is None and base.name != "builtins.object" else None


def is_subclass(m: Machine, atom: Atom, bases: Value) -> bool | None:
    spelled = _spelled(bases)
    if not isinstance(atom, Class):
        # An abstract base may take in any class that has its methods.
        is_own = all(type(it) is Class and not (it.metaclass or it.find("__subclasshook__")) for it in spelled)
        is_no_class = isinstance(atom, Function | Const | ModuleValue)
        return False if is_no_class or (type(atom) is External and is_own) else None
    answers = [derives_from(atom, base, m.libraries) for base in spelled]
    return True if any(answers) else None if None in answers else False


def _spelled(classes: Value) -> list[Atom]:
    """With the members of each tuple in its place."""
    groups = (it.fields.values() if isinstance(it, Obj) and it.kind == "tuple" else [(it,)] for it in classes)
    return [atom for group in groups for value in group for atom in value]


def is_instance(m: Machine, atom: Atom, kinds: Value) -> bool | None:
    if isinstance(atom, Obj) and atom.kind == "option" and atom.is_exact:
        atom = atom.default[0]
    own = CLASS_OF_KIND.get(atom.kind) if isinstance(atom, Obj) else None
    if own and external(own)[0] in _spelled(kinds):
        return True
    others = _never_of(atom) if isinstance(atom, Obj) and not (atom.assumed or atom.cls) else None
    if others and all(isinstance(it, External) and it.name in others for it in _spelled(kinds)):
        return False
    if isinstance(atom, Obj) and not (atom.cls or atom.kind in _BUILTIN_KINDS):
        # A library's object is named after what made it.
        asked = _spelled(kinds) if atom.args and len(kinds) == 1 else ()
        if any(type(it) is External and it.name == atom.name for it in asked):
            return True
        base = kinds[0] if len(kinds) == 1 and atom.kind != "unknown" else None
        return m.libraries.is_subclass(atom.name, base.name) if isinstance(base, External) else None
    answers = []
    for kind in kinds:
        if isinstance(kind, Obj) and kind.kind == "tuple":
            answers += [is_instance(m, atom, member) for member in kind.fields.values()]
        else:
            answers.append(_is_instance(m, atom, kind))
    return True if any(answers) else None if None in answers else False


def _never_of(obj: Obj) -> frozenset[str]:
    """An item of an array has its kind and may be a string, so only what a call has made counts."""
    if obj.kind in NOT_BUILTIN_CONTAINERS:
        return _CONTAINERS
    return _TEXTS if obj.kind in NOT_TEXT and obj.site and isinstance(obj.site.node, n.Call) else frozenset()


def _is_instance(m: Machine, atom: Atom, kind: Atom) -> bool | None:
    if isinstance(atom, Obj) and atom.cls is not None:
        if atom.cls.is_mapping and isinstance(kind, External) and _is_instance(m, Obj("dict"), kind):
            return True
        return derives_from(atom.cls, kind, m.libraries)
    if isinstance(atom, Const):
        actual = type(atom.value).__name__
    elif isinstance(atom, Function | Bound):
        actual = "function"
    elif isinstance(atom, Class | ModuleValue):
        actual = "type" if isinstance(atom, Class) else "module"
    elif isinstance(atom, Obj):
        actual = atom.kind
    elif isinstance(atom, External) and "." not in atom.name:
        actual = "module"
    else:
        return None
    if not isinstance(kind, External):
        return False if isinstance(kind, Class) else None
    library, _, name = kind.name.rpartition(".")
    if name in _ABSTRACT_TYPES:
        return actual in _ABSTRACT_TYPES[name]
    if library == "builtins":
        return name in (actual, "object") or (name, actual) == ("int", "bool")
    if library.partition(".")[0] in sys.stdlib_module_names or not name[:1].isalpha() or name.endswith("_types"):
        return None
    # A library's kind of dict or list is named after its class.
    own = atom.name if isinstance(atom, Obj) and actual != "str" and "." in atom.name else f"builtins.{actual}"
    return bool(m.libraries.is_subclass(own, kind.name))
