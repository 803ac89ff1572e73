"""Which files dllint reads, by their names."""

from __future__ import annotations

import re

PYTHON_SUFFIXES = (".py", ".pyw", ".ipynb")
SETTINGS_FILES = ("dllint.toml", "pyproject.toml")
CONFIG_SUFFIXES = (
    *(".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".gin"),
    *(".sh", ".bash", ".slurm", ".sbatch", ".slrm", ".job", ".mk", ".dockerfile"),
)
_CONFIG_NAMES = ("Makefile", "makefile", "GNUmakefile", "Dockerfile", "Containerfile")
_REQUIREMENTS = re.compile(r"(?i).*requirements.*\.(?:txt|in)|(?:conda|env).*\.ya?ml|setup\.(?:py|cfg)")


def is_config_file(path: str) -> bool:
    """Whether it is a config file, a launch script, or a container or build file."""
    if path.endswith(CONFIG_SUFFIXES):
        return True
    return path.rpartition("/")[2].partition(".")[0] in _CONFIG_NAMES and not path.endswith(PYTHON_SUFFIXES)


def is_requirements_file(name: str) -> bool:
    """Whether it may say which versions of Python and torch the project needs."""
    return _REQUIREMENTS.fullmatch(name) is not None
