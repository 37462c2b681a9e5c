"""A small recording of CUDA's host code, which the tests judge with no CUDA build.

After changing what it holds, run `make cuda-host` once and then record it again:

    .venv/bin/python tests/support/cuda_host_sample.py .cuda-host/2.11.0/stand-in/python
"""

import sys

from recorded import Sample, given

from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.numeric.dtypes import BCOMPLEX32, E5M3FNU, NUMERIC

HOST = Sample("cuda-host-2.11", "cuda")

BINARY = """add sub mul floor_divide remainder fmod pow rsub eq ne lt le gt ge maximum minimum
    bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"""
UNARY = """neg bitwise_not clone sum prod mean any all amax amin argmax argmin sort nonzero isnan
    isinf isfinite signbit zeros_like ones_like empty_like squeeze flatten t conj real"""
CALLS = {
    **{name: f"torch.{name}(x, x)" for name in BINARY.split()},
    **{name: f"torch.{name}(x)" for name in UNARY.split()},
    **{name: f"x.{name}(0)" for name in ("cumsum", "cumprod", "softmax", "unsqueeze", "flip")},
    **{name: f"x.{name}(1)" for name in ("reshape", "view", "expand", "topk")},
    **{name: f"x.{name}((2,))" for name in ("new_zeros", "new_ones", "new_empty")},
    **{name: f"torch.{name}(2, dtype=x.dtype)" for name in ("zeros", "ones", "empty", "eye")},
    **{name: f"torch.{name}([x, x])" for name in ("cat", "stack")},
    **{name: f"x.{name}(0, index)" for name in ("gather", "index_select")},
    **{name: f"x.{name}(0, index, 1)" for name in ("index_fill", "scatter")},
    **{f"{name}.reduction_no_dim": f"x.{name}()" for name in ("max", "min")},
    **{f"{name}.reduction_with_dim": f"x.{name}(0)" for name in ("max", "min")},
    "div.no_rounding_mode": "torch.div(x, x)",
    "div.trunc_rounding": "torch.div(x, x, rounding_mode='trunc')",
    "div.floor_rounding": "torch.div(x, x, rounding_mode='floor')",
    "clamp": "x.clamp(x, x)",
    "where": "torch.where(mask, x, x)",
    "fill": "torch.fill(x, 1)",
    "zero_": "x.zero_()",
    "_foreach_zero": "torch._foreach_zero_([x])",
    "full": "torch.full((2,), 1, dtype=x.dtype)",
    "full_like": "torch.full_like(x, 1)",
    "new_full": "x.new_full((2,), 1)",
    "scalar_tensor": "torch.scalar_tensor(1, dtype=x.dtype)",
    "masked_fill": "x.masked_fill(mask, 1)",
    "masked_select": "x.masked_select(mask)",
    "take": "x.take(index)",
    "__getitem__": "x[index]",
    "index_put": "x[index] = x",
    "constant_pad_nd": "torch.constant_pad_nd(x, (1, 1), 1)",
    "nn.functional.pad.constant": "F.pad(x, (1, 1), value=1)",
    "nn.functional.leaky_relu": "F.leaky_relu(x)",
    "nn.functional.rrelu": "F.rrelu(x)",
    "item": "x.item()",
    "to": "x.to(torch.float32)",
}
"""By OpInfo's name, a plain call of each operation."""

DTYPES = [dtype.name for dtype in NUMERIC if dtype not in (BCOMPLEX32, E5M3FNU)]


def plain_call(name, dtype):
    return (
        f"x = torch.tensor([1], dtype=torch.{dtype})  # input\n"
        "index = torch.tensor([0])  # input\n"
        "mask = torch.tensor([True])  # input\n" + CALLS[name]
    )


FLOAT, HALF, CHALF = (given([1], dtype) for dtype in ("float32", "float16", "complex32"))
CONJUGATE = f"{given([1j], 'complex64')}.conj()"
QUANTIZED = f"torch._make_per_tensor_quantized_tensor({given([1, 2], 'int8')}, 0.5, 0)"
INDEX = given([0], "int64")

VERDICTS = {
    f"q = {QUANTIZED}  # input\nq.fill_(2)": "pass",
    "torch.full((1,), 1e5, dtype=torch.half)": "pass",
    "torch.full((2,), 1e5, dtype=torch.complex32)": "pass",
    "torch.scalar_tensor(1e5, dtype=torch.half)": "pass",
    f"{HALF}.fill_({given(1e5, 'float32', 'cpu')})": "pass",
    f"{HALF}.clamp(max=1e5)": "pass",
    f"torch.add({CHALF}, 2, alpha=1e5)": "pass",
    f"torch.add({CHALF}, 2, alpha=1e39)": "pass",
    f"{CHALF} ** 1e5": "unspecified",
    f"x = {given([1], 'int8')}\ntorch.addcmul(x, x, x, value=1000)": "pass",
    f"x = {HALF}\nx[{INDEX}] = 1e5": "pass",
    f"x = {FLOAT}\nx[{INDEX}] = {given([2], 'float32', 'cpu')}": "pass",
    f"x = {FLOAT}\nx[999] = 1": "pass",
    f"{FLOAT}.squeeze(5)": "pass",
    f"{INDEX} ** -1": "pass",
    f"{given([1j], 'complex64')} ** 1e39": "cuda-pow-checks-exponent",
    f"{CHALF} ** -1": "cuda-complex32-reciprocal",
    f"{FLOAT}.clamp_max_({given(0, 'float32', 'cpu')})": "cuda-clamp-refuses-cpu-bound",
    f"F.rrelu({given([], 'complex64')})": "cuda-rrelu-empty-unchecked",
    f"torch.sub({INDEX}, 2, alpha=0.5, out={FLOAT})": "cuda-alpha-follows-output",
    f"torch.bitwise_left_shift({INDEX}, 2, out={HALF})": "cuda-bitwise-in-output-dtype",
    f"torch._foreach_zero_([{CHALF}])": "cuda-foreach-zero-dtypes",
    f"torch._foreach_zero_([{given([1], 'float8_e5m2')}])": "cuda-foreach-zero-dtypes",
    f"{given([1], 'uint16')}.copy_({FLOAT}._neg_view())": "copy-negates-after-casting",
    f"{given([1], 'float8_e5m2')}.copy_({FLOAT}._neg_view())": "copy-negates-after-casting",
    f"{CONJUGATE}.copy_({given([1], 'uint16')})": "cuda-conjugate-copy-refused",
    f"torch.full((1,), 1e5, dtype=torch.half, device='cpu')\n{FLOAT}": "one-element-unchecked",
    f"{FLOAT}.nonzero()": "not_run",
    f"{FLOAT}.fill_(2).item()": "not_run",
    f"{FLOAT}.index_fill_(0, {given([7], 'int64')}, 2)": "not_run",
}
"""What each snippet comes to on stock host code: an outcome, or the deviation credited."""


def sources():
    yield from VERDICTS
    yield from (deviation.example for deviation in DEVIATIONS.values() if deviation.is_eager)
    yield from (plain_call(name, dtype) for name in CALLS for dtype in DTYPES)


def cells_of(runner):
    cells, options = {("sequence", "float32"): [parse(each).case for each in sources()]}, Options()
    for cell in planner.cells_of(options, runner.target)[:200]:
        generated = list(planner.CellPlan(cell, runner.target, options).first_cases())[::12]
        cells.setdefault(cell[1:], []).extend(generated)
    return cells.items()


if __name__ == "__main__":
    HOST.record(sys.argv[1], cells_of)
