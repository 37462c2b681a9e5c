"""Operators that the reference does not model are held to plainer calls of themselves."""

import math
import os
import struct
import sys

import pytest
from answers import judged
from command_line import ROOT, results_in, with_status, zerodim
from examining import case_of

from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellPlan, cells_of
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored import baseline, values
from zerodim.conformance.targets.catalogue import target_of
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.schemas import SCHEMAS, changes_in
from zerodim.strategies.feeding import all_feeds

LONG = "x = torch.full((67,), {})\n"


def with_last(cpu, source, change):
    """The outcome, had the last element of a float32 result been another."""
    case = parse(source).case
    *before, last = cpu.executor.run_one(case)
    data = last.result.data
    data = data[:-4] + struct.pack("<f", change(*struct.unpack("<f", data[-4:])))
    return cpu.judge.judge(case, [*before, last._replace(result=last.result._replace(data=data))])


@pytest.mark.parametrize(
    ("source", "change", "outcome"),
    [
        (LONG.format(1.0) + "x.exp()", lambda y: y * (1 + 2**-22), "pass"),
        (LONG.format(1.0) + "x.exp()", lambda y: y * (1 + 2**-19), "new"),
        (LONG.format(-100.0) + "x.exp()", lambda y: 0.0, "pass"),
        (LONG.format(100.0) + "x.exp()", lambda y: 3e38, "new"),
        (LONG.format(100.0) + "x.exp()", lambda y: math.nan, "new"),
        (LONG.format(-0.0) + "x.sin()", lambda y: 0.0, "new"),
        (LONG.format(-5.0) + "F.gelu(x)", lambda y: 0.0, "pass"),
        (LONG.format(-5.0) + "F.gelu(x)", lambda y: 1e-4, "new"),
        ("torch.xlogy(2, torch.tensor(3.0))", lambda y: y + 1, "new"),
        ("torch.logsumexp(torch.tensor(3.0), 0, keepdim=True)", lambda y: y + 1, "new"),
    ],
)
def test_an_element_is_held_to_the_stated_bound(cpu, source, change, outcome):
    assert judged(cpu, source)[0] == "pass"
    assert with_last(cpu, source, change).outcome == outcome


@pytest.mark.parametrize(
    ("source", "wrong", "symptom"),
    [
        ("torch.atan2(torch.ones(1), torch.tensor(2.0).double())", {"dtype": "float64"}, "dtype"),
        ("torch.tensor(2.0).sin()", {"shape": (1,)}, "shape"),
        ("torch.tensor(2.0).nansum(0, keepdim=True)", {"shape": (1,)}, "shape"),
    ],
)
def test_promotion_and_rank_follow_the_reference(cpu, source, wrong, symptom):
    case = parse(source).case
    *before, last = cpu.executor.run_one(case)
    assert cpu.judge.judge(case, [*before, last]).outcome == "pass"
    forged = [*before, last._replace(result=last.result._replace(**wrong))]
    assert cpu.judge.judge(case, forged).failures[-1].mismatch.kind == f"wrong-{symptom}"


def test_a_modelled_call_goes_on_from_a_lawful_one(cpu):
    assert judged(cpu, "torch.tensor([1.0, 2.0]).sin().mul_(3).sqrt()") == ("pass", set())


def test_running_statistics_may_change_only_in_training(cpu):
    source = (
        "x, mean, var = torch.tensor([[1.0], [3.0]]), torch.zeros(1), torch.ones(1)\n"
        "torch.batch_norm(x, None, None, mean, var, {}, 0.1, 1e-5, False)"
    )
    for training in (True, False):
        case = parse(source.format(training)).case
        *before, last = cpu.executor.run_one(case)
        assert cpu.judge.judge(case, [*before, last]).basis == "right_value"
        moved = last._replace(changed={**last.changed, 1: struct.pack("<f", 0.25)})
        assert cpu.judge.judge(case, [*before, moved]).outcome == "new"


def test_a_stored_observation_is_judged_by_the_witnesses_that_it_holds(cpu):
    case = parse(LONG.format(1.0) + "x.exp()").case
    stored = values.decode(values.encode(next(cpu.observed([case]))[0]))
    without_torch = Judge(cpu.target)
    assert without_torch.judge(case, stored).outcome == "pass"
    assert without_torch.judge(case, cpu.executor.run_one(case)).outcome == "unspecified"


def is_public(name):
    return not name.startswith("_") and not name.endswith("_")


def test_no_public_operator_with_a_scalar_is_left_out():
    public = [name for name, each in SNAPSHOT.operators.items() if each.takes_scalar]
    tiers = [SNAPSHOT.ops[name].tier for name in public if not name.startswith("_")]
    assert len(tiers) >= 120 and "left out" not in tiers


@pytest.mark.parametrize("tag", ["pointwise", "reduction"])
def test_nearly_every_tagged_operator_has_cells(tag):
    tagged = [name for name, each in SNAPSHOT.operators.items() if tag in each.tags]
    covered = [name for name in tagged if SNAPSHOT.ops[name].tier != "left out"]
    assert len(covered) >= 0.95 * len(tagged)
    assert {SNAPSHOT.cell_name(name) for name in covered} <= all_feeds(SNAPSHOT).keys()


MINE = ["--import", "law_library", "--target", "cpu"]
IMPORTABLE = {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests" / "support"), *sys.path[1:]])}


def test_a_users_operators_get_the_laws(server):
    runner = Runner(server, "cpu", ["law_library"], ["mine::*"])
    options = Options(ops=["mine::*"], dtypes=["float32"])
    outcomes = {
        cell.op: {
            verdict.failures[-1].mismatch.kind if verdict.failures else verdict.outcome
            for verdict in runner.verdicts([*CellPlan(cell, runner.target, options).first_cases()])
        }
        - {"unspecified", "unsupported"}
        for cell in cells_of(options, runner.target)
    }
    runner.executor.close()
    assert outcomes == {
        "mine::sound_scale": {"pass"},
        "mine::sound_shift": {"pass"},
        "mine::sound_running_sum": {"pass"},
        "mine::sound_clip_by_norm": {"pass"},
        "mine::alone": {"pass", "wrong-value"},
        "mine::tail": {"pass", "wrong-value"},
        "mine::scribbles": {"pass", "stray-write"},
        "mine::ignores_offset": {"pass", "wrong-value"},
    }


@pytest.mark.slow
def test_a_law_has_a_repro_and_a_baseline_entry_like_any_rule(tmp_path):
    cell = ["run", *MINE, "--op", "mine::alone", "--dtype", "int32", "-n", "0"]
    cell += ["--baseline", "baseline.toml"]
    zerodim(tmp_path, *cell, "--update-baseline", **IMPORTABLE)
    assert zerodim(tmp_path, *cell, "--seed", "1", **IMPORTABLE).returncode == 0
    finding, *_ = with_status(results_in(tmp_path), "baselined").values()
    assert (finding["condition"]["rank"], finding["confirmation"]) == (["0"], "confirmed")
    assert "alone := torch.ops.mine.alone.default(" in finding["repro_source"]


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["check", *MINE, "torch.ops.mine.alone(torch.tensor(1.0), 2)"], 1, "wrong value"),
        (["check", *MINE, "torch.ops.mine.absent(torch.tensor(1.0))"], 2, "no operator of this"),
        (["check", "torch.linspace(0, 1, 10**10)"], 2, "more than the limit"),
        (["check", "x = torch.ones(2, 2); torch.smm(x, x)"], 2, "left out: sparse"),
        (["run", *MINE, "--op", "mine::absent"], 2, "unknown operation 'mine::absent'"),
        (["run", "--op", "rand_like"], 2, "left out: it is random"),
        (["run", "--op", "_cast_Byte", "--dtype", "bool", "-n", "0"], 2, "no case in the dtypes"),
        (["run", "--op", "lerp_"], 2, "under --op lerp"),
    ],
)
def test_the_commands_know_operators_by_name(tmp_path, words, status, said):
    done = zerodim(tmp_path, *words, **IMPORTABLE)
    assert (done.returncode, said in done.said) == (status, True), done.said


POINTWISE = {
    "bindings": ["function"],
    "tags": ["pointwise"],
    "overloads": {"default": "Tensor self"},
}


def build_with(cpu, **schemas):
    return target_of(cpu.facts._replace(operators=changes_in({**SCHEMAS, **schemas})))


def test_two_builds_are_planned_and_judged_side_by_side(cpu):
    targets = [build_with(cpu, twirl=POINTWISE), build_with(cpu, whirl=POINTWISE, sin=None)]
    judges = [Judge(target) for target in targets]
    options = Options(ops=["aten::*irl", "sin"], dtypes=["float32"])
    planned = [{cell.op for cell in cells_of(options, target)} for target in targets]
    assert planned == [{"aten::twirl", "sin"}, {"aten::whirl"}]
    case = parse("torch.ops.aten.twirl.default(torch.ones(2))").case
    observation = cpu.executor.run_one(parse("torch.ones(2).sin()").case)
    outcomes = [judge.judge(case, observation).outcome for judge in judges]
    assert outcomes == ["unspecified", "not_run"]
    assert "twirl" not in SNAPSHOT.ops and case.steps[-1].call not in SNAPSHOT.forms
    with pytest.raises(TypeError):
        judges[0].catalogue.ops["whirl"] = SNAPSHOT.ops["sin"]


def test_an_operator_of_a_later_release_gets_cells_and_can_be_in_a_baseline(cpu):
    target = build_with(cpu, twirl=POINTWISE)
    (cell,) = cells_of(Options(ops=["aten::twirl"], dtypes=["float32"]), target)
    calls = {case.steps[0].call for case in CellPlan(cell, target, Options()).first_cases()}
    assert (cell.op, calls) == ("aten::twirl", {"torch.ops.aten.twirl.default"})
    text = (
        'format = 2\n[[entry]]\nid = "a@cpu"\nsymptom = "crash"\nops = ["aten::whirl"]\n'
        'case = "torch.ops.aten.whirl.default(torch.ones(1))"'
    )
    assert baseline.parse(text, "the baseline").entries[0].condition == {"ops": ["aten::whirl"]}


@pytest.mark.parametrize(
    "call",
    [
        "torch.ops.aten._log_softmax_backward_data(x[0], y, 0, torch.float32)",
        "torch._native_batch_norm_legit(x, None, y, True, 0.1, 2.5)",
    ],
)
def test_a_read_past_a_zero_dim_is_known_whatever_lies_beside_it(cpu, call):
    case = case_of(f"x = torch.ones(2, 2)\ny = torch.tensor([0.0, 3.25])[0]\n{call}")
    assert cpu.verdict(case).failures[-1].deviations == ("reads-beyond-a-zero-dim",)
