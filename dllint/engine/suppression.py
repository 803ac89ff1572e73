"""Which findings the comments of one file silence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dllint.engine.selection import codes_of, named_rule, unknown_rule
from dllint.project.source import Source
from dllint.project.span import Span
from dllint.project.suppression_comments import Suppression, UnusedSuppression, read_suppressions
from dllint.registry import Rule

_WHOLE_FILE = 0


class Suppressions:
    def __init__(self, source: Source, *, is_python: bool) -> None:
        self._source = source
        self._all = list(read_suppressions(source, is_python=is_python))
        self._by_row: dict[int, list[Suppression]] = {}
        for found in self._all:
            self._by_row.setdefault(_WHOLE_FILE if found.whole_file else source.row(found.span.start), []).append(found)

    def silences(self, rule: Rule, span: Span) -> bool:
        return any(self._silencers(rule, span))

    def silences_in_passing(self, rule: Rule, span: Span) -> bool:
        """Whether only a bare `# noqa` does, which was most likely written for another tool."""
        found = [it for it, _ in self._silencers(rule, span)]
        return bool(found) and all(it.is_noqa and it.listed is None for it in found)

    def unused(self, findings: Iterable[tuple[Rule, Span]], *, is_certain: bool) -> Iterator[UnusedSuppression]:
        """`findings` are all those of the file. A bare `# noqa` may serve another tool, so it is never unused."""
        used = {pair for rule, span in findings for pair in self._silencers(rule, span)}
        for found in self._all:
            idle = tuple(word for word in found.selectors if (found, word) not in used and not _names_audit(word))
            if (idle or (found.listed == () and not found.is_noqa)) and not (found.is_noqa and found.listed is None):
                mistakes = tuple(unknown_rule(word) for word in idle if not codes_of(word))
                yield UnusedSuppression(self._source, found, idle, mistakes, is_certain)

    def _silencers(self, rule: Rule, span: Span) -> Iterator[tuple[Suppression, str]]:
        """A comment counts on the first and on the last line of the culprit."""
        if not self._all:
            return
        for row in {_WHOLE_FILE, self._source.row(span.start), self._source.row(max(span.start, span.end - 1))}:
            for found in self._by_row.get(row, ()):
                for word in found.selectors:
                    # Otherwise a comment that names no rule would silence the report that it is unused.
                    if named_rule(word) == rule if rule.audits_suppressions else rule.code in codes_of(word):
                        yield found, word


def _names_audit(selector: str) -> bool:
    rule = named_rule(selector)
    return rule is not None and rule.audits_suppressions
