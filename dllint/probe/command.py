"""From a command as people type it to the program that the probe starts."""

from __future__ import annotations

import importlib.util
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dllint.probe.protection.handoff import HANDOFF_PROGRAMS, handoff_refusal
from dllint.project.errors import UsageError

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PYTHON = re.compile(r"python[\d.]*(\.exe)?")
# Launchers, with the modules that they run.
_LAUNCHERS = {
    "torchrun": "torch.distributed.run",
    "accelerate": "accelerate.commands.accelerate_cli",
    "pytest": "pytest",
}


@dataclass(frozen=True)
class TrainingCommand:
    words: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    # It is run cell by cell, by the Python in `words`.
    notebook: str | None = None

    @property
    def named_files(self) -> list[str]:
        """The scripts and modules that it names, as absolute paths."""
        modules = [
            word.replace(".", os.sep)
            for before, word in zip(self.words, self.words[1:], strict=False)
            if before == "-m"
        ]
        candidates = [
            self.notebook or "",
            *(word.partition("::")[0] for word in self.words),
            *(
                os.path.join(root, module + end)
                for module in modules
                for root in ("", "src")
                for end in (".py", "/__main__.py")
            ),
        ]
        return [
            os.path.abspath(each)
            for each in candidates
            if each.endswith((".py", ".ipynb", ".sh")) and os.path.isfile(each)
        ]


def parse_command(typed: Sequence[str], module: str | None, python: str | None) -> TrainingCommand:
    """`module` and `python` are the options -m and --python."""
    interpreter = _find_python(python)
    if module is not None:
        return TrainingCommand([interpreter, "-m", module, *typed])
    words, environment = _split(typed), {}
    while words and _ASSIGNMENT.match(words[0]) and not os.path.exists(words[0]):
        name, _, value = words.pop(0).partition("=")
        environment[name] = value
    if not words:
        raise UsageError("name a script or a command to run, or a module with -m")
    first, *rest = words
    if os.path.basename(first) in HANDOFF_PROGRAMS:
        raise UsageError(handoff_refusal(os.path.basename(first)))
    if python is not None:
        # As if its environment were active, for launchers and for what they start.
        search_path = environment.get("PATH", os.environ.get("PATH", os.defpath))
        environment["PATH"] = os.pathsep.join([os.path.dirname(interpreter), search_path])
    if first.endswith(".ipynb") and os.path.isfile(first):
        if rest:
            raise UsageError(f"a notebook takes no arguments, but {first} is followed by {rest[0]}")
        return TrainingCommand([interpreter], environment, os.path.abspath(first))
    program = _program(first, interpreter, python is not None, environment.get("PATH"))
    if _PYTHON.fullmatch(os.path.basename(first)):
        _refuse_isolation(rest)
    return TrainingCommand([*program, *rest], environment)


def _split(typed: Sequence[str]) -> list[str]:
    """A whole command may come in one pair of quotes."""
    if len(typed) != 1 or " " not in typed[0] or os.path.exists(typed[0]) or sys.platform == "win32":
        return list(typed)
    try:
        return shlex.split(typed[0])
    except ValueError as error:
        raise UsageError(f"cannot split the command into words: {str(error).lower()}") from None


def _find_python(given: str | None) -> str:
    if given is None:
        if importlib.util.find_spec("torch") is not None:
            return sys.executable
        return shutil.which("python") or shutil.which("python3") or sys.executable
    found = shutil.which(given)
    if found is None:
        raise UsageError(f"cannot run {given}: there is no such program")
    return os.path.abspath(found)


def _program(word: str, interpreter: str, is_chosen: bool, search_path: str | None) -> list[str]:
    if os.path.isfile(word):
        if word.endswith((".sh", ".bash", ".sbatch", ".slurm")):
            return ["bash", word]
        if not word.endswith(".py") and _is_program(word):
            return [os.path.abspath(word)]
        return [interpreter, "--", word]
    is_python, is_launcher = bool(_PYTHON.fullmatch(word)), word in _LAUNCHERS
    if os.path.isfile(os.path.join(word, "__main__.py")) and not is_python and not is_launcher:
        return [interpreter, "--", word]
    found = shutil.which(word, path=search_path)
    if is_python and (is_chosen or (found is None and word in ("python", "python3"))):
        return [interpreter]
    if is_launcher and (is_chosen or found is None):
        return [interpreter, "-m", _LAUNCHERS[word]]
    if found is None:
        raise UsageError(
            f"no such script: {word}" if os.path.splitext(word)[1] else f"no such script or program: {word}"
        )
    return [os.path.abspath(found)]


def _is_program(path: str) -> bool:
    if not os.access(path, os.X_OK | os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ"))


def _refuse_isolation(arguments: Sequence[str]) -> None:
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or word.startswith(("-m", "-c", "--")):
            return
        if word in ("-X", "-W"):
            next(words, None)
        elif option := re.match(r"-[bBdiOPqsuv]*([EIS])", word):
            raise UsageError(f"Python's option -{option[1]} keeps the probe out of the script; leave it off")
