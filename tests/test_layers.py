"""Imports run one way."""

import ast

from support import REPOSITORY

LAYERS = [
    {"version", "lean_libcst"},
    {"project"},
    {"syntax"},
    {"configs"},
    {"interpreter"},
    {"libraries"},
    {"analysis"},
    {"codemods"},
    {"rules", "registry"},
    {"engine"},
    {"report", "api"},
    {"lsp", "explain", "probe"},
    {"cli"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        else:
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        yield from (module.split(".")[1] for module in modules if module.startswith("dllint."))


def test_no_layer_imports_a_later_one():
    files = [(path.relative_to(REPOSITORY / "dllint").parts[0], path) for path in (REPOSITORY / "dllint").rglob("*.py")]
    files += [("rules", path) for path in (REPOSITORY / "rules").glob("*.py")]
    wrong = [
        f"{path} imports {other}"
        for layer, path in files
        for other in imported_layers(path)
        if not layer.startswith("__") and LEVEL[other] > LEVEL[layer.removesuffix(".py")]
    ]
    assert len(files) > 100
    assert wrong == []
