"""BasicSR, whose pipelines build the datasets that an options file names."""

from __future__ import annotations

from dllint.configs.files import YAML_SUFFIXES
from dllint.interpreter import calls, containers
from dllint.interpreter.values import NONE, Args, Site, Value, const, constants, objects, placed
from dllint.libraries import class_registries, registry
from dllint.simulation import building, command_line, config_choices, config_values, knowledge, trainers
from dllint.simulation.world import World

knowledge.LOADER_SOURCES.update(("basicsr.train_pipeline", "basicsr.build_dataloader"))


def _options(world: World, site: Site) -> Value:
    given = [words[0] for flag, words in command_line.flags(command_line.arguments(world)) if flag == "-opt" and words]
    path = placed(given[0].value, None) if given and given[0].is_known else calls.option(world.m, "-opt", ())
    file = config_choices.choose_file(world, path, YAML_SUFFIXES, site)
    if not isinstance(file, str):
        return file
    options = config_values.loaded(world, world.catalogue.files.tree(file), site)
    for listed in objects(config_values.at(world, options, "datasets", site), "dict"):
        for name, dataset in config_values.entries(listed).items():
            config_values.assign(world, dataset, ["phase"], const(name.partition("_")[0]), site)
            config_values.assign(world, dataset, ["scale"], world.m.unknown(kind="number"), site)
    return options


@registry.function("basicsr.*.parse_options")
def _parse_options(world: World, name: str, args: Args) -> Value:
    return (containers.sequence(world.m, "tuple", [_options(world, args.site), world.m.unknown()], args.site),)


@registry.function("basicsr.*.build_dataset")
def _build_dataset(world: World, name: str, args: Args) -> Value:
    options = args.get(0, "dataset_opt")
    key = containers.get_item(world.m, options, const("type"), args.site)
    cls = class_registries.look_up(world, class_registries.named(world, "DATASET_REGISTRY"), key, args.site)
    return calls.call(world.m, cls, Args(args.site, [options]))


@registry.function("basicsr.*.build_dataloader")
def _build_loader(world: World, name: str, args: Args) -> Value:
    """Only the training phase has workers."""
    options = args.get(1, "dataset_opt")
    phases = constants(config_values.at(world, options, "phase", args.site))
    count = const(0)
    if not phases or "train" in phases:
        count = containers.get_item(world.m, options, const("num_worker_per_gpu"), args.site)
    given = Args(args.site, [args.get(0, "dataset")], {"num_workers": count})
    return (building.build(world, knowledge.PLAIN_FACTORY, name.rpartition(".")[2], given).obj,)


@registry.function("basicsr.*.train_pipeline")
def _train(world: World, name: str, args: Args) -> Value:
    options, site = _options(world, args.site), args.site
    training = containers.get_item(
        world.m, containers.get_item(world.m, options, const("datasets"), site), const("train"), site
    )
    dataset = _build_dataset(world, name, Args(site, [training]))
    trainers.iterate(world, _build_loader(world, name, Args(site, [dataset, training])), site)
    return NONE
