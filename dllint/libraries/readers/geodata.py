"""Geodata and climate data: rasterio, Fiona, laspy and netCDF."""

from __future__ import annotations

from dllint.libraries import describe

describe.reader("an open raster", "rasterio.open rasterio.vrt.WarpedVRT", reads="read", shares_offset=True)
describe.unpicklable("a raster in memory", "rasterio.MemoryFile rasterio.io.MemoryFile", parts="open")
describe.reader("an open vector file", "fiona.open")
describe.reader("an open point cloud", "laspy.open", shares_offset=True)
describe.reader(
    "an open netCDF file",
    "netCDF4.Dataset netCDF4.MFDataset h5netcdf.File",
    parts="variables groups __getitem__",
    reads="__getitem__",
)
