"""Writes a sparse file of a little over 4 GiB."""

import numpy as np

np.lib.format.open_memmap("frames.npy", "w+", "u1", (4200, 2**20))
