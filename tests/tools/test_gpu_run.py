"""`make cuda`'s plan and its archive. The runs themselves need a GPU."""

import os
import tarfile

import gpu_run
import pytest


def statuses_after(*stages):
    """Each stage is the seconds that it would take, and its status if it is let finish."""
    now, planned = [0], iter(stages)

    def run(stage, seconds, arguments):
        needed, status = next(planned)
        now[0] += min(needed, seconds)
        return status if needed <= seconds else 3

    statuses = gpu_run.run_stages([], run, lambda: now[0])
    assert now[0] + 3 * gpu_run.GRACE < 600
    return list(statuses.values()), gpu_run.exit_status(statuses)


@pytest.mark.parametrize(
    ("stages", "statuses", "status"),
    [
        ([(30, 0), (200, 0), (100, 1)], [0, 0, 1], 0),
        ([(30, 1), (200, 0), (999, 0)], [1, 0, 3], 1),
        ([(999, 0), (999, 0)], [3, 3], 3),
        ([(190, 1), (999, 0)], [1, 3], 1),
        ([(2, 2)], [2], 2),
    ],
)
def test_the_stages_fit_ten_minutes(stages, statuses, status):
    assert statuses_after(*stages) == (statuses, status)


@pytest.mark.parametrize(("limit", "left_out"), [(1 << 20, []), (70_000, ["index.html"])])
def test_the_archive_holds_all_that_fits(tmp_path, monkeypatch, limit, left_out):
    monkeypatch.chdir(tmp_path)
    sizes = {"index.html": 20_000, "recording.jsonl.xz": 60_000, "repros/one.py": 10}
    (tmp_path / "run" / "repros").mkdir(parents=True)
    for name, size in sizes.items():
        (tmp_path / "run" / name).write_bytes(os.urandom(size))
    assert [path.name for path in gpu_run.pack(["run"], limit)] == left_out
    assert gpu_run.ARCHIVE.stat().st_size < limit
    with tarfile.open(gpu_run.ARCHIVE) as archive:
        assert set(archive.getnames()) == {f"run/{name}" for name in sizes if name not in left_out}
