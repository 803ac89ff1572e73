"""Findings for people to read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from dllint.engine.results import Fault, Finding
from dllint.report.terminal import Paint, printable, width

_SHOWN_COLUMNS = 140
_LEAD_COLUMNS = 40
# Most projects get this note, so it takes two lines unless more is asked for.
_BRIEF_NOTE = "DLL401"


def full(findings: Sequence[Finding], paint: Paint, *, verbose: bool = False) -> str:
    def lines(finding: Finding) -> Iterator[str]:
        is_brief = finding.code == _BRIEF_NOTE and finding.severity == "note" and not verbose
        return _brief(finding, paint) if is_brief else _full(finding, paint)

    return "".join("\n".join(lines(finding)) + "\n\n" for finding in findings)


def concise(findings: Sequence[Finding], paint: Paint) -> str:
    return "".join(
        f"{paint('bold', printable(place(one)))}: {_headline(one, paint)}{where_it_fails(one)}\n" for one in findings
    )


def where_it_fails(finding: Finding) -> str:
    """To follow the message, where a finding has only one line."""
    return f" (fails on {finding.fails_on})" if finding.fails_on else ""


def plain_lines(finding: Finding) -> str:
    """The place, the message and the details, for formats that show no source. The text is not yet escaped."""
    return "\n".join(
        [f"{place(finding)}: {finding.message}", *(f"{label}: {text}" for label, text in details(finding))]
    )


def place(finding: Finding) -> str:
    return f"{line_name(finding.filename, finding.cell, finding.location.row)}:{finding.location.column}"


def details(finding: Finding) -> Iterator[tuple[str, str]]:
    """What follows the message, each with its label. The text is not yet escaped."""
    if finding.related:
        yield "route", _route(finding)
    if finding.fails_on:
        yield "fails on", finding.fails_on
    if finding.fix:
        how = f", with --select {finding.code}" if finding._on_request else ""
        yield f"fix ({finding.fix.applicability}{how})", finding.fix.message
    elif finding.no_fix_reason:
        yield "no automatic fix", finding.no_fix_reason
    if finding.remedy and not finding.fix:
        yield "remedy", finding.remedy
    elif advice := finding.remedy.partition("\n")[2]:
        yield "help", advice


def statistics(findings: Sequence[Finding], paint: Paint) -> str:
    rows = tally(findings)
    digits = max((len(str(count)) for _, _, count, _ in rows), default=0)
    longest = max((len(name) for _, name, _, _ in rows), default=0)
    return "".join(
        f"{count:>{digits}}  {paint('bold', code)}  {name:<{longest}}  {fixable} with a fix\n"
        for code, name, count, fixable in rows
    )


def tally(findings: Sequence[Finding]) -> list[tuple[str, str, int, int]]:
    """Each rule's code and name, its count and how many of those have a fix. The most frequent is first."""
    counts = Counter((finding.code, finding.name) for finding in findings)
    fixable = Counter(finding.code for finding in findings if finding.fix)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [(code, name, count, fixable[code]) for (code, name), count in ranked]


def fault_line(fault: Fault) -> str:
    rule, file = f" in {fault.code}" if fault.code else "", f" on {fault.filename}" if fault.filename else ""
    return f"internal fault{rule}{file}: {fault.message}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def line_name(filename: str, cell: int | None, row: int) -> str:
    return f"{filename}:cell {cell}:{row}" if cell else f"{filename}:{row}"


def _route(finding: Finding) -> str:
    """A step on the culprit's own line needs no place."""
    steps = []
    for step in finding.related:
        where = line_name(step.filename, step.cell, step.location.row)
        is_culprit = where == line_name(finding.filename, finding.cell, finding.location.row)
        steps.append(step.message if is_culprit else f"{step.message} ({where})")
    return ", ".join(filter(None, [" > ".join(steps), finding._route_note]))


def _headline(finding: Finding, paint: Paint) -> str:
    label = paint(finding.severity, f"{finding.severity}[{finding.code}]")
    return f"{label} {paint('bold', finding.name)}: {printable(finding.message)}"


def _brief(finding: Finding, paint: Paint) -> Iterator[str]:
    yield _headline(finding, paint) + where_it_fails(finding)
    yield f"  {paint('frame', '-->')} {printable(place(finding))}; `dllint rule {finding.code}` says what to do"


def _full(finding: Finding, paint: Paint) -> Iterator[str]:
    (row, column), end = finding.location, finding.end_location
    gutter = " " * max(len(str(row + len(finding._lines) - 1)), 2)
    bar = paint("frame", f"{gutter} |")
    yield _headline(finding, paint)
    yield f"{gutter}{paint('frame', '-->')} {printable(place(finding))}"
    if finding._lines:
        yield bar
    for number, line in enumerate(finding._lines, row):
        start = column - 1 if number == row else len(line) - len(line.lstrip())
        lead, culprit, rest = _excerpt(line, start, end.column - 1 if number == end.row else len(line))
        yield f"{paint('frame', f'{number:>{len(gutter)}} |')} {lead}{culprit}{rest}".rstrip()
        if culprit or number == row:
            yield f"{bar} {' ' * width(lead)}{paint(finding.severity, '^' * max(width(culprit), 1))}"
    if finding._lines and row + len(finding._lines) <= end.row:
        yield f"{bar} ..."
    for label, text in details(finding):
        first, *others = (printable(line.expandtabs(4)) for line in text.split("\n"))
        yield f"{gutter} {paint('frame', '=')} {paint('bold', f'{label}:')} {first}"
        yield from (f"{gutter}   {line}".rstrip() for line in others)


def _excerpt(line: str, start: int, end: int) -> tuple[str, str, str]:
    """A line's text before, in and after the culprit, cut to fit a screen."""
    lead, culprit, rest = (
        printable(part.replace("\t", "    ")) for part in (line[:start], line[start:end], line[end:])
    )
    if len(lead) + len(culprit) > _SHOWN_COLUMNS and len(lead) > _LEAD_COLUMNS:
        lead = "..." + lead[-_LEAD_COLUMNS:]
    room = _SHOWN_COLUMNS - len(lead)
    if len(culprit) + len(rest) <= room:
        return lead, culprit, rest
    return lead, culprit[:room], rest[: max(room - len(culprit), 0)] + "..."
