"""A few planted faults and the control, on a few cells. `make faults` measures them all."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import faults.kinds  # noqa: F401
import pytest
from examining import case_of
from faults.detection import Bench
from faults.registry import FAULTS

from zerodim.conformance.triage.inner_calls import inner_call
from zerodim.reports.clusters import problems

QUICK = (
    "fill_int64_through_double",
    "long_fill_takes_negative_zero_for_memset",
    "strided_fill_passes_an_int32",
    "index_fill_drops_the_last_index",
    "zero_dim_expm1_subtracts_one_from_exp",
    "addmm_over_nothing_forgets_beta",
)


@pytest.fixture(scope="module")
def bench():
    bench = Bench(
        ops=["fill_", "index_fill_", "add", "expm1", "addmm"], dtypes=["float32", "int64"]
    )
    bench.run_control(bench.cells("cpu"))
    yield bench
    bench.close()


def test_the_control_yields_nothing(bench):
    assert bench.control["pass"] > 1000 and bench.false_alarms == []


@pytest.mark.parametrize("name", QUICK)
def test_smoke_reports_a_fault_as_one_problem(bench, name):
    assert len(problems(bench.smoke_findings(FAULTS[name]))) == 1


def test_ci_stops_at_a_detection(bench):
    case = bench.first_detection(FAULTS["fill_flushes_subnormals"], "ci", bench.cells("cpu"))
    assert case.inputs[0].dtype == "float32" and case.steps[-1].call == ".fill_()"


def test_unrelated_faults_stay_two(bench):
    pair = FAULTS["fill_skips_the_vector_tail"], FAULTS["add_of_zero_is_skipped"]
    found = problems(bench.smoke_findings(*pair))
    assert sorted(("fill_" in problem.ops, "add" in problem.ops) for problem in found) == [
        (False, True),
        (True, False),
    ]


def test_listing_the_faults_needs_no_torch():
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "import faults.kinds; print(len(faults.registry.FAULTS))"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert int(printed) == len(FAULTS) >= 60


TAIL, MISREAD = "fill_skips_the_vector_tail", "item_mistakes_the_float8_format"
EIGHT_BITS = "v = torch.tensor(3.0, dtype=torch.float8_e4m3fnuz)\n"


@pytest.mark.parametrize(
    ("planted", "source", "inner"),
    [
        ([TAIL], "x, y = torch.ones(67), torch.zeros(67)\ntorch.pow(x, 0, out=y)", "fill_"),
        ([TAIL, "add_of_zero_is_skipped"], "x = torch.tensor([-0.0] * 67)\nx + 0", None),
        ([MISREAD], EIGHT_BITS + "torch.arange(v, 9)", "item"),
        ([MISREAD, TAIL], EIGHT_BITS + "y = torch.zeros(67)\ntorch.full((67,), v, out=y)", None),
    ],
)
def test_an_inner_call_must_account_for_the_whole_failure(bench, planted, source, inner):
    runner, case = bench.runner("cpu", *planted), case_of(source)
    with closing(runner.executor):
        assert inner_call(runner, runner.verdict(case).failures[-1]).get("ops") == inner
