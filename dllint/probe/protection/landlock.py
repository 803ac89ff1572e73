"""Has Linux refuse every write outside a few folders. It needs no privileges, so it also works in a container."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence

from dllint.probe.protection.libc import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
_WRITE_FILE = 1 << 1
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
_MOVE = 1 << 13  # from version 2
_TRUNCATE = 1 << 14  # from version 3


def forbid_writes(writable: Sequence[str]) -> None:
    """Holds for this process and all that it starts. Raises OSError where the kernel has no Landlock."""
    version = call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    write = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    change = write | _REMOVE_AND_MAKE | (_MOVE if version >= 2 else 0)
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("=Q", change), 8, 0)
    # GPUs are written to in /dev and threads are named in /proc. Locks are files in /dev/shm.
    rights = {"/dev": write, "/proc": write, **dict.fromkeys(["/dev/shm", *writable], change)}
    for folder, allowed in rights.items():
        if os.path.isdir(folder):
            descriptor = os.open(folder, os.O_PATH)
            call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, descriptor), 0)
            os.close(descriptor)
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
