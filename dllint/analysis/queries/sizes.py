"""Evidence of how large data is."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from itertools import islice, product
from math import prod

from dllint.analysis.program import Program
from dllint.interpreter import iteration
from dllint.interpreter.provenance import ancestry, tests_before
from dllint.interpreter.values import (
    ANY,
    Atom,
    Class,
    Const,
    Exit,
    Holder,
    Obj,
    Step,
    Value,
    constants,
    number_of,
    objects,
    only_constant,
    present,
    tags_of,
)
from dllint.simulation import command_line, contents, datasets
from dllint.simulation.facts import INDEX, Run
from dllint.simulation.knowledge import SPLIT_LENGTHS, key_of
from dllint.syntax import nodes as n

ORDERINGS = frozenset({"<", "<=", ">", ">="})
COMPARISONS = ORDERINGS | {"==", "!="}
# Data below this size costs less than the interpreter in each worker does.
SMALL = 16 << 20
_BYTES_PER_NUMBER = 8
# So many records or lines of text stay below that.
_FEW_RECORDS = 5_000
_MOST_PATHS = 64
# Public data sets of at most about 200 MB, which libraries such as torchvision hold in memory too.
_SMALL_SETS = re.compile(
    r"(?<![a-z])(?:cifar(?!.?5m|.?10+.?c\b)|(?:fashion|k|q|med)?(?<!moving)(?<!moving.)mnist|svhn|usps|omniglot"
    r"|conll|sst.?[25]|mrpc|wikitext.?2|ml.?100k|ml.?1m|citeseer|alpaca|gsm8k|dolly)"
)
# Public data sets of millions of records, so that even one short text for each adds up.
_LARGE_SETS = re.compile(
    r"(?<![a-z])(?:cc.?(?:3|12)m|conceptual.?(?:cap|12m)|laion|yfcc|red.?caps|coyo|web.?vid|how.?to.?100m"
    r"|ms.?marco|wiki(?:data)?.?5m)"
)


def is_length_of(number: Obj, container: Holder) -> bool:
    return number.name == "len" and any(it.fields is container.fields for it in objects(sum(number.sources, ())))


def takes_few_values(key: Value) -> bool:
    """Whether all samples share a few such keys: it is a remainder, one of some literals, or is made of those."""
    return all(map(_takes_few_values, objects(key)))


def _takes_few_values(key: Obj) -> bool:
    if key.kind == "tuple":
        return all(map(takes_few_values, key.fields.values()))
    if INDEX not in key.tags:
        return True
    if key.operator == "%":
        # `index % len(paths)` goes round all the samples.
        lengths = [it for it in ancestry(key.sources[1]) if it.name == "len"]
        return all(iteration.length(it.sources[0]) is not None for it in lengths)
    if INDEX in tags_of(*key.sources):
        return all(map(takes_few_values, key.sources))
    return key.kind in ("str", "number") and len(key.sources) == 1 and only_constant(key.sources[0]) is not None


def asserted_equalities(run: Run) -> Iterator[tuple[Value, Value]]:
    """The pairs of values that the program insists are equal, in both orders."""
    for key in run.assumptions.fields:
        test = key[0] if isinstance(key, tuple) else None
        if not (isinstance(test, Obj) and test.operator in ("==", "!=") and len(test.sources) == 2):
            continue
        if run.assumptions.holds(test) is (test.operator == "=="):
            yield test.sources[0], test.sources[1]
            yield test.sources[1], test.sources[0]


def is_small(program: Program, run: Run, owner: Class | None, kept: Obj, data: Obj) -> bool:
    """`kept` is the data, or a container of it."""
    size = size_on_disk(program, kept, data)
    if size is not None:
        return size < SMALL
    launched = _launched_with(program, run, data)
    is_named = any(map(_SMALL_SETS.search, _names(owner, data))) or (
        launched and all(map(_SMALL_SETS.search, launched))
    )
    return bool(is_named) or _has_small_shape(run, kept, data)


def published_length(dataset: Value) -> int | None:
    """The most samples that it has, where each alternative is a library's class for a well-known data set."""
    lengths = []
    for obj in objects(dataset):
        splits = next(filter(None, (SPLIT_LENGTHS.get(key_of(it)) for it in datasets.library_bases(obj))), None)
        if splits is None or (obj.cls and obj.cls.find("__len__")):
            return None
        is_test = constants(train := obj.fields.get("train", ())) == [False] and len(train) == 1
        lengths.append(splits[is_test])
    return max(lengths, default=None)


def is_well_known_to_be_large(program: Program, run: Run, owner: Class | None, data: Obj) -> bool:
    return any(map(_LARGE_SETS.search, (*_names(owner, data), *_launched_with(program, run, data))))


def _launched_with(program: Program, run: Run, data: Obj) -> list[str]:
    """For each launch command, what it gives the flags that the data's path is made of."""
    flags = {it.name for it in ancestry(_file_of(data)) if it.kind == "option" and it.name.startswith("-")}
    if not flags:
        return []
    commands = (command_line.flags(it.arguments) for it in program.catalogue.deployment.launches(run.file))
    return [" ".join(word.value for flag, words in it if flag in flags for word in words).lower() for it in commands]


def _names(owner: Class | None, data: Obj) -> Iterator[str]:
    """Of the data's file and of the class that holds it."""
    names = [*_paths(_file_of(data)), *(cls.name for cls in (owner.order if owner else ()))]
    return (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names)


def _has_small_shape(run: Run, kept: Obj, data: Obj) -> bool:
    is_array = data.kind in ("array", "memmap", "tensor")
    shapes, counts = [kept.shape] if kept is data else [], [kept.count or _most_added(kept) or _cap(kept)]
    for measured, stated in asserted_equalities(run):
        for it in objects(measured):
            if it.name == "shape" and it.parent is not None and it.parent.origin is data.origin and kept is data:
                shapes.append(contents.literal_shape(stated))
            elif is_length_of(it, kept):
                counts += [count for count in constants(stated) if isinstance(count, int)]
    if is_array or data.kind == "image":
        return any(shape and prod(shape) * _BYTES_PER_NUMBER < SMALL for shape in shapes)
    return any(count is not None and count <= _FEW_RECORDS for count in counts)


def _most_added(kept: Obj) -> int | None:
    """For a list that only loops of known lengths fill, one item at a time, as with `islice(lines, 100)`."""
    total = 0
    for write in kept.writes.get(ANY, ()) if kept.kind == "list" else ():
        counts = [it.count for it in write.path.outwards() if it.kind == "loop" and it.time > kept.born]
        loop = write.path.within("loop")
        is_cut = loop is not None and any(it.name == "islice" or it.kind == "lines" for it in ancestry(loop.over))
        if None in counts or not is_cut or not isinstance(write.site.node, n.Comprehension):
            return None
        total += prod(filter(None, counts))
    return total or None


def _cap(kept: Obj) -> int | None:
    """For a list that one loop fills."""
    writes = kept.writes.get(ANY, ())
    loops = [it for write in writes for it in write.path.outwards() if it.kind == "loop" and it.time > kept.born]
    return cap_of(kept, loops[0], ("break", "return")) if len(loops) == 1 else None


def cap_of(kept: Holder, loop: Step, exits: tuple[str, ...]) -> int | None:
    """The length at which the loop leaves in one of these ways, as by `if len(rows) >= 100: break`."""
    lasts = (tests[0] for it in loop.exits if it.kind in exits and (tests := _tests_after(it, loop, kept)))
    for test in (it for step in lasts if step.holds for it in objects(step.over)):
        if test.operator in (">", ">=", "==") and any(is_length_of(it, kept) for it in objects(test.sources[0])):
            return number_of(test.sources[1]) if only_constant(test.sources[1]) else None
    return None


def _tests_after(leaving: Exit, loop: Step, kept: Holder) -> list[Step]:
    """The one test, if there is just one, that stands between adding to the container and the exit."""
    around = {step for write in kept.writes.get(ANY, ()) for step in write.path.outwards()}
    tests = [it for it in tests_before(leaving, loop) if it not in around]
    return tests if len(tests) == 1 else []


def _file_of(data: Obj) -> Value:
    source = data.origin
    while source is not None and source.parent is not None:
        source = source.parent
    return source.args.get(0, "file", "fname", "filename", "filepath_or_buffer") if source and source.args else ()


def _paths(value: Value) -> list[str]:
    """The texts that it may have where options keep their defaults, with `*` for each part that is not known."""
    return list(dict.fromkeys(text for atom in present(value) for text in _texts(atom))) or ["*"]


def _texts(atom: Atom) -> list[str]:
    if isinstance(atom, Const):
        return ["*" if atom.value is None else str(atom.value)]
    if isinstance(atom, Obj) and atom.kind == "option":
        return _paths(atom.default)
    if not (isinstance(atom, Obj) and atom.kind == "str" and atom.name):
        return ["*"]
    spelled = [atom.operator.join(parts) for parts in islice(product(*map(_paths, atom.sources)), _MOST_PATHS)]
    return spelled if atom.sources and len(spelled) < _MOST_PATHS else [atom.name]


def size_on_disk(program: Program, kept: Obj, data: Obj) -> int | None:
    """The bytes in the files that it was read from, where they are all in the project."""
    assert data.origin is not None and data.origin.site is not None
    folders, total = ("", posixpath.dirname(data.origin.site.file)), 0
    for origin in dict.fromkeys(it.origin for it in contents.loaded_in((kept,)) if it.origin):
        sizes = []
        for path in _paths(_file_of(origin)):
            places = (posixpath.normpath(posixpath.join(folder, path)) for folder in folders if "*" not in path)
            sizes.append(next(filter(None, map(program.codebase.project.data_size, places)), None))
        loops = [step for step in origin.path.outwards() if step.kind == "loop" and step.time > kept.born]
        rounds = [step.count for step in loops if not step.unrolled and origin.parent is None]
        if None in sizes or None in rounds:
            return None
        total += max(filter(None, sizes)) * prod(filter(None, rounds))
    return total
