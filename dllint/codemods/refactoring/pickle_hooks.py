"""Adds to a class's `__getstate__` and `__setstate__`, or writes them."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from dllint.codemods.edits.editor import Patch, find_method
from dllint.codemods.refactoring.callers import spellings
from dllint.codemods.refactoring.expressions import called_name, library_name
from dllint.codemods.refactoring.members import Member
from dllint.codemods.refactoring.search import editors_of, files_with
from dllint.codemods.refactoring.tracing import is_given_to
from dllint.codemods.refactoring.variables import Variable
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

_COPY = '''
    def __copy__(self):
        """A shallow copy keeps what `__getstate__` leaves out."""
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update($state)
        return duplicate
    '''


def change_state(member: Member, changes: Mapping[str, str | None]) -> None:
    """Pickles each of these attributes as the value of some code, or for None leaves it out."""
    editor, style = member.editor, member.editor.style

    def lines(state: str, wanted: Mapping[str, str | None] = changes) -> str:
        cleared = [f"{state}[{style.string(key)}]" for key, code in wanted.items() if code == "None"]
        others = [
            f"{state}.pop({style.string(key)}, None)" if code is None else f"{state}[{style.string(key)}] = {code}"
            for key, code in wanted.items()
            if code != "None"
        ]
        return "\n".join([" = ".join([*cleared, "None"])] * bool(cleared) + others)

    if member.holder.cls and member.holder.cls.find("__reduce__"):
        raise CannotFix("its `__reduce__` decides what is pickled")
    _keep_shallow_copies(member, changes)
    hook = _own(member, "__getstate__")
    if hook is None:
        start = "dict(super().__getstate__())" if _inherits(member, "__getstate__") else "self.__dict__.copy()"
        template = "def __getstate__(self):\n    state = $start\n    $lines\n    return state"
        editor.add_method(member.cls, style.template(template, start=start, lines=lines("state")))
        return
    editor.introduced.add(f"{member.cls.name.id}.__getstate__")
    for node in walk(hook.scope.statements, into_definitions=False):
        if not isinstance(node, n.Return) or node.value is None:
            continue
        if isinstance(node.value, n.Sequence):
            raise CannotFix("its `__getstate__` does not return a dict")
        if isinstance(node.value, n.Name):
            made = Variable(editor, hook, node.value.id).statements
            if all(isinstance(it, n.Assign) and _is_new_dict(it.value) for it in made):
                block = editor.block(node)
                written = {editor.code(it) for it in block[: block.index(node)]}
                left = {key: it for key, it in changes.items() if lines(node.value.id, {key: it}) not in written}
                editor.insert_before(node, lines(node.value.id, left or changes))
                continue
        # What it returns may be the live `__dict__`.
        name = (
            node.value.id if isinstance(node.value, n.Name) else "pickled" if "state" in hook.scope.bound else "state"
        )
        editor.replace(node, f"{name} = dict({editor.code(node.value)})\n{lines(name)}\nreturn {name}")


def _is_new_dict(value: n.Expr | None) -> bool:
    return isinstance(value, n.Dict | n.Comprehension) or called_name(value) in ("copy", "deepcopy", "dict")


def _keep_shallow_copies(member: Member, keys: Collection[str]) -> None:
    """`copy.copy` goes through the pickle hooks too, unless the class says how it is copied."""
    editor, hooks = member.editor, {method.name.id for method in member.methods}
    if "__copy__" in hooks or not (_may_copy(member.patch) and is_given_to(member.patch, member.holder, ["copy"])):
        return
    state = "self.__dict__"
    if "__getstate__" in hooks:
        if "__setstate__" in hooks:
            raise CannotFix("it is given to `copy.copy`, which goes through its pickle hooks too")
        state = ", ".join(["self.__getstate__()", *(f"{key}=self.{key}" for key in keys)])
    editor.add_method(member.cls, editor.style.template(_COPY, state=state))


def _may_copy(patch: Patch) -> bool:
    """Whether the project or a library calls `copy.copy`, and not only the likes of `shutil.copy`."""
    if any(it.name == "copy.copy" for run in patch.program.runs for it in run.seen("copy")):
        return True
    editors = editors_of(patch, files_with(patch.program, "copy", r"\b(?:import|from)\s[\w\s,.(\\]*\b{}\b"))
    names = ((editor, name) for editor in editors for name in spellings(editor, "copy"))
    return any(library_name(editor, it) == "copy.copy" for editor, name in names for it in editor.index.mentions(name))


def after_unpickling(member: Member, code: str) -> None:
    editor = member.editor
    if hook := _own(member, "__setstate__"):
        editor.introduced.add(f"{member.cls.name.id}.__setstate__")
        editor.append(hook, code)
        return
    inherits = _inherits(member, "__setstate__") or _is_torch_module(member)
    start = "super().__setstate__(state)" if inherits else "self.__dict__.update(state)"
    method = editor.style.template("def __setstate__(self, state):\n    $start\n    $code", start=start, code=code)
    editor.add_method(member.cls, method, find_method(member.cls, "__getstate__"))


def _own(member: Member, name: str) -> n.FunctionDef | None:
    hook = find_method(member.cls, name)
    if hook is not None and [param.name for param in hook.params[:1]] != ["self"]:
        raise CannotFix(f"its `{name}` does not call the instance `self`")
    return hook


def _inherits(member: Member, name: str) -> bool:
    classes = [node for _, node in member.lineage if isinstance(node, n.ClassDef)]
    return any(name in cls.scope.bound for cls in classes[classes.index(member.cls) + 1 :])


def _is_torch_module(member: Member) -> bool:
    bases = member.holder.cls.outside_bases if member.holder.cls else ()
    return bool(member.cls.args) and any(base.startswith("torch.nn.") for base in bases)
