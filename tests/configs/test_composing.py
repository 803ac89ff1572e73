"""Composition, interpolation and inheritance give what Hydra, OmegaConf, fvcore and gin give."""

import pytest
from config_support import config_files, written

from dllint.configs.gin_reader import GinConfig
from dllint.configs.hydra import SearchPath, compose
from dllint.configs.interpolation import resolved
from dllint.configs.merging import with_bases
from dllint.configs.nodes import Scalar, Unresolved, child, descendants, to_python
from dllint.configs.text import Text
from dllint.configs.yaml_reader import read_yaml
from dllint.project.span import Span

NOWHERE = Span("train.py", 0, 0)
CONFIGS = {
    "conf/main.yaml": """
        defaults:
          - _self_
          - shared
          - data: photos
          - data@held_out: sounds
          - optional tuning: ${data}
          - optional local: absent
          - steps: [crop, flip]
          - experiment: null
          - override hydra/job_logging: disabled
        workers: 2
        size: ???
        """,
    "conf/shared.yaml": "size: 8\nseed: 1",
    "conf/data/photos.yaml": "defaults: [base, loader: fast, /steps@_here_: crop]\nkind: photos\nsize: ${size}",
    "conf/data/sounds.yaml": "defaults: [_self_, base, /steps/flip@_global_.extra]\nkind: sounds",
    "conf/data/base.yaml": "kind: base\nroot: [a, b]",
    "conf/data/loader/fast.yaml": "workers: ${workers}",
    "conf/data/loader/slow.yaml": "# @package data.slow\nworkers: 0",
    "conf/tuning/sounds.yaml": "rate: 3",
    "conf/steps/crop.yaml": "crop: {size: '${..factor}x${size}'}\nfactor: 2",
    "conf/steps/flip.yaml": "flip: true",
    "conf/extra/more.yaml": "# @package _global_\nworkers: 5",
    "conf/experiment/quiet.yaml": "# @package _global_\ndefaults: [override /data: sounds]\ndata: {root: [c]}",
    "conf/experiment/slow.yaml": "# @package _global_\ndefaults: [quiet, _self_]\nseed: 7",
}


def composed(files, *overrides, name="main"):
    words = [Text.standing_for(word, NOWHERE) for word in overrides]
    return resolved(compose(SearchPath(files, "conf"), Scalar(NOWHERE, name), words).tree).tree


@pytest.mark.parametrize(
    "overrides",
    [
        "",
        "data=sounds",
        "data/loader=slow data@held_out=photos",
        "experiment=quiet",
        "experiment=slow data=photos",
        "+extra=more ~data@held_out",
        "workers=9 +data.loader.pin=true ++seed=[1,2] ~data.kind data.root.1=z",
    ],
)
def test_composing_as_hydra_does(overrides):
    hydra, omegaconf = pytest.importorskip("hydra"), pytest.importorskip("omegaconf")
    with config_files(CONFIGS) as files:
        with hydra.initialize_config_dir(str(files.project.root / "conf"), version_base=None):
            real = omegaconf.OmegaConf.to_container(hydra.compose("main", overrides.split()), resolve=True)
        assert to_python(composed(files, *overrides.split())) == real


def test_an_interpolated_value_keeps_the_place_where_it_is_written():
    with config_files(CONFIGS) as files:
        assert written(files, child(composed(files), "data", "loader", "workers").span) == ("conf/main.yaml:11", "2")


def test_interpolating_as_omegaconf_does():
    omegaconf = pytest.importorskip("omegaconf")
    text = r"""
        a: {b: [1, {c: x}], d: '${.b[0]}', e: '${..k}-${a.b.1.c}', f: '\${a}'}
        k: b
        alias: ${a}
        through: ${alias.${k}.1}
        chosen: ${oc.select:a.none,4}
        parsed: ${oc.decode:${k}}
        """
    real = omegaconf.OmegaConf.to_container(omegaconf.OmegaConf.create(text), resolve=True)
    assert to_python(resolved(read_yaml("a.yaml", text)[0]).tree) == real


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a: ${b}\nb: ${a}", "refers to itself"),
        ("a: {b: '${a}'}", "refers to itself"),
        ("a: ${oc.env:WORKERS,2}", "environment variable `WORKERS`"),
        ("a: x${eval:'1 + 1'}", "the resolver `eval`"),
        ("a: ${b", "never closed"),
        ("a: ${b.c}", "has no `b.c`"),
        ("a0: [x]\n" + "".join(f"a{n + 1}: ['${{a{n}}}', '${{a{n}}}']\n" for n in range(40)), "100,000 values"),
        ("a0: xx\n" + "".join(f"a{n + 1}: ${{a{n}}}${{a{n}}}\n" for n in range(40)), "more than a short string"),
        ("".join(f"a{n}: ${{a{n + 1}}}\n" for n in range(2000)), "levels deep"),
    ],
    ids=range(9),
)
def test_an_interpolation_that_cannot_be_known_says_why(text, reason):
    nodes = descendants(resolved(read_yaml("a.yaml", text)[0]).tree)
    assert any(isinstance(node, Unresolved) and reason in node.reason for node in nodes)


def test_a_part_that_cannot_be_read_spoils_only_itself():
    with config_files(CONFIGS | {"conf/steps/flip.yaml": "a: [", "conf/data/base.yaml": "defaults: [base]"}) as files:
        tree = composed(files)
    assert "conf/steps/flip.yaml was not read" in child(tree, "steps").unread.reason
    assert "includes itself" in child(tree, "data").unread.reason
    assert to_python(child(tree, "data", "loader")) == {"workers": 2}


def test_inheriting_as_fvcore_does():
    config = pytest.importorskip("fvcore.common.config")
    texts = {
        "a/top.yaml": "_BASE_: ../b.yaml\nD: {X: 2}",
        "b.yaml": "_BASE_: c.yaml\nE: [1]",
        "c.yaml": "D: {X: 1, Y: 1}",
    }
    with config_files(texts) as files:
        assert to_python(with_bases(files, "a/top.yaml", "_BASE_")) == config.CfgNode.load_yaml_with_base("a/top.yaml")
    with config_files({"a.yaml": "_BASE_: b.yaml", "b.yaml": "_BASE_: a.yaml"}) as files:
        assert with_bases(files, "a.yaml", "_BASE_").unread.reason == "a.yaml inherits from itself"


def test_gin_statements():
    texts = {
        "a.gin": """
            import data.steps  # comment
            include 'b.gin'
            val/steps.Crop.sizes = [(1), (2,), \\
                {'#': -1e-3}]
            fit:
              step = @val/Crop()
              workers = %W
            """,
        "b.gin": "W = 4\ninclude 'a.gin'",
    }
    with config_files(texts) as files:
        config = GinConfig()
        config.add_file(files, "a.gin")
    macro, sizes, step, workers = config.bindings
    assert config.imports == {"data.steps": "data.steps"} and "includes itself" in config.unread.reason
    assert (*macro[:3], macro.value.value) == ("", "", "W", 4)
    assert (*sizes[:3], to_python(sizes.value)) == ("val", "steps.Crop", "sizes", [1, [2], {"#": -0.001}])
    assert (step.selector, step.value.tag, step.value.content.value, workers.value.tag) == (
        "fit",
        "@()",
        "val/Crop",
        "%",
    )
