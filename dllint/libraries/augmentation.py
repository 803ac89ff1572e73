"""Libraries of transforms, whose classes keep their arguments."""

from __future__ import annotations

from dllint.libraries import describe

describe.keeping_package("albumentations torchio")
