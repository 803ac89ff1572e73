"""Loader arguments that torch rejects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.configs.nodes import Scalar, Table, descendants
from dllint.interpreter.provenance import ancestry, guards
from dllint.interpreter.values import (
    ABSENT,
    NONE,
    Bound,
    Const,
    External,
    Frame,
    Function,
    MaybeZero,
    ModuleValue,
    Obj,
    Site,
    Value,
    constants,
    number_of,
    objects,
    with_defaults,
)
from dllint.project.settings import START_METHODS
from dllint.simulation import datasets, knowledge
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, dotted_name, walk

Problem = Literal["needs-workers", "conflict", "value", "called", "unknown", "twice"]
Literalish = str | int | float | bool | None

# By option: whether a value is refused where there are no workers.
_NEEDS_WORKERS: dict[str, Callable[[Literalish], bool]] = {
    "prefetch_factor": lambda value: value is not None,
    "persistent_workers": bool,
    "multiprocessing_context": lambda value: value is not None,
    "timeout": bool,
}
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


class Invalid(NamedTuple):
    loader: Loader
    problem: Problem
    option: str
    message: str
    certain: bool = True
    # Where the fault is, if that is not the loader's own argument.
    statement: Site | None = None

    @property
    def argument(self) -> n.Argument | None:
        """The argument, where it is spelled out in the call."""
        call, positions = self.loader.site.node, self.loader.factory.positions
        for at, argument in enumerate(call.args if isinstance(call, n.Call) else ()):
            if argument.star == "*":
                positions = ()
            if (
                argument.keyword or (positions[at] if at < len(positions) and not argument.star else "")
            ) == self.option:
                return argument
        return None

    @property
    def site(self) -> Site:
        return self.statement or Site(self.loader.site.file, self.argument or self.loader.site.node)


def invalid_arguments(program: Program) -> Iterator[Invalid]:
    for loader in program.loaders():
        if loader.factory.passes_on and not _is_meant_to_fail(loader) and not _is_refused_earlier(loader):
            given = {name: value for name, value in loader.given.items() if ABSENT not in value}
            yield from _unknown_keywords(loader, given)
            yield from _worker_options(program, loader, given)
            yield from _values(program, loader, given)
            yield from _unset_prefetching(loader, given.get("prefetch_factor", ()))
            yield from _conflicts(loader, given)
            yield from _init_function(loader, given.get("worker_init_fn", ()))
            yield from _assignments(loader)


def _is_meant_to_fail(loader: Loader) -> bool:
    """Whether it is built in a block such as `with pytest.raises(TypeError)`."""
    blocks = (step for step in loader.path.outwards(until=("call",)) if isinstance(step.site.node, n.With))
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
    calls = [loader.site, *(step.site for step in loader.path.outwards(until=("import",)) if step.function)]
    for option in sorted(given.keys() - loader.factory.keywords) if loader.factory.keywords else ():
        for file, call in calls:
            arguments = call.args if isinstance(call, n.Call) else ()
            named = next((argument for argument in arguments if argument.keyword == option), None)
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


def _always(value: Value, test: Callable[[Literalish], bool]) -> bool:
    return bool(value) and all(isinstance(atom, Const) and test(atom.value) for atom in value)


def _is_before_torch_2(loader: Loader) -> bool:
    return loader.run.settings.torch_versions.is_below((2, 0))


def _differs_from_old_default(prefetch_factor: Literalish) -> bool:
    return prefetch_factor not in (2, None)


def _unset_prefetching(loader: Loader, value: Value) -> Iterator[Invalid]:
    """None is the default only since torch 2.0."""
    if _is_before_torch_2(loader) and None in constants(with_defaults(value)):
        message = "`prefetch_factor` cannot be None before torch 2.0, which the project pins"
        yield Invalid(loader, "value", "prefetch_factor", message, _always(value, lambda it: it is None))


def _worker_options(program: Program, loader: Loader, given: dict[str, Value]) -> Iterator[Invalid]:
    count, is_zero_at_times = loader.count, _is_zero_on_some_path(loader)
    if count.may_be_positive and count.setting is None and (not count.assumed or count.tested) and not is_zero_at_times:
        return
    for option, refused in _NEEDS_WORKERS.items():
        value = given.get(option, ())
        kinds = ["context"]
        if option == "prefetch_factor" and _is_before_torch_2(loader):
            refused = _differs_from_old_default
        elif option == "prefetch_factor":
            kinds += ["number", "positive"]
        fixed = _always(value, refused) or (bool(value) and len(objects(value, *kinds)) == len(value))
        if is_zero_at_times:
            if fixed:
                message = f"`{option}` needs workers, and `num_workers` is 0 on some paths"
                yield Invalid(loader, "needs-workers", option, message, certain=False)
        elif count.zero_by_default and (
            fixed or (_always(with_defaults(value), refused) and value != given.get("num_workers"))
        ):
            cause = "is 0" if count.setting is None else f"is 0 unless `{count.setting.name}` is set"
            yield Invalid(loader, "needs-workers", option, f"`{option}` needs workers, and `num_workers` {cause}")
        elif fixed and count.setting is not None and count.setting.name and not _is_configured(program, loader, option):
            message = f"`{option}` needs workers, so this fails when `{count.setting.name}` is 0"
            yield Invalid(loader, "needs-workers", option, message, certain=False)


def _is_zero_on_some_path(loader: Loader) -> bool:
    """As in `0 if debug else 4`, where no test of the same things decides whether the loader is built."""
    count = loader.given["num_workers"]
    if not isinstance(count, MaybeZero) or not loader.count.may_be_positive or loader.count.assumed:
        return False
    around = set(guards(loader.path, loader.time))
    for path in count.paths if 0 in constants(count) else ():
        own = set(guards(path, loader.time if path.kind == "call" else 0))
        deciding, guarding = (ancestry(*(it.over for it in steps)) for steps in (own - around, around - own))
        if deciding and {*deciding, *objects(count)}.isdisjoint(guarding):
            return True
    return False


def _is_configured(program: Program, loader: Loader, option: str) -> bool:
    """Whether it stands beside the count in a config, so that whoever sets that to 0 can turn it off too."""
    files = program.catalogue.files
    argument = Invalid(loader, "needs-workers", option, "").argument
    if argument and isinstance(argument.value, n.Constant):
        return False
    tables = _tables(program, (hop.span.file for hop in loader.count_hops if hop.span.file in files.names))
    return any({"num_workers", option} <= {str(key).lower() for key in table.entries} for table in tables)


def _tables(program: Program, configs: Iterable[str]) -> Iterator[Table]:
    trees = map(program.catalogue.files.tree, configs)
    return (node for tree in trees for node in descendants(tree) if isinstance(node, Table))


def _is_left_blank(program: Program, loader: Loader, option: str) -> bool:
    """Whether it is None because a config is a form, whose user is to fill it in."""
    argument = Invalid(loader, "value", option, "").argument
    is_literal = argument is not None and isinstance(argument.value, n.Constant)
    if is_literal or constants(loader.given[option]) != [None] or not loader.run.reads_configs:
        return False
    entries = (table.entries.get(option) for table in _tables(program, program.catalogue.files.names))
    return any(isinstance(it, Scalar) and it.span.start == it.span.end for it in entries)


def may_choose_a_float(value: Value) -> bool:
    """As `min(os.cpu_count() / 2, 8)` does on a small machine."""
    choices = (it for it in objects(value) if it.operator in ("min", "max"))
    return any(objects(operand, "float") or may_choose_a_float(operand) for it in choices for operand in it.sources)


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
        if (_always(value, refused) and not _is_left_blank(program, loader, option)) or floats or module:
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

    shuffles = _always(given.get("shuffle", ()), bool)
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
    if is_set("batch_sampler"):
        sized = "batch_size" in given and (
            _always(given["batch_size"], lambda size: size != 1)
            or _always(with_defaults(given["batch_size"]), lambda size: size not in (1, None))
        )
        clashes = {
            "batch_size": sized,
            "shuffle": shuffles,
            "sampler": is_set("sampler"),
            "drop_last": _always(given.get("drop_last", ()), bool),
        }
        for option in filter(clashes.__getitem__, clashes):
            yield Invalid(loader, "conflict", option, f"`{option}` cannot be combined with a `batch_sampler`")
    elif (
        constants(given.get("batch_size", ())) == [None]
        and len(given["batch_size"]) == 1
        and _always(given.get("drop_last", ()), bool)
    ):
        yield Invalid(loader, "conflict", "drop_last", "`drop_last` cannot be combined with `batch_size=None`")


def _init_function(loader: Loader, value: Value) -> Iterator[Invalid]:
    if len(value) != 1 or not loader.count.may_be_positive:
        return
    atom, option = value[0], "worker_init_fn"
    argument = Invalid(loader, "called", option, "").argument
    called = argument is not None and isinstance(argument.value, n.Call)
    if isinstance(atom, Const) and atom.value is None and called:
        if value != NONE and argument is not None and not _seeds_or_changes(loader, argument):
            return  # it only returns None, so it is a function that chooses an init function
        if argument is not None and _is_library_seeder(loader, argument):
            return  # it seeds the parent, as was probably meant, and torch seeds the workers
        message = "this calls the function now and passes None, so it never runs in a worker"
        yield Invalid(loader, "called", option, message, certain=False)
    elif (isinstance(atom, Const) and atom.value is not None) or (
        isinstance(atom, Obj) and atom.kind in ("default-generator", "number")
    ):
        message = (
            "this calls the function now, and its result cannot be called"
            if called
            else "`worker_init_fn` must be callable"
        )
        yield Invalid(loader, "called" if called else "value", option, message)
    elif isinstance(atom, Function | Bound) and not _takes_one_argument(atom):
        yield Invalid(loader, "value", option, "`worker_init_fn` must take one argument, the worker's id")
    elif isinstance(atom, Obj) and atom.site and (taken := _given_twice(atom)):
        message = f"the worker's id is passed as `{taken}`, which this `partial` gives too"
        yield Invalid(loader, "twice", option, message, statement=atom.site)


def _given_twice(bound: Obj) -> str | None:
    """The keyword of a `partial` that names the parameter which its next positional argument would fill."""
    args = bound.args if bound.kind == "partial" else None
    if args is None or args.more_positional or len(callees := args.get(0)) != 1:
        return None
    function = callees[0]
    if not isinstance(function, Function) or (isinstance(function.node, n.FunctionDef) and function.node.decorators):
        return None
    following = function.node.params[len(args.positional) - 1 :][:1]
    return next((it.name for it in following if it.kind == "positional" and args.get(None, it.name)), None)


def _seeds_or_changes(loader: Loader, argument: n.Argument) -> bool:
    """Whether the call that gives the argument did something which may have been meant for workers."""
    run = loader.run
    changes = (it for it in run.changes if not isinstance(it.holder, Frame) or isinstance(it.holder, ModuleValue))
    paths = [it.path for it in run.seen("seed")] + [it.path for it in changes]
    return any(step.site.node is argument.value for path in paths for step in path.outwards())


def _is_library_seeder(loader: Loader, argument: n.Argument) -> bool:
    return any(event.site.node is argument.value for event in loader.run.seen("seed"))


def _takes_one_argument(callee: Function | Bound) -> bool:
    function = callee.function if isinstance(callee, Bound) else callee
    params = function.node.params
    if isinstance(callee, Bound) and params and params[0].kind != "*":
        params = params[1:]
    required = [param for param in params if param.default is None and param.kind not in ("*", "**")]
    decorated = isinstance(function.node, n.FunctionDef) and len(function.node.decorators) > (
        function.binding != "method"
    )
    return decorated or (
        bool(params) and params[0].kind not in ("keyword", "**") and all(param is params[0] for param in required)
    )


def _assignments(loader: Loader) -> Iterator[Invalid]:
    if loader.factory is not knowledge.FACTORIES["torch.DataLoader"] or loader.obj.cls is not None:
        return
    for option in _FIXED_AFTER_BUILDING:
        for write in loader.obj.writes.get(option, ()):
            if isinstance(write.site.node, n.Assign | n.AugAssign):
                yield Invalid(
                    loader,
                    "value",
                    option,
                    f"`{option}` cannot be assigned once the loader is built",
                    statement=write.site,
                )
    for write in loader.obj.writes.get("num_workers", ()) if not loader.count.may_be_positive else ():
        if _always(write.value, bool) and "prefetch_factor" not in loader.obj.writes:
            message = "a loader that was built without workers has no `prefetch_factor`, so it cannot be given any"
            yield Invalid(loader, "value", "num_workers", message, statement=write.site)
