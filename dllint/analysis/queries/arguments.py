"""Loader arguments that torch rejects."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from difflib import get_close_matches

from dllint.analysis.program import Program
from dllint.analysis.queries.init_arguments import invalid_init_function
from dllint.analysis.queries.invalid import Invalid, Literalish, always, config_tables
from dllint.analysis.queries.worker_options import needing_workers, unset_prefetching
from dllint.configs.nodes import Scalar
from dllint.interpreter.provenance import guards
from dllint.interpreter.values import (
    ABSENT,
    Const,
    External,
    Site,
    Step,
    Value,
    constants,
    number_of,
    objects,
    present,
    with_defaults,
)
from dllint.project.settings import START_METHODS
from dllint.simulation import datasets, knowledge
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, dotted_name, walk

# By option: whether a constant is refused, and what is wanted.
_VALUES: dict[str, tuple[Callable[[Literalish], bool], str]] = {
    "num_workers": (lambda value: not isinstance(value, int) or value < 0, "a whole number, 0 or more"),
    "timeout": (lambda value: not isinstance(value, int | float) or value < 0, "a number, 0 or more"),
    "prefetch_factor": (lambda value: isinstance(value, int) and value <= 0, "a positive whole number"),
    "batch_size": (
        lambda value: value is not None and (type(value) is not int or value <= 0),
        "a positive whole number",
    ),
    "drop_last": (lambda value: not isinstance(value, bool), "True or False"),
    "generator": (lambda value: value is not None, "a torch.Generator"),
    "multiprocessing_context": (lambda value: value not in (None, *START_METHODS), "a start method or a context"),
}
_FIXED_AFTER_BUILDING = ("batch_size", "sampler", "batch_sampler", "drop_last", "dataset", "persistent_workers")


def invalid_arguments(program: Program) -> Iterator[Invalid]:
    used = {it.site for it in program.loaders() if it.time <= it.run.ended}
    for loader in program.loaders():
        if loader.factory.passes_on and not _is_meant_to_fail(loader.path) and not _is_refused_earlier(loader):
            given = {name: value for name, value in loader.given.items() if ABSENT not in value}
            if loader.time > loader.run.ended and loader.site in used:
                # This script is not seen to build it, and so need not give it its settings.
                given = {name: value for name, value in given.items() if constants(value) != [None]}
            yield from _unknown_keywords(loader, given)
            yield from needing_workers(program, loader, given)
            yield from _values(program, loader, given)
            yield from unset_prefetching(loader, given.get("prefetch_factor", ()))
            yield from _conflicts(loader, given)
            yield from invalid_init_function(loader, given.get("worker_init_fn", ()))
            yield from _assignments(loader)


def _is_meant_to_fail(path: Step, kinds: type[n.Node] | tuple[type[n.Node], ...] = n.With) -> bool:
    """Whether it is in a block such as `with pytest.raises(TypeError)`."""
    blocks = (step for step in path.outwards(until=("call",)) if isinstance(step.site.node, kinds))
    caught = (atom.name for step in blocks for atom in step.catches if isinstance(atom, External))
    return any(name in ("builtins.TypeError", "builtins.ValueError") for name in caught)


def _is_refused_earlier(loader: Loader) -> bool:
    """Whether a function that builds it has failed an assertion, as it does on a config that is only a part of one."""
    calls = {step for step in loader.path.outwards() if step.kind == "call"}
    earlier = (it for it in loader.run.failed_assertions if it.time < loader.time)
    return any(not calls.isdisjoint(it.outwards(until=("branch",))) for it in earlier)


def intended_keyword(loader: Loader, unknown: str) -> str | None:
    """The one that was probably meant, of those that the loader accepts and is not given."""
    free = [keyword for keyword in loader.factory.keywords if keyword not in loader.given or keyword == "num_workers"]
    return next(iter(get_close_matches(unknown, free, n=1, cutoff=0.7)), None)


def _unknown_keywords(loader: Loader, given: dict[str, Value]) -> Iterator[Invalid]:
    """Those that are spelled out in the call, in a dict beside it, or in a call that hands its keywords on."""
    steps = [step for step in loader.path.outwards(until=("import",)) if step.function]
    calls = [loader.site, *(step.site for step in steps)]
    parameters = {step.site.node: step.function.node.params for step in steps if step.function}
    for option in sorted(given.keys() - loader.factory.keywords) if loader.factory.keywords else ():
        for file, call in calls:
            arguments = call.args if isinstance(call, n.Call) else ()
            named = next((argument for argument in arguments if argument.keyword == option), None)
            if named and any(it.name == option for it in parameters.get(call, ())):
                message = f"`{option}` is given both by position and by name"
                yield Invalid(loader, "repeated", option, message, statement=Site(file, named))
                break
            if spelled := named or _key_in_dict(loader, Site(file, call), option):
                meant = intended_keyword(loader, option)
                message = f"`{loader.label}` has no argument `{option}`" + (
                    f"; did you mean `{meant}`?" if meant else ""
                )
                yield Invalid(loader, "unknown", option, message, statement=Site(file, spelled))
            if spelled or not any(argument.star == "**" for argument in arguments):
                break


def _key_in_dict(loader: Loader, call: Site, option: str) -> n.Node | None:
    """Where a variable that the call splats is assigned a dict with this key."""
    arguments = call.node.args if isinstance(call.node, n.Call) else ()
    names = {it.value.id for it in arguments if it.star == "**" and isinstance(it.value, n.Name)}
    module = loader.run.codebase.module(call.file)
    if not names or module is None:
        return None
    functions = [it for it in ancestors(module, call.node) if isinstance(it, n.FunctionDef)]
    for made in walk((functions[-1] if functions else module).scope.statements):
        if isinstance(made, n.Assign) and any(isinstance(it, n.Name) and it.id in names for it in made.targets):
            if isinstance(made.value, n.Dict):
                return next((it for it in made.value.keys if isinstance(it, n.Constant) and it.value == option), None)
            if isinstance(made.value, n.Call) and dotted_name(made.value.func) == "dict":
                return next((it for it in made.value.args if it.keyword == option), None)
    return None


def _is_left_blank(program: Program, loader: Loader, option: str) -> bool:
    """Whether it is None because a config is a form, whose user is to fill it in."""
    argument = Invalid(loader, "value", option, "").argument
    is_literal = argument is not None and isinstance(argument.value, n.Constant)
    if is_literal or constants(loader.given[option]) != [None] or not loader.run.reads_configs:
        return False
    entries = (table.entries.get(option) for table in config_tables(program, program.catalogue.files.names))
    return any(isinstance(it, Scalar) and it.span.start == it.span.end for it in entries)


def may_choose_a_float(value: Value) -> bool:
    """As `min(os.cpu_count() / 2, 8)` does on a small machine."""
    choices = (it for it in objects(value) if it.operator in ("min", "max") and len(value) == 1 and not it.escaped)
    return any(objects(operand, "float") or may_choose_a_float(operand) for it in choices for operand in it.sources)


def _is_written_tuple(value: Value) -> bool:
    singles = (it for it in objects(value, "tuple") if len(it.fields) == 1)
    return any(it.site and isinstance(it.site.node, n.Sequence) for it in singles)


def _values(program: Program, loader: Loader, given: dict[str, Value]) -> Iterator[Invalid]:
    for option, (refused, wanted) in _VALUES.items():
        value = given.get(option, ())
        if option == "drop_last" and ("batch_sampler" in given or constants(given.get("batch_size", ())) == [None]):
            continue
        floats = option in ("num_workers", "batch_size") and value and len(objects(value, "float")) == len(value)
        module = option == "multiprocessing_context" and any(
            getattr(atom, "name", "") in knowledge.MULTIPROCESSING for atom in value if isinstance(atom, External)
        )
        if option in ("num_workers", "batch_size") and may_choose_a_float(value):
            message = f"`{option}` must be {wanted}, and is a float whenever the quotient is chosen"
            yield Invalid(loader, "value", option, message, certain=False)
        # As a stray comma makes of a number.
        tuples = option in ("num_workers", "batch_size") and len(value) == 1 and _is_written_tuple(value)
        if (always(value, refused) and not _is_left_blank(program, loader, option)) or floats or module or tuples:
            yield Invalid(loader, "value", option, f"`{option}` must be {wanted}")
    for flag in objects(given.get("num_workers", ()), "option"):
        if flag.name.startswith("$") and len(given["num_workers"]) == 1 and not flag.escaped:
            message = f"`{flag.name}` is not converted with `int`, so `num_workers` is a string whenever it is set"
            yield Invalid(loader, "value", "num_workers", message, certain=number_of(flag.default) is None)
        untyped = (
            flag.args is not None and not {"type", "action"} & flag.args.keywords.keys() and not flag.args.more_keywords
        )
        if untyped and not flag.escaped:
            message = f"`{flag.name}` has no `type=int`, so `num_workers` is a string whenever the flag is given"
            yield Invalid(
                loader, "value", "num_workers", message, certain=isinstance(next(iter(constants(flag.default)), 0), str)
            )


def _conflicts(loader: Loader, given: dict[str, Value]) -> Iterator[Invalid]:
    def is_set(option: str) -> bool:
        value = given.get(option, ())
        return bool(value) and all(
            not isinstance(atom, Const) and loader.run.assumptions.is_none(atom) is False for atom in value
        )

    def may_be_set(option: str) -> bool:
        return any(atom.kind in ("sampler", "other-sampler", "instance") for atom in objects(given.get(option, ())))

    shuffles = always(given.get("shuffle", ()), bool)
    sets = objects(given.get("dataset", ()))
    if sets and len(sets) == len(given["dataset"]) and all(datasets.is_iterable(found) for found in sets):
        for option in ("shuffle", "sampler", "batch_sampler"):
            is_refused = shuffles and not any(map(datasets.may_be_shuffled, sets))
            if is_refused if option == "shuffle" else is_set(option):
                yield Invalid(loader, "conflict", option, f"`{option}` cannot be used with an IterableDataset")
        return
    # Under a test, the loader may be built only on the paths where there is no sampler.
    unconditional = loader.path.within("branch", until=("call",)) is None
    if shuffles and (is_set("sampler") or (may_be_set("sampler") and unconditional)):
        yield Invalid(loader, "conflict", "shuffle", "`shuffle` cannot be combined with a `sampler`", is_set("sampler"))
    elif is_set("sampler") and unconditional and (flag := _flag_that_is_on(given.get("shuffle", ()))):
        message = f"`shuffle` cannot be combined with a `sampler`, and `{flag}` leaves it on by default"
        yield Invalid(loader, "conflict", "shuffle", message)
    elif is_set("sampler") and _is_at_times_shuffled(loader):
        message = "`shuffle` is passed on some paths, and cannot be combined with a `sampler`"
        yield Invalid(loader, "conflict", "shuffle", message, certain=False)
    if is_set("batch_sampler"):
        sized = "batch_size" in given and (
            always(given["batch_size"], lambda size: size != 1)
            or always(with_defaults(given["batch_size"]), lambda size: size not in (1, None))
        )
        clashes = {
            "batch_size": sized,
            "shuffle": shuffles,
            "sampler": is_set("sampler"),
            "drop_last": always(given.get("drop_last", ()), bool),
        }
        for option in filter(clashes.__getitem__, clashes):
            yield Invalid(loader, "conflict", option, f"`{option}` cannot be combined with a `batch_sampler`")
    elif (
        constants(given.get("batch_size", ())) == [None]
        and len(given["batch_size"]) == 1
        and always(given.get("drop_last", ()), bool)
    ):
        yield Invalid(loader, "conflict", "drop_last", "`drop_last` cannot be combined with `batch_size=None`")


def _flag_that_is_on(value: Value) -> str:
    """One that no test has looked at."""
    flags = [it for it in objects(value, "option") if it.name.startswith("-") and not it.tested]
    # A text goes through the flag's `type`, which may make anything of it.
    is_on = len(flags) == len(value) == 1 and constants(flags[0].default) == [True] and len(flags[0].default) == 1
    return flags[0].name if is_on else ""


def _is_at_times_shuffled(loader: Loader) -> bool:
    """As by a dict of options that a branch updates, where no test decides on the sampler or the loader."""
    shuffle = loader.given.get("shuffle", ())
    is_unconditional = len(loader.given["sampler"]) == 1 and not guards(loader.path, loader.time)
    return is_unconditional and ABSENT in shuffle and always(present(shuffle), bool)


def _assignments(loader: Loader) -> Iterator[Invalid]:
    if loader.factory is not knowledge.FACTORIES["torch.DataLoader"] or loader.obj.cls is not None:
        return
    for option in _FIXED_AFTER_BUILDING:
        for write in loader.obj.writes.get(option, ()):
            is_assignment = isinstance(write.site.node, n.Assign | n.AugAssign)
            if is_assignment and not _is_meant_to_fail(write.path, (n.With, n.Try)):
                yield Invalid(
                    loader,
                    "value",
                    option,
                    f"`{option}` cannot be assigned once the loader is built",
                    statement=write.site,
                )
    for write in loader.obj.writes.get("num_workers", ()) if not loader.count.may_be_positive else ():
        if always(write.value, bool) and "prefetch_factor" not in loader.obj.writes:
            message = "a loader that was built without workers has no `prefetch_factor`, so it cannot be given any"
            yield Invalid(loader, "value", "num_workers", message, statement=write.site)
