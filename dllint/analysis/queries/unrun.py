"""What the methods that were never seen to run would do, if code that we cannot see called them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from dllint.analysis.queries import places
from dllint.interpreter.values import Class, Function
from dllint.simulation.facts import Run
from dllint.simulation.randomness import SEEDING_METHODS
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk


def methods(run: Run, cls: Class) -> Iterator[Function]:
    names = dict.fromkeys(str(name) for owner in cls.order for name in owner.fields if name != "__init__")
    found = (atom for name in names for atom in cls.find(name) if isinstance(atom, Function))
    return (method for method in found if method.site not in run.visited)


def sets(method: Function, attribute: Hashable) -> bool:
    """Whether it assigns to an attribute of this name, or reseeds what one holds."""
    for node in walk(method.node.scope.statements):
        changed: list[n.Node] = []
        if isinstance(node, n.Assign | n.AugAssign):
            changed += walk(node.targets if isinstance(node, n.Assign) else [node.target])
        elif isinstance(node, n.Call) and isinstance(node.func, n.Attribute) and node.func.attr in SEEDING_METHODS:
            changed.append(node.func.value)
        if any(isinstance(target, n.Attribute) and target.attr == attribute for target in changed):
            return True
    return False


def seeds_from(method: Function, attribute: str) -> bool:
    """Whether it seeds a generator, or makes one, from an attribute of this name and from no other call."""
    seeding = {*SEEDING_METHODS, "Random", "RandomState", "default_rng"}
    for call in walk(method.node.scope.statements):
        if isinstance(call, n.Call) and places.last_name(call.func) in seeding:
            parts = list(walk(call.args))
            return attribute in map(places.last_name, parts) and not any(isinstance(it, n.Call) for it in parts)
    return False


def asks_which_worker(statements: tuple[n.Stmt, ...]) -> bool:
    return any(
        isinstance(node, n.Call) and places.last_name(node.func) == "get_worker_info" for node in walk(statements)
    )
