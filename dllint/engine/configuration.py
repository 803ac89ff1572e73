"""From settings files and flags to `Settings`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from dllint.engine.naming import display_name
from dllint.engine.selection import choose, expand, named_rule
from dllint.project.decoding import decode_text
from dllint.project.discovery import SETTINGS_FILES
from dllint.project.disk import read_regular, reason
from dllint.project.errors import UsageError, suggestion
from dllint.project.patterns import Glob, posix
from dllint.project.settings import PLATFORMS, START_METHODS, Settings, default_start_methods
from dllint.project.versions import (
    PYTHON_VERSIONS,
    Declared,
    VersionRange,
    declared_versions,
    is_requirements_file,
    python_versions,
)

LISTS = (
    "select ignore exclude start-methods platform target-version source-roots loader-factories dataset-bases".split()
)
KEYS = (*LISTS, "per-file-ignores", "assume-workers")
_TARGET_VERSIONS = {f"py{major}{minor}": (major, minor) for major, minor in PYTHON_VERSIONS}
_CHOICES = {"start-methods": START_METHODS, "platform": PLATFORMS, "target-version": tuple(_TARGET_VERSIONS)}
_RUFF_KEYS = {"src": "source-roots", "extend-exclude": "exclude", "extend-select": "select", "extend-ignore": "ignore"}
_MAX_BYTES = 4 << 20
_INLINE = re.compile(r"""\s*[\w.'"*/-]+\s*=""")


@dataclass(frozen=True)
class Overrides:
    """What flags say. None leaves a setting as it is."""

    select: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    exclude: Sequence[str] | None = None
    start_methods: Sequence[str] | None = None
    platforms: Sequence[str] | None = None
    target_versions: Sequence[str] | None = None
    assume_workers: bool = False
    # Each is the path of a settings file, or one line of TOML.
    config: Sequence[str] = ()


class _Entry(NamedTuple):
    """One checked setting. Its paths count from `folder`."""

    value: Any
    folder: Path
    origin: str


def load_settings(root: Path, overrides: Overrides) -> Settings:
    cwd = Path.cwd()
    inline = [text for text in overrides.config if _INLINE.match(text) and not os.path.exists(text)]
    files = [Path(text) for text in overrides.config if text not in inline]
    if len(files) > 1:
        raise UsageError("--config: give only one settings file")
    entries = _entries(_given_table(files[0]), cwd, display_name(files[0].absolute())) if files else _nearest(root)
    for text in inline:
        entries |= _entries(_parse(text, "--config"), cwd, "--config")
    flags = {"select": overrides.select, "exclude": overrides.exclude, "start-methods": overrides.start_methods}
    flags |= {"platform": overrides.platforms, "target-version": overrides.target_versions}
    for key, value in flags.items():
        if value is not None:
            entries |= _entries({key: list(value)}, cwd, f"--{key.removesuffix('s')}")

    def listed(key: str, default: Sequence[str] = ()) -> tuple[str, ...]:
        return tuple(entries[key].value if key in entries else default)

    select = listed("select", ["ALL"])
    expand(overrides.ignore, "--ignore")
    if overrides.select is None:
        selected = choose(select, listed("ignore")) - expand(overrides.ignore, "--ignore")
    else:
        selected = choose(select, overrides.ignore)
    per_file = entries.get("per-file-ignores", _Entry({}, cwd, ""))
    declared = _declared(root)
    platforms = tuple(platform for platform in PLATFORMS if platform in listed("platform", PLATFORMS))
    pythons = tuple(version for name, version in _TARGET_VERSIONS.items() if name in listed("target-version"))
    pythons = pythons or python_versions(declared.python or VersionRange())
    methods = tuple(method for method in START_METHODS if method in listed("start-methods"))
    return Settings(
        start_methods=methods or default_start_methods(platforms, pythons),
        start_methods_given=bool(methods),
        platforms=platforms,
        python_versions=pythons,
        torch_versions=declared.torch or VersionRange(),
        assume_workers=overrides.assume_workers or ("assume-workers" in entries and entries["assume-workers"].value),
        source_roots=_source_roots(entries["source-roots"], root) if "source-roots" in entries else (),
        loader_factories=listed("loader-factories"),
        dataset_bases=listed("dataset-bases"),
        exclude=tuple(Glob.parse(pattern, entries["exclude"].folder) for pattern in listed("exclude")),
        selected=tuple(sorted(selected)),
        requested=tuple(sorted({rule.code for rule in map(named_rule, select) if rule})),
        per_file_ignores=tuple(
            (Glob.parse(pattern, per_file.folder), tuple(sorted(expand(selectors, per_file.origin))))
            for pattern, selectors in per_file.value.items()
        ),
    )


def _declared(root: Path) -> Declared:
    texts, pyproject = [], {}
    for path in root.iterdir() if root.is_dir() else ():
        with suppress(OSError, UnicodeError, UsageError):
            if path.name == "pyproject.toml":
                pyproject = _parse(decode_text(read_regular(str(path), _MAX_BYTES)), path.name)
            elif is_requirements_file(path.name):
                texts.append(decode_text(read_regular(str(path), _MAX_BYTES)))
    return declared_versions(pyproject, texts)


def has_settings(folder: Path) -> bool:
    return _own_table(folder) is not None


def _nearest(root: Path) -> dict[str, _Entry]:
    """A project with no settings of its own takes those above it in the same repository."""
    for folder in (root, *root.parents):
        if found := _own_table(folder):
            return _entries(found[1], folder, display_name(found[0]))
        if os.path.exists(folder / ".git"):
            break
    return {}


def _own_table(folder: Path) -> tuple[Path, object] | None:
    for path in (folder / name for name in SETTINGS_FILES):
        if os.path.isfile(path) and (table := _table(path)) is not None:
            return path, table
    return None


def _given_table(path: Path) -> object:
    table = _table(path)
    return {} if table is None else table


def _table(path: Path) -> object:
    """None for a `pyproject.toml` that has nothing for us, which is then not ours to find fault with."""
    name, shared = display_name(path.absolute()), path.name == "pyproject.toml"
    try:
        content = read_regular(str(path), _MAX_BYTES)
        if shared and b"dllint" not in content.replace(b"\0", b""):
            return None
        text = decode_text(content)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {reason(error)}") from None
    except UnicodeDecodeError as error:
        # Notepad's "ANSI" does no harm in a comment.
        text = content.decode("utf-8", "replace")
        if any("\ufffd" in line.partition("#")[0] for line in text.splitlines()):
            row = len(error.object[: error.start + 1].splitlines())
            raise UsageError(f"{name}: line {row} is not valid UTF-8; save the file as UTF-8") from None
    document = _parse(text, name)
    tools = document.get("tool")
    if isinstance(tools, dict) and "dllint" in tools:
        return tools["dllint"]
    return None if shared else document


def _parse(text: str, origin: str) -> dict[str, Any]:
    import tomli

    try:
        return tomli.loads(re.sub(r"\r+\n?", "\n", text))
    except (tomli.TOMLDecodeError, RecursionError, ValueError) as error:
        raise UsageError(f"{origin} is not valid TOML: {error}") from None


def _entries(table: object, folder: Path, origin: str) -> dict[str, _Entry]:
    if not isinstance(table, dict):
        raise UsageError(f"{origin}: `tool.dllint` must be a table")
    for key, value in table.items():
        if key not in KEYS:
            hint = suggestion(_RUFF_KEYS.get(key) or key, KEYS) or f"; the settings are {', '.join(KEYS)}"
            raise UsageError(f"{origin}: unknown setting `{key}`{hint}")
        where = origin if origin == f"--{key.removesuffix('s')}" else f"{origin}: `{key}`"
        if key in ("platform", "target-version") and isinstance(value, str):
            value = table[key] = [value]
        if key == "assume-workers":
            if not isinstance(value, bool):
                raise UsageError(f"{where} must be true or false")
        elif key in LISTS:
            _check_values(key, _strings(value, where), where)
        elif not isinstance(value, dict):
            raise UsageError(f'{where} must be a table, as in {{ "tests/*" = ["DLL301"] }}')
        else:
            for pattern, selectors in value.items():
                expand(_strings(selectors, f"{where}: `{pattern}`"), where)
    return {key: _Entry(value, folder, origin) for key, value in table.items()}


def _strings(value: object, where: str) -> list[str]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    example = f', as in ["{value}"]' if isinstance(value, str) else ""
    raise UsageError(f"{where} must be a list of strings{example}")


def _check_values(key: str, values: list[str], where: str) -> None:
    if key in ("select", "ignore"):
        expand(values, where)
    choices = _CHOICES.get(key)
    if choices and not values:
        raise UsageError(f"{where} must name at least one of {', '.join(choices)}")
    for value in values:
        if choices and value not in choices:
            hint = suggestion(value, choices) or f"; choose from {', '.join(choices)}"
            raise UsageError(f"{where}: unknown {key.removesuffix('s').replace('-', ' ')} `{value}`{hint}")
        if key in ("loader-factories", "dataset-bases") and not all(map(str.isidentifier, value.split("."))):
            raise UsageError(f"{where}: `{value}` is not a dotted name, such as `package.module.name`")
        if key == "exclude" and value.startswith("!"):
            raise UsageError(f"{where}: `{value}` cannot be negated")


def _source_roots(entry: _Entry, root: Path) -> tuple[str, ...]:
    roots = []
    for text in entry.value:
        path = Path(os.path.normpath(entry.folder / text.replace("\\", "/")))
        if not os.path.isdir(path):
            beside = os.listdir(path.parent) if os.access(path.parent, os.R_OK) and path.parent.is_dir() else []
            raise UsageError(f"{entry.origin}: `source-roots`: no folder `{text}`{suggestion(path.name, beside)}")
        if path.is_relative_to(root):
            roots.append(posix(path.relative_to(root)) if path != root else "")
    return tuple(roots)
