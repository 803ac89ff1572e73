"""Which script a command starts, and with which arguments. Where bash and make are installed, they are the judge."""

import os
import shutil
import subprocess

import pytest
from config_support import config_files, written
from hypothesis import given, settings
from hypothesis import strategies as st

from dllint.configs.deployment import Deployment
from dllint.configs.shell import read_shell
from dllint.configs.text import HOLE, Text

PRINTER = '#!/bin/sh\nshift\nfor word; do printf "%s|" "$word"; done; echo\n'


def arguments(files, script="train.py"):
    with config_files({script: "", **files}) as found:
        return [[word.value for word in launch.arguments] for launch in Deployment(found).launches(script)]


def really(files, *command):
    if not shutil.which(command[0]) or os.name == "nt":
        pytest.skip(f"{command[0]} is not installed")
    with config_files({**files, "bin/python": PRINTER}) as found:
        root = found.project.root
        (root / "bin/python").chmod(0o755)
        environment = {"PATH": f"{root}/bin:{os.environ['PATH']}"}
        output = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    return [line.split("|")[:-1] for line in output.splitlines()]


@pytest.mark.parametrize(
    "script",
    [
        "python train.py --a 1 \\\n  --b='x y' \"q\\\"r\" '' c\\ d#e # comment",
        'N=4; OPTS="--n $N  --m"\nOPTS+=" 2"\npython train.py $OPTS "$OPTS" x${N}y',
        'export W=${W:-8}\n: "${B:=2}"\npython train.py $W $B ${W:+set} ${U-"a b"}',
        "A=(\n --x 1 # it's\n 'y z'\n)\nA+=(w)\npython train.py \"${A[@]}\" ${A[1]}",
        "for a in 1 2; do\n for b in x y; do python train.py $a$b; done\ndone",
        "F=conf/a.b.yaml\npython train.py ${F##*/} ${F%.*} ${F%%.*} ${F#*/}",
        "cat <<'EOF' >/dev/null\npython train.py no\nEOF\nif true; then python train.py yes 2>&1 | cat; fi",
        "W=1\nW=2 python train.py $W\nbash -c 'python train.py \"$1\"' _ inner",
        "bash inner.sh 4 a b",
        'CMD="python train.py --n 3"\n$CMD\neval "$CMD x"\nnohup env A=1 $CMD y',
    ],
)
def test_arguments_are_those_that_bash_passes(script):
    files = {"run.sh": script}
    if "inner.sh" in script:
        files["inner.sh"] = 'N=$1; shift\npython train.py --n "$N" "$@" "${@:2}"'
    assert [found for found in arguments(files) if HOLE not in found] == really(files, "bash", "run.sh")


def test_arguments_are_those_that_make_passes():
    makefile = (
        "W ?= 2 # few\nW ?= 3\nLATE = $(NAME)\nNAME := a\nEARLY := ${NAME}\nNAME = b\nFLAGS = --w $(W) \\\n  --x\n"
        "FLAGS += y\n\n.PHONY: train\ntrain:\n\t@V=1; python train.py $(FLAGS) \\\n\t  $(LATE) $(EARLY) $$V\n"
    )
    assert arguments({"Makefile": makefile}) == really({"Makefile": makefile}, "make", "-s")
    files = {"Makefile": makefile, "run.sh": "make -s train W=9"}
    assert arguments(files)[1:] == really(files, "bash", "run.sh")


@pytest.mark.parametrize(
    "command",
    [
        "torchrun --nproc_per_node 2 tools/train.py",
        "python -u -m torch.distributed.launch --nproc_per_node=$N tools/train.py",
        "accelerate launch --config_file a.yaml -m tools.train",
        "CUDA_VISIBLE_DEVICES=0 srun -p gpu -m block python3.11 -m tools.train",
        "cd tools && uv run train.py",
        '$PYTHON "$(dirname "$0")/../tools/train.py"',
        "${PY} -m tools.train",
        "deepspeed --include localhost:0 /workspace/project/tools/train.py",
        "docker run --rm -it -v $PWD:/app -w /app/tools image python train.py",
    ],
)
def test_launchers_are_seen_through(command):
    files = {"scripts/run.sh": f"{command} \\\r\n --n 4\r\n".encode(), "other/train.py": ""}
    assert arguments(files, "tools/train.py") == [["--n", "4"]]


@pytest.mark.parametrize(
    "command", ["echo python train.py", "# python train.py", "cp train.py x", "python a.py train.py"]
)
def test_naming_a_script_is_not_starting_it(command):
    assert arguments({"run.sh": command}) == []


def test_an_argument_is_placed_where_its_value_is_written():
    with config_files({"train.py": "", "run.sh": "#\nexport W=16\npython train.py --n $W $1"}) as files:
        [launch] = Deployment(files).launches("train.py")
        assert [written(files, word.span) for word in launch.arguments[:2]] == [("run.sh:3", "--n"), ("run.sh:2", "16")]
        assert not launch.arguments[2].is_known


def test_scripts_that_grow_or_circle_end():
    doubling = "A=xx\n" + "A=$A$A\n" * 60 + "python train.py $A"
    loops = "for a in 1 2 3 4 5 6; do\n" * 30 + "python train.py\n" + "done\n" * 30
    makefile = "A0 = x\n" + "".join(f"A{n + 1} = $(A{n})$(A{n})$(A{n})\n" for n in range(40))
    assert HOLE in arguments({"run.sh": doubling})[0][0]
    assert arguments({"run.sh": loops}) == []
    assert arguments({"run.sh": "bash run.sh\npython train.py"}) == [[]]
    assert HOLE in arguments({"Makefile": makefile + "all:\n\tpython train.py $(A40)\n\t$(MAKE) all"})[0][0]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("a1=$({})'\"`\\ \n;<#:-@[]%", max_size=16))
def test_any_text_gives_words_within_the_file(text):
    for command in read_shell(Text.of_file("run.sh", text)):
        assert all(0 <= word.span.start <= word.span.end <= len(text) for word in command.words)
