"""The attributes that a closure may take from an object once, when it is made, because they never change."""

from __future__ import annotations

import re
from itertools import product

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, find_method
from dllint.codemods.refactoring.callers import editors_with, function_around, relatives
from dllint.codemods.refactoring.expressions import calls_in, library_name
from dllint.codemods.refactoring.instances import Instance, is_set_by_name
from dllint.codemods.refactoring.moves import Moves
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.tracing import trace_class
from dllint.interpreter.values import ABSENT, ANY, Atom, Function, Obj, Site, join, objects
from dllint.simulation.facts import Loader, Run
from dllint.simulation.knowledge import HANDLES, NETWORK_BASES, key_of
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_CHOICES = (n.Conditional, n.Boolean, n.Comprehension)
_GOES_TO_WORKERS = frozenset({"__getitem__", "__getitems__", "__call__"})


def fixed_attributes(editor: Editor, instance: Instance, closure: n.Node, reads: list[n.Node]) -> list[n.Attribute]:
    """The closure's uses of `self`, if all read attributes that have their last value by the time it is made.

    Their values can then be sent in place of an object, such as a trainer, that workers have no other use for.
    """
    cls = instance.cls
    is_dataset = any(re.search("Dataset|Transform", editor.code(base)) for base in cls.args)
    if is_dataset or not _GOES_TO_WORKERS.isdisjoint(cls.scope.bound):
        return []
    attributes = _only_attributes(editor, reads)
    names = {attribute.attr for attribute in attributes}
    return attributes if all(_is_fixed(editor, instance, closure, name) for name in names) else []


def settings_of_trainer(moves: Moves, closure: n.Node, name: str, reads: list[n.Node]) -> list[n.Attribute]:
    """The closure's uses of a trainer, if no run changes them once the closure is made. Neither way is safe."""
    trainers = trainers_behind(moves.editor, closure, name)
    moves.safe &= not trainers
    attributes = _only_attributes(moves.editor, reads) if trainers else []
    for (function, owner), attribute in product(trainers, attributes):
        writes = owner.writes.get(attribute.attr, ())
        is_settled = writes[-1].time <= function.born if writes else owner.kind == "namespace"
        is_settled &= all(it.time <= function.born for it in owner.writes.get(ANY, ()))
        if not is_settled or ABSENT in owner.fields.get(attribute.attr, (ABSENT,)):
            return []
    return attributes


def settings_beside_handles(moves: Moves, closure: n.Node, name: str, reads: list[n.Node]) -> list[n.Attribute]:
    """The same for parsed options among which the program also keeps a log or a file, which cannot be sent."""
    owners = (it for made, _ in sent_closures(moves.editor, closure) for it in made.frame.fields.get(name, ()))
    held = (it for owner in objects(tuple(owners), "namespace") for it in objects(join(owner.fields.values())))
    return settings_of_trainer(moves, closure, name, reads) if any(it.kind in HANDLES for it in held) else []


def sent_closures(editor: Editor, closure: n.Node) -> list[tuple[Function, Loader]]:
    """Each function that this code made and that is pickled, with the loader that sends it."""
    sent = editor.program.pickled()
    return [(it.atom, it.loader) for it in sent if isinstance(it.atom, Function) and it.atom.node is closure]


def trainers_behind(editor: Editor, closure: n.Node, name: str) -> list[tuple[Function, Obj]]:
    """What the variable holds, where a bound method would newly take a loader, a network or logs to every worker."""
    return [
        (function, owner)
        for function, loader in sent_closures(editor, closure)
        for owner in objects(function.frame.fields.get(name, ()))
        if any(_may_be_heavy(part, loader.run) for part in (owner, *objects(join(owner.fields.values()))))
        if not any(other.atom is owner for other in loader.sent)
    ]


def _may_be_heavy(obj: Obj, run: Run) -> bool:
    is_from_library = obj.kind == "unknown" and obj.args is not None and "." in obj.name
    is_loader = any(obj is it.obj for it in run.loaders)
    return is_loader or obj.kind in ("layer", "trainer", *HANDLES) or _is_network(obj) or is_from_library


def _is_network(obj: Obj) -> bool:
    return obj.cls is not None and not NETWORK_BASES.isdisjoint(map(key_of, obj.cls.outside_bases))


def _only_attributes(editor: Editor, reads: list[n.Node]) -> list[n.Attribute]:
    """The attributes that these reads of a variable take. None where any of them uses the whole."""
    attributes = [parent for read in reads if isinstance(parent := editor.parent(read), n.Attribute)]
    return attributes if len(attributes) == len(reads) else []


def settings_of_network(moves: Moves, closure: n.Node, name: str, reads: list[n.Node]) -> list[n.Attribute]:
    """The closure's uses of a variable that holds a network, if all read what only its constructor sets.

    Sending the network itself would copy its weights to every worker.
    """
    editor = moves.editor
    if not (attributes := _only_attributes(editor, reads)):
        return []
    values = [function.frame.fields.get(name, ()) for function, _ in sent_closures(editor, closure)]
    if not values or not all(values):
        return []
    names = {attribute.attr for attribute in attributes}
    # A lambda that always reads them shows that even an unknown value has them.
    is_certain = isinstance(closure, n.Lambda) and not any(isinstance(it, _CHOICES) for it in walk([closure]))
    known = [it for value in values for it in value if not (is_certain and objects((it,), "unknown"))]
    is_plain = bool(known) and all(_has_settings(it, names) for it in known)
    if not (is_plain and all(_is_set_only_by_constructors(editor, it) for it in names)):
        return []
    # Code out of view may change those of an unknown value.
    moves.safe &= len(known) == sum(map(len, values))
    return attributes


def _has_settings(network: Atom, names: set[str]) -> bool:
    if not (isinstance(network, Obj) and network.cls) or ANY in network.fields:
        return False
    values = [network.fields.get(name, (ABSENT,)) for name in names]
    is_data = all(
        ABSENT not in it and not objects(it, "instance", "wrapper", "tensor", "list", "dict") for it in values
    )
    return is_data and _is_network(network)


def _is_set_only_by_constructors(editor: Editor, name: str) -> bool:
    places = ((function_around(other, node), node) for other, node in stores_of(editor, name))
    return all(
        isinstance(method, n.FunctionDef) and method.name.id == "__init__" and dotted_name(node.value) == "self"
        for method, node in places
    )


def stores_of(editor: Editor, name: str) -> list[tuple[Editor, n.Attribute]]:
    """Each assignment to an attribute of that name, on whatever object."""
    return [
        (other, node)
        for other in editors_with(editor, name, r"\.{}\b")
        for node in other.index.mentions(name)
        if isinstance(node, n.Attribute) and node in _stores(other.statement(node), name)
    ]


def _is_fixed(editor: Editor, instance: Instance, closure: n.Node, name: str) -> bool:
    cls, constructor = instance.cls, find_method(instance.cls, "__init__")
    if constructor is None or name in cls.scope.bound or name.startswith("__"):
        return False
    stores = _stores(cls, name)
    setting = next((it for it in constructor.scope.statements if stores and stores[0] in scopes.targets(it)), None)
    if len(stores) != 1 or setting is None or (instance.method is constructor and setting.end > closure.start):
        return False
    made = {library_name(editor, it.func) for it in calls_in([setting])}
    is_weight = "torch.nn.Parameter" in made and is_mentioned(editor.program, "assign", r"\b{}\s*=")
    if is_weight or "torch.nn.Buffer" in made:
        return False  # a model replaces its buffers when it is cast or moved, and its weights when told to `assign`
    earlier = [statement for statement in constructor.scope.statements if statement.start <= setting.start]
    if any(isinstance(node, n.Attribute) and node.attr in cls.scope.bound - {"__init__"} for node in walk(earlier)):
        return False
    family = relatives(editor, cls)
    for other, node in stores_of(editor, name):
        is_ours = dotted_name(node.value) != "self" or any((other, it) in family for it in other.ancestors(node))
        if is_ours and node is not stores[0]:
            return False
    # These assign to an attribute without spelling out its name.
    hooks = (
        (it, node)
        for other, it in family
        for word in ("__dict__", "__setattr__")
        for node in other.index.mentions(word)
        if it in other.ancestors(node)
    )
    if any(hooks):
        return False
    if is_set_by_name(editor.program, Site(editor.file, cls), name):
        return False
    uses = (it.use for it in trace_class(editor, cls) if not it.steps)
    return not any(use.given_to in ("setattr", "vars") or use.attribute == "__dict__" for use in uses)


def _stores(root: n.Node, name: str) -> list[n.Attribute]:
    parts = (part for node in walk([root]) for part in scopes.stored(node))
    return [part for part in parts if isinstance(part, n.Attribute) and part.attr == name]
