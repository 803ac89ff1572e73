"""Stands in for the kernel's OOM killer: python with_memory.py MIB COMMAND...

It kills the command once that and its children hold more than this. It needs Linux and psutil.
"""

import contextlib
import sys
import time

import psutil


def private_mebibytes(job):
    total = 0
    for process in (job, *job.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - memory.shared
    return total / 2**20


job = psutil.Popen(sys.argv[2:])
while job.poll() is None:
    if private_mebibytes(job) > int(sys.argv[1]):
        job.kill()
    time.sleep(0.02)
sys.exit(bool(job.returncode))
