"""Whether a path will still lead to the same file when a worker opens it again."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Patch
from dllint.interpreter.values import Atom, Const, Obj, Step, Value, objects, present
from dllint.project.hazard import CannotFix
from dllint.simulation import contents
from dllint.simulation.facts import Event, Run
from dllint.syntax import nodes as n

_MOST_PARTS_DEEP = 6
# In a path's spelling, an unknown part is its identity between two of these.
_MARK = "\0"
_UNKNOWN_PART = re.compile(f"{_MARK}\\d+{_MARK}")


def path_lasts(program: Program, opened: Obj, run: Run) -> bool:
    """False where it may not. Raises CannotFix where it is seen not to."""
    alike = {opened: run}
    for loader in program.loaders():
        for kept in objects(tuple(sent.atom for sent in loader.sent)):
            made = (kept, kept.parent, *(it.origin for it in contents.loaded_in((kept,))))
            alike |= {it: loader.run for it in made if it and it.args and it.site == opened.site}
    verdicts = [_lasts(program, *it) for it in alike.items()]
    return all(verdicts)


def _lasts(program: Program, opened: Obj, run: Run) -> bool:
    path = next(filter(None, opened.args.values()), ()) if opened.args else ()
    while (inner := objects(path, "file")) and inner[0].args:
        path = inner[0].args.get(0)
    verdicts = [_outlives_workers(program, part, run) for part in _unknown_parts(path)]
    for change in changes_after(run, path, opened.path, opened.born):
        if change.kind == "change-folder":
            if not all(it.startswith("/") for it in _spellings(path)):
                raise CannotFix("the working folder changes after it is opened")
        elif is_at_or_above(change.value, path) or (change.name == "command" and _names(change.value, path)):
            raise CannotFix("its file is removed or written again after it is opened")
        elif change.kind == "remove-file":
            verdicts.append(change.name != "command" and not _may_be_at_or_above(change.value, path))
    return all(verdicts)


def changes_after(run: Run, path: Value, at: Step, time: int) -> Iterator[Event]:
    """What may happen to files between a point of the run and the last start of workers."""
    starts = _starts(run)
    last = max(starts, key=lambda start: start.time, default=None)
    # A loop repeats what came earlier in it, unless the loader is used up, or the path is another, in each round.
    loops = {it for it in _loops(at) if all(part.born < it.time for part in _unknown_parts(path))}
    loops -= _loops(last.path) if last else set()
    repeating = {loop for start in starts for loop in _loops(start.path)}
    for change in run.seen("write-file", "remove-file", "change-folder"):
        # A generator is run whole, so the time of its clean-up is not known.
        in_generator = any(it.function and it.function.node.scope.yields for it in change.path.outwards())
        is_late = change.time > time or loops & _loops(change.path) or (in_generator and change.kind == "remove-file")
        is_in_time = last is None or change.time < last.time or repeating & _loops(change.path)
        if is_late and is_in_time and not change.name.endswith(("mkdir", "makedirs")):
            yield change


def is_at_or_above(upper: Value, lower: Value) -> bool:
    pairs = ((above, below) for above in _spellings(upper) for below in _spellings(lower))
    return any(f"{below}/".startswith(f"{above}/") or (above == "." and below[0] != "/") for above, below in pairs)


def matches(path: Value, pattern: Value) -> bool:
    pairs = ((name, it) for name in _spellings(path) for it in _spellings(pattern))
    return any(fnmatchcase(name, it) and name.count("/") == it.count("/") for name, it in pairs)


def _may_be_at_or_above(upper: Value, lower: Value) -> bool:
    pairs = (
        (_UNKNOWN_PART.sub("*", a), _UNKNOWN_PART.sub("*", b)) for a in _spellings(upper) for b in _spellings(lower)
    )
    return any(fnmatchcase(b, a) or fnmatchcase(b, f"{a}/*") or fnmatchcase(a, b) for a, b in pairs)


def _names(command: Value, path: Value) -> bool:
    words = (word for text in _spellings(command) for word in text.split())
    return any(fnmatchcase(f"{it}/", f"{word}/*") for word in words for it in _spellings(path))


def _starts(run: Run) -> list[Event]:
    return [start for loader in run.loaders for start in loader.starts]


def _loops(path: Step) -> set[Step]:
    return {step for step in path.outwards() if step.kind == "loop" and not step.unrolled}


def _spellings(path: Value) -> list[str]:
    return [posixpath.normpath(_spelling(atom, 0)) for atom in present(path)]


def _spelling(atom: Atom, depth: int) -> str:
    if isinstance(atom, Const):
        return str(atom.value)
    if not isinstance(atom, Obj):
        return f"{_MARK}{id(atom)}{_MARK}"
    if atom.kind == "str" and atom.name and "*" not in atom.name:
        return atom.name
    if atom.kind == "str" and atom.name and atom.sources and depth < _MOST_PARTS_DEEP:
        return atom.operator.join(_spelling(part[0], depth + 1) for part in atom.sources if part)
    # A temporary file or folder stands for its `name`.
    return f"{_MARK}{id((atom.parent if atom.parent and atom.name == 'name' else atom).fields)}{_MARK}"


def _unknown_parts(path: Value, depth: int = 0) -> Iterator[Obj]:
    for part in objects(path):
        if part.kind != "str" or not part.name:
            yield part.parent if part.parent and part.name == "name" else part
        elif depth < _MOST_PARTS_DEEP:
            yield from (it for source in part.sources for it in _unknown_parts(source, depth + 1))


def _outlives_workers(program: Program, part: Obj, run: Run) -> bool:
    """For a part of a path that `tempfile` may have made."""
    if not part.name.startswith("tempfile.") or part.name.endswith("gettempdir") or not (part.site and part.args):
        return True
    if "Temporary" not in part.name or "delete" in part.args.keywords:
        return False
    statement = Patch(program).edit(part.site.file).statement(part.site.node)
    call = part.path.within("call")
    for start in (it for it in _starts(run) if it.time > part.born):
        steps = list(start.path.outwards())
        sites = (site for site in (start.site, *(it.site for it in steps)) if site.file == part.site.file)
        is_inside = not isinstance(statement, n.With) or any(scopes.contains(statement, it.node) for it in sites)
        if not is_inside or (call and call not in steps):
            raise CannotFix("its file is temporary, and may be gone when workers start")
    return bool(_starts(run))
