"""Pillow."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import gives
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Data

knowledge.PICKLABLE_LIBRARIES.add("PIL")
describe.data("image", Data("images", False, gives("image", "convert resize rotate crop copy transpose")))
describe.reads("image", "PIL.Image.open")
describe.converts("image", "PIL.Image.fromarray")
