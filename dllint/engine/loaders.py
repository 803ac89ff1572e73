"""Joins what the analysis saw of each loader with the findings about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from dllint.analysis.overview import CountSource, LoaderOverview
from dllint.engine.presenting import locate
from dllint.engine.results import Finding, LoaderReport, Mention, Related, place_order
from dllint.engine.review import review
from dllint.engine.survey import Found, Survey
from dllint.engine.targets import Target
from dllint.project.span import Span

Pairs = Sequence[tuple[Found, Finding]]


def summarise(survey: Survey, target: Target, findings: Pairs) -> list[LoaderReport]:
    """The loaders that the target builds, sends something to or has a finding about. `findings` are its review's."""
    by_loader = _by_loader(findings)
    overviews = survey.loaders
    assumed_overviews: dict[Span, LoaderOverview] = {}
    assumed_findings: dict[Span, list[Finding]] = {}
    if any(overview.workers == "zero" for overview in overviews) and survey.assuming_workers is not survey:
        assumed_overviews = {overview.span: overview for overview in survey.assuming_workers.loaders}
        assumed_findings = _by_loader(review(survey.assuming_workers, target).findings)
        survey.faults += [fault for fault in survey.assuming_workers.faults if fault not in survey.faults]
    reports = []
    for overview in overviews:
        own, more = by_loader.get(overview.span, []), list[Finding]()
        if overview.workers == "zero":
            overview = assumed_overviews.get(overview.span, overview)._replace(workers="zero", counts=overview.counts)
            known = set(map(place_order, own))
            found = assumed_findings.get(overview.span, ())
            more = [finding for finding in found if finding.severity != "note" and place_order(finding) not in known]
        spans = (overview.span, *(part.span for part in overview.sent if part.span))
        if own or more or any(target.covers(span.file) for span in spans):
            reports.append(_report(survey, overview, own, more))
    return reports


def _by_loader(findings: Pairs) -> dict[Span, list[Finding]]:
    by_loader: dict[Span, list[Finding]] = {}
    for found, finding in findings:
        spans = {hazard.loader for hazard in found.hazards if hazard.loader}
        for span in spans | {hop.span for hazard in found.hazards for hop in hazard.route}:
            by_loader.setdefault(span, []).append(finding)
    return by_loader


def _report(survey: Survey, overview: LoaderOverview, own: list[Finding], more: list[Finding]) -> LoaderReport:
    def place(span: Span, label: str = "") -> Related:
        return Related(survey.name(span.file), *locate(survey.source(span.file), span), label)

    def mentions(rows: Iterable[tuple[str, Span | None, str]]) -> tuple[Mention, ...]:
        return tuple(dict.fromkeys(Mention(words, span and place(span), detail) for words, span, detail in rows))

    datasets = [part for part in overview.sent if part.role == "dataset"]
    others = [part for part in overview.sent if part.role != "dataset"]

    return LoaderReport(
        place=place(overview.span, overview.label),
        workers=overview.workers,
        is_checked=overview.workers != "zero" or survey.project.settings_for(overview.span.file).assume_workers,
        counts=tuple(sorted({source.value for source in overview.counts if source.value is not None})),
        count_sources=mentions((words, span, "") for words, span in _counts_in_words(overview.counts)),
        start_methods=overview.start_methods,
        datasets=mentions((part.name, part.span, part.short_name) for part in datasets),
        sent=mentions((f"{it.role} = {it.name}", it.span, f"{it.role} = {it.short_name}") for it in others),
        gaps=mentions((gap.reason, gap.span, gap.unchecked) for gap in overview.gaps),
        findings=tuple(own),
        findings_with_workers=tuple(more),
    )


def _counts_in_words(sources: Sequence[CountSource]) -> Iterator[tuple[str, Span | None]]:
    """One phrase for the numbers in the code, and one for each flag or key, at the first place that sets it."""
    for name in sorted({source.name for source in sources}):
        own = [source for source in sources if source.name == name]
        spans = sorted({source.span for source in own if source.span})
        if name:
            given, default = (" or ".join(_values(it for it in own if it.is_default is kind)) for kind in (False, True))
            words = f"set by `{name}`" + (given and f" to {given}") + (default and f", {default} by default")
        else:
            words = " or ".join(_values(own) + ["a computed number"] * any(source.value is None for source in own))
        others = len({span.file for span in spans}) - 1
        words += f", here and in {others} more file{'s' * (others > 1)}" if others > 0 else ""
        yield words, spans[0] if spans else None


def _values(sources: Iterable[CountSource]) -> list[str]:
    return [str(value) for value in sorted({source.value for source in sources if source.value is not None})]
