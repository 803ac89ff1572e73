"""`pytest`."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.stdlib.contextlib import suppress

describe.plain("pytest.raises")(suppress)
