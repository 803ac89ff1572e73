"""A study is all the runs of one entry. This makes one, and turns it into bytes and back."""

from __future__ import annotations

import gc
import json
from collections.abc import Callable, MutableMapping
from typing import NamedTuple

from dllint.analysis import serialising
from dllint.analysis.inputs import Answers, CodeRead, Inputs
from dllint.analysis.runs import Job, perform
from dllint.analysis.ways import cost, explore
from dllint.interpreter import bounds, zeros
from dllint.interpreter.values import Gap
from dllint.project.settings import is_reference_mode
from dllint.project.span import Span
from dllint.simulation.facts import Loader, Run

_MANY_OBJECTS = 1_500_000


class Topic(NamedTuple):
    entry: Job
    assumes_workers: bool = False


class Study(NamedTuple):
    """The runs that count, and what all its runs looked at, those with configs that did not fit too."""

    runs: dict[Job, Run]
    # The configs that could not be read, and the limit if it left some untried.
    gaps: list[Gap]
    steps: int
    reads_configs: bool
    code: dict[str, CodeRead]
    # About the files that it read and that have no summary.
    texts: Answers
    # What it was read from, where an edit has moved it once and another may.
    written: bytes = b""

    def edited_code(self, inputs: Inputs) -> list[CodeRead]:
        return [read for file, read in self.code.items() if inputs.codebase.summary(file) is not read.summary]

    def has_same_files(self, inputs: Inputs) -> bool:
        """As far as it looked at them."""
        return all(map(inputs.agree_with, (self.texts, *(read.answers() for read in self.edited_code(inputs)))))

    @property
    def pinned(self) -> list[Loader]:
        return [loader for run in self.runs.values() for loader in _pinned(run)]

    @property
    def can_be_written(self) -> bool:
        """A function that LibCST rejects is reported only by the process that tried to parse it."""
        return not any(read.summary.parts.failure for read in self.code.values())


def make(
    topic: Topic,
    inputs: Inputs,
    performed: MutableMapping[Job, Run],
    base: Study | None,
    between_runs: Callable[[int], None],
) -> Study:
    """One that assumes workers repeats only the runs that this changes. The others are `base`'s, in `performed`.

    `between_runs` is told the steps so far.
    """
    files_read, reads_configs, steps, jobs = set[str](), False, 0, dict[int, Job]()

    def run(job: Job) -> Run:
        nonlocal reads_configs, steps
        _free_discarded_runs()
        between_runs(steps)
        done = None if is_reference_mode() else performed.get(job)
        if done is None:
            done = performed[job] = perform(job, inputs.codebase, inputs.imports, inputs.catalogue, inputs.leading)
        jobs[id(done)] = job
        files_read.update(done.files_read)
        reads_configs |= done.reads_configs
        steps += cost(done) + bounds.STEPS_PER_IMPORT_CALL * done.import_calls
        if topic.assumes_workers and not job.assumes_workers and _pinned(done):
            return run(job._replace(assumes_workers=True, raised_zeros=_zeros_to_raise(done)))
        return done

    inputs.codebase.watch()
    runs, gaps = explore(topic.entry, run, inputs.catalogue)
    code, texts = dict[str, CodeRead](), Answers()
    for file in sorted(files_read):
        if inputs.project.is_python(file) and (summary := inputs.codebase.summary(file)):
            code[file] = CodeRead.since_watching(summary)
            code[file].bodies.extend(base.code[file].bodies if base and file in base.code else ())
        else:
            questions = [("text", file), ("outline", file)] if inputs.project.is_python(file) else [("text", file)]
            texts |= {question: inputs.answer(question) for question in questions}
    return Study({jobs[id(it)]: it for it in runs}, gaps, steps, reads_configs, code, texts)


def write(study: Study, shared_answers: Answers) -> bytes:
    """A line of JSON with what it rests on, and then its facts."""
    answers = (shared_answers, study.texts, *(read.answers() for read in study.code.values()))
    header = {
        "answers": [pair for some in answers for pair in some.items()],
        "code": {file: (read.summary.sections.starts, read.bodies) for file, read in study.code.items()},
    }
    return b"\n".join([json.dumps(header).encode(), serialising.write(study._replace(code={}, written=b""))])


def still_holds(data: bytes, inputs: Inputs) -> bool:
    answers = json.loads(data.partition(b"\n")[0])["answers"]
    return inputs.agree_with({tuple(question): answer for question, answer in answers})


def read(data: bytes, inputs: Inputs) -> Study:
    """One that still holds."""
    header, _, facts = data.partition(b"\n")
    code = json.loads(header)["code"]
    study: Study = serialising.read(facts, inputs.codebase, {file: starts for file, (starts, _) in code.items()})
    for file, (_, bodies) in code.items():
        summary = inputs.codebase.summary(file)
        assert summary is not None
        study.code[file] = CodeRead(summary, bodies)
    return study


def _pinned(run: Run) -> list[Loader]:
    return [loader for loader in run.loaders if not loader.count.may_be_positive]


def _zeros_to_raise(run: Run) -> frozenset[Span]:
    """Nothing can test a 0 that is written in the loader's own call."""
    return frozenset(
        zero.span
        for loader in _pinned(run)
        for zero in zeros.places(loader.given["num_workers"])
        if zero.file != loader.site.file or not loader.site.node.start <= zero.node.start < loader.site.node.end
    )


def _free_discarded_runs() -> None:
    """The collector is paused, as it would walk the kept runs again and again. This walks each object once."""
    if gc.get_count()[0] > _MANY_OBJECTS:
        gc.collect(0)
