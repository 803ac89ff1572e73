"""PyYAML."""

from __future__ import annotations

from dllint.libraries import describe

describe.reads("records", "yaml.safe_load yaml.load")
