"""Follows commands through launchers, other scripts and Make, to the Python programs that they start."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from dllint.configs.files import ConfigFiles, folders_above
from dllint.configs.limits import MAX_COMMANDS, MAX_INCLUDE_DEPTH, MAX_INCLUDED_FILES
from dllint.configs.make import read_make
from dllint.configs.nodes import text_at
from dllint.configs.shell import Command, read_shell, with_arguments
from dllint.configs.shell_words import Variables
from dllint.configs.text import HOLE, Text, joined
from dllint.project.source import UnreadableFile
from dllint.project.span import Span

SHELL_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch", ".slrm", ".job")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_PYTHON = re.compile(r"i?python[\d.]*(\.exe)?|torchrun|accelerate|deepspeed|fabric|colossalai|papermill")
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "source", ".", "sbatch"))
_ENGINES = frozenset(("docker", "podman", "nerdctl", "nvidia-docker", "docker-compose", "podman-compose"))
# These run the command that follows their own options.
_WRAPPERS = frozenset(
    """apptainer command conda env exec hatch horovodrun ionice mamba micromamba mpiexec mpirun nice nohup nsys numactl
    pdm pipenv pixi poetry salloc setsid singularity srun stdbuf sudo taskset time timeout tini uv xvfb-run""".split()
)
_LAUNCHER_MODULES = re.compile(
    r"torch\.distributed\..*|accelerate\..*|deepspeed.*|torch_xla\..*|i?pdb|debugpy|cProfile|memray|coverage"
)
_SHELL_COMMAND_FLAG = re.compile(r"-[a-z]*c|--wrap(=.*)?", re.DOTALL)


class Launch(NamedTuple):
    """One command that starts one of the project's Python files."""

    script: str
    # The word that names the script.
    span: Span
    arguments: tuple[Text, ...]
    # What the launch file has assigned by then.
    variables: Variables
    # The launch files that lead to it, outermost first.
    through: tuple[str, ...]


@dataclass
class Reached:
    launches: list[Launch] = field(default_factory=list)
    # Commands of Docker and its kin, from the engine's name on, each with the file that it is in.
    engine_commands: list[tuple[Command, str]] = field(default_factory=list)
    # Each `ulimit` command.
    ulimits: list[Command] = field(default_factory=list)


def is_makefile(file: str) -> bool:
    return posixpath.basename(file) in MAKEFILES or file.endswith(".mk")


def is_launch_file(file: str) -> bool:
    return file.endswith(SHELL_SUFFIXES) or is_makefile(file)


def follow_file(files: ConfigFiles, file: str) -> Reached:
    """All that a shell script, or any target of a Makefile, leads to. A file that cannot be read leads nowhere."""
    follower = _Follower(files)
    with suppress(UnreadableFile):
        if is_makefile(file):
            for target in read_make(files.text(file)).values():
                for line in target.recipe:
                    follower.shell(line, {}, "", (file,))
        else:
            follower.shell(files.text(file), {}, "", (file,))
    return follower.reached


def follow_command(files: ConfigFiles, command: Command, near: str) -> Reached:
    """The same for one command that the file `near` gives, such as a container's."""
    follower = _Follower(files)
    with suppress(UnreadableFile):
        follower.command(command, (near,))
    return follower.reached


def _program(word: Text) -> str:
    return posixpath.basename(word.value)


class _Follower:
    def __init__(self, files: ConfigFiles) -> None:
        self.files = files
        self.reached = Reached()
        self.scripts_read = self.commands_seen = 0

    def shell(self, text: Text, variables: Variables, folder: str, through: tuple[str, ...]) -> None:
        self.scripts_read += len(through) > 1
        if len(through) <= MAX_INCLUDE_DEPTH and self.scripts_read <= MAX_INCLUDED_FILES:
            for command in read_shell(text, variables, folder):
                self.command(command, through)

    def command(self, command: Command, through: tuple[str, ...]) -> None:
        self.commands_seen += 1
        if self.commands_seen > MAX_COMMANDS:
            raise UnreadableFile(through[0], f"it runs more than {MAX_COMMANDS:,} commands")
        words = command.words
        for index, word in enumerate(words):
            if self.started(command._replace(words=words[index:]), through):
                return
            if index == 0 and _program(word) not in _WRAPPERS and not _program(word).endswith(HOLE):
                return
            if _program(words[0]).endswith(HOLE) and word.value == "-m":
                self.python(command, through)
                return

    def started(self, command: Command, through: tuple[str, ...]) -> bool:
        """Whether the first word is a program that we know."""
        first, rest = command.words[0], command.words[1:]
        name = _program(first)
        if _PYTHON.fullmatch(name) or (name.endswith(".py") and not first.value.startswith("-")):
            self.python(command, through)
        elif name in _SHELLS or name.endswith(SHELL_SUFFIXES):
            self.script(command, through)
        elif name == "eval" and rest:
            self.shell(joined(rest, " "), command.variables, command.folder, (*through, through[-1]))
        elif name == "make":
            self.make(command, through)
        elif name in _ENGINES:
            self.reached.engine_commands.append((command, through[-1]))
        elif name == "ulimit":
            self.reached.ulimits.append(command)
        elif script := self.console_script(first.value, through[-1]):
            self.reached.launches.append(Launch(script, first.span, rest, command.variables, through))
        else:
            return False
        return True

    def python(self, command: Command, through: tuple[str, ...]) -> None:
        words, near = command.words, through[-1]
        for index, word in enumerate(words):
            if word.value == "-c":
                return
            if index and words[index - 1].value in ("-m", "--module") and not word.value.startswith("-"):
                if _LAUNCHER_MODULES.fullmatch(word.value):
                    continue
                script = self.module(word.value, near, command.folder)
            elif word.value.endswith((".py", ".ipynb")) and not word.value.startswith("-"):
                script = self.find(word.value, near, command.folder)
            else:
                continue
            if script:
                self.reached.launches.append(Launch(script, word.span, words[index + 1 :], command.variables, through))
            return

    def find(self, path: str, near: str, folder: str) -> str | None:
        if found := self.files.find(path, near, folder):
            return found
        # An image often holds one folder of the project.
        alike = self.files.ending_with(path)
        return alike[0] if len(alike) == 1 else None

    def module(self, name: str, near: str, folder: str) -> str | None:
        stem = name.replace(".", "/")
        paths = [f"{source}{stem}{ending}" for source in ("", "src/") for ending in (".py", "/__main__.py")]
        return next(filter(None, (self.files.find(path, near, folder) for path in paths)), None)

    def console_script(self, name: str, near: str) -> str | None:
        for folder in folders_above(near):
            settings = posixpath.join(folder, "pyproject.toml")
            if settings in self.files and self.files.holds(settings, "scripts]", name):
                tree = self.files.tree(settings)
                entry = text_at(tree, "project", "scripts", name) or text_at(tree, "tool", "poetry", "scripts", name)
                return self.module(entry.partition(":")[0], settings, "") if entry else None
        return None

    def script(self, command: Command, through: tuple[str, ...]) -> None:
        words = command.words
        for index, word in enumerate(words):
            is_batch = _program(words[0]) == "sbatch"
            if (flag := _SHELL_COMMAND_FLAG.fullmatch(word.value)) and word.value.startswith("--") == is_batch:
                for text in [word.cut(flag.start(1) + 1)] if flag[1] else words[index + 1 : index + 2]:
                    variables = with_arguments(command.variables, words[index + 3 :])
                    self.shell(text, variables, command.folder, (*through, through[-1]))
                return
            if word.value.endswith(SHELL_SUFFIXES):
                file = self.find(word.value, through[-1], command.folder)
                if file and file not in through:
                    variables = with_arguments(command.variables, words[index + 1 :])
                    with suppress(UnreadableFile):
                        self.shell(self.files.text(file), variables, command.folder, (*through, file))
                return

    def make(self, command: Command, through: tuple[str, ...]) -> None:
        words = command.words[1:]
        folder = posixpath.join(command.folder, _after("-C", words) or "")
        names = [chosen] if (chosen := _after("-f", words)) else MAKEFILES
        file = next(filter(None, (self.files.find(name, through[-1], folder) for name in names)), None)
        if file is None or through.count(file) > 2:
            return
        given = {
            name: word.cut(len(name) + 1) for word in words if (name := word.value.partition("=")[0]) != word.value
        }
        targets = read_make(self.files.text(file), given)
        wanted = [word.value for word in words if word.value in targets]
        wanted = wanted or [name for name in targets if not name.startswith(".")][:1]
        for name in wanted:
            wanted += [needed for needed in targets[name].prerequisites if needed in targets and needed not in wanted]
            for line in targets[name].recipe:
                self.shell(line, command.variables, "", (*through, file))


def _after(flag: str, words: Sequence[Text]) -> str | None:
    return next((word.value for before, word in pairwise(words) if before.value == flag), None)
