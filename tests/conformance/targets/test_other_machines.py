"""MPS, macOS and Arm, through mocks. Nothing here has run on a Mac."""

import json
import sys
from contextlib import closing

import pytest
from examining import HERE, case_of, fails_afresh, judge_for, loss_in, zerodim

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Died, Snapshot
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.runner.runner import Runner


@pytest.mark.slow
def test_mps_needs_no_declaration(tmp_path):
    choice = ["--op=full,ones,scalar_tensor,fill_", "--dtype=float32,int32,float64,complex128"]
    flags = ["--target=mps", "--import=mock_mps", "-n0", f"--out={tmp_path}"]
    done = zerodim("run", *flags, *choice, cwd=HERE)
    assert done.returncode == 0, done.stdout + done.stderr
    cells = json.loads((tmp_path / "results.json").read_text())["cells"]
    counts = {cell["dtype"]: cell["counts"] for cell in cells if cell["op"] == "full"}
    assert counts["float32"]["pass"] > 100
    assert all(counts[name]["unsupported"] > 100 for name in ("float64", "complex128"))


def test_a_transfer_that_fails_for_any_such_tensor_is_not_charged_to_the_step(runner_for):
    verdict = runner_for("mock_mps:bad_transfer").verdict(case_of("x = torch.ones(2)\nx.amax()"))
    assert "could not be observed" in loss_in(verdict)


def test_a_transfer_that_fails_for_one_result_is_charged_to_its_step(runner_for):
    runner = runner_for("mock_mps:deferring")
    outcomes = [runner.verdict(case_of(f"x = torch.ones(2)\nx.{op}()")) for op in ("amax", "sum")]
    assert [verdict.outcome for verdict in outcomes] == ["pass", "new"]


AS_ON_MACOS = """#!{python}
import os, runpy, socket, sys
sys.platform = "darwin"
del os.fork
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_on_macos_workers_start_without_a_fork(tmp_path):
    python = tmp_path / "python"
    python.write_text(AS_ON_MACOS.format(python=sys.executable))
    python.chmod(0o755)
    with closing(Server(str(python))) as server:
        runner = Runner(server, "cpu")
        assert runner.verdict(case_of("x = torch.ones(2)\nx.fill_(3)")).outcome == "pass"
        assert fails_afresh(runner, "import os\nos.abort()")
        assert not fails_afresh(runner, "import torch")


@pytest.mark.parametrize(
    ("platform", "outcome"),
    [("Linux x86_64", "known"), ("Linux aarch64", "new"), ("Darwin arm64", "new")],
)
def test_a_defect_of_one_processor_is_new_on_another(runner_for, platform, outcome):
    deviation = DEVIATIONS["remainder-kills-process"]
    facts = runner_for("cpu").facts._replace(platform=platform, torch="2.9.1")
    judge, trap = judge_for(facts), [Snapshot(0, Died("SIGFPE"), None)]
    assert judge.judge(case_of(deviation.example), trap).outcome == outcome
    # Only these have their examples tried, and so can be announced as fixed.
    assert (deviation in judge.deviations) == (outcome == "known")
