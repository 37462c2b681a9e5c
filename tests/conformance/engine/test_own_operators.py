"""A user's operators are held to their samples, references, fake kernels and decompositions."""

import os
import subprocess
import sys
from itertools import islice

import pytest
import torch
from command_line import ROOT, results_in, with_status, zerodim
from examining import case_of

from zerodim.conformance import sample
from zerodim.conformance.executor import declared
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.conformance.runner.runner import Runner, added_runners
from zerodim.conformance.samples import SAMPLES
from zerodim.reference.errors import BadInput

SUPPORT = ROOT / "tests" / "support"
IMPORTABLE = {"PYTHONPATH": os.pathsep.join([str(SUPPORT), *sys.path[1:]])}


@pytest.fixture(scope="module")
def runners(server):
    cpu = Runner(server, "cpu", ["kernel_library"], ["lib::*"])
    found = {runner.facts.target: runner for runner in (cpu, *added_runners([cpu], ["lib::*"]))}
    yield found
    for runner in found.values():
        runner.executor.close()


def verdicts(runner, name, dtype):
    cell = CellKey(runner.facts.target, f"lib::{name}", dtype)
    cases = CellPlan(cell, runner.target, Options()).first_cases()
    while batch := list(islice(cases, 8)):
        yield from runner.verdicts(batch)


@pytest.mark.parametrize(
    ("target", "name", "dtype", "basis"),
    [
        ("cpu", "sound_rms_norm", "bfloat16", "right_value"),
        ("cpu", "sound_add_norm", "float16", "right_value"),
        ("cpu", "sound_axpy", "float32", "right_value"),
        ("cpu", "sound_quantize", "float64", "right_value"),
        ("cpu", "sound_scale_", "float32", "agreed"),
        ("cpu", "sound_scale_into", "int64", "agreed"),
        ("cpu", "sound_look", "int64", "agreed"),
        ("meta", "sound_fake", "float16", "agreed"),
        ("decomp", "sound_decomposition", "float16", "agreed"),
    ],
)
def test_a_sound_operator_passes(runners, target, name, dtype, basis):
    found = list(verdicts(runners[target], name, dtype))
    assert not any(verdict.failures for verdict in found)
    assert 2 * sum(verdict.basis == basis for verdict in found) > len(found) > 40


@pytest.mark.parametrize(
    ("target", "name", "dtype", "symptom", "rule"),
    [
        ("cpu", "fixed_eps", "float32", "wrong-value", "law.reference"),
        ("cpu", "keeps_residual", "float32", "wrong-value", "law.reference"),
        ("cpu", "narrows_alpha", "float64", "wrong-value", "law.reference"),
        ("cpu", "rounds_ties_up", "float32", "wrong-value", "law.reference"),
        ("cpu", "loses_the_sign_", "float32", "wrong-value", "law.reference"),
        ("cpu", "skips_zero_dim", "float32", "wrong-value", "law.lawful"),
        ("cpu", "writes_the_gaps_", "float16", "stray-write", "safety.untouched-bytes"),
        ("cpu", "scribbles", "float32", "stray-write", "safety.untouched-bytes"),
        ("meta", "fake_in_float32", "float16", "wrong-dtype", "law.reference"),
        ("meta", "fake_keeps_strides", "float32", "wrong-layout", "law.fake-strides"),
        ("decomp", "decomposes_wrongly", "float32", "wrong-value", "law.reference"),
        ("decomp", "decomposes_otherwise", "float32", "wrong-value", "law.implementations-agree"),
    ],
)
def test_a_fault_is_found(runners, target, name, dtype, symptom, rule):
    failure = next(own for one in verdicts(runners[target], name, dtype) for own in one.failures)
    assert (failure.mismatch.kind, failure.rule.id) == (symptom, rule)


@pytest.mark.parametrize(
    "call",
    ["sound_rms_norm(torch.ones(4), torch.ones(4))", "sound_axpy(torch.ones(4)[::2], None, 2.0)"],
)
def test_a_call_outside_an_operators_constraints_is_unsupported(runners, call):
    assert runners["cpu"].verdict(case_of(f"torch.ops.lib.{call}")).outcome == "unsupported"


@pytest.mark.parametrize(("shape", "outcome"), [((2, 3), "pass"), ((2, 3, 4), "unspecified")])
def test_a_fake_kernel_is_not_held_to_a_call_that_the_kernel_refuses(runners, shape, outcome):
    case = case_of(f"torch.ops.lib.of_a_matrix(torch.ones{shape}, 2.0)")
    assert runners["meta"].verdict(case).outcome == outcome


LIBRARY = torch.library.Library("declared", "DEF")
LIBRARY.define("scale(Tensor x, float factor, Generator? generator=None) -> Tensor")
LIBRARY.define("scale_into(Tensor(a!) out, Tensor x) -> ()")
X = torch.ones(2)


@pytest.mark.parametrize(
    ("samples", "said"),
    [
        ([(torch.mul, X, 2.0, None)], "takes an operator first, and was given .*mul"),
        ([("declared::absent", X, None)], "no registered `library::name`"),
        ([(torch.ops.aten.mul, X, X, None)], "takes no sample"),
        ([("declared::scale", X, None)], r"has \(Tensor\), which does not fit declared::scale\("),
        ([("declared::scale", X, X[0], None)], r"has \(Tensor, Tensor\), which does not fit"),
        ([("declared::scale", X, 2.0, torch.Generator(), None)], "`generator` .* is a Generator"),
        ([("declared::scale", torch.ones(200, 200), 2.0, None)], "`x` .* has 40,000 elements"),
        ([("declared::scale", X.to_sparse(), 2.0, None)], "must be a dense tensor"),
        ([("declared::scale", X, 2.0, torch.neg)], "fails on its sample: TypeError"),
        ([("declared::scale", X, 2.0, lambda x, y: y)], "a float where the operator has a Tensor"),
        ([("declared::scale_into", X, X, torch.mul)], "writes none of its arguments"),
        ([("declared::scale", X, 2.0, own) for own in (torch.mul, torch.div)], "2 reference"),
    ],
)
def test_a_bad_declaration_is_named(samples, said):
    try:
        for *arguments, reference in samples:
            sample(*arguments)(reference)
        with pytest.raises(BadInput, match=said):
            list(declared.described())
    finally:
        SAMPLES.clear()
        declared.declarations.cache_clear()


@pytest.mark.slow
def test_a_run_adds_the_other_implementations_and_blames_neither(tmp_path):
    ops = "lib::*_otherwise,lib::fixed_eps,lib::fake_of_values,lib::[ns]*_[al]*"
    words = ["run", "--import", "kernel_library", "--op", ops, "--dtype", "float32", "-n", "0"]
    done = zerodim(tmp_path, *words, **IMPORTABLE)
    results = results_in(tmp_path)
    assert (done.returncode, results["run"]["incomplete"]) == (1, [])
    assert "Left out: lib::needs_a_mode: it takes an argument" in done.said
    findings = {own["target"]: own for own in with_status(results, "new").values()}
    assert findings.keys() == {"cpu", "decomp"}
    assert "either may be wrong" in findings["decomp"]["title"]
    assert not findings["decomp"].get("eager_cpu")
    for finding in findings.values():
        alone = subprocess.run(
            [sys.executable, "-I", tmp_path / "zerodim-report" / finding["repro"]],
            cwd=SUPPORT,
            capture_output=True,
            text=True,
        )
        assert "AssertionError" in alone.stderr


@pytest.mark.slow
def test_the_example_passes(tmp_path):
    ops = "quantized_decomposed::*quantize_per_tensor"
    words = ["run", "--import", "quantized_decomposed", "--op", ops, "--dtype", "float16,int8"]
    path = {"PYTHONPATH": os.pathsep.join([str(ROOT / "examples"), *sys.path[1:]])}
    assert zerodim(tmp_path, *words, "-n", "0", **path).returncode == 0
    cells = [cell for cell in results_in(tmp_path)["cells"] if cell["target"] == "cpu"]
    assert [cell["passes"]["right_value"] > 200 for cell in cells] == [True, True]
