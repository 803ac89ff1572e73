"""Frameworks whose `DataLoader` has nothing to do with torch's."""

from dllint.simulation import knowledge

knowledge.OTHER_FRAMEWORKS.update(("paddle", "mxnet", "jittor", "megengine", "oneflow", "grain"))
