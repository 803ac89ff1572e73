"""Writes reports, and keeps a slip such as `--output-file train.py` from replacing the user's own file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable

from dllint.project.decoding import decode_text
from dllint.project.disk import reason, write_file
from dllint.project.errors import UsageError
from dllint.project.file_kinds import PYTHON_SUFFIXES, is_config_file, is_requirements_file

_MAX_BYTES = 64 << 20
# Each item of a report that is a JSON list has one of these.
_REPORT_KEYS = ("code", "check_name", "workers")


def check_report_path(path: str, inputs: Iterable[str]) -> None:
    if _is_source(path) or _is_among(path, inputs) or _is_other_json(_head(path)):
        raise UsageError(f"--output-file: {path} is not a report, so it will not be replaced; give another name")


def check_baseline_path(path: str, inputs: Iterable[str]) -> None:
    """A baseline that a merge has damaged may be replaced too."""
    head = _head(path).strip()
    if _is_source(path) or _is_among(path, inputs) or (head not in ("", "{}") and '"findings"' not in head[:1000]):
        raise UsageError(
            f"--write-baseline: {path} is not a baseline, so it will not be replaced;"
            " give the name to write first, as in `--write-baseline dllint-baseline.json`"
        )


def save(path: str, content: bytes) -> None:
    try:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        write_file(path, content)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {reason(error)}") from None


def _is_source(path: str) -> bool:
    names = [os.path.basename(spelling) for spelling in (path, os.path.realpath(path))]
    if any(name.lower().endswith((*PYTHON_SUFFIXES, ".pyi", ".pyx")) for name in names):
        return True
    is_config = any(
        (is_config_file(name) or is_requirements_file(name)) and not name.endswith(".json") for name in names
    )
    return (is_config and os.path.isfile(path)) or _head(path).startswith("#!")


def _is_among(path: str, inputs: Iterable[str]) -> bool:
    return os.path.isfile(path) and any(os.path.exists(other) and os.path.samefile(path, other) for other in inputs)


def _is_other_json(text: str) -> bool:
    if len(text) >= _MAX_BYTES:
        return '"dllint"' not in text[:1000] and '"code"' not in text[:1000]
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return False
    if isinstance(document, list):
        return not all(isinstance(item, dict) and any(key in item for key in _REPORT_KEYS) for item in document)
    return isinstance(document, dict) and bool(document) and not ("runs" in document and "version" in document)


def _head(path: str) -> str:
    """Empty for what is no file yet, and for a device or a pipe."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            return decode_text(file.read(_MAX_BYTES))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {reason(error)}") from None
    except UnicodeDecodeError:
        return "\ufffd"
