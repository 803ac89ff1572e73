"""Small libraries for locks and processes: filelock and psutil."""

from __future__ import annotations

from dllint.libraries import describe

describe.tool("a file lock", "filelock.FileLock filelock.SoftFileLock")
describe.unpicklable("a psutil process", "psutil.Process", "call `psutil.Process()` where it is used")
