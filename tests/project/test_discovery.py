import os
import random
import subprocess

import pytest
from support import inside, write

from dllint.project.discovery import discover
from dllint.project.patterns import Glob
from dllint.project.roots import find_root, guess_root


def git(folder, *arguments):
    options = ["-c", "core.excludesFile=", "-c", "core.quotePath=false"]
    return subprocess.run(["git", *options, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def empty(folder, *names):
    return write(folder, dict.fromkeys(names, ""))


def test_lists_python_and_notebooks_but_not_environments(tmp_path):
    empty(tmp_path, "a.py", "b.ipynb", "c.txt", "._a.py", "pkg/d.py", "build/e.py", ".ipynb_checkpoints/b.ipynb")
    empty(tmp_path, "myenv/pyvenv.cfg", "myenv/bin/x.py", "conda/conda-meta/history", "conda/y.py", "venv/z.py")
    assert discover(tmp_path).files == ["a.py", "b.ipynb", "build/e.py", "pkg/d.py"]


def test_pipes_and_symlink_loops_are_passed_over(tmp_path):
    empty(tmp_path, "a.py")
    os.mkfifo(tmp_path / "pipe.py")
    os.mkfifo(tmp_path / ".gitignore")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "self.py").symlink_to("self.py")
    (tmp_path / "dangling.py").symlink_to("nothing")
    (tmp_path / "alias.py").symlink_to("a.py")
    listing = discover(tmp_path)
    assert (listing.files, listing.links) == (["a.py", "alias.py"], {"alias.py": "a.py"})


def test_an_unreadable_folder_is_named(tmp_path, monkeypatch):
    empty(tmp_path, "a.py", "locked/b.py")
    scandir = os.scandir

    def refuse(path):
        if "locked" in path:
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    listing = discover(tmp_path)
    assert (listing.files, listing.unlisted) == (["a.py"], {"locked": "it cannot be read: permission denied"})


def test_gitignore_agrees_with_git(tmp_path):
    folders = ["", "a/", "a/b/", "a/b/data/", "data/", "data/a/", "x y/"]
    empty(tmp_path, *(folder + name for folder in folders for name in ("m.py", "n1.py", "#c.py", "[z].py")))
    git(tmp_path, "init", "-q")
    pieces = ["a", "b", "data", "*", "**", "m.py", "*.py", "n?.py", "[mn]*", "[^m]*.py", "x y", r"\#c.py", r"\[z].py"]
    draw = random.Random(1)

    def line():
        path = "/".join(draw.choices(pieces, k=draw.choice([1, 1, 2, 3])))
        return draw.choice(["", "", "!", "/", "!/"]) + path + draw.choice(["", "", "/", "  ", "\r"])

    for _ in range(40):
        rules = {f"{folder}.gitignore": "\n".join(line() for _ in range(4)) + "\n" for folder in ("", "a/")}
        write(tmp_path, {name: text.encode() for name, text in rules.items()})
        listed = git(tmp_path, "ls-files", "--others", "--exclude-standard").splitlines()
        assert discover(tmp_path).files == sorted(name for name in listed if name.endswith(".py")), rules


def test_tracked_files_are_not_ignored(tmp_path):
    write(tmp_path, {".gitignore": "data\n", "data/sets.py": "", "data/scratch.py": "", "sub/data/other.py": ""})
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", "-f", "data/sets.py")
    assert discover(tmp_path).files == ["data/sets.py"]


def test_tracked_files_in_worktrees_submodules_and_compact_indexes(tmp_path):
    first = write(tmp_path / "first", {".gitignore": "data\n", "data/sets.py": ""})
    commit = ["-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "first"]
    for arguments in (["init", "-q"], ["add", "-f", "."], commit, ["update-index", "--index-version", "4"]):
        git(first, *arguments)
    git(first, "worktree", "add", "../second")
    outer = write(tmp_path / "outer", {".gitignore": "data\n"})
    git(outer, "init", "-q")
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", "../first", "lib")
    empty(tmp_path, "first/data/new.py", "second/data/new.py", "outer/lib/data/new.py")
    assert discover(first).files == discover(tmp_path / "second").files == ["data/sets.py"]
    assert discover(outer).files == ["lib/data/sets.py"]


def test_git_runs_nothing_that_the_repository_configures(tmp_path):
    write(tmp_path, {"a.py": "", "monitor": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (tmp_path / "monitor").chmod(0o755)
    for arguments in (["init", "-q"], ["add", "a.py"], ["config", "core.fsmonitor", str(tmp_path / "monitor")]):
        git(tmp_path, *arguments)
    assert discover(tmp_path).files == ["a.py"]
    assert not (tmp_path / "ran").exists()
    git(tmp_path, "ls-files", "--others")
    assert (tmp_path / "ran").exists()


def test_without_git_the_ignore_files_are_read_and_the_doubt_is_told(tmp_path, monkeypatch):
    write(tmp_path, {".gitignore": "\ufeffdata\r\n!\r\n*_old.py\r\n", "sub/.gitignore": "!kept_old.py\n"})
    empty(tmp_path, "a.py", "data/b.py", "sub/c_old.py", "sub/kept_old.py")
    listing = discover(tmp_path)
    assert (listing.files, listing.unlisted) == (["a.py", "sub/kept_old.py"], {})
    git(tmp_path, "init", "-q")
    monkeypatch.setenv("PATH", "")
    assert discover(tmp_path).files == listing.files
    assert "git is not installed" in discover(tmp_path).unlisted[""]


def test_config_files_and_launch_scripts_are_listed_apart(tmp_path):
    names = ["Dockerfile.gpu", "Makefile", "a.gin", "a.json", "conf/a.yaml", "run.sh", "run.slurm"]
    listing = discover(empty(tmp_path, "Makefile.py", "notes.txt", *names))
    assert (listing.files, listing.config_files) == (["Makefile.py"], names)


def test_a_named_path_is_listed_although_ignored(tmp_path):
    write(tmp_path, {".gitignore": "runs\nold.py\n", "runs/a.py": "", "old.py": "", "tool": ""})
    assert discover(tmp_path).files == []
    assert discover(tmp_path, named=["runs", "old.py", "tool"]).files == ["old.py", "runs/a.py", "tool"]


def test_a_file_in_an_ignored_folder_is_listed_with_its_package(tmp_path):
    write(tmp_path, {".gitignore": "vendor\n"})
    files = ["vendor/lib/src/data.py", "vendor/lib/tools/train.py"]
    empty(tmp_path, "vendor/lib/pyproject.toml", "vendor/other/a.py", *files)
    assert discover(tmp_path, named=files[1:]).files == files


def test_excluded_code_is_listed_but_excluded_data_is_not_walked(tmp_path):
    empty(tmp_path, "a.py", "vendor/lib/b.py", "images/train/cats/deep.py")
    listing = discover(tmp_path, [Glob.parse(name, tmp_path) for name in ("vendor", "images")])
    assert (listing.files, listing.excluded) == (["a.py", "vendor/lib/b.py"], {"vendor/lib/b.py"})


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("vendor", "src/vendor/a.py", "src/vendored/a.py"),
        ("vendor/", "vendor/a.py", "vendor.py"),
        ("./vendor", "vendor/a.py", "src/vendor/a.py"),
        ("*_old.py", "src/a_old.py", "src/a.py"),
        ("tests/*", "tests/unit/a.py", "src/tests/a.py"),
        ("**/gen/*.py", "gen/a.py", "general/a.py"),
        ("src\\old", "src/old/a.py", "old/a.py"),
        ("/p/src/a.py", "src/a.py", "a.py"),
        ("../p/src", "src/a.py", "lib/src/a.py"),
        ("runs[1]/a.py", "runs[1]/a.py", "runs2/a.py"),
        ("!src/*", "lib/a.py", "src/a.py"),
        ("p", "p/a.py", "a.py"),
    ],
)
def test_globs(pattern, matched, unmatched):
    glob = Glob.parse(pattern, "/p")
    assert glob.matches(matched, "/p")
    assert not glob.matches(unmatched, "/p")


def test_the_root_is_the_repository_or_else_the_outermost_package(tmp_path):
    empty(tmp_path, "pyproject.toml", "plain/dllint.toml", "clone/.git/HEAD", "clone/lib/pyproject.toml")
    assert find_root(tmp_path / "plain") == tmp_path
    assert find_root(tmp_path / "clone/lib") == tmp_path / "clone"


def test_a_repository_of_dot_files_does_not_swallow_the_projects_in_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(empty(tmp_path, ".git/HEAD", "work/pyproject.toml", "work/src/a.py")))
    assert find_root(tmp_path / "work/src") == tmp_path / "work"


def test_an_unmarked_project_takes_in_those_who_may_import_it(tmp_path):
    empty(tmp_path, "work/train.py", "work/lib/data.py", "other/pkg/__init__.py")
    with inside(tmp_path / "work") as work:
        assert guess_root(work / "lib") == work
        assert guess_root(tmp_path / "other/pkg") == tmp_path / "other"


def test_a_download_whose_code_is_all_in_folders_is_one_project(tmp_path):
    empty(tmp_path, "download/README.md", "download/main/train.py", "download/lib/data.py")
    with inside(tmp_path / "download") as top:
        assert guess_root(top / "main") == top
    with inside(tmp_path) as many:
        assert guess_root(many / "download/main") == many / "download/main"
