"""Names for lambdas, from the place where each stands and from what it does."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.expressions import called_name, receiver
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_BY_ROLE = {"collate_fn": "collate", "data_collator": "collate", "worker_init_fn": "init_worker", "loader": "load"}
_BY_OPERATORS = {
    "*": "scale",
    "/": "scale",
    "+": "shift",
    "-": "shift",
    "//": "divide",
    "%": "remainder",
    "**": "power",
}
_CONVERSIONS = frozenset({"int", "float", "str", "bool", "list", "tuple", "dict", "long", "double", "half", "numpy"})
_CONVERSIONS |= {"tensor", "array", "float_tensor", "long_tensor"}
# Methods that only tidy the result of the call that does the work.
_FINISHING = frozenset({"squeeze", "unsqueeze", "contiguous", "clone", "copy", "detach", "view", "reshape", "float"})
_FINISHING |= {"long", "int", "double", "half"}
_SAYS_NOTHING = frozenset({"f", "fn", "func", "function", "lambd", "lambda", "t", "x", "op", "key", "self", "to"})


def name_wishes(editor: Editor, node: n.Lambda) -> list[str]:
    """Private names, best first."""
    chain = editor.ancestors(node)
    role, action = _role(chain, node), _action(node)
    context = [word for word in map(snake_case, _context(chain)) if _is_telling(word)]
    if role == "init_worker" and "seed" in editor.code(node):
        role = "seed_worker"
    if action == "identity" and role not in _BY_ROLE.values():
        role = None
    if role == "default":
        # The factory of a nested `defaultdict` stands in one that an earlier fix has named.
        inner = [f"{word}_item" if word.startswith("default_") else f"default_{word}" for word in context[:1]]
        wishes = inner or ["default_value"]
    else:
        wishes = [word for word in (role, action) if word and _is_telling(word)] or ["transform"]
    first = wishes[0]
    wishes += [f"{first}_{word}" for word in context if not set(word.split("_")) & set(first.split("_"))][:2]
    return [f"_{wish}" for wish in (*wishes, first)]


def qualified_name(outer: str, inner: str) -> str:
    """A private name for a function that leaves another: `_image_loader` for the `loader` of `get_image_loader`."""
    made = _without_verb(outer).strip("_")
    if made == inner:
        return f"_inner_{inner}"
    return f"_{made}" if f"_{inner}_" in f"_{made}_" else f"_{made}_{inner}"


def _without_verb(name: str) -> str:
    return re.sub(r"^_*(?:get|build|make|create|load)_", "", name)


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)
    return "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))[:40]


def _is_telling(word: str) -> bool:
    return len(word) > 1 and word not in _SAYS_NOTHING and word not in ("main", "init")


def _role(chain: list[n.Node], node: n.Lambda) -> str | None:
    """What the code calls the thing that the lambda is."""
    parent, label = chain[-1], None
    if isinstance(parent, n.Conditional | n.Boolean):
        parent = chain[-2]
    if isinstance(parent, n.Argument):
        call = chain[chain.index(parent) - 1]
        if isinstance(call, n.Call) and (dotted_name(call.func) or "").endswith("defaultdict"):
            return "default"
        if isinstance(call, n.Call) and called_name(call) in ("LambdaLR", "MultiplicativeLR"):
            return "lr_factor"
        label = parent.keyword or (_label(call.args[0].value) if isinstance(call, n.Call) else None)
        label = label if parent.keyword or label in _BY_ROLE else None
    elif isinstance(parent, n.Parameter):
        label = parent.name
    elif isinstance(parent, n.Assign):
        label = _label(parent.targets[0])
    elif isinstance(parent, n.Dict) and node in parent.values:
        label = _label(parent.keys[parent.values.index(node)])
    if label in _BY_ROLE:
        return _BY_ROLE[label]
    # Every lambda in a pipeline is a transform, so what it does says more.
    return snake_case(label) if label and (label != "transform" or _action(node) is None) else None


def _label(expr: n.Expr | None) -> str | None:
    if isinstance(expr, n.Subscript):
        return _label(expr.index) if isinstance(expr.index, n.Constant) else None
    if isinstance(expr, n.Constant):
        return expr.value if isinstance(expr.value, str) else None
    return expr.id if isinstance(expr, n.Name) else expr.attr if isinstance(expr, n.Attribute) else None


def _context(chain: list[n.Node]) -> Iterator[str]:
    for outer in reversed(chain):
        if isinstance(outer, n.Assign) and (label := _label(outer.targets[0])):
            yield label
        elif isinstance(outer, n.FunctionDef | n.ClassDef):
            yield _without_verb(outer.name.id)


def _action(node: n.Lambda) -> str | None:
    statement = node.scope.statements[0]
    body = statement.value if isinstance(statement, n.Return) else None
    while isinstance(body, n.Conditional | n.Comprehension):
        if isinstance(body, n.Comprehension):
            body = body.element
        else:
            body = body.orelse if isinstance(body.body, n.Name) else body.body
    while called_name(body) in _FINISHING and isinstance(receiver(body), n.Call):
        body = receiver(body)
    if isinstance(body, n.Name):
        return "identity" if any(param.name == body.id for param in node.params) else f"get_{snake_case(body.id)}"
    if isinstance(body, n.Call) and (label := _label(body.func)):
        word = snake_case(label)
        mode = _label(body.args[0].value) if body.args and isinstance(body.args[0].value, n.Constant) else None
        if word == "convert" and mode:
            return f"to_{snake_case(mode)}"
        return f"to_{word}" if word in _CONVERSIONS else "cast" if word in ("to", "type", "astype") else word
    if isinstance(body, n.Operation):
        operators = {it for part in walk([body]) if isinstance(part, n.Operation) for it in part.operators}
        if operators & {"+", "-"} and operators & {"*", "/"}:
            return "normalize" if operators >= {"-", "/"} else "rescale"
        return _BY_OPERATORS.get(body.operators[-1])
    if isinstance(body, n.Attribute):
        return f"get_{snake_case(body.attr)}"
    if isinstance(body, n.Subscript) and _is_parameter(node, body.value):
        is_first = isinstance(body.index, n.Constant) and body.index.value == 0
        return "take_first" if is_first else f"select_{snake_case(_label(body.index) or '') or 'part'}"
    if isinstance(body, n.Subscript):
        return f"select_{snake_case(_label(body.value) or '')}".strip("_")
    if isinstance(body, n.Unary) and body.operator == "-":
        return "negate"
    return "matches" if isinstance(body, n.Compare) else "constant" if isinstance(body, n.Constant) else None


def _is_parameter(node: n.Lambda, expr: n.Expr) -> bool:
    return isinstance(expr, n.Name) and any(param.name == expr.id for param in node.params)
