"""What CUDA's kernels may and may not answer. The answers are forged."""

import math
import random

import numpy as np
import pytest
from examining import judge_for
from recorded import given, summed_up

from zerodim.conformance.executor.protocol import SeenTensor
from zerodim.conformance.judge.machines import evaluated
from zerodim.conformance.known.registry import CPU_ONLY, DEVIATIONS
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.editions import edition_of
from zerodim.reference.laws.pointwise import as_true
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.semantics import memory

INF, NAN = math.inf, math.nan
SINGLE = np.float32


@pytest.fixture(scope="module")
def on_cuda(runner_for):
    """Judges the CPU's answer as CUDA's, or the same with other elements."""
    cpu = runner_for("cpu")

    def judged(source, elements=None, version="2.11"):
        case = parse(source).case
        snapshots = []
        for step, snapshot in zip(case.steps, cpu.executor.run_one(case), strict=False):
            if type(snapshot.result) is SeenTensor and ("device", "cpu") not in step.kwargs:
                snapshot = snapshot._replace(result=snapshot.result._replace(device="cuda"))
            snapshots.append(snapshot)
        if elements is not None:
            last = snapshots.pop()
            data = b"".join(map(DTYPES[last.result.dtype].pack, elements))
            if last.result.data is None:
                snapshots.append(last._replace(changed={last.result.alias: data}))
            else:
                snapshots.append(last._replace(result=last.result._replace(data=data)))
        facts = cpu.facts._replace(target="cuda", device="cuda", torch=version)
        judge = judge_for(facts)
        judge.run_on_cpu = cpu.judge.run_on_cpu
        return summed_up(judge.judge(case, snapshots))

    return judged


def after(number, places, kind=SINGLE):
    for _ in range(places):
        number = np.nextafter(kind(number), kind(INF))
    return float(number)


def half(*values):
    return given(list(values), "float16")


def single(*values):
    return given(list(values), "float32")


def chalf(*values):
    return given(list(values), "complex32")


def host(value, dtype="float32"):
    return given(value, dtype, "cpu")


TRUNC, FLOOR = "rounding_mode='trunc'", "rounding_mode='floor'"
QUANTIZE = f"torch.quantize_per_tensor({single(0.35)}, 0.1, 0, torch.qint8)"
ANSWERS = {
    f"{single(169)} / 13": {"pass": [[13], [after(13, 1)]], "new": [[after(13, 2)], [12]]},
    f"{single(169)} / {single(13)}": {"pass": [[13]], "new": [[after(13, 1)]]},
    f"{single(0, 1e-40)} / 1e-40": {
        "pass": [[0, 1]],
        "cuda-reciprocal-out-of-range": [[NAN, INF]],
        "new": [[INF, INF], [0, 2]],
    },
    f"torch.div({single(41)}, 41, {TRUNC})": {
        "pass": [[1]],
        "cuda-quotient-off-by-one": [[0]],
        "new": [[2]],
    },
    f"torch.div({single(41)}, {single(41)}, {TRUNC})": {"pass": [[1]], "new": [[0]]},
    f"torch.div(0.1, {half(5)})": {"pass": [[0.019989013671875]], "new": [[0.0200042724609375]]},
    f"torch.div(70000.0, {half(5)}, {TRUNC})": {"pass": [[INF]], "new": [[14000]]},
    f"torch.div(2049.0, {half(683)}, {FLOOR})": {"pass": [[2]], "new": [[3]]},
    f"{half(40800)} // {half(2.580078125)}": {"pass": [[15816], [15808]], "new": [[15800]]},
    f"{half(11008)} // -1.9": {"pass": [[-5792], [-5796]], "new": [[-5800]]},
    f"{chalf(2**-10)} * 65536.0": {"pass": [[64 + 0j], [complex(INF, NAN)]], "new": [[0j]]},
    f"{chalf(-65504)} + 65536.0": {"pass": [[32 + 0j], [complex(INF, 0)]], "new": [[0j]]},
    f"{given([1], 'complex64')} / (1 + 2**-24)": {"pass": [[1 + 0j], [1 - 2**-24 + 0j]]},
    f"{chalf(1j)} * complex(math.inf, math.inf)": {
        "pass": [[complex(-INF, INF)], [complex(NAN, NAN)]],
        "new": [[complex(INF, INF)]],
    },
    f"{half(2**-10)} * {given(65536, 'float32')}": {
        "pass": [[64]],
        "cuda-device-scalar-rounded": [[INF]],
    },
    f"{host(65536)} * {half(2**-10)}": {"pass": [[64]], "new": [[INF]]},
    f"{single(3)} ** 1.5": {"pass": [[after(3**1.5, 4)]], "new": [[after(3**1.5, 5)]]},
    f"{given([3], 'float64')} ** 1.5": {
        "pass": [[after(3**1.5, 2, np.float64)]],
        "new": [[after(3**1.5, 3, np.float64)]],
    },
    f"{single(-0.0)} ** {host(0.5)}": {"pass": [[0.0]], "pow-shortcuts": [[-0.0]]},
    f"{single(-0.0)} ** {given(0.5, 'float32')}": {"pass": [[0.0]], "new": [[-0.0]]},
    f"{given([0, 1, 2], 'int32')} ** {host(-2, 'int32')}": {
        "pass": [[0, 1, 0]],
        "cuda-integer-pow-shortcuts": [[2**31 - 1, 1, 0]],
        "new": [[1, 1, 0]],
    },
    f"{given([8], 'int8')}.bitwise_right_shift_({given([257], 'int64')})": {
        "pass": [[0]],
        "cuda-bitwise-in-output-dtype": [[4]],
    },
    f"{given([100], 'int8')}.clamp_({given([300], 'int64')})": {
        "pass": [[44]],
        "cuda-maximum-in-output-dtype": [[100]],
    },
    f"{given([0], 'complex64')}.conj().copy_({single(1)})": {
        "pass": [[complex(1, -0.0)]],
        "cuda-conjugate-copy-zero-sign": [[complex(1, 0.0)]],
        "new": [[complex(-1, 0.0)]],
    },
    f"{given([0], 'complex64')}.conj().fill_(1)": {"new": [[complex(1, 0.0)]]},
    QUANTIZE: {"pass": [[4], [3]], "new": [[2]]},
    f"x = {single(0.0, 2.0)}\ntorch.ops.aten.smooth_l1_loss_backward(x + 1, x, x * 0, 0, 0.0)": {
        "cuda-smooth-l1-gradient-divides-by-zero": [[NAN, 3.0]],
        "new": [[NAN, NAN]],
    },
}


@pytest.mark.parametrize(
    ("source", "elements", "verdict"),
    [
        (source, elements, verdict)
        for source, verdicts in ANSWERS.items()
        for verdict, answers in verdicts.items()
        for elements in answers
    ],
)
def test_an_answer_gets_its_verdict(on_cuda, source, elements, verdict):
    assert on_cuda(source, elements) == verdict


def test_complex32_division_reads_a_number_as_complex64():
    case = parse(f"{chalf(1)} / 1.0004").case
    machine = evaluated(case, edition_of("2.11"), "cuda")
    (allowed,) = memory.expected(machine, machine.variables[-1])
    assert allowed.admits(0.99951171875 + 0j) and not allowed.admits(0.9 + 0j)


def test_a_transfer_that_conjugates_twice_is_known(on_cuda):
    source = (
        f"z = {host([1 + 2j], 'complex64')}.conj()  # input\n{given([0], 'complex128')}.copy_(z)"
    )
    verdicts = [on_cuda(source, [element]) for element in (1 - 2j, 1 + 2j, -1 + 2j)]
    assert verdicts == ["pass", "cuda-transfer-flips-twice", "new"]


@pytest.mark.parametrize("version", ["2.8", "2.11"])
def test_the_product_with_an_ordinary_reciprocal_always_passes(on_cuda, version):
    draw = random.Random(0)
    for _ in range(40):
        divisor = draw.uniform(1, 2) * 2.0 ** draw.randint(-60, 60)
        dividends = [float(SINGLE(draw.uniform(-9, 9))) for _ in range(50)]
        inverse = SINGLE(1 / divisor) if version == "2.11" else SINGLE(1) / SINGLE(divisor)
        products = [float(SINGLE(each) * inverse) for each in dividends]
        assert on_cuda(f"{single(*dividends)} / {divisor!r}", products, version) == "pass"


def test_the_reciprocal_may_be_taken_before_the_scalar_is_rounded(on_cuda):
    divisor = next(d / 100 for d in range(1, 99) if SINGLE(1) / SINGLE(d / 100) != SINGLE(100 / d))
    late = [float(SINGLE(1 / divisor))]
    source = f"{single(1)} / {divisor}"
    assert (on_cuda(source, late), on_cuda(source, [late[0] * 1.0001])) == ("pass", "new")


CPU_DEFECTS = {
    name: each
    for name, each in DEVIATIONS.items()
    # A forged device answers no witnesses, so it cannot disagree with itself.
    if each.site == CPU_ONLY and not each.twins[0][0].id.startswith("law.")
    if not each.id.endswith(("-depends-on-size", "-at-negative-zero"))
    or each.twins[0][0] is not as_true
}
OTHERWISE = {
    "zeta-underflows": "cuda-zeta-underflows",
    # CUDA rounds an operand that is on the device, on either side. ANSWERS has one on the CPU.
    "half-product-not-commutative": "cuda-device-scalar-rounded",
    # CUDA need not zero these dtypes at any size.
    "zeros-depends-on-size": "unsupported",
}


@pytest.mark.parametrize("deviation", CPU_DEFECTS.values(), ids=CPU_DEFECTS)
def test_a_defect_of_the_cpu_is_new_in_a_cuda_kernel(on_cuda, runner_for, deviation):
    cpu = runner_for("cpu")
    if deviation.id not in summed_up(cpu.verdict(parse(deviation.example).case)):
        pytest.skip("this build does not have the defect")
    verdict = on_cuda(deviation.example, version=cpu.facts.torch)
    assert verdict == OTHERWISE.get(deviation.id, "new")
