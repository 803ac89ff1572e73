"""What each statement of a script reads, binds, changes and calls, and so which statements need which."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, find_method
from dllint.codemods.edits.imports import imported_as
from dllint.codemods.refactoring.aliases import Aliases, root_of
from dllint.codemods.refactoring.call_kinds import (
    BEFORE_IMPORTS,
    BEFORE_SETTINGS,
    CHANGING_METHOD,
    LEAVES_ARGUMENT,
    OUTPUT,
    PURE,
    READING_METHOD,
    SETTINGS,
    STATEFUL,
    WRITING,
    happens_once,
    writes_a_file,
)
from dllint.codemods.refactoring.callers import ancestry
from dllint.codemods.refactoring.expressions import called_name, variable
from dllint.codemods.refactoring.variables import Variable, always_binds
from dllint.interpreter.imports import folders_above
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_MOST_MODULES_DEEP = 2
_FORMATS = re.compile(r".*\.set_(printoptions|option)|logging\.basicConfig")
_IN_ORDER = ("list", "tuple", "enumerate", "zip", "join", "fromkeys")


@dataclass
class Effects:
    reads: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    # (variable, attribute) for each change in place. The attribute is empty where it is not known.
    changes: set[tuple[str, str]] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    # Those of the calls whose result is dropped.
    commands: set[str] = field(default_factory=set)

    @property
    def writes(self) -> set[str]:
        return self.binds | {name for name, _ in self.changes}

    @property
    def is_pure(self) -> bool:
        return all(map(PURE.fullmatch, self.calls))

    def calls_any(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.calls))

    def absorb(self, other: Effects) -> None:
        self.reads |= other.reads
        self.binds |= other.binds
        self.changes |= other.changes
        self.calls |= other.calls
        self.commands |= other.commands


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
        return self.effects.calls_any(BEFORE_IMPORTS) or any(it in ("environ", "path") for _, it in self.own.changes)

    @property
    def is_inert(self) -> bool:
        """Whether nothing that it does can change what another statement computes, apart from through variables."""
        quiet = Effects(calls={call for call in self.effects.calls if not OUTPUT.fullmatch(call)})
        return quiet.is_pure and all(root in self.effects.writes for root, _ in self.own.changes)


class Script:
    """A run of statements that work on a module's variables."""

    def __init__(self, editor: Editor, statements: Sequence[n.Stmt], others: dict[str, Script] | None = None) -> None:
        self.editor = editor
        self.definitions: dict[str, list[n.FunctionDef | n.ClassDef | n.Lambda]] = {}
        self.imported: dict[str, str] = {}
        for node in walk(editor.module.scope.statements, into_definitions=False):
            if isinstance(node, n.FunctionDef | n.ClassDef):
                self.definitions.setdefault(node.name.id, []).append(node)
            elif isinstance(node, n.Assign) and isinstance(node.value, n.Lambda):
                for name in scopes.target_names(node.targets[0]):
                    self.definitions.setdefault(name.id, []).append(node.value)
            elif isinstance(node, n.Import | n.ImportFrom):
                self.imported |= {scopes.bound_name(node, alias): imported_as(node, alias) for alias in node.names}
        for statement in editor.module.scope.statements:
            # As in `model = model.Net()`. A `try` only gives a stand-in for what is not installed.
            if isinstance(statement, n.Assign | n.For | n.With | n.If):
                for use in scopes.uses([statement]):
                    if use.binds and isinstance(use.node, n.Name):
                        self.imported.pop(use.name, None)
        # The project's other modules that have been looked into.
        self._others = {} if others is None else others
        self._of_definition: dict[n.Node, Effects] = {}
        self._changed: dict[n.FunctionDef, set[str]] = {}
        # The definitions that a variable's value may run.
        self._holds: dict[str, set[str]] = {}
        self._aliases = Aliases()
        # The variables that hold an open file, an iterator or the like.
        self._stateful: set[str] = set()
        self.steps = [self._step(index, line) for index, line in enumerate(_by_line(editor.text, statements))]

    def step_of(self, node: n.Node) -> Step:
        return next(step for step in self.steps if any(scopes.contains(it, node) for it in step.statements))

    def is_library(self, name: str) -> bool:
        """Whether a name is imported from outside the project."""
        top = self.imported.get(name, ".").partition(".")[0]
        return bool(top) and self.editor.program.imports.resolve(self.editor.file, top) is None

    def can_run_before(self, step: Step, earlier: Step) -> bool:
        """Whether each does what it did if they change places. The variables that they assign are not considered."""
        if earlier.is_inert:
            return not self._may_affect(step, earlier)
        if _is_plain_setting(step) and all(map(BEFORE_SETTINGS.fullmatch, earlier.effects.calls)):
            return not earlier.effects.changes
        if not (step.effects.is_pure and all(map(self.only_defines, step.imports))):
            return False
        if step.imports and (earlier.prepares_imports or self.may_write_module(earlier, step)):
            return False
        if step.effects.calls and (earlier.effects.calls_any(SETTINGS) or earlier.prepares_imports):
            return False
        # A call may change, unseen, any object that it is given or that lives in another of the project's modules.
        headers = (it for statement in step.statements for it in _declared_types(statement))
        return not any(
            name in self.imported or name in earlier.effects.reads
            for name in step.own.reads - scopes.free_names(headers) - self.definitions.keys() - scopes.BUILTINS
            if not (self.is_library(name) or self._is_literal(name))
        )

    def _may_affect(self, step: Step, inert: Step) -> bool:
        """Whether a step may change what an inert one computes or prints, or must wait for its check."""
        runs_project = not all(map(self.only_defines, step.imports)) or any(map(self._has_hook, step.statements))
        runs_project |= any(map(self._elsewhere, step.own.calls))
        if inert.effects.calls_any(OUTPUT) and (runs_project or any(map(step.effects.calls_any, (OUTPUT, _FORMATS)))):
            return True
        if not step.effects.is_pure and any(isinstance(it, n.Assert | n.Raise) for it in walk(inert.statements)):
            return True
        changed = {self.imported[root] for root, _ in step.own.changes if root in self.imported} | step.effects.commands
        packages = {it.partition(".")[0] for it in changed}
        return any(
            self.imported.get(name, "?").partition(".")[0] in packages
            or (runs_project and (name in self.imported or name in self.definitions) and not self.is_library(name))
            for name in inert.effects.reads
        )

    def _has_hook(self, statement: n.Stmt) -> bool:
        bases = ancestry(self.editor, statement)[1:] if isinstance(statement, n.ClassDef) else ()
        return any("__init_subclass__" in base.scope.bound for _, base in bases)

    def only_defines(self, statement: n.Import | n.ImportFrom, depth: int = 0) -> bool:
        """Whether the project's modules that an import runs, if any, do nothing but define names and import."""
        for other in self.run_by(statement):
            if other is None or depth >= _MOST_MODULES_DEEP:
                return False
            for step in other.steps:
                reads_process = not step.own.reads.isdisjoint(("os", "sys"))
                is_plain = step.effects.is_pure and not (step.effects.changes or reads_process)
                if not is_plain or not all(other.only_defines(it, depth + 1) for it in step.imports):
                    return False
        return True

    def run_by(self, statement: n.Import | n.ImportFrom) -> Iterator[Script | None]:
        """The project's modules that an import names, and their packages. None for one that cannot be read."""
        imports, file = self.editor.program.imports, self.editor.file
        if isinstance(statement, n.Import):
            places = [imports.resolve(file, alias.name) for alias in statement.names]
        else:
            places = [source := imports.resolve(file, statement.module, statement.level)]
            places += (imports.submodule(source, alias.name) for alias in statement.names if source)
            if statement.level and source is None:
                yield None
        own = [place for place in places if place is not None]
        packages = (f"{folder}/__init__.py" for place in own for folder in folders_above(place))
        for name in filter(imports.is_file, dict.fromkeys([*own, *packages])):
            other = self.editor.patch.readable(name)
            yield Script(other, other.module.scope.statements, self._others) if other else None

    def may_write_module(self, earlier: Step, step: Step) -> bool:
        """Whether it may write or fetch a module that a later step imports."""
        text = self.editor.text[earlier.statements[0].start : earlier.statements[-1].end]
        text += "".join(self.editor.code(it) for name in earlier.effects.reads for it in self.definitions.get(name, ()))
        modules = (getattr(it, "module", "") or alias.name for it in step.imports for alias in it.names)
        quoted = (rf"""["'/]{re.escape(module.partition(".")[0])}(\.py|["'/])""" for module in modules)
        return earlier.effects.calls_any(WRITING) and any(re.search(it, text) for it in quoted)

    def _is_literal(self, name: str) -> bool:
        statement = Variable(self.editor, self.editor.module, name).definition
        return isinstance(statement, n.Assign) and isinstance(statement.value, n.Constant)

    def calls_elsewhere(self, calls: Iterable[str], depth: int = 0) -> Effects:
        """What these calls go on to call, where they lead to the project's other modules."""
        found = Effects()
        for call in calls if depth < _MOST_MODULES_DEEP else ():
            if place := self._elsewhere(call):
                other, name = place
                reached = other.reach([name])
                inner = reached.calls - other.definitions.keys()
                inner |= {other.imported[name]} if name in other.imported else set()
                found.absorb(Effects(calls=inner, commands=reached.commands))
                found.absorb(other.calls_elsewhere(inner, depth + 1))
        return found

    def _elsewhere(self, call: str) -> tuple[Script, str] | None:
        """The project's module that a call's full name leads to, and the name there."""
        program, level = self.editor.program, len(call) - len(call.lstrip("."))
        module, _, name = call[level:].rpartition(".")
        is_imported = any(f"{call}.".startswith(f"{it}.") for it in self.imported.values())
        file = program.imports.resolve(self.editor.file, module, level) if is_imported else None
        if not (other := self.editor.patch.readable(file)):
            return None
        if other.file not in self._others:
            self._others[other.file] = Script(other, (), self._others)
        return self._others[other.file], name

    def suppliers(self, name: str, before: int) -> list[Step]:
        """The steps that give a variable the value that it has on reaching a step, latest first."""
        found = []
        for step in reversed(self.steps[:before]):
            if name in step.effects.writes:
                found.append(step)
                if name in step.own.binds and always_binds(step.statements, name):
                    break
        return found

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
            nodes = list(walk(body))
            self._of_definition[definition] = Effects(
                reads,
                {use.name for use in uses if use.binds and use.node in outer},
                {(root.id, attr) for root, attr in self._changes(nodes) if root in outer},
                self._calls(nodes),
                self._commands(nodes),
            )
        return self._of_definition[definition]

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
        own = Effects({use.name for use in uses if not use.binds}, {use.name for use in uses if use.binds})
        own.calls, own.commands = self._calls(nodes), self._commands(nodes)
        own.calls |= {self._name(it) for node in definitions for it in node.decorators if not isinstance(it, n.Call)}
        visible = {use.node for use in uses}
        own.changes = {(root.id, attr) for root, attr in self._changes(nodes) if root in visible}
        updated = {dotted_name(it.target) for it in nodes if isinstance(it, n.AugAssign)}
        own.changes |= {(name, "") for name in (own.reads & self._stateful) | (self._aliases.views & updated)}
        own.changes |= {(whole, "") for name, _ in own.changes for whole in self._aliases.of(name)}

        runs = own.reads | {held for name in own.reads for held in self._holds.get(name, ())}
        if len(statements) == 1 and statements[0] in definitions:
            # Naming a base class or a default runs nothing.
            runs &= {call.partition(".")[0] for call in own.calls} | scopes.free_names(definitions[0].decorators)
        effects = self.reach(runs)
        effects.absorb(own)
        effects.changes = {change for change in effects.changes if not self.is_library(change[0])}
        effects.calls -= self.definitions.keys()
        effects.absorb(self.calls_elsewhere(effects.calls))
        for name in own.binds - self.definitions.keys():
            self._holds[name] = runs & self.definitions.keys()
        self._aliases.note(nodes)
        self._stateful = (self._stateful - own.binds) | self._made_stateful(statements)
        return Step(index, statements, own, effects)

    def _made_stateful(self, statements: list[n.Stmt]) -> set[str]:
        made = (it for it in statements if isinstance(it, n.Assign))
        found = (it for it in made if isinstance(it.value, n.Call) and STATEFUL.fullmatch(self._name(it.value.func)))
        return {target.id for it in found for target in it.targets if isinstance(target, n.Name)}

    def _name(self, func: n.Expr) -> str:
        dotted = dotted_name(func)
        root, dot, rest = (dotted or "").partition(".")
        if root in self.imported:
            return self.imported[root] + dot + rest
        return f".{func.attr}" if isinstance(func, n.Attribute) else dotted or "?"

    def _calls(self, nodes: Sequence[n.Node]) -> set[str]:
        found = {self._name(node.func) for node in nodes if isinstance(node, n.Call)}
        found |= {".write" for node in nodes if writes_a_file(node) and not happens_once(self.editor, node)}
        return found | {"{set}" for node in nodes if self._is_set_in_order(node)}

    def _commands(self, nodes: Sequence[n.Node]) -> set[str]:
        """Only those of libraries."""
        calls = (it for node in nodes if isinstance(it := self._dropped(node), n.Call))
        return {self._name(it.func) for it in calls if (root := root_of(it.func)[0]) and self.is_library(root.id)}

    def _dropped(self, node: n.Node) -> n.Expr | None:
        """What it evaluates with no use for the result: as a statement, in a bare `with`, or for an unread variable."""
        if isinstance(node, n.WithItem):
            return None if node.target else node.manager
        if isinstance(node, n.Assign):
            is_unread = all(isinstance(it, n.Name) and not self._is_read(it.id) for it in node.targets)
            return node.value if is_unread else None
        return node.value if isinstance(node, n.ExprStmt) else None

    def _is_read(self, name: str) -> bool:
        """In any scope of the module."""
        mentions = (it for it in self.editor.index.mentions(name) if isinstance(it, n.Name))
        return any(
            not isinstance(on := self.editor.ancestors(it)[-1], n.Assign) or it not in on.targets for it in mentions
        )

    def _is_set_in_order(self, node: n.Node) -> bool:
        """Whether it is a set whose items are gone through in the order in which it holds them."""
        if not (isinstance(node, n.Expr) and (getattr(node, "kind", "") == "set" or called_name(node) == "set")):
            return False
        mentions: list[n.Node] = [node]
        if isinstance(parent := self.editor.ancestors(node)[-1], n.Assign):
            names = (variable(self.editor, name) for name in scopes.target_names(parent.targets[0]))
            mentions += (use.node for name in names for use in name.reads)
        chains = (self.editor.ancestors(it) for it in mentions)
        return any(
            isinstance(chain[-1], n.For | n.Clause | n.Starred) or called_name(chain[-2]) in _IN_ORDER
            for chain in chains
            if len(chain) > 1 and "sorted" not in map(called_name, chain)
        )

    def _changes(self, nodes: Iterable[n.Node]) -> Iterator[tuple[n.Name, str]]:
        """The variables whose values the code may change in place."""
        for node in nodes:
            extends = isinstance(node, n.AugAssign) and isinstance(node.value, n.Sequence | n.Comprehension)
            changed = [it for it in scopes.stored(node) if extends or not isinstance(it, n.Name)]
            call = node.value if isinstance(node, n.ExprStmt) else node
            if isinstance(call, n.Call):
                for_effect = call is not node
                if isinstance(call.func, n.Attribute) and (
                    CHANGING_METHOD.fullmatch(call.func.attr)
                    or (for_effect and not READING_METHOD.fullmatch(call.func.attr))
                ):
                    changed.append(call.func.value)
                if for_effect or dotted_name(call.func) in self.definitions or self._elsewhere(self._name(call.func)):
                    changed += self._changed_arguments(call, for_effect)
            for expr in changed:
                root, attr = root_of(expr)
                if root:
                    yield root, attr

    def _changed_arguments(self, call: n.Call, for_effect: bool) -> Iterator[n.Expr]:
        name = dotted_name(call.func) or ""
        yield from (argument.value for argument in call.args if argument.keyword == "out")
        is_method = isinstance(call.func, n.Attribute) and name.partition(".")[0] not in self.imported
        is_own = name in self.definitions or self._elsewhere(self._name(call.func))
        # A library's function that is called for its effect may change what it is given. `a.update(b)` changes `a`.
        if for_effect and not (is_own or LEAVES_ARGUMENT.fullmatch(called_name(call))):
            yield from (argument.value for argument in call.args[:1] if not is_method or name.endswith("shuffle"))
        home, name = self._elsewhere(self._name(call.func)) or (self, name)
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
            self._changed[function] = {root.id for root, _ in self._changes(walk(function.scope.statements))}
        return self._changed[function]


def _is_plain_setting(step: Step) -> bool:
    """As `torch.set_float32_matmul_precision("high")` is."""
    call = step.statements[0].value if isinstance(step.statements[0], n.ExprStmt) else None
    is_literal = isinstance(call, n.Call) and all(isinstance(it.value, n.Constant) for it in call.args)
    return is_literal and len(step.statements) == 1 and all(map(SETTINGS.fullmatch, step.effects.calls))


def _by_line(text: str, statements: Sequence[n.Stmt]) -> list[list[n.Stmt]]:
    lines: list[list[n.Stmt]] = []
    for statement in statements:
        if lines and not layout.ends_line(text, lines[-1][-1].end):
            lines[-1].append(statement)
        else:
            lines.append([statement])
    return lines


def _declared_types(statement: n.Stmt) -> list[n.Node]:
    """The bases and annotations of a definition."""
    if isinstance(statement, n.ClassDef):
        return [*statement.args, *(it for inner in statement.scope.statements for it in _declared_types(inner))]
    if isinstance(statement, n.FunctionDef):
        return [it for it in (statement.returns, *(param.annotation for param in statement.params)) if it]
    return [statement.annotation] if isinstance(statement, n.Assign) and statement.annotation else []
