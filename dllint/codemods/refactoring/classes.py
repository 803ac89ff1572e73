"""Moves a nested class to module level. What its methods captured is passed to the constructor instead."""

from __future__ import annotations

import re
from collections.abc import Collection

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, find_method
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.edits.signatures import header_span, rewrite_header
from dllint.codemods.refactoring.callers import ancestry, is_conditional, runs_once
from dllint.codemods.refactoring.expressions import called_name, calls_in, is_literally, last_name, words_in
from dllint.codemods.refactoring.fixed_attributes import stores_of
from dllint.codemods.refactoring.instances import instance_parameter, instances_of
from dllint.codemods.refactoring.introspection import lists_attributes
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.moves import Moves
from dllint.codemods.refactoring.scripts import Script
from dllint.codemods.refactoring.search import files_with, is_mentioned
from dllint.codemods.refactoring.tracing import Mention, reads_of, trace, trace_class
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Site, objects
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# Bases whose constructor takes nothing, and which give an instance no attributes.
_PLAIN_BASES = frozenset({"object", "Dataset", "IterableDataset", "ABC", "Generic"})
_FILLED_FIRST = frozenset({"dict", "OrderedDict", "defaultdict", "list", "deque"})
_NAMES = ("__name__", "__qualname__")
_PLAIN_KINDS = ("number", "float", "str", "list", "tuple", "dict", "option", "namespace")
_CLASS_TESTS = ("isinstance", "issubclass")
_PLAIN_DECORATORS = frozenset("dataclass total_ordering property staticmethod classmethod field no_grad".split())


def lift_class(moves: Moves, node: n.ClassDef) -> None:
    editor = moves.editor
    local = Variable.seen_from(editor, node, node.name.id)
    moves.begin(node)
    moves.leaving.append(node)
    if any(isinstance(user, n.Attribute) and use_at(editor, user).is_stored for user in moves.users(local)):
        raise CannotFix("its class attributes are set at run time, and workers would not see them")
    for part in scopes.header(node):
        moves.make_evaluable(part, node)
    body = [use for use in scopes.escaping(node) if not use.deferred]
    captured: dict[str, list[n.Node]] = {}
    for variable, reads in moves.captured_by(node):
        if local.definition and (variable.owner, variable.name) == (local.owner, local.name):
            continue
        if variable.is_imported or any(use.name == variable.name for use in body):
            moves.make_available(variable, node)
        elif not moves.take_along(variable, node):
            captured[variable.name] = reads
            moves.note_sent(reads)
            for call in _constructions(moves, node, local, variable.name):
                if Variable.seen_from(editor, call, variable.name).owner is not variable.owner:
                    raise CannotFix(f"it reads `{variable.name}`, which means something else where the class is used")
                moves.safe &= moves.is_settled(variable, call)
    for use in body:
        moves.make_available(Variable.seen_from(editor, node, use.name), node)
    _check_made_at_import(moves, node)

    if not runs_once(editor, node):
        # The classes that are made here become one.
        uses = (it.use for it in trace(reads_of(local)) if not it.steps and not scopes.contains(node, it.node))
        moves.safe &= not any(isinstance(it.parent, n.Compare) or it.given_to in _CLASS_TESTS for it in uses)

    name = moves.name_for(local, keep=True)
    # A dataclass's repr names the functions around it too.
    is_qualified = "dataclass" in map(last_name, node.decorators) or "__qualname__" in words_in([node])
    is_renamed = name != local.name or (is_qualified and not local.is_global)
    moves.safe &= not (is_renamed and _shows_its_name(editor, node, local))
    # It will be among its base's subclasses from the start.
    moves.safe &= not (node.args and is_mentioned(editor.program, "__subclasses__"))
    if captured:
        # A deep copy of an instance will take these values along, where a closure went on sharing them.
        moves.safe &= not any(it.given_to.endswith("deepcopy") for it in trace_class(editor, node))
        moves.safe &= not (lists_attributes(editor, node) or _may_gain_weights(editor, node, captured))
        _pass_to_constructor(moves, node, local, captured)
    moves.substitute(node.name, name)
    for use in (it for it in local.reads if not local.definition and scopes.contains(node, it.node)):
        moves.substitute(use.node, name)
    moves.vacate(node, local, name)
    moves.add(lambda: _dedented(moves, node), node)


def _shows_its_name(editor: Editor, node: n.ClassDef, local: Variable) -> bool:
    """In a private attribute, in the repr that a library gives it, or to code that asks."""
    attributes = {it.attr for it in walk([node]) if isinstance(it, n.Attribute)}
    if any(it in _NAMES or (it.startswith("__") and not it.endswith("__")) for it in attributes):
        return True
    uses = (it.use for it in (*trace_class(editor, node), *trace(reads_of(local))) if not it.steps)
    return any(
        it.given_to in ("type", "repr", "str", "print")
        or it.attribute in ("__class__", *_NAMES)
        or isinstance(it.parent, n.FString)
        for it in uses
    )


def _may_gain_weights(editor: Editor, node: n.ClassDef, captured: Collection[str]) -> bool:
    """A model takes a layer or a parameter that it is assigned for its own, to be trained and saved with it."""
    made = (base for it in instances_of(editor.program, Site(editor.file, node)) if it.cls for base in it.cls.order)
    for cls in {it for it in made if it.site.node is node}:
        if not all(it.startswith("torch.utils.data") for it in cls.outside_bases):
            values = [cls.frame.fields.get(name, ()) for name in captured]
            if not all(it and len(objects(it)) == len(objects(it, *_PLAIN_KINDS)) for it in values):
                return True
    return False


def lift_type(moves: Moves, statement: n.Assign) -> None:
    """Moves `Name = namedtuple(...)` and its like."""
    editor, call, target = moves.editor, statement.value, statement.targets[0]
    if not isinstance(target, n.Name) or not isinstance(call, n.Call) or len(statement.targets) > 1:
        raise CannotFix("the class is not given a name of its own")
    local = Variable.seen_from(editor, statement, target.id)
    moves.begin(statement)
    moves.leaving.append(call)
    moves.make_evaluable(call, statement)
    name = moves.name_for(local, keep=True)
    given = call.args[0].value
    if not is_literally(given, name):
        moves.substitute(given, editor.style.string(name))
        # It shows in the repr.
        moves.safe = False
    moves.vacate(statement, local, name)
    moves.add_assignment(name, call, statement)


def is_exception(node: n.ClassDef) -> bool:
    return any(re.search("(Error|Exception|Warning)$", last_name(base.value)) for base in node.args)


def _dedented(moves: Moves, node: n.ClassDef) -> str:
    text = moves.editor.text
    code = moves.render(node.start, layout.line_end(text, node.end))
    return layout.hang(code, layout.indentation(text, node.start), "")


def _check_made_at_import(moves: Moves, node: n.ClassDef) -> None:
    """Its body and its decorators will run once, before all that the code around it did first."""
    (step,) = Script(moves.editor, [node]).steps
    evaluated = [it for statement in node.scope.statements for it in scopes.evaluated(statement)]
    does_work = any(last_name(it) not in _PLAIN_DECORATORS for it in calls_in(evaluated, into_definitions=False))
    if does_work and not step.effects.is_pure:
        raise CannotFix("its body does work that would then be done at import, before what it may depend on")
    if read := moves.reads_state(evaluated):
        raise CannotFix(f"its body reads `{moves.editor.code(read)}`, which may be set before the class is made")
    # A module may lack a base that is named only under a test, or be given another by then.
    is_chosen = is_conditional(moves.editor, node) or n.Try in map(type, moves.editor.ancestors(node))
    dotted = {it.value.attr for it in node.args if isinstance(it.value, n.Attribute)} - {*_PLAIN_BASES, "Module"}
    moves.safe &= not any(is_chosen or stores_of(moves.editor, it) for it in dotted)
    bases = [it for _, it in ancestry(moves.editor, node)]
    moves.safe &= not any(
        "__init_subclass__" in it.scope.bound or any(base.keyword for base in it.args) for it in bases
    )
    parts = list(walk(node.scope.statements, into_definitions=False))
    lists = (it for it in parts if isinstance(it, n.Sequence) and it.kind != "tuple")
    has_state = does_work or any(lists) or any(isinstance(it, n.Dict | n.Comprehension) for it in parts)
    for name in node.scope.bound:
        mentions = [
            Mention(moves.editor, it) for it in moves.editor.index.mentions(name) if isinstance(it, n.Attribute)
        ]
        own = [it for it in mentions if scopes.contains(node, it.node)]
        on_name = [it for it in mentions if dotted_name(it.node) == f"{node.name.id}.{name}"]
        on_class = any(it.use.is_stored and dotted_name(it.node) != f"self.{name}" for it in own)
        if on_class or (has_state and any(it.changes_it for it in (*own, *on_name))):
            if not runs_once(moves.editor, node):
                raise CannotFix(f"each class that is made has its own `{name}`, and they would come to share one")
            moves.safe = False
    moves.safe &= not has_state and all(last_name(it) in _PLAIN_DECORATORS for it in node.decorators)


def _constructions(moves: Moves, node: n.ClassDef, local: Variable, captured: str) -> list[n.Node]:
    """Every call of the class, and each mention that hands it to a caller. Nothing else may make an instance."""
    editor, calls = moves.editor, list[n.Node]()
    refusal = CannotFix(f"its methods read `{captured}`, and it is not certain where instances are made")
    callees = (it.func for it in calls_in([node]))
    makes_its_own = any(last_name(it) in ("cls", "__class__") or called_name(it) == "type" for it in callees)
    makes_its_own |= not words_in([node]).isdisjoint(("__new__", "__slots__", "__reduce__", "__reduce_ex__"))
    if makes_its_own or is_exception(node) or node.decorators or not local.definition:
        raise refusal
    for use in local.reads:
        *_, outer, parent = editor.ancestors(use.node)
        if isinstance(parent, n.Call) and not use.deferred:
            calls.append(parent)
        elif isinstance(parent, n.Return) and not use.deferred and _result_is_only_called(editor, local.owner):
            calls.append(use.node)
        elif not (isinstance(outer, n.Call) and dotted_name(outer.func) in ("super", "isinstance")):
            raise refusal
    return calls


def _result_is_only_called(editor: Editor, factory: scopes.Owner) -> bool:
    """Whether a `partial` would serve the function's callers as well as a class does."""
    if not isinstance(factory, n.FunctionDef) or factory not in editor.statements or factory.decorators:
        return False

    def is_private(variable: Variable) -> bool:
        return not variable.is_global or set(files_with(editor.program, variable.name)) == {editor.file}

    def is_called(node: n.Node) -> bool:
        parent = editor.parent(node)
        return isinstance(parent, n.Call) and parent.func is node

    function = Variable(editor, editor.module, factory.name.id)
    for use in function.reads:
        *_, holder, call = editor.ancestors(use.node)
        results = [call]
        if isinstance(holder, n.Assign) and len(holder.targets) == 1 and isinstance(holder.targets[0], n.Name):
            variable = Variable.seen_from(editor, holder, holder.targets[0].id)
            if is_private(variable) and not isinstance(variable.owner, n.ClassDef):
                results = [read.node for read in variable.reads]
        if not all(map(is_called, [use.node, *results])):
            return False
    return bool(function.reads) and is_private(function)


def _pass_to_constructor(moves: Moves, node: n.ClassDef, local: Variable, captured: dict[str, list[n.Node]]) -> None:
    editor, style = moves.editor, moves.editor.style
    constructor = find_method(node, "__init__")
    bases = {last_name(base.value) for base in node.args}
    if bases & _FILLED_FIRST and not node.scope.bound.isdisjoint(("__setitem__", "append", "extend")):
        raise CannotFix(f"its methods read `{next(iter(captured))}`, and pickle adds the items before it sets that")
    members = {part.attr for part in walk([node]) if isinstance(part, n.Attribute)} | node.scope.bound
    in_constructor = (
        constructor.scope.bound
        if constructor
        else frozenset({"self", "args", "kwargs"} if bases - _PLAIN_BASES else {"self"})
    )
    own = (constructor and instance_parameter(constructor)) or "self"

    parameters, settings = {}, []
    for name, reads in captured.items():
        parameters[name] = parameter = name if name not in in_constructor else editor.fresh_name(f"outer_{name}")
        attribute = f"_{parameter.lstrip('_')}"
        while attribute in members or stores_of(editor, attribute):
            attribute += "_"
        members.add(attribute)
        later = [read for read in reads if not (constructor and _in_body(constructor, read))]
        for read in later:
            moves.substitute(read, f"{_instance_at(editor, node, read, name)}.{attribute}")
        if later:
            settings.append(f"{own}.{attribute} = {parameter}")

    if constructor:
        _extend_constructor(moves, constructor, list(parameters.values()), settings, is_module="Module" in bases)
    else:
        names, lines = ", ".join(parameters.values()), "\n".join(settings)
        if bases <= _PLAIN_BASES:
            template = "def __init__(self, $names):\n    $lines"
        elif bases == {"Module"}:
            template = "def __init__(self, $names):\n    super().__init__()\n    $lines"
        elif bases & {"NamedTuple", "tuple", "Enum", "Module", "int", "str"}:
            raise CannotFix(f"its methods read `{next(iter(captured))}`, and its base decides what instances hold")
        else:
            template = "def __init__(self, *args, $names, **kwargs):\n    $lines\n    super().__init__(*args, **kwargs)"
        first = next(statement for statement in node.scope.statements if isinstance(statement, n.FunctionDef))
        code = style.template(template, names=names, lines=lines)
        start = editor.lines(first)[0]
        moves.splice(start, start, layout.reindent(code, "", layout.indentation(editor.text, first.start)) + "\n\n")

    arguments = ", ".join(f"{parameter}={name}" for name, parameter in parameters.items())
    for call in _constructions(moves, node, local, next(iter(captured))):
        if not isinstance(call, n.Call):
            moves.splice(call.start, call.start, ensure_import(editor, "functools", "partial", at=node) + "(")
            moves.splice(call.end, call.end, f", {arguments})")
        elif not call.args:
            moves.splice(call.end - 1, call.end - 1, arguments)
        elif editor.is_bare((last := call.args[-1]).value):
            moves.splice(last.start, last.start, "(")
            moves.splice(last.end, last.end, f"), {arguments}")
        else:
            moves.splice(last.end, last.end, f", {arguments}")


def _in_body(method: n.FunctionDef, node: n.Node) -> bool:
    return method.scope.statements[0].start <= node.start < method.end


def _instance_at(editor: Editor, cls: n.ClassDef, read: n.Node, name: str) -> str:
    for method in cls.scope.statements:
        if isinstance(method, n.FunctionDef) and _in_body(method, read) and (own := instance_parameter(method)):
            variable = Variable.seen_from(editor, read, own)
            if variable.owner is method and not variable.bindings:
                return own
    raise CannotFix(f"it reads `{name}` where there is no instance to keep it")


def _extend_constructor(
    moves: Moves, constructor: n.FunctionDef, parameters: list[str], settings: list[str], *, is_module: bool
) -> None:
    editor, statements = moves.editor, constructor.scope.statements
    text = editor.text
    if not layout.begins_line(text, statements[0].start):
        raise CannotFix("its constructor is written on one line")
    start, end = header_span(editor, constructor)
    indent = layout.indentation(text, start)
    header = rewrite_header(layout.hang(moves.render(start, end), indent, ""), keywords=parameters)
    moves.splice(start, end, layout.hang(header, "", indent))
    after = statements[0].end if scopes.is_docstring(statements[0]) else end
    if is_module:
        # A torch module takes no submodule before its own constructor has run.
        after = next((it.end for it in statements if "__init__" in map(called_name, calls_in([it]))), after)
    inner, at = layout.indentation(text, statements[0].start), layout.line_end(text, after)
    moves.splice(at, at, "".join(f"\n{inner}{line}" for line in settings))
