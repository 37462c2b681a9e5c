"""Operations share a finding only on evidence, and what is not examined is still reported."""

import itertools
from contextlib import closing
from types import SimpleNamespace

import pytest
from examining import case_of, server_in

from zerodim.conformance.engine.tally import Tally, cell_of
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.triage import examination, probing
from zerodim.conformance.triage.grouping import Triage, allowance
from zerodim.conformance.triage.pool import InProcess, Pool
from zerodim.reference.errors import CannotFinish
from zerodim.reports.clusters import problems

FAULTS = """
import torch

def add(name, excess):
    sound = getattr(torch, name)
    setattr(torch, name, lambda *args, **kwargs: sound(*args, **kwargs) + excess)

for name in ("addbmm", "bucketize", "masked_fill", "full", "full_like"):
    add(name, 3 if name == "masked_fill" else 5)
"""
CASES = [
    "x = torch.ones(2, 2); y = torch.ones(1, 2, 2); torch.addbmm(x, y, y)",
    "x = torch.ones(3); y = torch.tensor([0.0, 2.0]); torch.bucketize(x, y)",
    "x = torch.ones(9); y = torch.ones(9, dtype=torch.bool); torch.masked_fill(x, y, 2)",
    "torch.full((2,), 2.0)",
    "x = torch.ones(2); torch.full_like(x, 2.0)",
]


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    (folder / "unrelated.py").write_text(FAULTS)
    with server_in(folder) as server:
        runner = Runner(server, "cpu", ["unrelated"])
        with closing(runner.executor):
            yield runner


def here(runner):
    return InProcess(lambda _: runner, Options())


@pytest.fixture
def triage(runner):
    return triage_of(runner, CASES)


def triage_of(runner, sources):
    triage = Triage(Options())
    for case in map(case_of, sources):
        observation, verdict = next(runner.observed([case]))
        tally = Tally(cell_of("cpu", case, observation), runner.judge, runner.baseline)
        tally.add(case, observation, verdict)
        triage.add(tally.new.values())
    return triage


def test_only_operations_that_give_the_same_wrong_answer_are_one_problem(runner, triage):
    triage.examine(here(runner))
    found = problems(triage.findings())
    assert sorted(problem.lead.condition["ops"] for problem in found) == [
        ["addbmm"],
        ["bucketize"],
        ["full", "full_like"],
        ["masked_fill"],
    ]
    for problem in found:
        assert problem.lead.examined and len(problem.title) <= 100
        assert problem.title.startswith(f"`torch.{problem.lead.op}")


class LastFirst(InProcess):
    """Several processes, of which the one that was started last always ends first."""

    size, widest = 3, 0

    def start(self, task):
        super().start(task)
        self.widest = max(self.widest, len(self.running))


def test_findings_do_not_depend_on_which_process_ends_first(runner):
    alone, shared = triage_of(runner, CASES), triage_of(runner, CASES)
    pool, seen = LastFirst(lambda _: runner, Options()), []
    alone.examine(here(runner))
    shared.examine(pool, on_progress=lambda: seen.append(shared.waiting))
    assert pool.widest == 3 and seen[0] == len(CASES)
    assert shared.examined == alone.examined and shared.findings() == alone.findings()


@pytest.mark.slow
def test_a_pool_has_a_process_for_each_worker_and_leaves_none(runner, tmp_path, monkeypatch):
    (tmp_path / "unrelated.py").write_text(FAULTS)
    monkeypatch.chdir(tmp_path)
    alone, shared, busy = triage_of(runner, CASES), triage_of(runner, CASES), []
    alone.examine(here(runner))
    with closing(Pool(2, Options(imports=["unrelated"]))) as pool:
        shared.examine(pool, on_progress=lambda: busy.append(len(pool.running)))
    assert busy[0] == 2 and all(process.poll() for process in pool._processes.values())
    assert [found.id for found in shared.findings()] == [found.id for found in alone.findings()]


def test_without_time_each_operation_is_still_reported(triage):
    assert triage.examine(InProcess(lambda _: pytest.fail("nothing may run"), Options()), 0) == []
    found = problems(triage.findings())
    assert [len(problem.ops) for problem in found] == [1] * len(CASES)
    assert not any(problem.lead.examined for problem in found)
    assert all(problem.lead.repro_source for problem in found)


def test_half_a_condition_is_dropped_and_every_case_is_shrunk(runner, triage, monkeypatch):
    readings = itertools.chain([0] * 20, itertools.repeat(float("inf")))
    monkeypatch.setattr(probing, "time", SimpleNamespace(monotonic=lambda: next(readings)))
    assert triage.examine(here(runner), 1e6) == []
    found = {finding.op: finding for finding in triage.findings()}
    assert len(found) == len(CASES) and not found["masked_fill"].examined
    assert found["masked_fill"].condition["size"] == ["1 to 9"]


def test_a_failure_of_zerodim_in_one_examination_spares_the_others(runner, triage, monkeypatch):
    def condition_of(runner, failure, *others):
        assert "bucketize" not in failure.step.call, "a variation"
        return probing.condition_of(runner, failure, *others)

    monkeypatch.setattr(examination, "condition_of", condition_of)
    with pytest.raises(CannotFinish, match="in bucketize: AssertionError: a variation"):
        triage.examine(here(runner))
    assert [found.op for found in triage.findings() if not found.examined] == ["bucketize"]
    assert len(problems(triage.findings())) == 4


def test_triage_has_twice_the_search_or_half_a_minute(monkeypatch):
    assert allowance(1) == 600
    monkeypatch.delenv("ZERODIM_TRIAGE_SECONDS")
    assert (allowance(1), allowance(100)) == (30, 200)
