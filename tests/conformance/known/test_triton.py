"""The defects of Inductor's Triton code, on a recording of interpreted kernels."""

import pytest
from answers import credited, forgeries
from examining import case_of, judge_for, zerodim
from forging import assert_no_forgery_is_known_as, known_as
from triton_sample import (
    CREDITED,
    OWN_DEVIATIONS,
    OWN_PATTERNS,
    TARGET,
    TRITON,
    on_inputs,
)

from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.conformance.known.registry import DEVIATIONS, patterns_of
from zerodim.conformance.stored.files import stored_case
from zerodim.reference.numeric.dtypes import DTYPES

SHOWN = {each.example: {name} for name, each in OWN_DEVIATIONS.items()} | CREDITED


@pytest.fixture(scope="module")
def on_cuda():
    return judge_for(TRITON.facts)


@pytest.fixture(scope="module")
def on_cpu():
    return judge_for(TRITON.facts._replace(target="inductor", device="cpu"))


def outcome_of(judge, source, elements, dtype="float32"):
    """If the snippet's last line had given these elements."""
    data = b"".join(map(DTYPES[dtype].pack, elements))
    device, shape = judge.device_type, (len(elements),)
    seen = SeenTensor(dtype, shape, (1,), 0, device, False, False, False, -1, data)
    return judge.judge(case_of(source), [Snapshot(0, seen, {})]).outcome


def test_the_recording_is_clean_and_never_reads_as_a_run_on_a_gpu(tmp_path):
    done = zerodim("judge", str(TRITON.folder), cwd=tmp_path)
    assert done.returncode == 0 and "interpreted, without a GPU" in done.stdout, done.stdout


@pytest.mark.parametrize("source", SHOWN)
def test_a_defect_shows_and_another_wrong_answer_is_new(on_cuda, source):
    case = case_of(source)
    (snapshot,) = TRITON.observation_of(case)
    verdict = on_cuda.judge(case, [snapshot])
    assert verdict.outcome == ("known" if SHOWN[source] else "pass")
    assert credited(verdict) == SHOWN[source]
    for forged in forgeries(snapshot._replace(alternatives=())):
        assert on_cuda.judge(case, [forged]).outcome == "new", forged


THIRD = 0.3333333432674408
PLACE = 2**-25
DIVISION = on_inputs("x / y", x=[1.0], y=[3.0])
TRUNCATION = on_inputs('torch.div(x, y, rounding_mode="trunc")', x=[148.0, 7.0], y=[37.0, 2.0])


@pytest.mark.parametrize(
    ("source", "right", "predicted", "other"),
    [
        (on_inputs("x * -0.0", x=[5.0, -5.0]), [-0.0, 0.0], [0.0, -0.0], [0.0, 0.0]),
        (on_inputs("-x", x=[0.0, -0.0]), [-0.0, 0.0], [0.0, 0.0], [0.0, -0.0]),
        (on_inputs("torch.fmod(x, 1)", x=[-(2**-130)]), [-(2**-130)], [-0.0], [0.0]),
        (on_inputs("x // 1", x=[-(2**-130), -(2**-126)]), [-1.0, -1.0], [-0.0, -1.0], [-0.0, -0.0]),
        (DIVISION, [THIRD], [THIRD + 2 * PLACE], [THIRD + 3 * PLACE]),
        (DIVISION, [THIRD], [THIRD - 2 * PLACE], [THIRD - 3 * PLACE]),
        (TRUNCATION, [4.0, 3.0], [3.0, 3.0], [4.0, 2.0]),
        (on_inputs("x % 3", x=[1e10]), [1.0], [256.0], [2.0]),
    ],
)
def test_a_twin_excuses_its_own_answer_and_only_on_cuda(
    on_cuda, on_cpu, source, right, predicted, other
):
    outcomes = [outcome_of(on_cuda, source, answer) for answer in (right, predicted, other)]
    assert outcomes == ["pass", "known", "new"]
    assert outcome_of(on_cpu, source, predicted) == "new"


def test_a_flushed_or_approximate_quotient_is_excused_no_further(on_cuda):
    assert outcome_of(on_cuda, on_inputs("x / y", x=[2**-130], y=[2.0]), [0.0]) == "new"
    doubles = on_inputs("x / y", "float64", x=[1.0], y=[3.0])
    assert outcome_of(on_cuda, doubles, [1 / 3 + 2**-54], "float64") == "new"


def test_a_defect_of_the_cpp_code_is_no_excuse_on_cuda(on_cuda, on_cpu):
    source = on_inputs("x % y", "float64", x=[5.0] * 16, y=0.1)
    by_quotient = [5 - 49 * 0.1] * 16
    assert outcome_of(on_cpu, source, by_quotient, "float64") == "known"
    assert outcome_of(on_cuda, source, by_quotient, "float64") == "new"
    ways = [pattern.way for _, pattern in patterns_of(TARGET, "2.10")]
    assert ways and not any("CppCompileError" in way for way in ways)


def test_no_other_device_gets_the_excuses_of_cuda():
    elsewhere = judge_for(TRITON.facts._replace(target="inductor@xpu", device="xpu"))
    assert DEVIATIONS["stale-signed-zero"] in elsewhere.deviations
    assert not any(each.device for each in elsewhere.deviations)


@pytest.mark.parametrize(("name", "pattern"), OWN_PATTERNS)
def test_a_pattern_covers_its_case_and_no_other_failure_of_it(on_cuda, on_cpu, name, pattern):
    case = stored_case(pattern.source, name)
    (snapshot,) = TRITON.observation_of(case)
    on_second_gpu = judge_for(TRITON.facts._replace(target="inductor@cuda:1"))
    for judge in (on_cuda, on_second_gpu):
        assert known_as(judge, case, [snapshot]) == {name}
    if name.startswith("triton-"):
        assert not known_as(on_cpu, case, [snapshot])
    assert_no_forgery_is_known_as(
        name, on_cuda, case, [snapshot._replace(alternatives=())], pattern
    )
