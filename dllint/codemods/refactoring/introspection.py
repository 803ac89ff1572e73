"""What a program asks of a function besides calling it, or of an instance besides its attributes by name.

What a fix puts in their place must give the same answers.
"""

from __future__ import annotations

from typing import Literal

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.callers import definitions_named, editors_with, mentions_of, relatives
from dllint.codemods.refactoring.expressions import assigned_values, last_name, library_name, variable
from dllint.codemods.refactoring.handlers import builtin_names, first_to_catch, ways_from
from dllint.codemods.refactoring.instances import instances_of
from dllint.codemods.refactoring.members import Use, use_at
from dllint.codemods.refactoring.tracing import Mention, made_at, reads_of, trace, trace_class
from dllint.interpreter.values import Site
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

Interest = Literal["name", "signature", "arguments", "keywords", "copy", "identity", "comparison", "other", "unseen"]

_BY_ATTRIBUTE: dict[str, Interest] = {"__name__": "name", "__doc__": "name"}
_COPYING_HOOKS = ("__getstate__", "__setstate__", "__copy__", "__deepcopy__")
_FUNCTION_TYPES = ("types.FunctionType", "types.LambdaType", "types.MethodType", "functools.partial")
_BY_FUNCTION: dict[str, Interest] = {
    "signature": "signature",
    **dict.fromkeys(
        ("getattr", "hasattr", "setattr", "getfullargspec", "getsource", "isfunction", "ismethod"), "other"
    ),
}


def interests(editor: Editor, function: scopes.Function) -> set[Interest]:
    """A `deepcopy` of what holds it counts too, since that copies a partial's values and not a closure's."""
    if isinstance(function, n.Lambda):
        starts = [Mention(editor, function)]
    elif isinstance(editor.parent(function), n.ClassDef):
        starts = [Mention(*it) for it in mentions_of(editor, function)]
    else:
        starts = reads_of(variable(editor, function.name))
    try:
        mentions = trace(starts)
    except CannotFix:
        return {"unseen"}
    return {it for mention in mentions if (it := _interest(mention, function, is_own_name=mention in starts))}


def _interest(mention: Mention, function: scopes.Function, *, is_own_name: bool) -> Interest | None:
    use, editor, parent = mention.use, mention.editor, mention.use.parent
    called = mention.given_to.rpartition(".")[2]
    if called == "deepcopy":
        return "copy"
    # As in `getattr(f, "__name__")`, `attrgetter("__name__")` and `"{0.__name__}".format(f)`.
    texts = (it.value for it in walk([use.chain[-2]] if called else []) if isinstance(it, n.Constant))
    if any("__name__" in str(text) for text in texts):
        return "name"
    if mention.steps:
        return None
    if use.attribute.startswith("__") or (use.attribute and is_own_name):
        return _BY_ATTRIBUTE.get(use.attribute, "other")
    if isinstance(parent, n.Call):
        return _interest_of_call(mention, parent, function)
    if isinstance(parent, n.Compare) and not use.is_tested:
        return "comparison"
    if called in ("isinstance", "type"):
        return "other" if _asks_for_function(editor, use.statement) else None
    is_in_set = isinstance(parent, n.Sequence | n.Comprehension) and parent.kind == "set"
    is_key = is_in_set or (isinstance(parent, n.Dict) and use.node in parent.keys)
    # On a class, a function becomes a method and a partial does not.
    roots = (it.value for it in scopes.targets(parent) if isinstance(it, n.Attribute) and it is not use.node)
    on_class = any(isinstance(it, n.ClassDef) for root in roots for _, it in definitions_named(editor, last_name(root)))
    return "identity" if is_key else "other" if on_class else _BY_FUNCTION.get(called)


def _asks_for_function(editor: Editor, statement: n.Stmt) -> bool:
    """Whether it mentions a type of function under any name, or the name of a type."""
    parts = list(walk([statement]))
    parts += walk(it for name in parts[:] if isinstance(name, n.Name) for it in assigned_values(editor, name))
    return any(
        library_name(editor, it) in _FUNCTION_TYPES
        or last_name(it) == "__name__"
        or (
            isinstance(it, n.Call)
            and last_name(it) == "type"
            and any(isinstance(given.value, n.Lambda) for given in it.args)
        )
        for it in parts
        if isinstance(it, n.Expr)
    )


def _interest_of_call(mention: Mention, call: n.Call, function: scopes.Function) -> Interest | None:
    """A caller may try arguments that it refuses today, and that a partial or another function would take."""
    keywords = {it.keyword or it.star for it in call.args} - {"", "*"}
    if keywords - {"**", *(it.name for it in function.params)} or (
        "**" in keywords and _may_be_tried(mention.editor, call)
    ):
        return "signature"
    given = [it.star for it in call.args if not it.keyword and it.star != "**"]
    required = sum(it.kind.startswith("positional") and not it.default for it in function.params)
    if "*" in given or len(given) > required or (len(given) < required and not keywords):
        return "arguments"
    return "keywords" if keywords else None


def _may_be_tried(editor: Editor, call: n.Call) -> bool:
    """Whether a handler may catch the `TypeError` of a wrong call. One elsewhere in its file may be a decorator's."""
    handled = (editor.ancestors(it) for it in editor.index.mentions("TypeError"))
    if any(not any(isinstance(it, n.Raise) for it in chain) for chain in handled):
        return True
    return any(first_to_catch(way, builtin_names("TypeError")) for way in ways_from(editor, call))


def lists_attributes(editor: Editor, cls: n.ClassDef) -> bool:
    """Whether an instance may be given to `vars` or `dir`, or asked for its `__dict__`, other than to be copied."""
    listed = {
        (other, subject)
        for word, pattern in (("vars", r"\b{}\("), ("dir", r"\b{}\("), ("getmembers", r"\b{}\("), ("__dict__", r"\.{}"))
        for other in editors_with(editor, word, pattern)
        for it in other.index.mentions(word)
        if (subject := _listed_by(other, use_at(other, it)))
    }
    if not listed:
        return False
    family = [it for _, it in relatives(editor, cls)]
    if any(dotted_name(it) == "self" and set(family).intersection(other.ancestors(it)) for other, it in listed):
        return True
    made = made_at(editor.patch, (it.site for it in instances_of(editor.program, Site(editor.file, cls))))
    try:
        return any((it.editor, it.node) in listed for it in trace_class(editor, cls, made) if not it.steps)
    except CannotFix:
        return True


def _listed_by(editor: Editor, use: Use) -> n.Expr | None:
    """The `x` of `x.__dict__` or `vars(x)`, unless that is only added to."""
    if use.function_name in _COPYING_HOOKS:
        return None
    if isinstance(use.node, n.Attribute) and use.node.attr == "__dict__":
        return None if use.attribute == "update" else use.node.value
    call = use.outer
    if call and isinstance(call.node, n.Call) and call.node.args and library_name(editor, use.node):
        return None if call.attribute == "update" else call.node.args[0].value
    return None
