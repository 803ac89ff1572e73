"""Turns an attribute into a property that makes its value again in each worker."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import find_method
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.expressions import is_literally
from dllint.codemods.refactoring.instances import is_set_by_name
from dllint.codemods.refactoring.members import Member, Use, is_none
from dllint.codemods.refactoring.pickle_hooks import change_state
from dllint.codemods.refactoring.recipes import Input, Recipe
from dllint.codemods.refactoring.tracing import Mention
from dllint.interpreter.values import Site, objects
from dllint.project.hazard import CannotFix
from dllint.simulation.knowledge import HANDLES
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

CLOSERS = ("close", "__del__", "__exit__")
_MOST_REPEATED_LINES = 2


def kept_already(member: Member, wanted: Input, store: n.Stmt) -> str | None:
    """The attribute that has had this value since before a statement, and always will."""
    editor = member.editor
    method = editor.scope_of(store)
    if not isinstance(method, n.FunctionDef):
        return None
    if re.fullmatch(r"self\.\w+", wanted.code):
        stores = [use for use in member.uses_of(wanted.code[5:]) if use.is_stored]
        early = (
            use.function_name == "__init__" and (use.function is not method or use.node.end < store.start)
            for use in stores
        )
        return wanted.code if all(early) and _is_not_grown(member, wanted.code[5:], store) else None
    if not isinstance(wanted.node, n.Name):
        return None
    bindings = scopes.bindings(method.scope.statements, wanted.code)
    for statement in method.scope.statements:
        if not isinstance(statement, n.Assign) or statement.end > store.start or statement.value is None:
            continue
        target, value = statement.targets[0], statement.value
        pairs = [(target, value)]
        if isinstance(target, n.Sequence) and isinstance(value, n.Sequence):
            pairs = list(zip(target.items, value.items, strict=False))
        for target, value in pairs:
            name = dotted_name(target) or ""
            if re.fullmatch(r"self\.\w+", name) and dotted_name(value) == wanted.code:
                only = sum(use.is_stored for use in member.uses_of(name[5:])) == 1
                if (
                    only
                    and all(node.end < statement.start for node in bindings)
                    and _is_not_grown(member, name[5:], store)
                ):
                    return name
    return None


def _is_not_grown(member: Member, name: str, store: n.Stmt) -> bool:
    changes = (use for use in member.uses_of(name) if Mention(member.patch.edit(use.file), use.node).changes_it)
    held, opened = objects(member.holder.fields.get(name, ())), member.holder.writes.get(member.name, [])[:1]
    later = (write for it in held for writes in it.writes.values() for write in writes if it.kind == "list")
    if any(it.draw for it in held) or any(write.time > first.time for write in later for first in opened):
        return False  # it is spent by then, or is changed under another name
    return all(use.function_name == "__init__" and use.node.end < store.start for use in changes)


def keep_inputs(member: Member, recipes: Mapping[n.Stmt, Recipe], *, reuse: bool = True) -> tuple[list[str], list[str]]:
    """The attribute for each input, and those of them that are new."""
    if len({recipe.pattern for recipe in recipes.values()}) != 1:
        raise CannotFix(f"`{member.name}` is made in more than one way")
    names, new = [], []
    for number, wanted in enumerate(next(iter(recipes.values())).inputs):
        known = {kept_already(member, recipe.inputs[number], store) for store, recipe in recipes.items()}
        name = known.pop() if len(known) == 1 and reuse else None
        if name is None or is_set_by_name(member.patch.program, Site(member.editor.file, member.cls), name[5:]):
            if objects(member.holder.fields.get(wanted.code.removeprefix("self."), ()), *HANDLES):
                raise CannotFix(f"it is got from `{wanted.code}`, which may since have been replaced")
            name = "self." + member.fresh(f"_{member.name.strip('_')}_{wanted.role}")
            new.append(name)
        names.append(name)
    return names, new


def keeping(recipe: Recipe, names: Sequence[str], new: Sequence[str]) -> list[str]:
    return [f"{name} = {wanted.snapshot}" for name, wanted in zip(names, recipe.inputs, strict=True) if name in new]


class LazyAttribute:
    def __init__(self, member: Member, *, per_process: bool) -> None:
        """Unless it is `per_process`, a forked worker goes on with the value that the parent made."""
        if obstacle := member.obstacle_to_property(apart_from=member.placeholder):
            raise CannotFix(obstacle)
        self._member, self._editor = member, member.editor
        stem = member.name.strip("_")
        self._keys = [member.fresh(f"_{stem}", f"_opened_{stem}")]
        if per_process:
            self._keys.append(member.fresh(f"_{stem}_pid"))
        self.slot = f"self.{self._keys[0]}"
        # Says that the value is this process's own.
        self._getpid = ensure_import(self._editor, "os", at=member.cls) + ".getpid()" if per_process else ""
        self.claim = [f"self.{key} = {self._getpid}" for key in self._keys[1:]]
        self._imports: list[str] = []
        self.reset = " = ".join([*(f"self.{key}" for key in self._keys), "None"])
        if (line := member.placeholder) and is_none(line.value):
            self._editor.replace(line, " = ".join([*self._keys, "None"]))
        elif line:
            self._editor.remove(line)

    def replace_stores(self, recipes: Mapping[n.Stmt, Recipe]) -> tuple[str, str]:
        """Gives the expression that makes the value, and a test of whether there is one to make.

        The parent still makes it where it did, so that a failure reaches the same handlers.
        """
        member, editor = self._member, self._editor
        others = [use for use in member.stores if use.statement not in recipes]
        if not all(is_none(use.assigned) or use.function_name in CLOSERS for use in others):
            raise CannotFix(f"`{member.name}` is also assigned something else")
        unset = [use for use in others if use.function_name not in CLOSERS and not _is_set_later(use, recipes)]
        names, new = keep_inputs(member, recipes, reuse=not unset)
        if unset and not new:
            raise CannotFix(f"`{member.name}` may also be None")
        self._imports += next(iter(recipes.values())).imports
        repeated = next(iter(recipes.values())).filled(names)
        for store, recipe in recipes.items():
            for statement in recipe.absorbed:
                editor.remove(statement)
            use = next(use for use in member.stores if use.statement is store)
            is_handed_in = any(wanted.node is None for wanted in recipe.inputs)
            making = editor.code(use.assigned or use.paired or store) if is_handed_in else recipe.filled(names)
            if making == repeated and making.count("\n") > _MOST_REPEATED_LINES and not recipe.imports:
                making = repeated = self._add_opener(making)
            made = layout.realign(f"{self.slot} = {making}")
            editor.replace(store, "\n".join([*keeping(recipe, names, new), *self._rest(store), made]))
            if self.claim:
                editor.insert_after(store, "\n".join(self.claim), rank=-1)
        for use in others:
            editor.replace(use.statement, f"{new[0]} = {self.reset}" if use in unset else self.reset)
        return repeated, f"{new[0]} is not None" if unset else ""

    def _add_opener(self, making: str) -> str:
        """Gives the call of a new method, so that a long expression is written once."""
        name = self._member.fresh(f"_open_{self._member.name.strip('_')}")
        body = layout.realign(f"return {making}")
        self._member.add_method(self._editor.style.template("def $name(self):\n    $body", name=name, body=body))
        return f"self.{name}()"

    def _rest(self, store: n.Stmt) -> list[str]:
        """What else the statement assigns."""
        use = next(use for use in self._member.stores if use.statement is store)
        if not (
            isinstance(store, n.Assign) and isinstance(use.parent, n.Sequence) and isinstance(store.value, n.Sequence)
        ):
            return []
        code = self._editor.code
        targets = ", ".join(code(it) for it in use.parent.items if it is not use.node)
        return [f"{targets} = " + ", ".join(code(it) for it in store.value.items if it is not use.paired)]

    def finish(
        self, making: str, summary: str, *, wanted: str = "", preparing: Sequence[str] = (), within: str = ""
    ) -> None:
        """`within` is the item of a `with` statement that the making needs."""
        member, editor = self._member, self._editor
        lines, test = [layout.realign(f"{self.slot} = {making}"), *preparing], f"{self.slot} is None"
        if within:
            lines[0] = editor.style.template("with $item:\n    $making", item=within, making=lines[0])
        if self.claim:
            lines, test = lines + self.claim, f"self.{self._keys[1]} != {self._getpid}"
        if self._imports:
            lines = [*self._imports, "", *lines]
        template = f'''
            @property
            def $name(self):
                """{summary}"""
                if $test:
                    $lines
                return $slot
            '''
        test = f"{wanted} and {test}" if wanted else test
        code = editor.style.template(template, name=member.name, test=test, lines="\n".join(lines), slot=self.slot)
        member.add_method(code)
        self._spare_closers()
        if hook := find_method(member.cls, "__getstate__"):
            self._rename_key(hook)
            if any(use.function is hook for use in member.reads):
                raise CannotFix("its `__getstate__` uses it")
        change_state(member, dict.fromkeys(self._keys, "None"))

    def _spare_closers(self) -> None:
        """Closing must not open it first."""
        member, editor = self._member, self._editor
        for use in member.reads:
            if use.function_name not in CLOSERS or not member.is_in_class(use):
                continue
            tests = (editor.code(outer.test) for outer in use.chain if isinstance(outer, n.Branch))
            # The slot may be None, which has no `closed` to ask for.
            dots = [dot for test in tests for dot in re.findall(rf"self\.{member.name}\b(\.?)", test)]
            if "" in dots:
                editor.replace(use.node, self.slot)
            elif not dots and use.attribute == "close" and isinstance(use.statement, n.ExprStmt):
                guard = "if $slot is not None:\n    $slot.close()"
                editor.replace(use.statement, editor.style.template(guard, slot=self.slot))
        for method in filter(None, (find_method(member.cls, name) for name in CLOSERS)):
            for node in walk(method.scope.statements):
                if isinstance(node, n.Call) and dotted_name(node.func) in ("hasattr", "getattr"):
                    self._rename_key(node)

    def _rename_key(self, root: n.Node) -> None:
        for node in walk([root]):
            if is_literally(node, self._member.name):
                self._editor.replace(node, self._editor.style.string(self._keys[0]))


def _is_set_later(use: Use, recipes: Mapping[n.Stmt, Recipe]) -> bool:
    body = use.function.scope.statements if use.function else ()
    return any(store in body and store.start > use.node.start for store in recipes)
