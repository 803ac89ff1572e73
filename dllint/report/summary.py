"""The lines that close a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from dllint.engine.results import Finding, LoaderReport, Result
from dllint.project.hazard import SEVERITIES
from dllint.report.terminal import Paint, printable
from dllint.report.text import counted, place

_INCOMPLETE_ANALYSIS = "DLL002"


def summary(result: Result, paint: Paint, *, fixing: bool, unsafe: bool) -> str:
    lines = [_verdict(result, paint)]
    if any(finding.code == _INCOMPLETE_ANALYSIS for finding in result.findings):
        lines.append(f"The check is incomplete: the analysis stopped at a bound ({_INCOMPLETE_ANALYSIS}).")
    if result.baselined:
        lines.append(f"{counted(result.baselined, 'finding')} in the baseline not shown.")
    lines += [fix_offer(result.findings, fixing=fixing, unsafe=unsafe), _doubts(result._loaders or ())]
    return "".join(f"{line}\n" for line in lines if line)


def changed_files(result: Result, *, show_fixes: bool) -> str:
    return "".join(f"{printable(line)}\n" for line in _changed_files(result, show_fixes))


def would_change(result: Result, verb: str, unsafe: bool) -> str:
    """For `--diff`. `verb` is what would be done to the findings."""
    done = f"Would {verb} {counted(len(result.fixed), 'finding')} in {counted(len(result.changes), 'file')}."
    more = fix_offer(result.findings, fixing=True, unsafe=unsafe)
    return f"{done if result.fixed else 'Nothing would be changed.'} {more}".rstrip() + "\n"


def noqa_added(result: Result) -> str:
    lines = [f"{place(finding)}: no comment could be added for {finding.code}" for finding in result.findings]
    lines += _changed_files(result, show_fixes=False)
    lines.append(f"Added `# noqa` for {counted(len(result.fixed), 'finding')}.")
    return "".join(f"{printable(line)}\n" for line in lines)


def _verdict(result: Result, paint: Paint) -> str:
    counts = Counter[str](finding.severity for finding in result.findings)
    found = _listed([paint(kind, counted(counts[kind], kind)) for kind in SEVERITIES if counts[kind]])
    files = counted(result.files_checked, "file")
    if result._loaders is not None:
        files += f" and {counted(len(result._loaders), 'loader')}"
    if result.fixed:
        where = f" in {counted(len(result.changes), 'file')}" if result.changes else ""
        fixed = paint("good", f"Fixed {counted(len(result.fixed), 'finding')}{where}")
        return f"{fixed}; {found or 'nothing'} remain{'s' * (len(result.findings) < 2)}."
    if found:
        return f"Found {found} ({files} checked)."
    if result.faults:
        return f"No findings, but the check of {files} is incomplete."
    if _doubts(result._loaders or ()):
        return f"No findings ({files} checked)."
    return f"{paint('good', 'All checks passed')} ({files} checked)."


def _doubts(loaders: Sequence[LoaderReport]) -> str:
    doubts = []
    if count := sum(loader.is_checked and bool(loader.gaps) for loader in loaders):
        doubts.append(f"{counted(count, 'loader')} could not be followed in full")
    if pinned := [loader.findings_with_workers for loader in loaders if loader.findings_with_workers]:
        verb = "is" if len(pinned) == 1 else "are"
        is_sure = all(any(one.severity == "error" for one in found) for found in pinned)
        would = "would" if is_sure else "may"
        doubts.append(f"{counted(len(pinned), 'loader')} {verb} pinned to 0 workers and {would} fail with some")
    return f"{', and '.join(doubts)}; see `dllint loaders`." if doubts else ""


def _changed_files(result: Result, show_fixes: bool) -> Iterator[str]:
    for change in result.changes:
        yield f"{'Created' if change.before is None else 'Changed'} {change.filename}"
        rules = Counter((one.code, one.name) for one in result.fixed if show_fixes and _edits(one, change.filename))
        for (code, name), count in sorted(rules.items()):
            yield f"    {count} \u00d7 {code} ({name})"


def _edits(finding: Finding, filename: str) -> bool:
    return finding.fix is not None and any(edit.filename == filename for edit in finding.fix.edits)


def fix_offer(findings: Sequence[Finding], *, fixing: bool, unsafe: bool) -> str:
    kinds = Counter(finding.fix.applicability for finding in findings if finding.fix and not finding._on_request)
    ready, hidden = (kinds["safe"] + kinds["unsafe"], 0) if unsafe else (kinds["safe"], kinds["unsafe"])
    if fixing:
        return f"{hidden} more can be fixed with --unsafe-fixes." if hidden else ""
    if ready:
        more = f", and {hidden} more with --fix --unsafe-fixes" if hidden else ""
        return f"{ready} can be fixed with --fix{' --unsafe-fixes' * unsafe}{more}."
    return f"{hidden} can be fixed with --fix --unsafe-fixes." if hidden else ""


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
