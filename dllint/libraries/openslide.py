"""OpenSlide."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.simulation.knowledge import Handle

describe.handle("slide", Handle("an open whole-slide image"), "openslide.OpenSlide openslide.open_slide")
