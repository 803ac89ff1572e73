"""Imports run one way."""

import ast
import re

from support import REPOSITORY

LAYERS = [
    {"version"},
    {"project"},
    {"syntax"},
    {"configs"},
    {"interpreter"},
    {"simulation"},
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


def test_the_engine_knows_no_rule_and_reads_no_message():
    names = "|".join(path.stem[7:].replace("_", "-") for path in (REPOSITORY / "rules").glob("dll*.py"))
    wrong = []
    for path in (REPOSITORY / "dllint" / "engine").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and re.search(rf"DLL\d|{names}", str(node.value)):
                wrong.append(f"{path.name}:{node.lineno} names a rule")
            if isinstance(node, ast.Call | ast.Compare) and is_about_a_message(node):
                wrong.append(f"{path.name}:{node.lineno} looks into a message")
    assert wrong == []


def is_about_a_message(node):
    if isinstance(node, ast.Compare):
        operands = [node.left, *node.comparators]
    else:
        is_search = getattr(node.func, "attr", "") in ("match", "fullmatch", "search", "findall", "finditer", "sub")
        operands = [getattr(node.func, "value", None), *(node.args if is_search else ())]
    return any(getattr(operand, "attr", "") in ("message", "remedy", "no_fix_reason") for operand in operands)


def test_queries_and_rules_read_no_source_text():
    readers = {"code", "text", "content", "searchable", "files_holding", "source"}
    # What is known of a notebook apart from its code.
    metadata = {"hosted", "skipped_cells"}
    paths = [*(REPOSITORY / "dllint" / "analysis" / "queries").glob("*.py"), *(REPOSITORY / "rules").glob("dll*.py")]
    wrong = []
    for path in paths:
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        excused = [node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in metadata]
        for node in nodes:
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in readers and node not in excused:
                wrong.append(f"{path.name}:{node.lineno} reads text")
            if isinstance(node, ast.ImportFrom) and node.module == "dllint.codemods.refactoring.search":
                wrong.append(f"{path.name}:{node.lineno} searches text")
    assert len(paths) > 30
    assert wrong == []
