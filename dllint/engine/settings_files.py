"""Reads settings from TOML, and checks each key and value."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from dllint.engine.naming import display_name
from dllint.engine.selection import expand
from dllint.project.decoding import decode_text
from dllint.project.disk import read_regular, reason
from dllint.project.errors import UsageError, suggestion
from dllint.project.file_kinds import SETTINGS_FILES, is_requirements_file
from dllint.project.hazard import SEVERITIES
from dllint.project.settings import PLATFORMS, START_METHODS
from dllint.project.versions import PYTHON_VERSIONS, Declared, declared_versions

TARGET_VERSIONS = {f"py{major}{minor}": (major, minor) for major, minor in PYTHON_VERSIONS}
_RULE_LISTS = ("select", "ignore", "unfixable")
_NAME_LISTS = ("loader-factories", "dataset-bases")
_PATTERN_LISTS = ("exclude", "extend-exclude", "test-paths")
_CHOICE_LISTS = {"start-methods": START_METHODS, "platform": PLATFORMS, "target-version": tuple(TARGET_VERSIONS)}
KEYS = (
    *(*_RULE_LISTS, *_PATTERN_LISTS, "per-file-ignores", *_CHOICE_LISTS, "assume-workers"),
    *("baseline", "fail-on", "source-roots", *_NAME_LISTS),
)
_RUFF_KEYS = {"src": "source-roots", "extend-select": "select", "extend-ignore": "ignore"}
_MAX_BYTES = 4 << 20
_CONDA_ENVIRONMENT = re.compile(r"^channels:", re.MULTILINE)


class Setting(NamedTuple):
    """A checked value. Its paths count from `folder`, and `origin` names its file or flag."""

    value: Any
    folder: Path
    origin: str


Table = dict[str, Setting]


def read_folder(folder: Path) -> Table | None:
    """The settings of this very folder, or None where it has none."""
    for path in (folder / name for name in SETTINGS_FILES):
        if os.path.isfile(path) and (table := read_file(path, folder)) is not None:
            return table
    return None


def read_file(path: Path, folder: Path) -> Table | None:
    """None for a `pyproject.toml` that does not mention dllint, even if it is broken."""
    name, is_shared = display_name(path.absolute()), path.name == "pyproject.toml"
    text = _text(path)
    if is_shared and "dllint" not in text:
        return None
    document = parse_toml(text, name)
    tools = document.get("tool")
    if isinstance(tools, dict) and "dllint" in tools:
        return checked(tools["dllint"], folder, name)
    return None if is_shared else checked(document, folder, name)


def read_versions(folder: Path, names: Collection[str]) -> Declared:
    """`names` are those in the folder. A broken packaging file is for other tools to report."""
    paths = [folder / name for name in names if is_requirements_file(name)]
    if "requirements" in names:
        paths += (folder / "requirements").glob("*.txt")
    texts, pyproject = [], {}
    for path in paths:
        with suppress(UsageError):
            texts.append(_text(path))
    # At the top of a project, a conda environment may have any name.
    others = [it for it in names if it.endswith((".yml", ".yaml")) and not is_requirements_file(it)]
    for name in others if "README.md" in names else ():
        with suppress(UsageError):
            texts += filter(_CONDA_ENVIRONMENT.search, [_text(folder / name)])
    if "pyproject.toml" in names:
        with suppress(UsageError):
            pyproject = parse_toml(_text(folder / "pyproject.toml"), "pyproject.toml")
    return declared_versions(pyproject, texts)


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    import tomli

    try:
        return tomli.loads(re.sub(r"\r+\n?", "\n", text))
    except (tomli.TOMLDecodeError, RecursionError, ValueError) as error:
        raise UsageError(f"{origin} is not valid TOML: {error}") from None


def checked(table: object, folder: Path, origin: str) -> Table:
    if not isinstance(table, dict):
        raise UsageError(f"{origin}: `tool.dllint` must be a table")
    for key, value in table.items():
        if key not in KEYS:
            hint = suggestion(_RUFF_KEYS.get(key) or key, KEYS) or f"; the settings are {', '.join(KEYS)}"
            raise UsageError(f"{origin}: unknown setting `{key}`{hint}")
        # Bytes that are not text do no harm in a comment, but here they would match nothing.
        if "\\udc" in repr(value):
            raise UsageError(f"{origin}: `{key}` is not valid UTF-8; save the file as UTF-8")
    return {
        key: Setting(checked_value(key, value, f"{origin}: `{key}`"), folder, origin) for key, value in table.items()
    }


def checked_value(key: str, value: object, where: str) -> object:
    if key == "assume-workers":
        if not isinstance(value, bool):
            raise UsageError(f"{where} must be true or false")
    elif key in ("baseline", "fail-on"):
        if not isinstance(value, str) or "\0" in value:
            raise UsageError(f"{where} must be a string")
        if key == "fail-on":
            _check_choice(value, SEVERITIES, "severity", where)
    elif key == "per-file-ignores":
        if not isinstance(value, dict):
            raise UsageError(f'{where} must be a table, as in {{ "tests/*" = ["ALL"] }}')
        for pattern, selectors in value.items():
            expand(_strings(selectors, f"{where}: `{pattern}`"), where)
    else:
        value = [value] if key in ("platform", "target-version") and isinstance(value, str) else value
        _check_list(key, _strings(value, where), where)
    return value


def _text(path: Path) -> str:
    try:
        return decode_text(read_regular(str(path), _MAX_BYTES))
    except OSError as error:
        raise UsageError(f"cannot read {display_name(path.absolute())}: {reason(error)}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{display_name(path.absolute())} is not valid {error.encoding}; save it as UTF-8") from None


def _strings(value: object, where: str) -> list[str]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    example = f', as in ["{value}"]' if isinstance(value, str) else ""
    raise UsageError(f"{where} must be a list of strings{example}")


def _check_list(key: str, values: list[str], where: str) -> None:
    if key in _RULE_LISTS:
        expand(values, where)
    if key in _CHOICE_LISTS and not values:
        raise UsageError(f"{where} must name at least one of {', '.join(_CHOICE_LISTS[key])}")
    for value in values:
        if key in _CHOICE_LISTS:
            _check_choice(value, _CHOICE_LISTS[key], key.removesuffix("s").replace("-", " "), where)
        if key in _NAME_LISTS and not all(map(str.isidentifier, value.split("."))):
            raise UsageError(f"{where}: `{value}` is not a dotted name, such as `package.module.name`")
        if key in _PATTERN_LISTS and value.startswith("!"):
            raise UsageError(f"{where}: `{value}` cannot be negated")


def _check_choice(value: str, choices: Collection[str], noun: str, where: str) -> None:
    if value not in choices:
        spelled = f"py{value.replace('.', '')}" if value[:1].isdigit() else value
        hint = suggestion(spelled, choices) or f"; choose from {', '.join(choices)}"
        raise UsageError(f"{where}: unknown {noun} `{value}`{hint}")
