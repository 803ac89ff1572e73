"""Weighs the evidence of a log, and what the code says, into a ranked list of causes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dllint.explain.catalogue import CauseText, Signature, catalogue
from dllint.explain.scan import Evidence

if TYPE_CHECKING:
    from dllint.engine.results import Finding
    from dllint.explain.places import Place

# See signatures.toml for the scale.
_ECHO_BELOW = 30
_OWN_MESSAGE = 70
_FINDING_BONUS = 15
# Their remedies depend on whether the `file_system` strategy is already set.
_ABOUT_THE_STRATEGY = ("stale-shared-memory", "no-sharing-strategy")


@dataclass
class Code:
    """What is known of the program that printed the log. Empty outside a project."""

    findings: list[Finding] = field(default_factory=list)
    # The log's frames that are in the project.
    frames: list[Place] = field(default_factory=list)
    # What each signature's message and traceback name.
    places: dict[Signature, list[Place]] = field(default_factory=dict)
    file_system_strategies: list[Place] = field(default_factory=list)
    # The rules that found nothing, where every loader was understood.
    cleared_rules: set[str] = field(default_factory=set)
    has_faults: bool = False


@dataclass(frozen=True)
class Cause:
    name: str
    summary: str
    remedy: str
    check: str
    line: str  # of the log
    places: tuple[Place, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Explanation:
    causes: list[Cause]
    # The causes that the log allows and the code does not.
    ruled_out: list[str]
    echoes: list[str]
    only_echoes: bool


def rules_in_question(evidence: Evidence) -> set[str]:
    texts = (_text(name, each) for each in evidence.matches for name in each.causes)
    return {rule for text in texts for rule in text.rules}


def explain(evidence: Evidence, code: Code | None = None) -> Explanation:
    code = code or Code()
    confirmed = {each.name for each in code.findings if each.severity != "note" and _closeness(each, code)}
    uses_file_system = _uses_file_system(evidence, code)
    matched = evidence.signatures(["file_system"] * uses_file_system)
    signatures = [each for each in matched if not each.needs_finding or confirmed >= each.causes.keys()]
    best = _strongest_signatures(signatures)
    weights = {name: best[name].causes[name] + _FINDING_BONUS * (name in confirmed) for name in best}
    ranked = sorted(best, key=lambda name: -weights[name])
    cleared = {name for name in code.cleared_rules & best.keys() if _text(name, best[name]).shows_in_code}
    ruled_out = _ruled_out(ranked, best, cleared.union(["no-sharing-strategy"] * uses_file_system))
    causes = [_cause(name, best[name], evidence, code) for name in ranked if name not in ruled_out]
    echoes = list(dict.fromkeys(each.echo for each in signatures if each.echo))
    only_echoes = bool(echoes) and all(_strength(each) < _ECHO_BELOW for each in signatures)
    return Explanation(causes, ruled_out, echoes, only_echoes)


def _uses_file_system(evidence: Evidence, code: Code) -> bool:
    """Whether the code sets that strategy, and neither the log nor a finding shows that workers go without it."""
    misses_workers = "file_descriptor" in evidence.clues or any(
        each.name == "no-sharing-strategy" for each in code.findings
    )
    return bool(code.file_system_strategies) and not misses_workers


def _strongest_signatures(signatures: list[Signature]) -> dict[str, Signature]:
    """For each cause that is worth naming."""
    strongest = max(map(_strength, signatures), default=0)
    floor = 0 if strongest < _ECHO_BELOW else _ECHO_BELOW
    has_cause = any(not each.is_symptom and _strength(each) >= _ECHO_BELOW for each in signatures)
    best: dict[str, Signature] = {}
    for signature in signatures:
        # Beside a message that is some cause's own, an ordinary error needs no explaining.
        if (signature.needs_finding and strongest >= _OWN_MESSAGE) or (signature.is_symptom and has_cause):
            continue
        for name, weight in signature.causes.items():
            if weight >= floor and (name not in best or weight > best[name].causes[name]):
                best[name] = signature
    return best


def _ruled_out(ranked: list[str], best: dict[str, Signature], cleared: set[str]) -> list[str]:
    """The code only chooses between the causes of one message. A message that has one cause outweighs the analysis."""

    def has_rival(name: str) -> bool:
        signature = best[name]
        least = _OWN_MESSAGE if signature.causes[name] >= _OWN_MESSAGE else 0
        return any(
            other not in cleared and weight >= least for other, weight in signature.causes.items() if other in best
        )

    return [name for name in ranked if name in cleared and has_rival(name)]


def _cause(name: str, signature: Signature, evidence: Evidence, code: Code) -> Cause:
    text = _text(name, signature)
    places = [*(code.file_system_strategies if name in _ABOUT_THE_STRATEGY else ()), *code.places.get(signature, ())]
    findings = [each for each in code.findings if each.name in text.rules]
    near = sorted((each for each in findings if _closeness(each, code)), key=lambda each: -_closeness(each, code))
    line = evidence.matches[signature].line
    return Cause(name, text.summary, text.remedy, text.check, line, tuple(places), tuple(near or findings))


def _text(name: str, signature: Signature) -> CauseText:
    return catalogue().causes[name].worded(signature.wording)


def _strength(signature: Signature) -> int:
    return max(signature.causes.values())


def _closeness(finding: Finding, code: Code) -> int:
    """2 where the log shows a line of the finding or its route, and 1 where it shows one of their files."""
    own = {(each.filename, each.cell, each.location.row) for each in finding.related}
    own.add((finding.filename, finding.cell, finding.location.row))
    shown = {(each.filename, each.cell, each.location.row) for each in code.frames}
    return 2 if own & shown else int(not {row[0] for row in own}.isdisjoint(row[0] for row in shown))
