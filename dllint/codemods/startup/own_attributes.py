"""Has a method read an attribute of its instance in place of a script's variable that holds the same object."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.analysis.queries.main_names import MainOnly
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Patch
from dllint.codemods.refactoring.instances import instance_parameter
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import Access, Function, ModuleValue, Obj, objects
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n

_NO_ATTRIBUTE = "what reads it does not hold it too"


def read_from_instance(program: Program, found: MainOnly) -> Rewrite:
    editor = Patch(program).edit(found.site.file)
    variable, attributes = Variable(editor, editor.module, found.name), dict[n.Node, str]()
    if variable.definition is not found.site.node:
        raise CannotFix(_NO_ATTRIBUTE)
    for loader, work in program.working():
        for read in work.reads:
            if isinstance(read.holder, ModuleValue) and (read.holder.file, read.key) == (editor.file, found.name):
                call = read.path.within("call")
                if not (call and call.function):
                    raise CannotFix(_NO_ATTRIBUTE)
                attribute = _attribute(loader, call.function, read)
                if attributes.setdefault(call.function.node, attribute) != attribute:
                    raise CannotFix(_NO_ATTRIBUTE)
    if not attributes:
        raise CannotFix(_NO_ATTRIBUTE)
    for method, attribute in attributes.items():
        for use in (it for it in variable.reads if scopes.contains(method, it.node)):
            editor.replace(use.node, attribute)
    return editor.patch.rewrite(f"read `{min(attributes.values())}`, which holds the same object", safe=False)


def _attribute(loader: Loader, method: Function, read: Access) -> str:
    """As the method would spell it. Each instance that workers get has it, set once."""
    instances = objects(tuple(sent.atom for sent in loader.sent if sent.pickled), "instance")
    instances = [it for it in instances if it.cls and method.owner in it.cls.order]
    receiver = instance_parameter(method.node) if isinstance(method.node, n.FunctionDef) else None
    if receiver and instances and len(objects(read.value)) == len(read.value) == 1:
        for name in instances[0].fields:
            if isinstance(name, str) and all(_always_holds(it, name, read) for it in instances):
                return f"{receiver}.{name}"
    raise CannotFix(_NO_ATTRIBUTE)


def _always_holds(instance: Obj, name: str, read: Access) -> bool:
    return instance.fields.get(name) == read.value and len(instance.writes.get(name, ())) == 1
