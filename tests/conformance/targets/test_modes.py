"""meta, fake-cuda, decomp and vmap: what they are held to, and how each proves that it ran."""

import pytest
import torch
from examining import case_of, fails_afresh, finding_of, judge_for

from zerodim.conformance.engine.checking import check_snippet
from zerodim.conformance.executor.protocol import Obstacle
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored import values

VALUE_RANK = "x = torch.empty(4)\nv = torch.empty(4)\nx.fill_(v)"
ON_CPU = 'x = torch.ones(2)\ny = torch.ones({}, device="cpu")\n{}'


@pytest.mark.parametrize(
    ("target", "source", "outcome", "reason"),
    [
        ("meta", "torch.full((2, 3), 1.5)", "pass", ""),
        ("meta", "x = torch.ones(2, dtype=torch.int8)\nx.fill_(300)", "not_run", "values"),
        ("meta", "x = torch.ones(1)\nx.item()", "not_run", "values"),
        ("fake-cuda", ON_CPU.format("()", "x + y"), "pass", ""),
        ("fake-cuda", ON_CPU.format("2", "x + y"), "pass", ""),
        ("decomp", "x = torch.ones(2)\nx.fill_(3)", "pass", ""),
        ("decomp", "x = torch.ones(2)\nx.dim()", "not_run", "decomposition"),
        ("vmap", "x = torch.ones(2)\nv = torch.tensor(3.0)\nx.fill_(v)", "pass", ""),
        ("vmap", "torch.full((2,), 3)", "not_run", "no tensor"),
        ("vmap", "x = torch.ones(2, 2)\nx.fill_diagonal_(3)", "not_run", "batching rule"),
    ],
)
def test_outcomes(runner_for, target, source, outcome, reason):
    verdict = runner_for(target).verdict(case_of(source))
    assert verdict.outcome == outcome
    assert reason in verdict.reason


def test_fake_cuda_refuses_a_cpu_operand_with_dimensions(runner_for):
    (snapshot,) = runner_for("fake-cuda").executor.run_one(case_of(ON_CPU.format("2", "x + y")))
    assert "device" in snapshot.result.message


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_fake_cuda_leaves_autograd_alone_without_a_gpu(runner_for):
    case = case_of("x = torch.ones(2, requires_grad=True)\nx * 2")
    ((observation, verdict),) = runner_for("fake-cuda").observed([case])
    assert values.decode(values.encode(observation)).obstacle is verdict.obstacle is Obstacle.BUILD
    assert (verdict.outcome, verdict.reason) == ("not_run", "the call needs a real CUDA device")


def test_meta_is_judged_on_metadata(runner_for):
    runner, case = runner_for("meta"), case_of("torch.full((2, 3), 1.5)")
    (snapshot,) = runner.executor.run_one(case)
    wrong = snapshot._replace(result=snapshot.result._replace(dtype="float64"))
    assert runner.judge.judge(case, [wrong]).failures[0].mismatch.kind == "wrong-dtype"


def test_meta_refuses_a_fill_value_with_dimensions(server):
    checked = check_snippet(parse(VALUE_RANK), "the test", server, Options(targets=["meta"]))
    assert checked.verdict == "pass"
    assert checked.targets[0].observed[-1].startswith("raises")


@pytest.mark.parametrize(("version", "outcome"), [("2.11.0", "known"), ("2.13.0", "new")])
def test_accepting_that_value_is_known_only_where_it_was_seen(runner_for, version, outcome):
    runner = runner_for("meta")
    accepted = runner.executor.run_one(
        case_of(VALUE_RANK.replace("v = torch.empty(4)", "v = torch.empty(())"))
    )
    judge = judge_for(runner.facts._replace(torch=version))
    assert judge.judge(case_of(VALUE_RANK), accepted).outcome == outcome


@pytest.mark.parametrize(
    ("target", "source", "faulty", "sound"),
    [
        ("meta", "x = torch.ones(2)\nm = torch.ones(2)\nx.masked_fill_(m, 1)", '"meta"', '"cpu"'),
        ("decomp", "x = torch.tensor(8)\ni = torch.tensor(0)\nx.take(i)", "with Decompose(): ", ""),
        (
            "vmap",
            "x = torch.tensor(5, dtype=torch.int8)\ntorch.div(2**63, x)",
            "in_a_batch(program, [x])",
            "program(x)",
        ),
        ("lazy", "torch.full((2,), 1e5, dtype=torch.float16)", '"lazy"', '"cpu"'),
    ],
)
def test_a_repro_fails_on_its_target_and_passes_on_eager_cpu(
    runner_for, target, source, faulty, sound
):
    runner = runner_for(target)
    script = finding_of(runner, case_of(source)).repro_source
    assert fails_afresh(runner, script)
    assert not fails_afresh(runner, script.replace(faulty, sound))
    case = case_of(source)
    assert runner.on_eager_cpu(runner.verdict(case).failures[-1]) == "right"


def test_a_result_may_start_anywhere_in_its_new_storage(runner_for):
    source = """
        x = torch.tensor([8, 8, 8, 8, 8, 8, 8]).as_strided((4,), (1,), 1)  # input
        y = torch.tensor(1)  # input
        torch.fill(x, y)[2]
    """
    assert runner_for("decomp").verdict(parse(source).case).outcome == "pass"


def test_a_remainder_by_an_unrounded_scalar_is_rounded_to_the_dtype(runner_for):
    source = "torch.fmod(torch.tensor(-1.0, dtype=torch.half), 0.1)"
    assert runner_for("decomp").verdict(parse(source).case).outcome == "known"
