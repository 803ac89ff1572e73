"""Finds the rules. Each is a module in `dllint.rules`, named like `dll201_lambda_in_worker.py`, and a page."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from dllint.analysis.program import Program
    from dllint.project.hazard import Hazard
    from dllint.project.suppression_comments import UnusedBaselineEntry, UnusedSuppression

_PACKAGE = "dllint.rules"
_MODULE = re.compile(r"dll(\d{3})_(\w+)\.py")


class Ordering(NamedTuple):
    """How a rule stands to the fixes of other rules, which it names by prefixes of their codes.

    A rule's module may set one as `ORDERING`.
    """

    # Whether its own fixes wait for all others.
    fixed_last: bool = False
    # Their faults can hide this one. If it appears after any other rule's fix, that fix caused it.
    hidden_by: tuple[str, ...] = ("DLL",)
    # Their fixes give a name to what was at fault already, so this rule may then report new code in the same file.
    named_by: tuple[str, ...] = ()
    # Whether it may give wrong results where the fault that hid it gave a crash.
    may_be_silent: bool = False


class Rule(NamedTuple):
    """A rule's code and name come from its file's name, so that listing rules imports none of them."""

    code: str
    name: str
    module: str

    def check(self, program: Program) -> Iterable[Hazard]:
        check: Callable[[Program], Iterable[Hazard]] = importlib.import_module(f"{_PACKAGE}.{self.module}").check
        return check(program)

    @property
    def ordering(self) -> Ordering:
        return getattr(importlib.import_module(f"{_PACKAGE}.{self.module}"), "ORDERING", Ordering())

    @property
    def audits_suppressions(self) -> bool:
        """Whether it has `audit` in place of `check`, and is shown the suppressions that no finding uses."""
        return hasattr(importlib.import_module(f"{_PACKAGE}.{self.module}"), "audit")

    def audit(self, unused: UnusedSuppression | UnusedBaselineEntry) -> Hazard:
        hazard: Hazard = importlib.import_module(f"{_PACKAGE}.{self.module}").audit(unused)
        return hazard

    def page(self) -> str:
        with open(os.path.join(_folder(), f"{self.module}.md"), encoding="utf-8") as page:
            return page.read()

    def summary(self) -> str:
        """The paragraph under the page's title."""
        return " ".join(self.page().split("\n\n")[1].split())


def _folder() -> str:
    spec = importlib.util.find_spec(_PACKAGE)
    assert spec is not None and spec.origin is not None
    return os.path.dirname(spec.origin)


@cache
def all_rules() -> tuple[Rule, ...]:
    matches = filter(None, map(_MODULE.fullmatch, sorted(os.listdir(_folder()))))
    return tuple(Rule(f"DLL{match[1]}", match[2].replace("_", "-"), match[0][:-3]) for match in matches)
