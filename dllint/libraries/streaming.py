"""MosaicML's streaming and LitData."""

from __future__ import annotations

from dllint.simulation import knowledge

knowledge.SELF_SHARDING.extend(("streaming.", "litdata."))
