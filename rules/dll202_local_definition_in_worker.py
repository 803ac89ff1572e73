"""Workers are sent a class or function that pickle cannot find by its name."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling
from dllint.codemods.pickling.findable import make_findable
from dllint.project.hazard import Hazard
from dllint.registry import Ordering
from dllint.simulation import sending

# By flaw: the cause, and the remedy.
WORDING = {
    "local": ("is defined inside a function", "move it to module level, and pass in the values that it captures"),
    "unwrapped": ("replaces a function without taking its name", "decorate it with functools.wraps"),
    "misnamed": ("is not bound to that name in its module", "give the type the name of the variable that holds it"),
    "rebound": ("loses its name to a later definition or assignment", "give the two different names"),
    "private": ("is a private method, whose name is mangled", "give it one leading underscore"),
    "attached": ("is bound to an object whose class lacks it", "keep `functools.partial(function, instance)` instead"),
}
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
