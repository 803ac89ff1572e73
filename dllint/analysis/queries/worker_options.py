"""Options that torch accepts only where there are workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dllint.analysis.program import Program
from dllint.analysis.queries.invalid import Invalid, Literalish, always, config_tables
from dllint.interpreter.provenance import ancestry, guards
from dllint.interpreter.values import (
    MaybeZero,
    Value,
    constants,
    objects,
    with_defaults,
)
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n

# By option: whether a value is refused where there are no workers.
_NEEDS_WORKERS: dict[str, Callable[[Literalish], bool]] = {
    "prefetch_factor": lambda value: value is not None,
    "persistent_workers": bool,
    "multiprocessing_context": lambda value: value is not None,
    "timeout": bool,
}


def _is_before_torch_2(loader: Loader) -> bool:
    return loader.run.settings.torch_versions.is_below((2, 0))


def _differs_from_old_default(prefetch_factor: Literalish) -> bool:
    return prefetch_factor not in (2, None)


def unset_prefetching(loader: Loader, value: Value) -> Iterator[Invalid]:
    """None is the default only since torch 2.0."""
    if _is_before_torch_2(loader) and None in constants(with_defaults(value)):
        message = "`prefetch_factor` cannot be None before torch 2.0, which the project pins"
        yield Invalid(loader, "value", "prefetch_factor", message, always(value, lambda it: it is None))


def needing_workers(program: Program, loader: Loader, given: dict[str, Value]) -> Iterator[Invalid]:
    count, is_zero_at_times = loader.count, _is_zero_on_some_path(loader)
    if count.may_be_positive and count.setting is None and (not count.assumed or count.tested) and not is_zero_at_times:
        return
    if count.is_divisor:
        return
    for option, refused in _NEEDS_WORKERS.items():
        value = given.get(option, ())
        kinds = ["context"]
        if option == "prefetch_factor" and _is_before_torch_2(loader):
            refused = _differs_from_old_default
        elif option == "prefetch_factor":
            kinds += ["number", "positive"]
        fixed = always(value, refused) or (bool(value) and len(objects(value, *kinds)) == len(value))
        is_on_by_default = always(with_defaults(value), refused) and value != given.get("num_workers")
        if is_zero_at_times:
            if fixed or (is_on_by_default and len(value) == 1):
                message = f"`{option}` needs workers, and `num_workers` is 0 on some paths"
                yield Invalid(loader, "needs-workers", option, message, certain=False)
        elif count.zero_by_default and (fixed or is_on_by_default):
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
    tables = config_tables(program, (hop.span.file for hop in loader.count_hops if hop.span.file in files.names))
    return any({"num_workers", option} <= {str(key).lower() for key in table.entries} for table in tables)
