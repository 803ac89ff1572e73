"""Gives each process its own handle."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import takewhile

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, streams
from dllint.analysis.queries.handles import SharedHandle
from dllint.analysis.queries.places import function_site
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.pickling import on_demand, openings
from dllint.codemods.refactoring import repeating
from dllint.codemods.refactoring.callers import editors_with, function_around
from dllint.codemods.refactoring.contexts import can_leave, places_on
from dllint.codemods.refactoring.expressions import called_name, calls_in, empty_display, is_literally
from dllint.codemods.refactoring.introspection import lists_attributes
from dllint.codemods.refactoring.lazy_attributes import CLOSERS, LazyAttribute, keep_inputs, keeping
from dllint.codemods.refactoring.members import Member, Use, is_none, use_at
from dllint.codemods.refactoring.module_variables import variable_holding
from dllint.codemods.refactoring.paths import path_lasts
from dllint.codemods.refactoring.pickle_hooks import after_unpickling, change_state
from dllint.codemods.refactoring.recipes import recipe_for
from dllint.codemods.refactoring.tracing import mentions_at, trace
from dllint.interpreter.values import Function, Obj, Site, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Loader, Run, Sent
from dllint.simulation.knowledge import HANDLES
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_SUMMARY = "Opened again in each process, since workers cannot share it."
_MESSAGE = "open it again in each worker"
_WRITES_ROWS = re.compile(r"(?i)\b(insert into|update \w+ set|delete from)\b")
_COMMITS = re.compile(r"(?i)\s*commit\b")
# In place, since other modules may have imported the container.
_REFILLING = {"dict": "{}.update({})", "list": "{}[:] = {}"}


def unshare(program: Program, found: SharedHandle) -> Rewrite:
    openings.require_reading(found.handle)
    rewrite = where_path_lasts(program, found.handle, found.loader.run, _unshare(program, found))
    return where_context_is_spared(program, found.handle, found.sent, rewrite)


def where_path_lasts(program: Program, handle: Obj, run: Run, rewrite: Rewrite) -> Rewrite:
    """A repair that has workers open the handle's file again is safe only where it is still the same file."""
    lasts = handle.kind == "generator" or path_lasts(program, openings.sources(handle)[-1], run)
    is_same = handle.kind not in HANDLES or HANDLES[handle.kind].renewal != "reopen"
    return replace(rewrite, safe=rewrite.safe and lasts and is_same)


def where_context_is_spared(program: Program, made: Obj, sent: Sent | None, rewrite: Rewrite) -> Rewrite:
    """A worker makes it again outside the `with` statements around the code that keeps it, or that handed it in."""
    patch, link = Patch(program), sent and sent.attribute
    write, holder = (link.write, link.holder) if link else (None, None)
    if made.site is None:
        return rewrite
    is_made_here = write is not None and holder is not None and made.born > holder.born
    places = places_on(patch, *((write.site, write.path) if write and is_made_here else (made.site, made.path)))
    in_workers = {it.node for _, work in program.working() for it in work.functions}
    places = [(editor, node) for editor, node in places if function_around(editor, node) not in in_workers]
    return replace(rewrite, safe=can_leave(places, None, [made.site.node]) and rewrite.safe)


def _unshare(program: Program, found: SharedHandle) -> Rewrite:
    functions = (step.function for step in found.handle.path.outwards())
    if found.sent is None and (cached := next((it for it in functions if it and it.cache), None)):
        return _clear_cache_on_fork(program, cached)
    if found.sent is None:
        return _reopen_global(program, found.handle, found.loader.run)
    member = Member.holding(Patch(program), found.sent)
    if guards := on_demand.guards_of(member):
        return _reopen_lazy(member, guards, found.sent)
    return open_lazily(member, found.sent, found.handle)


def open_lazily(member: Member, sent: Sent, handle: Obj) -> Rewrite:
    editor = member.editor
    openings.require_reading(handle)
    if any(use.attribute == "close" and use.function_name == "__init__" for use in member.reads):
        raise CannotFix("it is closed in `__init__`, but used elsewhere")
    if handle.kind == "lmdb-database" and not all(use.given_to.endswith(".begin") for use in member.reads):
        raise CannotFix("a transaction cannot use a database that is opened after it began")
    # LMDB refuses to open an environment that the process has inherited, and lets it use that one.
    lazy = LazyAttribute(member, per_process=not handle.kind.startswith("lmdb"))
    additions = [use for use in member.reads if on_demand.addition(use)]
    if sent.attribute is not sent:
        _require_unchanged(member, sent, additions)
    if additions:
        openings.is_prepared_alike(sent.loader.run, handle)
        return _open_each_lazily(member, lazy, additions, handle)
    if any(use.outer and isinstance(use.parent, n.Subscript) and use.outer.is_stored for use in member.reads):
        raise CannotFix("its items are changed after it is opened")
    if handle.kind == "mmap":
        return _map_lazily(member, lazy)
    if sent.attribute and sent.attribute.write and isinstance(sent.attribute.write.site.node, n.With):
        raise CannotFix("its `with` statement closes it, but it is used elsewhere")
    if handle.kind == "file" and any(it.cls is not member.holder.cls for it in _holders(sent, handle)):
        raise CannotFix("another object holds the same file, and the two would no longer share a position")
    if handle.kind == "lmdb" and any(it is not member.holder for it in _holders(sent, handle)):
        raise CannotFix("another object holds the same environment, which LMDB opens only once in a process")
    recipes, is_steady = {}, True
    for use in member.stores:
        if (value := use.assigned or use.paired) and not is_none(value):
            is_chosen = repeating.draws_numbers(member, value) or repeating.advances_state(member, value)
            is_chosen = is_chosen or repeating.reads_changed_setting(member, value, handle.born)
            if is_chosen and handle.kind != "generator":
                raise CannotFix("the code that opens it may choose another file when it runs again")
            recipes[use.statement] = openings.opening(editor, value, handle, member)
            is_steady &= repeating.is_repeatable(member, value)
    if not recipes:
        raise CannotFix("the statement that keeps it also assigns other things")
    store = min(recipes, key=lambda statement: statement.start)
    method = editor.scope_of(store)
    at_first = member.reached_from(["__init__"]) - member.worker_methods
    early = [use for use in member.reads if use.function is method or use.function_name in at_first]
    later = [use for use in member.reads if use not in early and use.function_name not in CLOSERS]
    seeks = openings.always_seeks(later)
    if recipes[store].repeats_local and handle.kind in ("file", "csv-reader") and not seeks:
        raise CannotFix("a local also reads it, so its position cannot be restored")
    if handle.kind == "sqlite" and _has_pending_writes(member):
        raise CannotFix("the connection has writes that are not committed")
    if handle.kind in ("file", "csv-reader") and not seeks:
        is_steady &= _is_left_in_place(member, sent.loader.run, handle, later)
        is_steady &= not _streams_on_from_others(member, sent.loader, later)
    if handle.kind in ("file", "csv-reader") and _takes_next_sample(member, sent, later):
        raise CannotFix("workers read it in sequence, so with a file each they would all give the same samples")
    is_steady &= openings.is_open_when_asked(sent.loader.run, handle, member.reads) and not _is_missed(member)
    configuring = openings.settings(editor, handle, member.reads, store)
    own = re.compile(rf"\bself\.{member.name}\b")
    preparing = [own.sub(lazy.slot, editor.code(use.statement)) for use in configuring]
    if place := openings.position(editor, handle, store, early, later):
        if len(recipes) > 1:
            raise CannotFix("it is opened in several places, and part of it is read")
        mark = "self." + member.fresh(f"_{member.name.strip('_')}_{'skipped' if place.rows else 'start'}")
        editor.insert_after(place.after, f"{mark} = {place.rows or f'self.{member.name}.tell()'}")
        preparing.append(openings.restoring(editor, place, lazy.slot, mark))
    making, wanted = lazy.replace_stores(recipes)
    summary = _SUMMARY if lazy.claim else "Opened again in each worker that gets a pickled copy."
    summary = summary.replace("Opened", "Made") if handle.kind == "generator" else summary
    lazy.finish(making, summary, wanted=wanted, preparing=preparing)
    opened_here = all(recipe.inputs == () or recipe.inputs[0].node for recipe in recipes.values())
    is_alike = openings.is_prepared_alike(sent.loader.run, handle, configuring) and opened_here and is_steady
    return member.patch.rewrite(
        _MESSAGE, safe=is_alike and handle.kind != "generator" and not lists_attributes(editor, member.cls)
    )


def _is_missed(member: Member) -> bool:
    """Whether other code asks if it is there, as a property always would be."""
    editors = editors_with(member.editor, member.name, r"""["']{}["']""")
    asking = (
        use_at(other, it) for other in editors for word in ("hasattr", "getattr") for it in other.index.mentions(word)
    )
    texts = (walk([use.parent]) for use in asking if use.function_name not in CLOSERS)
    return any(is_literally(it, member.name) for parts in texts for it in parts)


def _holders(sent: Sent, handle: Obj) -> list[Obj]:
    """Those that go to the same workers."""
    instances = objects(tuple(it.atom for it in sent.loader.sent), "instance")
    return [it for it in instances if any(handle in value for value in it.fields.values())]


def _require_unchanged(member: Member, sent: Sent, additions: list[Use]) -> None:
    """A container that is made again would have only its first handles, in their first order."""
    assert sent.attribute is not None
    holders = (link.holder for link in takewhile(lambda it: it is not sent.attribute, sent.inwards()))
    writes = (write for it in holders if it for writes in it.writes.values() for write in writes)
    stored = sent.attribute.write.time if sent.attribute.write else 0
    closers = {it for it in member.methods if it.name.id in CLOSERS}
    later = (it for it in writes if it.time > stored and getattr(function_site(it.path), "node", None) not in closers)
    is_changed = any(not any(scopes.contains(use.statement, it.site.node) for use in additions) for it in later)
    reads = (use for use in member.reads if use not in additions and use.function_name not in CLOSERS)
    if is_changed or any(it.changes_it for it in trace(mentions_at(member.patch, reads))):
        raise CannotFix("its items are changed after they are opened")


def _map_lazily(member: Member, lazy: LazyAttribute) -> Rewrite:
    """For an `mmap` of another attribute's file, or of the one that a `with` statement opens."""
    editor, (use, *more) = member.editor, member.stores
    making = editor.code(use.assigned) if use.assigned and not more else ""
    file = re.search(r"\(\s*([\w.]+)\.fileno\(\)", making)
    if not (file and use.assigned and re.search(r"(?:ACCESS|PROT)_READ", making)) or "WRITE" in making:
        raise CannotFix("it is not a read-only map of a file that can be opened again")
    around, needed = use.chain[-2], scopes.free_names([use.assigned]) - {"self"}
    local = {name for name in needed if scopes.owner_of(editor.scopes_around(use.node), name) is not editor.module}
    within = ""
    if local:
        item = around.items[0] if isinstance(around, n.With) and len(around.items) == 1 else None
        if not (
            item and item.target and isinstance(around, n.With) and local == {file[1]} == {editor.code(item.target)}
        ):
            raise CannotFix("it is made from a file descriptor, which another process does not have")
        recipe = recipe_for(editor, item.manager, lambda node: node is item.manager)
        names, new = keep_inputs(member, {around: recipe})
        within = f"{recipe.filled(names)} as {file[1]}"
        if new:
            editor.insert_before(around, "\n".join(keeping(recipe, names, new)))
    editor.replace(use.statement, "\n".join([f"{lazy.slot} = {making}", *lazy.claim]))
    lazy.finish(making, _SUMMARY, within=within)
    return member.patch.rewrite(_MESSAGE, safe=False)


def _is_left_in_place(member: Member, run: Run, handle: Obj, later: list[Use]) -> bool:
    """False where the parent may read on after the constructor, so that a fork starts further in than a new one."""
    sites = [it.site for it in run.seen("use-handle") if it.subject is handle]
    moving = [it for it in later if not it.own or any(Site(it.file, it.statement).contains(site) for site in sites)]
    in_workers = [use for use in later if _moves_on(use) and use.function_name in member.worker_methods]
    if in_workers and any(_moves_on(use) and use not in in_workers for use in moving):
        raise CannotFix("the main process also reads it, so its position cannot be restored")
    return not moving


def _takes_next_sample(member: Member, sent: Sent, later: list[Use]) -> bool:
    """Whether several workers each answer an index with whatever comes next in the file."""
    work = sent.loader.work
    if work is None or work.streams or not sent.loader.count.may_be_several:
        return False
    moves = any(_moves_on(use) and use.function_name in member.worker_methods for use in later)
    return moves and not any(use.attribute == "seek" for use in later)


def _streams_on_from_others(member: Member, loader: Loader, later: list[Use]) -> bool:
    """Forked workers share an offset, so each goes on where another, or the last epoch's, has stopped."""
    work = loader.work
    if work is None or not work.streams:
        return False
    if loader.count.may_be_several and not all(streams.is_sharded(loader.run, work, it) for it in work.streams):
        return True
    in_workers = (it for it in later if it.function_name in member.worker_methods)
    return passes.runs_for_epochs(loader) and any(map(_moves_on, in_workers))


def _moves_on(use: Use) -> bool:
    return use.attribute.startswith(("read", "__next__")) or use.given_to == "next"


def _has_pending_writes(member: Member) -> bool:
    parts = list(walk([member.cls]))
    texts = [it.value for it in parts if isinstance(it, n.Constant) and isinstance(it.value, str)]
    commits = any(called_name(it) == "commit" for it in parts) or any(_COMMITS.match(it) for it in texts)
    return any(map(_WRITES_ROWS.search, texts)) and not commits


def _open_each_lazily(member: Member, lazy: LazyAttribute, additions: list[Use], handle: Obj) -> Rewrite:
    """For a list or dict that a loop fills with handles. A second one is filled with their paths."""
    editor, (use, *more) = member.editor, additions
    added, empties = on_demand.addition(use), {empty_display(editor, it.assigned) for it in member.stores}
    if more or not added or not all(map(member.is_in_class, (use, *member.stores))):
        raise CannotFix(f"`{member.name}` is filled in more than one place, or outside its class")
    if len(empties) != 1 or not (empty := empties.pop()):
        raise CannotFix(f"`{member.name}` is not always set to an empty list or dict")
    key, recipe = added[0], openings.opening(editor, added[1], handle)
    if not recipe.inputs or handle.kind.startswith("lmdb") or (recipe.repeats_local and handle.kind == "file"):
        raise CannotFix("its handles cannot be opened a second time")
    roles = [wanted.role for wanted in recipe.inputs]
    names = [role if roles.count(role) == 1 else f"{role}_{number}" for number, role in enumerate(roles, 1)]
    paths = "self." + member.fresh(f"_{member.name.strip('_')}_paths")
    item, target = ", ".join(wanted.snapshot for wanted in recipe.inputs), ", ".join(names)
    if len(names) > 1:
        item, target = f"({item})", f"({target})"
    for store in member.stores:
        editor.replace(store.statement, "\n".join([f"{paths} = {empty}", f"{lazy.slot} = {empty}", *lazy.claim]))
    editor.insert_after(
        use.statement, f"{paths}.append({item})" if key is None else f"{paths}[{editor.code(key)}] = {item}"
    )
    each = recipe.filled(names)
    making = (
        f"[{each} for {target} in {paths}]"
        if key is None
        else f"{{name: {each} for name, {target} in {paths}.items()}}"
    )
    lazy.finish(making, _SUMMARY.replace("share it", "share them"))
    return member.patch.rewrite(_MESSAGE, safe=False)


def remake_after_pickling(member: Member, handle: Obj, run: Run) -> Rewrite:
    """For what is cheap to make and fine to inherit, such as a lock."""
    editor = member.editor
    stores = [use for use in member.stores if not is_none(use.assigned)]
    if len(member.stores) != 1 or not stores or not stores[0].assigned or not member.is_in_class(stores[0]):
        raise CannotFix(f"`{member.name}` is not set by one plain assignment")
    store = stores[0].statement
    if stores[0].function is None or store not in stores[0].function.scope.statements:
        raise CannotFix("it is made on some paths only")
    recipe = openings.opening(editor, stores[0].assigned, handle)
    names, new = keep_inputs(member, {store: recipe})
    if new:
        editor.insert_before(store, "\n".join(keeping(recipe, names, new)))
    configuring = openings.settings(editor, handle, member.reads, store)
    is_alike = openings.is_prepared_alike(run, handle, configuring)
    change_state(member, {member.key: None})
    lines = [f"self.{member.name} = {recipe.filled(names)}", *(editor.code(use.statement) for use in configuring)]
    after_unpickling(member, "\n".join(lines))
    return member.patch.rewrite(
        "leave it out of the pickle, and make it again in each worker",
        safe=is_alike and not (new and lists_attributes(editor, member.cls)),
    )


def _reopen_lazy(member: Member, guards: list[n.Expr], sent: Sent) -> Rewrite:
    """The class opens it where it is missing, so a new process need only forget the parent's."""
    editor = member.editor
    on_demand.require_repeatable(member)
    pid = "self." + member.fresh(f"_{member.name.strip('_')}_pid")
    getpid = ensure_import(editor, "os", at=member.cls) + ".getpid()"
    stores = [use for use in member.stores if use.assigned and not is_none(use.assigned)]
    if sent.attribute is not sent or not stores:
        raise CannotFix("its handles are opened one by one")
    editor.prepend(member.cls, f"{pid[5:]} = None\n")
    for use in stores:
        editor.insert_after(use.statement, f"{pid} = {getpid}")
    for test in guards:
        branch, code = editor.parent(test), editor.code(test)
        opens = isinstance(branch, n.Branch) and any(_leads_to(branch, use) for use in stores)
        code = f"({code})" if isinstance(test, n.Boolean | n.Conditional) else code
        editor.replace(test, f"{code} or {pid} != {getpid}" if opens else f"{code} and {pid} == {getpid}")
    return member.patch.rewrite(
        "open it again when the process id changes",
        safe=on_demand.opens_alike(member) and not lists_attributes(editor, member.cls),
    )


def _leads_to(branch: n.Branch, store: Use) -> bool:
    """False for one that returns early, because the handle is there already."""
    return scopes.contains(branch, store.node) or store.function_name in map(called_name, calls_in(branch.body))


def _clear_cache_on_fork(program: Program, cached: Function) -> Rewrite:
    """Unsafe, since each worker makes all of the function's results again, and reads a file from its start."""
    editor, node = Patch(program).edit(cached.site.file), cached.node
    if not isinstance(node, n.FunctionDef) or node not in editor.statements or len(node.decorators) != 1:
        raise CannotFix("it is kept in the cache of a method, or of a function with other decorators")
    template = """
        # Forked workers would share the offsets of the files in this cache.
        if hasattr($os, "register_at_fork"):
            $os.register_at_fork(after_in_child=$name.cache_clear)
        """
    code = editor.style.template(template, os=ensure_import(editor, "os", at=node), name=node.name.id)
    editor.insert_after(node, f"\n\n{code}")
    return editor.patch.rewrite("empty the cache in each forked process", safe=False)


def _reopen_global(program: Program, handle: Obj, run: Run) -> Rewrite:
    """For a variable of a module or of a class's body."""
    assert handle.site is not None
    variable = variable_holding(Patch(program), handle.site)
    editor, name, store, spelled = variable.editor, variable.name, variable.statement, variable.spelled
    recipe = openings.opening(editor, variable.value, handle)
    reads = [use_at(editor, node) for node in variable.reads]
    container = "dict" if isinstance(variable.value, n.Dict) else getattr(variable.value, "kind", "")
    if container and not (container in _REFILLING and all(map(_takes_an_item, reads))):
        raise CannotFix("it is kept in a container that cannot be filled again")
    early, later = [use for use in reads if not use.function], [use for use in reads if use.function]
    pid, names, before = variable.companion("pid"), [], []
    for wanted in recipe.inputs:
        settled = isinstance(wanted.node, n.Name) and len(scopes.bindings(editor.block(store), wanted.code)) == 1
        names.append(wanted.code if settled else variable.companion(wanted.role))
        before += [] if settled else [f"{names[-1]} = {wanted.snapshot}"]
    if before:
        editor.insert_before(store, "\n".join(before))
        editor.replace(variable.value, recipe.filled(names))
    getpid = ensure_import(editor, "os", at=variable.first_use) + ".getpid()"
    editor.insert_after(store, f"{pid} = {getpid}")
    making = recipe.filled([spelled(it) for it in names])
    lines = [_REFILLING.get(container, "{} = {}").format(spelled(name), making)]
    if place := openings.position(editor, handle, store, early, later):
        mark = str(place.rows)
        if not place.rows:
            mark = variable.companion("start")
            editor.insert_after(place.after, f"{mark} = {name}.tell()")
        lines.append(openings.restoring(editor, place, spelled(name), mark if place.rows else spelled(mark)))
    template = "if $getpid != $pid:\n    $lines\n    $pid = $getpid"
    body = editor.style.template(template, pid=spelled(pid), getpid=getpid, lines="\n".join(lines))
    summary = "Opens the file again in each process, since forked workers would share its offset."
    variable.read_through(summary, body, [pid] if container else [name, pid])
    is_alike = openings.is_prepared_alike(run, handle) & openings.is_open_when_asked(run, handle, reads)
    return editor.patch.rewrite("open it again when the process id changes", safe=is_alike)


def _takes_an_item(use: Use) -> bool:
    item = use.outer
    if item and isinstance(item.node, n.Subscript):
        return not item.is_stored
    return use.attribute in ("get", "keys", "values", "items") or use.given_to == "len" or isinstance(use.parent, n.For)
