"""The compilers: known cases, variants, sampling, shared graphs and proof of compilation."""

import pytest
from examining import HERE, case_of, fails_afresh, finding_of, loss_in, server_in

from zerodim.conformance.engine.checking import check_snippet
from zerodim.conformance.executor.protocol import Raised
from zerodim.conformance.plan import planner, variants
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.profiles import PROFILES
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.errors import CannotFinish
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feeding import generated_feeds
from zerodim.strategies.programs import PROGRAMS
from zerodim.strategies.telling import telling_calls

FILL = "x = torch.ones(3)\nx.fill_(2.5)"
MASKED = (
    "x = torch.zeros(2, dtype=torch.uint8)\nm = torch.tensor([True, False])\n"
    "v = torch.tensor(300)\nx.masked_fill(m, v)"
)


@pytest.mark.parametrize(
    ("target", "source", "deviations"),
    [
        ("aot_eager", "x = torch.ones(1)\nx.expand(4).fill_(5)\nx", ["fill-through-expand"]),
        ("inductor", "a = torch.tensor(1-2j)\nb = torch.tensor(3-6j)\na + b", []),
        (
            "inductor",
            "x = torch.tensor([30000], dtype=torch.int16)\nx.clamp(max=70000)",
            ["clamp-bound-wraps"],
        ),
        ("inductor", MASKED, ["compiled-value-unchecked"]),
    ],
)
def test_check_gives_the_known_verdicts(server, target, source, deviations):
    (result,) = check_snippet(parse(source), "the test", server, Options(targets=[target])).targets
    assert result.verdict == ("known" if deviations else "pass")
    assert [name for found in result.findings for name in found.deviations] == deviations
    assert result.eager_cpu == ("right" if deviations else "")


def test_another_wrong_answer_on_a_known_case_is_new(runner_for):
    runner, case = runner_for("inductor"), case_of(MASKED)
    (snapshot,) = runner.executor.run_one(case)
    assert snapshot.result.data == bytes([44, 0])
    other = snapshot._replace(result=snapshot.result._replace(data=bytes([45, 0])))
    assert runner.judge.judge(case, [other]).outcome == "new"


def test_the_generators_find_a_graph_reused_for_negative_zero(runner_for):
    runner = runner_for("aot_eager")
    cell = planner.CellKey("aot_eager", "full", "float32")
    assert cell in planner.cells_of(Options(), runner.target)
    cases = list(planner.CellPlan(cell, runner.target, Options()).first_cases())
    (stale,) = (
        case
        for case, verdict in zip(cases, runner.verdicts(cases), strict=True)
        if any("stale-signed-zero" in fault.deviations for fault in verdict.failures)
    )
    script = finding_of(runner, stale).repro_source
    assert fails_afresh(runner, script)
    assert not fails_afresh(runner, script.replace("= compiled(", "= program("))


@pytest.mark.parametrize(
    ("variant", "inputs", "earlier", "steps"),
    [
        (variants.as_argument, 2, 1, 1),
        (variants.as_negative_zero, 2, 1, 1),
        (variants.as_zero_dim, 2, 0, 1),
        (variants.called_again, 2, 1, 1),
        (variants.on_a_temporary, 1, 0, 2),
        (variants.with_a_folded_scalar, 1, 0, 2),
    ],
)
def test_each_variant_is_a_sound_case(runner_for, variant, inputs, earlier, steps):
    case = variant(case_of(FILL), SNAPSHOT)
    assert (len(case.inputs), len(case.earlier), len(case.steps)) == (inputs, earlier, steps)
    assert repr(parse(source_of(case), "the test").case) == repr(case)
    assert runner_for("cpu").verdict(case).outcome == "pass"


def test_a_dimension_is_not_taken_for_the_scalar():
    assert variants.as_argument(case_of("x = torch.ones(3)\nx.unsqueeze(0)"), SNAPSHOT) is None


@pytest.mark.parametrize("profile", PROFILES)
def test_a_sample_reaches_every_operation_and_dtype(runner_for, profile):
    options = Options(profile=profile)
    every, sample = (
        planner.cells_of(options, runner_for(name).target) for name in ("cpu", "aot_eager")
    )
    generated = generated_feeds(SNAPSHOT) if profile in ("smoke", "ci") else ()
    left_out = {op for op in generated if not telling_calls(op, "float32")}
    left_out = {*left_out, "jvp", "optimizers"}  # Only eager targets run these.
    assert {cell.op for cell in sample} == {cell.op for cell in every} - left_out | PROGRAMS
    assert {cell.dtype for cell in sample} == {cell.dtype for cell in every}


def test_a_failing_case_does_not_sink_its_graph(runner_for):
    sources = [
        FILL,
        "x = torch.ones(3)\ni = torch.tensor([7])\nx.index_select(0, i)",
        "x = torch.ones(3)\nx.view(2)",
        "x = torch.ones(2)\nx[0] = 3",
    ]
    observed = list(runner_for("inductor").observed([*map(case_of, sources)]))
    assert [verdict.outcome for _, verdict in observed] == ["pass"] * 4
    raised = [type(observation[0].result) is Raised for observation, _ in observed]
    assert raised == [False, True, True, False]


def test_a_fault_that_does_not_show_alone_is_dropped(runner_for, monkeypatch):
    runner, case = runner_for("inductor"), case_of(FILL)
    (snapshot,) = runner.executor.run_one(case)
    with monkeypatch.context() as patch:
        spoilt = [snapshot._replace(changed={0: bytes(12)})]
        patch.setattr(runner.executor, "run", lambda cases: iter([spoilt]))
        runner.foresee([case])
    assert runner.judge.judge(case, spoilt).outcome == "new"
    assert runner.verdict(case).outcome == "pass"


def test_a_disabled_compiler_is_no_pass(monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    with server_in(HERE) as server:
        verdict = Runner(server, "aot_eager").verdict(case_of(FILL))
    assert loss_in(verdict) == "the function ran eagerly"


def test_a_missing_toolchain_is_no_graph_break(monkeypatch):
    monkeypatch.setenv("CXX", "/none")
    with server_in(HERE) as server, pytest.raises(CannotFinish, match="No working C"):
        Runner(server, "inductor").verdict(case_of(FILL))


def test_a_compiler_runs_on_a_device(runner_for):
    runner = runner_for("aot_eager@cpu:0")
    assert (runner.facts.device, runner.verdict(case_of(FILL)).outcome) == ("cpu:0", "pass")
