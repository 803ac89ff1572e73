"""Workers are sent, or send back, a class or function that pickle cannot find by its name."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, replies
from dllint.codemods.pickling.findable import make_findable
from dllint.codemods.pickling.hook_lookups import refuse_hooks
from dllint.project.hazard import Hazard, declined
from dllint.registry import Ordering
from dllint.simulation import sending

# By flaw: the cause, and the remedy.
WORDING = {
    "local": ("is defined inside a function", "move it to module level, and pass in the values that it captures"),
    "unwrapped": ("replaces a function without taking its name", "decorate it with functools.wraps"),
    "misnamed": ("is not bound to that name in its module", "give the type the name of the variable that holds it"),
    "rebound": ("loses its name to a later definition or assignment", "give the two different names"),
    "discarded": ("loses its name to a decorator that returns None", "let the decorator return what it is given"),
    "private": ("is a private method, whose name is mangled", "give it one leading underscore"),
    "unimportable": ("is in a module that is loaded under a name which no import finds", "import its module by name"),
    "attached": ("is bound to an object whose class lacks it", "keep `functools.partial(function, instance)` instead"),
}
ARGUMENTS_LOST = "the instance may not have kept its arguments"
ORDERING = Ordering(hidden_by=("DLL1", "DLL2", "DLL701"))


def check(program: Program) -> Iterator[Hazard]:
    for sent in program.pickled():
        if found := pickling.nameless(sent.loader.run, sent.atom):
            cause, remedy = WORDING[found.flaw]
            message = (
                f"`{found.definition.name}` {cause}, so it cannot be pickled and the loader's workers fail to start"
            )
            yield sending.hazard(
                sent, found.definition.site.span, message, remedy, partial(make_findable, program, found)
            )
    for sent in replies.returned(program):
        if found := pickling.nameless(sent.loader.run, sent.atom):
            cause, remedy = WORDING[found.flaw]
            message = f"`{found.definition.name}` {cause}, so it cannot be pickled: {replies.OUTCOME}"
            yield replies.hazard(sent, found.definition.site, message, remedy, partial(make_findable, program, found))
    for sent, cls, method, what in pickling.trapped(program):
        message = f"`{cls.name}.{method}` {what.description}, so the loader's workers fail to start"
        fix = partial(refuse_hooks, program, cls.site) if method == "__getattr__" else declined(ARGUMENTS_LOST)
        yield pickling.limited(sending.hazard(sent, cls.site.span, message, what.remedy, fix), sent, what)
