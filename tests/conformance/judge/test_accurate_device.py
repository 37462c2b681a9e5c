"""A device is not wrong for being more accurate than the CPU."""

import pytest
from examining import case_of, plan_of

from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import cells_of
from zerodim.reference.formulas.table import has_formula
from zerodim.reference.source.printer import source_of


@pytest.fixture
def accurate(runner_for):
    return runner_for("accurate_backend:backend")


@pytest.mark.parametrize(
    "call",
    [
        "torch.sin(torch.tensor(2**24 + 1))",
        "torch.ops.aten.hardshrink_backward(torch.tensor(1.0), torch.tensor(0.3), 0.3)",
        "torch.xlogy(1e-50, torch.tensor([0.0]))",
    ],
)
def test_an_operand_need_not_be_rounded_first(cpu, accurate, call):
    case = case_of(call)
    seen = [runner.executor.run_one(case)[-1].result.data for runner in (cpu, accurate)]
    assert seen[0] != seen[1]
    assert accurate.verdict(case).basis == "right_value"


@pytest.mark.slow
def test_smoke_finds_nothing_new_in_the_operators_with_a_formula(accurate):
    new, right = [], 0
    for _, op, dtype in cells_of(Options(), accurate.target):
        if has_formula(op.removeprefix("_foreach_")):
            cases = list(plan_of(accurate, op, dtype).first_cases())
            for case, verdict in zip(cases, accurate.verdicts(cases), strict=True):
                right += verdict.basis == "right_value"
                if accurate.outcome(verdict) == "new":
                    new.append(source_of(case))
    assert new == []
    assert right > 30_000
