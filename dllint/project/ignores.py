"""Which paths git ignores. Git is asked where there is a repository, and `pathspec` reads `.gitignore` elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from dllint.project.disk import read_regular, reason

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_GIT_SECONDS = 120
# With these, `ls-files` starts no program that a repository's config names: no file monitor, pager or fetch.
_GIT_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=", "--git-dir=.git", "--work-tree=.")
_GIT_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
# A commit hook is given these, and they describe another repository where this one is a submodule.
_HOOK_VARIABLES = ("GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class GitFailed(Exception):
    """The message is the cause, as a clause."""


class Ignores(NamedTuple):
    """Paths count from the project's root, and that of a folder ends in a slash."""

    # Git's answer, which holds no tracked file. None where `.gitignore` files are read instead.
    from_git: frozenset[str] | None = None
    # Each `.gitignore` with its folder, innermost first.
    files: tuple[tuple[str, GitIgnoreSpec], ...] = ()

    def has(self, path: str) -> bool:
        if self.from_git is not None:
            return path in self.from_git
        for folder, patterns in self.files:
            if (ignored := patterns.check_file(path[len(folder) :]).include) is not None:
                return ignored
        return False

    def with_file(self, folder: str, path: str) -> Ignores:
        """Adds the `.gitignore` at the absolute `path`, unless git has already read it."""
        if self.from_git is not None:
            return self
        from pathspec import GitIgnoreSpec

        try:
            lines = os.fsdecode(read_regular(path, 1 << 20)).removeprefix("\ufeff").splitlines()
        except OSError:
            return self
        patterns = GitIgnoreSpec([])
        for line in lines:
            try:
                patterns += GitIgnoreSpec.from_lines([line])
            except ValueError:  # Git, too, passes over a line that is no pattern.
                continue
        return Ignores(None, ((folder, patterns), *self.files))


def ask_git(repository: str, folder: str, skipped_names: Iterable[str]) -> Ignores:
    """`repository` is an absolute path, and `folder` is its path from the root. Raises GitFailed."""
    import subprocess

    listing = ("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard")
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        done = subprocess.run(
            [_find_git(), *_GIT_OPTIONS, *listing, *(f"--exclude={name}/" for name in skipped_names)],
            cwd=repository,
            env=environment | _GIT_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except OSError as error:
        raise GitFailed(reason(error)) from None
    except subprocess.TimeoutExpired:
        raise GitFailed(f"it gave no answer in {_GIT_SECONDS} seconds") from None
    if done.returncode:
        raise GitFailed(os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: "))
    return Ignores(frozenset(folder + path for path in os.fsdecode(done.stdout).split("\0") if path))


def _find_git() -> str:
    """Never a program in the working folder, where Windows looks first."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        if os.path.isfile(path := os.path.join(folder, "git.exe" if os.name == "nt" else "git")):
            return path
    raise GitFailed("git is not installed")
