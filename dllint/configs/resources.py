"""The limits under which a script runs, as container and SLURM files state them."""

from __future__ import annotations

import re
from typing import NamedTuple

from dllint.configs.nodes import Node, Scalar
from dllint.configs.text import Text
from dllint.project.span import Span

DEFAULT_SHM_BYTES = 64 << 20

_QUANTITY = re.compile(r"(\d{1,19}(?:\.\d{1,9})?(?:e\d{1,2})?) ?([kmgtp]?)(i?)b?", re.IGNORECASE)
_DIRECTIVE = re.compile(r"^#SBATCH[ \t]+([^#\r\n]*)", re.MULTILINE)
_OPTION = re.compile(r"(?<!\S)(--[\w-]+|-[a-zA-Z])[= \t]?[ \t]*([^\s-]\S*)")


class Limit(NamedTuple):
    """Bytes, or a count of files."""

    value: int
    span: Span
    # Nothing states it. `span` is the container that is left with its engine's default.
    is_default: bool = False


class Limits(NamedTuple):
    """One place where a script runs. A limit is None where there is none, or only a run could tell it."""

    # As in "the Compose service `train`".
    label: str
    span: Span
    shm_size: Limit | None = None
    memory: Limit | None = None
    open_files: Limit | None = None
    # A dev container, which may run the script but is not said to.
    is_for_development: bool = False


def quantity(written: str, span: Span, *, base: int = 1024, bare_unit: int = 1) -> Limit | None:
    """Docker and SLURM count `g` in powers of 1024, and Kubernetes only `Gi`. Zero and below mean no limit."""
    if not (found := _QUANTITY.fullmatch(written.strip())):
        return None
    unit = (1024 if found[3] else base) ** ("kmgtp".index(found[2].lower()) + 1) if found[2] else bare_unit
    value = int(float(found[1]) * unit)
    return Limit(value, span) if value > 0 else None


def quantity_of(node: Node | None, *, base: int = 1024) -> Limit | None:
    return quantity(str(node.value), node.span, base=base) if isinstance(node, Scalar) else None


def slurm_job(text: Text) -> Limits | None:
    """What the `#SBATCH` lines ask for on one node. None where there are none."""
    directives = list(_DIRECTIVE.finditer(text.value))
    if not directives:
        return None
    options = {
        option[1]: text.cut(*option.span(2))
        for directive in directives
        for option in _OPTION.finditer(text.value, *directive.span(1))
    }

    def count(*names: str) -> int:
        written = next((options[name].value.rpartition(":")[2] for name in names if name in options), "")
        return int(written) if re.fullmatch(r"\d{1,6}", written) else 0

    tasks = count("--ntasks-per-node") or -(-count("--ntasks", "-n") // (count("--nodes", "-N") or 1)) or 1
    shares = {
        "--mem": 1,
        "--mem-per-cpu": tasks * (count("--cpus-per-task", "-c") or 1),
        "--mem-per-gpu": count("--gpus-per-node", "--gres", "--gpus", "-G") or tasks * count("--gpus-per-task") or 1,
    }
    memory = None
    for name, share in shares.items():
        if name in options and (each := quantity(options[name].value, options[name].span, bare_unit=1 << 20)):
            memory = memory or each._replace(value=each.value * share)
    return Limits("the SLURM job", text.cut(*directives[0].span()).span, memory=memory)
