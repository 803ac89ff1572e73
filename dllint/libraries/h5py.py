"""h5py."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.describe import gives
from dllint.simulation import contents
from dllint.simulation.knowledge import Handle

describe.handle("hdf5", Handle("an open HDF5 file", gives=gives("hdf5-dataset", "__getitem__ get")), "h5py.File")
describe.handle("hdf5-dataset", Handle("an HDF5 dataset", gives={"__getitem__": "array", "get": "hdf5-dataset"}))
registry.attribute("hdf5-dataset")(contents.data_attribute)
