"""`dllint loaders`, and what the summary of a check says about loaders."""

import json
import os

import pytest
from support import TWO_FILES, command, write

PINNED = TWO_FILES | {"train.py": TWO_FILES["train.py"].replace("num_workers=2", "num_workers=0")}
UNSEEN = {
    "train.py": """
        import acme
        from torch.utils.data import DataLoader

        if __name__ == "__main__":
            list(DataLoader(acme.load(), num_workers=2))
        """
}
QUIET = ("--ignore", "DLL401")


def test_a_tree_for_each_loader_which_the_cache_keeps(cli, tmp_path):
    write(tmp_path, TWO_FILES)
    cli("--output-format", "json", *QUIET)
    for _ in range(2):
        done = cli("loaders", *QUIET)
        assert done.status == 0
        assert done.out.splitlines() == [
            "DataLoader  train.py:7:14",
            "\u251c\u2500 workers       2",
            "\u251c\u2500 started by    fork, spawn, forkserver",
            "\u251c\u2500 dataset       Squares  data.py:4",
            "\u251c\u2500 sends         transform = a lambda  data.py:6",
            "\u2514\u2500 findings      error[DLL201] lambda-in-worker  data.py:6",
            "",
            "1 loader: 1 with findings.",
        ]


def test_loaders_of_which_the_same_is_said_share_a_tree(cli, tmp_path):
    script = TWO_FILES["train.py"]
    write(tmp_path, TWO_FILES | {"a.py": script, "b.py": script.replace("=2", "=(4 if input() else 8)")})
    same, other, _ = (tree.splitlines() for tree in cli("loaders").out.split("\n\n"))
    assert same[:3] == ["DataLoader  a.py:7:14", "DataLoader  train.py:7:14", "\u251c\u2500 workers       2"]
    assert other[:2] == ["DataLoader  b.py:7:14", "\u251c\u2500 workers       4 or 8"]
    assert "note[DLL401]" in cli("loaders", "-v").out


def test_one_cause_is_one_gap(cli, tmp_path):
    data = "import acme\n" + TWO_FILES["data.py"].replace("lambda value: value * value", "self.spare = acme.make()")
    write(tmp_path, TWO_FILES | {"data.py": data + "\n\nclass Cubes(Squares):\n    pass\n"})
    train = TWO_FILES["train.py"].replace("Squares()", "Squares() if input() else Cubes()")
    write(tmp_path, {"train.py": "from data import Cubes\n" + train})
    cause, effect = cli("loaders").out.split("\n\n")[0].splitlines()[-2:]
    assert cause.endswith("gaps          dllint has no model of `acme.make`  data.py:7")
    assert "not checked: `Cubes.transform` and `Squares.transform`, which workers call" in effect


@pytest.mark.parametrize(("options", "is_gap"), [("", False), (", trust_remote_code=True", True)])
def test_a_tokenizer_is_a_gap_only_with_code_of_its_own(cli, tmp_path, options, is_gap):
    tokenizer = f"transformers.AutoTokenizer.from_pretrained('words'{options})"
    data = "import transformers\n" + TWO_FILES["data.py"].replace("lambda value: value * value", tokenizer)
    write(tmp_path, TWO_FILES | {"data.py": data})
    assert ("has no model" in cli("loaders").out) == is_gap


@pytest.mark.parametrize(
    ("owner", "reason"),
    [("acme.load()", "has no model of `acme.load`"), ("importlib.import_module(input())", "name of this module")],
)
def test_an_attribute_of_something_unknown_is_a_gap_where_workers_call_it(cli, tmp_path, owner, reason):
    data = "import acme, importlib\n" + TWO_FILES["data.py"].replace("lambda value: value * value", f"{owner}.step")
    write(tmp_path, TWO_FILES | {"data.py": data})
    assert reason in cli("loaders").out


def test_a_function_that_nothing_calls_is_named_as_the_cause(cli, tmp_path):
    function = "def load(samples):\n    return DataLoader(samples, num_workers=2)\n"
    write(tmp_path, {"lib.py": f"from torch.utils.data import DataLoader\n{function}"})
    assert "no call is seen to give `load` its `samples`  lib.py:2" in cli("loaders").out


def test_the_tree_is_ascii_where_the_output_is(tmp_path):
    done = command(write(tmp_path, TWO_FILES), "loaders", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.stdout.splitlines()[1] == "|- workers       2"


def test_json(cli, tmp_path):
    write(tmp_path, TWO_FILES | {"other.py": UNSEEN["train.py"]})
    other, train = json.loads(cli("loaders", "--output-format", "json", "--platform", "windows").out)
    expected = {
        "filename": "train.py",
        "location": {"row": 7, "column": 14},
        "workers": "positive",
        "start_methods": ["spawn"],
        "datasets": ["data.Squares"],
        "unknown": [],
    }
    assert {key: train[key] for key in expected} == expected
    [gap] = other["unknown"]
    assert (gap["filename"], gap["location"]["row"], "acme.load" in gap["reason"]) == ("other.py", 5, True)


@pytest.mark.parametrize(("path", "count"), [("train.py", 1), ("data.py", 1), ("model.py", 0)])
def test_a_path_has_the_loaders_that_it_builds_or_feeds(cli, tmp_path, path, count):
    write(
        tmp_path,
        TWO_FILES | {"model.py": "", "data.py": TWO_FILES["data.py"].replace("lambda value: value * value", "abs")},
    )
    assert len(json.loads(cli("loaders", path, "--output-format", "json").out)) == count


def test_a_flag_is_named_as_the_source_of_the_count(cli, tmp_path):
    parser = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--jobs', type=int, default=3)\n"
    write(tmp_path, TWO_FILES | {"train.py": parser + TWO_FILES["train.py"].replace("=2", "=parser.parse_args().jobs")})
    assert "set by `--jobs`, 3 by default  train.py:3" in cli("loaders").out
    assert json.loads(cli("loaders", "--output-format", "json").out)[0]["workers"] == "configurable"


def test_a_count_from_a_config_is_no_default(cli, tmp_path):
    reading = "import yaml\nconfig = yaml.safe_load(open('run.yaml'))\n"
    script = reading + TWO_FILES["train.py"].replace("=2", "=config['workers']")
    write(tmp_path, TWO_FILES | {"train.py": script, "run.yaml": "workers: 6\n"})
    assert "set by `workers` to 6  run.yaml:1" in cli("loaders").out


def test_a_gap_is_no_clean_bill(cli, tmp_path):
    write(tmp_path, UNSEEN)
    done = cli(*QUIET)
    assert (done.status, done.out.splitlines()) == (
        0,
        ["No findings (1 file and 1 loader checked).", "1 loader could not be followed in full; see `dllint loaders`."],
    )


def test_a_pinned_loader_shows_what_stands_between_it_and_workers(cli, tmp_path):
    write(tmp_path, PINNED)
    done = cli()
    assert done.status == 0
    assert done.out.splitlines()[1] == "1 loader is pinned to 0 workers and would fail with some; see `dllint loaders`."
    assert "with workers  error[DLL201] lambda-in-worker  data.py:6" in cli("loaders").out
    assert cli("--assume-workers").status == 1
    assert cli("--assume-workers", "--fix").status == 0
    assert (tmp_path / "train.py").read_text() == PINNED["train.py"]
    assert cli().out == "All checks passed (2 files and 1 loader checked).\n"


GUARDED = """
    import random
    from torch.utils.data import DataLoader

    def load(workers{}):
        options = {{}}
        if workers > 0:
            options["collate_fn"] = lambda batch: batch
        else:
            options["worker_init_fn"] = lambda worker: None
        return DataLoader(range(4), num_workers=workers, persistent_workers=workers > 0, **options)

    if __name__ == "__main__":
        list(load({}))
    """


@pytest.mark.parametrize(
    ("default", "argument", "place"),
    [("=0", "", "train.py:4"), ("", "0", "train.py:13"), ("", "yaml.safe_load(open('c.yaml'))['n']", "c.yaml:1")],
)
def test_code_that_tests_the_count_sees_the_assumed_workers(cli, tmp_path, default, argument, place):
    script = GUARDED.format(default, argument).replace("random", "yaml")
    write(tmp_path, {"train.py": script, "c.yaml": "n: 0"})
    assert f"pinned to 0  {place}" in cli("loaders").out
    assert f"pinned to 0  {place}" in cli("loaders", "--assume-workers").out
    found = json.loads(cli("--assume-workers", "--output-format", "json", *QUIET).out)
    assert [(one["code"], one["location"]["row"]) for one in found] == [("DLL201", 7)]
    assert cli("--assume-workers", "--fix", *QUIET).status == 0
    assert cli().out.startswith("All checks passed")


def test_a_comment_for_a_pinned_loader_is_not_unused(cli, tmp_path):
    write(tmp_path, PINNED)
    cli("--assume-workers", "--add-noqa", *QUIET)
    assert "# noqa: DLL201" in (tmp_path / "data.py").read_text()
    assert cli().out.startswith("All checks passed")


@pytest.mark.parametrize("options", [(), ("--ignore", "DLL002")])
def test_an_analysis_that_stopped_short_does_not_pass(cli, tmp_path, options):
    levels = "".join(f"def level{depth + 1}(): return level{depth}()\n" for depth in range(400))
    script = UNSEEN["train.py"].replace("acme.load()", "level400()").replace("\n        ", "\n")
    write(tmp_path, {"train.py": f"def level0(): return [1]\n{levels}{script}"})
    out = cli(*QUIET, *options).out
    assert "All checks passed" not in out
    assert ("The check is incomplete" in out) == (not options)


def test_no_loaders(cli, tmp_path):
    write(tmp_path, {"a.py": ""})
    assert "`loader-factories`" in cli("loaders").out
    assert cli("loaders", "--output-format", "json").out == "[]\n"
