"""What `dllint loaders` prints: a short tree for each loader, or JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dllint.engine.results import Finding, LoaderReport, Mention, Related
from dllint.report.terminal import Paint, printable
from dllint.report.text import counted, line_name

_MOST_SHOWN = 5


class Branches(NamedTuple):
    middle: str
    last: str
    through: str


UNICODE = Branches("\u251c\u2500", "\u2514\u2500", "\u2502 ")
ASCII = Branches("|-", "`-", "| ")


def trees(loaders: Sequence[LoaderReport], paint: Paint, branches: Branches, *, verbose: bool) -> str:
    """Loaders of which the same is said share a tree. Unless `verbose`, notes are left out and long lists are cut."""
    headings: dict[tuple[str, ...], list[str]] = {}
    for loader in loaders:
        place = loader.place
        heading = f"{paint('bold', printable(place.message))}  {_line(place)}:{place.location.column}"
        headings.setdefault(tuple(_tree(loader, paint, branches, verbose)), []).append(heading)
    return "".join("\n".join([*shared, *tree]) + "\n\n" for tree, shared in headings.items())


def totals(loaders: Sequence[LoaderReport]) -> str:
    if not loaders:
        return (
            "No loaders were found. If a library builds yours, name its function in the `loader-factories` setting.\n"
        )
    counts = {
        "with findings": sum(loader.has_faults for loader in loaders),
        "with gaps": sum(loader.is_checked and bool(loader.gaps) for loader in loaders),
        "pinned to 0 workers": sum(loader.workers == "zero" for loader in loaders),
    }
    listed = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
    lines = [f"{counted(len(loaders), 'loader')}{listed and ': '}{listed}."]
    if counts["with gaps"]:
        lines.append("A gap is code that dllint could not follow, and may hide a fault. `dllint probe` runs that code.")
    if any(loader.findings_with_workers for loader in loaders):
        lines.append("`dllint --assume-workers` explains what would fail with workers, and with --fix repairs it.")
    return "".join(f"{line}\n" for line in lines)


def one_line(loader: LoaderReport) -> str:
    """As in "4 workers, 2 findings, 1 gap"."""
    counts = [count for count in loader.counts if count] if loader.workers != "zero" else [0]
    if len(counts) == 1:
        workers = counted(counts[0], "worker")
    else:
        workers = f"{counts[0]} to {counts[-1]} workers" if counts else "configurable workers"
    parts = [workers, counted(len(loader.findings), "finding")]
    if loader.findings_with_workers:
        parts.append(f"{len(loader.findings_with_workers)} more with workers")
    return ", ".join(parts + [counted(len(loader.gaps), "gap")] * bool(loader.gaps))


def as_json(loaders: Sequence[LoaderReport]) -> str:
    return json.dumps(list(map(_loader_as_json, loaders)), indent=2) + "\n"


def _tree(loader: LoaderReport, paint: Paint, branches: Branches, verbose: bool) -> Iterator[str]:
    def placed(text: str, place: Finding | Related | None) -> str:
        return f"{text}  {paint('dim', _line(place))}" if place else text

    def listed(steps: Sequence[Mention], lines: Callable[[Mention], list[str]]) -> list[str]:
        most = len(steps) if verbose or len(steps) <= _MOST_SHOWN + 1 else _MOST_SHOWN
        more = [paint("dim", f"and {len(steps) - most} more, which -v shows")] if steps[most:] else []
        return [line for step in steps[:most] for line in lines(step)] + more

    def named(step: Mention) -> list[str]:
        return [placed(printable(step.detail or step.words), step.place)]

    def explained(gap: Mention) -> list[str]:
        unchecked = [f"  not checked: {printable(gap.detail)}"] if gap.detail else []
        return [placed(printable(gap.words), gap.place), *unchecked]

    def findings(found: Sequence[Finding]) -> list[str]:
        shown = (one for one in found if verbose or one.severity != "note")
        return [placed(f"{paint(one.severity, f'{one.severity}[{one.code}]')} {one.name}", one) for one in shown]

    counts = listed(loader.count_sources, named)
    rows = {
        "workers": [f"pinned to {line}" for line in counts] if loader.workers == "zero" else counts,
        "started by": [", ".join(loader.start_methods)] if loader.start_methods and loader.is_checked else [],
        "dataset": listed(loader.datasets, named) or ["not known"],
        "sends": listed(loader.sent, named),
        "findings": findings(loader.findings) or ([] if loader.findings_with_workers else [paint("good", "none")]),
        "with workers": findings(loader.findings_with_workers),
        "gaps": listed(loader.gaps, explained),
    }
    shown = [(label, lines) for label, lines in rows.items() if lines]
    longest = max(map(len, rows))
    for number, (label, (first, *others)) in enumerate(shown, 1):
        branch, below = (branches.last, "  ") if number == len(shown) else (branches.middle, branches.through)
        yield f"{paint('frame', branch)} {label:<{longest}}  {first}"
        yield from (f"{paint('frame', below)} {'':<{longest}}  {line}" for line in others)


def _line(place: Finding | Related) -> str:
    return printable(line_name(place.filename, place.cell, place.location.row))


def _loader_as_json(loader: LoaderReport) -> dict[str, object]:
    return {
        **_place(loader.place),
        "name": loader.place.message,
        "workers": loader.workers,
        "workers_from": [_mention(source, "description") for source in loader.count_sources],
        "start_methods": list(loader.start_methods),
        "datasets": list(dict.fromkeys(dataset.words for dataset in loader.datasets)),
        "sent": [_mention(sent, "description") for sent in loader.sent],
        "findings": list(map(_finding, loader.findings)),
        "findings_with_workers": list(map(_finding, loader.findings_with_workers)),
        "unknown": [_mention(gap._replace(words=_whole_reason(gap)), "reason") for gap in loader.gaps],
    }


def _whole_reason(gap: Mention) -> str:
    return f"{gap.words}; not checked: {gap.detail}" if gap.detail else gap.words


def _mention(mention: Mention, key: str) -> dict[str, object]:
    place = _place(mention.place) if mention.place else dict.fromkeys(("filename", "cell", "location"))
    return {**place, key: mention.words}


def _finding(found: Finding) -> dict[str, object]:
    return {
        "code": found.code,
        "name": found.name,
        "severity": found.severity,
        "message": found.message,
        **_place(found),
    }


def _place(place: Finding | Related) -> dict[str, object]:
    return {"filename": place.filename, "cell": place.cell, "location": place.location._asdict()}
