"""An exception that leaves a worker cannot be rebuilt in the parent."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import exceptions, pickling
from dllint.codemods.exceptions.repairs import accept_one_message, arrives_unnoticed
from dllint.codemods.pickling.findable import make_findable
from dllint.project.hazard import CannotFix, Hazard, Rewrite
from dllint.syntax import nodes as n

HANGS = "so the loader hangs when a worker raises it"
# By flaw: what happens, and the remedy.
WORDING = {
    "local": (f"is defined inside a function, {HANGS}", "define it at module level"),
    "misnamed": (f"is not bound to that name in its module, {HANGS}", "define it with a `class` statement"),
    "arguments": (
        "cannot be built from one message, so the parent gets a RuntimeError in its place",
        "give every other parameter of `__init__` a default",
    ),
    "content": (
        "cannot be built from a string, so the parent gets a RuntimeError in its place",
        "let `__init__` take the finished message",
    ),
    "message": (
        "has a `message` attribute, so the parent gets a TypeError and the message is lost",
        "rename the attribute, or accept `message` as a keyword",
    ),
}


def check(program: Program) -> Iterator[Hazard]:
    for found in exceptions.escaping(program):
        if flaw := exceptions.flaw(found):
            outcome, remedy = WORDING[flaw]
            message, loader = f"`{found.cls.name}` {outcome}", found.loader
            fix = partial(_repair, program, found)
            yield loader.hazard(found.cls.site.span, message, remedy, loader.start_methods, found.route, fix)


def _repair(program: Program, found: exceptions.Escaping) -> Rewrite:
    file, node = found.cls.site
    if nameless := pickling.nameless(found.loader.run, found.cls):
        return make_findable(program, nameless)
    if not isinstance(node, n.ClassDef):
        raise CannotFix("the class has no `class` statement")
    if exceptions.flaw(found) == "content":
        raise CannotFix("its `__init__` takes its one argument apart")
    loaders = [it.loader for it in exceptions.escaping(program) if it.cls.site == found.cls.site]
    stand_in = "TypeError" if exceptions.flaw(found) == "message" else "RuntimeError"
    unnoticed = arrives_unnoticed(program, file, node, loaders, stand_in)
    rewrite = accept_one_message(program, file, node)
    return replace(rewrite, safe=rewrite.safe and unnoticed)
