"""Hugging Face's transformers."""

from __future__ import annotations

import re
from functools import partial

from dllint.interpreter import calls, iteration
from dllint.interpreter.values import NONE, Args, Class, Obj, Site, Value, const, join, objects, present
from dllint.libraries import accelerate, describe, registry
from dllint.libraries.describe import exported
from dllint.simulation import building, datasets, knowledge, trainers
from dllint.simulation.world import World

_TRAINERS = "transformers.Trainer transformers.Seq2SeqTrainer"
_POSITIONS = ("model", "args", "data_collator", "train_dataset", "eval_dataset")
# By the Trainer's method: its dataset, and the method that builds the loader, which a subclass may override.
_PHASES = {
    "train": ("train_dataset", "get_train_dataloader"),
    "evaluate": ("eval_dataset", "get_eval_dataloader"),
    "predict": ("test_dataset", "get_test_dataloader"),
}
_DATASET_OF = {builder: dataset for dataset, builder in _PHASES.values()}
# The hooks of a callback, by the moment in an epoch at which they run.
_MOMENTS = {"start": "on_epoch_begin", "batch": "on_step_begin on_step_end", "end": "on_epoch_end on_evaluate"}
_COLLATORS = "WithPadding ForSeq2Seq ForLanguageModeling ForTokenClassification"
_MODEL_CLASS = re.compile(r"Model$|For[A-Z]")
_TORCH_NAMES = {
    "data_collator": "collate_fn",
    "per_device_train_batch_size": "batch_size",
    "dataloader_num_workers": "num_workers",
    "dataloader_persistent_workers": "persistent_workers",
    "dataloader_multiprocessing_context": "multiprocessing_context",
}

knowledge.LOADER_SOURCES.update(_TRAINERS.split())
knowledge.LOADER_HOOKS.extend(_DATASET_OF)
knowledge.HARMLESS_RESULTS.extend(
    f"transformers.*{kind}{call}"
    for kind in ("Tokenizer", "TokenizerFast", "Processor", "FeatureExtractor")
    for call in ("", ".from_pretrained")
)
# A spawned worker may be unable to import the code that comes with a download.
knowledge.FOREIGN_CODE_OPTIONS.add("trust_remote_code")
describe.wrapper(" ".join(f"transformers.DataCollator{it}" for it in _COLLATORS.split()), "tokenizer")
registry.constructor(exported(_TRAINERS))(partial(trainers.create, positions=_POSITIONS))
registry.constructor(exported("transformers.TrainingArguments transformers.Seq2SeqTrainingArguments"))(trainers.create)
describe.seeds_globals("transformers.*.set_seed transformers.*.enable_full_determinism")


@registry.function("transformers.*.from_pretrained")
def _from_pretrained(world: World, name: str, args: Args) -> Value:
    if _MODEL_CLASS.search(name.split(".")[-2]):
        world.emit("pretrained", args.site, name=name)
    return ()


@registry.method(_TRAINERS, " ".join(_PHASES))
def _run(world: World, trainer: Obj, name: str, args: Args) -> Value:
    wanted, builder = _PHASES[name]
    if trainer.cls is not None and trainer.cls.find(builder):
        dataset = [] if name == "train" else [args.get(0, wanted) or NONE]
        loader = calls.call_method(world.m, (trainer,), builder, Args(args.site, dataset))
    else:
        loader = accelerate.prepared(world, _build(world, trainer, name, wanted, args), args.site)
    if name == "train":
        _train(world, trainer, loader, args.site)
    else:
        trainers.iterate(world, loader, args.site)
    return world.m.unknown()


def _train(world: World, trainer: Obj, loader: Value, site: Site) -> None:
    m, settings = world.m, trainer.fields.get("args", ())
    callbacks = join([trainer.fields.get("callbacks", ()), world.state.get((_add_callback, trainer), ())])
    classes = tuple(atom for atom in datasets.flattened(callbacks, "list", "tuple") if isinstance(atom, Class))
    callbacks += calls.call(m, classes, Args(site)) if classes else ()
    progress = (m.obj("unknown", None, [iteration.VARIES]),)
    given = Args(site, [settings or m.unknown(), progress, m.unknown()], {"train_dataloader": loader})
    given.more_keywords = m.unknown()
    count = join(it.fields.get("num_train_epochs", ()) for it in objects(settings))

    def tell(moment: str) -> None:
        # Only a loader that has the method is told: a prepared one, and not torch's own.
        for told in objects(loader) if moment == "start" else ():
            if told.kind == accelerate.PREPARED or (told.cls is not None and told.cls.find("set_epoch")):
                calls.call_method(m, (told,), "set_epoch", Args(site, [(m.obj("number", None, [iteration.VARIES]),)]))
        trainers.call_hooks(world, callbacks, _MOMENTS[moment], given)

    trainers.run_epochs(world, loader, site, count, tell)


@registry.method(_TRAINERS, "add_callback")
def _add_callback(world: World, trainer: Obj, name: str, args: Args) -> Value:
    world.state[_add_callback, trainer] = world.state.get((_add_callback, trainer), ()) + args.get(0, "callback")
    return NONE


@registry.method(_TRAINERS, " ".join(_DATASET_OF))
def _get_loader(world: World, trainer: Obj, name: str, args: Args) -> Value:
    return accelerate.prepared(world, _build(world, trainer, name, _DATASET_OF[name], args), args.site)


@registry.attribute(_TRAINERS, "accelerator")
def _accelerator(world: World, trainer: Obj, name: str) -> Value:
    return trainers.create(world, "accelerate.Accelerator", Args(world.m.site(world.m.statement)), None)


def _build(world: World, trainer: Obj, name: str, wanted: str, args: Args) -> Value:
    options, is_hidden = {str(key): value for key, value in trainer.fields.items()} | args.keywords, False
    alternatives = objects(trainer.fields.get("args", ()))
    for settings in alternatives:
        options.update((str(key), join(it.fields.get(key, ()) for it in alternatives)) for key in settings.fields)
        is_hidden = is_hidden or settings.kind != "trainer" or settings.escaped
    given = {ours: present(options[theirs]) for theirs, ours in _TORCH_NAMES.items() if theirs in options}
    inferred = is_hidden and "num_workers" not in given
    given.setdefault("num_workers", world.m.unknown() if inferred else const(0))
    also = options.get("eval_dataset", ()) if name == "train" else args.get(0)
    given["dataset"] = join([options.get(wanted, ()), also])
    label = f"{trainer.name.partition('.')[2] or 'Trainer'}.{name}"
    loader = building.register(world, knowledge.PLAIN_FACTORY, label, args.site, given)
    loader.inferred |= inferred
    return (loader.obj,)
