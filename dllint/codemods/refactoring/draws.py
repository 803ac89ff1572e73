"""Which calls seed a random generator, and which global generator a call draws from."""

from __future__ import annotations

import re

from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.call_kinds import RANDOM
from dllint.codemods.refactoring.expressions import assigned_values, called_name, library_name, receiver
from dllint.simulation.knowledge import GENERATOR_KEYWORDS
from dllint.syntax import nodes as n

# Besides the three global generators: one that is not known, and one that seeds itself from the system.
UNKNOWN, FRESH = "?", "fresh"
# Of a generator that is not global, such as a GPU's.
OTHER = "other"
GLOBAL_SEEDS = {
    "random.seed": "random",
    "numpy.random.seed": "numpy",
    "torch.manual_seed": "torch",
    "torch.random.manual_seed": "torch",
}
# By package: the global generator that it draws from.
_STREAMS = {"random": "random", "numpy": "numpy", "sklearn": "numpy", "scipy": "numpy", "torch": "torch"}
_MAKERS = re.compile(r"numpy\.random\.(default_rng|RandomState|Generator)|random\.(System)?Random")
# Making one of these draws nothing yet.
_CLASSES = re.compile(r".*\.Random\w+")
_OWN_SEEDS = ("seed", *GENERATOR_KEYWORDS)


def seeded_by(editor: Editor, call: n.Node) -> str:
    """The generator that a library's function or a generator's method seeds. Empty for any other call."""
    if not isinstance(call, n.Call):
        return ""
    name = library_name(editor, call.func)
    package, last = name.partition(".")[0], name.rpartition(".")[2] or called_name(call)
    if not name or package in _STREAMS:
        is_seeding = bool(name or receiver(call)) and last in ("seed", "manual_seed", "manual_seed_all")
        return GLOBAL_SEEDS.get(name, OTHER) if is_seeding else ""
    # A call that is named as `set_seed` is must keep its place, but is not known to seed anything.
    return UNKNOWN if "seed" in last.lower().split("_") else ""


def drawn_by(editor: Editor, call: n.Call, name: str) -> str:
    """Empty where it draws nothing, or is given a seed or a generator of its own."""
    if not RANDOM.fullmatch(name):
        return ""
    given = [it for it in call.args if not (isinstance(it.value, n.Constant) and it.value.value is None)]
    if _MAKERS.fullmatch(name) or seeded_by(editor, call):
        return "" if given else FRESH
    if (
        _CLASSES.fullmatch(name)
        or any(it.keyword in _OWN_SEEDS for it in given)
        or _is_generator(editor, receiver(call))
    ):
        return ""
    return _STREAMS.get(name.partition(".")[0], UNKNOWN)


def _is_generator(editor: Editor, expr: n.Expr | None) -> bool:
    values = assigned_values(editor, expr) if isinstance(expr, n.Name) else [expr]
    return bool(values) and all(
        isinstance(it, n.Call) and _MAKERS.fullmatch(library_name(editor, it.func)) for it in values
    )
