import codecs
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import notebook, write

from dllint.project import magics
from dllint.project.files import Project
from dllint.project.hazard import CannotFix, Edit
from dllint.project.notebook import edit_notebook, read_notebook
from dllint.project.settings import Settings
from dllint.project.source import UnreadableFile
from dllint.project.span import Span


def holding(folder, name, content):
    return Project(write(folder, {name: content}), Settings())


def replacing(source, old, new):
    start = source.text.index(old)
    return Edit(Span(source.file, start, start + len(old)), new)


def cells(content):
    return ["".join(cell["source"]) for cell in json.loads(content)["cells"]]


@pytest.mark.parametrize(
    ("head", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("# -*- coding: latin-1 -*-\r\n", "latin-1"),
        ("#!/usr/bin/python\r# vim: set fileencoding=gbk :\r", "gbk"),
        ("\n# coding=cp1252\n", "cp1252"),
        ("# coding: utf-8-unix\n", "utf-8"),
        ("x = 0\n# coding: latin-1\n", "utf-8"),
    ],
)
def test_an_edit_keeps_every_other_byte(tmp_path, head, encoding):
    text = f"{head}name = '\u00e9'\f\r\nold = 1\r"
    project = holding(tmp_path, "a.py", text.encode(encoding))
    assert project.source("a.py").text == text
    edited = project.edited("a.py", [replacing(project.source("a.py"), "old", "new")])
    assert edited == text.replace("old", "new").encode(encoding)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a = 1\nb = '\xe9'\n", "line 2 is not valid utf-8"),
        (b"# coding: klingon\n", "unknown encoding: klingon"),
        (b"# coding: zlib\n", "not a text encoding"),
        ("DataLoader".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_decoded_says_why(tmp_path, content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        holding(tmp_path, "a.py", content).source("a.py")


def test_an_edit_that_the_encoding_cannot_hold_is_refused(tmp_path):
    project = holding(tmp_path, "a.py", b"# coding: latin-1\nold = 1\n")
    with pytest.raises(CannotFix, match="iso-8859-1"):
        project.edited("a.py", [replacing(project.source("a.py"), "old", "\u540d")])
    with pytest.raises(CannotFix, match="declaration"):
        project.edited("a.py", [Edit(Span("a.py", 0, 0), "import os\n")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_edit_to_a_config_file_keeps_every_other_byte(tmp_path, encoding):
    text = "# r\u00e9glages, coding: none\r\nshm: old\r\n"
    project = holding(tmp_path, "a.yaml", text.encode(encoding))
    edited = project.edited("a.yaml", [replacing(project.source("a.yaml"), "old", "8g")])
    assert edited == text.replace("old", "8g").encode(encoding)
    other = project.with_overlays({"a.yaml": edited})
    assert (other.files, other.config_files, other.source("a.yaml").line(2)) == ([], ["a.yaml"], "shm: 8g")


def test_overlays_stand_in_for_the_disk(tmp_path):
    project = holding(tmp_path, "a.py", "on_disk")
    other = project.with_overlays({"a.py": "edited", "new.py": b"new"})
    assert (other.files, other.searchable("a.py"), other.exists("new.py")) == (["a.py", "new.py"], b"edited", True)
    assert (project.files, project.searchable("a.py"), project.exists("new.py")) == (["a.py"], b"on_disk", False)


@pytest.mark.parametrize(
    "line",
    [
        "%matplotlib inline",
        "!pip install 'a (b' \\\n    torch",
        "files = !ls",
        "a, b = %sx ls",
        "DataLoader?",
        "??torch.load",
        "pip install -q torch",
        "cd ../data",
        "for x in y:\n    !echo {x}",
        "%%time",
        "%time for x in y: pass",
        "%time y = f(1,\n  2)",
        "!",
    ],
)
def test_magics_become_python_of_the_same_length(line):
    cell = f"{line}\nafter = 1\n"
    masked = magics.mask(cell)
    compile(masked, "cell", "exec")
    assert (len(masked), masked.count("\n")) == (len(cell), cell.count("\n"))
    assert masked.endswith("\nafter = 1\n")


@pytest.mark.parametrize(
    "code",
    [
        "x = (a\n  % b)",
        "x = a \\\n  % b",
        's = """\n!not a shell line\n"""',
        "ls = 1",
        "run (1)",
        "x = a != b",
        "x %= 2",
    ],
)
def test_python_is_left_alone(code):
    assert magics.mask(code) == code


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("%!?=\\\n\r'\"#([ atime", max_size=30))
def test_masking_never_moves_an_offset(cell):
    assert len(magics.mask(cell)) == len(cell)


def test_only_code_cells_are_read_and_all_cells_are_counted(tmp_path):
    content = notebook("md:DataLoader", "a = 1", "%%bash\nDataLoader", "%time b = 2\nc = 3")
    project = holding(tmp_path, "a.ipynb", content)
    source = project.source("a.ipynb")
    assert b"DataLoader" not in project.searchable("a.ipynb")
    assert source.place(source.text.index("b = 2")) == (4, 1, 7)
    assert source.place(source.text.index("3")) == (4, 2, 5)
    assert not source.hosted
    assert read_notebook("a.ipynb", notebook("a = 1", colab={})).hosted
    assert read_notebook("a.ipynb", notebook("a <- 1", kernelspec={"language": "R"})).text == ""


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"cells": [', "not valid JSON"),
        (b"[]", "no list of cells"),
        (b'{"worksheets": []}', "format 3"),
    ],
)
def test_a_damaged_notebook_says_why(content, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read_notebook("a.ipynb", content)


@pytest.mark.parametrize("indent", [1, 2, "\t", None])
@pytest.mark.parametrize("saved", [bytes, lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n")])
def test_a_notebook_edit_changes_only_that_source(indent, saved):
    content = saved(notebook("md:old", "!ls\nold = '\u00e9'", "z = 1", indent=indent))
    source = read_notebook("a.ipynb", content)
    edited = edit_notebook(content, source, [replacing(source, "old", "first = 0\nnew")])
    assert edited == saved(notebook("md:old", "!ls\nfirst = 0\nnew = '\u00e9'", "z = 1", indent=indent))


@pytest.mark.parametrize(
    ("start", "end", "text", "expected"),
    [
        (0, 0, "x\n", ["x\na\nb", "%%time\nc"]),
        (4, 4, "x\n", ["a\nb", "%%time\nx\nc"]),
        (13, 13, "x\n", ["a\nb", "%%time\nc\nx"]),
        (2, 4, "", ["a", "%%time\nc"]),
        (0, 4, "x\n", ["x", "%%time\nc"]),
    ],
)
def test_edits_at_the_edges_of_cells(start, end, text, expected):
    content = notebook("a\nb", "%%time\nc")
    edit = Edit(Span("a.ipynb", start, end), text)
    assert cells(edit_notebook(content, read_notebook("a.ipynb", content), [edit])) == expected


def test_a_mask_never_leaks_into_a_notebook():
    content = notebook("def f():\n    !ls -l\n", "x = 1")
    source = read_notebook("a.ipynb", content)
    function = source.text[: source.cell_spans[0].end]
    for edit in (replacing(source, function, ""), replacing(source, "x = 1", function)):
        with pytest.raises(CannotFix, match="magic"):
            edit_notebook(content, source, [edit])
