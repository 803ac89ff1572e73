"""The frames and the names in a stretch of squeezed log."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

HEADER = "(mostrecentcalllast)"
_LONGEST_PATH = 300
_LONGEST_FRAME = 400
# As Python, faulthandler, rich, IPython, pytest and py-spy print a frame, and IPython's arrow at a cell's line.
_FRAME = re.compile(
    r"""\.pyw?(?:["'],line|:)(?P<row>\d{1,7})|(?:cellin\[|<ipython-input-)(?:(?!\.py).){0,600}?->(?P<cell_row>\d{1,7})"""
)
_INSTALLED = re.compile(r"(?:site|dist)-packages/|/lib/python[\d.]*t?/|/lib/(?=multiprocessing/|threading\.py)")
_QUALIFIED = r"([\w.<>]{1,200}?)"
_DEFINITIONS = [
    re.compile(source)
    for source in (
        rf"(?:localobject|<class|can'tgetattribute|objecthasnoattribute|main_*'hasnoattribute)'{_QUALIFIED}'",
        rf"<function{_QUALIFIED}at0x",
        rf"nameerror:(?:global)?name'{_QUALIFIED}'",
        rf"caught{_QUALIFIED}indataloaderworker",
        rf"typeerror:{_QUALIFIED}\.__init__\(\)",
    )
]


class Frame(NamedTuple):
    """`before` ends with the file's path, whose start cannot be told once white space is gone."""

    before: str
    row: int
    # The function's name and the line of code, where the log has them.
    after: str
    is_cell: bool

    @property
    def installed_as(self) -> str | None:
        """The path within site-packages or the standard library, for a file that is there."""
        marks = list(_INSTALLED.finditer(self.before))
        return self.before[marks[-1].end() :] if marks else None


def frames(squeezed: str) -> list[Frame]:
    """In the order printed."""
    matches = list(_FRAME.finditer(squeezed))
    found = []
    for index, match in enumerate(matches):
        start = max(matches[index - 1].end() if index else 0, match.start() - _LONGEST_PATH)
        end = min(
            matches[index + 1].start() if matches[index + 1 : index + 2] else len(squeezed),
            match.end() + _LONGEST_FRAME,
        )
        suffix = ".pyw" if match[0].startswith(".pyw") else ".py"
        before = re.sub(r"[\\/]+", "/", squeezed[start : match.start()]) + suffix
        row = int(match["row"] or match["cell_row"])
        found.append(Frame(before, row, squeezed[match.end() : end], is_cell=not match["row"]))
    return found


def named_definitions(message: str) -> Iterator[str]:
    """The qualified names of the classes, functions and variables that an error message speaks of."""
    for expression in _DEFINITIONS:
        yield from (match[1] for match in expression.finditer(message))
