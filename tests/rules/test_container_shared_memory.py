"""DLL403 and its fix. Fixed files go through Compose's and Kubernetes' own validation, where those are installed."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml
from support import command, fix, lint, project

TRAIN = """
import argparse
import torch
from torch.utils.data import DataLoader

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--workers", type=int, default=1)
    images = torch.zeros(3, 1).expand(3, 10_000_000)
    for batch in DataLoader(images, batch_size=3, num_workers=parser.parse_args().workers):
        print(batch.shape[0])
"""
SCRIPTS = {"train.py": TRAIN, "serve.py": "print(1)"}
SERVICE = "services:\n  fit:\n    image: app\n    command: python train.py\n"
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: fit}\nspec:\n"
CONTAINER = "  containers:\n  - name: fit\n    image: app\n    command: [python, train.py]\n"
MOUNT = "    volumeMounts: [{name: shm, mountPath: /dev/shm/}]\n"

# What the fix inserts stands between ⟦ and ⟧.
FIXED = {
    "compose.yaml": "services:\r\n    fit:\r\n        image: app\r\n        command: python train.py  # go⟦\r\n"
    "        shm_size: 8gb⟧\r\n\r\n    # next\r\n    web: {image: app, command: python serve.py}\r\n",
    "compose.flow.yaml": "services: {fit: {⟦shm_size: 8gb, ⟧image: app, command: [python, train.py]}}",
    "compose.build.yaml": "x-a: &a\n  build: {context: ., shm_size: 2g}\nservices:\n  fit: &fit\n    <<: *a\n"
    "    command: >\n      bash -c 'cd /app &&\n      torchrun train.py'⟦\n    shm_size: 8gb⟧\n\n  again: *fit\n",
    "pod.yaml": POD + CONTAINER[:-1] + "⟦\n    volumeMounts:\n    - name: dshm\n      mountPath: /dev/shm\n  volumes:\n"
    "  - name: dshm\n    emptyDir:\n      medium: Memory\n      sizeLimit: 8Gi⟧",
    "lists.yaml": POD + "  volumes:\n  - name: dshm\n    emptyDir: {}⟦\n  - name: dshm2\n    emptyDir:\n"
    "      medium: Memory\n      sizeLimit: 8Gi⟧\n" + CONTAINER + "    volumeMounts:\n      - name: dshm\n"
    "        mountPath: /data⟦\n      - name: dshm2\n        mountPath: /dev/shm⟧\n",
    "two.yaml": POD + "  volumes: [⟦{name: dshm, emptyDir: {medium: Memory, sizeLimit: 8Gi}}⟧]\n  containers:\n"
    "    - {⟦volumeMounts: [{name: dshm, mountPath: /dev/shm}], ⟧name: a, image: b, args: [python, train.py]}\n"
    "    - {⟦volumeMounts: [{name: dshm, mountPath: /dev/shm}], ⟧name: c, image: b, args: [python, train.py]}\n",
    ".devcontainer/devcontainer.json": '{\n\t// GPU\n\t⟦"runArgs": ["--shm-size=8g"],\n\t⟧"image": "app"\n}\n',
    ".devcontainer.json": '{"build": {}, "runArgs": [\n  ⟦"--shm-size=8g",\n  ⟧"--gpus", "all",\n]}',
    "run.sh": 'sudo docker container run⟦ --shm-size=8g⟧ \\\n --gpus all -v "$PWD":/app $IMAGE python train.py\n',
    "Makefile": "RUN = docker run⟦ --shm-size=8g⟧ --rm app\na:\n\t$(RUN) make b\nb:\n\tpython train.py\n",
}


def before(name):
    return "".join(part.rpartition("⟧")[2] for part in FIXED[name].split("⟦")).encode()


def after(name):
    return FIXED[name].replace("⟦", "").replace("⟧", "")


@pytest.mark.parametrize("name", FIXED)
def test_the_fix_only_inserts(name):
    files = {**SCRIPTS, name: before(name)}
    assert {(found.filename, found.severity) for found in lint(files, select=["DLL403"])} == {(name, "warning")}
    assert fix(files, select=["DLL403"])[name] == after(name)
    assert fix(files, select=["DLL403"], unsafe_fixes=False)[name].encode() == before(name)


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="Compose is not installed")
@pytest.mark.parametrize("name", [name for name in FIXED if name.startswith("compose")])
def test_compose_accepts_the_fix(name):
    with project({name: after(name).encode()}):
        arguments = ["docker-compose", "-p", "test", "-f", name, "config", "--format", "json"]
        resolved = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert int(resolved["services"]["fit"]["shm_size"]) == 8 << 30


@pytest.mark.parametrize("name", [name for name in FIXED if FIXED[name].startswith(POD)])
def test_the_kubernetes_schema_accepts_the_fix(name):
    validator = pytest.importorskip("kubernetes_validate")
    manifest = yaml.safe_load(after(name))
    validator.validate(manifest, validator.utils.latest_version(), strict=True)
    volumes = {volume["name"]: volume for volume in manifest["spec"]["volumes"]}
    for container in manifest["spec"]["containers"]:
        [mounted] = [mount["name"] for mount in container["volumeMounts"] if mount["mountPath"] == "/dev/shm"]
        assert volumes[mounted]["emptyDir"]["medium"] == "Memory"


@pytest.mark.parametrize(
    "files",
    [
        {"compose.yaml": SERVICE + "    shm_size: 64m"},
        {"compose.yaml": SERVICE + "    volumes: ['/dev/shm:/dev/shm:rw']"},
        {"compose.yaml": SERVICE + "    volumes: [{type: tmpfs, target: /dev/shm}]"},
        {"compose.yaml": "x-a: &a {ipc: host}\n" + SERVICE + "    <<: *a"},
        {"compose.yaml": SERVICE, "compose.gpu.yaml": "services: {fit: {shm_size: 1g}}"},
        {"compose.yaml": SERVICE + "    extends: {file: elsewhere.yaml, service: gpu}"},
        {"compose.yaml": SERVICE.replace("train.py", "serve.py")},
        {"compose.yaml": SERVICE.replace("train.py", "train.py --workers=0")},
        {"compose.yaml": SERVICE, "train.py": TRAIN.replace("parser.parse_args().workers", "0")},
        {"pod.yaml": POD + CONTAINER + MOUNT},
        {"pod.yaml": POD + CONTAINER + "  hostIPC: true"},
        {"pod.yaml": POD + CONTAINER, "patch.yaml": POD + "  containers:\n  - name: fit\n" + MOUNT},
        {"run.sh": "docker run --mount type=tmpfs,dst=/dev/shm app python train.py"},
        {"run.sh": 'A=(--ipc host)\ndocker run "${A[@]}" app python train.py\ndocker run -it app bash'},
        {".devcontainer.json": '{"image": "a", "mounts": ["source=/dev/shm,target=/dev/shm,type=bind"]}'},
        {"web/.devcontainer.json": '{"image": "a"}'},
    ],
)
def test_quiet(files):
    assert [found.message for found in lint(SCRIPTS | files) if found.severity != "note"] == []


@pytest.mark.parametrize(
    "files",
    [
        {"compose.yaml": "services: {fit: {build: .}}", "Dockerfile": 'FROM a\nCMD ["./go.sh"]'},
        {"compose.yaml": "services: {fit: {image: a}}", "Makefile": "a:\n\tdocker compose run --rm fit sh go.sh"},
        {"compose.yaml": "services: {fit: {image: a}}", "compose.override.yaml": SERVICE},
        {
            "compose.yaml": "services: {fit: {image: a}, db: {image: b}}",
            ".devcontainer/devcontainer.json": '{"dockerComposeFile": "../compose.yaml", "service": "fit"}',
        },
    ],
)
def test_a_service_runs_what_other_files_give_it(files):
    [found] = lint({**SCRIPTS, "go.sh": "exec python train.py", **files}, select=["DLL403"])
    assert (found.filename, found.location.column) == ("compose.yaml", 12)


@pytest.mark.parametrize(
    ("settings", "is_reported"),
    [
        ("runtime: nvidia, volumes: ['./data:/data', '.:/app'], ports: ['8888:8888']", True),
        ("deploy: {resources: {reservations: {devices: [{capabilities: [gpu]}]}}}, volumes: [{source: ./}]", True),
        ("gpus: all, volumes: ['.:/app'], ports: ['11434:11434']", False),
        ("volumes: ['.:/app']", False),
        ("gpus: all, volumes: ['./models:/models']", False),
        ("gpus: all, volumes: ['.:/app'], command: python serve.py", False),
    ],
)
def test_people_work_in_a_service_that_has_a_gpu_and_the_code(settings, is_reported):
    files = {
        **SCRIPTS,
        "compose.yaml": f"services:\n  lab: {{image: app, tty: {str('ports' not in settings).lower()}, {settings}}}\n",
    }
    assert bool(lint(files, select=["DLL403"])) is is_reported


def test_a_compose_file_that_cannot_be_read_is_reported_where_there_are_workers():
    broken = {"compose.yaml": SERVICE.replace("    ", "\t")}
    (found,) = lint({**SCRIPTS, **broken}, select=["DLL001", "DLL403"])
    assert (found.code, found.filename, found.location.row) == ("DLL001", "compose.yaml", 3)
    assert not lint({"serve.py": "print(1)", **broken})
    assert not lint({**SCRIPTS, "compose.yaml": "{% if gpu %}\n" + SERVICE + "{% endif %}\n"}, select=["DLL001"])


def test_a_list_that_other_pods_share_is_left_alone():
    files = {**SCRIPTS, "pod.yaml": POD + CONTAINER + "    volumeMounts: &mounts []\n"}
    assert len(lint(files, select=["DLL403"])) == 1
    assert fix(files, select=["DLL403"])["pod.yaml"] == files["pod.yaml"]


# Stands in for the engine: runs the command with a /dev/shm of its own, of Docker's default size or the one given.
ENGINE = """#!/bin/sh
shift; size=64m
case $1 in --shm-size=*) size=${1#*=}; shift;; esac
shift 2
exec unshare -rm sh -c 'mount -t tmpfs -o size=$0 shm /dev/shm && exec "$@"' $size "$PYTHON" "$@"
"""


def test_a_run_that_fills_shared_memory_works_after_the_fix():
    mounting = ["unshare", "-rm", "mount", "-t", "tmpfs", "shm", "/dev/shm"]
    if not shutil.which("unshare") or subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("this system gives no private /dev/shm")
    with project({**SCRIPTS, "run.sh": "docker run app python train.py\n", "bin/docker": ENGINE}) as root:
        (root / "bin/docker").chmod(0o755)
        environment = {**os.environ, "PATH": f"{root}/bin:{os.environ['PATH']}", "PYTHON": sys.executable}
        failed = subprocess.run(["sh", "run.sh"], env=environment, capture_output=True, text=True)
        assert failed.returncode and ("No space left" in failed.stderr or "Bus error" in failed.stderr), failed.stderr
        assert "DLL403" in command(root, "check", "run.sh").stdout
        assert command(root, "check", "--fix", "--unsafe-fixes").returncode == 0
        assert subprocess.run(["sh", "run.sh"], env=environment, capture_output=True, text=True).stdout == "3\n"
