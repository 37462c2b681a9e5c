"""The device path, on the devices that need no hardware. Nothing here is a result for CUDA."""

import math
import re
from collections import Counter
from random import Random

import pytest
import torch
from examining import case_of, fails_afresh, finding_of, loss_in, zerodim

from zerodim.conformance.executor.protocol import Died, Obstacle
from zerodim.conformance.judge.plain_calls import plainest_call
from zerodim.conformance.judge.verdict import Verdict
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.client import TargetMissing
from zerodim.conformance.runner.runner import environment_of
from zerodim.conformance.stored import values
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.probing import condition_of
from zerodim.reference.case import HUGE_BYTES, Case, Ref, Repeat, Step, TensorInput, window_of
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.semantics.layout import extent
from zerodim.reference.source.views import base_of, view_source

FILL = "x = torch.ones(3)\nx.fill_(2)"
BAD_INDEX = "x = torch.ones(3)\ni = torch.tensor([3])\nx.index_fill_(0, i, 2)"


def cases_of(facts, op, dtype, profile="smoke"):
    cell = planner.CellKey(facts.target, op, dtype)
    return list(planner.CellPlan(cell, target_of(facts), Options(profile=profile)).first_cases())


@pytest.mark.parametrize("dtype", ["bool", "float16", "complex64", "quint8", "bits8"])
def test_the_raw_transport_sees_what_direct_memory_does(runner_for, dtype):
    direct, moved = runner_for("cpu"), runner_for("cpu:0")
    cases = cases_of(direct.facts, "fill_", dtype)
    if dtype in ("bool", "float16"):
        cases += cases_of(direct.facts, "masked_fill", dtype)
    assert moved.facts.raw_storage
    assert repr(list(moved.executor.run(cases))) == repr(list(direct.executor.run(cases)))


def test_no_input_passes_through_a_copy_that_is_under_test(runner_for):
    sources = [f"x = torch.tensor([1.0, 2.0])\n{call}" for call in ("x * 2", "x.clone()")]
    verdicts = runner_for("mock_backends:own_clone").verdicts([*map(case_of, sources)])
    assert [verdict.outcome for verdict in verdicts] == ["pass", "new"]


def test_a_finding_is_varied_less_where_each_new_kernel_is_compiled(runner_for, monkeypatch):
    runner = runner_for("mock_backends:own_clone")
    case = case_of("x = torch.tensor([1.0, 2.0])\nx.clone()")
    failure = runner.verdict(case).failures[-1]

    def probed(*packages):
        probes = []
        target = target_of(runner.facts._replace(packages=packages))
        monkeypatch.setattr(runner, "target", target)
        monkeypatch.setattr(runner, "verdicts", lambda batch, restarts: declined(batch, probes))
        condition_of(runner, failure, "gross", {"to"}, [], math.inf)
        return {op_of(step).name for probe in probes for step in probe.steps}

    def declined(batch, probes):
        probes += batch
        return [Verdict("not_run")] * len(batch)

    assert probed(("triton", "3.6.0")) == {"clone", "to"} < probed()


def test_the_repro_of_two_calls_that_disagree_passes_if_both_refuse(runner_for):
    runner = runner_for("mock_backends:inconsistent")
    source = "x = torch.ones(2)\ny = torch.ones(())\nx.fill_(3.4028235e38)\ny.fill_(3.4028235e38)"
    script = finding_of(runner, case_of(source)).repro_source
    mended = script.replace("mock_backends.inconsistent.setup()", "")
    assert fails_afresh(runner, script) and not fails_afresh(runner, mended)


def test_a_huge_storage_crosses_as_runs(runner_for):
    count = HUGE_BYTES // 2 + 5
    given = TensorInput("int16", Repeat(((b"\7\0", count),)), (count - 3,), (1,), 1)
    case = Case((given,), (Step(".fill_()", (Ref(0), 9)),))
    observation, verdict = next(runner_for("cpu:0").observed([case]))
    assert observation[0].changed == {0: Repeat(((b"\7\0", 1), (b"\t\0", count - 3), (b"\7\0", 2)))}
    assert verdict.outcome == "pass"


@pytest.mark.parametrize(("gigabytes", "huge"), [(0, False), (16, False), (80, True)])
def test_huge_fills_need_the_memory(runner_for, gigabytes, huge):
    facts = runner_for("cpu").facts._replace(target="cuda", device="cuda", memory=gigabytes << 30)
    cell = planner.CellKey("cuda", "fill_", "float32")
    assert planner.CellPlan(cell, target_of(facts), Options(profile="nightly")).context.huge is huge
    assert not planner.CellPlan(cell, target_of(facts), Options(profile="ci")).context.huge


def test_a_poisoned_context_costs_only_its_own_case(runner_for):
    sources = [FILL, BAD_INDEX, FILL, *(f"x = torch.ones({n})\nx.zero_()" for n in (5, 7, 9)), FILL]
    verdicts = list(runner_for("mock_backends:poisonable").verdicts([*map(case_of, sources)]))
    outcomes = [verdict.outcome for verdict in verdicts]
    assert outcomes == ["pass", "pass", "pass", "new", "new", "not_run", "pass"]
    assert type(verdicts[3].failures[0].snapshot.result) is Died
    assert verdicts[4].failures[0].mismatch.kind == "internal-assertion"
    assert "out of memory" in verdicts[5].reason


def test_the_repro_of_a_late_error_waits_for_the_device(runner_for):
    runner = runner_for("mock_backends:poisonable")
    script = finding_of(runner, case_of("x = torch.ones(5)\nx.zero_()")).repro_source
    assert fails_afresh(runner, script)
    assert not fails_afresh(runner, script.replace("1.0, 1.0, 1.0, 1.0, 1.0", "1.0"))


def test_a_gpu_gets_one_bad_index_for_each_operation(runner_for):
    runner = runner_for("cpu")

    def bad_indices(device, dtype):
        cases = cases_of(
            runner.facts._replace(target=device, device=device), "index_fill_", dtype, "ci"
        )
        results = (observation[-1].result for observation in runner.executor.run(cases))
        return sum("out of bounds" in getattr(result, "message", "") for result in results)

    assert bad_indices("xpu", "int8") > 1
    assert bad_indices("cuda", "int8") == 0
    assert bad_indices("cuda", "float32") <= 1


def test_an_error_in_our_own_observing_is_not_charged_to_the_step(runner_for):
    verdict = runner_for("mock_backends:clumsy").verdict(case_of("x = torch.ones(0)\nx.fill_(2)"))
    assert "ZeroDivisionError" in loss_in(verdict)


def test_a_run_on_a_device_meets_every_operation_and_dtype_early(runner_for):
    facts = runner_for("cpu").facts
    cells = planner.cells_of(Options(), target_of(facts._replace(target="cuda", device="cuda")))
    on_cpu = planner.cells_of(Options(), target_of(facts))
    assert {cell[1:] for cell in cells} == {cell[1:] for cell in on_cpu}
    for part in ("op", "dtype"):
        every = {getattr(cell, part) for cell in cells}
        assert {getattr(cell, part) for cell in cells[: len(cells) // 5]} == every


def test_a_dtype_that_the_transfer_damages_is_lost_coverage(runner_for):
    runner = runner_for("mock_backends:narrowing")
    assert runner.verdict(case_of(FILL)).outcome == "pass"
    verdict = runner.verdict(case_of("x = torch.ones(3, dtype=torch.float64)\nx.fill_(2)"))
    assert loss_in(verdict).endswith("corrupts float64")


def test_lazy_is_a_device_with_mixed_operands(runner_for):
    runner = runner_for("lazy")
    cases = [case for op in ("fill_", "add") for case in cases_of(runner.facts, op, "float32")]
    passed = [c for c, v in zip(cases, runner.verdicts(cases), strict=True) if v.outcome == "pass"]
    assert len(passed) > len(cases) / 3
    assert any(given.on_cpu for case in passed for given in case.inputs)


def test_a_lazy_fallback_is_no_pass(runner_for):
    verdict = runner_for("lazy").verdict(case_of(BAD_INDEX.replace("[3]", "[1]")))
    assert verdict.outcome == "not_run"
    assert "fell back" in verdict.reason


def test_cuda_rules_are_marked_as_not_run_on_hardware(runner_for):
    facts = runner_for("cpu").facts._replace(target="cuda:1", device="cuda:1")
    assert any(
        "not yet run on hardware" in note for note in environment_of(target_of(facts), ()).notes
    )


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("indcutor", "did you mean 'inductor'"),
        ("inductor@lzy", "did you mean 'lazy'"),
        ("lazy@inductor", "the compiler first"),
        ("inductor@meta", "a real device"),
        ("xla", "no tensor can be moved"),
    ],
)
def test_a_bad_target_says_why(runner_for, target, words):
    with pytest.raises(TargetMissing, match=words):
        runner_for(target)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_bad_usage(tmp_path):
    done = zerodim("run", "--target", "cuda", "-n", "1", cwd=tmp_path)
    assert done.returncode == 2
    assert "without CUDA" in done.stderr or "no GPU" in done.stderr


def test_a_view_that_is_taken_of_its_base_has_the_very_same_layout():
    random, ways = Random(0), Counter()
    for _ in range(3000):
        shape = tuple(random.choices((0, 1, 1, 2, 2, 3, 3), k=random.randrange(4)))
        strides = tuple(random.choices((0, 1, 2, 3, 6, 12), k=len(shape)))
        given = TensorInput("int8", b"", shape, strides, random.randrange(3))
        count = given.offset + extent(shape, strides) + random.randrange(4)
        source = view_source(given, count)
        view = eval(f"base{source}", {"base": torch.zeros(base_of(given, count).shape)})
        assert (view.shape, view.stride(), view.storage_offset()) == window_of(given), source
        ways.update(re.findall("as_strided|view|permute|expand", source))
    assert len(ways) == 4 and min(ways.values()) > 50


@pytest.mark.parametrize(
    ("window", "source"),
    [
        (((3, 2), (3, 1), 1), ".view(3, 3)[:, 1:]"),
        (((3,), (0,), 2), "[2][None].expand(3)"),
        (((3, 2), (1, 1), 0), ".as_strided((3, 2), (1, 1), 0)"),
    ],
)
def test_as_strided_is_for_the_views_that_need_it(window, source):
    assert view_source(TensorInput("int8", b"", *window), 9) == source


def test_a_view_that_is_broken_is_not_blamed_on_the_write(runner_for):
    runner = runner_for("mock_backends:misplacing")
    sliced, overlapping = (
        case_of(f"x = torch.arange(9.0).as_strided((3, 2), {strides}, 1)  # input\nx.fill_(2)")
        for strides in ((3, 1), (1, 1))
    )
    assert runner.verdict(sliced).outcome == "pass"
    assert loss_in(runner.verdict(overlapping)).startswith("a strided view reads or writes")


def test_a_dtype_that_a_device_refuses_is_still_unsupported_in_a_recording(runner_for):
    runner = runner_for("mock_backends:single_precision")
    case = plainest_call("fill_", "float64")
    stored = values.decode(values.encode(runner.executor.run_one(case)))
    assert stored.obstacle is Obstacle.DTYPE_DECLINED
    assert runner.judge.judge(case, stored).outcome == "unsupported"
