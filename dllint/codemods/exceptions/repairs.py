"""Repairs to exception classes, so that one raised in a worker arrives in the parent as itself."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, Patch, find_method
from dllint.codemods.edits.signatures import header_span, rewrite_header
from dllint.codemods.exceptions.renaming import Renamer, derive_from_builtin, new_name
from dllint.codemods.refactoring import callers, handlers
from dllint.codemods.refactoring.expressions import library_names
from dllint.codemods.refactoring.tracing import Mention, trace, trace_class
from dllint.interpreter.classes import builtin_exception
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_DISGUISES = ("__qualname__", "__module__", "__name__")
_WHY = "# The loader rebuilds a worker's error from its text alone."
_UNSET = "_UNSET"


def rename_exception(program: Program, file: str, node: n.ClassDef) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(file)
    name, is_derived = new_name(editor, node), derive_from_builtin(editor, node)
    if is_derived:
        _require_same_handlers(editor, node)
    Renamer(editor, node, name, is_derived=is_derived).run()
    return patch.rewrite(f"rename it to `{name}`" + (" and derive it from the builtin" * is_derived), safe=False)


def _require_same_handlers(editor: Editor, node: n.ClassDef) -> None:
    """Once it derives from the builtin, a handler for a base of that one catches it too."""
    before = handlers.class_names(editor, node)
    after = before | handlers.builtin_names(node.name.id)
    in_workers = {it.site.node: loader for loader, work in editor.program.working() for it in work.raised}
    for other, mention in callers.mentions_of(editor, node):
        if not isinstance(statement := other.statement(mention), n.Raise):
            continue
        loaders = [loader for site, loader in in_workers.items() if site in walk([statement])]
        further = [way for loader in loaders for way in handlers.ways_from_loader(editor.patch, loader)]
        for way in (near + far for near in handlers.ways_from(other, statement) for far in further or [[]]):
            if handlers.first_to_catch(way, before) is not handlers.first_to_catch(way, after):
                raise CannotFix("as a kind of the builtin, it would be caught by a handler that lets it pass today")


def arrives_unnoticed(program: Program, file: str, node: n.ClassDef, loaders: Iterable[Loader], stand_in: str) -> bool:
    """Whether the parent does the same once the class arrives as itself, and no longer as the builtin `stand_in`.

    Raises CannotFix where it would escape the handler that the program relies on.
    """
    patch, is_same = Patch(program), True
    editor = patch.edit(file)
    names = handlers.class_names(editor, node)
    for way in (way for loader in loaders for way in handlers.ways_from_loader(patch, loader)):
        before, after = (
            handlers.first_to_catch(way, handlers.builtin_names(stand_in)),
            handlers.first_to_catch(way, names),
        )
        if (
            before
            and before is not after
            and not handlers.first_to_catch(way, names - handlers.builtin_names("Exception"))
        ):
            raise CannotFix(
                f"a handler catches the {stand_in} that arrives in its place, and would miss the class itself"
            )
        is_same &= before is None or (before is after and not handlers.reads_the_error(before))
        is_same &= not (isinstance(after, n.Handler) and _reads_a_field(editor, node, after))
    return is_same


def _reads_a_field(editor: Editor, cls: n.ClassDef, handler: n.Handler) -> bool:
    """Only the text crosses over, so the handler would go on with None where the program stops today."""
    body = set(walk(handler.body))
    try:
        errors = list(trace(it for it in handlers.caught_errors(editor, cls) if it.node in body))
    except CannotFix:
        return True
    uses = (it.use for it in errors if not it.steps)
    return any(it.given_to in ("getattr", "vars") or not hasattr(Exception, it.attribute or "args") for it in uses)


def remove_disguise(program: Program, file: str, statements: Sequence[n.Stmt]) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(file)
    doomed = dict.fromkeys(statements)
    for statement in statements:
        for part in scopes.stored(statement):
            if (part.attr if isinstance(part, n.Attribute) else dotted_name(part)) not in _DISGUISES:
                raise CannotFix("the same statement assigns to something else")
        loop = editor.parent(statement)
        if isinstance(loop, n.For) and not loop.orelse and all(it in statements for it in loop.body):
            del doomed[statement]
            doomed[loop] = None
    for statement in sorted(doomed, key=lambda it: it.start):
        editor.remove(statement, with_comments=True)
    return patch.rewrite("let the class keep its own name", safe=False)


def accept_one_message(program: Program, file: str, node: n.ClassDef) -> Rewrite:
    """torch calls `cls(text)`, or `cls(message=text)` where the class has a truthy attribute `message`."""
    patch = Patch(program)
    editor = patch.edit(file)
    lineage = [it for home, it in callers.ancestry(editor, node) if home is editor]
    if any(find_method(cls, "__new__") for cls in lineage):
        raise CannotFix("it has a `__new__` method")
    by_keyword = any(map(_has_message, lineage))
    owner = next((cls for cls in lineage if find_method(cls, "__init__")), None)
    safe = True
    if any("dataclass" in it for it in library_names(editor, node.decorators)) and owner is not node:
        _default_fields(editor, node, by_keyword=by_keyword)
    elif owner and (constructor := find_method(owner, "__init__")):
        safe = _extend_constructor(editor, lineage, owner, constructor, by_keyword=by_keyword)
    elif by_keyword:
        template = f"""
            def __init__(self, *args, message=None):
                {_WHY}
                super().__init__(*(args if message is None else (message,)))
        """
        attributes = [it for it in node.scope.statements if not isinstance(it, n.FunctionDef)]
        editor.add_method(node, editor.style.template(template), after=attributes[-1] if attributes else None)
    else:
        raise CannotFix("its constructor comes from a class in another module")
    return patch.rewrite(
        "let it be built from one message", safe=safe and not _is_built_on_trial(editor, owner or node)
    )


def _is_built_on_trial(editor: Editor, cls: n.ClassDef) -> bool:
    """Whether a call that its constructor may refuse today has a handler, as `type(error)(text)` often has."""
    constructor = find_method(cls, "__init__")
    required = [it for it in constructor.params[1:] if not it.default and "*" not in it.kind] if constructor else []
    named = [Mention(*it) for each in callers.descendants(editor, cls) for it in callers.mentions_of(*each)]
    try:
        instances = [*trace_class(editor, cls), *trace(handlers.caught_errors(editor, cls))]
        asked = (
            it for it in instances if not it.steps and (it.use.given_to == "type" or it.use.attribute == "__class__")
        )
        types = [Mention(it.editor, node) for it in asked if isinstance(node := it.use.call or it.use.parent, n.Expr)]
        calls = [(it.editor, it.use.parent) for it in trace([*named, *types]) if not it.steps]
    except CannotFix:
        return True
    fields = [it for it in cls.scope.statements if isinstance(it, n.Assign) and it.annotation and not it.value]
    return any(
        handlers.first_to_catch(way, handlers.builtin_names("TypeError"))
        for other, call in calls
        if isinstance(call, n.Call) and sum(not it.star for it in call.args) < len(required or fields)
        for way in handlers.ways_from(other, call)
    )


def _has_message(cls: n.ClassDef) -> bool:
    for statement in cls.scope.statements:
        if isinstance(statement, n.Assign) and scopes.bindings([statement], "message"):
            value = statement.value
            return value is not None and not (isinstance(value, n.Constant) and not value.value)
    return find_method(cls, "message") is not None


def _default_fields(editor: Editor, node: n.ClassDef, *, by_keyword: bool) -> None:
    fields = [it for it in node.scope.statements if isinstance(it, n.Assign) and it.annotation]
    required = [field for field in fields[0 if by_keyword else 1 :] if field.value is None]
    if not required or any(find_method(node, name) for name in ("__post_init__", "__str__")):
        raise CannotFix("its methods need every field of the dataclass")
    for field in required:
        editor.splice(field.end, field.end, " = None")


def _extend_constructor(
    editor: Editor, lineage: list[n.ClassDef], owner: n.ClassDef, constructor: n.FunctionDef, *, by_keyword: bool
) -> bool:
    """Adds a way in for the message. Returns whether every call that worked before keeps to the old way."""
    if not constructor.params or constructor.params[0].kind == "*":
        raise CannotFix("its constructor has no `self`")
    own, *params = constructor.params
    named = [param for param in params if param.kind not in ("*", "**")]
    positional = [param for param in named if param.kind != "keyword"]
    carrier = next((it for it in named if it.name == "message"), None) if by_keyword else next(iter(positional), None)
    required = [param for param in named if param.default is None and param is not carrier]
    text, keywords, safe = carrier.name if carrier else "message", [], True
    defaults = {}
    if required:
        unset = _sentinel(editor, owner)
        first = named.index(required[0])
        defaults = {it.name: unset for it in named[first:] if it.default is None and it in (*required, *positional)}
        test = f"{required[-1].name} is {unset}"
    if carrier is None:
        if "message" in constructor.scope.bound and not by_keyword:
            text = editor.fresh_name("text")
        keywords, defaults[text], test = [text], "None", f"{text} is not None"
        safe = all(param.kind != "**" for param in params)
        if not by_keyword and any(param.kind == "*" for param in params):
            raise CannotFix("its constructor takes `*args`")
    elif not required:
        # It takes one argument already, but expects something other than text.
        test, safe = f"isinstance({text}, str)", False

    start, end = header_span(editor, constructor)
    indent = layout.indentation(editor.text, start)
    header = layout.hang(editor.text[start:end], indent, "")
    if keywords and named and not by_keyword:
        # Its other parameters are keyword-only, and the message comes by position.
        header, keywords = re.sub(rf"(?<=\()(\s*{own.name})\b", rf"\1, {text}=None", header, count=1), []
    header = rewrite_header(header, keywords=keywords, defaults=defaults, keyword_only=by_keyword)
    editor.splice(start, end, layout.hang(header, "", indent))

    direct = all(builtin_exception(dotted_name(base.value)) for base in owner.args)
    lines = [f"super().__init__({text})" if direct else f"Exception.__init__({own.name}, {text})"]
    stored = _stored_attributes(lineage)
    if "message" in stored:
        lines.append(f"{own.name}.message = {text}")
    if blank := [f"{own.name}.{name}" for name in stored if name not in ("message", "args")]:
        lines.append(" = ".join([*blank, "None"]))
    if printer := next(filter(None, (find_method(cls, "__str__") for cls in lineage)), None):
        flag, printed = editor.fresh_name("_from_text"), printer.params[0].name
        lines.append(f"{own.name}.{flag} = True")
        template = f'if getattr({printed}, "{flag}", False):\n    return {printed}.args[0]'
        editor.prepend(printer, editor.style.template(template))
    template = f"if $test:\n    {_WHY}\n    $lines\n    return"
    editor.prepend(constructor, editor.style.template(template, test=test, lines="\n".join(lines)))
    return safe


def _stored_attributes(lineage: list[n.ClassDef]) -> list[str]:
    """What the constructors set, which a handler may read."""
    found: dict[str, None] = {}
    for constructor in filter(None, (find_method(cls, "__init__") for cls in lineage)):
        own = constructor.params[0].name if constructor.params else None
        parts = (part for node in walk(constructor.scope.statements) for part in scopes.stored(node))
        found |= {it.attr: None for it in parts if isinstance(it, n.Attribute) and dotted_name(it.value) == own}
    return list(found)


def _sentinel(editor: Editor, cls: n.ClassDef) -> str:
    """A default that no caller passes, as one may pass None."""
    line = f"{_UNSET} = object()"
    if any(it.end <= cls.start and editor.code(it) == line for it in editor.statements):
        return _UNSET
    name = editor.fresh_name(_UNSET)
    editor.define(f"{name} = object()", cls)
    return name
