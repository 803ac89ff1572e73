"""Keeps the paths of a list of samples, and loads each sample when it is asked for."""

from __future__ import annotations

import re

from dllint.analysis.queries.item_uses import ItemUse, WorkerUses
from dllint.analysis.queries.memory import Held
from dllint.codemods import scopes
from dllint.codemods.memory.packing import moving_cut, require_no_identity
from dllint.codemods.memory.sample_uses import Samples, is_taken_in_a_loop, takes_pieces
from dllint.codemods.refactoring.callers import is_conditional, places_leading_to
from dllint.codemods.refactoring.contexts import can_leave
from dllint.codemods.refactoring.expressions import called_name, calls_in
from dllint.codemods.refactoring.members import Use
from dllint.codemods.refactoring.paths import path_lasts
from dllint.codemods.refactoring.recipes import recipe_for
from dllint.codemods.refactoring.repeating import draws_numbers
from dllint.codemods.refactoring.tracing import mentions_at
from dllint.interpreter.values import Obj
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

# What must not run again for each use: it would give another result, or depends on state that moves on.
_UNREPEATABLE = re.compile(r"(?i)rand|transform|aug|noise|shuffle|\bnext\(|\.read\w*\(")


def load_per_item(samples: Samples, held: Held) -> Rewrite:
    member, editor, origin = samples.member, samples.member.editor, held.data.origin
    if len(member.stores) != 1 or not all(map(member.is_in_class, member.uses)) or not (origin and origin.site):
        raise CannotFix("it is used outside its class")
    if is_conditional(editor, member.stores[0].node):
        raise CannotFix("an option may ask for it to be in memory")
    value, appends = member.stores[0].assigned, [use for use in member.reads if use.attribute == "append"]
    call = appends[0].chain[-2] if len(appends) == 1 else None
    if isinstance(value, n.Comprehension) and value.kind == "list" and not appends:
        element = value.element
    elif isinstance(value, n.Sequence) and not value.items and isinstance(call, n.Call):
        element = call.args[0].value
    else:
        raise CannotFix("it is not built one file at a time")
    items = [use for use in member.reads if use not in appends and use.given_to != "len"]
    if not all(map(_takes_one, items)) or any(isinstance(it, n.Try) for use in appends for it in use.chain):
        raise CannotFix("it is used as a whole")
    require_no_identity(member, mentions_at(member.patch, items))
    step = origin.path.within("call")
    reader = step.function if step and step.function and not scopes.contains(step.function.node, element) else None
    read = step.site.node if step and reader else origin.site.node
    if origin.parent is not None and not reader:
        raise CannotFix("it is read through a handle")
    recipe = recipe_for(editor, element, lambda node: node is read)
    if len(samples.building) > 1 + len(appends):
        raise CannotFix("its samples are changed after they are loaded")
    whole, work = held.sent.atom, held.sent.loader.work
    is_cut = isinstance(whole, Obj) and work and moving_cut(member, ItemUse(whole, held.data, WorkerUses(work)))
    if is_cut or takes_pieces(member) or is_taken_in_a_loop(member):
        if origin.name != "numpy.load" or not re.fullmatch(r"[\w.]+\(\0\d+\0\)", recipe.pattern) or reader:
            raise CannotFix("each use would read a whole file for a piece of it")
        recipe = recipe._replace(pattern=f"{recipe.pattern[:-1]}, mmap_mode={editor.style.string('c')})")
    path_lasts(member.patch.program, origin, held.sent.loader.run)
    can_leave(places_leading_to(editor, element), editor, [element])
    names = (dotted_name(it.func) or f".{called_name(it)}" for it in calls_in([reader.node] if reader else []))
    called = "".join(f" {name}(" for name in names)
    paths = [it for it in recipe.inputs if it.node and scopes.contains(read, it.node)]
    others = [it for it in recipe.inputs if it not in paths[:1]]
    has_effects = _UNREPEATABLE.search(recipe.pattern + called) or draws_numbers(member, element)
    if not paths or recipe.repeats_local or has_effects or _changes_state(held, element):
        raise CannotFix("loading a sample cannot be repeated")
    for wanted in others:
        stores = (
            [use for use in member.uses_of(wanted.code[5:]) if use.is_stored]
            if re.fullmatch(r"self\.\w+", wanted.code)
            else []
        )
        if len(stores) != 1 or stores[0].function_name != "__init__":
            raise CannotFix("loading a sample needs more than its path")
    stem = member.name.strip("_").removesuffix("s")
    kept, load = member.fresh(f"{stem}_paths", f"_{stem}_sources"), member.fresh(f"_load_{stem}")
    is_listed = isinstance(value, n.Comprehension) and len(value.clauses) == 1 and not value.clauses[0].conditions
    if is_listed and isinstance(value, n.Comprehension) and editor.code(value.clauses[0].target) == paths[0].code:
        source = value.clauses[0].iterable
        code = editor.code(source)
        editor.replace(value, code if called_name(source) == "sorted" else f"list({code})")
    else:
        editor.replace(element, paths[0].code)
    for statement in recipe.absorbed:
        editor.remove(statement)
    for use in member.uses:
        editor.replace(use.node, f"self.{kept}")
    for use in items:
        assert isinstance(use.parent, n.Subscript)
        editor.wrap(use.parent, f"self.{load}(", ")")
    loading = recipe.filled(["path" if it is paths[0] else it.code for it in recipe.inputs])
    member.add_method(editor.style.template("def $name(self, path):\n    return $loading", name=load, loading=loading))
    return member.patch.rewrite("keep the paths, and load each sample when it is used", safe=False)


def _changes_state(held: Held, element: n.Expr) -> bool:
    """Whether making a sample changes something that was there before, such as a counter."""
    for change in held.sent.loader.run.changes:
        calls = (it for it in change.path.outwards() if it.function and it.site.file == held.site.file)
        if any(scopes.contains(element, it.site.node) and change.holder.born < it.time for it in calls):
            return True
    return False


def _takes_one(use: Use) -> bool:
    part = use.outer
    if not (part and isinstance(part.node, n.Subscript)) or isinstance(part.node.index, n.Slice):
        return False
    while part is not None:
        if part.is_stored:
            return False
        part = part.outer
    return True
