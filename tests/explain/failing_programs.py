"""Programs that really fail: `python failing_programs.py SCENARIO START_METHOD`. Runs on Python 3.7 and later."""

import argparse
import collections
import ctypes
import enum
import faulthandler
import functools
import io
import multiprocessing
import multiprocessing.pool
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
import types
import weakref
import zipfile

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

Renamed = collections.namedtuple("Options", "size")
halve = lambda index: index / 2  # noqa: E731


class Rows(Dataset):
    def __init__(self, make=float, holding=None, count=8):
        self.make, self.holding, self.count = make, holding, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)

    def __scale(self, index):
        return index

    def privately(self):
        self.make = self.__scale
        return self


class Stream(IterableDataset):
    def __len__(self):
        return 4

    def __iter__(self):
        return iter(range(4))


class Archive(Dataset):
    def __init__(self):
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        with zipfile.ZipFile(self.file, "w") as archive:
            for index in range(64):
                archive.writestr(str(index), os.urandom(40_000))
        self.archive = zipfile.ZipFile(self.file)

    def __len__(self):
        return 20_000

    def __getitem__(self, index):
        return len(self.archive.read(str(index % 64)))


class Pickles(Dataset):
    def __init__(self):
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.size = self.file.write(pickle.dumps(os.urandom(9000)) * 999) // 999

    def __len__(self):
        return 200_000

    def __getitem__(self, index):
        self.file.seek(index * 7 % 999 * self.size)
        return len(pickle.load(self.file))


class Refusing:
    def __getstate__(self):
        raise RuntimeError("save my weights instead")


class TimeoutError(Exception):
    pass


class Disguised(Exception):
    pass


Disguised.__module__, Disguised.__qualname__ = "builtins", "ValueError"


class BadFrame(Exception):
    def __init__(self, clip, frame):
        super().__init__(f"{clip} at {frame}")


class Rejected(Exception):
    message = "rejected"


def throw(error, index):
    raise error


def raise_local(index):
    class Skipped(Exception):
        pass

    raise Skipped(index)


def raising(error):
    return functools.partial(throw, error)


def raise_shadow(index):
    raise TimeoutError(index)


def start_pool(index):
    with multiprocessing.Pool(1) as pool:
        return pool.map(abs, [index])


def use_setting(index):
    return index * setting


def many_tensors(index):
    return [torch.ones(1) for _ in range(300)]


def large_tensor(index):
    return torch.ones(2**21)


def die(index, by=signal.SIGKILL):
    os.kill(os.getpid(), by)


def free_twice(index):
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    block = ctypes.c_void_p(libc.malloc(16))
    libc.free(block)
    libc.free(block)


def read_null(index):
    return ctypes.string_at(0)


def read_cut_file(index):
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, mode="w+", shape=2**16)
        file.truncate(0)
        return int(mapped[-1])


def never_return(index):
    time.sleep(600)


def press_ctrl_c(index):
    time.sleep(2)
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(2)


def dump_stack_soon(worker_id=None, then_exit=False):
    faulthandler.dump_traceback_later(3, exit=then_exit)


def spy_soon(worker_id=None):
    spy = os.path.join(os.path.dirname(sys.executable), "py-spy")
    subprocess.Popen(["sh", "-c", 'sleep 3; "$0" dump --pid "$1"', spy, str(os.getpid())])


def with_gradient(index):
    return torch.ones(2, requires_grad=True) * index


def interrupted_step():
    for _ in DataLoader(Rows(), num_workers=1):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(5)


def slow_step():
    for _ in DataLoader(Rows(), num_workers=1):
        dump_stack_soon(then_exit=True)
        time.sleep(60)


def in_parent_first(make, **options):
    """Starts a library's threads before the fork."""
    make(0)
    drain(Rows(make), **options)


def polars_sum(index):
    import polars

    return polars.DataFrame({"key": [1, 2] * 9, "size": range(18)}).group_by("key").sum().height


def tensorstore_read(index):
    import tensorstore

    spec = {"driver": "zarr", "kvstore": "memory://"}
    return tensorstore.open(spec, create=True, dtype="uint8", shape=[4]).result().read().result()


def numba_sum(index):
    os.environ["NUMBA_THREADING_LAYER"] = "omp"
    import numba

    return numba.njit(parallel=True)(lambda values: values.sum())(np.ones(99))


def fsspec_made_in_parent():
    from fsspec.implementations.http import HTTPFileSystem

    files = HTTPFileSystem()
    drain(Rows(lambda index: files.loop.is_running()))


def threads_made_in_parent():
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    in_parent_first(lambda index: pool.submit(abs, index).result(), timeout=6, worker_init_fn=dump_stack_soon)


def thread_pool_made_in_parent():
    pool = multiprocessing.pool.ThreadPool(1)
    drain(Rows(lambda index: pool.map(abs, [index])), timeout=6, worker_init_fn=dump_stack_soon)


def function_of_a_made_module():
    module = sys.modules["plugin"] = types.ModuleType("plugin")
    exec("def make(index): return index", vars(module))
    return module.make


def watched(run):
    signal.signal(signal.SIGALRM, lambda number, frame: throw(RuntimeError("no progress"), 0))
    signal.alarm(3)
    run()


def lmdb_opened_twice():
    import lmdb

    with tempfile.TemporaryDirectory() as folder, lmdb.open(folder):
        drain(Rows(lambda index: lmdb.open(folder).stat()))


def shown_by_rich(run):
    from rich.console import Console
    from rich.traceback import install

    install(console=Console(stderr=True, width=62), extra_lines=0)
    run()


def drain(dataset, num_workers=1, **options):
    for _ in DataLoader(dataset, num_workers=num_workers, **options):
        pass


def local_class():
    class Local(Rows):
        pass

    return Local()


def local_function():
    def first(batch):
        return batch[0]

    return first


def with_few_descriptors(run, strategy="file_descriptor"):
    torch.multiprocessing.set_sharing_strategy(strategy)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    run()


def with_little_memory(run):
    with open("/proc/self/statm") as status:
        used = int(status.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, resource.RLIM_INFINITY))
    run()


def too_large_to_send():
    dataset = Rows(holding=np.zeros(2**29, np.uint8))
    with_little_memory(lambda: drain(dataset))


def kept_batches():
    return list(DataLoader(Rows(count=400), num_workers=1))


def with_progress(loader):
    total = len(loader)
    for step, _ in enumerate(loader):
        print(step, total)


def rank_with_loader(rank):
    drain(Rows(lambda index: index))


# Each name is the cause, then a double hyphen. "none" is a failure that has nothing to do with workers.
SCENARIOS = {
    "lambda-in-worker--local": lambda: drain(Rows(lambda index: index)),
    "lambda-in-worker--global": lambda: drain(Rows(halve)),
    "lambda-in-worker--rank": lambda: torch.multiprocessing.spawn(rank_with_loader),
    "local-definition-in-worker--class": lambda: drain(local_class()),
    "local-definition-in-worker--function": lambda: drain(Rows(), collate_fn=local_function()),
    "local-definition-in-worker--namedtuple": lambda: drain(Rows(holding=Renamed(1))),
    "local-definition-in-worker--private": lambda: drain(Rows().privately()),
    "unpicklable-attribute--file": lambda: drain(Rows(holding=io.TextIOWrapper(io.BytesIO()))),
    "unpicklable-attribute--lock": lambda: drain(Rows(holding=threading.Lock())),
    "unpicklable-attribute--generator": lambda: drain(Rows(holding=torch.Generator())),
    "main-only-name--function": lambda: drain(Rows(guarded)),
    "main-only-name--global": lambda: drain(Rows(use_setting)),
    "nested-worker-processes--pool": lambda: drain(Rows(start_pool)),
    "in-memory-dataset--array": too_large_to_send,
    "in-memory-dataset--tensors": lambda: drain(Rows(holding=many_tensors(0))),
    "out-of-memory--killed": lambda: drain(Rows(die)),
    "out-of-memory--numpy": lambda: drain(Rows(lambda index: np.ones(2**42))),
    "out-of-memory--torch": lambda: drain(Rows(lambda index: torch.ones(2**42))),
    "out-of-memory--bytes": lambda: drain(Rows(lambda index: bytearray(2**45))),
    "no-sharing-strategy--lists": lambda: with_few_descriptors(lambda: drain(Rows(many_tensors))),
    "retained-batch--list": lambda: with_few_descriptors(kept_batches),
    "shm-too-small--batches": lambda: drain(Rows(large_tensor), batch_size=4),
    "shadowed-builtin-exception--named": lambda: drain(Rows(raise_shadow)),
    "shadowed-builtin-exception--disguised": lambda: drain(Rows(raising(Disguised()))),
    "unpicklable-exception--local": lambda: drain(Rows(raise_local)),
    "unpicklable-exception--arguments": lambda: drain(Rows(raising(BadFrame("a", 1)))),
    "unpicklable-exception--message": lambda: drain(Rows(raising(Rejected()))),
    "shared-file-handle--zip": lambda: drain(Archive(), num_workers=3, batch_size=16),
    "unsharded-iterable-dataset--length": lambda: with_progress(DataLoader(Stream(), num_workers=2)),
    "invalid-loader-arguments--persistent": lambda: drain(Rows(), num_workers=0, persistent_workers=True),
    "invalid-loader-arguments--string": lambda: drain(Rows(), num_workers="2"),
    "invalid-loader-arguments--float": lambda: drain(Rows(), num_workers=1.0),
    "invalid-loader-arguments--prefetch": lambda: drain(Rows(), prefetch_factor=0),
    "invalid-loader-arguments--timeout": lambda: drain(Rows(), num_workers=0, timeout=1),
    "invalid-loader-arguments--init": lambda: drain(Rows(), worker_init_fn=local_class),
    "invalid-loader-arguments--generator": lambda: drain(Rows(), generator=42),
    "lambda-in-worker--rich": lambda: shown_by_rich(lambda: drain(Rows(lambda index: index))),
    "main-only-name--rich": lambda: shown_by_rich(lambda: drain(Rows(use_setting))),
    "shm-too-small--dataset": lambda: drain(Rows(holding=torch.ones(2**23))),
    "shm-too-small--shared": lambda: drain(Rows(holding=torch.ones(2**23).share_memory_())),
    "shared-file-handle--lmdb": lmdb_opened_twice,
    "worker-crash--null": lambda: drain(Rows(read_null)),
    "worker-crash--null-traced": lambda: drain(Rows(read_null), worker_init_fn=lambda _: faulthandler.enable()),
    "worker-crash--mapped-file": lambda: drain(Rows(read_cut_file), worker_init_fn=lambda _: faulthandler.enable()),
    "worker-crash--free": lambda: drain(Rows(free_twice)),
    "worker-crash--arithmetic": lambda: drain(Rows(functools.partial(die, by=signal.SIGFPE))),
    "worker-crash--instruction": lambda: drain(Rows(functools.partial(die, by=signal.SIGILL))),
    "worker-crash--exit": lambda: drain(Rows(lambda index: os._exit(3))),
    "worker-crash--system-exit": lambda: drain(Rows(lambda index: sys.exit("no such scan"))),
    "stuck-worker--timeout": lambda: drain(Rows(never_return), timeout=1),
    "stuck-worker--ctrl-c": lambda: drain(Rows(press_ctrl_c)),
    "stuck-worker--ctrl-c-rich": lambda: shown_by_rich(lambda: drain(Rows(press_ctrl_c))),
    "stuck-worker--parent-stack": lambda: (dump_stack_soon(then_exit=True), drain(Rows(never_return))),
    "stuck-worker--worker-stack": lambda: drain(Rows(never_return), timeout=6, worker_init_fn=dump_stack_soon),
    "stuck-worker--py-spy": lambda: drain(Rows(never_return), timeout=8, worker_init_fn=spy_soon),
    "fork-unsafe-library--py-spy": lambda: in_parent_first(polars_sum, timeout=8, worker_init_fn=spy_soon),
    "fork-unsafe-library--fsspec": fsspec_made_in_parent,
    "fork-unsafe-library--numba": lambda: in_parent_first(numba_sum),
    "fork-unsafe-library--polars": lambda: in_parent_first(polars_sum, timeout=6, worker_init_fn=dump_stack_soon),
    "fork-unsafe-library--tensorstore": lambda: in_parent_first(tensorstore_read, timeout=6),
    "fork-unsafe-library--threads": threads_made_in_parent,
    "grad-tensor-in-batch--collated": lambda: drain(Rows(with_gradient)),
    "grad-tensor-in-batch--queued": lambda: drain(Rows(with_gradient), collate_fn=torch.stack, timeout=3),
    "unpicklable-attribute--parser": lambda: drain(Rows(holding=argparse.ArgumentParser())),
    "unpicklable-attribute--environ": lambda: drain(Rows(holding=os.environ)),
    "unpicklable-attribute--fork-lock": lambda: drain(Rows(holding=multiprocessing.get_context("fork").Lock())),
    "unpicklable-attribute--gradient": lambda: drain(Rows(holding=with_gradient(1))),
    "unpicklable-attribute--library": lambda: drain(Rows(holding=ctypes.CDLL(None))),
    "unpicklable-attribute--weak": lambda: drain(Rows(holding=weakref.WeakValueDictionary())),
    "unpicklable-attribute--refusing": lambda: drain(Rows(holding=Refusing())),
    "local-definition-in-worker--enum": lambda: drain(Rows(holding=enum.Enum("Split", "fit test").fit)),
    "local-definition-in-worker--module": lambda: drain(Rows(function_of_a_made_module())),
    "invalid-loader-arguments--keyword": lambda: drain(Rows(), workers=2),
    "invalid-loader-arguments--collate": lambda: drain(Rows(), collate_fn=[]),
    "invalid-loader-arguments--sampler": lambda: drain(Rows(), sampler=torch.utils.data.RandomSampler),
    "shared-file-handle--pickles": lambda: drain(Pickles(), num_workers=3, batch_size=500),
    "stuck-worker--watchdog": lambda: watched(lambda: drain(Rows(never_return))),
    "fork-unsafe-library--thread-pool": thread_pool_made_in_parent,
    "none--pool": lambda: multiprocessing.Pool(1).map(lambda index: index, [1]),
    "none--ctrl-c-in-step": interrupted_step,
    "none--stack-in-step": slow_step,
    "none--crash-in-parent": lambda: (faulthandler.enable(), drain(Rows(read_null), num_workers=0)),
    "none--key": lambda: drain(Rows({}.__getitem__)),
    "none--missing-file": lambda: drain(Rows(lambda index: os.stat("missing.png"))),
    "none--typo": lambda: drain(Rows(lambda index: misspelt), num_workers=0),  # noqa: F821
    "none--ragged": lambda: drain(Rows(torch.ones), batch_size=4),
    "none--save": lambda: torch.save(Rows(lambda index: index), io.BytesIO()),
    "none--load": lambda: torch.load(io.BytesIO()),
}

if sys.argv[1] == "missing-main-guard--flat":
    multiprocessing.set_start_method(sys.argv[2], force=True)
    drain(Rows())
elif __name__ == "__main__":
    setting = 2

    def guarded(index):
        return index

    multiprocessing.set_start_method(sys.argv[2])
    SCENARIOS[sys.argv[1]]()
