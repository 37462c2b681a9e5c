"""A right value, a right refusal and mere agreement are counted apart, and a lost kernel fails."""

import os
import sys
from dataclasses import replace

import pytest
from command_line import ROOT, results_in, with_status, zerodim
from examining import case_of, judge_for, loss_in

from zerodim.conformance.engine.tally import operator_called
from zerodim.conformance.executor.protocol import NotRun, Raised, Snapshot
from zerodim.conformance.judge.plain_calls import plain_call, plainest_call
from zerodim.conformance.known.kernels import noted_calls, promised_by
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored import baseline
from zerodim.conformance.targets.catalogue import target_of
from zerodim.reference.source.printer import source_of
from zerodim.reports import diff, storage
from zerodim.reports.coverage import gaps
from zerodim.reports.operators import evidence_for

IMPORTABLE = {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests" / "support"), *sys.path[1:]])}
RUN = ["run", "--target=cpu", "-n0", "--dtype=float32,float64"]
OPS = "--op=sqrt,exp,conv2d,fill_"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    done = zerodim(folder, *RUN, OPS)
    assert done.returncode == 0, done.said
    return folder, done.said


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    done = zerodim(folder, *RUN, f"{OPS},unloadable::*", "--import=lost_kernels", **IMPORTABLE)
    return folder, done


def loaded(folder):
    return storage.load(folder / "zerodim-report")


def test_each_pass_is_counted_by_what_it_rests_on(sound):
    folder, said = sound
    results = results_in(folder)
    bases = {cell["op"]: set(cell["passes"]) for cell in results["cells"]}
    assert bases["fill_"] == {"right_value", "right_refusal"}
    assert (bases["conv2d"], bases["exp"] - {"refused_alike"}) == (
        {"refused_alike"},
        {"right_value"},
    )
    assert sum(results["passes"].values()) == results["summary"]["pass"]
    assert f"{results['passes']['right_value']:,} right values, " in said
    assert "right values 5, refusals only 1" in said and " passed" not in said


def test_an_operator_that_only_refuses_is_not_covered_and_alone_is_no_pass(sound):
    results = loaded(sound[0])
    evidence = evidence_for(results.operators, results.cells)
    assert [evidence[name] for name in ("fill_", "exp_", "conv2d", "erf")] == [
        "right values",
        "right values",
        "refusals only",
        "not judged",
    ]
    (gap,) = gaps(replace(results, cells=[cell for cell in results.cells if cell.op == "conv2d"]))
    assert "no call returned: RuntimeError" in gap


def test_an_operator_that_raises_or_loses_a_dtype_is_lost_coverage(broken):
    results = results_in(broken[0])
    found = with_status(results, "new").values()
    assert {(each["kind"], each["confirmation"]) for each in found} == {
        ("lost-coverage", "confirmed")
    }
    reach = {(place["op"], place["dtype"]) for each in found for place in each["reach"]}
    assert reach == {("sqrt", "float32"), ("sqrt", "float64"), ("exp", "float32")}
    assert not any(cell["passes"] for cell in results["cells"] if cell["op"] == "sqrt")


def test_a_users_operator_that_never_returns_is_no_pass(broken):
    _, done = broken
    assert done.returncode == 3
    assert "unloadable::scale was judged on cpu, since no call returned" in done.said
    assert "libkernels.so" in done.said


def test_diff_takes_errors_for_no_support(sound, broken):
    old, new = loaded(sound[0]), loaded(broken[0])
    refusing = next(cell for cell in new.cells if cell.op == "unloadable::scale")
    old.cells.append(replace(refusing, counts={"unsupported": 9}, passes={}))
    assert {change.category for change in diff.compare(old, new).changes} == {"broke"}
    old.cells[-1] = replace(refusing, counts={"pass": 9}, passes={"agreed": 9}, returned=True)
    titles = [change.title for change in diff.compare(old, new).of("broke")]
    assert "no call returns any more" in titles


@pytest.mark.parametrize("op", ["erf", "mv", "_foreach_erf", "linalg_inv", "eq"])
def test_a_plainest_call_is_known_again_in_a_baseline(op):
    assert plain_call(parse(source_of(plainest_call(op, "float32"))).case) == (op, "float32")


@pytest.mark.parametrize(
    ("target", "release", "ending", "is_lost"),
    [
        ("cpu", "2.13.0", Raised("NotImplementedError", "not implemented for Float"), True),
        ("decomp", "2.13.0", Raised("NotImplementedError", "not implemented for Float"), True),
        ("vmap", "2.13.0", NotRun("there is no batching rule"), True),
        ("cuda", "2.11.0", NotRun("it needs cuBLAS"), False),
        ("cpu", "2.7.1", Raised("NotImplementedError", "not implemented for Float"), False),
        ("cpu", "2.99.0", Raised("RuntimeError", "it was removed"), True),
    ],
)
def test_the_table_holds_its_releases_and_newer_ones(cpu, target, release, ending, is_lost):
    device = "cuda" if target == "cuda" else "cpu"
    judge = judge_for(cpu.facts._replace(target=target, device=device, torch=release))
    observation = ending if type(ending) is NotRun else [Snapshot(0, ending, None)]
    verdict = judge.judge(plainest_call("erf", "float32"), observation)
    assert [fault.mismatch.kind for fault in verdict.failures] == ["lost-coverage"] * is_lost


def test_the_table_has_the_lawful_operators_that_return(cpu):
    promised = {op for op, dtype in promised_by(cpu.facts) if dtype == "float32"}
    assert {"exp", "var", "linalg_det", "_foreach_sqrt"} <= promised and "conv2d" not in promised


def test_a_device_is_not_held_to_what_the_cpu_has_since_removed(cpu):
    old, new = (
        promised_by(cpu.facts._replace(target="meta", torch=version))
        for version in ("2.16.0", "2.99.0")
    )
    assert old == new
    old, new = (
        promised_by(cpu.facts._replace(target="cuda", torch=version))
        for version in ("2.11.0", "2.14.1")
    )
    assert ("erf", "float32") in new < old


@pytest.mark.parametrize(("release", "outcome"), [("2.13.0", "new"), ("2.99.0", "unsupported")])
def test_a_noted_call_is_planned_and_must_return_on_its_release(cpu, release, outcome):
    facts = cpu.facts._replace(target="vmap", torch="2.13.0")
    op, dtype, source = min(noted_calls(facts))
    planned = CellPlan(CellKey("vmap", op, dtype), target_of(facts), Options()).first_cases()
    assert source in map(source_of, planned)
    refusal = [Snapshot(0, Raised("NotImplementedError", "not implemented for that"), None)]
    judge = judge_for(facts._replace(torch=release))
    assert judge.judge(parse(source).case, refusal).outcome == outcome


def test_a_nightly_build_needs_only_what_the_releases_on_both_sides_have(cpu):
    old, nightly, new = (
        promised_by(cpu.facts._replace(torch=version))
        for version in ("2.13.0", "2.14.0.dev20260301+cpu", "2.14.1")
    )
    assert old > nightly < new and nightly == old & new


@pytest.mark.parametrize(
    ("backend", "op", "dtype", "outcome"),
    [
        ("partial_exp", "exp", "float16", "unsupported"),
        ("declares_exp", "exp", "float16", "new"),
        ("declares_exp", "exp", "float32", "pass"),
        ("declares_floats", "exp", "int64", "unsupported"),
        ("exports_less", "add", "int64", "new"),
    ],
)
def test_a_declared_kernel_must_return(runner_for, backend, op, dtype, outcome):
    runner = runner_for(f"mock_backends:{backend}")
    cell = CellKey(runner.facts.target, op, dtype)
    first = next(CellPlan(cell, runner.target, Options()).first_cases())
    assert runner.verdict(first).outcome == outcome


def test_a_backend_is_not_excused_by_a_witness_that_is_broken_too(server):
    runner = Runner(server, "mock_backends:narrowing", ["lost_kernels"])
    verdict = runner.verdict(plainest_call("sqrt", "float32"))
    assert [fault.mismatch.kind for fault in verdict.failures] == ["lost-coverage"]


def test_a_baseline_holds_a_users_operator_to_its_kernels():
    text = 'format = 2\n[[kernels]]\ntarget = "cpu"\nops = ["theirs::scale"]\ndtypes = ["int8"]'
    assert baseline.parse(text, "b.toml").kernels_of("cpu") == {("theirs::scale", "int8")}


INTEGERS = "x = torch.ones(3, dtype=torch.int64)\nx.fill_(2)"


@pytest.mark.parametrize(
    ("backend", "said"),
    [("failing_upload", "timed out"), ("busy", "is busy"), ("boastful", "is not supported")],
)
def test_an_upload_that_raises_is_lost_coverage(runner_for, backend, said):
    assert said in loss_in(runner_for(f"mock_backends:{backend}").verdict(case_of(INTEGERS)))


def test_an_upload_may_plainly_decline_a_dtype(runner_for):
    verdict = runner_for("mock_backends:declining_upload").verdict(case_of(INTEGERS))
    assert verdict.outcome == "unsupported"


@pytest.mark.parametrize("backend", ["zeroing_download", "zeroing_after_upload"])
@pytest.mark.parametrize("source", [INTEGERS, "torch.full((2,), 3)"])
def test_to_host_is_called_on_the_cpu_too(runner_for, backend, source):
    verdict = runner_for(f"mock_backends:{backend}").verdict(case_of(source))
    assert loss_in(verdict).endswith("corrupts int64")


def test_a_form_is_credited_to_the_operator_that_it_names():
    calls = ["torch.ops.aten.add_.Scalar", ".less()", "torch.special.erf", "F.relu", "+"]
    assert list(map(operator_called, calls)) == ["add_", "less", "special_erf", "relu", ""]
