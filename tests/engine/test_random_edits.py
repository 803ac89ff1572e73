"""Reusing an analysis after an edit in the server must give what a fresh one gives."""

import random

import pytest
from support import inside, write

from dllint import lint_paths
from dllint.analysis.analyser import Analyser
from dllint.engine.configuration import Overrides
from dllint.engine.stack import run_deep
from dllint.engine.survey import Survey
from dllint.engine.targets import open_project
from dllint.lsp.session import Session
from dllint.registry import all_rules
from dllint.syntax.codebase import Codebase

FILES = {
    "dllint.toml": 'ignore = ["DLL401"]',
    "pipeline/__init__.py": "from .build import *\nfrom .rows import Rows\n",
    "pipeline/rows.py": '''
        from torch.utils.data import Dataset


        class Rows(Dataset):
            """Holds a transform.

            # Not a comment.
            """

            def __init__(self, transform):
                self.transform = transform

            def describe(self):
                size = len(self)
                return size

            def __len__(self):
                return 4

            def __getitem__(self, index):
                return self.transform(index)
        ''',
    "pipeline/build.py": """
        from torch.utils.data import DataLoader

        from .settings import workers


        def unused(value):
            value += 1
            return value


        def make_loader(rows):
            return DataLoader(
                rows,
                num_workers=workers(),
            )
        """,
    "pipeline/settings.py": "def workers():\n    count = 2\n    return count\n",
    "model.py": "def forward(batch):\n    batch += 1\n    return batch\n",
    "train.py": """
        from model import forward
        from pipeline import Rows, make_loader


        def main():
            rows = Rows(
                lambda value: (
                    value
                )
            )
            for batch in make_loader(rows):
                print(batch)


        if __name__ == "__main__":
            main()
        """,
}
ADDED_LINES = ["", "   ", "# a note", "# global DataLoader", "# import model", "# dllint: ignore-file", "count = 0"]
ADDED_LINES += ["pass", "import pipeline.build", "global count", "make_loader(Rows(lambda: 1))", "return (", "x = \\"]
ADDED_LINES += ["SPARE = 1", "workers = 0", "Rows = None", "def spare(): pass", '"""Text."""', "DataLoader = 1"]
ENDINGS = ["  # why", "  ", "  # noqa", "  # dllint: ignore[DLL9]", "; count = 0"]


def edited(draw, text):
    lines = text.split("\n")
    row = draw.randrange(len(lines))
    indent = lines[row][: len(lines[row]) - len(lines[row].lstrip())]
    step = draw.choice(["add"] * 4 + ["end", "end", "remove"])
    if step == "add":
        lines.insert(row, indent + draw.choice(ADDED_LINES))
    elif step == "end":
        lines[row] += draw.choice(ENDINGS)
    elif len(lines) > 1:
        del lines[row]
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(2))
def test_a_session_gives_what_a_fresh_one_gives(tmp_path, seed):
    draw, seen = random.Random(seed), set()
    write(tmp_path, FILES)
    original = {path.relative_to(tmp_path).as_posix(): path.read_text() for path in sorted(tmp_path.rglob("*.py"))}

    def findings(session):
        return repr([vars(finding) for _, finding in run_deep(session.findings)])

    session = Session(tmp_path, original, lambda file: None)
    for step in range(80):
        buffers = dict(session.buffers if step % 4 else original)
        file = draw.choice(list(buffers))
        buffers[file] = edited(draw, buffers[file])
        session.update(buffers, saved=buffers)
        seen.add(found := findings(session))
        assert found == findings(Session(tmp_path, buffers, lambda file: None))
    assert len(seen) > 3


def test_skipping_files_gives_the_same_findings_as_running_all(tmp_path, monkeypatch):
    write(tmp_path, FILES | {"prepare.py": "import model\n\nprint(model.forward(1))\n"})

    def analysed(reference):
        monkeypatch.setenv("DLLINT_REFERENCE", reference)
        codebase = Codebase(open_project(tmp_path, Overrides())[0])
        survey = Survey(codebase, Analyser(codebase))
        found = [(one.rule.code, one.hazard.span, one.hazard.route) for one in survey.found(all_rules())]
        return found, set(codebase._summaries)

    (quick, few), (slow, every) = run_deep(lambda: (analysed("0"), analysed("1")))
    assert quick and quick == slow
    assert few < every


def test_a_constant_that_another_module_missed_is_seen(tmp_path):
    build = FILES["pipeline/build.py"].replace("from .settings import workers", "from . import settings")
    files = FILES | {"pipeline/build.py": build.replace("workers()", "settings.WORKERS")}
    with inside(write(tmp_path, files)):
        assert [finding.code for finding in lint_paths(".").findings] == ["DLL201"]
        with open("pipeline/settings.py", "a") as settings:
            settings.write("WORKERS = 0\n")
        assert lint_paths(".").findings == []
