"""One-line ways to describe the usual kinds of thing that a library offers. Names are separated by spaces."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeVar

from dllint.interpreter.machine import Machine
from dllint.interpreter.strings import spelling
from dllint.interpreter.values import (
    INTERCHANGEABLE,
    NONE,
    NOT_BUILTIN_CONTAINERS,
    NOT_TEXT,
    STATEFUL_KINDS,
    Args,
    Class,
    Function,
    Obj,
    Value,
    join,
    objects,
)
from dllint.libraries import registry
from dllint.simulation import contents, datasets, knowledge, launching, obstacles, pipelines, randomness, trainers
from dllint.simulation.knowledge import Data, Factory, ForkHazard, Handle, Launcher, SetUp
from dllint.simulation.world import World

PlainModel = TypeVar("PlainModel", bound=Callable[[Machine, Args], Value])
StageModel = Callable[[pipelines.Traversal, Obj], Value]


def exported(keys: str) -> str:
    """The patterns for keys such as `torch.DataLoader`."""
    return " ".join(key.replace(".", ".*.", 1) for key in keys.split())


def each(library: str, names: str) -> str:
    return " ".join(f"{library}.{name}" for name in names.split())


def gives(kind: str, methods: str) -> dict[str, str]:
    return dict.fromkeys(methods.split(), kind)


def plain(patterns: str) -> Callable[[PlainModel], PlainModel]:
    """Enters a function whose model needs only the interpreter."""

    def enter(model: PlainModel) -> PlainModel:
        registry.function(patterns)(lambda world, name, args: model(world.m, args))
        return model

    return enter


def unrelated(patterns: str) -> None:
    """Functions that return nothing, keep nothing, and have no bearing on which samples a worker takes."""
    registry.function(patterns)(lambda world, name, args: NONE)


def seeds_globals(patterns: str) -> None:
    """Functions that give their first argument as the seed to the global generators of `random`, numpy and torch."""
    registry.function(patterns)(randomness.seed_globals)


def decorator(patterns: str, apply: Callable[[World, Function | Class, Args], None]) -> None:
    """One that marks its subject, used bare or with options. `apply` is given the options."""

    def mark(world: World, subjects: Value, options: Args) -> Value:
        for subject in subjects:
            if isinstance(subject, Function | Class):
                apply(world, subject, options)
        return subjects

    kind = f"decorator:{patterns.split()[0]}"

    @registry.function(patterns)
    def begin(world: World, name: str, args: Args) -> Value:
        if any(isinstance(atom, Function | Class) for atom in args.get(0)):
            return mark(world, args.get(0), args.replacing(args.positional[1:]))
        waiting = world.m.obj(kind, args.site)
        waiting.name, waiting.args = name, args
        return (waiting,)

    @registry.method(kind, "__call__")
    def finish(world: World, waiting: Obj, name: str, args: Args) -> Value:
        """A library's object comes back wrapped, as something that we do not know."""
        subjects = mark(world, args.get(0), waiting.args or args)
        return world.m.unknown(subjects) if objects(subjects, "layer") else subjects


def handle(kind: str, described: Handle, openers: str = "", *, is_file: bool = True) -> None:
    """A kind of object that cannot be pickled, and the functions that make one."""
    knowledge.HANDLES[kind] = described
    NOT_BUILTIN_CONTAINERS.add(kind)
    STATEFUL_KINDS.add(kind)
    knowledge.NOT_FILES.update(() if is_file else (kind,))
    registry.method(kind)(
        lambda world, it, name, args: contents.handle_method(world, it, name, args) if it.args and not it.cls else ()
    )
    registry.attribute(kind)(contents.handle_attribute)
    opens(kind, openers)


def _with_parts(described: Handle, makers: str, parts: str, reads: str, *, is_file: bool) -> str:
    kind = makers.split()[0]
    part = f"{kind}-part"
    queries = "(" + "|".join(f"{reads} {parts}".split()) + ") "
    described = described._replace(gives=gives("array", reads) | gives(part, parts), queries=queries)
    handle(kind, described, makers, is_file=is_file)
    if parts:
        is_group = "__getitem__" in set(parts.split()) & set(reads.split())
        inner = {**described.gives, **gives("array", "__getitem__" if is_group else "")}
        description = f"a part of {described.description}"
        handle(part, described._replace(description=description, gives=inner, is_group=is_group), is_file=is_file)
    return kind


def reader(description: str, openers: str, *, parts: str = "", reads: str = "", shares_offset: bool = False) -> str:
    """A file that a library keeps open. Gives its kind.

    `parts` are the methods and attributes that give something which is still tied to it, and `reads` give arrays.
    """
    return _with_parts(Handle(description, shares_offset, renewal="reopen"), openers, parts, reads, is_file=True)


def client(description: str, makers: str, *, parts: str = "", pickles: bool = False) -> str:
    """Something that talks to a server, and which each process can make for itself. Gives its kind."""
    return _with_parts(Handle(description, renewal="reopen", pickles=pickles), makers, parts, "", is_file=False)


def tool(description: str, makers: str) -> str:
    """Something that cannot be pickled, and is the same whenever it is made. Gives its kind."""
    return _with_parts(Handle(description, renewal="remake"), makers, "", "", is_file=False)


def unpicklable(description: str, makers: str, remedy: str = "", *, parts: str = "") -> str:
    """Something that cannot be pickled, and has state that a new one would lack. Gives its kind."""
    return _with_parts(Handle(description, remedy=remedy), makers, parts, "", is_file=False)


def fork_unsafe(kind: str, hazard: ForkHazard, uses: str, closers: str = "") -> None:
    """A handle, with its parts, whose methods `uses` need threads or a connection that forked workers inherit."""

    def note(world: World, handle: Obj, name: str, args: Args) -> Value:
        while handle.kind != kind and handle.parent is not None:
            handle = handle.parent
        world.emit("disconnect" if name in closers.split() else "fork-unsafe", args.site, handle, kind)
        return ()

    knowledge.FORK_HAZARDS[kind] = hazard
    registry.method(f"{kind} {kind}-part", f"{uses} {closers}")(note)


def about_set_up(key: str, kind: Literal["ask-set-up", "use-set-up"], patterns: str) -> None:
    """Functions by which a worker asks whether a library's state is there, or relies on it."""

    @registry.function(patterns)
    def note(world: World, name: str, args: Args) -> Value:
        if world.work is not None:
            world.emit(kind, args.site, name=key)
        return ()


def setting(key: str, outcome: str, default: str, users: str, *, certain: bool = False) -> None:
    """A function or variable that configures a library for one process, and the functions that heed it.

    `default` is the value that workers have anyway, as text.
    """

    def note(world: World, name: str, args: Args) -> Value:
        if list(map(spelling, join(args.values()))) != [default]:
            world.emit("set-up", args.site, name=key)
        return NONE

    def use(world: World, name: str, args: Args) -> None:
        if name in heeding and "dtype" not in args.keywords:
            world.emit("use-set-up", args.site, name=key)

    heeding, description = frozenset(users.split()), f"`{key.rpartition('.')[2]}`"
    knowledge.SET_UPS[key] = SetUp(description, "set it at module level", outcome, is_setting=True, certain=certain)
    registry.function(key)(note)
    registry.ASSIGNMENTS[key] = note
    registry.WORKER_CALLS.append(use)


def judge(keys: str) -> Callable[[obstacles.Judge], obstacles.Judge]:
    """Enters a function that says whether objects of these kinds, or these variables, can be sent."""

    def enter(model: obstacles.Judge) -> obstacles.Judge:
        for key in keys.split():
            obstacles.JUDGES[key].append(model)
        return model

    return enter


def unpicklable_variable(names: str, described: Handle) -> None:
    judge(names)(lambda world, loader, atom: described)


def unpicklable_if_named(kinds: str, names: str, described: Handle) -> None:
    """Of the objects of these kinds, those that have one of these names."""
    judge(kinds)(lambda world, loader, atom: described if atom.name in names.split() else None)


def opens(kind: str, patterns: str) -> None:
    knowledge.HANDLE_CLASSES.update(gives(kind, patterns))
    registry.function(patterns)(lambda world, name, args: contents.open_handle(world, kind, name, args))


def data(kind: str, described: Data) -> None:
    """A kind of data in memory."""
    knowledge.DATA[kind] = described
    NOT_TEXT.update(() if described.objects else (kind,))
    INTERCHANGEABLE.update(() if kind == "memmap" or described.is_whole_index else (kind,))
    registry.method(kind)(contents.data_method)
    registry.attribute(kind)(contents.data_attribute)


def reads(kind: str, patterns: str) -> None:
    """Functions that bring a file's data into memory."""
    registry.function(patterns)(lambda world, name, args: contents.read(world, kind, name, args))


def converts(kind: str, names: str) -> None:
    """Functions that give their first argument's data in another form."""
    knowledge.CONVERTERS.update(gives(kind, names))
    registry.function(names)(lambda world, name, args: contents.convert(world, kind, name, args))


def build(world: World, factory: Factory, name: str, args: Args, into: Obj | None) -> Value:
    label = into.cls.name if into and into.cls else name.rpartition(".")[2]
    made = trainers.build_loader(world, factory, label, args, into)
    # One that has no dataset parameter is a dataset itself, which uses a loader only while it is being built.
    return made if factory.positions else datasets.wrap(world, name, args, into)


def loader(keys: str, factory: Factory) -> None:
    """Classes and functions that build a loader."""
    knowledge.FACTORIES.update(dict.fromkeys(keys.split(), factory))
    knowledge.LOADER_SOURCES.update(keys.split())
    registry.constructor(exported(keys))(lambda world, name, args, into: build(world, factory, name, args, into))


def wrapper(keys: str, positions: str = "") -> None:
    """Datasets and transforms that keep their arguments, with the attribute that holds each positional one."""
    knowledge.WRAPPERS.update(dict.fromkeys(keys.split(), tuple(positions.split())))
    registry.constructor(exported(keys))(datasets.wrap)


def pipeline(kind: str, *, is_dataset: bool = True) -> Callable[[StageModel], StageModel]:
    """Enters what a stage of a library's stream does in a worker."""

    def enter(model: StageModel) -> StageModel:
        knowledge.PIPELINES[kind], pipelines.STAGES[kind] = is_dataset, model
        registry.method(kind, "__iter__")(lambda world, it, name, args: pipelines.iterate(world, it, args.site))
        return model

    return enter


def keeping_package(packages: str) -> None:
    """Every class under these keeps its arguments."""

    def wrap(world: World, name: str, args: Args, into: Obj | None) -> Value:
        return datasets.wrap(world, name, args, into) if datasets.keeps_arguments(name) else ()

    knowledge.KEEPING_PACKAGES.extend(f"{package}." for package in packages.split())
    registry.constructor(" ".join(f"{package}.**" for package in packages.split()))(wrap)


def dataset_library(library: str, item_methods: str = "") -> None:
    """One whose classes named `...Dataset` are datasets, with the methods that its own `__getitem__` calls."""
    knowledge.DATASET_LIBRARIES.add(library)
    knowledge.ITEM_METHODS[library] = tuple(item_methods.split())


def launcher(names: str, described: Launcher) -> None:
    """Functions and classes that start processes."""

    def create(world: World, name: str, args: Args) -> Value:
        return launching.create(world, name, described, args, args.get(None, "mp_context", "start_method"))

    knowledge.LAUNCHERS.update(dict.fromkeys(names.split(), described))
    registry.function(names)(create)


def passes_through(keys: str) -> None:
    """Functions that give back the iterable which they are given."""
    registry.function(exported(keys))(lambda world, name, args: args.get(0, "iterable", "dataloader"))
