"""Which loaders are built, and whether they may have workers."""

from __future__ import annotations

from dllint.interpreter import calls, zeros
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import (
    ABSENT,
    NONE,
    Args,
    Atom,
    Class,
    Const,
    Function,
    Obj,
    Site,
    Value,
    const,
    constants,
    join,
    number_of,
    objects,
    present,
    tags_of,
)
from dllint.simulation import datasets
from dllint.simulation.facts import Count, Loader
from dllint.simulation.knowledge import LOADER_HOOKS, SENT_TO_WORKERS, Factory, key_of
from dllint.simulation.world import World


def named_arguments(args: Args, positions: tuple[str, ...]) -> dict[str, Value]:
    return dict(zip(positions, args.positional, strict=False)) | args.keywords


def build(world: World, factory: Factory, label: str, args: Args, obj: Obj | None = None) -> Loader:
    """`obj` is the instance, for a subclass of a loader."""
    given = {factory.renamed.get(name, name): value for name, value in named_arguments(args, factory.positions).items()}
    given = {name: value for name, value in given.items() if name not in factory.ignores}
    if ABSENT in given.get("num_workers", (ABSENT,)):
        hidden = args.more_keywords or args.more_positional
        fallback = calls.option(world.m, "", ()) if hidden else const(factory.defaults.get("num_workers", 0))
        given["num_workers"] = present(given.get("num_workers", ())) + fallback
    for name, default in factory.defaults.items():
        given.setdefault(name, const(default))
    return register(world, factory, label, args.site, given, obj)


def register(
    world: World, factory: Factory, label: str, site: Site, given: dict[str, Value], obj: Obj | None = None
) -> Loader:
    m = world.m
    if given.get("dataset"):
        value = datasets.as_given_to_loader(given["dataset"])
        possible = tuple(filter(_may_be_dataset, value)) or tuple(objects(value))
        given["dataset"] = possible or m.gap("none of its values that dllint can see is a dataset", site)
    obj = obj or m.obj("loader", site)
    obj.args = obj.args or Args(site)
    for name in (*SENT_TO_WORKERS, *factory.also_sends, "sampler", "batch_sampler", "batch_size", "num_workers"):
        if value := present(given.get(name, ())):
            m.store(obj, name, value)
    if constants(sampler := given.get("sampler", NONE)) == [None] * len(sampler):
        m.store(obj, "sampler", m.unknown(kind="other-sampler"))
    loader = Loader(world.run, obj, factory, label, site, m.path, m.tick(), given, _count(world, given))
    loader.start_methods = world.start_methods(context_of(loader))
    loader.inferred = any(found.assumed for found in objects(given.get("dataset", ())))
    dormant = _is_dormant(loader) and not loader.count.assumed
    loader.inferred |= dormant
    world.loaders[obj] = loader
    if world.work is not None:
        world.work.loaders[obj] = loader
    else:
        _withdraw_capped_settings(world, given)
        world.run.loaders.append(loader)
        datasets.note_loaded(world, given.get("dataset", ()), loader.count.may_be_positive and not dormant)
    if m.assumptions.truth(present(given.get("shuffle", NONE))) is not False:
        datasets.measure(world, given.get("dataset", ()), site)
    return loader


def _may_be_dataset(atom: Atom) -> bool:
    """A look-up by a name that is not known gives other things too, which a working program does not pass."""
    if isinstance(atom, Obj) and atom.cls is not None:
        is_module = set(map(key_of, atom.cls.outside_bases)) <= {"torch.Module"}
        return not is_module or bool(atom.cls.find("__getitem__") or atom.cls.find("__iter__"))
    return not isinstance(atom, Function | Class)


def _is_dormant(loader: Loader) -> bool:
    """Whether nothing is seen to call its code, which has no workers by default. A framework calls its hooks."""
    methods = (step.function for step in loader.path.outwards() if step.function and step.function.owner)
    hooked = any(method.name in LOADER_HOOKS for method in methods)
    return loader.run.kind == "definition" and loader.count.zero_by_default and not (loader.count.flag or hooked)


def context_of(loader: Loader) -> Value:
    context = loader.given.get("multiprocessing_context", NONE)
    # Left out, or None, only where there are no workers: `"spawn" if workers else None`.
    if len(context) > 1 and loader.count.tested:
        return tuple(atom for atom in present(context) if constants((atom,)) != [None]) or NONE
    return present(context) + (NONE if ABSENT in context else ())


def _is_at_most_one(count: Atom) -> bool:
    if isinstance(count, Obj) and count.operator == "min":
        return any(all(map(_is_at_most_one, operand)) for operand in count.sources)
    return isinstance(count, Const) and count.value == 1


def _unconverted(count: Atom) -> Value:
    if isinstance(count, Obj) and count.operator == "int" and len(count.sources[0]) == 1:
        return count.sources[0]
    return (count,)


def _capped_setting(world: World, given: dict[str, Value]) -> Obj | None:
    """The option in `min(args.workers, os.cpu_count())`. One that sizes batches or data too is never set to 0."""
    options = _capped_options(given["num_workers"])
    in_use = _sizes(given, *(it.given for it in world.run.loaders)) if options else []
    own = [it for it in options if it not in in_use and not (it.args and "choices" in it.args.keywords)]
    return own[0] if len(own) == 1 and not own[0].tested else None


def _capped_options(count: Value) -> list[Obj]:
    caps = [it for it in objects(count) if it.operator == "min" and it.kind != "positive" and len(count) == 1]
    operands = (operand for cap in caps if not cap.tested for operand in cap.sources if len(operand) == 1)
    return [it for operand in operands for it in objects(operand, "option")]


def _sizes(*given: dict[str, Value]) -> list[Obj]:
    """All that the sizes of these loaders' batches and data come from."""
    values = [it.get(name, ()) for it in given for name in ("batch_size", "dataset", "sampler", "batch_sampler")]
    return ancestry(*values, *(argument for it in objects(join(values)) if it.args for argument in it.args.values()))


def _withdraw_capped_settings(world: World, given: dict[str, Value]) -> None:
    """Those of earlier loaders, which this one shows to be sizes."""
    for loader in world.run.loaders:
        setting = loader.count.setting
        if setting in _capped_options(loader.given["num_workers"]) and setting in _sizes(given):
            loader.count = loader.count._replace(setting=None, zero_by_default=False, is_divisor=False)


def _count(world: World, given: dict[str, Value]) -> Count:
    m, value = world.m, given["num_workers"]
    live = [atom for atom in value if m.assumptions.truth((atom,)) is not False]
    undecided = tuple(atom for atom in value if m.assumptions.truth((atom,)) is None)
    settable = [
        atom
        for atom in objects(join(map(_unconverted, undecided)), "option", "unknown")
        if m.assumptions.truth((atom,)) is None and (atom.kind == "option" or atom.parent is not None)
    ]
    setting = settable[0] if settable and len(value) == 1 else _capped_setting(world, given)
    # As after `if workers > 1: workers = 1`.
    capped = constants(value) == [1] and all(atom.tested for atom in objects(value))
    is_raised = bool(m.raised_zeros) and zeros.RAISED in tags_of(value)
    if (not live or is_raised) and world.settings.assume_workers and world.work is None:
        return Count(True, True, None, zero_by_default=True, usual=None, tested=is_raised, assumed=True)
    return Count(
        may_be_positive=bool(live),
        may_be_several=not (capped or all(map(_is_at_most_one, live))),
        setting=setting,
        zero_by_default=not live or (setting is not None and constants(setting.default) == [0]),
        usual=number_of(value),
        tested=any(atom.tested for atom in objects(value)),
        is_divisor=setting is not None and m.assumptions.is_divisor(setting),
    )
