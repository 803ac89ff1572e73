"""The steps that set something for the whole process, outside the script's own variables."""

from __future__ import annotations

import re

from dllint.codemods.edits.editor import Editor, remembered
from dllint.codemods.refactoring.callers import callees
from dllint.codemods.refactoring.expressions import called_name, calls_in, library_name, receiver, root_name, variable
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.interpreter.values import objects
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name

# Settings of one process that workers should have too, though they change no result.
_PREFERENCES = re.compile(
    r"sys\.path\..*|site\.addsitedir|matplotlib\.(use|pyplot\.switch_backend)"
    r"|.*\.(set_sharing_strategy|setNumThreads|setUseOpenCL)"
)
# Workers are handed these by the parent, or have no use for them.
_FOR_PARENT = ("os.environ", "sys.path", "sys.std", "torch.backends", "matplotlib", "wandb", "mlflow", "tqdm")
_MOST_CALLS_DEEP = 2


def is_preference(step: Step) -> bool:
    return step.own.calls_any(_PREFERENCES)


def sets_environment(step: Step) -> bool:
    return "os.environ" in step.effects.patches


def patched_libraries(step: Step) -> set[str]:
    """As `ImageFile.LOAD_TRUNCATED_IMAGES = True` patches one, also in a function that the step calls."""
    return {it.partition(".")[0] for it in step.effects.patches if not it.startswith(_FOR_PARENT)}


def binds_by_name(script: Script, step: Step) -> bool:
    """As `globals().update(values)` and `exec(text)` do, which may set any variable that workers read."""
    calls = [it for it in calls_in(step.statements, into_definitions=False) if not it.args]
    tables = (_set_by_name(script.editor, it) for it in calls)
    return "exec" in step.own.calls or any(called_name(it) in ("globals", "locals") for it in tables)


def changes_import(script: Script, step: Step) -> bool:
    """Whether it changes something imported, such as the config that another module shares with workers."""
    changed = {
        root for root, _ in step.own.changes if not script.imported.get(root, "os.environ").startswith(_FOR_PARENT)
    }
    if changed and "setattr" in step.own.calls:
        return True
    own = {root for root in changed if not script.is_library(root)}
    if step.own.shared or any(step.assigns_to(root) for root in own) or changes_what_workers_read(script, step):
        return True
    for call in calls_in(step.statements, into_definitions=False):
        if any(it.keyword == "namespace" and (root := root_name(it.value)) and root.id in own for it in call.args):
            return True
        is_shared = (root := root_name(receiver(call))) is not None and root.id in own
        if _sets_by_name(script.editor, call, script.editor, is_shared=is_shared):
            return True
    return False


def changes_what_workers_read(script: Script, step: Step) -> bool:
    """Of the objects in other modules, those that the analysis cannot look into leave no fact when they change."""
    return any(objects(script.worker_values.get(name, ()), "unknown") for name in step.effects.shared)


def _sets_by_name(editor: Editor, call: n.Call, script: Editor, *, is_shared: bool, depth: int = 0) -> bool:
    """Whether it sets attributes by computed names in a module, or on a receiver that is shared with another."""
    if depth == _MOST_CALLS_DEEP or (_is_method(editor, call) and not is_shared):
        return False
    return any(_body_sets_by_name(home, function, script, is_shared, depth) for home, function in callees(editor, call))


@remembered
def _body_sets_by_name(home: Editor, function: n.Node, script: Editor, is_shared: bool, depth: int) -> bool:
    for inner in calls_in([function]):
        root = root_name(_set_by_name(home, inner))
        if root is None:
            on_self = is_shared and dotted_name(receiver(inner) or inner) == "self"
            found = _sets_by_name(home, inner, script, is_shared=on_self, depth=depth + 1)
        elif root.id in ("self", "globals", "locals"):
            found = root.id == "globals" or (root.id == "self" and is_shared)
        else:
            found = home is not script and variable(home, root).is_global
        if found:
            return True
    return False


def _is_method(editor: Editor, call: n.Call) -> bool:
    root = root_name(receiver(call))
    return root is not None and not variable(editor, root).is_imported


def _set_by_name(editor: Editor, call: n.Call) -> n.Expr | None:
    """The `x` of `setattr(x, name, value)` and `x.__dict__.update(values)`. For `globals()`, that call."""
    name, subject = library_name(editor, call.func), receiver(call)
    if name == "setattr" and call.args:
        return call.args[0].value
    if name in ("globals", "locals"):
        outer = use_at(editor, call).outer
        return call if outer and (outer.is_stored or called_name(outer.parent) == "update") else None
    return subject if called_name(call) == "update" and getattr(subject, "attr", "") == "__dict__" else None
