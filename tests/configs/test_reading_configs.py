"""Each format becomes a tree with the parser's own values, and with places."""

import json

import pytest
import yaml
from config_support import config_files, written
from hypothesis import given, settings
from hypothesis import strategies as st

from dllint.configs.json_reader import read_json
from dllint.configs.nodes import Tagged, Unresolved, child, to_python
from dllint.configs.yaml_reader import read_yaml
from dllint.project.source import UnreadableFile

WORDS = st.text(st.characters(exclude_categories=["Cs"]), max_size=6).filter(lambda word: word != "<<")
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(DATA, st.booleans())
def test_what_is_dumped_is_read_back(data, flat):
    assert to_python(read_yaml("a.yaml", yaml.safe_dump(data, default_flow_style=flat))[0]) == data
    assert to_python(read_json("a.json", json.dumps(data, indent=None if flat else 2))) == data


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab1:-,{}[]\"'&*!<|> \n#/\\", max_size=20))
def test_any_text_is_read_or_refused(text):
    for read in (read_yaml, read_json):
        try:
            assert read("file", text) is not None
        except UnreadableFile as error:
            assert error.cause


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("a.yaml", "note: \U0001f600 caf\u00e9\r\nloaders:\r\n- workers: 1\r\n- workers: 4\r\n", ("a.yaml:4", "4")),
        ("a.yaml", b"\xef\xbb\xbf# caf\xe9\nloaders: [1, {workers: 4}]", ("a.yaml:2", "4")),
        ("a.yaml", "x: 1\nloaders: [1, {workers: 4}]".encode("utf-16"), ("a.yaml:2", "4")),
        ("a.yaml", "x: &x {workers: 4}\ny: &y {workers: 5}\nloaders: [1, {<<: [*x, *y]}]", ("a.yaml:1", "4")),
        ("a.json", '{// "a\n"loaders": [1, /* } */\n{"workers": 4,},], "u": "a//b"}', ("a.json:3", "4")),
        ("a.toml", "workers = 0\n[[loaders]]\nworkers = 1\n[[loaders]]\nworkers = 4", ("a.toml:5", "workers")),
    ],
)
def test_a_value_knows_its_place(name, text, place):
    with config_files({name: text}) as files:
        node = child(files.tree(name), "loaders", 1, "workers")
        assert (node.value, written(files, node.span)) == (4, place)


def test_a_tag_is_kept_and_never_run():
    [node] = read_yaml("a.yaml", "!!python/object/apply:os.getcwd []")
    assert isinstance(node, Tagged) and node.tag == "!!python/object/apply:os.getcwd"


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
TALL = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
REFUSED = {
    "bomb.yaml": (BOMB, "expands to more than 100,000 values"),
    "tall.yaml": (TALL, "nested more than 64"),
    "deep.yaml": ("[" * 200_000, " nest"),
    "deep.json": ("[" * 200_000, "nested more than 64"),
    "deep.toml": ("a = " + "[" * 100 + "]" * 100, "nested more than 64"),
    "cycle.yaml": ("a: &a [*a]", "the anchor `a` contains itself"),
    "large.json": (b" " * (2 << 20), "larger than 1 MB"),
    "template.yaml": ("{% if x %}\na: 1\n{% endif %}", "it is a template"),
    "filled.yaml": ("{{ workers }}", "it is a template"),
    "damaged.yaml": ("a: [1\nb: 2", "not valid YAML: did not find expected"),
    "damaged.json": ('{"a": 1', "not valid JSON: expecting ',' delimiter"),
    "empty.json": ("", "not valid JSON"),
    "damaged.toml": ("a = ", "not valid TOML"),
    "two.yaml": ("a: 1\n---\na: 2", "several documents"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_gives_its_reason(name):
    text, reason = REFUSED[name]
    with config_files({name: text}) as files:
        node = files.tree(name)
    assert isinstance(node, Unresolved) and reason in node.reason and node.span.file == name
