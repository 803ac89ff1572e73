"""Chooses the repair for a library's object that cannot be pickled."""

from __future__ import annotations

import re

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.pickling import on_demand, reopening
from dllint.codemods.pickling.openings import sources
from dllint.codemods.refactoring import reseeding
from dllint.codemods.refactoring.callers import callees
from dllint.codemods.refactoring.expressions import called_name, calls_in, is_from_library, library_names
from dllint.codemods.refactoring.introspection import lists_attributes
from dllint.codemods.refactoring.members import Member, Use, use_at
from dllint.codemods.refactoring.pickle_hooks import after_unpickling, change_state
from dllint.codemods.refactoring.tracing import Mention, is_given_to, made_at, mentions_at, trace
from dllint.interpreter.provenance import ancestry
from dllint.interpreter.values import KEYS, External, ModuleValue, Obj, constants, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Sent
from dllint.simulation.knowledge import COPIED_BY, HANDLES
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_PLAIN_LOCKS = ("threading.Lock", "threading.RLock")
_ENDLESS = ("itertools.count", "itertools.cycle", "itertools.repeat")
_READS_DATA = re.compile(r"(?i)open|load|read")
_PARENT_ONLY = frozenset({"__init__", "__post_init__", "__enter__", "__exit__", "__getstate__"})
_TELLS_TYPE = ("print", "str", "repr", "type", "isinstance")
_LEFT_OUT = "leave it out of the pickle"


def make_picklable(program: Program, sent: Sent) -> Rewrite:
    patch, atom = Patch(program), sent.atom
    if isinstance(atom, Obj) and _can_be_listed(program, atom):
        return _as_list(patch, sent, atom)
    if isinstance(atom, Obj) and atom.kind == "graph-tensor":
        return _detach(patch, sent, atom)
    if isinstance(atom, Obj) and atom.kind == "shared":
        return _make_for_workers(patch, sent, atom)
    member = Member.holding(patch, sent)
    is_direct = sent.attribute is sent
    if not isinstance(atom, Obj):
        return _left_out(member) if sent.obstacle else _import_again(member, is_direct)
    if atom.kind == "rng":
        return reseeding.pickle_generator(member, sent, atom)
    if is_direct and _is_local(member):
        return _as_local(member)
    renewal = sent.obstacle.renewal if sent.obstacle else ""
    run, has_file = sent.loader.run, renewal in ("restore", "reopen")
    if rewrite := _leave_out(member):
        if not on_demand.guards_of(member):
            return rewrite
    elif is_direct and atom.name in _PLAIN_LOCKS and not _is_made_in_class(member, atom):
        return _new_lock(member, atom)
    elif is_direct and renewal == "remake":
        rewrite = reopening.remake_after_pickling(member, atom, run)
    elif is_direct and (copier := COPIED_BY.get((atom.kind, atom.name))):
        return _as_copy(member, copier)
    elif has_file:
        rewrite = reopening.open_lazily(member, sent, atom)
    else:
        raise CannotFix("a new one in each worker would not be the same as the parent's")
    rewrite = reopening.where_path_lasts(program, atom, run, rewrite) if has_file else rewrite
    return reopening.where_context_is_spared(program, atom, sent, rewrite)


def make_returnable(program: Program, returned: Sent) -> Rewrite:
    """For what a worker puts in its batch."""
    atom = returned.atom
    if isinstance(atom, Obj) and _can_be_listed(program, atom):
        return _as_list(Patch(program), returned, atom)
    raise CannotFix("the loop may need only a part of its data")


def _leave_out(member: Member) -> Rewrite | None:
    """Where workers make it for themselves, or never use it."""
    if any(method.name.id == member.name for method in member.methods):
        change_state(member, {member.key: None})
        return member.patch.rewrite(f"{_LEFT_OUT}, so that each worker makes its own", safe=True)
    if on_demand.guards_of(member):
        change_state(member, on_demand.fresh_state(member))
        return member.patch.rewrite(
            f"{_LEFT_OUT}, so that each worker opens its own", safe=on_demand.opens_alike(member)
        )
    works = [work for _, work in member.patch.program.working()]
    renewed = {use.node for use in member.reads if _follows_a_store(member, use)}
    reads = (it for work in works for it in work.reads if it.key == member.name and it.site.node not in renewed)
    read_there = any(not (cls := getattr(it.holder, "cls", None)) or cls.site in member.family for it in reads)
    others = (use for use in member.reads if use.node not in renewed)
    # Syntax calls a special method without naming it.
    special = {it.name.id for it in member.methods if it.name.id.endswith("__")} - _PARENT_ONLY
    may_run_there = member.worker_methods | member.reached_from(special)
    in_parent = (use.own and use.function_name not in may_run_there for use in others)
    finalised = any(use.function_name == "__del__" for use in member.reads)
    is_needed = read_there or finalised or _is_source(member) or _may_be_read_unseen(member)
    if all(in_parent) and not is_needed and all(work.complete for work in works):
        if any(it.name.startswith("torch.nn.") for it in objects(member.holder.fields.get(member.name, ()))):
            raise CannotFix("it is a part of a model, which copies and checkpoints need")
        change_state(member, {member.key: "None"})
        # Some things that a worker cannot be sent can still be copied or saved, and would then be lost.
        is_copied = is_given_to(member.patch, member.holder, ["deepcopy", "dump", "dumps", "save"])
        return member.patch.rewrite(f"{_LEFT_OUT}, since workers do not need it", safe=not is_copied)
    return None


def _may_be_read_unseen(member: Member) -> bool:
    """Whether worker code hands the whole object to a library, or asks it for an attribute by a computed name."""
    for method in (it for it in member.methods if it.name.id in member.worker_methods):
        calls = calls_in([method])
        for call in (it for it in calls if any(dotted_name(given.value) == "self" for given in it.args)):
            if called_name(call) == "getattr" and not any(type(it.value) is n.Constant for it in call.args[1:2]):
                return True
            if method in member.cls.scope.statements and is_from_library(member.editor, call.func):
                return True
    return False


def _follows_a_store(member: Member, use: Use) -> bool:
    """Whether its own method has always set the attribute by then."""
    stores = (it for it in member.stores if it.assigned and it.function is use.function and member.is_in_class(it))
    return member.is_in_class(use) and any(
        store.statement.end <= use.node.start < member.editor.block(store.statement)[-1].end for store in stores
    )


def _left_out(member: Member) -> Rewrite:
    """For a library's global object."""
    if rewrite := _leave_out(member):
        return rewrite
    raise CannotFix("workers use it, and each has one of its own")


def _detach(patch: Patch, sent: Sent, tensor: Obj) -> Rewrite:
    assert tensor.site is not None
    node = tensor.site.node.value if isinstance(tensor.site.node, n.Assign) else tensor.site.node
    if not isinstance(node, n.Call | n.Subscript | n.Operation):
        raise CannotFix("it is not made by one expression")
    patch.edit(tensor.site.file).wrap(
        node, *(("(", ").detach()") if isinstance(node, n.Operation) else ("", ".detach()"))
    )
    # Gradients no longer flow through any use of it.
    return patch.rewrite("detach it from its graph", safe=False)


def _make_for_workers(patch: Patch, sent: Sent, shared: Obj) -> Rewrite:
    """For a lock, queue or shared value from the default context, where the loader asks for another."""
    assert shared.site is not None
    editor, call, methods = patch.edit(shared.site.file), shared.site.node, sent.loader.pickling_methods
    if not isinstance(call, n.Call) or constants(shared.default) != [None] or len(methods) != 1:
        raise CannotFix("it is made from a context that asks for fork")
    module = ensure_import(editor, "multiprocessing", at=editor.statement(call))
    editor.replace(call.func, f"{module}.get_context({editor.style.string(methods[0])}).{shared.name}")
    return patch.rewrite(f"make it from the {methods[0]} context", safe=False)


def _is_source(member: Member) -> bool:
    """Whether another handle is got from it, which a worker will have to get again."""
    return any(
        isinstance(atom, Obj) and member.holder.fields.get(member.name) and _comes_from(atom, member)
        for key, value in member.holder.fields.items()
        for atom in value
        if key != member.name
    )


def _comes_from(handle: Obj, member: Member) -> bool:
    if handle.kind == "mmap":
        return True
    given = [atom for value in handle.args.values() for atom in value] if handle.args else []
    return handle.kind in HANDLES and any(it in member.holder.fields[member.name] for it in (*sources(handle), *given))


def _is_local(member: Member) -> bool:
    """Whether one method opens it, closes it, and is alone in using it."""
    if len({use.function for use in member.uses}) != 1 or not all(map(member.is_in_class, member.uses)):
        return False
    if not min(member.uses, key=lambda use: use.node.start).is_stored:
        return False
    return any(isinstance(use.parent, n.WithItem) or use.attribute == "close" for use in member.uses)


def _as_local(member: Member) -> Rewrite:
    method = member.uses[0].function
    assert method is not None
    taken = scopes.names_in([method]) | scopes.BUILTINS
    name = next((it for it in (member.name.strip("_"), "handle") if it not in taken), None)
    name = name or member.editor.fresh_name("handle")
    for use in member.uses:
        member.editor.replace(use.node, name)
    return member.patch.rewrite(
        "keep it in a local variable, since nothing else uses it", safe=not lists_attributes(member.editor, member.cls)
    )


def _as_copy(member: Member, copier: str) -> Rewrite:
    """For a view of a little data in a file. Unsafe, since a copy has none of the view's own methods."""
    value = member.stores[0].assigned if len(member.stores) == 1 else None
    if value is None or any(it.changes_it for it in trace(mentions_at(member.patch, member.reads))):
        raise CannotFix("it may be changed, and a copy would not change the file")
    if copier == "list" and any(it.attribute or _is_operand(it) for it in member.reads):
        raise CannotFix("it is used as a set")
    is_searched = copier == "list" and any(isinstance(it.parent, n.Compare) for it in member.reads)
    member.patch.edit(member.stores[0].file).wrap(value, f"{'dict.fromkeys' if is_searched else copier}(", ")")
    return member.patch.rewrite("keep a copy of what it shows", safe=False)


def _is_made_in_class(member: Member, made: Obj) -> bool:
    values = (use.assigned for use in member.stores if use.assigned and use.file == member.editor.file)
    return made.site is not None and any(made.site.node in walk([value]) for value in values)


def _new_lock(member: Member, lock: Obj) -> Rewrite:
    """For one that is handed in, or is the default of a dataclass's field."""
    editor = member.editor
    if not all(isinstance(atom, Obj) and atom.name == lock.name for atom in member.values()):
        raise CannotFix(f"`{member.name}` does not always hold just a lock")
    if member.is_frozen:
        raise CannotFix("its class is frozen")
    change_state(member, {member.key: None})
    maker = ensure_import(editor, "threading", lock.name.rpartition(".")[2], at=member.cls)
    after_unpickling(member, f"self.{member.name} = {maker}()")
    # Objects that shared the lock get one each.
    return member.patch.rewrite(f"{_LEFT_OUT}, and make another in each worker", safe=False)


def _import_again(member: Member, is_direct: bool) -> Rewrite:
    values = list(member.values())
    if not is_direct or not values or not all(isinstance(atom, External | ModuleValue) for atom in values):
        raise CannotFix(f"`{member.name}` does not always hold just a module")
    own = [it for it in values if isinstance(it, ModuleValue)]
    if any(it.is_loaded_by_path for it in own):
        raise CannotFix("it is loaded by its path, so workers could not import it")
    if any(write.path.guarded for it in own for writes in it.writes.values() for write in writes):
        raise CannotFix("the main process changes the module, and a worker that imported it would miss that")
    import_module = ensure_import(member.editor, "importlib", at=member.cls) + ".import_module"
    change_state(member, {member.key: f"self.{member.name}.__name__"})
    after_unpickling(member, f"self.{member.name} = {import_module}(self.{member.name})")
    return member.patch.rewrite("pickle the module's name, and import it in each worker", safe=True)


def _can_be_listed(program: Program, made: Obj) -> bool:
    """Whether it is a view, or a generator that comes to an end without reading the samples themselves."""
    if made.site is None or made.kind not in ("dict-view", "generator"):
        return False
    if made.kind == "dict-view" or made.args is not None:
        return True
    patch = Patch(program)
    if (editor := patch.readable(made.site.file)) is None:
        return False
    code: list[tuple[Editor, n.Node]] = [(editor, made.site.node)]
    code += (it for call in calls_in([made.site.node]) for it in callees(editor, call))
    return not any(
        any(isinstance(it, n.While) for it in walk([node]))
        or library_names(home, [node]).intersection(_ENDLESS)
        or any(_READS_DATA.search(called_name(it)) for it in calls_in([node]))
        for home, node in code
    )


def _as_list(patch: Patch, sent: Sent, made: Obj) -> Rewrite:
    assert made.site is not None
    editor, node = patch.edit(made.site.file), made.site.node
    if not isinstance(node, n.Expr):
        raise CannotFix("it is not made by one expression")
    uses: list[Use] = Member.holding(patch, sent).reads if sent.attribute is sent else []
    place = use_at(editor, node)
    if isinstance(place.parent, n.Assign) and isinstance(target := place.parent.targets[0], n.Name):
        names = scopes.uses(editor.block(place.parent))
        uses += (use_at(editor, it.node) for it in names if isinstance(it.node, n.Name) and it.name == target.id)
    is_safe = False
    if made.kind == "dict-view":
        if any(use.attribute or _is_operand(use) for use in uses):
            raise CannotFix("it is used as a set")
        # A dict that was read from a file stands behind the unknown keys of the view's own.
        viewed = [made.parent, *ancestry(made.parent.fields.get(KEYS, ()))] if made.parent else []
        if any(write.time > made.born for it in viewed for each in it.writes.values() for write in each):
            raise CannotFix("the dict changes later, and a list would not follow it")
        # What is added to a dict that was read from a file leaves no fact.
        mentions = trace(made_at(patch, (it.site for it in viewed if not it.writes)))
        is_safe = not any(it.changes_it and (it.use.attribute or type(it.use.statement) is n.Delete) for it in mentions)
        further = (it.use for it in trace([Mention(editor, node)]) if not it.steps)
        is_safe &= not any(_is_operand(it) or _tells_type(it) for it in further)
    if any(use.attribute in ("send", "close", "throw") for use in uses):
        raise CannotFix("it is used as a coroutine")
    stepped = any(
        use.given_to == "next" or (isinstance(use.parent, n.Return) and use.function_name == "__iter__") for use in uses
    )
    before, after = ("iter(", ")") if stepped else ("", "")
    if isinstance(node, n.Comprehension):
        bare = editor.is_bare(node)
        editor.splice(node.start, node.start + (not bare), f"{before}[")
        editor.splice(node.end - (not bare), node.end, f"]{after}")
    else:
        # A search of a list would be far slower than one of the keys.
        is_searched = made.name == "keys" and any(isinstance(it.parent, n.Compare) for it in uses)
        editor.wrap(node, f"{before}{'dict.fromkeys' if is_searched else 'list'}(", f"){after}")
    # A generator's code now runs earlier, and a second pass is no longer empty.
    return patch.rewrite("keep a list of it", safe=is_safe)


def _tells_type(use: Use) -> bool:
    return use.given_to in _TELLS_TYPE or use.attribute == "isdisjoint" or isinstance(use.parent, n.FString)


def _is_operand(use: Use) -> bool:
    """Of anything but `in`, which a list answers as a view does."""
    if isinstance(use.parent, n.Compare):
        return use.parent.operators not in (("in",), ("not in",))
    return isinstance(use.parent, n.Operation) or (isinstance(use.parent, n.AugAssign) and use.parent.operator != "+")
