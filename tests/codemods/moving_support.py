"""Applies codemods to small projects, and runs them, without the analysis."""

import os
import subprocess
import sys
import textwrap
from collections import defaultdict

from dllint.analysis.program import Program
from dllint.configs.catalogue import Catalogue
from dllint.interpreter.imports import Imports
from dllint.project.files import Project
from dllint.project.settings import Settings
from dllint.syntax.codebase import Codebase
from dllint.syntax.walk import walk


def clean(text):
    return textwrap.dedent(text).lstrip("\n")


class Sandbox:
    """A project in a folder. A single text stands for `main.py`."""

    def __init__(self, root, files):
        self.root = root
        for name, text in ({"main.py": files} if isinstance(files, str) else files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text if isinstance(text, bytes) else clean(text).encode())
        self.reload()

    def reload(self):
        project = Project(self.root, Settings())
        self.program = Program(Codebase(project), Imports(Codebase(project)), Catalogue(project))

    def text(self, file="main.py"):
        return (self.root / file).read_bytes().decode()

    def find_all(self, kind, start="", file="main.py"):
        """The nodes of a kind whose text starts so, in the order of the source."""
        text = self.program.codebase.source(file).text
        nodes = walk([self.program.codebase.module(file)])
        found = [node for node in nodes if isinstance(node, kind) and text.startswith(start, node.start)]
        return sorted(found, key=lambda node: node.start)

    def find(self, kind, start="", file="main.py"):
        return self.find_all(kind, start, file)[0]

    def edited(self, rewrite):
        """The new text of each file that a rewrite touches."""
        by_file, texts = defaultdict(list), {}
        for edit in rewrite.edits:
            by_file[edit.span.file].append(edit)
        for file, edits in by_file.items():
            text = self.program.codebase.source(file).text if (self.root / file).exists() else ""
            limit = len(text)
            for span, new in sorted(edits, reverse=True):
                assert span.end <= limit, "edits overlap"
                text, limit = text[: span.start] + new + text[span.end :], span.start
            texts[file] = text
        return texts

    def apply(self, rewrite):
        for file, text in self.edited(rewrite).items():
            compile(text, file, "exec")
            (self.root / file).write_bytes(text.encode())
        self.reload()
        return rewrite

    def run(self, start="spawn"):
        command = [sys.executable, "-S", "-B", "main.py"]
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"START": start}
        return subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, timeout=60)

    def output(self, start="spawn"):
        result = self.run(start)
        assert result.returncode == 0, f"{result.stderr}\n{self.text()}"
        return result.stdout


# Stands in for a loader: `send(function, *arguments)` calls the function in a worker, and prints the result.
WIRE = """
import multiprocessing
import os
import sys


def _work(function, arguments, keywords):
    print(function(*arguments, **keywords), flush=True)


def send(function, *arguments, **keywords):
    sys.stdout.flush()
    context = multiprocessing.get_context(os.environ["START"])
    worker = context.Process(target=_work, args=(function, arguments, keywords))
    worker.start()
    worker.join()
    if worker.exitcode:
        raise SystemExit("the worker failed")
"""


def cure(tmp_path, files, codemod):
    """Shows that a program which runs only under fork gives the same output under spawn once it is fixed."""
    box = Sandbox(tmp_path, {**({"main.py": files} if isinstance(files, str) else files), "wire.py": WIRE})
    expected = box.output(start="fork")
    broken = box.run(start="spawn")
    assert broken.returncode != 0 or broken.stdout != expected, "it was healthy already"
    rewrite = box.apply(codemod(box))
    assert box.output(start="spawn") == expected, box.text()
    return box, rewrite


def script(body, top=""):
    """A program whose `main()` has this body."""
    main = f"def main():\n{textwrap.indent(clean(body), '    ').rstrip()}\n"
    top = f"\n\n{clean(top).rstrip()}\n" if top else ""
    return f'from wire import send\n{top}\n\n{main}\n\nif __name__ == "__main__":\n    main()\n'
