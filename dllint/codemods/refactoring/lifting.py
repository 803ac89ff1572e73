"""Moves lambdas and nested functions to where pickle can find them by name.

What one captured becomes a parameter, bound with `functools.partial`. Local imports and the local definitions that it
needs go with it. One that reads `self` becomes a method.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, breaks_outside_brackets
from dllint.codemods.edits.imports import ensure_import, import_line, imported_as, means
from dllint.codemods.edits.signatures import header_span, rewrite_header
from dllint.codemods.refactoring.callers import is_decorator, loops_around, runs_once
from dllint.codemods.refactoring.effects import effects_of
from dllint.codemods.refactoring.expressions import last_name
from dllint.codemods.refactoring.fixed_attributes import (
    fixed_attributes,
    settings_beside_handles,
    settings_of_network,
    settings_of_trainer,
)
from dllint.codemods.refactoring.instances import Instance, as_instance, instances_of
from dllint.codemods.refactoring.introspection import Interest, interests
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.moves import Moves
from dllint.codemods.refactoring.naming import name_wishes, snake_case
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.tracing import is_given_to, reads_of
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Site
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

# Decorators that pass any arguments through and keep no state.
_TRANSPARENT = frozenset({"no_grad", "inference_mode", "enable_grad"})
_CACHES = frozenset({"cache", "lru_cache"})
# By file, the names that fixes have chosen, each with the code of its lambda.
_CLAIMS: WeakKeyDictionary[object, dict[str, dict[str, list[str]]]] = WeakKeyDictionary()


@dataclass
class _Needs:
    """What a function takes from the scopes that it leaves."""

    # The lines that open its new body.
    prelude: list[str] = field(default_factory=list)
    # Each new parameter, and each one that loses its default, with the code of its value.
    captured: dict[str, str] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    unannotated: set[str] = field(default_factory=set)
    instance: Instance | None = None
    recursive: bool = False
    # What the program asks of it, and the decorator through which it took another function's name.
    interests: set[Interest] = field(default_factory=set)
    wraps: str = ""

    @property
    def anything(self) -> bool:
        return bool(self.captured or self.defaults or self.instance or self.wraps)


def lift_function(moves: Moves, node: scopes.Function) -> None:
    editor = moves.editor
    statement, local = _binding(editor, node)
    if statement:
        moves.begin(statement)
    moves.leaving.append(node)
    needs = _needs(moves, node, local)
    decorators = _decorators(moves, node, needs)
    if local and any(isinstance(it, n.Attribute) and use_at(editor, it).is_stored for it in moves.users(local)):
        raise CannotFix("its attributes are set at run time, and workers would not see them")
    if needs.anything:
        _check_binding_is_possible(moves, node, local, needs)
    if "identity" in needs.interests and not needs.anything and loops_around(editor, node):
        raise CannotFix("a set or dict tells each one that is made here from the others, and they would become one")
    if not needs.interests.isdisjoint(("identity", "other", "unseen")):
        moves.safe = False

    inline = None
    keeps_name = "name" in needs.interests and not needs.wraps
    if needs.anything and statement and local and local.definition and not (needs.recursive or needs.defaults):
        inline = _only_use(editor, local, statement)
        set_later = any(use.node.start > node.start for variable in needs.variables for use in variable.bindings)
        arguments = "".join(f", {param}={value}" for param, value in needs.captured.items())
        if (
            inline
            and not (set_later or keeps_name)
            and _line_length(editor, inline) + len(f"partial({arguments})") > editor.style.width
        ):
            inline = None
    for variable in needs.variables:
        moves.safe &= moves.is_settled(variable, inline or node)

    # Where its name is read, the function keeps that, and the variable for the bound one gets another.
    renames_local = keeps_name and isinstance(node, n.FunctionDef) and not (needs.recursive or needs.instance)
    name = _name(moves, node, local, needs, replaces_local=not needs.anything or inline is not None or renames_local)
    if keeps_name and not (isinstance(node, n.FunctionDef) and name == node.name.id):
        moves.safe = False
    reference = _reference(editor, node, name, needs, inline or statement or node)
    if needs.recursive and local and needs.anything:
        needs.prelude.append(f"{local.name} = {_reference(editor, node, name, needs, None)}")

    def code() -> str:
        return "".join(f"{line}\n" for line in decorators) + _definition(moves, node, name, needs)

    if statement is None or local is None:
        if twin := not (needs.instance or editor.source.is_notebook) and _twin(moves, node, needs):
            editor.introduced.discard(name)
            moves.substitute(with_parentheses(moves, node), _reference(editor, node, twin, needs, node))
            return
        moves.substitute(with_parentheses(moves, node), reference)
    elif inline:
        moves.substitute(inline, reference)
        moves.remove(statement, by_name=False)
    elif needs.anything or not local.definition:
        bound = editor.fresh_name(f"bound_{name}") if name == local.name else local.name
        moves.rename(local, bound)
        moves.rebind(statement, f"{bound} = {reference}")
    else:
        moves.vacate(statement, local, name)
    moves.add(code, statement, needs.instance)


def with_parentheses(moves: Moves, node: n.Node) -> n.Node:
    """A lambda's parentheses, which a name has no use for."""
    text, parent = moves.editor.text, moves.editor.parent(node)
    start, end = layout.with_parentheses(text, node.start, node.end, parent.start, parent.end)
    if "#" in text[node.end : end] or text[start - 1 : start].isalnum() or isinstance(parent, n.Sequence):
        return node
    moves.leaving.append(widened := n.Node(start, end))
    return widened


def _binding(editor: Editor, node: scopes.Function) -> tuple[n.Stmt | None, Variable | None]:
    """The statement that does nothing but give the function a name, and that variable."""
    if isinstance(node, n.FunctionDef):
        return node, Variable.seen_from(editor, node, node.name.id)
    parent = editor.parent(node)
    if isinstance(parent, n.Assign) and len(parent.targets) == 1 and isinstance(parent.targets[0], n.Name):
        variable = Variable.seen_from(editor, node, parent.targets[0].id)
        if variable.definition and editor.stands_alone(parent) and not isinstance(variable.owner, n.ClassDef):
            return parent, variable
    return None, None


def _needs(moves: Moves, node: scopes.Function, local: Variable | None) -> _Needs:
    editor, needs = moves.editor, _Needs(interests=interests(moves.editor, node))
    for variable, reads in moves.captured_by(node):
        if local and local.definition and (variable.owner, variable.name) == (local.owner, local.name):
            needs.recursive = True
        elif variable.is_imported and len(variable.statements) == 1:
            statement, alias = variable.first_import
            outer = Variable(editor, editor.module, variable.name)
            at_top = outer.bindings and outer.exists_before(moves.top) and not variable.is_global
            if not (
                at_top
                and alias.name.count(".") == 0
                and means(editor, outer.name, imported_as(statement, alias), moves.top)
            ):
                needs.prelude.append(import_line(statement, alias))
            moves.imports_moved.append(variable)
        elif variable.is_imported and all(isinstance(statement, n.Import) for statement in variable.statements):
            needs.prelude += _submodule_imports(variable)
        elif moves.take_along(variable, node):
            continue
        elif needs.instance is None and (instance := as_instance(editor, variable)):
            _take_from_instance(moves, node, needs, instance, reads)
        else:
            _require_a_value(variable, node, reads)
            attributes = settings_of_network(moves, node, variable.name, reads)
            attributes = attributes or settings_beside_handles(moves, node, variable.name, reads)
            _take_attributes(moves, node, needs, variable.name, attributes)
            if not attributes:
                _take(moves, node, needs, variable.name, variable.name, reads)
            needs.variables.append(variable)
    if needs.instance is None:
        moves.check_private_names(node)
    positional = [param for param in node.params if param.kind.startswith("positional")]
    for param in node.params:
        if param.default and not moves.is_portable(param.default):
            needs.defaults[param.name] = editor.code(param.default)
            moves.note_sent(it.node for it in Variable(editor, node, param.name).reads)
            # It can no longer be passed by position, as the `x=x` idiom never is.
            idiom = isinstance(param.default, n.Name) and (param.default.id == param.name or isinstance(node, n.Lambda))
            moves.safe &= param.kind == "keyword" or (idiom and param is not positional[0])
        if param.annotation and not moves.can_evaluate(param.annotation):
            needs.unannotated.add(param.name)
    if isinstance(node, n.FunctionDef) and node.returns and not moves.can_evaluate(node.returns):
        needs.unannotated.add("return")
    return needs


def _require_a_value(variable: Variable, node: scopes.Function, reads: list[n.Node]) -> None:
    """Binding it reads it at once, also where the function tests the same flag as the code that sets it."""
    editor = variable.editor
    if not isinstance(variable.owner, scopes.Function) or variable.is_bound_at(node):
        return

    def tested(inner: Iterable[n.Node]) -> set[str]:
        around = (it for each in inner for it in editor.ancestors(each))
        tests = (it for each in around for it in _tests_of(each))
        return scopes.free_names(tests)

    if not tested(it.node for it in variable.bindings).isdisjoint(tested(reads) - tested([node])):
        raise CannotFix(f"it reads `{variable.name}`, which has a value on some paths only")


def _tests_of(node: n.Node) -> Sequence[n.Expr]:
    if isinstance(node, n.If):
        return [it.test for it in node.branches]
    return [node.test] if isinstance(node, n.Conditional) else node.operands[:-1] if isinstance(node, n.Boolean) else ()


def _submodule_imports(variable: Variable) -> list[str]:
    aliases = [use.node for use in variable.bindings if isinstance(use.node, n.Alias)]
    if any(alias.asname for alias in aliases):
        raise CannotFix(f"it reads `{variable.name}`, a module that is chosen at run time")
    return list(dict.fromkeys(f"import {alias.name}" for alias in aliases))


def _take_from_instance(
    moves: Moves, node: scopes.Function, needs: _Needs, instance: Instance, reads: list[n.Node]
) -> None:
    attributes = fixed_attributes(moves.editor, instance, node, reads)
    attributes = attributes or settings_of_trainer(moves, node, instance.name, reads)
    _take_attributes(moves, node, needs, instance.name, attributes)
    if not attributes:
        needs.instance = instance


def _take_attributes(
    moves: Moves, node: scopes.Function, needs: _Needs, owner: str, attributes: list[n.Attribute]
) -> None:
    for attribute in attributes:
        _take(moves, node, needs, attribute.attr, f"{owner}.{attribute.attr}", [attribute])


def _take(moves: Moves, node: scopes.Function, needs: _Needs, name: str, code: str, reads: list[n.Node]) -> None:
    """Makes a parameter of what the reads mean. Beside `**options`, it must not have the name of a caller's keyword."""
    name = f"bound_{name.lstrip('_')}" if any(param.kind == "**" for param in node.params) else name
    taken = scopes.names_in([node]) if name != code else ()
    while name in taken or needs.captured.get(name, code) != code:
        name = f"own_{name}"
    needs.captured[name] = code
    moves.note_sent(reads)
    for read in reads if name != code else ():
        moves.substitute(read, name)


def _decorators(moves: Moves, node: scopes.Function, needs: _Needs) -> list[str]:
    kept = []
    decorators = node.decorators if isinstance(node, n.FunctionDef) else ()
    for decorator in decorators:
        name = last_name(decorator)
        if name == "wraps" and len(decorators) == 1 and not needs.instance:
            # On the function itself, a borrowed name would send pickle to the wrong one.
            needs.wraps = moves.editor.code(decorator)
            continue
        if name not in _TRANSPARENT:
            if needs.anything:
                raise CannotFix("it has a decorator, and reads variables of the code around it")
            if not runs_once(moves.editor, node):
                raise CannotFix(f"each one that is made has a `{name}` of its own, and they would come to share one")
            moves.safe &= name in _CACHES and effects_of(moves.editor).run(node).is_pure
        moves.make_evaluable(decorator, node)
        kept.append(f"@{moves.editor.code(decorator)}")
    return kept


def _check_binding_is_possible(moves: Moves, node: scopes.Function, local: Variable | None, needs: _Needs) -> None:
    """A partial or a bound method is not a function: it has no attributes of its own, and does not become a method."""
    editor = moves.editor
    parent, around = editor.parent(node), editor.scopes_around(node)
    takes_self = bool(node.params) and node.params[0].name == "self"
    if takes_self or (isinstance(parent, n.Assign) and isinstance(around[-1], n.ClassDef)):
        raise CannotFix("it is used as a method, and reads variables of the code around it")
    users = moves.users(local) if local else []
    if "other" in needs.interests or ({"name", "signature"} <= needs.interests and not needs.wraps):
        raise CannotFix("the program looks into it as a function, and it reads variables of the code around it")
    changed = (it for variable in needs.variables for it in reads_of(variable) if it.changes_it)
    if "copy" in needs.interests and (needs.instance or any(changed)):
        raise CannotFix(
            "what holds it is given to `deepcopy`, and the copy would no longer share the values that it reads"
        )
    if needs.instance:
        # A deep copy of a method is bound to the copy, where a closure went on reading the original.
        made = instances_of(editor.program, Site(editor.file, needs.instance.cls))
        moves.safe &= not any(is_given_to(editor.patch, it, ["deepcopy"]) for it in made[:1])
    moves.safe &= needs.interests.isdisjoint(("copy", "signature", "arguments") if needs.defaults else ("copy",))
    if local and local.is_global and any(use.deferred and not moves.is_in_guard(use.node) for use in local.reads):
        raise CannotFix("workers look it up by name, and it reads values that exist only in the main process")
    moved = (index for index, param in enumerate(node.params) if param.name in needs.defaults)
    first = next(moved, None)
    for user in users:
        if isinstance(user, n.Call) and first is not None and sum(not it.keyword for it in user.args) > first:
            raise CannotFix(
                "a default that is worked out on the spot belongs to a parameter that is passed by position"
            )
    is_returned = any(isinstance(user, n.Return) for user in (parent, *users))
    for outer in around if is_returned else ():
        if isinstance(outer, n.FunctionDef) and is_decorator(editor, outer):
            raise CannotFix(f"`{outer.name.id}` is used as a decorator, so it must return a plain function")


def _only_use(editor: Editor, local: Variable, statement: n.Stmt) -> n.Node | None:
    """The one place where the function is passed on, if it can just as well be bound there."""
    if len(local.reads) != 1 or local.reads[0].deferred:
        return None
    use = local.reads[0].node
    chain = editor.ancestors(use)
    same_suite = any(scopes.contains(other, use) for other in editor.block(statement) if other.start > statement.start)
    later = [outer for outer in chain if outer.start > statement.start]
    later = [outer for outer in later if not (isinstance(outer, n.For) and scopes.contains(outer.iterable, use))]
    repeated = any(isinstance(outer, n.For | n.While | n.Comprehension | n.ClassDef) for outer in later)
    return use if same_suite and not (repeated or isinstance(chain[-1], n.Call)) else None


def _name(moves: Moves, node: scopes.Function, local: Variable | None, needs: _Needs, *, replaces_local: bool) -> str:
    editor = moves.editor
    wishes = name_wishes(editor, node) if isinstance(node, n.Lambda) else []
    if local and (len(local.name) > 2 or not wishes):
        if not needs.instance:
            return moves.name_for(local, keep=replaces_local)
        wish = f"_{local.name.lstrip('_')}"
        wishes = [wish, f"{wish}_{snake_case(needs.instance.cls.name.id).removesuffix('_dataset')}"]
    if not needs.instance:
        # Other lambdas' names are left to them, so that all of a file's can be fixed in one pass.
        claims = _CLAIMS.setdefault(editor.program, {}).setdefault(editor.file, {})
        code = layout.tokens(editor.code(node))
        name = editor.fresh_name(*wishes, avoid={name for name, other in claims.items() if other != code})
        claims[name] = code
        return name
    # A subclass or a base class anywhere may have a member of the same name.
    taken = {wish for wish in wishes if is_mentioned(editor.program, wish)}
    while is_mentioned(editor.program, name := editor.fresh_name(*wishes, avoid=taken)):
        editor.introduced.discard(name)
        taken.add(name)
    return name


def _binds_by_position(node: scopes.Function, needs: _Needs) -> bool:
    """Leading values clash with no caller's keyword, and leave a partial with the signature that the function had."""
    return "signature" in needs.interests or any(param.kind == "**" for param in node.params)


def _reference(editor: Editor, node: scopes.Function, name: str, needs: _Needs, at: n.Node | None) -> str:
    """The expression that stands for the function from now on: at a node, or else in its own body."""
    target = f"{needs.instance.name}.{name}" if needs.instance else name
    by_position = _binds_by_position(node, needs)
    arguments = [
        ("" if by_position else f"{param}=") + (value if at else param) for param, value in needs.captured.items()
    ]
    arguments += [f"{param}={value if at else param}" for param, value in needs.defaults.items()]
    if not (arguments or needs.wraps):
        return target
    partial = ensure_import(editor, "functools", "partial", at=node)
    inside = ", ".join([target, *arguments])
    if needs.wraps:
        return f"{needs.wraps}({partial}({inside}))"
    if "name" in needs.interests:
        return f"{ensure_import(editor, 'functools', 'update_wrapper', at=node)}({partial}({inside}), {target})"
    if at is None:
        return f"{partial}({inside})"
    text, style = editor.text, editor.style
    line = _line_length(editor, at)
    fits = line - (at.end - at.start) + len(partial) + len(inside) + 2 <= (
        style.width if layout.begins_line(text, at.start) else 120
    )
    if fits or text[at.end : layout.line_end(text, at.end)].strip(",)] \t"):
        return f"{partial}({inside})"
    if len(layout.indentation(text, at.start) + style.indent + inside) > style.width:
        inside = ",\n".join([target, *arguments]) + ","
    return style.template("$partial(\n    $inside\n)", partial=partial, inside=inside)


def _line_length(editor: Editor, node: n.Node) -> int:
    return layout.line_end(editor.text, node.end) - layout.line_start(editor.text, node.start)


def _definition(moves: Moves, node: scopes.Function, name: str, needs: _Needs) -> str:
    editor = moves.editor
    text, indent = editor.text, layout.indentation(editor.text, node.start)
    if isinstance(node, n.Lambda):
        header, body = lambda_parts(moves, node, name)
        suite = "\n" + layout.reindent("\n".join([*_spaced(needs.prelude), body]), "", editor.style.indent)
    else:
        start, end = header_span(editor, node)
        header = text[start : node.name.start] + name + moves.render(node.name.end, end)
        header, suite = layout.hang(header, indent, ""), _suite(moves, node, end, needs.prelude)
    by_position = _binds_by_position(node, needs) and bool(needs.captured)
    header = rewrite_header(
        header,
        leading=[*([needs.instance.name] if needs.instance else []), *(needs.captured if by_position else [])],
        keywords=[] if by_position else list(needs.captured),
        required=needs.defaults,
        unannotated=needs.unannotated,
        indent=editor.style.indent,
    )
    return header + suite


def _spaced(prelude: list[str]) -> list[str]:
    return [*prelude, ""] if prelude and "import " in prelude[-1] else prelude


def _suite(moves: Moves, node: n.FunctionDef, colon_end: int, prelude: list[str]) -> str:
    """All that follows the header, moved out to the left, with the prelude below the docstring."""
    editor = moves.editor
    text, first = editor.text, node.scope.statements[0]
    end, outer = layout.line_end(text, node.end), layout.indentation(text, node.start)
    if not layout.begins_line(text, first.start):
        lines = [*_spaced(prelude), layout.hang(moves.render(first.start, end), outer, "")]
        return "\n" + layout.reindent("\n".join(lines), "", editor.style.indent)
    cut = layout.line_end(text, first.end if scopes.is_docstring(first) else colon_end)
    inner = layout.indentation(text, first.start)
    added = "".join(f"\n{inner}{line}" if line else "\n" for line in _spaced(prelude))
    return layout.hang(":" + moves.render(colon_end, cut) + added + moves.render(cut, end), outer, "")[1:]


def lambda_parts(moves: Moves, node: n.Lambda, name: str) -> tuple[str, str]:
    """The header of the same function as a `def`, and its body at column zero."""
    text, style = moves.editor.text, moves.editor.style
    opening = node.start + len("lambda")
    colon = layout.closing_colon(text, node.params[-1].end if node.params else opening)
    start = layout.next_token(text, colon + 1)
    comments = re.findall(r"#[^\r\n]*", text[colon:start])
    params, body = moves.render(opening, colon).strip(), moves.render(start, node.end)
    if "#" not in params:
        params = re.sub(r",\s*[\r\n]\s*", ", ", params) if '"""' not in params and "'''" not in params else params
    else:
        params += "\n"

    # Later lines that were aligned with the body stay so. Others keep their place relative to the first line.
    column, indent = start - layout.line_start(text, start), layout.indentation(text, start)
    later = [line for line, in_string in layout.code_lines(body) if not in_string and line.strip()][1:]
    margin = min((line[: len(line) - len(line.lstrip())] for line in later), key=len, default="")
    if breaks_outside_brackets(body):
        body = style.template("(\n    $body\n)", body=layout.hang(body, margin, ""))
    elif len(margin) >= column > len(indent) and "\t" not in margin:
        body = layout.hang(body, " " * column, " " * len("return "))
    elif margin.startswith(indent):
        body = layout.hang(body, indent, "")
    return f"def {name}({params}):", "\n".join([*comments, f"return {body}"])


def _twin(moves: Moves, node: scopes.Function, needs: _Needs) -> str:
    """A private function above that is the same to the letter, as an earlier fix of a copied lambda leaves."""
    editor = moves.editor
    name = editor.written_before(moves.top, lambda it: _definition(moves, node, it, needs) if it[0] == "_" else "")
    return name if name and Variable.seen_from(editor, node, name).is_global else ""
