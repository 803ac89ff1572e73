"""The options of one lint run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from dllint.engine.configuration import Overrides
from dllint.engine.evidence import RunEvidence


@dataclass(frozen=True)
class Request:
    # With `stdin`, the one path is the name that it goes by.
    paths: Sequence[str]
    stdin: bytes | None = None
    overrides: Overrides = field(default_factory=Overrides)
    # A version such as `py313`. The findings that it has too are left out.
    upgrade_from: str | None = None
    fix: bool = False
    unsafe: bool = False
    add_noqa: bool = False
    # With it, only the culprits that a real run showed count. It needs `cache` to be off.
    evidence: RunEvidence | None = None
    # Whether what `fix` or `add_noqa` changes is saved.
    write: bool = False
    # Whether the result describes the loaders, which takes more work where some are pinned to 0 workers.
    loaders: bool = False
    # Whether findings have their fixes, which take time to work out.
    offers: bool = True
    cache: bool = True
    # How many processes may analyse at once. None is one for each core. As a library, dllint never forks its host.
    jobs: int | None = 1
    # Is told the file that is being analysed.
    progress: Callable[[str], None] | None = None
    # Is told what `--verbose` prints.
    log: Callable[[str], None] = lambda message: None
