"""An explanation, for people and as JSON."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator

from dllint.engine.results import Finding
from dllint.explain.causes import Cause, Explanation
from dllint.explain.places import Place
from dllint.report import machine, text
from dllint.report.summary import fix_offer
from dllint.report.terminal import Paint, printable

NO_CAUSE = "No known DataLoader failure was found in this log."
_MOST_FINDINGS = 5
_WIDTH = 100


def as_json(explanation: Explanation) -> str:
    causes = [
        {
            "name": cause.name,
            "summary": cause.summary,
            "remedy": cause.remedy,
            "how_to_tell": cause.check,
            "places": [_place_as_json(place) for place in cause.places],
            "findings": [machine.finding_as_json(finding) for finding in cause.findings],
        }
        for cause in explanation.causes
    ]
    return json.dumps({"causes": causes}, indent=2) + "\n"


def _place_as_json(place: Place) -> dict[str, object]:
    location = place.location._asdict()
    return {"filename": place.filename, "cell": place.cell, "location": location, "message": place.message}


def full(explanation: Explanation, paint: Paint) -> str:
    if not explanation.causes:
        return f"{NO_CAUSE}\n"
    parts: list[str] = []
    shown: list[Finding] = []
    for rank, cause in enumerate(explanation.causes):
        is_new_line = all(cause.line != earlier.line for earlier in explanation.causes[:rank])
        parts.append("\n".join(_cause(cause, rank, explanation, paint, is_new_line)) + "\n\n")
        new = [finding for finding in cause.findings if finding not in shown]
        shown += new
        parts.append(text.full(new[:_MOST_FINDINGS], paint))
        if more := new[_MOST_FINDINGS:]:
            codes = ",".join(sorted({finding.code for finding in more}))
            parts.append(f"`dllint check --select {codes}` shows {len(more)} more.\n\n")
    if explanation.ruled_out:
        names = ", ".join(explanation.ruled_out)
        parts.append(
            textwrap.fill(f"Ruled out by this project's code: {names}.", _WIDTH, break_on_hyphens=False) + "\n\n"
        )
    if explanation.echoes:
        parts.append(textwrap.fill(_echoes(explanation), _WIDTH) + "\n\n")
    if offer := fix_offer(shown, fixing=False, unsafe=False):
        parts.append(offer.replace("with --fix", "with dllint --fix"))
    return "".join(parts).rstrip("\n") + "\n"


def _cause(cause: Cause, rank: int, explanation: Explanation, paint: Paint, quote: bool) -> Iterator[str]:
    several = len(explanation.causes) > 1
    label = "also possible" if rank else "likeliest cause" if several else "cause"
    yield f"{paint('warning' if rank else 'error', label)}: {paint('bold', cause.name)}"
    yield textwrap.fill(cause.summary, _WIDTH, initial_indent="  ", subsequent_indent="  ")
    if quote:
        yield f"  {paint('frame', '|')} {printable(cause.line)}"
    earlier = {place for each in explanation.causes[:rank] for place in each.places}
    for place in (place for place in cause.places if place not in earlier):
        cell = f":cell {place.cell}" if place.cell else ""
        where = f"{place.filename}{cell}:{place.location.row}:{place.location.column}"
        yield f"  {paint('frame', '-->')} {printable(where)}: {printable(place.message)}"
        yield f"      {printable(place.line[:_WIDTH])}"
    for name, words in [("how to tell", cause.check)] * several + [("remedy", cause.remedy)]:
        wrapped = textwrap.fill(f"  = {name}: {words}", _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
        yield wrapped.replace(f"= {name}:", f"{paint('frame', '=')} {paint('bold', f'{name}:')}", 1)


def _echoes(explanation: Explanation) -> str:
    quoted = ", ".join(f'"{echo}"' for echo in explanation.echoes)
    if explanation.only_echoes:
        return (
            f"This log shows only an echo of the failure ({quoted}): one process saying that another has died. "
            "The other's error is printed earlier, or in another log or terminal. Explain that for a firm answer."
        )
    return f"Not the cause, only its echo in another process: {quoted}."
