"""What a program asks of a function besides calling it, which a moved function or a `partial` must still answer."""

from __future__ import annotations

from typing import Literal

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.expressions import variable
from dllint.codemods.refactoring.tracing import Mention, reads_of, trace
from dllint.syntax import nodes as n

Interest = Literal["name", "signature", "copy", "other"]

_BY_ATTRIBUTE: dict[str, Interest] = {"__name__": "name", "__doc__": "name"}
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
    found: set[Interest] = set()
    for mention in trace(starts):
        use = mention.use
        called = use.given_to.rpartition(".")[2]
        if called == "deepcopy":
            found.add("copy")
        elif mention.steps:
            continue
        elif use.attribute.startswith("__") or (use.attribute and mention in starts):
            found.add(_BY_ATTRIBUTE.get(use.attribute, "other"))
        elif called in ("getattr", "hasattr") and any(it in mention.editor.code(use.chain[-2]) for it in _BY_ATTRIBUTE):
            found.add("name")
        elif called in _BY_FUNCTION:
            found.add(_BY_FUNCTION[called])
        elif called in ("isinstance", "type") and _tests_for_function(
            mention.editor.code(mention.editor.statement(use.node))
        ):
            found.add("other")
    return found


def _tests_for_function(code: str) -> bool:
    return any(word in code for word in ("FunctionType", "LambdaType", "MethodType", "partial"))
