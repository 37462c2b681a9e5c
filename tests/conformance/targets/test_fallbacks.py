"""What ran elsewhere than on the backend is no pass, and the report gives its share."""

import pytest
from examining import case_of

from zerodim.conformance.engine.tally import Tally
from zerodim.conformance.executor.protocol import NotRun, Obstacle
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.runner.client import TargetMissing
from zerodim.conformance.runner.runner import environment_of
from zerodim.conformance.stored import values
from zerodim.reports.merge import Accumulator
from zerodim.reports.overview import Overview
from zerodim.reports.results import Results

ONES = "x = torch.ones(3)\n"


@pytest.mark.parametrize("name", ["falling_back", "falling_back_device"])
def test_only_the_case_that_fell_back_loses_its_pass(runner_for, name):
    cases = [case_of(ONES + line) for line in ("x + 1", "x.neg()", "x * 2")]
    verdicts = list(runner_for(f"mock_backends:{name}").verdicts(cases))
    assert [verdict.outcome for verdict in verdicts] == ["pass", "not_run", "pass"]
    assert verdicts[1].reason == "the backend says that it fell back"


def test_a_fall_back_while_compiling_holds_for_later_calls(runner_for):
    first, other = case_of(ONES + "x.neg()"), case_of("x = torch.zeros(3)\nx.neg()")
    cases = [first, other._replace(earlier=(first.inputs,))]
    verdicts = runner_for("mock_backends:falling_back").verdicts(cases)
    assert [verdict.obstacle for verdict in verdicts] == [Obstacle.FELL_BACK] * 2


def test_a_fall_back_excuses_no_wrong_answer(runner_for):
    verdict = runner_for("mock_backends:falling_back").verdict(case_of(ONES + "x.abs().neg()"))
    assert verdict.outcome == "new"


def test_a_graph_break_in_the_program_is_no_pass(runner_for):
    broken = case_of(ONES + "(x + 1) * x.sum().item()")
    whole, found = runner_for("mock_backends:breaks_graphs").verdicts(
        [case_of(ONES + "x + 1"), broken]
    )
    assert (whole.outcome, found.outcome) == ("pass", "not_run")
    assert found.reason.startswith("a graph break: ") and "item" in found.reason
    around = runner_for("mock_backends:breaks_beside_the_program")
    assert around.verdict(case_of(ONES + "x + 1")).outcome == "pass"


def test_the_share_survives_a_recording_and_a_merge(runner_for):
    runner = runner_for("mock_backends:falling_back")
    tally = Tally(CellKey(runner.facts.target, "neg", "float32"), runner.judge, runner.baseline)
    cases = [case_of(ONES + line) for line in ("x.neg()", "x + 1")]
    seen = [*runner.executor.run(cases), NotRun("eager", Obstacle.FELL_BACK), NotRun("a limit")]
    for case, observation in zip(cases * 2, seen, strict=True):
        stored = values.decode(values.encode(observation))
        tally.add(case, stored, runner.judge.judge(case, stored))
    part = Results(environments=[environment_of(runner.target, [])], cells=[tally.as_cell()])
    (total := Accumulator()).add(part)
    total.add(part)
    whole = total.results()
    assert "4 of 6 cases (66.7%) fell back" in Overview(whole).skipped_cases[0]


def test_fallbacks_must_be_counted(runner_for):
    with pytest.raises(TargetMissing, match="must give an int, and gave a list"):
        runner_for("mock_backends:uncounted")
