"""Makes the functions of a project read a variable of a module, or of a class's body, through a function."""

from __future__ import annotations

from collections.abc import Sequence

from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.helpers import importers, stem_of
from dllint.codemods.refactoring.callers import descendants
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Site
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk


def variable_holding(patch: Patch, made: Site) -> ModuleVariable:
    """`made` is the expression that makes the value, or one of the items in it."""
    editor = patch.edit(made.file)
    statement = editor.statement(made.node)
    *outer, owner = (it for it in editor.scopes_around(made.node) if not isinstance(it, n.Comprehension))
    in_class = isinstance(owner, n.ClassDef) and len(outer) == 1 and statement in owner.scope.statements
    if not (isinstance(statement, n.Assign) and statement.value and (in_class or not outer)):
        raise CannotFix("it is kept neither in an attribute nor in a variable of the module")
    if len(statement.targets) > 1 or not isinstance(target := statement.targets[0], n.Name):
        raise CannotFix("the statement that keeps it also assigns other things")
    if isinstance(owner, n.ClassDef):
        return ClassVariable(editor, owner, statement, target.id, statement.value)
    return ModuleVariable(editor, owner, statement, target.id, statement.value)


class ModuleVariable:
    def __init__(self, editor: Editor, owner: scopes.Owner, statement: n.Assign, name: str, value: n.Expr) -> None:
        self.editor, self.statement, self.name, self.value = editor, statement, name, value
        variable = Variable(editor, owner, name)
        self.reads: list[n.Expr] = [use.node for use in variable.reads if isinstance(use.node, n.Name)]
        self._deferred = [use.node for use in variable.reads if use.deferred]
        self.first_use = min([statement, *self._deferred], key=lambda node: node.start)

    def companion(self, word: str) -> str:
        name = f"_{self.name.strip('_')}_{word}"
        return self.editor.fresh_name(name.upper() if self.name.isupper() else name)

    def declare(self, code: str) -> None:
        """Adds a companion's first assignment where every process runs it."""
        top = self.editor.top_statement(self.statement)
        if scopes.is_guard(top):
            self.editor.define(code, top)
        else:
            self.editor.insert_after(top, code)

    def spelled(self, name: str) -> str:
        """The variable or a companion, as the new function names it."""
        return name

    def read_through(self, summary: str, body: str, assigned: Sequence[str]) -> None:
        """`body` runs before each read, and assigns to these names."""
        editor = self.editor
        others = self._readers()
        private = self.name.startswith("_") and not others
        getter = editor.fresh_name(f"{'_' * private}get_{self.name.strip('_').lower()}")
        for node in self._deferred:
            editor.replace(node, f"{getter}()")
        for file, stems in others.items():
            self._read_elsewhere(editor.patch.edit(file), stems, getter)
        body = f'"""{summary}"""\nglobal {", ".join(assigned)}\n{body}\nreturn {self.name}'
        code = editor.style.template("def $name():\n    $body", name=getter, body=body)
        top = editor.top_statement(self.statement)
        later = [it for it in editor.statements if it.start > top.start or scopes.is_guard(it)]
        if following := next((it for it in later if not isinstance(it, n.Assign | n.ExprStmt) or _runs_code(it)), None):
            editor.define(code, following)
        else:
            editor.insert_after(editor.statements[-1], f"\n\n{code}", rank=2)

    def _readers(self) -> dict[str, set[str]]:
        """The other files that mention the name, with the modules through which they can get it."""
        program, sources, found = self.editor.program, [self.editor.file], dict[str, set[str]]()
        for source in sources:
            module = program.codebase.module(source)
            passes_all = module is not None and "__all__" not in module.scope.bound
            for file, line in importers(program, source):
                if line.name == "*" and passes_all and file not in sources:
                    sources.append(file)
                mentions = self.name.encode() in program.codebase.project.searchable(file)
                if mentions and file != self.editor.file and (line.name != "*" or passes_all):
                    found.setdefault(file, set()).add(stem_of(source))
        return found

    def _read_elsewhere(self, other: Editor, stems: set[str], getter: str) -> None:
        nodes = list(walk(other.statements))
        modules = stems | {it.asname for it in nodes if isinstance(it, n.Alias) and _last(it.name) in stems}
        for node in nodes:
            if isinstance(node, n.Attribute) and node.attr == self.name:
                is_ours = _last(dotted_name(node.value) or "?") in modules
                if is_ours and len(other.scopes_around(node)) > 1 and not use_at(other, node).is_stored:
                    other.splice(node.end - len(self.name), node.end, f"{getter}()")
            elif isinstance(node, n.ImportFrom) and _last(node.module) in stems:
                for alias in (it for it in node.names if it.name in (self.name, "*")):
                    self._read_imported(other, node, alias, getter)

    def _read_imported(self, other: Editor, statement: n.ImportFrom, alias: n.Alias, getter: str) -> None:
        variable = Variable.seen_from(other, statement, alias.asname or self.name)
        deferred = [use for use in variable.reads if use.deferred]
        if not deferred or (alias.name == "*" and variable.bindings):
            return
        if other.is_taken(getter):
            raise CannotFix(f"the name `{getter}` is taken in {other.file}")
        for use in deferred:
            other.replace(use.node, f"{getter}()")
        if alias.name != "*" and len(deferred) == len(variable.reads):
            other.replace(alias, getter)
        elif alias.name != "*":
            calls.insert_item(other, alias, getter)


class ClassVariable(ModuleVariable):
    def __init__(self, editor: Editor, owner: n.ClassDef, statement: n.Assign, name: str, value: n.Expr) -> None:
        super().__init__(editor, owner, statement, name, value)
        self._cls, self.first_use = owner, owner
        if owner.decorators or name.startswith("__"):
            raise CannotFix(f"`{name}` may not be a plain attribute of its class")
        nodes = walk(editor.statements)
        mentions = [it for it in nodes if isinstance(it, n.Attribute) and it.attr == name and self._is_ours(it)]
        if any(use_at(editor, node).is_stored for node in mentions):
            raise CannotFix(f"`{name}` is assigned in several places")
        if descendants(editor, owner)[1:]:
            raise CannotFix(f"a subclass of `{owner.name.id}` may have its own `{name}`")
        self.reads += mentions
        self._deferred = [node for node in mentions if use_at(editor, node).function]

    def _is_ours(self, node: n.Attribute) -> bool:
        through = self.editor.code(node.value)
        own = through in ("self", "cls", "type(self)", "self.__class__") and scopes.contains(self._cls, node)
        return own or through == self._cls.name.id

    def declare(self, code: str) -> None:
        self.editor.insert_after(self.statement, code)

    def spelled(self, name: str) -> str:
        return f"{self._cls.name.id}.{name}"

    def read_through(self, summary: str, body: str, assigned: Sequence[str]) -> None:
        editor = self.editor
        getter = editor.fresh_name(f"{'_' * self.name.startswith('_')}get_{self.name.strip('_').lower()}")
        if is_mentioned(editor.program, getter):
            raise CannotFix(f"the name `{getter}` is taken")
        for node in self._deferred:
            editor.splice(node.end - len(self.name), node.end, f"{getter}()")
        body = f'"""{summary}"""\n{body}\nreturn {self.spelled(self.name)}'
        editor.add_method(
            self._cls, editor.style.template("@staticmethod\ndef $name():\n    $body", name=getter, body=body)
        )


def _last(dotted: str) -> str:
    return dotted.rpartition(".")[2]


def _runs_code(statement: n.Stmt) -> bool:
    """Whether it may call a function of the project's, as a bare name is likely to be."""
    called = (node.func for node in walk([statement]) if isinstance(node, n.Call))
    return any(isinstance(func, n.Name) and func.id not in scopes.BUILTINS for func in called)
