"""Frameworks whose `DataLoader` has nothing to do with torch's, and Keras."""

from dllint.simulation import knowledge

knowledge.OTHER_FRAMEWORKS.update(("paddle", "mxnet", "jittor", "megengine", "oneflow", "grain"))
knowledge.NETWORK_BASES.update(
    f"{library}.{name}" for library in ("keras", "tensorflow") for name in ("Layer", "Model")
)
