"""An attribute of a class of the user's, and all the code in the project that uses it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from dllint.analysis.queries.places import words
from dllint.codemods import scopes
from dllint.codemods.edits.calls import find_argument
from dllint.codemods.edits.editor import Editor, Patch, find_method
from dllint.codemods.refactoring.call_kinds import PARSING
from dllint.codemods.refactoring.callers import descendants
from dllint.codemods.refactoring.expressions import (
    called_name,
    calls_in,
    is_literally,
    last_name,
    makers,
    variable,
    words_in,
)
from dllint.codemods.refactoring.instances import instance_parameter, instances_of
from dllint.codemods.refactoring.search import files_with
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Atom, Obj, Site, present
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import Sent
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_WORKER_METHODS = ("__getitem__", "__getitems__", "__iter__", "__next__", "__call__", "forward")
_DATASET_WORDS = frozenset(
    {"dataset", "datasets", "dset", "ds", "set", "trainset", "testset", "valset", "train", "val", "valid", "test"}
)
_SETTINGS = frozenset({"arg", "args", "opt", "opts", "options", "cfg", "config", "conf", "hparams", "params", "flags"})
# Matching from each dot is much quicker than trying each word.
_RECEIVER_BACKWARDS = re.compile(r"\s*(?:\][^][\n]*\[)?(\w*)")
# Library objects have these too, so `x.data` is ours only where `x` looks like an instance of the class.
_COMMON = frozenset(
    {"data", "values", "items", "keys", "file", "files", "env", "random", "images", "text", "lines", "coco",
    "features"}
)  # fmt: skip


class Use(NamedTuple):
    """One mention. `chain` is its ancestors, and `own` says that it is reached through a method's `self`."""

    file: str
    node: n.Expr
    chain: list[n.Node]
    own: bool

    @property
    def parent(self) -> n.Node:
        return self.chain[-1]

    @property
    def statement(self) -> n.Stmt:
        outside_lambdas = itertools.takewhile(lambda outer: not isinstance(outer, n.Lambda), self.chain)
        return [outer for outer in outside_lambdas if isinstance(outer, n.Stmt)][-1]

    @property
    def function(self) -> n.FunctionDef | None:
        """The outermost one, which is the method."""
        return next((outer for outer in self.chain if isinstance(outer, n.FunctionDef)), None)

    @property
    def function_name(self) -> str:
        return self.function.name.id if self.function else ""

    @property
    def is_stored(self) -> bool:
        """Whether it is assigned or deleted."""
        return any(self.node in scopes.stored(outer) for outer in self.chain)

    @property
    def is_tested(self) -> bool:
        """Whether it is asked for its truth, or compared with None."""
        parent = self.parent
        if isinstance(parent, n.Compare):
            return any(map(is_none, parent.operands))
        is_test = getattr(parent, "test", None) is self.node or self.given_to == "bool"
        return is_test or isinstance(parent, n.Unary) or (isinstance(parent, n.Boolean) and parent.operator == "and")

    @property
    def assigned(self) -> n.Expr | None:
        """What is stored, where the statement assigns to nothing else."""
        parent = self.parent
        return parent.value if isinstance(parent, n.Assign) and parent.targets == (self.node,) else None

    @property
    def paired(self) -> n.Expr | None:
        """What is stored, where the statement is like `a, b = x, y`."""
        targets, statement = self.parent, self.statement
        if not (
            isinstance(statement, n.Assign) and isinstance(targets, n.Sequence) and statement.targets == (targets,)
        ):
            return None
        values = statement.value.items if isinstance(statement.value, n.Sequence) else ()
        if len(values) != len(targets.items) or any(isinstance(it, n.Starred) for it in (*values, *targets.items)):
            return None
        return values[targets.items.index(self.node)]

    @property
    def outer(self) -> Use | None:
        """The attribute, item or call that this is the left part of."""
        parent = self.parent
        if isinstance(parent, n.Attribute | n.Subscript | n.Call) and self.node is (
            parent.func if isinstance(parent, n.Call) else parent.value
        ):
            return self._replace(node=parent, chain=self.chain[:-1])
        return None

    @property
    def attribute(self) -> str:
        """`b`, in `this.b`."""
        return self.parent.attr if isinstance(self.parent, n.Attribute) else ""

    @property
    def call(self) -> n.Call | None:
        """The one that this is an argument of."""
        return self.chain[-2] if isinstance(self.parent, n.Argument) and isinstance(self.chain[-2], n.Call) else None

    @property
    def given_to(self) -> str:
        """The dotted name of the function that this is an argument of."""
        return (dotted_name(self.call.func) or f"?.{last_name(self.call.func)}") if self.call else ""


def use_at(editor: Editor, node: n.Expr) -> Use:
    return Use(editor.file, node, editor.ancestors(node), own=True)


def is_none(expr: n.Node | None) -> bool:
    return isinstance(expr, n.Constant) and expr.value is None


class Member:
    def __init__(self, patch: Patch, holder: Obj, name: str, site: Site) -> None:
        """`site` is in the class that is to be changed."""
        self.patch, self.holder, self.name = patch, holder, name
        self.editor = patch.edit(site.file)
        classes = [outer for outer in (*self.editor.ancestors(site.node), site.node) if isinstance(outer, n.ClassDef)]
        order = (holder.cls.order or [holder.cls]) if holder.cls else []
        self.lineage = [cls.site for cls in order if isinstance(cls.site.node, n.ClassDef)]
        if not classes or Site(site.file, classes[-1]) not in self.lineage:
            raise CannotFix(f"`{name}` is set from outside its class")
        self.cls = classes[-1]
        if name.startswith("__"):
            self.key = f"_{self.cls.name.id.lstrip('_')}{name}"
        else:
            self.key = name
        if any({"__slots__", "__setattr__"} & cls.fields.keys() for cls in order):
            raise CannotFix(f"`{self.cls.name.id}` controls how its attributes are stored")

    @classmethod
    def holding(cls, patch: Patch, sent: Sent) -> Member:
        link = sent.attribute
        if link is None or not isinstance(link.holder, Obj) or link.holder.cls is None:
            raise CannotFix("it is not kept in an attribute of one of the project's classes")
        write, owner = link.write, link.holder.cls
        is_field = write is None or str(link.key) in (owner.record_fields or ())
        return cls(patch, link.holder, str(link.key), owner.site if is_field or write is None else write.site)

    @cached_property
    def family(self) -> list[Site]:
        """The class, its bases and its subclasses."""
        derived = (Site(editor.file, cls) for editor, cls in descendants(self.editor, self.cls))
        return list(dict.fromkeys([*self.lineage, *derived]))

    @property
    def is_frozen(self) -> bool:
        given = (find_argument(it, "frozen") for it in calls_in(self.cls.decorators))
        return "frozen" in words_in(self.cls.decorators) or any(
            it and not is_literally(it.value, False) for it in given
        )

    @cached_property
    def methods(self) -> list[n.FunctionDef]:
        bodies = (site.node.scope.statements for site in self.family if isinstance(site.node, n.ClassDef))
        return [node for body in bodies for node in body if isinstance(node, n.FunctionDef)]

    @cached_property
    def uses(self) -> list[Use]:
        return self.uses_of(self.name)

    @property
    def stores(self) -> list[Use]:
        return [use for use in self.uses if use.is_stored]

    @property
    def reads(self) -> list[Use]:
        return [use for use in self.uses if not use.is_stored]

    def uses_of(self, name: str) -> list[Use]:
        program, found = self.patch.program, []
        related = {site.file for site in self.family}
        for file in files_with(program, name, r"\.{}\b"):
            text = program.codebase.project.searchable(file).decode(errors="replace")
            is_near = file in related or any(self._may_be_ours(it, name, text) for it in _receivers(text, name))
            if not is_near or program.codebase.module(file) is None:
                continue
            editor = self.patch.edit(file)
            for node in (it for it in editor.index.mentions(name) if isinstance(it, n.Attribute)):
                use = Use(file, node, editor.ancestors(node), own=False)
                method = next((outer for outer in use.chain if outer in self.methods), None)
                if isinstance(method, n.FunctionDef) and dotted_name(node.value) == instance_parameter(method):
                    found.append(use._replace(own=True))
                elif self._may_be_ours(last_name(node.value), name, text) and not _is_other(editor, node.value):
                    found.append(use)
        return found

    def _may_be_ours(self, receiver: str, name: str, text: str) -> bool:
        if receiver == "self" or receiver.lower() in _SETTINGS:
            return False
        if name not in _COMMON or words(receiver) & (_DATASET_WORDS | words(self.cls.name.id)):
            return True
        return bool(receiver and re.search(rf"\b{receiver}\s*=\s*[\w.]*\b{self.cls.name.id}\(", text))

    def reached_from(self, names: Iterable[str]) -> set[str]:
        """These methods, and those that they mention."""
        found = list(names)
        for name in found:
            bodies = (method.scope.statements for method in self.methods if method.name.id == name)
            mentioned = {node.attr for body in bodies for node in walk(body) if isinstance(node, n.Attribute)}
            found += {method.name.id for method in self.methods} & mentioned - set(found) - {"__init__"}
        return set(found)

    @cached_property
    def worker_methods(self) -> set[str]:
        ran = {site.node for _, work in self.patch.program.working() for site in work.functions}
        seen = [method.name.id for method in self.methods if method in ran and method.name.id != "__init__"]
        return self.reached_from([*_WORKER_METHODS, *seen])

    def values(self) -> Iterator[Atom]:
        """All that the analysis saw stored in it, in any instance."""
        for instance in instances_of(self.patch.program, Site(self.editor.file, self.cls)):
            for write in instance.writes.get(self.name, ()):
                yield from present(write.value)

    def fresh(self, *wishes: str) -> str:
        """A name for a new attribute or method."""
        texts = [self.patch.program.codebase.source(file).text[node.start : node.end] for file, node in self.family]
        numbered = (f"{wishes[-1]}_{number}" for number in itertools.count(2))
        for name in itertools.chain(wishes, numbered):
            mark = f"{self.cls.name.id}.{name}"
            if mark not in self.editor.introduced and not any(re.search(rf"\b{name}\b", text) for text in texts):
                self.editor.introduced.add(mark)
                return name
        raise AssertionError

    def line_of(self, use: Use) -> str:
        """Begins a reason. A mention that is not through `self` was matched by its name alone."""
        editor = self.patch.edit(use.file)
        what = "it" if use.own else f"`{editor.code(use.node)}`, which may be this one,"
        return f"line {editor.source.row(use.node.start)} of {use.file} uses {what}"

    def is_in_class(self, use: Use) -> bool:
        """Whether it is `self.name` in one of the class's own methods."""
        plain = isinstance(use.node, n.Attribute) and dotted_name(use.node.value) == "self"
        return use.own and plain and use.function in self.cls.scope.statements

    @cached_property
    def placeholder(self) -> n.Assign | None:
        """A line in the class's body that only announces the attribute, which the constructor always sets."""
        found = [it for it in self.cls.scope.statements if scopes.bindings([it], self.name)]
        line = found[0] if len(found) == 1 else None
        if not isinstance(line, n.Assign) or [dotted_name(it) for it in line.targets] != [self.name]:
            return None
        if line.annotation and (self.cls.decorators or (self.holder.cls and self.holder.cls.record_fields)):
            call = line.value if isinstance(line.value, n.Call) else None
            options = {it.keyword: it.value for it in call.args} if call else {}
            if not is_literally(options.get("init"), False) or {"factory", "default_factory"} & options.keys():
                return None
        elif line.value and not is_none(line.value):
            return None
        store = next((use for use in self.stores if use.function_name in ("__init__", "__post_init__")), None)
        if not (store and store.function and store.statement in store.function.scope.statements):
            return line if line.value is None else None
        earlier = walk(it for it in store.function.scope.statements if it.end <= store.node.start)
        mentioned = self.reached_from(node.attr for node in earlier if isinstance(node, n.Attribute))
        read_early = self.name in mentioned or any(use.function_name in mentioned for use in self.reads)
        return None if read_early else line

    def obstacle_to_property(self, *, apart_from: n.Stmt | None = None) -> str | None:
        if outside := next((use for use in self.stores if not self.is_in_class(use)), None):
            is_related = outside.own and outside.function not in self.cls.scope.statements
            where = "in a base or subclass" if is_related else "outside the methods"
            return f"{self.line_of(outside)} in an assignment or `del` {where} of `{self.cls.name.id}`"
        classes = (node for _, node in self.family if not (apart_from and node is self.cls))
        if any(isinstance(node, n.ClassDef) and self.name in node.scope.bound for node in classes):
            return f"`{self.name}` is also declared in the body of a class"
        return None

    def add_method(self, code: str) -> None:
        """Below the constructor, which sets what the method reads."""
        self.editor.add_method(self.cls, code, find_method(self.cls, "__init__"))


def _receivers(text: str, attribute: str) -> set[str]:
    """The last name before each `.attribute`, as `rows` in `self.rows[0].attribute`."""
    backwards = text[::-1]
    dots = (len(text) - it.start() for it in re.finditer(rf"\.{re.escape(attribute)}\b", text))
    return {found[1][::-1] for dot in dots if (found := _RECEIVER_BACKWARDS.match(backwards, dot))}


def _is_other(editor: Editor, expr: n.Expr) -> bool:
    """Whether it is a module, or the options of a command line."""
    made = makers(editor, expr) if isinstance(expr, n.Name) and not variable(editor, expr).is_parameter else []
    if made and all(PARSING.fullmatch(f".{called_name(it)}") for it in made):
        return True
    name = dotted_name(expr) or ""
    return (
        name.islower()
        and Variable.seen_from(editor, expr, name.partition(".")[0]).is_imported
        and not words(name) & _DATASET_WORDS
    )
