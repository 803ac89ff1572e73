"""WebDataset. A pipeline is divided between workers only by a `split_by_worker` stage."""

from __future__ import annotations

from dllint.interpreter import calls, containers, iteration
from dllint.interpreter.values import NONE, Args, Atom, External, Obj, Value, external, join, objects, present
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, exported
from dllint.libraries.torch.loaders import TORCH_ORDER
from dllint.simulation import datasets, knowledge, pipelines
from dllint.simulation.knowledge import Factory, key_of
from dllint.simulation.pipelines import SOURCE, Traversal
from dllint.simulation.world import World

PIPELINE = "wds-pipeline"
SPLITTER = "webdataset.split_by_worker"
_CLASSES = "webdataset.WebDataset webdataset.DataPipeline"
# Each is a function that makes a stage, and a method that adds one.
_FILTERS = """map map_dict map_tuple select decode xdecode batched unbatched listed unlisted shuffle detshuffle to_tuple
    slice rename rename_keys extract_keys rsample associate log_keys mcached lmdb_cached"""
_IN_PLACE = "with_epoch with_length repeat append"
_RESAMPLING = each("webdataset", "ResampledShards ResampledShardList resampled MultiShardSample DirectoryShardList")
_LENGTH = describe.unpicklable(
    "the class that `with_length` makes on the spot",
    "webdataset.pipeline.add_length_method",
    "call `with_length` on a `WebLoader`, or keep the length apart from the dataset",
)

describe.loader("webdataset.WebLoader", Factory(TORCH_ORDER, passes_on=True))
describe.keeping_package("webdataset")
describe.wrapper(each("webdataset", f"{_FILTERS} resampled tarfile_to_samples"))
knowledge.ITERABLE_BASES.update(_CLASSES.split())
knowledge.SELF_SHARDING.append("webdataset.")


def _create(world: World, name: str, args: Args, into: Obj | None) -> Value:
    return () if into is not None else (pipelines.stage(world, PIPELINE, key_of(name), args),)


registry.constructor(exported(f"{_CLASSES} webdataset.RandomMix webdataset.RoundRobin"))(_create)


@registry.method(f"{PIPELINE} {_CLASSES}", f"{_FILTERS} compose")
def _add_stage(world: World, pipeline: Obj, name: str, args: Args) -> Value:
    return (pipelines.stage(world, PIPELINE, f"webdataset.{name}", args, (pipeline,)),)


@registry.method(f"{PIPELINE} {_CLASSES}", _IN_PLACE)
def _change(world: World, pipeline: Obj, name: str, args: Args) -> Value:
    m = world.m
    if name == "with_length":
        m.write(pipeline, "class", (m.obj(_LENGTH, args.site),))
    elif name == "append":
        m.store(pipeline, "appended", join([pipeline.fields.get("appended", ()), args.get(0, "f")]))
        return NONE
    return (pipeline,)


@registry.method("loader", f"{_FILTERS} compose with_epoch with_length repeat")
def _extend_loader(world: World, loader: Obj, name: str, args: Args) -> Value:
    """What is added to a `WebLoader` runs in the parent."""
    return (loader,) if world.loaders[loader].label == "WebLoader" else ()


@describe.pipeline(PIPELINE)
def _run(traversal: Traversal, stage: Obj) -> Value:
    m, role, args = traversal.world.m, pipelines.role(stage), stage.args
    assert args is not None
    steps: list[tuple[Value, bool]] = []
    if role == "WebDataset":
        steps = _default_steps(traversal, stage, args)
    elif role in ("DataPipeline", "compose"):
        for given in args.positional:
            listed = iteration.listed(m, given) if objects(given, "list") else [given]
            steps += [(it, True) for it in listed] if listed else [(datasets.flattened(given, "list"), False)]
        steps.append((args.more_positional, False))
    steps.append((present(stage.fields.get("appended", ())), False))

    def through(count: int) -> Value:
        if count == 0:
            return _first_items(traversal, stage, args)
        step, is_certain = steps[count - 1]
        if any(isinstance(atom, External) and key_of(atom.name) == SPLITTER for atom in step):
            return traversal.share(stage, lambda: through(count - 1), is_certain=is_certain and len(step) == 1)
        items = through(count - 1)
        return join([_run_step(traversal, stage, atom, items) for atom in step]) or items

    return through(len(steps))


def _default_steps(traversal: Traversal, stage: Obj, args: Args) -> list[tuple[Value, bool]]:
    m = traversal.world.m
    if args.get(2, "mode") or m.assumptions.truth(args.get(3, "resampled") or NONE) is not False or args.more_keywords:
        traversal.unseen(stage)
    return [(args.get(None, "nodesplitter"), True), (args.get(None, "workersplitter") or external(SPLITTER), True)]


def _first_items(traversal: Traversal, stage: Obj, args: Args) -> Value:
    m, role = traversal.world.m, pipelines.role(stage)
    if role == "WebDataset":
        m.note_selecting(args.site, args.get(0, "urls"))
    elif role in ("RandomMix", "RoundRobin"):
        return traversal.items(iteration.items_of(m, args.get(0, "datasets"), args.site))
    elif SOURCE in stage.fields:
        items = traversal.items(stage.fields[SOURCE])
        traversal.apply(datasets.callables(join(args.values())) if role != "compose" else (), items, stage)
    return m.unknown()


def _run_step(traversal: Traversal, stage: Obj, step: Atom, items: Value) -> Value:
    """One argument of `DataPipeline` or `compose`: a source, or what takes the stream so far and gives another."""
    world, site = traversal.world, stage.site or traversal.site
    m = world.m
    if isinstance(step, External):
        return items if step.name.startswith("webdataset.") else traversal.unseen(stage)
    if isinstance(step, Obj) and step.kind == "wrapper" and step.name.startswith("webdataset."):
        if key_of(step.name) in _RESAMPLING.split():
            world.emit("resample", site, step)
        m.note_selecting(step.site or site, step.fields.get(0, ()), step.fields.get("urls", ()))
        traversal.apply(datasets.callables(join(step.fields.values())), items, step)
        return m.unknown()
    if isinstance(step, Obj) and (step.kind in (*knowledge.PIPELINES, "tuple") or datasets.is_iterable(step)):
        return traversal.items((step,))
    upstream = Args(site, [(containers.collection(m, "list", items, site),)])
    if isinstance(step, Obj) and step.cls is not None and step.cls.find("run"):
        return iteration.items_of(m, calls.call_method(m, (step,), "run", upstream), site)
    if datasets.callables((step,)):
        return iteration.items_of(m, calls.call(m, (step,), upstream), site)
    return traversal.unseen(stage) if objects((step,), "unknown", "option") else items
