"""Keeps pickle's questions away from a `__getattr__` that would mislead it."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.codemods.edits.editor import Patch, find_method
from dllint.interpreter.values import Obj, Site
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

_MESSAGE = "raise `AttributeError` for pickle's hooks"
_REFUSAL = """
    if $name in ("__getstate__", "__setstate__"):
        raise AttributeError($name)
    """
_HOOKS = """
    def __getstate__(self):
        return self.__dict__

    def __setstate__(self, state):
        self.__dict__.update(state)
    """
_METHOD = """
    def __getattr__(self, name):
        $refusal
        return $lookup(self, name)
    """


def refuse_hooks(program: Program, site: Site) -> Rewrite:
    editor, cls = Patch(program).edit(site.file), site.node
    if not isinstance(cls, n.ClassDef):
        raise CannotFix("the class is not made by a `class` statement")
    style = editor.style
    method = find_method(cls, "__getattr__")
    # A generator's body does not run until it is iterated, so it cannot refuse.
    if method and method.scope.yields:
        if find_method(cls, "__getstate__") or "__slots__" in cls.scope.bound or _family_has_state(program, site):
            raise CannotFix("its state may be more than its `__dict__`")
        editor.add_method(cls, style.template(_HOOKS))
        return editor.patch.rewrite("define pickle's hooks", safe=True)
    if method and [it.kind for it in method.params] == ["positional"] * 2:
        editor.prepend(method, style.template(_REFUSAL, name=method.params[1].name))
        return editor.patch.rewrite(_MESSAGE, safe=True)
    for statement in cls.scope.statements:
        if isinstance(statement, n.Assign) and list(map(dotted_name, statement.targets)) == ["__getattr__"]:
            lookup = dotted_name(statement.value) if statement.value else None
            if lookup and "." in lookup and editor.stands_alone(statement):
                code = style.template(_METHOD, refusal=style.template(_REFUSAL, name="name"), lookup=lookup)
                if len(cls.scope.statements) == 1:
                    editor.replace(statement, code)
                else:
                    editor.remove(statement)
                    editor.add_method(cls, code)
                return editor.patch.rewrite(_MESSAGE, safe=True)
    raise CannotFix("`__getattr__` is not an ordinary method")


def _family_has_state(program: Program, site: Site) -> bool:
    """Whether a base or a subclass of what is sent has slots or a `__getstate__`, which the new hooks would miss."""
    classes = (it.atom.cls for it in program.pickled() if isinstance(it.atom, Obj) and it.atom.cls)
    related = (cls for cls in classes if any(it.site == site for it in cls.order))
    return any(cls.find("__getstate__") or cls.find("__slots__") for cls in related)
