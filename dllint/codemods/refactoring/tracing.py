"""Who else sees a value: follows it through names, containers, attributes, arguments and results.

It ignores the order of statements and matches functions by name, so it errs towards too much.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring import callers
from dllint.codemods.refactoring.expressions import (
    called_name,
    is_from_library,
    last_name,
    library_name,
    receiver,
    variable,
)
from dllint.codemods.refactoring.instances import instance_parameter
from dllint.codemods.refactoring.members import Use, use_at
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Obj, Site, objects
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

# The steps from a value to an expression: into a container, into an object, and down to one of its own parts.
IN_CONTAINER, IN_OBJECT, PART = "[", ".", "-"
_MOST_STEPS = 4
_MOST_NAMESAKES = 3
_MOST_MENTIONS = 4000
_SAME_ITEMS = frozenset("list tuple set dict sorted reversed iter tqdm islice cycle chain copy sample values".split())
_PAIRS = frozenset({"enumerate", "zip", "items"})
_ONE_ITEM = frozenset({"next", "choice", "min", "max", "get", "pop", "setdefault"})
_TAKES_CALLBACK = frozenset({"map", "filter", "sorted", "min", "max"})
_ADDS_ONE = frozenset({"append", "appendleft", "add", "insert"})
_CHANGING_METHOD = re.compile(
    r"append|extend|insert|pop|remove|clear|sort|reverse|update|setdefault|popitem|fill|resize|put|[a-z]\w*[^_]_"
)


class Mention(NamedTuple):
    """An expression that may give the value. Where there are `steps`, it gives what holds it, or a part of it."""

    editor: Editor
    node: n.Expr
    steps: str = ""

    @property
    def use(self) -> Use:
        return use_at(self.editor, self.node)

    @property
    def given_to(self) -> str:
        """The function that it is an argument of, by its full name where that is a library's."""
        call = self.use.call
        return (library_name(self.editor, call.func) or self.use.given_to) if call else ""

    @property
    def changes_it(self) -> bool:
        """Whether the code around it changes the value, or a part of it, in place."""
        use = self.use
        if self.steps.strip(PART):
            return False
        if use.outer and use.outer.is_stored:
            return True
        is_called = use.outer is not None and isinstance(use.outer.parent, n.Call)
        if (is_called and _CHANGING_METHOD.fullmatch(use.attribute)) or getattr(use.parent, "keyword", "") == "out":
            return True
        return self.given_to.endswith(("shuffle", "setattr")) or (use.is_stored and isinstance(use.parent, n.AugAssign))


def made_at(patch: Patch, sites: Iterable[Site | None]) -> list[Mention]:
    """For those that are calls in the project's files."""
    calls = (it for it in dict.fromkeys(sites) if it and patch.program.codebase.module(it.file))
    return [Mention(patch.edit(file), node) for file, node in calls if isinstance(node, n.Call)]


def mentions_at(patch: Patch, uses: Iterable[Use]) -> list[Mention]:
    return [Mention(patch.edit(it.file), it.node) for it in uses]


def trace(starts: Iterable[Mention], *, parts: bool = False, views: Collection[str] = ()) -> list[Mention]:
    """With `parts`, its items and attributes are followed too. `views` are methods that give the same data."""
    tracer, found = _Tracer(parts, views), list(starts)
    seen = set(found)
    for mention in found:
        for each in tracer.onwards(mention):
            if each not in seen and len(each.steps) <= _MOST_STEPS:
                seen.add(each)
                found.append(each)
        if len(found) > _MOST_MENTIONS:
            raise CannotFix("the check could not follow all that may be done with it")
    return found


def is_given_to(patch: Patch, instance: Obj, functions: Collection[str]) -> bool:
    """Whether an object of a project's class may be given to one of these functions, alone or inside something else."""
    if not (instance.cls and isinstance(cls := instance.cls.site.node, n.ClassDef)):
        return False
    copies = (it for run in patch.program.runs for it in run.seen("copy") if it.name.partition(".")[2] in functions)
    if any(it.cls and it.cls.site == instance.cls.site for copy in copies for it in objects(copy.value)):
        return True
    # `items.copy()` is given nothing.
    if not any(is_mentioned(patch.program, name, r"\b{}(?:\(\s*[^\s)]|\s+as\b)") for name in functions):
        return False
    try:
        mentions = trace_class(patch.edit(instance.cls.site.file), cls, made_at(patch, [instance.site]))
    except CannotFix:
        return True
    return any(it.given_to.rpartition(".")[2] in functions for it in mentions)


def trace_class(editor: Editor, cls: n.ClassDef, also: Iterable[Mention] = ()) -> list[Mention]:
    """Follows its instances, from every call of it or of a subclass, and from `self` in its family's methods."""
    starts = [*also, *(Mention(*call) for it in callers.descendants(editor, cls) for call in callers.calls_of(*it))]
    for home, each in callers.relatives(editor, cls):
        selves = (it for it in home.index.mentions("self") if scopes.contains(each, it))
        starts += (Mention(home, it) for it in selves if not isinstance(home.parent(it), n.Attribute))
    return trace(starts)


def calls_under_any_name(editor: Editor, function: str) -> list[n.Call]:
    """A file's calls of a function or of its attributes, also where an import or an assignment has renamed it."""
    named = (it for name in callers.spellings(editor, function) for it in editor.index.mentions(name))
    uses = (it.use for it in trace(Mention(editor, it) for it in named) if it.editor is editor and not it.steps)
    callees = (use.outer if use.attribute else use for use in uses)
    return list(dict.fromkeys(it.parent for it in callees if it and it.outer and isinstance(it.parent, n.Call)))


def reads_of(found: Variable, steps: str = "") -> list[Mention]:
    return [Mention(found.editor, use.node, steps) for use in found.reads if isinstance(use.node, n.Name)]


def received(editor: Editor, callee: n.Node, call: n.Call, argument: n.Argument, steps: str = "") -> Iterator[Mention]:
    """The reads of the parameters that may take an argument."""
    if not isinstance(callee, n.FunctionDef):
        return
    position = call.args.index(argument)
    is_method = isinstance(editor.parent(callee), n.ClassDef)
    is_unbound = called_name(call) == "__init__" and called_name(receiver(call)) != "super"
    is_static = instance_parameter(callee) is None and "classmethod" not in map(dotted_name, callee.decorators)
    params = callee.params[is_method and not (is_static or is_unbound) :]
    if argument.keyword:
        taken = [it for it in params if it.name == argument.keyword] or [it for it in params if it.kind == "**"]
    elif any(it.star for it in call.args[: position + 1]):
        taken = list(params)
    else:
        taken = [it for it in params[: position + 1] if it.kind == "*"] or [*params[position : position + 1]]
    for param in taken:
        yield from reads_of(Variable(editor, callee, param.name), steps + IN_CONTAINER * ("*" in param.kind))


class _Tracer:
    def __init__(self, parts: bool, views: Collection[str]) -> None:
        self._parts, self._views = parts, views

    def _item(self, steps: str) -> list[str]:
        """The steps to an item of an expression, if that can lead to the value."""
        if steps.endswith(IN_CONTAINER):
            return [steps[:-1]]
        return [steps + PART] if self._parts and not steps.endswith(IN_OBJECT) else []

    def onwards(self, mention: Mention) -> Iterator[Mention]:
        editor, node, steps = mention
        *_, outer, parent = None, *editor.ancestors(node)
        if isinstance(parent, n.AugAssign) and parent.value is node:
            yield from self._bind(editor, parent.target, steps) if steps.endswith(IN_CONTAINER) else ()
        elif isinstance(parent, n.Assign | n.Walrus) and parent.value is node:
            for target in scopes.targets(parent):
                yield from self._bind(editor, target, steps)
            if isinstance(parent, n.Walrus):
                yield Mention(editor, parent, steps)
        elif isinstance(parent, n.For | n.Clause) and parent.iterable is node:
            yield from (it for item in self._item(steps) for it in self._bind(editor, parent.target, item))
        elif isinstance(parent, n.WithItem) and parent.target and parent.manager is node:
            yield from self._bind(editor, parent.target, steps)
        elif isinstance(parent, n.Sequence | n.Dict | n.Comprehension):
            yield Mention(editor, parent, steps + IN_CONTAINER)
        elif isinstance(parent, n.Starred):
            yield from (Mention(editor, parent, item) for item in self._item(steps))
        elif (
            isinstance(parent, n.Boolean)
            or (isinstance(parent, n.Conditional) and parent.test is not node)
            or (isinstance(parent, n.Operation) and steps.endswith(IN_CONTAINER))
        ):
            yield Mention(editor, parent, steps)
        elif isinstance(parent, n.Subscript) and parent.value is node:
            around = IN_CONTAINER * (isinstance(parent.index, n.Slice) and not self._views)
            yield from (Mention(editor, parent, item + around) for item in self._item(steps))
        elif isinstance(parent, n.Attribute) and isinstance(outer, n.Call) and outer.func is parent:
            yield from self._result(editor, outer, steps)
        elif isinstance(parent, n.Attribute) and steps.endswith(IN_OBJECT):
            yield Mention(editor, parent, steps[:-1])
        elif isinstance(parent, n.Attribute) and self._parts and not steps.strip(PART):
            yield Mention(editor, parent, steps + PART)
        elif isinstance(parent, n.Argument) and isinstance(outer, n.Call):
            yield from self._pass(editor, outer, parent, steps)
        elif isinstance(parent, n.Return | n.Yield):
            is_item = isinstance(parent, n.Yield) and not parent.delegates
            yield from self._return(editor, node, steps + IN_CONTAINER * is_item)
        elif isinstance(parent, n.Parameter) and isinstance(outer, scopes.Function):
            yield from reads_of(Variable(editor, outer, parent.name), steps)

    def _result(self, editor: Editor, call: n.Call, steps: str) -> Iterator[Mention]:
        name = called_name(call)
        around = 1 if name in _SAME_ITEMS else 2 if name in _PAIRS else 0 if name in _ONE_ITEM else None
        if name in self._views or name == "vars":
            yield Mention(editor, call, steps)
        elif around is not None:
            yield from (Mention(editor, call, item + IN_CONTAINER * around) for item in self._item(steps))

    def _pass(self, editor: Editor, call: n.Call, argument: n.Argument, steps: str) -> Iterator[Mention]:
        name, subject = called_name(call), receiver(call)
        if subject and name in (*_ADDS_ONE, "extend", "update"):
            for item in [steps] if name in _ADDS_ONE else self._item(steps):
                yield from self._bind(editor, subject, item + IN_CONTAINER)
        elif name == "dict" and argument.keyword:
            yield Mention(editor, call, steps + IN_CONTAINER)
        elif (name[:1].isupper() and name not in self._views) or name == "partial":
            yield Mention(editor, call, steps + IN_OBJECT)
        elif name not in ("get", "pop"):
            yield from self._result(editor, call, steps)
        if name in _TAKES_CALLBACK and steps.endswith(IN_CONTAINER):
            for function in (it.value for it in call.args if it.keyword == "key" or it is call.args[0]):
                yield from self._call_back(editor, function, steps[:-1])
        callees = callers.callees(editor, call)
        for other, callee in callees if len(callees) <= _MOST_NAMESAKES or PART not in steps else ():
            for given in self._item(steps) if argument.star else [steps]:
                yield from self._receive(other, callee, call, argument, given)

    def _call_back(self, editor: Editor, function: n.Expr, steps: str) -> Iterator[Mention]:
        named = callers.definitions_named(editor, last_name(function))
        for home, it in [(editor, function)] if isinstance(function, n.Lambda) else named:
            for param in it.params if isinstance(it, scopes.Function) else ():
                yield from reads_of(Variable(home, it, param.name), steps)

    def _receive(
        self, editor: Editor, callee: n.FunctionDef | n.ClassDef, call: n.Call, argument: n.Argument, steps: str
    ) -> Iterator[Mention]:
        position = call.args.index(argument)
        if isinstance(callee, n.ClassDef):
            fields = [it.targets[0] for it in callee.scope.statements if isinstance(it, n.Assign) and it.annotation]
            for name in [argument.keyword] if argument.keyword else map(dotted_name, fields[position : position + 1]):
                yield from self._attributes(editor, name or "", callee, steps)
            return
        yield from received(editor, callee, call, argument, steps)

    def _return(self, editor: Editor, node: n.Expr, steps: str) -> Iterator[Mention]:
        function = editor.scope_of(node)
        if not isinstance(function, n.FunctionDef) or function.name.id.startswith("__"):
            return
        for other, mention in callers.mentions_of(editor, function):
            parent = other.parent(mention)
            if isinstance(parent, n.Call):
                yield Mention(other, parent, steps)
            elif isinstance(parent, n.FunctionDef):
                yield from self._bind(other, parent.name, steps)
            elif "property" in map(dotted_name, function.decorators):
                yield Mention(other, mention, steps)

    def _bind(self, editor: Editor, target: n.Expr, steps: str) -> Iterator[Mention]:
        if isinstance(target, n.Name):
            yield from self._variable(editor, target, steps)
        elif isinstance(target, n.Sequence):
            yield from (
                it for item in self._item(steps) for each in target.items for it in self._bind(editor, each, item)
            )
        elif isinstance(target, n.Subscript | n.Starred):
            yield from self._bind(editor, target.value, steps + IN_CONTAINER)
        elif isinstance(target, n.Attribute):
            classes = [it for it in editor.ancestors(target) if isinstance(it, n.ClassDef)]
            is_own = classes and dotted_name(target.value) == "self"
            yield from self._attributes(editor, target.attr, classes[-1] if is_own else None, steps)

    def _variable(self, editor: Editor, name: n.Name, steps: str) -> Iterator[Mention]:
        found = variable(editor, name)
        if isinstance(found.owner, n.Comprehension):
            inside = (it for it in editor.index.mentions(name.id) if scopes.contains(found.owner, it))
            yield from (Mention(editor, it, steps) for it in inside if isinstance(it, n.Name) and it is not name)
        elif isinstance(found.owner, n.ClassDef):
            yield from self._attributes(editor, name.id, found.owner, steps)
        else:
            yield from reads_of(found, steps)
        for other in callers.editors_with(editor, name.id) if found.is_global else ():
            # The list of its imports spares most files the parsing of all their functions.
            lines = other.program.imports.lines(other.file)
            if other is editor or not any(name.id in (it.name, it.alias) for it in lines):
                continue
            if (imported := Variable(other, other.module, name.id)).is_imported:
                yield from reads_of(imported, steps)

    def _attributes(self, editor: Editor, name: str, cls: n.ClassDef | None, steps: str) -> Iterator[Mention]:
        """On `self` only in the family of the class, where that is known, and on anything else."""
        family = {it for _, it in callers.relatives(editor, cls)} if cls else None
        # Parts go into so many objects that following them by name through other files leads everywhere.
        for other in [editor] if PART in steps else callers.editors_with(editor, name, r"""[."']{}\b"""):
            for node, holder in _attribute_reads(other, name):
                if family is None or dotted_name(holder) != "self" or family.intersection(other.ancestors(node)):
                    yield Mention(other, node, steps)


def _attribute_reads(editor: Editor, name: str) -> Iterator[tuple[n.Expr, n.Expr]]:
    """Each `holder.name` and `getattr(holder, "name")`, with its holder."""
    for node in editor.index.mentions(name):
        if isinstance(node, n.Attribute) and not is_from_library(editor, node):
            yield node, node.value
    for node in editor.index.mentions("getattr") if re.search(rf"""["']{name}["']""", editor.text) else ():
        call = editor.parent(node)
        if isinstance(call, n.Call) and any(getattr(it.value, "value", None) == name for it in call.args[1:2]):
            yield call, call.args[0].value
