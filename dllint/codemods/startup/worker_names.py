"""What workers need of a script, which must outlive a main guard."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, set_ups
from dllint.analysis.queries.parent_writes import is_for_later_workers
from dllint.codemods import scopes
from dllint.codemods.edits.calls import find_argument
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring import scripts
from dllint.codemods.refactoring.aliases import VIEWS
from dllint.codemods.refactoring.call_kinds import PURE, READING_METHOD
from dllint.codemods.refactoring.callers import callees, editors_with
from dllint.codemods.refactoring.expressions import (
    called_name,
    calls_in,
    is_literally,
    library_name,
    makers,
    receiver,
    variable,
)
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.paths import changes_after, is_at_or_above, matches
from dllint.codemods.refactoring.scripts import Script
from dllint.codemods.refactoring.tracing import Mention, reads_of, trace
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter import containers
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import ANY, Access, External, Frame, Function, ModuleValue, Obj, Step, objects
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import Work
from dllint.simulation.knowledge import DATA
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_WORKER_METHODS = frozenset({"__getitem__", "__getitems__", "__iter__", "__next__", "__call__", "__setstate__"})
_DATA_WORDS = re.compile(r"(?i)transform|compose|dataset|collat|augment|_fn\b|Process\b")
_SENDS_CALLABLES = re.compile(r"(?i).*(pool|executor|process|spawn|launch|\.(i?map\w*|starmap\w*|apply\w*|submit))")
_MAPS_ITEMS = re.compile(r"(i?map|starmap)(_async|_unordered)?")
_POOLS = re.compile(r"(torch\.)?multiprocessing\.(pool\.)?Pool|concurrent\.futures\.\w+Executor")
_HANDS_ITEMS_ON = re.compile(r"enumerate|tqdm\.(\w+\.)?tqdm")
# Of a pool's `apply_async` and `map_async`.
_CALLED_IN_PARENT = ("callback", "error_callback")
_PARTS_OF_FUNCTIONS = ("__defaults__", "__kwdefaults__", "__code__", "__closure__")
_LEVELS = ("debug", "info", "warning", "error", "exception", "critical", "isEnabledFor")
_PARENT_ONLY = re.compile(
    r"sorted|min|max|atexit\.register|signal\.signal|.*\.(sort|add_argument|set_defaults|apply|register\w*hook)"
    r"|.*(LR|Sampler|Logger|Callback|Thread|Timer)"
)


def possible_worker_reads(script: Script) -> set[str]:
    """What the script's own code may read if it is sent to another process. It errs towards too much."""
    statements = script.editor.statements
    names: set[str] = set()
    with_data = scopes.free_names(_data_arguments(statements))
    for name, definitions in script.definitions.items():
        for cls in (node for node in definitions if isinstance(node, n.ClassDef)):
            if name in with_data or _is_data_class(script, cls):
                names |= {name, *scopes.free_names(cls.args)}
                names |= {use.name for method in _later_methods(cls) for use in scopes.escaping(method)}
    functions = {name for name, found in script.definitions.items() if not isinstance(found[0], n.ClassDef)}
    kept_in_parent = _kept_in_parent(script.editor)
    names |= {
        use.name for use in script.editor.global_uses if not use.binds and use.node not in kept_in_parent
    } & functions
    global_nodes = {use.node for use in script.editor.global_uses}
    for node in _data_arguments(statements):
        if isinstance(node, n.Lambda):
            names |= {use.name for use in scopes.escaping(node) if use.node in global_nodes}
    return names | script.reach(_run_whole(script, names)).reads


def names_read_by_tasks(script: Script) -> set[str]:
    """The variables that the script's functions read where a pool or a process runs them, and do not set."""
    file, runs = script.editor.file, script.editor.program.runs
    tasks = (it for run in runs if run.file == file for event in run.seen("task") for it in event.value)
    effects = script.reach({it.name for it in tasks if isinstance(it, Function) and it.site.file == file})
    return effects.reads - effects.writes


def _run_whole(script: Script, names: set[str]) -> set[str]:
    """All but the data classes, whose constructors run in the parent."""
    return {
        name
        for name in names
        if not all(isinstance(it, n.ClassDef) and _is_data_class(script, it) for it in script.definitions.get(name, ()))
    }


def _is_data_class(script: Script, cls: n.ClassDef) -> bool:
    bases = [dotted_name(base.value) or "" for base in cls.args]
    if not _WORKER_METHODS.isdisjoint(cls.scope.bound) or any(re.search("Dataset|Folder|Process$", it) for it in bases):
        return True
    local = (base for name in bases for base in script.definitions.get(name, ()) if base.end <= cls.start)
    return any(isinstance(base, n.ClassDef) and _is_data_class(script, base) for base in local)


def _later_methods(cls: n.ClassDef) -> list[n.FunctionDef | n.Lambda]:
    """Every method but the constructor and those that only it calls, and the functions that those two make."""
    methods = [node for node in walk(cls.scope.statements, into_definitions=False) if isinstance(node, n.FunctionDef)]
    mentions = {method: {it.attr for it in walk([method]) if isinstance(it, n.Attribute)} for method in methods}
    early = [method for method in methods if method.name.id == "__init__"]
    for constructor in early[:1]:
        called = {it.func.attr for it in calls_in([constructor]) if isinstance(it.func, n.Attribute)}
        others = {name for method in methods if method is not constructor for name in mentions[method]}
        is_own = len(cls.args) == 0 or all(
            (dotted_name(it.value) or "").endswith(".Dataset") or dotted_name(it.value) == "Dataset" for it in cls.args
        )
        early += [it for it in methods if is_own and it.name.id in called - others - _WORKER_METHODS]
    inner = (node for method in early for node in walk(method.scope.statements) if isinstance(node, scopes.Function))
    return [*(method for method in methods if method not in early), *inner]


def _data_arguments(statements: tuple[n.Stmt, ...]) -> Iterator[n.Node]:
    """The names and lambdas inside calls and assignments that seem to prepare data."""
    for node in walk(statements):
        if isinstance(node, n.Call):
            name = dotted_name(node.func) or ""
            sends = _DATA_WORDS.search(name) or _SENDS_CALLABLES.fullmatch(name)
            given = (it for it in node.args if it.keyword not in _CALLED_IN_PARENT)
            values = [it.value for it in given if sends or _DATA_WORDS.search(it.keyword or "")]
        elif isinstance(node, n.Assign) and node.value and _DATA_WORDS.search(dotted_name(node.targets[0]) or ""):
            values = [node.value]
        else:
            continue
        yield from (part for part in walk(values, into_definitions=False) if isinstance(part, n.Name | n.Lambda))


def _kept_in_parent(editor: Editor) -> set[n.Node]:
    """The mentions of a function that do not hand it to anything which could send it away."""
    found: set[n.Node] = set()
    for node in walk(editor.statements):
        if isinstance(node, n.Call):
            found.add(node.func)
            name = dotted_name(node.func) or ""
            if _PARENT_ONLY.fullmatch(name) and "pool" not in name.lower():
                found.update(argument.value for argument in node.args)
            if library_name(editor, node.func) in ("map", "filter") and _is_only_iterated(editor, node):
                found.update(argument.value for argument in node.args[:1])
            found.update(argument.value for argument in node.args if argument.keyword in _CALLED_IN_PARENT)
        elif isinstance(node, n.FunctionDef | n.ClassDef):
            found.update(node.decorators)
    return found


def _is_only_iterated(editor: Editor, iterator: n.Expr) -> bool:
    """By this process. A pool goes through what it maps, and sends only the items."""
    use = use_at(editor, iterator)
    given_to = library_name(editor, use.call.func) if use.call else ""
    if use.call and _HANDS_ITEMS_ON.fullmatch(given_to):
        return _is_only_iterated(editor, use.call)
    if isinstance(use.parent, n.Assign) and isinstance(name := use.parent.targets[0], n.Name):
        held = variable(editor, name)
        if not (held.is_global and held.definition and len(use.parent.targets) == 1):
            return False
        later = [it.node for it in held.reads if isinstance(it.node, n.Name) and not it.deferred]
        is_followed = len(later) == len(held.reads) and all(it.start > iterator.end for it in later)
        return is_followed and all(_is_only_iterated(editor, it) for it in later)
    is_mapped = use.call and use.parent in use.call.args[1:2] and _is_map_of_pool(editor, use.call)
    is_drained = given_to in ("list", "tuple", "set", "sorted", "sum")
    is_asked = use.outer and use.outer.outer and isinstance(use.outer.parent, n.Call)
    return bool(is_mapped or is_drained or is_asked) or getattr(use.parent, "iterable", None) is iterator


def _is_map_of_pool(editor: Editor, call: n.Call) -> bool:
    made = makers(editor, pool) if isinstance(pool := receiver(call), n.Name) else []
    are_pools = all(isinstance(it, n.Call) and _POOLS.fullmatch(library_name(editor, it.func)) for it in made)
    return bool(made and are_pools and _MAPS_ITEMS.fullmatch(called_name(call)))


def definitions_sent(program: Program, file: str) -> list[n.FunctionDef | n.ClassDef]:
    """The file's functions and classes that are pickled by name."""
    found = (pickling.definition_of(sent.atom) for sent in program.pickled())
    nodes = (it.site.node for it in found if it and it.site.file == file and not pickling.is_local(it))
    return [node for node in dict.fromkeys(nodes) if isinstance(node, n.FunctionDef | n.ClassDef)]


def names_by_start(program: Program, file: str) -> dict[n.Node, set[str]]:
    """For each top-level statement that starts a loader: the script's names that its workers read or are sent."""
    found: dict[n.Node, set[str]] = {}
    for loader, work in program.working():
        names = {str(it.key) for it in work.reads if isinstance(it.holder, ModuleValue) and it.holder.file == file}
        sent = (pickling.definition_of(it.atom) for it in loader.sent if it.pickled)
        names |= {it.name for it in sent if it and it.site.file == file and not pickling.is_local(it)}
        for statement in filter(None, (_top_statement(it.path, file) for it in loader.starts)):
            found.setdefault(statement, set()).update(names)
    return found


def statements_read_by_workers(program: Program, file: str) -> set[n.Node]:
    """The script's top-level statements that led to a value which a worker reads, and is not sent."""
    found: set[n.Node | None] = set()
    for loader, work in program.working():
        sent = {id(it.atom.fields) for it in loader.sent if isinstance(it.atom, Obj)}
        seen: set[int] = set()
        for read in work.reads:
            holder = read.holder
            if id(holder.fields) in sent or (isinstance(holder, Frame) and not isinstance(holder, ModuleValue)):
                continue
            keys = holder.writes.keys() if read.kind == "pick" else (read.key, ANY)
            writes = [it for key in keys for it in holder.writes.get(key, ())]
            # A builtin such as `len` or `sum` reads a container whole.
            pending = list(objects(read.value, *containers.KINDS))
            for container in (it for it in pending if id(it.fields) not in sent and id(it.fields) not in seen):
                seen.add(id(container.fields))
                writes += (it for each in container.writes.values() for it in each)
                pending += objects(containers.contents(container), *containers.KINDS)
            for write in (it for it in writes if id(it.holder.fields) not in sent and is_for_later_workers(loader, it)):
                if _top_statement(write.path, file) in {_top_statement(it.path, file) for it in loader.starts}:
                    raise CannotFix(f"workers read `{write.key}`, which is changed by the work that must be guarded")
            # A worker's copy of a record that it was sent carries the writes of that record.
            unsent = (it for it in writes if it.time < work.began and id(it.holder.fields) not in sent)
            found.update(_top_statement(write.path, file) for write in unsent)
        changes = (it for it in loader.run.changes if it.time < work.began and _alters_a_function(it, work))
        found.update(_top_statement(it.path, file) for it in changes)
        found.update(_top_statement(it.path, file) for it in set_ups.needed_by_workers(loader, work))
    return {statement for statement in found if statement}


def may_change_data(script: Script, steps: Collection[scripts.Step]) -> bool:
    """Whether the steps may change, under any name, an array, a table or an unknown object that workers read.

    The analysis keeps no facts about the insides of those.
    """
    try:
        return any(_may_change(script, it) for it in _mentions_of_data(script, steps))
    except CannotFix:
        return True


def steps_that_change_data(script: Script, steps: Collection[scripts.Step]) -> set[scripts.Step]:
    """Those whose own code is seen to."""
    try:
        changing = [it.node for it in _mentions_of_data(script, steps) if it.changes_it and it.editor is script.editor]
    except CannotFix:
        return set()
    return {step for step in steps for it in step.statements if any(scopes.contains(it, node) for node in changing)}


def _mentions_of_data(script: Script, steps: Collection[scripts.Step]) -> list[Mention]:
    editor, in_workers = script.editor, {it for _, it in _worker_functions(script.editor.program)}
    names = (name for name, value in script.worker_values.items() if objects(value, "unknown", "layer", *DATA))
    code: list[n.Node] = [it for step in steps for it in step.statements]
    code += (it for step in steps for name in step.effects.reads for it in script.definitions.get(name, ()))
    reads = (it for name in names for it in reads_of(Variable(editor, editor.module, name)))
    starts = (it for it in reads if any(scopes.contains(each, it.node) for each in code))
    return [it for it in trace(starts, parts=True, views=VIEWS) if in_workers.isdisjoint(it.use.chain)]


def _may_change(script: Script, mention: Mention) -> bool:
    use = mention.use
    if use.call and not mention.steps and (copying := find_argument(use.call, "copy")):
        return not is_literally(copying.value, True)
    is_unknown = isinstance(use.node, n.Name) and objects(script.worker_values.get(use.node.id, ()), "unknown")
    method = use.attribute if is_unknown and use.outer and isinstance(use.outer.parent, n.Call) else ""
    only_reads = not method or method in dir(str) or PURE.fullmatch(f".{method}") or READING_METHOD.fullmatch(method)
    return mention.changes_it or not only_reads


def _alters_a_function(change: Access, work: Work) -> bool:
    """Whether it sets what a function that workers run carries with it: a captured variable, a default or its code."""
    holder = change.holder
    if isinstance(holder, Function):
        return change.key in _PARTS_OF_FUNCTIONS and holder.site in work.functions
    owner = holder.function.site if isinstance(holder, Frame) and holder.function else None
    inner = (it.node for it in work.functions if owner and it != owner and owner.contains(it))
    return any(change.key in scopes.free_names([it]) for it in inner)


def edits_functions(editor: Editor) -> bool:
    """As `function.__kwdefaults__["size"] = 2` does, which leaves no fact."""
    parts = (
        Mention(other, it)
        for part in _PARTS_OF_FUNCTIONS
        for other in editors_with(editor, part)
        for it in other.index.mentions(part)
    )
    return any(it.changes_it for it in trace(parts, parts=True))


def cached_in_workers(program: Program) -> set[str]:
    """The functions that workers run, and that a library's decorator makes remember their results."""
    functions = ((editor, it) for editor, it in _worker_functions(program) if isinstance(it, n.FunctionDef))
    return {
        function.name.id
        for editor, function in functions
        for it in function.decorators
        if "cache" in library_name(editor, it.func if isinstance(it, n.Call) else it)
    }


def workers_log(program: Program) -> bool:
    """Whether they call a function of `logging`, or a logger's method that is not one of the project's."""
    calls = ((editor, it) for editor, root in _worker_functions(program) for it in calls_in([root]))
    return any(
        name.startswith("logging.")
        if (name := library_name(editor, call.func))
        else called_name(call) in _LEVELS and not callees(editor, call)
        for editor, call in calls
    )


def _worker_functions(program: Program) -> list[tuple[Editor, n.Node]]:
    patch, sites = Patch(program), {site for _, work in program.working() for site in work.functions}
    return [(editor, site.node) for site in sites if (editor := patch.readable(site.file))]


def starts_own_processes(program: Program, file: str) -> bool:
    """Only a loader's workers are given seeds of their own."""
    return any(run.seen("launch") for run in program.runs if run.file == file)


def libraries_of_workers(program: Program) -> set[str]:
    read = (atom for _, work in program.working() for read in work.reads for atom in read.value)
    return {it.name.partition(".")[0] for it in read if isinstance(it, External)}


def _top_statement(path: Step, file: str) -> n.Node | None:
    steps = list(path.outwards(until=("import",)))
    is_ours = steps and steps[-1].site.file == file and isinstance(steps[-1].site.node, n.Stmt)
    return steps[-1].site.node if is_ours else None


def files_stay_unchanged(program: Program, file: str, repeated: Collection[n.Node]) -> bool:
    """These top-level statements will read their files again in each worker, and so later than they did.

    False where a file is written to a path that is made from one that they list. Raises CannotFix on a known change.
    """
    is_sure = True
    for run in (run for run in program.runs if run.file == file):
        for read in (it for it in run.seen("read-file") if _top_statement(it.path, file) in repeated):
            changes = [it for it in changes_after(run, read.value, read.path, read.time) if it.kind != "change-folder"]
            changes += (
                it for it in run.seen("write-file") if it.time > read.time and read.name.endswith(("dir", "glob"))
            )
            for change in (it for it in changes if _top_statement(it.path, file) not in repeated):
                is_listed = read.name == "glob.glob" and matches(change.value, read.value)
                if is_listed or is_at_or_above(change.value, read.value) or is_at_or_above(read.value, change.value):
                    raise CannotFix("workers would read a file again after the script has changed it")
                is_sure &= not any(read.site == (it.parent or it).site for it in ancestry(change.value))
    return is_sure


def looks_names_up(program: Program) -> bool:
    """Whether worker code may read the script's variables without naming them, or ask for the script's name."""
    parts = list(walk(it for _, it in _worker_functions(program)))
    names = {it.id if isinstance(it, n.Name) else it.value for it in parts if isinstance(it, n.Name | n.Constant)}
    asks_for_name = any(isinstance(it, n.Attribute) and it.attr == "__module__" for it in parts)
    return asks_for_name or not names.isdisjoint(("globals", "eval", "__main__"))
