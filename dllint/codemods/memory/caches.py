"""Gives a cache of samples a bound in workers, or drops one that can never be hit."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.analysis.queries.caches import Cache
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.expressions import empty_display, library_name
from dllint.codemods.refactoring.members import Member, Use, is_none, use_at
from dllint.codemods.refactoring.moved_imports import name_instead
from dllint.codemods.refactoring.reseeding import worker_info
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.provenance import conditions_of
from dllint.interpreter.values import Obj, Site, constants, objects, tags_of
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation import workers
from dllint.simulation.facts import RANDOM, Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, is_same_code, walk

BOUND = 16
_BOUNDED = f"keep only the last {BOUND} entries"


def limit_cache(program: Program, cache: Cache) -> Rewrite:
    patch = Patch(program)
    editor, node = patch.edit(cache.change.site.file), cache.change.site.node
    if cache.function is not None:
        if _also_runs_without_workers(program, cache):
            raise CannotFix("the program also runs without workers, where the cache saves work")
        _bound_decorator(editor, node)
        return patch.rewrite(_BOUNDED, safe=False)
    if _is_asked_for(cache):
        raise CannotFix("an option turns the cache on, and would be of little use with a bound")
    store = editor.statement(node)
    targets = [it for it in store.targets if isinstance(it, n.Subscript)] if isinstance(store, n.Assign) else []
    function, made = editor.scope_of(store), cache.change.holder
    if len(targets) != 1 or not isinstance(function, n.FunctionDef) or not dotted_name(targets[0].value):
        raise CannotFix("it is not filled by a plain assignment")
    if not isinstance(made, Obj) or made.site is None:
        raise CannotFix("the place where it is made cannot be found")
    target, name = targets[0], editor.code(targets[0].value)
    uses, key = _uses(editor, cache, target.value), editor.code(target.index)
    here = [use for use in uses if use.file == editor.file and scopes.contains(function, use.node)]
    elsewhere = [use for use in uses if use not in here]
    if any(_reads_entry(use) for use in elsewhere):
        raise CannotFix("other code expects to find its entries")
    updates = {it.statement for it in here if it.outer and it.outer.is_stored}
    if any(it.statement in updates and it.outer and not it.outer.is_stored for it in here):
        raise CannotFix("an entry is worked out from an earlier one, so it is state and cannot be made again")
    by_sample = key in [param.name for param in function.params] and function.name.id == "__getitem__"
    is_only_made = len(elsewhere) == 1 and elsewhere[0].assigned is not None
    is_dict = _is_empty_dict(patch, made.site)
    # A worker that lasts for one epoch is asked for each index once.
    is_useless = (
        by_sample
        and not _also_runs_without_workers(program, cache)
        and not (is_dict and workers.is_persistent(cache.loader))
    )
    starts_empty = is_dict or _is_list_of_none(made.site.node)
    if is_useless and is_only_made and starts_empty and _drop(editor, store, target, here):
        patch.edit(elsewhere[0].file).remove(elsewhere[0].statement, with_comments=True)
        return patch.rewrite("drop the cache", safe=False)
    if RANDOM in tags_of(cache.change.value):
        raise CannotFix("it keeps random draws, which would differ once they are made again")
    if not is_dict:
        raise CannotFix("it does not start as an empty dict")
    if any(isinstance(it.parent, n.Subscript) and not is_same_code(it.parent.index, target.index) for it in here):
        raise CannotFix("several of its entries are used at once")
    beside = (it for each in editor.block(store) if each is not store for it in scopes.stored(each))
    if any(isinstance(it, n.Subscript) and is_same_code(it.index, target.index) for it in beside):
        raise CannotFix("another container is filled along with it, and would go on growing")
    loops = [it for it in editor.ancestors(store) if isinstance(it, n.For | n.While) and it.start > function.start]
    if loops and not all(scopes.contains(loops[-1], use.node) for use in here):
        raise CannotFix("several of its entries are used at once")
    eviction = (
        "if $worker is not None and len($cache) >= $bound:\n    $cache.pop(next(iter($cache)))  # the oldest entry"
    )
    editor.insert_before(
        store, editor.style.template(eviction, worker=worker_info(editor, store), cache=name, bound=str(BOUND))
    )
    return patch.rewrite(f"{_BOUNDED} in each worker", safe=False)


def _is_asked_for(cache: Cache) -> bool:
    """Whether it is filled only under a flag that is off by default."""
    holding = (it for it, holds in conditions_of(cache.change.path) if holds and isinstance(it, Obj))
    return any(it.kind == "option" and it.name.startswith("-") and constants(it.default) == [False] for it in holding)


def _also_runs_without_workers(program: Program, cache: Cache) -> bool:
    """By default, or in another loader of the same dataset class."""

    def classes(loader: Loader) -> set[Site]:
        return {it.cls.site for it in objects(loader.given.get("dataset", ())) if it.cls}

    alike = (it for it in program.loaders() if it is cache.loader or classes(it) & classes(cache.loader))
    return any(it.count.zero_by_default or not it.count.may_be_positive for it in alike)


def _bound_decorator(editor: Editor, node: n.Node) -> None:
    if isinstance(node, n.Call) and node.args and isinstance(node.args[0].value, n.Constant):
        editor.replace(node.args[0].value, str(BOUND))
    elif isinstance(node, n.Call) and (size := [it for it in node.args if it.keyword == "maxsize"]):
        editor.replace(size[0].value, str(BOUND))
    elif isinstance(node, n.Name | n.Attribute):
        name_instead(editor, node, "functools.lru_cache", keep_import=isinstance(node, n.Attribute))
        editor.splice(node.end, node.end, f"(maxsize={BOUND})")
    else:
        raise CannotFix("its size is worked out at run time")


def _uses(editor: Editor, cache: Cache, container: n.Expr) -> list[Use]:
    if isinstance(container, n.Name):
        variable = Variable.seen_from(editor, container, container.id)
        if not variable.is_global or variable.is_imported:
            raise CannotFix("it belongs to other code, which may expect to find its entries")
        return [use_at(editor, it.node) for it in variable.uses if isinstance(it.node, n.Name)]
    work = cache.loader.work
    for read in work.reads if work and isinstance(container, n.Attribute) else ():
        if read.site.node is container and isinstance(read.holder, Obj) and read.holder.cls:
            return Member(editor.patch, read.holder, str(read.key), cache.change.site).uses
    raise CannotFix("it belongs to other code, which may expect to find its entries")


def _reads_entry(use: Use) -> bool:
    return not (use.is_stored or use.given_to == "len" or use.attribute == "clear")


def _is_empty_dict(patch: Patch, made: Site) -> bool:
    editor, node = patch.edit(made.file), made.node
    is_ordered = isinstance(node, n.Call) and library_name(editor, node.func) == "collections.OrderedDict"
    return (is_ordered and not getattr(node, "args", ())) or empty_display(editor, node) == "{}"


def _is_list_of_none(made: n.Node) -> bool:
    """As `[None] * size` and `[None for _ in paths]` are."""
    if isinstance(made, n.Operation):
        return any(map(_is_list_of_none, made.operands))
    items = [made.element] if isinstance(made, n.Comprehension) else made.items if isinstance(made, n.Sequence) else ()
    return bool(items) and all(map(is_none, items))


def _is_a_miss(test: n.Expr, entry: n.Subscript) -> bool | None:
    """Whether the test holds where the entry is missing, or where it is there. None for any other test."""
    if not isinstance(test, n.Compare) or len(test.operators) != 1:
        return None
    (operator,), (left, right) = test.operators, test.operands
    if operator in ("in", "not in") and is_same_code(left, entry.index) and is_same_code(right, entry.value):
        return operator == "not in"
    return operator == "is" if operator in ("is", "is not") and is_same_code(left, entry) and is_none(right) else None


def _drop(editor: Editor, store: n.Stmt, target: n.Subscript, uses: list[Use]) -> bool:
    """For `if missing: fill`, `if present: return` and `if present: take, else: fill`."""
    assert isinstance(store, n.Assign) and store.value is not None
    tests = [(it, outer) for it in uses for outer in it.chain if isinstance(outer, n.If)]
    tests = [(it, outer) for it, outer in tests if scopes.contains(outer.branches[0].test, it.node)]
    if len(tests) != 1 or len(store.targets) > 1 or len(tests[0][1].branches) > 1:
        return False
    test, choice = tests[0]
    if (is_miss := _is_a_miss(choice.branches[0].test, target)) is None:
        return False
    miss, hit = (choice.branches[0].body, choice.orelse) if is_miss else (choice.orelse, choice.branches[0].body)
    rest = [it for it in uses if it is not test and it.statement is not store]
    rest = [it for it in rest if not any(scopes.contains(statement, it.node) for statement in hit)]
    if not all(it.node.start > store.end and is_same_code(it.parent, target) for it in rest):
        return False
    if not (store in miss or (not miss and isinstance(hit[-1], n.Return))) or not all(map(editor.stands_alone, miss)):
        return False
    if any(isinstance(it.statement, n.AugAssign) or (it.outer and it.outer.is_stored) for it in rest):
        return False
    function = editor.scope_of(store)
    is_named = isinstance(store.value, n.Name) and all(
        found.end < store.start for found in scopes.bindings(list(walk([function]))[1:], store.value.id)
    )
    taken = scopes.names_in([function])
    name = (
        editor.code(store.value)
        if is_named
        else next(it for it in ("sample", "item", "loaded", "_sample") if it not in taken)
    )
    filling = "" if is_named else f"{name} = {editor.code(store.value)}"
    if len(rest) == 1 and miss == (store,) and rest[0].statement in editor.block(choice):
        statement, block = rest[0].statement, editor.block(choice)
        if block.index(statement) == block.index(choice) + 1 and getattr(statement, "value", None) is rest[0].parent:
            name, filling = editor.code(store.value), ""
    if any(scopes.contains(choice, it.node) for it in rest):
        return False
    for use in rest:
        editor.replace(use.parent, name)
    lines = [filling if it is store else editor.with_comments([it]) for it in miss]
    if any(lines):
        editor.replace(choice, "\n".join(filter(None, lines)))
    else:
        editor.remove(choice, with_comments=True)
    if store not in miss and filling:
        editor.replace(store, filling)
    elif store not in miss:
        editor.remove(store)
    return True
