"""The COCO API and its copies."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import gives
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Data

_GIVES = gives("records", "anns imgToAnns dataset loadAnns load_anns")

describe.data("coco", Data("the COCO annotations", True, _GIVES, is_whole_index=True))
describe.reads("coco", "pycocotools.coco.COCO xtcocotools.coco.COCO lvis.LVIS")
knowledge.SUBMODULES.add("pycocotools.mask")
describe.converts("array", "pycocotools.mask.decode")
