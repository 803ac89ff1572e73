"""Finds where a loader's arguments are spelled: in its call, or in a dict, a `partial` or a caller that feeds it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Editor, Patch, breaks_outside_brackets
from dllint.codemods.refactoring.expressions import (
    assigned_values,
    called_name,
    can_repeat,
    comparand,
    is_literally,
    local_name,
    receiver,
    variable,
)
from dllint.interpreter.values import Step
from dllint.project.hazard import CannotFix
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_MOST_STEPS = 5
# By option: torch's default, which a positional argument is given so that those after it keep their places.
_DEFAULTS = {"batch_size": "1", "shuffle": "False", "drop_last": "False", "timeout": "0"}


class Spelling(NamedTuple):
    """One place that gives an option its value."""

    editor: Editor
    option: str
    value: n.Expr
    # A call, a dict display, or an assignment to a dict's item.
    holder: n.Call | n.Dict | n.Assign
    # The argument, or the key and the value.
    item: n.Node

    @property
    def is_positional(self) -> bool:
        return isinstance(self.item, n.Argument) and self.item.keyword is None

    def remove(self) -> None:
        editor, holder = self.editor, self.holder
        if source := self._only_for_this():
            editor.remove(source)
        if isinstance(holder, n.Assign):
            editor.remove(holder)
        elif isinstance(holder, n.Dict):
            entries = _entries(editor, holder)
            calls.remove_item(editor, entries, next(it for it in entries if it.start == self.item.start))
        elif self.is_positional and any(it.start > self.item.start and not it.keyword for it in holder.args):
            editor.replace(self.value, _DEFAULTS.get(self.option, "None"))
        else:
            calls.remove_item(editor, holder.args, self.item)

    def _only_for_this(self) -> n.Assign | None:
        """The statement that sets a local to a constant, where nothing else reads that."""
        local = variable(self.editor, self.value) if isinstance(self.value, n.Name) else None
        made = local.definition if local and not local.is_global and len(local.reads) == 1 else None
        is_plain = isinstance(made, n.Assign) and isinstance(made.value, n.Constant) and len(made.targets) == 1
        return made if isinstance(made, n.Assign) and is_plain and len(self.editor.block(made)) > 1 else None


class Arguments:
    def __init__(self, patch: Patch, loader: Loader) -> None:
        if not isinstance(loader.site.node, n.Call) or not _is_in_view(loader):
            raise CannotFix("the call that builds the loader is not in view")
        self._patch, self.loader, self.call = patch, loader, loader.site.node
        self.editor = patch.edit(loader.site.file)
        self.splats = [argument.value for argument in self.call.args if argument.star == "**"]
        if all(it.star for it in self.call.args) and _is_chosen_at_run_time(self.editor, self.call.func):
            raise CannotFix("the call that builds the loader may build other things too")

    def in_call(self, option: str) -> Spelling | None:
        positions, call = self.loader.factory.positions, self.call
        # `DataLoader.__init__(self, ...)` passes the instance first.
        shift = called_name(call) == "__init__" and called_name(receiver(call)) != "super"
        argument = calls.find_argument(call, option, positions.index(option) + shift if option in positions else None)
        return Spelling(self.editor, option, argument.value, call, argument) if argument else None

    def spellings(self, option: str) -> list[Spelling]:
        if direct := self.in_call(option):
            return [direct]
        sources = [*self.splats, *([self.call.func] if isinstance(self.call.func, n.Name) else [])]
        found = (it for source in sources for it in self._within(self.editor, source, option, self.loader.path, 0))
        return list({it.value: it for it in found}.values())

    def expression(self, option: str, default: str) -> str:
        """Code for the option's value that can stand in the loader's call."""
        if direct := self.in_call(option):
            return comparand(self.editor, direct.value) if can_repeat(direct.value) else self.named(direct)
        spellings = self.spellings(option)
        mappings = [
            splat
            for splat in self.splats
            if len(self.splats) == 1 or any(self._within(self.editor, splat, option, self.loader.path, 0))
        ]
        if len(mappings) == 1 and can_repeat(mappings[0]) and not any(map(_is_partial, spellings)):
            return f"{self.editor.operand(mappings[0])}.get({self.editor.style.string(option)}, {default})"
        raise CannotFix(f"`{option}` is not in view where the loader is built")

    def named(self, spelling: Spelling) -> str:
        """Gives an argument's value to a new variable above the statement, and passes that instead."""
        editor, value = self.editor, spelling.value
        statement, chain = editor.statement(value), editor.ancestors(value)
        between = chain[chain.index(statement) :]
        # Anywhere else it may be worked out several times, or never.
        always_once = n.Assign | n.ExprStmt | n.Return | n.For | n.Call | n.Argument | n.Sequence | n.Dict
        bound_here = any(isinstance(node, n.Walrus) for node in walk([statement]))
        in_class = isinstance(editor.scope_of(value), n.ClassDef)
        if bound_here or in_class or not all(isinstance(outer, always_once) for outer in between):
            raise CannotFix(f"`{spelling.option}` is computed in the call, so it cannot be tested there")
        name = local_name(editor, value, spelling.option)
        editor.introduced.add(name)
        code = editor.code(value)
        editor.insert_before(statement, f"{name} = ({code})" if breaks_outside_brackets(code) else f"{name} = {code}")
        editor.replace(value, name)
        return name

    def _within(self, editor: Editor, expr: n.Expr, option: str, path: Step, depth: int) -> Iterator[Spelling]:
        """The spellings in what an expression for a dict or a `partial` is made from."""
        if depth > _MOST_STEPS:
            return
        sources: list[n.Expr] = []
        if isinstance(expr, n.Dict):
            for key, value, entry in zip(expr.keys, expr.values, _entries(editor, expr), strict=True):
                if key is None:
                    sources.append(value)
                elif is_literally(key, option):
                    yield Spelling(editor, option, value, expr, entry)
        elif isinstance(expr, n.Conditional):
            sources = [expr.body, expr.orelse]
        elif isinstance(expr, n.Operation):
            sources = list(expr.operands)
        elif isinstance(expr, n.Call) and called_name(expr) in ("dict", "partial", "update", "copy", "deepcopy"):
            if argument := calls.find_argument(expr, option):
                yield Spelling(editor, option, argument.value, expr, argument)
            sources = [argument.value for argument in expr.args if not argument.keyword]
            sources += filter(None, [receiver(expr) if called_name(expr) == "copy" else None])
        elif isinstance(expr, n.Call):
            for site in self.loader.run.visited:
                if isinstance(site.node, n.FunctionDef) and site.node.name.id == called_name(expr):
                    for node in walk(site.node.scope.statements, into_definitions=False):
                        if isinstance(node, n.Return) and node.value:
                            yield from self._within(self._patch.edit(site.file), node.value, option, path, depth + 1)
        elif name := dotted_name(expr):
            yield from self._in_variable(editor, expr, name, option, path, depth + 1)
        for source in sources:
            yield from self._within(editor, source, option, path, depth + 1)

    def _in_variable(
        self, editor: Editor, expr: n.Expr, name: str, option: str, path: Step, depth: int
    ) -> Iterator[Spelling]:
        local = variable(editor, expr) if isinstance(expr, n.Name) else None
        classes = [outer for outer in editor.ancestors(expr) if isinstance(outer, n.ClassDef)]
        scope = local.owner if local else classes[-1] if classes else editor.module
        for node in walk([scope]):
            if isinstance(node, n.Assign) and node.value:
                target = node.targets[0]
                if local is None and dotted_name(target) == name:
                    yield from self._within(editor, node.value, option, path, depth)
                elif _is_item(target, name, option):
                    yield Spelling(editor, option, node.value, node, node)
            elif isinstance(node, n.Call) and dotted_name(node.func) == f"{name}.update":
                yield from self._within(editor, node, option, path, depth)
        for value in assigned_values(editor, expr) if isinstance(expr, n.Name) else ():
            yield from self._within(editor, value, option, path, depth)
        step = path.within("call")
        if local and local.is_parameter and step and step.function and step.function.node is local.owner:
            gathers = any(it.name == name and it.kind == "**" for it in step.function.node.params)
            if gathers and isinstance(call := step.site.node, n.Call) and step.outer:
                caller = self._patch.edit(step.site.file)
                for argument in call.args:
                    if argument.keyword == option:
                        yield Spelling(caller, option, argument.value, call, argument)
                    elif argument.star == "**":
                        yield from self._within(caller, argument.value, option, step.outer, depth)


def _is_in_view(loader: Loader) -> bool:
    """A loader that is only expected stands at the call of its dataset."""
    return not loader.inferred or called_name(loader.site.node) == loader.label


def _is_chosen_at_run_time(editor: Editor, callee: n.Expr) -> bool:
    if not isinstance(callee, n.Name):
        return not isinstance(callee, n.Attribute)
    found = variable(editor, callee)
    is_prepared = any(called_name(it) == "partial" for it in assigned_values(editor, callee))
    return not (found.is_global or found.is_imported or is_prepared)


def _is_item(target: n.Expr, mapping: str, option: str) -> bool:
    return (
        isinstance(target, n.Subscript) and dotted_name(target.value) == mapping and is_literally(target.index, option)
    )


def _is_partial(spelling: Spelling) -> bool:
    return called_name(spelling.holder) == "partial"


def _entries(editor: Editor, display: n.Dict) -> list[n.Node]:
    """The span of each `key: value` or `**value`, with the value's parentheses."""
    entries = []
    for key, value in zip(display.keys, display.values, strict=True):
        start, end = layout.with_parentheses(editor.text, value.start, value.end, display.start, display.end)
        entries.append(n.Node(key.start if key else editor.text.rindex("**", display.start, start), end))
    return entries


def has_workers(arguments: Arguments) -> str | None:
    """A test, valid in the loader's call, for whether there are workers. None where there always are."""
    count = arguments.in_call("num_workers")
    if count and isinstance(count.value, n.Constant) and count.value.value:
        return None
    if count and any(isinstance(node, n.Call) for node in walk([count.value])):
        with suppress(CannotFix):
            return arguments.named(count) + " > 0"
    return arguments.expression("num_workers", "0") + " > 0"
