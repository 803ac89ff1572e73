"""What dllint could not see of a loader. Only the gaps that could hide a finding are given."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from dllint.interpreter.gaps import gap_of
from dllint.interpreter.values import Gap, Obj, constants, objects, with_defaults
from dllint.simulation import datasets, knowledge
from dllint.simulation.facts import Loader, Sent

_USES = {"__call__": "call", "__getitem__": "index", "__iter__": "iterate"}
_INHERITED = "the inherited part of {}"
_ROLES = {"dataset": "the dataset", "collate_fn": "`collate_fn`", "worker_init_fn": "`worker_init_fn`"}


class BlindSpot(NamedTuple):
    """A gap, and what it leaves unchecked. `unchecked` has `{}` for the subject, and is empty where there is none."""

    gap: Gap
    unchecked: str = ""
    subject: str = ""


def gaps_of(loader: Loader) -> Iterator[Gap]:
    return (spot.gap for spot in blind_spots(loader))


def blind_spots(loader: Loader) -> Iterator[BlindSpot]:
    work = loader.work
    yield from map(BlindSpot, loader.run.unread_configs)
    if work is None:
        return
    if loader.start_method_chosen and not loader.start_methods:
        gap = Gap("a library's own context starts its workers, with its own pickler", loader.site)
        yield BlindSpot(gap, "whether {} can be pickled", _ROLES["dataset"])
    used = {event.subject: _USES[event.name] for event in work.seen("unseen") if event.name in _USES}
    # Calling `step`, after `step = config.step`, is noted as a method of `config`.
    members = ((it.subject.members or {}).get(it.name, ()) for it in work.seen("unseen") if it.subject)
    used |= {called: "call" for member in members for called in objects(member)}
    for sent in loader.unknowns:
        assert isinstance(sent.atom, Obj)
        gap = gap_of(sent.atom)
        if unchecked := _left_unchecked(sent, gap, used.get(sent.atom, "")):
            yield BlindSpot(gap._replace(site=gap.site or loader.site), unchecked, name_of(sent))
    for sent in loader.sent:
        if isinstance(sent.atom, Obj):
            yield from _of_object(sent, sent.atom)
    if not work.complete:
        yield from map(BlindSpot, loader.run.stops)


def name_of(sent: Sent) -> str:
    """As users would call it: `Photos.transform`, or the loader's parameter."""
    if (link := sent.attribute) and link.owner:
        return f"`{link.owner.name}.{link.key}`"
    key = str(list(sent.inwards())[-1].key)
    role = _ROLES.get(key, f"`{key}`")
    return role if sent.via is None else f"part of {role}"


def _left_unchecked(sent: Sent, gap: Gap, use: str) -> str:
    """Empty where no finding could be hidden."""
    unknown, holder = sent.atom, sent.holder
    assert isinstance(unknown, Obj)
    if gap.limit is not None or (sent.via is None and (sent.key == "dataset" or not _is_left_out(unknown))):
        return "{}"
    if _is_harmless(unknown):
        return ""
    is_wrapped = isinstance(holder, Obj) and holder.kind == "wrapper" and sent.key in ("dataset", "datasets")
    if is_wrapped or use == "call" or _is_a_transform(sent) or (use and _is_open_ended(unknown)):
        return f"{{}}, which workers {use or 'use'}"
    return "whether {} can be pickled" if sent.pickled and _is_unmodelled_object(unknown) else ""


def _is_harmless(unknown: Obj) -> bool:
    is_own = unknown.args is not None and knowledge.FOREIGN_CODE_OPTIONS.isdisjoint(unknown.args.keywords)
    return is_own and any(fnmatchcase(unknown.name, it) for it in knowledge.HARMLESS_RESULTS)


def _is_left_out(unknown: Obj) -> bool:
    return unknown.kind == "option" and constants(with_defaults((unknown,))) == [None] and unknown.args is not None


def _is_a_transform(sent: Sent) -> bool:
    """Whether a library's dataset or transform holds it as something to call."""
    link = sent.via if sent.via and isinstance(sent.holder, Obj) and sent.holder.kind in ("list", "tuple") else sent
    return isinstance(link.holder, Obj) and link.holder.kind == "wrapper" and link.key in knowledge.SAMPLE_TRANSFORMS


def _is_open_ended(unknown: Obj) -> bool:
    """Whether it may be any dataset, and is not merely a list that a library's function made."""
    return (unknown.kind == "option" and not unknown.default and unknown.args is None) or _is_unmodelled_object(unknown)


def _is_unmodelled_object(unknown: Obj) -> bool:
    library, _, rest = unknown.name.partition(".")
    is_result = unknown.kind == "unknown" and unknown.args is not None and not unknown.sources and bool(rest)
    return is_result and library not in sys.stdlib_module_names and library not in knowledge.PICKLABLE_LIBRARIES


def _of_object(sent: Sent, obj: Obj) -> Iterator[BlindSpot]:
    if obj.name == datasets.GUESSED and obj.kind == "wrapper":
        yield BlindSpot(Gap("dllint cannot follow this call", obj.site), "{}, but for its transform", name_of(sent))
    elif obj.assumed and obj.cls is not None and not (sent.via and sent.via.guessed):
        gap = Gap(f"only an annotation says that this is a `{obj.cls.name}`", obj.site)
        yield BlindSpot(gap, "what {} is given", name_of(sent))
    elif obj.cls is not None and "?" in obj.cls.outside_bases:
        yield BlindSpot(Gap("a base class is not known", obj.cls.site), _INHERITED, f"`{obj.cls.name}`")
    elif obj.cls is not None and sent.key in ("dataset", "datasets"):
        for base in obj.cls.outside_bases:
            library = knowledge.key_of(base).partition(".")[0]
            if library not in knowledge.DATASET_LIBRARIES and library not in sys.stdlib_module_names:
                yield BlindSpot(Gap(f"dllint has no model of `{base}`", obj.cls.site), _INHERITED, f"`{obj.cls.name}`")
