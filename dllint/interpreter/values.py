"""What an expression may evaluate to. A Value lists the alternatives, and each alternative is an Atom.

A value nearly always has one atom, for which a comprehension costs several times what a loop does. So here, and in the
rest of the interpreter, the paths that every statement takes are written as loops.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Literal, NamedTuple

from dllint.interpreter.bounds import ALTERNATIVES, MOST_CONSTANTS, Limit
from dllint.project.span import Span
from dllint.syntax import nodes as n

SEQUENCES = ("list", "tuple", "set")
_FEW = 3
NO_TAGS: frozenset[Hashable] = frozenset()
# The kinds of object that have no identity worth keeping, and those that are true in a test. Libraries add to both.
INTERCHANGEABLE = {"unknown", "str", "number", "test", "float", "slice"}
ALWAYS_TRUE = {"positive", "partial", "generator", "iterator"}
# The libraries' classes whose instances are true, unless a subclass has a length.
TRUE_BASES: set[str] = set()
# The kinds that are no list, tuple, dict, set or string, and those that are at least no string. Libraries add theirs.
NOT_TEXT: set[str] = set()
NOT_BUILTIN_CONTAINERS = {"number", "iterator", "range", "partial"}
# The kinds of a library's objects that have an identity and a state of their own, such as open files.
STATEFUL_KINDS = {"iterator"}
# An instance of a class with one of these bases is a dict too. Libraries add theirs.
MAPPING_BASES = {"builtins.dict", "collections.OrderedDict", "collections.defaultdict", "collections.UserDict"}
# The kinds whose comparisons a library answers, as methods named `==`, `<` and so on.
COMPARED_BY_LIBRARIES: set[str] = set()
# The kinds of context manager whose `with` block is a step, with the manager in its `over`.
TRACED_MANAGERS: set[str] = set()
_IGNORED_BASES = frozenset({"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"})


class Site(NamedTuple):
    file: str
    node: n.Node

    @property
    def span(self) -> Span:
        """Of a definition, only its name."""
        node = self.node.name if isinstance(self.node, n.FunctionDef | n.ClassDef) else self.node
        return Span(self.file, node.start, node.end)

    def contains(self, inner: Site | None) -> bool:
        return inner is not None and self.file == inner.file and self.node.start <= inner.node.start < self.node.end


class Gap(NamedTuple):
    """Why a value is not known, and where that arose."""

    reason: str
    site: Site | None
    limit: Limit | None = None
    # A config lacks the key, so the program would have stopped there.
    is_missing_key: bool = False
    # A config that is there could not be read.
    is_unread: bool = False

    @staticmethod
    def at(limit: Limit, site: Site) -> Gap:
        return Gap(f"the analysis stops at {limit}", site, limit)


StepKind = Literal["import", "statement", "call", "loop", "branch", "guard", "try", "process", "worker"]


class Exit(NamedTuple):
    """A statement that leaves a loop or function early."""

    kind: Literal["break", "continue", "return", "raise"]
    path: Step
    time: int


class Step:
    """One thing that execution is inside of. Following `outer` gives the whole path to a point of the program."""

    function: Function | None = None  # of a call
    generator_born = 0  # of a call that draws from a generator: when that was made
    over: Value = ()  # of a loop: what it iterates; of a branch: what was tested; of a library's stage: itself
    holds = True  # of a branch: whether the test is taken to be true
    conditions: frozenset[tuple[Atom | Step, bool]] | None = None  # of a branch: see `provenance.conditions_of`
    test: Value = ()  # of a `while` loop
    unrolled = False  # of a loop: whether its body is run for each item in turn
    count: int | None = None  # of a loop: how often it goes round
    drawn = 0  # of a loop: the time by which it had its item, so that only what comes later is its body
    catches: Value = ()  # of a try
    daemonic = False  # of a process
    exits: tuple[Exit, ...] = ()  # of a loop, call or import: those in its own body

    def __init__(self, outer: Step | None, kind: StepKind, site: Site, time: int) -> None:
        self.outer, self.kind, self.site, self.time = outer, kind, site, time

    def outwards(self, until: tuple[StepKind, ...] = ()) -> Iterator[Step]:
        step: Step | None = self
        while step is not None and step.kind not in until:
            yield step
            step = step.outer

    def within(self, kind: StepKind, until: tuple[StepKind, ...] = ()) -> Step | None:
        step: Step | None = self
        while step is not None and step.kind not in until:
            if step.kind == kind:
                return step
            step = step.outer
        return None

    @property
    def guarded(self) -> bool:
        """Whether a process that imports the program's modules afresh would skip this point."""
        return self.within("guard", until=("import",)) is not None


class Atom:
    # What the value was computed from: marks that a library model hands out, and containers that it was picked from.
    tags: frozenset[Hashable] = frozenset()


Value = tuple[Atom, ...]


class MaybeZero(tuple[Atom, ...]):
    """A value that is a literal 0 on some paths. It knows which for as long as it is only handed on."""

    paths: tuple[Step, ...]


class Chosen(tuple[Atom, ...]):
    """Classes or instances of which tests chose one. It knows how for as long as it is only handed on."""

    # For each of them, the outcomes of those tests, as the fields of `Assumptions`.
    outcomes: Mapping[Atom, Mapping[Hashable, Value]]

    @staticmethod
    def among(merged: Value, ways: Iterable[tuple[Value, Mapping[Hashable, Value]]]) -> Value:
        """Each way is a value, and the outcomes that lead to it. An atom that several ways give tells nothing."""
        outcomes: dict[Atom, Mapping[Hashable, Value]] = {}
        for value, own in ways:
            inner = value.outcomes if type(value) is Chosen else {}
            for atom in value:
                outcomes[atom] = {} if atom in outcomes else {**own, **inner.get(atom, {})}
        chosen = Chosen(merged)
        chosen.outcomes = outcomes
        return chosen

    @staticmethod
    def may_be(value: Value) -> bool:
        first = value[0] if len(value) > 1 and type(value) is tuple else None
        return type(first) is Class or (type(first) is Obj and first.cls is not None)


class Const(Atom):
    is_length = False  # of an exact container

    def __init__(self, value: str | int | float | bool | None, site: Site | None = None) -> None:
        self.value = value
        # Where a config or a launch file gives it.
        self.site = site


class External(Atom):
    """A name outside the project, such as `torch.utils.data.DataLoader`."""

    def __init__(self, name: str) -> None:
        self.name = name


@lru_cache(maxsize=1 << 16, typed=True)
def const(value: str | int | float | bool | None) -> Value:
    return (Const(value),)


def placed(value: str | int | float | bool | None, site: Site | None) -> Value:
    """A constant that remembers where it is written, if it is a string or a number."""
    return const(value) if site is None or value is None or isinstance(value, bool) else (Const(value, site),)


@lru_cache(maxsize=1 << 16)
def external(name: str) -> Value:
    return (External(name),)


NONE: Value = (Const(None),)
TRUE: Value = (Const(True),)
FALSE: Value = (Const(False),)
# The script's `__name__`, and the answers about it that are the opposite where a child process imports the script.
MAIN_NAME: Value = (Const("__main__"),)
TRUE_IN_MAIN: Value = (Const(True),)
FALSE_IN_MAIN: Value = (Const(False),)
ABSENT = Atom()  # among the alternatives of a field that is set on some paths only
ANY = Atom()  # the key under which a container holds items whose place is not known
CACHED = Atom()  # with a call's arguments, the key under which a memoised function holds its result
KEYS = Atom()  # the key under which a dict holds the keys of those items


@dataclass(slots=True, eq=False)
class Access:
    """One use of a field, global or item. `site` is the statement of a write, and the expression otherwise.

    "survey" asks which items a container has without taking one, as `len`, `in` and a test of its truth do.
    """

    kind: Literal["read", "write", "add", "remove", "reorder", "pick", "field", "survey"]
    holder: Holder
    key: Hashable
    value: Value
    site: Site
    path: Step
    time: int
    index: Value = ()

    @property
    def place(self) -> tuple[int, Hashable]:
        """The same for every use of one field, through any alias of its holder."""
        return id(self.holder.fields), self.key


class Holder(Atom):
    """Something with mutable fields. Change them only through the Machine, which undoes them between branches."""

    writes: Mapping[Hashable, list[Access]] = MappingProxyType({})
    path: Step
    born = 0
    # Setting a field then leaves the old value possible, since the others still have it.
    stands_for_many = False

    def __init__(self) -> None:
        self.fields: dict[Hashable, Value] = {}


class Obj(Holder):
    """An instance of a project's class, a container, a library's object, or something unknown."""

    cls: Class | None
    site: Site | None = None
    parent: Obj | None = None  # what it is an attribute, view or alias of
    name = ""  # the attribute, parameter or flag that it stands for, the callable that made it, or a string's pattern
    args: Args | None = None  # of the call that made it
    origin: Obj | None = None  # for a library model's own use
    default: Value = ()  # of an option, or the factory of a defaultdict
    count: int | None = None  # its length, where its items are not listed
    shape: tuple[int, ...] = ()  # of an array, where the code spells it out
    draw: Callable[[], Value] | None = None  # of an iterator: runs it, and gives its items
    implies: tuple[Value, bool | None, bool | None] | None = None  # of a test: its subject's truth when true, and false
    asked: tuple[n.Call, Value] | None = None  # of `isinstance(name, ...)` in a variable: that, and what `name` held
    taken_for: Value = ()  # of an unknown: the class that some branch has taken it to be an instance of
    members: dict[Hashable, Value] | None = None  # stand-ins, so that reading an unknown attribute twice gives one atom
    in_order: list[Value] | None = None  # of a generator expression: the items of its last run, if each was certain
    by_key: dict[Hashable, Value] | None = None  # of a dict: see `object_keys`
    sources: tuple[Value, ...] = ()  # of an unknown value: what it was computed from
    operator = ""  # of the comparison or arithmetic that made it from `sources`; of a string, their separator
    released: tuple[Step, ...] = ()  # where a variable that held it was given something else
    gap: Gap | None = None  # of an unknown value: see `gaps.gap_of`
    if_called: Value = ()  # of an unknown value: what it may be, should the program call it
    assumed = False  # only an annotation or custom says that it exists, or is of its kind
    is_key = False  # a dict has it as a key, so it is no list or dict, whatever it was read from
    tested = False  # a test has branched on it
    escaped = False  # was handed to code that we cannot see
    is_exact = False  # read from a config or cut from a known string, so that it holds nothing unseen
    # Of a config: by key, its value, and the set-ups and other fields from which a library works it out at each read.
    computed: dict[Hashable, tuple[Value, list[str | tuple[Obj, Hashable]]]] | None = None
    named_by: Const | None = None  # of an instance: the string in a config that chose its class

    def __init__(self, kind: str) -> None:
        self.fields = {}
        # An attribute is much quicker to read from an instance than from its class.
        self.kind, self.tags, self.cls = kind, NO_TAGS, None

    @property
    def is_anonymous(self) -> bool:
        """Whether another of its kind would serve as well."""
        return self.kind in INTERCHANGEABLE and (not self.fields or self.kind == "slice")

    @property
    def is_named_tuple(self) -> bool:
        return self.cls is not None and any(it.is_tuple for it in self.cls.order)

    def with_tags(self, tags: frozenset[Hashable]) -> Obj:
        """An alias, which shares its fields."""
        alias = Obj(self.kind)
        alias.__dict__.update(self.__dict__)
        alias.tags, alias.members = self.tags | tags, None
        return alias


class Frame(Holder):
    """The variables of a call, a class body or a comprehension."""

    function: Function | None = None
    args: Args | None = None  # of a call
    first_argument: Value = ()
    defined: tuple[Function, ...] = ()  # in a class body

    def __init__(self, module: ModuleValue, parent: Frame | None, scope: n.Scope | None) -> None:
        self.fields = {}
        self.module, self.parent, self.scope, self.is_class_body = module, parent, scope, False
        self.results: list[Value] = []


class ModuleValue(Frame):
    # It was run from its path, under a name by which another process cannot import it.
    is_loaded_by_path = False
    # That name is not in a worker's `sys.modules`, and no entry of `sys.path` could make it lead to the file.
    has_foreign_name = False

    def __init__(self, place: str, scope: n.Scope | None) -> None:
        super().__init__(self, None, scope)
        self.file = place
        # Whether it is dllint's own description of a library, written in Python.
        self.is_model = False
        self.sites: dict[n.Node, Site] = {}
        self.loaded = False
        self.stars: list[Atom] = []
        # Definitions and imports that have not been run, since nothing has asked for their names.
        self.waiting: dict[str, n.Stmt] = {}
        self.at_import = self.fields
        # Whether its import has ended, and nothing has assigned to its names since.
        self.is_as_imported = False


class ResultCache(NamedTuple):
    """As `lru_cache` gives a function."""

    site: Site
    # Where the code spells it out.
    size: int | None
    is_unbounded: bool


class Function(Holder):
    owner: Class | None = None
    binding: Literal["method", "static", "class", "property", "cached"] = "method"
    cache: ResultCache | None = None
    stands_in_for: Value = ()  # what had to be None or false for it to be made
    is_sent_by_value = False  # a library has wrapped it in something that pickles its code
    supplies: Callable[[Args], Args] | None = None  # adds the arguments that a library gives it at each call
    defaults: dict[str, Value] | None = None  # see `definitions.defaults_of`

    def __init__(self, node: n.FunctionDef | n.Lambda, frame: Frame) -> None:
        self.fields = {}
        self.node, self.frame = node, frame
        self.site = Site(frame.module.file, node)
        self.name = node.name.id if isinstance(node, n.FunctionDef) else "<lambda>"


class Class(Holder):
    """Made by a `class` statement, or by a call such as `namedtuple(...)` or `type(...)`."""

    record_fields: tuple[str, ...] | None = None  # of a dataclass or named tuple
    is_tuple = False
    converts: Callable[[Args], Args] | None = None  # what a library makes of its constructor's arguments
    metaclass: Class | None = None  # where it is one of the project's
    outside_decorators: tuple[str, ...] = ()

    def __init__(self, name: str, site: Site, frame: Frame, bases: list[Value]) -> None:
        self.fields = {}
        self.name, self.site, self.frame, self.bases = name, site, frame, bases
        inherited: list[Class] = []
        outside: list[str] = []
        for base in bases:
            known = next((atom for atom in base if isinstance(atom, Class | External)), None)
            if isinstance(known, Class):
                inherited += known.order
                outside += known.outside_bases
            else:
                outside += [atom.name for atom in base if isinstance(atom, External)] or ["?"]
        # The project's classes in the order of look-up. Keeping each one's last place puts a shared base last.
        self.order: list[Class] = [self, *reversed(dict.fromkeys(reversed(inherited)))]
        # "?" is a base that is not known.
        self.outside_bases: tuple[str, ...] = tuple(dict.fromkeys(it for it in outside if it not in _IGNORED_BASES))
        self.is_mapping = not MAPPING_BASES.isdisjoint(self.outside_bases)

    @property
    def is_metaclass(self) -> bool:
        return "builtins.type" in self.outside_bases or "abc.ABCMeta" in self.outside_bases

    def owner_of(self, name: str, after: Class | None = None) -> Class | None:
        classes = self.order
        if after is not None and after in classes:
            classes = classes[classes.index(after) + 1 :]
        for candidate in classes:
            if name in candidate.fields:
                return candidate
        return None

    def find(self, name: str) -> Value:
        for candidate in self.order:
            if name in candidate.fields:
                return present(candidate.fields[name])
        return ()

    def all_record_fields(self) -> list[str]:
        return list(dict.fromkeys(name for found in reversed(self.order) for name in found.record_fields or ()))


class Bound(Atom):
    is_attached = False  # by hand, so that the receiver's class may know nothing of it

    def __init__(self, function: Function, receiver: Atom) -> None:
        self.function, self.receiver = function, receiver


class Args:
    """The arguments of a call. A splat that cannot be spelled out goes to `more_positional` or `more_keywords`."""

    __slots__ = ("keywords", "more_keywords", "more_positional", "positional", "site")

    def __init__(self, site: Site, positional: Iterable[Value] = (), keywords: Mapping[str, Value] | None = None):
        self.site, self.positional, self.keywords = site, [*positional], {**keywords} if keywords else {}
        self.more_positional: Value = ()
        self.more_keywords: Value = ()

    def get(self, position: int | None, *keywords: str) -> Value:
        """The argument, or no alternatives where it is not given."""
        if position is not None and position < len(self.positional):
            return self.positional[position]
        for keyword in keywords if self.keywords else ():
            if keyword in self.keywords:
                return present(self.keywords[keyword])
        return ()

    def values(self) -> list[Value]:
        if self.keywords:
            return [*self.positional, *self.keywords.values(), self.more_positional, self.more_keywords]
        return [*self.positional, self.more_positional, self.more_keywords]

    def replacing(self, positional: Iterable[Value], keywords: Mapping[str, Value] | None = None) -> Args:
        changed = Args(self.site, positional, self.keywords if keywords is None else keywords)
        changed.more_positional, changed.more_keywords = self.more_positional, self.more_keywords
        return changed


def join(values: Iterable[Value]) -> Value:
    first: Value = ()
    atoms: list[Atom] | None = None
    for value in values:
        if not first:
            first = value
        elif value is not first and value:
            if atoms is None:
                atoms = [*first, *value]
            else:
                atoms += value
    if atoms is not None:
        first = tuple(dict.fromkeys(atoms))
    return first if len(first) <= _FEW else _widened(first)


def join_branches(values: list[Value]) -> Value:
    """The same, for the values of paths that exclude each other."""
    merged = join(values)
    paths: tuple[Step, ...] = ()
    for value in values:
        if isinstance(value, MaybeZero):
            paths += value.paths
    if not paths or len(merged) == 1:
        return merged
    either = MaybeZero(merged)
    either.paths = paths[-_FEW:]
    return either


def _widened(atoms: Value) -> Value:
    """Let one atom stand for all that differ only in their tags."""
    kept: dict[object, Atom] = {}
    many_constants = len(atoms) > MOST_CONSTANTS and len(constants(atoms)) > MOST_CONSTANTS
    for atom in atoms:
        if many_constants and type(atom) is Const and atom.value is not None:
            atom = Obj("str" if isinstance(atom.value, str) else "number")
        if type(atom) is Obj and atom.kind in INTERCHANGEABLE and (not atom.fields or atom.kind == "slice"):
            key = atom.kind, atom.origin, atom.gap and atom.gap.limit
            alike = kept.setdefault(key, atom)
            if alike is not atom and type(alike) is Obj and not atom.tags <= alike.tags:
                kept[key] = alike.with_tags(atom.tags)
        else:
            kept[atom] = atom
    found = tuple(kept.values())
    if len(found) <= ALTERNATIVES.most:
        return found
    rest = Obj("unknown")
    site = next(filter(None, (getattr(atom, "site", None) for atom in found[ALTERNATIVES.most - 1 :])), None)
    rest.gap = Gap(f"the analysis stops at {ALTERNATIVES}", site, ALTERNATIVES)
    return (*found[: ALTERNATIVES.most - 1], rest)


def present(value: Value) -> Value:
    if ABSENT not in value:
        return value
    at = value.index(ABSENT)
    return present(value[:at] + value[at + 1 :])


def objects(value: Value, *kinds: str) -> list[Obj]:
    found = []
    for atom in value:
        if type(atom) is Obj and (not kinds or atom.kind in kinds):
            found.append(atom)
    return found


def constants(value: Value) -> list[str | int | float | bool | None]:
    found = []
    for atom in value:
        if type(atom) is Const:
            found.append(atom.value)
    return found


def only_constant(value: Value) -> Const | None:
    return value[0] if len(value) == 1 and type(value[0]) is Const else None


def with_defaults(value: Value) -> Value:
    """The value with each option replaced by its default."""
    if len(value) == 1:
        return value[0].default if type(value[0]) is Obj and value[0].kind == "option" else value
    return join([atom.default if type(atom) is Obj and atom.kind == "option" else (atom,) for atom in value])


def usual(value: Value, depth: int = 0) -> Const | None:
    """The constant that the value is, or that it is where users leave every option at its default."""
    atom = value[0] if len(value) == 1 else None
    if type(atom) is not Obj or depth > _FEW:
        return only_constant(value)
    if atom.kind == "option":
        return usual(atom.default, depth + 1)
    parts = [usual(part, depth + 1) for part in atom.sources] if atom.kind == "str" and atom.name else [None]
    known = [str(part.value) for part in parts if part is not None]
    return Const(atom.operator.join(known)) if known and len(known) == len(parts) else None


def number_of(value: Value) -> int | None:
    """The largest whole number that the value is known to take, counting options at their defaults."""
    largest = None
    for atom in with_defaults(value):
        if type(atom) is Const and type(atom.value) is int and (largest is None or atom.value > largest):
            largest = atom.value
    return largest


def tags_of(*values: Value) -> frozenset[Hashable]:
    """The tags of the values, and of the items of any tuple or list among them."""
    found = NO_TAGS
    for value in values:
        for atom in value:
            if type(atom) is Obj:
                if atom.tags and atom.tags is not found:
                    found = found | atom.tags if found else atom.tags
                if atom.fields and atom.kind in ("tuple", "list"):
                    for items in atom.fields.values():
                        for item in items:
                            if type(item) is Obj and item.tags:
                                found = found | item.tags
    return found
