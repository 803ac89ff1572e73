"""Sends each use of a library to the model that knows it."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable, Hashable
from functools import lru_cache

from dllint.analysis import (
    batches,
    building,
    contents,
    datasets,
    devices,
    familiar,
    launching,
    randomness,
    repeats,
    trainers,
    workers,
)
from dllint.analysis.facts import CONTENT, INDEX, RANDOM, WORKER_ID
from dllint.analysis.relevance import Relevance
from dllint.analysis.tables import data, frameworks, handles, processes
from dllint.analysis.tables.frameworks import key_of
from dllint.analysis.world import World
from dllint.interpreter import classes, containers, iteration
from dllint.interpreter.expressions import text_pattern
from dllint.interpreter.values import NONE, Args, Function, Obj, Site, Value, join, objects, tags_of

_TRACKED = frozenset({"loader", "batches", "sampler", "wrapper", "trainer"})
_PROCESS_KINDS = frozenset({"context", "manager", "shared", "pool", "thread-pool", "process"})
_READS_FILES = re.compile(r"(?i)open|read|load|decode")
_EFFECTS = frozenset({"manual_seed", "set_epoch"})
_FRAME_NAME = re.compile(r"(?i)df|frame|pandas|table|series")
# A method by one of these names, of something that we cannot see into, iterates the loaders that it is given.
_TRAINING_VERBS = frozenset({"fit", "run", "train", "evaluate", "validate", "test", "predict"})
_RANK_LAUNCHERS = {
    name.rpartition(".")[2] for name, launcher in processes.LAUNCHERS.items() if launcher.kind == "ranks"
}
# Half of all calls are to these, which none of the tables knows.
_PLAIN_BUILTINS = {f"builtins.{name}" for name in vars(builtins)}.difference(
    handles.OPENERS, data.READERS, processes.STEADY
)
_LOGGING = re.compile(r"[\w.]*(?:log|warn|seed|sleep)")
_DATASET_NAMES = frozenset({"Dataset", "IterableDataset", "get_worker_info", "random_split", "DistributedSampler"})


@lru_cache(maxsize=4096)
def _takes_path(name: str) -> bool:
    """Whether a function that has no model is likely to be given the path of a file."""
    by_path = name in ("os.path.join", "pathlib.Path") or _READS_FILES.search(name.rpartition(".")[2])
    return bool(by_path) and name not in data.CONVERTERS and name not in data.READERS and name not in handles.OPENERS


class Models:
    """The `Libraries` of a Machine."""

    def __init__(self, world: World, relevance: Relevance) -> None:
        self._world, self._relevance = world, relevance
        self._datasets: set[Obj] = set()

    def knows(self, name: str) -> bool:
        module, _, last = name.rpartition(".")
        in_tables = name in handles.OPENERS or name in data.READERS or name in processes.LAUNCHERS
        from_torch = module.startswith("torch.utils.data") and (
            last in _DATASET_NAMES or key_of(name) in frameworks.WRAPPERS
        )
        return in_tables or from_torch or (key_of(name) in frameworks.FACTORIES and "data" in module)

    def is_subclass(self, name: str, base: str) -> bool | None:
        ancestors = frameworks.ANCESTORS.get(key_of(name))
        return None if ancestors is None or key_of(base) not in frameworks.ANCESTORS else key_of(base) in ancestors

    def follows(self, name: str) -> bool:
        return name in self._relevance.followed

    def follows_any(self, words: frozenset[str]) -> bool:
        return not (self._relevance.followed.isdisjoint(words) and _EFFECTS.isdisjoint(words))

    def call_that_matters(self, function: Function, args: Args, run: Callable[[], Value]) -> Value:
        return familiar.call(self._world, function, args, run)

    def starts_processes(self, name: str) -> bool:
        return name in _RANK_LAUNCHERS

    def call_in_copy(self, function: Function, args: Args, run: Callable[[], Value]) -> Value:
        return repeats.call_in_worker(self._world, function, args, run)

    def returned(self, function: Function, args: Args, result: Value) -> Value:
        m = self._world.m
        for name in self._world.settings.loader_factories if function.owner is None else ():
            module, _, last = name.rpartition(".")
            if (
                last == function.name
                and m.imports.resolve(args.site.file, module)
                and objects(m.force(result), "unknown")
            ):
                return self.call(name, args)
        return result

    def selecting(self, tags: frozenset[Hashable], site: Site) -> None:
        if WORKER_ID in tags and RANDOM not in tags and not _LOGGING.match(self._world.run.text(site)):
            self._world.emit("divide", site)

    def runs_on_import(self, file: str) -> bool:
        return file in self._relevance.active

    def tracks(self, atom: Obj, holder: Obj | None = None) -> bool:
        if atom.kind in batches.KINDS:
            return holder is None or holder.cls is None
        if atom.cls is None or atom.kind in _TRACKED:
            return atom.kind in _TRACKED
        return atom in self._datasets or atom in self._world.loaders or atom in self._world.sent

    def instantiating(self, instance: Obj) -> bool:
        assert instance.cls is not None
        self._world.run.instances.append(instance)
        if not datasets.is_dataset_class(self._world, instance.cls):
            return False
        if datasets.library_bases(self._world.m, instance) or self.follows(instance.cls.name):
            self._datasets.add(instance)
        return instance in self._datasets

    def operation(self, operator: str, left: Value, right: Value) -> Value:
        world = self._world
        if objects(left, "shared"):
            return left
        if operator == "+" and any(obj in self._datasets or obj.kind == "wrapper" for obj in objects(left)):
            site = world.m.site(world.m.statement)
            both = containers.sequence(world.m, "list", [left, right], site)
            chained = any(datasets.is_iterable(world.m, obj) for obj in objects(left))
            name = "torch.utils.data.ChainDataset" if chained else "torch.utils.data.ConcatDataset"
            return datasets.wrap(world, name, Args(site, [(both,)]))
        return contents.operation(world, left, right)

    def attribute(self, receiver: Obj, name: str) -> Value:
        if name in data.DESCRIPTIONS and INDEX in receiver.tags:
            return (self._world.m.obj("unknown", None, [CONTENT]),)
        if receiver.kind in batches.KINDS:
            return batches.attribute(self._world, receiver, name)
        if receiver.kind in data.DATA or receiver.kind == "hdf5-dataset":
            return contents.data_attribute(self._world, receiver, name)
        return ()

    def call(self, name: str, args: Args) -> Value:
        world = self._world
        if world.simulating and world.work is not None:
            self._note_arguments(name, args)
        if name in _PLAIN_BUILTINS:
            return ()
        return (
            self._framework_call(name, args, None)
            or launching.call(world, name, args)
            or randomness.call(world, name, args)
            or self._data_call(name, args)
        )

    def _note_arguments(self, name: str, args: Args) -> None:
        """What worker code does by handing something to a library."""
        world = self._world
        if not name.startswith(("builtins.isinstance", "builtins.hasattr", "builtins.print", "builtins.getattr")):
            for handle in dict.fromkeys(objects(sum(args.values(), ()), "file")):
                contents.note_use(world, handle, args.site)
        if name not in processes.TORCH_DRAWS:
            randomness.note_generators(world, args, name)
        devices.note_call(world, name, args)
        if _takes_path(name):
            world.emit("open", args.site, None, name, join(args.values()))

    def _framework_call(self, name: str, args: Args, instance: Obj | None) -> Value:
        """A library's constructor, called directly or for an instance of a subclass."""
        world, key = self._world, key_of(name)
        factory = frameworks.USER_FACTORY if name in world.settings.loader_factories else frameworks.FACTORIES.get(key)
        if factory is not None:
            label = instance.cls.name if instance and instance.cls else key.partition(".")[2]
            made = trainers.build_loader(world, factory, label, args, instance)
            return made if factory.positions else datasets.wrap(world, name, args, instance)
        if key in frameworks.TRAINERS or key in frameworks.TRAINER_SETTINGS:
            return trainers.create(world, key, args, instance)
        if key in frameworks.DATA_MODULE_FACTORIES:
            return trainers.data_module(world, frameworks.DATA_MODULE_FACTORIES[key], args)
        if key == "torch.DistributedSampler" or key == "torch.BatchSampler":
            return self._sampler(key, args, instance)
        if datasets.keeps_arguments(name):
            return datasets.wrap(world, name, args, instance)
        if instance is not None:
            return ()
        if key in frameworks.PASS_THROUGH and (wrapped := args.get(0, "iterable", "dataloader")):
            return trainers.manage(world, wrapped) if frameworks.PASS_THROUGH[key] else wrapped
        if key == "torch.get_worker_info":
            world.emit("identify", args.site, name=key)
            return workers.worker_info(world)
        if key == "torch.random_split":
            return datasets.split(world, args)
        if key in frameworks.MEASURING:
            datasets.measure(world, args.get(0, "data_source"), args.site)
        if key.startswith("torch.") and key.endswith("Sampler"):
            return (world.m.obj("other-sampler", args.site),)
        return batches.collate(world, args.get(0), args.site) if key in data.DEFAULT_COLLATE else ()

    def _sampler(self, key: str, args: Args, instance: Obj | None) -> Value:
        m = self._world.m
        sampler = instance or m.obj("sampler", args.site)
        sampler.name, sampler.args = key, args
        positions = frameworks.DISTRIBUTED_SAMPLER if key == "torch.DistributedSampler" else ("sampler",)
        for name, value in building.named_arguments(args, positions).items():
            m.store(sampler, name, value)
        if key in frameworks.MEASURING:
            datasets.measure(self._world, args.get(0, "dataset"), args.site)
        return (sampler,)

    def _data_call(self, name: str, args: Args) -> Value:
        world, m = self._world, self._world.m
        module, _, function = name.rpartition(".")
        if name in handles.OPENERS:
            return contents.open_handle(world, handles.OPENERS[name], name, args)
        if name in data.READERS:
            return contents.read(world, data.READERS[name], name, args)
        if name in data.SPLITTERS:
            return contents.split(world, args)
        if name == "torch.device":
            return devices.device(world, args)
        if name in processes.STEADY:
            return m.unknown(*args.values(), kind="number")
        if name == "copy.deepcopy" and objects(args.get(0), *batches.KINDS) + [
            obj for obj in objects(args.get(0), "list", "tuple", "dict") if obj.origin
        ]:
            return m.unknown()
        is_function = function[:1].islower() or function.endswith("Tensor")
        if module in data.TENSOR_MODULES and is_function and not function.startswith(data.NOT_TENSOR_FUNCTIONS):
            return devices.placed(world, contents.convert(world, "tensor", name, args), args)
        if name in data.CONVERTERS or name in data.BATCH_VIEW_FUNCTIONS or (module == "numpy" and is_function):
            return contents.convert(
                world, data.CONVERTERS.get(name, "array" if module == "numpy" else "tensor"), name, args
            )
        if name.startswith("builtins.") or name.startswith("functools."):
            return ()
        return datasets.guess_wrapper(world, args) if function[:1].isupper() else ()

    def method(self, receiver: Obj, name: str, args: Args) -> Value:
        world, kind = self._world, receiver.kind
        if receiver in world.loaders and name in ("__iter__", "_get_iterator"):
            return workers.start(world, world.loaders[receiver], args.site)
        if receiver in world.loaders and name == "__len__":
            datasets.measure(world, receiver.fields.get("dataset", ()), args.site)
        if name == "set_epoch":
            world.emit("set-epoch", args.site, receiver, value=args.get(0, "epoch"))
        if kind in batches.KINDS:
            return batches.method(world, receiver, name, args)
        if (kind == "cuda-tensor" or name in devices.METHODS) and (
            moved := devices.method(world, receiver, name, args)
        ):
            return moved
        if kind in _PROCESS_KINDS:
            return launching.method(world, receiver, name, args)
        if kind == "rng":
            return randomness.method(world, receiver, name, args)
        if kind in handles.HANDLES and receiver.args is not None:
            return contents.handle_method(world, receiver, name, args)
        if args.keywords and world.work is not None:
            randomness.note_generators(world, args, name)
        if kind in data.DATA:
            return contents.data_method(world, receiver, name, args)
        if kind == "batches" and name == "next":
            return iteration.draw(world.m, (receiver,), args.site)
        if kind == "range" and name == "__getitem__":
            return world.m.unknown(args.get(0), (receiver,), kind="number")
        if kind in ("instance", "wrapper", "trainer"):
            return self._library_method(receiver, name, args)
        return self._unknown_method(receiver, name, args)

    def _library_method(self, receiver: Obj, name: str, args: Args) -> Value:
        world = self._world
        if name == "__init__":
            bases = classes.outside_bases(world.m, receiver.cls) if receiver.cls else ()
            return next(filter(None, (self._framework_call(base, args, receiver) for base in bases)), NONE)
        if receiver.name in frameworks.TRAINERS:
            return trainers.method(world, receiver, name, args)
        if name == "__getitem__":
            return datasets.get_item(world, receiver, args)
        if name == "__call__" and world.work is not None:
            return datasets.apply_transforms(world, receiver, args)
        if name == "__iter__" and (inner := datasets.children(world, receiver)):
            return iteration.start(world.m, inner, args.site)
        return datasets.add_stage(world, receiver, name, args) or self._unknown_method(receiver, name, args)

    def _unknown_method(self, receiver: Obj, name: str, args: Args) -> Value:
        world = self._world
        is_path = receiver.kind == "str" or not args.positional or text_pattern(args.get(0)) in ("r", "rb", "rt")
        if (name in handles.PATH_OPENERS and is_path) or name in ("glob", "rglob"):
            return contents.open_handle(
                world, handles.PATH_OPENERS[name], f"Path.{name}", args.replacing([(receiver,), *args.positional])
            )
        if name in data.READING_METHODS:
            return contents.read(world, data.READING_METHODS[name], name, args.replacing([(receiver,)]))
        if world.work is not None:
            if name in ("__iter__", "__next__") and receiver.kind not in ("str", "number"):
                world.emit("foreign", args.site, receiver)
            elif _READS_FILES.search(name if name != "__call__" else receiver.name) and tags_of(*args.values()):
                world.emit("open", args.site, None, name, join(args.values()))
        elif (
            name in contents.VIEWS and receiver.kind in ("unknown", "option") and not _FRAME_NAME.search(receiver.name)
        ):
            return contents.dict_view(world, receiver, name, world.m.member(receiver, "value"), args.site)
        elif name in _TRAINING_VERBS:
            for loader in trainers.loaders_in(world, join(args.values())):
                loader.managed = True
                workers.start(world, loader, args.site)
        if name == "__getitem__" and "transform" in receiver.fields:
            return datasets.get_item(world, receiver, args)
        guessed = datasets.guess_wrapper(world, args) if name == "__call__" or name[:1].isupper() else ()
        return guessed or datasets.add_stage(world, receiver, name, args)
