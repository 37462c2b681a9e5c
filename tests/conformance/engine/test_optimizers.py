"""Training runs: what is generated, what is judged, and what a failure becomes."""

import struct
from collections import Counter

import pytest
from examining import case_of, fails_afresh, finding_of, judge_for, plan_of

from zerodim.conformance.executor.protocol import Raised, Snapshot
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import cells_of
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse, require_modelled
from zerodim.conformance.triage.probing import condition_of
from zerodim.conformance.triage.shrinking import shrunk
from zerodim.reference.errors import BadInput
from zerodim.reference.numeric.dtypes import FLOAT64
from zerodim.reference.source.training_loop import PRELOAD
from zerodim.reference.training import OPTIMIZERS
from zerodim.strategies.feed import Context
from zerodim.strategies.feeding import feeds_of
from zerodim.strategies.optimizer_settings import not_tried, optimizers_of

TENSORS = (
    "x = torch.tensor(1.3, dtype=torch.float64)\n"
    "g = torch.tensor([0.7, -1.1], dtype=torch.float64)\n"
    "lr = torch.tensor([0.3], dtype=torch.float64)\n"
)


def run_of(optimizer='("Adam", ("lr", lr))', rest=""):
    return case_of(f"{TENSORS}train([x], [g], {optimizer}, steps=2{rest})")


def with_result(runner, case, result):
    (snapshot,) = runner.executor.run_one(case)
    return runner.judge.judge(case, [snapshot._replace(result=result)])


@pytest.fixture(scope="module")
def faulty(server):
    server.preload([PRELOAD])
    return Runner(server, "cpu", ["optimizer_faults"])


def test_every_class_and_argument_of_the_build_is_tried(cpu):
    assert {"Adam.lr", "SWALR.swa_lr", "ChainedScheduler.schedulers"} < {*cpu.facts.optimizers}
    assert not_tried(cpu.facts.optimizers) == []


def test_what_a_later_release_adds_is_tried_or_named(cpu):
    build = {*cpu.facts.optimizers, "Lion.params", "Lion.lr", "Lion.beta", "NoamLR.optimizer"}
    assert not_tried({*build, "SGD.cautious"}) == ["Lion(beta)", "NoamLR", "SGD(cautious)"]
    assert "Lion" in {first.name for first, *_ in optimizers_of(build)}
    older = {entry for entry in build if not entry.startswith("Muon.")}
    assert "Muon" not in {first.name for first, *_ in optimizers_of(older)}


def test_smoke_has_room_for_every_listed_run():
    for feed in feeds_of(OPTIMIZERS, FLOAT64):
        listed = feed.axes["run"].points(Context(FLOAT64, on_device=True)).common
        assert len(listed) < feed.share(FLOAT64, 70)


@pytest.mark.parametrize(
    ("target", "options", "has_runs"),
    [
        ("cpu", {}, False),
        ("cpu", {"ops": [OPTIMIZERS]}, True),
        ("cpu", {"profile": "ci"}, True),
        ("meta", {"profile": "ci"}, False),
        ("vmap", {"ops": [OPTIMIZERS]}, False),
    ],
)
def test_which_runs_train(cpu, target, options, has_runs):
    opened = judge_for(cpu.facts._replace(target=target)).target
    assert (OPTIMIZERS in {cell.op for cell in cells_of(Options(**options), opened)}) == has_runs


def test_a_layer_is_not_held_to_a_training_run(cpu):
    case, layer = run_of(), judge_for(cpu.facts._replace(target="vmap"))
    observation = [cpu.executor.run_one(case)[0]._replace(result=Raised("NameError", "train"))]
    assert layer.judge(case, observation).outcome == "not_run"


def test_a_sample_of_the_runs_agrees_and_counts_as_agreement(cpu):
    cases = list(plan_of(cpu, OPTIMIZERS, "complex128").first_cases())[::6]
    verdicts = list(cpu.verdicts(cases))
    assert {verdict.outcome for verdict in verdicts} <= {"pass", "known"}
    bases = Counter(verdict.basis for verdict in verdicts if verdict.basis)
    assert bases.keys() <= {"agreed", "refused_alike"} and bases["agreed"] > 50


def test_a_rate_that_has_passed_through_float32_is_seen(cpu):
    (rounded,) = struct.unpack("f", struct.pack("f", 0.3))
    result = cpu.executor.run_one(run_of(f'("Adam", ("lr", {rounded}))'))[0].result
    assert cpu.verdict(run_of()).outcome == "pass"
    assert with_result(cpu, run_of(), result).outcome == "new"


def test_only_a_tensor_that_is_not_declared_may_be_refused(cpu):
    error = Raised("TypeError", "a number is wanted")
    assert with_result(cpu, run_of('("Adam", ("eps", lr))'), error).outcome == "pass"
    assert with_result(cpu, run_of(), error).outcome == "new"


def test_a_device_cannot_pass_off_a_broadcast_as_unsupported(cpu):
    device = judge_for(cpu.facts._replace(target="cpu:0", device="cpu:0", raw_storage=False))
    device.run_on_cpu = cpu.judge.run_on_cpu
    for message, outcome in (
        ("output with shape [] doesn't match the broadcast shape [1]", "new"),
        ("lerp is not implemented for this device", "unsupported"),
    ):
        refusal = Snapshot(0, Raised("RuntimeError", message), {})
        assert device.judge(run_of(), [refusal]).outcome == outcome


def test_a_class_that_always_raises_does_not_agree_with_itself(cpu):
    verdict = cpu.verdict(run_of('("Adam", ("lr", -1.0))'))
    assert (verdict.outcome, verdict.failures[-1].mismatch.kind) == ("new", "spurious-error")


def test_only_a_scheduler_may_write_the_rate_and_only_its_own(cpu):
    halving = ', scheduler=("ExponentialLR", ("gamma", 0.5))'
    for rest, rate, outcome in (("", 0.15, "new"), (halving, 0.15, "pass"), (halving, 0.1, "new")):
        case = run_of(rest=rest)
        (snapshot,) = cpu.executor.run_one(case)
        written = snapshot._replace(changed={2: FLOAT64.pack(rate)})
        assert cpu.judge.judge(case, [written]).outcome == outcome


@pytest.mark.parametrize(
    ("optimizer", "rest"),
    [
        ('("Adam(); print",)', ""),
        ('("Adam", ("lr=print()", 1))', ""),
        ('("sys",)', ""),
        ('("Adam",)', ', clip=("prune",)'),
        ('("Adam",)', ', report="norms"'),
        ('("Adam", ("lr", g))', ""),
        ('("Adam", "lr")', ""),
    ],
)
def test_a_run_that_makes_no_sense_is_refused_before_any_script_is_written(optimizer, rest):
    source = f"{TENSORS}train([x], [g], {optimizer}, steps=2{rest})"
    with pytest.raises(BadInput, match="train with"):
        require_modelled(parse(source), "the snippet")


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        '[x], [g], ("LBFGS", ("lr", lr), ("max_iter", 3)), scheduler=("StepLR", ("step_size", 1))',
        '[x, x], [g, g], ("SGD", ("lr", lr)), groups=(("group",), ("group",)), report="rates", '
        'scheduler=("ReduceLROnPlateau", ("patience", 0), ("metrics", 0.9), '
        '("min_lr", [0.1, 0.2]))',
    ],
)
def test_a_known_defect_hides_no_other_fault_of_the_same_run(cpu, faulty, call):
    case = case_of(f"{TENSORS}train({call}, steps=2)")
    assert (cpu.verdict(case).outcome, faulty.verdict(case).outcome) == ("known", "new")


@pytest.mark.slow
def test_a_failure_shrinks_to_its_cause_and_its_repro_needs_the_fault(faulty):
    rest = ', scheduler=("StepLR", ("step_size", 1)), reload=True'
    case = run_of('("RMSprop", ("lr", lr), ("momentum", 0.6), ("foreach", True))', rest)
    failure = shrunk(faulty, faulty.verdict(case).failures[-1], lambda _: True, 200)
    assert dict(failure.step.kwargs) == {"steps": 1} and "momentum" not in repr(failure.step)
    condition = condition_of(faulty, failure, "parameters", (), [])
    assert condition["optimizer"] == ["RMSprop"] and condition["implementation"] == ["foreach"]
    assert condition["hyperparameter"] == ["lr"]
    finding = finding_of(faulty, failure.case)
    script = finding.repro_source
    assert "optimizer.step()" in script and "Either run may be the wrong one" in finding.expected
    assert not fails_afresh(faulty, script)
    assert fails_afresh(faulty, f"import optimizer_faults\n{script}")


@pytest.mark.slow
def test_the_generators_find_each_planted_fault(faulty):
    found = set()
    for dtype in ("float64", "complex128"):
        for verdict in faulty.verdicts(list(plan_of(faulty, OPTIMIZERS, dtype).first_cases())):
            if verdict.outcome == "new":
                traits = faulty.classify(verdict.failures[-1]).signature.traits
                found.update(traits[name] for name in ("optimizer", "scheduler", "addition"))
    assert found >= {
        *("RMSprop", "Adadelta", "Adamax", "NAdam", "Adagrad", "RAdam", "Rprop", "AdamW"),
        *("PolynomialLR", "CosineAnnealingWarmRestarts", "MultiStepLR", "LambdaLR"),
        *("clip_grad_value_ with foreach", "GradScaler & an overflow"),
    }
