"""mmengine and mmcv: configs in Python with `_base_`, pipelines, and the loaders that a `Runner` builds."""

from __future__ import annotations

import posixpath

from dllint.configs.files import YAML_SUFFIXES
from dllint.configs.limits import MAX_INCLUDE_DEPTH
from dllint.configs.merging import as_table
from dllint.configs.nodes import Unresolved
from dllint.interpreter import calls, containers, iteration
from dllint.interpreter.values import ANY, NONE, Args, Obj, Site, Value, constants, external, join, objects, present
from dllint.libraries import attribute_dicts, class_registries, describe, registry
from dllint.libraries.class_registries import OPENMMLAB, in_each
from dllint.project.span import Span
from dllint.simulation import building, command_line, config_choices, config_values, knowledge, python_configs, trainers
from dllint.simulation.world import World

_CONFIG = "mmengine.ConfigDict"
_TOOLBOXES = OPENMMLAB.removeprefix("mmengine mmcv ")
_PHASES = ("train", "val", "test")
_TRAINING_FUNCTIONS = "train_detector train_segmentor train_model"

config_values.declare(_CONFIG)
knowledge.SAME_CLASS.update(dict.fromkeys(("mmengine.Config", "mmcv.Config", "mmcv.ConfigDict"), _CONFIG))
knowledge.LOADER_SOURCES.update(("mmengine.Runner", "mmengine.FlexibleRunner"))
knowledge.LOADER_SOURCES.update(
    in_each(_TOOLBOXES, f"build_dataloader {_TRAINING_FUNCTIONS}").replace(".*", "").split()
)
knowledge.DYNAMIC_CALLERS.update(("mmengine.Config", "mmcv.Config"))
knowledge.WRAPPERS["mmengine.Compose"] = ("transforms",)
registry.constructor(describe.exported(_CONFIG))(attribute_dicts.create)


@registry.function("mmengine.*.fromfile mmcv.*.fromfile")
def _from_file(world: World, name: str, args: Args) -> Value:
    file = config_choices.choose_file(world, args.get(0, "filename"), (".py", *YAML_SUFFIXES), args.site)
    if not isinstance(file, str):
        return file
    config = _with_bases(world, file, args.site, ())
    for module in iteration.items_of(
        world.m, config_values.at(world, config, "custom_imports.imports", args.site), args.site
    ):
        config_values.locate(world, (module,), args.site)
    return config


def _with_bases(world: World, file: str, site: Site, chain: tuple[str, ...]) -> Value:
    config = config_values.container(world, "dict", site, _CONFIG)

    def inherit(named: Value) -> Value:
        for path in constants(join(iteration.listed(world.m, named) or [named])):
            base = posixpath.normpath(posixpath.join(posixpath.dirname(file), str(path)))
            if base in (file, *chain) or len(chain) > MAX_INCLUDE_DEPTH or base not in world.catalogue.files:
                cause = "inherits from itself" if base in world.catalogue.files else "is not in the project"
                merge(config_values.note_unread(world, Unresolved(Span(file, 0, 0), f"the config `{path}` {cause}")))
            else:
                merge(_with_bases(world, base, site, (*chain, file)))
        return (config,)

    def merge(layer: Value) -> None:
        if source := config_values.only_dict(layer):
            source.fields.pop("_base_", None)
            config_values.merge_into(world, config, source)
        else:
            world.m.store(config, ANY, layer)

    if file.endswith(".py"):
        merge(python_configs.load(world, file, site, _CONFIG, inherit))
    else:
        own = config_values.loaded(world, as_table(world.catalogue.files.tree(file)), site, _CONFIG)
        inherit(join(layer.fields.get("_base_", ()) for layer in objects(own, "dict")))
        merge(own)
    return (config,)


@registry.method(_CONFIG, "merge_from_dict")
def _merge_options(world: World, config: Obj, name: str, args: Args) -> Value:
    for options in objects(args.get(0, "options"), "dict"):
        for key, value in config_values.entries(options).items():
            config_values.assign(world, (config,), key.split("."), value, args.site)
    if not objects(args.get(0, "options"), "dict"):
        for path, node in command_line.settings(command_line.arguments(world)):
            config_values.assign(world, (config,), path, config_values.to_value(world, node, args.site), args.site)
    return NONE


registry.method(_CONFIG, "to_dict")(lambda world, config, name, args: config_values.copied(world, (config,), args.site))
registry.method(_CONFIG, "dump")(lambda world, config, name, args: NONE)
registry.attribute(_CONFIG, "_cfg_dict")(lambda world, config, name: (config,))


@registry.constructor(in_each(OPENMMLAB, "Compose"))
def _compose(world: World, name: str, args: Args, into: Obj | None) -> Value:
    return class_registries.wrap(
        world, "mmengine.Compose", Args(args.site, [], {"transforms": args.get(0, "transforms")}), into
    )


@registry.constructor(" ".join(f"{library}.**" for library in OPENMMLAB.split()))
def _dataset(world: World, name: str, args: Args, into: Obj | None) -> Value:
    return class_registries.wrap(world, name, args, into) if name.endswith("Dataset") else ()


@registry.method("mmcv.BaseTransform", "__call__")
def _transform(world: World, step: Obj, name: str, args: Args) -> Value:
    return calls.call_method(world.m, (step,), "transform", args)


@registry.function(in_each(_TOOLBOXES, "build_dataset"))
def _build_dataset(world: World, name: str, args: Args) -> Value:
    return (
        class_registries.built_parts(world, args.get(0, "cfg"), "DATASETS", args.site)
        if objects(args.get(0, "cfg"), "dict")
        else ()
    )


@registry.function(in_each(_TOOLBOXES, "build_dataloader"))
def _build_old_loader(world: World, name: str, args: Args) -> Value:
    count = args.get(2, "workers_per_gpu") or world.m.unknown()
    return _loader(world, "build_dataloader", {"dataset": args.get(0, "dataset"), "num_workers": count}, args.site)


@registry.function(in_each(_TOOLBOXES, _TRAINING_FUNCTIONS))
def _train_the_old_way(world: World, name: str, args: Args) -> Value:
    given = args.get(1, "dataset")
    dataset = join(map(containers.contents, objects(given, "list", "tuple"))) or given
    count = config_values.at(world, args.get(2, "cfg"), "data.workers_per_gpu", args.site) or world.m.unknown()
    label = name.rpartition(".")[2]
    trainers.iterate(world, _loader(world, label, {"dataset": dataset, "num_workers": count}, args.site), args.site)
    return NONE


def _loader(world: World, label: str, given: dict[str, Value], site: Site) -> Value:
    return (building.build(world, knowledge.PLAIN_FACTORY, label, Args(site, [], given)).obj,)


@registry.constructor("mmengine.*.Runner mmengine.*.FlexibleRunner")
def _runner(world: World, name: str, args: Args, into: Obj | None) -> Value:
    return trainers.create(world, "mmengine.Runner", args, into)


@registry.function("mmengine.*.from_cfg")
def _runner_from_config(world: World, name: str, args: Args) -> Value:
    keys = [f"{phase}_dataloader" for phase in _PHASES]
    given = {key: value for key in keys if (value := config_values.at(world, args.get(0, "cfg"), key, args.site))}
    return _runner(world, name, Args(args.site, [], given), None)


@registry.method("mmengine.Runner", " ".join(_PHASES))
def _run(world: World, runner: Obj, name: str, args: Args) -> Value:
    for phase in (name, "val") if name == "train" else (name,):
        given = present(runner.fields.get(f"{phase}_dataloader", ()))
        trainers.iterate(world, _build_loader(world, f"Runner.{name}", Args(args.site, [given])), args.site)
    return world.m.unknown()


@registry.function("mmengine.*.build_dataloader")
def _build_loader(world: World, name: str, args: Args) -> Value:
    loaders: list[Value] = []
    for config in objects(args.get(0, "dataloader")):
        if config.kind in ("unknown", "option"):
            given = {key: world.m.member(config, key) for key in ("dataset", "num_workers")}
        elif config.kind == "dict":
            given = config_values.entries(config, "sampler", "batch_sampler", "collate_fn", "worker_init_fn")
            given["dataset"] = class_registries.built_parts(world, given.get("dataset", ()), "DATASETS", args.site)
            given |= {
                key: _function(world, config.fields[key], args.site)
                for key in knowledge.SENT_TO_WORKERS[1:]
                if key in config.fields
            }
        else:
            loaders.append((config,))
            continue
        loaders.append(_loader(world, name.removeprefix("mmengine.runner."), given, args.site))
    return join(loaders)


def _function(world: World, value: Value, site: Site) -> Value:
    """A config for `collate_fn` or `worker_init_fn` names a function, and gives its keywords."""
    config = config_values.only_dict(value)
    if config is None:
        return value
    function = class_registries.look_up(
        world, class_registries.named(world, "FUNCTIONS"), config.fields.get("type", ()), site
    )
    if objects(function, "library-class"):
        return NONE
    return calls.call(
        world.m, external("functools.partial"), Args(site, [function], config_values.entries(config, "type"))
    )
