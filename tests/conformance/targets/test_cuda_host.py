"""A recording of CUDA's host code. It shows errors and metadata, and no kernel's result."""

import json

import pytest
from cuda_host_sample import FLOAT, HALF, HOST, INDEX, VERDICTS
from examining import judge_for, zerodim
from recorded import given, summed_up

from zerodim.conformance.executor.protocol import Raised, SeenTensor
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.catalogue import target_of
from zerodim.reference.rules import RULES, Evidence

ON_CUDA = {
    name: each
    for name, each in DEVIATIONS.items()
    if each.site and each.site.on_cuda is Evidence.HOST_CODE
}


def test_the_recording_is_clean_and_never_reads_as_a_run_on_a_gpu(tmp_path):
    done = zerodim("judge", str(HOST.folder), cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    report = tmp_path / "zerodim-report"
    assert json.loads((report / "results.json").read_text())["summary"]["cases"] > 2500
    for text in (
        done.stdout,
        *((report / name).read_text() for name in ("index.html", "summary.md")),
    ):
        assert "No GPU was used" in text and "host code only, without a GPU" in text


@pytest.mark.parametrize("source", VERDICTS)
def test_stock_host_code_gets_its_verdict(source):
    assert summed_up(HOST.judged(source)[1]) == VERDICTS[source]


@pytest.mark.parametrize("deviation", ON_CUDA.values(), ids=ON_CUDA)
def test_a_deviation_claims_a_run_on_host_code_only_if_it_shows_there(deviation):
    shows = deviation.id in summed_up(HOST.judged(deviation.example)[1]).split()
    assert shows == deviation.affects(target_of(HOST.facts))


def test_a_rule_that_claims_a_run_on_host_code_is_met_there():
    examples = (each.example for each in ON_CUDA.values())
    met = {rule for source in (*VERDICTS, *examples) for rule in HOST.judged(source)[1].rules}
    assert {rule for rule in RULES.values() if rule.evidence is Evidence.HOST_CODE} <= met


def judged_with(source, result):
    *before, last = HOST.judged(source)[0]
    forged = [*before, last._replace(result=result, changed=None)]
    return judge_for(HOST.facts).judge(parse(source).case, forged).outcome


@pytest.mark.parametrize(("size", "dtype"), [(1, "half"), (2, "complex32")])
def test_host_code_that_loses_an_overflow_check_is_new(size, dtype):
    name = dtype.replace("half", "float16")
    made = SeenTensor(name, (size,), (1,), 0, "cuda", False, False, False, -1, None)
    assert judged_with(f"torch.full(({size},), 1e5, dtype=torch.{dtype})", made) == "new"


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        (f"{FLOAT}.squeeze(5)", "new"),
        (f"x = {FLOAT}\nx[999] = 1", "new"),
        (f"{INDEX} ** -1", "new"),
        (f"{FLOAT}.index_fill_(0, {INDEX.replace('[0]', '[7]')}, 2)", "pass"),
    ],
)
def test_a_device_side_assertion_refuses_only_what_a_kernel_must_find(source, outcome):
    error = Raised("AcceleratorError", "CUDA error: device-side assert triggered")
    assert judged_with(source, error) == outcome


def test_an_assigned_number_may_be_checked_only_if_it_overflows():
    error = Raised("RuntimeError", "value cannot be converted to type at::Half without overflow")
    assert judged_with(f"x = {HALF}\nx[{INDEX}] = 1e5", error) == "pass"
    assert judged_with(f"x = {FLOAT}\nx[{INDEX}] = {given([2], 'float32', 'cpu')}", error) == "new"
