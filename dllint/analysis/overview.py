"""Each loader of a project in a few lines: what was seen of it, and what was not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.unknowns import BlindSpot, blind_spots
from dllint.interpreter import zeros
from dllint.interpreter.values import (
    Atom,
    Bound,
    Class,
    Const,
    External,
    Function,
    Obj,
    Site,
    constants,
    objects,
    present,
)
from dllint.project.settings import START_METHODS
from dllint.project.span import Span
from dllint.simulation import datasets, knowledge
from dllint.simulation.facts import Loader
from dllint.simulation.knowledge import SENT_TO_WORKERS

Workers = Literal["zero", "positive", "configurable"]


class Part(NamedTuple):
    """Something that workers are sent. `role` is the loader's parameter, or the attribute that holds it."""

    role: str
    name: str
    # The name without its module.
    short_name: str
    span: Span | None


class Unknown(NamedTuple):
    """One cause, with all that it leaves unchecked."""

    span: Span
    reason: str
    unchecked: str


class CountSource(NamedTuple):
    """Where a worker count comes from. `name` is a flag, variable or key, and is empty for a number in the code."""

    name: str
    value: int | None
    span: Span | None
    # The value is the code's own, and no config or launch script gives it.
    is_default: bool = False


class LoaderOverview(NamedTuple):
    """All the loaders that one call builds, in whichever run."""

    span: Span
    label: str
    workers: Workers
    counts: tuple[CountSource, ...]
    start_methods: tuple[str, ...]
    # Dotted names, outermost first.
    datasets: tuple[str, ...]
    sent: tuple[Part, ...]
    gaps: tuple[Unknown, ...]


def loader_overviews(program: Program) -> list[LoaderOverview]:
    """In order of place. A loader that is pinned to 0 has its gaps only in a Program that assumes workers."""
    by_place: dict[Span, list[Loader]] = {}
    for loader in program.loaders():
        if loader.run.kind != "dataset" and not program.codebase.project.is_excluded(loader.site.file):
            by_place.setdefault(loader.site.span, []).append(loader)
    return [_overview(program, span, loaders) for span, loaders in sorted(by_place.items())]


def _overview(program: Program, span: Span, loaders: list[Loader]) -> LoaderOverview:
    kinds = set(map(_workers, loaders))
    workers: Workers = "configurable" if "configurable" in kinds else "positive" if "positive" in kinds else "zero"
    judged = [loader for loader in loaders if workers == "zero" or _workers(loader) != "zero"]
    parts = tuple(dict.fromkeys(part for loader in judged for part in _parts(program, loader)))
    return LoaderOverview(
        span,
        loaders[0].label,
        workers,
        tuple(dict.fromkeys(source for loader in loaders for source in _count_sources(loader))),
        tuple(method for method in START_METHODS if any(method in loader.start_methods for loader in judged)),
        tuple(dict.fromkeys(part.name for part in parts if part.role == "dataset")),
        parts,
        tuple(sorted(_unknowns(program, judged))),
    )


def _unknowns(program: Program, loaders: list[Loader]) -> Iterator[Unknown]:
    causes: dict[tuple[Span, str], dict[str, set[str]]] = {}
    for loader in loaders:
        untried = map(BlindSpot, program.untried_configs.get(loader.run, ()))
        for gap, unchecked, subject in (*blind_spots(loader), *untried):
            effects = causes.setdefault(((gap.site or loader.site).span, gap.reason), {})
            if unchecked:
                effects.setdefault(unchecked, set()).add(subject)
    for (span, reason), effects in causes.items():
        phrases = (unchecked.format(_some_of(sorted(subjects))) for unchecked, subjects in sorted(effects.items()))
        yield Unknown(span, reason, "; ".join(phrases))


def _some_of(names: list[str]) -> str:
    *first, last = names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} more"]
    return f"{', '.join(first)} and {last}" if first else last


def _workers(loader: Loader) -> Workers:
    count = loader.count
    if count.assumed or not count.may_be_positive:
        return "zero"
    is_fixed = all(
        not isinstance(atom, Obj) or atom.kind == "positive" or (atom.is_exact and atom.site)
        for atom in loader.given["num_workers"]
    )
    return "positive" if is_fixed else "configurable"


def _count_sources(loader: Loader) -> Iterator[CountSource]:
    count = loader.given["num_workers"]
    if _workers(loader) == "zero":
        raised = [it.site for it in objects(count) if it.site and zeros.RAISED in it.tags]
        yield from [CountSource("", 0, it.span) for it in (*raised, *zeros.places(count))] or [CountSource("", 0, None)]
        return
    for atom in count:
        numbers = constants(atom.default if isinstance(atom, Obj) else (atom,))
        value = next((number for number in numbers if type(number) is int), None)
        if isinstance(atom, Obj):
            site = atom.site or (atom.args.site if atom.args else None)
            name = atom.name if atom.args is None or atom.kind == "option" else ""
            is_default = not any(isinstance(it, Const) and it.site for it in atom.default)
            yield CountSource(name, value, site and site.span, is_default)
        else:
            yield CountSource("", value, atom.site.span if isinstance(atom, Const) and atom.site else None)


def _parts(program: Program, loader: Loader) -> Iterator[Part]:
    for role in SENT_TO_WORKERS:
        layers: list[Atom] = list(present(loader.given.get(role, ())))
        for atom in layers:
            if named := _named(program, atom):
                yield Part(role, *named)
            if role == "dataset" and isinstance(atom, Obj):
                layers += [inner for inner in _inner_datasets(atom) if inner not in layers]
    called = loader.work.functions if loader.work else set[Site]()
    for sent in loader.sent:
        # The library's own name for a part, such as the `lambd` of a `Lambda`, means little to users.
        link = sent.attribute or (list(sent.inwards())[-2] if sent.via else sent)
        if sent.via is None or not isinstance(link.key, str) or not _is_run(sent.atom, called):
            continue
        is_inner = any(_is_run(outer.atom, called) for outer in list(sent.via.inwards())[:-1])
        if not is_inner and (named := _named(program, sent.atom)):
            yield Part(link.key, *named)


def _inner_datasets(outer: Obj) -> list[Obj]:
    held = [inner for value in outer.fields.values() for inner in objects(value)]
    held += [
        it
        for group in held
        if group.kind in ("list", "tuple")
        for value in group.fields.values()
        for it in objects(value)
    ]
    # A class with no base may have only a dataset's shape, as a vocabulary has.
    bare = [it for it in held if it.cls is not None and not it.cls.outside_bases and outer.cls is not None]
    return [inner for inner in held if datasets.is_dataset(inner) and inner not in bare]


def _is_run(atom: Atom, called: set[Site]) -> bool:
    """Whether it is a function or transform of the project's that workers call."""
    if isinstance(atom, Obj):
        return atom.cls is not None and any(
            _is_run(it, called) for it in (*atom.cls.find("__call__"), *atom.cls.find("forward"))
        )
    function = atom.function if isinstance(atom, Bound) else atom
    return isinstance(function, Function) and function.site in called


def _named(program: Program, atom: Atom) -> tuple[str, str, Span | None] | None:
    if isinstance(atom, Obj) and atom.kind == "partial":
        return next(filter(None, (_named(program, inner) for inner in atom.fields.get(0, ()))), None)
    definition = atom.cls if isinstance(atom, Obj) else atom.function if isinstance(atom, Bound) else atom
    if isinstance(definition, Class | Function) and not definition.frame.module.is_model:
        owner = [definition.owner.name] if isinstance(definition, Function) and definition.owner else []
        module = program.imports.module_name(definition.site.file)
        name = ".".join([*owner, definition.name])
        return f"{module}.{name}", "a lambda" if definition.name == "<lambda>" else name, definition.site.span
    if isinstance(atom, Obj) and (atom.kind in knowledge.PIPELINES or atom.kind in knowledge.TABLES):
        return atom.name, atom.name, atom.site and atom.site.span
    if isinstance(atom, Obj) and atom.kind in ("wrapper", "list", "tuple", "dict", "range", "tensor", "array"):
        name = atom.name if atom.kind == "wrapper" else atom.kind
        return None if name == datasets.GUESSED else (name, name, atom.site and atom.site.span)
    return (atom.name, atom.name, None) if isinstance(atom, External) else None
