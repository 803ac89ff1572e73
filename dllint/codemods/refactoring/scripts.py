"""The statements of a script as steps, and which steps need which."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, remembered
from dllint.codemods.edits.imports import means
from dllint.codemods.refactoring.aliases import Aliases, root_of
from dllint.codemods.refactoring.call_kinds import BEFORE_IMPORTS, OUTPUT, STATEFUL
from dllint.codemods.refactoring.effects import Effects, ModuleEffects
from dllint.codemods.refactoring.expressions import called_name, calls_in
from dllint.codemods.refactoring.rebinding import LISTS_VARIABLES, lists_variables
from dllint.codemods.refactoring.variables import always_binds
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_EXITS = re.compile(r"(sys\.|os\._)?exit|quit")


@dataclass(eq=False)
class Step:
    """The statements that share a line. `own` leaves out what the functions that they mention do."""

    index: int
    statements: list[n.Stmt]
    own: Effects
    effects: Effects

    def is_only(self, *kinds: type) -> bool:
        return all(isinstance(statement, kinds) for statement in self.statements)

    @property
    def is_definition(self) -> bool:
        return self.is_only(n.FunctionDef, n.ClassDef)

    @property
    def is_import(self) -> bool:
        return self.is_only(n.Import, n.ImportFrom)

    @property
    def imports(self) -> list[n.Import | n.ImportFrom]:
        return [it for it in walk(self.statements, into_definitions=False) if isinstance(it, n.Import | n.ImportFrom)]

    @property
    def prepares_imports(self) -> bool:
        sets_one = "os.environ" in self.effects.patches or any(it in ("environ", "path") for _, it in self.own.changes)
        return sets_one or self.effects.calls_any(BEFORE_IMPORTS)

    @property
    def may_exit(self) -> bool:
        return self.effects.calls_any(_EXITS) or "SystemExit" in self.effects.reads

    @property
    def is_inert(self) -> bool:
        """Whether nothing that it does can change what another statement computes, apart from through variables."""
        quiet = Effects(calls={call for call in self.effects.calls if not OUTPUT.fullmatch(call)})
        return quiet.is_pure and all(root in self.effects.writes for root, _ in self.own.changes)

    def assigns_to(self, name: str) -> bool:
        """As `name.attribute = value` and `name = decorate(name)` do."""
        assignments = (
            it for it in walk(self.statements, into_definitions=False) if isinstance(it, n.Assign | n.AugAssign)
        )
        roots = ((root_of(it)[0], it) for node in assignments for it in scopes.targets(node))
        return any(root and root.id == name and (root is not it or name in self.own.reads) for root, it in roots)


class Script(ModuleEffects):
    """A run of statements that work on a module's variables."""

    def __init__(self, editor: Editor, statements: Sequence[n.Stmt]) -> None:
        super().__init__(editor)
        # The definitions that a variable's value may run.
        self._holds: dict[str, set[str]] = {}
        self._aliases = Aliases(editor)
        # The variables that hold an open file, an iterator or the like.
        self._stateful: set[str] = set()
        self.steps = [self._step(index, line) for index, line in enumerate(_by_line(editor.text, statements))]

    def step_of(self, node: n.Node) -> Step:
        return next(step for step in self.steps if any(scopes.contains(it, node) for it in step.statements))

    def suppliers(self, name: str, before: int) -> list[Step]:
        """The steps that give a variable the value that it has on reaching a step, latest first."""
        found = []
        for step in reversed(self.steps[:before]):
            if name in step.effects.writes:
                found.append(step)
                if name in step.own.binds and always_binds(step.statements, name):
                    break
        return found

    def imports_again(self, step: Step, name: str) -> bool:
        """Whether it is an import, and the name means the same wherever the module binds it."""
        return step.is_import and means(self.editor, name, self.imported.get(name, ""), step.statements[0])

    def needs(self, step: Step) -> set[Step]:
        return {supplier for name in step.effects.reads for supplier in self.suppliers(name, step.index)}

    def closure(self, steps: Iterable[Step]) -> set[Step]:
        found = set(steps)
        pending = list(found)
        while pending:
            fresh = self.needs(pending.pop()) - found
            found |= fresh
            pending += fresh
        return found

    def _step(self, index: int, statements: list[n.Stmt]) -> Step:
        nodes = list(walk(statements, into_definitions=False))
        definitions = [node for node in nodes if isinstance(node, n.FunctionDef | n.ClassDef)]
        for definition in definitions:
            nodes += walk(scopes.header(definition), into_definitions=False)
            if isinstance(definition, n.ClassDef):
                nodes += (body := list(walk(definition.scope.statements, into_definitions=False)))
                definitions += (it for it in body if isinstance(it, n.FunctionDef | n.ClassDef))
        named = [it for group in self.definitions.values() for it in group if scopes.contains(statements[-1], it)]
        uses = scopes.uses(statements)
        uses = [use for use in uses if not (use.deferred and any(scopes.contains(it, use.node) for it in named))]
        own = self.of_nodes(nodes, {use.node for use in uses})
        own.reads, own.binds = {use.name for use in uses if not use.binds}, {use.name for use in uses if use.binds}
        own.calls |= {
            self.full_name(it) for node in definitions for it in node.decorators if not isinstance(it, n.Call)
        }
        self._aliases.note(nodes)
        updated = {dotted_name(it.target) for it in nodes if isinstance(it, n.AugAssign)}
        own.changes |= {(name, "") for name in (own.reads & self._stateful) | (self._aliases.views & updated)}
        own.changes |= {(whole, "") for name, _ in own.changes for whole in self._aliases.of(name)}

        runs = own.reads | {held for name in own.reads for held in self._holds.get(name, ())}
        if len(statements) == 1 and statements[0] in definitions:
            # Naming a base class or a default runs nothing.
            runs &= {call.partition(".")[0] for call in own.calls} | scopes.free_names(definitions[0].decorators)
        effects = self.reach(runs)
        effects.absorb(own)
        functions = {name for name in runs if n.ClassDef not in map(type, self.definitions.get(name, ()))}
        effects.changes |= {(name, "") for name in self._stateful & self.reach(functions).reads}
        effects.changes = {change for change in effects.changes if not self.is_library(change[0])}
        effects.changes |= {(whole, "") for name, _ in effects.changes for whole in self._aliases.of(name)}
        effects.calls -= self.definitions.keys()
        if self._lists_variables(nodes, effects):
            own.reads |= self.editor.global_names
            effects.reads |= own.reads
        effects.absorb(self.calls_elsewhere(effects.calls))
        effects.absorb(self.methods_run(effects.calls))
        for name in own.binds - self.definitions.keys():
            self._holds[name] = runs & self.definitions.keys()
        self._stateful = (self._stateful - own.binds) | self._made_stateful(statements)
        return Step(index, statements, own, effects)

    def _lists_variables(self, nodes: list[n.Node], effects: Effects) -> bool:
        """As `globals().items()` and `dir()` do, which tell what is defined by then."""
        if effects.calls.isdisjoint(LISTS_VARIABLES):
            return False
        called = (it for name in effects.reads for it in self.definitions.get(name, ()))
        calls = [it for it in calls_in(called) if called_name(it) == "globals"]
        return any(lists_variables(self.editor, it) for it in (*nodes, *calls))

    def _made_stateful(self, statements: list[n.Stmt]) -> set[str]:
        made = (it for it in statements if isinstance(it, n.Assign))
        found = (
            it for it in made if isinstance(it.value, n.Call) and STATEFUL.fullmatch(self.full_name(it.value.func))
        )
        return {target.id for it in found for target in it.targets if isinstance(target, n.Name)}


@remembered
def script_of(editor: Editor) -> Script:
    return Script(editor, editor.statements)


def _by_line(text: str, statements: Sequence[n.Stmt]) -> list[list[n.Stmt]]:
    lines: list[list[n.Stmt]] = []
    for statement in statements:
        if lines and not layout.ends_line(text, lines[-1][-1].end):
            lines[-1].append(statement)
        else:
            lines.append([statement])
    return lines
