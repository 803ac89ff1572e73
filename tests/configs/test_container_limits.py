"""The limits that container and SLURM files put on a script, and where each is written."""

import pytest
from config_support import config_files, written

from dllint.configs.deployment import Deployment

MB, GB = 1 << 20, 1 << 30
SERVICE = "services:\n  db: {image: postgres, shm_size: 1g}\n  fit:\n    image: app\n    command: python train.py\n"
POD = """
apiVersion: batch/v1
kind: Job
spec:
  template:
    spec:
      volumes: [{name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}]
      containers:
      - name: fit
        image: app
        command: [sh, -c]
        args: ["python /app/train.py"]
        resources: {limits: {memory: 16G}}
"""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"compose.yaml": SERVICE}, [(64 * MB, None, None)]),
        ({"compose.yaml": SERVICE + "    ipc: host"}, [(None, None, None)]),
        ({"compose.yaml": SERVICE + "    tmpfs: /dev/shm:size=2g"}, [(2 * GB, None, None)]),
        (
            {
                "compose.yaml": SERVICE + "    shm_size: 1gb\n    ulimits: {nofile: {soft: 512, hard: 900}}",
                "compose.override.yaml": "services: {fit: {shm_size: '${SHM:-128m}', mem_limit: 4g}}",
            },
            [(128 * MB, 4 * GB, 512)],
        ),
        (
            {
                "docker/compose.yaml": "services: {fit: {build: .., extends: {file: ../base.yml, service: gpu}}}",
                "base.yml": "services: {gpu: {shm_size: 1024}}",
                "Dockerfile": 'FROM x\nCMD ["serve"]\nFROM y\nENTRYPOINT ["python"]\nCMD ["train.py"]',
            },
            [(1024, None, None)],
        ),
        ({"job.yaml": POD}, [(64 * MB, 16 * 10**9, None)]),
        ({"job.yaml": POD + "        volumeMounts: [{name: shm, mountPath: /dev/shm}]"}, [(2 * GB, 16 * 10**9, None)]),
        (
            {"run.sh": "docker run -itm 8g --shm-size 1.5G --ulimit nofile=99:100 app python train.py"},
            [(3 * GB // 2, 8 * GB, 99)],
        ),
        ({"run.sh": "docker run $OPTIONS app python train.py"}, [(None, None, None)]),
        (
            {
                "Makefile": "a:\n\tdocker build . -t app:1\n\tdocker run app",
                "Dockerfile": "FROM x\nCMD python train.py",
            },
            [(64 * MB, None, None)],
        ),
        ({".devcontainer.json": '{"image": "a", "runArgs": ["--shm-size", "2g"],}'}, [(2 * GB, None, None)]),
        ({"a.slurm": "#SBATCH --mem=32G\nulimit -n 4096\nsrun python train.py"}, [(None, 32 * GB, 4096)]),
        (
            {"a.sbatch": "#SBATCH -c 4 --mem-per-cpu 500\n##SBATCH --mem=1G\nbash b.sh", "b.sh": "python train.py"},
            [(None, 2000 * MB, None)],
        ),
        ({"a.slurm": "#SBATCH --mem=32G\npython other.py", "other.py": "", "chart.yaml": "{{ if }}" + POD}, []),
    ],
)
def test_the_limits_of_a_script(files, expected):
    with config_files({"train.py": "", **files}) as found:
        limits = Deployment(found).limits("train.py")
    assert [tuple(limit and limit.value for limit in each[2:5]) for each in limits] == expected


def test_a_limit_says_where_it_was_read():
    with config_files({"train.py": "", "compose.yaml": SERVICE + "    mem_limit: 2g"}) as files:
        [limits] = Deployment(files).limits("train.py")
        assert limits.label == "the Compose service `fit`"
        assert written(files, limits.memory.span) == ("compose.yaml:6", "2g") and not limits.memory.is_default
        assert written(files, limits.shm_size.span) == ("compose.yaml:3", "fit") and limits.shm_size.is_default
