"""Shows a probe's report on a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from dllint.probe.culprits import SourceLine
from dllint.probe.report import ProbeReport
from dllint.probe.verdict import MOST_WORKERS, LoaderVerdict, size
from dllint.report.terminal import Paint, printable
from dllint.report.text import counted

_MOST_PARTS = 6
_SMALL_PART = 1024
_PART_NAMES = {
    "in_flight": "in flight",
    "held": "held by the loop",
    "other_loaders": "in other loaders",
    "dataset": "in shared tensors",
}


def render(report: ProbeReport, paint: Paint) -> str:
    blocks = ["\n".join(_loader(loader, report, paint)) for loader in report.loaders]
    if report.loaders:
        blocks.append("\n".join(_program(report, paint)))
    if report.fixed:
        lines = (
            f"  {SourceLine(each.filename, each.line, each.cell)}: {each.code}: {each.message}" for each in report.fixed
        )
        heading = f"Fixed {counted(len(report.fixed), 'culprit')}. The figures above are from a run after that."
        blocks.append("\n".join([paint("bold", heading), *map(printable, lines)]))
    blocks += [f"{paint('note', 'note')}: {printable(note)}" for note in report.notes]
    return "\n\n".join(blocks)


def _rows(label: str, *lines: str) -> Iterator[str]:
    for place, line in enumerate(lines):
        yield f"  {label if place == 0 else '':<15}{printable(line)}"


def _loader(loader: LoaderVerdict, report: ProbeReport, paint: Paint) -> Iterator[str]:
    workers = counted(loader.workers, "worker")
    setup = f"{workers}, prefetch_factor {loader.prefetch_factor}, {loader.start_method}" if loader.workers else workers
    place = paint("bold", printable(str(SourceLine(loader.filename, loader.line, loader.cell))))
    yield f"{place}: DataLoader of {printable(loader.dataset)} ({setup})"

    starts = {True: "would start", False: "would not start", None: "not known"}[loader.starts_under_spawn]
    yield from _rows("under spawn", starts, *_obstacles(loader))
    yield from _rows("receives", *_received(loader))

    ranks = f" for {report.ranks} ranks" if report.ranks > 1 else ""
    each = f", {size(loader.worker_memory_bytes)} in each worker" if loader.workers else ""
    available = _limit(report.memory_available_bytes, "available")
    yield from _rows("memory", f"{size(loader.memory_bytes)}{ranks}{each}{available}")
    yield from _rows("batch", f"{counted(loader.tensors_per_batch, 'tensor')}, {size(loader.batch_bytes)}")
    if loader.workers:
        parts = ", ".join(
            f"{size(count)} {_PART_NAMES[name]}" for name, count in loader.shared_memory_parts.items() if count
        )
        free = _limit(report.shared_memory_free_bytes, "available in /dev/shm")
        yield from _rows(
            "shared memory",
            f"{size(loader.shared_memory_bytes)}{ranks}{free}",
            f"  {'each rank: ' if ranks else ''}{parts}",
        )
        limit = "" if loader.descriptor_limit is None else f"; the limit is {loader.descriptor_limit}"
        yield from _rows("descriptors", f"{loader.descriptors}{limit}")
    yield from _verdict(loader, paint)


def _obstacles(loader: LoaderVerdict) -> Iterator[str]:
    for each in loader.spawn_obstacles:
        place = str(SourceLine(each.filename, each.line, each.cell))
        yield f"  {place}: {each.code}" + ("" if each.path == place else f" {each.path}")
        yield f"    {each.error}"


def _program(report: ProbeReport, paint: Paint) -> Iterator[str]:
    yield paint("bold", "The whole program was judged against")
    for name, label in (("shm_size", "/dev/shm"), ("memory", "memory"), ("open_files", "open files")):
        if limit := report.limits[name]:
            yield from _rows(label, f"{limit.value if name == 'open_files' else size(limit.value)} ({limit.source})")
    if report.shm_size:
        yield f"In a container, ask for --shm-size={report.shm_size}."


def _limit(count: int | None, words: str) -> str:
    return "" if count is None else f"; {size(count)} {words}"


def _received(loader: LoaderVerdict) -> Iterator[str]:
    yield f"{size(loader.worker_receives_bytes)} in each worker" + (
        ", by fork" if loader.start_method == "fork" else ""
    )
    for part in loader.worker_receives[:_MOST_PARTS]:
        total = part.copied_bytes + part.shared_bytes
        if total >= _SMALL_PART:
            shared = " (tensors: shared, not copied)" if part.shared_bytes > part.copied_bytes else ""
            yield f"  {size(total):>9}  {part.path}{shared}"


def _verdict(loader: LoaderVerdict, paint: Paint) -> Iterator[str]:
    if not any(problem.severity == "error" for problem in loader.problems):
        words = [paint("good", "fits")]
        if loader.most_workers is not None and loader.most_workers < MOST_WORKERS:
            words.append(f"with up to {counted(loader.most_workers, 'worker')}")
        yield f"  {'verdict':<15}{' '.join(words)}"
    else:
        only_data = all(each.name == "duplicate-samples" for each in loader.problems if each.severity == "error")
        yield f"  {'verdict':<15}{paint('error', 'fits, but repeats data' if only_data else 'would fail')}"
    for problem in loader.problems:
        label = paint(problem.severity, problem.severity)
        yield f"  {label}[{problem.name}]: {printable(problem.message)}"
        if problem.filename and problem.line:
            place = SourceLine(problem.filename, problem.line, problem.cell)
            yield printable(f"    {place}: {problem.code}" if problem.code else f"    at {place}")
        yield f"    {problem.remedy}"
    if not loader.iterated:
        yield "  The script was not seen to iterate this loader, so the figures are for it alone."
