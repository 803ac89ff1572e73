"""Divides an iterable dataset among the workers, once."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dllint.analysis.program import Program
from dllint.analysis.queries.streams import Unsharded, is_sharded
from dllint.codemods.data import stream_shapes
from dllint.codemods.data.shard_plans import Plan, draws_of
from dllint.codemods.data.shards import Shard
from dllint.codemods.data.worker_identity import require_undivided
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.callers import descendants
from dllint.codemods.refactoring.expressions import called_name, calls_in, words_in
from dllint.interpreter.values import Site, tags_of
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import RANDOM, WORKER_ID, WORKER_SEED, Event, Stream, Work
from dllint.syntax import nodes as n

_ASKS_FOR_WORKER = re.compile(r"worker_(?:id|info)|get_worker|_by_worker")
_COMBINES = ("zip", "zip_longest", "chain", "product", "enumerate", "islice", "next")


def shard_by_worker(program: Program, found: Unsharded, everything: Sequence[Unsharded]) -> Rewrite:
    """`everything` is all that was found, since streams share methods and wrap each other."""
    method = found.method.site
    assert found.loader.work is not None
    inner = {it.method.site: it for it in everything if it.method.site != method}
    if wrapped := [inner[site] for site in _functions(found.loader.work, found.stream) if site in inner]:
        # That one is divided for its own loader's sake, and dividing both would lose data.
        if len(wrapped) > 1 or not _only_passes_on(found):
            raise CannotFix("it combines streams that are also loaded on their own")
        return shard_by_worker(program, wrapped[0], [it for it in everything if it.method.site != method])
    group = [it for it in everything if it.method.site == method]
    patch = Patch(program)
    for each in group:
        assert each.loader.work is not None
        require_undivided(patch, each, _functions(each.loader.work, each.stream))
        if any(it.subject and it.subject.kind == "other-sampler" for it in each.loader.work.seen("foreign")):
            raise CannotFix("it goes through a sampler, whose order may differ in each worker")
    is_steady = all(_is_steady(draw) for it in group for draw in draws_of(it))
    plan = Plan(patch, group)
    try:
        plan.divide(method)
        actions = plan.actions
    except CannotFix:
        if plan.has_unrun_shuffle or not (is_steady and any(map(draws_of, group))):
            raise
        # Every worker has the same order, so the finished stream can be divided.
        actions = {method: [Shard.divide_result]}
    if objection := next(filter(None, (_other_use(program, site, everything) for site in actions)), None):
        if plan.has_unrun_shuffle or not is_steady:
            raise CannotFix(objection)
        _override_in_subclasses(patch, group, objection)
    else:
        for site, edits in actions.items():
            assert isinstance(site.node, n.FunctionDef)
            shard = Shard(patch.edit(site.file), site.node)
            for edit in edits:
                edit(shard)
    return patch.rewrite("give each worker its own share of the items", safe=False)


def _is_steady(draw: Event) -> bool:
    """Whether every worker draws the same, from a generator that it seeds for itself."""
    generator = draw.subject
    if generator is None or not generator.default or generator.path.within("worker") is None:
        return False
    return tags_of(generator.default).isdisjoint({WORKER_ID, WORKER_SEED, RANDOM, "foreign"})


def _functions(work: Work, stream: Stream) -> set[Site]:
    """Those that were seen to do something while a stream was iterated."""
    marks = [(it.time, it.path) for it in (*work.reads, *work.changes)] + [(it.time, it.path) for it in work.events]
    paths = {path for time, path in marks if stream.began < time < stream.ended}
    return {step.function.site for path in paths for step in path.outwards(until=("worker",)) if step.function}


def _only_passes_on(wrapper: Unsharded) -> bool:
    node = wrapper.method.node
    if not isinstance(node, n.FunctionDef) or any(called_name(it) in _COMBINES for it in calls_in([node])):
        return False
    found, loose = stream_shapes.sources(node)
    if len(found) != 1 or loose or not found[0].loop:
        return len(found) == 1 and not loose
    # A buffer that is not there to shuffle may join items that must be neighbours.
    carried = stream_shapes.carried(node, found[0].loop)
    return not carried.other and (not carried.buffers or bool(draws_of(wrapper)))


def _other_use(program: Program, function: Site, everything: Sequence[Unsharded]) -> str | None:
    """Why dividing in this function would be wrong for another of its users."""
    unsharded = {it.stream: it for it in everything}
    for loader, work in program.working():
        if function not in work.functions:
            continue
        if not work.streams:
            return "a map-style dataset reads the same stream in its workers"
        for stream in work.streams:
            if stream.dataset.cls is None:
                if function in _functions(work, stream):
                    return "a library's pipeline runs the same code"
                continue
            own = [getattr(it, "site", None) for it in stream.dataset.cls.find("__iter__")]
            if function not in own and function not in _functions(work, stream):
                continue
            if is_sharded(loader.run, work, stream):
                return f"`{stream.dataset.cls.name}` runs the same code, and would be divided twice"
            wraps = function not in own and getattr(getattr(function.node, "name", None), "id", "") == "__iter__"
            if wraps and stream in unsharded and not _only_passes_on(unsharded[stream]):
                return f"`{stream.dataset.cls.name}` joins this stream's items to each other, or to those of another"
    editor = Patch(program).edit(function.file)
    owner = editor.parent(function.node)
    if isinstance(owner, n.ClassDef) and (name := _dividing_subclass(editor, owner, function)):
        return f"`{name}` inherits the same code, and would be divided twice"
    return None


def _dividing_subclass(editor: Editor, base: n.ClassDef, function: Site) -> str | None:
    """A subclass that no loader was seen to use may divide itself too."""
    assert isinstance(function.node, n.FunctionDef)
    method = function.node.name.id
    for _, cls in descendants(editor, base)[1:]:
        runs_it = method not in cls.scope.bound or method in map(called_name, calls_in([cls]))
        if runs_it and any(map(_ASKS_FOR_WORKER.search, words_in([cls]))):
            return cls.name.id
    return None


def _override_in_subclasses(patch: Patch, group: Sequence[Unsharded], objection: str) -> None:
    subclasses = {cls.site: (it, cls) for it in group if (cls := it.stream.dataset.cls)}
    sharded = {
        owner.site
        for loader, work in patch.program.working()
        for stream in work.streams
        if stream.dataset.cls and is_sharded(loader.run, work, stream)
        for owner in stream.dataset.cls.order
    }
    for site, (found, cls) in subclasses.items():
        if "__iter__" in cls.fields or site in sharded or not isinstance(site.node, n.ClassDef):
            raise CannotFix(objection)
        if _dividing_subclass(patch.edit(site.file), site.node, found.method.site):
            raise CannotFix(objection)
        if not any(base.site in subclasses for base in (cls.order or [])[1:]):
            is_own_iterator = bool(cls.find("__next__"))
            Shard(patch.edit(site.file), site.node).override(is_own_iterator=is_own_iterator)
