"""Every rule's page is true. `page_examples.py` says how a page marks its examples."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from page_examples import PAGES, difference, examples_on, missing_lines

from dllint.analysis import studies
from dllint.registry import all_rules

EXAMPLES = {f"{page.stem}-{number}": it for page in PAGES for number, it in enumerate(examples_on(page), 1)}


def each_example(wanted=lambda example: True):
    return pytest.mark.parametrize("example", [pytest.param(it, id=id_) for id_, it in EXAMPLES.items() if wanted(it)])


def test_every_rule_has_a_page():
    assert [page.stem for page in PAGES] == [rule.module for rule in all_rules()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_opens_with_its_rule_and_proves_its_claim(page):
    code, _, name = page.stem.partition("_")
    title, summary, *_ = page.read_text(encoding="utf-8").split("\n\n")
    assert title == f"# {code.upper()} {name.replace('_', '-')}"
    assert summary.endswith(".") and not re.search(r"\. [A-Z`]", " ".join(summary.split()))
    faulty = [example for example in examples_on(page) if example.marks]
    assert any("before" in example.parts or "static" in example.options for example in faulty)


@each_example()
def test_the_marked_lines_get_findings(example):
    assert example.found() == example.marks


@each_example(lambda example: example.diff is not None)
def test_facts_that_were_written_and_read_give_the_same(example, monkeypatch):
    expected, make = example.fixed(), studies.make

    def make_and_copy(topic, inputs, *rest):
        return studies.read(studies.write(make(topic, inputs, *rest), {}), inputs)

    monkeypatch.setattr(studies, "make", make_and_copy)
    assert (example.found(), example.fixed()) == (example.marks, expected)


@each_example(lambda example: example.diff is not None)
def test_the_fix_is_the_one_shown(example):
    fixed = example.fixed()
    assert difference(example.files, fixed) == example.diff
    assert example.fixed(unsafe=False) == (fixed if "fix" in example.parts else example.files)
    assert [it.message for it in example.lint(fixed) if it.severity == "error"] == []
    assert [it.message for it in example.lint(fixed, [example.code])] == []


@each_example(lambda example: example.parts.keys() & {"before", "after"})
def test_it_goes_wrong_on_torch_until_it_is_fixed(example):
    if sys.platform == "win32" or ("memory-mb" in example.options and sys.platform != "linux"):
        pytest.skip("this platform cannot measure or limit the run")
    before, after = example.parts.get("before"), example.parts.get("after")
    hangs, limit = "hangs" in example.options, int(example.options.get("memory-mb", sys.maxsize))
    fixed = example.fixed() if example.marks else example.files
    with ThreadPoolExecutor() as pool:
        faulty = None if before is None else pool.submit(example.run, example.files, until=before if hangs else None)
        healthy = None if after is None else pool.submit(example.run, fixed)
    if faulty:
        run = faulty.result()
        assert missing_lines(before, run.stdout + run.stderr) == [], run.stdout + run.stderr
        assert (run.status is None) == hangs, run.stderr
        assert run.status != 0 or run.megabytes > limit or (after is not None and run.stdout != after), run
    if healthy:
        run = healthy.result()
        assert (run.status, run.stdout) == (0, after), run.stderr
        assert run.megabytes <= limit
