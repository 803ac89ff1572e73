"""The files in logs/ hold what failing_programs.py printed on several versions. record_logs.py makes them."""

import gzip
import html
import io
import itertools
import json
import random
import re
import textwrap
import tracemalloc
from pathlib import Path

import pytest

from dllint.explain import reading
from dllint.explain.catalogue import catalogue
from dllint.explain.causes import explain
from dllint.explain.scan import scan

HERE = Path(__file__).parent
LOGS = {
    f"{scenario}@{file.stem}": text
    for file in sorted((HERE / "logs").glob("*.txt"))
    for scenario, text in re.findall(r"^=== (\S+) \w+\n(.*?)(?=^=== |\Z)", file.read_text(), re.MULTILINE | re.DOTALL)
}
SAME_WORDS = {"retained-batch", "no-sharing-strategy"}


def explained(log):
    return explain(scan(reading.blocks(io.BytesIO(log.encode() if isinstance(log, str) else log))))


def names(log):
    return [cause.name for cause in explained(log).causes]


def is_right(scenario, log):
    cause, first = scenario.partition("--")[0], [*names(log), "none"][0]
    return first == cause or {first, cause} == SAME_WORDS


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def wrapped(text):
    """In the middle of words too, as rich wraps a long path."""
    return "".join(f"{line[at : at + 47]}\n" for line in text.splitlines() for at in range(0, len(line), 47))


def prefixed(prefix, text):
    return each_line(lambda line: prefix + line)(text)


def interleaved(text):
    ranks = [[f"[rank{rank}]: {line}\n" for line in text.splitlines()] for rank in range(3)]
    turns = [rank for rank, lines in enumerate(ranks) for _ in lines]
    random.Random(0).shuffle(turns)
    return "".join(ranks[rank].pop(0) for rank in turns)


PASTES = {
    "as printed": lambda text: text,
    "one line": lambda text: " ".join(text.split()),
    "pid prefix": each_line(lambda line: f"\x1b[2m\x1b[36m(train pid=4711)\x1b[0m {line}"),
    "time prefix": each_line(lambda line: f"2031-03-01T10:00:00.123Z 0: {line}"),
    "interleaved": interleaved,
    "colour in words": lambda text: re.sub(r"(\w+Error|\w+\.py|line)", "\x1b[1;35m\\1\x1b[0m", text),
    "windows paths": lambda text: re.sub(r'"/[^"\n]*"', lambda path: '"C:' + path[0][1:].replace("/", "\\"), text),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "utf-16 appended": lambda text: b"starting\n" + text.encode("utf-16"),
    "wrapped": each_line(lambda line: "\n".join(textwrap.wrap(line, 80))),
    "wrapped under torchrun": lambda text: prefixed("[default0]:", wrapped(text)),
    "wrapped under a scheduler": lambda text: prefixed("2031-03-01 10:00:07,123 node-4 12: ", wrapped(text)),
    "wrapped and interleaved": lambda text: interleaved(wrapped(text)),
    "boxed": each_line(lambda line: f"\u2502 {line} \u2502"),
    "forum": lambda text: text.replace("'", "\u2019").replace('"', "\u201d"),
    "html": html.escape,
    "json": lambda text: json.dumps({"log": text}),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("paste", PASTES)
def test_recorded_failures(paste):
    assert len(LOGS) > 80
    assert [scenario for scenario, text in LOGS.items() if not is_right(scenario, PASTES[paste](text))] == []


SPAWNED_CHILD = 'Traceback (most recent call last):\n  File "spawn.py", line 116, in spawn_main\n'
STARTING = 'Traceback (most recent call last):\n  File "dataloader.py", line 9, in __init__\n    w.start()\n'
IN_WORKER = "RuntimeError: Caught RuntimeError in DataLoader worker process 0.\n"
OPEN_FAILED = "RuntimeError: unable to open shared memory object </torch_71_{}> in read-write mode"


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("AttributeError: Can't get local object 'build.<locals>.<lambda>'", "lambda-in-worker"),
        ("AttributeError: Can't pickle local object 'build..'", "lambda-in-worker"),
        ("Can't pickle <function at 0x01F3>: attribute lookup on main failed", "lambda-in-worker"),
        ("AttributeError: Can't pickle local object 'build..pad'", "local-definition-in-worker"),
        (STARTING + "TypeError: can't pickle Environment objects", "unpicklable-attribute"),
        (STARTING + "TypeError: h5py objects cannot be pickled", "unpicklable-attribute"),
        (STARTING + "TypeError: cannot serialize '_io.BufferedReader' object", "unpicklable-attribute"),
        (STARTING + "OverflowError: cannot serialize a bytes object larger than 4 GiB", "in-memory-dataset"),
        (STARTING + "OSError: [Errno 22] Invalid argument", "in-memory-dataset"),
        (STARTING + "OSError: [Errno 12] Cannot allocate memory", "out-of-memory"),
        (STARTING + "BrokenPipeError: [Errno 32] Broken pipe", "missing-main-guard"),
        (SPAWNED_CHILD + "Can't get attribute 'Pets' on <module '__main__' (built-in)>", "notebook-definition"),
        (SPAWNED_CHILD + "OSError: [WinError 1455] \u9875\u9762\u6587\u4ef6\u592a\u5c0f", "out-of-memory"),
        ("Can't pickle <class 'MemoryError'>: it's not the same object as builtins.MemoryError", "out-of-memory"),
        ("run.sh: line 4: 8123 Killed    python train.py", "out-of-memory"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=5.0", "out-of-memory"),
        (IN_WORKER + "RuntimeError: Cannot re-initialize CUDA in forked subprocess.", "cuda-in-worker"),
        (IN_WORKER + "RuntimeError: CUDA error: initialization error", "cuda-in-worker"),
        (OPEN_FAILED.format("3_0") + ": File exists (17)", "stale-shared-memory"),
        (OPEN_FAILED.format(2), "stale-shared-memory"),
        (OPEN_FAILED.format(2817465), "no-sharing-strategy"),
        ("unable to mmap 64 bytes from file </torch_71_5_64001>: Cannot allocate memory (12)", "retained-batch"),
        ("RuntimeError: unable to write to file </torch_71_2817465>", "shm-too-small"),
        ("RuntimeError: Couldn't open shared file mapping: <torch_71_2817465>, error code: <0>", "out-of-memory"),
        (
            "objc[71]: +[NSNumber initialize] may have been in progress in another thread when fork() was called.",
            "fork-unsafe-library",
        ),
        (
            "UserWarning: lance is not fork-safe.\nRuntimeError: DataLoader timed out after 9 seconds",
            "fork-unsafe-library",
        ),
        (IN_WORKER + "psycopg2.OperationalError: SSL error: decryption failed or bad record mac", "shared-file-handle"),
        ("0: AttributeError: Can't pickle local object\n0: 'build.<locals>.<lambda>'\n", "lambda-in-worker"),
    ],
)
def test_wording_of_other_platforms_and_versions(log, cause):
    assert names(log)[0] == cause


@pytest.mark.parametrize(
    "log",
    [
        "",
        bytes(range(256)) * 50,
        "epoch 3: loss 0.2, 4 DataLoader workers, shared memory error rate 0",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        IN_WORKER.replace("Caught RuntimeError", "Caught JSONDecodeError"),
        "Caught ConnectionError in DataLoader worker process 0.\nrequests.exceptions.ConnectionError: refused",
        'Traceback (most recent call last):\n  File "app.py", line 3, in run\nOSError: [Errno 24] Too many open files',
        'Traceback (most recent call last):\n  File "show.py", line 3, in run\nBrokenPipeError: [Errno 32] Broken pipe',
        'Traceback (most recent call last):\n  File "io.py", line 3, in read\nEOFError: Ran out of input',
        "OSError: [Errno 28] No space left on device: 'last.ckpt'",
        'UserWarning: lance is not fork-safe.\nTraceback (most recent call last):\n  File "a.py", line 3\nKeyError: 1',
    ],
    ids=range(11),
)
def test_other_failures_have_no_cause(log):
    assert names(log) == []


def test_an_echo_gives_way_to_the_cause():
    echo = SPAWNED_CHILD + "EOFError: Ran out of input\n"
    alone, both = explained(echo), explained(echo + STARTING + "TypeError: cannot pickle 'module' object\n" + echo)

    assert alone.only_echoes and len(alone.causes) > 1
    assert [cause.name for cause in both.causes] == ["unpicklable-attribute"]
    assert (both.echoes, both.only_echoes) == (["Ran out of input"], False)


def test_a_hang_is_named_only_where_the_log_shows_no_cause_of_it():
    log = LOGS["grad-tensor-in-batch--queued@python3.11-torch2.13"]
    assert "timed out" in log
    assert names(log) == ["grad-tensor-in-batch"]


@pytest.mark.parametrize(
    ("scenario", "subject"),
    [
        ("dataset@python3.11-torch2.13", "The dataset's own tensors"),
        ("shared@python3.11-torch2.13", "The dataset's own tensors"),
        ("batches@python3.14-torch2.10", "The batches in flight"),
    ],
)
def test_what_fills_shared_memory(scenario, subject):
    causes = explained(LOGS[f"shm-too-small--{scenario}"]).causes
    assert causes[0].summary.startswith(subject)
    assert ("retained-batch" in [cause.name for cause in causes]) == scenario.startswith("batches")


def test_no_strategy_is_advised_to_a_run_that_has_one():
    log = "    return cls._new_using_filename(size)\n" + OPEN_FAILED.format(2817465)
    causes = explained(log).causes
    assert causes[0].name == "stale-shared-memory"
    assert not any("strategy" in cause.name + cause.remedy for cause in causes)


@pytest.mark.parametrize("scenario", ["unpicklable-exception--local", "none--save"])
def test_a_traceback_across_two_blocks(monkeypatch, scenario):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 50_000)
    text = LOGS[f"{scenario}@python3.7-torch1.7"]
    for edge, shift in itertools.product((50_000, 50_000 - reading.OVERLAP), range(0, len(text), 97)):
        assert is_right(scenario, "." * (edge - shift - 1) + "\n" + text + "." * 60_000)


def test_memory_does_not_grow_with_the_log():
    class Long(io.RawIOBase):
        chunks = itertools.chain(itertools.repeat(b"step 1 " * 40_000, 60), [b"during its bootstrapping phase"])

        def read(self, size=-1):
            return next(self.chunks, b"")

    catalogue()
    tracemalloc.start()
    evidence = scan(reading.blocks(Long()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert explain(evidence).causes[0].name == "missing-main-guard"
    assert peak < 5 * 2**20


def test_the_catalogue_is_consistent():
    known = catalogue()
    assert {name for signature in known.signatures for name in signature.causes} == set(known.causes)
    for signature in known.signatures:
        assert signature.sites <= {*known.sites, "pasted"}
        assert signature.with_clues | signature.without_clues <= set(known.clues)
        assert not signature.wording or any(
            signature.wording in known.causes[name].wordings for name in signature.causes
        )
        assert signature.words or not signature.lines
        # Without a plain start, an expression would be run over all of a long log.
        assert [pattern.expression.pattern for pattern in signature.text if len(pattern.start) < 4] == []


def test_every_cause_is_in_the_troubleshooting_page():
    page = (HERE.parents[1] / "docs/troubleshooting.md").read_text(encoding="utf-8")
    assert [name for name in catalogue().causes if f"`{name}`" not in page] == []
