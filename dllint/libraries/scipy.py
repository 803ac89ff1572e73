"""SciPy."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import each

describe.reader("an open file", "scipy.io.netcdf_file scipy.io.FortranFile")
describe.tool("a sparse LU factorisation", each("scipy.sparse.linalg", "splu spilu factorized"))
