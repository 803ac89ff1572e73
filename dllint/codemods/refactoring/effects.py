"""What code reads, binds, changes and calls, through the functions that it runs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, find_method, remembered
from dllint.codemods.edits.imports import imported_as
from dllint.codemods.refactoring import call_kinds
from dllint.codemods.refactoring.aliases import root_of
from dllint.codemods.refactoring.draws import drawn_by, seeded_by
from dllint.codemods.refactoring.expressions import (
    assigned_values,
    called_name,
    calls_in,
    is_from_library,
    library_name,
    receiver,
)
from dllint.codemods.refactoring.set_orders import is_set_in_order
from dllint.interpreter.values import Atom, ModuleValue, Value, objects
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

MOST_MODULES_DEEP = 2
_ADDING = ("update", "append", "extend", "insert", "setdefault")


@dataclass
class Effects:
    reads: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    # (variable, attribute) for each change in place. The attribute is empty where it is not known.
    changes: set[tuple[str, str]] = field(default_factory=set)
    # The last names of the objects of the project's other modules that it may change in place.
    shared: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    # Those of the calls whose result is dropped.
    commands: set[str] = field(default_factory=set)
    # The calls of packages that dllint does not know, where their result is used.
    unknown: set[str] = field(default_factory=set)
    # The full names of the libraries' variables that it assigns or adds to.
    patches: set[str] = field(default_factory=set)
    # The generators that it seeds, and those that it draws from, as `draws` names them.
    seeds: set[str] = field(default_factory=set)
    draws: set[str] = field(default_factory=set)

    @property
    def writes(self) -> set[str]:
        return self.binds | {name for name, _ in self.changes}

    @property
    def is_pure(self) -> bool:
        return all(map(call_kinds.PURE.fullmatch, self.calls))

    def calls_any(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.calls))

    def absorb(self, other: Effects) -> None:
        for name, theirs in vars(other).items():
            getattr(self, name).update(theirs)


class ModuleEffects:
    """Works out the effects of one module's code."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.definitions: dict[str, list[n.FunctionDef | n.ClassDef | n.Lambda]] = {}
        self.imported: dict[str, str] = {}
        for node in walk(editor.statements, into_definitions=False):
            if isinstance(node, n.FunctionDef | n.ClassDef):
                self.definitions.setdefault(node.name.id, []).append(node)
            elif isinstance(node, n.Assign) and isinstance(node.value, n.Lambda):
                for name in scopes.target_names(node.targets[0]):
                    self.definitions.setdefault(name.id, []).append(node.value)
            elif isinstance(node, n.Import | n.ImportFrom):
                self.imported |= {scopes.bound_name(node, alias): imported_as(node, alias) for alias in node.names}
        for statement in editor.statements:
            # As in `model = model.Net()`. A `try` only gives a stand-in for what is not installed.
            if isinstance(statement, n.Assign | n.For | n.With | n.If):
                for use in scopes.uses([statement]):
                    if use.binds and isinstance(use.node, n.Name):
                        self.imported.pop(use.name, None)
        lines = editor.program.imports.lines(editor.file)
        self._imported_anywhere = {it.alias or it.name or it.module.partition(".")[0] for it in lines}
        self._of_definition: dict[n.Node, Effects] = {}
        self._changed: dict[n.FunctionDef, set[str]] = {}

    def is_library(self, name: str) -> bool:
        """Whether a name is imported from outside the project."""
        top = self.imported.get(name, ".").partition(".")[0]
        return bool(top) and self.editor.program.imports.resolve(self.editor.file, top) is None

    def calls_elsewhere(self, calls: Iterable[str], depth: int = 0) -> Effects:
        """What these calls go on to call, where they lead to the project's other modules."""
        found = Effects()
        for call in calls if depth < MOST_MODULES_DEEP else ():
            if place := self.elsewhere(call):
                other, name = place
                reached = other.reach([name])
                reached.calls |= {other.imported[name]} if name in other.imported else set()
                found.absorb(other.seen_from_outside(reached, depth + 1))
        return found

    def seen_from_outside(self, effects: Effects, depth: int) -> Effects:
        """Without this module's variables, and with what it calls in others."""
        found = replace(effects, reads=set(), binds=set(), changes=set(), calls=effects.calls - self.definitions.keys())
        found.shared = effects.shared | {name for name, _ in effects.changes if name not in self.imported}
        found.absorb(self.calls_elsewhere(found.calls, depth))
        return found

    def methods_run(self, calls: Collection[str]) -> Effects:
        """What the methods with these names go on to call, of all that the analysis saw run."""
        found, pending, seen = Effects(), list(calls), set[str]()
        while pending:
            name = pending.pop()
            for file, method in self._methods.get(name, ()) if name not in seen else ():
                home = effects_of(self.editor.patch.edit(file))
                found.absorb(effects := home.seen_from_outside(home.run_whole(method), 1))
                pending += effects.calls
            seen.add(name)
        return found

    @cached_property
    def _methods(self) -> dict[str, list[tuple[str, n.FunctionDef]]]:
        """By the name that a call of each has."""
        editor, found = self.editor, dict[str, list[tuple[str, n.FunctionDef]]]()
        for file, node in {it for run in editor.program.runs if run.file == editor.file for it in run.visited}:
            home = editor.patch.readable(file)
            is_method = home is not None and isinstance(home.parent(node), n.ClassDef)
            if is_method and isinstance(node, n.FunctionDef) and not node.name.id.endswith("__"):
                found.setdefault(f".{node.name.id}", []).append((file, node))
        return found

    def elsewhere(self, call: str) -> tuple[ModuleEffects, str] | None:
        """The project's module that a call's full name leads to, and the name there."""
        program, level = self.editor.program, len(call) - len(call.lstrip("."))
        module, _, name = call[level:].rpartition(".")
        is_imported = any(f"{call}.".startswith(f"{it}.") for it in self.imported.values())
        file = program.imports.resolve(self.editor.file, module, level) if is_imported else None
        return (effects_of(other), name) if (other := self.editor.patch.readable(file)) else None

    def reach(self, names: Iterable[str]) -> Effects:
        """What running the definitions with these names, and those that they mention, may do."""
        total, seen, pending = Effects(), set[str](), list(names)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                for definition in self.definitions.get(name, ()):
                    total.absorb(effects := self.run(definition))
                    pending += effects.reads
        return total

    def run(self, definition: n.FunctionDef | n.ClassDef | n.Lambda) -> Effects:
        """What calling it does, without the functions that it calls."""
        if definition not in self._of_definition:
            uses = scopes.escaping(definition)
            reads = {use.name for use in uses if not use.binds}
            body: Sequence[n.Node] = definition.scope.statements
            if isinstance(definition, n.ClassDef):
                # Naming a class runs no more than its constructor, though the instance may go on to read anything.
                reads |= scopes.free_names(definition.args)
                body = [method] if (method := find_method(definition, "__init__")) else []
            outer = {use.node for use in uses if any(scopes.contains(part, use.node) for part in body)}
            effects = self._of_definition[definition] = self.of_nodes(list(walk(body)), outer)
            bases = (self.full_name(it.value) for it in definition.args) if isinstance(definition, n.ClassDef) else ()
            effects.calls.update(filter(self.elsewhere, bases))
            effects.reads, effects.binds = reads, {use.name for use in uses if use.binds and use.node in outer}
        return self._of_definition[definition]

    def run_whole(self, function: n.FunctionDef) -> Effects:
        """With the definitions of its module that it mentions."""
        effects = self.reach(self.run(function).reads)
        effects.absorb(self.run(function))
        return effects

    def full_name(self, func: n.Expr) -> str:
        dotted = dotted_name(func)
        root, dot, rest = (dotted or "").partition(".")
        if root in self.imported:
            return self.imported[root] + dot + rest
        if root in self._imported_anywhere and (name := library_name(self.editor, func)):
            return name
        return f".{func.attr}" if isinstance(func, n.Attribute) else dotted or "?"

    def of_nodes(self, nodes: Sequence[n.Node], variables: Collection[n.Node]) -> Effects:
        """What they call, and what they change through these mentions of variables."""
        editor, called = self.editor, {it: self.full_name(it.func) for it in nodes if isinstance(it, n.Call)}
        calls = {*called.values(), *("{set}" for node in nodes if is_set_in_order(editor, node))}
        writing = filter(call_kinds.writes_a_file, called)
        calls |= {".write" for it in writing if not call_kinds.happens_once(editor, it)}
        dropped = {it for node in nodes if isinstance(it := self._dropped(node), n.Call)}
        used = (name for it, name in called.items() if it not in dropped and self._is_of_library(it.func))
        # The project's functions are looked into, whatever they are called.
        random = (it for it, name in called.items() if call_kinds.RANDOM.fullmatch(name) and not self.is_followed(name))
        changes = {(root.id, attr) for root, attr in self._changes(nodes) if root in variables}
        return Effects(
            changes=changes,
            shared={self._shared_object(*it) for it in changes} - {""},
            calls=calls,
            commands={self.full_name(it.func) for it in dropped if self._is_of_library(it.func)},
            unknown={it for it in used if it[0] != "." and not call_kinds.is_installed(it.partition(".")[0])},
            patches={self.full_name(it) for node in nodes for it in _patched_by(node) if self._is_of_library(it)},
            seeds={seeded_by(editor, it) for it, name in called.items() if "seed" in name.lower()} - {""},
            draws={drawn_by(editor, it, called[it]) for it in random} - {""},
        )

    def _shared_object(self, root: str, attr: str) -> str:
        """The `cfg` of a change to `cfg` or to `settings.cfg`, where that comes from another module of the project."""
        if root not in self.imported or self.is_library(root):
            return ""
        is_module = self.elsewhere(f"{self.imported[root]}.{attr or root}") is not None
        return attr if is_module else self.imported[root].rpartition(".")[2]

    def _is_of_library(self, func: n.Expr) -> bool:
        root = root_of(func)[0]
        return root is not None and (self.is_library(root.id) or is_from_library(self.editor, root))

    def is_followed(self, call: str) -> bool:
        """Whether it is a definition of the project's, whose effects are looked into."""
        home, name = self.elsewhere(call) or (self, call)
        return name in home.definitions

    def _dropped(self, node: n.Node) -> n.Expr | None:
        """What it evaluates with no use for the result: as a statement, in a bare `with`, or for an unread variable."""
        if isinstance(node, n.WithItem):
            return None if node.target else node.manager
        if isinstance(node, n.Assign) and isinstance(node.value, n.Call):
            is_unread = all(isinstance(it, n.Name) and not self._is_read(it.id) for it in node.targets)
            return node.value if is_unread else None
        return node.value if isinstance(node, n.ExprStmt) else None

    def _is_read(self, name: str) -> bool:
        """In any scope of the module."""
        mentions = (it for it in self.editor.index.mentions(name) if isinstance(it, n.Name))
        return any(not isinstance(on := self.editor.parent(it), n.Assign) or it not in on.targets for it in mentions)

    def _changes(self, nodes: Iterable[n.Node]) -> Iterator[tuple[n.Name, str]]:
        """The variables whose values the code may change in place."""
        for node in nodes:
            extends = isinstance(node, n.AugAssign) and isinstance(node.value, n.Sequence | n.Comprehension)
            changed = [it for it in scopes.stored(node) if extends or not isinstance(it, n.Name)]
            call = node.value if isinstance(node, n.ExprStmt) else node
            if isinstance(call, n.Call):
                for_effect = call is not node
                if isinstance(call.func, n.Attribute) and (
                    call_kinds.changes_its_receiver(call.func.attr)
                    or (call.func.attr in call_kinds.CASTS and self._may_be_model(call.func.value))
                    or any(it.keyword == "inplace" for it in call.args)
                    or (for_effect and not call_kinds.READING_METHOD.fullmatch(call.func.attr))
                ):
                    changed.append(call.func.value)
                if (
                    for_effect
                    or dotted_name(call.func) in self.definitions
                    or self.elsewhere(self.full_name(call.func))
                ):
                    changed += self._changed_arguments(call, for_effect)
            for expr in changed:
                root, attr = root_of(expr)
                if root:
                    yield root, attr

    def _may_be_model(self, expr: n.Expr) -> bool:
        """Whether it is a variable that a call sets, unless workers are seen to find a tensor there."""
        if not (isinstance(expr, n.Name) and any(calls_in(assigned_values(self.editor, expr)))):
            return False
        value = self.worker_values.get(expr.id, ())
        return not value or len(objects(value, "tensor")) < len(value)

    @cached_property
    def worker_values(self) -> dict[str, Value]:
        """By name: what workers find in the variables of any module."""
        found: dict[str, set[Atom]] = {}
        for read in (it for _, work in self.editor.program.working() for it in work.reads):
            if isinstance(read.holder, ModuleValue):
                found.setdefault(str(read.key), set()).update(read.value)
        return {name: tuple(atoms) for name, atoms in found.items()}

    def _changed_arguments(self, call: n.Call, for_effect: bool) -> Iterator[n.Expr]:
        name = dotted_name(call.func) or ""
        yield from (argument.value for argument in call.args if argument.keyword in ("out", "namespace"))
        is_method = isinstance(call.func, n.Attribute) and name.partition(".")[0] not in self.imported
        is_own = name in self.definitions or self.elsewhere(self.full_name(call.func))
        # A library's function that is called for its effect may change what it is given. `a.update(b)` changes `a`.
        if for_effect and not (is_own or call_kinds.LEAVES_ARGUMENT.fullmatch(called_name(call))):
            yield from (argument.value for argument in call.args[:1] if not is_method or name.endswith("shuffle"))
        home, name = self.elsewhere(self.full_name(call.func)) or (self, name)
        for function in home.definitions.get(name, ()):
            if isinstance(function, n.FunctionDef):
                changed = home._changed_parameters(function)
                for position, argument in enumerate(call.args):
                    by_position = [param.name for param in function.params[position : position + 1]]
                    if changed.intersection([argument.keyword] if argument.keyword else by_position):
                        yield argument.value

    def _changed_parameters(self, function: n.FunctionDef) -> set[str]:
        if function not in self._changed:
            # Set first, for the sake of recursive functions.
            self._changed[function] = set()
            nodes = list(walk(function.scope.statements))
            # It may be given an array.
            updated = {it.target.id for it in nodes if isinstance(it, n.AugAssign) and isinstance(it.target, n.Name)}
            self._changed[function] = updated | {root.id for root, _ in self._changes(nodes)}
        return self._changed[function]


@remembered
def effects_of(editor: Editor) -> ModuleEffects:
    return ModuleEffects(editor)


def _patched_by(node: n.Node) -> Iterator[n.Expr]:
    """The `a.b` of `a.b = c`, of `a.b[c] = d` and of a bare `a.b.update(c)`."""
    call = node.value if isinstance(node, n.ExprStmt) else None
    parts = [it for it in scopes.stored(node) if not isinstance(it, n.Name)]
    parts += filter(None, [receiver(call)] if called_name(call) in _ADDING else [])
    for part in parts:
        while isinstance(part, n.Subscript):
            part = part.value
        yield part
