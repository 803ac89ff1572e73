"""What is taken of a library that has no model, from the conventions by which libraries name their own functions.

Only a library's names count here, never the user's. What such a call returns stays unknown, with its reason, but for
the things that are named below.
"""

from __future__ import annotations

import re

from dllint.interpreter.values import Args, Obj, Site, Value, join, objects, tags_of
from dllint.libraries import registry
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import contents, datasets, trainers, workers
from dllint.simulation.facts import UNKNOWN_STREAM, Loader
from dllint.simulation.world import World
from dllint.syntax import nodes as n

_READS_FILES = re.compile(r"(?i)open|read|load|decode")
_NAMED_AS_TORCHS = ("random_split", "Subset", "ConcatDataset")
# What keeps the functions and transforms that it is given, in order to call them on each sample.
_COMPOSES = re.compile(r"Compose|(?<![a-z])compose|Lambda|Sequential|Apply|OneOf|SomeOf|RandomChoice|RandomOrder")
_SETS_EPOCH = re.compile(r"(?<!per_)epoch")
_ITERATES = "fit run train evaluate validate test predict lr_find range_test"


@registry.function("**")
def _function(world: World, name: str, args: Args) -> Value:
    last = name.rpartition(".")[2]
    if world.work is not None and _READS_FILES.search(last):
        world.emit("open", args.site, None, name, join(args.values()))
    if world.work is not None and "seed" in last.lower():
        world.emit("seed", args.site, None, UNKNOWN_STREAM)
    for loader in trainers.loaders_in(world, join(args.values())) if _SETS_EPOCH.search(last) else ():
        loader.is_told_epochs = True
    if last in _NAMED_AS_TORCHS and _has_datasets(args.get(0)):
        return world.m.libraries.call(f"torch.utils.data.{last}", args)
    if _COMPOSES.search(last) and (held := datasets.callables(join(args.values()))):
        return datasets.wrap(world, datasets.GUESSED, args.replacing([], {"transforms": held}))
    return () if name.startswith("functools.") else datasets.guess_wrapper(world, args)


def _has_datasets(given: Value) -> bool:
    return any(map(datasets.is_dataset, objects(datasets.flattened(given, "list", "tuple"))))


def _wrapped_loaders(world: World, value: Value) -> list[Loader]:
    """Those that a library was given first, as for a progress bar, or to prefetch batches or combine loaders."""
    made = (it for it in objects(value, "unknown") if "." in it.name and not it.name.startswith("builtins."))
    return trainers.loaders_in(world, join(it.args.get(0) for it in made if it.args and not it.sources))


def _start(world: World, loaders: list[Loader], site: Site) -> Value:
    """The library may also set their epoch."""
    for loader in loaders if world.work is None else ():
        trainers.manage(world, (loader.obj,))
        workers.start(world, loader, site)
    return ()


@registry.method(LAST_RESORT, _ITERATES)
def _train(world: World, receiver: Obj, name: str, args: Args) -> Value:
    given = join(args.values())
    return _start(world, trainers.loaders_in(world, given) + _wrapped_loaders(world, given), args.site)


@registry.method("unknown", "__iter__")
def _iterate(world: World, receiver: Obj, name: str, args: Args) -> Value:
    """A function's result that is unpacked may be only the loader again, beside other things."""
    is_class = receiver.name.rpartition(".")[2][:1].isupper()
    if not (receiver.args and world.loaders and (is_class or isinstance(world.m.statement, n.For))):
        return ()
    return _start(world, _wrapped_loaders(world, (receiver,)), args.site)


@registry.method("unknown option", " ".join(contents.VIEWS))
def _view(world: World, mapping: Obj, name: str, args: Args) -> Value:
    if world.work is not None:
        return ()
    return contents.dict_view(world, mapping, name, world.m.member(mapping, "value"), args.site)


registry.method("range", "__getitem__")(
    lambda world, it, name, args: world.m.unknown(args.get(0), (it,), kind="number")
)


@registry.method(LAST_RESORT)
def _method(world: World, receiver: Obj, name: str, args: Args) -> Value:
    if world.work is not None:
        if name in ("__iter__", "__next__") and receiver.kind not in ("str", "number"):
            world.emit("foreign", args.site, receiver)
        elif _READS_FILES.search(name) and tags_of(*args.values()):
            world.emit("open", args.site, None, name, join(args.values()))
        if receiver.born < world.work.began:
            world.emit("unseen", args.site, receiver, name)
    return datasets.guess_wrapper(world, args)
