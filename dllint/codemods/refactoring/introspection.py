"""What a program asks of a function besides calling it, which a moved function or a `partial` must still answer."""

from __future__ import annotations

import re
from typing import Literal

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.callers import definitions_named
from dllint.codemods.refactoring.expressions import last_name, variable
from dllint.codemods.refactoring.tracing import Mention, reads_of, trace
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

Interest = Literal["name", "signature", "arguments", "keywords", "copy", "identity", "other", "unseen"]

_BY_ATTRIBUTE: dict[str, Interest] = {"__name__": "name", "__doc__": "name"}
_FUNCTION_TYPES = re.compile("FunctionType|LambdaType|MethodType|partial|__name__")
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
    else:
        starts = reads_of(editor, variable(editor, function.name))
    try:
        mentions = trace(starts)
    except CannotFix:
        return {"unseen"}
    return {it for mention in mentions if (it := _interest(mention, function, is_own_name=mention in starts))}


def _interest(mention: Mention, function: scopes.Function, *, is_own_name: bool) -> Interest | None:
    use, editor, parent = mention.use, mention.editor, mention.use.parent
    called = use.given_to.rpartition(".")[2]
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
    if called in ("isinstance", "type"):
        return "other" if _FUNCTION_TYPES.search(editor.code(use.statement)) else None
    is_in_set = isinstance(parent, n.Sequence | n.Comprehension) and parent.kind == "set"
    is_key = is_in_set or (isinstance(parent, n.Dict) and use.node in parent.keys)
    # On a class, a function becomes a method and a partial does not.
    roots = (it.value for it in scopes.targets(parent) if isinstance(it, n.Attribute) and it is not use.node)
    on_class = any(isinstance(it, n.ClassDef) for root in roots for _, it in definitions_named(editor, last_name(root)))
    return "identity" if is_key else "other" if on_class else _BY_FUNCTION.get(called)


def _interest_of_call(mention: Mention, call: n.Call, function: scopes.Function) -> Interest | None:
    """A caller may try arguments that it refuses today, and that a partial or another function would take."""
    keywords = {it.keyword or it.star for it in call.args} - {"", "*"}
    may_be_tried = any(isinstance(it, n.Try) for it in mention.use.chain) or "TypeError" in mention.editor.text
    if keywords - {"**", *(it.name for it in function.params)} or ("**" in keywords and may_be_tried):
        return "signature"
    given = [it.star for it in call.args if not it.keyword and it.star != "**"]
    required = sum(it.kind.startswith("positional") and not it.default for it in function.params)
    if "*" in given or len(given) > required or (len(given) < required and not keywords):
        return "arguments"
    return "keywords" if keywords else None
