"""A small recording of CUDA's interpreted kernels, which the tests judge with no CUDA build.

After changing what it holds, run `make cuda-kernels` once and then record it again:

    .venv/bin/python tests/support/cuda_kernels_sample.py .cuda-kernels/env/stand-in/python
"""

import sys

from recorded import Sample, given

from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse

KERNELS = Sample("cuda-kernels-2.10", "cuda")


def half(*values):
    return given(list(values), "float16")


def single(*values):
    return given(list(values), "float32")


def double(*values):
    return given(list(values), "float64")


ZERO = given([0], "int64")
COMPLEX = given([0.3 + 0.7j], "complex128")
ONE_COMPLEX_FILL = "torch.full((1,), 1 + 2j, dtype=torch.complex64)"
MORE_ACCURATE = f"torch.logit({half(1)}, 1e-5)"
APPROXIMATE = f"torch.exp({single(0.3, 0.3)})"

VERDICTS = {
    ONE_COMPLEX_FILL: "pass",
    f"{given([0], 'complex32')}.fill_(1 + 2j)": "pass",
    # CUDA is right, or as right as the CPU.
    MORE_ACCURATE: "pass",
    APPROXIMATE: "pass",
    f"torch.sgn({given([1e-45], 'complex64')})": "pass",
    f"torch.sgn({given([5e-324], 'complex128')})": "pass",
    f"torch.hypot({double(sys.float_info.max)}, {double(1)})": "pass",
    f"torch.igamma({double(100)}, {double(100)})": "pass",
    f"torch.digamma({double(1.5)})": "pass",
    f"F.elu({single(0)}, -7.0)": "pass",
    f"torch.ops.aten.unique_dim({single(5, 5)}, 0)": "pass",
    f"torch.argsort({single(1, 1)})": "pass",
    f"torch.kthvalue({single(1, 1)}, 1)": "pass",
    f"torch._cast_Int({single(3e9)})": "unspecified",
    f"{given([], 'complex64')}.mean()": "pass",
    f"{single(2.5)} / complex(1e39, 0)": "pass",
    f"x = {COMPLEX}\nx * (1.5 - 0.1j)\nx * {given(1.5 - 0.1j, 'complex128')}": "pass",
    f"x = {double(5)}\nx.add(1e30, alpha=3)\nx.add({given(1e30, 'float64')}, alpha=3)": "pass",
    f"{half(0)}.lerp({half(-7)}, {given(2049, 'int32', 'cpu')})": "pass",
    f"{single(169)} / 13": "pass",
    f"{half(40800)} // {half(2.580078125)}": "pass",
    f"{single(-2147483904.0)} // 50.77766418457031": "pass",
    f"{half(2**-10)} * 65536.0": "pass",
    f"{single(3)} ** 1.5": "pass",
    f"{given([7], 'int64')} // {ZERO}": "unspecified",
    f"torch.quantize_per_tensor({single(0.35)}, 0.1, 0, torch.qint8)": "pass",
    # A kernel refuses on purpose.
    f"torch.ops.aten.binary_cross_entropy({single(5)}, {single(1)})": "unspecified",
    f"{single(1)}.index_fill_(0, {given([7], 'int64')}, 2)": "pass",
    # Other ways to a known defect than its example.
    f"torch.digamma({given([3], 'uint16')})": "cuda-nvrtc-reads-zero",
    f"{given([0], 'complex64')}._neg_view().copy_({given([3], 'uint32')})": "cuda-nvrtc-reads-zero",
    f"{given([0], 'uint16')}.copy_({given([1], 'complex32')}.conj())": "cuda-nvrtc-reads-zero",
    f"torch.mean({single(3.5, 3.5)}, 0, out={given(0, 'int64')})": "cuda-mean-into-integers",
    f"F.hardswish({double(100)})": "cuda-sixth-in-float32",
    f"torch.atan({given([3e38], 'complex64')})": "cuda-complex-atanh-by-quotient",
    f"torch._foreach_atan([{given([3e38], 'complex64')}])": "cuda-complex-atanh-by-quotient",
    f"torch._foreach_div([{half(1)}], 1e-46)": "cuda-foreach-checks-its-number",
    f"torch._foreach_norm([{single(1)}], True)": "foreach-norm-refuses-order",
    f"x = {given([[1]], 'float32')}\ntorch.addmm(x, x, x)": "not_run",
}
"""What each snippet comes to on stock kernels: an outcome, or the deviation credited."""


def cells_of(runner):
    examples = (deviation.example for deviation in DEVIATIONS.values() if deviation.is_eager)
    cells = {("sequence", "float32"): [parse(source).case for source in (*VERDICTS, *examples)]}
    options = Options()
    for cell in planner.cells_of(options, runner.target)[:1200]:
        generated = list(planner.CellPlan(cell, runner.target, options).first_cases())[3::20]
        cells.setdefault(cell[1:], []).extend(generated)
    return [(cell, cases) for cell, cases in cells.items() if cases]


if __name__ == "__main__":
    KERNELS.record(sys.argv[1], cells_of)
