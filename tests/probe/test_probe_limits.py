import pytest

from dllint.probe.limits import _control_group_room
from dllint.probe.verdict import MIB, shm_size


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "usage"),
    [
        ("0::/jobs/17", "jobs", "memory.max", "anon 300\nfile 900\n"),
        ("4:memory:/jobs/17", "memory/jobs", "memory.limit_in_bytes", "total_cache 900\ntotal_rss 300\n"),
    ],
)
def test_a_limit_on_an_enclosing_control_group(tmp_path, membership, folder, limit, usage):
    (tmp_path / folder / "17").mkdir(parents=True)
    (tmp_path / folder / "17" / limit).write_text("max\n")
    (tmp_path / folder / limit).write_text("1000\n")
    (tmp_path / folder / "memory.stat").write_text(usage)
    (tmp_path / "membership").write_text(f"1:cpu:/\n{membership}\n")

    assert _control_group_room(tmp_path, tmp_path / "membership") == [700]


@pytest.mark.parametrize(
    ("need", "used", "expected"), [(0, 0, "64m"), (102, 0, "128m"), (102, 60, "192m"), (5000, 0, "6g")]
)
def test_the_size_to_ask_for(need, used, expected):
    assert shm_size(need * MIB, used * MIB) == expected
